//! Estimators against exact laws and against each other.

use super::*;

fn probability(case: &CaseRecord, level: usize) -> (f64, f64) {
    (simulated(case, level).probability, simulated(case, level).std_error)
}

#[test]
fn the_far_tail_has_a_two_percent_error_by_default() {
    let found = run("samples = 400; levels = [4]; model.perceptron.dim = 1");
    assert_meets(probability(&found, 0), (1.68517e-14, 0.0), "b = 4");
    assert!(simulated(&found, 0).relative_error.unwrap() < 0.02);
}

#[test]
fn intervals_cover_the_exact_value_as_often_as_they_claim() {
    let mut covered = [0; 3];
    for seed in 0..200 {
        let found = run(&format!(
            "samples = 100; trials = 1500; seed = {seed}; levels = [1.6, 2.65, 3.7]; model.perceptron.dim = 1"
        ));
        for (level, covered) in covered.iter_mut().enumerate() {
            let [low, high] = simulated(&found, level).interval;
            *covered += usize::from((low..=high).contains(&found.levels[level].predictions.refined.unwrap()));
        }
    }
    assert!(covered.iter().all(|count| (180..=198).contains(count)), "{covered:?}");
}

#[test]
fn every_statistic_meets_its_exact_law_in_one_dimension() {
    let cases = [
        "levels = [2.5, 5, 8]; statistic = 'normalized'; model.perceptron.dim = 1",
        "levels = [2, 4.5]; statistic = 'normalized'; sides = 'lower'; model.orthant.dim = 1",
        "levels = [1.5, 3.5]; statistic = 'relative'; sides = 'lower'; model.orthant.dim = 1",
        "levels = [0.7, 2.5]; sigma_floor = 0.45; sides = 'upper'; model.orthant.dim = 1",
        "levels = [1.2, 2.6]; model.rectangle.dim = 1",
    ];
    for config in cases {
        let found = run(&format!("samples = 60; trials = 12000; {config}"));
        for (index, level) in found.levels.iter().enumerate() {
            assert_eq!(level.predictions.refined_by.as_deref(), Some("exact law"));
            assert_meets(probability(&found, index), (level.predictions.refined.unwrap(), 0.0), config);
        }
    }
}

#[test]
fn importance_and_plain_sampling_agree_where_both_work() {
    let cases = [
        "samples = 60; levels = [1.9]; model.perceptron = { dim = 2, noise = 0.1 }",
        "samples = 60; levels = [4.2]; statistic = 'normalized'; model.perceptron.dim = 2",
        "samples = 60; levels = [2.6]; statistic = 'relative'; sides = 'lower'; model.perceptron.dim = 2",
        "samples = 60; levels = [1.7]; sides = 'lower'; model.orthant.dim = 2",
        "samples = 20; levels = [1.4]; supremum = 'grid'; grid = 5; model.rectangle.dim = 2",
        "samples = 50; levels = [4]; model.unit = { teacher = [1, 0.5], noise = 0.3 }",
        "samples = 50; levels = [3]; statistic = 'normalized'; model.unit = { teacher = [1], noise = 0.3 }",
        "samples = 50; levels = [3]; supremum = 'grid'; grid = 5; model.unit = { activation = 'softplus', teacher = [1, 0, 0.5], noise = 0.3, box = [-0.5, 0.5] }",
        "samples = 'gaussian'; levels = [1.7]; supremum = 'grid'; grid = 16; model.perceptron.dim = 2",
        "samples = 'gaussian'; levels = [1.4]; supremum = 'grid'; grid = 6; model.rectangle.dim = 2",
        "samples = 'gaussian'; levels = [6]; model.hidden = { teacher = [[1, 0], [0, 1]], noise = 0.3, box = [-0.7, 0.7] }",
    ];
    for config in cases {
        let [plain, tilted] = [("plain", 12_000), ("importance", 4000)]
            .map(|(sampler, trials)| run(&format!("sampler = '{sampler}'; trials = {trials}; {config}")));
        assert!(simulated(&plain, 0).hits >= 25 && tilted.levels[0].importance, "{config}: {:?}", simulated(&plain, 0));
        assert_meets(probability(&plain, 0), probability(&tilted, 0), config);
    }
}

#[test]
fn mean_volumes_meet_their_exact_binomial_values_in_every_family() {
    for model in [
        "perceptron.dim = 1",
        "perceptron = { dim = 2, noise = 0.2 }",
        "perceptron.dim = 3",
        "perceptron.dim = 8",
        "orthant.dim = 1",
        "orthant.dim = 2",
        "orthant.dim = 6",
        "rectangle.dim = 1",
        "rectangle.dim = 2",
    ] {
        for (backend, question) in
            backends().iter().zip(["levels = [0.6, 1]", "levels = [1.5]; statistic = 'normalized'; sides = 'lower'"])
        {
            let trials = if backend.is_gpu() || model.ends_with(['3', '6', '8']) || model == "rectangle.dim = 2" {
                150
            } else {
                3000
            };
            let found = run_on(
                backend,
                &format!("samples = 12; trials = {trials}; sampler = 'plain'; {question}; model.{model}"),
            );
            for (index, level) in found.levels.iter().enumerate() {
                assert_meets(
                    (simulated(&found, index).mean_volume, simulated(&found, index).mean_volume_std_error),
                    (level.predictions.mean_volume.unwrap(), 0.0),
                    model,
                );
            }
        }
    }
}

#[test]
fn tilted_runs_give_volumes_in_the_far_tail() {
    for config in [
        "samples = 80; model.perceptron.dim = 2",
        "samples = 80; model.orthant.dim = 2",
        "samples = 'gaussian'; model.perceptron.dim = 2",
    ] {
        let found = run(&format!("trials = 3000; levels = [3.2]; {config}"));
        assert_meets(
            (simulated(&found, 0).mean_volume, simulated(&found, 0).mean_volume_std_error),
            (found.levels[0].predictions.mean_volume.unwrap(), 0.0),
            config,
        );
    }
}

#[test]
fn gaussian_limits_meet_the_limit_laws() {
    for (backend, model) in
        backends().iter().flat_map(|backend| ["perceptron", "orthant", "rectangle"].map(|model| (backend, model)))
    {
        let found = run_on(
            backend,
            &format!(
                "samples = 'gaussian'; trials = {}; levels = [1.3, 3]; model.{model}.dim = 1",
                if backend.is_gpu() { 400 } else { 12_000 }
            ),
        );
        (0..2).for_each(|index| {
            assert_meets(probability(&found, index), (found.levels[index].predictions.refined.unwrap(), 0.0), model)
        });
    }
}

#[test]
fn a_level_out_of_reach_has_probability_exactly_zero() {
    let found = run("samples = 9; trials = 100; levels = [3, 50]; model.perceptron.dim = 2");
    (0..2).for_each(|level| {
        assert_eq!((simulated(&found, level).probability, simulated(&found, level).interval), (0.0, [0.0; 2]))
    });
}

#[test]
fn no_hits_give_an_upper_limit_and_never_count_as_converged() {
    let found = run(
        "samples = 400; trials = 1000; relative_error = 0.5; sampler = 'plain'; levels = [4]; model.perceptron.dim = 1",
    );
    assert_eq!((found.summary.as_ref().unwrap().trials, simulated(&found, 0).hits), (1000, 0));
    assert_near(simulated(&found, 0).interval[1], 0.003682, 1e-3);
}

#[test]
fn a_run_stops_soon_after_it_reaches_its_target_error() {
    let found = run("samples = 100; relative_error = 0.05; levels = [1, 3]; model.perceptron.dim = 1");
    let worst = (0..2).map(|level| simulated(&found, level).relative_error.unwrap()).fold(0.0, f64::max);
    assert!((0.045..=0.05).contains(&worst), "{worst}");
}

#[test]
fn a_tie_is_not_an_exceedance() {
    // The grid is E = 0, ½ and 1. Eight errors in ten tie with ε = 0.3, so only nine or ten exceed it.
    for backend in backends() {
        let found = run_on(
            &backend,
            "samples = 10; trials = 6000; epsilons = [0.3]; sides = 'upper'; sampler = 'plain'; supremum = 'grid'; grid = 2; model.orthant.dim = 1",
        );
        assert_meets(probability(&found, 0), (11.0 / 1024.0, 0.0), "probability");
        assert_near(simulated(&found, 0).mean_volume, 0.5 * simulated(&found, 0).probability, 1e-9);
    }
}

#[test]
fn a_probability_below_the_smallest_float_keeps_its_logarithm() {
    let found = run("samples = 4000; trials = 2000; levels = [20]; model.perceptron.dim = 1");
    let ours = simulated(&found, 0);
    assert_meets(
        (ours.ln_probability.unwrap(), ours.relative_error.unwrap()),
        (found.levels[0].predictions.ln_refined.unwrap(), 0.0),
        "ln p",
    );
    assert!(ours.ln_probability.unwrap() < -800.0);
}
