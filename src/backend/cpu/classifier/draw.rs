//! Turns random words into a training set.
//!
//! A perceptron's sample is s = −x⊥/x₀, and the net at angle θ on meridian u errs on it when cot θ < u·s. Its key
//! on the first meridian is uniform, so that is drawn first and the rest of s follows.

use super::Sample;
use crate::backend::cpu::{count_rows, fill_words};
use crate::kernel::classifier::{ClassifierJob, Draw};
use crate::math::lanes::{self, Floats, Ints, LANES, load, splat, uniform, vectorized};
use crate::model::Geometry;
use fearless_simd::prelude::*;
use std::f64::consts::PI;

/// Draws samples `first..first + len`. For a table, the one column holds how often each row was drawn.
pub fn draw(job: &ClassifierJob, draw: &Draw, first: usize, len: usize, sample: &mut Sample) {
    if let Some(rows) = job.rows() {
        sample.columns.resize(1, Vec::new());
        sample.columns[0].resize(rows.len.div_ceil(LANES), [0.0; LANES]);
        sample.len = rows.len;
        let counts = &mut sample.columns[0].as_flattened_mut()[..rows.len];
        count_rows(&job.key, draw.trial, len, bytemuck::cast_slice_mut(counts));
        vectorized!(_simd => counts.iter_mut().for_each(|count| *count = count.to_bits() as i32 as f32));
        return;
    }
    sample.columns.resize(job.lanes(), Vec::new());
    sample.len = len;
    fill_words(&job.key, draw.trial, first, len, &mut sample.columns);
    vectorized!(simd => for group in 0..len.div_ceil(LANES) {
        let index = Ints::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + (first + group * LANES) as i32;
        let wrong = index.simd_lt(draw.head.errors as i32).select(splat(simd, 1.0), splat(simd, 0.0));
        if job.model.is_perceptron() {
            perceptron(job, draw, wrong, group, sample);
        } else {
            boxes(job, draw, wrong, group, sample);
        }
    });
    let flipped = || sample.columns[job.model.dim].as_flattened()[..len].iter().filter(|&&sign| sign < 0.0).count();
    sample.base = if job.is_noisy() { flipped() as i32 } else { 0 };
}

#[inline(always)]
fn perceptron<S: Simd>(job: &ClassifierJob, draw: &Draw, wrong: Floats<S>, group: usize, sample: &mut Sample) {
    let (simd, dim, head, columns) = (wrong.simd, job.model.dim, &draw.head, &mut sample.columns);
    let (wrong, mut sign) = (wrong.simd_gt(0.0), splat(simd, 1.0));
    if job.is_noisy() {
        let chance = wrong.select(splat(simd, head.flip_wrong), splat(simd, head.flip_right));
        sign = uniform(load(simd, &columns[dim + 1][group])).simd_lt(chance).select(-sign, sign);
    }
    let mut key = uniform(load(simd, &columns[0][group]));
    if head.tilted != 0 {
        let inside = wrong ^ sign.simd_lt(0.0);
        key = inside
            .select(key * head.edge, key.mul_add(1.0 - head.edge, head.edge))
            .max(3e-8)
            .min(1.0 - f32::EPSILON / 2.0);
    }
    if dim == 1 {
        columns[0][group] = if head.mirror < 0.0 { -key + 1.0 } else { key }.to_array();
    } else {
        let (sin, cos) = lanes::sin_cos_pi(key);
        let radius = (lanes::ln(uniform(load(simd, &columns[dim][group]))) * -2.0).sqrt();
        let per_height = splat(simd, 1.0) / (radius * sin);
        columns[0][group] = (radius * cos * per_height).to_array();
        for column in &mut columns[1..dim] {
            column[group] = (lanes::gaussian(load(simd, &column[group])) * per_height).to_array();
        }
        if head.tilted != 0 {
            let mut along = splat(simd, 0.0);
            for (column, &normal) in columns[..dim].iter().zip(&draw.anchor) {
                along = load(simd, &column[group]).mul_add(normal, along);
            }
            for (column, &normal) in columns[..dim].iter_mut().zip(&draw.anchor) {
                column[group] = (along.mul_add(-2.0 * normal, load(simd, &column[group])) * head.mirror).to_array();
            }
        }
    }
    if job.is_noisy() {
        columns[dim][group] = sign.to_array();
    }
}

/// A point outside the anchor's box is inside it on the first few axes, outside on the next, and free after that.
#[inline(always)]
fn boxes<S: Simd>(job: &ClassifierJob, draw: &Draw, wrong: Floats<S>, group: usize, sample: &mut Sample) {
    let (simd, dim, head, columns) = (wrong.simd, job.model.dim, &draw.head, &mut sample.columns);
    for column in &mut columns[..dim] {
        column[group] = uniform(load(simd, &column[group])).to_array();
    }
    if head.tilted == 0 {
        return;
    }
    let pick = uniform(load(simd, &columns[dim][group])).mul_add(1.0 - head.edge, head.edge) * (-wrong + 1.0);
    let mut section = 1.0;
    for (axis, column) in columns[..dim].iter_mut().enumerate() {
        let (free, lower, length) = (load(simd, &column[group]), draw.anchor[axis], draw.anchor[dim + axis]);
        let squeezed = free * (1.0 - length);
        let outside = squeezed.simd_lt(lower).select(squeezed, squeezed + length);
        let not_inside = pick.simd_le(section).select(outside, free);
        section *= length;
        column[group] = pick.simd_le(section).select(free.mul_add(length, lower), not_inside).to_array();
    }
}

/// One sample's input and label.
pub fn example(job: &ClassifierJob, sample: &Sample, index: usize) -> (Vec<f64>, f64) {
    let at = |axis: usize| f64::from(sample.columns[axis].as_flattened()[index]);
    let label = f64::from(!job.is_noisy() || at(job.model.dim) > 0.0);
    match job.model.geometry {
        Geometry::Circle => (vec![(PI * at(0)).sin(), -(PI * at(0)).cos()], label),
        Geometry::Sphere => (std::iter::once(1.0).chain((0..job.model.dim).map(|axis| -at(axis))).collect(), label),
        Geometry::Orthant | Geometry::Rectangle => ((0..job.model.dim).map(at).collect(), 0.0),
    }
}
