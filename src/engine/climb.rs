//! The search for classifiers with many weights: exact sweeps along lines, from many starts. It gives a lower bound.
//!
//! A perceptron first follows the gradient of a blurred error count as the blur shrinks, and then sweeps the great
//! circles that this gradient points along. A box moves one edge at a time.

use super::{Accuracy, Method, Trial, progress, starts};
use crate::case::Case;
use crate::error::Result;
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::*;
use crate::math::{dot, moved, norm, normal, normalized, to_f32, to_f64};
use crate::model::{Classifier, Geometry};
use crate::question::{Question, Statistic};
use crate::rng::HostLane;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use std::f64::consts::PI;

const GLIDES: usize = 32;
const CIRCLES: usize = 12;
const EDGE_PASSES: usize = 3;

pub struct Climber {
    model: Classifier,
    question: Question,
    starts: usize,
    /// A table's perceptron with one free weight: a single circle holds them all.
    is_exact: bool,
}

/// Weights to start from: some that score well, and one with few errors.
pub struct Hints {
    pub peaks: Vec<Vec<f64>>,
    pub fit: Vec<f64>,
}

struct Walker {
    slot: usize,
    weight: Vec<f64>,
    best: SweepOutcome,
    best_weight: Vec<f64>,
}

/// A batch's walkers, which all take the same number of steps.
struct Walk<'a> {
    kernel: &'a mut dyn ClassifierKernel,
    job: &'a ClassifierJob,
    scoring: Scoring,
    walkers: Vec<Walker>,
    rngs: &'a mut [ChaCha8Rng],
}

impl Climber {
    pub fn new(case: &Case, model: Classifier) -> Self {
        let is_exact = model.free_weights() == 1;
        Self { model, question: case.question, starts: if is_exact { 1 } else { starts(case.effort) }, is_exact }
    }

    pub fn method(&self) -> Method {
        let (accuracy, search, starts) = match self.is_exact {
            true => (Accuracy::Exact, "a sweep of every threshold".into(), 0),
            false => (Accuracy::LowerBound, format!("line sweeps from {} starts", self.starts), self.starts),
        };
        Method { accuracy, search, tolerance: 0.0, weights: 0, left_out: 0, starts }
    }

    fn random_start(&self, job: &ClassifierJob, rng: &mut ChaCha8Rng) -> Vec<f64> {
        let model = &self.model;
        let (least, most) = model.error_range(&self.question);
        // The raw statistic peaks where the variance does. The others may peak anywhere.
        let error = if self.question.statistic == Statistic::Raw {
            0.5
        } else {
            least + (most - least) * rng.random::<f64>().powi(2)
        };
        if model.is_perceptron() {
            let line = normalized((0..model.dim).map(|_| normal::draw(rng)).collect());
            let t = if job.table.is_some() { rng.random() } else { (error - model.noise) / (1.0 - 2.0 * model.noise) };
            return model.weight(&line, t);
        }
        let shares: Vec<f64> = (0..model.dim).map(|_| (1.0 - rng.random::<f64>()).ln().powi(4)).collect();
        let lengths: Vec<f64> = shares.iter().map(|share| error.powf(share / shares.iter().sum::<f64>())).collect();
        let lower: Vec<f64> = lengths
            .iter()
            .map(
                |length| if model.geometry == Geometry::Rectangle { rng.random::<f64>() * (1.0 - length) } else { 0.0 },
            )
            .collect();
        [&lower[..model.upper_edges()], &moved(&lower, 1.0, &lengths)].concat()
    }

    /// Fills in the supremum, its place and the gap at the least training error, for the trials that the kernel holds.
    pub fn finish(
        &self,
        kernel: &mut dyn ClassifierKernel,
        job: &ClassifierJob,
        trials: &mut [Trial],
        hints: &[Hints],
    ) -> Result<()> {
        let mut rngs: Vec<ChaCha8Rng> =
            trials.iter().map(|trial| job.key.host(trial.number, HostLane::Search)).collect();
        let walker = |slot: usize, weight: Vec<f64>| Walker {
            slot,
            best: SweepOutcome { score: NO_SCORE, ..Default::default() },
            best_weight: weight.clone(),
            weight,
        };
        let (mut seekers, mut fitters) = (Vec::new(), Vec::new());
        for (slot, rng) in rngs.iter_mut().enumerate() {
            let hinted = |start: usize| hints.get(slot).and_then(|hints| hints.peaks.get(start)).cloned();
            seekers.extend(
                (0..self.starts)
                    .map(|start| walker(slot, hinted(start).unwrap_or_else(|| self.random_start(job, rng)))),
            );
            let fit = match hints.get(slot) {
                Some(hints) => hints.fit.clone(),
                None if self.model.is_perceptron() => (0..=self.model.dim).map(|axis| f64::from(axis == 0)).collect(),
                None => self.random_start(job, rng),
            };
            fitters.push(walker(slot, fit));
        }
        let samples = job.samples as f64;
        // A table's true error is a ratio of counts, which single precision has only rounded.
        let error_of = |walker: &Walker| match job.rows() {
            Some(rows) => (f64::from(walker.best.error) * rows.len as f64).round() / rows.len as f64,
            None => walker.best.error.into(),
        };
        let score = |walker: &Walker| match walker.best.score {
            NO_SCORE => 0.0,
            _ => self.question.sides.excess(self.question.classifier_statistic(
                walker.best.count.into(),
                samples,
                error_of(walker),
            )),
        };

        let seekers =
            Walk { kernel, job, scoring: Scoring::new(&self.question, job.samples), walkers: seekers, rngs: &mut rngs }
                .run(self.is_exact)?;
        let fitters = Walk {
            kernel,
            job,
            scoring: Scoring::fit(job.samples, self.model.noise),
            walkers: fitters,
            rngs: &mut rngs,
        }
        .run(self.is_exact)?;
        for ((trial, seekers), fitter) in trials.iter_mut().zip(seekers.chunks(self.starts)).zip(&fitters) {
            let best = seekers
                .iter()
                .fold(&seekers[0], |best, walker| if walker.best.score > best.best.score { walker } else { best });
            (trial.sup, trial.location) = (score(best), best.best_weight.clone());
            trial.progress = progress(seekers.iter().map(score), self.method().checkpoints());
            trial.erm_gap =
                Question::default().classifier_statistic(fitter.best.count.into(), samples, error_of(fitter));
        }
        Ok(())
    }
}

/// The unit vector along the part of `g` that is at right angles to the unit vector `w`, or along any other.
fn across(g: &[f64], w: &[f64]) -> Vec<f64> {
    let rest = moved(g, -dot(g, w), w);
    if norm(&rest) > 1e-6 * norm(g) {
        return normalized(rest);
    }
    let flattest = (0..w.len()).min_by(|&a, &b| w[a].abs().total_cmp(&w[b].abs())).unwrap_or(0);
    normalized((0..w.len()).map(|axis| f64::from(axis == flattest) - w[flattest] * w[axis]).collect())
}

fn turned(w: &[f64], g: &[f64], angle: f64) -> Vec<f64> {
    normalized(w.iter().zip(g).map(|(w, g)| w * angle.cos() + g * angle.sin()).collect())
}

impl Walk<'_> {
    fn run(mut self, one_circle: bool) -> Result<Vec<Walker>> {
        let (model, is_fit) = (self.job.model, self.scoring.goal == FIT);
        if one_circle {
            self.walkers.iter_mut().for_each(|walker| walker.weight = vec![0.0, 1.0]);
            self.sweep_circles(vec![vec![-1.0, 0.0]; self.walkers.len()])?;
        } else if model.is_perceptron() {
            // A blur narrower than this holds too few samples to give a direction.
            let finest = (0.5 * (model.dim as f64 / self.job.samples as f64).sqrt()).min(0.3);
            if !is_fit || self.job.table.is_some() {
                self.glide(finest)?;
            }
            for circle in 0..CIRCLES {
                let mut directions = self.pulls(finest * [1.0, 0.4, 0.15][circle % 3])?;
                if circle % 4 == 3 {
                    // Off a table, the meridian is the one way that no pull points.
                    for (direction, walker) in directions.iter_mut().zip(&self.walkers) {
                        let other = |axis: usize| {
                            if self.job.table.is_some() {
                                normal::draw(&mut self.rngs[walker.slot])
                            } else {
                                f64::from(axis == 0)
                            }
                        };
                        *direction = (0..=model.dim).map(other).collect();
                    }
                }
                self.sweep_circles(directions)?;
            }
        } else {
            let mut edges: Vec<Vec<usize>> = vec![(0..model.coordinates()).collect(); self.walkers.len()];
            for _ in 0..if is_fit { 2 } else { EDGE_PASSES } {
                edges
                    .iter_mut()
                    .zip(&self.walkers)
                    .for_each(|(edges, walker)| edges.shuffle(&mut self.rngs[walker.slot]));
                (0..model.coordinates())
                    .try_for_each(|turn| self.sweep_edges(edges.iter().map(|edges| edges[turn])))?;
            }
        }
        Ok(self.walkers)
    }

    /// Each walker's direction of fewer errors, less what the true error explains, under a blur of this many
    /// standard deviations of a margin.
    fn pulls(&mut self, blur: f64) -> Result<Vec<Vec<f64>>> {
        let (job, is_fit, len) = (self.job, self.scoring.goal == FIT, self.job.model.coordinates());
        let expected = job.rows().filter(|_| !is_fit).map_or(0.0, |rows| job.samples as f32 / rows.len as f32);
        let request = |walker: &Walker| {
            let head = PullHead { slot: walker.slot as u32, bandwidth: (blur / (len as f64).sqrt()) as f32, expected };
            Pull { head, weight: to_f32(&walker.weight) }
        };
        let pulls = self.kernel.pull(&self.walkers.iter().map(request).collect::<Vec<Pull>>())?;
        let off_meridian = |(pull, walker): (&[f32], &Walker)| {
            let mut pull = to_f64(pull);
            if job.table.is_none() && !is_fit {
                let meridian = normalized(walker.weight[1..].to_vec());
                pull = [&[0.0][..], &moved(&pull[1..], -dot(&pull[1..], &meridian), &meridian)].concat();
            }
            pull
        };
        Ok(pulls.chunks(len).zip(&self.walkers).map(off_meridian).collect())
    }

    fn glide(&mut self, finest: f64) -> Result<()> {
        let (model, on_table) = (self.job.model, self.job.table.is_some());
        // With few weights, a wide blur would bring every start to the same place.
        let widest = (0.3 * (model.dim as f64).sqrt()).clamp(finest, 1.0);
        let mut momenta = vec![vec![0.0; model.coordinates()]; self.walkers.len()];
        for step in 0..GLIDES {
            let blur = widest * (finest / widest).powf(step as f64 / (GLIDES - 1) as f64);
            let pulls = self.pulls(blur)?;
            for ((walker, pull), momentum) in self.walkers.iter_mut().zip(pulls).zip(&mut momenta) {
                *momentum = moved(&across(&pull, &walker.weight), 0.5, momentum);
                let next = normalized(moved(&walker.weight, 0.6 * blur, momentum));
                walker.weight =
                    if on_table { next } else { model.weight(&model.locate(&next).0, model.locate(&walker.weight).1) };
            }
        }
        Ok(())
    }

    fn sweep_circles(&mut self, directions: Vec<Vec<f64>>) -> Result<()> {
        let (offset, slope) = self.job.model.error_along(&[]);
        let directions: Vec<Vec<f64>> =
            directions.iter().zip(&self.walkers).map(|(g, walker)| across(g, &walker.weight)).collect();
        let request = |(walker, g): (&Walker, &Vec<f64>)| {
            let w = &walker.weight;
            let across =
                [dot(&w[1..], &w[1..]), dot(&w[1..], &g[1..]), dot(&g[1..], &g[1..])].map(|product| product as f32);
            Sweep {
                head: SweepHead {
                    slot: walker.slot as u32,
                    edge: 0,
                    offset: offset as f32,
                    slope: slope as f32,
                    across,
                },
                vectors: to_f32(&[&w[..], g].concat()),
            }
        };
        let outcomes = self
            .kernel
            .sweep(&self.scoring, &self.walkers.iter().zip(&directions).map(request).collect::<Vec<Sweep>>())?;
        for ((walker, g), outcome) in
            self.walkers.iter_mut().zip(&directions).zip(outcomes).filter(|step| step.1.score > NO_SCORE)
        {
            let at = |t: f32| turned(&walker.weight, g, PI * (f64::from(t) + f64::from(outcome.opposite)));
            if outcome.score > walker.best.score {
                walker.best_weight = at(if self.job.table.is_some() { outcome.middle } else { just_inside(&outcome) });
                walker.best = outcome;
            }
            walker.weight = at(outcome.middle);
        }
        Ok(())
    }

    fn sweep_edges(&mut self, edges: impl Iterator<Item = usize>) -> Result<()> {
        let model = self.job.model;
        let request = |(walker, edge): (&Walker, usize)| {
            let (w, moving) = (&walker.weight, edge % model.dim);
            let section: f64 = (0..model.dim).filter(|&axis| axis != moving).map(|axis| model.side(w, axis)).product();
            let empty_until = if edge < model.upper_edges() {
                1.0 - w[model.upper_edges() + moving]
            } else {
                model.lower_edge(w, moving)
            };
            let (offset, slope) = ((-section * empty_until) as f32, section as f32);
            Sweep {
                head: SweepHead { slot: walker.slot as u32, edge: edge as u32, offset, slope, across: [0.0; 3] },
                vectors: to_f32(&w.repeat(2)),
            }
        };
        let requests: Vec<Sweep> = self.walkers.iter().zip(edges).map(request).collect();
        let outcomes = self.kernel.sweep(&self.scoring, &requests)?;
        for ((walker, request), outcome) in
            self.walkers.iter_mut().zip(&requests).zip(outcomes).filter(|step| step.1.score > step.0.0.best.score)
        {
            let (edge, t) = (request.head.edge as usize, f64::from(just_inside(&outcome)));
            walker.weight[edge] = if edge < model.upper_edges() { 1.0 - t } else { t };
            walker.best_weight.clone_from(&walker.weight);
            walker.best = outcome;
        }
        Ok(())
    }
}

/// The best end of a sweep's best gap, moved far enough in for rounding not to cross the sample there.
fn just_inside(outcome: &SweepOutcome) -> f32 {
    outcome.end + (LEAST_GAP / 2.0).copysign(outcome.middle - outcome.end)
}
