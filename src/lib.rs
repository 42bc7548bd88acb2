//! How far training error strays from true error.

mod error;
mod math;
pub mod model;
mod question;
mod rng;

pub use error::*;
pub use question::*;
mod backend;
mod kernel;
#[cfg(test)]
mod testing;
pub use backend::*;
mod case;
mod engine;
pub use case::*;
pub use engine::*;
pub mod theory;
