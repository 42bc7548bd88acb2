//! A field job's kernels, and the data that all its batches share.

use super::losses::Summing;
use super::product::Multiplier;
use super::{ACCUMULATE, MULTIPLY, PIN, ReduceJob, StageJob, TotalsJob, losses};
use crate::backend::gpu::source::{Preamble, Shader, THREADS, wgsl};
use crate::backend::gpu::words::{Chunk, Words};
use crate::backend::gpu::{Buffer, Gpu};
use crate::error::Result;
use crate::kernel::field::*;
use crate::math::bits::RUN_WORDS;
use crate::math::{lanes, to_f32};
use crate::model::{Activation, Labels, Shape};
use crate::rng::Key;
use std::sync::Arc;

pub struct Kernels {
    pub(super) words: Words,
    /// Turns words into a net's samples, a matrix's rows or normal numbers.
    pub(super) draw: Shader,
    pub(super) totals: Shader,
    pub(super) probe: Shader,
    pub(super) multiplier: Multiplier,
    pub(super) stage: Shader,
    pub(super) reduce: Shader,
}

impl Kernels {
    fn new(source: &Source, key: Key, summing: Summing) -> Self {
        let plain = Shape { activation: Activation::Step, inputs: 1, units: 1, layered: false };
        let (shape, teacher_units, rows) = match source {
            Source::Net { net, .. } => match &net.labels {
                Labels::Teacher { shape, .. } => (net.shape, shape.units, 0),
                Labels::Table(table) => (net.shape, 0, table.len),
            },
            Source::Losses { losses, .. } => (plain, 0, losses.examples()),
            Source::Normals(_) => (plain, 0, 0),
        };
        let counts = [
            ("ACTIVATION", shape.activation as usize),
            ("TANH", Activation::Tanh as usize),
            ("LOGISTIC", Activation::Logistic as usize),
            ("ERF", Activation::Erf as usize),
            ("SOFTPLUS", Activation::Softplus as usize),
            ("INPUTS", shape.inputs),
            ("UNITS", shape.units),
            ("WEIGHTS", shape.weights()),
            ("TEACHER_UNITS", teacher_units),
            ("ROWS", rows),
            ("RUN_WORDS", RUN_WORDS),
        ];
        let preamble = counts
            .into_iter()
            .fold(Preamble::default(), |preamble, (name, value)| preamble.count(name, value))
            .flag("LAYERED", shape.layered)
            .number("ERFC_RATE", lanes::ERFC_RATE)
            .polynomial("erfc", &lanes::ERFC)
            .declare::<Chunk>()
            .declare::<TotalsJob>();
        let stages = Preamble::default()
            .count("MULTIPLY", MULTIPLY)
            .count("ACCUMULATE", ACCUMULATE)
            .count("PIN", PIN)
            .declare::<StageJob>();
        let (draw, totals): (&[_], &[_]) = match source {
            Source::Net { .. } => {
                (wgsl!("field/net", "field/net_draw"), wgsl!("field/totals", "field/net", "field/net_totals"))
            }
            Source::Losses { .. } if summing == Summing::Bits => (wgsl!("field/pick"), wgsl!("field/bits")),
            Source::Losses { .. } => (wgsl!("field/pick"), wgsl!("field/totals", "field/losses")),
            Source::Normals(_) => (wgsl!("field/normals"), wgsl!("field/totals", "field/losses")),
        };
        Self {
            words: Words::new(key, rows),
            draw: preamble.shader(THREADS, draw),
            totals: preamble.shader(THREADS, totals),
            multiplier: Multiplier::new(),
            probe: preamble.shader(THREADS, wgsl!("field/net", "field/net_probe")),
            stage: stages.shader(THREADS, wgsl!("field/stages")),
            reduce: Preamble::default()
                .declare::<ReduceJob>()
                .declare::<TileOutcome>()
                .shader(THREADS, wgsl!("field/reduce")),
        }
    }
}

/// A job's kernels, and the data that all its batches share.
pub struct FieldShaders {
    pub(super) gpu: Arc<Gpu>,
    pub(super) kernels: Kernels,
    pub(super) summing: Summing,
    pub(super) levels: Buffer,
    /// A table's columns, or a teacher's weights and noise.
    pub(super) population: Buffer,
    pub(super) source_errors: Buffer,
    /// A net's weights or a loss matrix, in slabs that fit a buffer, each with its number of points.
    pub(super) slabs: Vec<(usize, Buffer)>,
    pub(super) operands: Vec<Buffer>,
    pub(super) views: Vec<Buffer>,
}

impl FieldShaders {
    pub fn new(gpu: Arc<Gpu>, job: &FieldJob) -> Result<Self> {
        let summing = match &job.source {
            Source::Losses { losses, samples, .. } => Summing::of(&gpu, losses, *samples),
            _ => Summing::Samples,
        };
        let (population, errors, slabs): (Vec<f32>, &[f32], _) = match &job.source {
            Source::Net { net, weights, errors, .. } => {
                let population = match &net.labels {
                    Labels::Teacher { weights, noise, .. } => to_f32(&[&weights[..], &[*noise]].concat()),
                    Labels::Table(table) => table
                        .inputs
                        .iter()
                        .chain([&table.labels])
                        .flat_map(|column| &column.as_flattened()[..table.len])
                        .copied()
                        .collect(),
                };
                let slabs = weights.values.chunks(gpu.binding_words() / weights.columns * weights.columns);
                (population, errors, slabs.map(|slab| (slab.len() / weights.columns, gpu.upload(slab))).collect())
            }
            Source::Losses { losses, errors, .. } => (Vec::new(), errors, losses::slabs(&gpu, losses, errors, summing)),
            Source::Normals(_) => (Vec::new(), &[], Vec::new()),
        };
        let operand = |stage: &Stage| match stage {
            Stage::Multiply { matrix, .. } => gpu.upload(&matrix.values),
            Stage::Pin { .. } => gpu.upload(&job.errors),
            Stage::Accumulate { .. } => gpu.scratch(1),
        };
        let cells = |view: &View| {
            (0..job.cells()).map(|i| [view.inverse[i], view.lift[i], job.errors[i], job.volumes[i]]).collect::<Vec<_>>()
        };
        let shaders = Self {
            kernels: Kernels::new(&job.source, job.key, summing),
            summing,
            levels: gpu.upload(&job.levels),
            population: gpu.upload(&population),
            source_errors: gpu.upload(errors),
            slabs,
            operands: job.stages.iter().map(operand).collect(),
            views: job.views.iter().map(|view| gpu.upload(&cells(view))).collect(),
            gpu: gpu.clone(),
        };
        gpu.check().map(|()| shaders)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::matrix::Matrix;
    use crate::model::{Losses, Net};

    #[test]
    fn every_field_shader_is_valid() {
        let on = |net: Result<Net>| Source::Net {
            net: Arc::new(net.unwrap()),
            samples: 1,
            weights: Matrix::default(),
            errors: Vec::new(),
            side: 0,
        };
        let unit = Shape { activation: Activation::Tanh, inputs: 2, units: 1, layered: false };
        let sources = [
            on(Net::with_teacher(unit, [-1.0, 1.0], vec![1.0; 2], 0.1)),
            on(Net::with_teacher(
                Shape { activation: Activation::Softplus, units: 3, layered: true, ..unit },
                [-1.0, 1.0],
                vec![1.0; 6],
                0.1,
            )),
            on(Net::on_table(Activation::Erf, None, [-1.0, 1.0], vec![vec![0.0, 1.0]], &[0.0, 1.0], true)),
            Source::Losses {
                losses: Arc::new(Losses::new(vec!["a".into()], vec![0.0, 1.0])),
                samples: 1,
                errors: Vec::new(),
            },
            Source::Normals(1),
        ];
        for (source, summing) in sources.iter().flat_map(|source| [(source, Summing::Samples), (source, Summing::Bits)])
        {
            let Kernels { words: _, draw, totals, probe, multiplier, stage, reduce } =
                &Kernels::new(source, Key::new(1, "test"), summing);
            [draw, totals, probe, &multiplier.0, stage, reduce].into_iter().for_each(Shader::validate);
        }
    }
}
