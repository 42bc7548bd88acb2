//! What the searches promise beyond one trial's brute force.

use super::*;
use clumpsim::Accuracy;

fn mean(trials: &[Trial]) -> f64 {
    trials.iter().map(|trial| trial.sup).sum::<f64>() / trials.len() as f64
}

#[test]
fn nested_grids_never_lower_a_maximum_and_the_continuum_is_above_them_all() {
    for (model, sides) in [
        ("model.perceptron.dim = 2", [8, 16, 64, 512]),
        ("model.orthant.dim = 2", [8, 16, 64, 512]),
        ("model.perceptron.dim = 3", [3, 6, 12, 48]),
        ("model.unit = { teacher = [1, 0.5], noise = 0.3 }", [5, 9, 33, 257]),
    ] {
        let with =
            |keys: String| trials(&format!("samples = 150; levels = [1.5]; sampler = 'plain'; {keys}; {model}"), 40);
        let mut runs: Vec<Vec<Trial>> =
            sides.iter().map(|side| with(format!("supremum = 'grid'; grid = {side}"))).collect();
        runs.push(with(String::new()));
        let tolerance = if model.contains("unit") { 2e-3 } else { 1e-4 };
        for pair in runs.windows(2) {
            assert!(pair[0].iter().zip(&pair[1]).all(|(coarse, fine)| fine.sup > coarse.sup - tolerance), "{model}");
        }
        assert!(mean(&runs[4]) > mean(&runs[0]));
        assert!(
            with("grid = 8".into()).iter().zip(&runs[4]).all(|(a, b)| (a.sup - b.sup).abs() < tolerance),
            "{model}: the grid moved the default answer"
        );
    }
}

#[test]
fn smooth_units_reach_the_maximum_of_a_fine_grid() {
    for (teacher, side, count) in [("[1]", 4001, 300), ("[1, 0.5]", 501, 150), ("[1, 0.5, -1]", 91, 24)] {
        for question in ["sides = 'both'", "statistic = 'normalized'; sides = 'upper'"] {
            let config = |keys: &str| {
                format!(
                    "samples = 60; levels = [3]; sampler = 'plain'; {question}; {keys}; model.unit = {{ teacher = {teacher}, noise = 0.3 }}"
                )
            };
            let method = Engine::new(&case(&config("")), &Backend::cpu()).unwrap().method().clone();
            assert_eq!(method.accuracy, Accuracy::Exact);
            for (found, on_grid) in trials(&config(""), count)
                .iter()
                .zip(trials(&config(&format!("supremum = 'grid'; grid = {side}")), count))
            {
                assert!(
                    found.sup > on_grid.sup - method.tolerance,
                    "{teacher} {question}: {found:?} against {on_grid:?}"
                );
            }
        }
    }
}

#[test]
fn doubling_the_effort_moves_a_refined_answer_by_less_than_its_uncertainty() {
    let with = |effort: u32| {
        run(&format!("samples = 100000; trials = 80; levels = [1.5]; effort = {effort}; model.perceptron.dim = 2"))
    };
    let (usual, doubled) = (with(1), with(2));
    assert_eq!(usual.execution.as_ref().unwrap().method.accuracy, Accuracy::Refined);
    assert!(
        (simulated(&usual, 0).probability - simulated(&doubled, 0).probability).abs() < simulated(&usual, 0).std_error
    );
    assert!((usual.summary.unwrap().mean_sup - doubled.summary.unwrap().mean_sup).abs() < 1e-3);
}

#[test]
fn refined_searches_find_what_the_exact_ones_do() {
    for (model, count) in [
        ("samples = 12000; model.perceptron.dim = 2", 60),
        ("samples = 12000; model.orthant.dim = 2", 60),
        ("samples = 400; model.perceptron.dim = 3", 30),
        ("samples = 400; statistic = 'normalized'; model.orthant.dim = 3", 30),
    ] {
        // At this effort the statistical bound is never the tighter one.
        let with =
            |effort: u32| trials(&format!("levels = [1.5]; sampler = 'plain'; effort = {effort}; {model}"), count);
        assert!((mean(&with(1024)) - mean(&with(1))).abs() < 1e-3, "{model}");
    }
}

#[test]
fn a_search_from_many_starts_is_named_a_lower_bound_and_grows_with_the_effort() {
    for model in [
        "model.perceptron.dim = 100",
        "model.orthant.dim = 30",
        "model.hidden = { teacher = [[1, 0, 1], [0, 1, 1]], noise = 0.1 }",
    ] {
        let found = run(&format!("samples = 300; trials = 12; levels = [3]; effort = 2; {model}"));
        let progress: Vec<f64> = found.summary.as_ref().unwrap().progress.iter().map(|bound| bound.value).collect();
        assert!(
            found.execution.unwrap().lower_bound
                && progress.len() == 5
                && progress.is_sorted()
                && progress[4] > progress[0],
            "{model}: {progress:?}"
        );
        assert_near(progress[4], found.summary.unwrap().mean_sup, 1e-9);
    }
}

#[test]
fn a_floor_leaves_out_the_teacher_and_the_record_says_so() {
    for model in ["grid = 40; model.perceptron.dim = 1", "grid = 7; model.unit.teacher = [1]"] {
        let found = run(&format!(
            "samples = 30; trials = 200; levels = [3]; statistic = 'normalized'; supremum = 'grid'; {model}"
        ));
        assert!(
            found.execution.unwrap().method.left_out > 0
                && found.question.sigma_floor == 0.1
                && found.summary.unwrap().mean_sup < 3.0
        );
    }
}

#[test]
fn volumes_of_more_cells_than_a_float_can_count_are_exact() {
    // One sample lies past all but a sliver of these 25 million orthants, or inside all of them: |Z| is never 0.
    for backend in backends() {
        let case = case(
            "samples = 1; levels = [1e-12]; sampler = 'plain'; supremum = 'grid'; grid = 5000; model.orthant.dim = 2",
        );
        let volume = Engine::new(&case, &backend).unwrap().run(&[0]).unwrap()[0].volumes[0];
        let (edge, corner) = (1.0f64 - 1e-4, 1e-8);
        assert!((volume - (edge * edge - corner)).abs() < 1e-11, "{volume}");
    }
}
