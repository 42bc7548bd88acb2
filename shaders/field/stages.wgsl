// One linear stage, along the middle axis of an array of shape [outer, len, inner].

@group(0) @binding(NEXT) var<storage, read> job: StageJob;
// A small matrix, the true errors that pin a sheet, or the bits of the cells to gather.
@group(0) @binding(NEXT) var<storage, read> operand: array<u32>;
@group(0) @binding(NEXT) var<storage, read> before: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> after: array<f32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= job.items {
        return;
    }
    let row = item / job.inner % job.rows;
    let outer = item / job.inner / job.rows;
    let first = outer * job.len * job.inner + item % job.inner;
    var sum = 0.0;
    switch job.kind {
        case MULTIPLY: {
            let entries = (outer % job.blocks * job.rows + row) * job.len;
            for (var step = 0u; step < job.len; step++) {
                sum += bitcast<f32>(operand[entries + step]) * before[first + step * job.inner];
            }
            after[item] = sum;
        }
        case ACCUMULATE: {
            for (var step = 0u; step < job.len; step++) {
                sum += job.gain * before[first + step * job.inner];
                after[first + step * job.inner] = sum;
            }
        }
        case PIN: {
            after[item] = before[item] - bitcast<f32>(operand[row]) * before[first + job.whole];
        }
        default: {
            after[item] = before[first + operand[row]];
        }
    }
}
