// Nested lines: one thread adds up one bin down the rows of a group.

@group(0) @binding(NEXT) var<storage, read> page: Page;
@group(0) @binding(NEXT) var<storage, read_write> histograms: array<i32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let first_row = item / BINS * page.rows;
    if first_row >= page.slots * page.count {
        return;
    }
    var sum = 0;
    for (var row = first_row; row < first_row + page.rows; row++) {
        sum += histograms[row * BINS + item % BINS];
        histograms[row * BINS + item % BINS] = sum;
    }
}
