// Counts and scores a band of lines in one workgroup, for a training set of one span.

fn body(group: u32, thread: u32) {
    let band = band_of(group);
    count_band(band, 0u, thread);
    score_band(band, group, thread);
}
