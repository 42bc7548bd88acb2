//! The user's own tables and loss matrices.

use super::*;
use clumpsim::model::Model;

/// One input with ties, and a class that overlaps.
fn tied_rows() -> Vec<(f64, bool)> {
    (0..40).map(|row| (f64::from(row * 7 % 11) * 1e5 + 3e9, row * 7 % 11 + row % 5 > 6)).collect()
}

fn table_config(desk: &Desk, text: &str, model: &str) -> String {
    format!(
        "levels = [0.8, 1.2]; {model}; data = {{ file = '{}', label = 'class' }}",
        desk.write("table.csv", text).display()
    )
}

fn tied_config(desk: &Desk, names: [&str; 2]) -> String {
    let rows: String = tied_rows().iter().map(|&(x, class)| format!("{x},{}\n", names[usize::from(class)])).collect();
    table_config(desk, &format!("x,class\n{rows}"), "samples = 25; model.perceptron.bias = true")
}

/// A loss matrix of the same length as a table draws the same rows, and its one column says which they are.
fn row_drawer(desk: &Desk, rows: usize, samples: usize) -> Engine {
    let file = desk.write("rows.csv", format!("row\n{}", (0..rows).map(|row| format!("{row}\n")).collect::<String>()));
    let config = format!(
        "samples = {samples}; levels = [1]; model.losses = {{ file = '{}', columns = ['row'] }}",
        file.display()
    );
    Engine::new(&case(&config), &Backend::cpu()).unwrap()
}

#[test]
fn a_one_input_table_with_ties_equals_brute_force() {
    let (desk, rows) = (Desk::new(), tied_rows());
    let case = case(&tied_config(&desk, ["no", "yes"]));
    let drawer = row_drawer(&desk, rows.len(), 25);
    let errors = |set: &[(f64, bool)], w: &[f64]| {
        set.iter().filter(|(x, class)| (w[0] * x + w[1] >= 0.0) != (*class == rows[0].1)).count() as f64
            / set.len() as f64
    };
    for backend in backends() {
        let engine = Engine::new(&case, &backend).unwrap();
        assert_eq!(engine.method().accuracy, clumpsim::Accuracy::Exact);
        for trial in engine.run(&(0..50).collect::<Vec<u64>>()).unwrap() {
            let set: Vec<(f64, bool)> =
                drawer.training_set(trial.number).iter().map(|row| rows[row.0[0] as usize]).collect();
            let z = |w: &[f64]| 5.0 * (errors(&set, w) - errors(&rows, w));
            let weights: Vec<[f64; 2]> = (0..12)
                .flat_map(|step| [1.0, -1.0].map(|sign| [sign, -sign * (3e9 + 1e5 * (f64::from(step) - 0.5))]))
                .collect();
            assert!((trial.sup - weights.iter().map(|w| z(w).abs()).fold(0.0, f64::max)).abs() < 1e-9, "{trial:?}");
            assert!((trial.sup - z(&trial.location).abs()).abs() < 1e-9, "{trial:?}");
            let fit = weights.iter().min_by(|a, b| {
                (errors(&set, *a), -errors(&rows, *a)).partial_cmp(&(errors(&set, *b), -errors(&rows, *b))).unwrap()
            });
            assert!((trial.erm_gap - z(fit.unwrap())).abs() < 1e-9);
        }
    }
}

#[test]
fn a_small_two_input_table_equals_brute_force() {
    // Whole numbers, so that many rows are in line.
    let rows: Vec<(i64, i64, bool)> = (0..24).map(|i| (i * i % 7, i * 5 % 11 % 6, i * i * i % 5 < 2)).collect();
    let (desk, text): (_, String) =
        (Desk::new(), rows.iter().map(|(x, y, class)| format!("{x},{y},{class}\n")).collect());
    let case = case(&table_config(&desk, &format!("x,y,class\n{text}"), "samples = 16; model.perceptron.bias = true"));
    let drawer = row_drawer(&desk, rows.len(), 16);
    // Every direction of a line between points of a 7 × 6 lattice is next to one of these.
    let weights: Vec<[f64; 3]> = (0..25 * 25)
        .map(|i| (i / 25 - 12, i % 25 - 12))
        .flat_map(|(a, b)| {
            rows.iter().flat_map(move |row| {
                [-0.5, 0.5].map(|side| [a as f64, b as f64, side - (a * row.0 + b * row.1) as f64])
            })
        })
        .collect();
    let errors = |set: &[(i64, i64, bool)], w: &[f64]| {
        let is_wrong = |(x, y, class): &&(i64, i64, bool)| {
            (w[0] * *x as f64 + w[1] * *y as f64 + w[2] >= 0.0) != (*class == rows[0].2)
        };
        set.iter().filter(is_wrong).count() as f64 / set.len() as f64
    };
    for backend in backends() {
        let engine = Engine::new(&case, &backend).unwrap();
        assert_eq!(engine.method().accuracy, clumpsim::Accuracy::Exact);
        for trial in engine.run(&(0..30).collect::<Vec<u64>>()).unwrap() {
            let set: Vec<_> = drawer.training_set(trial.number).iter().map(|row| rows[row.0[0] as usize]).collect();
            let both: Vec<(f64, f64)> = weights.iter().map(|w| (errors(&set, w), -errors(&rows, w))).collect();
            let z = |(training, less_true): (f64, f64)| 4.0 * (training + less_true);
            assert!((trial.sup - both.iter().map(|&pair| z(pair).abs()).fold(0.0, f64::max)).abs() < 1e-6, "{trial:?}");
            assert!(
                (trial.sup - z((errors(&set, &trial.location), -errors(&rows, &trial.location))).abs()).abs() < 1e-6
            );
            assert!(
                (trial.erm_gap - z(both.into_iter().min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap())).abs() < 1e-6
            );
        }
    }
}

#[test]
fn swapping_the_labels_changes_nothing() {
    let desk = Desk::new();
    assert_eq!(trials(&tied_config(&desk, ["a", "b"]), 30), trials(&tied_config(&desk, ["b", "a"]), 30));
}

#[test]
fn the_scales_of_the_inputs_do_not_matter() {
    let desk = Desk::new();
    for model in ["model.perceptron.bias = true", "model.unit.activation = 'logistic'"] {
        let with = |scales: [f64; 2], shift: f64| {
            let row = |i: i32| {
                format!(
                    "{},{},{}\n",
                    f64::from(i * 37 % 101) * scales[0] + shift,
                    f64::from(i * i % 53) * scales[1],
                    i32::from(i * 37 % 101 + i % 7 * 9 > 75)
                )
            };
            let found = trials(
                &table_config(
                    &desk,
                    &format!("a,b,class\n{}", (0..150).map(row).collect::<String>()),
                    &format!("samples = 60; {model}"),
                ),
                60,
            );
            found.iter().map(|trial| trial.sup).sum::<f64>()
        };
        assert_near(with([1e-7, 1e9], 1.0), with([1.0, 1.0], 0.0), 2e-3);
    }
}

#[test]
fn a_net_on_a_table_equals_brute_force() {
    let (desk, rows): (_, String) =
        (Desk::new(), (0..30).map(|row| format!("{},{}\n", row * row % 17, f64::from(row % 5) / 4.0)).collect());
    let case = case(&table_config(&desk, &format!("x,class\n{rows}"), "samples = 45; model.unit.activation = 'tanh'"));
    for backend in backends() {
        let engine = Engine::new(&case, &backend).unwrap();
        for trial in engine.run(&[0, 1, 2]).unwrap() {
            let set = engine.training_set(trial.number);
            let z = |w: &[f64]| brute_force::statistic(&case, w, &set).unwrap().0.abs();
            let on_grid =
                clumpsim::model::Mesh::cube(-3.0, 3.0, 121, 2).weights().iter().map(|w| z(w)).fold(0.0, f64::max);
            assert!(
                (trial.sup - z(&trial.location)).abs() < 1e-4 && trial.sup > on_grid - 1e-4,
                "{trial:?} against {on_grid}"
            );
        }
    }
}

fn matrix_config(desk: &Desk, samples: u32, question: &str) -> String {
    let row = |i: u32| {
        (0..70)
            .map(|k| format!("{}", if k == 3 { 0.5 } else { f64::from((i * (k + 3) + i * i) % 13) / 8.0 }))
            .collect::<Vec<String>>()
            .join(",")
            + "\n"
    };
    let header: Vec<String> = (0..70).map(|k| format!("m{k}")).collect();
    let file = desk.write("losses.csv", header.join(",") + "\n" + &(0..333).map(row).collect::<String>());
    format!("samples = {samples}; {question}; model.losses.file = '{}'", file.display())
}

fn check_matrix(case: &Case) {
    let Model::Losses(losses) = &case.model else { panic!() };
    for backend in backends() {
        let engine = Engine::new(case, &backend).unwrap();
        for trial in engine.run(&(0..20).collect::<Vec<u64>>()).unwrap() {
            let set = engine.training_set(trial.number);
            let score = |k: usize| {
                let ((error, sigma), samples) = (losses.moments(k), set.len() as f64);
                let z = samples.sqrt() * (set.iter().map(|row| row.0[k]).sum::<f64>() / samples - error);
                case.question.scale(error, sigma).map_or(f64::MIN, |scale| case.question.sides.excess(z) / scale)
            };
            let scores: Vec<f64> = (0..losses.candidates()).map(score).collect();
            let sup = scores.iter().copied().fold(f64::MIN, f64::max);
            assert!((trial.sup - sup).abs() < 1e-4, "{}, {}: {trial:?} against {sup}", backend.name(), case.describe());
            assert!((trial.sup - scores[trial.location[0] as usize]).abs() < 1e-4);
            assert_eq!(trial.volumes[0], scores.iter().filter(|&&score| score > case.levels[0]).count() as f64);
        }
    }
}

#[test]
fn a_loss_matrix_equals_brute_force() {
    let desk = Desk::new();
    for samples in [7, 200, 333] {
        check_matrix(&case(&matrix_config(&desk, samples, "levels = [0.9]")));
    }
    check_matrix(&case(&matrix_config(&desk, 5000, "levels = [2]; statistic = 'normalized'; sides = 'lower'")));
}

/// The key that names a matrix with no header.
fn bare_matrix(desk: &Desk, [rows, columns]: [u32; 2], loss: impl Fn(u32, u32) -> u32) -> String {
    let row = |i: u32| (0..columns).map(|k| loss(i, k).to_string()).collect::<Vec<String>>().join(",") + "\n";
    let file = desk.write("losses.csv", (0..rows).map(row).collect::<String>());
    format!("model.losses = {{ file = '{}', header = false }}", file.display())
}

#[test]
fn a_matrix_of_zeros_and_ones_equals_brute_force() {
    let desk = Desk::new();
    let matrix = bare_matrix(&desk, [200, 600], |i, k| u32::from((i * (k + 3) + i * i) % 13 < k % 14));
    for samples in [3, 256, 799, 1599, 1601] {
        check_matrix(&case(&format!("samples = {samples}; levels = [0.9]; {matrix}")));
    }
}

#[test]
fn a_wide_matrix_equals_brute_force() {
    let desk = Desk::new();
    let matrix = bare_matrix(&desk, [110, 4300], |i, k| (i * (k + 3) + i * i + k * k) % 97);
    check_matrix(&case(&format!("samples = 110; levels = [2]; statistic = 'normalized'; {matrix}")));
}

fn check_in_any_batch(case: &Case) {
    check_matrix(case);
    for backend in backends() {
        let (engine, numbers): (_, Vec<u64>) = (Engine::new(case, &backend).unwrap(), (0..70).collect());
        let in_parts: Vec<Trial> = numbers.chunks(33).flat_map(|part| engine.run(part).unwrap()).collect();
        assert_eq!(engine.run(&numbers).unwrap(), in_parts);
    }
}

#[test]
fn a_tall_matrix_equals_brute_force_in_any_batch() {
    let desk = Desk::new();
    for modulus in [2, 19] {
        let matrix = bare_matrix(&desk, [17_000, 3], |i, k| [i * i % 23, i * 7 % 31, i / 5000][k as usize] % modulus);
        for samples in [100, 4500, 20_000] {
            check_in_any_batch(&case(&format!("samples = {samples}; levels = [0.3]; {matrix}")));
        }
    }
}

#[test]
fn sorted_rows_that_are_drawn_often_equal_brute_force_in_any_batch() {
    let desk = Desk::new();
    let matrix = bare_matrix(&desk, [1301, 130], |i, k| i / 100 + (i * (k + 3) + i * i) % 11);
    for samples in [1000, 1301, 9000] {
        check_in_any_batch(&case(&format!("samples = {samples}; levels = [3]; {matrix}")));
    }
}

#[test]
fn the_band_covers_every_candidate_at_once_as_often_as_it_claims() {
    let desk = Desk::new();
    let config = matrix_config(&desk, 200, "levels = [3]; statistic = 'normalized'");
    let found = run(&config);
    let engine = Engine::new(&case(&format!("seed = 2; {config}")), &Backend::cpu()).unwrap();
    let is_covered = |trial: &u64| {
        let set = engine.training_set(*trial);
        found.candidates.iter().enumerate().all(|(k, candidate)| {
            (set.iter().map(|row| row.0[k]).sum::<f64>() / 200.0 - candidate.mean_loss).abs() <= candidate.band.unwrap()
        })
    };
    assert_meets(((0..2000).filter(is_covered).count() as f64 / 2000.0, 0.0051), (0.95, 0.0), "coverage");
    let theory = &found.levels[0].predictions;
    assert!(
        theory.ln_harmonic_bound.unwrap() < simulated(&found, 0).ln_probability.unwrap()
            && theory.bundle_size.unwrap() >= 1.0
    );
}

#[test]
fn a_column_of_row_numbers_is_not_taken_for_a_candidate() {
    let desk = Desk::with("model.losses.file = 'l.csv'");
    desk.write("l.csv", format!("number,a\n{}", (0..20).map(|row| format!("{row},{}\n", row % 2)).collect::<String>()));
    desk.fails("run a.toml", 2, "\"number\" of `file` numbers the rows");
}

#[test]
fn a_constant_added_to_every_loss_changes_nothing() {
    let desk = Desk::new();
    let with = |offset: f64| {
        let rows: String = (0..30)
            .map(|row| format!("{},{}\n", offset + f64::from(row * row % 7) / 8.0, offset + f64::from(row % 4) / 4.0))
            .collect();
        trials(
            &format!(
                "samples = 5000; levels = [0.5]; model.losses.file = '{}'",
                desk.write("l.csv", format!("a,b\n{rows}")).display()
            ),
            20,
        )
    };
    assert!(
        with(0.0)
            .iter()
            .zip(with(1e9))
            .all(|(a, b)| (a.sup - b.sup).abs() < 1e-4 && (a.erm_gap - b.erm_gap).abs() < 1e-4)
    );
}
