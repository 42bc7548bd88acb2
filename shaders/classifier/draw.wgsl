// Turns random words into a training set, in place: one thread for each sample.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read_write> samples: array<u32>;
@group(0) @binding(NEXT) var<storage, read> heads: array<DrawHead>;
@group(0) @binding(NEXT) var<storage, read> anchors: array<f32>;

fn word(sample: u32, lane: u32) -> u32 {
    return samples[sample + lane * chunk.stride];
}

fn put(sample: u32, lane: u32, value: f32) {
    samples[sample + lane * chunk.stride] = bitcast<u32>(value);
}

fn draw_perceptron(sample: u32, head: DrawHead, anchor: u32, wrong: bool) {
    var flipped = false;
    if NOISY {
        flipped = to_uniform(word(sample, DIM + 1u)) < select(head.flip_right, head.flip_wrong, wrong);
    }
    var key = to_uniform(word(sample, 0u));
    if head.tilted != 0u {
        key = clamp(select(head.edge + key * (1.0 - head.edge), key * head.edge, wrong != flipped), 3e-8, 0.99999994);
    }
    if DIM == 1u {
        put(sample, 0u, select(key, 1.0 - key, head.mirror < 0.0));
    } else {
        let turn = sin_cos_pi(key);
        let radius = sqrt(max(-2.0 * log(to_uniform(word(sample, DIM))), 1e-7));
        let per_height = 1.0 / (radius * turn.x);
        put(sample, 0u, radius * turn.y * per_height);
        for (var axis = 1u; axis < DIM; axis++) {
            put(sample, axis, to_gaussian(word(sample, axis)) * per_height);
        }
        if head.tilted != 0u {
            var along = 0.0;
            for (var axis = 0u; axis < DIM; axis++) {
                along += bitcast<f32>(word(sample, axis)) * anchors[anchor + axis];
            }
            for (var axis = 0u; axis < DIM; axis++) {
                put(sample, axis, (bitcast<f32>(word(sample, axis)) - 2.0 * along * anchors[anchor + axis]) * head.mirror);
            }
        }
    }
    if NOISY {
        put(sample, DIM, select(1.0, -1.0, flipped));
    }
}

fn draw_boxes(sample: u32, head: DrawHead, anchor: u32, wrong: bool) {
    var pick = 0.0;
    if head.tilted != 0u && !wrong {
        pick = head.edge + to_uniform(word(sample, DIM)) * (1.0 - head.edge);
    }
    var section = 1.0;
    for (var axis = 0u; axis < DIM; axis++) {
        var x = to_uniform(word(sample, axis));
        if head.tilted != 0u {
            let lower = anchors[anchor + axis];
            let side = anchors[anchor + DIM + axis];
            let squeezed = x * (1.0 - side);
            let not_inside = select(x, select(squeezed + side, squeezed, squeezed < lower), pick <= section);
            section *= side;
            x = select(not_inside, lower + x * side, pick <= section);
        }
        put(sample, axis, x);
    }
}

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let slot = item / chunk.len;
    let index = item % chunk.len;
    if slot >= chunk.slots {
        return;
    }
    let sample = slot * chunk.lanes * chunk.stride + index;
    let wrong = chunk.first + index < heads[slot].errors;
    if PERCEPTRON {
        draw_perceptron(sample, heads[slot], slot * 2u * DIM, wrong);
    } else {
        draw_boxes(sample, heads[slot], slot * 2u * DIM, wrong);
    }
}
