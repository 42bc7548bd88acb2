// Finds one tile's best score, least training error and exceedance volumes in each thread.

@group(0) @binding(NEXT) var<storage, read> job: ReduceJob;
@group(0) @binding(NEXT) var<storage, read> field: array<f32>;
// For each cell: its inverse scale, lift, true error and volume.
@group(0) @binding(NEXT) var<storage, read> cells: array<vec4<f32>>;
@group(0) @binding(NEXT) var<storage, read> levels: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> outcomes: array<TileOutcome>;
@group(0) @binding(NEXT) var<storage, read_write> volumes: array<f32>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= arrayLength(&outcomes) {
        return;
    }
    let first = item % job.tiles * job.tile;
    let lowest_level = levels[0];
    var outcome = TileOutcome(NO_SCORE, first, -NO_SCORE, first, 0.0);
    for (var index = first; index < min(first + job.tile, job.cells); index++) {
        let z = field[item / job.tiles * job.cells + index];
        let cell = cells[index];
        // Comparisons cannot be trusted to find NaN, so its bits are tested and passed on.
        if (bitcast<u32>(z) & 0x7f800000u) == 0x7f800000u {
            outcome.score = z;
            break;
        }
        let score = select(NO_SCORE, (max(z * job.signs[0], z * job.signs[1]) + cell.y) * cell.x, cell.x > 0.0);
        if score > outcome.score {
            outcome.score = score;
            outcome.cell = index;
        }
        let fit = cell.z + z * job.per_root;
        if fit < outcome.fit {
            outcome = TileOutcome(outcome.score, outcome.cell, fit, index, z);
        }
        if score > lowest_level {
            for (var level = 0u; level < job.levels && score > levels[level]; level++) {
                volumes[item * job.levels + level] += cell.w;
            }
        }
    }
    outcomes[item] = outcome;
}
