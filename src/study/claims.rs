//! The claims of the talk, each as an experiment.

use super::validate::{Finding, Lab};
use crate::error::Result;
use crate::math::quadrature::Rule;
use crate::math::{bisect, normal};
use crate::model::{Classifier, Model};
use crate::question::Question;
use crate::record::{CaseRecord, LevelRecord};
use crate::stats::{ClumpEstimates, Estimate};
use crate::theory::smooth::Local;
use crate::theory::{bounds, exact, rough};

type Claim = fn(&Lab) -> Result<Vec<Finding>>;

pub const CLAIMS: [Claim; 9] = [
    normal_approximation,
    places,
    poisson_counts,
    clump_sizes,
    smooth_formulas,
    rough_formulas,
    no_logarithm,
    shrinkage,
    vapnik,
];

const GAUSSIAN: &str = "samples = 'gaussian'; sides = 'upper'";
const TANH: &str = "model.unit = { teacher = [1], noise = 0.3 }";

fn probability(level: &LevelRecord) -> Estimate {
    level
        .simulated
        .as_ref()
        .map_or_else(Estimate::default, |found| Estimate { value: found.probability, std_error: found.std_error })
}

fn clumps(level: &LevelRecord) -> ClumpEstimates {
    level.simulated.clone().and_then(|found| found.clumps).unwrap_or_default()
}

/// Of two estimates, taken as independent.
fn ratio(top: Estimate, bottom: Estimate) -> Estimate {
    let value = top.value / bottom.value;
    Estimate { value, std_error: value * (top.std_error / top.value).hypot(bottom.std_error / bottom.value) }
}

/// E\[D\]/P(sup > b), which is the size of a clump where there is rarely more than one.
fn clump_size(level: &LevelRecord) -> Estimate {
    let volume = level.simulated.as_ref().map_or_else(Estimate::default, |found| Estimate {
        value: found.mean_volume,
        std_error: found.mean_volume_std_error,
    });
    ratio(volume, probability(level))
}

fn quantile(case: &CaseRecord, confidence: f64) -> Estimate {
    let found =
        case.summary.iter().flat_map(|summary| &summary.quantiles).find(|quantile| quantile.confidence == confidence);
    found.map_or(Estimate { value: f64::NAN, std_error: 0.0 }, |found| Estimate {
        value: found.level,
        std_error: (found.interval[1] - found.interval[0]) / (2.0 * normal::Z95),
    })
}

fn at(case: &CaseRecord, what: &str, level: usize) -> String {
    format!("{what}: {}, b = {}", case.title(), case.levels[level].level)
}

fn normal_approximation(lab: &Lab) -> Result<Vec<Finding>> {
    let one = |claim: &str, samples: u64, b: f64| {
        let case = lab.run(100_000, &format!("samples = {samples}; levels = [{b}]; model.perceptron.dim = 1"))?;
        Ok(Finding::new(claim, at(&case, "P", 0), probability(&case.levels[0]), "≈", exact::ln_kolmogorov(b).exp()))
    };
    [
        one("Z is nearly Gaussian for large n", 400, 1.5),
        one("That extends to far tails (the talk warns that it does not)", 100, 4.0),
    ]
    .into_iter()
    .collect()
}

fn places(lab: &Lab) -> Result<Vec<Finding>> {
    let case =
        lab.run(20_000, "samples = 10000; levels = [6]; clumps = true; grid = 1024; model.perceptron.dim = 1")?;
    let near = clumps(&case.levels[0]).places.iter().skip(4).take(2).fold(Estimate::default(), |sum, share| Estimate {
        value: sum.value + share.value,
        std_error: sum.std_error.hypot(share.std_error),
    });
    Ok(vec![Finding::new(
        "Maxima fall at the variance maximum",
        at(&case, "Share with E from 0.4 to 0.6", 0),
        near,
        "≈",
        1.0,
    )])
}

fn poisson_counts(lab: &Lab) -> Result<Vec<Finding>> {
    let one = |claim: &str, config: &str| {
        let case = lab.run(30_000, &format!("samples = 400; clumps = true; {config}"))?;
        let found = clumps(&case.levels[0]);
        let (single, mean) = (found.counts.first().copied().unwrap_or_default(), found.count.value);
        Ok(Finding::new(
            claim,
            at(&case, "P(2 or more clumps | any)", 0),
            Estimate { value: 1.0 - single.value, ..single },
            "≈",
            1.0 - mean / mean.exp_m1(),
        ))
    };
    let normalized = "levels = [3.4]; statistic = 'normalized'; sigma_floor = 0.2; grid = 64; model.perceptron.dim = 2";
    [
        one("Clump counts are Poisson: raw", "levels = [1.5]; grid = 64; model.perceptron.dim = 2"),
        one("Clump counts are Poisson: normalized", normalized),
    ]
    .into_iter()
    .collect()
}

fn clump_sizes(lab: &Lab) -> Result<Vec<Finding>> {
    let exponent = |claim: &str, case: &CaseRecord, power: f64| {
        let shrunk = ratio(clump_size(&case.levels[0]), clump_size(&case.levels[1]));
        let measured = Estimate {
            value: shrunk.value.log2(),
            std_error: shrunk.std_error / shrunk.value / std::f64::consts::LN_2,
        };
        Finding::new(claim, format!("{} to {}", at(case, "Exponent", 0), case.levels[1].level), measured, "≈", power)
    };
    let smooth = lab.run(600_000, &format!("{GAUSSIAN}; levels = [6, 12]; statistic = 'normalized'; {TANH}"))?;
    let rough = lab.run(60_000, &format!("{GAUSSIAN}; levels = [2.5, 5]; model.perceptron.dim = 2"))?;
    let size = rough::ln_clump_size(&Classifier::perceptron(2, 0.0), &Question::default(), 0.5, 5.0).exp();
    let shaped = lab.run(20_000, &format!("{GAUSSIAN}; levels = [24]; statistic = 'normalized'; clumps = true; model.unit = {{ teacher = [1, 0.5], noise = 1, box = [-1, 1] }}"))?;
    let (found, predicted) =
        (clumps(&shaped.levels[0]).axes, shaped.levels[0].predictions.clumps.clone().unwrap_or_default().axes);
    let mut findings = vec![
        exponent("Smooth clumps shrink as b^−d", &smooth, 1.0),
        exponent("Rough clumps shrink as b^−2d", &rough, 4.0),
        Finding::new(
            "A perceptron's clump has size (π/8)^d/(K b^2d)",
            at(&rough, "E[D | D > 0]", 1),
            clump_size(&rough.levels[1]),
            "≈",
            size,
        ),
    ];
    for ((found, predicted), name) in found.into_iter().zip(predicted).zip(["Long semi-axis", "Short semi-axis"]) {
        findings.push(Finding::new("Λ02 gives a smooth clump's shape", at(&shaped, name, 0), found, "≈", predicted));
    }
    Ok(findings)
}

fn smooth_formulas(lab: &Lab) -> Result<Vec<Finding>> {
    let config = format!("{GAUSSIAN}; levels = [6]; statistic = 'normalized'; {TANH}");
    let (raw, normalized) = (lab.run(40_000, &format!("{GAUSSIAN}; levels = [6]; {TANH}"))?, lab.run(40_000, &config)?);
    let Model::Net(net) = lab.experiment(&config)?.cases.remove(0).model else { return Ok(Vec::new()) };
    let as_printed = |(w, length): (f64, f64)| {
        let local = Local::raw(&net, &[w]);
        length * local.lambda11[0].sqrt() / local.sigma
    };
    let printed = std::f64::consts::TAU.sqrt()
        * 6.0
        * normal::tail(6.0)
        * Rule::gauss(5).panels(-3.0, 3.0, 40).map(as_printed).sum::<f64>();
    let formula = |claim: &str, case: &CaseRecord| {
        Finding::new(
            claim,
            at(case, "P", 0),
            probability(&case.levels[0]),
            "≈",
            case.levels[0].predictions.pch.unwrap_or(f64::NAN),
        )
    };
    let predictions = &normalized.levels[0].predictions;
    let [bound, by_zeta] =
        [predictions.ln_harmonic_bound, predictions.ln_harmonic_zeta].map(|ln| ln.unwrap_or(f64::NAN).exp());
    Ok(vec![
        formula("Laplace's formula, at a variance maximum", &raw),
        formula("The normalized exceedance formula", &normalized).printed_as(printed),
        Finding::new(
            "The harmonic mean gives a lower bound",
            at(&normalized, "P", 0),
            probability(&normalized.levels[0]),
            "≥",
            bound,
        )
        .printed_as(by_zeta),
    ])
}

fn rough_formulas(lab: &Lab) -> Result<Vec<Finding>> {
    let cases =
        [("perceptron", 1), ("perceptron", 2), ("perceptron", 3), ("orthant", 2), ("rectangle", 1), ("rectangle", 2)];
    let one = |(family, dim): (&str, usize)| {
        // This one checks the measured K, so it avoids a mesh whose correction has to be measured too.
        let (trials, samples) =
            if (family, dim) == ("perceptron", 2) { (24_000, "samples = 20000") } else { (30_000, GAUSSIAN) };
        let case = lab.run(trials, &format!("{samples}; levels = [4]; model.{family}.dim = {dim}"))?;
        Ok(Finding::new(
            &format!("The {family} formula"),
            at(&case, "P", 0),
            probability(&case.levels[0]),
            "≈",
            case.levels[0].predictions.pch.unwrap_or(f64::NAN),
        ))
    };
    cases.into_iter().map(one).collect()
}

fn no_logarithm(lab: &Lab) -> Result<Vec<Finding>> {
    let median = |samples: u64| {
        Ok(quantile(&lab.run(600, &format!("samples = {samples}; levels = [1.5]; model.perceptron.dim = 2"))?, 0.5))
    };
    let [small, large]: [Result<Estimate>; 2] = [100, 100_000].map(median);
    let with_logarithm = 1000f64.sqrt() * bounds::vapnik_shrinkage(3.0, 1e5) / bounds::vapnik_shrinkage(3.0, 100.0);
    let experiment = format!(
        "Median of √n ε at n = 10⁵ over that at 100, which Vapnik's rate makes {with_logarithm:.2}: perceptron, d = 2"
    );
    Ok(vec![Finding::new("ε shrinks with no log(n/d) factor", experiment, ratio(large?, small?), "≈", 1.0)])
}

fn shrinkage(lab: &Lab) -> Result<Vec<Finding>> {
    let squared_over = |b: Estimate, dim: usize| {
        Estimate { value: b.value * b.value, std_error: 2.0 * b.value * b.std_error }.times(1.0 / dim as f64)
    };
    let (mut findings, many) = (Vec::new(), 1000);
    for model in [Classifier::perceptron(many, 0.0), Classifier::orthant(many), Classifier::rectangle(many)] {
        let (family, constant) = (Model::Classifier(model).family(), rough::shrinkage_constant(&model)[0]);
        let claim = format!("For the {family}, ε = √({constant} d/n) at large d");
        let root = rough::upper_root(&model, &Question::default(), 0.0, |b| {
            rough::ln_closed_form(&model, rough::ln_pickands(many).1[0], b)
        });
        let which = if model.is_perceptron() { ", with the least K" } else { "" };
        findings.push(Finding::new(
            &claim,
            format!("b²/d where the formula's Λ is 1: d = {many}{which}"),
            squared_over(Estimate { value: root, std_error: 0.0 }, many),
            "≈",
            constant,
        ));
        let case =
            lab.run(200, &format!("samples = 1000; levels = [4]; sampler = 'plain'; model.{family}.dim = 16"))?;
        findings.push(
            Finding::new(
                &claim,
                format!("Median of sup²/d that the search reaches: {}", case.title()),
                squared_over(quantile(&case, 0.5), 16),
                "≈",
                constant,
            )
            .at_least(),
        );
    }
    let smooth = |teacher: &str| {
        lab.run(1_000, &format!("samples = 500; sides = 'upper'; statistic = 'normalized'; levels = [3]; sampler = 'plain'; model.unit = {{ teacher = {teacher}, noise = 1 }}"))
    };
    let (two, three) =
        (squared_over(quantile(&smooth("[1, 0]")?, 0.5), 2), squared_over(quantile(&smooth("[1, 0, 0]")?, 0.5), 3));
    findings.push(Finding::new(
        "For smooth nets, ε = √(K d/n)",
        "Median of sup²/d at d = 3, against its value at d = 2: tanh unit, normalized, n = 500",
        three,
        "≈",
        two.value,
    ));
    Ok(findings)
}

fn vapnik(lab: &Lab) -> Result<Vec<Finding>> {
    let one = |claim: &str, question: &str, ln_bound: fn(f64, f64, f64) -> f64| {
        let case = lab.run(4_000, &format!("samples = 1000; levels = [1.5]; {question}; model.perceptron.dim = 2"))?;
        let (measured, bound) = (
            quantile(&case, 0.95).times(1000f64.sqrt().recip()),
            bisect(0.0, 10.0, |epsilon| ln_bound(3.0, 1000.0, epsilon) < 0.05f64.ln()),
        );
        let experiment = format!(
            "ε at 95% confidence, where the bound asks for {:.0} times the samples: {}",
            (bound / measured.value).powi(2),
            case.title()
        );
        Ok(Finding::new(claim, experiment, measured, "≤", bound))
    };
    [
        one("Vapnik's bound", "sides = 'both'", bounds::ln_vapnik),
        one("Vapnik's relative bound", "sides = 'lower'; statistic = 'relative'", bounds::ln_vapnik_relative),
    ]
    .into_iter()
    .collect()
}
