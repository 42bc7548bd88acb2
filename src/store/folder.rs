//! Claims a folder for one experiment, and keeps its checkpoint and results.

use super::trials::{RowShape, TrialFile};
use super::{Shard, tidy};
use crate::error::{At, Error, Result, refuse};
use crate::record::{FORMAT, Record};
use atomic_write_file::AtomicWriteFile;
use serde::{Deserialize, Serialize};
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

const CHECKPOINT: &str = "checkpoint.json";
const RESULTS: &str = "results.json";
const LOCK: &str = ".lock";
/// A folder with any of these is some run's, or holds something that a run would overwrite.
const OWN_FILES: [&str; 7] =
    [CHECKPOINT, RESULTS, "trials-0.npy", "results.csv", "band.csv", "surfaces.json", "report.html"];

/// Replaces a file in one step, so that a crash leaves the old contents or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    AtomicWriteFile::open(path).and_then(|mut file| file.write_all(bytes).and_then(|()| file.commit())).at(path)
}

/// All that is needed, with the trials, to make a run's results: no config and no data.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The cases that have been started, with their theory and no tallies.
    pub record: Record,
    pub shapes: Vec<RowShape>,
    /// The trials of each case that were asked for, over all shards.
    pub trials: u64,
}

/// A checkpoint on disk. The checksum is of `state` as compact JSON.
#[derive(Serialize, Deserialize)]
struct Sealed {
    format: u32,
    checksum: u32,
    state: serde_json::Value,
}

fn check_format(path: &Path, text: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_slice(text) {
        Ok(Versioned { format }) if format > FORMAT => {
            refuse!("{} has format {format}, from a newer clumpsim than this", path.display())
        }
        _ => Ok(()),
    }
}

impl Checkpoint {
    /// `None` if the folder has none, or a damaged one.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(CHECKPOINT);
        let text = match fs::read(&path) {
            Err(error) if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            text => text.at(&path)?,
        };
        let is_whole = |sealed: &Sealed| sealed.checksum == crc32fast::hash(sealed.state.to_string().as_bytes());
        let Some(sealed) = serde_json::from_slice(&text).ok().filter(is_whole) else { return Ok(None) };
        if sealed.state["record"]["format"] == sealed.format {
            check_format(&path, &text)?;
        }
        Ok(serde_json::from_value(sealed.state).ok())
    }

    pub fn shard(&self) -> Shard {
        self.record.shard.unwrap_or(Shard::WHOLE)
    }

    pub fn open_trials(&self, folder: &Path, case: usize, writable: bool) -> Result<TrialFile> {
        TrialFile::open(folder, &self.record.fingerprint, case, self.shapes[case], self.shard(), writable)
    }
}

/// Reads the results that a run or a merge saved in a folder.
pub fn load(folder: impl AsRef<Path>) -> Result<Record> {
    let path = folder.as_ref().join(RESULTS);
    let text = fs::read(&path).reading(&path)?;
    check_format(&path, &text)?;
    serde_json::from_slice(&text).map_err(|error| {
        Error::Input(format!("{} is damaged ({error}); running the same command again restores it", path.display()))
    })
}

/// Makes sure, before the work starts, that a folder can take a study's file `name` and a report without losing
/// anything else. Returns the file's path.
pub fn claim_for(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    if let Some(other) = OWN_FILES.iter().find(|other| folder.join(other).exists() && !path.exists()) {
        refuse!("{} holds the {other} of something else; choose another folder", folder.display());
    }
    fs::create_dir_all(folder).and_then(|()| AtomicWriteFile::open(&path)?.discard()).at(folder).map(|()| path)
}

/// A folder that this process alone may write to.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes a folder for the run that `wanted` starts, and returns the checkpoint that it left there, if any.
    ///
    /// `first_shape` is asked for only if the checkpoint is damaged, to recognise the run by its trials.
    pub fn claim(
        path: &Path,
        wanted: &Checkpoint,
        first_shape: impl Fn() -> Result<RowShape>,
    ) -> Result<(Self, Option<Checkpoint>)> {
        let is_same =
            |record: &Record| record.fingerprint == wanted.record.fingerprint && record.shard == wanted.record.shard;
        let inspect = || match Checkpoint::read(path)? {
            Some(found) if is_same(&found.record) => Ok(Some(found)),
            Some(found) if found.record.fingerprint == wanted.record.fingerprint => {
                refuse!(
                    "{} holds shard {} of this experiment, not {}; choose another folder",
                    path.display(),
                    found.shard(),
                    wanted.shard()
                )
            }
            Some(found) => refuse!(
                "{} holds another experiment ({}), or this one on other data; choose another folder",
                path.display(),
                found.record.cases.first().map_or(found.record.name.clone(), |case| case.title())
            ),
            None => {
                let Some(name) = OWN_FILES.iter().find(|name| path.join(name).exists()) else { return Ok(None) };
                let mut trials =
                    TrialFile::open(path, &wanted.record.fingerprint, 0, first_shape()?, wanted.shard(), false);
                let has_own_rows = trials.as_mut().is_ok_and(|trials| {
                    trials.read(0..trials.window()).is_ok_and(|rows| rows.iter().any(Option::is_some))
                });
                if !has_own_rows && !load(path).is_ok_and(|record| is_same(&record)) {
                    refuse!(
                        "{} holds a {name} that is not recognisably this experiment's; choose another folder",
                        path.display()
                    );
                }
                Ok(None)
            }
        };
        // Looked at before the lock is made, so that a refused folder gains no file, and again once it is held.
        inspect()?;
        let lock_path = path.join(LOCK);
        let lock = fs::create_dir_all(path)
            .at(path)
            .and_then(|()| File::options().write(true).create(true).truncate(false).open(&lock_path).at(&lock_path))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => refuse!("another process is writing to {}", path.display()),
            // Some cluster file systems have no locks. The rows' checksums still keep the results right.
            Err(TryLockError::Error(_)) | Ok(()) => Ok((Self { path: path.into(), _lock: lock }, inspect()?)),
        }
    }

    pub fn save_checkpoint(&self, checkpoint: &Checkpoint) -> Result<()> {
        let state = serde_json::json!(checkpoint);
        let sealed = Sealed { format: FORMAT, checksum: crc32fast::hash(state.to_string().as_bytes()), state };
        write_atomically(&self.path.join(CHECKPOINT), serde_json::json!(sealed).to_string().as_bytes())
    }

    /// Gives the folder up again, before any trial has been stored in it.
    pub fn abandon(&self) -> Result<()> {
        [CHECKPOINT, LOCK].map(|name| self.path.join(name)).iter().try_for_each(|path| fs::remove_file(path).at(path))
    }

    pub fn save_results(&self, record: &Record) -> Result<()> {
        write_atomically(&self.path.join(RESULTS), &serde_json::to_vec_pretty(record).unwrap_or_default())?;
        write_atomically(&self.path.join("results.csv"), tidy::levels(record).as_bytes())?;
        tidy::band(record).map_or(Ok(()), |band| write_atomically(&self.path.join("band.csv"), band.as_bytes()))
    }
}
