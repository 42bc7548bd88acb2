//! Laws that hold exactly: the supremum in one dimension, and the mean exceedance volume of every classifier.

use super::Applied;
use crate::math::quadrature::Rule;
use crate::math::{binomial, bisect, ln_gamma, ln_sum, normal};
use crate::model::{Classifier, Geometry};
use crate::question::{Question, Samples, Sides, Statistic, classifier_sigma};
use std::f64::consts::LN_2;

/// Up to this n, boundary crossings are summed exactly. Past it, corrected limits are within about 1/n.
const MOST_SUMMED: u64 = 2000;

/// ln P(sup (ν − E) > ε) for thresholds on a line: Smirnov's sum.
pub fn ln_smirnov(n: u64, epsilon: f64) -> f64 {
    let count = n as f64;
    if n > 1_000_000 {
        let b = epsilon * count.sqrt() + 1.0 / (6.0 * count.sqrt());
        return -2.0 * b * b - 4.0 * b.powi(4) / (9.0 * count);
    }
    let term = |j: f64| {
        let reach = epsilon + j / count;
        binomial::ln_choose(count, j) + (count - j) * (1.0 - reach).ln() + (j - 1.0) * reach.ln()
    };
    epsilon.ln() + ln_sum((0..n).map(|j| j as f64).take_while(|j| epsilon + j / count < 1.0).map(term))
}

/// ln of Kolmogorov's limit law, P(sup |B| > b) for a Brownian bridge.
pub fn ln_kolmogorov(b: f64) -> f64 {
    let series: f64 = (1..200).map(f64::from).map(|k| -(-1f64).powf(k) * (-2.0 * (k * k - 1.0) * b * b).exp()).sum();
    if b < 0.15 { 0.0 } else { (LN_2 - 2.0 * b * b + series.ln()).min(0.0) }
}

/// ln of Kuiper's limit law, P(sup B − inf B > b).
pub fn ln_kuiper(b: f64) -> f64 {
    let series: f64 =
        (1..200).map(f64::from).map(|k| (4.0 * k * k * b * b - 1.0) * (-2.0 * (k * k - 1.0) * b * b).exp()).sum();
    if b < 0.3 { 0.0 } else { (LN_2 - 2.0 * b * b + series.ln()).min(0.0) }
}

/// The chance that some order statistic of n uniform numbers leaves its interval, `earliest[i]` to `latest[i]`.
///
/// Follows a Poisson process's count and adds up the mass that leaves, so small chances keep their digits.
fn leaving_chance(earliest: &[f64], latest: &[f64]) -> f64 {
    let (n, rate) = (earliest.len(), earliest.len() as f64);
    let ln_factorials: Vec<f64> = (0..=n).map(|k| ln_gamma(k as f64 + 1.0)).collect();
    let ln_poisson = |k: usize, mean: f64| if k == 0 { -mean } else { k as f64 * mean.ln() - mean - ln_factorials[k] };
    let mut times: Vec<f64> = earliest.iter().chain(latest).copied().filter(|t| 0.0 < *t && *t < 1.0).collect();
    times.sort_by(f64::total_cmp);
    times.dedup();
    let (mut mass, mut first, mut now, mut left) = (vec![1.0], 0, 0.0, 0.0);
    for time in times {
        let mean = rate * (time - now);
        let jumps = (0..=n).map(|k| (k, ln_poisson(k, mean))).take_while(|&(k, ln)| ln > -45.0 || (k as f64) < mean);
        let jumps: Vec<f64> = jumps.map(|jump| jump.1.exp()).collect();
        let mut next = vec![0.0; (mass.len() + jumps.len()).min(n + 1 - first)];
        for (offset, jump) in jumps.iter().enumerate().take(next.len()) {
            next[offset..].iter_mut().zip(&mass).for_each(|(next, mass)| *next += jump * mass);
        }
        let allowed = latest.partition_point(|&t| t <= time)..=earliest.partition_point(|&t| t < time);
        for (count, mass) in (first..).zip(&mut next).filter(|state| !allowed.contains(&state.0)) {
            left += std::mem::take(mass) * (ln_poisson(n - count, rate * (1.0 - time)) - ln_poisson(n, rate)).exp();
        }
        let Some(start) = next.iter().position(|&mass| mass > 1e-290) else { break };
        let end = next.iter().rposition(|&mass| mass > 1e-290).unwrap_or(start);
        (mass, first, now) = (next[start..=end].to_vec(), first + start, time);
    }
    left.min(1.0)
}

/// The true error at which `count` errors make the statistic equal `value`, which falls as the error rises.
fn error_where(question: &Question, n: f64, count: f64, value: f64, (least, most): (f64, f64)) -> f64 {
    match question.statistic {
        Statistic::Raw => (count / n - value / n.sqrt()).clamp(least, most),
        _ if question.classifier_statistic(count, n, least) <= value => least,
        _ if question.classifier_statistic(count, n, most) >= value => most,
        _ => bisect(least, most, |error| question.classifier_statistic(count, n, error) < value),
    }
}

/// ln P(sup > b) from an exact law, for the noiseless classifiers with one input or one free weight.
pub fn ln_exceedance(model: &Classifier, samples: Samples, question: &Question, b: f64) -> Applied<f64> {
    let twinned = model.is_perceptron() && question.statistic != Statistic::Relative;
    if model.dim > 1 || model.noise > 0.0 || (model.is_perceptron() && !twinned) {
        return Err("no exact law is known for this case".into());
    }
    let sides = if twinned { Sides::Both } else { question.sides };
    let is_plain = question.statistic == Statistic::Raw && question.sigma_floor == 0.0;
    let (n, root) = (samples.count().unwrap_or(u64::MAX), samples.root().unwrap_or(f64::INFINITY));
    let (count, epsilon) = (n as f64, b / root);
    if model.geometry == Geometry::Rectangle {
        // On a line, the best interval on one side may be the complement of one that wraps round.
        if !is_plain || sides != Sides::Both {
            return Err("Kuiper's law is for the raw statistic on both sides".into());
        }
        let limit = ln_kuiper(b + 1.0 / (3.0 * root));
        if n > MOST_SUMMED || n == 1 {
            return Ok(if n == 1 { f64::from(epsilon < 1.0).ln() } else { limit });
        }
        // Turn the circle so that the lowest point is at 0: any of the n samples may be the one there.
        let bounds = |shift: f64| (1..n).map(|j| j as f64 / count + shift).collect::<Vec<f64>>();
        let chance = 1.0 - count * (1.0 - leaving_chance(&bounds(1.0 / count - epsilon), &bounds(0.0)));
        let chance = if epsilon <= 1.0 / count { 1.0 } else { chance };
        return if chance > 1e-7 {
            Ok(chance.min(1.0).ln())
        } else {
            Err("Kuiper's law at finite n is summed only down to 1e-7".into())
        };
    }
    let one_side = || if samples == Samples::Gaussian { -2.0 * b * b } else { ln_smirnov(n, epsilon) };
    match (is_plain, sides) {
        (true, Sides::Upper | Sides::Lower) => Ok(one_side()),
        // Both sides are crossed with a chance below e^(−6b²) of that of either.
        (true, _) if b > 2.2 || epsilon >= 0.5 => Ok(LN_2 + one_side()),
        (true, _) if n > MOST_SUMMED => Ok(ln_kolmogorov(b + 1.0 / (6.0 * root) + (b - 1.0) / (4.0 * count))),
        _ if n > MOST_SUMMED => Err(format!("this statistic's exact law is summed only up to n = {MOST_SUMMED}")),
        _ => {
            let range @ (least, most) = question.error_range();
            // Sample i must not come while i errors would be too many, nor later than i − 1 would be too few.
            let too_many = |i: u64| {
                Some(error_where(question, count, i as f64, b, range))
                    .filter(|&t| sides.upper() && t > least)
                    .unwrap_or(0.0)
            };
            let too_few = |i: u64| {
                Some(error_where(question, count, (i - 1) as f64, -b, range))
                    .filter(|&t| sides.lower() && t < most)
                    .unwrap_or(1.0)
            };
            let chance = leaving_chance(
                &(1..=n).map(too_many).collect::<Vec<f64>>(),
                &(1..=n).map(too_few).collect::<Vec<f64>>(),
            );
            if chance > 1e-250 {
                Ok(chance.ln())
            } else {
                Err("this statistic's exact law is summed only down to 1e-250".into())
            }
        }
    }
}

/// ln P(the statistic exceeds b on one side) at a weight with a 0–1 loss. `sign` is that of Z.
pub fn ln_point_tail(samples: Samples, question: &Question, error: f64, sign: f64, b: f64) -> f64 {
    let height = b * question.classifier_scale(error);
    let Samples::Finite(n) = samples else { return normal::ln_tail(height / classifier_sigma(error)) };
    let chance = if sign > 0.0 { error } else { 1.0 - error };
    binomial::ln_at_least(n, chance, (n as f64 * chance + height * (n as f64).sqrt() + 1e-9).floor() as i64 + 1)
}

/// `(E, ln volume)` nodes for integrals over the weights that clear the floor.
pub(super) fn volume_nodes(model: &Classifier, question: &Question, edges: &[f64]) -> Vec<(f64, f64)> {
    let ((least, most), rule) = (model.error_range(question), Rule::gauss(3));
    // Crowded towards the ends, where σ and the volume change fastest.
    let mut edges: Vec<f64> = (0..=400)
        .map(|j| least + (most - least) * (1.0 - (f64::from(j) * std::f64::consts::PI / 400.0).cos()) / 2.0)
        .chain(edges.iter().copied())
        .collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|a, b| *a - *b < 1e-13);
    edges
        .windows(2)
        .flat_map(|pair| rule.on(pair[0], pair[1]))
        .map(|(error, weight)| (error, weight.ln() + model.ln_volume_density(error)))
        .collect()
}

/// ln E\[D_b\] = ln ∫ P(Z(w) > b) dw, summed over the sides asked for.
pub fn ln_mean_volume(model: &Classifier, samples: Samples, question: &Question, b: f64) -> f64 {
    let side = |&sign: &f64| {
        // The integrand jumps wherever one more error is needed. For large n the jumps are small and average out.
        let jumps = samples.count().filter(|&n| n <= 5000).map_or(Vec::new(), |n| {
            (0..=n)
                .map(|count| error_where(question, n as f64, count as f64, sign * b, model.error_range(question)))
                .collect()
        });
        ln_sum(
            volume_nodes(model, question, &jumps)
                .into_iter()
                .map(|(error, ln_volume)| ln_volume + ln_point_tail(samples, question, error, sign, b)),
        )
    };
    ln_sum(question.sides.signs().iter().map(side))
}
