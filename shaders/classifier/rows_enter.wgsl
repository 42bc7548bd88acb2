// Nested lines: one thread puts one sample into the first row of a group that holds it.

@group(0) @binding(NEXT) var<storage, read> page: Page;
@group(0) @binding(NEXT) var<storage, read> names: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> histograms: array<atomic<i32>>;

fn line_value(index: u32) -> f32 {
    return names[index];
}

fn body(group: u32, thread: u32) {
    let per_nest = (chunk.len + THREADS - 1u) / THREADS;
    let index = group % per_nest * THREADS + thread;
    let first_row = group / per_nest * page.rows;
    if index >= chunk.len {
        return;
    }
    let sample = sample_at(first_row / page.count, index);
    let key = raw_key(sample, (first_row % page.count + page.rows - 1u) * LINE_LEN);
    let row = first_row + first_row_with(sample, page);
    for (var bin = u32(ceil(key * page.steps)); bin < BINS; bin = (bin / TILE + 1u) * TILE) {
        atomicAdd(&histograms[row * BINS + bin], 1);
    }
}
