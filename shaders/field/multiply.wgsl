// A batch of matrix products. A workgroup takes a square of one result, and each thread 4 × 4 of its entries.
// `near` is the operand whose index runs fastest in the result.

@group(0) @binding(NEXT) var<storage, read> job: ProductJob;
@group(0) @binding(NEXT) var<storage, read> near_values: array<u32>;
@group(0) @binding(NEXT) var<storage, read> far_values: array<u32>;
@group(0) @binding(NEXT) var<storage, read_write> results: array<f32>;

// The terms that are staged at a time. A row of either stage has one vector spare, to spread it over the banks.
const DEPTH: u32 = 16u;
const PITCH: u32 = SQUARE / 4u + 1u;

var<workgroup> near_stage: array<vec4<f32>, DEPTH * PITCH>;
var<workgroup> far_stage: array<vec4<f32>, DEPTH * PITCH>;

// Where four entries from `first` on start. Those past the end repeat the last.
fn offsets(strides: Strides, first: u32, count: u32, block: u32) -> vec4<u32> {
    let index = min(first + vec4(0u, 1u, 2u, 3u), vec4(count - 1u));
    return strides.first + block * strides.block + index / strides.inner * strides.outer + index % strides.inner;
}

// The term and the four entries that a thread stages, such that neighbouring threads read neighbouring words.
fn share_of(strides: Strides, thread: u32) -> vec2<u32> {
    return select(vec2(thread / 16u, thread % 16u), vec2(thread % 16u, thread / 16u), strides.term == 1u);
}

fn body(group: u32, thread: u32) {
    let squares = (vec2(job.near_count, job.far_count) + SQUARE - 1u) / SQUARE;
    // Neighbouring workgroups share their part of `near`, which is the larger.
    let corner = vec2(group / squares.y % squares.x, group % squares.y) * SQUARE;
    let block = group / squares.x / squares.y;
    let terms = min(job.terms, job.all_terms - block * job.terms);
    let near_share = share_of(job.near, thread);
    let far_share = share_of(job.far, thread);
    let near_starts = offsets(job.near, corner.x + 4u * near_share.y, job.near_count, block);
    let far_starts = offsets(job.far, corner.y + 4u * far_share.y, job.far_count, block);

    let own = corner + 4u * vec2(thread % 16u, thread / 16u);
    var sums = mat4x4<f32>();
    var totals = mat4x4<f32>();
    for (var first = 0u; first < terms; first += DEPTH) {
        let near_at = near_starts + min(first + near_share.x, terms - 1u) * job.near.term;
        let far_at = far_starts + min(first + far_share.x, terms - 1u) * job.far.term;
        let near = vec4(near_values[near_at.x], near_values[near_at.y], near_values[near_at.z], near_values[near_at.w]);
        let far = vec4(far_values[far_at.x], far_values[far_at.y], far_values[far_at.z], far_values[far_at.w]);
        workgroupBarrier();
        near_stage[near_share.x * PITCH + near_share.y] = select(vec4(0.0), bitcast<vec4<f32>>(near), first + near_share.x < terms);
        far_stage[far_share.x * PITCH + far_share.y] = select(bitcast<vec4<f32>>(far), vec4<f32>(far) - job.mean_count, job.mean_count > 0.0);
        workgroupBarrier();
        if own.y < job.far_count {
            for (var term = 0u; term < DEPTH; term++) {
                let a = near_stage[term * PITCH + thread % 16u];
                let b = far_stage[term * PITCH + thread / 16u];
                sums = mat4x4(fma(a, b.xxxx, sums[0]), fma(a, b.yyyy, sums[1]), fma(a, b.zzzz, sums[2]), fma(a, b.wwww, sums[3]));
            }
        }
        // Short sums lose less to rounding.
        if (first + DEPTH) % 128u == 0u || first + DEPTH >= terms {
            totals += sums;
            sums = mat4x4<f32>();
        }
    }

    let near_places = offsets(job.near_result, own.x, job.near_count, block);
    let far_places = offsets(job.far_result, own.y, job.far_count, block);
    for (var far = 0u; far < 4u; far++) {
        for (var near = 0u; near < 4u; near++) {
            if own.x + near < job.near_count && own.y + far < job.far_count {
                results[near_places[near] + far_places[far]] = totals[far][near];
            }
        }
    }
}
