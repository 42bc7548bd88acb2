//! Classifiers on the GPU, many trials at a time.

use super::source::{Preamble, Shader, THREADS, wgsl};
use super::words::{self, Chunk};
use super::work::Work;
use super::{Gpu, word};
use crate::error::{Fault, Result};
use crate::kernel::classifier::*;
use crate::kernel::search::{Search, search_in_rounds};
use crate::kernel::shader_struct;
use crate::model::Geometry;
use std::sync::Arc;
use wgpu::Buffer;

/// Bins of a line that one workgroup holds.
const TILE: usize = 2048;
/// One workgroup sorts a sweep's events, in a dispatch that cannot be cut short.
const MOST_SWEPT: usize = 1 << 20;

shader_struct! {
    /// A page of lines. `rows` and `first_row` describe nested ones.
    Page { scoring: Scoring, samples: u32, slots: u32, count: u32, fixed: u32, bins: u32, tiles: u32, steps: f32, rows: u32, first_row: u32, levels: u32 }
}

shader_struct! {
    LineOutcome { score: f32, count: i32, bin: u32, fit_count: i32, fit_error: f32 }
}

shader_struct! {
    /// `padded` is the power of two of events that is sorted, which is more than there are items.
    SweepRequest { head: SweepHead, scoring: Scoring, samples: u32, padded: u32 }
}

struct Kernels {
    /// The samples that one workgroup counts.
    span: usize,
    words: Shader,
    draw: Shader,
    lines_count: Shader,
    rows_enter: Shader,
    rows_stack: Shader,
    lines_score: Shader,
    strips_count: Shader,
    strips_score: Shader,
    sweep: Shader,
    pull: Shader,
}

impl Kernels {
    fn new(job: &ClassifierJob) -> Self {
        let (model, rows) = (&job.model, job.rows().map_or(0, |rows| rows.len));
        let threads = [(128, 16), (2048, 64)].into_iter().find(|size| job.items() <= size.0).map_or(256, |size| size.1);
        // Few enough passes for drivers that cut a thread's loops short at 65,535.
        let span = threads * (4096 / (model.dim + 1)).clamp(1, 256);
        let counts = [
            ("DIM", model.dim),
            ("COORDINATES", model.coordinates()),
            ("LINE_LEN", model.line_len()),
            ("UPPER_EDGES", model.upper_edges()),
            ("ROWS", rows),
            ("SPAN", span),
            ("TILE", TILE),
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
            .declare::<LineOutcome>()
            .declare::<Strip>()
            .declare::<StripOutcome>()
            .declare::<SweepHead>()
            .declare::<SweepRequest>()
            .declare::<SweepOutcome>()
            .declare::<PullHead>();
        Self {
            span,
            words: words::shader(),
            draw: preamble
                .shader(THREADS, if rows > 0 { wgsl!("classifier/resample") } else { wgsl!("classifier/draw") }),
            lines_count: preamble.shader(threads, wgsl!("classifier/geometry", "classifier/lines_count")),
            rows_enter: preamble.shader(THREADS, wgsl!("classifier/geometry", "classifier/rows_enter")),
            rows_stack: preamble.shader(THREADS, wgsl!("classifier/rows_stack")),
            lines_score: preamble.shader(THREADS, wgsl!("classifier/scoring", "classifier/lines_score")),
            strips_count: preamble.shader(threads, wgsl!("classifier/geometry", "classifier/strips_count")),
            strips_score: preamble.shader(THREADS, wgsl!("classifier/scoring", "classifier/strips_score")),
            sweep: preamble.shader(threads, wgsl!("classifier/items", "classifier/scoring", "classifier/sweep")),
            pull: preamble.shader(threads, wgsl!("classifier/items", "classifier/pull")),
        }
    }
}

/// A job's kernels, and the data that all its batches share.
pub struct ClassifierShaders {
    gpu: Arc<Gpu>,
    kernels: Kernels,
    levels: Buffer,
    table: Buffer,
}

impl ClassifierShaders {
    pub fn new(gpu: Arc<Gpu>, job: &ClassifierJob) -> Result<Self> {
        let columns = job
            .rows()
            .into_iter()
            .flat_map(|rows| rows.inputs.iter().flat_map(|input| &input.as_flattened()[..rows.len]));
        let (levels, table) = (gpu.upload(&job.levels), gpu.upload(&columns.copied().collect::<Vec<f32>>()));
        gpu.check()?;
        Ok(Self { gpu, kernels: Kernels::new(job), levels, table })
    }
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
        words::fill(gpu, &mut self.work, &kernels.words, &self.job.key, &batch.trials, chunk, &batch.samples);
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

    /// The page, its lines' heads and their histograms.
    fn histograms(&mut self, lines: &Lines) -> [Buffer; 3] {
        let (gpu, job, kernels, all_lines) = (self.gpu, self.job, &self.shaders.kernels, self.slots() * lines.count);
        let (rows, first_row) =
            if let Pattern::Nested { rows, first_row } = lines.pattern { (rows, first_row) } else { (0, 0) };
        let tiles = lines.bins.div_ceil(TILE);
        let page = gpu.upload(&[Page {
            scoring: job.scoring,
            samples: word(job.samples),
            slots: word(self.slots()),
            count: word(lines.count),
            fixed: lines.fixed.into(),
            bins: word(lines.bins),
            tiles: word(tiles),
            steps: lines.steps,
            rows: word(rows),
            first_row: word(first_row),
            levels: word(job.levels.len()),
        }]);
        let (names, heads, histograms) =
            (gpu.upload(&lines.names), gpu.upload(&lines.heads), gpu.zeros(all_lines * lines.bins));
        self.for_chunks(|work, chunk, [described, samples]| {
            if let Some(nests) = all_lines.checked_div(rows) {
                let groups = nests * (chunk.len as usize).div_ceil(THREADS);
                work.groups(
                    &kernels.rows_enter,
                    groups,
                    THREADS * (job.model.dim + tiles),
                    &[described, samples, &page, &names, &histograms],
                );
            } else {
                let steps = kernels.span.min(chunk.len as usize) * job.model.dim + lines.bins.min(TILE);
                let buffers = [described, samples, &page, &names, &heads, &histograms];
                work.groups(&kernels.lines_count, all_lines * tiles * chunk.spans as usize, steps, &buffers);
            }
        });
        if let Some(nests) = all_lines.checked_div(rows) {
            self.work.each(&kernels.rows_stack, nests * lines.bins, rows, &[&page, &histograms]);
        }
        [page, heads, histograms]
    }

    fn bound(&mut self, scoring: &Scoring, strips: &[Strip]) -> Result<Vec<StripOutcome>> {
        let (gpu, job, kernels) = (self.gpu, self.job, &self.shaders.kernels);
        let mut offsets = vec![0];
        strips.iter().for_each(|strip| offsets.push(offsets[offsets.len() - 1] + 3 * strip.bins));
        let (count, bins) = (strips.len(), offsets[strips.len()] as usize);
        let (strips, offsets, histograms) = (gpu.upload(strips), gpu.upload(&offsets), gpu.zeros(bins));
        self.for_chunks(|work, chunk, [described, samples]| {
            let steps = 3 * kernels.span.min(chunk.len as usize) * job.model.dim + bins / count;
            work.groups(
                &kernels.strips_count,
                count * chunk.spans as usize,
                steps,
                &[described, samples, &strips, &offsets, &histograms],
            );
        });
        let outcomes = gpu.zeros(count * size_of::<StripOutcome>() / 4);
        self.work.each(
            &kernels.strips_score,
            count,
            bins / count,
            &[&gpu.upload(&[*scoring]), &strips, &offsets, &histograms, &outcomes],
        );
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
                gpu.zeros(heads.len() * scratch),
                gpu.zeros(heads.len() * output),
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
    fn capacity(&self, cells: usize) -> usize {
        let job = self.job;
        (self.gpu.batch_words()
            / (job.samples.min(job.chunk) * job.lanes() + job.items().min(job.chunk) + cells + (1 << 13)))
            .max(1)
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
        self.batch = Batch {
            trials: gpu.upload(&draws.iter().map(|draw| draw.trial).collect::<Vec<u64>>()),
            heads: gpu.upload(&draws.iter().map(|draw| draw.head).collect::<Vec<DrawHead>>()),
            anchors: gpu.upload(&draws.iter().flat_map(anchor).collect::<Vec<f32>>()),
            samples: gpu.zeros(chunks[0].words()),
            chunks: chunks.clone(),
        };
        if let Some(rows) = job.rows() {
            let words = std::mem::replace(&mut self.batch.samples, gpu.zeros(draws.len() * rows.len));
            for chunk in &chunks {
                words::fill(gpu, &mut self.work, &kernels.words, &job.key, &self.batch.trials, chunk, &words);
                self.work.each(
                    &kernels.draw,
                    chunk.samples(),
                    4,
                    &[&gpu.upload(&[*chunk]), &words, &self.batch.samples],
                );
            }
        } else if let [whole] = &chunks[..] {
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
        let [page, heads, histograms] = self.histograms(lines);
        let (tiles, levels) = (lines.bins.div_ceil(TILE), self.job.levels.len());
        let items = self.slots() * lines.count * tiles;
        let (outcomes, volumes) =
            (self.gpu.zeros(items * size_of::<LineOutcome>() / 4), self.gpu.zeros(items * levels));
        let buffers = [&page, &heads, &histograms, &self.shaders.levels, &outcomes, &volumes];
        self.work.each(&self.shaders.kernels.lines_score, items, 4 * lines.bins.min(TILE), &buffers);
        let [outcomes, volumes] = self.work.fetch([&outcomes, &volumes])?;
        let mut scans = vec![Scan::empty(levels); self.slots()];
        for (item, outcome) in bytemuck::cast_slice::<u32, LineOutcome>(&outcomes).iter().enumerate() {
            let (slot, line) = (item / tiles / lines.count, item / tiles % lines.count);
            let scan = &mut scans[slot];
            if outcome.score > scan.peak.score {
                scan.peak = Peak { score: outcome.score, count: outcome.count, line, bin: outcome.bin as usize };
            }
            scan.fit.offer(outcome.fit_count, outcome.fit_error);
            for (sum, &length) in scan.volumes.iter_mut().zip(&volumes[item * levels..]) {
                *sum += lines.volumes[lines.place(slot, line)] * f64::from(f32::from_bits(length));
            }
        }
        Ok(scans)
    }

    fn counts(&mut self, lines: &Lines) -> Result<Vec<i32>> {
        let [_, _, histograms] = self.histograms(lines);
        let mut counts = self.work.fetch_as::<i32>(&histograms)?;
        for tile in counts.chunks_mut(lines.bins).flat_map(|line| line.chunks_mut(TILE)) {
            (1..tile.len()).for_each(|bin| tile[bin] += tile[bin - 1]);
        }
        Ok(counts)
    }

    fn search(&mut self, scoring: &Scoring, searches: &mut [Search]) -> Result<()> {
        let at_once =
            (self.gpu.batch_words() / (3 * MOST_STRIP_BINS) * 4).min(self.gpu.binding_words() / (3 * MOST_STRIP_BINS));
        search_in_rounds(searches, 128, |strips| {
            let parts: Result<Vec<Vec<StripOutcome>>> =
                strips.chunks(at_once).map(|strips| self.bound(scoring, strips)).collect();
            Ok(parts?.concat())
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
            let Kernels {
                span: _,
                words,
                draw,
                lines_count,
                rows_enter,
                rows_stack,
                lines_score,
                strips_count,
                strips_score,
                sweep,
                pull,
            } = Kernels::new(&job);
            [words, draw, lines_count, rows_enter, rows_stack, lines_score, strips_count, strips_score, sweep, pull]
                .iter()
                .for_each(Shader::validate);
        }
    }
}
