//! The GPU back end: sizes buffers and dispatches the kernels in `shaders/` through wgpu.

mod classifier;
mod device;
mod field;
mod source;
mod words;
mod work;

pub use classifier::{ClassifierShaders, GpuClassifier};
pub use device::{Adapter, Gpu, adapters};
pub use field::{FieldShaders, GpuField};

/// A count as shaders take it. Sizes are limited well below 2³² before any work starts.
fn word(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
