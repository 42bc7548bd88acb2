//! The direction in which a blurred count of errors falls fastest.

use super::{Sample, items};
use crate::kernel::classifier::{ClassifierJob, Pull};
use crate::math::lanes::{self, LANES, load, splat};
use fearless_simd::prelude::*;

/// Groups that are taken together, so that their margins and lengths stay in registers.
const BLOCK: usize = 4;

#[inline(always)]
pub fn pull<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, request: &Pull) -> Vec<f32> {
    let (weight, mut shares) =
        (items::on_columns(job, &request.weight), vec![[0.0; LANES]; sample.len.div_ceil(LANES)]);
    let (blocks, rest) = shares.as_chunks_mut::<BLOCK>();
    for (first, shares) in (0..).step_by(BLOCK).zip(&mut *blocks) {
        find_shares(simd, job, sample, request, &weight, first, shares);
    }
    for (first, shares) in (BLOCK * blocks.len()..).zip(rest) {
        find_shares(simd, job, sample, request, &weight, first, std::array::from_mut(shares));
    }
    let shares = &shares.as_flattened()[..sample.len];
    let along = items::columns(job, sample)
        .iter()
        .map(|column| lanes::dot(shares, &column.as_flattened()[..sample.len]) as f32);
    match job.table {
        Some(_) => along.collect(),
        None => std::iter::once(shares.iter().sum()).chain(along.map(|along| -along)).collect(),
    }
}

/// What each item's vector is multiplied by, in the groups from `first` on.
#[inline(always)]
fn find_shares<S: Simd, const N: usize>(
    simd: S,
    job: &ClassifierJob,
    sample: &Sample,
    request: &Pull,
    (constant, weights): &(f32, Vec<f32>),
    first: usize,
    shares: &mut [[f32; LANES]; N],
) {
    let is_unit = job.table.is_some();
    let (mut margins, mut squares) = ([splat(simd, *constant); N], [splat(simd, 1.0); N]);
    for (column, &weight) in items::columns(job, sample).iter().zip(weights) {
        for (i, x) in column[first..first + N].iter().enumerate() {
            margins[i] = load(simd, x).mul_add(weight, margins[i]);
            squares[i] = if is_unit { squares[i] } else { load(simd, x).mul_add(load(simd, x), squares[i]) };
        }
    }
    for (i, share) in shares.iter_mut().enumerate() {
        let shrink = if is_unit { squares[i] } else { splat(simd, 1.0) / squares[i].sqrt() };
        let near = margins[i] * shrink * request.head.bandwidth.recip();
        let blur = near.mul_add(near, 1.0);
        let weight = items::multiplicities(simd, job, sample, first + i) - request.head.expected;
        *share = (weight * items::signs(simd, job, sample, first + i) * shrink / (blur * blur)).to_array();
    }
}
