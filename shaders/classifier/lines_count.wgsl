// Adds to a page's stored histograms: one workgroup for each band and span of samples.

@group(0) @binding(NEXT) var<storage, read_write> histograms: array<atomic<i32>>;

fn body(group: u32, thread: u32) {
    let band = band_of(group / chunk.spans);
    count_band(band, group % chunk.spans, thread);
    for (var cell = thread; cell < band.lines * TILE; cell += THREADS) {
        let change = atomicLoad(&tally[cell]);
        if change != 0 && cell % TILE < band.bins {
            atomicAdd(&histograms[stored_at(band, cell)], change);
        }
    }
}
