//! What can go wrong, sorted by who can put it right.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A config, table, folder or option is wrong. The message names the cause.
    #[error("{0}")]
    Input(String),
    /// The device failed, and the work in hand was discarded.
    #[error(transparent)]
    Device(#[from] Fault),
    /// The job was told to stop before it had a result.
    #[error("interrupted")]
    Interrupted,
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

/// A failure of the device that runs the trials.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// No adapter could be opened.
    #[error("no GPU is available: {0}")]
    Unavailable(String),
    /// The device was reset or removed.
    #[error("the GPU was lost: {0}")]
    Lost(String),
    /// An allocation failed or is larger than the adapter allows.
    #[error("the GPU is out of memory: {0}")]
    OutOfMemory(String),
    /// A submission came back without its completion mark.
    #[error("the GPU returned a buffer that it had not written")]
    Unwritten,
    /// The driver ended a loop early, as Debian 12's lavapipe does after 65,535 passes.
    #[error("the GPU driver cut a loop short; update the driver or use `--backend cpu`")]
    LoopCut,
    /// A trial's result is NaN or infinite.
    #[error("trial {0} gave a value that is not a number")]
    NotFinite(u64),
    /// The device got a known answer wrong.
    #[error("the device failed its known-answer check: {0}")]
    WrongAnswer(String),
    /// A single dispatch would run for long enough to have the device reset.
    #[error("{0} is too long for a GPU; use `--backend cpu`")]
    TooLong(String),
    /// The driver refused a shader or a command.
    #[error("the GPU driver refused the work: {0}")]
    Refused(String),
}

/// Returns early with an [`Error::Input`].
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::error::Error::Input(format!($($message)*))) };
}
pub(crate) use refuse;

/// Attaches the path that an I/O error is about.
pub(crate) trait At<T> {
    /// For files that clumpsim writes.
    fn at(self, path: &Path) -> Result<T>;
    /// For files that the user named, where a failure is bad input.
    fn reading(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source })
    }

    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Input(format!("cannot read {}: {source}", path.display())))
    }
}
