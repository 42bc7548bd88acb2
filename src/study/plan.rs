//! How many samples keep the supremum under ε, or what ε a number of samples keeps it under.
//!
//! The supremum's quantile q changes slowly with n, so n = (q/ε)² is iterated until it settles. Fresh trials then
//! confirm the answer.

use crate::case::Case;
use crate::config::Experiment;
use crate::error::{Error, Result, refuse};
use crate::math::bisect;
use crate::question::{Samples, Statistic};
use crate::record::Execution;
use crate::run::Runner;
use crate::stats::{Exceedance, Quantile};
use crate::theory::Theory;
use serde::Serialize;

const MOST_ROUNDS: usize = 8;
const MOST_TRIALS: u64 = 20_000_000;

/// What is given.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The gap to stay within. The plan finds n.
    Epsilon(f64),
    /// The sample size. The plan finds ε.
    Samples(u64),
}

/// The answer to a [`Goal`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The model and the statistic, in words.
    pub question: String,
    /// `"samples"` or `"epsilon"`, which `interval` and `predictions` are in terms of.
    pub solved_for: &'static str,
    /// n.
    pub samples: u64,
    /// ε.
    pub epsilon: f64,
    /// The chance of staying within ε.
    pub confidence: f64,
    /// The 95% interval of the answer.
    pub interval: [f64; 2],
    /// Whether the search only bounds the supremum from below, so that the true answer is at least this.
    pub lower_bound: bool,
    /// The rows of the table, if n is more than that: they then stand in poorly for the population.
    pub exceeds_rows: Option<usize>,
    /// What theory would answer.
    pub predictions: PlanPredictions,
    /// P(sup > ε√n) at the answer, from trials that took no part in finding it.
    pub confirmation: Exceedance,
    /// The runs that led there.
    pub steps: Vec<PlanStep>,
    /// How the last of them was run.
    pub execution: Execution,
}

/// Theory's answers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlanPredictions {
    /// The heuristic's.
    pub pch: Option<f64>,
    /// What Vapnik's bound proves sufficient.
    pub vapnik: Option<f64>,
    /// What Hoeffding's bound proves sufficient, for a loss matrix.
    pub hoeffding: Option<f64>,
}

/// One run of a plan.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PlanStep {
    /// n.
    pub samples: u64,
    /// The trials run.
    pub trials: u64,
    /// The supremum's quantile at the confidence.
    pub quantile: Quantile,
    /// Points `[b, P(sup > b), standard error]` of its tail.
    pub curve: Vec<[f64; 3]>,
}

struct Planner<'a> {
    experiment: &'a Experiment,
    runner: &'a Runner<'a>,
    confidence: f64,
}

impl Planner<'_> {
    /// Past this n the supremum's law no longer changes noticeably, so this n stands in for any larger one.
    fn most_samples(&self) -> u64 {
        let case = &self.experiment.cases[0];
        let usual = if case.question.statistic == Statistic::Raw { 100_000 } else { 10_000_000 };
        usual.max(20 * case.model.rows().unwrap_or(0) as u64).max(10_000 * case.model.dim() as u64)
    }

    fn case(&self, samples: u64, level: f64, seed_offset: u64) -> Case {
        let mut case = self.experiment.cases[0].clone();
        (case.samples, case.seed) =
            (Samples::Finite(samples.min(self.most_samples())), case.seed.wrapping_add(seed_offset << 40));
        self.experiment.config.aim(&mut case, vec![level]);
        case
    }

    /// The config's trials, or more where they are cheap or the confidence needs them.
    fn trials(&self, case: &Case, share: u64) -> Result<u64> {
        let is_cheap = case.model.dim() == 1 && case.model.rows().is_none() && case.model.vc_dimension().is_some();
        let cheap = case.samples.count().filter(|_| is_cheap).map_or(0, |n| (200_000_000 / n).min(200_000));
        let needed = if case.tilted_levels.is_empty() {
            (20.0 / (1.0 - self.confidence).min(self.confidence)) as u64
        } else {
            2000
        };
        if needed > MOST_TRIALS {
            refuse!(
                "this model has no importance sampler, and plain sampling would need {needed} trials for that `--confidence`"
            );
        }
        Ok((self.experiment.trials.max(cheap).min(MOST_TRIALS) / share).max(needed))
    }

    /// The quantile at n, by a run that is aimed at `level`.
    fn step(&self, samples: u64, mut level: f64, share: u64) -> Result<(PlanStep, Execution)> {
        for _ in 0..MOST_ROUNDS {
            let case = self.case(samples, level, 0);
            let trials = self.trials(&case, share)?;
            let (tally, execution) = self.runner.tally(&case, trials)?;
            let curve = tally.summary().curve;
            // A tilt that is aimed wrongly says little about the quantile, but shows where to aim.
            let ln_miss = tally.exceedance(0).ln_probability.map_or(-10.0, |ln| ln - (1.0 - self.confidence).ln());
            match tally
                .quantile(self.confidence)
                .filter(|_| case.tilted_levels.is_empty() || ln_miss.abs() < 3.0 || curve.is_empty())
            {
                Some(quantile) => {
                    return Ok((
                        PlanStep { samples: samples.min(self.most_samples()), trials, quantile, curve },
                        execution,
                    ));
                }
                None => level *= (1.0 + ln_miss / (5.0 - 2.0 * (1.0 - self.confidence).ln())).clamp(0.6, 1.5),
            }
        }
        Err(Error::Input(format!(
            "at n = {samples}, the trials do not resolve the quantile at that `--confidence`; raise `trials`"
        )))
    }
}

fn whole_samples(level: f64, epsilon: f64) -> Result<u64> {
    let samples = ((level / epsilon).powi(2) - 1e-9).ceil().max(1.0);
    if samples > Samples::MOST as f64 {
        refuse!(
            "`--epsilon {epsilon}` needs about {samples:.1e} samples, and at most {} can be simulated",
            Samples::MOST
        );
    }
    Ok(samples as u64)
}

impl Goal {
    /// Fails if the goal or the confidence is out of range.
    pub fn check(self, confidence: f64) -> Result<()> {
        match self {
            _ if !(0.01..=1.0 - 1e-12).contains(&confidence) => {
                refuse!("`--confidence` is a probability from 0.01 to below 1, such as 0.95")
            }
            Self::Epsilon(epsilon) if !(epsilon > 0.0 && epsilon.is_finite()) => {
                refuse!("`--epsilon` must be a positive number")
            }
            Self::Samples(n) if !(1..=Samples::MOST).contains(&n) => {
                refuse!("`--samples` must be from 1 to {}", Samples::MOST)
            }
            _ => Ok(()),
        }
    }
}

/// Solves for n or for ε, for an experiment from [`Config::resolve_for_plan`](crate::Config::resolve_for_plan).
pub fn plan(experiment: &Experiment, goal: Goal, confidence: f64, runner: &Runner) -> Result<Plan> {
    goal.check(confidence)?;
    experiment.check()?;
    if experiment.cases.len() > 1 {
        return Err(experiment
            .config
            .locate(Error::Input("a plan is for one model, so `dim` cannot be a list".into())));
    }
    let (planner, ln_risk) = (Planner { experiment, runner, confidence }, (1.0 - confidence).ln());
    let theory = Theory::new(&experiment.cases[0], None);
    let by_pch = theory
        .ln_heuristic(1e3)
        .is_ok()
        .then(|| bisect(0.0, 1e3, |b| theory.ln_heuristic(b).is_ok_and(|ln| ln < ln_risk)));
    let mut level = bisect(1e-12, 1e15, |b| theory.ln_guess(b) < ln_risk);
    // A heavy tail can hide from a small sample and show in a larger one, so the search starts where σ puts it.
    let mut samples = match goal {
        Goal::Samples(n) => n,
        Goal::Epsilon(epsilon) => ((level / epsilon).powi(2) as u64).clamp(1, Samples::MOST),
    };
    let mut steps = Vec::new();
    let (execution, has_settled) = loop {
        // Rough runs come first, while n may still be far off.
        let is_rough = steps.len() < 2 && matches!(goal, Goal::Epsilon(_));
        let (step, execution) = planner.step(samples, level, if is_rough { 20 } else { 1 })?;
        let quantile = step.quantile;
        level = quantile.level.max(1e-12);
        steps.push(step);
        let Goal::Epsilon(epsilon) = goal else { break (execution, true) };
        let (tried, next) = (samples, whole_samples(level, epsilon)?);
        let is_past_simulated = tried.min(next) >= planner.most_samples();
        // The quantile's own drift is under 1/√n of it, so a move this small cannot change it noticeably.
        let has_settled = is_past_simulated
            || next.abs_diff(tried) as f64 <= (tried as f64 * (0.002 * (tried as f64).sqrt()).min(0.5)).max(1.0);
        samples = next;
        if !is_rough && (has_settled || steps.len() == MOST_ROUNDS) {
            break (execution, has_settled);
        }
    };
    let quantile = steps[steps.len() - 1].quantile;
    let (mut epsilon, mut interval) = match goal {
        Goal::Epsilon(epsilon) => (
            epsilon,
            [
                whole_samples(quantile.interval[0], epsilon)? as f64,
                whole_samples(quantile.interval[1], epsilon)? as f64,
            ],
        ),
        Goal::Samples(n) => (level / (n as f64).sqrt(), quantile.interval.map(|level| level / (n as f64).sqrt())),
    };
    // Where the law has atoms, the risk does not fall steadily, and n goes round a cycle. Its top is the safe answer.
    if matches!(goal, Goal::Epsilon(_)) && (!has_settled || quantile.interval[0] == quantile.interval[1]) {
        let recent = || {
            steps[1..]
                .iter()
                .rev()
                .take(5)
                .map(|step| (step.quantile.level / epsilon).powi(2).ceil().clamp(1.0, Samples::MOST as f64))
        };
        interval = [recent().fold(interval[0], f64::min), recent().fold(interval[1], f64::max)];
        samples = recent().fold(samples as f64, f64::max) as u64;
    }
    // An answer that fresh trials refute is raised.
    let mut fresh = 0;
    let confirmation = loop {
        fresh += 1;
        let case = planner.case(samples, epsilon * (samples as f64).sqrt(), fresh);
        let found = runner.tally(&case, planner.trials(&case, 1)?)?.0.exceedance(0);
        if found.probability - 4.0 * found.std_error <= 1.0 - confidence {
            break found;
        }
        if fresh == 8 * MOST_ROUNDS as u64 {
            refuse!(
                "the risk is still {:.2e} at n = {samples}, as it does not fall steadily with n; `run` with a list of `samples` shows it",
                found.probability
            );
        }
        match goal {
            Goal::Epsilon(_) => samples = (samples + samples.div_ceil(30)).min(Samples::MOST),
            Goal::Samples(_) => epsilon *= 1.01,
        }
        interval[1] = interval[1].max(if let Goal::Epsilon(_) = goal { samples as f64 } else { epsilon });
    };

    let solve = |ln_bound: &dyn Fn(f64, f64) -> Option<f64>| {
        let suffices = |n: f64, epsilon: f64| ln_bound(n, epsilon).is_some_and(|ln| ln <= ln_risk);
        ln_bound(1.0, 1.0).map(|_| match goal {
            Goal::Epsilon(_) => bisect(1.0, 1e30, |n| suffices(n, epsilon)).ceil(),
            Goal::Samples(n) => bisect(0.0, 1e30, |epsilon| suffices(n as f64, epsilon)),
        })
    };
    let (case, predictions) = (
        &experiment.cases[0],
        PlanPredictions {
            pch: by_pch.map(|b| {
                if let Goal::Samples(n) = goal { b / (n as f64).sqrt() } else { (b / epsilon).powi(2).ceil() }
            }),
            vapnik: solve(&|n, epsilon| theory.ln_vapnik(n, epsilon).ok()),
            hoeffding: solve(&|n, epsilon| theory.ln_hoeffding(n, epsilon)),
        },
    );
    Ok(Plan {
        question: format!("{}; {}", case.model.describe(), case.question.describe()),
        solved_for: if let Goal::Epsilon(_) = goal { "samples" } else { "epsilon" },
        samples,
        epsilon,
        confidence,
        interval,
        lower_bound: execution.lower_bound,
        exceeds_rows: case.model.rows().filter(|&rows| samples > rows as u64),
        predictions,
        confirmation,
        steps,
        execution,
    })
}
