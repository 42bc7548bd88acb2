// Counts how often a trial draws each row of a table: one thread for each sample.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> words: array<u32>;
@group(0) @binding(NEXT) var<storage, read_write> multiplicities: array<atomic<u32>>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let slot = item / chunk.len;
    if slot < chunk.slots {
        atomicAdd(&multiplicities[slot * ROWS + pick_row(words[slot * chunk.stride + item % chunk.len], ROWS)], 1u);
    }
}
