// Scores a page's stored histograms: one workgroup for each band.

@group(0) @binding(NEXT) var<storage, read> histograms: array<i32>;

fn body(group: u32, thread: u32) {
    let band = band_of(group);
    for (var cell = thread; cell < band.lines * TILE; cell += THREADS) {
        if cell % TILE < band.bins {
            atomicStore(&tally[cell], histograms[stored_at(band, cell)]);
        }
    }
    workgroupBarrier();
    score_band(band, group, thread);
}
