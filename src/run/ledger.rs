//! A run's account of itself, which is saved as it goes if the run has a folder.

use crate::config::Experiment;
use crate::engine::Trial;
use crate::error::Result;
use crate::record::{CaseRecord, Execution, Record};
use crate::report::{self, Preview};
use crate::store::{Checkpoint, Folder, RowShape, Shard, TrialFile};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long work may go without being forced to disk. It is written, and safe from a kill, after every batch.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(5);

pub struct Ledger {
    state: Checkpoint,
    folder: Option<Folder>,
    /// The case in hand, and its trials.
    case: usize,
    file: Option<TrialFile>,
    last_saved: Option<Instant>,
}

impl Ledger {
    /// Claims the folder, if there is one, and takes up the run that it holds.
    pub fn open(
        experiment: &Experiment,
        path: Option<&Path>,
        shard: Option<Shard>,
        first_shape: impl Fn() -> Result<RowShape>,
    ) -> Result<Self> {
        let record = Record { shard, ..Record::empty(experiment) };
        let mut state = Checkpoint { record, shapes: Vec::new(), trials: experiment.trials };
        let (folder, found) = path.map(|path| Folder::claim(path, &state, first_shape)).transpose()?.unzip();
        if let Some(found) = found.flatten() {
            state.record.complete = found.record.complete && found.trials == state.trials;
            (state.record.cases, state.record.notes, state.shapes) =
                (found.record.cases, found.record.notes, found.shapes);
        }
        let ledger = Self { state, folder, case: 0, file: None, last_saved: None };
        ledger.save_checkpoint().map(|()| ledger)
    }

    pub fn is_saved(&self) -> bool {
        self.folder.is_some()
    }

    fn save_checkpoint(&self) -> Result<()> {
        self.folder.as_ref().map_or(Ok(()), |folder| folder.save_checkpoint(&self.state))
    }

    /// Turns to the next case, and returns how its stored trials were run, if it has any.
    pub fn begin(&mut self, index: usize, predicted: CaseRecord, shape: RowShape) -> Result<Option<Execution>> {
        let cases = &mut self.state.record.cases;
        let earlier = cases.splice(index..cases.len().min(index + 1), [predicted]).next();
        self.state.shapes.extend((self.state.shapes.len() == index).then_some(shape));
        self.file = self.folder.as_ref().map(|folder| self.state.open_trials(&folder.path, index, true)).transpose()?;
        self.case = index;
        Ok(earlier.and_then(|earlier| earlier.execution))
    }

    /// The next stored rows from `first` and before `end`, if there are any. A damaged one is `None`.
    pub fn stored(&mut self, first: u64, end: u64) -> Result<Option<Vec<Option<Trial>>>> {
        let file = self.file.as_mut().filter(|file| first < file.rows);
        file.map(|file| file.read(first..end.min(file.rows).min(first + file.window()))).transpose()
    }

    /// Stores a batch.
    pub fn record(&mut self, trials: &[Trial], execution: &Execution, notes: &mut Vec<String>) -> Result<()> {
        self.state.record.cases[self.case].execution = Some(execution.clone());
        self.state.record.notes.append(notes);
        let Some(file) = &mut self.file else { return Ok(()) };
        file.write(trials)?;
        if self.last_saved.is_none_or(|last| last.elapsed() > CHECKPOINT_EVERY) {
            file.commit()?;
            self.save_checkpoint()?;
            self.last_saved = Some(Instant::now());
        }
        Ok(())
    }

    /// Closes the case in hand, and returns its record without tallies.
    pub fn end(&mut self, execution: Execution, notes: &mut Vec<String>) -> (CaseRecord, Result<()>) {
        self.state.record.cases[self.case].execution = Some(execution);
        self.state.record.notes.append(notes);
        (self.state.record.cases[self.case].clone(), self.file.take().map_or(Ok(()), |mut file| file.commit()))
    }

    /// Makes the record from the measured cases, and saves it with its report.
    pub fn close(mut self, cases: Vec<CaseRecord>, previews: &[Option<Preview>], complete: bool) -> Result<Record> {
        self.state.record.complete = complete;
        let record = Record { cases, ..self.state.record.clone() };
        let Some(folder) = &self.folder else { return Ok(record) };
        if self.state.shapes.is_empty() {
            // Nothing has been computed that an edited config could clash with.
            folder.abandon()?;
        } else if complete || !crate::load(&folder.path).is_ok_and(|saved| saved.trials() > record.trials()) {
            // Otherwise it was stopped while reading trials back, and the results there are the fuller ones.
            self.save_checkpoint()?;
            folder.save_results(&record)?;
            report::write_run(&folder.path, &record, previews)?;
        }
        Ok(record)
    }
}
