//! How far can training error stray from true error, over all the weights of a model?
//!
//! clumpsim answers by Monte Carlo, on a GPU or on the CPU, and sets the answer beside the Poisson clumping
//! heuristic (PCH) of M. Turmon's *Smoothness and Extreme Values of Error Surfaces* (1996).
//!
//! With training error ν(w) and true error E(w), the field is Z(w) = √n (ν(w) − E(w)), and a gap ε is the level
//! b = ε√n. A [`Config`] resolves to an [`Experiment`], which a [`Runner`] turns into a [`Record`]:
//!
//! ```
//! use clumpsim::{Backend, Config, Runner};
//!
//! let config = Config::parse("samples = 400\ntrials = 5000\nlevels = [1.5]\n[model.perceptron]\ndim = 1")?;
//! let record = Runner::new(Backend::cpu()).run(&config.resolve()?)?;
//!
//! let level = &record.cases[0].levels[0];
//! let (simulated, exact) = (level.simulated.as_ref().unwrap(), level.predictions.refined.unwrap());
//! assert!((simulated.probability - exact).abs() < 4.0 * simulated.std_error);
//! # Ok::<(), clumpsim::Error>(())
//! ```
//!
//! [`Engine`] gives single trials and their surfaces, [`predict`] and [`theory`] the formulas alone, and [`plan`],
//! [`validate`] and [`pickands`] the studies of the same names. Work is shared over the current rayon thread pool.

mod backend;
mod case;
mod config;
mod engine;
mod error;
mod kernel;
mod math;
pub mod model;
pub mod present;
mod question;
mod record;
pub mod report;
mod rng;
mod run;
mod stats;
mod store;
mod study;
mod table;
#[cfg(test)]
mod testing;
pub mod theory;

pub use backend::{Adapter, Backend, BackendChoice, KernelTime, adapters};
pub use case::Case;
pub use config::{Config, Experiment};
pub use engine::{Accuracy, Clumps, Engine, Example, Method, Surface, Trial};
pub use error::{Error, Fault, Result};
pub use question::{Question, Samples, Sides, Statistic, Supremum};
pub use record::{Candidate, CaseRecord, Execution, FORMAT, LevelRecord, Record, predict};
pub use run::{Event, Forecast, KernelCheck, Runner, compare_kernels, forecast};
pub use stats::{ClumpEstimates, Estimate, Exceedance, Quantile, Summary};
pub use store::{Shard, claim_for, load, merge, save_surface, write_atomically};
pub use study::{
    Finding, Goal, Pickands, Plan, PlanPredictions, PlanStep, Validation, Verdict, pickands, plan, validate,
};
