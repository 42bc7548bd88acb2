//! Polynomial interpolation from Chebyshev points.

use std::f64::consts::PI;

/// `count` Chebyshev points from `low` to `high`, ends included.
pub fn nodes(low: f64, high: f64, count: usize) -> Vec<f64> {
    (0..count).map(|j| (low + high - (high - low) * (PI * j as f64 / (count - 1) as f64).cos()) / 2.0).collect()
}

/// The weights that take values at `nodes` to the interpolant's value at `x`, by the barycentric formula.
pub fn weights(nodes: &[f64], x: f64) -> Vec<f64> {
    if let Some(hit) = nodes.iter().position(|node| (node - x).abs() < 1e-13) {
        return (0..nodes.len()).map(|j| f64::from(j == hit)).collect();
    }
    let term = |(j, node): (usize, &f64)| {
        let end = if j == 0 || j == nodes.len() - 1 { 0.5 } else { 1.0 };
        (if j % 2 == 0 { end } else { -end }) / (x - node)
    };
    let terms: Vec<f64> = nodes.iter().enumerate().map(term).collect();
    let total: f64 = terms.iter().sum();
    terms.into_iter().map(|term| term / total).collect()
}
