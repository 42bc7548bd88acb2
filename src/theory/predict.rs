//! Applies to a case every formula whose conditions it meets, and says why the others do not apply.

use super::bounds::{self, Talagrand};
use super::bundle::{Bundles, zeta};
use super::smooth::{self, Laplace, Local};
use super::survey::Survey;
use super::{Applied, euler, exact, rough};
use crate::case::Case;
use crate::math::{ln_at_least_one, ln_sum};
use crate::model::{Classifier, Geometry, Model, Net, Space};
use crate::question::{Question, Sides, Statistic};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// The equal parts of the range in which the places of maxima are counted.
pub const PLACES: usize = 10;

/// What theory says of one level. A value is `None` outside its formula's conditions, with the cause in `reasons`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Predictions {
    /// The talk's closed form, as a probability 1 − e^(−Λ).
    pub pch: Option<f64>,
    /// Its logarithm.
    pub ln_pch: Option<f64>,
    /// ln of its values at the two ends of the range of the Pickands constant.
    pub ln_pch_range: Option<[f64; 2]>,
    /// ln Λ of the closed form, even where it still rises with b.
    pub ln_clump_count: Option<f64>,
    /// The same probability from the numerical PCH integral.
    pub pch_integral: Option<f64>,
    /// Its logarithm.
    pub ln_pch_integral: Option<f64>,
    /// The best theory at hand.
    pub refined: Option<f64>,
    /// Its logarithm.
    pub ln_refined: Option<f64>,
    /// What that theory is.
    pub refined_by: Option<String>,
    /// Vapnik's upper bound, at most 1.
    pub vapnik: Option<f64>,
    /// ln of that bound before it is capped.
    pub ln_vapnik: Option<f64>,
    /// ln of Talagrand's upper bound, with the user's constants.
    pub ln_talagrand: Option<f64>,
    /// ln of Hoeffding's upper bound over a loss matrix's candidates.
    pub ln_hoeffding: Option<f64>,
    /// ln of the harmonic-mean lower bound, for one side in the Gaussian limit.
    pub ln_harmonic_bound: Option<f64>,
    /// ln of its ζ form, which is an approximation and no bound.
    pub ln_harmonic_zeta: Option<f64>,
    /// E\[D_b\] over the continuum: exact for a 0–1 loss, else in the Gaussian limit.
    pub mean_volume: Option<f64>,
    /// E\[D_b | Z(w) > b\] on one side, averaged over w by its chance of exceeding.
    pub bundle_size: Option<f64>,
    /// The same from ζ.
    pub bundle_size_zeta: Option<f64>,
    /// For the normalized statistic, the most true error of a classifier with no training error, ε²/(1 + ε²).
    pub consistent_error: Option<f64>,
    /// What PCH says of one side's clumps.
    pub clumps: Option<ClumpPredictions>,
    /// Why values are missing or need care, by the name of the field.
    pub reasons: BTreeMap<String, String>,
}

/// PCH's clumps on one side.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClumpPredictions {
    /// ln of their mean number, by the integral.
    pub ln_count: f64,
    /// EC_b, averaged over where they fall.
    pub size: f64,
    /// A smooth clump's root-mean-square semi-axes, from Λ02, longest first.
    pub axes: Vec<f64>,
    /// The share of them in each tenth of the range of places.
    pub places: Vec<f64>,
}

/// What theory says of a case at any level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Facts {
    /// The VC dimension, or a bound on it, for a 0–1 loss.
    pub vc_dimension: Option<usize>,
    /// The greatest σ(w).
    pub sigma_max: f64,
    /// A weight at which σ is greatest, where that is not a whole set.
    pub variance_maximum: Vec<f64>,
    /// Λ02 there, row by row.
    pub lambda02: Vec<Vec<f64>>,
    /// Λ11 there.
    pub lambda11: Vec<Vec<f64>>,
    /// The quartiles of ρ between that weight and the others.
    pub rho_quartiles: Vec<f64>,
    /// The quartiles of ζ from that weight to the others.
    pub zeta_quartiles: Vec<f64>,
    /// The ε at which PCH's probability starts to fall, from and to. It is a statement about large d.
    pub shrinkage_pch: Option<[f64; 2]>,
    /// The same for Vapnik's bounds.
    pub shrinkage_vapnik: Option<f64>,
    /// The same for Talagrand's.
    pub shrinkage_talagrand: Option<f64>,
}

/// The formulas of one case.
pub struct Theory<'a> {
    case: &'a Case,
    talagrand: Option<Talagrand>,
    survey: Survey<'a>,
    maxima: OnceLock<Vec<Vec<f64>>>,
    laplace: OnceLock<Applied<Laplace>>,
    nodes: OnceLock<Applied<Vec<euler::Node>>>,
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

impl Predictions {
    /// The value, or else notes the reason under `name`.
    fn noting<T>(&mut self, name: &str, applied: Applied<T>) -> Option<T> {
        applied.map_err(|reason| self.reasons.insert(name.into(), reason)).ok()
    }

    /// ln of the talk's probability: the closed form where there is one, else the integral.
    pub fn ln_heuristic(&self) -> Option<f64> {
        self.ln_pch.or(self.ln_pch_integral)
    }
}

impl<'a> Theory<'a> {
    /// Prepares the formulas. Talagrand's bound needs constants.
    pub fn new(case: &'a Case, talagrand: Option<Talagrand>) -> Self {
        let (maxima, laplace, nodes) = Default::default();
        Self { case, talagrand, survey: Survey::new(case), maxima, laplace, nodes }
    }

    fn smooth_net(&self) -> Applied<&Net> {
        match &self.case.model {
            Model::Net(net) if net.space != Space::Sphere => Ok(net),
            _ => Err("a table's field is not smooth and has no symmetry, so see the harmonic-mean bound".into()),
        }
    }

    fn maxima(&self, net: &Net) -> &[Vec<f64>] {
        let starts = || {
            self.survey.by_sigma().into_iter().take(8).map(|cell| self.survey.weights[cell].clone()).collect::<Vec<_>>()
        };
        self.maxima.get_or_init(|| smooth::variance_maxima(net, &starts()))
    }

    fn nodes(&self) -> Applied<&[euler::Node]> {
        let (question, model) = (&self.case.question, &self.case.model);
        let nodes = self.nodes.get_or_init(|| {
            match (self.smooth_net()?, self.survey.sigmas.iter().any(|&sigma| sigma < question.sigma_floor)) {
                (_, is_cut) if question.statistic != Statistic::Raw && (is_cut || model.sigma_vanishes()) => {
                    Err("the floor on σ cuts holes in the box".into())
                }
                (net @ &Net { space: Space::Box(low, high), .. }, _) if model.dim() <= euler::MOST_WEIGHTS => {
                    Ok(euler::nodes(net, (low, high), question.statistic != Statistic::Raw))
                }
                _ => Err(format!("integrals over the box are taken for at most {} weights", euler::MOST_WEIGHTS)),
            }
        });
        nodes.as_deref().map_err(String::clone)
    }

    /// ln ∫ |Λ|^½ dw of the normalized field.
    fn ln_content(&self) -> Applied<f64> {
        let term = |node: &euler::Node| {
            Some(node.ln_measure + node.local.as_ref()?.lambda11.determinant().max(0.0).ln() / 2.0)
        };
        Ok(ln_sum(self.nodes()?.iter().filter_map(term)))
    }

    fn ln_sides(&self) -> f64 {
        match &self.case.model {
            Model::Classifier(model) => rough::ln_sides(model, &self.case.question),
            _ => (self.case.question.sides.signs().len() as f64).ln(),
        }
    }

    /// A quick guess at ln P(sup > b), good to a factor of ten or so.
    pub fn ln_guess(&self, b: f64) -> f64 {
        let (question, dim) = (&self.case.question, self.case.model.dim());
        match &self.case.model {
            Model::Classifier(model) => {
                rough::check_falling(model, question, b).map_or(0.0, |()| rough::ln_integral(model, question, b))
            }
            Model::Losses(_) => self.ln_sides() + ln_sum(self.survey.ln_tails(b)),
            Model::Net(_) => {
                let clumps = if question.statistic == Statistic::Raw { 1.5 } else { 1.5 * b.max(1.0) };
                self.ln_sides()
                    + dim as f64 * f64::ln(clumps)
                    + self.survey.ln_tails(b).fold(f64::NEG_INFINITY, f64::max)
            }
        }
    }

    /// ln Λ_b by the talk's closed form, for the sides asked.
    fn ln_closed_form(&self, b: f64) -> Applied<f64> {
        let one_side = match (&self.case.model, self.case.question.statistic) {
            (Model::Classifier(model), Statistic::Raw) => {
                rough::ln_closed_form(model, rough::ln_pickands(model.dim).0, b)
            }
            (Model::Classifier(_), _) => {
                return Err(
                    "the talk's closed forms for classifiers are for the raw statistic, so see `pch_integral`".into()
                );
            }
            (_, Statistic::Raw) => {
                let net = self.smooth_net()?;
                self.laplace.get_or_init(|| Laplace::new(net, self.maxima(net))).clone()?.ln_count(b)
            }
            _ => smooth::ln_normalized_count(self.case.model.dim(), self.ln_content()?, b),
        };
        Ok(one_side + self.ln_sides())
    }

    fn check_falling(&self, b: f64) -> Applied<()> {
        let (question, dim) = (&self.case.question, self.case.model.dim() as f64);
        let sigma = if question.statistic == Statistic::Raw {
            self.survey.sigmas.iter().copied().fold(0.0, f64::max)
        } else {
            1.0
        };
        match &self.case.model {
            Model::Classifier(model) => rough::check_falling(model, question, b),
            _ if b * b < (dim - 1.0) * sigma * sigma => {
                Err(format!("the asymptote still rises with b below {:.2}", sigma * (dim - 1.0).sqrt()))
            }
            _ => Ok(()),
        }
    }

    /// ln of the talk's probability: by the closed form where there is one, else by the integral.
    pub fn ln_heuristic(&self, b: f64) -> Applied<f64> {
        self.check_falling(b)?;
        let ln_count =
            self.ln_closed_form(b).or_else(|_| self.clumps(b).map(|clumps| clumps.ln_count + self.ln_sides()))?;
        Ok(ln_at_least_one(ln_count))
    }

    fn clumps(&self, b: f64) -> Applied<ClumpPredictions> {
        let case = self.case;
        // Each node's place, ln intensity, ln clump size and squared axes.
        let nodes: Vec<(f64, f64, f64, Vec<f64>)> = match &case.model {
            Model::Classifier(model) => {
                let node = |(error, ln_intensity)| {
                    (error, ln_intensity, rough::ln_clump_size(model, &case.question, error, b), Vec::new())
                };
                rough::intensity(model, &case.question, b).into_iter().map(node).collect()
            }
            model => {
                let node = |node: &euler::Node| {
                    let local = node.local.as_ref()?;
                    Some((
                        model.place(&node.weight),
                        node.ln_intensity(b),
                        local.ln_clump_size(b)?,
                        local.squared_axes(b),
                    ))
                };
                self.nodes()?.iter().filter_map(node).collect()
            }
        };
        let ln_count = finite(ln_sum(nodes.iter().map(|node| node.1)))
            .ok_or("Λ02 is indefinite wherever exceedances are likely")?;
        let mut clumps =
            ClumpPredictions { ln_count, size: 0.0, axes: vec![0.0; nodes[0].3.len()], places: vec![0.0; PLACES] };
        for (place, ln_intensity, ln_size, axes) in nodes {
            let share = (ln_intensity - ln_count).exp();
            clumps.size = (clumps.size + (ln_intensity - ln_count + ln_size).exp()).min(f64::MAX);
            clumps.places[((place * PLACES as f64) as usize).min(PLACES - 1)] += share;
            clumps.axes.iter_mut().zip(axes).for_each(|(mean, axis)| *mean += share * axis);
        }
        clumps.axes.iter_mut().for_each(|axis| *axis = axis.sqrt());
        Ok(clumps)
    }

    fn refined(&self, b: f64) -> Applied<(f64, &'static str)> {
        let case = self.case;
        if let Model::Classifier(model) = &case.model {
            return exact::ln_exceedance(model, case.samples, &case.question, b).map(|ln| (ln, "exact law")).or_else(
                |reason| {
                    let known = case.question.statistic == Statistic::Raw
                        && (!model.is_perceptron() || model.dim <= rough::PICKANDS.len());
                    let ln_count = self.ln_closed_form(b).ok().filter(|_| known).ok_or(reason)?;
                    self.check_falling(b)?;
                    Ok(match case.samples.root() {
                        Some(root) => (
                            ln_at_least_one(ln_count + rough::ln_finite_sample_factor(root * root, b / root)),
                            "closed form at the binomial rate",
                        ),
                        None => (ln_at_least_one(ln_count), "closed form"),
                    })
                },
            );
        }
        let ln_mean = euler::ln_characteristic(self.nodes()?, b)
            .map(|ln| ln + self.ln_sides())
            .filter(|ln| *ln < 0.0)
            .map(ln_at_least_one);
        self.check_falling(b)?;
        Ok((
            ln_mean.ok_or("the level is too low for the Euler characteristic to count clumps")?,
            "Euler characteristic of the Gaussian limit",
        ))
    }

    /// The VC dimension and n, where the bounds on |ν − E| apply.
    fn vc_setting(&self) -> Applied<(f64, f64)> {
        let v = self.case.model.vc_dimension().ok_or("VC bounds are for a loss that is 0 or 1")?;
        Ok((v as f64, self.case.samples.count().ok_or("VC bounds need a finite n")? as f64))
    }

    /// ln of Vapnik's bound at any n, for the case's statistic.
    pub fn ln_vapnik(&self, n: f64, epsilon: f64) -> Applied<f64> {
        let v = self.case.model.vc_dimension().ok_or("VC bounds are for a loss that is 0 or 1")? as f64;
        match self.case.question {
            Question { statistic: Statistic::Raw, .. } => Ok(bounds::ln_vapnik(v, n, epsilon)),
            Question { statistic: Statistic::Relative, sides: Sides::Lower, .. } => {
                Ok(bounds::ln_vapnik_relative(v, n, epsilon))
            }
            _ => {
                Err("Vapnik's bounds are for the raw statistic, and for the relative one with `sides = \"lower\"`"
                    .into())
            }
        }
    }

    /// ln of Hoeffding's bound at any n, for a loss matrix's raw statistic.
    pub fn ln_hoeffding(&self, n: f64, epsilon: f64) -> Option<f64> {
        let (Model::Losses(losses), Statistic::Raw) = (&self.case.model, self.case.question.statistic) else {
            return None;
        };
        let events = losses.candidates() * self.case.question.sides.signs().len();
        finite(bounds::ln_hoeffding(events as f64, losses.range().1 - losses.range().0, n, epsilon))
    }

    fn at_level(&self, b: f64, bundles: Applied<Bundles>) -> Predictions {
        let (case, mut at) = (self.case, Predictions::default());
        let closed = self.ln_closed_form(b);
        at.ln_clump_count = closed.clone().ok().and_then(finite);
        at.ln_pch = at
            .noting("pch", closed.and_then(|ln| self.check_falling(b).map(|()| ln_at_least_one(ln))))
            .and_then(finite);
        at.clumps = at.noting("pch_integral", self.check_falling(b).and_then(|()| self.clumps(b)));
        at.ln_pch_integral = at.clumps.as_ref().map(|clumps| ln_at_least_one(clumps.ln_count + self.ln_sides()));
        if let (Model::Classifier(Classifier { geometry: Geometry::Sphere, dim, .. }), Some(ln_count), Some(_)) =
            (&case.model, at.ln_clump_count, at.ln_pch)
        {
            let (used, range) = rough::ln_pickands(*dim);
            at.ln_pch_range = Some(range.map(|end| ln_at_least_one(ln_count + end - used)));
            if *dim > rough::PICKANDS.len() {
                at.reasons.insert(
                    "pch".into(),
                    "K is not measured in this dimension, so this is the top of its range, K = 1".into(),
                );
            }
        }
        let refined = if case.is_unreachable(b) {
            Err("no training set of this size reaches the level".into())
        } else {
            self.refined(b)
        };
        (at.ln_refined, at.refined_by) = at
            .noting("refined", refined)
            .filter(|refined| refined.0.is_finite())
            .map(|(ln, by)| (ln, by.into()))
            .unzip();

        let epsilon = b / case.samples.root().unwrap_or(f64::INFINITY);
        at.ln_vapnik = at.noting("vapnik", self.vc_setting().and_then(|(_, n)| self.ln_vapnik(n, epsilon)));
        if let Some(constants) = self.talagrand {
            let bound = |(v, n)| {
                constants
                    .ln_bound(v, n, epsilon)
                    .filter(|_| case.question.statistic == Statistic::Raw)
                    .ok_or("it needs the raw statistic and n ≥ k3 · v/ε²".into())
            };
            at.ln_talagrand = at.noting("talagrand", self.vc_setting().and_then(bound));
        }
        at.ln_hoeffding = case.samples.count().and_then(|n| self.ln_hoeffding(n as f64, epsilon));
        at.consistent_error = (case.question.statistic == Statistic::Normalized && self.vc_setting().is_ok())
            .then(|| bounds::consistent_error(epsilon));
        at.mean_volume = finite(match &case.model {
            Model::Classifier(model) => exact::ln_mean_volume(model, case.samples, &case.question, b).exp(),
            _ => self.survey.ln_mean_volume(b).exp(),
        });
        if let Some(bundles) = at.noting("bundle_size", bundles) {
            [at.bundle_size, at.bundle_size_zeta, at.ln_harmonic_bound, at.ln_harmonic_zeta] =
                [bundles.size, bundles.size_by_zeta, bundles.ln_bound, bundles.ln_by_zeta].map(finite);
        }
        [at.pch, at.pch_integral, at.refined, at.vapnik] =
            [at.ln_pch, at.ln_pch_integral, at.ln_refined, at.ln_vapnik].map(|ln| ln.map(|ln| ln.min(0.0).exp()));
        at
    }

    /// Every level's predictions, and what holds at all of them.
    pub fn predict(&self) -> (Facts, Vec<Predictions>) {
        let (case, mut facts) =
            (self.case, Facts { vc_dimension: self.case.model.vc_dimension(), sigma_max: 0.5, ..Facts::default() });
        let rate = |constant: f64, dim: usize| case.samples.root().map(|root| (constant * dim as f64).sqrt() / root);
        if let Ok((v, n)) = self.vc_setting() {
            facts.shrinkage_vapnik = Some(bounds::vapnik_shrinkage(v, n));
            facts.shrinkage_talagrand = self.talagrand.map(|constants| constants.shrinkage(v, n));
        }
        let bundles: Vec<Applied<Bundles>> = if let Model::Classifier(model) = &case.model {
            let [from, to] = rough::shrinkage_constant(model).map(|constant| rate(constant, model.dim));
            facts.shrinkage_pch = from.zip(to).map(Into::into).filter(|_| case.question.statistic == Statistic::Raw);
            let bundles = |&b: &f64| {
                (model.free_weights() <= 4)
                    .then(|| Bundles::of_classifier(model, &case.question, b))
                    .ok_or("bundles are integrated for at most 4 weights".into())
            };
            case.levels.iter().map(bundles).collect()
        } else {
            let ((bundles, correlations), sigmas, widest) =
                (self.survey.bundles(), &self.survey.sigmas, self.survey.by_sigma()[0]);
            let others = || (0..sigmas.len()).filter(|&cell| cell != widest && sigmas[cell] > 0.0);
            facts.rho_quartiles = quartiles(others().map(|cell| correlations[cell]).collect());
            facts.zeta_quartiles =
                quartiles(others().map(|cell| zeta(sigmas[widest], sigmas[cell], correlations[cell])).collect());
            (facts.sigma_max, facts.variance_maximum) = (sigmas[widest], self.survey.weights[widest].clone());
            bundles.into_iter().map(|bundles| bundles.ok_or("no weight has any variance".into())).collect()
        };
        match (self.smooth_net(), &case.model) {
            (Ok(net), _) => {
                facts.variance_maximum.clone_from(&self.maxima(net)[0]);
                facts.sigma_max = net.moments(&facts.variance_maximum).1;
                if let Some(local) = (case.model.dim() <= 64).then(|| Local::raw(net, &facts.variance_maximum)) {
                    [facts.lambda02, facts.lambda11] = [local.lambda02, local.lambda11]
                        .map(|matrix| matrix.row_iter().map(|row| row.iter().copied().collect()).collect());
                }
                let ln_content =
                    (case.question.statistic == Statistic::Normalized).then(|| self.ln_content().ok()).flatten();
                facts.shrinkage_pch = ln_content
                    .and_then(|ln| rate(smooth::shrinkage_constant(case.model.dim(), ln), case.model.dim()))
                    .map(|rate| [rate; 2]);
            }
            (_, Model::Net(net)) => facts.variance_maximum = net.reported(&facts.variance_maximum),
            _ => {}
        }
        (facts, case.levels.iter().zip(bundles).map(|(&b, bundles)| self.at_level(b, bundles)).collect())
    }
}

fn quartiles(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    (1..4).filter_map(|quarter| values.get(quarter * values.len() / 4).copied()).collect()
}
