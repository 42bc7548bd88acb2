// Adds to strips' stored histograms: one workgroup for each strip and span of samples.

@group(0) @binding(NEXT) var<storage, read_write> histograms: array<atomic<i32>>;

fn body(group: u32, thread: u32) {
    strip = strips[group / chunk.spans];
    count_strip(group % chunk.spans, thread);
    for (var cell = thread; cell < 3u * strip.bins; cell += THREADS) {
        let change = atomicLoad(&tally[cell]);
        if change != 0 {
            atomicAdd(&histograms[group / chunk.spans * 3u * MOST_STRIP_BINS + cell], change);
        }
    }
}
