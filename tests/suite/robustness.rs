//! No input panics, and a hostile environment ends a run cleanly.

use super::*;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config as Settings, RngSeed};

fn settings(cases: u32) -> Settings {
    Settings {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 30,
        ..Settings::default()
    }
}

/// A line that is left out, ordinary or extreme.
fn line(key: &'static str, values: &[&'static str]) -> impl Strategy<Value = String> + use<> {
    prop::option::weighted(0.35, select(values.to_vec()))
        .prop_map(move |value| value.map_or(String::new(), |value| format!("{key} = {value}")))
}

fn configs() -> impl Strategy<Value = String> {
    let models = [
        "perceptron.dim = 1",
        "perceptron.dim = 2",
        "perceptron = { dim = 1, noise = 0.4999 }",
        "perceptron.dim = 6",
        "perceptron.dim = 99999",
        "orthant.dim = [1, 2]",
        "orthant.dim = 5",
        "rectangle.dim = 1",
        "rectangle.dim = 3",
        "rectangle.dim = 0",
        "unit.teacher = [0]",
        "unit.teacher = []",
        "unit = { teacher = [1], noise = 1e4, box = [0, 1e-6] }",
        "unit = { activation = 'softplus', teacher = [1e4], box = [-1e4, 1e4] }",
        "unit = { teacher = [1], box = [3, -3] }",
        "hidden = { teacher = [[1], [2]], units = 0 }",
        "hidden = { teacher = [[1], [2]], units = 3 }",
        "losses.file = 'configs/data/losses.csv'",
        "losses.file = 'configs'",
        "perceptron = {}\ndata = { file = 'configs/data/table.csv', label = -1, columns = [0] }",
    ];
    let lines = (
        select(vec!["1", "2", "17", "17", "40", "[3, 3]", "'gaussian'", "0", "1.5"])
            .prop_map(|samples| format!("samples = {samples}")),
        line("levels", &["[1e-12]", "[1e15]", "[0.5, 3, 30]", "2", "[inf]", "[]"]),
        line("sides", &["'upper'", "'lower'"]),
        line("statistic", &["'normalized'", "'relative'"]),
        line("sigma_floor", &["0", "0.001", "0.3", "0.499", "9", "-1"]),
        line("sampler", &["'importance'", "'plain'"]),
        line("supremum", &["'grid'"]),
        line("grid", &["2", "3", "5", "0", "9223372036854775807"]),
        line("effort", &["0.01", "2", "nan"]),
        line("clumps", &["true", "false"]),
        select(models.to_vec()).prop_map(|model| format!("model.{model}")),
    );
    lines
        .prop_map(|(a, b, c, d, e, f, g, h, i, j, k)| ["trials = 3".into(), a, b, c, d, e, f, g, h, i, j, k].join("\n"))
}

proptest! {
    #![proptest_config(settings(200))]

    #[test]
    fn any_config_runs_or_is_refused_as_input(config in configs()) {
        let desk = Desk::new();
        match Config::parse(&config).and_then(|config| config.resolve()).and_then(|experiment| Runner::default().folder(&desk.path("o")).run(&experiment)) {
            Ok(record) => {
                prop_assert_eq!(&clumpsim::load(desk.path("o")).unwrap(), &record);
                for level in record.cases.iter().flat_map(|case| &case.levels) {
                    let (found, theory) = (level.simulated.as_ref().unwrap(), &level.predictions);
                    prop_assert!([theory.pch, theory.refined, theory.vapnik, Some(found.probability)].into_iter().flatten().all(|chance| (0.0..=1.0).contains(&chance)));
                }
            }
            Err(error) => prop_assert!(matches!(error, clumpsim::Error::Input(_)), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(settings(150))]

    #[test]
    fn a_run_with_any_one_file_damaged_is_restored(name in select(vec!["checkpoint.json", "results.json", "surfaces.json", "trials-0.npy"]), place: prop::sample::Index, byte: u8, cuts: bool) {
        let (desk, experiment) = (Desk::new(), experiment("samples = 20; trials = 30; levels = [1, 2.5]; model.orthant.dim = 1"));
        let (folder, name) = (desk.path("o"), format!("o/{name}"));
        let (whole, mut bytes) = (Runner::default().folder(&folder).run(&experiment).unwrap(), desk.read(&name));
        let place = place.index(bytes.len());
        if cuts { bytes.truncate(place) } else { bytes[place] = byte }
        desk.write(&name, bytes);
        drop(clumpsim::report::rebuild(&folder));
        if let Ok(merged) = clumpsim::merge(&[&folder], desk.path("merged")) {
            prop_assert_eq!(&merged.cases[0].levels, &whole.cases[0].levels);
        }
        prop_assert_eq!(&Runner::default().folder(&folder).run(&experiment).unwrap().cases[0].levels, &whole.cases[0].levels);
    }
}

const ENDLESS: &str = "samples = 20; trials = 1e12; levels = [1]; model.orthant.dim = 1";

#[test]
fn an_unwritable_folder_is_found_before_the_work_starts() {
    let desk = Desk::with(ENDLESS);
    desk.fails("run a.toml --out a.toml/inside", 1, "a.toml/inside");
    desk.fails("validate --out a.toml/inside", 1, "a.toml/inside");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_ends_the_run_cleanly_and_it_resumes_later() {
    let desk = Desk::with(ENDLESS);
    // A limit on file size makes writes fail part-way, as a full disk does.
    let script = format!(
        "trap '' XFSZ; ulimit -f 400; exec {} run a.toml --backend cpu --out o",
        env!("CARGO_BIN_EXE_clumpsim")
    );
    let output = Command::new("sh").args(["-c", &script]).current_dir(desk.path("")).output().unwrap();
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("trials-0.npy"),
        "{output:?}"
    );
    desk.config("a.toml", &ENDLESS.replace("1e12", "9000"));
    assert_eq!(
        numbers(desk.json("run a.toml --backend cpu --out o")),
        numbers(desk.json("run a.toml --backend cpu --out fresh"))
    );
    let full = desk.command("predict a.toml").stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(full.status.code() == Some(1) && String::from_utf8_lossy(&full.stderr).contains("standard output"));
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_results_saved() {
    let (desk, (reader, writer)) = (Desk::with(&ENDLESS.replace("1e12", "100")), std::io::pipe().unwrap());
    drop(reader);
    assert!(
        desk.command("run a.toml --out o")
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .status()
            .unwrap()
            .success()
    );
    assert!(clumpsim::load(desk.path("o")).unwrap().complete);
}
