//! Classifiers on the GPU, many trials at a time.

mod lines;
mod setup;

pub use setup::ClassifierShaders;

use super::source::Shader;
use super::words::Chunk;
use super::work::Work;
use super::{Buffer, Gpu, word};
use crate::error::{Fault, Result};
use crate::kernel::classifier::*;
use crate::kernel::search::{Search, search_in_rounds};
use crate::kernel::shader_struct;

/// One workgroup sorts a sweep's events, in a dispatch that cannot be cut short.
const MOST_SWEPT: usize = 1 << 20;

shader_struct! {
    /// `padded` is the power of two of events that is sorted, which is more than there are items.
    SweepRequest { head: SweepHead, scoring: Scoring, samples: u32, padded: u32 }
}

/// The trials in hand.
struct Batch {
    chunks: Vec<Chunk>,
    trials: Buffer,
    heads: Buffer,
    anchors: Buffer,
    /// The chunk last drawn, or a table's multiplicities.
    samples: Buffer,
}

pub struct GpuClassifier<'a> {
    gpu: &'a Gpu,
    shaders: &'a ClassifierShaders,
    job: &'a ClassifierJob,
    work: Work<'a>,
    batch: Batch,
}

impl<'a> GpuClassifier<'a> {
    pub fn new(shaders: &'a ClassifierShaders, job: &'a ClassifierJob) -> Self {
        let none = || shaders.levels.clone();
        let batch = Batch { chunks: Vec::new(), trials: none(), heads: none(), anchors: none(), samples: none() };
        Self { gpu: &shaders.gpu, shaders, job, work: Work::new(&shaders.gpu), batch }
    }

    fn slots(&self) -> usize {
        self.batch.chunks[0].slots as usize
    }

    fn draw_chunk(&mut self, chunk: &Chunk) {
        let (gpu, kernels, batch) = (self.gpu, &self.shaders.kernels, &self.batch);
        kernels.words.fill(&mut self.work, &batch.trials, chunk, &batch.samples);
        self.work.each(
            &kernels.draw,
            chunk.samples(),
            4 * self.job.lanes(),
            &[&gpu.upload(&[*chunk]), &batch.samples, &batch.heads, &batch.anchors],
        );
    }

    /// Calls `pass(work, chunk, [its buffer, the samples])` for each chunk, drawn again unless there is only one.
    fn for_chunks(&mut self, mut pass: impl FnMut(&mut Work, &Chunk, [&Buffer; 2])) {
        for chunk in self.batch.chunks.clone() {
            if self.batch.chunks.len() > 1 {
                self.draw_chunk(&chunk);
            }
            pass(&mut self.work, &chunk, [&self.gpu.upload(&[chunk]), &self.batch.samples]);
        }
    }

    /// Whether one workgroup counts a whole training set, and so can score its own histograms.
    fn is_one_span(&self) -> bool {
        self.job.samples <= self.job.chunk.min(self.shaders.kernels.span)
    }

    fn bound(&mut self, scoring: &Scoring, strips: &[Strip]) -> Result<Vec<StripOutcome>> {
        let (gpu, kernels, count) = (self.gpu, &self.shaders.kernels, strips.len());
        let (strips, rule) = (gpu.upload(strips), gpu.upload(&[*scoring]));
        let outcomes = gpu.scratch(count * size_of::<StripOutcome>() / 4);
        let steps = 3 * (kernels.span.min(self.job.samples) + MOST_STRIP_BINS);
        if self.is_one_span() {
            let buffers = [&strips, &gpu.upload(&self.batch.chunks), &self.batch.samples, &rule, &outcomes];
            self.work.groups(&kernels.strips, count, steps, &buffers);
        } else {
            let histograms = gpu.zeros(count * 3 * MOST_STRIP_BINS);
            self.for_chunks(|work, chunk, [described, samples]| {
                let buffers = [&strips, described, samples, &histograms];
                work.groups(&kernels.strips_count, count * chunk.spans as usize, steps, &buffers);
            });
            self.work.groups(
                &kernels.strips_score,
                count,
                3 * MOST_STRIP_BINS,
                &[&strips, &rule, &outcomes, &histograms],
            );
        }
        self.work.fetch_as(&outcomes)
    }

    /// Runs one workgroup for each request, with `scratch` and `output` words of its own.
    fn for_requests<T: bytemuck::Pod>(
        &mut self,
        shader: &Shader,
        heads: &[impl bytemuck::Pod],
        vectors: &[f32],
        scratch: usize,
        output: usize,
    ) -> Result<Vec<T>> {
        let (gpu, mut results) = (self.gpu, Vec::new());
        let (at_once, steps) = ((gpu.batch_words() / scratch).max(1), scratch * (self.job.model.dim + 32));
        for (heads, vectors) in heads.chunks(at_once).zip(vectors.chunks(at_once * (vectors.len() / heads.len()))) {
            let (chunk, scratch, output) = (
                gpu.upload(&self.batch.chunks[..1]),
                gpu.scratch(heads.len() * scratch),
                gpu.scratch(heads.len() * output),
            );
            let buffers = [
                &chunk,
                &self.batch.samples,
                &self.shaders.table,
                &gpu.upload(vectors),
                &gpu.upload(heads),
                &scratch,
                &output,
            ];
            self.work.groups(shader, heads.len(), steps, &buffers);
            results.extend(self.work.fetch_as::<T>(&output)?);
        }
        Ok(results)
    }
}

impl ClassifierKernel for GpuClassifier<'_> {
    fn capacity(&self, scanned: PageSize, counted: PageSize) -> usize {
        let job = self.job;
        // Each line has its name and its volumes. Its histogram is stored unless it stays in a workgroup.
        let volumes = scanned.bins.div_ceil(self.shaders.kernels.most_cells) * job.levels.len();
        let histograms = counted.cells() + if self.is_one_span() { 0 } else { scanned.cells() };
        let stored = scanned.lines * (job.model.line_len() + 8 + volumes) + histograms;
        let words = job.samples.min(job.chunk) * job.lanes() + job.rows().map_or(0, |rows| rows.len) + stored;
        (self.gpu.batch_words() / (words + (1 << 13))).max(1)
    }

    fn draw(&mut self, draws: &[Draw]) -> Result<()> {
        let (gpu, job, kernels) = (self.gpu, self.job, &self.shaders.kernels);
        let chunks = Chunk::all(
            draws.len(),
            if job.table.is_some() { 1 } else { job.lanes() },
            job.samples,
            job.chunk,
            kernels.span,
        );
        let anchor = |draw: &Draw| {
            draw.anchor.iter().copied().chain(std::iter::repeat(0.0)).take(2 * job.model.dim).collect::<Vec<f32>>()
        };
        let trials = gpu.upload(&draws.iter().map(|draw| draw.trial).collect::<Vec<u64>>());
        self.batch = Batch {
            heads: gpu.upload(&draws.iter().map(|draw| draw.head).collect::<Vec<DrawHead>>()),
            anchors: gpu.upload(&draws.iter().flat_map(anchor).collect::<Vec<f32>>()),
            samples: match job.table {
                Some(_) => kernels.words.multiplicities(&mut self.work, &trials, &chunks),
                None => gpu.scratch(chunks[0].words()),
            },
            chunks: chunks.clone(),
            trials,
        };
        if let (None, [whole]) = (&job.table, &chunks[..]) {
            self.draw_chunk(whole);
        }
        gpu.check()
    }

    #[cfg(test)]
    fn load(&mut self, columns: &[Vec<f32>]) -> Result<()> {
        self.batch.chunks = Chunk::all(1, columns.len(), self.job.samples, self.job.chunk, self.shaders.kernels.span);
        let padded = |column: &Vec<f32>| {
            column.iter().copied().cycle().take(self.batch.chunks[0].stride as usize).collect::<Vec<f32>>()
        };
        self.batch.samples = self.gpu.upload(&columns.iter().flat_map(padded).collect::<Vec<f32>>());
        self.gpu.check()
    }

    fn scan(&mut self, lines: &Lines, _to_beat: &[f32]) -> Result<Vec<Scan>> {
        self.scan_page(lines)
    }

    fn counts(&mut self, lines: &Lines) -> Result<Vec<i32>> {
        self.count_page(lines)
    }

    fn search(&mut self, scoring: &Scoring, searches: &mut [Search]) -> Result<()> {
        let words = if self.is_one_span() { size_of::<StripOutcome>() } else { 3 * MOST_STRIP_BINS };
        let at_once = (self.gpu.batch_words() / words).max(1);
        search_in_rounds(searches, 128, |strips| {
            let mut parts = strips.chunks(at_once).map(|strips| self.bound(scoring, strips));
            let first = parts.next().unwrap_or(Ok(Vec::new()));
            parts.try_fold(first?, |all, part| Ok([all, part?].concat()))
        })
    }

    fn sweep(&mut self, scoring: &Scoring, sweeps: &[Sweep]) -> Result<Vec<SweepOutcome>> {
        if self.job.items() > MOST_SWEPT {
            return Err(Fault::TooLong(format!("a sweep over more than {MOST_SWEPT} samples or rows")).into());
        }
        let (shader, samples) = (&self.shaders.kernels.sweep, word(self.job.samples));
        let padded = (self.job.items() + 1).next_power_of_two().max(shader.threads);
        let requests: Vec<SweepRequest> = sweeps
            .iter()
            .map(|sweep| SweepRequest { head: sweep.head, scoring: *scoring, samples, padded: word(padded) })
            .collect();
        let vectors: Vec<f32> = sweeps.iter().flat_map(|sweep| &sweep.vectors).copied().collect();
        self.for_requests(shader, &requests, &vectors, 2 * padded, size_of::<SweepOutcome>() / 4)
    }

    fn pull(&mut self, pulls: &[Pull]) -> Result<Vec<f32>> {
        let heads: Vec<PullHead> = pulls.iter().map(|pull| pull.head).collect();
        let weights: Vec<f32> = pulls.iter().flat_map(|pull| &pull.weight).copied().collect();
        self.for_requests(&self.shaders.kernels.pull, &heads, &weights, self.job.items(), self.job.model.coordinates())
    }
}
