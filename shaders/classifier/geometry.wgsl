// A sample's key on a line. The kernel supplies `line_value`, which reads the numbers that name its lines.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> samples: array<f32>;

fn sample_at(slot: u32, index: u32) -> u32 {
    return slot * chunk.lanes * chunk.stride + index;
}

fn coordinate(sample: u32, axis: u32) -> f32 {
    return samples[sample + axis * chunk.stride];
}

fn is_flipped(sample: u32) -> bool {
    return NOISY && coordinate(sample, DIM) < 0.0;
}

fn lower_edge(line: u32, axis: u32) -> f32 {
    if UPPER_EDGES == 0u {
        return 0.0;
    }
    return line_value(line + axis);
}

// On a sphere this is a cotangent, which `finish` turns into t.
fn raw_key(sample: u32, line: u32) -> f32 {
    if SPHERE {
        var along = 0.0;
        for (var axis = 0u; axis < DIM; axis++) {
            along += coordinate(sample, axis) * line_value(line + axis);
        }
        return along;
    }
    let last = coordinate(sample, DIM - 1u);
    if PERCEPTRON {
        return select(last, 1.0 - last, line_value(line) < 0.0);
    }
    var inside = last >= lower_edge(line, DIM - 1u);
    for (var axis = 0u; axis + 1u < DIM; axis++) {
        let x = coordinate(sample, axis);
        inside &= x >= lower_edge(line, axis) && x <= line_value(line + UPPER_EDGES + axis);
    }
    return select(NEVER, last, inside);
}

fn finish(raw: f32) -> f32 {
    if SPHERE {
        return acot_pi(raw);
    }
    return raw;
}

// The first line of a nest whose moving edge holds a sample.
fn first_row_with(sample: u32, nest: Page) -> u32 {
    return u32(clamp(i32(ceil(coordinate(sample, max(DIM, 2u) - 2u) * nest.steps)) - i32(nest.first_row), 0, i32(nest.rows) - 1));
}
