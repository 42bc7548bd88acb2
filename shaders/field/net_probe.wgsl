// Sums the loss and its gradient over one span of samples, at one weight, in each thread.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> samples: array<f32>;
@group(0) @binding(NEXT) var<storage, read> slots: array<u32>;
@group(0) @binding(NEXT) var<storage, read> points: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> sums: array<f32>;

var<private> request: u32;

fn weight(index: u32) -> f32 {
    return points[request * WEIGHTS + index];
}

fn input(sample: u32, axis: u32) -> f32 {
    return samples[sample + axis * chunk.stride];
}

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    request = item / chunk.spans;
    if request >= arrayLength(&slots) {
        return;
    }
    var total = array<f32, WEIGHTS + 1u>();
    for (var index = item % chunk.spans; index < chunk.len; index += chunk.spans) {
        let sample = slots[request] * chunk.lanes * chunk.stride + index;
        let residual = output_at(sample, UNITS) - input(sample, INPUTS);
        total[WEIGHTS] += residual * residual;
        for (var unit = 0u; unit < UNITS; unit++) {
            let pulls = 2.0 * residual * unit_at(sample, unit);
            for (var axis = 0u; axis < INPUTS; axis++) {
                total[unit * INPUTS + axis] += pulls.y * gain_of(unit, UNITS) * input(sample, axis);
            }
            if LAYERED {
                total[UNITS * INPUTS + unit] += pulls.x;
            }
        }
    }
    for (var index = 0u; index <= WEIGHTS; index++) {
        sums[item * (WEIGHTS + 1u) + index] = total[index];
    }
}
