//! `plan`, `pickands` and `validate`.

use super::*;

#[test]
fn a_plan_finds_the_kolmogorov_smirnov_sample_size_and_its_inverse() {
    let desk = Desk::with("model.perceptron.dim = 1");
    // SciPy's kstwo: P(D > 0.05) first falls to 0.05 at n = 731.
    let plan = desk.json("plan a.toml --epsilon 0.05 --confidence 0.95 --out p");
    let number = |pointer: &str| plan.pointer(pointer).unwrap().as_f64().unwrap();
    assert_near(number("/samples"), 731.0, 0.02);
    assert!(number("/interval/0") <= number("/samples") && number("/samples") <= number("/interval/1"));
    assert_meets(
        (number("/confirmation/probability"), number("/confirmation/std_error")),
        (0.05, number("/confirmation/std_error")),
        "fresh trials",
    );
    assert!(
        number("/predictions/pch") == 733.0
            && number("/predictions/vapnik") > 30_000.0
            && desk.text("p/report.html").contains("<svg")
    );
    assert_near(desk.json("plan a.toml --samples 731 --confidence 0.95")["epsilon"].as_f64().unwrap(), 0.05, 0.01);
}

#[test]
fn a_plan_reaches_confidences_that_plain_sampling_cannot() {
    let plan =
        Desk::with("trials = 5000; model.orthant.dim = 1").json("plan a.toml --samples 5000 --confidence 0.999999999");
    assert_near(2.0 * clumpsim::theory::exact::ln_smirnov(5000, plan["epsilon"].as_f64().unwrap()).exp(), 1e-9, 0.1);
}

#[test]
fn a_plan_says_when_it_is_a_lower_bound_or_outgrows_the_table() {
    let text =
        Desk::with("trials = 400; model.perceptron.dim = 5").succeeds("plan a.toml --epsilon 0.4 --confidence 0.8");
    assert!(text.contains("takes at least") && text.contains("proved sufficient"), "{text}");
    let text = Desk::new()
        .succeeds(&format!("plan {} --epsilon 0.02 --confidence 0.9", in_repository("configs/losses.toml").display()));
    assert!(text.contains("exceeds the table's 500 rows") && text.contains("Hoeffding"), "{text}");
}

#[test]
fn pickands_constant_is_one_on_a_line_and_as_recorded_in_the_plane() {
    let line = Desk::new().json("pickands --dim 1");
    assert_near(line["value"].as_f64().unwrap(), 1.0, 0.02);
    let plane = clumpsim::pickands(2, Some(3000), 1).unwrap();
    assert_meets((plane.value, plane.std_error), clumpsim::theory::rough::PICKANDS[1], "K");
}

#[test]
fn validate_gives_every_claim_a_verdict_and_finds_the_talks_errors() {
    let desk = Desk::new();
    let validation = desk.json("validate --scale 0.03 --backend cpu --out v");
    let verdict = |claim: &str| {
        validation["claims"]
            .as_array()
            .unwrap()
            .iter()
            .find(|finding| finding["claim"].as_str().unwrap().contains(claim))
            .unwrap()["verdict"]
            .clone()
    };
    assert_eq!(
        [verdict("far tails"), verdict("Vapnik's bound"), verdict("harmonic mean")],
        ["fails", "holds", "holds after correction"]
    );
    assert!(desk.text("v/report.html").contains("<svg"));
}

#[test]
fn a_plan_is_not_fooled_by_a_rare_loss_that_small_samples_miss() {
    let desk = Desk::with("trials = 2000; model.losses.file = 'l.csv'");
    desk.write("l.csv", format!("a\n{}200\n", "0\n0.01\n".repeat(1000)));
    // One loss in 2,001 is 200, so σ is 4.47, and the normal law asks for (1.645 σ/ε)² = 15,000.
    assert_near(desk.json("plan a.toml --epsilon 0.06 --confidence 0.9")["samples"].as_f64().unwrap(), 15_000.0, 0.35);
}
