// Turns random words into normal numbers, each added to its mean.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> words: array<u32>;
@group(0) @binding(NEXT) var<storage, read_write> values: array<f32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item < chunk.slots * chunk.len {
        values[item] += to_gaussian(words[item / chunk.len * chunk.stride + item % chunk.len]);
    }
}
