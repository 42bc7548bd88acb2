//! Results as data: what `--json` prints and `results.json` holds.

use crate::case::Case;
use crate::config::Experiment;
use crate::engine::{Accuracy, Method};
use crate::model::Model;
use crate::question::{Question, Samples, Supremum};
use crate::stats::{Exceedance, Summary, Tally};
use crate::theory::bounds::Talagrand;
use crate::theory::{Facts, Predictions, Theory};
use serde::{Deserialize, Serialize};

/// The version of the JSON and of the folder that a run is stored in.
pub const FORMAT: u32 = 1;

/// The results of an experiment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// See [`FORMAT`].
    pub format: u32,
    /// The version of clumpsim.
    pub version: String,
    /// The config's name.
    pub name: String,
    /// See [`Experiment::fingerprint`].
    pub fingerprint: String,
    /// The config, with its defaults filled in.
    pub config: serde_json::Value,
    /// The part of the trials that this holds, if not all.
    pub shard: Option<crate::Shard>,
    /// Whether every case ran to its end.
    pub complete: bool,
    /// How the data were read, and any faults of the device.
    pub notes: Vec<String>,
    /// The cases that have been started.
    pub cases: Vec<CaseRecord>,
}

/// The results of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseRecord {
    /// The model, in a few words.
    pub model: String,
    /// The family's name in a config.
    pub family: String,
    /// The free weights, d.
    pub dim: usize,
    /// n.
    pub samples: Samples,
    /// The statistic, sides and floor.
    #[serde(flatten)]
    pub question: Question,
    /// The continuum or the grid.
    pub supremum: Supremum,
    /// The seed.
    pub seed: u64,
    /// The rows of the table that is the population.
    pub rows: Option<usize>,
    /// How the trials were run. `predict` has none.
    #[serde(flatten)]
    pub execution: Option<Execution>,
    /// What they show, levels aside.
    #[serde(flatten)]
    pub summary: Option<Summary>,
    /// What theory says, levels aside.
    pub theory: Facts,
    /// The levels, ascending.
    pub levels: Vec<LevelRecord>,
    /// A loss matrix's columns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
}

/// How a case's trials were run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Execution {
    /// The wall time of the trials, drawing included and set-up left out, summed over resumptions and shards.
    pub seconds: f64,
    /// Whether the search may have fallen short of the supremum that was asked for.
    pub lower_bound: bool,
    /// The search.
    pub method: Method,
    /// Every device that ran some of the trials.
    pub devices: Vec<String>,
}

/// The results at one level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelRecord {
    /// b.
    pub level: f64,
    /// b/√n.
    pub epsilon: Option<f64>,
    /// What a supremum must pass, with room for rounding. If no training set can, there is none.
    pub threshold: Option<f64>,
    /// Whether importance sampling aims at this level.
    pub importance: bool,
    /// The simulation. `predict` has none.
    #[serde(flatten)]
    pub simulated: Option<Exceedance>,
    /// The theory.
    pub predictions: Predictions,
}

/// One column of a loss matrix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its name.
    pub name: String,
    /// Its mean loss over the rows.
    pub mean_loss: f64,
    /// The standard deviation of its loss.
    pub sigma: f64,
    /// The half-width of a band that holds for all the candidates at once with 95% confidence, at the case's n.
    pub band: Option<f64>,
}

impl Execution {
    pub(crate) fn new(method: &Method) -> Self {
        Self {
            seconds: 0.0,
            lower_bound: method.accuracy == Accuracy::LowerBound,
            method: method.clone(),
            devices: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, seconds: f64, device: &String) {
        self.seconds += seconds;
        if !self.devices.contains(device) {
            self.devices.push(device.clone());
        }
    }
}

impl CaseRecord {
    /// A case's theory, with nothing simulated.
    pub fn predict(case: &Case, talagrand: Option<Talagrand>) -> Self {
        let (theory, predictions) = Theory::new(case, talagrand).predict();
        Self::unmeasured(case, theory, predictions)
    }

    pub(crate) fn unmeasured(case: &Case, theory: Facts, predictions: Vec<Predictions>) -> Self {
        let level = |(&level, predictions): (&f64, Predictions)| LevelRecord {
            level,
            epsilon: case.samples.root().map(|root| level / root),
            threshold: (!case.is_unreachable(level)).then(|| case.threshold(level)),
            importance: case.tilted_levels.contains(&level),
            simulated: None,
            predictions,
        };
        let mut candidates = Vec::new();
        if let Model::Losses(losses) = &case.model {
            let candidate = |(index, name): (usize, &String)| Candidate {
                name: name.clone(),
                mean_loss: losses.moments(index).0,
                sigma: losses.moments(index).1,
                band: None,
            };
            candidates.extend(losses.names.iter().enumerate().map(candidate));
        }
        Self {
            model: case.model.describe(),
            family: case.model.family().into(),
            dim: case.model.dim(),
            samples: case.samples,
            question: case.question,
            supremum: case.supremum,
            seed: case.seed,
            rows: case.model.rows(),
            execution: None,
            summary: None,
            theory,
            levels: case.levels.iter().zip(predictions).map(level).collect(),
            candidates,
        }
    }

    /// The model and the sample size, in a few words.
    pub fn title(&self) -> String {
        format!("{}, {}", self.model, self.samples.describe())
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally::new(self.levels.iter().map(|level| level.threshold.unwrap_or(f64::INFINITY)))
    }

    /// Fills in the simulated fields.
    pub(crate) fn measured(mut self, tally: &Tally) -> Self {
        if tally.trials() == 0 {
            return self;
        }
        let mut summary = tally.summary();
        summary.mean_erm_gap = summary.mean_erm_gap.filter(|_| self.samples != Samples::Gaussian);
        self.summary = Some(summary);
        self.levels.iter_mut().enumerate().for_each(|(index, level)| level.simulated = Some(tally.exceedance(index)));
        let gap = tally.quantile(0.95).zip(self.samples.root()).map(|(quantile, root)| quantile.level / root);
        for candidate in &mut self.candidates {
            let scale = if candidate.sigma == 0.0 {
                Some(0.0)
            } else {
                self.question.scale(candidate.mean_loss, candidate.sigma)
            };
            candidate.band = gap.zip(scale).map(|(gap, scale)| gap * scale);
        }
        self
    }
}

impl Record {
    /// The trials of all the cases.
    pub(crate) fn trials(&self) -> u64 {
        self.cases.iter().flat_map(|case| &case.summary).map(|summary| summary.trials).sum()
    }

    pub(crate) fn empty(experiment: &Experiment) -> Self {
        let config = experiment.resolved_config();
        let (name, fingerprint, notes) = (experiment.name.clone(), experiment.fingerprint(), experiment.notes.clone());
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            name,
            fingerprint,
            config,
            shard: None,
            complete: false,
            notes,
            cases: Vec::new(),
        }
    }
}

/// The theory of every case, with nothing simulated.
pub fn predict(experiment: &Experiment) -> Record {
    let cases = experiment.cases.iter().map(|case| CaseRecord::predict(case, experiment.talagrand)).collect();
    Record { cases, complete: true, ..Record::empty(experiment) }
}
