//! The CPU back end: the inner loops in Rust, with the instruction set chosen at run time.
//!
//! Files have the stems of the shaders that they are twins of.

mod classifier;
mod field;

pub use classifier::CpuClassifier;
pub use field::CpuField;

use crate::math::lanes::{Column, LANES};
use crate::rng::{Key, pick_row};

/// Fills each column with its lane's random words for samples `first..first + len`, kept as floats' bits.
fn fill_words(key: &Key, trial: u64, first: usize, len: usize, columns: &mut [Column]) {
    for (lane, column) in columns.iter_mut().enumerate() {
        column.resize(len.div_ceil(LANES), [0.0; LANES]);
        key.fill(trial, lane, first, bytemuck::cast_slice_mut(column));
    }
}

/// How often a trial draws each row of a table.
fn count_rows(key: &Key, trial: u64, samples: usize, counts: &mut [u32]) {
    let mut words = [0; 1024];
    counts.fill(0);
    for first in (0..samples).step_by(words.len()) {
        let words = &mut words[..(samples - first).min(1024)];
        key.fill(trial, 0, first, words);
        words.iter().for_each(|&word| counts[pick_row(word, counts.len())] += 1);
    }
}
