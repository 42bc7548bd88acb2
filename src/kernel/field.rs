//! The kernels of real-valued fields: fill Z on a mesh from a source and some linear stages, then reduce it.

use super::shader_struct;
use crate::error::Result;
use crate::math::matrix::Matrix;
use crate::model::{Losses, Net, Sloped};
use crate::question::Sides;
use crate::rng::Key;
use std::sync::Arc;

/// What a trial's first array is made of.
#[derive(Clone, Debug)]
pub enum Source {
    /// Z at each row of `weights`, whose true errors are `errors`, on a training set of `samples`.
    Net {
        net: Arc<Net>,
        samples: usize,
        weights: Matrix,
        errors: Vec<f32>,
        /// If `weights` is every combination of the values on one axis, their number. Else 0.
        side: usize,
    },
    /// Z for each candidate, on `samples` rows drawn with replacement.
    Losses { losses: Arc<Losses>, samples: usize, errors: Vec<f32> },
    /// Independent standard normal numbers.
    Normals(usize),
}

impl Source {
    pub fn len(&self) -> usize {
        match self {
            Self::Net { errors, .. } | Self::Losses { errors, .. } => errors.len(),
            Self::Normals(count) => *count,
        }
    }

    pub fn samples(&self) -> usize {
        match self {
            Self::Net { samples, .. } | Self::Losses { samples, .. } => *samples,
            Self::Normals(_) => 0,
        }
    }

    /// The most samples held at once. A larger training set is drawn again for each pass.
    pub fn chunk(&self) -> usize {
        let columns = if let Self::Net { net, .. } = self { net.shape.inputs + 1 } else { 1 };
        ((1 << 22) / columns).next_multiple_of(1024)
    }
}

/// A linear map along the middle axis of an array of shape `[outer, len, inner]`.
#[derive(Clone, Debug)]
pub enum Stage {
    /// Multiplies by a matrix. If `matrix` is a stack of `blocks`, the outer indices take them in turn.
    Multiply { matrix: Matrix, blocks: usize, inner: usize },
    /// Running sums, times `gain`.
    Accumulate { len: usize, inner: usize, gain: f32 },
    /// Takes `errors` times the value at `whole` off every cell, which ties a Brownian sheet down.
    Pin { whole: usize },
}

impl Stage {
    pub fn multiply(matrix: Matrix, inner: usize) -> Self {
        Self::Multiply { matrix, blocks: 1, inner }
    }

    /// The size of the output, for an input of this size.
    pub fn output_len(&self, input_len: usize) -> usize {
        match self {
            Self::Multiply { matrix, blocks, .. } => input_len / matrix.columns * (matrix.rows() / blocks),
            Self::Accumulate { .. } | Self::Pin { .. } => input_len,
        }
    }
}

/// How the cells of a field are scored: (±Z + `lift`) · `inverse`. A cell whose `inverse` is 0 is left out.
#[derive(Clone, Debug)]
pub struct View {
    pub inverse: Vec<f32>,
    pub lift: Vec<f32>,
}

/// What stays the same over the trials of a case.
#[derive(Clone, Debug)]
pub struct FieldJob {
    pub key: Key,
    pub source: Source,
    pub stages: Vec<Stage>,
    /// Whether draws carry numbers from the host.
    pub given: bool,
    pub sides: Sides,
    /// Ascending.
    pub levels: Vec<f32>,
    pub views: Vec<View>,
    /// By cell. Volumes are in a unit that keeps them within single precision.
    pub errors: Vec<f32>,
    pub volumes: Vec<f32>,
}

impl FieldJob {
    pub fn cells(&self) -> usize {
        self.errors.len()
    }

    /// Cells are reduced in runs of this many.
    pub fn tile(&self) -> usize {
        (self.cells() / 512).next_power_of_two().clamp(16, 2048)
    }

    /// The size of the array before each stage and after the last.
    pub fn lens(&self) -> Vec<usize> {
        let mut lens = vec![self.source.len()];
        self.stages.iter().for_each(|stage| lens.push(stage.output_len(lens[lens.len() - 1])));
        lens
    }

    /// Two signs such that a cell's excess is the larger of Z times each.
    pub fn signs(&self) -> [f32; 2] {
        let signs = self.sides.signs();
        [signs[0] as f32, signs[signs.len() - 1] as f32]
    }

    /// 1/√n, which turns Z into a difference of errors. It is 0 in the Gaussian limit.
    pub fn per_root(&self) -> f32 {
        if self.source.samples() == 0 { 0.0 } else { (self.source.samples() as f64).sqrt().recip() as f32 }
    }

    /// The coefficients that take the source's values to one cell's.
    pub fn coefficients(&self, cell: usize) -> Vec<f32> {
        let mut after = vec![0.0; self.cells()];
        after[cell] = 1.0;
        for (stage, len) in self.stages.iter().zip(self.lens()).rev() {
            match stage {
                Stage::Pin { whole } => after[*whole] -= self.errors[cell],
                Stage::Accumulate { len, inner, gain } => {
                    for block in after.chunks_mut(len * inner) {
                        (0..(len - 1) * inner).rev().for_each(|index| block[index] += block[index + inner]);
                        block.iter_mut().for_each(|value| *value *= gain);
                    }
                }
                Stage::Multiply { matrix, blocks, inner } => {
                    let (mut before, rows) = (vec![0.0; len], matrix.rows() / blocks);
                    for (index, &value) in after.iter().enumerate().filter(|cell| *cell.1 != 0.0) {
                        let (outer, row) = (index / inner / rows, index / inner % rows);
                        let targets =
                            before[outer * matrix.columns * inner + index % inner..].iter_mut().step_by(*inner);
                        targets
                            .zip(matrix.row(outer % blocks * rows + row))
                            .for_each(|(target, entry)| *target += value * entry);
                    }
                    after = before;
                }
            }
        }
        after
    }
}

/// One trial.
#[derive(Clone, Debug)]
pub struct FieldDraw {
    pub trial: u64,
    /// If the job takes them: a net's whole training set, input by input and then the labels, or the normals' means.
    pub given: Vec<f32>,
}

shader_struct! {
    /// The best cells of one run of cells.
    TileOutcome {
        score: f32,
        cell: u32,
        /// The least training error, its cell and Z there.
        fit: f32,
        fit_cell: u32,
        fit_value: f32,
    }
}

/// A batch's fields, reduced.
pub struct Reduced {
    /// By slot and tile.
    pub tiles: Vec<TileOutcome>,
    /// By slot, tile and level.
    pub volumes: Vec<f32>,
}

/// Asks for the sum of a trial's losses at one weight, and its gradient.
pub struct Probe {
    pub slot: usize,
    pub weight: Vec<f32>,
}

/// A back end's workspace for one batch of trials at a time.
pub trait FieldKernel {
    /// The most trials in a batch.
    fn capacity(&self) -> usize;

    fn fill(&mut self, draws: &[FieldDraw]) -> Result<()>;

    fn reduce(&mut self, view: usize) -> Result<Reduced>;

    /// Z at these cells, by slot.
    fn gather(&mut self, cells: &[u32]) -> Result<Vec<f32>>;

    fn probe(&mut self, probes: &[Probe]) -> Result<Vec<Sloped>>;
}
