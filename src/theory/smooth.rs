//! The Poisson clumping heuristic for smooth nets.

use super::Applied;
use crate::math::{distance, dot, ln_gamma, ln_sum, moved, norm, normal, normalized};
use crate::model::{Net, Precision, Space};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;
use std::f64::consts::{PI, TAU};

/// The step of finite differences.
const STEP: f64 = 1e-3;

/// A field's value, gradient and Hessian at one weight, as vectors whose inner products are their covariances.
pub(super) struct Jet {
    pub sigma: f64,
    pub value: Vec<f64>,
    pub gradient: Vec<Vec<f64>>,
    /// The lower triangle, row by row.
    pub hessian: Vec<Vec<f64>>,
}

impl Jet {
    /// Of Z, or of Z/σ if `standardized`.
    pub fn at(net: &Net, w: &[f64], standardized: bool) -> Self {
        let sigma = if standardized { 1.0 } else { net.sigma(w, Precision::Full, false).value };
        let gain = sigma / norm(&net.features(w)).max(f64::MIN_POSITIVE);
        let shifted = |axes: &[usize], step: f64| {
            let mut w = w.to_vec();
            axes.iter().for_each(|&axis| w[axis] += step);
            let features = net.features(&w);
            if standardized {
                normalized(features)
            } else {
                features.into_iter().map(|feature| gain * feature).collect()
            }
        };
        let value = shifted(&[], 0.0);
        let differences = |axes: &[usize]| -> (Vec<f64>, Vec<f64>) {
            let (ahead, behind) = (shifted(axes, STEP), shifted(axes, -STEP));
            (0..value.len())
                .map(|i| {
                    ((ahead[i] - behind[i]) / (2.0 * STEP), (ahead[i] + behind[i] - 2.0 * value[i]) / (STEP * STEP))
                })
                .unzip()
        };
        let (gradient, bends): (Vec<Vec<f64>>, Vec<Vec<f64>>) = (0..w.len()).map(|axis| differences(&[axis])).unzip();
        let entry = |(a, b): (usize, usize)| match a == b {
            true => bends[a].clone(),
            false => differences(&[a, b])
                .1
                .iter()
                .enumerate()
                .map(|(i, both)| (both - bends[a][i] - bends[b][i]) / 2.0)
                .collect(),
        };
        let pairs: Vec<(usize, usize)> = (0..w.len()).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
        Self { sigma, hessian: pairs.into_par_iter().with_min_len(16).map(entry).collect(), value, gradient }
    }

    pub fn second(&self, a: usize, b: usize) -> &[f64] {
        &self.hessian[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)]
    }

    pub fn local(&self) -> Local {
        let dim = self.gradient.len();
        Local {
            sigma: self.sigma,
            lambda02: DMatrix::from_fn(dim, dim, |a, b| -dot(&self.value, self.second(a, b))),
            lambda11: DMatrix::from_fn(dim, dim, |a, b| dot(&self.gradient[a], &self.gradient[b])),
        }
    }
}

/// The shape of a smooth field near one weight.
#[derive(Clone, Debug)]
pub struct Local {
    /// σ(w).
    pub sigma: f64,
    /// Λ02 = −E Z·∇∇Z.
    pub lambda02: DMatrix<f64>,
    /// Λ11 = E ∇Z ∇Zᵀ.
    pub lambda11: DMatrix<f64>,
}

fn ln_root_determinant(matrix: &DMatrix<f64>) -> Option<f64> {
    Some(matrix.clone().cholesky()?.ln_determinant() / 2.0)
}

impl Local {
    /// Of Z.
    pub fn raw(net: &Net, w: &[f64]) -> Self {
        Jet::at(net, w, false).local()
    }

    /// Of Z/σ. Both its matrices are (Λ11 − ∇σ∇σᵀ)/σ² in terms of Z's.
    pub fn normalized(net: &Net, w: &[f64]) -> Self {
        Jet::at(net, w, true).local()
    }

    /// ln EC_b = ln (2π)^(d/2) (σ/b)^d / |Λ02/σ²|^½, unless Λ02 is indefinite, so that no clump peaks here.
    pub fn ln_clump_size(&self, b: f64) -> Option<f64> {
        let dim = self.lambda02.nrows() as f64;
        Some(dim * (TAU.sqrt() * self.sigma * self.sigma / b).ln() - ln_root_determinant(&self.lambda02)?)
    }

    /// The mean squared semi-axes of a clump, longest first: 2σ⁴/(b²λ) for each eigenvalue λ of Λ02.
    pub fn squared_axes(&self, b: f64) -> Vec<f64> {
        let mut axes: Vec<f64> = self
            .lambda02
            .symmetric_eigenvalues()
            .iter()
            .map(|bend| 2.0 * self.sigma.powi(4) / (b * b * bend))
            .collect();
        axes.sort_by(|a, b| b.total_cmp(a));
        axes
    }
}

/// The volume within which `value` + Gᵀx + ½xᵀHx is above b, unless the surface does not turn down.
pub fn ellipsoid_volume(value: f64, gradient: &DVector<f64>, hessian: &DMatrix<f64>, b: f64) -> Option<f64> {
    let (factor, half) = ((-hessian).cholesky()?, gradient.len() as f64 / 2.0);
    let height = (2.0 * (value - b) + gradient.dot(&factor.solve(gradient))).max(0.0);
    Some((half * (PI * height).ln() - ln_gamma(half + 1.0) - factor.ln_determinant() / 2.0).exp())
}

/// The weights at which σ is greatest, found by ascent from `starts`.
pub fn variance_maxima(net: &Net, starts: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let Space::Box(low, high) = net.space else { return starts[..1].to_vec() };
    let climb = |start: &Vec<f64>| {
        let (mut w, mut here, mut step) =
            (start.clone(), net.sigma(start, Precision::Rough, true), 0.05 * (high - low));
        for _ in 0..200 {
            let pressed = |(w, slope): (&f64, &f64)| {
                if (*w <= low && *slope < 0.0) || (*w >= high && *slope > 0.0) { 0.0 } else { *slope }
            };
            let direction = normalized(w.iter().zip(&here.slope).map(pressed).collect());
            let next: Vec<f64> = moved(&w, step, &direction).iter().map(|w| w.clamp(low, high)).collect();
            let there = net.sigma(&next, Precision::Rough, true);
            if there.value > here.value {
                (w, here, step) = (next, there, 1.5 * step);
            } else if step < 1e-5 * (high - low) {
                break;
            } else {
                step /= 3.0;
            }
        }
        (w, here.value)
    };
    let mut peaks: Vec<(Vec<f64>, f64)> = starts.par_iter().map(climb).collect();
    peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut maxima: Vec<Vec<f64>> = Vec::new();
    for (w, _) in peaks.iter().take_while(|peak| peak.1 > peaks[0].1 * (1.0 - 1e-5)) {
        if maxima.iter().all(|known| distance(known, w) > 0.02 * (high - low)) {
            maxima.push(w.clone());
        }
    }
    maxima
}

/// Laplace's approximation at the variance maxima: Λ_b = Σ |Λ02|^½ / |Λ02 − Λ11|^½ · Φ̄(b/σ).
#[derive(Clone, Copy, Debug)]
pub struct Laplace {
    /// ln of the sum of the leading constants.
    pub ln_constant: f64,
    /// The greatest σ.
    pub sigma: f64,
}

impl Laplace {
    /// Fails where a maximum lies on the box or on a ridge.
    pub fn new(net: &Net, maxima: &[Vec<f64>]) -> Applied<Self> {
        let Space::Box(low, high) = net.space else { return Err("a perceptron's field is not smooth".into()) };
        if maxima.iter().flatten().any(|&w| w <= low || w >= high) {
            return Err(
                "the variance is greatest on the boundary of the box, where Laplace's formula does not hold".into()
            );
        }
        let locals: Vec<Local> = maxima.iter().map(|w| Local::raw(net, w)).collect();
        let constant = |local: &Local| {
            let bend = &local.lambda02 - &local.lambda11;
            let is_peak = bend.symmetric_eigenvalues().min() > 1e-3 * local.lambda02.symmetric_eigenvalues().max();
            Some(ln_root_determinant(&local.lambda02)? - ln_root_determinant(&bend)?).filter(|_| is_peak)
        };
        let constants = locals.iter().map(constant).collect::<Option<Vec<f64>>>();
        let constants =
            constants.ok_or("the variance is greatest along a ridge, where Laplace's formula does not hold")?;
        Ok(Self { ln_constant: ln_sum(constants), sigma: locals[0].sigma })
    }

    /// ln Λ_b on one side.
    pub fn ln_count(&self, b: f64) -> f64 {
        self.ln_constant + normal::ln_tail(b / self.sigma)
    }
}

/// ln Λ_b of the normalized field on one side, (2π)^(−d/2) b^d Φ̄(b) times its content ∫ |Λ|^½ dw.
pub fn ln_normalized_count(dim: usize, ln_content: f64, b: f64) -> f64 {
    dim as f64 * (b / TAU.sqrt()).ln() + normal::ln_tail(b) + ln_content
}

/// The K of the shrinkage rate ε = √(K · d/n): b²/d where the normalized count comes down to 1.
pub fn shrinkage_constant(dim: usize, ln_content: f64) -> f64 {
    crate::math::bisect((dim as f64 - 1.0).sqrt(), 1e4, |b| ln_normalized_count(dim, ln_content, b) < 0.0).powi(2)
        / dim as f64
}
