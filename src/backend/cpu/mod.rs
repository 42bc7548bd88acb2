//! The CPU back end: the inner loops in Rust, with the instruction set chosen at run time.
//!
//! Files have the stems of the shaders that they are twins of.

mod classifier;
mod field;

pub use classifier::CpuClassifier;
pub use field::CpuField;

use crate::math::lanes::{Column, LANES};
use crate::rng::Key;

/// Fills each column with its lane's random words for samples `first..first + len`, kept as floats' bits.
fn fill_words(key: &Key, trial: u64, first: usize, len: usize, columns: &mut [Column]) {
    for (lane, column) in columns.iter_mut().enumerate() {
        column.resize(len.div_ceil(LANES), [0.0; LANES]);
        key.fill(trial, lane, first, bytemuck::cast_slice_mut(column));
    }
}
