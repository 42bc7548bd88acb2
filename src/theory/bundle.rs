//! The bundle size E\[D_b | Z(w) > b\], and the harmonic-mean bound that it gives, in the Gaussian limit.

use super::rough::clump_length;
use crate::math::quadrature::Scatter;
use crate::math::{Lottery, dot, moved, norm, normal, normalized};
use crate::model::Classifier;
use crate::question::{Question, classifier_sigma};
use rayon::prelude::*;

/// The weights w at which bundles are measured, drawn in proportion to their chance of exceeding.
pub(super) const CENTRES: usize = 16;

/// ζ(w, w′) = (σ/σ′ − ρ)/√(1 − ρ²): how many of its own deviations Z(w′) must rise, per unit of b/σ, given Z(w) = b.
pub fn zeta(sigma: f64, other_sigma: f64, rho: f64) -> f64 {
    (sigma / other_sigma - rho) / (1.0 - rho * rho).max(1e-24).sqrt()
}

/// A weight near a bundle's centre.
pub(super) struct Neighbour {
    pub volume: f64,
    /// The level in units of its own σ.
    pub height: f64,
    pub rho: f64,
}

/// One side's bundles at one level.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bundles {
    /// The mean bundle size, from the bivariate normal law.
    pub size: f64,
    /// The same from ζ, which conditions on Z(w) = b. It is an approximation.
    pub size_by_zeta: f64,
    /// ln of the harmonic-mean bound: a lower bound on P(sup Z > b).
    pub ln_bound: f64,
    /// The same with ζ's bundle size, which is no bound.
    pub ln_by_zeta: f64,
}

impl Bundles {
    /// From ln ∫ P(Z > b) dw, and each centre's share of it, height and neighbours.
    pub(super) fn new(ln_mean_volume: f64, centres: Vec<(f64, f64, Vec<Neighbour>)>) -> Self {
        let sizes = |(share, height, neighbours): (f64, f64, Vec<Neighbour>)| {
            let (given, mut sizes) = (normal::above(height), [0.0; 2]);
            for near in neighbours {
                let rough = normal::tail(height * zeta(near.height, height, near.rho));
                let is_remote = rough < 1e-12 && near.rho < 0.5;
                sizes[0] += near.volume
                    * if is_remote { rough } else { normal::conditional_tail(&given, near.rho, near.height) };
                sizes[1] += near.volume * rough;
            }
            (share, sizes)
        };
        let sizes: Vec<(f64, [f64; 2])> = centres.into_par_iter().map(sizes).collect();
        let mean =
            |form: usize, power: i32| sizes.iter().map(|(share, sizes)| share * sizes[form].powi(power)).sum::<f64>();
        let ln_estimate = |form: usize| (ln_mean_volume + mean(form, -1).ln()).min(0.0);
        Self { size: mean(0, 1), size_by_zeta: mean(1, 1), ln_bound: ln_estimate(0), ln_by_zeta: ln_estimate(1) }
    }

    /// A classifier's, by scattered points that crowd towards each centre on its clump's own scale.
    pub fn of_classifier(model: &Classifier, question: &Question, b: f64) -> Self {
        const POINTS: usize = 1024;
        let height = |w: &[f64]| {
            let (error, sigma) = (model.error(w), classifier_sigma(model.error(w)));
            question.scale(error, sigma).filter(|_| sigma > 0.0).map(|scale| b * scale / sigma)
        };
        let scatter = Scatter::new(model.coordinates());
        let candidates: Vec<(Vec<f64>, f64)> = (0..4 * POINTS).map(|index| model.scattered(&scatter, index)).collect();
        let ln_chance = |(w, volume): &(Vec<f64>, f64)| {
            height(w).map_or(f64::NEG_INFINITY, |height| volume.ln() + normal::ln_tail(height))
        };
        let (lottery, offsets) =
            (Lottery::new(&candidates.iter().map(ln_chance).collect::<Vec<f64>>()), Scatter::new(model.free_weights()));
        let centre = |index: usize| {
            let w = &candidates[lottery.pick((index as f64 + 0.5) / CENTRES as f64)].0;
            let (sigma, reach) =
                (classifier_sigma(model.error(w)), 4.0 * clump_length(model, question, model.error(w), b));
            let neighbour = |point: usize| {
                let (v, volume) = nearby(model, w, reach, &offsets.uniform(index * POINTS + point))?;
                let rho = model.covariance(w, &v) / (sigma * classifier_sigma(model.error(&v)));
                Some(Neighbour { volume: volume / POINTS as f64, height: height(&v)?, rho })
            };
            Some((1.0 / CENTRES as f64, height(w)?, (0..POINTS).filter_map(neighbour).collect()))
        };
        let one_side = Question { sides: crate::Sides::Upper, ..*question };
        Self::new(
            super::exact::ln_mean_volume(model, crate::Samples::Gaussian, &one_side, b),
            (0..CENTRES).filter_map(centre).collect(),
        )
    }
}

/// A weight about `reach` in E from `w`, by Cauchy offsets, and the volume that it stands for.
fn nearby(model: &Classifier, w: &[f64], reach: f64, uniforms: &[f64]) -> Option<(Vec<f64>, f64)> {
    let (reach, pi) = (reach.min(0.2) * if model.is_perceptron() { 3.0 } else { 1.5 }, std::f64::consts::PI);
    let offsets: Vec<f64> = uniforms.iter().map(|u| reach * (pi * (u - 0.5)).tan()).collect();
    let volume: f64 = offsets.iter().map(|offset| pi * (reach + offset * offset / reach)).product();
    if !model.is_perceptron() {
        let v = moved(w, 1.0, &offsets);
        return v.iter().all(|edge| (0.0..=1.0).contains(edge)).then_some((v, volume));
    }
    // Step off from the pole, then reflect the pole onto w.
    let angle = norm(&offsets).max(1e-12);
    let step: Vec<f64> =
        std::iter::once(angle.cos()).chain(offsets.iter().map(|offset| offset * angle.sin() / angle)).collect();
    let mirror = normalized(w.iter().enumerate().map(|(axis, w)| f64::from(axis == 0) - w).collect());
    (angle < pi).then(|| {
        (moved(&step, -2.0 * dot(&step, &mirror), &mirror), volume * (angle.sin() / angle).powi(model.dim as i32 - 1))
    })
}
