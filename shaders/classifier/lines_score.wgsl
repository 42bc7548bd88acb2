// Scores one tile of one line in each thread.

@group(0) @binding(2) var<storage, read> page: Page;
@group(0) @binding(3) var<storage, read> heads: array<LineHead>;
@group(0) @binding(4) var<storage, read> histograms: array<i32>;
@group(0) @binding(5) var<storage, read> levels: array<f32>;
@group(0) @binding(6) var<storage, read_write> outcomes: array<LineOutcome>;
@group(0) @binding(7) var<storage, read_write> volumes: array<f32>;

fn offer_fit(outcome: ptr<function, LineOutcome>, count: i32, error: f32) {
    if count < (*outcome).fit_count || (count == (*outcome).fit_count && error > (*outcome).fit_error) {
        (*outcome).fit_count = count;
        (*outcome).fit_error = error;
    }
}

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    let row = item / page.tiles;
    if row >= page.slots * page.count {
        return;
    }
    let head = heads[select(row, row % page.count, page.fixed != 0u)];
    let first_bin = item % page.tiles * TILE;
    let rule = page.scoring;
    let lowest_level = levels[0];
    var outcome = LineOutcome(NO_SCORE, 0, 0u, 0x7fffffff, 0.0);
    var count = 0;
    for (var bin = first_bin; bin < min(page.bins, first_bin + TILE); bin++) {
        count += histograms[row * page.bins + bin];
        let t = min((head.first + f32(bin)) / page.steps, 1.0);
        let error = max(head.offset + head.slope * t, 0.0);
        let score = score_of(rule, count, error);
        if score > outcome.score {
            outcome.score = score;
            outcome.count = count;
            outcome.bin = bin;
        }
        offer_fit(&outcome, count, error);
        if PERCEPTRON {
            offer_fit(&outcome, i32(page.samples) - count, 1.0 - error);
        }
        if score > lowest_level {
            var cell = select(1.0, 0.5, page.fixed != 0u && (bin == 0u || bin + 1u == page.bins));
            if SPHERE {
                cell *= pow(max(sin_cos_pi(t).x, 1e-30), f32(DIM - 1u));
            }
            for (var level = 0u; level < page.levels && score > levels[level]; level++) {
                volumes[item * page.levels + level] += cell;
            }
        }
    }
    outcomes[item] = outcome;
}
