// Counts and bounds a strip in one workgroup, for a training set of one span.

fn body(group: u32, thread: u32) {
    strip = strips[group];
    count_strip(0u, thread);
    score_strip(group, thread);
}
