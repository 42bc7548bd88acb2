//! The GPU back end: sizes buffers and dispatches the kernels in `shaders/` through wgpu.

mod buffer;
mod classifier;
mod device;
mod field;
mod profile;
mod source;
mod words;
mod work;

pub use classifier::{ClassifierShaders, GpuClassifier};
pub use device::{Adapter, Gpu, adapters};
pub use field::{FieldShaders, GpuField};
pub use profile::KernelTime;

use buffer::Buffer;
use std::sync::{Mutex, MutexGuard, PoisonError};

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A count as shaders take it. Sizes are limited well below 2³² before any work starts.
fn word(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
