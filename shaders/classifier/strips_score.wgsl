// Bounds one strip in each thread.

@group(0) @binding(2) var<storage, read> rule: Scoring;
@group(0) @binding(3) var<storage, read> strips: array<Strip>;
@group(0) @binding(4) var<storage, read> offsets: array<u32>;
@group(0) @binding(5) var<storage, read> histograms: array<i32>;
@group(0) @binding(6) var<storage, read_write> outcomes: array<StripOutcome>;

fn body(group: u32, thread: u32) {
    let item = group * THREADS + thread;
    if item >= arrayLength(&strips) {
        return;
    }
    let strip = strips[item];
    let intercepts = vec3(strip.offsets[0], strip.offsets[1], strip.offsets[2]);
    let slopes = vec3(strip.slopes[0], strip.slopes[1], strip.slopes[2]);
    let per_segment = strip.bins / SEGMENTS;
    var counts = vec3(0);
    var best = NO_SCORE;
    for (var segment = 0u; segment < SEGMENTS; segment++) {
        var seen = NO_SCORE;
        var bounds = vec2(NO_SCORE);
        for (var bin = segment * per_segment; bin < (segment + 1u) * per_segment; bin++) {
            let at = offsets[item] + 3u * bin;
            counts += vec3(histograms[at], histograms[at + 1u], histograms[at + 2u]);
            let end = min(strip.start + f32(bin + 1u) * strip.step, 1.0);
            let errors = max(intercepts + slopes * vec3(end, end, strip.start + f32(bin) * strip.step), vec3(0.0));
            let score = score_of(rule, counts[CENTRE], errors[CENTRE]);
            if score > best {
                best = score;
                outcomes[item].bin = bin;
                outcomes[item].count = counts[CENTRE];
            }
            seen = max(seen, score);
            let hasty = bound_of(rule, counts, errors, HASTE * rule.caution);
            bounds = max(bounds, vec2(bound_of(rule, counts, errors, rule.caution), hasty));
        }
        outcomes[item].seen[segment] = seen;
        outcomes[item].bounds[segment] = bounds.x;
        outcomes[item].hasty_bounds[segment] = bounds.y;
    }
}
