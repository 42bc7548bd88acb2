// The entry point of every kernel. Each kernel file supplies `body`, and Rust supplies constants and structs.
// Rust also numbers the bindings, in the order in which they appear.

struct Status {
    finished_groups: atomic<u32>,
    loop_cut: atomic<u32>,
}

@group(0) @binding(NEXT) var<storage, read_write> status: Status;
@group(0) @binding(NEXT) var<uniform> launch: Launch;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    body(launch.first_group + id.x, thread);

    // A driver that rations loop passes has none left for this loop if it cut an earlier one.
    var passes = 0u;
    for (var i = 0u; i < launch.two; i++) {
        passes = passes * launch.two + 1u;
    }
    if passes != 3u {
        atomicStore(&status.loop_cut, 1u);
    }
    if thread == 0u {
        atomicAdd(&status.finished_groups, 1u);
    }
}

// The angle, in half turns from 0 to 1, whose cotangent is x.
fn acot_pi(x: f32) -> f32 {
    let reduced = (abs(x) - 1.0) / (abs(x) + 1.0);
    let angle = abs(atan_polynomial(reduced * reduced) * reduced + 0.25);
    return 0.5 - select(angle, -angle, x < 0.0);
}

// sin πt and cos πt, for t from 0 to 1.
fn sin_cos_pi(t: f32) -> vec2<f32> {
    let near = min(t, 1.0 - t);
    let turned = 0.5 - t;
    return vec2(sin_polynomial(near * near) * near, sin_polynomial(turned * turned) * turned);
}

fn to_uniform(word: u32) -> f32 {
    return (f32(word >> 9u) + 0.5) / 8388608.0;
}

fn to_gaussian(word: u32) -> f32 {
    let x = 2.0 * to_uniform(word) - 1.0;
    let w = -log((1.0 + x) * (1.0 - x));
    if w >= 5.0 {
        return normal_tail_polynomial(sqrt(w) - 3.0) * x;
    }
    return normal_centre_polynomial(w - 2.5) * x;
}

// The high half of word · rows.
fn pick_row(word: u32, rows: u32) -> u32 {
    let a = vec2(word & 0xffffu, word >> 16u);
    let b = vec2(rows & 0xffffu, rows >> 16u);
    let low = a.y * b.x + ((a.x * b.x) >> 16u);
    let middle = a.x * b.y + (low & 0xffffu);
    return a.y * b.y + (low >> 16u) + (middle >> 16u);
}

// A float as an integer in the same order, so that an atomic can take a maximum.
fn to_rank(x: f32) -> i32 {
    let bits = bitcast<i32>(x);
    return bits ^ ((bits >> 31u) & 0x7fffffff);
}

fn from_rank(rank: i32) -> f32 {
    return bitcast<f32>(rank ^ ((rank >> 31u) & 0x7fffffff));
}
