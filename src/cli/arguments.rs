//! The command line.

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use clumpsim::Shard;
use std::path::PathBuf;

/// How far can training error stray from true error, over all the weights of a model?
#[derive(Parser)]
#[command(
    version,
    arg_required_else_help = true,
    after_help = "\
Examples:
  clumpsim init perceptron > mine.toml
  clumpsim run mine.toml
  clumpsim plan mine.toml --epsilon 0.05 --confidence 0.95

Exit status: 0 done, 2 bad input, 1 any other failure."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Simulate a config and compare it with theory. The same command resumes or extends the run.
    #[command(after_help = "\
Examples:
  clumpsim run configs/quickstart.toml
  clumpsim run big.toml --dry-run
  clumpsim run big.toml --shard 0/2 --device 0 --out part-0")]
    Run {
        config: PathBuf,
        /// Run only every Nth trial, from trial I on. I counts from 0.
        #[arg(long, value_name = "I/N")]
        shard: Option<Shard>,
        /// Print the resolved experiment, its memory and its likely time, and save nothing.
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        options: Simulation,
    },
    /// Print the theory alone, with no simulation.
    #[command(after_help = "Example:\n  clumpsim predict configs/unit.toml --json")]
    Predict {
        config: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Find the samples that keep the gap under ε, or the ε that some samples keep it under.
    #[command(group = ArgGroup::new("goal").required(true), allow_negative_numbers = true, after_help = "\
Examples:
  clumpsim plan configs/quickstart.toml --epsilon 0.05 --confidence 0.95
  clumpsim plan configs/losses.toml --samples 500 --confidence 0.9")]
    Plan {
        config: PathBuf,
        /// The gap between training and true error to stay within.
        #[arg(long, group = "goal", value_name = "E")]
        epsilon: Option<f64>,
        /// The size of the training set.
        #[arg(long, group = "goal", value_name = "N")]
        samples: Option<u64>,
        /// The chance of staying within the gap.
        #[arg(long, value_name = "C", default_value_t = 0.95)]
        confidence: f64,
        #[command(flatten)]
        options: Simulation,
    },
    /// Join all the shards of an experiment.
    #[command(after_help = "Example:\n  clumpsim merge part-* --out whole")]
    Merge {
        #[arg(required = true, value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// The folder for the whole run.
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Rebuild DIR/report.html and its figures from a run's saved results.
    Report {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Run one trial again, and save its surface as NPY.
    #[command(after_help = "Example:\n  clumpsim replay configs/perceptron.toml --trial 17")]
    Replay {
        config: PathBuf,
        /// The trial's number, from 0.
        #[arg(long)]
        trial: u64,
        /// Which case of a sweep, from 0.
        #[arg(long, default_value_t = 0)]
        case: usize,
        #[command(flatten)]
        options: Simulation,
    },
    /// Test every claim of the talk, and give each a verdict.
    #[command(after_help = "Examples:\n  clumpsim validate\n  clumpsim validate --scale 100 --backend gpu")]
    Validate {
        /// Run this many times the usual trials.
        #[arg(long, default_value_t = 1.0)]
        scale: f64,
        #[command(flatten)]
        options: Simulation,
    },
    /// Measure the Pickands constant K_{d,1}. This always runs on the CPU.
    #[command(after_help = "Example:\n  clumpsim pickands --dim 2")]
    Pickands {
        /// d, from 1 to 4.
        #[arg(long, value_name = "D")]
        dim: usize,
        /// How many fields to draw [default: some seconds' worth]
        #[arg(long)]
        trials: Option<u64>,
        /// Picks the random fields.
        #[arg(long, default_value_t = 1)]
        seed: u64,
        #[command(flatten)]
        options: Simulation,
    },
    /// Submit a config to Slurm as a job array of shards, and a job that merges them.
    #[command(after_help = "Example:\n  clumpsim submit big.toml --shards 64 -- --partition gpu --gres gpu:1")]
    Submit {
        config: PathBuf,
        /// The tasks of the array.
        #[arg(long, value_name = "N")]
        shards: u64,
        #[command(flatten)]
        options: Simulation,
        /// Options for `sbatch`, for both jobs.
        #[arg(last = true)]
        sbatch: Vec<String>,
    },
    /// Write a commented starting config to standard output.
    #[command(after_help = "Example:\n  clumpsim init losses > mine.toml")]
    Init { family: Family },
    /// List the GPUs.
    Devices {
        /// Compare every kernel on a GPU with the CPU.
        #[arg(long)]
        check: bool,
        /// The GPU to check, by its number or part of its name.
        #[arg(long, requires = "check")]
        device: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Write a shell's completions to standard output.
    #[command(after_help = "Example:\n  source <(clumpsim completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Family {
    Perceptron,
    Orthant,
    Rectangle,
    Unit,
    Hidden,
    /// A perceptron on your own table.
    Table,
    /// Your own matrix of losses.
    Losses,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum BackendName {
    /// A hardware GPU if there is one, else the CPU.
    Auto,
    /// Any adapter, software ones included.
    Gpu,
    Cpu,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print one JSON document in place of the tables.
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Simulation {
    /// Where the trials run.
    #[arg(long, default_value = "auto")]
    pub backend: BackendName,
    /// The GPU to use, by its number in `clumpsim devices` or part of its name.
    #[arg(long)]
    pub device: Option<String>,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print the time that a GPU spends in each kernel, on standard error.
    #[arg(long)]
    pub profile: bool,
    /// The folder for the results [default: one under runs/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}
