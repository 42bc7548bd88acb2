//! From error counts and true errors to scores.

use crate::kernel::NO_SCORE;
use crate::kernel::classifier::{FIT, HASTE, NORMALIZED, RELATIVE, Scoring};
use crate::math::lanes::{Floats, inlined, splat};
use fearless_simd::prelude::*;

/// What turns an excess of errors into the statistic.
#[inline(always)]
pub fn per_error<S: Simd>(scoring: &Scoring, error: Floats<S>) -> Floats<S> {
    let per_root = splat(error.simd, scoring.per_root);
    match scoring.goal {
        NORMALIZED => per_root / (error * (-error + 1.0)).sqrt(),
        RELATIVE => per_root / error.sqrt(),
        _ => per_root,
    }
}

/// The larger of an upward and a downward score, among the sides that count.
#[inline(always)]
pub fn sided<S: Simd>(scoring: &Scoring, upward: Floats<S>, downward: Floats<S>) -> Floats<S> {
    match (scoring.upper, scoring.lower) {
        (_, 0) => upward,
        (0, _) => downward,
        _ => upward.max(downward),
    }
}

/// Replaces the scores whose true errors all lie below the floor on σ.
#[inline(always)]
pub fn floored<S: Simd>(scoring: &Scoring, score: Floats<S>, least: Floats<S>, most: Floats<S>) -> Floats<S> {
    (most.simd_ge(scoring.least_error) & least.simd_le(scoring.most_error)).select(score, splat(score.simd, NO_SCORE))
}

#[inline(always)]
pub fn score<S: Simd>(scoring: &Scoring, count: Floats<S>, error: Floats<S>) -> Floats<S> {
    if scoring.goal == FIT {
        return error.mul_add(0.5, -count + scoring.baseline);
    }
    let value = error.mul_add(-scoring.samples, count) * per_error(scoring, error);
    floored(scoring, sided(scoring, value, -value), error, error)
}

/// A score that no weight passes, from the counts and true errors of a bin's outer, middle and inner lines. The
/// second is what half the effort would take it to be.
#[inline(always)]
pub fn bounds<S: Simd>(
    scoring: &Scoring,
    [most, middle, fewest]: [Floats<S>; 3],
    [high, error, low]: [Floats<S>; 3],
) -> [Floats<S>; 2] {
    if scoring.goal == FIT {
        return [score(scoring, fewest, high); 2];
    }
    let (least, greatest) = (low.max(scoring.least_error), high.min(scoring.most_error));
    let (at_least, at_greatest) = (per_error(scoring, least), per_error(scoring, greatest));
    let upward = least.mul_add(-scoring.samples, most) * at_least;
    let downward = greatest.mul_add(scoring.samples, -fewest) * at_greatest;
    if scoring.caution == 0.0 {
        return [floored(scoring, sided(scoring, upward, downward), low, high); 2];
    }
    // The expected number of undecided samples stands in where few were drawn.
    let deviation = ((most - fewest).max((high - low) * scoring.samples) * 0.5).sqrt();
    let (excess, gain) = (error.mul_add(-scoring.samples, middle), at_least.max(at_greatest));
    let within = inlined(
        #[inline(always)]
        |caution: f32| {
            let room = deviation.mul_add(caution, 2.0);
            floored(
                scoring,
                sided(
                    scoring,
                    upward.min((room + excess).max(0.0) * gain),
                    downward.min((room - excess).max(0.0) * gain),
                ),
                low,
                high,
            )
        },
    );
    [within(scoring.caution), within(HASTE * scoring.caution)]
}
