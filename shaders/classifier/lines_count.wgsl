// Histograms of keys along lines: one workgroup for each trial, line, tile of bins and span of samples.
// A tile's first bin also takes every earlier key, so that tiles can be scored apart.

@group(0) @binding(4) var<storage, read> page: Page;
@group(0) @binding(5) var<storage, read> names: array<f32>;
@group(0) @binding(6) var<storage, read> heads: array<LineHead>;
@group(0) @binding(7) var<storage, read_write> histograms: array<atomic<i32>>;

var<workgroup> tally: array<atomic<i32>, TILE>;

fn line_value(index: u32) -> f32 {
    return names[index];
}

fn body(group: u32, thread: u32) {
    let span = group % chunk.spans;
    let first_bin = group / chunk.spans % page.tiles * TILE;
    let row = group / chunk.spans / page.tiles;
    let place = select(row, row % page.count, page.fixed != 0u);
    let bins = min(TILE, page.bins - first_bin);
    for (var bin = thread; bin < bins; bin += THREADS) {
        atomicStore(&tally[bin], 0);
    }
    workgroupBarrier();

    let first = heads[place].first;
    var before = 0;
    for (var index = span * SPAN + thread; index < min(chunk.len, (span + 1u) * SPAN); index += THREADS) {
        let sample = sample_at(row / page.count, index);
        let bin = ceil(finish(raw_key(sample, place * LINE_LEN)) * page.steps - first) - f32(first_bin);
        let change = select(1, -1, is_flipped(sample));
        before += i32(change < 0) + select(0, change, bin <= 0.0);
        if bin > 0.0 && bin < f32(bins) {
            atomicAdd(&tally[u32(bin)], change);
        }
    }
    if before != 0 {
        atomicAdd(&tally[0], before);
    }
    workgroupBarrier();

    for (var bin = thread; bin < bins; bin += THREADS) {
        let change = atomicLoad(&tally[bin]);
        if change != 0 {
            atomicAdd(&histograms[row * page.bins + first_bin + bin], change);
        }
    }
}
