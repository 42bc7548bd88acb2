//! A classifier's weights as pages of lines: a fixed grid, or lines that each trial shifts at random.

use crate::kernel::classifier::{LineHead, Lines, PageSize, Pattern};
use crate::math::quadrature::Scatter;
use crate::math::{ln_sphere_area, unravel};
use crate::model::{Classifier, Mesh};
use crate::rng::{HostLane, Key};
use rand::RngExt;
use std::borrow::Cow;
use std::f64::consts::PI;
use std::ops::Range;

const PAGE_CELLS: usize = 1 << 23;
/// With more lines than this, pages are made afresh for each batch.
const MOST_KEPT_LINES: usize = 1 << 20;

fn no_lines(count: usize, fixed: bool, bins: usize, steps: usize) -> Lines {
    Lines {
        count,
        fixed,
        names: Vec::new(),
        heads: Vec::new(),
        volumes: Vec::new(),
        bins,
        steps: steps as f32,
        pattern: Pattern::Unrelated,
    }
}

fn push(lines: &mut Lines, model: &Classifier, name: &[f64], first: f32, section: f64) {
    let (offset, slope) = model.error_along(name);
    lines.names.extend(name.iter().map(|&value| value as f32));
    lines.heads.push(LineHead { offset: offset as f32, slope: slope as f32, first });
    lines.volumes.push(section / f64::from(lines.steps));
}

/// The volume of one of `count` meridians that share a sphere, or half of one, per unit of t.
fn meridian_section(model: &Classifier, count: usize, folded: bool) -> f64 {
    ln_sphere_area(model.dim - 1).exp() * PI / (count * if folded { 2 } else { 1 }) as f64
}

/// A mesh as lines. If it is folded, only half of a sphere's meridians are taken.
pub struct Grid {
    pub mesh: Mesh,
    pub lines: usize,
    pub bins: usize,
    model: Classifier,
    section: f64,
    kept: Vec<Lines>,
}

impl Grid {
    pub fn new(model: Classifier, mesh: Mesh, folded: bool) -> Self {
        let bins = mesh.shape().pop().unwrap_or(1);
        let lines = mesh.cells() / bins / if folded { 2 } else { 1 };
        let section = if model.is_perceptron() { meridian_section(&model, lines, folded) } else { 1.0 };
        let mut grid = Self { mesh, lines, bins, model, section, kept: Vec::new() };
        if lines <= MOST_KEPT_LINES {
            grid.kept = grid.spans().map(|span| grid.page(span)).collect();
        }
        grid
    }

    fn is_nested(&self) -> bool {
        !self.model.is_perceptron() && self.model.dim > 1
    }

    /// The lines of each page: whole groups of nested lines, or part of one.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        let (group, most) = (if self.is_nested() { self.bins } else { 1 }, (PAGE_CELLS / self.bins).clamp(1, 1 << 15));
        let (stride, lines) = ((most / group).max(1) * group, self.lines);
        (0..lines).step_by(stride).flat_map(move |first| {
            let end = lines.min(first + stride);
            (first..end).step_by(most).map(move |first| first..end.min(first + most))
        })
    }

    /// The largest page.
    pub fn page_size(&self) -> PageSize {
        PageSize { lines: self.spans().next().map_or(0, |span| span.len()), bins: self.bins }
    }

    /// Each page with the number of its first line.
    pub fn pages(&self) -> impl Iterator<Item = (usize, Cow<'_, Lines>)> {
        self.spans().enumerate().map(|(index, span)| {
            (span.start, self.kept.get(index).map_or_else(|| Cow::Owned(self.page(span)), Cow::Borrowed))
        })
    }

    pub fn name(&self, line: usize) -> Vec<f64> {
        if self.model.is_perceptron() {
            return self.mesh.direction(line);
        }
        unravel(line, &vec![self.bins; self.model.line_len()]).into_iter().map(|j| self.t(j)).collect()
    }

    pub fn t(&self, bin: usize) -> f64 {
        bin as f64 / (self.bins - 1) as f64
    }

    /// The true error at every point, line by line.
    pub fn errors(&self) -> Vec<f64> {
        let along =
            |(offset, slope): (f64, f64)| (0..self.bins).map(move |bin| (offset + slope * self.t(bin)).max(0.0));
        (0..self.lines).flat_map(|line| along(self.model.error_along(&self.name(line)))).collect()
    }

    fn page(&self, span: Range<usize>) -> Lines {
        let mut lines = no_lines(span.len(), true, self.bins, self.bins - 1);
        if self.is_nested() {
            lines.pattern = Pattern::Nested { rows: span.len().min(self.bins), first_row: span.start % self.bins };
        } else if let Mesh::Meridians { dim: 2, half, .. } = self.mesh {
            lines.pattern = Pattern::Fan { turn: (PI / half as f64) as f32 };
        }
        for name in span.map(|line| self.name(line)) {
            let length = |edge: &f64| self.t(1) * if edge.fract() == 0.0 { 0.5 } else { 1.0 };
            let section = if self.model.is_perceptron() { self.section } else { name.iter().map(length).product() };
            push(&mut lines, &self.model, &name, 0.0, section);
        }
        lines
    }
}

/// Lines for measuring volumes in the continuum. A random shift makes their mean exact, however few they are.
pub struct ShiftedLines {
    model: Classifier,
    pub count: usize,
    pub bins: usize,
    /// Meridians, or points of the unit cube that name boxes' lines.
    seeds: Vec<Vec<f64>>,
    section: f64,
}

impl ShiftedLines {
    pub fn new(model: Classifier, count: usize, bins: usize, folded: bool) -> Self {
        let count = if model.free_weights() == 1 {
            1 + usize::from(model.is_perceptron() && !folded)
        } else {
            count.next_multiple_of(2)
        };
        let (mesh, scatter) = (
            Mesh::meridians(model.dim, if folded { count } else { count.div_ceil(2) }, bins),
            Scatter::new(model.line_len()),
        );
        let seed = |line: usize| match model.line_len() {
            _ if model.is_perceptron() => mesh.direction(line),
            1 => vec![line as f64 / count as f64],
            _ => scatter.uniform(line),
        };
        let section = if model.is_perceptron() { meridian_section(&model, count, folded) } else { 1.0 / count as f64 };
        Self { model, count, bins, seeds: (0..count).map(seed).collect(), section }
    }

    /// Lines that start from t = 0, for all trials alike.
    pub fn unshifted(&self) -> Lines {
        let mut lines = no_lines(self.count, true, self.bins + 1, self.bins);
        self.add(&mut lines, 0.0, &vec![0.0; self.model.line_len()]);
        lines
    }

    pub fn for_trials(&self, key: &Key, trials: &[u64]) -> Lines {
        let mut lines = no_lines(self.count, false, self.bins, self.bins);
        for &trial in trials {
            let mut rng = key.host(trial, HostLane::Jitter);
            let first = rng.random();
            self.add(&mut lines, first, &(0..self.model.line_len()).map(|_| rng.random()).collect::<Vec<f64>>());
        }
        lines
    }

    fn add(&self, lines: &mut Lines, first: f32, shift: &[f64]) {
        let (model, mut name) = (&self.model, shift.to_vec());
        for seed in &self.seeds {
            if model.is_perceptron() {
                push(lines, model, seed, first, self.section);
                continue;
            }
            name.iter_mut().zip(seed.iter().zip(shift)).for_each(|(u, (seed, shift))| *u = (seed + shift).fract());
            let section = self.section * model.favour_long_sides(&mut name, model.dim - 1);
            push(lines, model, &name, first, section);
        }
    }
}

/// How far a rough field's supremum near `w` is expected to lie above its value on a mesh.
///
/// Along each axis Z is a Brownian motion, whose maximum a grid misses by 0.5826 steps' standard deviations
/// (Siegmund). That is exact to first order for boxes and circles, and a guide on spheres.
pub fn lift(model: &Classifier, w: &[f64], step: f64, meridians: usize) -> f64 {
    const OVERSHOOT: f64 = 0.582_597;
    let deviations = if model.is_perceptron() {
        let others = (model.dim - 1) as f64;
        let apart = ((ln_sphere_area(model.dim - 1) - (meridians as f64).ln()) / others.max(1.0)).exp();
        step.sqrt() + others * (apart * crate::math::norm(&w[1..]) / PI).sqrt()
    } else {
        let section = |moving: usize| {
            (0..model.dim).filter(|&axis| axis != moving).map(|axis| model.side(w, axis)).product::<f64>()
        };
        // An edge that rests on the side of the cube has nowhere further to go.
        let free = |edge: usize| if w[edge].fract() == 0.0 { 0.5 } else { 1.0 };
        (0..w.len()).map(|edge| free(edge) * (step * section(edge % model.dim)).sqrt()).sum()
    };
    OVERSHOOT * deviations
}
