// Turns random words into normal numbers, each added to its mean.

@group(0) @binding(2) var<storage, read> chunk: Chunk;
@group(0) @binding(3) var<storage, read> words: array<u32>;
@group(0) @binding(4) var<storage, read_write> values: array<f32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item < chunk.slots * chunk.len {
        values[item] += to_gaussian(words[item / chunk.len * chunk.stride + item % chunk.len]);
    }
}
