//! What sweeps and pulls pass over: a trial's samples, or the rows of a table with their multiplicities.

use super::Sample;
use crate::kernel::classifier::ClassifierJob;
use crate::math::lanes::{Column, Floats, load, splat};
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

#[inline(always)]
pub fn signs<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, group: usize) -> Floats<S> {
    if job.is_noisy() { load(simd, &sample.columns[job.model.dim][group]) } else { splat(simd, 1.0) }
}

#[inline(always)]
pub fn multiplicities<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, group: usize) -> Floats<S> {
    if job.table.is_some() { load(simd, &sample.columns[0][group]) } else { splat(simd, 1.0) }
}
