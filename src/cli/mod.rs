//! Carries out the commands. This is the only part of the crate that prints.

mod arguments;
mod output;
mod slurm;

pub use arguments::Arguments;
pub use output::warn;

use arguments::{BackendName, Command, Family, Format, Simulation};
use clap::CommandFactory;
use clumpsim::model::Model;
use clumpsim::present::{Block, Present};
use clumpsim::{Backend, BackendChoice, Config, Engine, Error, Experiment, Goal, Result, Runner, Shard, report};
use output::{Progress, json_text, print};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

static STOP: AtomicBool = AtomicBool::new(false);

pub fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run { config, shard, dry_run, options } => {
            return run(&config, shard.unwrap_or(Shard::WHOLE), dry_run, &options);
        }
        Command::Predict { config, format } => format.show(&clumpsim::predict(&load(&config)?)),
        Command::Plan { config, epsilon, samples, confidence, options } => plan(
            &config,
            epsilon.map_or(Goal::Samples(samples.unwrap_or_default()), Goal::Epsilon),
            confidence,
            &options,
        ),
        Command::Merge { folders, out, format } => {
            format.show(&clumpsim::merge(&folders, &out)?).inspect(|()| saved_in(&out))
        }
        Command::Report { folder, format } => {
            let page = report::rebuild(folder)?;
            format.emit(&json!({ "report": page.display().to_string() }), vec![Block::Text(page.display().to_string())])
        }
        Command::Replay { config, trial, case, options } => replay(&config, trial, case, &options),
        Command::Validate { scale, options } => {
            options.use_threads();
            let file =
                clumpsim::claim_for(options.out.as_deref().unwrap_or(Path::new("runs/validate")), "validation.json")?;
            let validation = options.simulate(|runner| clumpsim::validate(scale, &runner))?;
            options.format.show(&validation).and(save_study(&file, &validation, report::write_validation))
        }
        Command::Pickands { dim, trials, seed, options } => {
            options.use_threads();
            if options.backend == BackendName::Gpu || options.device.is_some() {
                warn("note: `pickands` has no GPU kernel, and runs on the CPU");
            }
            let file = options
                .out
                .as_ref()
                .map(|folder| clumpsim::claim_for(folder, &format!("pickands-{dim}.json")))
                .transpose()?;
            let measured = clumpsim::pickands(dim, trials, seed)?;
            options
                .format
                .show(&measured)
                .and(file.map_or(Ok(()), |file| clumpsim::write_atomically(&file, json_text(&measured).as_bytes())))
        }
        Command::Submit { config, shards, options, sbatch } => submit(&config, shards, &options, &sbatch),
        Command::Init { family } => print(starting_config(family).as_bytes()),
        Command::Devices { check: true, device, format } => return check_device(device.as_deref(), format),
        Command::Devices { format, .. } => {
            let adapters = clumpsim::adapters();
            format.emit(&json!({ "cpu": Backend::cpu().name(), "adapters": adapters }), adapters.blocks())
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "clumpsim", &mut script);
            print(&script)
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

impl Simulation {
    /// Sizes the thread pool, which must come before anything uses it.
    fn use_threads(&self) {
        if let Err(error) =
            rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from)).build_global()
        {
            warn(&format!("note: `--threads` was not applied: {error}"));
        }
    }

    /// Does `work` on the chosen back end, with progress shown. A first signal asks it to stop, and a second insists.
    fn simulate<T>(&self, work: impl FnOnce(Runner) -> Result<T>) -> Result<T> {
        let choice = match self.backend {
            BackendName::Auto => BackendChoice::Auto,
            BackendName::Gpu => BackendChoice::Gpu,
            BackendName::Cpu => BackendChoice::Cpu,
        };
        let (backend, progress) = (Backend::open(choice, self.device.as_deref())?, Progress::new());
        let on_signal = || {
            if STOP.swap(true, Ordering::Relaxed) {
                std::process::exit(1);
            }
        };
        // Without a handler a signal kills the run, which loses only the batch in hand.
        drop(ctrlc::set_handler(on_signal));
        if self.profile {
            backend.start_profile();
        }
        let done = work(Runner::new(backend.clone()).stop_on(&STOP).observer(&|event| progress.observe(event)));
        drop(progress);
        if self.profile && backend.profile().is_empty() {
            warn(&format!("note: no kernel was timed on {}; `--profile` needs a GPU with a clock", backend.name()));
        }
        for time in backend.profile() {
            warn(&format!("{:.6} s in {}, over {} dispatches", time.seconds, time.kernel, time.dispatches));
        }
        done
    }
}

fn load(config: &Path) -> Result<Experiment> {
    Experiment::load(config)
        .inspect(|experiment| experiment.notes.iter().for_each(|note| warn(&format!("note: {note}"))))
}

fn saved_in(folder: &Path) {
    warn(&format!("Saved in {}; report.html there has the figures.", folder.display()));
}

fn save_study<T: serde::Serialize>(
    file: &Path,
    study: &T,
    write_report: fn(&Path, &T) -> Result<PathBuf>,
) -> Result<()> {
    let folder = file.parent().unwrap_or(file);
    clumpsim::write_atomically(file, json_text(study).as_bytes())?;
    write_report(folder, study).map(|_| saved_in(folder))
}

fn with_suffix(folder: PathBuf, suffix: &str) -> PathBuf {
    let mut name = folder.into_os_string();
    name.push(suffix);
    name.into()
}

fn run(config: &Path, shard: Shard, dry_run: bool, options: &Simulation) -> Result<ExitCode> {
    options.use_threads();
    let experiment = load(config)?;
    experiment.check()?;
    let suffix =
        if shard == Shard::WHOLE { String::new() } else { format!("-shard-{}-of-{}", shard.index(), shard.count()) };
    let folder = options.out.clone().unwrap_or_else(|| with_suffix(experiment.usual_folder(), &suffix));
    if dry_run {
        let (device, cases) = options
            .simulate(|runner| Ok((runner.backend().name(), clumpsim::forecast(&experiment, &runner.shard(shard))?)))?;
        let (config, folder) = (experiment.resolved_config(), folder.display().to_string());
        let heading = [
            Block::Text(toml::to_string(&config).unwrap_or_default()),
            Block::Text(format!("It would run on {device}, and save in {folder}.")),
        ];
        let json =
            json!({ "format": clumpsim::FORMAT, "config": config, "device": device, "folder": folder, "cases": cases });
        return options.format.emit(&json, [&heading[..], &cases.blocks()].concat()).map(|()| ExitCode::SUCCESS);
    }
    let record = options.simulate(|runner| runner.folder(&folder).shard(shard).run(&experiment))?;
    options.format.show(&record)?;
    saved_in(&folder);
    Ok(if record.complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn plan(path: &Path, goal: Goal, confidence: f64, options: &Simulation) -> Result<()> {
    options.use_threads();
    let config = Config::load(path)?;
    let asked = match goal {
        Goal::Epsilon(epsilon) => format!("-plan-epsilon-{epsilon:e}-confidence-{confidence}"),
        Goal::Samples(samples) => format!("-plan-samples-{samples}-confidence-{confidence}"),
    };
    goal.check(confidence)?;
    let experiment = config.resolve_for_plan()?;
    experiment.notes.iter().for_each(|note| warn(&format!("note: {note}")));
    let file = clumpsim::claim_for(
        &options.out.clone().unwrap_or_else(|| with_suffix(experiment.usual_folder(), &asked)),
        "plan.json",
    )?;
    let plan = options.simulate(|runner| clumpsim::plan(&experiment, goal, confidence, &runner))?;
    options.format.show(&plan).and(save_study(&file, &plan, report::write_plan))
}

fn replay(config: &Path, number: u64, index: usize, options: &Simulation) -> Result<()> {
    options.use_threads();
    let experiment = load(config)?;
    let case = experiment.cases.get(index).ok_or_else(|| {
        Error::Input(format!("`--case` must be below {}, the config's number of cases", experiment.cases.len()))
    })?;
    let (surface, trial) = options.simulate(|runner| {
        Engine::new(case, runner.backend())
            .and_then(|engine| Ok((engine.surface(number)?, engine.run(&[number])?.remove(0))))
    })?;
    let [values, weights] = clumpsim::save_surface(
        &surface,
        &options.out.clone().unwrap_or_else(|| experiment.usual_folder()),
        &format!("surface-{index}-{number}"),
    )?
    .map(|path| path.display().to_string());
    let json = json!({ "trial": number, "sup": trial.sup, "location": trial.location, "volumes": trial.volumes, "erm_gap": trial.erm_gap, "ln_weight": trial.ln_weight, "surface": values, "weights": weights });
    let place = match &case.model {
        Model::Losses(losses) => format!("{:?}", losses.names[trial.location[0] as usize]),
        _ => format!("{:?}", trial.location.iter().map(|&w| w as f32).collect::<Vec<f32>>()),
    };
    let found = format!("Trial {number} has its supremum {:.4} at {place}.", trial.sup);
    options.format.emit(
        &json,
        vec![
            Block::Heading(case.describe()),
            Block::Text(found),
            Block::Text(format!("Its surface is in {values}, and the weights in {weights}.")),
        ],
    )
}

fn submit(config: &Path, shards: u64, options: &Simulation, sbatch: &[String]) -> Result<()> {
    let experiment = load(config)?;
    experiment.check()?;
    experiment.check_shardable()?;
    format!("0/{shards}")
        .parse::<Shard>()
        .map_err(|problem| Error::Input(format!("`--shards {shards}`: {problem}")))?;
    let jobs = slurm::submit(
        config,
        shards,
        &options.out.clone().unwrap_or_else(|| experiment.usual_folder()),
        options,
        sbatch,
    )?;
    let text = format!(
        "Submitted array job {} and merge job {}. The results will be in {}.",
        jobs.array_job,
        jobs.merge_job,
        jobs.folder.display()
    );
    options.format.emit(&jobs, vec![Block::Text(text)])
}

fn check_device(device: Option<&str>, format: Format) -> Result<ExitCode> {
    let backend = Backend::open(BackendChoice::Gpu, device)?;
    let checks = clumpsim::compare_kernels(&backend)?;
    format.emit(
        &json!({ "device": backend.name(), "checks": checks }),
        [vec![Block::Heading(backend.name())], checks.blocks()].concat(),
    )?;
    Ok(if checks.iter().all(|check| check.passed) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The examples are the starting configs.
fn starting_config(family: Family) -> &'static str {
    match family {
        Family::Perceptron => include_str!("../../configs/perceptron.toml"),
        Family::Orthant => include_str!("../../configs/orthant.toml"),
        Family::Rectangle => include_str!("../../configs/rectangle.toml"),
        Family::Unit => include_str!("../../configs/unit.toml"),
        Family::Hidden => include_str!("../../configs/hidden.toml"),
        Family::Table => include_str!("../../configs/table.toml"),
        Family::Losses => include_str!("../../configs/losses.toml"),
    }
}
