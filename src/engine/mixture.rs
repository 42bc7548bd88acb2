//! The importance sampler's mixture: a share of plain trials, and an equal share for each tilted level.
//!
//! The plain share keeps every likelihood ratio positive and bounded, so any statistic can be scored under it.

use crate::case::Case;
use crate::math::{Lottery, ln_sum};
use rand::{Rng, RngExt};

/// Components this far below a level's likeliest, in ln, are dropped.
pub const NEGLIGIBLE: f64 = 14.0;

pub struct Mixture<T> {
    plain: f64,
    lottery: Lottery,
    /// Each with ln of its share of all trials.
    pub components: Vec<(T, f64)>,
}

impl<T> Mixture<T> {
    /// `components(level)` lists a level's components with ln of their relative weights.
    pub fn new(case: &Case, components: impl Fn(f64) -> Vec<(T, f64)>) -> Option<Self> {
        let reachable = case.tilted_levels.iter().filter(|&&level| !case.is_unreachable(level));
        let mut levels: Vec<Vec<(T, f64)>> = reachable.map(|&level| components(level)).collect();
        levels.iter_mut().for_each(|level| level.retain(|component| component.1.is_finite()));
        levels.retain(|level| !level.is_empty());
        let plain: f64 = if case.tilted_levels.len() < case.levels.len() { 0.5 } else { 0.125 };
        let ln_share = ((1.0 - plain) / levels.len() as f64).ln();
        for level in &mut levels {
            let ln_total = ln_sum(level.iter().map(|component| component.1));
            level.iter_mut().for_each(|component| component.1 += ln_share - ln_total);
        }
        let components: Vec<(T, f64)> = levels.into_iter().flatten().collect();
        let lottery = Lottery::new(&components.iter().map(|component| component.1).collect::<Vec<f64>>());
        (!components.is_empty()).then_some(Self { plain, lottery, components })
    }

    /// A trial's component, unless it is a plain trial.
    pub fn pick(&self, rng: &mut impl Rng) -> Option<&T> {
        let share = (rng.random::<f64>() - self.plain) / (1.0 - self.plain);
        (share >= 0.0).then(|| &self.components[self.lottery.pick(share)].0)
    }

    /// ln of a trial's weight. `ln_ratio` is ln of a component's density over the plain one, at that trial.
    pub fn ln_weight(&self, ln_ratio: impl Fn(&T) -> f64) -> f64 {
        let ln_plain = self.plain.ln();
        let terms = self.components.iter().map(|(component, ln_share)| ln_share + ln_ratio(component));
        -ln_sum(terms.filter(|&term| term > ln_plain - 30.0).chain([ln_plain]))
    }
}

/// Keeps the candidates whose rough ln weight is within reach of the best.
pub fn likeliest<T>(mut candidates: Vec<(T, f64)>) -> Vec<(T, f64)> {
    let best = candidates.iter().map(|candidate| candidate.1).fold(f64::NEG_INFINITY, f64::max);
    candidates.retain(|candidate| candidate.1 > best - NEGLIGIBLE);
    candidates
}
