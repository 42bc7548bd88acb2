//! Tests through the public library and the command line. They are one program, so that they link once.

mod brute_force;
mod cli;
mod clumps;
mod data;
mod estimates;
mod formulas;
mod references;
mod report;
mod robustness;
mod searches;
#[cfg(unix)]
mod slurm;
mod storage;
mod studies;

use clumpsim::{Backend, BackendChoice, Case, CaseRecord, Config, Engine, Exceedance, Experiment, Runner, Trial};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

include!("adapter.rs");

/// Resolves a config whose lines are separated by semicolons.
fn experiment(config: &str) -> Experiment {
    Config::parse(&config.replace("; ", "\n"))
        .and_then(|config| config.resolve())
        .unwrap_or_else(|error| panic!("{error}"))
}

fn case(config: &str) -> Case {
    experiment(config).cases.remove(0)
}

fn run_on(backend: &Backend, config: &str) -> CaseRecord {
    Runner::new(backend.clone())
        .run(&experiment(config))
        .unwrap_or_else(|error| panic!("{config}: {error}"))
        .cases
        .remove(0)
}

fn run(config: &str) -> CaseRecord {
    run_on(&Backend::cpu(), config)
}

fn trials(config: &str, count: u64) -> Vec<Trial> {
    Engine::new(&case(config), &Backend::cpu()).unwrap().run(&(0..count).collect::<Vec<u64>>()).unwrap()
}

fn simulated(case: &CaseRecord, level: usize) -> &Exceedance {
    case.levels[level].simulated.as_ref().unwrap()
}

/// Two values, each with its standard error, agree to within four of them combined.
#[track_caller]
fn assert_meets((value, error): (f64, f64), (other, other_error): (f64, f64), what: &str) {
    assert!(
        (value - other).abs() <= 4.0 * error.hypot(other_error),
        "{what}: {value:e} ± {error:e} against {other:e} ± {other_error:e}"
    );
}

#[track_caller]
fn assert_near(value: f64, expected: f64, share: f64) {
    assert!((value / expected - 1.0).abs() <= share, "{value:e} is not within {share} of {expected:e}");
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A scratch folder to run the binary in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `a.toml` holding a config whose lines are separated by semicolons.
    fn with(config: &str) -> Self {
        let desk = Self::new();
        desk.config("a.toml", config);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    fn config(&self, name: &str, config: &str) {
        self.write(name, config.replace("; ", "\n"));
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clumpsim"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    fn output(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    #[track_caller]
    fn succeeds(&self, arguments: &str) -> String {
        let output = self.output(arguments);
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{arguments} --json"))).unwrap()
    }

    /// Exits with `status`, prints no result, and says `expected`.
    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, expected: &str) {
        let output = self.output(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(expected) && output.stdout.is_empty(),
            "{arguments}: {} {message}",
            output.status
        );
    }
}

/// A run's cases without their timings.
fn numbers(mut record: Value) -> Value {
    record["cases"].as_array_mut().unwrap().iter_mut().for_each(|case| case["seconds"] = Value::Null);
    record["cases"].take()
}

/// Whether a program that a test needs is installed. Where it must be, its absence is a failure.
fn has_program(name: &str, required_by: &str) -> bool {
    let found =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).is_file());
    assert!(found || std::env::var_os(required_by).is_none(), "{name} is not installed");
    found
}
