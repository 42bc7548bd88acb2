//! Where the inner loops run.

pub(crate) mod cpu;
pub(crate) mod gpu;

pub use gpu::{Adapter, KernelTime, adapters};

use crate::error::{Error, Fault, Result, refuse};
use crate::kernel::classifier::{ClassifierJob, ClassifierKernel};
use crate::kernel::field::{FieldJob, FieldKernel};
use gpu::Gpu;
use std::sync::Arc;

/// Which back end to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    /// A hardware GPU if there is one, else the CPU. Never a software adapter.
    #[default]
    Auto,
    /// Any adapter, hardware first.
    Gpu,
    /// The native CPU code.
    Cpu,
}

/// An open back end. Clones share the device.
#[derive(Clone, Default)]
pub struct Backend {
    pub(crate) gpu: Option<Arc<Gpu>>,
    /// Whether a run may go on with the CPU if the GPU fails.
    pub(crate) may_fall_back: bool,
}

impl Backend {
    /// The native CPU back end. It uses the current rayon thread pool.
    pub fn cpu() -> Self {
        Self::default()
    }

    /// Opens a back end. `device` picks an adapter by its number in [`adapters`] or by part of its name.
    pub fn open(choice: BackendChoice, device: Option<&str>) -> Result<Self> {
        let may_fall_back = choice == BackendChoice::Auto && device.is_none();
        let gpu = match (choice, device) {
            (BackendChoice::Cpu, Some(device)) => {
                refuse!("`--device {device}` picks a GPU, so it cannot go with `--backend cpu`")
            }
            (BackendChoice::Cpu, None) => return Ok(Self::cpu()),
            _ => Gpu::open(device, choice == BackendChoice::Gpu),
        };
        match gpu {
            Err(Error::Device(Fault::Unavailable(_))) if may_fall_back => Ok(Self::cpu()),
            gpu => Ok(Self { gpu: Some(Arc::new(gpu?)), may_fall_back }),
        }
    }

    /// Whether the kernels run as shaders.
    pub fn is_gpu(&self) -> bool {
        self.gpu.is_some()
    }

    /// The device's name, as results record it.
    pub fn name(&self) -> String {
        let instructions = format!("{:?}", *crate::math::lanes::LEVEL);
        let instructions = instructions.split('(').next().unwrap_or_default().to_uppercase();
        self.gpu.as_ref().map_or_else(|| format!("CPU ({instructions})"), |gpu| gpu.adapter.to_string())
    }

    /// Starts to time each kernel on a GPU that has a clock, which slows short kernels a little.
    pub fn start_profile(&self) {
        self.gpu.iter().for_each(|gpu| gpu.start_profile());
    }

    /// The time in each kernel since [`Backend::start_profile`], the longest first. The CPU has no such kernels.
    pub fn profile(&self) -> Vec<KernelTime> {
        let profiles = self.gpu.iter().filter_map(|gpu| gpu.profile().clone());
        let mut times: Vec<KernelTime> = profiles.flat_map(|profile| profile.into_values()).collect();
        times.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        times
    }

    /// The time spent compiling shaders so far, which is set-up.
    pub(crate) fn compile_seconds(&self) -> f64 {
        self.gpu.as_ref().map_or(0.0, |gpu| gpu.compile_seconds())
    }

    pub(crate) fn classifier(&self, job: ClassifierJob) -> Result<Classifiers> {
        let shaders = self.gpu.as_ref().map(|gpu| gpu::ClassifierShaders::new(gpu.clone(), &job)).transpose()?;
        Ok(Classifiers { job, shaders })
    }

    pub(crate) fn field(&self, job: FieldJob) -> Result<Fields> {
        let shaders = self.gpu.as_ref().map(|gpu| gpu::FieldShaders::new(gpu.clone(), &job)).transpose()?;
        Ok(Fields { job, shaders })
    }
}

/// A classifier job, ready on a back end. Each thread takes a kernel of its own.
pub(crate) struct Classifiers {
    pub job: ClassifierJob,
    shaders: Option<gpu::ClassifierShaders>,
}

impl Classifiers {
    pub fn kernel(&self) -> Box<dyn ClassifierKernel + '_> {
        match &self.shaders {
            Some(shaders) => Box::new(gpu::GpuClassifier::new(shaders, &self.job)),
            None => Box::new(cpu::CpuClassifier::new(&self.job)),
        }
    }
}

/// A field job, ready on a back end. Each thread takes a kernel of its own.
pub(crate) struct Fields {
    pub job: FieldJob,
    shaders: Option<gpu::FieldShaders>,
}

impl Fields {
    pub fn kernel(&self) -> Box<dyn FieldKernel + '_> {
        match &self.shaders {
            Some(shaders) => Box::new(gpu::GpuField::new(shaders, &self.job)),
            None => Box::new(cpu::CpuField::new(&self.job)),
        }
    }
}
