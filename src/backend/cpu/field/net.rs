//! Draws a net's training set and sums its losses at many weights.

use crate::backend::cpu::fill_words;
use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::lanes::{self, Column, LANES, column, load, splat, vectorized};
use crate::math::matrix::Matrix;
use crate::math::to_f32;
use crate::model::{Activation, Labels, Net, Points, Shape};
use crate::rng::pick_row;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;
use std::ops::Range;

/// Groups of samples whose losses are summed before their expectation is taken off, which keeps sums small.
const BLOCK: usize = 64;
/// Weights are shared among threads in runs of at least this many losses.
const RUN: usize = 1 << 23;

pub fn draw(job: &FieldJob, net: &Net, draw: &FieldDraw, first: usize, len: usize) -> Points {
    let mut columns = vec![Column::new(); net.shape.inputs + 1];
    match &net.labels {
        _ if job.given => columns = draw.given.chunks(len).map(|values| column(values.iter().copied())).collect(),
        Labels::Table(table) => {
            let mut words = vec![0; len];
            job.key.fill(draw.trial, 0, first, &mut words);
            let picked =
                |source: &Column| column(words.iter().map(|&word| source.as_flattened()[pick_row(word, table.len)]));
            columns = table.inputs.iter().chain([&table.labels]).map(picked).collect();
        }
        Labels::Teacher { shape, weights, noise } => {
            fill_words(&job.key, draw.trial, first, len, &mut columns);
            let teacher = to_f32(weights);
            vectorized!(simd => for group in 0..len.div_ceil(LANES) {
                for column in &mut columns {
                    column[group] = lanes::gaussian(load(simd, &column[group])).to_array();
                }
                let label = shape.output_lanes(simd, &teacher, &columns, group, |_, _| ());
                let noise_lane = &mut columns[shape.inputs][group];
                *noise_lane = load(simd, noise_lane).mul_add(*noise as f32, label).to_array();
            });
        }
    }
    let labels = columns.pop().unwrap_or_default();
    Points::counted(columns, labels, len)
}

/// Σ (loss − E) at each weight.
pub fn excess_losses(shape: &Shape, set: &Points, weights: &Matrix, errors: &[f32], side: usize) -> Vec<f32> {
    let gain = match shape.activation {
        Activation::Tanh => 2.0,
        Activation::Logistic => 1.0,
        _ => f32::INFINITY,
    };
    let largest =
        |values: &[f32]| values.iter().fold(0.0, |top, value| if value.abs() > top { value.abs() } else { top });
    let exponent = || {
        gain * largest(&weights.values[..side * weights.columns])
            * set.inputs.iter().map(|x| largest(x.as_flattened())).fold(0.0, f32::max)
    };
    let separable = side > 0 && !shape.layered && shape.inputs > 1 && exponent() * ((shape.inputs - 1) as f32) < 80.0;
    let run = (RUN / set.len).max(64).next_multiple_of(if separable { 8 * side } else { 1 });
    let mut totals = vec![0.0; errors.len()];
    totals.par_chunks_mut(run).enumerate().for_each(|(index, totals)| {
        let (points, mut factors) = (index * run..index * run + totals.len(), Vec::new());
        let mut sums = vec![0.0; totals.len()];
        for first in (0..set.labels.len()).step_by(BLOCK) {
            let block = first..set.labels.len().min(first + BLOCK);
            let samples = (set.len.min(block.end * LANES) - first * LANES) as f32;
            if separable {
                factors.resize(side * block.len().next_multiple_of(2), [0.0; LANES]);
                vectorized!(simd => sum_separably(simd, gain, set, block, weights, points.start, &mut factors, &mut sums));
            } else {
                vectorized!(simd => sum_directly(simd, shape, set, block, weights, points.start, &mut sums));
            }
            for ((total, sum), error) in totals.iter_mut().zip(&sums).zip(&errors[points.clone()]) {
                *total += sum - samples * error;
            }
        }
    });
    totals
}

#[inline(always)]
fn sum_directly<S: Simd>(
    simd: S,
    shape: &Shape,
    set: &Points,
    block: Range<usize>,
    weights: &Matrix,
    first: usize,
    sums: &mut [f32],
) {
    let (mut outputs, mut inputs) = ([[0.0; LANES]; BLOCK], [[0.0; LANES]; BLOCK]);
    let (outputs, inputs) = (&mut outputs[..block.len()], &mut inputs[..block.len()]);
    for (point, total) in (first..).zip(sums) {
        outputs.copy_from_slice(&set.labels[block.clone()]);
        for (unit, gain) in shape.split(weights.row(point)) {
            inputs.fill([0.0; LANES]);
            for (column, &weight) in set.inputs.iter().zip(unit) {
                for (sum, x) in inputs.iter_mut().zip(&column[block.clone()]) {
                    *sum = load(simd, x).mul_add(weight, load(simd, sum)).to_array();
                }
            }
            for (residual, input) in outputs.iter_mut().zip(&*inputs) {
                *residual = shape.activation.lanes(load(simd, input)).0.mul_add(-gain, load(simd, residual)).to_array();
            }
        }
        let mut sum = splat(simd, 0.0);
        for (residual, mass) in outputs.iter().zip(&set.masses[block.clone()]) {
            sum += load(simd, residual) * load(simd, residual) * load(simd, mass);
        }
        *total = sum.reduce_sum();
    }
}

/// For tanh and the logistic, f(a + b) = c + g/(1 + e^(−ga) e^(−gb)), and on a grid both factors are shared by
/// whole rows and columns. That leaves one division for each loss.
#[inline(always)]
#[expect(clippy::too_many_arguments)]
fn sum_separably<S: Simd>(
    simd: S,
    gain: f32,
    set: &Points,
    block: Range<usize>,
    weights: &Matrix,
    first: usize,
    factors: &mut [[f32; LANES]],
    sums: &mut [f32],
) {
    // The inner loop takes two groups at a time.
    let (last, groups) = (set.inputs.len() - 1, block.len().next_multiple_of(2));
    let side = factors.len() / groups;
    for (point, factors) in factors.chunks_mut(groups).enumerate() {
        for (factor, x) in factors.iter_mut().zip(&set.inputs[last][block.clone()]) {
            *factor = lanes::exp(load(simd, x) * (-gain * weights.row(point)[last])).to_array();
        }
    }
    // Padding gets a factor of 0 and a target of 1, and so no loss.
    let (mut shared, mut targets) = ([[0.0; LANES]; BLOCK], [[1.0; LANES]; BLOCK]);
    for (target, group) in targets.iter_mut().zip(block.clone()) {
        let label = (load(simd, &set.labels[group]) + (gain - 1.0)) / gain;
        *target = load(simd, &set.masses[group]).simd_gt(0.0).select(label, splat(simd, 1.0)).to_array();
    }
    for (row, sums) in sums.chunks_mut(side).enumerate() {
        for (shared, group) in shared.iter_mut().zip(block.clone()) {
            let mut sum = splat(simd, 0.0);
            for (column, &weight) in set.inputs[..last].iter().zip(weights.row(first + row * side)) {
                sum = load(simd, &column[group]).mul_add(-gain * weight, sum);
            }
            *shared = (lanes::exp(sum) * load(simd, &set.masses[group])).to_array();
        }
        let [shared, targets] = [&shared, &targets].map(|groups| groups.as_flattened().as_chunks::<16>().0);
        for (total, factors) in sums.iter_mut().zip(factors.chunks(groups)) {
            let (mut sum, mut other) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
            for ((&factor, &shared), &target) in factors.as_flattened().as_chunks().0.iter().zip(shared).zip(targets) {
                let divisor = f32x16::load_array(simd, factor).mul_add(f32x16::load_array(simd, shared), 1.0);
                let residual = f32x16::splat(simd, 1.0) / divisor - f32x16::load_array(simd, target);
                (sum, other) = (other, residual.mul_add(residual, sum));
            }
            *total = gain * gain * (sum + other).reduce_sum();
        }
    }
}
