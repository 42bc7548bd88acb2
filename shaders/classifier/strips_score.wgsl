// Bounds strips from their stored histograms: one workgroup for each.

@group(0) @binding(NEXT) var<storage, read> histograms: array<i32>;

fn body(group: u32, thread: u32) {
    strip = strips[group];
    for (var cell = thread; cell < 3u * strip.bins; cell += THREADS) {
        atomicStore(&tally[cell], histograms[group * 3u * MOST_STRIP_BINS + cell]);
    }
    workgroupBarrier();
    score_strip(group, thread);
}
