//! Importance sampling for classifiers, exact at every n.
//!
//! A component picks an anchor weight, draws its error count k from the binomial law times a gain g(k), and draws
//! the samples given that count. Its density over the plain one is g(k)/E g. The gain is 1 past the count at which
//! the supremum nearby reaches the level, and before it falls faster than the binomial law rises.

use super::grid::{Grid, ShiftedLines, lift};
use crate::case::Case;
use crate::engine::limits::FEW_WEIGHTS;
use crate::engine::mixture::{Mixture, likeliest};
use crate::kernel::classifier::{Draw, Lines};
use crate::math::{binomial, to_f64};
use crate::model::{Classifier, Mesh};
use crate::question::{Question, classifier_sigma};
use crate::rng::{HostLane, Key};
use rand::RngExt;
use rayon::prelude::*;

/// The gain is 0 where it would be below e^(−this).
const GAIN_DEPTH: f64 = 10.0;

/// Counts here are of errors for the upper side, and of correct samples for the lower.
#[derive(Clone, Copy)]
struct Component {
    anchor: usize,
    upper: bool,
    chance: f64,
    /// The gain is exp(−`rate` · (`knee` − k)) from `least` up to the knee.
    knee: f64,
    rate: f64,
    least: u64,
    ln_mean_gain: f64,
}

impl Component {
    fn ln_gain(&self, count: u64) -> f64 {
        if count < self.least { f64::NEG_INFINITY } else { -self.rate * (self.knee - count as f64).max(0.0) }
    }

    /// The chance of each count from `least` on times its gain, relative to the first.
    fn terms(&self, samples: u64) -> impl Iterator<Item = f64> {
        let (odds, rise, mut term, mut sum) = (self.chance / (1.0 - self.chance), self.rate.exp(), 1.0, 0.0);
        (self.least..=samples).map_while(move |count| {
            let (this, short) = (term, self.knee - count as f64);
            let gain = if short >= 1.0 {
                rise
            } else if short > 0.0 {
                rise.powf(short)
            } else {
                1.0
            };
            term *= (samples - count) as f64 / (count + 1) as f64 * odds * gain;
            sum += this;
            (short > 0.0 || this > 1e-12 * sum).then_some(this)
        })
    }
}

pub struct Tilt {
    pub anchors: Lines,
    model: Classifier,
    samples: u64,
    mixture: Mixture<Component>,
}

impl Tilt {
    /// `question` is the one that is asked of the lines. `own_grid` is the case's, if the supremum is over it.
    pub fn new(
        case: &Case,
        model: Classifier,
        samples: u64,
        question: &Question,
        folded: bool,
        own_grid: Option<&Grid>,
    ) -> Option<Self> {
        let own_grid = own_grid.filter(|grid| grid.lines * grid.bins <= 1 << 15);
        let first_page = |grid: &Grid| grid.pages().next().map(|page| page.1.into_owned());
        let anchors = match (own_grid, model.free_weights()) {
            (Some(grid), _) => first_page(grid)?,
            (None, dim @ ..=FEW_WEIGHTS) => {
                first_page(&Grid::new(model, Mesh::of_classifier(&model, [512, 64, 20, 12][dim - 1]), folded))?
            }
            (None, _) => ShiftedLines::new(model, 256, 32, folded).unshifted(),
        };
        let (n, meridians) = (samples as f64, anchors.count * if folded { 2 } else { 1 });
        let places: Vec<(f64, f64)> = (0..anchors.count * anchors.bins)
            .map(|anchor| weight(&model, &anchors, anchor))
            .map(|w| {
                let is_close = own_grid.is_some() || model.free_weights() > FEW_WEIGHTS;
                (
                    model.error(&w),
                    if is_close { 0.0 } else { lift(&model, &w, f64::from(anchors.steps).recip(), meridians) },
                )
            })
            .collect();
        let candidate = |level: f64, anchor: usize, sign: f64| {
            let (error, lift) = places[anchor];
            let scale =
                question.scale(error, classifier_sigma(error)).filter(|_| (1e-6..1.0 - 1e-6).contains(&error))?;
            let chance = if sign > 0.0 { error } else { 1.0 - error };
            // A mesh cannot lose more than a level's worth, however coarse it is.
            let knee = n * chance + n.sqrt() * (level * scale - lift).max(0.5 * level * scale);
            let share = (knee / n).min(1.0 - 0.5 / n).max(chance);
            let slope = (share / (1.0 - share) * (1.0 - chance) / chance).ln();
            let rate = (1.5 * slope).max(1.0 / (n.sqrt() * classifier_sigma(error)).max(1.0));
            let least = (knee - GAIN_DEPTH / rate).ceil().max(0.0) as u64;
            let rough = -n * binomial::divergence(share, chance) - rate * (knee - n).max(0.0);
            (least <= samples).then_some((
                Component { anchor, upper: sign > 0.0, chance, knee, rate, least, ln_mean_gain: 0.0 },
                rough,
            ))
        };
        let mixture = Mixture::new(case, |level| {
            let all = (0..places.len()).flat_map(|anchor| {
                question.sides.signs().iter().filter_map(move |&sign| candidate(level, anchor, sign))
            });
            let weighed = |(component, _): (Component, f64)| {
                let first =
                    binomial::ln_mass(samples, component.chance, component.least) + component.ln_gain(component.least);
                let ln_mean_gain = first + component.terms(samples).sum::<f64>().ln();
                (Component { ln_mean_gain, ..component }, ln_mean_gain)
            };
            likeliest(all.collect()).into_par_iter().map(weighed).collect()
        })?;
        Some(Self { anchors, model, samples, mixture })
    }

    pub fn draw(&self, key: &Key, trial: u64) -> Draw {
        let mut rng = key.host(trial, HostLane::Tilt);
        let Some(component) = self.mixture.pick(&mut rng) else { return Draw::plain(&self.model, trial) };
        let mut left = rng.random::<f64>() * component.terms(self.samples).sum::<f64>();
        let passed = component.terms(self.samples).take_while(|term| {
            left -= term;
            left > 0.0
        });
        let count = (component.least + passed.count() as u64).min(self.samples);
        let errors = if component.upper { count } else { self.samples - count };
        Draw::given_errors(&self.model, trial, &weight(&self.model, &self.anchors, component.anchor), errors)
    }

    /// ln of the weight of a trial with these errors at the anchors.
    pub fn ln_weight(&self, errors: &[i32]) -> f64 {
        self.mixture.ln_weight(|component| {
            let errors = errors[component.anchor] as u64;
            component.ln_gain(if component.upper { errors } else { self.samples.saturating_sub(errors) })
                - component.ln_mean_gain
        })
    }
}

fn weight(model: &Classifier, anchors: &Lines, anchor: usize) -> Vec<f64> {
    model
        .weight(&to_f64(anchors.name(anchor / anchors.bins)), (anchor % anchors.bins) as f64 / f64::from(anchors.steps))
}
