//! A net's output on a weighted set of labelled points: a training set, a table or a quadrature rule.

use super::Activation;
use crate::math::lanes::{Column, Floats, LANES, column, load, splat, vectorized};
use fearless_simd::prelude::*;

/// The most hidden units of a net.
pub(crate) const MOST_UNITS: usize = 64;

/// The architecture of a net. Its weights are each unit's inputs in turn, then the output weights if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// What every unit applies.
    pub activation: Activation,
    /// Inputs to each unit.
    pub inputs: usize,
    /// The number of units.
    pub units: usize,
    /// Whether the units are a hidden layer, which a linear output sums.
    pub layered: bool,
}

impl Shape {
    /// The number of weights.
    pub fn weights(&self) -> usize {
        self.units * (self.inputs + usize::from(self.layered))
    }

    /// Each unit's input weights and output weight.
    pub(crate) fn split<'a, T: Copy + From<f32>>(&self, w: &'a [T]) -> impl Iterator<Item = (&'a [T], T)> + Clone {
        let (hidden, outputs) = w.split_at(self.units * self.inputs);
        hidden
            .chunks(self.inputs)
            .enumerate()
            .map(move |(unit, u)| (u, outputs.get(unit).copied().unwrap_or(1f32.into())))
    }

    /// η(x; w).
    pub fn output(&self, w: &[f64], x: &[f64]) -> f64 {
        self.split(w).map(|(u, a)| a * self.activation.at(crate::math::dot(u, x))).sum()
    }

    /// η(x; w) on one group of points. `seen` is told each unit's value and slope.
    #[inline(always)]
    pub(crate) fn output_lanes<S: Simd>(
        &self,
        simd: S,
        w: &[f32],
        inputs: &[Column],
        group: usize,
        mut seen: impl FnMut(usize, [[f32; LANES]; 2]),
    ) -> Floats<S> {
        let mut output = splat(simd, 0.0);
        for unit in 0..self.units {
            let mut sum = splat(simd, 0.0);
            for (input, &weight) in inputs.iter().zip(&w[unit * self.inputs..][..self.inputs]) {
                sum = load(simd, &input[group]).mul_add(weight, sum);
            }
            let (value, slope) = self.activation.lanes(sum);
            let gain = if self.layered { w[self.units * self.inputs + unit] } else { 1.0 };
            seen(unit, [value.to_array(), (slope * gain).to_array()]);
            output = value.mul_add(gain, output);
        }
        output
    }
}

/// A function's value with its gradient, which is empty where it was not asked for.
#[derive(Clone, Debug, Default)]
pub struct Sloped {
    /// The value.
    pub value: f64,
    /// The gradient in the weights.
    pub slope: Vec<f64>,
}

impl Sloped {
    /// `self · keep + other · take`.
    pub(crate) fn mixed(mut self, keep: f64, other: &Self, take: f64) -> Self {
        self.value = self.value * keep + other.value * take;
        self.slope.resize(other.slope.len(), 0.0);
        self.slope.iter_mut().zip(&other.slope).for_each(|(mine, theirs)| *mine = *mine * keep + theirs * take);
        self
    }
}

/// Labelled points. Padding has no mass.
#[derive(Clone, Debug, Default)]
pub(crate) struct Points {
    pub inputs: Vec<Column>,
    pub labels: Column,
    pub masses: Column,
    pub len: usize,
}

impl Points {
    /// Gathers `(input, label, mass)` rows.
    pub fn from_rows(rows: &[(Vec<f64>, f64, f64)]) -> Self {
        let inputs = (0..rows[0].0.len()).map(|axis| column(rows.iter().map(|row| row.0[axis] as f32))).collect();
        let (labels, masses) =
            (column(rows.iter().map(|row| row.1 as f32)), column(rows.iter().map(|row| row.2 as f32)));
        Self { inputs, labels, masses, len: rows.len() }
    }

    /// Points of mass 1.
    pub fn counted(inputs: Vec<Column>, labels: Column, len: usize) -> Self {
        Self { inputs, labels, masses: column(std::iter::repeat_n(1.0, len)), len }
    }

    pub fn row(&self, index: usize) -> (Vec<f64>, f64, f64) {
        let at = |column: &Column| f64::from(column.as_flattened()[index]);
        (self.inputs.iter().map(at).collect(), at(&self.labels), at(&self.masses))
    }

    /// Σ mass · (η − label)^POWER, for a power of 2 or 4.
    pub fn power_sum<const POWER: usize>(&self, shape: &Shape, w: &[f32], with_slope: bool) -> Sloped {
        vectorized!(simd => self.power_sum_lanes::<_, POWER>(simd, shape, w, with_slope))
    }

    #[inline(always)]
    fn power_sum_lanes<S: Simd, const POWER: usize>(
        &self,
        simd: S,
        shape: &Shape,
        w: &[f32],
        with_slope: bool,
    ) -> Sloped {
        /// Groups summed in single precision before they join the total.
        const RUN: usize = 64;
        let mut total = Sloped { value: 0.0, slope: vec![0.0; if with_slope { w.len() } else { 0 }] };
        let mut slopes = vec![splat(simd, 0.0); total.slope.len()];
        let mut units = [[[0.0; LANES]; 2]; MOST_UNITS];
        for first in (0..self.labels.len()).step_by(RUN) {
            let mut sum = splat(simd, 0.0);
            for group in first..self.labels.len().min(first + RUN) {
                let output = shape.output_lanes(
                    simd,
                    w,
                    &self.inputs,
                    group,
                    #[inline(always)]
                    |unit, seen| units[unit] = seen,
                );
                let residual = output - load(simd, &self.labels[group]);
                let pull = load(simd, &self.masses[group])
                    * if POWER == 4 { residual * residual * residual } else { residual };
                sum = pull.mul_add(residual, sum);
                for (unit, [value, slope]) in units[..if with_slope { shape.units } else { 0 }].iter().enumerate() {
                    let through = pull * load(simd, slope);
                    for (sum, input) in slopes[unit * shape.inputs..].iter_mut().zip(&self.inputs) {
                        *sum = load(simd, &input[group]).mul_add(through, *sum);
                    }
                    if let Some(sum) = slopes.get_mut(shape.units * shape.inputs + unit) {
                        *sum = load(simd, value).mul_add(pull, *sum);
                    }
                }
            }
            total.value += f64::from(sum.reduce_sum());
            for (total, sum) in total.slope.iter_mut().zip(&mut slopes) {
                *total += POWER as f64 * f64::from(sum.reduce_sum());
                *sum = splat(simd, 0.0);
            }
        }
        total
    }
}
