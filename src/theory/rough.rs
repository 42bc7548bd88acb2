//! The Poisson clumping heuristic for classifiers, whose fields are rough.

use super::Applied;
use super::exact::volume_nodes;
use crate::math::{binomial, bisect, ln_gamma, ln_sum, normal};
use crate::model::{Classifier, Geometry};
use crate::question::{Question, Sides, Statistic, classifier_sigma};
use std::f64::consts::{LN_2, PI};

/// K_{d,1} and its standard error for d = 1, 2, …. The first is exact; `clumpsim pickands` measured the others.
pub const PICKANDS: [(f64, f64); 4] = [(1.0, 0.0), (0.721, 0.0034), (0.423, 0.0061), (0.221, 0.013)];

/// ln K_{d,1}, and the range that it lies in: at 95% where it is measured, else Slepian's, whose top is used.
pub fn ln_pickands(dim: usize) -> (f64, [f64; 2]) {
    match PICKANDS.get(dim - 1) {
        Some(&(value, error)) => (value.ln(), [-1.0, 1.0].map(|sign| (value + sign * normal::Z95 * error).ln())),
        None => (0.0, [-(dim as f64) * (dim as f64).ln() / 2.0, 0.0]),
    }
}

/// The length in E of a clump of a Brownian motion that drifts away from the level at both ends: 1/(2μ₁μ₂).
pub(super) fn clump_length(model: &Classifier, question: &Question, error: f64, b: f64) -> f64 {
    let variance = error * (1.0 - error);
    match question.statistic {
        // Off E = ½ the drift is lopsided, and a sphere's constant for that is unknown. The talk's is used there.
        Statistic::Raw if model.geometry == Geometry::Sphere || model.noise > 0.0 => 1.0 / (8.0 * b * b),
        Statistic::Raw => variance / (2.0 * b * b),
        Statistic::Normalized => 2.0 * variance / (b * b),
        Statistic::Relative => 2.0 * variance / ((1.0 + error) * b * b),
    }
}

/// ln EC_b at weights with this true error: isotropic for perceptrons, separable for boxes.
pub fn ln_clump_size(model: &Classifier, question: &Question, error: f64, b: f64) -> f64 {
    let (weights, length) = (model.free_weights() as f64, clump_length(model, question, error, b));
    if model.is_perceptron() {
        weights * (PI * length).ln() - ln_pickands(model.dim).0
    } else {
        // An edge moves by its side's length for each unit of ln E, and the sides multiply to E.
        weights * (length / error).ln() + weights / model.dim as f64 * error.ln()
    }
}

/// ln of how many separate fields the sides asked for make. A perceptron's two sides are antipodal twins.
pub(super) fn ln_sides(model: &Classifier, question: &Question) -> f64 {
    let twinned = model.is_perceptron() && question.statistic != Statistic::Relative;
    if question.sides == Sides::Both && !twinned { LN_2 } else { 0.0 }
}

/// `(E, ln of the expected clumps there)` on one side.
pub(super) fn intensity(model: &Classifier, question: &Question, b: f64) -> Vec<(f64, f64)> {
    let node = |(error, ln_volume): (f64, f64)| {
        let ln_tail = normal::ln_tail(b * question.classifier_scale(error) / classifier_sigma(error));
        (error, ln_volume + ln_tail - ln_clump_size(model, question, error, b))
    };
    volume_nodes(model, question, &[]).into_iter().map(node).collect()
}

/// ln Λ_b = ln ∫ Φ̄(b/σ)/EC_b dw, for the sides asked.
pub fn ln_integral(model: &Classifier, question: &Question, b: f64) -> f64 {
    ln_sides(model, question) + ln_sum(intensity(model, question, b).into_iter().map(|node| node.1))
}

/// ln Λ_b in closed form, for the raw statistic on one side, with the constant K given as its logarithm.
pub fn ln_closed_form(model: &Classifier, ln_constant: f64, b: f64) -> f64 {
    let (d, ln_square) = (model.dim as f64, (b * b).ln());
    let leading = match model.geometry {
        Geometry::Circle | Geometry::Sphere => {
            let flatter = -(1.0 - 2.0 * model.noise).ln();
            (PI / 4.0).ln() + d * 8f64.ln() - d / 2.0 * PI.ln() - ln_gamma(d / 2.0)
                + ln_constant
                + (d - 1.0) * ln_square
                + flatter
        }
        Geometry::Orthant => (d - 1.0) * ((4.0 * LN_2).ln() + ln_square) - ln_gamma(d),
        Geometry::Rectangle => LN_2 + (2.0 * d - 1.0) * (4f64.ln() + ln_square) + model.ln_volume_density(0.5),
    };
    leading - 2.0 * b * b
}

/// Fails at levels so low that Λ_b still rises with b, where the asymptote means nothing.
pub fn check_falling(model: &Classifier, question: &Question, b: f64) -> Applied<()> {
    let power = 2.0 * model.free_weights() as f64;
    let turn = if question.statistic == Statistic::Raw { ((power - 2.0) / 4.0).sqrt() } else { (power - 1.0).sqrt() };
    if b >= turn { Ok(()) } else { Err(format!("the asymptote still rises with b below {turn:.2}")) }
}

/// The level, on the falling side, at which `ln_count` comes down to `target`.
pub fn upper_root(model: &Classifier, question: &Question, target: f64, ln_count: impl Fn(f64) -> f64) -> f64 {
    bisect(1e-3, 1e4, |b| check_falling(model, question, b).is_ok() && ln_count(b) < target)
}

/// ln of how far the binomial tail at its likeliest true error lies below the normal one, at the raw gap ε.
pub fn ln_finite_sample_factor(n: f64, epsilon: f64) -> f64 {
    let rate = |error: f64| binomial::divergence(error + epsilon, error);
    let error = bisect(1e-9, 1.0 - epsilon - 2e-9, |error| rate(error + 1e-9) > rate(error));
    n * (2.0 * epsilon * epsilon - rate(error))
}

/// The talk's range of c in the shrinkage rate ε = √(c · d/n), which holds for large d.
pub fn shrinkage_constant(model: &Classifier) -> [f64; 2] {
    match model.geometry {
        Geometry::Circle | Geometry::Sphere => [1.3, 1.36 + (model.dim as f64).ln() / 3.0],
        Geometry::Orthant => [1.0; 2],
        Geometry::Rectangle => [2.0; 2],
    }
}
