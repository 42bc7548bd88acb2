//! A run's folder: its checkpoint, its trials and its results. `docs/results.md` describes the format.

mod folder;
mod merge;
mod npy;
mod shard;
mod tidy;
mod trials;

pub(crate) use folder::{Checkpoint, Folder};
pub use folder::{claim_for, load, write_atomically};
pub use merge::merge;
pub use npy::save_surface;
pub use shard::Shard;
pub(crate) use tidy::{csv_text, text_cell};
pub(crate) use trials::{RowShape, TrialFile};
