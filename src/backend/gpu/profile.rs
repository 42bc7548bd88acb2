//! Times kernels by the device's own clock.

use serde::Serialize;
use std::collections::BTreeMap;

/// The most dispatches between two read-backs, at two timestamps each.
const MOST_DISPATCHES: usize = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;

/// The time that a GPU has spent in one kernel.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct KernelTime {
    /// The kernel's file under `shaders/`.
    pub kernel: &'static str,
    /// How often it was dispatched.
    pub dispatches: u64,
    /// Their total.
    pub seconds: f64,
}

pub type Profile = BTreeMap<&'static str, KernelTime>;

/// The timestamps of the dispatches since the last read-back.
pub struct Stopwatch {
    queries: wgpu::QuerySet,
    ticks: wgpu::Buffer,
    kernels: Vec<&'static str>,
}

impl Stopwatch {
    pub fn new(device: &wgpu::Device) -> Self {
        let (count, usage) =
            (wgpu::QUERY_SET_MAX_QUERIES, wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC);
        let (ty, size) = (wgpu::QueryType::Timestamp, 8 * u64::from(count));
        Self {
            queries: device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count }),
            ticks: device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            }),
            kernels: Vec::new(),
        }
    }

    /// What a pass writes to have its kernel timed, unless there is no room.
    pub fn lap(&mut self, kernel: &'static str) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        let first = 2 * self.kernels.len() as u32;
        (self.kernels.len() < MOST_DISPATCHES).then(|| {
            self.kernels.push(kernel);
            wgpu::ComputePassTimestampWrites {
                query_set: &self.queries,
                beginning_of_pass_write_index: Some(first),
                end_of_pass_write_index: Some(first + 1),
            }
        })
    }

    /// Has the device write the timestamps to a buffer, and returns it with the bytes that they take.
    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) -> (&wgpu::Buffer, u64) {
        encoder.resolve_query_set(&self.queries, 0..2 * self.kernels.len() as u32, &self.ticks, 0);
        (&self.ticks, 16 * self.kernels.len() as u64)
    }

    /// Adds the timestamps that were read back to a profile.
    pub fn settle(&mut self, ticks: &[u8], nanoseconds_a_tick: f32, profile: &mut Profile) {
        for (kernel, lap) in self.kernels.drain(..).zip(ticks.chunks(16)) {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(lap);
            let time = profile.entry(kernel).or_insert(KernelTime { kernel, ..KernelTime::default() });
            time.dispatches += 1;
            time.seconds += end.saturating_sub(start) as f64 * f64::from(nanoseconds_a_tick) * 1e-9;
        }
    }
}
