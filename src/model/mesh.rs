//! Finite sets of weights, each standing for a cell of the weight space.

use super::{Classifier, Geometry};
use crate::math::quadrature::Scatter;
use crate::math::{ln_sphere_area, unravel};
use std::f64::consts::PI;

/// A finite set of weights, in row-major order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Mesh {
    /// Every combination of one value from each axis.
    Product {
        /// The ascending values on each axis.
        axes: Vec<Vec<f64>>,
        /// Whether the axes are a rectangle's lower corner and then its upper one, which must not cross.
        corners: bool,
    },
    /// A perceptron's meridians, each from the teacher to its opposite.
    Meridians {
        /// The perceptron's free weights.
        dim: usize,
        /// Half the number of meridians. Meridian `half + i` holds the antipodes of meridian `i`.
        half: usize,
        /// Steps along a meridian, which has one more point.
        steps: usize,
        /// Where the meridians point, if `dim` is above 2.
        directions: Scatter,
    },
    /// Weights with no pattern.
    Listed {
        /// The weights.
        weights: Vec<Vec<f64>>,
        /// The volume that each stands for.
        volumes: Vec<f64>,
    },
}

impl Mesh {
    /// `points` equally spaced values on each of `dim` axes, ends included.
    pub fn cube(low: f64, high: f64, points: usize, dim: usize) -> Self {
        let axis = (0..points).map(|j| low + (high - low) * (j as f64 / (points - 1) as f64)).collect();
        Self::Product { axes: vec![axis; dim], corners: false }
    }

    /// A classifier's mesh for `grid = side`. It holds the mesh of every divisor of `side`.
    pub fn of_classifier(model: &Classifier, side: usize) -> Self {
        if model.is_perceptron() {
            // Meridians share their ends, so `side` steps would leave the sphere short of side^dim weights.
            let steps = if model.dim == 1 { side } else { 5 * side / [4, 1, 2, 1][side % 4] };
            let meridians = side.pow(model.dim as u32 - 1);
            return Self::meridians(
                model.dim,
                if meridians.is_multiple_of(2) { meridians / 2 } else { meridians },
                steps,
            );
        }
        let axis: Vec<f64> = (0..=side).map(|j| j as f64 / side as f64).collect();
        Self::Product { axes: vec![axis; model.free_weights()], corners: model.geometry == Geometry::Rectangle }
    }

    pub(crate) fn meridians(dim: usize, half: usize, steps: usize) -> Self {
        Self::Meridians { dim, half, steps, directions: Scatter::new(dim) }
    }

    /// The length of each axis.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Product { axes, .. } => axes.iter().map(Vec::len).collect(),
            Self::Meridians { half, steps, .. } => vec![2 * half, steps + 1],
            Self::Listed { weights, .. } => vec![weights.len()],
        }
    }

    /// The number of cells.
    pub fn cells(&self) -> usize {
        self.shape().iter().product()
    }

    /// The unit vector, at right angles to the teacher, that a meridian sets out along.
    pub(crate) fn direction(&self, meridian: usize) -> Vec<f64> {
        let Self::Meridians { dim, half, directions, .. } = self else { return Vec::new() };
        let (index, sign) = (meridian % half, if meridian < *half { 1.0 } else { -1.0 });
        let azimuth = PI * (index as f64 / *half as f64);
        let direction = match dim {
            1 => vec![1.0],
            2 => vec![azimuth.cos(), azimuth.sin()],
            _ => directions.direction(index),
        };
        direction.into_iter().map(|u| sign * u).collect()
    }

    /// The weight of a cell.
    pub fn weight(&self, cell: usize) -> Vec<f64> {
        match self {
            Self::Product { axes, .. } => {
                unravel(cell, &self.shape()).iter().zip(axes).map(|(&j, axis)| axis[j]).collect()
            }
            Self::Meridians { dim, steps, .. } => {
                let t = (cell % (steps + 1)) as f64 / *steps as f64;
                Classifier::perceptron(*dim, 0.0).weight(&self.direction(cell / (steps + 1)), t)
            }
            Self::Listed { weights, .. } => weights[cell].clone(),
        }
    }

    /// Every weight.
    pub fn weights(&self) -> Vec<Vec<f64>> {
        (0..self.cells()).map(|cell| self.weight(cell)).collect()
    }

    /// The volume of every cell, by the trapezoid rule.
    pub fn volumes(&self) -> Vec<f64> {
        match self {
            Self::Product { axes, corners } => {
                let extend = |outer: Vec<f64>, axis: &Vec<f64>| {
                    outer
                        .iter()
                        .flat_map(|volume| (0..axis.len()).map(move |j| volume * cell_length(axis, j)))
                        .collect()
                };
                let mut volumes = axes.iter().fold(vec![1.0], extend);
                if *corners {
                    for (cell, volume) in volumes.iter_mut().enumerate() {
                        let w = self.weight(cell);
                        let (lower, upper) = w.split_at(w.len() / 2);
                        *volume *= lower
                            .iter()
                            .zip(upper)
                            .map(|(a, b)| f64::from(a < b) + f64::from(a == b) / 2.0)
                            .product::<f64>();
                    }
                }
                volumes
            }
            Self::Meridians { dim, half, steps, .. } => {
                let step = ln_sphere_area(dim - 1).exp() / (2 * half) as f64 * PI / *steps as f64;
                let along = (0..=*steps).map(|j| {
                    let share = if j == 0 || j == *steps { 0.5 } else { 1.0 };
                    share * step * (PI * j as f64 / *steps as f64).sin().powi(*dim as i32 - 1)
                });
                along.collect::<Vec<f64>>().repeat(2 * half)
            }
            Self::Listed { volumes, .. } => volumes.clone(),
        }
    }
}

/// The stretch of an axis that is nearer to point `j` than to any other.
fn cell_length(axis: &[f64], j: usize) -> f64 {
    (axis[(j + 1).min(axis.len() - 1)] - axis[j.saturating_sub(1)]) / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_fill_the_weight_space() {
        let models = [1, 2, 3]
            .map(|dim| [Classifier::perceptron(dim, 0.0), Classifier::orthant(dim), Classifier::rectangle(dim.min(2))]);
        for model in models.concat() {
            let total: f64 = Mesh::of_classifier(&model, 16).volumes().iter().sum();
            assert!((total / model.ln_volume().exp() - 1.0).abs() < 3e-3, "{model:?}: {total}");
        }
    }

    #[test]
    fn a_sphere_has_at_least_the_weights_asked_for() {
        for (dim, side) in [(1, 7), (2, 4), (2, 64), (2, 7), (3, 8)] {
            let shape = Mesh::of_classifier(&Classifier::perceptron(dim, 0.0), side).shape();
            assert!(shape[0] * (shape[1] - 2) + 2 >= side.pow(dim as u32));
        }
    }
}
