// Sums over a workgroup's earlier threads. The kernel declares the type `Sum`.

const SCAN_BLOCK: u32 = 16u;

var<workgroup> thread_sums: array<Sum, THREADS>;
var<workgroup> block_sums: array<Sum, THREADS / SCAN_BLOCK>;

// Every thread calls this, and may then call `sum_before`.
fn share_sum(thread: u32, value: Sum) {
    thread_sums[thread] = value;
    workgroupBarrier();
    if thread < THREADS / SCAN_BLOCK {
        var sum = Sum();
        for (var other = 0u; other < SCAN_BLOCK; other++) {
            sum += thread_sums[thread * SCAN_BLOCK + other];
        }
        block_sums[thread] = sum;
    }
    workgroupBarrier();
}

// `thread` may be as large as THREADS, for the whole sum.
fn sum_before(thread: u32) -> Sum {
    var sum = Sum();
    for (var block = 0u; block < thread / SCAN_BLOCK; block++) {
        sum += block_sums[block];
    }
    for (var other = thread / SCAN_BLOCK * SCAN_BLOCK; other < thread; other++) {
        sum += thread_sums[other];
    }
    return sum;
}
