//! Carries a smooth net's best cells on to local maxima, by BFGS within the box. A back end sums each step's losses.

use crate::engine::climb::Hints;
use crate::engine::{Trial, progress};
use crate::error::Result;
use crate::kernel::field::{FieldKernel, Probe};
use crate::math::{dot, moved, norm, to_f32};
use crate::model::{Net, Precision, Sloped, Space};
use crate::question::{Question, Statistic};
use std::sync::Arc;

const MOST_STEPS: usize = 80;
/// A climb ends when its next step promises less than this share of its score.
const SETTLED: f64 = 2e-6;

pub struct Ascender {
    net: Arc<Net>,
    question: Question,
    samples: f64,
    precision: Precision,
    range: (f64, f64),
}

/// One start's progress.
struct Climb {
    slot: usize,
    /// Whether it seeks the least training error rather than the supremum.
    is_fit: bool,
    /// The side that it climbs, once its first point has shown which.
    sign: f64,
    here: Vec<f64>,
    training_error: f64,
    objective: Sloped,
    /// BFGS's estimate of minus the inverse Hessian, empty until a step has shown its scale.
    curvature: Vec<f64>,
    /// The point to try next, unless the climb is over.
    next: Option<Vec<f64>>,
}

impl Ascender {
    pub fn new(net: Arc<Net>, question: Question, samples: usize) -> Self {
        let range = if let Space::Box(low, high) = net.space { (low, high) } else { (-1.0, 1.0) };
        let precision = if samples <= 10_000 { Precision::Rough } else { Precision::Full };
        Self { net, question, samples: samples as f64, precision, range }
    }

    /// The signed statistic, from the training error.
    fn statistic(&self, w: &[f64], training_error: Sloped, precision: Precision) -> Sloped {
        let (with_slope, root) = (!training_error.slope.is_empty(), self.samples.sqrt());
        let z = training_error.mixed(root, &self.net.error(w, precision, with_slope), -root);
        if self.question.statistic == Statistic::Raw {
            return z;
        }
        let sigma = self.net.sigma(w, if with_slope { Precision::Rough } else { precision }, with_slope);
        let (scale, value) = (sigma.value.max(1e-12), z.value / sigma.value.max(1e-12));
        Sloped { value, ..z.mixed(scale.recip(), &sigma, -value / scale) }
    }

    /// The nearest point of the box that clears the floor on σ, if Newton's method finds one.
    fn allowed(&self, mut w: Vec<f64>) -> Option<Vec<f64>> {
        let floor = self.question.sigma_floor;
        for _ in 0..6 {
            w.iter_mut().for_each(|w| *w = w.clamp(self.range.0, self.range.1));
            let Some(sigma) =
                (floor > 0.0).then(|| self.net.sigma(&w, Precision::Rough, true)).filter(|sigma| sigma.value < floor)
            else {
                return Some(w);
            };
            w = moved(
                &w,
                (floor * (1.0 + 1e-5) - sigma.value) / dot(&sigma.slope, &sigma.slope).max(1e-12),
                &sigma.slope,
            );
        }
        None
    }

    fn advance(&self, climb: &mut Climb, w: Vec<f64>, losses: &Sloped) {
        let training_error = Sloped::default().mixed(0.0, losses, self.samples.recip());
        let value = training_error.value;
        let signed = if climb.is_fit {
            Sloped::default().mixed(0.0, &training_error, self.samples.sqrt())
        } else {
            self.statistic(&w, training_error, self.precision)
        };
        let is_first = climb.objective.slope.is_empty();
        if is_first && !climb.is_fit {
            climb.sign = if self.question.sides.excess(signed.value) == signed.value { 1.0 } else { -1.0 };
        }
        let (objective, step) = (Sloped::default().mixed(0.0, &signed, climb.sign), moved(&w, -1.0, &climb.here));
        let mut step = if is_first || objective.value > climb.objective.value {
            if !is_first {
                climb.learn(&step, &objective.slope);
            }
            (climb.here, climb.training_error, climb.objective) = (w, value, objective);
            climb.direction(self.range, if is_first { 0.02 * (self.range.1 - self.range.0) } else { 3.0 * norm(&step) })
        } else {
            step.iter().map(|step| 0.3 * step).collect()
        };
        let reach = 0.5 * (self.range.1 - self.range.0) / step.iter().fold(0.0, |top, step| step.abs().max(top));
        step.iter_mut().for_each(|step| *step *= reach.min(1.0));
        let promise = dot(&step, &climb.objective.slope);
        let is_worthwhile =
            promise > SETTLED * climb.objective.value.abs().max(0.1) * if climb.is_fit { 0.1 } else { 1.0 };
        let next = moved(&climb.here, 1.0, &step);
        climb.next = match climb.is_fit {
            _ if !is_worthwhile => None,
            true => Some(next.iter().map(|w| w.clamp(self.range.0, self.range.1)).collect()),
            false => self.allowed(next),
        };
    }

    /// Replaces each trial's best cell and least training error with the continuum's.
    pub fn finish(
        &self,
        kernel: &mut dyn FieldKernel,
        trials: &mut [Trial],
        hints: Vec<Hints>,
        checkpoints: usize,
    ) -> Result<()> {
        let mut climbs = Vec::new();
        for (slot, hints) in hints.into_iter().enumerate() {
            let starts = hints.peaks.into_iter().map(|w| (false, w)).chain([(true, hints.fit)]);
            climbs.extend(starts.map(|(is_fit, w)| Climb {
                slot,
                is_fit,
                sign: -1.0,
                here: w.clone(),
                training_error: 0.0,
                objective: Sloped::default(),
                curvature: Vec::new(),
                next: Some(w),
            }));
        }
        for _ in 0..MOST_STEPS {
            let moving: Vec<(Vec<f64>, &mut Climb)> =
                climbs.iter_mut().filter_map(|climb| Some((climb.next.take()?, climb))).collect();
            if moving.is_empty() {
                break;
            }
            let sums = kernel.probe(
                &moving.iter().map(|(w, climb)| Probe { slot: climb.slot, weight: to_f32(w) }).collect::<Vec<Probe>>(),
            )?;
            moving.into_iter().zip(&sums).for_each(|((w, climb), losses)| self.advance(climb, w, losses));
        }
        for (trial, climbs) in trials.iter_mut().zip(climbs.chunk_by(|a, b| a.slot == b.slot)) {
            let [seekers @ .., fitter] = climbs else { continue };
            trial.erm_gap = self.samples.sqrt()
                * (fitter.training_error - self.net.error(&fitter.here, Precision::Full, false).value);
            let Some(best) = seekers.iter().max_by(|a, b| a.objective.value.total_cmp(&b.objective.value)) else {
                continue;
            };
            let reached = Sloped { value: best.training_error, slope: Vec::new() };
            (trial.sup, trial.location) =
                (best.sign * self.statistic(&best.here, reached, Precision::Full).value, best.here.clone());
            trial.progress = progress(
                seekers.iter().map(|climb| climb.objective.value - best.objective.value + trial.sup),
                checkpoints,
            );
        }
        Ok(())
    }
}

impl Climb {
    fn times_curvature(&self, vector: &[f64]) -> Vec<f64> {
        self.curvature.chunks(vector.len()).map(|row| dot(row, vector)).collect()
    }

    /// The BFGS update, on the weights that moved. Where the surface curves upwards, it forgets instead.
    fn learn(&mut self, step: &[f64], slope: &[f64]) {
        let len = step.len();
        let change: Vec<f64> = (0..len)
            .map(|axis| if step[axis] == 0.0 { 0.0 } else { self.objective.slope[axis] - slope[axis] })
            .collect();
        let bend = dot(step, &change);
        if bend <= 1e-6 * norm(step) * norm(&change) {
            return self.curvature.clear();
        }
        if self.curvature.is_empty() {
            self.curvature = (0..len * len)
                .map(|entry| if entry % (len + 1) == 0 { bend / dot(&change, &change) } else { 0.0 })
                .collect();
        }
        let turned = self.times_curvature(&change);
        let stretch = 1.0 + dot(&change, &turned) / bend;
        for (a, row) in self.curvature.chunks_mut(len).enumerate() {
            row.iter_mut().enumerate().for_each(|(b, entry)| {
                *entry += (stretch * step[a] * step[b] - turned[a] * step[b] - step[a] * turned[b]) / bend
            });
        }
    }

    /// The next step, with weights held where they press on the box. Without a curvature it has this `length`.
    fn direction(&self, (low, high): (f64, f64), length: f64) -> Vec<f64> {
        let presses =
            |axis: usize, push: f64| (self.here[axis] <= low && push < 0.0) || (self.here[axis] >= high && push > 0.0);
        let slope = &self.objective.slope;
        let free: Vec<f64> =
            (0..slope.len()).map(|axis| if presses(axis, slope[axis]) { 0.0 } else { slope[axis] }).collect();
        if self.curvature.is_empty() {
            return free.iter().map(|slope| slope * length / norm(&free).max(1e-300)).collect();
        }
        let step = self.times_curvature(&free);
        (0..slope.len())
            .map(|axis| if presses(axis, slope[axis]) || presses(axis, step[axis]) { 0.0 } else { step[axis] })
            .collect()
    }
}
