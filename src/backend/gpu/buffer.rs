//! Buffers that are used again, because a driver takes longer to allocate one than most kernels take to fill it.

use super::locked;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use wgpu::BufferUsages;

/// While more bytes than this lie idle, a new buffer takes the place of old ones.
const MOST_IDLE: u64 = 1 << 28;

#[derive(Default)]
pub struct Pool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    /// With their uses and sizes, the longest idle first.
    buffers: Vec<(BufferUsages, u64, wgpu::Buffer)>,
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
        let fits = |idle: &(BufferUsages, u64, _)| idle.0 == usage && (size..=2 * size).contains(&idle.1);
        let found = idle.buffers.iter().rposition(fits).map(|place| idle.buffers.remove(place).2);
        let (mut evicted, mut freed, era) = (Vec::new(), 0, idle.era);
        while found.is_none() && freed < size && idle.buffers.iter().map(|idle| idle.1).sum::<u64>() > MOST_IDLE {
            freed += idle.buffers[0].1;
            evicted.push(idle.buffers.remove(0));
        }
        drop((idle, evicted));
        let create =
            || device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
        let (buffer, bytes) = (found.unwrap_or_else(create), 4 * words as u64);
        Buffer(Arc::new(Lease { buffer, bytes, pool: self.clone(), era, awaits_clearing: AtomicBool::new(false) }))
    }

    /// Frees every idle buffer, and those in use once they are dropped.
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
        let mut idle = locked(&self.pool.0);
        if idle.era == self.era {
            idle.buffers.push((self.buffer.usage(), self.buffer.size(), self.buffer.clone()));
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
