//! `submit` on a real Slurm, which `.ci/slurm` starts and points `CLUMPSIM_TEST_SLURM` at.

use super::*;
use std::time::{Duration, Instant};

fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(400), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn a_job_array_with_a_requeued_task_gives_the_same_digits() {
    // Never an ordinary cluster that happens to be within reach.
    let Some(cluster) = std::env::var_os("CLUMPSIM_TEST_SLURM") else { return };
    let slurm = |program: &str, arguments: &[&str]| {
        Command::new(program).args(arguments).env("SLURM_CONF", &cluster).output().unwrap()
    };
    for (levels, trials, requeues) in [("[1, 1.5]", 3000, false), ("[1, 3]", 40_000, true)] {
        let desk =
            Desk::with(&format!("samples = 300; trials = {trials}; levels = {levels}; model.perceptron.dim = 2"));
        let submitted = desk
            .command("submit a.toml --shards 3 --threads 1 --backend cpu --out it's --json")
            .env("SLURM_CONF", &cluster)
            .output()
            .unwrap();
        let jobs: Value = serde_json::from_slice(&submitted.stdout).unwrap_or_else(|_| panic!("{submitted:?}"));
        if requeues {
            let task = format!("{}_0", jobs["array_job"].as_str().unwrap());
            wait_until("the first task has saved trials", || desk.path("it's/shards/0-of-3/trials-0.npy").exists());
            assert!(slurm("scontrol", &["requeue", &task]).status.success());
            // A requeued task is otherwise held back for two minutes.
            wait_until("it is pending again", || {
                slurm("squeue", &["-h", "-j", &task, "-o", "%T"]).stdout.starts_with(b"PENDING")
            });
            slurm("scontrol", &["update", &format!("JobId={task}"), "StartTime=now"]);
        }
        wait_until("the queue is empty", || slurm("squeue", &["-h"]).stdout.is_empty());
        assert!(!requeues || desk.text("it's/shards/0.log").contains("REQUEUE"));
        let merged = serde_json::from_slice(&desk.read("it's/results.json")).unwrap();
        assert_eq!(numbers(merged), numbers(desk.json("run a.toml --backend cpu --out whole")));
    }
}
