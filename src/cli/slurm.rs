//! Hands shards to Slurm. A requeued task runs the same command, and so resumes its shard.

use super::arguments::Simulation;
use clap::ValueEnum;
use clumpsim::{Error, Result};
use serde::Serialize;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Serialize)]
pub struct Submission {
    pub array_job: String,
    pub merge_job: String,
    /// Where the merged run will be. The shards and logs are in its `shards` folder.
    pub folder: PathBuf,
}

fn quoted(text: impl AsRef<Path>) -> String {
    format!("'{}'", text.as_ref().to_string_lossy().replace('\'', r"'\''"))
}

/// Submits a one-line script, and returns its job's number.
fn sbatch(options: &[String], command: &str) -> Result<String> {
    let failed = |source| Error::Io { path: "sbatch".into(), source };
    let mut child = Command::new("sbatch")
        .args(["--parsable", "--open-mode=append"])
        .args(options)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    // If it has already given up, its status says so below.
    drop(child.stdin.take().map(|mut script| writeln!(script, "#!/bin/sh\nexec {command}")));
    let output = child.wait_with_output().map_err(failed)?;
    let job = String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().to_owned();
    if output.status.success() { Ok(job) } else { Err(failed(std::io::Error::other("the job was refused"))) }
}

pub fn submit(config: &Path, shards: u64, folder: &Path, options: &Simulation, extra: &[String]) -> Result<Submission> {
    let at = |path: &Path| {
        let path = path.to_owned();
        move |source| Error::Io { path, source }
    };
    let (config, folder) =
        (std::path::absolute(config).map_err(at(config))?, std::path::absolute(folder).map_err(at(folder))?);
    let (program, parts) = (quoted(std::env::current_exe().map_err(at(Path::new("clumpsim")))?), folder.join("shards"));
    std::fs::create_dir_all(&parts).map_err(at(&parts))?;
    let log = |name: &str| format!("--output={}/{name}.log", parts.to_string_lossy().replace('%', "%%"));
    let backend = options.backend.to_possible_value().map(|name| format!(" --backend {}", name.get_name()));
    let passed = [
        backend,
        options.device.as_ref().map(|device| format!(" --device {}", quoted(device))),
        options.threads.map(|threads| format!(" --threads {threads}")),
    ];
    let passed: String = passed.into_iter().flatten().collect();

    let array = [format!("--array=0-{}", shards - 1), "--job-name=clumpsim".into(), "--requeue".into(), log("%a")];
    let run = format!(
        "{program} run {} --shard $SLURM_ARRAY_TASK_ID/{shards} --out {}/$SLURM_ARRAY_TASK_ID-of-{shards}{passed}",
        quoted(config),
        quoted(&parts)
    );
    let array_job = sbatch(&[&array, extra].concat(), &run)?;
    // After any ending, not only success: a task that was requeued can count as failed, and `merge` names what is missing.
    let after = [format!("--dependency=afterany:{array_job}"), "--job-name=clumpsim-merge".into(), log("merge")];
    let merge_job = sbatch(
        &[&after, extra].concat(),
        &format!("{program} merge {}/*-of-{shards} --out {}", quoted(&parts), quoted(&folder)),
    )?;
    Ok(Submission { array_job, merge_job, folder })
}
