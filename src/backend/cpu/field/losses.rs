//! Sums the rows of a loss matrix that each trial draws.

use super::terms::{self, Block, Entries, MOST_ENTRIES, Term};
use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::lanes::{LANES, prefetch, vectorized};
use crate::math::matrix::Matrix;
use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// Columns whose sums are kept in registers.
const WIDTH: usize = 64;
/// Rows that are taken before going on to the next columns, so that the trials' totals and terms stay in cache.
const BAND_ROWS: usize = 192;

/// Part of a row. It starts a cache line, so that no load straddles two.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip([f32; WIDTH]);

/// Z for every trial and candidate. All the trials pass over one strip of one block while it is in cache.
pub fn discrepancies(job: &FieldJob, matrix: &Matrix, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    let (rows, columns) = (matrix.rows(), matrix.columns);
    let entries = Entries::of(job.source.samples(), rows);
    let (blocks, block_rows) = (terms::blocks(job, rows, entries, draws), entries.block_rows());
    let mut totals = vec![Strip([0.0; WIDTH]); columns.div_ceil(WIDTH) * draws.len()];
    let (mut table, band) = (vec![Strip([0.0; WIDTH]); MOST_ENTRIES], (BAND_ROWS / block_rows).max(1));
    for (blocks, values) in blocks.chunks(band).zip(matrix.values.chunks(band * block_rows * columns)) {
        let blocks: Vec<_> = (blocks.iter().zip(values.chunks(block_rows * columns)))
            .map(|(block, values)| (block, values, used_rows(entries, block, values.len() / columns)))
            .collect();
        vectorized!(simd => for (first, totals) in (0..).step_by(WIDTH).zip(totals.chunks_mut(draws.len())) {
            let errors = &errors[first..columns.min(first + WIDTH)];
            for (block, values, used) in &blocks {
                for &(row, entry) in used {
                    centre(&values[row * columns + first..], errors, &mut table[entry]);
                }
                if let Entries::Triples { .. } = entries {
                    combine(simd, &mut table);
                }
                // Memory is slow to give up short, scattered pieces, so each trial asks for some of the next strip.
                let mut coming = used.chunks(used.len().div_ceil(draws.len()).max(1));
                let (table, mut terms, mut start) = (&table[..MOST_ENTRIES], &block.terms[..], 0);
                for (&end, total) in block.ends.iter().zip(&mut *totals) {
                    for (row, _) in coming.next().unwrap_or_default() {
                        (WIDTH..=2 * WIDTH).step_by(16).for_each(|ahead| prefetch(values, row * columns + first + ahead));
                    }
                    let (own, later) = terms.split_at((end - start) as usize);
                    add_terms(simd, table, own, total);
                    (terms, start) = (later, end);
                }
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

/// The rows of a block that its terms may need, each with its entry.
fn used_rows(entries: Entries, block: &Block, rows: usize) -> Vec<(usize, usize)> {
    if let Entries::Triples { .. } = entries {
        return (0..rows).map(|row| (row, [1, 3, 9][row / LANES] * LANES + row % LANES)).collect();
    }
    let mut is_used = [block.terms.len() > 4 * rows; MOST_ENTRIES];
    block.terms.iter().take(4 * rows).for_each(|term| is_used[term.0 as usize] = true);
    (0..rows).filter(|&row| is_used[row]).map(|row| (row, row)).collect()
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

/// Fills in the sums and differences of each three rows.
#[inline(always)]
fn combine<S: Simd>(simd: S, table: &mut [Strip]) {
    let table = &mut table.as_chunks_mut::<LANES>().0[..14];
    for (triple, first) in (0..LANES * WIDTH).step_by(16).map(|place| (place / WIDTH, place % WIDTH)) {
        for (row, earlier) in [(3, 1), (9, 1), (9, 2), (9, 3), (9, 4)] {
            let own = f32x16::from_slice(simd, &table[row][triple].0[first..][..16]);
            let other = f32x16::from_slice(simd, &table[earlier][triple].0[first..][..16]);
            (own + other).store_slice(&mut table[row + earlier][triple].0[first..][..16]);
            (own - other).store_slice(&mut table[row - earlier][triple].0[first..][..16]);
        }
    }
}

#[inline(always)]
fn add_terms<S: Simd>(simd: S, table: &[Strip], terms: &[Term], total: &mut Strip) {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH / 16];
    for &(entry, multiplier) in terms {
        for (sum, losses) in sums.iter_mut().zip(table[entry as usize % MOST_ENTRIES].0.as_chunks::<16>().0) {
            *sum = f32x16::load_array(simd, *losses).mul_add(multiplier, *sum);
        }
    }
    for (total, sum) in total.0.as_chunks_mut::<16>().0.iter_mut().zip(sums) {
        *total = (f32x16::load_array(simd, *total) + sum).to_array();
    }
}
