// Counts one span of samples into a strip's histograms.

fn line_value(index: u32) -> f32 {
    return strip.lines[index / STRIP_LINE][index % STRIP_LINE];
}

fn key_range(sample: u32) -> vec3<f32> {
    let along = raw_key(sample, CENTRE * STRIP_LINE);
    if !SPHERE {
        return vec3(raw_key(sample, OUTER * STRIP_LINE), along, raw_key(sample, INNER * STRIP_LINE));
    }
    var square = 0.0;
    for (var axis = 0u; axis < DIM; axis++) {
        square += coordinate(sample, axis) * coordinate(sample, axis);
    }
    let cosine = strip.lines[OUTER][0];
    let swing = sqrt(max(square - along * along, 0.0)) * strip.lines[OUTER][1];
    // A sample that points into the strip, or straight away from it, is bounded by its length instead.
    let most = max(along * cosine + swing, along / cosine);
    let least = min(along * cosine - swing, along / cosine);
    return vec3(finish(most), finish(along), finish(least));
}

fn count_strip(span: u32, thread: u32) {
    for (var bin = thread; bin < 3u * strip.bins; bin += THREADS) {
        atomicStore(&tally[bin], 0);
    }
    workgroupBarrier();

    var before = vec3(0);
    for (var index = span * SPAN + thread; index < min(chunk.len, (span + 1u) * SPAN); index += THREADS) {
        let sample = sample_at(strip.slot, index);
        // A sample is in for the whole of a bin only after the one that holds its latest key.
        var bins = (key_range(sample) - strip.start) / strip.step + vec3(0.0, 0.0, 1.0);
        var change = 1;
        if is_flipped(sample) {
            bins = bins.zyx;
            change = -1;
            before += 1;
        }
        before += select(vec3(0), vec3(change), bins < vec3(1.0));
        let within = (bins >= vec3(1.0)) & (bins < vec3(f32(strip.bins)));
        if within.x { atomicAdd(&tally[3u * u32(bins.x)], change); }
        if within.y { atomicAdd(&tally[3u * u32(bins.y) + 1u], change); }
        if within.z { atomicAdd(&tally[3u * u32(bins.z) + 2u], change); }
    }
    if before.x != 0 { atomicAdd(&tally[0], before.x); }
    if before.y != 0 { atomicAdd(&tally[1], before.y); }
    if before.z != 0 { atomicAdd(&tally[2], before.z); }
    workgroupBarrier();
}
