// Turns random words into a net's training set, in place: one thread for each sample.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read_write> samples: array<u32>;
// A table's columns, or the teacher's weights followed by the noise's standard deviation.
@group(0) @binding(NEXT) var<storage, read> population: array<f32>;

fn weight(index: u32) -> f32 {
    return population[index];
}

fn input(sample: u32, axis: u32) -> f32 {
    return bitcast<f32>(samples[sample + axis * chunk.stride]);
}

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let slot = item / chunk.len;
    if slot >= chunk.slots {
        return;
    }
    let sample = slot * chunk.lanes * chunk.stride + item % chunk.len;
    let row = pick_row(samples[sample], ROWS);
    for (var lane = 0u; lane <= INPUTS; lane++) {
        let at = sample + lane * chunk.stride;
        if ROWS > 0u {
            samples[at] = bitcast<u32>(population[lane * ROWS + row]);
        } else {
            samples[at] = bitcast<u32>(to_gaussian(samples[at]));
        }
    }
    if ROWS == 0u {
        let noise = population[arrayLength(&population) - 1u] * input(sample, INPUTS);
        samples[sample + INPUTS * chunk.stride] = bitcast<u32>(output_at(sample, TEACHER_UNITS) + noise);
    }
}
