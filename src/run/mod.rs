//! The batch loop: runs the trials that a folder lacks, saves them, and tallies all of them in order.

mod crew;
mod forecast;
mod ledger;
mod self_check;

pub use forecast::{Forecast, forecast};
pub use self_check::{KernelCheck, compare_kernels};

use crate::backend::Backend;
use crate::case::Case;
use crate::config::Experiment;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::record::{CaseRecord, Execution, Record};
use crate::stats::Tally;
use crate::store::{RowShape, Shard};
use crew::Crew;
use ledger::Ledger;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

/// A target error is tested after each multiple of this many trials, whatever the batches are.
const STOPPING_BLOCK: u64 = 256;

/// What a run reports as it goes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A batch of a case has ended.
    Progress {
        /// The case.
        case: &'a Case,
        /// Its trials so far.
        done: u64,
        /// The most that it will run.
        total: u64,
    },
    /// Something happened that the user should know of.
    Note(&'a str),
}

/// Runs experiments on a back end.
#[derive(Clone, Default)]
pub struct Runner<'a> {
    backend: Backend,
    folder: Option<&'a Path>,
    shard: Option<Shard>,
    stop: Option<&'a AtomicBool>,
    observer: Option<&'a dyn Fn(Event)>,
}

fn row_shape(case: &Case, engine: &Engine) -> RowShape {
    let axes = if case.clumps { case.model.dim() } else { 0 };
    RowShape {
        coordinates: case.model.coordinates(),
        levels: case.levels.len(),
        checkpoints: engine.method().checkpoints(),
        axes,
    }
}

impl<'a> Runner<'a> {
    /// A runner that saves nothing.
    pub fn new(backend: Backend) -> Self {
        Self { backend, ..Self::default() }
    }

    /// Saves to this folder as it goes, and resumes or extends the run that it holds.
    pub fn folder(self, folder: &'a Path) -> Self {
        Self { folder: Some(folder), ..self }
    }

    /// Runs only one shard's trials.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard: (shard != Shard::WHOLE).then_some(shard), ..self }
    }

    /// Ends early, with all work saved and `complete` false, once the flag is set.
    pub fn stop_on(self, flag: &'a AtomicBool) -> Self {
        Self { stop: Some(flag), ..self }
    }

    /// Reports progress and notes.
    pub fn observer(self, observer: &'a dyn Fn(Event)) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// The back end.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    fn tell(&self, event: Event) {
        self.observer.inspect(|observer| observer(event));
    }

    /// Simulates and predicts every case. If the device fails for good, the work so far is saved first.
    pub fn run(&self, experiment: &Experiment) -> Result<Record> {
        experiment.check()?;
        self.shard.map_or(Ok(()), |_| experiment.check_shardable())?;
        let first = &experiment.cases[0];
        let first_shape = || Engine::new(first, &Backend::cpu()).map(|engine| row_shape(first, &engine));
        let mut ledger = Ledger::open(experiment, self.folder, self.shard, first_shape)?;
        let wants_previews = ledger.is_saved() && self.shard.is_none_or(|shard| shard.index() == 0);
        let (mut crew, mut cases, mut previews) = (Crew::new(self), Vec::new(), Vec::new());
        let mut run_case = |(index, case): (usize, &Case)| {
            let engine = crew.prepare(case).map_err(|error| experiment.config.locate(error))?;
            let predicted = CaseRecord::predict(case, experiment.talagrand);
            let mut work = CaseWork::new(case, engine, predicted.tally(), experiment.trials);
            work.execution = ledger.begin(index, predicted, row_shape(case, engine))?.unwrap_or(work.execution);
            work.target = experiment.relative_error;
            let ended = self.drive(&mut crew, &mut work, Some(&mut ledger));
            let (record, saved) = ledger.end(work.execution, &mut crew.notes);
            cases.push(record.measured(&work.tally));
            previews.push(wants_previews.then(|| crew.preview(case, &work.tally)).flatten());
            ended.and(saved)
        };
        let outcome = experiment.cases.iter().enumerate().try_for_each(&mut run_case);
        let record = ledger.close(cases, &previews, outcome.is_ok());
        match outcome {
            Ok(()) | Err(Error::Interrupted) => record,
            Err(error) => Err(error),
        }
    }

    /// Runs a case's first `trials` with no theory, saving nothing.
    pub(crate) fn tally(&self, case: &Case, trials: u64) -> Result<(Tally, Execution)> {
        let mut crew = Crew::new(self);
        let blank = CaseRecord::unmeasured(case, Default::default(), vec![Default::default(); case.levels.len()]);
        let mut work = CaseWork::new(case, crew.prepare(case)?, blank.tally(), trials);
        Self { shard: None, ..self.clone() }.drive(&mut crew, &mut work, None).map(|()| (work.tally, work.execution))
    }

    fn drive(&self, crew: &mut Crew, work: &mut CaseWork, mut ledger: Option<&mut Ledger>) -> Result<()> {
        let (shard, case, mut mended) = (self.shard.unwrap_or(Shard::WHOLE), work.case, 0);
        let total = shard.rows(work.trials);
        while !work.is_done(total) {
            if self.is_stopped() {
                return Err(Error::Interrupted);
            }
            let (first, batch) = (work.tally.trials(), crew.batch());
            let stored = ledger.as_mut().map_or(Ok(None), |ledger| ledger.stored(first, total))?;
            let is_mending = stored.is_some();
            let rows = stored.unwrap_or_else(|| vec![None; (batch as u64).min(total - first) as usize]);
            let absent = (first..).zip(&rows).filter(|row| row.1.is_none()).map(|row| shard.trial(row.0));
            let (fresh, mut used) =
                (crew.run(case, &absent.take(batch).collect::<Vec<u64>>(), &mut work.execution)?, 0);
            for row in &rows {
                let Some(trial) = row.as_ref().or_else(|| fresh.get(used).inspect(|_| used += 1)) else { break };
                work.tally.add(trial);
                if work.is_done(total) {
                    break;
                }
            }
            mended += if is_mending { used } else { 0 };
            ledger.as_mut().map_or(Ok(()), |ledger| ledger.record(&fresh[..used], &work.execution, &mut crew.notes))?;
            self.tell(Event::Progress { case, done: work.tally.trials(), total });
        }
        if mended > 0 {
            self.tell(Event::Note(&format!("{mended} stored trials were damaged, and were run again")));
        }
        Ok(())
    }
}

/// One case in progress.
struct CaseWork<'a> {
    case: &'a Case,
    /// Over all shards.
    trials: u64,
    /// The relative error to stop at.
    target: Option<f64>,
    tally: Tally,
    execution: Execution,
}

impl<'a> CaseWork<'a> {
    fn new(case: &'a Case, engine: &Engine, tally: Tally, trials: u64) -> Self {
        Self { case, trials, target: None, tally, execution: Execution::new(engine.method()) }
    }

    fn is_done(&self, total: u64) -> bool {
        let done = self.tally.trials();
        let has_reached =
            |target: f64| done > 0 && done.is_multiple_of(STOPPING_BLOCK) && self.tally.has_reached(target);
        done == total || self.target.is_some_and(has_reached)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Fault};

    /// Runs a config on an adapter that is destroyed after its first batch.
    fn run_with_loss(may_fall_back: bool, folder: &Path) -> Option<(Experiment, Result<Record>)> {
        let backend = Backend { may_fall_back, ..crate::testing::gpu()? };
        let experiment = Config::parse("samples = 50\ntrials = 3000\nlevels = [1.0]\nmodel.orthant.dim = 1")
            .unwrap()
            .resolve()
            .unwrap();
        let destroy = |event: Event| {
            if let Event::Progress { .. } = event {
                backend.gpu.as_ref().unwrap().device.destroy();
            }
        };
        let record = Runner::new(backend.clone()).folder(folder).observer(&destroy).run(&experiment);
        Some((experiment, record))
    }

    #[test]
    fn a_lost_device_stops_the_run_and_keeps_the_finished_work() {
        let folder = tempfile::tempdir().unwrap();
        let Some((experiment, record)) = run_with_loss(false, folder.path()) else { return };
        assert!(matches!(record, Err(Error::Device(Fault::Lost(_)))), "{record:?}");
        let saved = crate::load(folder.path()).unwrap();
        assert!(!saved.complete && (1..3000).contains(&saved.cases[0].summary.as_ref().unwrap().trials));
        let resumed = Runner::default().folder(folder.path()).run(&experiment).unwrap();
        assert!(resumed.complete && resumed.cases[0].execution.as_ref().unwrap().devices.len() == 2);
    }

    #[test]
    fn under_auto_the_cpu_takes_over_and_the_record_says_so() {
        let folder = tempfile::tempdir().unwrap();
        let Some((experiment, record)) = run_with_loss(true, folder.path()) else { return };
        let (record, on_cpu) = (record.unwrap(), Runner::default().run(&experiment).unwrap());
        assert!(record.complete && record.notes[0].contains("going on with the CPU"), "{:?}", record.notes);
        let mean = |record: &Record| record.cases[0].summary.as_ref().unwrap().mean_sup;
        assert!((mean(&record) - mean(&on_cpu)).abs() < 1e-4);
    }

    #[test]
    fn running_out_of_memory_is_retried_in_smaller_pieces_with_the_same_result() {
        let Some(backend) = crate::testing::gpu() else { return };
        let experiment = Config::parse("samples = 50\ntrials = 1000\nlevels = [1.0]\nmodel.perceptron.dim = 1")
            .unwrap()
            .resolve()
            .unwrap();
        let (undisturbed, once) = (Runner::new(backend.clone()).run(&experiment).unwrap(), std::sync::Once::new());
        let exhaust = |_: Event| once.call_once(|| drop(backend.gpu.as_ref().unwrap().zeros(1 << 40)));
        let retried = Runner::new(backend.clone()).observer(&exhaust).run(&experiment).unwrap();
        assert!(retried.notes[0].contains("smaller"), "{:?}", retried.notes);
        assert_eq!(retried.cases[0].levels, undisturbed.cases[0].levels);
    }
}
