//! What is asked about an error surface, whatever the model.

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;

/// The size of a training set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Samples {
    /// This many samples.
    Finite(u64),
    /// The limit of many samples, in which Z is a Gaussian field.
    Gaussian,
}

impl Samples {
    /// The most samples in one training set: counts are 32-bit on the GPU.
    pub const MOST: u64 = 2_000_000_000;

    /// n, unless this is the limit.
    pub fn count(self) -> Option<u64> {
        match self {
            Self::Finite(n) => Some(n),
            Self::Gaussian => None,
        }
    }

    /// "n = 400", or "Gaussian limit".
    pub fn describe(self) -> String {
        self.count().map_or("Gaussian limit".into(), |n| format!("n = {n}"))
    }

    /// √n, which turns a gap ε into a level b.
    pub fn root(self) -> Option<f64> {
        self.count().map(|n| (n as f64).sqrt())
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finite(n) => n.fmt(f),
            Self::Gaussian => f.write_str("gaussian"),
        }
    }
}

impl Serialize for Samples {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Finite(n) => serializer.serialize_u64(*n),
            Self::Gaussian => serializer.serialize_str("gaussian"),
        }
    }
}

impl<'de> Deserialize<'de> for Samples {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SamplesVisitor;
        impl Visitor<'_> for SamplesVisitor {
            type Value = Samples;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "a number of samples from 1 to {}, or \"gaussian\"", Samples::MOST)
            }

            fn visit_i64<E: de::Error>(self, n: i64) -> Result<Samples, E> {
                Self.visit_f64::<E>(n as f64).map_err(|_| E::invalid_value(de::Unexpected::Signed(n), &self))
            }

            fn visit_u64<E: de::Error>(self, n: u64) -> Result<Samples, E> {
                self.visit_f64(n as f64)
            }

            fn visit_f64<E: de::Error>(self, n: f64) -> Result<Samples, E> {
                let valid = n.fract() == 0.0 && (1.0..=Samples::MOST as f64).contains(&n);
                valid.then_some(Samples::Finite(n as u64)).ok_or(E::invalid_value(de::Unexpected::Float(n), &Self))
            }

            fn visit_str<E: de::Error>(self, word: &str) -> Result<Samples, E> {
                (word == "gaussian")
                    .then_some(Samples::Gaussian)
                    .ok_or(E::invalid_value(de::Unexpected::Str(word), &self))
            }
        }
        deserializer.deserialize_any(SamplesVisitor)
    }
}

/// Which direction of disagreement counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sides {
    /// Either direction.
    #[default]
    Both,
    /// Training error above true error.
    Upper,
    /// Training error below true error: the net looks better than it is.
    Lower,
}

impl Sides {
    /// The signs of Z that count.
    pub fn signs(self) -> &'static [f64] {
        match self {
            Self::Both => &[1.0, -1.0],
            Self::Upper => &[1.0],
            Self::Lower => &[-1.0],
        }
    }

    /// Whether Z > b counts.
    pub fn upper(self) -> bool {
        self != Self::Lower
    }

    /// Whether Z < −b counts.
    pub fn lower(self) -> bool {
        self != Self::Upper
    }

    /// How far `z` strays in the directions that count.
    pub fn excess(self, z: f64) -> f64 {
        match self {
            Self::Both => z.abs(),
            Self::Upper => z,
            Self::Lower => -z,
        }
    }
}

/// What Z(w) = √n (ν(w) − E(w)) is divided by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Statistic {
    /// Nothing.
    #[default]
    Raw,
    /// σ(w), the standard deviation of the loss.
    Normalized,
    /// √E(w), as in Vapnik's relative bound. For classifiers only.
    Relative,
}

/// The statistic whose supremum is sought, and the weights that it ranges over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    /// What Z is divided by.
    pub statistic: Statistic,
    /// Which direction counts.
    pub sides: Sides,
    /// Weights whose σ is below this are left out.
    pub sigma_floor: f64,
}

impl Question {
    /// The statistic, the sides and any floor, in a few words.
    pub fn describe(&self) -> String {
        let sides = if self.sides == Sides::Both { "both sides".into() } else { format!("{:?} side", self.sides) };
        let floor = if self.sigma_floor > 0.0 {
            format!(", leaving out weights with σ < {}", self.sigma_floor)
        } else {
            String::new()
        };
        format!("{:?}, {sides}", self.statistic).to_lowercase() + &floor
    }

    /// The divisor of Z at a weight with this true error and σ, or `None` where the weight is left out.
    pub fn scale(&self, error: f64, sigma: f64) -> Option<f64> {
        let scale = match self.statistic {
            Statistic::Raw => 1.0,
            Statistic::Normalized => sigma,
            Statistic::Relative => error.sqrt(),
        };
        (sigma >= self.sigma_floor && scale > 0.0).then_some(scale)
    }

    /// The true errors at which a classifier's σ = √(E(1 − E)) clears the floor.
    pub fn error_range(&self) -> (f64, f64) {
        let variance = self.sigma_floor.powi(2);
        let least = variance / (0.5 + (0.25 - variance).max(0.0).sqrt());
        (least, 1.0 - least)
    }

    /// The divisor of Z for a classifier with this true error, floor aside.
    pub fn classifier_scale(&self, error: f64) -> f64 {
        let unfloored = Self { sigma_floor: 0.0, ..*self };
        unfloored.scale(error, classifier_sigma(error)).unwrap_or(f64::MIN_POSITIVE)
    }

    /// The signed statistic of a classifier that errs on `errors` of `samples` points.
    pub fn classifier_statistic(&self, errors: f64, samples: f64, error: f64) -> f64 {
        (errors - samples * error) / samples.sqrt() / self.classifier_scale(error)
    }
}

/// σ of a loss that is 1 with probability `error` and otherwise 0.
pub fn classifier_sigma(error: f64) -> f64 {
    (error * (1.0 - error)).max(0.0).sqrt()
}

/// The set of weights over which the supremum is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Supremum {
    /// Every weight.
    #[default]
    Continuum,
    /// The grid's weights alone.
    Grid,
}
