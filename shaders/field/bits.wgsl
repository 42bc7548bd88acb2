// Counts the errors of the 32 candidates in one word of a matrix of bits, over one part of the samples, in each thread.
// The counts grow side by side within words: in nibbles, then in bytes.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> job: TotalsJob;
@group(0) @binding(NEXT) var<storage, read> errors: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> totals: array<f32>;
@group(0) @binding(NEXT) var<storage, read> drawn: array<u32>;
@group(0) @binding(NEXT) var<storage, read> runs: array<u32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let word = item % RUN_WORDS;
    let part = item / RUN_WORDS % job.parts;
    // A run stays in cache while all the trials pass over it.
    let slot = item / RUN_WORDS / job.parts % chunk.slots;
    let run = item / RUN_WORDS / job.parts / chunk.slots;
    let first_point = run * 32u * RUN_WORDS + word;
    let first = min(job.first_sample + part * job.span, chunk.len);
    let end = min(first + job.span, chunk.len);
    if first_point >= job.count {
        return;
    }
    var counts = array<vec4<u32>, 8>();
    for (var outer = first; outer < end; outer += 240u) {
        var low = vec4(0u);
        var high = vec4(0u);
        for (var inner = outer; inner < min(outer + 240u, end); inner += 8u) {
            var nibbles = vec4(0u);
            for (var step = 0u; step < 8u; step++) {
                let row = select(ROWS, drawn[slot * chunk.stride + inner + step], inner + step < end);
                nibbles += (vec4(runs[(run * (ROWS + 1u) + row) * RUN_WORDS + word]) >> vec4(0u, 1u, 2u, 3u)) & vec4(0x11111111u);
            }
            low += nibbles & vec4(0x0f0f0f0fu);
            high += (nibbles >> vec4(4u)) & vec4(0x0f0f0f0fu);
        }
        for (var byte = 0u; byte < 4u; byte++) {
            counts[2u * byte] += (low >> vec4(8u * byte)) & vec4(0xffu);
            counts[2u * byte + 1u] += (high >> vec4(8u * byte)) & vec4(0xffu);
        }
    }
    for (var bit = 0u; bit < 32u; bit++) {
        let point = first_point + bit * RUN_WORDS;
        if point < job.count {
            totals[(slot * job.parts + part) * job.count + point] += f32(counts[bit / 4u][bit % 4u]) - f32(end - first) * errors[point];
        }
    }
}
