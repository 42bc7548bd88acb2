//! The talk's formulas, as corrected, and what goes beyond them. Nothing here simulates.
//!
//! Probabilities are handled as natural logarithms throughout. [`Theory`] applies the formulas to a case; the
//! modules hold them one by one. `docs/methods.md` maps each formula to its function.

pub mod bounds;
pub mod bundle;
mod euler;
pub mod exact;
mod predict;
pub mod rough;
pub mod smooth;
mod survey;

pub use predict::{ClumpPredictions, Facts, PLACES, Predictions, Theory};

/// A formula's value, or why it does not apply.
pub type Applied<T> = Result<T, String>;
