//! Which figures a result gets, and what goes in them.

use super::chart::{Axis, Series, Style, chart};
use super::{Figure, Preview};
use crate::math::normal::Z95;
use crate::record::{CaseRecord, LevelRecord, Record};
use crate::study::{Plan, Validation, Verdict};
use crate::theory::Predictions;
use std::collections::BTreeMap;

const LEVEL: &str = "level b = ε√n";
/// The most lines of a sweep in one figure, which is as many as can be told apart.
const MOST_LINES: usize = 7;

/// `[x, chance, standard error]` as a point on a log axis.
fn tail_point([x, chance, error]: [f64; 3]) -> [f64; 4] {
    [x, chance.ln(), chance.ln() - Z95 * error / chance, (chance.ln() + Z95 * error / chance).min(0.0)]
}

/// The simulated probability and its interval, less `ln_divisor`.
fn simulated(at: &LevelRecord, ln_divisor: Option<f64>) -> Option<[f64; 4]> {
    let (found, ln_divisor) = (at.simulated.as_ref()?, ln_divisor?);
    Some([
        at.level,
        found.ln_probability? - ln_divisor,
        found.ln_interval[0]? - ln_divisor,
        found.ln_interval[1]? - ln_divisor,
    ])
}

pub fn of_case(index: usize, case: &CaseRecord, preview: Option<&Preview>) -> Vec<Figure> {
    let (stem, levels) = (|name: &str| format!("case-{index}-{name}"), || case.levels.iter());
    let line = |name: &str, ink: usize, of: &dyn Fn(&LevelRecord) -> Option<f64>| {
        Series::line(name, ink, levels().filter_map(|at| Some([at.level, of(at)?])))
    };
    let theory =
        |name: &str, ink: usize, of: fn(&Predictions) -> Option<f64>| line(name, ink, &|at| of(&at.predictions));
    let measured = if case.execution.as_ref().is_some_and(|execution| execution.lower_bound) {
        "simulated (a lower bound)"
    } else {
        "simulated"
    };
    let highest = case.levels.last().map_or(0.0, |at| at.level);
    let curve = case
        .summary
        .iter()
        .flat_map(|summary| &summary.curve)
        .filter(|point| point[0] <= 1.15 * highest || point[1] > 1e-3)
        .copied()
        .map(tail_point);
    let tail = vec![
        Series::new(&format!("{measured}, 95%"), 0, Style::Band, curve),
        Series::new("at the levels", 0, Style::Points, levels().filter_map(|at| simulated(at, Some(0.0)))),
        theory("PCH", 1, Predictions::ln_heuristic),
        theory("refined", 2, |theory| theory.ln_refined),
        theory("harmonic-mean bound (limit)", 3, |theory| theory.ln_harmonic_bound),
        theory("Vapnik's upper bound", 4, |theory| theory.ln_vapnik.filter(|ln| *ln < 0.0)),
    ];
    let ratio = vec![
        Series::new(
            &format!("{measured} / PCH"),
            0,
            Style::Points,
            levels().filter_map(|at| simulated(at, at.predictions.ln_heuristic())),
        ),
        line("agreement", 1, &|at| at.ln_ratio().map(|_| 0.0)),
        theory("refined / PCH", 2, |theory| Some(theory.ln_refined? - theory.ln_heuristic()?)),
    ];
    // Volumes add up over the sides, and so do their chances, unless the sides are twins.
    let twins = if case.family == "perceptron" { case.question.sides.signs().len() as f64 } else { 1.0 };
    let size = |at: &LevelRecord| {
        let found = at.simulated.as_ref().filter(|found| found.effective_hits >= 10.0)?;
        let (ln, error) = (
            (found.mean_volume / twins).ln() - found.ln_probability?,
            Z95 * found.mean_volume_std_error / found.mean_volume,
        );
        Some([at.level, ln, ln - error, ln + error])
    };
    let sizes = vec![
        Series::new("E[D | D > 0], simulated", 0, Style::Points, levels().filter_map(size)),
        theory("PCH's clump size", 1, |theory| Some(theory.clumps.as_ref()?.size.ln())),
        theory("bundle size", 3, |theory| theory.bundle_size.map(f64::ln)),
    ];
    let percent = |ln_ratio: f64| (100.0 * ln_ratio.exp_m1().abs()).ln();
    let budget = vec![
        line("sampling (one standard error)", 0, &|at| Some((100.0 * at.simulated.as_ref()?.relative_error?).ln())),
        line("search or mesh", 3, &|at| Some((100.0 * at.simulated.as_ref()?.relative_search_error?).ln())),
        theory("PCH against refined", 1, |theory| {
            Some(theory.ln_refined? - theory.ln_heuristic()?)
                .filter(|ln| ln.abs() > 1e-6)
                .map(|ln| (100.0 * ln.exp_m1().abs()).ln())
        }),
        line("simulated against refined", 2, &|at| {
            Some(percent(at.simulated.as_ref()?.ln_probability? - at.predictions.ln_refined?))
        }),
    ];
    [
        chart(
            stem("tail"),
            "The chance that the supremum passes b, beside the predictions.",
            Axis::linear(LEVEL),
            Axis::log("P(sup > b)"),
            tail,
        ),
        chart(
            stem("ratio"),
            "The simulated probability over the heuristic's, with 95% intervals.",
            Axis::linear(LEVEL),
            Axis::log("ratio to PCH"),
            ratio,
        ),
        preview.and_then(|preview| preview.figure(stem("surface"))),
        chart(
            stem("clump-size"),
            "The volume of weights past the level on one side, when there is any.",
            Axis::linear(LEVEL),
            Axis::log("volume"),
            sizes,
        ),
        chart(
            stem("error-budget"),
            "The error budget: each source's share of the probability. An exact search has no line.",
            Axis::linear(LEVEL),
            Axis::log("error (% of the probability)"),
            budget,
        ),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A case's x, and the order and name of its line.
type SweepPlace = (f64, f64, String);

pub fn of_sweep(record: &Record) -> Vec<Figure> {
    let against = |name: &str, label: &str, place: fn(&CaseRecord) -> Option<SweepPlace>| {
        let mut lines: BTreeMap<u64, (String, Vec<[f64; 4]>)> = BTreeMap::new();
        for case in &record.cases {
            let quantile =
                case.summary.iter().flat_map(|summary| &summary.quantiles).find(|quantile| quantile.confidence == 0.95);
            let (Some(quantile), Some(root), Some((x, order, name))) = (quantile, case.samples.root(), place(case))
            else {
                continue;
            };
            let [y, low, high] =
                [quantile.level, quantile.interval[0], quantile.interval[1]].map(|level| (level / root).ln());
            lines.entry(order as u64).or_insert((name, Vec::new())).1.push([x.ln(), y, low, high]);
        }
        lines.retain(|_, line| line.1.len() > 1);
        lines.values_mut().for_each(|line| line.1.sort_by(|a, b| a[0].total_cmp(&b[0])));
        let step = lines.len().div_ceil(MOST_LINES).max(1);
        let series = lines
            .into_values()
            .step_by(step)
            .enumerate()
            .map(|(ink, (name, points))| Series::new(&name, ink, Style::Line, points))
            .collect();
        let bounded =
            if record.cases.iter().any(|case| case.execution.as_ref().is_some_and(|execution| execution.lower_bound)) {
                " Where the search is not exact it is a lower bound."
            } else {
                ""
            };
        let caption = format!("The gap that 95% of training sets stay within, against {name}.{bounded}");
        chart(
            format!("epsilon-against-{name}"),
            &caption,
            Axis::log(label).of_counts(),
            Axis::log("ε at 95% confidence"),
            series,
        )
    };
    let by_samples = against("n", "samples n", |case| {
        Some((case.samples.count()? as f64, case.dim as f64, format!("d = {}", case.dim)))
    });
    let by_dim = against("d", "free weights d", |case| {
        Some((case.dim as f64, case.samples.count()? as f64, case.samples.describe()))
    });
    by_samples.into_iter().chain(by_dim).collect()
}

pub fn of_plan(plan: &Plan) -> Vec<Figure> {
    let Some(step) = plan.steps.last() else { return Vec::new() };
    let (risk, is_for_samples) = (1.0 - plan.confidence, plan.solved_for == "samples");
    let x =
        |level: f64| if is_for_samples { (level / plan.epsilon).powi(2) } else { level / (plan.samples as f64).sqrt() };
    let curve: Vec<[f64; 4]> = step
        .curve
        .iter()
        .filter(|point| point[1] < 0.9)
        .map(|&[level, chance, error]| tail_point([x(level), chance, error]))
        .collect();
    let (answer, found) = (if is_for_samples { plan.samples as f64 } else { plan.epsilon }, &plan.confirmation);
    let series = vec![
        Series::new("simulated, 95%", 0, Style::Band, curve.clone()),
        Series::new(
            "fresh trials at the answer",
            2,
            Style::Points,
            [[answer, found.probability.ln(), found.interval[0].ln(), found.interval[1].ln()]],
        ),
        Series::line("target", 1, curve.first().into_iter().chain(curve.last()).map(|point| [point[0], risk.ln()])),
    ];
    let caption = format!("The chance of straying past ε, from the law of the supremum at n = {}.", step.samples);
    chart(
        "plan".into(),
        &caption,
        Axis::linear(if is_for_samples { "samples n" } else { "gap ε" }),
        Axis::log("P(sup |ν − E| > ε)"),
        series,
    )
    .into_iter()
    .collect()
}

pub fn of_validation(validation: &Validation) -> Vec<Figure> {
    let with = |name: &str, ink: usize, verdict: Verdict| {
        let judged = (1..).zip(&validation.claims).filter(|claim| claim.1.verdict == verdict);
        Series::new(
            name,
            ink,
            Style::Points,
            judged.map(|(number, finding)| {
                let ln_ratio = |value: Option<f64>| (value.unwrap_or(finding.measurement) / finding.prediction).ln();
                [f64::from(number), ln_ratio(None), ln_ratio(finding.interval[0]), ln_ratio(finding.interval[1])]
            }),
        )
    };
    let agreement = Series::line("agreement", 0, [1, validation.claims.len()].map(|number| [number as f64, 0.0]));
    let series = vec![
        agreement,
        with("holds", 2, Verdict::Holds),
        with("holds after correction", 3, Verdict::HoldsAfterCorrection),
        with("fails", 1, Verdict::Fails),
        with("undecided", 4, Verdict::Undecided),
    ];
    let caption =
        "Each measurement over its prediction, with its 95% interval. A bound holds on one whole side of the line.";
    chart(
        "claims".into(),
        caption,
        Axis::linear("test, as numbered in the table").of_counts(),
        Axis::log("measured / predicted"),
        series,
    )
    .into_iter()
    .collect()
}
