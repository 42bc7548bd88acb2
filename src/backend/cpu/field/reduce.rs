//! Finds each tile's best score, least training error and exceedance volumes.

use crate::kernel::NO_SCORE;
use crate::kernel::field::{FieldJob, Reduced, TileOutcome, View};
use crate::math::lanes::{Floats, LANES, inlined, ramp, splat};
use fearless_simd::prelude::*;

/// Eight values from `first` on, padded with `padding` past the end.
#[inline(always)]
fn padded<S: Simd>(simd: S, values: &[f32], first: usize, padding: f32) -> Floats<S> {
    match values[first..].first_chunk::<LANES>() {
        Some(whole) => Floats::load_array(simd, *whole),
        None => {
            Floats::load_array(simd, std::array::from_fn(|lane| values.get(first + lane).copied().unwrap_or(padding)))
        }
    }
}

#[inline(always)]
pub fn reduce<S: Simd>(simd: S, job: &FieldJob, view: &View, field: &[f32], reduced: &mut Reduced) {
    let (tile, per_root, signs) = (job.tile(), job.per_root(), job.signs());
    let scores = inlined(
        #[inline(always)]
        |first: usize| {
            let (z, inverse) = (padded(simd, field, first, 0.0), padded(simd, &view.inverse, first, 0.0));
            let score = ((z * signs[0]).max(z * signs[1]) + padded(simd, &view.lift, first, 0.0)) * inverse;
            inverse.simd_gt(0.0).select(score, splat(simd, NO_SCORE))
        },
    );
    for start in (0..field.len()).step_by(tile) {
        let groups = (start..field.len().min(start + tile)).step_by(LANES);
        let (mut top, mut least, mut spoiled) = (splat(simd, NO_SCORE), splat(simd, -NO_SCORE), splat(simd, 0.0));
        let (mut place, mut top_place, mut least_place) = (ramp(simd), ramp(simd), ramp(simd));
        for first in groups.clone() {
            let (z, score) = (padded(simd, field, first, 0.0), scores(first));
            let fit = z.mul_add(per_root, padded(simd, &job.errors, first, -NO_SCORE));
            (top_place, least_place) =
                (score.simd_gt(top).select(place, top_place), fit.simd_lt(least).select(place, least_place));
            (top, least, spoiled) = (top.max(score), least.min(fit), z.mul_add(0.0, spoiled));
            place += LANES as f32;
        }
        let (score, fit) = (top.reduce_max(), least.reduce_min());
        let cell = inlined(
            #[inline(always)]
            |values: Floats<S>, best: f32, places: Floats<S>| {
                (start + values.simd_eq(best).select(places, splat(simd, tile as f32)).reduce_min() as usize)
                    .min(field.len() - 1)
            },
        );
        let fit_cell = cell(least, fit, least_place);
        // `spoiled` is 0, or NaN if any value was not finite, which a maximum would hide.
        let outcome = TileOutcome {
            score: score + spoiled.reduce_sum(),
            cell: cell(top, score, top_place) as u32,
            fit,
            fit_cell: fit_cell as u32,
            fit_value: field[fit_cell],
        };
        reduced.tiles.push(outcome);
        for &level in &job.levels {
            let mut volume = splat(simd, 0.0);
            for first in groups.clone().take_while(|_| score > level) {
                volume += scores(first).simd_gt(level).select(padded(simd, &job.volumes, first, 0.0), splat(simd, 0.0));
            }
            reduced.volumes.push(if score > level { volume.reduce_sum() } else { 0.0 });
        }
    }
}
