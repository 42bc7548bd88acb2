//! Matrices of zeros and ones, one bit for each entry.

use super::matrix::Matrix;
use rayon::prelude::*;

/// The words, and the columns, of a [`Run`].
pub const RUN_WORDS: usize = 16;
pub const RUN_COLUMNS: usize = 32 * RUN_WORDS;

/// One cache line of a row. Column c is bit c / 16 of word c % 16, so one bit of all the words is 16 columns in order.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Run(pub [u32; RUN_WORDS]);

/// Every row of one run of columns and then a row of zeros, which pads a list of rows; then the same for the next run.
pub fn pack(matrix: &Matrix) -> Vec<Run> {
    let rows = matrix.rows();
    let run = |index: usize| {
        let (row, first, mut run) = (index % (rows + 1), index / (rows + 1) * RUN_COLUMNS, Run::default());
        let entries = if row < rows { &matrix.row(row)[first..] } else { &[] };
        for (bit, entries) in (0..32).zip(entries.chunks(RUN_WORDS)) {
            run.0.iter_mut().zip(entries).for_each(|(word, &entry)| *word |= u32::from(entry != 0.0) << bit);
        }
        run
    };
    (0..matrix.columns.div_ceil(RUN_COLUMNS) * (rows + 1)).into_par_iter().map(run).collect()
}
