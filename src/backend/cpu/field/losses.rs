//! Sums the rows of a loss matrix that each trial draws.

use crate::backend::cpu::count_rows;
use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::lanes::{Floats, LANES, prefetch, splat, vectorized};
use crate::math::matrix::Matrix;
use crate::rng::pick_row;
use fearless_simd::prelude::*;

/// Columns whose sums are kept in registers.
const WIDTH: usize = 8 * LANES;
const MOST_BLOCK: usize = 1024;

/// Part of a row. It starts a cache line, so that no load straddles two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip([f32; WIDTH]);

/// What a batch draws from one block of rows.
#[derive(Clone, Default)]
struct Block {
    /// Rows, counted from the block's first, with their multiplicities: one trial's, then the next's.
    drawn: Vec<(u32, f32)>,
    /// Where each trial's end.
    ends: Vec<usize>,
}

fn drawn_blocks(job: &FieldJob, rows: usize, block_rows: usize, draws: &[FieldDraw]) -> Vec<Block> {
    let (samples, mut blocks) = (job.source.samples(), vec![Block::default(); rows.div_ceil(block_rows)]);
    let expected = draws.len() * block_rows * samples.min(rows) / rows;
    blocks.iter_mut().for_each(|block| block.drawn.reserve(expected));
    let mut counts = vec![0; if 16 * samples < rows { samples } else { rows }];
    for draw in draws {
        if counts.len() < rows {
            // Too few samples to pay for a pass over all the rows.
            job.key.fill(draw.trial, 0, 0, &mut counts);
            for row in counts.iter().map(|&word| pick_row(word, rows) as u32) {
                blocks[(row / block_rows as u32) as usize].drawn.push((row % block_rows as u32, 1.0));
            }
        } else {
            count_rows(&job.key, draw.trial, samples, &mut counts);
            let mut drawn = [(0, 0.0); MOST_BLOCK];
            for (block, counts) in blocks.iter_mut().zip(counts.chunks(block_rows)) {
                let mut len = 0;
                for (row, &count) in (0..).zip(counts) {
                    drawn[len % MOST_BLOCK] = (row, count as i32 as f32);
                    len += usize::from(count > 0);
                }
                block.drawn.extend(&drawn[..len]);
            }
        }
        blocks.iter_mut().for_each(|block| block.ends.push(block.drawn.len()));
    }
    blocks
}

/// Z for every trial and candidate. All the trials pass over one strip of one block while it is in cache.
pub fn discrepancies(job: &FieldJob, matrix: &Matrix, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    let (rows, columns) = (matrix.rows(), matrix.columns);
    let block_rows = (48 * rows / job.source.samples()).clamp(96, MOST_BLOCK);
    let mut totals = vec![Strip([0.0; WIDTH]); columns.div_ceil(WIDTH) * draws.len()];
    let mut packed = vec![Strip([0.0; WIDTH]); MOST_BLOCK];
    let blocks = drawn_blocks(job, rows, block_rows, draws);
    for (block, values) in blocks.iter().zip(matrix.values.chunks(block_rows * columns)) {
        let mut is_used = [false; MOST_BLOCK];
        block.drawn.iter().take(4 * block_rows).for_each(|entry| is_used[entry.0 as usize] = true);
        let used: Vec<usize> =
            (0..values.len() / columns).filter(|&row| is_used[row] || block.drawn.len() > 4 * block_rows).collect();
        vectorized!(simd => for (first, totals) in (0..).step_by(WIDTH).zip(totals.chunks_mut(draws.len())) {
            let errors = &errors[first..columns.min(first + WIDTH)];
            for &row in &used {
                centre(&values[row * columns + first..], errors, &mut packed[row]);
            }
            // Memory is slow to give up short, scattered pieces, so each trial asks for some of the next strip.
            let (mut start, mut coming) = (0, used.chunks(used.len().div_ceil(draws.len()).max(1)));
            for (&end, total) in block.ends.iter().zip(totals) {
                for row in coming.next().unwrap_or_default() {
                    (WIDTH..=2 * WIDTH).step_by(16).for_each(|ahead| prefetch(values, row * columns + first + ahead));
                }
                add_rows(simd, &packed[..MOST_BLOCK], &block.drawn[start..end], total);
                start = end;
            }
        });
    }
    let (per_root, mut field) = (job.per_root(), vec![0.0; draws.len() * columns]);
    for (slot, field) in field.chunks_mut(columns).enumerate() {
        for (field, total) in field.chunks_mut(WIDTH).zip(totals[slot..].iter().step_by(draws.len())) {
            field.iter_mut().zip(&total.0).for_each(|(z, total)| *z = total * per_root);
        }
    }
    field
}

#[inline(always)]
fn centre(losses: &[f32], errors: &[f32], strip: &mut Strip) {
    match (losses.first_chunk::<WIDTH>(), errors.first_chunk::<WIDTH>()) {
        (Some(losses), Some(errors)) => {
            strip.0 = std::array::from_fn(
                #[inline(always)]
                |column| losses[column] - errors[column],
            )
        }
        _ => strip.0.iter_mut().zip(losses).zip(errors).for_each(|((excess, loss), error)| *excess = loss - error),
    }
}

#[inline(always)]
fn add_rows<S: Simd>(simd: S, packed: &[Strip], drawn: &[(u32, f32)], total: &mut Strip) {
    let mut sums = [splat(simd, 0.0); WIDTH / LANES];
    for &(row, multiplicity) in drawn {
        for (sum, losses) in sums.iter_mut().zip(packed[row as usize % MOST_BLOCK].0.as_chunks::<LANES>().0) {
            *sum = Floats::load_array(simd, *losses).mul_add(multiplicity, *sum);
        }
    }
    for (total, sum) in total.0.as_chunks_mut::<LANES>().0.iter_mut().zip(sums) {
        *total = (Floats::load_array(simd, *total) + sum).to_array();
    }
}
