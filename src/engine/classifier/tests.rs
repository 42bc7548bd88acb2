//! The exact searches against brute force, on training sets with ties and degenerate points.

use super::*;
use crate::math::{dot, moved, norm, normalized};
use crate::model::Model;
use crate::question::Samples;
use crate::testing::backends;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::f64::consts::PI;

fn subsets(items: usize, most: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..1usize << items)
        .filter(move |mask| mask.count_ones() as usize <= most)
        .map(move |mask| (0..items).filter(|item| mask >> item & 1 == 1).collect())
}

/// Every `(errors, true error)` at which a box's supremum can lie, floor aside: each edge is just short of a
/// sample, just past one, or on the cube.
fn box_extremes(model: &Classifier, points: &[Vec<f64>]) -> Vec<(f64, f64)> {
    let places = |edge: usize| {
        points
            .iter()
            .flat_map(|x| [x[edge % model.dim] - 1e-9, x[edge % model.dim] + 1e-9])
            .chain([0.0, 1.0])
            .collect::<Vec<f64>>()
    };
    let corners = (0..model.coordinates()).fold(vec![Vec::new()], |corners: Vec<Vec<f64>>, edge| {
        corners.iter().flat_map(|w| places(edge).into_iter().map(move |place| [&w[..], &[place]].concat())).collect()
    });
    let holds = |w: &[f64], x: &[f64]| {
        (0..model.dim).all(|j| model.lower_edge(w, j) <= x[j] && x[j] <= w[model.upper_edges() + j])
    };
    corners.iter().map(|w| (points.iter().filter(|x| holds(w, x)).count() as f64, model.error(w))).collect()
}

/// The same for a perceptron. A cell's weight nearest to the teacher, or farthest, is plus or minus the teacher's
/// projection on some of the samples' hyperplanes, and each way of leaving those is tried.
fn sphere_extremes(model: &Classifier, inputs: &[Vec<f64>], labels: &[bool]) -> Vec<(f64, f64)> {
    let mut extremes = Vec::new();
    for subset in subsets(inputs.len(), model.dim) {
        let touched = nalgebra::DMatrix::from_fn(subset.len().max(1), model.dim + 1, |row, axis| {
            subset.get(row).map_or(0.0, |&item| inputs[item][axis])
        });
        let inverse = touched.clone().pseudo_inverse(1e-9).unwrap();
        let teacher = nalgebra::DVector::from_fn(model.dim + 1, |axis, _| f64::from(axis == 0));
        let projected: Vec<f64> = (&teacher - &inverse * (&touched * &teacher)).iter().copied().collect();
        for signs in (0..1usize << subset.len()).filter(|_| norm(&projected) > 1e-6) {
            let away = &inverse
                * nalgebra::DVector::from_fn(
                    touched.nrows(),
                    |row, _| if signs >> row & 1 == 1 { 1.0 } else { -1.0 } * (1.0 + 0.37 * row as f64),
                );
            for side in [1.0, -1.0] {
                let w: Vec<f64> =
                    normalized(moved(&projected, 1e-8, away.as_slice())).iter().map(|w| side * w).collect();
                if inputs.iter().all(|x| dot(&w, x).abs() > 1e-13) {
                    extremes.push((
                        inputs.iter().zip(labels).filter(|(x, label)| (dot(&w, x) >= 0.0) != **label).count() as f64,
                        model.error(&w),
                    ));
                }
            }
        }
    }
    extremes
}

/// Without noise, a weight can always move to the floor while its count moves the helpful way.
fn brute_supremum(extremes: &[(f64, f64)], samples: f64, question: &Question) -> f64 {
    let (least, most) = question.error_range();
    let score = |&(count, error): &(f64, f64)| {
        let z = question.classifier_statistic(count, samples, error.clamp(least, most));
        let upward = if question.sides.upper() && error <= most { z } else { f64::MIN };
        upward.max(if question.sides.lower() && error >= least { -z } else { f64::MIN })
    };
    extremes.iter().map(score).fold(f64::MIN, f64::max)
}

fn check(model: Classifier, question: Question, cells: &[Vec<u8>], jitter: &[Vec<f32>], flips: &[bool]) {
    // Points on a coarse lattice repeat, share coordinates and line up. Jitter frees some of them.
    let place = |i: usize, axis: usize| {
        (f32::from(cells[i][axis]) + 0.5 + if i % 2 == 0 { 0.0 } else { jitter[i][axis] }) / 4.0
    };
    let stored = |i: usize, axis: usize| {
        if model.geometry == Geometry::Sphere { 4.0 * place(i, axis) - 1.5 } else { place(i, axis) }
    };
    let n = cells.len();
    let mut columns: Vec<Vec<f32>> = (0..model.dim).map(|axis| (0..n).map(|i| stored(i, axis)).collect()).collect();
    let rows: Vec<Vec<f64>> = (0..n).map(|i| columns.iter().map(|column| f64::from(column[i])).collect()).collect();
    let labels: Vec<bool> = flips[..n].iter().map(|flip| !(*flip && model.noise > 0.0)).collect();
    columns.extend((model.noise > 0.0).then(|| labels.iter().map(|&label| if label { 1.0 } else { -1.0 }).collect()));
    let input = |s: &Vec<f64>| {
        if model.dim == 1 {
            vec![(PI * s[0]).sin(), -(PI * s[0]).cos()]
        } else {
            [1.0].into_iter().chain(s.iter().map(|s| -s)).collect()
        }
    };
    let extremes = if model.is_perceptron() {
        sphere_extremes(&model, &rows.iter().map(input).collect::<Vec<_>>(), &labels)
    } else {
        box_extremes(&model, &rows)
    };
    let exact = brute_supremum(&extremes, n as f64, &question);
    let (fewest, error) =
        extremes.iter().copied().min_by(|a, b| (a.0 - a.1 / 2.0).total_cmp(&(b.0 - b.1 / 2.0))).unwrap();

    let mut case = Case::new(Model::Classifier(model), Samples::Finite(n as u64), vec![1.0]);
    case.question = question;
    for backend in backends() {
        let engine = ClassifierEngine::new(&case, model, n, &backend).unwrap();
        let mut kernel = engine.kernels.kernel();
        kernel.load(&columns).unwrap();
        let trial = engine.measure(&mut *kernel, &[0]).unwrap().remove(0);
        let short = exact - trial.sup;
        assert!((-1e-5..=engine.method.tolerance).contains(&short), "{}: {trial:?} against {exact}", backend.name());
        assert!(
            (trial.erm_gap - (fewest - n as f64 * error) / (n as f64).sqrt()).abs() < 2e-3,
            "{}: gap {}",
            backend.name(),
            trial.erm_gap
        );
    }
}

fn models() -> impl Strategy<Value = Classifier> {
    let perceptrons =
        (1..=4usize, prop::sample::select(vec![0.0, 0.2])).prop_map(|(dim, noise)| Classifier::perceptron(dim, noise));
    prop_oneof![2 => perceptrons, 1 => (1..=4usize).prop_map(Classifier::orthant), 1 => (1..=2usize).prop_map(Classifier::rectangle)]
}

proptest! {
    #![proptest_config(Config { cases: 160, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 50, ..Config::default() })]

    #[test]
    fn exact_searches_equal_brute_force(
        model in models(),
        statistic in prop::sample::select(vec![Statistic::Raw, Statistic::Normalized, Statistic::Relative]),
        sides in prop::sample::select(vec![Sides::Both, Sides::Upper, Sides::Lower]),
        cells in prop::collection::vec(prop::collection::vec(0..4u8, 4), 1..=8),
        jitter in prop::collection::vec(prop::collection::vec(-0.49..0.49f32, 4), 8),
        flips in prop::collection::vec(prop::bool::weighted(0.3), 8),
    ) {
        let sigma_floor = if statistic == Statistic::Raw || model.noise > 0.0 { 0.0 } else { 0.2 };
        check(model, Question { statistic, sides, sigma_floor }, &cells, &jitter, &flips);
    }
}
