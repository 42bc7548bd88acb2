//! What sweeps and pulls pass over: a trial's samples, or the rows of a table with their multiplicities.

use super::Sample;
use crate::kernel::classifier::ClassifierJob;
use crate::math::lanes::Column;
use fearless_simd::prelude::*;

/// The columns of z, the vector that points to an item's right side, before its label's sign. A drawn sample s has
/// z = (1, −s), and only s is stored.
#[inline(always)]
pub fn columns<'a>(job: &'a ClassifierJob, sample: &'a Sample) -> &'a [Column] {
    job.rows().map_or_else(|| &sample.columns[..job.model.dim], |rows| &rows.inputs)
}

/// w·z as a constant and a weight for each of the [`columns`].
pub fn on_columns(job: &ClassifierJob, w: &[f32]) -> (f32, Vec<f32>) {
    if job.table.is_some() { (0.0, w.to_vec()) } else { (w[0], w[1..].iter().map(|w| -w).collect()) }
}

/// N vectors of a column, from the `first` item on.
#[inline(always)]
pub fn vectors<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    column: &Column,
    first: usize,
) -> [V; N] {
    let (values, mut vectors) = (&column.as_flattened()[first..][..N * V::LEN], [V::splat(simd, 0.0); N]);
    for (vector, values) in vectors.iter_mut().zip(values.chunks_exact(V::LEN)) {
        *vector = V::from_slice(simd, values);
    }
    vectors
}

/// The same of a column that may be absent, and is then all ones.
#[inline(always)]
pub fn vectors_or_ones<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(
    simd: S,
    column: Option<&Column>,
    first: usize,
) -> [V; N] {
    if let Some(column) = column { vectors(simd, column, first) } else { [V::splat(simd, 1.0); N] }
}

#[inline(always)]
pub fn signs<'a>(job: &ClassifierJob, sample: &'a Sample) -> Option<&'a Column> {
    job.is_noisy().then(|| &sample.columns[job.model.dim])
}

#[inline(always)]
pub fn multiplicities<'a>(job: &ClassifierJob, sample: &'a Sample) -> Option<&'a Column> {
    job.table.is_some().then(|| &sample.columns[0])
}
