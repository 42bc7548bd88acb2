//! Turns a stream of trials into estimates with their uncertainty, in constant memory.

mod moments;
mod spectrum;
mod tally;

pub use moments::{Estimate, Moments};
pub use spectrum::Quantile;
pub use tally::{ClumpEstimates, Exceedance, Summary, Tally};
