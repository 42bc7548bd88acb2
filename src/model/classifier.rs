//! Perceptrons, orthants and rectangles.
//!
//! Each weight space is a bundle of *lines*. Along a line, t runs from 0 to 1, the set where the net and the
//! noiseless label disagree only grows, and E is linear in t. A perceptron's lines are the meridians from the
//! teacher, with t = θ/π. A box's lines move its last upper edge.

use crate::math::quadrature::{Rule, Scatter};
use crate::math::{angle, ln_gamma, ln_sphere_area, ln_sum, norm};
use std::f64::consts::{LN_2, PI};

/// The shape of a classifier's weight space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// A perceptron with one free weight. Its two lines are named by a sign.
    Circle,
    /// A perceptron with more. A line is named by a unit vector at right angles to the teacher.
    Sphere,
    /// Sets [0, w]. A line is named by all but the last coordinate of w.
    Orthant,
    /// Sets [a, b]. A line is named by a and all but the last coordinate of b.
    Rectangle,
}

/// A classifier whose inputs are rotationally symmetric (perceptrons) or uniform on the unit cube (boxes).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Classifier {
    /// The family.
    pub geometry: Geometry,
    /// Free weights of a perceptron, or inputs of a box.
    pub dim: usize,
    /// The chance that a perceptron's label is flipped.
    pub noise: f64,
}

impl Classifier {
    /// A perceptron with `dim` free weights. The teacher is (1, 0, …, 0).
    pub fn perceptron(dim: usize, noise: f64) -> Self {
        Self { geometry: if dim == 1 { Geometry::Circle } else { Geometry::Sphere }, dim, noise }
    }

    /// Orthants in `dim` dimensions, with every label 0.
    pub fn orthant(dim: usize) -> Self {
        Self { geometry: Geometry::Orthant, dim, noise: 0.0 }
    }

    /// Rectangles in `dim` dimensions, with every label 0.
    pub fn rectangle(dim: usize) -> Self {
        Self { geometry: Geometry::Rectangle, dim, noise: 0.0 }
    }

    /// Whether the weights lie on a sphere.
    pub fn is_perceptron(&self) -> bool {
        matches!(self.geometry, Geometry::Circle | Geometry::Sphere)
    }

    /// The dimension of the weight space.
    pub fn free_weights(&self) -> usize {
        if self.geometry == Geometry::Rectangle { 2 * self.dim } else { self.dim }
    }

    /// How many numbers give a weight. This is the VC dimension too.
    pub fn coordinates(&self) -> usize {
        self.free_weights() + usize::from(self.is_perceptron())
    }

    /// How many numbers name a line.
    pub(crate) fn line_len(&self) -> usize {
        self.coordinates() - 1
    }

    /// A box's lower edge on one axis, from its weight or its line.
    pub(crate) fn lower_edge<T: Copy + Default>(&self, w: &[T], axis: usize) -> T {
        if self.geometry == Geometry::Rectangle { w[axis] } else { T::default() }
    }

    /// Where a box's upper edges start in its weight or its line.
    pub(crate) fn upper_edges(&self) -> usize {
        self.free_weights() - self.dim
    }

    /// A box's length along one axis.
    pub(crate) fn side(&self, w: &[f64], axis: usize) -> f64 {
        (w[self.upper_edges() + axis] - self.lower_edge(w, axis)).max(0.0)
    }

    /// `(offset, slope)` such that E = max(0, offset + slope · t) along a line.
    pub(crate) fn error_along(&self, line: &[f64]) -> (f64, f64) {
        if self.is_perceptron() {
            return (self.noise, 1.0 - 2.0 * self.noise);
        }
        let section: f64 = (0..self.dim - 1).map(|axis| self.side(line, axis)).product();
        (-section * self.lower_edge(line, self.dim - 1), section)
    }

    /// Turns uniform numbers into a box's edges on its first `axes`, and returns the volume that it stands for.
    ///
    /// In many dimensions nearly every box is almost empty, so long sides are drawn more often and count for less.
    pub(crate) fn favour_long_sides(&self, edges: &mut [f64], axes: usize) -> f64 {
        let (power, mut volume) = ((axes * self.free_weights() / self.dim) as f64, 1.0);
        for axis in 0..axes {
            let share = edges[self.upper_edges() + axis].max(1e-12);
            let length = if power == 1.0 { share } else { share.powf(power.recip()) };
            volume *= length / (power * share);
            if self.geometry == Geometry::Rectangle {
                edges[axis] *= 1.0 - length;
                volume *= 1.0 - length;
            }
            edges[self.upper_edges() + axis] = self.lower_edge(edges, axis) + length;
        }
        if self.geometry == Geometry::Rectangle && axes < self.dim {
            // The lower edge on the axis that a line runs along.
            volume *= 2.0 * edges[axes];
            edges[axes] *= edges[axes];
        }
        volume
    }

    /// Point `index` of an even scatter of weights, and the volume of all that it stands for.
    pub(crate) fn scattered(&self, scatter: &Scatter, index: usize) -> (Vec<f64>, f64) {
        if self.is_perceptron() {
            let sign = if index.is_multiple_of(2) { 1.0 } else { -1.0 };
            return (scatter.direction(index / 2).iter().map(|w| sign * w).collect(), self.ln_volume().exp());
        }
        let mut w = scatter.uniform(index);
        let volume = self.favour_long_sides(&mut w, self.dim);
        (w, volume)
    }

    /// The weight at `t` on a line.
    pub(crate) fn weight(&self, line: &[f64], t: f64) -> Vec<f64> {
        if self.is_perceptron() {
            let (sin, cos) = (PI * t).sin_cos();
            std::iter::once(cos).chain(line.iter().map(|u| sin * u)).collect()
        } else {
            line.iter().copied().chain([t]).collect()
        }
    }

    /// The line through a weight, and its place on it.
    pub(crate) fn locate(&self, w: &[f64]) -> (Vec<f64>, f64) {
        if !self.is_perceptron() {
            return (w[..w.len() - 1].to_vec(), w[w.len() - 1]);
        }
        let sin = norm(&w[1..]);
        let line = (0..self.dim).map(|axis| if sin > 0.0 { w[1 + axis] / sin } else { f64::from(axis == 0) });
        (line.collect(), sin.atan2(w[0]) / PI)
    }

    /// E(w).
    pub fn error(&self, w: &[f64]) -> f64 {
        if self.is_perceptron() {
            self.noise + (1.0 - 2.0 * self.noise) * norm(&w[1..]).atan2(w[0]) / PI
        } else {
            (0..self.dim).map(|axis| self.side(w, axis)).product()
        }
    }

    /// R(w, v).
    pub fn covariance(&self, w: &[f64], v: &[f64]) -> f64 {
        let (first, second) = (self.error(w), self.error(v));
        let both_wrong = if self.is_perceptron() {
            (first + second - angle(w, v) / PI) / 2.0
        } else {
            let upper = self.upper_edges();
            let overlap = |j: usize| w[upper + j].min(v[upper + j]) - self.lower_edge(w, j).max(self.lower_edge(v, j));
            (0..self.dim).map(|axis| overlap(axis).max(0.0)).product()
        };
        both_wrong - first * second
    }

    /// The least and the greatest E(w) among weights whose σ clears the question's floor.
    pub(crate) fn error_range(&self, question: &crate::Question) -> (f64, f64) {
        let least = question.error_range().0.max(self.noise);
        (least, 1.0 - least)
    }

    /// ln of the volume of weights per unit of E, at E = `error`.
    pub fn ln_volume_density(&self, error: f64) -> f64 {
        let (d, depth) = (self.dim as f64, -error.ln());
        match self.geometry {
            Geometry::Circle | Geometry::Sphere => {
                let range = 1.0 - 2.0 * self.noise;
                let sin = (PI * (error - self.noise) / range).sin().max(f64::MIN_POSITIVE);
                ln_sphere_area(self.dim - 1) + (PI / range).ln() + (d - 1.0) * sin.ln()
            }
            Geometry::Orthant => (d - 1.0) * depth.ln() - ln_gamma(d),
            // −ln of a random interval's length is the sum of two exponentials, with rates 1 and 2.
            Geometry::Rectangle => {
                static RULE: std::sync::LazyLock<Rule> = std::sync::LazyLock::new(|| Rule::gauss(64));
                let term = |(s, weight): (f64, f64)| weight.ln() + (d - 1.0) * (s * (1.0 - s)).ln() - s * depth;
                (2.0 * d - 1.0) * depth.ln() - 2.0 * ln_gamma(d) + ln_sum(RULE.on(0.0, 1.0).map(term))
            }
        }
    }

    /// ln of the volume of the whole weight space.
    pub fn ln_volume(&self) -> f64 {
        match self.geometry {
            Geometry::Circle | Geometry::Sphere => ln_sphere_area(self.dim),
            Geometry::Orthant => 0.0,
            Geometry::Rectangle => -(self.dim as f64) * LN_2,
        }
    }
}
