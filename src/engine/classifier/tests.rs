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
        let project = |onto: &dyn Fn(usize) -> f64| {
            let vector = nalgebra::DVector::from_fn(model.dim + 1, |axis, _| onto(axis));
            (&vector - &inverse * (&touched * &vector)).iter().copied().collect::<Vec<f64>>()
        };
        // A face that lies in the equator is equally far from the teacher everywhere.
        let nearest = Some(project(&|axis| f64::from(axis == 0))).filter(|w| norm(w) > 1e-6);
        let projected = nearest.unwrap_or_else(|| project(&|axis| (1.0 + axis as f64).sin()));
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
        (f32::from(cells[i][axis]) + 0.5 + if i.is_multiple_of(2) { 0.0 } else { jitter[i][axis] }) / 4.0
    };
    let stored = |i: usize, axis: usize| {
        if model.geometry == Geometry::Sphere { 4.0 * place(i, axis) - 1.5 } else { place(i, axis) }
    };
    let n = cells.len();
    let mut columns: Vec<Vec<f32>> = (0..model.dim).map(|axis| (0..n).map(|i| stored(i, axis)).collect()).collect();
    let rows: Vec<Vec<f64>> = (0..n).map(|i| columns.iter().map(|column| f64::from(column[i])).collect()).collect();
    // One input with both labels, which continuous inputs never give, makes a search give up early and say so.
    let first_alike = |i: usize| (0..n).position(|other| rows[other] == rows[i]).unwrap();
    let labels: Vec<bool> = (0..n).map(|i| !(flips[first_alike(i)] && model.noise > 0.0)).collect();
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
        assert!(
            (-1e-5..=engine.method.tolerance).contains(&short),
            "{}: {model:?} {question:?} {trial:?} against {exact}",
            backend.name()
        );
        assert!(
            (trial.erm_gap - (fewest - n as f64 * error) / (n as f64).sqrt()).abs() < 2e-3,
            "{}: gap {}",
            backend.name(),
            trial.erm_gap
        );
    }
}

#[test]
fn a_training_set_that_is_drawn_in_pieces_gives_the_same_trial() {
    for (model, grid) in [
        (Classifier::perceptron(2, 0.1), None),
        (Classifier::perceptron(2, 0.0), Some(16)),
        (Classifier::orthant(2), Some(40)),
    ] {
        let mut case = Case::new(Model::Classifier(model), Samples::Finite(40_000), vec![0.4]);
        (case.grid, case.supremum) = (grid, if grid.is_some() { Supremum::Grid } else { Supremum::Continuum });
        case.tilted_levels = case.levels.clone();
        for backend in backends() {
            let mut engine = ClassifierEngine::new(&case, model, 40_000, &backend).unwrap();
            let held = engine.run(&[3]).unwrap().remove(0);
            engine.kernels.job.chunk = 16_384;
            let drawn = engine.run(&[3]).unwrap().remove(0);
            assert!(
                (held.sup - drawn.sup).abs() < engine.method.tolerance + 1e-9
                    && (held.erm_gap - drawn.erm_gap).abs() < 0.02,
                "{held:?} {drawn:?}"
            );
            assert_eq!((held.volumes, held.ln_weight), (drawn.volumes, drawn.ln_weight));
        }
    }
}

#[test]
fn sweeps_and_pulls_equal_their_definitions() {
    use crate::kernel::classifier::{Pull, PullHead, Sweep, SweepHead};
    let (model, question) = (Classifier::perceptron(6, 0.1), Question::default());
    let w = normalized(vec![0.3, 1.0, -0.5, 0.2, 0.0, 0.7, 0.1]);
    let g = normalized(moved(&[1.0; 7], -w.iter().sum::<f64>(), &w));
    for (backend, samples) in
        backends().into_iter().flat_map(|backend| [64, 300].map(|samples| (backend.clone(), samples)))
    {
        let job = crate::testing::classifier_job(model, samples, &question);
        let toward_right = |(x, y): Example| normalized(x).into_iter().map(|x| x * (2.0 * y - 1.0)).collect();
        let points: Vec<Vec<f64>> =
            CpuClassifier::training_set(&job, &Draw::plain(&model, 0)).into_iter().map(toward_right).collect();
        let kernels = backend.classifier(job).unwrap();
        let mut kernel = kernels.kernel();
        kernel.draw(&[Draw::plain(&model, 0)]).unwrap();

        let score = |angle: f64| {
            let v = moved(&w.iter().map(|w| w * angle.cos()).collect::<Vec<f64>>(), angle.sin(), &g);
            question
                .classifier_statistic(
                    points.iter().filter(|z| dot(z, &v) < 0.0).count() as f64,
                    samples as f64,
                    model.error(&v),
                )
                .abs()
        };
        let best = points
            .iter()
            .flat_map(|z| [-1e-9, 1e-9].map(|nudge| score((-dot(z, &w)).atan2(dot(z, &g)) + nudge)))
            .fold(0.0, f64::max);
        let across =
            [dot(&w[1..], &w[1..]), dot(&w[1..], &g[1..]), dot(&g[1..], &g[1..])].map(|product| product as f32);
        let sweep = Sweep {
            head: SweepHead { slot: 0, edge: 0, offset: 0.1, slope: 0.8, across },
            vectors: crate::math::to_f32(&[&w[..], &g].concat()),
        };
        assert!((f64::from(kernel.sweep(&kernels.job.scoring, &[sweep]).unwrap()[0].score) - best).abs() < 1e-4);

        let expected =
            points.iter().fold(vec![0.0; 7], |sum, z| moved(&sum, (1.0 + (dot(z, &w) / 0.2).powi(2)).powi(-2), z));
        let pull = Pull { head: PullHead { slot: 0, bandwidth: 0.2, expected: 0.0 }, weight: crate::math::to_f32(&w) };
        assert!(crate::math::distance(&to_f64(&kernel.pull(&[pull]).unwrap()), &expected) < 1e-3);
    }
}

#[test]
fn sweeps_and_pulls_over_a_table_equal_brute_force() {
    use crate::kernel::classifier::{Pull, PullHead, Sweep, SweepHead};
    use crate::math::quadrature::Scatter;
    let (rows, scatter) = (2500, Scatter::new(6));
    // On the coarse lattice, many rows share a key.
    for (lattice, samples) in [(1e6, 200), (1e6, 2500), (6.0, 900)] {
        let input = |axis: usize| (0..rows).map(|row| (lattice * scatter.uniform(row)[axis]).round()).collect();
        let classes: Vec<bool> = (0..rows).map(|row| scatter.uniform(row)[1..3].iter().sum::<f64>() > 1.0).collect();
        let net = crate::model::Net::perceptron_on_table(vec![input(0), input(1)], &classes, true).unwrap();
        let (points, net): (Vec<Vec<f64>>, _) =
            ((0..rows).map(|row| net.table().unwrap().row(row).0).collect(), std::sync::Arc::new(net));
        let lower = Question { statistic: Statistic::Normalized, sides: Sides::Lower, sigma_floor: 0.1 };
        for (trial, question) in (0..4).zip([Question::default(), lower].into_iter().cycle()) {
            let (model, mut words) = (Classifier::perceptron(2, 0.0), vec![0; samples]);
            let job =
                ClassifierJob { table: Some(net.clone()), ..crate::testing::classifier_job(model, samples, &question) };
            job.key.fill(trial, 0, 0, &mut words);
            let drawn: Vec<usize> = words.iter().map(|&word| crate::rng::pick_row(word, rows)).collect();
            let random = scatter.normal(trial as usize);
            let w = normalized(random[..3].to_vec());
            let g = normalized(moved(&random[3..], -dot(&random[3..], &w), &w));
            let margins: Vec<(f64, f64)> = points.iter().map(|z| (dot(z, &w), dot(z, &g))).collect();
            let mut turns: Vec<f64> = margins.iter().map(|(now, next)| (-now).atan2(*next).rem_euclid(PI)).collect();
            turns.extend([0.0, PI]);
            turns.sort_by(f64::total_cmp);
            let errors = |angle: f64| {
                let (sin, cos) = angle.sin_cos();
                let is_wrong = |row: &usize| margins[*row].0 * cos + margins[*row].1 * sin < 0.0;
                (
                    drawn.iter().copied().filter(is_wrong).count() as f64,
                    (0..rows).filter(is_wrong).count() as f64 / rows as f64,
                )
            };
            let gaps = turns.windows(2).filter(|gap| gap[1] - gap[0] > PI * 1e-6).map(|gap| (gap[0] + gap[1]) / 2.0);
            let all: Vec<(f64, f64)> = gaps.flat_map(|angle| [errors(angle), errors(angle + PI)]).collect();
            let score = |&(count, error): &(f64, f64)| {
                question.sides.excess(question.classifier_statistic(count, samples as f64, error))
            };
            let (best, fewest) =
                (all.iter().map(score).fold(f64::MIN, f64::max), all.iter().map(|gap| gap.0 as i32).min().unwrap());
            let add = |gain: f64, sum: Vec<f64>, z: &Vec<f64>| {
                moved(&sum, gain * (1.0 + (dot(z, &w) / 0.2).powi(2)).powi(-2), z)
            };
            let of_drawn = drawn.iter().fold(vec![0.0; 3], |sum, &row| add(1.0, sum, &points[row]));
            let pulled = points.iter().fold(of_drawn, |sum, z| add(-0.5, sum, z));
            let head = PullHead { slot: 0, bandwidth: 0.2, expected: 0.5 };
            let pull = [Pull { head, weight: crate::math::to_f32(&w) }];
            let sweep = [Sweep { head: SweepHead::default(), vectors: crate::math::to_f32(&[w, g].concat()) }];
            for backend in backends() {
                let kernels = backend.classifier(job.clone()).unwrap();
                let mut kernel = kernels.kernel();
                kernel.draw(&[Draw::plain(&model, trial)]).unwrap();
                let found = kernel.sweep(&job.scoring, &sweep).unwrap()[0];
                assert!((f64::from(found.score) - best).abs() < 1e-4, "{}: {found:?} against {best}", backend.name());
                assert_eq!(kernel.sweep(&Scoring::fit(samples, 0.0), &sweep).unwrap()[0].count, fewest);
                assert!(crate::math::distance(&to_f64(&kernel.pull(&pull).unwrap()), &pulled) < 1e-3);
            }
        }
    }
}

fn models() -> impl Strategy<Value = Classifier> {
    let perceptrons =
        (1..=4usize, prop::sample::select(vec![0.0, 0.2])).prop_map(|(dim, noise)| Classifier::perceptron(dim, noise));
    prop_oneof![2 => perceptrons, 1 => (1..=4usize).prop_map(Classifier::orthant), 1 => (1..=2usize).prop_map(Classifier::rectangle)]
}

proptest! {
    #![proptest_config(Config { cases: 160, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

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
