// Scores a band's histograms. Each line has a crew of threads, and each of those a stretch of its bins.

@group(0) @binding(NEXT) var<storage, read> levels: array<f32>;
@group(0) @binding(NEXT) var<storage, read_write> outcomes: array<BandOutcome>;
// By line, tile and level.
@group(0) @binding(NEXT) var<storage, read_write> volumes: array<f32>;

alias Sum = i32;

const CREW: u32 = THREADS / BAND;
// Odd, so that neighbouring threads read different banks.
const STRETCH: u32 = ((TILE + CREW - 1u) / CREW) | 1u;
const MOST: i32 = 0x7fffffff;

var<workgroup> top_rank: atomic<i32>;
var<workgroup> top_thread: atomic<u32>;
var<workgroup> top_score: f32;
var<workgroup> fewest: atomic<i32>;
var<workgroup> fit_rank: atomic<i32>;
var<workgroup> lengths: array<f32, THREADS>;

struct Point {
    t: f32,
    error: f32,
    score: f32,
}

fn point_at(head: LineHead, bin: u32, count: i32) -> Point {
    var rule = page.scoring;
    rule.goal = GOAL;
    let t = min((head.first + f32(bin)) / page.steps, 1.0);
    let error = max(head.offset + head.slope * t, 0.0);
    return Point(t, error, score_of(rule, count, error));
}

fn offer_fit(outcome: ptr<function, BandOutcome>, count: i32, error: f32) {
    if count < (*outcome).fit_count || (count == (*outcome).fit_count && error > (*outcome).fit_error) {
        (*outcome).fit_count = count;
        (*outcome).fit_error = error;
    }
}

fn score_band(band: Band, item: u32, thread: u32) {
    let line = thread / CREW;
    let start = thread % CREW * STRETCH;
    let end = select(0u, min(start + STRETCH, band.bins), line < band.lines);
    let head = heads[band.place + min(line, band.lines - 1u)];
    var sum = 0;
    for (var bin = start; bin < end; bin++) {
        sum += atomicLoad(&tally[line * TILE + bin]);
    }
    if thread == 0u {
        atomicStore(&top_rank, -MOST);
        atomicStore(&top_thread, THREADS);
        atomicStore(&fewest, MOST);
        atomicStore(&fit_rank, 0);
    }
    share_sum(thread, sum);
    let earlier = sum_before(thread) - sum_before(line * CREW);

    var best = BandOutcome(NO_SCORE, 0, 0u, MOST, 0.0);
    var count = earlier;
    for (var bin = start; bin < end; bin++) {
        count += atomicLoad(&tally[line * TILE + bin]);
        let point = point_at(head, band.tile * TILE + bin, count);
        if point.score > best.score {
            best = BandOutcome(point.score, count, line * TILE + bin, best.fit_count, best.fit_error);
        }
        if FIXED {
            offer_fit(&best, count, point.error);
            if PERCEPTRON {
                offer_fit(&best, i32(page.samples) - count, 1.0 - point.error);
            }
        }
    }
    atomicMax(&top_rank, to_rank(best.score));
    atomicMin(&fewest, best.fit_count);
    workgroupBarrier();
    if to_rank(best.score) == atomicLoad(&top_rank) {
        atomicMin(&top_thread, thread);
    }
    if best.fit_count == atomicLoad(&fewest) {
        atomicMax(&fit_rank, to_rank(best.fit_error));
    }
    workgroupBarrier();
    if thread == atomicLoad(&top_thread) {
        outcomes[item] = BandOutcome(best.score, best.count, best.cell, atomicLoad(&fewest), from_rank(atomicLoad(&fit_rank)));
        top_score = best.score;
    }

    let top = workgroupUniformLoad(&top_score);
    for (var level = 0u; level < page.levels && top > levels[level]; level++) {
        var covered = 0.0;
        count = earlier;
        for (var bin = start; bin < end && best.score > levels[level]; bin++) {
            count += atomicLoad(&tally[line * TILE + bin]);
            let step = band.tile * TILE + bin;
            let point = point_at(head, step, count);
            var cell = select(1.0, 0.5, FIXED && (step == 0u || step + 1u == BINS));
            if SPHERE {
                cell *= pow(max(sin_cos_pi(point.t).x, 1e-30), f32(DIM - 1u));
            }
            covered += select(0.0, cell, point.score > levels[level]);
        }
        lengths[thread] = covered;
        workgroupBarrier();
        // A crew's lengths are summed in blocks, and then over the blocks.
        let member = thread % CREW;
        if member % SCAN_BLOCK == 0u && line < band.lines {
            for (var other = 1u; other < min(SCAN_BLOCK, CREW - member); other++) {
                covered += lengths[thread + other];
            }
            lengths[thread] = covered;
        }
        workgroupBarrier();
        if member == 0u && line < band.lines {
            for (var other = SCAN_BLOCK; other < CREW; other += SCAN_BLOCK) {
                covered += lengths[thread + other];
            }
            volumes[((band.row + line) * TILES + band.tile) * page.levels + level] = covered;
        }
        workgroupBarrier();
    }
}
