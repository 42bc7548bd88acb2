//! The batch loop: runs the trials that a folder lacks, saves them, and tallies all of them in order.

mod crew;
mod forecast;
mod self_check;

pub use forecast::{Forecast, forecast};
pub use self_check::{KernelCheck, compare_kernels};

use crate::backend::Backend;
use crate::case::Case;
use crate::config::Experiment;
use crate::engine::{Engine, Trial};
use crate::error::{Error, Result};
use crate::record::{CaseRecord, Execution, Record};
use crate::report;
use crate::stats::Tally;
use crate::store::{Checkpoint, Folder, RowShape, Shard, TrialFile};
use crew::Crew;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How long work may go without being forced to disk. It is written, and safe from a kill, after every batch.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);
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

/// A case's file, and how to save the checkpoint that goes with it.
struct Saver<'a> {
    file: TrialFile,
    save: &'a mut dyn FnMut(&Execution, &[String]) -> Result<()>,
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

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(crate) fn tell(&self, event: Event) {
        self.observer.inspect(|observer| observer(event));
    }

    /// Simulates and predicts every case. If the device fails for good, the work so far is saved first.
    pub fn run(&self, experiment: &Experiment) -> Result<Record> {
        experiment.check()?;
        self.shard.map_or(Ok(()), |_| experiment.check_shardable())?;
        let record = Record { shard: self.shard, ..Record::empty(experiment) };
        let mut state =
            Checkpoint { record, shapes: Vec::new(), cases: experiment.cases.len(), trials: experiment.trials };
        let first_shape = || {
            Engine::new(&experiment.cases[0], &Backend::cpu()).map(|engine| row_shape(&experiment.cases[0], &engine))
        };
        let (folder, found) = self.folder.map(|path| Folder::claim(path, &state, first_shape)).transpose()?.unzip();
        if let Some(found) = found.flatten() {
            state.record.complete = found.record.complete && found.trials == state.trials;
            (state.record.cases, state.record.notes, state.shapes) =
                (found.record.cases, found.record.notes, found.shapes);
        }
        let save = |state: &Checkpoint| folder.as_ref().map_or(Ok(()), |folder| folder.save_checkpoint(state));
        save(&state)?;

        let (mut crew, mut cases, mut previews, mut outcome) = (Crew::new(self), Vec::new(), Vec::new(), Ok(true));
        for (index, case) in experiment.cases.iter().enumerate() {
            outcome = (|| {
                let engine = crew.prepare(case).map_err(|error| experiment.config.locate(error))?;
                let (shape, stored) = (
                    row_shape(case, engine),
                    state.record.cases.get_mut(index).and_then(|stored| stored.execution.take()),
                );
                let mut execution = stored.unwrap_or_else(|| Execution::new(engine.method()));
                let predicted = CaseRecord {
                    execution: Some(execution.clone()),
                    ..CaseRecord::predict(case, experiment.talagrand)
                };
                let mut tally = predicted.tally();
                state.record.cases.splice(index..state.record.cases.len().min(index + 1), [predicted]);
                state.shapes.extend((state.shapes.len() == index).then_some(shape));
                let file = folder.as_ref().map(|folder| state.open_trials(&folder.path, index, true)).transpose()?;
                let mut save = |execution: &Execution, notes: &[String]| {
                    state.record.cases[index].execution = Some(execution.clone());
                    state.record.notes.extend_from_slice(notes);
                    save(&state)
                };
                let mut saver = file.map(|file| Saver { file, save: &mut save });
                let ended = self.drive(
                    &mut crew,
                    case,
                    (experiment.trials, experiment.relative_error),
                    &mut tally,
                    &mut execution,
                    saver.as_mut(),
                );
                let saved = saver.map_or(Ok(()), |mut saver| saver.file.commit());
                state.record.cases[index].execution = Some(execution);
                state.record.notes.append(&mut crew.notes);
                cases.push(state.record.cases[index].clone().measured(&tally));
                previews.push(
                    folder
                        .as_ref()
                        .filter(|_| self.shard.is_none_or(|shard| shard.index() == 0))
                        .and_then(|_| crew.preview(case, &tally)),
                );
                saved.and(ended)
            })();
            if !matches!(outcome, Ok(true)) {
                break;
            }
        }
        state.record.complete = matches!(outcome, Ok(true));
        let record = Record { cases, ..state.record.clone() };
        let saved = folder.as_ref().map_or(Ok(()), |folder| match &outcome {
            // Nothing has been computed that an edited config could clash with.
            Err(Error::Input(_)) if state.shapes.is_empty() => folder.abandon(),
            // Stopped while it was still reading trials back, so the results there are the fuller ones.
            _ if !record.complete && crate::load(&folder.path).is_ok_and(|saved| saved.trials() > record.trials()) => {
                Ok(())
            }
            _ => save(&state)
                .and_then(|()| folder.save_results(&record))
                .and_then(|()| report::write_run(&folder.path, &record, &previews).map(drop)),
        });
        outcome.and(saved).map(|()| record)
    }

    /// Runs a case's first `trials` with no theory, saving nothing.
    pub(crate) fn tally(&self, case: &Case, trials: u64) -> Result<(Tally, Execution)> {
        let mut crew = Crew::new(self);
        let mut execution = Execution::new(crew.prepare(case)?.method());
        let mut tally =
            CaseRecord::unmeasured(case, Default::default(), vec![Default::default(); case.levels.len()]).tally();
        let unsharded = Self { shard: None, ..self.clone() };
        if unsharded.drive(&mut crew, case, (trials, None), &mut tally, &mut execution, None)? {
            Ok((tally, execution))
        } else {
            Err(Error::Interrupted)
        }
    }

    /// Returns whether the case ran to its end.
    fn drive(
        &self,
        crew: &mut Crew,
        case: &Case,
        (trials, target): (u64, Option<f64>),
        tally: &mut Tally,
        execution: &mut Execution,
        mut saver: Option<&mut Saver>,
    ) -> Result<bool> {
        let (shard, mut last_saved, mut mended) = (self.shard.unwrap_or(Shard::WHOLE), Instant::now(), 0);
        let (total, stored) = (shard.rows(trials), saver.as_ref().map_or(0, |saver| saver.file.rows));
        let mut is_done = total == 0;
        while !is_done && !self.is_stopped() {
            let (first, batch) = (tally.trials(), crew.batch() as u64);
            let mut rows: Vec<Option<Trial>> = match &mut saver {
                Some(saver) if first < stored => {
                    saver.file.read(first..total.min(stored).min(first + saver.file.window()))?
                }
                _ => vec![None; batch.min(total - first) as usize],
            };
            let absent: Vec<u64> = (first..)
                .zip(&rows)
                .filter(|row| row.1.is_none())
                .take(batch as usize)
                .map(|row| shard.trial(row.0))
                .collect();
            let fresh = crew.run(case, &absent, execution)?;
            mended += if first < stored { fresh.len() } else { 0 };
            let mut used = 0;
            for row in &mut rows {
                let Some(trial) = row.as_ref().or_else(|| fresh.get(used).inspect(|_| used += 1)) else { break };
                tally.add(trial);
                is_done = tally.trials() == total
                    || target.is_some_and(|target| {
                        tally.trials().is_multiple_of(STOPPING_BLOCK) && tally.has_reached(target)
                    });
                if is_done {
                    break;
                }
            }
            if let Some(saver) = &mut saver {
                saver.file.write(&fresh[..used])?;
                if first == 0 && stored == 0 || last_saved.elapsed() > CHECKPOINT_EVERY {
                    saver.file.commit()?;
                    (saver.save)(execution, &std::mem::take(&mut crew.notes))?;
                    last_saved = Instant::now();
                }
            }
            self.tell(Event::Progress { case, done: tally.trials(), total });
        }
        if mended > 0 {
            self.tell(Event::Note(&format!("{mended} stored trials were damaged, and were run again")));
        }
        Ok(is_done)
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
