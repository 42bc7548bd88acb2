//! Questions that take several runs to answer.

mod claims;
mod pickands;
mod plan;
mod validate;

pub use pickands::{Pickands, pickands};
pub use plan::{Goal, Plan, PlanPredictions, PlanStep, plan};
pub use validate::{Finding, Validation, Verdict, validate};
