//! One model, one sample size and one question: the unit that is simulated and predicted.

use crate::model::Model;
use crate::question::{Question, Samples, Statistic, Supremum};
use crate::rng::Key;

/// A question about one model at one sample size, with every automatic choice made.
///
/// [`Experiment`](crate::Experiment) makes these from a config. To make one in code, start from [`Case::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The family of nets and its population.
    pub model: Model,
    /// The size of a training set.
    pub samples: Samples,
    /// The statistic, its sides and its floor.
    pub question: Question,
    /// The levels b, positive and ascending.
    pub levels: Vec<f64>,
    /// The levels that importance sampling aims at. With none, sampling is plain.
    pub tilted_levels: Vec<f64>,
    /// Whether the supremum is over every weight or over the grid.
    pub supremum: Supremum,
    /// Points per axis, unless left to the engine.
    pub grid: Option<usize>,
    /// Scales the work of searches that are not exact.
    pub effort: f64,
    /// Whether clumps are counted and measured.
    pub clumps: bool,
    /// With the family, its dimension and n, this fixes every trial's training set.
    pub seed: u64,
    /// Whether so few trials will run that a search is quicker than a long set-up.
    pub(crate) is_pilot: bool,
}

impl Case {
    /// The raw statistic on both sides, over the continuum, by plain sampling with seed 1.
    pub fn new(model: Model, samples: Samples, levels: Vec<f64>) -> Self {
        let (question, supremum) = Default::default();
        Self {
            model,
            samples,
            question,
            levels,
            tilted_levels: Vec::new(),
            supremum,
            grid: None,
            effort: 1.0,
            clumps: false,
            seed: 1,
            is_pilot: false,
        }
    }

    /// The model and the sample size, in a few words.
    pub fn describe(&self) -> String {
        format!("{}, {}", self.model.describe(), self.samples.describe())
    }

    /// Leaves out the question and the grid, so that cases which differ only there see the same training sets.
    pub(crate) fn key(&self) -> Key {
        let (population, size) =
            self.model.rows().map_or((self.model.family(), self.model.dim()), |rows| ("table", rows));
        Key::new(self.seed, &format!("{population} {size} {}", self.samples))
    }

    /// What a score must pass to exceed `level`. An exceedance is strict, and rounding must not turn a tie into one.
    pub(crate) fn threshold(&self, level: f64) -> f64 {
        level * (1.0 + 1e-6) + self.samples.root().map_or(0.0, |root| (2e-7 * root).min(2e-5) * level.min(1.0))
    }

    pub(crate) fn thresholds(&self) -> Vec<f32> {
        self.levels.iter().map(|&level| self.threshold(level) as f32).collect()
    }

    /// Whether no training set of this size can exceed `level`, so that its probability is exactly 0.
    pub fn is_unreachable(&self, level: f64) -> bool {
        let (Some(root), question) = (self.samples.root(), &self.question) else { return false };
        let reach = |error: f64, sigma: f64, least: f64, most: f64| {
            let farthest = question.sides.excess(most - error).max(question.sides.excess(least - error));
            question.scale(error, sigma).map_or(0.0, |scale| farthest / scale)
        };
        let most = match &self.model {
            Model::Classifier(classifier) => {
                let (least, most) = classifier.error_range(question);
                let upward =
                    if question.sides.upper() { (1.0 - least) / question.classifier_scale(least) } else { 0.0 };
                upward.max(if question.sides.lower() { most / question.classifier_scale(most) } else { 0.0 })
            }
            Model::Losses(losses) => {
                let of = |candidate: usize| {
                    let ((error, sigma), (least, most)) = (losses.moments(candidate), losses.range());
                    reach(error, sigma, least, most)
                };
                (0..losses.candidates()).map(of).fold(0.0, f64::max)
            }
            Model::Net(_) if self.model.is_antipodal() && question.statistic == Statistic::Raw => 1.0,
            Model::Net(_) => f64::INFINITY,
        };
        self.threshold(level) >= root * most
    }
}
