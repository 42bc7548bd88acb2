//! Holds a GPU's answers against the CPU's.

use crate::backend::Backend;
use crate::case::Case;
use crate::config::Config;
use crate::engine::{Accuracy, Engine, Trial};
use crate::error::{Fault, Result};
use crate::model::{Activation, Classifier, Losses, Model, Net};
use crate::question::Samples;
use serde::Serialize;
use std::sync::Arc;

/// How far the two back ends may differ in a supremum or in ln of a weight.
const TOLERANCE: f64 = 2e-3;

/// How a GPU compares with the CPU on a small case that exercises some kernels.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelCheck {
    /// What is exercised.
    pub kernels: String,
    /// The trials compared.
    pub trials: usize,
    /// Those that agree. Rounding may move a sample across a boundary, or send a climb another way, in a few.
    pub agreeing: usize,
    /// The median difference of the suprema.
    pub median_difference: f64,
    /// Whether enough agree.
    pub passed: bool,
}

fn agree(first: &Trial, second: &Trial, tolerance: f64) -> bool {
    let volumes = first.volumes.iter().zip(&second.volumes).all(|(a, b)| (a - b).abs() <= 0.05 * a.max(*b));
    volumes
        && (first.sup - second.sup).abs() < tolerance
        && (first.ln_weight - second.ln_weight).abs() < 10.0 * TOLERANCE
}

fn compare(kernels: &str, case: &Case, backend: &Backend, trials: usize) -> Result<KernelCheck> {
    let (numbers, engine): (Vec<u64>, _) = ((0..trials as u64).collect(), Engine::new(case, backend)?);
    let (known, found) = (Engine::new(case, &Backend::cpu())?.run(&numbers)?, engine.run(&numbers)?);
    let mut differences: Vec<f64> =
        known.iter().zip(&found).map(|(known, found)| (known.sup - found.sup).abs()).collect();
    differences.sort_by(f64::total_cmp);
    // Rounding sends a climb over a rough field another way, to another peak of about the same height.
    let is_climb = engine.method().accuracy == Accuracy::LowerBound;
    let tolerance = |known: &Trial| if is_climb && case.model.is_antipodal() { 0.05 * known.sup } else { TOLERANCE };
    let (agreeing, median_difference) = (
        known.iter().zip(&found).filter(|pair| agree(pair.0, pair.1, tolerance(pair.0))).count(),
        differences[trials / 2],
    );
    let needed = if is_climb { trials / 2 } else { trials - trials.div_ceil(16) };
    Ok(KernelCheck { kernels: kernels.into(), trials, agreeing, median_difference, passed: agreeing >= needed })
}

fn small_case(config: &str) -> Result<Case> {
    Ok(Config::parse(&config.replace("; ", "\n"))?.resolve()?.cases.remove(0))
}

const STRIPS: &str = "samples = 200; levels = [0.5]; sampler = 'plain'; model.perceptron.dim = 2";
const NET: &str = "samples = 200; levels = [0.5]; sampler = 'plain'; model.unit = { teacher = [1.0], noise = 0.3 }";

/// Fails unless a GPU gets a small case right that uses the same kind of kernels as `case`. Each kind is asked once.
pub fn known_answer(case: &Case, backend: &Backend) -> Result<()> {
    let counts = matches!(case.model, Model::Classifier(_)) && case.samples != Samples::Gaussian;
    let Some(trusted) =
        backend.gpu.as_ref().map(|gpu| &gpu.trusted[usize::from(counts)]).filter(|trusted| trusted.get().is_none())
    else {
        return Ok(());
    };
    verdict(&compare("", &small_case(if counts { STRIPS } else { NET })?, backend, 8)?)?;
    trusted.get_or_init(|| ());
    Ok(())
}

fn verdict(check: &KernelCheck) -> Result<()> {
    if check.passed {
        Ok(())
    } else {
        Err(Fault::WrongAnswer(format!("{} of {} trials agree with the CPU's", check.agreeing, check.trials)).into())
    }
}

/// Compares a back end with the CPU, trial by trial, on small cases that between them use every kernel.
pub fn compare_kernels(backend: &Backend) -> Result<Vec<KernelCheck>> {
    let configs = [
        ("perceptron: draw, lines, strips", STRIPS),
        ("circle, noisy and tilted", "samples = 3000; levels = [1, 3]; model.perceptron = { dim = 1, noise = 0.1 }"),
        (
            "sphere, normalized and tilted",
            "samples = 30; levels = [3, 5]; statistic = 'normalized'; model.perceptron.dim = 3",
        ),
        ("perceptron grid", "samples = 2500; levels = [1]; supremum = 'grid'; grid = 1024; model.perceptron.dim = 2"),
        (
            "circle grid, in tiles",
            "samples = 2500; levels = [0.6]; supremum = 'grid'; grid = 40000; model.perceptron = { dim = 1, noise = 0.1 }",
        ),
        (
            "orthant grid: nested rows",
            "samples = 300; levels = [1]; supremum = 'grid'; grid = 100; model.orthant.dim = 2",
        ),
        ("perceptron: stored histograms", "samples = 70000; levels = [0.6]; model.perceptron.dim = 1"),
        (
            "orthant grid: stored rows",
            "samples = 70000; levels = [0.6]; supremum = 'grid'; grid = 100; model.orthant.dim = 2",
        ),
        ("rectangles, tilted", "samples = 20; levels = [1.5, 3]; model.rectangle.dim = 2"),
        ("great circles: pull, sweep", "samples = 60; levels = [1]; model.perceptron.dim = 6"),
        ("box edges: sweep", "samples = 100; levels = [1]; model.orthant.dim = 6"),
        ("unit: totals, probes", NET),
        (
            "unit: interpolation",
            "samples = 300; levels = [2]; supremum = 'grid'; grid = 200; model.unit = { teacher = [1, 0.5], noise = 0.3 }",
        ),
        (
            "unit, tilted",
            "samples = 100; levels = [3, 5]; statistic = 'normalized'; model.unit = { activation = 'erf', teacher = [1], noise = 0.3 }",
        ),
        (
            "hidden layer",
            "samples = 50; levels = [5]; model.hidden = { activation = 'softplus', teacher = [[1, 0], [0.5, 1]], box = [-1, 1] }",
        ),
        ("Gaussian sheet, tilted", "samples = 'gaussian'; levels = [1, 3]; model.orthant.dim = 2"),
        ("Gaussian sphere", "samples = 'gaussian'; levels = [1]; model.perceptron.dim = 2"),
    ];
    let mut cases: Vec<(&str, Case)> =
        configs.into_iter().map(|(kernels, config)| Ok((kernels, small_case(config)?))).collect::<Result<_>>()?;
    let scatter = crate::math::quadrature::Scatter::new(70);
    let rows: Vec<Vec<f64>> = (0..200).map(|row| scatter.uniform(row)).collect();
    let (input, labels): (Vec<f64>, Vec<f64>) =
        rows.iter().map(|row| ((row[0] * 20.0).round(), row[0] + row[1])).unzip();
    let classes: Vec<bool> = labels.iter().map(|&label| label > 1.0).collect();
    let matrix = |loss: fn(f64) -> f64| {
        let losses = rows.iter().flatten().map(|&value| loss(value) as f32).collect();
        Model::Losses(Arc::new(Losses::new(vec![String::new(); 70], losses)))
    };
    let tables = [
        ("loss matrix: product", matrix(|loss| loss), 300),
        ("loss matrix, few samples", matrix(|loss| loss), 12),
        ("loss matrix of zeros and ones", matrix(f64::round), 300),
        (
            "table: resampling, sweep",
            Model::Net(Arc::new(Net::perceptron_on_table(vec![input.clone()], &classes, true)?)),
            300,
        ),
        (
            "unit on a table",
            Model::Net(Arc::new(Net::on_table(Activation::Logistic, None, [-2.0, 2.0], vec![input], &labels, true)?)),
            300,
        ),
        ("orthants, refined", Model::Classifier(Classifier::orthant(3)), 300),
    ];
    cases.extend(tables.map(|(kernels, model, n)| (kernels, Case::new(model, Samples::Finite(n), vec![0.5]))));
    cases
        .iter()
        .map(|(kernels, case)| compare(kernels, case, backend, if case.grid > Some(1000) { 4 } else { 16 }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn a_device_that_computes_wrongly_fails_its_known_answer_check() {
        let Some(backend) = crate::testing::gpu() else { return };
        backend.gpu.as_ref().unwrap().sabotage("rotate(d ^ a, 8u)", "rotate(d ^ a, 9u)");
        assert!(matches!(
            known_answer(&small_case(STRIPS).unwrap(), &backend),
            Err(Error::Device(Fault::WrongAnswer(_)))
        ));
    }

    #[test]
    fn a_nan_on_the_device_is_an_error() {
        let Some(backend) = crate::testing::gpu() else { return };
        backend
            .gpu
            .as_ref()
            .unwrap()
            .sabotage("return residual * residual;", "return sqrt(-1.0 - residual * residual);");
        let trials = Engine::new(&small_case(NET).unwrap(), &backend).unwrap().run(&[5]);
        assert!(matches!(trials, Err(Error::Device(Fault::NotFinite(5)))), "{trials:?}");
    }
}
