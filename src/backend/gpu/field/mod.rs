//! Real-valued fields on the GPU, many trials at a time.

mod losses;
mod product;
mod setup;

pub use setup::FieldShaders;

use super::source::THREADS;
use super::words::Chunk;
use super::work::Work;
use super::{Buffer, Gpu, word};
use crate::error::Result;
use crate::kernel::field::*;
use crate::kernel::shader_struct;
use crate::math::bits::{RUN_COLUMNS, RUN_WORDS};
use crate::model::Sloped;
use losses::Summing;
use product::{PRODUCT_SPAN, SQUARE, SlabShape, StageShape};

/// What `stages.wgsl` can do.
const MULTIPLY: usize = 0;
const ACCUMULATE: usize = 1;
const PIN: usize = 2;
const GATHER: usize = 3;

shader_struct! {
    /// Part p takes `span` samples from `first_sample` + p · `span` on, at `count` points from `first_point` on.
    TotalsJob { parts: u32, span: u32, first_sample: u32, first_point: u32, count: u32 }
}

shader_struct! {
    /// The middle axis goes from `len` to `rows`. One thread takes each of the `items`.
    StageJob { kind: u32, items: u32, len: u32, rows: u32, inner: u32, blocks: u32, whole: u32, gain: f32 }
}

shader_struct! {
    ReduceJob { cells: u32, tile: u32, tiles: u32, levels: u32, signs: [f32; 2], per_root: f32 }
}

pub struct GpuField<'a> {
    gpu: &'a Gpu,
    shaders: &'a FieldShaders,
    job: &'a FieldJob,
    work: Work<'a>,
    chunks: Vec<Chunk>,
    trials: Buffer,
    samples: Buffer,
    field: Buffer,
}

impl<'a> GpuField<'a> {
    pub fn new(shaders: &'a FieldShaders, job: &'a FieldJob) -> Self {
        let (gpu, none) = (&*shaders.gpu, || shaders.levels.clone());
        Self {
            gpu,
            shaders,
            job,
            work: Work::new(gpu),
            chunks: Vec::new(),
            trials: none(),
            samples: none(),
            field: none(),
        }
    }

    fn slots(&self) -> usize {
        self.chunks[0].slots as usize
    }

    /// The rows of a loss matrix that is summed as a product.
    fn weighed_rows(&self) -> Option<usize> {
        let Source::Losses { losses, .. } = &self.job.source else { return None };
        (self.shaders.summing == Summing::Product).then(|| losses.examples())
    }

    /// The random lanes of a sample, and the loop passes that one loss takes.
    fn sizes(&self) -> (usize, usize) {
        if let Source::Net { net, .. } = &self.job.source {
            (net.shape.inputs + 1, net.shape.weights() + 2 * net.shape.units + 1)
        } else {
            (1, 1)
        }
    }

    /// The samples that one thread sums, which keeps it within the 65,535 passes that some drivers allow, and the
    /// threads that share a point, which give even one trial enough of them.
    fn span_and_parts(&self) -> (usize, usize) {
        let (source, span) = (&self.job.source, (16_384 / self.sizes().1).next_multiple_of(64).min(2048));
        if let Some(rows) = self.weighed_rows() {
            return (PRODUCT_SPAN, rows.div_ceil(PRODUCT_SPAN));
        }
        (span, source.samples().min(source.chunk()).div_ceil(span).min((1 << 18) / source.len()).max(1))
    }

    fn draw_chunk(&mut self, chunk: &Chunk) {
        let (gpu, shaders, steps) = (self.gpu, self.shaders, 4 * self.sizes().1);
        let draw = &shaders.kernels.draw;
        shaders.kernels.words.fill(&mut self.work, &self.trials, chunk, &self.samples);
        match self.job.source {
            Source::Net { .. } => self.work.each(
                draw,
                chunk.samples(),
                steps,
                &[&gpu.upload(&[*chunk]), &self.samples, &shaders.population],
            ),
            Source::Losses { .. } => self.work.each(draw, chunk.words(), 1, &[&self.samples]),
            Source::Normals(_) => {
                self.work.each(draw, chunk.samples(), steps, &[&gpu.upload(&[*chunk]), &self.samples, &self.field])
            }
        }
    }

    /// Runs `stages.wgsl` on the field, for an output of `words`.
    fn stage(&mut self, job: StageJob, operand: &Buffer, words: usize) -> Buffer {
        let (after, steps) =
            (self.gpu.scratch(words), if job.kind as usize <= ACCUMULATE { job.len as usize } else { 1 });
        self.work.each(
            &self.shaders.kernels.stage,
            job.items as usize,
            steps,
            &[&self.gpu.upload(&[job]), operand, &self.field, &after],
        );
        after
    }

    /// Makes the field each part's sum of loss − E, from the multiplicities of a matrix's `rows`.
    fn weigh_rows(&mut self, rows: usize) {
        let (kernels, slots, points) = (&self.shaders.kernels, self.slots(), self.job.source.len());
        let multiplicities = kernels.words.multiplicities(&mut self.work, &self.trials, &self.chunks);
        self.field = self.gpu.scratch(slots * self.span_and_parts().1 * points);
        let (samples, mut first) = (self.job.source.samples(), 0);
        for (width, slab) in &self.shaders.slabs {
            let shape = SlabShape { slots, samples, rows, first, width: *width, columns: points };
            kernels.multiplier.weigh(&mut self.work, [slab, &multiplicities, &self.field], shape);
            first += width;
        }
    }

    /// The same, sample by sample.
    fn sum_losses(&mut self) {
        let (gpu, shaders, (span, parts), points) =
            (self.gpu, self.shaders, self.span_and_parts(), self.job.source.len());
        let (slots, steps) = (self.slots(), THREADS * self.sizes().1);
        self.field = gpu.zeros(slots * parts * points);
        for chunk in self.chunks.clone() {
            if !self.job.given {
                self.draw_chunk(&chunk);
            }
            let described = gpu.upload(&[chunk]);
            for first_sample in (0..chunk.len).step_by(span * parts) {
                let mut first_point = 0;
                for (count, slab) in &shaders.slabs {
                    let job = gpu.upload(&[TotalsJob {
                        parts: word(parts),
                        span: word(span),
                        first_sample,
                        first_point,
                        count: word(*count),
                    }]);
                    let buffers = [&described, &job, &shaders.source_errors, &self.field, &self.samples, slab];
                    let groups = match shaders.summing {
                        Summing::Bits => (slots * parts * count.div_ceil(RUN_COLUMNS) * RUN_WORDS).div_ceil(THREADS),
                        _ => slots * parts * count.div_ceil(THREADS),
                    };
                    self.work.groups(&shaders.kernels.totals, groups, steps * span.min(chunk.len as usize), &buffers);
                    first_point += word(*count);
                }
            }
        }
    }
}

fn stage_job(kind: usize, items: usize, len: usize, rows: usize, inner: usize) -> StageJob {
    StageJob {
        kind: word(kind),
        items: word(items),
        len: word(len),
        rows: word(rows),
        inner: word(inner),
        blocks: 1,
        whole: 0,
        gain: 1.0,
    }
}

impl FieldKernel for GpuField<'_> {
    fn capacity(&self) -> usize {
        let (source, arrays) = (&self.job.source, self.job.lens().into_iter().sum::<usize>());
        let words =
            source.samples().min(source.chunk()) * self.sizes().0 + source.len() * self.span_and_parts().1 + arrays;
        let slots = self.gpu.batch_words() / (words + self.weighed_rows().unwrap_or(0) + (1 << 12));
        if slots > SQUARE { slots - slots % SQUARE } else { slots.max(1) }
    }

    fn fill(&mut self, draws: &[FieldDraw]) -> Result<()> {
        let (gpu, job, slots, (lanes, passes)) = (self.gpu, self.job, draws.len(), self.sizes());
        let given = || draws.iter().map(|draw| &draw.given[..]);
        self.trials = gpu.upload(&draws.iter().map(|draw| draw.trial).collect::<Vec<u64>>());
        if let Source::Normals(count) = job.source {
            self.chunks = Chunk::all(slots, 1, count, count, count);
            let chunk = self.chunks[0];
            self.samples = gpu.scratch(chunk.words());
            self.field =
                if job.given { gpu.upload(&given().collect::<Vec<_>>().concat()) } else { gpu.zeros(slots * count) };
            self.draw_chunk(&chunk);
        } else {
            self.chunks = Chunk::all(slots, lanes, job.source.samples(), job.source.chunk(), (8192 / passes).min(256));
            if let Some(rows) = self.weighed_rows() {
                self.weigh_rows(rows);
            } else {
                self.samples = if job.given {
                    self.chunks[0].stride = self.chunks[0].len;
                    gpu.upload(&given().collect::<Vec<_>>().concat())
                } else {
                    gpu.scratch(self.chunks[0].words())
                };
                self.sum_losses();
            }
            let (points, parts) = (job.source.len(), self.span_and_parts().1);
            let join = stage_job(MULTIPLY, slots * points, parts, 1, points);
            self.field = self.stage(join, &gpu.upload(&vec![job.per_root(); parts]), slots * points);
        }
        for ((stage, operand), lens) in job.stages.iter().zip(&self.shaders.operands).zip(job.lens().windows(2)) {
            let words = slots * lens[1];
            let described = match *stage {
                Stage::Multiply { ref matrix, blocks, inner } => {
                    let (rows, len) = (matrix.rows() / blocks, matrix.columns);
                    // A small matrix would leave most of a square empty.
                    if rows.min(len) >= SQUARE / 4 {
                        let shape = StageShape { outer: words / rows / inner, blocks, rows, len, inner };
                        let after = gpu.scratch(words);
                        self.shaders.kernels.multiplier.apply(&mut self.work, [operand, &self.field, &after], shape);
                        self.field = after;
                        continue;
                    }
                    StageJob { blocks: word(blocks), ..stage_job(MULTIPLY, words, len, rows, inner) }
                }
                Stage::Accumulate { len, inner, gain } => {
                    StageJob { gain, ..stage_job(ACCUMULATE, words / len, len, 1, inner) }
                }
                Stage::Pin { whole } => StageJob { whole: word(whole), ..stage_job(PIN, words, lens[0], lens[0], 1) },
            };
            self.field = self.stage(described, operand, words);
        }
        gpu.check()
    }

    fn reduce(&mut self, view: usize) -> Result<Reduced> {
        let (gpu, job, shaders) = (self.gpu, self.job, self.shaders);
        let (tiles, levels) = (job.cells().div_ceil(job.tile()), job.levels.len());
        let described = ReduceJob {
            cells: word(job.cells()),
            tile: word(job.tile()),
            tiles: word(tiles),
            levels: word(levels),
            signs: job.signs(),
            per_root: job.per_root(),
        };
        let items = self.slots() * tiles;
        let (outcomes, volumes) = (gpu.scratch(items * size_of::<TileOutcome>() / 4), gpu.zeros(items * levels));
        let buffers =
            [&gpu.upload(&[described]), &self.field, &shaders.views[view], &shaders.levels, &outcomes, &volumes];
        self.work.each(&shaders.kernels.reduce, items, 4 * job.tile(), &buffers);
        let fetched = self.work.fetch(&[&outcomes, &volumes])?;
        Ok(Reduced { tiles: fetched.part(0).to_vec(), volumes: fetched.part(1).to_vec() })
    }

    fn gather(&mut self, cells: &[u32]) -> Result<Vec<f32>> {
        let items = self.slots() * cells.len();
        let values =
            self.stage(stage_job(GATHER, items, self.job.cells(), cells.len(), 1), &self.gpu.upload(cells), items);
        self.work.fetch_as(&values)
    }

    fn probe(&mut self, probes: &[Probe]) -> Result<Vec<Sloped>> {
        let (gpu, weights, passes) = (self.gpu, probes[0].weight.len(), self.sizes().1);
        let slots = gpu.upload(&probes.iter().map(|probe| word(probe.slot)).collect::<Vec<u32>>());
        let points = gpu.upload(&probes.iter().flat_map(|probe| &probe.weight).copied().collect::<Vec<f32>>());
        let mut totals = vec![vec![0.0; weights + 1]; probes.len()];
        for chunk in self.chunks.clone() {
            if self.chunks.len() > 1 {
                self.draw_chunk(&chunk);
            }
            let (spans, steps) = (chunk.spans as usize, 2 * passes * chunk.len.div_ceil(chunk.spans) as usize);
            let sums = gpu.scratch(probes.len() * spans * (weights + 1));
            self.work.each(
                &self.shaders.kernels.probe,
                probes.len() * spans,
                steps,
                &[&gpu.upload(&[chunk]), &self.samples, &slots, &points, &sums],
            );
            for (item, sums) in self.work.fetch_as::<f32>(&sums)?.chunks(weights + 1).enumerate() {
                totals[item / spans].iter_mut().zip(sums).for_each(|(total, &sum)| *total += f64::from(sum));
            }
        }
        Ok(totals.into_iter().map(|mut slope| Sloped { value: slope.pop().unwrap_or_default(), slope }).collect())
    }
}
