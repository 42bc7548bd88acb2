//! Gauss rules, and evenly spread points for the dimensions that they cannot reach.

use super::{normal, normalized};
use gauss_quad::GaussLegendre;
use std::num::NonZeroUsize;

/// A Gauss–Legendre rule.
#[derive(Clone, Debug)]
pub struct Rule(Vec<(f64, f64)>);

impl Rule {
    pub fn gauss(nodes: usize) -> Self {
        let nodes = NonZeroUsize::new(nodes).unwrap_or(NonZeroUsize::MIN);
        Self(GaussLegendre::new(nodes).as_node_weight_pairs().to_vec())
    }

    /// Nodes and weights on an interval.
    pub fn on(&self, low: f64, high: f64) -> impl Iterator<Item = (f64, f64)> + '_ {
        let (middle, half) = ((low + high) / 2.0, (high - low) / 2.0);
        self.0.iter().map(move |(x, weight)| (middle + half * x, half * weight))
    }

    /// The same, on each of `panels` equal parts of the interval.
    pub fn panels(&self, low: f64, high: f64, panels: usize) -> impl Iterator<Item = (f64, f64)> + '_ {
        let width = (high - low) / panels as f64;
        (0..panels).flat_map(move |panel| self.on(low + width * panel as f64, low + width * (panel + 1) as f64))
    }
}

/// A Kronecker sequence: every prefix of it is spread evenly over the unit cube.
#[derive(Clone, Debug)]
pub struct Scatter {
    steps: Vec<f64>,
}

impl Scatter {
    pub fn new(dim: usize) -> Self {
        let steps = if dim <= 4 {
            // Powers of the generalized golden ratio are best in few dimensions, but too alike in many.
            let ratio = (0..60).fold(1.5, |x: f64, _| (1.0 + x).powf(1.0 / (dim as f64 + 1.0)));
            (1..=dim).map(|power| ratio.powi(-(power as i32))).collect()
        } else {
            let primes = (2u32..).filter(|n| (2..).take_while(|d| d * d <= *n).all(|d| n % d != 0));
            primes.take(dim).map(|prime| f64::from(prime).sqrt().fract()).collect()
        };
        Self { steps }
    }

    pub fn uniform(&self, index: usize) -> Vec<f64> {
        self.steps.iter().map(|step| (0.5 + (index + 1) as f64 * step).fract()).collect()
    }

    pub fn normal(&self, index: usize) -> Vec<f64> {
        self.uniform(index).into_iter().map(normal::quantile).collect()
    }

    /// A point of the unit sphere in as many coordinates.
    pub fn direction(&self, index: usize) -> Vec<f64> {
        normalized(self.normal(index))
    }
}
