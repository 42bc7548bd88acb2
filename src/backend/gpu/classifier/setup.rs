//! A classifier job's kernels, and the data that all its batches share.

use super::SweepRequest;
use super::lines::{BandOutcome, Page, PageKernels, Shape};
use crate::backend::gpu::source::{Preamble, Shader, THREADS, wgsl};
use crate::backend::gpu::words::{Chunk, Words};
use crate::backend::gpu::{Buffer, Gpu};
use crate::error::Result;
use crate::kernel::classifier::*;
use crate::model::Geometry;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// The bins that one workgroup holds, on an adapter with room for them. More would leave a core too few workgroups.
const MOST_CELLS: usize = 6656;

pub struct Kernels {
    /// The samples that one workgroup counts.
    pub(super) span: usize,
    pub(super) threads: usize,
    /// The most bins, and the most lines, that one workgroup holds.
    pub(super) most_cells: usize,
    pub(super) most_band: usize,
    pub(super) preamble: Preamble,
    pub(super) pages: Mutex<HashMap<Shape, Arc<PageKernels>>>,
    pub(super) words: Words,
    pub(super) draw: Shader,
    pub(super) strips: Shader,
    pub(super) strips_count: Shader,
    pub(super) strips_score: Shader,
    pub(super) sweep: Shader,
    pub(super) pull: Shader,
}

impl Kernels {
    fn new(job: &ClassifierJob, workgroup_bytes: usize) -> Self {
        let (model, rows) = (&job.model, job.rows().map_or(0, |rows| rows.len));
        let threads = [(128, 16), (2048, 64)].into_iter().find(|size| job.items() <= size.0).map_or(256, |size| size.1);
        // Few enough passes for drivers that cut a thread's loops short at 65,535.
        let span = threads * (4096 / (model.dim + 1)).clamp(1, 256);
        let most_band = (32_768 / (span.min(job.samples).div_ceil(threads) * (model.dim + 2))).clamp(1, 64);
        let counts = [
            ("DIM", model.dim),
            ("COORDINATES", model.coordinates()),
            ("LINE_LEN", model.line_len()),
            ("UPPER_EDGES", model.upper_edges()),
            ("ROWS", rows),
            ("SPAN", span),
            ("GOAL", job.scoring.goal as usize),
            ("SEGMENTS", SEGMENTS),
            ("MOST_STRIP_BINS", MOST_STRIP_BINS),
            ("STRIP_LINE", STRIP_LINE),
            ("OUTER", OUTER),
            ("CENTRE", CENTRE),
            ("INNER", INNER),
            ("NORMALIZED", NORMALIZED as usize),
            ("RELATIVE", RELATIVE as usize),
            ("FIT", FIT as usize),
        ];
        let preamble = counts
            .into_iter()
            .fold(Preamble::default(), |preamble, (name, value)| preamble.count(name, value))
            .number("NEVER", NEVER)
            .number("HASTE", HASTE)
            .number("LEAST_GAP", LEAST_GAP)
            .flag("PERCEPTRON", model.is_perceptron())
            .flag("SPHERE", model.geometry == Geometry::Sphere)
            .flag("NOISY", job.is_noisy())
            .flag("TABLE", rows > 0)
            .declare::<Chunk>()
            .declare::<Scoring>()
            .declare::<DrawHead>()
            .declare::<Page>()
            .declare::<LineHead>()
            .declare::<BandOutcome>()
            .declare::<Strip>()
            .declare::<StripOutcome>()
            .declare::<SweepHead>()
            .declare::<SweepRequest>()
            .declare::<SweepOutcome>()
            .declare::<PullHead>();
        let (strip, count) = (wgsl!("classifier/strip"), wgsl!("classifier/geometry", "classifier/strip_count"));
        let score = wgsl!("prefix", "classifier/scoring", "classifier/strip_score");
        // Even a few samples make many bins. The least memory that an adapter may offer holds 128 threads' sums.
        let strip_threads = threads.clamp(THREADS, if workgroup_bytes < 1 << 15 { 128 } else { 256 });
        let on_strips = |parts: &[&[_]]| preamble.shader(strip_threads, &parts.concat());
        Self {
            span,
            threads,
            most_cells: MOST_CELLS.min(workgroup_bytes / 4 - 1024),
            most_band,
            pages: Mutex::default(),
            words: Words::new(job.key, rows),
            draw: preamble.shader(THREADS, wgsl!("classifier/draw")),
            strips: on_strips(&[strip, count, score, wgsl!("classifier/strips")]),
            strips_count: on_strips(&[strip, count, wgsl!("classifier/strips_count")]),
            strips_score: on_strips(&[strip, score, wgsl!("classifier/strips_score")]),
            sweep: preamble.shader(threads, wgsl!("classifier/items", "classifier/scoring", "classifier/sweep")),
            pull: preamble.shader(threads, wgsl!("classifier/items", "classifier/pull")),
            preamble,
        }
    }
}

/// A job's kernels, and the data that all its batches share.
pub struct ClassifierShaders {
    pub(super) gpu: Arc<Gpu>,
    pub(super) kernels: Kernels,
    pub(super) levels: Buffer,
    pub(super) table: Buffer,
}

impl ClassifierShaders {
    pub fn new(gpu: Arc<Gpu>, job: &ClassifierJob) -> Result<Self> {
        let columns = job
            .rows()
            .into_iter()
            .flat_map(|rows| rows.inputs.iter().flat_map(|input| &input.as_flattened()[..rows.len]));
        let (levels, table) = (gpu.upload(&job.levels), gpu.upload(&columns.copied().collect::<Vec<f32>>()));
        gpu.check()?;
        let kernels = Kernels::new(job, gpu.device.limits().max_compute_workgroup_storage_size as usize);
        Ok(Self { gpu, kernels, levels, table })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Classifier, Net};
    use crate::testing::classifier_job;

    #[test]
    fn every_classifier_shader_is_valid() {
        let models = [1, 2, 9].map(|dim| {
            [
                Classifier::perceptron(dim, 0.0),
                Classifier::perceptron(dim, 0.1),
                Classifier::orthant(dim),
                Classifier::rectangle(dim),
            ]
        });
        let table = Net::perceptron_on_table(vec![vec![0.0, 1.0, 3.0]], &[true, false, true], true).unwrap();
        let on_table =
            ClassifierJob { table: Some(Arc::new(table)), ..classifier_job(models[0][0], 10, &Default::default()) };
        for job in
            models.concat().into_iter().map(|model| classifier_job(model, 100, &Default::default())).chain([on_table])
        {
            let kernels = Kernels::new(&job, 16_384);
            let Kernels { draw, strips, strips_count, strips_score, sweep, pull, .. } = &kernels;
            [draw, strips, strips_count, strips_score, sweep, pull].into_iter().for_each(Shader::validate);
            for (bins, pattern) in [(65, Pattern::Unrelated), (9000, Pattern::Nested { rows: 5, first_row: 0 })] {
                let (names, heads, volumes) = Default::default();
                let lines = Lines { count: 10, fixed: bins > 65, names, heads, volumes, bins, steps: 64.0, pattern };
                let PageKernels { whole, count, score, rows_enter, rows_stack } =
                    &PageKernels::new(Shape::of(&lines, &kernels), &kernels);
                [whole, count, score, rows_enter, rows_stack].into_iter().for_each(Shader::validate);
            }
        }
    }
}
