//! The direction in which a blurred count of errors falls fastest.

use super::{Sample, items};
use crate::kernel::classifier::{ClassifierJob, Pull};
use crate::math::lanes::{self, Floats, LANES};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

struct Puller<'a> {
    job: &'a ClassifierJob,
    sample: &'a Sample,
    request: &'a Pull,
    /// See [`items::on_columns`].
    weight: (f32, Vec<f32>),
    /// Lane by lane: the sum of the shares, then those of the shares times each column.
    sums: Vec<[f32; 16]>,
}

#[inline(always)]
pub fn pull<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, request: &Pull) -> Vec<f32> {
    let weight = items::on_columns(job, &request.weight);
    let mut puller = Puller { job, sample, request, sums: vec![[0.0; 16]; 1 + weight.1.len()], weight };
    // A table's rows have length 1, which leaves registers for twice as many margins.
    match job.table {
        Some(_) => puller.pass::<S, true, 8>(simd),
        None => puller.pass::<S, false, 4>(simd),
    }
    let mut sums = puller.sums.iter().map(|lanes| lanes.iter().sum::<f32>());
    match job.table {
        Some(_) => sums.skip(1).collect(),
        None => sums.next().into_iter().chain(sums.map(|along| -along)).collect(),
    }
}

impl Puller<'_> {
    /// Takes the items N vectors at a time.
    #[inline(always)]
    fn pass<S: Simd, const UNIT: bool, const N: usize>(&mut self, simd: S) {
        let (len, whole) = (self.sample.len, self.sample.len - self.sample.len % (16 * N));
        for first in (0..whole).step_by(16 * N) {
            let shares = self.shares::<S, f32x16<S>, UNIT, N>(simd, first);
            self.add(simd, first, shares);
        }
        for first in (whole..len).step_by(LANES) {
            let [shares] = self.shares::<S, Floats<S>, UNIT, 1>(simd, first);
            let is_real = lanes::ramp(simd).simd_lt((len - first) as f32);
            self.add(simd, first, [is_real.select(shares, lanes::splat(simd, 0.0))]);
        }
    }

    /// What each item's vector is multiplied by, from the `first` item on.
    #[inline(always)]
    fn shares<S: Simd, V: SimdFloat<S, Element = f32>, const UNIT: bool, const N: usize>(
        &self,
        simd: S,
        first: usize,
    ) -> [V; N] {
        let (Self { job, sample, request, weight: (constant, weights), .. }, one) = (self, V::splat(simd, 1.0));
        let (mut margins, mut squares) = ([V::splat(simd, *constant); N], [one; N]);
        for (column, &weight) in items::columns(job, sample).iter().zip(weights) {
            for (i, x) in items::vectors::<S, V, N>(simd, column, first).into_iter().enumerate() {
                margins[i] = x.mul_add(weight, margins[i]);
                squares[i] = if UNIT { one } else { x.mul_add(x, squares[i]) };
            }
        }
        let mut shares: [V; N] = items::vectors_or_ones(simd, items::multiplicities(job, sample), first);
        let signs: [V; N] = items::vectors_or_ones(simd, items::signs(job, sample), first);
        for (i, share) in shares.iter_mut().enumerate() {
            let shrink = if UNIT { one } else { one / squares[i].sqrt() };
            let near = margins[i] * shrink * request.head.bandwidth.recip();
            let blur = near.mul_add(near, 1.0);
            *share = (*share - request.head.expected) * signs[i] * shrink / (blur * blur);
        }
        shares
    }

    #[inline(always)]
    fn add<S: Simd, V: SimdFloat<S, Element = f32>, const N: usize>(&mut self, simd: S, first: usize, shares: [V; N]) {
        let Some((total, sums)) = self.sums.split_first_mut() else { return };
        let mut sum = shares[0];
        shares[1..].iter().for_each(|&share| sum += share);
        (sum + V::from_slice(simd, &total[..V::LEN])).store_slice(&mut total[..V::LEN]);
        for (column, total) in items::columns(self.job, self.sample).iter().zip(sums) {
            let mut sum = V::splat(simd, 0.0);
            for (x, share) in items::vectors::<S, V, N>(simd, column, first).into_iter().zip(shares) {
                sum = x.mul_add(share, sum);
            }
            (sum + V::from_slice(simd, &total[..V::LEN])).store_slice(&mut total[..V::LEN]);
        }
    }
}
