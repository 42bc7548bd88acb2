//! E and σ on a modest set of weights, for the models that have no closed forms.

use super::bundle::{Bundles, CENTRES, Neighbour};
use super::exact::ln_point_tail;
use crate::case::Case;
use crate::math::{Lottery, ln_sum, normal};
use crate::model::{Mesh, Model, Precision, Space};
use crate::question::classifier_sigma;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// ln ∫ P(Z > b) dw, and the cells that stand for it, each with its share.
type Centres = (f64, Vec<(usize, f64)>);

pub struct Survey<'a> {
    case: &'a Case,
    pub weights: Vec<Vec<f64>>,
    volumes: Vec<f64>,
    errors: Vec<f64>,
    pub sigmas: Vec<f64>,
}

impl<'a> Survey<'a> {
    pub fn new(case: &'a Case) -> Self {
        let mesh = match &case.model {
            Model::Losses(losses) => losses.mesh(),
            Model::Net(net) => match (net.space, [257, 33, 11].get(net.shape.weights() - 1)) {
                (Space::Box(low, high), Some(&side)) => Mesh::cube(low, high, side, net.shape.weights()),
                _ => net.scattered(512),
            },
            Model::Classifier(_) => Mesh::Listed { weights: Vec::new(), volumes: Vec::new() },
        };
        let moments = |w: &Vec<f64>| match &case.model {
            Model::Net(net) => {
                let error = net.error(w, Precision::Rough, false).value;
                // A perceptron's σ follows from its error, which spares two passes over the table.
                let is_binary = net.space == Space::Sphere;
                (error, if is_binary { classifier_sigma(error) } else { net.sigma(w, Precision::Rough, false).value })
            }
            model => model.moments(w),
        };
        let weights = mesh.weights();
        let (errors, sigmas) = weights.par_iter().map(moments).unzip();
        Self { case, weights, volumes: mesh.volumes(), errors, sigmas }
    }

    /// The cells, in order of falling σ.
    pub fn by_sigma(&self) -> Vec<usize> {
        let mut cells: Vec<usize> = (0..self.weights.len()).collect();
        cells.sort_by(|&a, &b| self.sigmas[b].total_cmp(&self.sigmas[a]));
        cells
    }

    /// The level in units of a cell's σ, unless the cell can never exceed it.
    fn height(&self, cell: usize, b: f64) -> Option<f64> {
        let sigma = self.sigmas[cell];
        self.case.question.scale(self.errors[cell], sigma).filter(|_| sigma > 0.0).map(|scale| b * scale / sigma)
    }

    /// ln P(Z > b) in the Gaussian limit, by cell.
    pub fn ln_tails(&self, b: f64) -> impl Iterator<Item = f64> {
        (0..self.weights.len()).map(move |cell| self.height(cell, b).map_or(f64::NEG_INFINITY, normal::ln_tail))
    }

    /// ln E\[D_b\] for the sides asked: binomial for a 0–1 loss, else in the Gaussian limit.
    pub fn ln_mean_volume(&self, b: f64) -> f64 {
        let (case, is_binary) = (self.case, self.case.model.vc_dimension().is_some());
        let term = |cell: usize, sign: f64| {
            let height = self.height(cell, b)?;
            let ln_tail = if is_binary {
                ln_point_tail(case.samples, &case.question, self.errors[cell], sign, b)
            } else {
                normal::ln_tail(height)
            };
            Some(self.volumes[cell].ln() + ln_tail)
        };
        ln_sum(
            (0..self.weights.len())
                .flat_map(|cell| case.question.sides.signs().iter().filter_map(move |&sign| term(cell, sign))),
        )
    }

    /// The bundles at each level, and the correlations of the cell with the greatest σ with every cell.
    pub fn bundles(&self) -> (Vec<Option<Bundles>>, Vec<f64>) {
        let cells = self.weights.len();
        let centres_at = |&b: &f64| {
            let ln_chances: Vec<f64> =
                self.ln_tails(b).zip(&self.volumes).map(|(ln_tail, volume)| ln_tail + volume.ln()).collect();
            let lottery = Lottery::new(&ln_chances);
            let centres: Vec<(usize, f64)> = match cells <= 4 * CENTRES {
                true => ln_chances
                    .iter()
                    .map(|ln_chance| (ln_chance - lottery.ln_total).exp())
                    .enumerate()
                    .filter(|centre| centre.1 > 0.0)
                    .collect(),
                false => (0..CENTRES)
                    .map(|index| (lottery.pick((index as f64 + 0.5) / CENTRES as f64), 1.0 / CENTRES as f64))
                    .collect(),
            };
            lottery.ln_total.is_finite().then_some((lottery.ln_total, centres))
        };
        let (plans, widest): (Vec<_>, usize) = (self.case.levels.iter().map(centres_at).collect(), self.by_sigma()[0]);
        let mut wanted: Vec<usize> =
            plans.iter().flatten().flat_map(|plan| plan.1.iter().map(|centre| centre.0)).chain([widest]).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let correlations: BTreeMap<usize, Vec<f64>> =
            wanted.iter().copied().zip(self.case.model.correlations(&self.weights, &wanted)).collect();
        let bundles = |(&b, plan): (&f64, Option<Centres>)| {
            let (ln_total, centres) = plan?;
            let centre = |(cell, share): (usize, f64)| {
                let neighbour = |other: usize| {
                    Some(Neighbour {
                        volume: self.volumes[other],
                        height: self.height(other, b)?,
                        rho: correlations[&cell][other],
                    })
                };
                Some((
                    share,
                    self.height(cell, b)?,
                    (0..cells).filter(|&other| self.volumes[other] > 0.0).filter_map(neighbour).collect(),
                ))
            };
            Some(Bundles::new(ln_total, centres.into_iter().filter_map(centre).collect()))
        };
        (self.case.levels.iter().zip(plans).map(bundles).collect(), correlations[&widest].clone())
    }
}
