//! Puts each claim of the talk to an experiment, and judges it by one rule.

use super::claims::CLAIMS;
use crate::config::{Config, Experiment};
use crate::error::{Error, Result, refuse};
use crate::math::normal::Z95;
use crate::record::CaseRecord;
use crate::run::Runner;
use crate::stats::Estimate;
use serde::Serialize;

/// An approximation holds if it is right to within this factor.
const FACTOR: f64 = 1.2;

/// What an experiment says of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Verdict {
    /// The whole interval is in the range that the claim allows.
    #[serde(rename = "holds")]
    Holds,
    /// That is so for the corrected formula, and none of the interval is in the range that the printed one allows.
    #[serde(rename = "holds after correction")]
    HoldsAfterCorrection,
    /// None of it is.
    #[serde(rename = "fails")]
    Fails,
    /// Part of it is.
    #[serde(rename = "undecided")]
    Undecided,
}

/// One claim, with its experiment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The claim.
    pub claim: String,
    /// What was measured, and where.
    pub experiment: String,
    /// How the measurement should stand to the prediction: `"≈"`, `"≤"` or `"≥"`.
    pub relation: &'static str,
    /// The prediction.
    pub prediction: f64,
    /// The prediction as the talk prints it, where that differs.
    pub printed: Option<f64>,
    /// The measurement.
    pub measurement: f64,
    /// Its 95% interval. A lower bound has no upper end.
    pub interval: [Option<f64>; 2],
    /// The verdict.
    pub verdict: Verdict,
}

/// Every claim's verdict.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// How verdicts are reached.
    pub rule: String,
    /// The multiple of the usual trials that was run.
    pub scale: f64,
    /// The device.
    pub device: String,
    /// The findings.
    pub claims: Vec<Finding>,
}

fn judge(relation: &str, prediction: f64, [low, high]: [f64; 2]) -> Verdict {
    let (least, most) = match relation {
        "≤" => (f64::NEG_INFINITY, prediction),
        "≥" => (prediction, f64::INFINITY),
        _ => (prediction / FACTOR, prediction * FACTOR),
    };
    match (least <= low && high <= most, high < least || most < low) {
        (true, _) => Verdict::Holds,
        (_, true) => Verdict::Fails,
        _ => Verdict::Undecided,
    }
}

impl Finding {
    pub(super) fn new(
        claim: &str,
        experiment: impl Into<String>,
        measured: Estimate,
        relation: &'static str,
        prediction: f64,
    ) -> Self {
        // Every quantity here is positive, and some are known only to within a factor.
        let reach = Z95 * measured.std_error / measured.value.max(f64::MIN_POSITIVE);
        let ends = [-reach, reach].map(|reach| measured.value * reach.exp());
        let (verdict, interval) = (judge(relation, prediction, ends), ends.map(Some));
        Self {
            claim: claim.into(),
            experiment: experiment.into(),
            relation,
            prediction,
            printed: None,
            measurement: measured.value,
            interval,
            verdict,
        }
    }

    fn ends(&self) -> [f64; 2] {
        self.interval.map(|end| end.unwrap_or(f64::INFINITY))
    }

    pub(super) fn printed_as(mut self, printed: f64) -> Self {
        if self.verdict == Verdict::Holds && judge(self.relation, printed, self.ends()) == Verdict::Fails {
            self.verdict = Verdict::HoldsAfterCorrection;
        }
        Self { printed: Some(printed), ..self }
    }

    pub(super) fn at_least(mut self) -> Self {
        self.interval[1] = None;
        Self { verdict: judge(self.relation, self.prediction, self.ends()), ..self }
    }
}

/// Runs the claims' experiments.
pub(super) struct Lab<'a> {
    runner: &'a Runner<'a>,
    scale: f64,
}

impl Lab<'_> {
    /// Resolves a config whose lines are separated by semicolons.
    pub fn experiment(&self, config: &str) -> Result<Experiment> {
        Config::parse(&config.replace("; ", "\n"))?.resolve()
    }

    pub fn run(&self, trials: u64, config: &str) -> Result<CaseRecord> {
        let mut record = self
            .runner
            .run(&self.experiment(&format!("trials = {}; {config}", (trials as f64 * self.scale).max(20.0) as u64))?)?;
        if record.complete { Ok(record.cases.remove(0)) } else { Err(Error::Interrupted) }
    }
}

/// Tests every claim, with `scale` times the usual trials.
pub fn validate(scale: f64, runner: &Runner) -> Result<Validation> {
    if !(0.001..=100_000.0).contains(&scale) {
        refuse!("`--scale` must be from 0.001 to 100000");
    }
    let findings: Vec<Vec<Finding>> =
        CLAIMS.iter().map(|claim| claim(&Lab { runner, scale })).collect::<Result<_>>()?;
    let rule = format!(
        "A claim allows a range: within a factor of {FACTOR} of an approximation, or one side of a bound. It holds if the measurement's \
         95% interval lies inside that range, fails if it lies outside, and is otherwise undecided. It holds after correction if the \
         printed formula fails and the corrected one holds."
    );
    Ok(Validation { rule, scale, device: runner.backend().name(), claims: findings.concat() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_follow_the_rule() {
        let finding =
            |value: f64, std_error: f64, relation| Finding::new("", "", Estimate { value, std_error }, relation, 1.0);
        assert_eq!(finding(1.1, 0.02, "≈").verdict, Verdict::Holds);
        assert_eq!(finding(1.1, 0.1, "≈").verdict, Verdict::Undecided);
        assert_eq!(finding(0.7, 0.02, "≈").verdict, Verdict::Fails);
        assert_eq!(finding(1.1, 0.02, "≤").verdict, Verdict::Fails);
        assert_eq!(finding(1.1, 0.02, "≥").printed_as(1.3).verdict, Verdict::HoldsAfterCorrection);
        assert_eq!(finding(0.5, 0.02, "≈").at_least().verdict, Verdict::Undecided);
        assert_eq!(finding(1.5, 0.02, "≈").at_least().verdict, Verdict::Fails);
    }
}
