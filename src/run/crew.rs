//! Shares batches of trials among threads, and sees them through a device's faults.

use super::{Event, Runner, self_check};
use crate::backend::Backend;
use crate::case::Case;
use crate::engine::{Engine, Trial};
use crate::error::{Error, Fault, Result};
use crate::record::Execution;
use crate::report::Preview;
use crate::stats::Tally;
use rayon::prelude::*;
use std::time::Instant;

/// Long enough to make the pauses between batches negligible, short enough to lose little to a kill.
const BATCH_SECONDS: f64 = 0.4;
const MOST_BATCH: usize = 1 << 16;

pub struct Crew<'a> {
    runner: &'a Runner<'a>,
    backend: Backend,
    engine: Option<Engine>,
    /// Several threads feed a GPU, so that it works while the others steer.
    most_workers: usize,
    /// The seconds that a trial of the current case took in the last batch, and that batch's size.
    pace: Option<(f64, usize)>,
    /// Faults that have yet to be recorded.
    pub notes: Vec<String>,
}

impl<'a> Crew<'a> {
    pub fn new(runner: &'a Runner<'a>) -> Self {
        Self { runner, backend: runner.backend.clone(), engine: None, most_workers: 1, pace: None, notes: Vec::new() }
    }

    pub fn workers(&self) -> usize {
        rayon::current_num_threads().min(self.most_workers)
    }

    /// How many trials to ask for next.
    pub fn batch(&self) -> usize {
        let wanted =
            self.pace.map_or(0, |(seconds, last)| ((BATCH_SECONDS / seconds) as usize).min(16 * last).min(MOST_BATCH));
        let least = self.engine.as_ref().map_or(1, Engine::least_batch);
        wanted.max(least * self.workers()).next_multiple_of(self.workers())
    }

    /// Does `work`, and after a fault does it again in smaller pieces or on the CPU, if either may help.
    fn persist<T>(&mut self, case: &Case, work: impl Fn(&Self, &Engine) -> Result<T>) -> Result<T> {
        loop {
            let engine = self.engine.take().map_or_else(
                || self_check::known_answer(case, &self.backend).and_then(|()| Engine::new(case, &self.backend)),
                Ok,
            );
            if let (Ok(engine), None) = (&engine, self.pace) {
                self.most_workers = self.backend.gpu.as_ref().map_or(usize::MAX, |gpu| gpu.feeders(engine.memory()));
            }
            let fault = match engine.and_then(|engine| work(self, &engine).map(|done| (engine, done))) {
                Ok((engine, done)) => {
                    self.engine = Some(engine);
                    return Ok(done);
                }
                Err(Error::Device(fault)) => fault,
                Err(other) => return Err(other),
            };
            let may_pass = matches!(fault, Fault::OutOfMemory(_) | Fault::Unwritten);
            let remedy = match &self.backend.gpu {
                Some(gpu) if may_pass && gpu.shrink() => "trying again in smaller pieces",
                Some(_) if self.backend.may_fall_back => {
                    self.backend = Backend::cpu();
                    "going on with the CPU"
                }
                _ => return Err(fault.into()),
            };
            self.notes.push(format!("{fault}; {remedy}"));
            self.runner.tell(Event::Note(&self.notes[self.notes.len() - 1]));
            self.pace = None;
        }
    }

    /// Sets up the next case.
    pub fn prepare(&mut self, case: &Case) -> Result<&Engine> {
        (self.engine, self.pace) = (None, None);
        self.persist(case, |_, _| Ok(()))?;
        self.engine.as_ref().ok_or(Error::Interrupted)
    }

    /// Runs these trials, or only the first of them if the run is stopped.
    pub fn run(&mut self, case: &Case, numbers: &[u64], execution: &mut Execution) -> Result<Vec<Trial>> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let stop = self.runner.stop;
        let (trials, seconds) = self.persist(case, |crew, engine| {
            let (start, compiled) = (Instant::now(), crew.backend.compile_seconds());
            let share = numbers.len().div_ceil(crew.workers());
            // On the CPU, small parts even out the threads' loads. A GPU wants them as large as it can take.
            let part = if crew.backend.is_gpu() { share } else { (share / 16).max(engine.capacity()).min(share) };
            let run = |part: &[u64]| {
                if stop.is_some_and(|flag| flag.load(std::sync::atomic::Ordering::Relaxed)) {
                    Ok(None)
                } else {
                    engine.run(part).map(Some)
                }
            };
            let parts: Vec<Option<Vec<Trial>>> =
                numbers.par_chunks(part).with_max_len(1).map(run).collect::<Result<_>>()?;
            let trials: Vec<Trial> = parts.into_iter().map_while(|part| part).flatten().collect();
            let elapsed = start.elapsed().as_secs_f64();
            Ok((trials, (elapsed - (crew.backend.compile_seconds() - compiled)).max(1e-9)))
        })?;
        self.pace = Some((seconds / numbers.len() as f64, numbers.len()));
        execution.add(seconds, &self.backend.name());
        Ok(trials)
    }

    /// The surface of the tally's most notable trial, if it is quick to make and can be drawn.
    pub fn preview(&self, case: &Case, tally: &Tally) -> Option<Preview> {
        let is_small = case.grid.is_none_or(|side| (side as f64).powi(case.model.dim() as i32) <= 2e6)
            && case.samples.count().is_none_or(|n| n <= 2_000_000);
        let (engine, trial) = (self.engine.as_ref().filter(|_| is_small && case.model.dim() <= 2)?, tally.notable()?);
        Preview::of(case, trial, &engine.surface(trial).ok()?)
    }
}
