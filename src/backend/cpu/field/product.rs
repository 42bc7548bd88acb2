//! Multiplies the rows' multiplicities into a loss matrix so narrow that listing the drawn rows would not pay.

use crate::backend::cpu::count_rows;
use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::matrix::{Matrix, product};

const BLOCK_ROWS: usize = 512;
const MOST_COLUMNS: usize = 48;

pub fn suits(matrix: &Matrix, samples: usize) -> bool {
    matrix.columns <= MOST_COLUMNS && 2 * samples >= matrix.rows()
}

/// Z for every trial and candidate.
pub fn discrepancies(job: &FieldJob, matrix: &Matrix, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    let (rows, columns, samples) = (matrix.rows(), matrix.columns, job.source.samples());
    let mut counts = vec![0; draws.len() * rows];
    for (draw, counts) in draws.iter().zip(counts.chunks_mut(rows)) {
        count_rows(&job.key, draw.trial, samples, counts);
    }
    // Centred rows sum to 0, so the mean count can be taken off, which keeps sums over sorted rows from drifting.
    let (whole, fraction) = ((samples / rows) as i32, (samples % rows) as f32 / rows as f32);
    let errors = errors.repeat(BLOCK_ROWS.min(rows));
    let [mut totals, mut sums] = [(); 2].map(|()| vec![0.0; draws.len() * columns]);
    let (mut centred, mut excesses) = (Vec::new(), Vec::new());
    for (first, block) in (0..).step_by(BLOCK_ROWS).zip(matrix.values.chunks(BLOCK_ROWS * columns)) {
        let len = block.len() / columns;
        centred.clear();
        centred.extend(block.iter().zip(&errors).map(|(loss, error)| loss - error));
        excesses.clear();
        for counts in counts.chunks(rows) {
            excesses.extend(counts[first..][..len].iter().map(|&count| (count as i32 - whole) as f32 - fraction));
        }
        product([draws.len(), len, columns], &excesses, (&centred, [columns, 1]), (&mut sums, [columns, 1]));
        totals.iter_mut().zip(&sums).for_each(|(total, sum)| *total += sum);
    }
    totals.iter().map(|total| total * job.per_root()).collect()
}
