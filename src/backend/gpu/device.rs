//! Finds and opens adapters, and compiles kernels for them.

use super::buffer::{Buffer, Pool};
use super::locked;
use super::profile::Profile;
use super::source::Shader;
use crate::error::{Fault, Result, refuse};
use serde::Serialize;
use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use wgpu::DeviceType;

/// What the batches in hand may hold between them. It leaves half of a small card free.
const FEEDERS_BYTES: usize = 1 << 31;

/// A GPU, or a program that imitates one.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// The number that picks it.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// Vulkan, Metal or Dx12.
    pub api: String,
    /// The driver and its version.
    pub driver: String,
    /// Whether it runs on the CPU, in which case its speed says nothing about a GPU's.
    pub software: bool,
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}{})", self.name, self.api, if self.software { ", software" } else { "" })
    }
}

fn enumerate() -> Vec<(Adapter, wgpu::Adapter)> {
    // Validation layers and debug labels would slow the test builds and prove nothing about the release.
    let descriptor = wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let mut found = pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(wgpu::Backends::PRIMARY));
    found.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::Cpu => 2,
        _ => 1,
    });
    let describe = |(index, adapter): (usize, wgpu::Adapter)| {
        let info = adapter.get_info();
        let (api, driver) = (format!("{:?}", info.backend), format!("{} {}", info.driver, info.driver_info));
        (Adapter { index, name: info.name, api, driver, software: info.device_type == DeviceType::Cpu }, adapter)
    };
    found.into_iter().enumerate().map(describe).collect()
}

/// Every adapter, the most capable first.
pub fn adapters() -> Vec<Adapter> {
    enumerate().into_iter().map(|found| found.0).collect()
}

pub struct Gpu {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The first thing that went wrong since the last [`Gpu::shrink`].
    fault: Arc<Mutex<Option<Fault>>>,
    /// Batches and submissions are this many times smaller than usual.
    shrinkage: AtomicUsize,
    is_discrete: bool,
    pool: Arc<Pool>,
    pipelines: Mutex<HashMap<String, wgpu::ComputePipeline>>,
    compile_seconds: Mutex<f64>,
    profile: Mutex<Option<Profile>>,
    /// Set once the field kernels, and the classifier kernels, have passed a known-answer check.
    pub trusted: [OnceLock<()>; 2],
    #[cfg(test)]
    sabotage: OnceLock<[&'static str; 2]>,
}

impl Gpu {
    pub fn open(wanted: Option<&str>, allow_software: bool) -> Result<Self> {
        let mut found = enumerate();
        let picked = match wanted {
            None => found.iter().position(|found| allow_software || !found.0.software),
            Some(wanted) => {
                let named =
                    || found.iter().position(|found| found.0.name.to_lowercase().contains(&wanted.to_lowercase()));
                let Some(index) =
                    wanted.parse().ok().map_or_else(named, |index| (index < found.len()).then_some(index))
                else {
                    refuse!(
                        "no adapter matches `--device {wanted}`; `clumpsim devices` lists the {} found",
                        found.len()
                    )
                };
                if found[index].0.software && !allow_software {
                    refuse!("{} runs on the CPU; add `--backend gpu` to use it all the same", found[index].0);
                }
                Some(index)
            }
        };
        let missing =
            Fault::Unavailable("no Vulkan, Metal or DX12 adapter was found; `--backend cpu` needs none".into());
        let (adapter, handle) = found.swap_remove(picked.ok_or(missing)?);
        let descriptor = wgpu::DeviceDescriptor {
            required_limits: handle.limits(),
            required_features: handle.features() & wgpu::Features::TIMESTAMP_QUERY,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(handle.request_device(&descriptor))
            .map_err(|error| Fault::Unavailable(format!("{adapter}: {error}")))?;

        let fault = Arc::new(Mutex::new(None));
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            locked(&on_error).get_or_insert(match error {
                wgpu::Error::OutOfMemory { .. } => Fault::OutOfMemory("an allocation failed".into()),
                error => Fault::Refused(error.to_string()),
            });
        }));
        device.set_device_lost_callback(move |reason, message| {
            *locked(&on_loss) = Some(Fault::Lost(format!("{reason:?} {message}").trim().into()))
        });
        Ok(Self {
            adapter,
            device,
            queue,
            fault,
            shrinkage: AtomicUsize::new(1),
            is_discrete: handle.get_info().device_type == DeviceType::DiscreteGpu,
            pool: Arc::default(),
            pipelines: Mutex::default(),
            compile_seconds: Mutex::default(),
            profile: Mutex::default(),
            trusted: Default::default(),
            #[cfg(test)]
            sabotage: OnceLock::new(),
        })
    }

    /// Imitates a faulty driver, by compiling every kernel with one piece of text in place of another.
    #[cfg(test)]
    pub fn sabotage(&self, right: &'static str, wrong: &'static str) {
        self.sabotage.get_or_init(|| [right, wrong]);
    }

    pub fn compile_seconds(&self) -> f64 {
        *locked(&self.compile_seconds)
    }

    pub fn start_profile(&self) {
        *self.profile() = self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(Profile::new);
    }

    /// The kernels' times, if they are being taken.
    pub fn profile(&self) -> MutexGuard<'_, Option<Profile>> {
        locked(&self.profile)
    }

    pub fn report(&self, fault: Fault) {
        locked(&self.fault).get_or_insert(fault);
    }

    pub fn check(&self) -> Result<()> {
        if locked(&self.fault).is_some() {
            // A lost device first shows as refused commands, and says that it is lost only when polled.
            drop(self.device.poll(wgpu::PollType::wait_indefinitely()));
        }
        locked(&self.fault).clone().map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Forgets the last fault and makes later work smaller. False once it is as small as it gets.
    pub fn shrink(&self) -> bool {
        self.pool.empty();
        *locked(&self.fault) = None;
        self.shrinkage.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |by| (by < 256).then_some(4 * by)).is_ok()
    }

    /// The 32-bit words of buffer that a batch may take.
    pub fn batch_words(&self) -> usize {
        let usual = if self.adapter.software { 1 << 23 } else { 1 << 25 };
        usual.min(self.binding_words()) / self.shrinkage.load(Ordering::Relaxed)
    }

    /// How many host threads may feed the device, if each one's batch holds about this many bytes.
    pub fn feeders(&self, batch_bytes: usize) -> usize {
        let room = FEEDERS_BYTES / self.shrinkage.load(Ordering::Relaxed);
        (room / batch_bytes.max(4 * self.batch_words())).clamp(1, 16)
    }

    pub fn binding_words(&self) -> usize {
        let limits = self.device.limits();
        (limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31) / 4) as usize
    }

    /// The inner-loop steps in one submission: about 100 ms of the slowest GPU of its kind, far inside any watchdog's patience.
    pub fn submission_steps(&self) -> usize {
        let usual: u64 = if self.adapter.software {
            1 << 27
        } else if self.is_discrete {
            1 << 33
        } else {
            1 << 31
        };
        usize::try_from(usual).unwrap_or(usize::MAX) / self.shrinkage.load(Ordering::Relaxed)
    }

    pub fn pipeline(&self, shader: &Shader) -> wgpu::ComputePipeline {
        let compile = || {
            let (start, text) = (std::time::Instant::now(), shader.text.as_str());
            #[cfg(test)]
            let text = self.sabotage.get().map_or(text.into(), |[right, wrong]| text.replace(right, wrong));
            let descriptor = wgpu::ShaderModuleDescriptor {
                label: Some(shader.name),
                source: wgpu::ShaderSource::Wgsl(text.into()),
            };
            // SAFETY: each kernel's indices follow from the sizes that its buffers are made with, and its loops are
            // counted. Run-time checks would triple the cost of the inner loops.
            let module =
                unsafe { self.device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) };
            let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(shader.name),
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: None,
            });
            *locked(&self.compile_seconds) += start.elapsed().as_secs_f64();
            pipeline
        };
        shader
            .pipeline
            .get_or_init(|| locked(&self.pipelines).entry(shader.text.clone()).or_insert_with(compile).clone())
            .clone()
    }

    /// A buffer that holds anything. A failure is reported when results are next fetched.
    pub fn scratch(&self, words: usize) -> Buffer {
        use wgpu::BufferUsages as Usage;
        let most = self.binding_words();
        if words > most {
            let (needed, allowed) = (words >> 18, most >> 18);
            self.report(Fault::OutOfMemory(format!(
                "a buffer of {needed} MiB is needed, and the adapter allows {allowed}"
            )));
        }
        let usage = Usage::STORAGE | Usage::UNIFORM | Usage::COPY_SRC | Usage::COPY_DST;
        self.pool.lease(&self.device, usage, if words > most { 1 } else { words.max(1) }, most)
    }

    /// A buffer of zeros, for one stream of work.
    pub fn zeros(&self, words: usize) -> Buffer {
        self.scratch(words).zeroed()
    }

    pub fn upload<T: bytemuck::Pod>(&self, values: &[T]) -> Buffer {
        let buffer = self.scratch(size_of_val(values) / 4);
        self.queue.write_buffer(buffer.raw(), 0, bytemuck::cast_slice(values));
        buffer
    }

    /// A buffer that the host can read.
    pub fn staging(&self, words: usize) -> Buffer {
        let most = (self.device.limits().max_buffer_size / 4).min(1 << 30) as usize;
        self.pool.lease(
            &self.device,
            wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            words,
            most.max(words),
        )
    }
}
