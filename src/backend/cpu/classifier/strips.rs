//! Bounds the score over a strip, from histograms of its samples' earliest, middle and latest keys.

use super::geometry::{BLOCK, Keys, NO_KEYS, blocks, finish, raw_range, real};
use super::{Sample, scoring};
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::*;
use crate::math::lanes::{Floats, Ints, LANES, inlined, load, ramp, splat};
use fearless_simd::prelude::*;

/// Keys past the window go to one spare slot for each lane, so that their increments do not wait on each other.
const SLOTS: usize = MOST_STRIP_BINS + LANES;

/// The changes in the most, the middle line's and the fewest errors from bin to bin.
///
/// Bins are stored across segments first, so that prefix sums run down the lanes and need no shuffles.
#[derive(Clone)]
pub struct Histograms {
    changes: [[i32; SLOTS]; 3],
    /// One block's keys, and the slots that they fall in.
    keys: [Keys; 3],
    slots: [[[i32; LANES]; BLOCK]; 3],
}

impl Histograms {
    pub fn new() -> Self {
        Self { changes: [[0; SLOTS]; 3], keys: [NO_KEYS; 3], slots: [[[0; LANES]; BLOCK]; 3] }
    }

    pub fn join(&mut self, other: &Self) {
        self.changes
            .as_flattened_mut()
            .iter_mut()
            .zip(other.changes.as_flattened())
            .for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, job: &ClassifierJob, sample: &Sample, strip: &Strip) {
        let (per_segment, per_step) = (strip.bins as usize / SEGMENTS, strip.step.recip());
        let spare = ramp(simd).to_int::<Ints<S>>() + MOST_STRIP_BINS as i32;
        let (keys, slots) = (&mut self.keys, &mut self.slots);
        self.changes.iter_mut().for_each(|histogram| histogram[0] += sample.base);
        for block in blocks(sample) {
            raw_range(simd, &job.model, sample, &block, strip, keys);
            for line in [OUTER, CENTRE, INNER] {
                // A sample is in for the whole of a bin only after the one that holds its latest key.
                let delay = f32::from(line == INNER);
                finish(simd, &job.model, &mut keys[line][..block.len()]);
                for (slot, key) in slots[line].iter_mut().zip(&keys[line][..block.len()]) {
                    let place = (load(simd, key) - strip.start).mul_add(per_step, delay);
                    let bin: Ints<S> = place.max(0.0).min(strip.bins as f32).to_int();
                    let across = ((bin & (per_segment as i32 - 1)) << SEGMENTS.ilog2()) | (bin >> per_segment.ilog2());
                    *slot = bin.simd_lt(strip.bins as i32).select(across, spare).to_array();
                }
            }
            let samples = real(sample, &block);
            let [earliest, middle, latest] =
                [OUTER, CENTRE, INNER].map(|line| &slots[line].as_flattened()[..samples.len()]);
            let ([most, centre, fewest], each) = (&mut self.changes, earliest.iter().zip(middle).zip(latest));
            let mut add = inlined(
                #[inline(always)]
                |to_most: i32, to_centre: i32, to_fewest: i32, sign: i32| {
                    for (histogram, slot) in
                        [(&mut *most, to_most), (&mut *centre, to_centre), (&mut *fewest, to_fewest)]
                    {
                        histogram[slot as usize] = histogram[slot as usize].wrapping_add(sign);
                    }
                },
            );
            if job.is_noisy() {
                for (((&earliest, &middle), &latest), &sign) in
                    each.zip(&sample.columns[job.model.dim].as_flattened()[samples])
                {
                    if sign > 0.0 { add(earliest, middle, latest, 1) } else { add(latest, middle, earliest, -1) }
                }
            } else {
                each.for_each(|((&earliest, &middle), &latest)| add(earliest, middle, latest, 1));
            }
        }
    }

    /// Scores the bins, and leaves them empty for the next strip.
    #[inline(always)]
    pub fn take_outcome<S: Simd>(&mut self, simd: S, scoring: &Scoring, strip: &Strip) -> StripOutcome {
        let per_segment = strip.bins as usize / SEGMENTS;
        let (mut outcome, mut best, mut before) = (StripOutcome::default(), NO_SCORE, [0; 3]);
        for half in 0..SEGMENTS / LANES {
            let at = |row: usize| row * SEGMENTS + half * LANES..row * SEGMENTS + (half + 1) * LANES;
            let mut counts = [Ints::splat(simd, 0); 3];
            for ((count, histogram), before) in counts.iter_mut().zip(&self.changes).zip(&mut before) {
                for row in 0..per_segment {
                    *count += Ints::from_slice(simd, &histogram[at(row)]);
                }
                let through = super::lines::prefix(*count) + *before;
                (*count, *before) = (through - *count, through[LANES - 1]);
            }
            let [mut seen, mut bounds, mut hasty_bounds] = [splat(simd, NO_SCORE); 3];
            let (mut bin, mut best_bin, mut best_count) =
                ((ramp(simd) + (half * LANES) as f32) * per_segment as f32, seen, counts[CENTRE]);
            for row in 0..per_segment {
                for (count, histogram) in counts.iter_mut().zip(&mut self.changes) {
                    *count += Ints::from_slice(simd, &histogram[at(row)]);
                    histogram[at(row)].fill(0);
                }
                let (start, end) =
                    (bin.mul_add(strip.step, strip.start), (bin + 1.0).mul_add(strip.step, strip.start).min(1.0));
                let error = inlined(
                    #[inline(always)]
                    |line: usize, t: Floats<S>| t.mul_add(strip.slopes[line], strip.offsets[line]).max(0.0),
                );
                let errors = [error(OUTER, end), error(CENTRE, end), error(INNER, start)];
                let floats = [counts[OUTER].to_float(), counts[CENTRE].to_float(), counts[INNER].to_float()];
                let score = scoring::score(scoring, floats[CENTRE], errors[CENTRE]);
                let better = score.simd_gt(seen);
                (best_bin, best_count) = (better.select(bin, best_bin), better.select(counts[CENTRE], best_count));
                let [bound, hasty] = scoring::bounds(scoring, floats, errors);
                (seen, bounds, hasty_bounds) = (seen.max(score), bounds.max(bound), hasty_bounds.max(hasty));
                bin += 1.0;
            }
            seen.store_slice(&mut outcome.seen[half * LANES..][..LANES]);
            bounds.store_slice(&mut outcome.bounds[half * LANES..][..LANES]);
            hasty_bounds.store_slice(&mut outcome.hasty_bounds[half * LANES..][..LANES]);
            let top = seen.reduce_max();
            if top > best {
                let lane = seen.simd_eq(top).to_bitmask().trailing_zeros() as usize % LANES;
                (best, outcome.bin, outcome.count) = (top, best_bin[lane] as u32, best_count[lane]);
            }
        }
        outcome
    }
}
