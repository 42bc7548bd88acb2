//! A config with its data read and every choice made.

use super::{Config, automatic};
use crate::case::Case;
use crate::engine;
use crate::error::{Error, Result, refuse};
use crate::model::Model;
use crate::question::{Question, Samples, Statistic};
use crate::theory::bounds::Talagrand;
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};

const MOST_CASES: usize = 1024;
const USUAL_TRIALS: u64 = 20_000;
/// The most trials, if a target error is given and their number is not.
const MOST_TRIALS_TO_TARGET: u64 = 10_000_000;
const USUAL_FLOOR: f64 = 0.1;

/// The cases of a config, and how long to run each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Experiment {
    /// The config's file name, without its ending.
    pub name: String,
    /// Each model of the sweep at each of its sample sizes.
    pub cases: Vec<Case>,
    /// The trials of each case, or with a target error the most.
    pub trials: u64,
    /// A case stops once every level's relative standard error is this small.
    pub relative_error: Option<f64>,
    /// The constants for Talagrand's bound.
    pub talagrand: Option<Talagrand>,
    /// What the user should know about how the data were read.
    pub notes: Vec<String>,
    pub(crate) config: Config,
    /// For each case, text that differs wherever its model or data do.
    identities: Vec<String>,
}

fn hash(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Config {
    /// Reads any data and makes the automatic choices.
    pub fn resolve(&self) -> Result<Experiment> {
        self.experiment().map_err(|error| self.locate(error))
    }

    /// The same for [`plan`](crate::plan), which picks its own sample sizes and levels.
    pub fn resolve_for_plan(&self) -> Result<Experiment> {
        let one = || Some(super::Many(vec![1.0]));
        Self {
            samples: Some(super::Many(vec![Samples::Finite(1)])),
            levels: one(),
            epsilons: None,
            relative_error: None,
            clumps: false,
            ..self.clone()
        }
        .resolve()
    }

    /// Sets a case's levels, and which of them are tilted.
    pub(crate) fn aim(&self, case: &mut Case, mut levels: Vec<f64>) {
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        case.levels = levels;
        case.tilted_levels = automatic::tilted_levels(case, self.sampler);
    }

    fn question(&self, model: &Model) -> Result<Question> {
        let is_binary = model.vc_dimension().is_some();
        if self.statistic == Statistic::Relative && !is_binary {
            refuse!("`statistic = \"relative\"` is for classifiers, whose loss is 0 or 1");
        }
        let usual = if self.statistic != Statistic::Raw && model.sigma_vanishes() { USUAL_FLOOR } else { 0.0 };
        let (sigma_floor, most) = (self.sigma_floor.unwrap_or(usual), if is_binary { 0.499 } else { 1e15 });
        if !(0.0..=most).contains(&sigma_floor) {
            refuse!(
                "`sigma_floor` must be from 0 to {most}{}",
                if is_binary { ", as a classifier's σ is at most 0.5" } else { "" }
            );
        }
        let question = Question { statistic: self.statistic, sides: self.sides, sigma_floor };
        engine::check_floor(model, &question).map(|()| question)
    }

    fn check(&self) -> Result<()> {
        for (key, values) in [("levels", &self.levels), ("epsilons", &self.epsilons)] {
            if values.as_ref().is_some_and(|values| {
                values.0.len() > engine::MOST_LEVELS || !values.0.iter().all(|value| (1e-12..=1e15).contains(value))
            }) {
                refuse!("`{key}` takes up to {} positive numbers, from 1e-12 to 1e15", engine::MOST_LEVELS);
            }
        }
        if self.levels.is_some() && self.epsilons.is_some() {
            refuse!("give `epsilons` or `levels`, not both");
        }
        if self.relative_error.is_some_and(|target| !(target > 0.0 && target < 1.0)) {
            refuse!("`relative_error` must be between 0 and 1");
        }
        if self.talagrand.is_some_and(|k| ![k.k1, k.k2, k.k3].iter().all(|k| k.is_finite() && *k > 0.0)) {
            refuse!("Talagrand's `k1`, `k2` and `k3` must be positive");
        }
        Ok(())
    }

    fn experiment(&self) -> Result<Experiment> {
        self.check()?;
        let built = self.model.build(self.data.as_ref(), self.path.parent().unwrap_or(Path::new("")))?;
        let sizes = match (&self.samples, built.models[0].0.rows()) {
            (Some(sizes), _) => sizes.0.clone(),
            (None, Some(rows)) => vec![Samples::Finite(rows as u64)],
            (None, None) => refuse!("`samples` is missing: give n, a list of them, or \"gaussian\""),
        };
        if sizes.len() * built.models.len() > MOST_CASES {
            refuse!(
                "the sweep over `samples` and `dim` has {} cases, and the limit is {MOST_CASES}",
                sizes.len() * built.models.len()
            );
        }
        let (mut cases, mut identities) = (Vec::new(), Vec::new());
        for ((model, identity), &samples) in
            built.models.iter().flat_map(|model| sizes.iter().map(move |size| (model, size)))
        {
            let mut case = Case {
                question: self.question(model)?,
                supremum: self.supremum,
                grid: self.grid,
                clumps: self.clumps,
                ..Case::new(model.clone(), samples, vec![1.0])
            };
            (case.effort, case.seed) = (self.effort.unwrap_or(case.effort), self.seed.unwrap_or(case.seed));
            let levels = match (&self.levels, &self.epsilons, samples.root()) {
                (Some(levels), ..) => levels.0.clone(),
                (_, Some(epsilons), Some(root)) => epsilons.0.iter().map(|epsilon| epsilon * root).collect(),
                (_, Some(_), None) => refuse!("`epsilons` need a finite n; the Gaussian limit takes `levels`"),
                (None, None, _) => engine::check(&case).and_then(|()| automatic::levels(&case))?,
            };
            self.aim(&mut case, levels);
            cases.push(case);
            identities.push(identity.clone());
        }
        let trials =
            self.trials.unwrap_or(if self.relative_error.is_some() { MOST_TRIALS_TO_TARGET } else { USUAL_TRIALS });
        let config = Self {
            samples: Some(super::Many(sizes)),
            seed: Some(cases[0].seed),
            sigma_floor: Some(cases[0].question.sigma_floor),
            effort: Some(cases[0].effort),
            ..self.clone()
        };
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Experiment {
            name,
            cases,
            trials,
            relative_error: self.relative_error,
            talagrand: self.talagrand,
            notes: built.notes,
            config,
            identities,
        })
    }
}

impl Experiment {
    /// Reads and resolves a config file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Config::load(path)?.resolve()
    }

    /// Fails if any case is past what the engine simulates.
    pub fn check(&self) -> Result<()> {
        self.cases.iter().try_for_each(engine::check).map_err(|error| self.config.locate(error))
    }

    /// Fails if the experiment cannot be split into shards.
    pub fn check_shardable(&self) -> Result<()> {
        let refusal = Error::Input(
            "`relative_error` cannot go with shards, since no shard sees all the trials; give `trials` alone".into(),
        );
        self.relative_error.map_or(Ok(()), |_| Err(self.config.locate(refusal)))
    }

    /// The config with its defaults filled in.
    pub fn resolved_config(&self) -> serde_json::Value {
        fn drop_nulls(value: &mut serde_json::Value) {
            if let Some(table) = value.as_object_mut() {
                table.retain(|_, value| !value.is_null());
                table.values_mut().for_each(drop_nulls);
            }
        }
        let mut config = serde_json::json!(Config {
            trials: Some(self.trials),
            relative_error: self.relative_error,
            ..self.config.clone()
        });
        drop_nulls(&mut config);
        config
    }

    /// A hash of everything that a trial's result depends on. Stored runs are recognised by it.
    pub fn fingerprint(&self) -> String {
        let meaning = |(case, identity): (&Case, &String)| {
            serde_json::json!([
                identity,
                case.samples,
                case.question,
                case.levels,
                case.tilted_levels,
                case.supremum,
                case.grid,
                case.effort,
                case.clumps,
                case.seed
            ])
            .to_string()
        };
        hash(&self.cases.iter().zip(&self.identities).map(meaning).collect::<String>())
    }

    /// The folder that a run goes to unless told otherwise. It changes with anything but `trials`.
    pub fn usual_folder(&self) -> PathBuf {
        let meaning = hash(&serde_json::json!([self.fingerprint(), self.relative_error, self.talagrand]).to_string());
        Path::new("runs").join(format!("{}-{}", self.name, &meaning[..8]))
    }
}
