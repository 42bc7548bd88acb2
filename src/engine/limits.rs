//! What the engine refuses, before it allocates anything.

use crate::case::Case;
use crate::error::{Result, refuse};
use crate::model::{Labels, Model, Space};
use crate::question::{Question, Samples, Statistic, Supremum};

pub const MOST_LEVELS: usize = 256;
const MOST_CLASSIFIER_DIM: usize = 512;
const MOST_SIDE: usize = 1 << 20;
/// A classifier's grid is never stored, so only time limits it.
const MOST_COUNTED_CELLS: f64 = 1e12;
pub const MOST_STORED_CELLS: usize = 1 << 25;
/// Numbers in a training set that has to be held whole.
const MOST_HELD_VALUES: u64 = 1 << 27;
/// The most weights that strips can search, that a tilt's anchors can cover, and that a default lattice has.
pub const FEW_WEIGHTS: usize = 4;

/// Whether a case has an importance sampler, and whether its anchors cover the weights well enough to use unasked.
pub fn supports_importance(case: &Case) -> (bool, bool) {
    let exists = match (&case.model, case.samples) {
        (_, Samples::Gaussian) | (Model::Classifier(_), _) => true,
        (Model::Net(net), Samples::Finite(n)) => {
            matches!(net.labels, Labels::Teacher { .. })
                && !net.shape.layered
                && n * (net.shape.inputs as u64 + 1) <= 1 << 22
        }
        (Model::Losses(_), _) => false,
    };
    (exists, exists && (case.samples == Samples::Gaussian || case.model.dim() <= FEW_WEIGHTS))
}

pub fn check_floor(model: &Model, question: &Question) -> Result<()> {
    if question.statistic != Statistic::Raw && model.sigma_vanishes() && question.sigma_floor < 1e-3 {
        refuse!("σ reaches 0 in this model, so this statistic needs a `sigma_floor` of at least 0.001");
    }
    Ok(())
}

pub fn check(case: &Case) -> Result<()> {
    let (model, dim) = (&case.model, case.model.dim());
    let ascending = case.levels.is_sorted() && case.levels.iter().all(|level| level.is_finite() && *level > 0.0);
    if !ascending || !(1..=MOST_LEVELS).contains(&case.levels.len()) {
        refuse!("a case needs from 1 to {MOST_LEVELS} levels, positive and ascending");
    }
    if case.samples.count().is_some_and(|n| !(1..=Samples::MOST).contains(&n))
        || !(0.01..=1024.0).contains(&case.effort)
    {
        refuse!("`samples` must be from 1 to {}, and `effort` from 0.01 to 1024", Samples::MOST);
    }
    check_floor(model, &case.question)?;
    if !case.tilted_levels.is_empty() && !supports_importance(case).0 {
        refuse!(
            "at finite n, `sampler = \"importance\"` serves classifiers and single units on simulated inputs, the latter to 4 million input values"
        );
    }
    if let Model::Classifier(classifier) = model {
        if !(1..=MOST_CLASSIFIER_DIM).contains(&classifier.dim) || !(0.0..0.5).contains(&classifier.noise) {
            refuse!(
                "a simulated classifier needs `dim` from 1 to {MOST_CLASSIFIER_DIM}, and `noise` from 0 to below 0.5"
            );
        }
        let values = case.samples.count().unwrap_or(0) * (classifier.dim as u64 + 2);
        if dim > FEW_WEIGHTS && case.supremum == Supremum::Continuum && values > MOST_HELD_VALUES {
            refuse!(
                "with {dim} weights the search holds the training set, so `samples` can be at most {}",
                MOST_HELD_VALUES / (classifier.dim as u64 + 2)
            );
        }
    }
    let has_lattice =
        matches!(model, Model::Classifier(_)) || matches!(model, Model::Net(net) if net.space != Space::Sphere);
    if case.clumps && (!has_lattice || dim > FEW_WEIGHTS) {
        refuse!(
            "`clumps = true` needs a lattice of weights: a classifier on simulated inputs or a smooth net, with at most {FEW_WEIGHTS} weights"
        );
    }
    let is_counted = matches!(model, Model::Classifier(_)) && case.samples != Samples::Gaussian && !case.clumps;
    let most = if is_counted { MOST_COUNTED_CELLS } else { MOST_STORED_CELLS as f64 };
    match (case.grid, model) {
        (Some(_), Model::Losses(_)) => refuse!("a loss matrix has no weights for a `grid` to cover"),
        (Some(side), _) if !(2..=MOST_SIDE).contains(&side) => refuse!("`grid` must be from 2 to {MOST_SIDE}"),
        (Some(side), _) if (side as f64).powi(dim as i32) > most => {
            refuse!(
                "`grid = {side}` in {dim} dimensions is 10^{:.1} weights, and the limit here is 10^{:.1}; lower it or leave it out",
                dim as f64 * (side as f64).log10(),
                most.log10()
            )
        }
        (None, Model::Classifier(_)) if case.supremum == Supremum::Grid && dim > 12 => {
            refuse!("no grid covers {dim} dimensions; leave out `supremum = \"grid\"`")
        }
        _ => Ok(()),
    }
}
