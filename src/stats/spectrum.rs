//! The law of the supremum, as a histogram whose bins are one part in 2,048 wide.

use crate::math::normal::Z95;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The bits of a float that name its bin, and those that name its place on a page of bins.
const BIN_SHIFT: u32 = 12;
const PAGE: u32 = 2048;

/// The level that the supremum stays at or below with some confidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quantile {
    /// The chance of staying at or below the level.
    pub confidence: f64,
    /// The level b.
    pub level: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

/// For each bin: the sum of its trials' weights, the sum of their squares, and its highest supremum.
#[derive(Clone, Debug, Default)]
pub struct Spectrum(BTreeMap<u32, Vec<[f64; 3]>>);

impl Spectrum {
    pub fn add(&mut self, sup: f64, weight: f64) {
        let bin = (sup.max(0.0) as f32).abs().to_bits() >> BIN_SHIFT;
        let bin = &mut self.0.entry(bin / PAGE).or_insert_with(|| vec![[0.0; 3]; PAGE as usize])[(bin % PAGE) as usize];
        *bin = [bin[0] + weight, bin[1] + weight * weight, bin[2].max(sup)];
    }

    /// From the top down: each occupied bin's highest value, the chance of being above it, and that chance's variance.
    fn tails(&self, trials: f64) -> impl Iterator<Item = (f64, f64, f64)> {
        let bins = self.0.values().rev().flat_map(|page| page.iter().rev()).filter(|bin| bin[0] > 0.0);
        bins.scan([0.0; 2], move |above, bin| {
            let [chance, square] = above.map(|sum| sum / trials);
            *above = [above[0] + bin[0], above[1] + bin[1]];
            Some((bin[2], chance, (square - chance * chance).max(0.0) / trials))
        })
    }

    /// `None` if too few trials lie above it for an interval.
    pub fn quantile(&self, confidence: f64, trials: u64) -> Option<Quantile> {
        let risk = 1.0 - confidence;
        let lowest = |allowed: f64| self.tails(trials as f64).take_while(|tail| tail.1 <= allowed).last();
        let (level, ..) = lowest(risk)?;
        // The count above the true quantile is uncertain by about as much as the first count past the risk.
        let (_, chance, variance) = self.tails(trials as f64).find(|tail| tail.1 > risk).unwrap_or((
            0.0,
            risk,
            risk * confidence / trials as f64,
        ));
        let reach = Z95 * (variance * risk / chance).sqrt();
        Some(Quantile { confidence, level, interval: [lowest(risk + reach)?.0, lowest(risk - reach)?.0] })
    }

    /// `[level, chance of being above it, standard error]` at evenly spaced levels, as far as that error is under 30%.
    pub fn curve(&self, trials: u64, points: usize) -> Vec<[f64; 3]> {
        let is_known = |tail: &(f64, f64, f64)| tail.2 > 0.0 && tail.2.sqrt() < 0.3 * tail.1;
        let tails: Vec<(f64, f64, f64)> = self.tails(trials as f64).collect();
        let (Some(high), Some(low)) = (tails.iter().find(|tail| is_known(tail)), tails.last()) else {
            return Vec::new();
        };
        let at = |point: usize| {
            let level = low.0 + (high.0 - low.0) * point as f64 / (points - 1) as f64;
            let tail = tails.get(tails.partition_point(|tail| tail.0 > level)).filter(|tail| is_known(tail))?;
            Some([level, tail.1.min(1.0), tail.2.sqrt()])
        };
        (0..points).filter_map(at).collect()
    }
}
