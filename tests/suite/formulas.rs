//! The theory against published values, and closed forms against their own integrals.

use super::*;
use clumpsim::model::{Classifier, Model};
use clumpsim::theory::{Predictions, bounds, bundle, exact, rough, smooth};
use clumpsim::{Question, Samples};
use nalgebra::{DMatrix, DVector};
use std::f64::consts::{LN_2, PI};

fn predict(config: &str) -> Predictions {
    clumpsim::predict(&experiment(config)).cases.remove(0).levels.remove(0).predictions
}

#[test]
fn vapniks_bound_is_finite_at_every_size_and_crosses_one_where_it_should() {
    assert!((1..=9).all(|power| bounds::ln_vapnik(50.0, 10f64.powi(power), 0.1).is_finite()));
    assert!(bounds::ln_vapnik(50.0, 200_511.0, 0.1) > 0.0 && bounds::ln_vapnik(50.0, 200_512.0, 0.1) < 0.0);
    assert!(bounds::ln_vapnik(1000.0, 10.0, 0.5) > 0.0);
    assert_near(bounds::ln_vapnik_relative(3.0, 1e4, bounds::vapnik_shrinkage(3.0, 1e4)), 8f64.ln(), 1e-9);
}

#[test]
fn talagrands_bound_needs_constants_and_enough_samples() {
    let config = |level: f64| {
        format!("samples = 1000; levels = [{level}]; talagrand = {{ k1 = 2, k2 = 3, k3 = 4 }}; model.orthant.dim = 2")
    };
    assert_near(predict(&config(4.0)).ln_talagrand.unwrap(), (2.0f64 * 24.0 * 24.0).ln() - 32.0, 1e-12);
    assert!(predict(&config(2.0)).reasons.contains_key("talagrand"));
    assert_near(
        predict("samples = 100; epsilons = [0.5]; statistic = 'normalized'; model.orthant.dim = 1")
            .consistent_error
            .unwrap(),
        0.2,
        1e-12,
    );
}

#[test]
fn far_tails_and_high_dimensions_keep_finite_logarithms() {
    assert!(
        (predict("samples = 'gaussian'; levels = [20]; model.perceptron.dim = 1").ln_pch.unwrap() + 799.307).abs()
            < 1e-3
    );
    for family in ["perceptron", "orthant", "rectangle"] {
        assert!(
            predict(&format!("samples = 100000; levels = [40]; model.{family}.dim = 200")).ln_pch.unwrap() < -1000.0
        );
    }
    let unmeasured = predict("samples = 100000; levels = [40]; model.perceptron.dim = 200");
    let [low, high] = unmeasured.ln_pch_range.unwrap();
    assert!((high - low - 100.0 * 200f64.ln()).abs() < 1e-6 && unmeasured.reasons.contains_key("pch"));
}

#[test]
fn a_clump_count_is_not_a_probability_and_a_rising_asymptote_gives_no_number() {
    let low = predict("samples = 400; levels = [0.3]; model.perceptron.dim = 1");
    assert_near(low.ln_clump_count.unwrap().exp(), 1.6705, 1e-4);
    assert_near(low.pch.unwrap(), 1.0 - (-1.6705f64).exp(), 1e-4);
    let rising = predict("samples = 400; levels = [0.1]; model.perceptron.dim = 9");
    assert!(rising.pch.is_none() && rising.reasons["pch"].contains("rises"));
    let model = Classifier::perceptron(9, 0.0);
    assert!(rough::upper_root(&model, &Question::default(), 0.0, |b| rough::ln_closed_form(&model, 0.0, b)) > 2.0);
}

#[test]
fn two_sides_are_counted_once_for_twins_and_twice_otherwise() {
    for (model, sides, expected) in [
        ("orthant", "upper", 0.003888705),
        ("orthant", "both", 0.00777741),
        ("perceptron", "upper", 0.00777741),
        ("perceptron", "both", 0.00777741),
    ] {
        assert_near(
            predict(&format!("samples = 10; epsilons = [0.5]; sides = '{sides}'; model.{model}.dim = 1"))
                .refined
                .unwrap(),
            expected,
            1e-6,
        );
    }
}

#[test]
fn exact_laws_give_published_values() {
    let chance = |model: Classifier, n: u64, b: f64| {
        exact::ln_exceedance(&model, Samples::Finite(n), &Question::default(), b).unwrap().exp()
    };
    // Simard and L'Ecuyer's table of the Kolmogorov–Smirnov law.
    let mean = LN_2 * (PI / 2.0).sqrt();
    assert_near(1.0 - chance(Classifier::orthant(1), 100, mean), 0.58616322, 1e-7);
    assert_near(1.0 - chance(Classifier::orthant(1), 100, 2.0 * mean), 0.995866877, 1e-8);
    // Stephens's percentage points of Kuiper's statistic, which are good to a few percent at any n.
    for (point, expected) in [(1.620, 0.10), (1.747, 0.05), (2.001, 0.01)] {
        assert_near(chance(Classifier::rectangle(1), 100, 10.0 * point / (10.0 + 0.155 + 0.024)), expected, 0.06);
    }
    // The corrected limits take over from the sums without a step.
    for model in [Classifier::orthant(1), Classifier::rectangle(1)] {
        assert_near(chance(model, 2001, 1.4), chance(model, 2000, 1.4), 1e-3);
    }
    assert_near(exact::ln_smirnov(1_000_001, 0.005), exact::ln_smirnov(1_000_000, 0.005), 1e-5);
}

#[test]
fn each_closed_form_is_its_own_integral_at_large_b() {
    for model in [
        "perceptron.dim = 1",
        "perceptron.dim = 2",
        "perceptron.dim = 3",
        "perceptron = { dim = 2, noise = 0.2 }",
        "orthant.dim = 1",
        "orthant.dim = 3",
        "rectangle.dim = 1",
        "rectangle.dim = 2",
    ] {
        let predicted = predict(&format!("samples = 'gaussian'; levels = [25]; model.{model}"));
        assert!(
            (predicted.ln_pch.unwrap() - predicted.ln_pch_integral.unwrap()).abs() < 0.01,
            "{model}: {predicted:?}"
        );
    }
    for (question, teacher) in [
        ("levels = [60]", "[1]"),
        ("levels = [9]; statistic = 'normalized'", "[1]"),
        ("levels = [9]; statistic = 'normalized'", "[1, 0.5]"),
    ] {
        let predicted =
            predict(&format!("samples = 'gaussian'; {question}; model.unit = {{ teacher = {teacher}, noise = 0.3 }}"));
        assert!(
            (predicted.ln_pch.unwrap() - predicted.ln_pch_integral.unwrap()).abs() < 0.03,
            "{question}: {predicted:?}"
        );
    }
    assert_near(Classifier::rectangle(1).ln_volume_density(0.5).exp(), 0.5, 1e-12);
    assert_near(Classifier::rectangle(2).ln_volume_density(0.5).exp(), 1.5 * LN_2 - 1.0, 1e-12);
}

#[test]
fn each_shrinkage_constant_is_the_root_of_its_formula_at_large_d() {
    let dim = 2000;
    let root = |model: &Classifier, ln_constant: f64| {
        rough::upper_root(model, &Question::default(), 0.0, |b| rough::ln_closed_form(model, ln_constant, b)).powi(2)
            / dim as f64
    };
    for model in [Classifier::orthant(dim), Classifier::rectangle(dim)] {
        assert_near(root(&model, 0.0), rough::shrinkage_constant(&model)[0], 0.025);
    }
    let (perceptron, [least, most]) = (Classifier::perceptron(dim, 0.0), rough::ln_pickands(dim).1);
    assert_near(root(&perceptron, least), 1.313, 0.003);
    assert_near(root(&perceptron, most), rough::shrinkage_constant(&perceptron)[1], 0.05);
    // With a content of (2πe^c/d)^(d/2), K solves K − ln K = c.
    let constant = smooth::shrinkage_constant(dim, dim as f64 / 2.0 * (2.0 + (2.0 * PI / dim as f64).ln()));
    assert_near(constant - constant.ln(), 2.0, 0.005);
}

#[test]
fn the_lambdas_are_derivatives_of_the_covariance() {
    let Model::Net(net) =
        case("samples = 10; levels = [1]; model.hidden = { teacher = [[1], [-0.5]], noise = 0.3 }").model
    else {
        panic!()
    };
    let (w, step) = ([0.4, -1.0, 0.8, 0.3], 0.03);
    let local = smooth::Local::raw(&net, &w);
    for axis in 0..4 {
        let at =
            |shift: f64| std::array::from_fn::<f64, 4, _>(|other| w[other] + if other == axis { shift } else { 0.0 });
        let r = |first: f64, second: f64| net.covariance(&at(first), &at(second));
        assert!(
            (local.lambda02[(axis, axis)] + (r(0.0, step) - 2.0 * r(0.0, 0.0) + r(0.0, -step)) / step.powi(2)).abs()
                < 5e-3
        );
        assert!(
            (local.lambda11[(axis, axis)]
                - (r(step, step) - 2.0 * r(step, -step) + r(-step, -step)) / (2.0 * step).powi(2))
            .abs()
                < 5e-3
        );
    }
}

#[test]
fn laplaces_formula_says_when_it_does_not_hold() {
    let on_boundary =
        predict("samples = 100; levels = [9]; model.unit = { teacher = [1], noise = 0.3, box = [-1, 1] }");
    assert!(
        on_boundary.pch.is_none() && on_boundary.reasons["pch"].contains("boundary") && on_boundary.refined.is_some()
    );
    assert!(on_boundary.vapnik.is_none() && on_boundary.reasons["vapnik"].contains("0 or 1"));
}

#[test]
fn the_ellipsoid_and_zeta_have_their_textbook_values() {
    let hessian = DMatrix::from_diagonal(&DVector::from_vec(vec![-2.0, -8.0]));
    // 1 + 2x − x² − 4y² > 1 is the ellipse (x − 1)² + 4y² < 1.
    assert_near(
        smooth::ellipsoid_volume(1.0, &DVector::from_vec(vec![2.0, 0.0]), &hessian, 1.0).unwrap(),
        PI / 2.0,
        1e-12,
    );
    assert!(smooth::ellipsoid_volume(1.0, &DVector::zeros(2), &-hessian, 0.0).is_none());
    assert_near(bundle::zeta(0.3, 0.3, 0.6), 0.5, 1e-12);
}

#[test]
fn the_harmonic_bound_lies_below_the_exact_law_of_a_rough_field() {
    let share = |level: f64| {
        let predicted =
            predict(&format!("samples = 'gaussian'; levels = [{level}]; sides = 'upper'; model.orthant.dim = 1"));
        (predicted.ln_harmonic_bound.unwrap() - predicted.ln_refined.unwrap()).exp()
    };
    assert!(share(1.5) < 1.0);
    // With drift μ away from the level, a clump's mean length is 1/(2μ²) and a bundle's is 2/μ².
    assert_near(share(12.0), 0.25, 0.02);
}
