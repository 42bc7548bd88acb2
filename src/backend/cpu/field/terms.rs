//! Writes each trial's sum over the rows of a loss matrix as a short list of terms.
//!
//! A term is a multiple of an entry of a table. In a small training set, the entries are the rows that it draws. In a
//! large one they are the sums and differences of three rows, which at n = rows takes 0.38 terms a row, not 0.63.

use crate::backend::cpu::count_rows;
use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::lanes::{Ints, LANES, ramp, vectorized};
use crate::rng::pick_row;
use fearless_simd::prelude::*;

pub const MOST_ENTRIES: usize = 1024;

/// An entry's number, and its multiplier.
pub type Term = (u32, f32);

/// What the table of one block of rows holds.
#[derive(Clone, Copy)]
pub enum Entries {
    /// This many rows.
    Rows(usize),
    /// Entry (a + 3b + 9c) · [`LANES`] + j is a, b and c times rows j, j + [`LANES`] and j + 2 · [`LANES`], for signs or
    /// zeros a, b and c. A row counts by how much more often than `usual` it is drawn, since centred rows sum to 0.
    Triples { usual: i32 },
}

impl Entries {
    pub fn of(samples: usize, rows: usize) -> Self {
        match (samples + rows / 4) / rows {
            0 => Self::Rows((48 * rows / samples).clamp(96, MOST_ENTRIES)),
            usual => Self::Triples { usual: usual as i32 },
        }
    }

    pub fn block_rows(self) -> usize {
        if let Self::Rows(rows) = self { rows } else { 3 * LANES }
    }
}

/// What a batch draws from one block of rows.
pub struct Block {
    /// One trial's, then the next's.
    pub terms: Vec<Term>,
    /// Where each trial's end.
    pub ends: Vec<u32>,
}

impl Block {
    /// Adds a trial's terms. Those that add nothing are dropped without a branch, which would be mispredicted.
    #[inline(always)]
    fn add(&mut self, terms: impl ExactSizeIterator<Item = (u32, i32)>) {
        let mut len = self.terms.len();
        self.terms.resize(len + terms.len(), (0, 0.0));
        let places = &mut self.terms[..];
        for (entry, multiplier) in terms {
            places[len] = (entry, multiplier as f32);
            len += usize::from(multiplier != 0);
        }
        self.terms.truncate(len);
        self.ends.push(len as u32);
    }
}

/// Cuts each three excesses into layers, at the size of each, so that within a layer they differ in sign alone.
/// Returns the layers' entries and multipliers.
#[inline(always)]
fn layers<S: Simd>(simd: S, counts: &[u32], usual: i32) -> [[[i32; LANES]; 3]; 2] {
    let counts: &[[i32; LANES]] = bytemuck::cast_slice(counts);
    let (a, b, c) = (
        Ints::load_array(simd, counts[0]) - usual,
        Ints::load_array(simd, counts[1]) - usual,
        Ints::load_array(simd, counts[2]) - usual,
    );
    let (x, y, z) = (a.max(-a), b.max(-b), c.max(-c));
    let cuts = [Ints::splat(simd, 0), x.min(y).min(z), x.min(y).max(x.max(y).min(z)), x.max(y).max(z)];
    let [mut entries, mut multipliers] = [[[0; LANES]; 3]; 2];
    for layer in 0..3 {
        let (floor, thickness, mut signs) = (cuts[layer], cuts[layer + 1] - cuts[layer], Ints::splat(simd, 0));
        for excess in [c, b, a] {
            signs = signs * 3 + (excess - excess.max(-floor).min(floor)).max(-1).min(1);
        }
        entries[layer] = (signs.max(-signs) * LANES as i32 + ramp(simd).to_int::<Ints<S>>()).to_array();
        multipliers[layer] = signs.simd_lt(0).select(-thickness, thickness).to_array();
    }
    [entries, multipliers]
}

pub fn blocks(job: &FieldJob, rows: usize, entries: Entries, draws: &[FieldDraw]) -> Vec<Block> {
    let (samples, block_rows) = (job.source.samples(), entries.block_rows());
    let (usual, most) = if let Entries::Triples { usual } = entries { (usual, rows / 2) } else { (0, rows) };
    let expected = draws.len() * block_rows * samples.min(most) / rows + block_rows;
    let empty = |_| Block { terms: Vec::with_capacity(expected), ends: Vec::with_capacity(draws.len()) };
    let mut blocks: Vec<Block> = (0..rows.div_ceil(block_rows)).map(empty).collect();
    // Too few samples to pay for a pass over all the rows.
    if 16 * samples < rows {
        let mut words = vec![0; samples];
        for draw in draws {
            job.key.fill(draw.trial, 0, 0, &mut words);
            for row in words.iter().map(|&word| pick_row(word, rows) as u32) {
                blocks[(row / block_rows as u32) as usize].terms.push((row % block_rows as u32, 1.0));
            }
            blocks.iter_mut().for_each(|block| block.ends.push(block.terms.len() as u32));
        }
        return blocks;
    }
    // A block takes a few trials at a time, since memory is slow to take short, scattered pieces.
    let padded = blocks.len() * block_rows;
    let together = ((1 << 20) / padded).clamp(1, 8);
    let mut counts = vec![usual as u32; together.min(draws.len()) * padded];
    for draws in draws.chunks(together) {
        for (draw, counts) in draws.iter().zip(counts.chunks_mut(padded)) {
            count_rows(&job.key, draw.trial, samples, &mut counts[..rows]);
        }
        vectorized!(simd => for (first, block) in (0..).step_by(block_rows).zip(&mut blocks) {
            for counts in (0..draws.len()).map(|slot| &counts[slot * padded + first..][..block_rows]) {
                if let Entries::Triples { .. } = entries {
                    let [entries, multipliers] = layers(simd, counts, usual);
                    let terms = entries.as_flattened().iter().zip(multipliers.as_flattened());
                    block.add(terms.map(|(&entry, &multiplier)| (entry as u32, multiplier)));
                } else {
                    block.add(counts.iter().enumerate().map(|(row, &count)| (row as u32, count as i32)));
                }
            }
        });
    }
    blocks
}
