//! Turns a case into trials: chooses the meshes, searches and samplers, and steers a back end through them.

mod classifier;
mod climb;
mod clumps;
mod field;
mod limits;
mod mixture;

pub use clumps::Clumps;
pub(crate) use limits::{MOST_LEVELS, check, check_floor, supports_importance};

use crate::backend::Backend;
use crate::case::Case;
use crate::error::{Fault, Result};
use crate::model::{Mesh, Model};
use crate::question::Samples;
use serde::{Deserialize, Serialize};
use std::sync::OnceLock;

/// What one training set shows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The trial's number, from 0.
    pub number: u64,
    /// The supremum of the statistic.
    pub sup: f64,
    /// What a coarser search or mesh makes of `sup`, less `sup`. It is 0 where the search is exact.
    pub doubt: f64,
    /// ln of the trial's weight in every mean. It is 0 under plain sampling.
    pub ln_weight: f64,
    /// Z at the weights with the least training error. It is 0 in the Gaussian limit, which has no such weights.
    pub erm_gap: f64,
    /// The weights at which the supremum lies.
    pub location: Vec<f64>,
    /// The volume of weights above each level.
    pub volumes: Vec<f64>,
    /// For a search from many starts, the best score after 1, 2, 4, … of them.
    pub progress: Vec<f64>,
    /// The clumps at each level, if they were asked for.
    pub clumps: Vec<Clumps>,
    /// With clumps, where `location` lies from 0 to 1: a classifier's true error, or a net's first weight in its range.
    pub place: f64,
}

impl Trial {
    /// [`Self::progress`] without end: once a search is over, its best is the supremum.
    pub(crate) fn endless_progress(&self) -> impl Iterator<Item = f64> {
        self.progress.iter().copied().chain(std::iter::repeat(self.sup))
    }
}

/// How close a trial's `sup` is to the supremum that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Accuracy {
    /// Within the stated tolerance.
    Exact,
    /// Refined around the high cells. What half the effort would lose is added to the interval.
    Refined,
    /// Extrapolated from a mesh. What a mesh twice as coarse would change is added to the interval.
    Extrapolated,
    /// The best that a search found.
    LowerBound,
}

/// How a case is simulated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Method {
    /// How far `sup` can be trusted.
    pub accuracy: Accuracy,
    /// The search, in words.
    pub search: String,
    /// The most that rounding and stopping take off an exact or refined supremum.
    pub tolerance: f64,
    /// The weights on which volumes are measured.
    pub weights: u64,
    /// How many of a fixed set of weights are left out for their small σ.
    pub left_out: u64,
    /// The starts of a search from many, else 0.
    pub starts: usize,
}

impl Method {
    /// The length of [`Trial::progress`].
    pub fn checkpoints(&self) -> usize {
        self.starts.checked_ilog2().map_or(0, |doublings| doublings as usize + 1)
    }
}

/// The best of the first 1, 2, 4, … scores.
fn progress(scores: impl Iterator<Item = f64>, checkpoints: usize) -> Vec<f64> {
    let scores: Vec<f64> = scores.collect();
    (0..checkpoints).map(|doublings| scores.iter().take(1 << doublings).copied().fold(f64::MIN, f64::max)).collect()
}

/// The starts of a search from many, at this effort.
fn starts(effort: f64) -> usize {
    ((8.0 * effort).round() as usize).max(1)
}

/// A mesh with what is needed to read a surface on it.
struct Atlas {
    mesh: Mesh,
    /// 1 over what Z is divided by, or 0 where the weight is left out.
    inverse: Vec<f32>,
    /// How far Z's supremum near a cell is expected to lie above its value there.
    lift: Vec<f32>,
}

/// One family's way of running trials.
trait Simulator: Send + Sync {
    fn method(&self) -> &Method;

    /// The most trials that the back end takes at a time.
    fn capacity(&self) -> usize;

    /// The bytes that a batch of that size holds, roughly.
    fn memory(&self) -> usize;

    fn run(&self, trials: &[u64]) -> Result<Vec<Trial>>;

    fn atlas(&self) -> Result<Atlas>;

    /// Z on the atlas's mesh, by trial and cell.
    fn surfaces(&self, atlas: &Atlas, trials: &[u64]) -> Result<Vec<f32>>;

    fn training_set(&self, trial: u64) -> Vec<Example>;
}

/// An input and its label. For a net on a table, the input is in the search's coordinates. For a loss matrix, and for
/// a perceptron on a table of modest size, it is the row of losses.
pub type Example = (Vec<f64>, f64);

/// One trial's statistic on a mesh.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Surface {
    /// The weights.
    pub mesh: Mesh,
    /// The signed statistic in each cell, NaN where the weight is left out.
    pub values: Vec<f32>,
}

/// A case, set up on a back end.
///
/// ```
/// use clumpsim::model::{Classifier, Model};
/// use clumpsim::{Backend, Case, Engine, Samples};
///
/// let case = Case::new(Model::Classifier(Classifier::perceptron(2, 0.0)), Samples::Finite(100), vec![1.5]);
/// let trials = Engine::new(&case, &Backend::cpu())?.run(&[0, 1, 2])?;
/// assert!(trials.iter().all(|trial| trial.sup > 0.0 && trial.location.len() == 3));
/// # Ok::<(), clumpsim::Error>(())
/// ```
pub struct Engine {
    case: Case,
    simulator: Box<dyn Simulator>,
    atlas: OnceLock<Atlas>,
    finder: Option<clumps::Finder>,
}

impl Engine {
    /// Checks the case against the engine's limits and prepares everything that its trials share.
    pub fn new(case: &Case, backend: &Backend) -> Result<Self> {
        check(case)?;
        let simulator: Box<dyn Simulator> = match (&case.model, case.samples) {
            (Model::Classifier(model), Samples::Finite(n)) => {
                Box::new(classifier::ClassifierEngine::new(case, *model, n as usize, backend)?)
            }
            _ => Box::new(field::FieldEngine::new(case, backend)?),
        };
        let mut engine = Self { case: case.clone(), simulator, atlas: OnceLock::new(), finder: None };
        if case.clumps {
            engine.finder = Some(clumps::Finder::new(case, engine.atlas()?));
        }
        Ok(engine)
    }

    /// How the supremum is found.
    pub fn method(&self) -> &Method {
        self.simulator.method()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.simulator.capacity()
    }

    /// The fewest trials worth running together. Trials share each pass over a loss matrix that outweighs their draws.
    pub(crate) fn least_batch(&self) -> usize {
        match (&self.case.model, self.case.samples.count()) {
            (Model::Losses(losses), Some(n)) => {
                (losses.matrix.values.len() / 32 / n as usize).clamp(1, self.capacity())
            }
            _ => 1,
        }
    }

    pub(crate) fn memory(&self) -> usize {
        self.simulator.memory()
    }

    fn atlas(&self) -> Result<&Atlas> {
        match self.atlas.get() {
            Some(atlas) => Ok(atlas),
            None => self.simulator.atlas().map(|atlas| self.atlas.get_or_init(|| atlas)),
        }
    }

    /// Runs the trials with these numbers. Each result depends on its number alone, not on the others or their order.
    pub fn run(&self, numbers: &[u64]) -> Result<Vec<Trial>> {
        let mut trials = self.simulator.run(numbers)?;
        if let Some(spoiled) = trials
            .iter()
            .find(|trial| !(trial.sup.abs() < 1e29 && (trial.ln_weight + trial.erm_gap + trial.doubt).is_finite()))
        {
            return Err(Fault::NotFinite(spoiled.number).into());
        }
        if let Some(finder) = &self.finder {
            let atlas = self.atlas()?;
            for trial in &mut trials {
                (trial.clumps, trial.place) =
                    (vec![finder.none(); self.case.levels.len()], self.case.model.place(&trial.location));
            }
            let mut exceeding: Vec<&mut Trial> =
                trials.iter_mut().filter(|trial| trial.sup > self.case.levels[0]).collect();
            for batch in exceeding.chunks_mut(((1 << 22) / atlas.inverse.len()).max(1)) {
                let surfaces =
                    self.simulator.surfaces(atlas, &batch.iter().map(|trial| trial.number).collect::<Vec<u64>>())?;
                for (trial, surface) in batch.iter_mut().zip(surfaces.chunks(atlas.inverse.len())) {
                    trial.clumps = finder.measure(atlas, surface, trial.sup);
                }
            }
        }
        Ok(trials)
    }

    /// Replays one trial and returns its statistic on the case's mesh.
    pub fn surface(&self, trial: u64) -> Result<Surface> {
        let atlas = self.atlas()?;
        let scaled = |(z, &inverse): (f32, &f32)| if inverse > 0.0 { z * inverse } else { f32::NAN };
        let values = self.simulator.surfaces(atlas, &[trial])?.into_iter().zip(&atlas.inverse).map(scaled).collect();
        Ok(Surface { mesh: atlas.mesh.clone(), values })
    }

    /// One trial's training set, as the CPU draws it. The Gaussian limit has none.
    pub fn training_set(&self, trial: u64) -> Vec<Example> {
        self.simulator.training_set(trial)
    }
}
