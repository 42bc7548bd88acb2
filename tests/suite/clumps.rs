//! Measured clumps against their predictions.

use super::*;

#[test]
fn the_count_settles_as_the_grid_is_refined() {
    let count = |grid: u32| {
        simulated(
            &run(&format!(
                "samples = 2000; trials = 300; levels = [1.3]; clumps = true; grid = {grid}; model.perceptron.dim = 2"
            )),
            0,
        )
        .clumps
        .clone()
        .unwrap()
        .count
        .value
    };
    let counts = [64, 128, 512].map(count);
    assert!(counts.iter().all(|count| (count / counts[2] - 1.0).abs() < 0.05), "{counts:?}");
}

#[test]
fn both_back_ends_find_the_same_clumps() {
    for model in [
        "levels = [1.1]; grid = 48; model.orthant.dim = 2",
        "levels = [2]; statistic = 'normalized'; model.unit = { teacher = [1, 0.5], noise = 0.3 }",
    ] {
        let case = case(&format!("samples = 100; clumps = true; {model}"));
        let counts = |backend: &Backend| {
            Engine::new(&case, backend)
                .unwrap()
                .run(&(0..30).collect::<Vec<u64>>())
                .unwrap()
                .iter()
                .map(|trial| trial.clumps[0].count)
                .collect::<Vec<f64>>()
        };
        let counts: Vec<Vec<f64>> = backends().iter().map(counts).collect();
        assert!(counts[0].iter().sum::<f64>() > 3.0 && counts.iter().all(|found| *found == counts[0]), "{counts:?}");
    }
}

#[test]
fn a_brownian_bridges_clumps_are_as_predicted() {
    let found = run(
        "samples = 'gaussian'; trials = 20000; levels = [3]; sides = 'upper'; clumps = true; model.orthant.dim = 1",
    );
    let (theory, ours) = (&found.levels[0].predictions, simulated(&found, 0).clumps.as_ref().unwrap());
    let (predicted, pair) =
        (theory.clumps.as_ref().unwrap(), |estimate: clumpsim::Estimate| (estimate.value, estimate.std_error));
    assert_meets(pair(ours.volume), (theory.mean_volume.unwrap(), 0.0), "E[D]");
    assert_meets(
        pair(ours.bundle_size.unwrap()),
        (theory.bundle_size.unwrap(), 0.01 * theory.bundle_size.unwrap()),
        "bundle size",
    );
    assert_near(ours.volume_given_any.unwrap().value, theory.mean_volume.unwrap() / theory.refined.unwrap(), 0.05);
    assert!(ours.bundle_size.unwrap().value > 1.5 * ours.volume_given_any.unwrap().value);
    assert!(ours.places.iter().zip(&predicted.places).all(|(ours, predicted)| (ours.value - predicted).abs() < 0.03));
}

#[test]
fn a_smooth_clumps_length_follows_lambda02() {
    let found = run(
        "samples = 'gaussian'; trials = 8000; levels = [14]; sides = 'upper'; statistic = 'normalized'; clumps = true; model.unit = { teacher = [0], noise = 1, box = [-1, 1] }",
    );
    let (predicted, ours) =
        (found.levels[0].predictions.clumps.as_ref().unwrap(), simulated(&found, 0).clumps.as_ref().unwrap());
    assert_near(ours.axes[0].value, predicted.axes[0], 0.2);
}
