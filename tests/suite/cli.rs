//! The commands, their output and their exit statuses.

use super::*;

const SMALL: &str = "samples = 50; trials = 300; levels = [1.0, 1.5]; model.perceptron.dim = 1";

#[test]
fn a_run_prints_the_documented_json_and_saves_its_files() {
    let desk = Desk::with("samples = [20, 80]; trials = 300; epsilons = [0.25]; model.perceptron.dim = [1, 2]");
    let record = desk.json("run a.toml --backend cpu --out o");
    let cases = record["cases"].as_array().unwrap();
    assert_eq!(
        (&record["format"], cases.len(), &cases[1]["samples"], &cases[2]["dim"]),
        (&1.into(), 4, &80.into(), &2.into())
    );
    for field in [
        "/trials",
        "/seconds",
        "/mean_sup",
        "/levels/0/level",
        "/levels/0/probability",
        "/levels/0/ln_probability",
        "/levels/0/std_error",
        "/levels/0/interval/1",
        "/levels/0/mean_volume",
        "/levels/0/predictions/pch",
        "/levels/0/predictions/ln_pch",
        "/levels/0/predictions/refined",
        "/levels/0/predictions/vapnik",
    ] {
        assert!(cases[0].pointer(field).is_some_and(Value::is_number), "{field}");
    }
    assert_eq!((&cases[0]["lower_bound"], &record["config"]["seed"]), (&false.into(), &1.into()));
    assert_eq!(serde_json::from_slice::<Value>(&desk.read("o/results.json")).unwrap(), record);
    assert_eq!(desk.text("o/results.csv").lines().count(), 5);
    let trials = desk.read("o/trials-3.npy");
    assert_eq!(npyz::NpyFile::new(&trials[..]).unwrap().shape(), [300]);
    let predicted = desk.json("predict a.toml");
    assert!(
        predicted["cases"][0]["levels"][0]["predictions"] == cases[0]["levels"][0]["predictions"]
            && predicted["cases"][0].get("trials").is_none()
    );
}

#[test]
fn the_table_names_the_run_and_never_shows_a_bare_zero() {
    let table =
        Desk::with("samples = 400; trials = 1000; sampler = 'plain'; levels = [1, 20, 19]; model.perceptron.dim = 1")
            .succeeds("run a.toml --backend cpu");
    for expected in
        ["perceptron, d = 1, n = 400", "both sides", "CPU", "seed 1", "< 0.00368", "0 (out of reach)", "7.34e-348"]
    {
        assert!(table.contains(expected), "{expected} is not in {table}");
    }
    assert!(
        Desk::with("samples = 30; trials = 4; levels = [1]; model.perceptron.dim = 7")
            .succeeds("run a.toml")
            .contains("LOWER BOUND")
    );
}

#[test]
fn bad_input_exits_with_two_and_points_at_the_cause() {
    let desk = Desk::new();
    let cases = [
        ("samples = 10; trails = 5; model.orthant.dim = 1", "line 2"),
        ("samples = 10; trails = 5; model.orthant.dim = 1", "unknown field `trails`"),
        ("seed = 1; samples = -5; model.orthant.dim = 1", "line 2"),
        ("samples = 10; [model.orthant]; dim = 0", "line 3: `dim` must be"),
        ("samples = 10; [model.perceptron]; dim = 1; noise = 0.7", "line 4: `noise`"),
        ("samples = 10; levels = [1, nan]; model.orthant.dim = 1", "line 2: `levels`"),
        ("samples = 10; grid = 1024; model.perceptron.dim = 7", "line 2: `grid = 1024` in 7 dimensions"),
        ("samples = 10; statistic = 'normalized'; sigma_floor = 0; model.orthant.dim = 1", "line 3"),
        ("samples = 10; statistic = 'relative'; model.unit.teacher = [1]", "for classifiers"),
        ("samples = 'gaussian'; epsilons = [0.1]; model.orthant.dim = 1", "need a finite n"),
        ("samples = 1e9; levels = [9]; model.orthant.dim = 50", "`samples` can be at most"),
        ("model.orthant.dim = 1", "`samples` is missing"),
        ("[model.losses]; file = 'gone.csv'", "line 2: `file` names gone.csv"),
    ];
    for (config, expected) in cases {
        desk.config("a.toml", config);
        desk.fails("run a.toml", 2, expected);
    }
    desk.fails("run missing.toml", 2, "cannot read missing.toml");
    desk.config("a.toml", &format!("relative_error = 0.1; {SMALL}"));
    desk.fails("run a.toml --shard 0/2", 2, "cannot go with shards");
    desk.fails("run a.toml --shard 2/2", 2, "I from 0");
    desk.fails("plan a.toml --epsilon 0.1 --confidence 95", 2, "probability");
    assert!(!desk.path("runs").exists());
}

#[test]
fn auto_never_takes_a_software_adapter_and_gpu_fails_without_any() {
    let desk = Desk::with(SMALL);
    assert!(!desk.json("run a.toml --out auto")["cases"][0]["devices"][0].as_str().unwrap().contains("software"));
    if cfg!(target_os = "linux") {
        let without_driver = |arguments: &str| {
            desk.command(arguments)
                .env("VK_DRIVER_FILES", "/none")
                .env("VK_ICD_FILENAMES", "/none")
                .output()
                .unwrap()
                .status
                .code()
        };
        assert_eq!(["run a.toml", "devices", "run a.toml --backend gpu"].map(without_driver), [0, 0, 1].map(Some));
    }
    if let Some(backend) = backends().get(1) {
        assert_eq!(desk.json("run a.toml --backend gpu --out gpu")["cases"][0]["devices"][0], backend.name());
    }
}

#[test]
fn a_profile_names_the_kernels_that_ran_or_says_why_there_are_none() {
    let desk = Desk::with("samples = 30; trials = 20; levels = [1]; model.orthant.dim = 2");
    let notes = |backend: &str| {
        let output = desk.output(&format!("run a.toml --profile --json --backend {backend} --out {backend}"));
        assert!(serde_json::from_slice::<Value>(&output.stdout).is_ok());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(notes("cpu").contains("no kernel was timed"));
    assert!(backends().len() == 1 || notes("gpu").contains(" s in classifier/strips, over "));
}

#[test]
fn every_example_runs_or_has_its_time_forecast() {
    for path in std::fs::read_dir(in_repository("configs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file())
    {
        let mut experiment = Experiment::load(&path).unwrap();
        if experiment.name.starts_with("workstation") {
            let forecast = Desk::new().json(&format!("run {} --dry-run --backend cpu", path.display()));
            assert!(
                forecast["cases"][0]["seconds"].as_f64().unwrap() > 1.0
                    && forecast["cases"][0]["memory_bytes"].is_u64()
            );
            continue;
        }
        experiment.trials = experiment.trials.min(200);
        assert!(
            Runner::default().run(&experiment).unwrap().cases.iter().all(|case| simulated(case, 0).hits > 0),
            "{}",
            path.display()
        );
    }
}

#[test]
fn init_writes_configs_that_resolve() {
    let desk = Desk::new();
    for family in ["perceptron", "orthant", "rectangle", "unit", "hidden"] {
        desk.write("a.toml", desk.succeeds(&format!("init {family}")));
        assert_eq!(desk.json("predict a.toml")["cases"][0]["family"], family);
    }
    assert!(
        desk.succeeds("init losses").contains("[model.losses]")
            && desk.succeeds("completions bash").contains("pickands")
    );
}

#[test]
fn a_replayed_trial_is_the_one_that_was_run() {
    let config = "samples = 60; trials = 20; levels = [1]; supremum = 'grid'; grid = 16; model.orthant.dim = 2";
    let desk = Desk::with(config);
    let replayed = desk.json("replay a.toml --trial 17 --backend cpu --out o");
    assert_eq!(replayed["sup"], trials(config, 20)[17].sup);
    let file = desk.read("o/surface-0-17.npy");
    let surface = npyz::NpyFile::new(&file[..]).unwrap();
    assert_eq!(surface.shape(), [17, 17]);
    assert_near(
        surface.into_vec::<f32>().unwrap().into_iter().map(f32::abs).fold(0.0, f32::max).into(),
        replayed["sup"].as_f64().unwrap(),
        1e-5,
    );
}

#[test]
fn the_usual_folder_follows_the_configs_meaning_but_not_its_trials() {
    let folder = |config: &str| experiment(config).usual_folder();
    assert_eq!(
        folder(SMALL),
        folder(&format!("# a comment; seed = 1; sides = 'both'; {}", SMALL.replace("300", "999")))
    );
    assert_ne!(folder(SMALL), folder(&format!("seed = 2; {SMALL}")));
}
