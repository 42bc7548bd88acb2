//! The choices that a config leaves open. They follow from the case alone, whatever its trials, seed or device.

use super::Sampler;
use crate::backend::Backend;
use crate::case::Case;
use crate::engine::{Engine, supports_importance};
use crate::error::Result;
use crate::model::Model;
use crate::question::{Samples, Statistic};
use crate::stats::Moments;
use crate::theory::{Theory, rough};

/// Plain sampling is left to itself down to this probability, which the usual 20,000 trials hit 40 times.
const RARE: f64 = 2e-3;

/// Round levels from the body of the supremum's law to the start of its tail.
pub fn levels(case: &Case) -> Result<Vec<f64>> {
    let (first, last) = match &case.model {
        Model::Classifier(model) if model.free_weights() <= 4 && case.question.statistic == Statistic::Raw => {
            let root = |chance: f64| {
                rough::upper_root(model, &case.question, chance.ln(), |b| rough::ln_integral(model, &case.question, b))
            };
            (root(0.3), root(0.004))
        }
        // No theory says what a search will find, so a few small trials are asked.
        _ => {
            let mut pilot = Case {
                levels: vec![f64::from(f32::MAX).sqrt()],
                grid: None,
                clumps: false,
                seed: u64::MAX,
                is_pilot: true,
                supremum: Default::default(),
                ..case.clone()
            };
            let enough = if matches!(case.model, Model::Classifier(_)) && case.model.dim() > 2 {
                12 * case.model.dim() as u64
            } else {
                1000
            };
            pilot.samples = Samples::Finite(case.samples.count().map_or(enough, |n| n.min(enough)));
            let mut sups = Moments::default();
            let engine = Engine::new(&pilot, &Backend::cpu())?;
            engine
                .run(&(0..if case.model.dim() > 4 { 12 } else { 48 }).collect::<Vec<u64>>())?
                .iter()
                .for_each(|trial| sups.add(trial.sup));
            let spread = sups.deviation().max(0.02 * sups.mean().abs()).max(1e-12);
            ((sups.mean() + 0.5 * spread).max(spread), sups.mean().max(0.0) + 3.0 * spread)
        }
    };
    let wanted = (last - first) / 3.0;
    let decade = 10f64.powf(wanted.log10().floor());
    let step = [1.0, 2.0, 2.5, 5.0, 10.0]
        .map(|round| round * decade)
        .into_iter()
        .min_by(|a, b| (a / wanted).ln().abs().total_cmp(&(b / wanted).ln().abs()))
        .unwrap_or(decade);
    // Through text, so that 3 × 0.1 is 0.3.
    Ok((0..4)
        .filter_map(|index| {
            format!("{:.10e}", step * ((first / step).round().max(1.0) + f64::from(index))).parse().ok()
        })
        .collect())
}

/// The levels that importance sampling aims at.
pub fn tilted_levels(case: &Case, sampler: Sampler) -> Vec<f64> {
    match sampler {
        Sampler::Importance => case.levels.clone(),
        Sampler::Auto if supports_importance(case).1 => {
            let theory = Theory::new(case, None);
            case.levels
                .iter()
                .copied()
                .filter(|&level| !case.is_unreachable(level) && theory.ln_guess(level) < RARE.ln())
                .collect()
        }
        _ => Vec::new(),
    }
}
