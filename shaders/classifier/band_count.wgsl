// Counts one span of samples into a band's histograms.

@group(0) @binding(NEXT) var<storage, read> names: array<f32>;

fn line_value(index: u32) -> f32 {
    return names[index];
}

fn count_band(band: Band, span: u32, thread: u32) {
    for (var cell = thread; cell < BAND * TILE; cell += THREADS) {
        atomicStore(&tally[cell], 0);
    }
    workgroupBarrier();

    // What all the band's first bins take is kept apart, since the threads would queue for them.
    var before = 0;
    for (var index = span * SPAN + thread; index < min(chunk.len, (span + 1u) * SPAN); index += THREADS) {
        let sample = sample_at(band.slot, index);
        let change = select(1, -1, is_flipped(sample));
        before += i32(change < 0);
        // A sample enters nested lines once, at the first that holds it.
        for (var step = 0u; step < select(BAND, 1u, NESTED); step++) {
            var line = step;
            var place = band.place + min(step, band.lines - 1u);
            if NESTED {
                line = max(first_row_with(sample, page), band.depth) - band.depth;
                place = band.place - band.depth + page.rows - 1u;
            }
            let first = select(heads[place].first, 0.0, FIXED);
            let bin = i32(ceil(finish(raw_key(sample, place * LINE_LEN)) * page.steps - first)) - i32(band.tile * TILE);
            if TILES > 1u && bin <= 0 {
                before += select(0, change, line == 0u);
            } else if bin < i32(TILE) && line < BAND {
                atomicAdd(&tally[line * TILE + u32(max(bin, 0))], change);
            }
        }
    }
    for (var line = 0u; line < BAND && before != 0; line++) {
        atomicAdd(&tally[line * TILE], before);
    }
    workgroupBarrier();

    if NESTED {
        for (var bin = thread; bin < TILE; bin += THREADS) {
            var sum = 0;
            for (var line = 0u; line < BAND; line++) {
                sum += atomicLoad(&tally[line * TILE + bin]);
                atomicStore(&tally[line * TILE + bin], sum);
            }
        }
        workgroupBarrier();
    }
}
