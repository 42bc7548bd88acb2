//! The binomial law in log space. statrs's tail is wrong, and its beta quantile hangs, at our sizes.

use super::{bisect, ln_gamma};

pub fn ln_choose(n: f64, k: f64) -> f64 {
    ln_gamma(n + 1.0) - ln_gamma(k + 1.0) - ln_gamma(n - k + 1.0)
}

/// ln P(X = k).
pub fn ln_mass(n: u64, p: f64, k: u64) -> f64 {
    let term = |count: u64, ln_chance: f64| if count == 0 { 0.0 } else { count as f64 * ln_chance };
    ln_choose(n as f64, k as f64) + term(k, p.ln()) + term(n - k, (-p).ln_1p())
}

/// ln P(X ≥ k).
pub fn ln_at_least(n: u64, p: f64, k: i64) -> f64 {
    if k <= 0 || (p >= 1.0 && k as u64 <= n) {
        return 0.0;
    }
    let k = k as u64;
    if k > n || p <= 0.0 {
        return f64::NEG_INFINITY;
    }
    if (k as f64) < n as f64 * p {
        // The terms below fall only on the far side of the mean.
        return (-ln_at_most(n, p, k as i64 - 1).exp()).ln_1p();
    }
    let (mut term, mut sum) = (1.0, 1.0);
    for j in k..n {
        term *= (n - j) as f64 / (j + 1) as f64 * p / (1.0 - p);
        sum += term;
        if term < 1e-15 * sum {
            break;
        }
    }
    ln_mass(n, p, k) + f64::ln(sum)
}

/// ln P(X ≤ k).
pub fn ln_at_most(n: u64, p: f64, k: i64) -> f64 {
    ln_at_least(n, 1.0 - p, n as i64 - k)
}

/// The Clopper–Pearson 95% interval for a probability.
pub fn interval(hits: u64, trials: u64) -> [f64; 2] {
    let (ln_risk, share, k) = (0.025f64.ln(), hits as f64 / trials as f64, hits as i64);
    let low = if hits == 0 { 0.0 } else { bisect(0.0, share, |p| ln_at_least(trials, p, k) > ln_risk) };
    let high = if hits == trials { 1.0 } else { bisect(share, 1.0, |p| ln_at_most(trials, p, k) < ln_risk) };
    [low, high]
}

/// The Kullback–Leibler divergence of a coin with bias `q` from one with bias `p`.
pub fn divergence(q: f64, p: f64) -> f64 {
    let term = |a: f64, b: f64| if a > 0.0 { a * (a / b).ln() } else { 0.0 };
    term(q, p) + term(1.0 - q, 1.0 - p)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_equal_the_sum_of_their_terms() {
        for (n, p) in [(10, 0.5), (40, 0.03), (200, 0.9)] {
            for k in 0..=n {
                let sum: f64 = (k..=n).map(|j| ln_mass(n, p, j).exp()).sum();
                assert!((ln_at_least(n, p, k as i64).exp() - sum).abs() <= 1e-11 * sum + 1e-300, "{n} {p} {k}");
            }
        }
    }

    #[test]
    fn the_tail_at_the_mean_is_a_half_for_a_billion_samples() {
        assert!((ln_at_least(1_000_000_001, 0.5, 500_000_001).exp() - 0.5).abs() < 1e-5);
    }

    #[test]
    fn no_hits_give_an_upper_limit() {
        for trials in [1000, 10_000_000] {
            let [low, high] = interval(0, trials);
            assert_eq!(low, 0.0);
            assert!((high / (1.0 - 0.025f64.powf(1.0 / trials as f64)) - 1.0).abs() < 1e-6);
        }
    }
}
