//! The normal law, with tails in log space.

use super::quadrature::Rule;
use rand::{Rng, RngExt};
use statrs::distribution::{ContinuousCDF, Normal};
use std::f64::consts::{SQRT_2, TAU};
use std::sync::LazyLock;

/// The half-width of a 95% interval, in standard errors.
pub const Z95: f64 = 1.959_963_984_540_054;

pub fn ln_density(x: f64) -> f64 {
    -(x * x + TAU.ln()) / 2.0
}

/// Φ̄(x).
pub fn tail(x: f64) -> f64 {
    libm::erfc(x / SQRT_2) / 2.0
}

/// ln Φ̄(x), finite for every finite x.
pub fn ln_tail(x: f64) -> f64 {
    if x < 30.0 {
        return tail(x).ln();
    }
    let r = x.powi(-2);
    ln_density(x) - x.ln() + (r * (-1.0 + r * (3.0 + r * (-15.0 + r * 105.0)))).ln_1p()
}

pub fn quantile(p: f64) -> f64 {
    Normal::standard().inverse_cdf(p.clamp(1e-300, 1.0 - f64::EPSILON))
}

pub fn draw(rng: &mut impl Rng) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}

/// Nodes and weights for the mean of a function of X, given X > `level`.
pub fn above(level: f64) -> Vec<(f64, f64)> {
    static RULE: LazyLock<Rule> = LazyLock::new(|| Rule::gauss(16));
    let (start, reach) = (level.max(-5.0), (level.max(0.0).powi(2) + 24.0).sqrt());
    // Squaring crowds the nodes towards the level, where the conditional laws built on this turn fastest.
    let nodes = RULE.on(0.0, 1.0).map(|(u, weight)| {
        let x = start + (reach - start) * u * u;
        (x, weight * u * (ln_density(x) - ln_density(level.max(0.0))).exp())
    });
    let mut nodes: Vec<(f64, f64)> = nodes.collect();
    let total: f64 = nodes.iter().map(|node| node.1).sum();
    nodes.iter_mut().for_each(|node| node.1 /= total);
    nodes
}

/// P(Y > `level`) for a standard normal Y that has correlation `rho` with the X that `given` describes.
pub fn conditional_tail(given: &[(f64, f64)], rho: f64, level: f64) -> f64 {
    let spread = (1.0 - rho * rho).max(1e-24).sqrt();
    given.iter().map(|(x, weight)| weight * tail((level - rho * x) / spread)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::PI;

    #[test]
    fn the_log_tail_is_continuous_where_its_method_changes() {
        assert!((ln_tail(30.0) - tail(30.0).ln()).abs() < 1e-10);
        assert!(ln_tail(1e4).is_finite());
    }

    #[test]
    fn the_conditional_tail_meets_sheppards_formula() {
        for rho in [-0.9, 0.0, 0.5, 0.99] {
            let exact = 0.5 + f64::asin(rho) / PI;
            assert!((conditional_tail(&above(0.0), rho, 0.0) - exact).abs() < 1e-4, "{rho}");
        }
    }
}
