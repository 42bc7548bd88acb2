//! Bounds that hold for every distribution.

use serde::{Deserialize, Serialize};
use std::f64::consts::{E, LN_2};

/// ln of Sauer's bound on the classifications of 2n points, at VC dimension `v`.
fn ln_growth(v: f64, n: f64) -> f64 {
    if 2.0 * n < v { 2.0 * n * LN_2 } else { v * (2.0 * E * n / v).ln() }
}

/// ln of Vapnik's bound on P(sup |ν − E| > ε). It is above 0 where the bound says nothing.
pub fn ln_vapnik(v: f64, n: f64, epsilon: f64) -> f64 {
    6f64.ln() + ln_growth(v, n) - n * epsilon * epsilon / 4.0
}

/// ln of Vapnik's bound on P(sup (E − ν)/√E > ε).
pub fn ln_vapnik_relative(v: f64, n: f64, epsilon: f64) -> f64 {
    8f64.ln() + ln_growth(v, n) - n * epsilon * epsilon / 4.0
}

/// The ε past which both of Vapnik's bounds fall: √(4 (v/n) ln(2en/v)).
pub fn vapnik_shrinkage(v: f64, n: f64) -> f64 {
    (4.0 * ln_growth(v, n) / n).sqrt()
}

/// ln of Hoeffding's bound, summed over `events` one-sided deviations of losses that span `range`.
pub fn ln_hoeffding(events: f64, range: f64, n: f64, epsilon: f64) -> f64 {
    events.ln() - 2.0 * n * (epsilon / range).powi(2)
}

/// The largest true error of a classifier with no training error, if |ν − E|/σ ≤ ε everywhere.
pub fn consistent_error(epsilon: f64) -> f64 {
    1.0 / (1.0 + epsilon.powi(-2))
}

/// The constants of Talagrand's bound, which the theorem does not give.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Talagrand {
    /// The leading factor.
    pub k1: f64,
    /// The factor within the power.
    pub k2: f64,
    /// The bound needs n ≥ `k3` · v/ε².
    pub k3: f64,
}

impl Talagrand {
    /// ln of K₁ (K₂nε²/v)^v e^(−2nε²), where n is large enough for it.
    pub fn ln_bound(&self, v: f64, n: f64, epsilon: f64) -> Option<f64> {
        let square = n * epsilon * epsilon;
        (square >= self.k3 * v).then(|| self.k1.ln() + v * (self.k2 * square / v).ln() - 2.0 * square)
    }

    /// √((v/n) max(K₃, ½ ln K₂)).
    pub fn shrinkage(&self, v: f64, n: f64) -> f64 {
        (v / n * self.k3.max(self.k2.ln() / 2.0)).sqrt()
    }
}
