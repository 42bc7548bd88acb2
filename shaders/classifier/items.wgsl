// What sweeps and pulls pass over: a trial's samples, or the rows of a table with their multiplicities.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> samples: array<u32>;
@group(0) @binding(NEXT) var<storage, read> table: array<f32>;
@group(0) @binding(NEXT) var<storage, read> vectors: array<f32>;

fn item_count() -> u32 {
    return select(chunk.len, ROWS, TABLE);
}

fn drawn(slot: u32, item: u32, lane: u32) -> f32 {
    return bitcast<f32>(samples[(slot * chunk.lanes + lane) * chunk.stride + item]);
}

fn multiplicity(slot: u32, item: u32) -> u32 {
    if TABLE {
        return samples[slot * ROWS + item];
    }
    return 1u;
}

// A coordinate of the vector z that points to the item's right side.
fn component(slot: u32, item: u32, axis: u32) -> f32 {
    if TABLE {
        return table[axis * ROWS + item];
    }
    var value = 1.0;
    if axis > 0u {
        value = -drawn(slot, item, axis - 1u);
    }
    if NOISY {
        value *= drawn(slot, item, DIM);
    }
    return value;
}

fn margin(slot: u32, item: u32, vector: u32) -> f32 {
    var sum = 0.0;
    for (var axis = 0u; axis < COORDINATES; axis++) {
        sum += vectors[vector + axis] * component(slot, item, axis);
    }
    return sum;
}
