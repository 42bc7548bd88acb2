//! The families: each one's weight space, true error E(w), σ(w) and covariance R(w, v).

mod activation;
mod classifier;
mod losses;
mod mesh;
mod net;
mod points;
mod whitening;

pub use activation::Activation;
pub use classifier::{Classifier, Geometry};
pub use losses::Losses;
pub use mesh::Mesh;
pub(crate) use net::Labels;
pub use net::{Net, Precision, Space};
pub(crate) use points::Points;
pub use points::{Shape, Sloped};
pub(crate) use whitening::FineRows;

use crate::math::{lanes::dot, to_f32};
use rayon::prelude::*;
use std::sync::Arc;

/// A family of nets together with the population that tests them.
#[derive(Clone, Debug)]
pub enum Model {
    /// Perceptrons, orthants or rectangles on symmetric inputs, where E(w) has a closed form.
    Classifier(Classifier),
    /// A smooth net, or a perceptron on a table.
    Net(Arc<Net>),
    /// A finite list of candidates, each with its loss on every example.
    Losses(Arc<Losses>),
}

impl Model {
    /// The number of free weights, d. A loss matrix has none.
    pub fn dim(&self) -> usize {
        match self {
            Self::Classifier(classifier) => classifier.free_weights(),
            Self::Net(net) => net.shape.weights() - usize::from(net.space == Space::Sphere),
            Self::Losses(_) => 0,
        }
    }

    /// How many numbers give a weight's place.
    pub fn coordinates(&self) -> usize {
        match self {
            Self::Classifier(classifier) => classifier.coordinates(),
            Self::Net(net) => net.reported(&vec![1.0; net.shape.weights()]).len(),
            Self::Losses(_) => 1,
        }
    }

    /// The VC dimension, or an upper bound on it, where the loss is 0 or 1.
    pub fn vc_dimension(&self) -> Option<usize> {
        match self {
            Self::Classifier(classifier) => Some(classifier.coordinates()),
            Self::Net(net) => (net.space == Space::Sphere).then(|| net.shape.weights()),
            Self::Losses(losses) => losses.is_binary().then(|| losses.candidates().ilog2().max(1) as usize),
        }
    }

    /// Whether Z(−w) = −Z(w), which makes the two sides one event.
    pub fn is_antipodal(&self) -> bool {
        match self {
            Self::Classifier(classifier) => classifier.is_perceptron(),
            Self::Net(net) => net.space == Space::Sphere,
            Self::Losses(_) => false,
        }
    }

    /// Whether σ(w) falls to 0 somewhere on a continuum of weights, so that dividing by it needs a floor.
    pub fn sigma_vanishes(&self) -> bool {
        match self {
            Self::Classifier(classifier) => classifier.noise == 0.0,
            Self::Net(net) => net.fits_exactly(),
            Self::Losses(_) => false,
        }
    }

    /// The number of rows, where the population is a table.
    pub fn rows(&self) -> Option<usize> {
        match self {
            Self::Classifier(_) => None,
            Self::Net(net) => net.table().map(|table| table.len),
            Self::Losses(losses) => Some(losses.examples()),
        }
    }

    /// The family's name in a config.
    pub fn family(&self) -> &'static str {
        match self {
            Self::Classifier(classifier) => match classifier.geometry {
                Geometry::Orthant => "orthant",
                Geometry::Rectangle => "rectangle",
                Geometry::Circle | Geometry::Sphere => "perceptron",
            },
            Self::Net(net) if net.space == Space::Sphere => "perceptron",
            Self::Net(net) if net.shape.layered => "hidden",
            Self::Net(_) => "unit",
            Self::Losses(_) => "losses",
        }
    }

    /// A few words that tell this model from the others of a run.
    pub fn describe(&self) -> String {
        let noisy = |noise: f64| if noise > 0.0 { format!(", noise {noise}") } else { String::new() };
        let rows = self.rows().map_or(String::new(), |rows| format!(", on {rows} rows"));
        let (family, dim) = (self.family(), self.dim());
        match self {
            Self::Classifier(classifier) => format!("{family}, d = {}{}", classifier.dim, noisy(classifier.noise)),
            Self::Net(net) if net.space == Space::Sphere => format!("{family}, d = {dim}{rows}"),
            Self::Net(net) => {
                let kind = if net.shape.layered {
                    format!("net with {} hidden units", net.shape.units)
                } else {
                    family.into()
                };
                format!("{} {kind}, d = {dim}{}{rows}", net.shape.activation, noisy(net.noise()))
            }
            Self::Losses(losses) => format!("{} candidates{rows}", losses.candidates()),
        }
    }

    /// E(w) and σ(w).
    pub fn moments(&self, w: &[f64]) -> (f64, f64) {
        match self {
            Self::Classifier(classifier) => {
                let error = classifier.error(w);
                (error, crate::question::classifier_sigma(error))
            }
            Self::Net(net) => net.moments(w),
            Self::Losses(losses) => losses.moments(w[0] as usize),
        }
    }

    /// Where a weight lies, from 0 to 1: a classifier's true error, or a net's first weight within its range.
    pub(crate) fn place(&self, w: &[f64]) -> f64 {
        match self {
            Self::Classifier(classifier) => classifier.error(w),
            Self::Net(net) => match net.space {
                Space::Box(low, high) => (w[0] - low) / (high - low),
                Space::Sphere => 0.0,
            },
            Self::Losses(_) => 0.0,
        }
    }

    /// R(w, ·) over `weights`, as a function of the place of w among them, and each R(w, w).
    ///
    /// A net's come from a coarser rule than its σ, so use them for correlations.
    pub(crate) fn covariances<'a>(&'a self, weights: &'a [Vec<f64>]) -> (Covariances<'a>, Vec<f64>) {
        let variances = || weights.iter().map(|w| self.moments(w).1.powi(2)).collect();
        match self {
            Self::Classifier(model) => {
                (Box::new(|i| weights.iter().map(|v| model.covariance(&weights[i], v)).collect()), variances())
            }
            Self::Net(net) => {
                let features: Vec<Vec<f32>> = weights.par_iter().map(|w| to_f32(&net.features(w))).collect();
                let variances = features.iter().map(|features| dot(features, features)).collect();
                (Box::new(move |i| features.par_iter().map(|v| dot(&features[i], v)).collect()), variances)
            }
            Self::Losses(losses) => (Box::new(|i| losses.covariances(&[i]).concat()), variances()),
        }
    }

    /// ρ(w, ·) over `weights`, for the w at each of `places` among them.
    pub(crate) fn correlations(&self, weights: &[Vec<f64>], places: &[usize]) -> Vec<Vec<f64>> {
        let (covariances, variances) = self.covariances(weights);
        let mut rows = match self {
            Self::Losses(losses) => losses.covariances(places),
            _ => places.iter().map(|&place| covariances(place)).collect(),
        };
        for (row, &place) in rows.iter_mut().zip(places) {
            let spread = |variance: &f64| (variance * variances[place]).sqrt().max(f64::MIN_POSITIVE);
            row.iter_mut()
                .zip(&variances)
                .for_each(|(value, variance)| *value = (*value / spread(variance)).clamp(-1.0, 1.0));
        }
        rows
    }
}

pub(crate) type Covariances<'a> = Box<dyn Fn(usize) -> Vec<f64> + Sync + 'a>;
