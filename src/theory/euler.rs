//! Integrals over a smooth net's box: the PCH integral, and the expected Euler characteristic of the exceedance set.
//!
//! By Morse theory the characteristic counts critical points above the level, with signs, on every face of the box.
//! On a face, only those count at which the field rises outwards. Each face's mean is a Kac–Rice integral.

use super::smooth::{Jet, Local};
use crate::math::quadrature::{Rule, Scatter};
use crate::math::{dot, ln_sum, normal, unravel};
use crate::model::Net;
use nalgebra::DMatrix;
use rayon::prelude::*;
use std::f64::consts::TAU;

/// The most weights for which the integrals are taken.
pub const MOST_WEIGHTS: usize = 3;
/// Scattered points for each node's conditional mean.
const DRAWS: usize = 96;

pub struct Node {
    pub weight: Vec<f64>,
    pub ln_measure: f64,
    /// The field's shape, for nodes inside the box.
    pub local: Option<Local>,
    /// The axes that are free on the node's face.
    free: usize,
    /// A triangular factor of the covariance of: the free slopes, the value, the outward slopes, the free Hessian.
    factor: Vec<Vec<f64>>,
}

/// Gram–Schmidt on the vectors, which gives a Cholesky factor even where their covariance is singular.
fn triangular(vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut rows: Vec<Vec<f64>> = Vec::new();
    for vector in vectors {
        let mut row = Vec::new();
        for (earlier, known) in vectors.iter().zip(&rows) {
            let pivot = known[row.len()];
            row.push(if pivot > 1e-9 { (dot(vector, earlier) - dot(&row, known)) / pivot } else { 0.0 });
        }
        row.push((dot(vector, vector) - dot(&row, &row)).max(0.0).sqrt());
        rows.push(row);
    }
    rows
}

/// Gauss nodes on every face of the box.
pub fn nodes(net: &Net, (low, high): (f64, f64), standardized: bool) -> Vec<Node> {
    let (dim, rule) = (net.shape.weights(), Rule::gauss(5));
    let inside = rule.panels(low, high, [40, 6, 2][dim - 1]).map(|(w, length)| (w, length, 0.0));
    let axis: Vec<(f64, f64, f64)> = inside.chain([(low, 1.0, -1.0), (high, 1.0, 1.0)]).collect();
    let node = |index: usize| {
        let places: Vec<(f64, f64, f64)> =
            unravel(index, &vec![axis.len(); dim]).into_iter().map(|j| axis[j]).collect();
        let weight: Vec<f64> = places.iter().map(|place| place.0).collect();
        let jet = Jet::at(net, &weight, standardized);
        let (free, held): (Vec<usize>, Vec<usize>) = (0..dim).partition(|&axis| places[axis].2 == 0.0);
        let mut vectors: Vec<Vec<f64>> =
            free.iter().map(|&axis| jet.gradient[axis].clone()).chain([jet.value.clone()]).collect();
        vectors
            .extend(held.iter().map(|&axis| jet.gradient[axis].iter().map(|slope| places[axis].2 * slope).collect()));
        vectors.extend(
            (0..free.len())
                .flat_map(|a| (0..=a).map(move |b| (a, b)))
                .map(|(a, b)| jet.second(free[a], free[b]).to_vec()),
        );
        let (ln_measure, local) = (places.iter().map(|place| place.1.ln()).sum(), held.is_empty().then(|| jet.local()));
        Node { weight, ln_measure, local, free: free.len(), factor: triangular(&vectors) }
    };
    (0..axis.len().pow(dim as u32)).into_par_iter().map(node).collect()
}

impl Node {
    /// ln of the clumps that PCH expects here.
    pub fn ln_intensity(&self, b: f64) -> f64 {
        let clumps = |local: &Local| Some(self.ln_measure + normal::ln_tail(b / local.sigma) - local.ln_clump_size(b)?);
        self.local.as_ref().and_then(clumps).unwrap_or(f64::NEG_INFINITY)
    }

    /// ln of the density of a critical point above b, before its sign and the outward slopes are counted.
    fn ln_critical(&self, b: f64) -> f64 {
        let ln_flat: f64 = (0..self.free).map(|axis| -(TAU.sqrt() * self.factor[axis][axis].max(1e-12)).ln()).sum();
        self.ln_measure + ln_flat + normal::ln_tail(b / self.factor[self.free][self.free].max(1e-12))
    }

    /// E\[det(−H), where the field rises outwards\], given a critical point above b. Each condition is drawn in turn.
    fn signed_share(&self, b: f64, scatter: &Scatter, first_draw: usize) -> f64 {
        let (free, held_end) = (self.free, self.weight.len() + 1);
        let draw = |index: usize| {
            let (mut innovations, mut values, mut chance) = (vec![0.0; free], Vec::new(), 1.0);
            for ((place, row), u) in self.factor.iter().enumerate().skip(free).zip(scatter.uniform(first_draw + index))
            {
                let (mean, spread) = (dot(row, &innovations), row[place].max(1e-12));
                let least = if place == free {
                    b / spread
                } else if place < held_end {
                    -mean / spread
                } else {
                    f64::NEG_INFINITY
                };
                chance *= if place == free { 1.0 } else { normal::tail(least) };
                innovations.push(if least > 30.0 {
                    least - u.ln() / least
                } else {
                    -normal::quantile(u * normal::tail(least))
                });
                values.push(mean + spread * innovations[place]);
            }
            let hessian = &values[held_end - free..];
            chance
                * DMatrix::from_fn(free, free, |a, b| -hessian[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)]).determinant()
        };
        // A vertex has no neighbours to average its error with.
        let draws = if free == 0 { 16 * DRAWS } else { DRAWS };
        (0..draws).map(draw).sum::<f64>() / draws as f64
    }
}

/// ln of the expected Euler characteristic on one side, unless it is not positive.
pub fn ln_characteristic(nodes: &[Node], b: f64) -> Option<f64> {
    let top = ln_sum(nodes.iter().map(|node| node.ln_critical(b)));
    let scatter = Scatter::new(nodes.iter().map(|node| node.factor.len() - node.free).max()?);
    let term = |(index, node): (usize, &Node)| {
        let size = (node.ln_critical(b) - top).exp();
        if size > 1e-9 { size * node.signed_share(b, &scatter, index * DRAWS) } else { 0.0 }
    };
    let total: f64 = nodes.par_iter().enumerate().map(term).collect::<Vec<f64>>().into_iter().sum();
    (total > 0.0).then(|| top + total.ln())
}
