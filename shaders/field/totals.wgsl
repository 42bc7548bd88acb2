// Sums loss − E over one part of the samples, at one point, in each thread. Neighbouring threads take neighbouring
// points, so they read the same sample. The kernel supplies `prepare` and `loss_at`.

@group(0) @binding(NEXT) var<uniform> chunk: Chunk;
@group(0) @binding(NEXT) var<storage, read> job: TotalsJob;
@group(0) @binding(NEXT) var<storage, read> errors: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> totals: array<f32>;

fn body(group: u32, thread: u32) {
    let groups = (job.count + THREADS - 1u) / THREADS;
    let point = group % groups * THREADS + thread;
    let part = group / groups % job.parts;
    let slot = group / groups / job.parts;
    if point >= job.count {
        return;
    }
    prepare(point);
    let error = errors[job.first_point + point];
    let first = job.first_sample + part * job.span;
    let end = min(first + job.span, chunk.len);
    var total = 0.0;
    // Short sums lose less to rounding.
    for (var run = first; run < end; run += 64u) {
        var sum = 0.0;
        for (var index = run; index < min(run + 64u, end); index++) {
            sum += loss_at(slot * chunk.lanes * chunk.stride + index, point);
        }
        total += sum - f32(min(64u, end - run)) * error;
    }
    totals[(slot * job.parts + part) * arrayLength(&errors) + job.first_point + point] += total;
}
