// A net's squared loss, for `totals.wgsl`.

@group(0) @binding(NEXT) var<storage, read> samples: array<f32>;
@group(0) @binding(NEXT) var<storage, read> points: array<f32>;

var<private> weights: array<f32, WEIGHTS>;

fn weight(index: u32) -> f32 {
    return weights[index];
}

fn input(sample: u32, axis: u32) -> f32 {
    return samples[sample + axis * chunk.stride];
}

fn prepare(point: u32) {
    for (var index = 0u; index < WEIGHTS; index++) {
        weights[index] = points[point * WEIGHTS + index];
    }
}

fn loss_at(sample: u32, point: u32) -> f32 {
    let residual = output_at(sample, UNITS) - input(sample, INPUTS);
    return residual * residual;
}
