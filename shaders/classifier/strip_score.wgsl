// Bounds a strip from its histograms. Each thread takes a stretch of bins within one segment.

@group(0) @binding(NEXT) var<storage, read> rule: Scoring;
@group(0) @binding(NEXT) var<storage, read_write> outcomes: array<StripOutcome>;

alias Sum = vec3<i32>;

// For each segment: the best score seen, the bound and the hasty bound. Then the best score of all.
var<workgroup> ranks: array<atomic<i32>, 3u * SEGMENTS + 1u>;
var<workgroup> top_thread: atomic<u32>;

fn changes_in(bin: u32) -> vec3<i32> {
    return vec3(atomicLoad(&tally[3u * bin]), atomicLoad(&tally[3u * bin + 1u]), atomicLoad(&tally[3u * bin + 2u]));
}

fn score_strip(item: u32, thread: u32) {
    let stretch = max(strip.bins / THREADS, 1u);
    let start = thread * stretch;
    let end = min(start + stretch, strip.bins);
    var sum = vec3(0);
    for (var bin = start; bin < end; bin++) {
        sum += changes_in(bin);
    }
    for (var index = thread; index <= 3u * SEGMENTS; index += THREADS) {
        atomicStore(&ranks[index], to_rank(NO_SCORE));
    }
    if thread == 0u {
        atomicStore(&top_thread, THREADS);
    }
    share_sum(thread, sum);

    let intercepts = vec3(strip.offsets[0], strip.offsets[1], strip.offsets[2]);
    let slopes = vec3(strip.slopes[0], strip.slopes[1], strip.slopes[2]);
    var seen = NO_SCORE;
    var best_bin = 0u;
    var best_count = 0;
    if start < end {
        var counts = sum_before(thread);
        var bounds = vec2(NO_SCORE);
        for (var bin = start; bin < end; bin++) {
            counts += changes_in(bin);
            let t = min(strip.start + f32(bin + 1u) * strip.step, 1.0);
            let errors = max(intercepts + slopes * vec3(t, t, strip.start + f32(bin) * strip.step), vec3(0.0));
            let score = score_of(rule, counts[CENTRE], errors[CENTRE]);
            if score > seen {
                seen = score;
                best_bin = bin;
                best_count = counts[CENTRE];
            }
            let hasty = bound_of(rule, counts, errors, HASTE * rule.caution);
            bounds = max(bounds, vec2(bound_of(rule, counts, errors, rule.caution), hasty));
        }
        let segment = start * SEGMENTS / strip.bins;
        atomicMax(&ranks[3u * segment], to_rank(seen));
        atomicMax(&ranks[3u * segment + 1u], to_rank(bounds.x));
        atomicMax(&ranks[3u * segment + 2u], to_rank(bounds.y));
        atomicMax(&ranks[3u * SEGMENTS], to_rank(seen));
    }
    workgroupBarrier();
    if to_rank(seen) == atomicLoad(&ranks[3u * SEGMENTS]) {
        atomicMin(&top_thread, thread);
    }
    if thread < SEGMENTS {
        outcomes[item].seen[thread] = from_rank(atomicLoad(&ranks[3u * thread]));
        outcomes[item].bounds[thread] = from_rank(atomicLoad(&ranks[3u * thread + 1u]));
        outcomes[item].hasty_bounds[thread] = from_rank(atomicLoad(&ranks[3u * thread + 2u]));
    }
    workgroupBarrier();
    if thread == atomicLoad(&top_thread) {
        outcomes[item].bin = best_bin;
        outcomes[item].count = best_count;
    }
}
