//! What a run would take, without running it.

use super::Runner;
use super::crew::Crew;
use crate::case::Case;
use crate::config::Experiment;
use crate::engine::Engine;
use crate::error::Result;
use crate::question::Samples;
use crate::record::Execution;
use crate::store::Shard;
use serde::Serialize;

/// About the most work of one timed trial, in samples times weights' rows, and the time that the timing may take.
const MOST_TIMED_SAMPLES: u64 = 200_000;
const MOST_TIMED_CELLS: f64 = 1.7e7;
const TIMING_SECONDS: f64 = 0.2;

/// The resolved choices and the likely cost of one case.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The model and the sample size.
    pub case: String,
    /// The levels.
    pub levels: Vec<f64>,
    /// Those that importance sampling aims at.
    pub tilted_levels: Vec<f64>,
    /// The search.
    pub method: crate::Method,
    /// The most trials that this process would run.
    pub trials: u64,
    /// The working memory, roughly, beside any table.
    pub memory_bytes: u64,
    /// The size of the file of trials.
    pub disk_bytes: u64,
    /// The time, from a few trials on this device. A large case is timed smaller and scaled up, which overstates it.
    pub seconds: f64,
}

/// Forecasts every case of an experiment. Nothing is written.
pub fn forecast(experiment: &Experiment, runner: &Runner) -> Result<Vec<Forecast>> {
    experiment.check()?;
    let one = |case: &Case| {
        let engine = Engine::new(case, runner.backend()).map_err(|error| experiment.config.locate(error))?;
        let (mut small, dim) = (case.clone(), case.model.dim().max(1) as f64);
        small.samples = case.samples.count().map_or(case.samples, |n| Samples::Finite(n.min(MOST_TIMED_SAMPLES)));
        small.grid = case.grid.map(|side| side.min(MOST_TIMED_CELLS.powf(dim.recip()) as usize).max(2));
        let ratio = |full: Option<u64>, timed: Option<u64>| {
            full.zip(timed).map_or(1.0, |(full, timed)| full as f64 / timed as f64)
        };
        let sides = ratio(case.grid.map(|side| side as u64), small.grid.map(|side| side as u64));
        let scale = ratio(case.samples.count(), small.samples.count()) * sides.powf(dim);

        let (mut crew, mut timed, mut pace) = (Crew::new(runner), Execution::new(engine.method()), 0.0);
        crew.prepare(&small)?;
        while timed.seconds < TIMING_SECONDS {
            let (before, numbers): (f64, Vec<u64>) = (timed.seconds, (0..crew.batch() as u64).collect());
            crew.run(&small, &numbers, &mut timed)?;
            pace = (timed.seconds - before) / numbers.len() as f64;
        }
        let trials = runner.shard.unwrap_or(Shard::WHOLE).rows(experiment.trials);
        Ok(Forecast {
            case: case.describe(),
            levels: case.levels.clone(),
            tilted_levels: case.tilted_levels.clone(),
            method: engine.method().clone(),
            trials,
            memory_bytes: (engine.memory() * crew.workers()) as u64 + (32 << 20),
            disk_bytes: trials * super::row_shape(case, &engine).bytes() as u64,
            seconds: pace * scale * trials as f64,
        })
    };
    experiment.cases.iter().map(one).collect()
}
