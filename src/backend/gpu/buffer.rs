//! Buffers that are used again, because a driver takes longer to allocate one than most kernels take to fill it.

use super::locked;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use wgpu::BufferUsages;

/// The most bytes that lie idle.
const MOST_IDLE: u64 = 1 << 31;

/// Idle buffers, by their use and size.
#[derive(Default)]
pub struct Pool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    buffers: HashMap<(BufferUsages, u64), Vec<wgpu::Buffer>>,
    bytes: u64,
    /// How often the pool has been emptied. A buffer from before that is not taken back, since it may have failed.
    era: u64,
}

impl Pool {
    /// A buffer of `words`, which is at most `most_words`, holding anything.
    pub fn lease(
        self: &Arc<Self>,
        device: &wgpu::Device,
        usage: BufferUsages,
        words: usize,
        most_words: usize,
    ) -> Buffer {
        // Few sizes make for many matches, but a large buffer is rounded up by at most a quarter.
        let step = if words < 1 << 20 { words.max(64).next_power_of_two() } else { 1 << (words.ilog2() - 2) };
        let size = 4 * words.next_multiple_of(step).min(most_words) as u64;
        let mut idle = locked(&self.0);
        let (found, era) = (idle.buffers.get_mut(&(usage, size)).and_then(Vec::pop), idle.era);
        idle.bytes -= if found.is_some() { size } else { 0 };
        drop(idle);
        let create =
            || device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let (buffer, bytes) = (found.unwrap_or_else(create), 4 * words as u64);
        Buffer(Arc::new(Lease { buffer, bytes, pool: self.clone(), era, awaits_clearing: AtomicBool::new(false) }))
    }

    pub fn empty(&self) {
        let mut idle = locked(&self.0);
        *idle = Idle { era: idle.era + 1, ..Idle::default() };
    }
}

struct Lease {
    buffer: wgpu::Buffer,
    bytes: u64,
    pool: Arc<Pool>,
    era: u64,
    awaits_clearing: AtomicBool,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (mut idle, size) = (locked(&self.pool.0), self.buffer.size());
        if idle.era == self.era {
            if idle.bytes + size > MOST_IDLE {
                *idle = Idle { era: idle.era, ..Idle::default() };
            }
            idle.bytes += size;
            idle.buffers.entry((self.buffer.usage(), size)).or_default().push(self.buffer.clone());
        }
    }
}

/// Some words on the device. Commands that name it must hold a clone until they are submitted.
#[derive(Clone)]
pub struct Buffer(Arc<Lease>);

impl Buffer {
    pub fn bytes(&self) -> u64 {
        self.0.bytes
    }

    pub fn raw(&self) -> &wgpu::Buffer {
        &self.0.buffer
    }

    pub fn binding(&self) -> wgpu::BindingResource<'_> {
        let size = wgpu::BufferSize::new(self.bytes());
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: self.raw(), offset: 0, size })
    }

    /// Has its first user fill it with zeros.
    pub fn zeroed(self) -> Self {
        self.0.awaits_clearing.store(true, Ordering::Relaxed);
        self
    }

    pub fn prepare(&self, encoder: &mut wgpu::CommandEncoder) {
        if self.0.awaits_clearing.swap(false, Ordering::Relaxed) {
            encoder.clear_buffer(self.raw(), 0, Some(self.bytes()));
        }
    }
}
