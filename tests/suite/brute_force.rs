//! Both back ends, trial by trial, against double-precision brute force written from the definitions.

use super::*;
use clumpsim::model::{Geometry, Model};
use clumpsim::{Example, Question, Samples};

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The training error, and how many samples are within rounding of the classifier's boundary.
fn training_error(model: &Model, w: &[f64], set: &[Example]) -> (f64, usize) {
    let margin = |x: &[f64]| match model {
        Model::Classifier(model) if model.is_perceptron() => dot(w, x) / dot(x, x).sqrt(),
        Model::Classifier(model) if model.geometry == Geometry::Orthant => {
            w.iter().zip(x).map(|(w, x)| w - x).fold(1.0, f64::min)
        }
        _ => x.iter().enumerate().map(|(j, x)| (x - w[j]).min(w[w.len() / 2 + j] - x)).fold(1.0, f64::min),
    };
    let loss = |(x, y): &Example| match model {
        Model::Net(net) => (net.shape.output(w, x) - y).powi(2),
        _ => (f64::from(margin(x) >= 0.0) - y).powi(2),
    };
    let close = if let Model::Net(_) = model {
        0
    } else {
        set.iter().filter(|example| margin(&example.0).abs() < 3e-6).count()
    };
    (set.iter().map(loss).sum::<f64>() / set.len() as f64, close)
}

/// The statistic at a weight and how far rounding may move it, unless the weight is left out.
pub fn statistic(case: &Case, w: &[f64], set: &[Example]) -> Option<(f64, f64)> {
    let ((error, sigma), (training, close), root) =
        (case.model.moments(w), training_error(&case.model, w, set), (set.len() as f64).sqrt());
    let scale = case.question.scale(error, sigma)?;
    Some((root * (training - error) / scale, close as f64 / root / scale))
}

/// `tolerance` is for rounding and interpolation.
fn check_grid(config: &str, count: u64, tolerance: f64) {
    let case = case(&format!("supremum = 'grid'; {config}"));
    let engines: Vec<Engine> = backends().iter().map(|backend| Engine::new(&case, backend).unwrap()).collect();
    let numbers: Vec<u64> = (0..count).collect();
    let results: Vec<Vec<Trial>> = engines.iter().map(|engine| engine.run(&numbers).unwrap()).collect();
    for number in numbers {
        let (set, mesh) = (engines[0].training_set(number), engines[0].surface(number).unwrap().mesh);
        assert_eq!(Samples::Finite(set.len() as u64), case.samples);
        let cells: Vec<Option<(f64, f64)>> = mesh.weights().iter().map(|w| statistic(&case, w, &set)).collect();
        let scores = |slack: f64| {
            cells
                .iter()
                .map(move |cell| cell.map_or(f64::MIN, |cell| cell.0))
                .zip(cells.iter().map(move |cell| cell.map(|cell| slack * (cell.1 + tolerance))))
        };
        let sided = |slack: f64| {
            scores(slack)
                .map(|(z, room)| room.map_or(f64::MIN, |room| case.question.sides.excess(z) + room))
                .collect::<Vec<f64>>()
        };
        let (least, most, volumes) = (sided(-1.0), sided(1.0), mesh.volumes());
        for (engine, trial) in engines.iter().zip(results.iter().map(|trials| &trials[number as usize])) {
            for (found, expected) in engine.surface(number).unwrap().values.iter().zip(&cells) {
                assert!(
                    expected
                        .map_or(found.is_nan(), |(z, rounding)| (f64::from(*found) - z).abs() <= rounding + tolerance),
                    "{config}: {found} against {expected:?}"
                );
            }
            let highest = |scores: &[f64]| scores.iter().copied().fold(f64::MIN, f64::max);
            assert!(
                (highest(&least)..=highest(&most)).contains(&trial.sup),
                "{config}: {trial:?} against {}",
                highest(&least)
            );
            let (there, rounding) = statistic(&case, &trial.location, &set).unwrap();
            assert!(
                (case.question.sides.excess(there) - trial.sup).abs() <= rounding + tolerance,
                "{config}: {trial:?} has {there} at its location"
            );
            for (level, volume) in case.levels.iter().zip(&trial.volumes) {
                let above = |scores: &[f64]| {
                    scores.iter().zip(&volumes).filter(|cell| cell.0 > level).map(|cell| cell.1).sum::<f64>()
                };
                assert!(
                    (above(&least) * 0.9999 - 1e-12..=above(&most) * 1.0001 + 1e-12).contains(volume),
                    "{config}: volume {volume} against {}",
                    above(&least)
                );
            }
        }
        if let Model::Classifier(_) = case.model {
            let fit = |w: &Vec<f64>| (training_error(&case.model, w, &set).0, -case.model.moments(w).0);
            let (training, minus_error) =
                mesh.weights().iter().map(fit).min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap();
            let gap = (set.len() as f64).sqrt() * (training + minus_error);
            results.iter().for_each(|trials| {
                assert!((trials[number as usize].erm_gap - gap).abs() < 1e-4, "{config}: gap {gap}")
            });
        }
    }
}

#[test]
fn classifiers_on_a_grid_equal_brute_force() {
    for model in [
        "grid = 50; model.perceptron.dim = 1",
        "grid = 24; model.perceptron = { dim = 2, noise = 0.1 }",
        "grid = 7; model.perceptron.dim = 3",
        "grid = 30; model.orthant.dim = 2",
        "grid = 9; model.orthant.dim = 3",
        "grid = 21; model.rectangle.dim = 1",
        "grid = 6; model.rectangle.dim = 2",
    ] {
        for question in [
            "levels = [0.5, 1.0]",
            "levels = [1.5]; statistic = 'normalized'; sides = 'upper'",
            "levels = [1.0]; statistic = 'relative'; sides = 'lower'",
            "levels = [0.5, 2.5]; sampler = 'importance'",
        ] {
            check_grid(&format!("samples = 37; sigma_floor = 0.11; {question}; {model}"), 3, 2e-5);
        }
    }
}

#[test]
fn grids_that_are_pruned_or_tiled_equal_brute_force() {
    check_grid("samples = 3000; levels = [1.1, 1.4]; grid = 160; model.perceptron.dim = 2", 2, 2e-5);
    check_grid(
        "samples = 3000; levels = [2.8]; statistic = 'normalized'; grid = 160; model.perceptron.dim = 2",
        1,
        2e-5,
    );
    check_grid("samples = 77; levels = [1.1]; grid = 90; model.perceptron.dim = 2", 6, 2e-5);
    check_grid("samples = 150; levels = [1.1]; grid = 300; model.orthant.dim = 2", 4, 2e-5);
    check_grid("samples = 150; levels = [0.6]; grid = 5000; model.perceptron.dim = 1", 2, 2e-5);
    check_grid("samples = 50; levels = [0.6]; grid = 14000; model.perceptron = { dim = 1, noise = 0.2 }", 2, 2e-5);
    check_grid("samples = 66000; levels = [0.4]; grid = 9; model.rectangle.dim = 1", 2, 2e-5);
}

#[test]
fn pruning_a_large_grid_changes_nothing() {
    for model in ["model.perceptron.dim = 2", "model.orthant.dim = 2"] {
        // A level that every weight passes turns the pruning off.
        let with = |levels: &str| {
            trials(
                &format!(
                    "samples = 10000; sampler = 'plain'; supremum = 'grid'; grid = 1024; levels = {levels}; {model}"
                ),
                150,
            )
        };
        for (pruned, whole) in with("[1.3]").iter().zip(with("[1e-9, 1.3]")) {
            assert!(
                (pruned.sup - whole.sup).abs() < 2e-5
                    && (pruned.volumes[0] - whole.volumes[1]).abs() < 1e-9
                    && pruned.erm_gap == whole.erm_gap,
                "{pruned:?} {whole:?}"
            );
        }
    }
}

#[test]
fn smooth_nets_equal_brute_force_to_a_thousandth_of_the_largest_sigma() {
    let unit = |activation: &str, teacher: &str| {
        format!("model.unit = {{ activation = '{activation}', teacher = {teacher}, noise = 0.3 }}")
    };
    let models = ["tanh", "logistic", "erf", "softplus"].into_iter().flat_map(|activation| {
        [format!("grid = 300; {}", unit(activation, "[1]")), format!("grid = 100; {}", unit(activation, "[1, 0.5]"))]
    });
    let others = [
        format!("grid = 8; {}", unit("tanh", "[1, 0.5, -1]")),
        "grid = 4; model.hidden = { teacher = [[1], [-2]], noise = 0.1, box = [-1, 2] }".into(),
    ];
    for model in models.chain(others) {
        let config = format!("samples = 53; levels = [0.2, 1]; sampler = 'plain'; {model}");
        check_grid(&config, 2, 1e-3 * CaseRecord::predict(&case(&config), None).theory.sigma_max);
    }
    check_grid(
        &format!("samples = 900; levels = [2]; statistic = 'normalized'; grid = 200; {}", unit("tanh", "[1]")),
        2,
        1e-3,
    );
}

#[test]
fn saturated_units_stay_finite_and_equal_brute_force() {
    for activation in ["tanh", "logistic", "erf"] {
        check_grid(
            &format!(
                "samples = 40; levels = [1]; sampler = 'plain'; grid = 9; model.unit = {{ activation = '{activation}', teacher = [1, 1], box = [-1000, 1000] }}"
            ),
            2,
            1e-3,
        );
    }
}

#[test]
fn the_supremum_over_the_continuum_is_attained_where_it_is_reported() {
    let hidden = "model.hidden = { units = 10, teacher = [[1, 0, 0, 0], [0, 1, 1, 0]], noise = 0.3, box = [-1, 1] }";
    for model in [
        "model.perceptron.dim = 2",
        "model.perceptron = { dim = 12, noise = 0.1 }",
        "model.orthant.dim = 3",
        "model.orthant.dim = 9",
        "model.rectangle.dim = 4",
        "model.unit = { teacher = [1, 2, 0], noise = 0.2 }",
        hidden,
    ] {
        for (backend, question) in backends()
            .iter()
            .flat_map(|backend| ["sides = 'lower'", "statistic = 'normalized'"].map(|question| (backend, question)))
        {
            let case = case(&format!("samples = 90; levels = [1]; sampler = 'plain'; {question}; {model}"));
            let engine = Engine::new(&case, backend).unwrap();
            for trial in engine.run(&[0, 1]).unwrap() {
                // A supremum on the floor is reported within rounding of it.
                let unfloored = Question { sigma_floor: 0.999 * case.question.sigma_floor, ..case.question };
                let mut relaxed = case.clone();
                relaxed.question = unfloored;
                let (z, rounding) = statistic(&relaxed, &trial.location, &engine.training_set(trial.number)).unwrap();
                assert!(
                    (case.question.sides.excess(z) - trial.sup).abs() <= rounding + 1e-3,
                    "{model} {question}: {z} at {trial:?}"
                );
            }
        }
    }
}

#[test]
fn a_training_set_too_large_to_hold_gives_what_its_samples_do() {
    check_grid("samples = 2200000; levels = [0.3]; sampler = 'plain'; grid = 3; model.unit.teacher = [0.5]", 1, 1e-3);
}

#[test]
fn every_kernel_agrees_with_its_twin() {
    for backend in backends().iter().filter(|backend| backend.is_gpu()) {
        let checks = clumpsim::compare_kernels(backend).unwrap();
        assert!(checks.iter().all(|check| check.passed), "{checks:#?}");
    }
}
