//! A stream of dispatches, cut into short submissions, whose results are trusted only if every workgroup finished.

use super::profile::Stopwatch;
use super::source::Shader;
use super::{Buffer, Gpu, word};
use crate::error::{Fault, Result};
use crate::kernel::shader_struct;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

const MOST_GROUPS: usize = 65_535;

shader_struct! {
    /// `two` is 2, which the compiler cannot know.
    Launch { first_group: u32, two: u32 }
}

pub struct Work<'a> {
    pub gpu: &'a Gpu,
    encoder: Option<wgpu::CommandEncoder>,
    /// The buffers that the encoder names.
    held: Vec<Buffer>,
    /// The workgroups that have finished, and whether any loop was cut.
    status: Buffer,
    first_launch: Buffer,
    groups: u32,
    unsubmitted_steps: usize,
    in_flight: Option<wgpu::SubmissionIndex>,
    stopwatch: Option<Stopwatch>,
}

impl<'a> Work<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        // The count starts from a mark of its own, so that what an earlier stream left in a buffer cannot pass for it.
        static STREAMS: AtomicU32 = AtomicU32::new(1);
        let mark = STREAMS.fetch_add(1, Ordering::Relaxed).wrapping_mul(0x9e37_79b9);
        let first_launch = gpu.upload(&[Launch { first_group: 0, two: 2 }, Launch::default()]);
        Self {
            gpu,
            encoder: None,
            held: Vec::new(),
            status: gpu.upload(&[mark, 0]),
            first_launch,
            groups: mark,
            unsubmitted_steps: 0,
            in_flight: None,
            stopwatch: gpu.profile().is_some().then(|| Stopwatch::new(&gpu.device)),
        }
    }

    /// The encoder, ready for commands on these buffers, and the stopwatch if there is one.
    fn encoder_for(&mut self, buffers: &[&Buffer]) -> (&mut wgpu::CommandEncoder, Option<&mut Stopwatch>) {
        let encoder = self.encoder.get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()));
        buffers.iter().for_each(|buffer| buffer.prepare(encoder));
        self.held.extend(buffers.iter().copied().cloned());
        (encoder, self.stopwatch.as_mut())
    }

    /// Runs one thread for each item, which takes about `steps` inner-loop steps.
    pub fn each(&mut self, shader: &Shader, items: usize, steps: usize, buffers: &[&Buffer]) {
        self.groups(shader, items.div_ceil(shader.threads), steps * shader.threads, buffers);
    }

    /// Runs workgroups that take about `steps` each. `buffers` are in the order in which the kernel declares them.
    pub fn groups(&mut self, shader: &Shader, groups: usize, steps: usize, buffers: &[&Buffer]) {
        let gpu = self.gpu;
        let pipeline = gpu.pipeline(shader);
        let at_once = (gpu.submission_steps() / steps.max(1)).clamp(1, MOST_GROUPS);
        for first in (0..groups).step_by(at_once) {
            // Kernels do not check their bounds, so they must not run on buffers that failed.
            if gpu.check().is_err() {
                return;
            }
            let count = at_once.min(groups - first);
            let launch = if first == 0 {
                self.first_launch.clone()
            } else {
                gpu.upload(&[Launch { first_group: word(first), two: 2 }, Launch::default()])
            };
            let status = self.status.clone();
            let bound = [&[&status, &launch], buffers].concat();
            let entries: Vec<_> = (0..)
                .zip(&bound)
                .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.binding() })
                .collect();
            let layout = pipeline.get_bind_group_layout(0);
            let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some(shader.name),
                layout: &layout,
                entries: &entries,
            });
            let (encoder, stopwatch) = self.encoder_for(&bound);
            let timestamp_writes = stopwatch.and_then(|stopwatch| stopwatch.lap(shader.name));
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups(word(count), 1, 1);
            drop(pass);
            self.groups = self.groups.wrapping_add(word(count));
            self.unsubmitted_steps += count * steps;
            if 2 * self.unsubmitted_steps >= gpu.submission_steps() {
                self.submit();
            }
        }
    }

    /// Submits what is recorded, then waits for the submission before it, so that at most two are in flight.
    fn submit(&mut self) {
        let commands = self.encoder.take().map(wgpu::CommandEncoder::finish);
        self.unsubmitted_steps = 0;
        let before = self.in_flight.take();
        if self.gpu.check().is_ok() {
            self.in_flight = self.gpu.queue.submit(commands);
        }
        self.held.clear();
        if before.is_some()
            && self.gpu.check().is_ok()
            && let Err(error) = self.gpu.device.poll(wgpu::PollType::Wait { submission_index: before, timeout: None })
        {
            self.gpu.report(Fault::Lost(error.to_string()));
        }
    }

    /// Waits for all the work, and reads whole buffers back.
    pub fn fetch(&mut self, buffers: &[&Buffer]) -> Result<Fetched> {
        let (gpu, status) = (self.gpu, self.status.clone());
        let (encoder, stopwatch) = self.encoder_for(&[buffers, &[&status]].concat());
        let ticks = stopwatch.map(|stopwatch| Stopwatch::resolve(stopwatch, encoder));
        // The status goes last, so that it vouches for the copies too.
        let words = buffers.iter().copied().chain([&status]).map(|buffer| (buffer.raw(), buffer.bytes()));
        let sources: Vec<(&wgpu::Buffer, u64)> = ticks.into_iter().chain(words).collect();
        let (staging, mut end) = (gpu.staging(sources.iter().map(|source| source.1 as usize / 4).sum()), 0);
        let mut parts = Vec::new();
        for (buffer, bytes) in sources {
            encoder.copy_buffer_to_buffer(buffer, 0, staging.raw(), end, bytes);
            parts.push(end as usize..(end + bytes) as usize);
            end += bytes;
        }
        self.submit();
        gpu.check()?;
        let (sender, receiver) = std::sync::mpsc::channel();
        staging.raw().map_async(wgpu::MapMode::Read, ..end, move |mapped| drop(sender.send(mapped)));
        let lost = |error: &dyn std::fmt::Display| Fault::Lost(error.to_string());
        let mut fetched = Fetched { view: None, staging, parts };
        gpu.device
            .poll(wgpu::PollType::Wait { submission_index: self.in_flight.take(), timeout: None })
            .map_err(|error| lost(&error))?;
        gpu.check()?;
        receiver.recv().map_err(|error| lost(&error))?.map_err(|error| lost(&error))?;
        fetched.view = Some(fetched.staging.raw().get_mapped_range(..end).map_err(|error| lost(&error))?);
        if let (Some(stopwatch), Some(profile)) = (&mut self.stopwatch, &mut *gpu.profile()) {
            stopwatch.settle(fetched.part(0), gpu.queue.get_timestamp_period(), profile);
            fetched.parts.remove(0);
        }
        match *fetched.part::<u32>(buffers.len()) {
            [finished, _] if finished != self.groups => Err(Fault::Unwritten.into()),
            [_, 0] => Ok(fetched),
            _ => Err(Fault::LoopCut.into()),
        }
    }

    /// Waits for all the work, and reads one buffer back.
    pub fn fetch_as<T: bytemuck::Pod>(&mut self, buffer: &Buffer) -> Result<Vec<T>> {
        self.fetch(&[buffer]).map(|fetched| fetched.part(0).to_vec())
    }
}

/// Copies of buffers that the host can read.
pub struct Fetched {
    view: Option<wgpu::BufferView>,
    staging: Buffer,
    parts: Vec<Range<usize>>,
}

impl Fetched {
    pub fn part<T: bytemuck::Pod>(&self, index: usize) -> &[T] {
        self.view.as_ref().map_or(&[], |view| bytemuck::cast_slice(&view[self.parts[index].clone()]))
    }
}

impl Drop for Fetched {
    fn drop(&mut self) {
        self.view = None;
        self.staging.raw().unmap();
    }
}

#[cfg(test)]
mod tests {
    use super::super::source::Preamble;
    use super::*;
    use crate::Error;
    use crate::testing::gpu;

    /// Counts to the number in its buffer, one pass at a time.
    fn counter() -> Shader {
        let body = "@group(0) @binding(NEXT) var<storage, read_write> data: array<u32>;
            fn body(group: u32, thread: u32) { var x = 0u; for (var i = 0u; i < data[0]; i++) { x = (x ^ data[2]) + 1u; } data[1] = x; }";
        Preamble::default().shader(1, &[("counter", body)])
    }

    fn count(gpu: &Gpu, to: u32, spoil: impl FnOnce(&mut Work)) -> Result<u32> {
        let (mut work, data) = (Work::new(gpu), gpu.upload(&[to, 0, 0]));
        work.groups(&counter(), 1, 1, &[&data]);
        spoil(&mut work);
        Ok(work.fetch_as::<u32>(&data)?[1])
    }

    #[test]
    fn a_long_loop_runs_whole_or_is_reported() {
        let Some(gpu) = gpu().and_then(|backend| backend.gpu) else { return };
        assert_eq!(count(&gpu, 1000, |_| ()).unwrap(), 1000);
        match count(&gpu, 200_000, |_| ()) {
            Err(Error::Device(Fault::LoopCut)) => assert!(gpu.adapter.software),
            counted => assert_eq!(counted.unwrap(), 200_000),
        }
    }

    #[test]
    fn dropped_work_is_an_error_and_not_zeros() {
        let Some(gpu) = gpu().and_then(|backend| backend.gpu) else { return };
        // This leaves a right answer in the buffers that are used next.
        assert_eq!(count(&gpu, 5, |_| ()).unwrap(), 5);
        assert!(matches!(count(&gpu, 5, |work| work.encoder = None), Err(Error::Device(Fault::Unwritten))));
    }

    #[test]
    fn a_destroyed_device_is_an_error_and_not_zeros() {
        let Some(gpu) = gpu().and_then(|backend| backend.gpu) else { return };
        let counted = count(&gpu, 5, |work| work.gpu.device.destroy());
        assert!(matches!(counted, Err(Error::Device(Fault::Lost(_)))), "{counted:?}");
    }

    #[test]
    fn a_buffer_past_the_limit_is_an_error_that_shrinking_clears() {
        let Some(gpu) = gpu().and_then(|backend| backend.gpu) else { return };
        assert!(matches!(
            count(&gpu, 5, |work| drop(work.gpu.zeros(1 << 40))),
            Err(Error::Device(Fault::OutOfMemory(_)))
        ));
        assert!(gpu.shrink());
        assert_eq!(count(&gpu, 5, |_| ()).unwrap(), 5);
    }
}
