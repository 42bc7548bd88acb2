//! Numerics that know nothing about learning.

pub mod binomial;
pub mod bits;
pub mod chebyshev;
pub mod cholesky;
pub mod lanes;
pub mod matrix;
pub mod normal;
pub mod quadrature;

use std::f64::consts::{LN_2, PI};

pub use libm::lgamma as ln_gamma;

/// ln Σ exp(term), without overflow.
pub fn ln_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let (mut top, mut sum) = (f64::NEG_INFINITY, 0.0);
    for term in terms.into_iter().filter(|&term| term != f64::NEG_INFINITY) {
        if term > top {
            sum = sum * (top - term).exp() + 1.0;
            top = term;
        } else {
            sum += (term - top).exp();
        }
    }
    top + sum.ln()
}

/// ln (1 − e^(−Λ)): the chance that a Poisson count with mean Λ is not 0.
pub fn ln_at_least_one(ln_mean: f64) -> f64 {
    if ln_mean < -36.0 { ln_mean } else { (-(-ln_mean.exp()).exp_m1()).ln() }
}

/// ln of the area of the unit sphere that has `dim` dimensions of its own.
pub fn ln_sphere_area(dim: usize) -> f64 {
    let half = (dim as f64 + 1.0) / 2.0;
    LN_2 + half * PI.ln() - ln_gamma(half)
}

/// The point between `low` and `high` where `is_past` turns from false to true.
pub fn bisect(mut low: f64, mut high: f64, mut is_past: impl FnMut(f64) -> bool) -> f64 {
    for _ in 0..200 {
        let middle = (low + high) / 2.0;
        if (high - low).abs() <= 1e-14 * middle.abs() {
            break;
        }
        *(if is_past(middle) { &mut high } else { &mut low }) = middle;
    }
    (low + high) / 2.0
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

pub fn normalized(mut a: Vec<f64>) -> Vec<f64> {
    let length = norm(&a).max(f64::MIN_POSITIVE);
    a.iter_mut().for_each(|x| *x /= length);
    a
}

/// `a + step · b`.
pub fn moved(a: &[f64], step: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + step * b).collect()
}

/// The angle between unit vectors, accurate near 0 too.
pub fn angle(a: &[f64], b: &[f64]) -> f64 {
    2.0 * (distance(a, b) / 2.0).min(1.0).asin()
}

pub fn to_f32(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

pub fn to_f64(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// The position along each axis of a cell of a row-major array.
pub fn unravel(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut position = vec![0; shape.len()];
    for (slot, &side) in position.iter_mut().zip(shape).rev() {
        (*slot, index) = (index % side, index / side);
    }
    position
}

/// Picks items in proportion to weights that are given as logarithms.
#[derive(Clone, Debug)]
pub struct Lottery {
    cumulative: Vec<f64>,
    pub ln_total: f64,
}

impl Lottery {
    pub fn new(ln_weights: &[f64]) -> Self {
        let ln_total = ln_sum(ln_weights.iter().copied());
        let running = ln_weights.iter().scan(0.0, |sum, ln_weight| {
            *sum += (ln_weight - ln_total).exp();
            Some(*sum)
        });
        Self { cumulative: running.collect(), ln_total }
    }

    /// The item at `share`, from 0 to 1, of the total weight.
    pub fn pick(&self, share: f64) -> usize {
        let target = share * self.cumulative[self.cumulative.len() - 1];
        self.cumulative.partition_point(|&sum| sum <= target).min(self.cumulative.len() - 1)
    }
}
