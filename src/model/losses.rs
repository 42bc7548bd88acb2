//! A matrix of losses: one row per example, one column per candidate model.

use super::Mesh;
use crate::math::bits::{self, Run};
use crate::math::lanes::vectorized;
use crate::math::matrix::{Matrix, product};
use rayon::prelude::*;
use std::sync::OnceLock;

/// Per-example losses of a finite list of candidates. A candidate's "weight" is its column's number, from 0.
#[derive(Debug)]
pub struct Losses {
    pub(crate) matrix: Matrix,
    /// The candidates' names.
    pub names: Vec<String>,
    /// What was taken off each column to keep its digits. `matrix` and `errors` are less these.
    pub(crate) origins: Vec<f64>,
    pub(crate) errors: Vec<f64>,
    sigmas: Vec<f64>,
    binary: bool,
    bits: OnceLock<Vec<Run>>,
    range: (f64, f64),
}

impl Losses {
    /// Takes the losses row by row, with one value for each name in every row.
    pub fn new(names: Vec<String>, values: Vec<f32>) -> Self {
        let origins = vec![0.0; names.len()];
        Self::with_origins(names, values, origins)
    }

    /// The same, for values that are each column's losses less its origin.
    pub(crate) fn with_origins(names: Vec<String>, values: Vec<f32>, origins: Vec<f64>) -> Self {
        let binary = origins.iter().all(|&origin| origin == 0.0)
            && values
                .par_chunks(1 << 16)
                .all(|part| part.iter().fold(true, |all, &loss| all & ((loss == 0.0) | (loss == 1.0))));
        let widen = |(least, most): (f32, f32), (low, high): (f32, f32)| {
            (if low < least { low } else { least }, if high > most { high } else { most })
        };
        let ranges = values
            .par_chunks(1 << 16)
            .map(|part| part.iter().map(|&loss| (loss, loss)).fold((f32::MAX, f32::MIN), widen));
        let (least, most) = ranges.reduce(|| (f32::MAX, f32::MIN), widen);
        let matrix = Matrix { columns: names.len(), values };
        let first = crate::math::to_f64(matrix.row(0));
        let offsets = column_means(&matrix, &first, |offset| offset);
        let errors: Vec<f64> = first.iter().zip(offsets).map(|(first, offset)| first + offset).collect();
        let sigmas = column_means(&matrix, &errors, |offset| offset * offset).into_iter().map(f64::sqrt).collect();
        let range = (
            f64::from(least) + origins.iter().copied().fold(f64::MAX, f64::min),
            f64::from(most) + origins.iter().copied().fold(f64::MIN, f64::max),
        );
        Self { matrix, names, origins, errors, sigmas, binary, bits: OnceLock::new(), range }
    }

    /// The number of columns.
    pub fn candidates(&self) -> usize {
        self.matrix.columns
    }

    /// The number of rows.
    pub fn examples(&self) -> usize {
        self.matrix.rows()
    }

    /// Whether every loss is 0 or 1.
    pub fn is_binary(&self) -> bool {
        self.binary
    }

    /// The matrix as bits, if it is one of zeros and ones.
    pub(crate) fn bits(&self) -> Option<&[Run]> {
        self.binary.then(|| &self.bits.get_or_init(|| bits::pack(&self.matrix))[..])
    }

    /// Values that every loss lies between.
    pub fn range(&self) -> (f64, f64) {
        self.range
    }

    /// A candidate's mean loss and its standard deviation over the rows.
    pub fn moments(&self, candidate: usize) -> (f64, f64) {
        (self.origins[candidate] + self.errors[candidate], self.sigmas[candidate])
    }

    /// The covariance of each chosen candidate's loss with every candidate's, in one pass over the matrix.
    pub fn covariances(&self, chosen: &[usize]) -> Vec<Vec<f64>> {
        const BLOCK: usize = 128;
        let (columns, errors) = (self.candidates(), crate::math::to_f32(&self.errors));
        let part_sums = |part: &[f32]| {
            let (mut sums, mut products, mut centred) =
                (vec![0.0; chosen.len() * columns], vec![0.0; chosen.len() * columns], Vec::new());
            for block in part.chunks(BLOCK * columns) {
                centred.clear();
                block
                    .chunks(columns)
                    .for_each(|row| centred.extend(row.iter().zip(&errors).map(|(loss, error)| loss - error)));
                let picked: Vec<f32> = chosen
                    .iter()
                    .flat_map(|&candidate| centred[candidate..].iter().step_by(columns).copied())
                    .collect();
                product(
                    [chosen.len(), block.len() / columns, columns],
                    &picked,
                    (&centred, [columns, 1]),
                    (&mut products, [columns, 1]),
                );
                sums.iter_mut().zip(&products).for_each(|(sum, &product)| *sum += f64::from(product));
            }
            sums
        };
        let parts: Vec<Vec<f64>> =
            self.matrix.values.par_chunks(self.examples().div_ceil(8) * columns).map(part_sums).collect();
        let mean = |entry: usize| parts.iter().map(|part| part[entry]).sum::<f64>() / self.examples() as f64;
        (0..chosen.len()).map(|row| (row * columns..(row + 1) * columns).map(mean).collect()).collect()
    }

    /// Each candidate, with a volume of 1.
    pub(crate) fn mesh(&self) -> Mesh {
        let weights = (0..self.candidates()).map(|candidate| vec![candidate as f64]).collect();
        Mesh::Listed { weights, volumes: vec![1.0; self.candidates()] }
    }
}

/// For each column, the mean of `term(value − centre)`.
fn column_means(matrix: &Matrix, centres: &[f64], term: impl Fn(f64) -> f64 + Sync) -> Vec<f64> {
    let part_sums = matrix.values.par_chunks(matrix.rows().div_ceil(64) * matrix.columns).map(|part| {
        let mut sums = vec![0.0; matrix.columns];
        vectorized!(_simd => for row in part.chunks(matrix.columns) {
            for ((sum, &value), centre) in sums.iter_mut().zip(row).zip(centres) {
                *sum += term(f64::from(value) - centre);
            }
        });
        sums
    });
    let parts: Vec<Vec<f64>> = part_sums.collect();
    (0..matrix.columns)
        .map(|column| parts.iter().map(|part| part[column]).sum::<f64>() / matrix.rows() as f64)
        .collect()
}
