//! Pages of lines, cut into bands that a workgroup's own memory holds.

use super::GpuClassifier;
use super::setup::Kernels;
use crate::backend::gpu::source::{Shader, THREADS, wgsl};
use crate::backend::gpu::{Buffer, locked, word};
use crate::error::Result;
use crate::kernel::classifier::{Lines, Pattern, Peak, Scan, Scoring};
use crate::kernel::shader_struct;
use std::sync::Arc;

shader_struct! {
    /// A page of lines, in nests of `rows`. Lines that are not nested make one nest for each trial.
    Page { scoring: Scoring, samples: u32, slots: u32, count: u32, steps: f32, rows: u32, first_row: u32, levels: u32 }
}

shader_struct! {
    /// `cell` is the peak's line in the band, times the bins of a tile, plus its bin in the tile.
    BandOutcome { score: f32, count: i32, cell: u32, fit_count: i32, fit_error: f32 }
}

/// How a page is cut up. Each shape has kernels of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    bins: usize,
    /// The bins, and the lines, that a workgroup takes.
    tile: usize,
    band: usize,
    threads: usize,
    is_fixed: bool,
    is_nested: bool,
}

impl Shape {
    pub fn of(lines: &Lines, kernels: &Kernels) -> Self {
        let (tile, (rows, _)) = (lines.bins.div_ceil(lines.bins.div_ceil(kernels.most_cells)), nests(lines));
        let most = (kernels.most_cells / tile).min(kernels.most_band).min(rows);
        let band = if tile < lines.bins { 1 } else { rows.div_ceil(rows.div_ceil(most)) };
        let threads = kernels.threads.max(band).max(band * tile / 16).next_power_of_two().min(256);
        let is_nested = matches!(lines.pattern, Pattern::Nested { .. });
        Self { bins: lines.bins, tile, band, threads, is_fixed: lines.fixed, is_nested }
    }

    fn tiles(&self) -> usize {
        self.bins.div_ceil(self.tile)
    }

    /// The workgroups that one trial's lines take.
    fn groups(&self, lines: &Lines) -> usize {
        let (rows, _) = nests(lines);
        lines.count / rows * rows.div_ceil(self.band) * self.tiles()
    }
}

/// The lines in a nest, and the place of the first.
fn nests(lines: &Lines) -> (usize, usize) {
    if let Pattern::Nested { rows, first_row } = lines.pattern { (rows, first_row) } else { (lines.count, 0) }
}

pub struct PageKernels {
    pub whole: Shader,
    pub count: Shader,
    pub score: Shader,
    pub rows_enter: Shader,
    pub rows_stack: Shader,
}

impl PageKernels {
    pub fn new(shape: Shape, kernels: &Kernels) -> Self {
        let preamble = kernels
            .preamble
            .clone()
            .count("BINS", shape.bins)
            .count("TILE", shape.tile)
            .count("TILES", shape.tiles())
            .count("BAND", shape.band)
            .flag("FIXED", shape.is_fixed)
            .flag("NESTED", shape.is_nested);
        let band = wgsl!("classifier/band");
        let count = wgsl!("classifier/geometry", "classifier/band_count");
        let score = wgsl!("prefix", "classifier/scoring", "classifier/band_score");
        let shader = |parts: &[&[_]]| preamble.shader(shape.threads, &parts.concat());
        Self {
            whole: shader(&[band, count, score, wgsl!("classifier/lines")]),
            count: shader(&[band, count, wgsl!("classifier/lines_count")]),
            score: shader(&[band, score, wgsl!("classifier/lines_score")]),
            rows_enter: preamble.shader(THREADS, wgsl!("classifier/geometry", "classifier/rows_enter")),
            rows_stack: preamble.shader(THREADS, wgsl!("classifier/rows_stack")),
        }
    }
}

/// A page on the device.
struct Loaded {
    shape: Shape,
    kernels: Arc<PageKernels>,
    page: Buffer,
    heads: Buffer,
    names: Buffer,
}

impl GpuClassifier<'_> {
    fn load_page(&self, lines: &Lines) -> Loaded {
        let (gpu, job, kernels, (rows, first_row)) = (self.gpu, self.job, &self.shaders.kernels, nests(lines));
        let shape = Shape::of(lines, kernels);
        let page = Page {
            scoring: job.scoring,
            samples: word(job.samples),
            slots: word(self.slots()),
            count: word(lines.count),
            steps: lines.steps,
            rows: word(rows),
            first_row: word(first_row),
            levels: word(job.levels.len()),
        };
        let kernels =
            locked(&kernels.pages).entry(shape).or_insert_with(|| PageKernels::new(shape, kernels).into()).clone();
        Loaded {
            shape,
            kernels,
            page: gpu.upload(&[page]),
            heads: gpu.upload(&lines.heads),
            names: gpu.upload(&lines.names),
        }
    }

    /// The steps that a workgroup takes to count one span.
    fn counting_steps(&self, shape: &Shape) -> usize {
        let keys = self.shaders.kernels.span.min(self.job.samples) * if shape.is_nested { 1 } else { shape.band };
        keys * self.job.model.dim.div_ceil(4) + shape.band * shape.tile
    }

    /// Every line's histogram, in the device's memory.
    fn histograms(&mut self, lines: &Lines, Loaded { shape, kernels, page, heads, names }: &Loaded) -> Buffer {
        let (all_lines, groups) = (self.slots() * lines.count, self.slots() * shape.groups(lines));
        let (histograms, steps) = (self.gpu.zeros(all_lines * lines.bins), self.counting_steps(shape));
        let (rows, dim) = (nests(lines).0, self.job.model.dim);
        self.for_chunks(|work, chunk, [described, samples]| {
            if shape.is_nested {
                let groups = all_lines / rows * (chunk.len as usize).div_ceil(THREADS);
                let buffers = [described, samples, page, names, &histograms];
                work.groups(&kernels.rows_enter, groups, THREADS * (dim + shape.tiles()), &buffers);
            } else {
                let buffers = [page, heads, described, samples, names, &histograms];
                work.groups(&kernels.count, groups * chunk.spans as usize, steps, &buffers);
            }
        });
        if shape.is_nested {
            self.work.each(&kernels.rows_stack, all_lines / rows * lines.bins, rows, &[page, &histograms]);
        }
        histograms
    }

    pub(super) fn scan_page(&mut self, lines: &Lines) -> Result<Vec<Scan>> {
        let (gpu, loaded, levels) = (self.gpu, self.load_page(lines), self.job.levels.len());
        let Loaded { shape, kernels, page, heads, names } = &loaded;
        let (groups, tiles, rows) = (self.slots() * shape.groups(lines), shape.tiles(), nests(lines).0);
        let outcomes = gpu.scratch(groups * size_of::<BandOutcome>() / 4);
        let volumes = gpu.zeros(self.slots() * lines.count * tiles * levels);
        let (results, steps) = ([&self.shaders.levels, &outcomes, &volumes], 2 * shape.band * shape.tile);
        if self.is_one_span() {
            let (described, steps) = (gpu.upload(&self.batch.chunks), steps + self.counting_steps(shape));
            let inputs = [page, heads, &described, &self.batch.samples, names];
            self.work.groups(&kernels.whole, groups, steps, &[&inputs[..], &results].concat());
        } else {
            let histograms = self.histograms(lines, &loaded);
            self.work.groups(&kernels.score, groups, steps, &[&[page, heads], &results[..], &[&histograms]].concat());
        }
        let (mut scans, fetched) = (vec![Scan::empty(levels); self.slots()], self.work.fetch(&[&outcomes, &volumes])?);
        let (outcomes, lengths) = (fetched.part::<BandOutcome>(0), fetched.part::<f32>(1));
        // Each workgroup's lines and tile.
        let bands: Vec<_> = (0..lines.count)
            .step_by(rows)
            .flat_map(|nest| {
                (nest..nest + rows).step_by(shape.band).map(move |line| line..(nest + rows).min(line + shape.band))
            })
            .flat_map(|band| (0..tiles).map(move |tile| (band.clone(), tile)))
            .collect();
        for (slot, (scan, outcomes)) in scans.iter_mut().zip(outcomes.chunks(bands.len())).enumerate() {
            for (outcome, (band, tile)) in outcomes.iter().zip(&bands) {
                let &BandOutcome { score, count, cell, fit_count, fit_error } = outcome;
                if score > scan.peak.score {
                    let (line, bin) = (cell as usize / shape.tile, cell as usize % shape.tile);
                    scan.peak = Peak { score, count, line: band.start + line, bin: tile * shape.tile + bin };
                }
                scan.fit.offer(fit_count, fit_error);
                for line in band.clone().filter(|_| score > self.job.levels[0]) {
                    let lengths = &lengths[((slot * lines.count + line) * tiles + tile) * levels..];
                    for (sum, &length) in scan.volumes.iter_mut().zip(lengths) {
                        *sum += lines.volumes[lines.place(slot, line)] * f64::from(length);
                    }
                }
            }
        }
        Ok(scans)
    }

    pub(super) fn count_page(&mut self, lines: &Lines) -> Result<Vec<i32>> {
        let loaded = self.load_page(lines);
        let histograms = self.histograms(lines, &loaded);
        let mut counts = self.work.fetch_as::<i32>(&histograms)?;
        for tile in counts.chunks_mut(lines.bins).flat_map(|line| line.chunks_mut(loaded.shape.tile)) {
            (1..tile.len()).for_each(|bin| tile[bin] += tile[bin - 1]);
        }
        Ok(counts)
    }
}
