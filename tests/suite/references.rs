//! Default settings against `references.json`: exact laws, and an independent implementation. Each names its method.

use super::*;

fn references() -> Vec<Value> {
    serde_json::from_str(include_str!("references.json")).unwrap()
}

fn config_of(reference: &Value) -> String {
    let levels: Vec<&Value> = reference["levels"].as_array().unwrap().iter().map(|level| &level["level"]).collect();
    let keys = ["model", "samples", "sides", "statistic"].map(|key| (key.to_owned(), reference[key].clone()));
    format!(
        "levels = {}\n{}",
        serde_json::json!(levels),
        toml::to_string(&Value::Object(keys.into_iter().collect())).unwrap()
    )
}

/// Checks the cases that `wanted` picks, with `trials` on the CPU and `gpu_trials` on an adapter.
fn check(wanted: impl Fn(&Value) -> bool, trials: u64, gpu_trials: u64) {
    let chosen: Vec<Value> = references().into_iter().filter(wanted).collect();
    assert!(!chosen.is_empty());
    for (reference, backend) in
        chosen.iter().flat_map(|reference| backends().into_iter().map(move |backend| (reference, backend)))
    {
        let trials = if backend.is_gpu() { gpu_trials } else { trials };
        let (found, what) = (
            run_on(&backend, &format!("trials = {trials}\n{}", config_of(reference))),
            format!("{} on {}", config_of(reference), backend.name()),
        );
        assert!(!found.execution.as_ref().unwrap().lower_bound);
        let number = |value: &Value| value.as_f64().unwrap();
        for (index, level) in reference["levels"].as_array().unwrap().iter().enumerate() {
            if found.levels[index].importance || number(&level["probability"]) * trials as f64 >= 25.0 {
                let ours = simulated(&found, index);
                assert_meets(
                    (ours.probability, ours.std_error),
                    (number(&level["probability"]), number(&level["std_error"])),
                    &what,
                );
            }
        }
        if let (Some(mean), Some(summary)) = (reference["mean_sup"].as_f64(), &found.summary) {
            assert_meets(
                (summary.mean_sup, summary.mean_sup_std_error),
                (mean, number(&reference["mean_sup_std_error"])),
                &what,
            );
        }
    }
}

fn dim(reference: &Value, family: &str) -> Option<u64> {
    reference["model"][family]["dim"].as_u64()
}

#[test]
fn one_dimension_meets_the_exact_laws_into_the_far_tail() {
    check(|reference| dim(reference, "perceptron").or(dim(reference, "orthant")) == Some(1), 40_000, 5000);
}

#[test]
fn two_dimensions_meet_their_references() {
    check(|reference| dim(reference, "perceptron").or(dim(reference, "orthant")) == Some(2), 12_000, 1000);
}

#[test]
fn three_weights_and_rectangles_meet_their_references() {
    check(|reference| dim(reference, "perceptron") == Some(3) || dim(reference, "rectangle").is_some(), 1500, 100);
}

#[test]
fn smooth_units_meet_their_references_at_finite_n_and_in_the_limit() {
    check(|reference| reference["model"]["unit"].is_object(), 20_000, 1000);
}

#[test]
fn the_refined_theory_is_within_five_percent_of_the_gaussian_references_and_the_bound_is_below() {
    for reference in references().iter().filter(|reference| reference["samples"] == "gaussian") {
        let predicted = CaseRecord::predict(&case(&config_of(reference)), None);
        for (level, known) in predicted.levels.iter().zip(reference["levels"].as_array().unwrap()) {
            let known = known["probability"].as_f64().unwrap();
            assert_near(level.predictions.refined.unwrap(), known, 0.05);
            assert!((0.5 * known..known).contains(&level.predictions.ln_harmonic_bound.unwrap().exp()));
        }
    }
}

#[test]
fn the_exact_laws_give_the_reference_values() {
    for reference in references().iter().filter(|reference| reference["method"].as_str().unwrap().starts_with("exact"))
    {
        for (level, known) in CaseRecord::predict(&case(&config_of(reference)), None)
            .levels
            .iter()
            .zip(reference["levels"].as_array().unwrap())
        {
            assert_near(level.predictions.refined.unwrap(), known["probability"].as_f64().unwrap(), 1e-5);
        }
    }
}
