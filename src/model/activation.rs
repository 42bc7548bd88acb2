//! Activations, and the mean product of two units on Gaussian inputs.
//!
//! The logistic law is a mixture of normal laws whose standard deviation is twice a Kolmogorov variable. So each
//! activation is a mixture of signs or ramps blurred by normal noise, whose products have closed forms.

use crate::math::lanes::{self, Floats, splat};
use fearless_simd::prelude::*;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI, TAU};
use std::fmt;

/// What a unit does to its weighted sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// tanh x.
    #[default]
    Tanh,
    /// 1/(1 + e⁻ˣ).
    #[serde(alias = "sigmoid")]
    Logistic,
    /// erf x.
    Erf,
    /// ln(1 + eˣ).
    Softplus,
    /// 1 from 0 upwards, else 0: a perceptron on a table.
    #[serde(skip)]
    Step,
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Activation {
    /// f(x).
    pub fn at(self, x: f64) -> f64 {
        match self {
            Self::Tanh => x.tanh(),
            Self::Logistic => 1.0 / (1.0 + (-x).exp()),
            Self::Erf => libm::erf(x),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Step => f64::from(x >= 0.0),
        }
    }

    /// f(x) and f′(x) in eight lanes. `shaders/net.wgsl` has the twin.
    #[inline(always)]
    pub(crate) fn lanes<S: Simd>(self, x: Floats<S>) -> (Floats<S>, Floats<S>) {
        let (zero, one) = (splat(x.simd, 0.0), splat(x.simd, 1.0));
        match self {
            Self::Tanh => {
                let value = one - splat(x.simd, 2.0) / (lanes::exp(x + x) + 1.0);
                (value, one - value * value)
            }
            Self::Logistic => {
                let value = one / (lanes::exp(-x) + 1.0);
                (value, value - value * value)
            }
            Self::Erf => {
                let (t, bell) = (one / x.abs().mul_add(lanes::ERFC_RATE, 1.0), lanes::exp(-(x * x).min(40.0)));
                let value = one - lanes::polynomial(t, &lanes::ERFC) * t * bell;
                (value.copysign(x), bell * std::f32::consts::FRAC_2_SQRT_PI)
            }
            Self::Softplus => {
                let small = lanes::exp(-x.abs().min(40.0));
                (x.max(0.0) + lanes::ln(small + 1.0), x.simd_gt(0.0).select(one, small) / (small + 1.0))
            }
            Self::Step => (x.simd_ge(0.0).select(one, zero), zero),
        }
    }
}

/// E f(u·x) f(v·x) for standard normal x, with its slopes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overlap {
    pub value: f64,
    /// The slope in u·v.
    pub by_product: f64,
    /// The slope in |u|².
    pub by_first: f64,
    /// The slope in |v|².
    pub by_second: f64,
}

/// An activation as a mixture over the variance of its blur.
#[derive(Clone, Debug)]
pub struct Mixture {
    activation: Activation,
    /// Variances and their shares.
    blurs: Vec<(f64, f64)>,
}

impl Mixture {
    pub fn new(activation: Activation, terms: usize) -> Self {
        let scaled =
            |factor: f64| kolmogorov_rule(terms).into_iter().map(|(k, share)| ((factor * k).powi(2), share)).collect();
        let blurs = match activation {
            Activation::Tanh => scaled(1.0),
            Activation::Logistic | Activation::Softplus => scaled(2.0),
            Activation::Erf | Activation::Step => vec![(0.5, 1.0)],
        };
        Self { activation, blurs }
    }

    /// The overlap of units with |u|² = `first`, |v|² = `second` and u·v = `product`.
    pub fn overlap(&self, first: f64, second: f64, product: f64) -> Overlap {
        let mut sum = Overlap::default();
        let halved = self.activation == Activation::Logistic;
        for &(blur, share) in &self.blurs {
            for &(other_blur, other_share) in &self.blurs {
                let (a, b) = (first + blur, second + other_blur);
                let root = (a * b - product * product).sqrt();
                let (angle, share) = ((product / root).atan(), share * other_share * if halved { 0.25 } else { 1.0 });
                let (value, by_product, by_ln_variance) = if self.activation == Activation::Softplus {
                    ((root + product * (FRAC_PI_2 + angle)) / TAU, (FRAC_PI_2 + angle) / TAU, root / (2.0 * TAU))
                } else {
                    (FRAC_2_PI * angle, FRAC_2_PI / root, -product / (PI * root))
                };
                sum.value += share * value;
                sum.by_product += share * by_product;
                sum.by_first += share * by_ln_variance / a;
                sum.by_second += share * by_ln_variance / b;
            }
        }
        sum.value += if halved { 0.25 } else { 0.0 };
        sum
    }
}

/// The Gauss rule, in ln K, of Kolmogorov's law: Stieltjes's recurrence, then Golub and Welsch's eigenproblem.
fn kolmogorov_rule(terms: usize) -> Vec<(f64, f64)> {
    let density = |k: f64| {
        (1..60).map(f64::from).map(|j| -(-1f64).powf(j) * 8.0 * j * j * k * (-2.0 * (j * k).powi(2)).exp()).sum::<f64>()
    };
    let logs: Vec<f64> = (0..160).map(|i| -1.65 + 0.022 * f64::from(i)).collect();
    let mut current =
        crate::math::normalized(logs.iter().map(|x| (x.exp() * density(x.exp())).max(0.0).sqrt()).collect());
    let (mut previous, mut coupling) = (vec![0.0; logs.len()], 0.0);
    let mut jacobi = DMatrix::zeros(terms, terms);
    for row in 0..terms {
        let centre: f64 = logs.iter().zip(&current).map(|(x, p)| x * p * p).sum();
        let next: Vec<f64> =
            (0..logs.len()).map(|i| (logs[i] - centre) * current[i] - coupling * previous[i]).collect();
        coupling = crate::math::norm(&next);
        jacobi[(row, row)] = centre;
        if row + 1 < terms {
            jacobi[(row + 1, row)] = coupling;
        }
        previous = std::mem::replace(&mut current, crate::math::normalized(next));
    }
    let eigen = jacobi.symmetric_eigen();
    (0..terms).map(|i| (f64::exp(eigen.eigenvalues[i]), f64::powi(eigen.eigenvectors[(0, i)], 2))).collect()
}
