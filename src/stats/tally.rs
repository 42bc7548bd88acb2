//! The running totals of one case. Trials are added one by one in their own order, so no digit depends on batches.

use super::moments::{Estimate, Moments, WeightedMean};
use super::spectrum::{Quantile, Spectrum};
use crate::engine::{Clumps, Trial};
use crate::math::{binomial, normal::Z95};
use crate::theory::PLACES;
use serde::{Deserialize, Serialize};

/// Clump counts from this on are pooled.
const MANY_CLUMPS: usize = 4;
/// A relative error is believed only with this many effective hits.
const TRUSTED_HITS: f64 = 25.0;

/// The simulated side of one level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exceedance {
    /// P(sup > b). With no hits it is 0, and `interval` gives the upper limit.
    pub probability: f64,
    /// Its logarithm, which stays finite where the probability underflows.
    pub ln_probability: Option<f64>,
    /// The standard error, of sampling and search together.
    pub std_error: f64,
    /// The 95% interval, widened by the search's error.
    pub interval: [f64; 2],
    /// Its logarithms.
    pub ln_interval: [Option<f64>; 2],
    /// The standard error of sampling alone, over the probability.
    pub relative_error: Option<f64>,
    /// How much a search or mesh half as fine changes the probability, over the probability.
    pub relative_search_error: Option<f64>,
    /// The trials that exceeded.
    pub hits: u64,
    /// How many equally weighted hits they are worth: the effective sample size.
    pub effective_hits: f64,
    /// E\[D_b\], the mean volume of weights above the level.
    pub mean_volume: f64,
    /// Its standard error.
    pub mean_volume_std_error: f64,
    /// One side's clumps, if they were asked for.
    pub clumps: Option<ClumpEstimates>,
}

/// The measured clumps on one side of one level.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClumpEstimates {
    /// Their mean number.
    pub count: Estimate,
    /// Given that there are any, the chances of 1, 2, 3, and 4 or more.
    pub counts: Vec<Estimate>,
    /// E\[D\].
    pub volume: Estimate,
    /// E\[D | D > 0\].
    pub volume_given_any: Option<Estimate>,
    /// The mean volume of one clump.
    pub size: Option<Estimate>,
    /// E\[D²\]/E\[D\], the bundle size averaged over the exceeding weights.
    pub bundle_size: Option<Estimate>,
    /// The tallest clump's root-mean-square semi-axes, longest first.
    pub axes: Vec<Estimate>,
    /// The share of the maxima in each tenth of the range of places.
    pub places: Vec<Estimate>,
}

/// The simulated side of a case, levels aside.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The trials run.
    pub trials: u64,
    /// The mean of the supremum.
    pub mean_sup: f64,
    /// Its standard error.
    pub mean_sup_std_error: f64,
    /// The mean of Z at the least training error. Over √n, it is how much that error flatters the net.
    pub mean_erm_gap: Option<Estimate>,
    /// For a search from many starts, the mean bound after 1, 2, 4, … of them.
    pub progress: Vec<Estimate>,
    /// The supremum's median, and its 90%, 95% and 99% points, where the trials suffice.
    pub quantiles: Vec<Quantile>,
    /// Points `[b, P(sup > b), standard error]` of the whole tail.
    pub curve: Vec<[f64; 3]>,
}

/// Weights here are over e^`ln_unit`, the largest so far, since a far tail's would underflow.
#[derive(Clone, Debug, Default)]
struct LevelTally {
    threshold: f64,
    ln_unit: f64,
    hits: u64,
    /// Of the trials that reach the level: the weight of those that exceed, the change in that under doubt, the
    /// volume, and one side's clumps and their volume.
    totals: [Moments; 5],
    /// Volume given any, volume of one, bundle size, then the counts, places and squared axes.
    means: Vec<WeightedMean>,
}

impl LevelTally {
    fn add(&mut self, trial: &Trial, volume: f64, clumps: Option<&Clumps>) {
        let (exceeds, would_exceed) = (trial.sup > self.threshold, trial.sup + trial.doubt > self.threshold);
        if !exceeds && !would_exceed && volume == 0.0 {
            return;
        }
        if trial.ln_weight > self.ln_unit {
            let factor = (self.ln_unit - trial.ln_weight).exp();
            self.totals.iter_mut().for_each(|total| total.rescale(factor));
            self.means.iter_mut().for_each(|mean| mean.rescale(factor));
            self.ln_unit = trial.ln_weight;
        }
        let (weight, (count, own_volume)) =
            ((trial.ln_weight - self.ln_unit).exp(), clumps.map_or((0.0, 0.0), |clumps| (clumps.count, clumps.volume)));
        self.hits += u64::from(exceeds);
        let values = [f64::from(exceeds), f64::from(would_exceed) - f64::from(exceeds), volume, count, own_volume];
        self.totals.iter_mut().zip(values).for_each(|(total, value)| total.add(weight * value));
        let Some(clumps) = clumps.filter(|_| count > 0.0) else { return };
        let one_of =
            |bins: usize, bin: f64| (0..bins).map(move |other| (f64::from(other == (bin as usize).min(bins - 1)), 1.0));
        let sizes = [(own_volume, 1.0), (own_volume / count, count), (own_volume, own_volume)];
        let axes = clumps.squared_axes.iter().map(|&axis| (axis, f64::from(own_volume > 0.0)));
        self.means.resize(sizes.len() + MANY_CLUMPS + PLACES + clumps.squared_axes.len(), WeightedMean::default());
        let terms = sizes
            .into_iter()
            .chain(one_of(MANY_CLUMPS, count - 1.0))
            .chain(one_of(PLACES, trial.place * PLACES as f64))
            .chain(axes);
        self.means.iter_mut().zip(terms).for_each(|(mean, (value, share))| mean.add(value, weight * share));
    }

    fn clumps(&self, count: Estimate, volume: Estimate) -> ClumpEstimates {
        let mut means = self.means.iter().map(WeightedMean::estimate);
        let [volume_given_any, size, bundle_size] = [(); 3].map(|()| means.next().flatten());
        let [counts, places] = [MANY_CLUMPS, PLACES].map(|bins| means.by_ref().take(bins).flatten().collect());
        let root = |square: Estimate| Estimate {
            value: square.value.max(0.0).sqrt(),
            std_error: square.std_error / (2.0 * square.value.sqrt()).max(1e-300),
        };
        ClumpEstimates {
            count,
            counts,
            volume,
            volume_given_any,
            size,
            bundle_size,
            axes: means.flatten().map(root).collect(),
            places,
        }
    }
}

/// The totals of a case so far.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    trials: u64,
    /// The heaviest weight, or 0 while every trial's is 1.
    heaviest: f64,
    has_clumps: bool,
    /// The highest supremum among the trials that are not tilted far, and its trial.
    notable: Option<(f64, u64)>,
    sup: WeightedMean,
    erm_gap: WeightedMean,
    progress: Vec<WeightedMean>,
    spectrum: Spectrum,
    levels: Vec<LevelTally>,
}

impl Tally {
    /// `thresholds` are what a supremum must pass at each level: infinite where none can.
    pub fn new(thresholds: impl Iterator<Item = f64>) -> Self {
        Self {
            levels: thresholds
                .map(|threshold| LevelTally { threshold, ln_unit: f64::MIN, ..LevelTally::default() })
                .collect(),
            ..Self::default()
        }
    }

    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// The number of a trial whose surface is worth a look.
    pub fn notable(&self) -> Option<u64> {
        self.notable.map(|notable| notable.1)
    }

    pub fn add(&mut self, trial: &Trial) {
        let weight = if trial.ln_weight == 0.0 { 1.0 } else { trial.ln_weight.exp() };
        self.trials += 1;
        self.heaviest = self.heaviest.max(if trial.ln_weight == 0.0 { 0.0 } else { weight.max(1.0) });
        self.has_clumps = !trial.clumps.is_empty();
        if weight > 0.1 && self.notable.is_none_or(|(highest, _)| trial.sup > highest) {
            self.notable = Some((trial.sup, trial.number));
        }
        self.sup.add(trial.sup, weight);
        self.erm_gap.add(trial.erm_gap, weight);
        self.progress.resize(trial.progress.len().max(self.progress.len()), WeightedMean::default());
        self.progress.iter_mut().zip(trial.endless_progress()).for_each(|(mean, best)| mean.add(best, weight));
        self.spectrum.add(trial.sup, weight);
        for (index, (level, &volume)) in self.levels.iter_mut().zip(&trial.volumes).enumerate() {
            level.add(trial, volume, trial.clumps.get(index));
        }
    }

    /// Whether every level that can be reached has enough hits, and this relative standard error or less.
    pub fn has_reached(&self, relative_error: f64) -> bool {
        self.levels.iter().filter(|level| level.threshold.is_finite()).all(|level| {
            let hits = level.totals[0].padded(self.trials as f64);
            hits.effective_count() >= TRUSTED_HITS && hits.estimate().std_error <= relative_error * hits.mean()
        })
    }

    pub fn quantile(&self, confidence: f64) -> Option<Quantile> {
        self.spectrum.quantile(confidence, self.trials)
    }

    pub fn summary(&self) -> Summary {
        let sup = self.sup.estimate().unwrap_or_default();
        Summary {
            trials: self.trials,
            mean_sup: sup.value,
            mean_sup_std_error: sup.std_error,
            mean_erm_gap: self.erm_gap.estimate(),
            progress: self.progress.iter().filter_map(WeightedMean::estimate).collect(),
            quantiles: [0.5, 0.9, 0.95, 0.99].into_iter().filter_map(|confidence| self.quantile(confidence)).collect(),
            curve: self.spectrum.curve(self.trials, 64),
        }
    }

    pub fn exceedance(&self, index: usize) -> Exceedance {
        let (level, trials) = (&self.levels[index], self.trials.max(1));
        if !level.threshold.is_finite() {
            return Exceedance::default();
        }
        let totals = level.totals.map(|total| total.padded(trials as f64));
        let [_, _, volume, count, own_volume] = totals.map(|total| total.estimate().times(level.ln_unit.exp()));
        let (hits, is_plain, finite) =
            (totals[0].estimate(), self.heaviest == 0.0, |value: f64| value.is_finite().then_some(value));
        let ln_probability = if is_plain {
            (level.hits as f64 / trials as f64).ln()
        } else {
            (hits.value.ln() + level.ln_unit).min(0.0)
        };
        let (relative, doubt) = (hits.std_error / hits.value, totals[1].mean().abs() / hits.value);
        let sampled = match is_plain || hits.value == 0.0 {
            true => binomial::interval(level.hits, trials).map(|end| (end * self.heaviest.max(1.0)).ln()),
            // Weights are skewed, so their mean is nearer to normal on a log scale.
            false => [-1.0, 1.0].map(|sign| ln_probability + sign * Z95 * relative),
        };
        let widening = finite(doubt).unwrap_or(0.0).ln_1p();
        let ln_interval = [sampled[0] - widening, (sampled[1] + widening).min(0.0)];
        let probability = if is_plain { level.hits as f64 / trials as f64 } else { ln_probability.exp() };
        Exceedance {
            probability,
            ln_probability: finite(ln_probability),
            std_error: finite(probability * relative.hypot(doubt / Z95)).unwrap_or(0.0),
            interval: ln_interval.map(f64::exp),
            ln_interval: ln_interval.map(finite),
            relative_error: finite(relative),
            relative_search_error: finite(doubt),
            hits: level.hits,
            effective_hits: if is_plain { level.hits as f64 } else { totals[0].effective_count() },
            mean_volume: volume.value.min(f64::MAX),
            mean_volume_std_error: finite(volume.std_error).unwrap_or(volume.value.min(f64::MAX)),
            clumps: self.has_clumps.then(|| level.clumps(count, own_volume)),
        }
    }
}
