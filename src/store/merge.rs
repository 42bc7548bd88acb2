//! Joins the shards of one experiment into the run that a single process would have made.

use super::{Checkpoint, Folder};
use crate::engine::Trial;
use crate::error::{Error, Result, refuse};
use crate::record::Record;
use std::path::Path;

/// The most rows that are held at once.
const WINDOW: u64 = 1 << 18;

/// Reads the shards' checkpoints, and puts them in order if they are exactly one experiment's.
fn gather<P: AsRef<Path>>(folders: &[P]) -> Result<Vec<(&Path, Checkpoint)>> {
    let read = |folder: &P| {
        let unreadable = || {
            Error::Input(format!(
                "{} holds no readable checkpoint; if it is a shard's, run that shard again",
                folder.as_ref().display()
            ))
        };
        Checkpoint::read(folder.as_ref())?.ok_or_else(unreadable)
    };
    let mut shards: Vec<(&Path, Checkpoint)> =
        folders.iter().map(|folder| Ok((folder.as_ref(), read(folder)?))).collect::<Result<_>>()?;
    let Some((first_path, first)) = shards.first().cloned() else { refuse!("there are no shards to merge") };
    for (path, shard) in &shards {
        let (this, that) = (path.display(), first_path.display());
        if shard.record.fingerprint != first.record.fingerprint {
            refuse!("{this} is from another experiment than {that}");
        }
        if shard.shard().count() != first.shard().count() {
            refuse!("{this} is shard {} and {that} is shard {}, so their trials overlap", shard.shard(), first.shard());
        }
        if shard.trials != first.trials {
            refuse!(
                "{this} was run for {} trials and {that} for {}; run both for the same number",
                shard.trials,
                first.trials
            );
        }
        if shard.record.config.get("relative_error").is_some() {
            refuse!("{this} is a whole run that stopped at a target error, not a shard");
        }
        if !shard.record.complete {
            refuse!("shard {} in {this} is unfinished; run it again to resume it", shard.shard());
        }
        if shard.shapes != first.shapes {
            refuse!("{this} and {that} were started by releases whose searches differ; run one of them afresh");
        }
    }
    shards.sort_by_key(|shard| shard.1.shard().index());
    if let Some(pair) = shards.windows(2).find(|pair| pair[0].1.shard() == pair[1].1.shard()) {
        refuse!("{} and {} overlap: both are shard {}", pair[0].0.display(), pair[1].0.display(), pair[0].1.shard());
    }
    let (count, is_missing) = (first.shard().count(), |index: &u64| {
        shards.binary_search_by_key(index, |shard| shard.1.shard().index()).is_err()
    });
    let missing: Vec<String> =
        (0..count).filter(is_missing).take(100).map(|index| format!("{index}/{count}")).collect();
    if !missing.is_empty() {
        refuse!("{} of the {count} shards are missing: {}", count - shards.len() as u64, missing.join(", "));
    }
    Ok(shards)
}

/// Merges every shard of an experiment into `out`, which then holds an ordinary run that can be extended.
pub fn merge(folders: &[impl AsRef<Path>], out: impl AsRef<Path>) -> Result<Record> {
    let shards = gather(folders)?;
    let mut whole = shards[0].1.clone();
    whole.record = Record { shard: None, complete: false, ..whole.record };
    for (_, shard) in &shards[1..] {
        let new_notes: Vec<&String> =
            shard.record.notes.iter().filter(|note| !whole.record.notes.contains(note)).collect();
        whole.record.notes.extend(new_notes.into_iter().cloned());
        for (case, part) in whole.record.cases.iter_mut().zip(&shard.record.cases) {
            let (Some(total), Some(part)) = (&mut case.execution, &part.execution) else { continue };
            part.devices.iter().for_each(|device| total.add(part.seconds / part.devices.len() as f64, device));
        }
    }
    let (folder, _) = Folder::claim(out.as_ref(), &whole, || Ok(whole.shapes[0]))?;
    folder.save_checkpoint(&whole)?;
    let (mut record, count) = (whole.record.clone(), shards.len() as u64);
    for (index, case) in record.cases.iter_mut().enumerate() {
        let (mut file, mut tally) = (whole.open_trials(&folder.path, index, true)?, case.tally());
        let rows_each = (WINDOW.min(64 * file.window()) / count).max(1);
        for first in (0..whole.trials.div_ceil(count)).step_by(rows_each as usize) {
            let mut trials: Vec<Trial> = Vec::new();
            // One file is open at a time, as there may be more shards than a process can have files.
            for (path, shard) in &shards {
                let rows = first..shard.shard().rows(whole.trials).min(first + rows_each);
                let damaged = || {
                    Error::Input(format!(
                        "shard {} in {} is damaged; running it again mends it",
                        shard.shard(),
                        path.display()
                    ))
                };
                let read = shard.open_trials(path, index, false).map_err(|_| damaged())?.read(rows)?;
                trials.extend(read.into_iter().collect::<Option<Vec<Trial>>>().ok_or_else(damaged)?);
            }
            trials.sort_by_key(|trial| trial.number);
            trials.iter().for_each(|trial| tally.add(trial));
            file.write(&trials)?;
        }
        file.commit()?;
        *case = case.clone().measured(&tally);
    }
    (whole.record.complete, record.complete) = (true, true);
    folder.save_checkpoint(&whole)?;
    folder.save_results(&record)?;
    crate::report::write_run(&folder.path, &record, &crate::report::load_previews(shards[0].0))?;
    Ok(record)
}
