// One workgroup finds the direction in which a blurred count of errors falls fastest.

@group(0) @binding(NEXT) var<storage, read> heads: array<PullHead>;
@group(0) @binding(NEXT) var<storage, read_write> shares: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> directions: array<f32>;

var<workgroup> sums: array<f32, THREADS>;

fn body(group: u32, thread: u32) {
    let head = heads[group];
    let first = group * item_count();
    for (var item = thread; item < item_count(); item += THREADS) {
        var products = vec2(0.0);
        for (var axis = 0u; axis < COORDINATES; axis++) {
            let z = component(head.slot, item, axis);
            products += z * vec2(z, vectors[group * COORDINATES + axis]);
        }
        let shrink = inverseSqrt(products.x);
        let near = products.y * shrink / head.bandwidth;
        let blur = near * near + 1.0;
        shares[first + item] = (f32(multiplicity(head.slot, item)) - head.expected) * shrink / (blur * blur);
    }
    // Each thread reads back only the shares that it wrote.
    for (var axis = 0u; axis < COORDINATES; axis++) {
        var sum = 0.0;
        for (var item = thread; item < item_count(); item += THREADS) {
            sum += shares[first + item] * component(head.slot, item, axis);
        }
        sums[thread] = sum;
        for (var reach = THREADS / 2u; reach > 0u; reach /= 2u) {
            workgroupBarrier();
            if thread < reach {
                sums[thread] += sums[thread + reach];
            }
        }
        if thread == 0u {
            directions[group * COORDINATES + axis] = sums[0];
        }
        workgroupBarrier();
    }
}
