//! Smooth nets under squared loss, and perceptrons on tables, which are units with a step for an activation.

use super::activation::Mixture;
use super::points::MOST_UNITS;
use super::whitening::{FineRows, Whitening};
use super::{Activation, Mesh, Points, Shape, Sloped};
use crate::error::{Result, refuse};
use crate::math::lanes::{Column, column};
use crate::math::quadrature::Scatter;
use crate::math::{dot, ln_sphere_area, moved, norm, normal, normalized, to_f32, unravel};
use std::sync::OnceLock;

/// Where a net's weights lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// Every weight is between these two values.
    Box(f64, f64),
    /// The weights form a unit vector.
    Sphere,
}

/// How closely E(w) and σ(w) are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Enough to steer a search.
    Rough,
    /// Enough to report.
    Full,
}

/// Where a net's examples come from.
#[derive(Debug)]
pub(crate) enum Labels {
    /// Standard normal inputs, labelled by a net of this shape, plus normal noise.
    Teacher { shape: Shape, weights: Vec<f64>, noise: f64 },
    /// The rows of a table.
    Table(Points),
}

/// A net with its population.
#[derive(Debug)]
pub struct Net {
    /// The architecture.
    pub shape: Shape,
    /// The weight space.
    pub space: Space,
    pub(crate) labels: Labels,
    whitening: Option<Whitening>,
    /// By precision, as are the next two.
    mixtures: [Mixture; 2],
    teacher_power: [OnceLock<f64>; 2],
    sigma_rules: [OnceLock<Points>; 2],
    covariance_rule: OnceLock<Vec<(Vec<f64>, f64, f64)>>,
}

impl Net {
    /// The most weights of a net.
    pub const MOST_WEIGHTS: usize = 256;

    fn new(shape: Shape, space: Space, labels: Labels, whitening: Option<Whitening>) -> Result<Self> {
        if shape.inputs == 0 || shape.units == 0 || shape.units > MOST_UNITS || shape.weights() > Self::MOST_WEIGHTS {
            refuse!(
                "a net needs from 1 to {} weights and at most {MOST_UNITS} units, and this one has {} and {}",
                Self::MOST_WEIGHTS,
                shape.weights(),
                shape.units
            );
        }
        let mixtures = [4, 12].map(|terms| Mixture::new(shape.activation, terms));
        let (teacher_power, sigma_rules, covariance_rule) = Default::default();
        Ok(Self { shape, space, labels, whitening, mixtures, teacher_power, sigma_rules, covariance_rule })
    }

    /// A net on standard normal inputs, labelled by `teacher` plus normal noise with this standard deviation.
    ///
    /// The teacher's weights are laid out as the net's are, though it may have another number of units.
    pub fn with_teacher(shape: Shape, range: [f64; 2], teacher: Vec<f64>, noise: f64) -> Result<Self> {
        let teacher_shape =
            Shape { units: teacher.len() / (shape.inputs + usize::from(shape.layered)).max(1), ..shape };
        if teacher_shape.weights() != teacher.len() || !(1..=MOST_UNITS).contains(&teacher_shape.units) {
            refuse!("the teacher must have from 1 to {MOST_UNITS} whole units, and it has {} weights", teacher.len());
        }
        Self::new(
            shape,
            Space::Box(range[0], range[1]),
            Labels::Teacher { shape: teacher_shape, weights: teacher, noise },
            None,
        )
    }

    /// A smooth net on a table's columns, each scaled to unit spread, and centred if the net has a bias.
    ///
    /// `hidden` is the number of hidden units, or `None` for a single unit.
    pub fn on_table(
        activation: Activation,
        hidden: Option<usize>,
        range: [f64; 2],
        inputs: Vec<Vec<f64>>,
        labels: &[f64],
        bias: bool,
    ) -> Result<Self> {
        let mut inputs: Vec<Column> =
            inputs.into_iter().map(|input| super::whitening::standardized(&input, bias)).collect();
        inputs.extend(bias.then(|| column(labels.iter().map(|_| 1.0))));
        let shape = Shape { activation, inputs: inputs.len(), units: hidden.unwrap_or(1), layered: hidden.is_some() };
        let table = Points::counted(inputs, column(labels.iter().map(|&label| label as f32)), labels.len());
        Self::new(shape, Space::Box(range[0], range[1]), Labels::Table(table), None)
    }

    /// A perceptron on a table's columns. `classes` says which rows belong on the positive side.
    pub fn perceptron_on_table(inputs: Vec<Vec<f64>>, classes: &[bool], bias: bool) -> Result<Self> {
        if inputs.len() >= Self::MOST_WEIGHTS {
            refuse!("a perceptron takes at most {} inputs, and the table has {}", Self::MOST_WEIGHTS - 1, inputs.len());
        }
        let (whitening, signed) = Whitening::of(inputs, classes, bias)?;
        let shape = Shape { activation: Activation::Step, inputs: signed.len(), units: 1, layered: false };
        let table = Points::counted(signed, column(classes.iter().map(|_| 1.0)), classes.len());
        Self::new(shape, Space::Sphere, Labels::Table(table), Some(whitening))
    }

    pub(crate) fn table(&self) -> Option<&Points> {
        if let Labels::Table(table) = &self.labels { Some(table) } else { None }
    }

    pub(crate) fn fine_rows(&self) -> Option<&FineRows> {
        self.whitening.as_ref()?.fine.as_ref()
    }

    /// The standard deviation of the label noise.
    pub fn noise(&self) -> f64 {
        if let Labels::Teacher { noise, .. } = self.labels { noise } else { 0.0 }
    }

    /// Whether some weight in the box has no loss at all.
    pub(crate) fn fits_exactly(&self) -> bool {
        let (Labels::Teacher { shape, weights, noise }, Space::Box(low, high)) = (&self.labels, self.space) else {
            return false;
        };
        *noise == 0.0 && shape.units <= self.shape.units && weights.iter().all(|w| (low..=high).contains(w))
    }

    /// A weight as the user's own columns would need it.
    pub(crate) fn reported(&self, w: &[f64]) -> Vec<f64> {
        self.whitening.as_ref().map_or_else(|| w.to_vec(), |whitening| whitening.undo(w))
    }

    /// `count` evenly scattered weights. In a box, every other one is a vertex, where Z is often largest.
    pub(crate) fn scattered(&self, count: usize) -> Mesh {
        let dim = self.shape.weights();
        let scatter = Scatter::new(dim);
        let cell = |index: usize| match self.space {
            Space::Sphere => {
                let turn = std::f64::consts::TAU * (index / 2) as f64 / count as f64;
                let direction = if dim == 2 { vec![turn.cos(), turn.sin()] } else { scatter.direction(index / 2) };
                let sign = if index.is_multiple_of(2) { 1.0 } else { -1.0 };
                (direction.iter().map(|w| sign * w).collect(), ln_sphere_area(dim - 1).exp() / count as f64)
            }
            Space::Box(low, high) => {
                let inside = index.is_multiple_of(2);
                let place = |u: f64| low + (high - low) * if inside { u } else { u.round() };
                let volume = (high - low).powi(dim as i32) / (count / 2) as f64;
                (
                    scatter.uniform(index / 2).into_iter().map(place).collect::<Vec<f64>>(),
                    if inside { volume } else { 0.0 },
                )
            }
        };
        let (weights, volumes) = (0..count).map(cell).unzip();
        Mesh::Listed { weights, volumes }
    }

    /// E(w) and σ(w).
    pub fn moments(&self, w: &[f64]) -> (f64, f64) {
        (self.error(w, Precision::Full, false).value, self.sigma(w, Precision::Full, false).value)
    }

    /// E(w), with its gradient if asked.
    pub fn error(&self, w: &[f64], precision: Precision, with_slope: bool) -> Sloped {
        let (shape, teacher, noise) = match &self.labels {
            Labels::Teacher { shape, weights, noise } => (shape, weights, noise),
            Labels::Table(table) => {
                let sum = table.power_sum::<2>(&self.shape, &to_f32(w), with_slope);
                return Sloped::default().mixed(0.0, &sum, 1.0 / table.len as f64);
            }
        };
        let mixture = &self.mixtures[precision as usize];
        let power = *self.teacher_power[precision as usize].get_or_init(|| {
            let pair = |(u, a): (&[f64], f64), (v, b): (&[f64], f64)| {
                a * b * mixture.overlap(dot(u, u), dot(v, v), dot(u, v)).value
            };
            shape.split(teacher).map(|first| shape.split(teacher).map(|second| pair(first, second)).sum::<f64>()).sum()
        });
        let (inputs, units) = (self.shape.inputs, self.shape.units);
        let mut error = Sloped { value: power + noise * noise, slope: vec![0.0; w.len()] };
        for (unit, (u, a)) in self.shape.split(w).enumerate() {
            let own = self
                .shape
                .split(w)
                .enumerate()
                .skip(unit)
                .map(|(other, v)| (Some(other), v, if other == unit { 1.0 } else { 2.0 }));
            for (other, (v, b), factor) in own.chain(shape.split(teacher).map(|v| (None, v, -2.0))) {
                let overlap = mixture.overlap(dot(u, u), dot(v, v), dot(u, v));
                error.value += factor * a * b * overlap.value;
                let ends = [(Some(unit), u, v, overlap.by_first, b), (other, v, u, overlap.by_second, a)];
                for (end, mine, theirs, by_square, their_gain) in ends {
                    let Some(end) = end else { continue };
                    for axis in 0..inputs {
                        error.slope[end * inputs + axis] +=
                            factor * a * b * (overlap.by_product * theirs[axis] + 2.0 * by_square * mine[axis]);
                    }
                    if self.shape.layered {
                        error.slope[units * inputs + end] += factor * their_gain * overlap.value;
                    }
                }
            }
        }
        error.value = error.value.max(0.0);
        error
    }

    /// σ(w), with its gradient if asked.
    pub fn sigma(&self, w: &[f64], precision: Precision, with_slope: bool) -> Sloped {
        let plane = self.plane(w);
        let (shape, at) = plane.as_ref().map_or((self.shape, w.to_vec()), |axes| {
            (Shape { inputs: 2, ..self.shape }, axes.iter().map(|axis| dot(axis, w)).collect())
        });
        let (rule, mass) = match self.table() {
            Some(table) => (table, table.len as f64),
            None => {
                let precision = if shape.inputs <= 2 { Precision::Full } else { precision };
                let points = if precision == Precision::Full { 1 << 17 } else { 1 << 12 };
                let build = || Points::from_rows(&self.rule(shape.inputs, 6.5, self.rule_step(0.75), points));
                (self.sigma_rules[precision as usize].get_or_init(build), 1.0)
            }
        };
        let at = to_f32(&at);
        let (square, fourth) =
            (rule.power_sum::<2>(&shape, &at, with_slope), rule.power_sum::<4>(&shape, &at, with_slope));
        let (mean, noise) = (square.value / mass, self.noise().powi(2));
        let sigma = (fourth.value / mass - mean * mean + 4.0 * noise * mean + 2.0 * noise * noise).max(0.0).sqrt();
        let by_variance = 0.5 / (mass * sigma.max(1e-12));
        let mut slope = fourth.mixed(by_variance, &square, (4.0 * noise - 2.0 * mean) * by_variance).slope;
        if let (Some([along, across]), true) = (plane, with_slope) {
            slope = along.iter().zip(&across).map(|(along, across)| slope[0] * along + slope[1] * across).collect();
        }
        Sloped { value: sigma, slope }
    }

    /// For a single unit with more than two inputs, axes of the plane through it and its teacher, the teacher's
    /// first. The loss depends on the input within that plane alone.
    pub(crate) fn plane(&self, w: &[f64]) -> Option<[Vec<f64>; 2]> {
        let Labels::Teacher { weights: teacher, .. } = &self.labels else { return None };
        (!self.shape.layered && self.shape.inputs > 2).then(|| {
            let along = normalized(teacher.clone());
            let across = moved(w, -dot(w, &along), &along);
            let across = if norm(&across) > 1e-9 { normalized(across) } else { vec![0.0; w.len()] };
            [along, across]
        })
    }

    /// The spacing of a trapezoid rule that resolves the steepest unit. Its error is about e^(−π²/`coarseness`).
    pub(crate) fn rule_step(&self, coarseness: f64) -> f64 {
        let (Labels::Teacher { shape, weights, .. }, Space::Box(low, high)) = (&self.labels, self.space) else {
            return 1.0;
        };
        let teacher = shape.split(weights).map(|(u, _)| norm(u)).fold(0.0, f64::max);
        let steepest = teacher.max(low.abs().max(high.abs()) * (self.shape.inputs as f64).sqrt());
        coarseness * (1.0 / steepest).clamp(if self.shape.inputs == 1 { 0.002 } else { 0.07 }, 0.4)
    }

    /// `(input, noiseless label, mass)` nodes for standard normal inputs: a trapezoid rule out to `radius` in
    /// one or two dimensions, else `points` scattered ones. With fewer `inputs` than the net's, see [`Net::plane`].
    pub(crate) fn rule(&self, inputs: usize, radius: f64, step: f64, points: usize) -> Vec<(Vec<f64>, f64, f64)> {
        let Labels::Teacher { shape, weights, .. } = &self.labels else { return Vec::new() };
        let label = |x: &[f64]| {
            if inputs < shape.inputs { shape.activation.at(norm(weights) * x[0]) } else { shape.output(weights, x) }
        };
        // Tilted off the axes, so that no row of nodes lies along the edge of a steep unit at a round angle.
        let (sin, cos) = 0.5f64.sin_cos();
        let nodes: Vec<(Vec<f64>, f64)> = if inputs <= 2 {
            let shape = vec![2 * (radius / step) as usize; inputs];
            let place = |index: usize| -> Vec<f64> {
                let x: Vec<f64> =
                    unravel(index, &shape).iter().map(|&j| step * (j as f64 + 0.5 - (shape[0] / 2) as f64)).collect();
                if inputs == 2 { vec![cos * x[0] - sin * x[1], sin * x[0] + cos * x[1]] } else { x }
            };
            let inside = (0..shape.iter().product()).map(place).filter(|x| norm(x) <= radius);
            inside.map(|x| (normal::ln_density(norm(&x)).exp(), x)).map(|(mass, x)| (x, mass)).collect()
        } else {
            let scatter = Scatter::new(inputs);
            (0..points).map(|index| (scatter.normal(index), 1.0)).collect()
        };
        let total: f64 = nodes.iter().map(|node| node.1).sum();
        nodes.into_iter().map(|(x, mass)| (label(&x), x, mass / total)).map(|(y, x, mass)| (x, y, mass)).collect()
    }

    /// A vector whose inner product with another weight's is R(w, v), on a rule that is coarser than σ's.
    pub(crate) fn features(&self, w: &[f64]) -> Vec<f64> {
        const TABLE_ROWS: usize = 4096;
        let rule = self.covariance_rule.get_or_init(|| match self.table() {
            Some(table) => {
                let (count, scatter) = (table.len.min(TABLE_ROWS), Scatter::new(1));
                let pick =
                    |i: usize| if count == table.len { i } else { (scatter.uniform(i)[0] * table.len as f64) as usize };
                (0..count).map(|i| table.row(pick(i))).map(|(x, y, _)| (x, y, 1.0 / count as f64)).collect()
            }
            None => self.rule(
                self.shape.inputs,
                5.0,
                self.rule_step(if self.shape.inputs == 1 { 0.3 } else { 1.2 })
                    .max(0.2 * (self.shape.inputs - 1) as f64),
                1024,
            ),
        });
        let residuals: Vec<(f64, f64)> =
            rule.iter().map(|(x, y, mass)| (self.shape.output(w, x) - y, mass.sqrt())).collect();
        let mean: f64 = residuals.iter().map(|(residual, root)| (residual * root).powi(2)).sum();
        let mut features: Vec<f64> =
            residuals.iter().map(|(residual, root)| root * (residual * residual - mean)).collect();
        let noise = self.noise();
        if noise > 0.0 {
            features.extend(residuals.iter().map(|(residual, root)| 2.0 * noise * root * residual));
            features.push(2f64.sqrt() * noise * noise);
        }
        features
    }

    /// R(w, v), the covariance of the two losses.
    pub fn covariance(&self, w: &[f64], v: &[f64]) -> f64 {
        let correlation = dot(&normalized(self.features(w)), &normalized(self.features(v)));
        correlation * self.moments(w).1 * self.moments(v).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMOOTH: [Activation; 4] = [Activation::Tanh, Activation::Logistic, Activation::Erf, Activation::Softplus];

    fn hidden(activation: Activation) -> Net {
        let shape = Shape { activation, inputs: 2, units: 2, layered: true };
        Net::with_teacher(shape, [-3.0, 3.0], vec![1.0, 0.5, -0.3, 2.0, 1.0, -0.7], 0.3).unwrap()
    }

    #[test]
    fn closed_form_errors_equal_direct_integration_to_a_billionth() {
        for net in SMOOTH.map(hidden) {
            let rule = net.rule(2, 8.0, 0.06, 0);
            for w in [[3.0, -3.0, 0.1, 0.2, 1.0, -2.0], [0.0, 0.0, 1.0, 0.5, 0.5, 0.5]] {
                let direct: f64 = rule.iter().map(|(x, y, mass)| mass * (net.shape.output(&w, x) - y).powi(2)).sum();
                let miss = |precision| (net.error(&w, precision, false).value - 0.09 - direct).abs();
                assert!(
                    miss(Precision::Full) < 1e-9 && miss(Precision::Rough) < 1e-4,
                    "{:?}: {:?}",
                    net.shape,
                    [Precision::Full, Precision::Rough].map(miss)
                );
            }
        }
    }

    #[test]
    fn gradients_equal_finite_differences() {
        let unit = Shape { activation: Activation::Tanh, inputs: 6, units: 1, layered: false };
        let wide = Net::with_teacher(unit, [-1.0, 1.0], vec![1.0, 0.5, 0.0, -0.2, 0.1, 0.3], 0.3).unwrap();
        for net in SMOOTH.map(hidden).into_iter().chain([wide]) {
            let w = [0.7, -1.1, 0.1, 0.9, 1.0, -0.6];
            for moment in [Net::error, Net::sigma] {
                let slope = moment(&net, &w, Precision::Full, true).slope;
                for axis in 0..6 {
                    let at = |step: f64| {
                        let mut w = w;
                        w[axis] += step;
                        moment(&net, &w, Precision::Full, false).value
                    };
                    assert!(((at(0.005) - at(-0.005)) / 0.01 - slope[axis]).abs() < 1e-3, "{:?} {axis}", net.shape);
                }
            }
        }
    }
}
