// Turns random words into the rows that they pick, in place: one thread for each.

@group(0) @binding(NEXT) var<storage, read_write> words: array<u32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item < arrayLength(&words) {
        words[item] = pick_row(words[item], ROWS);
    }
}
