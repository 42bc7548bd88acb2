//! Checkpoints, shards and merging: every way of running a config gives the same digits.

use super::*;
use rand::{RngExt, SeedableRng};
use std::process::Stdio;
use std::time::Duration;

const PLAIN: &str =
    "samples = [30, 60]; trials = 700; levels = [1, 1.5]; clumps = true; grid = 24; model.perceptron.dim = 2";
const TILTED: &str = "samples = 100; trials = 1500; levels = [1, 3.5]; model.perceptron.dim = 1";

fn files(desk: &Desk, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(desk.path(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
        .collect();
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn batches_change_no_digit_on_either_back_end() {
    let configs = [
        TILTED,
        "samples = 40; levels = [1]; model.rectangle.dim = 3",
        "samples = 'gaussian'; levels = [1, 9]; model.unit = { teacher = [1], noise = 0.3 }",
        "samples = 80; levels = [2]; model.unit = { teacher = [1, 2], noise = 0.3 }",
    ];
    for (backend, config) in backends().iter().flat_map(|backend| configs.map(|config| (backend, config))) {
        let (engine, numbers): (_, Vec<u64>) = (Engine::new(&case(config), backend).unwrap(), (0..19).collect());
        assert_eq!(
            engine.run(&numbers).unwrap(),
            numbers.chunks(7).flat_map(|part| engine.run(part).unwrap()).collect::<Vec<Trial>>(),
            "{config}"
        );
    }
}

#[test]
fn threads_shards_and_extension_change_no_digit() {
    for config in [PLAIN, TILTED] {
        let desk = Desk::with(config);
        let whole = numbers(desk.json("run a.toml --backend cpu --threads 1 --out whole"));
        assert_eq!(numbers(desk.json("run a.toml --backend cpu --threads 3 --out threads")), whole);
        (0..3).for_each(|shard| {
            drop(desk.succeeds(&format!("run a.toml --backend cpu --shard {shard}/3 --out s{shard}")))
        });
        assert_eq!(numbers(desk.json("merge s2 s0 s1 --out merged")), whole);
        assert_eq!(desk.read("merged/trials-0.npy"), desk.read("whole/trials-0.npy"));
        desk.config("short.toml", &config.replace("00; levels", "; levels"));
        desk.succeeds("run short.toml --backend cpu --out extended");
        assert_eq!(numbers(desk.json("run a.toml --backend cpu --out extended")), whole);
        // Asking for fewer trials again loses none.
        desk.succeeds("run short.toml --backend cpu --out extended");
        assert_eq!(desk.read("extended/trials-0.npy"), desk.read("whole/trials-0.npy"));
    }
}

#[test]
fn a_run_killed_twenty_times_ends_with_the_same_digits() {
    let mut rng = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    for levels in ["[1, 1.5]", "[1, 3]"] {
        let desk = Desk::with(&format!("samples = 300; trials = 9000; levels = {levels}; model.perceptron.dim = 2"));
        for _ in 0..20 {
            let mut child = desk
                .command("run a.toml --backend cpu --out killed")
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            std::thread::sleep(Duration::from_millis(rng.random_range(0..250)));
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        assert_eq!(
            numbers(desk.json("run a.toml --backend cpu --out killed")),
            numbers(desk.json("run a.toml --backend cpu --out whole"))
        );
    }
}

#[cfg(unix)]
#[test]
fn a_signal_saves_and_prints_the_work_so_far_and_a_second_writer_is_refused() {
    use std::io::{BufRead, BufReader};
    for signal in ["-INT", "-TERM"] {
        let desk = Desk::with(&TILTED.replace("1500", "1e9"));
        let mut child = desk
            .command("run a.toml --backend cpu --out o --json")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        desk.fails("run a.toml --out o", 2, "another process is writing");
        Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        let record: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(
            output.status.code() == Some(1)
                && record["complete"] == false
                && record["cases"][0]["trials"].as_u64() > Some(0)
        );
        assert_eq!(serde_json::from_slice::<Value>(&desk.read("o/results.json")).unwrap(), record);
    }
}

#[test]
fn only_the_damaged_trials_are_run_again() {
    let desk = Desk::with(TILTED);
    let (whole, mut bytes) = (numbers(desk.json("run a.toml --backend cpu --out o")), desk.read("o/trials-0.npy"));
    let original = bytes.clone();
    [5, 2000, 50_000].into_iter().for_each(|place| bytes[place] ^= 1);
    desk.write("o/trials-0.npy", &bytes[..bytes.len() - 10]);
    desk.write("o/checkpoint.json", "{\"format\": 1, \"check");
    let output = desk.output("run a.toml --backend cpu --out o --json");
    assert!(String::from_utf8_lossy(&output.stderr).contains("2 stored trials were damaged"));
    assert!(
        numbers(serde_json::from_slice(&output.stdout).unwrap()) == whole && desk.read("o/trials-0.npy") == original
    );
}

#[test]
fn a_folder_that_holds_something_else_is_refused_and_left_untouched() {
    let desk = Desk::with(TILTED);
    desk.succeeds("run a.toml --out o");
    desk.config("b.toml", &TILTED.replace("dim = 1", "dim = 2"));
    desk.config("l.toml", "trials = 50; levels = [1]; model.losses.file = 'l.csv'");
    desk.write("l.csv", "a,b\n0,1\n1,1\n0,0\n");
    desk.succeeds("run l.toml --out l");
    desk.write("l.csv", "a,b\n0,1\n1,1\n0,1\n");
    std::fs::create_dir(desk.path("mine")).unwrap();
    desk.write("mine/results.csv", "precious");
    let before = ["o", "l", "mine"].map(|folder| files(&desk, folder));
    desk.fails("run b.toml --out o", 2, "holds another experiment");
    desk.fails("run a.toml --shard 0/2 --out o", 2, "holds shard 0/1");
    desk.fails("run l.toml --out l", 2, "other data");
    desk.fails("run a.toml --out mine", 2, "results.csv");
    desk.fails("plan a.toml --samples 10 --out o", 2, "something else");
    assert!(before == ["o", "l", "mine"].map(|folder| files(&desk, folder)));
}

#[test]
fn merge_refuses_foreign_overlapping_missing_and_damaged_shards() {
    let desk = Desk::with(TILTED);
    desk.config("b.toml", &format!("seed = 2; {TILTED}"));
    for run in [
        "a.toml --shard 0/4 --out a0",
        "a.toml --shard 2/4 --out a2",
        "a.toml --shard 0/2 --out h0",
        "a.toml --shard 1/2 --out h1",
        "b.toml --shard 1/2 --out b1",
    ] {
        desk.succeeds(&format!("run {run}"));
    }
    desk.fails("merge h0 b1 --out m", 2, "another experiment");
    desk.fails("merge h0 h0 h1 --out m", 2, "overlap");
    desk.fails("merge h0 a2 --out m", 2, "overlap");
    desk.fails("merge a0 a2 --out m", 2, "missing: 1/4, 3/4");
    desk.fails("merge h0 nowhere --out m", 2, "nowhere");
    assert!(!desk.path("m").exists());
    desk.write("h1/trials-0.npy", &desk.read("h1/trials-0.npy")[..4000]);
    desk.fails("merge h0 h1 --out m", 2, "shard 1/2 in h1 is damaged");
}

#[test]
fn a_run_stored_in_format_1_opens_whole() {
    let (desk, fixture) = (Desk::new(), in_repository("tests/fixtures/format-1"));
    std::fs::create_dir(desk.path("o")).unwrap();
    for name in ["checkpoint.json", "results.json", "surfaces.json", "trials-0.npy"] {
        std::fs::copy(fixture.join(name), desk.path("o").join(name)).unwrap();
    }
    let stored = clumpsim::load(desk.path("o")).unwrap();
    desk.succeeds("report o");
    assert!(desk.text("o/report.html").contains("the one with the highest supremum"));
    let merged = clumpsim::merge(&[desk.path("o")], desk.path("merged")).unwrap();
    let resumed =
        Runner::default().folder(&desk.path("o")).run(&Experiment::load(fixture.join("config.toml")).unwrap()).unwrap();
    for record in [merged, resumed] {
        // The same time means that no trial was run again.
        assert_eq!(
            record.cases[0].execution.as_ref().unwrap().seconds,
            stored.cases[0].execution.as_ref().unwrap().seconds
        );
        for level in 0..2 {
            assert_eq!(simulated(&record.cases[0], level).hits, simulated(&stored.cases[0], level).hits);
            assert_near(
                simulated(&record.cases[0], level).probability,
                simulated(&stored.cases[0], level).probability,
                1e-12,
            );
        }
    }
    desk.write("o/results.json", desk.text("o/results.json").replacen("\"format\": 1", "\"format\": 2", 1));
    desk.fails("report o", 2, "newer clumpsim");
}

/// The fixture's trials come from a search with 8 starts, and new ones from a table of every classification.
#[test]
fn a_run_whose_search_has_since_become_exact_extends_as_a_lower_bound() {
    let (desk, fixture) = (Desk::new(), in_repository("tests/fixtures/format-1-climbed"));
    std::fs::create_dir(desk.path("o")).unwrap();
    for name in ["o/checkpoint.json", "o/trials-0.npy", "table.csv", "config.toml"] {
        std::fs::copy(fixture.join(name.trim_start_matches("o/")), desk.path(name)).unwrap();
    }
    let stored = desk.read("o/trials-0.npy");
    desk.write("config.toml", desk.text("config.toml").replace("trials = 20", "trials = 50"));
    let extended = desk.json("run config.toml --out o");
    assert_eq!((&extended["cases"][0]["trials"], &extended["cases"][0]["lower_bound"]), (&50.into(), &true.into()));
    let rows = stored.iter().position(|&byte| byte == b'\n').unwrap()..stored.len();
    assert_eq!(desk.read("o/trials-0.npy")[rows.clone()], stored[rows]);
    assert_eq!(desk.json("run config.toml --out o"), extended);
    assert_eq!(desk.json("run config.toml --out fresh")["cases"][0]["lower_bound"], false);
}
