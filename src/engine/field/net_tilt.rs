//! Exponential tilts of a unit's loss at finite n.
//!
//! With residual r(x) and noise ε of variance s², the loss is (r − ε)². Tilting it by θ leaves ε normal given x, and
//! gives x the density e^(θ′r²) times the normal one, for θ′ = θ/(1 − 2θs²). That is drawn by rejection.

use super::tilt::Component;
use crate::case::Case;
use crate::engine::mixture::likeliest;
use crate::math::{bisect, dot, ln_sum, moved, normal, unravel};
use crate::model::{Labels, Mesh, Net};
use rand::{Rng, RngExt};
use rayon::prelude::*;

/// The quadrature reaches this far, and a tilt may put next to no mass past `EDGE`.
const RADIUS: f64 = 9.0;
const EDGE: f64 = 8.0;
const LEAST_ACCEPTANCE: f64 = 0.02;
const MOST_ANCHORS: usize = 400;

/// How to draw samples under one tilt.
pub struct LossTilt {
    weight: Vec<f64>,
    theta: f64,
    /// Proposals are this many times wider than the normal law, within the plane that the loss depends on.
    spread: f64,
    /// The most that ln of the tilted density over the proposal's reaches.
    ceiling: f64,
}

/// r² at one weight, on the quadrature's nodes and gathered into a few `(value, mass)` bins.
struct Anchor {
    cell: usize,
    weight: Vec<f64>,
    scale: f64,
    squares: Vec<f32>,
    bins: Vec<(f64, f64)>,
}

pub struct Planner<'a> {
    signs: &'a [f64],
    samples: f64,
    noise_variance: f64,
    /// Each node's |x|² and ln of its mass.
    nodes: Vec<(f64, f64)>,
    inputs: usize,
    anchors: Vec<Anchor>,
}

impl<'a> Planner<'a> {
    pub fn new(case: &'a Case, net: &Net, samples: usize, mesh: &Mesh, inverse: &[f32]) -> Self {
        let (shape, inputs) = (mesh.shape(), net.shape.inputs.min(2));
        let rule = net.rule(inputs, RADIUS, net.rule_step(0.7).max(0.12 * (inputs - 1) as f64), 0);
        let kept = ((MOST_ANCHORS as f64).powf(1.0 / shape.len() as f64) as usize).clamp(2, shape[0]);
        let is_kept = |j: &usize| (0..kept).any(|k| k * (shape[0] - 1) / (kept - 1) == *j);
        let cells: Vec<usize> = (0..inverse.len())
            .filter(|&cell| inverse[cell] > 0.0 && unravel(cell, &shape).iter().all(is_kept))
            .collect();
        let anchor = |cell: usize| {
            let weight = mesh.weight(cell);
            let flat =
                net.plane(&weight).map_or(weight.clone(), |axes| axes.iter().map(|axis| dot(axis, &weight)).collect());
            let squares: Vec<f32> =
                rule.iter().map(|(x, y, _)| (net.shape.activation.at(dot(&flat, x)) - y).powi(2) as f32).collect();
            let (top, mut bins) = (squares.iter().copied().fold(f32::MIN_POSITIVE, f32::max), vec![(0.0, 0.0); 129]);
            for (&square, node) in squares.iter().zip(&rule) {
                let bin = &mut bins[(128.0 * (square / top).sqrt()) as usize];
                *bin = (bin.0 + node.2 * f64::from(square), bin.1 + node.2);
            }
            let bins = bins.into_iter().filter(|bin| bin.1 > 0.0).map(|(sum, mass)| (sum / mass, mass)).collect();
            Anchor { cell, weight, scale: f64::from(inverse[cell]).recip(), squares, bins }
        };
        let nodes = rule.iter().map(|(x, _, mass)| (dot(x, x), mass.ln())).collect();
        let (signs, anchors) = (case.question.sides.signs(), cells.into_par_iter().map(anchor).collect());
        Self { signs, samples: samples as f64, noise_variance: net.noise().powi(2), nodes, inputs, anchors }
    }

    /// The mean loss under a tilt, and ln E e^(θ · loss), from the bins.
    fn rough(&self, anchor: &Anchor, theta: f64) -> (f64, f64) {
        let squeeze = 1.0 - 2.0 * theta * self.noise_variance;
        let top = anchor.bins.iter().map(|bin| theta / squeeze * bin.0).fold(f64::MIN, f64::max);
        let tilted = anchor.bins.iter().map(|&(square, mass)| (square, mass * (theta / squeeze * square - top).exp()));
        let (sum, total) = tilted.fold((0.0, 0.0), |(sum, total), (square, mass)| (sum + square * mass, total + mass));
        (sum / total / squeeze.powi(2) + self.noise_variance / squeeze, top + total.ln() - squeeze.ln() / 2.0)
    }

    pub fn components(&self, level: f64) -> Vec<(Component, f64)> {
        let aim = |anchor: &'_ Anchor, sign: f64| {
            let target = self.rough(anchor, 0.0).0 + sign * level * anchor.scale / self.samples.sqrt();
            let farthest = if sign > 0.0 { (0.475 / self.noise_variance).min(1e4) } else { -1e4 };
            let theta = bisect(0.0, farthest, |theta| sign * (self.rough(anchor, theta).0 - target) > 0.0);
            (target > 0.0).then(|| (theta, -self.samples * (theta * target - self.rough(anchor, theta).1)))
        };
        let aims = self.anchors.par_iter().flat_map_iter(|anchor| {
            self.signs
                .iter()
                .filter_map(move |&sign| aim(anchor, sign).map(|(theta, ln_chance)| ((anchor, theta), ln_chance)))
        });
        // A tilt that cannot be drawn or normalised is weakened. The estimate stays unbiased, and only gets noisier.
        let feasible = |((anchor, theta), ln_chance): ((&Anchor, f64), f64)| {
            Some(((0..40).find_map(|tries| self.component(anchor, theta * 0.9f64.powi(tries)))?, ln_chance))
        };
        likeliest(aims.collect()).into_par_iter().filter_map(feasible).collect()
    }

    fn component(&self, anchor: &Anchor, theta: f64) -> Option<Component> {
        let squeeze = 1.0 - 2.0 * theta * self.noise_variance;
        let exponents = || {
            anchor.squares.iter().zip(&self.nodes).map(|(&square, node)| (theta / squeeze * f64::from(square), *node))
        };
        let ln_mean = ln_sum(exponents().map(|(exponent, node)| exponent + node.1));
        let ln_outside =
            ln_sum(exponents().filter(|term| term.1.0 > EDGE * EDGE).map(|(exponent, node)| exponent + node.1))
                - ln_mean;
        let proposal = |spread: f64| {
            let highest = exponents()
                .map(|(exponent, node)| exponent - node.0 * (1.0 - spread.powi(-2)) / 2.0)
                .fold(f64::MIN, f64::max);
            // The true maximum may lie between the nodes.
            let ceiling = if theta < 0.0 { 0.0 } else { 1.05 * highest + 0.02 };
            (spread, ceiling, (ln_mean - ceiling).exp() / spread.powi(self.inputs as i32))
        };
        let (spread, ceiling, acceptance) =
            [1.0, 1.2, 1.5, 2.0].map(proposal).into_iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
        // The mean loss comes from the same nodes, so that their errors cancel to first order.
        let error = self.rough(anchor, 0.0).0;
        let offset = -self.samples * (ln_mean - squeeze.ln() / 2.0 - theta * error);
        let losses = Some(LossTilt { weight: anchor.weight.clone(), theta, spread, ceiling });
        let is_sound = ln_outside + self.samples.ln() < 1e-4f64.ln() && acceptance > LEAST_ACCEPTANCE;
        is_sound.then_some(Component { anchor: anchor.cell, slope: theta * self.samples.sqrt(), offset, losses })
    }
}

/// A training set under a tilt, or a plain one: input by input, and then the labels.
pub fn draw(net: &Net, samples: usize, tilt: Option<&LossTilt>, rng: &mut impl Rng) -> Vec<f32> {
    let Labels::Teacher { weights: teacher, noise, .. } = &net.labels else { return Vec::new() };
    let plain = LossTilt { weight: teacher.clone(), theta: 0.0, spread: 1.0, ceiling: 0.0 };
    let (tilt, activation) = (tilt.unwrap_or(&plain), net.shape.activation);
    let (squeeze, plane) = (1.0 - 2.0 * tilt.theta * noise * noise, net.plane(&tilt.weight));
    let (mut columns, mut x, mut drawn) = (vec![0.0; (teacher.len() + 1) * samples], vec![0.0; teacher.len()], 0);
    while drawn < samples {
        x.iter_mut().for_each(|x| *x = normal::draw(rng));
        let mut square = 0.0;
        match &plane {
            Some(axes) => axes.iter().for_each(|axis| {
                square += dot(axis, &x).powi(2);
                x = moved(&x, (tilt.spread - 1.0) * dot(axis, &x), axis);
            }),
            None => x.iter_mut().for_each(|x| {
                square += *x * *x;
                *x *= tilt.spread;
            }),
        }
        let label = activation.at(dot(teacher, &x));
        let residual = activation.at(dot(&tilt.weight, &x)) - label;
        let exponent = tilt.theta / squeeze * residual * residual - square * (tilt.spread.powi(2) - 1.0) / 2.0;
        if rng.random::<f64>() < (exponent - tilt.ceiling).exp() {
            let label = label - 2.0 * tilt.theta * noise * noise * residual / squeeze
                + noise / squeeze.sqrt() * normal::draw(rng);
            x.iter()
                .chain([&label])
                .enumerate()
                .for_each(|(column, &value)| columns[column * samples + drawn] = value as f32);
            drawn += 1;
        }
    }
    columns
}
