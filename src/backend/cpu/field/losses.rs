//! Sums the rows of a loss matrix that each trial draws.

use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::lanes::{Floats, LANES, splat, vectorized};
use crate::math::matrix::Matrix;
use crate::model::{BYTE_RUN, Losses};
use crate::rng::pick_row;
use fearless_simd::prelude::*;
use fearless_simd::u8x32;

/// Columns whose sums are kept in registers.
const WIDTH: usize = 8 * LANES;

/// Part of a row. It starts a cache line, so that no load straddles two.
#[derive(Clone)]
#[repr(align(64))]
struct Packed([f32; WIDTH]);

/// The rows that a trial draws, ascending, each with its multiplicity.
fn drawn_rows(job: &FieldJob, rows: usize, trial: u64) -> Vec<(u32, f32)> {
    let samples = job.source.samples();
    let mut words = vec![0; samples.min(1 << 16)];
    if samples == words.len() && 16 * samples < rows {
        job.key.fill(trial, 0, 0, &mut words);
        words.sort_unstable();
        return words.iter().map(|&word| (pick_row(word, rows) as u32, 1.0)).collect();
    }
    let mut counts = vec![0u32; rows];
    for first in (0..samples).step_by(words.len()) {
        job.key.fill(trial, 0, first, &mut words);
        words.iter().take(samples - first).for_each(|&word| counts[pick_row(word, rows)] += 1);
    }
    let (mut drawn, mut len) = (vec![(0, 0.0); rows.min(samples) + 1], 0);
    for (row, count) in (0..).zip(counts) {
        drawn[len] = (row, count as f32);
        len += usize::from(count > 0);
    }
    drawn.truncate(len);
    drawn
}

/// Z for every trial and candidate.
pub fn discrepancies(job: &FieldJob, losses: &Losses, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    // Bytes are added one sample at a time, so they lose once rows repeat often.
    match losses.bytes().filter(|_| job.source.samples() <= (4 * losses.examples()).min(1 << 20)) {
        Some(bytes) => count_errors(job, bytes, losses.examples(), errors, draws),
        None => sum_losses(job, &losses.matrix, errors, draws),
    }
}

/// For losses of 0 and 1. All the trials pass over one block of rows and candidates while it is in cache.
fn count_errors(
    job: &FieldJob,
    bytes: &[[u8; BYTE_RUN]],
    rows: usize,
    errors: &[f32],
    draws: &[FieldDraw],
) -> Vec<f32> {
    let (samples, per_root, columns) = (job.source.samples(), job.per_root(), errors.len());
    let block_bits = (rows / (samples / 128).max(1)).next_power_of_two().max(512).ilog2();
    let (mut words, blocks) = (vec![0; samples], (rows >> block_bits) + 1);
    // Each trial's rows by block, and where each block starts.
    let by_block = |draw: &FieldDraw| {
        job.key.fill(draw.trial, 0, 0, &mut words);
        words.iter_mut().for_each(|word| *word = pick_row(*word, rows) as u32);
        let (mut starts, mut drawn) = (vec![0; blocks + 2], vec![0; samples]);
        words.iter().for_each(|row| starts[(row >> block_bits) as usize + 2] += 1);
        (1..=blocks).for_each(|block| starts[block + 1] += starts[block]);
        for &row in &words {
            let next = &mut starts[(row >> block_bits) as usize + 1];
            (drawn[*next], *next) = (row, *next + 1);
        }
        (drawn, starts)
    };
    let drawn: Vec<(Vec<u32>, Vec<usize>)> = draws.iter().map(by_block).collect();
    let mut totals = vec![0.0; draws.len() * columns];
    vectorized!(simd => for (first, run) in (0..).step_by(BYTE_RUN).zip(bytes.chunks(rows)) {
        let mut counts = vec![[0u32; BYTE_RUN]; draws.len()];
        for block in 0..blocks {
            for ((drawn, starts), counts) in drawn.iter().zip(&mut counts) {
                for drawn in drawn[starts[block]..starts[block + 1]].chunks(u8::MAX.into()) {
                    add_rows(simd, run, drawn, counts);
                }
            }
        }
        for (counts, totals) in counts.iter().zip(totals.chunks_mut(columns)) {
            for ((total, &count), error) in totals[first..].iter_mut().zip(counts).zip(&errors[first..]) {
                *total = error.mul_add(-(samples as f32), count as i32 as f32) * per_root;
            }
        }
    });
    totals
}

/// Adds at most 255 rows.
#[inline(always)]
fn add_rows<S: Simd>(simd: S, run: &[[u8; BYTE_RUN]], drawn: &[u32], counts: &mut [u32; BYTE_RUN]) {
    let mut sums = [u8x32::splat(simd, 0); BYTE_RUN / 32];
    for &row in drawn {
        for (sum, losses) in sums.iter_mut().zip(run[row as usize].as_chunks::<32>().0) {
            *sum += u8x32::load_array(simd, *losses);
        }
    }
    for (counts, sums) in counts.as_chunks_mut::<32>().0.iter_mut().zip(sums) {
        counts.iter_mut().zip(sums.to_array()).for_each(|(count, sum)| *count += u32::from(sum));
    }
}

/// For any losses. All the trials pass over one block of the matrix while it is in cache.
fn sum_losses(job: &FieldJob, matrix: &Matrix, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    let (rows, columns) = (matrix.rows(), matrix.columns);
    let drawn: Vec<Vec<(u32, f32)>> = draws.iter().map(|draw| drawn_rows(job, rows, draw.trial)).collect();
    let mut left: Vec<&[(u32, f32)]> = drawn.iter().map(Vec::as_slice).collect();
    let block = (48 * rows / job.source.samples()).clamp(96, 1024);
    // A wide matrix is packed several strips at a time, since memory is slow to give up short, scattered pieces.
    let strips = if columns > 4096 { 1024 / block } else { 1 };
    let (mut totals, mut packed) = (vec![0.0; draws.len() * columns], vec![Packed([0.0; WIDTH]); strips * block]);
    for first_row in (0..rows).step_by(block) {
        let mut parts = Vec::new();
        for left in &mut left {
            let (part, rest) =
                left.split_at(left.iter().take_while(|entry| (entry.0 as usize) < first_row + block).count());
            parts.push((part, part.iter().map(|entry| entry.1).sum::<f32>()));
            *left = rest;
        }
        let mut used = vec![false; block];
        parts.iter().flat_map(|part| part.0).for_each(|entry| used[entry.0 as usize - first_row] = true);
        let used: Vec<usize> = (0..block).filter(|&row| used[row]).collect();
        vectorized!(simd => for panel in (0..columns).step_by(strips * WIDTH) {
            let width = (strips * WIDTH).min(columns - panel);
            for &row in &used {
                let (whole, rest) = matrix.values[(first_row + row) * columns + panel..][..width].as_chunks();
                (0..).zip(whole).for_each(#[inline(always)] |(strip, part)| packed[strip * block + row] = Packed(*part));
                if !rest.is_empty() {
                    packed[whole.len() * block + row].0[..rest.len()].copy_from_slice(rest);
                }
            }
            for (first, packed) in (panel..columns).step_by(WIDTH).zip(packed.chunks(block)) {
                for (&(part, samples), totals) in parts.iter().zip(totals.chunks_mut(columns)) {
                    let sums = weighted_sum(simd, packed, first_row, part);
                    for ((total, sum), error) in totals[first..].iter_mut().zip(sums.as_flattened()).zip(&errors[first..]) {
                        *total += sum - samples * error;
                    }
                }
            }
        });
    }
    let per_root = job.per_root();
    totals.iter_mut().for_each(|total| *total *= per_root);
    totals
}

#[inline(always)]
fn weighted_sum<S: Simd>(
    simd: S,
    packed: &[Packed],
    first_row: usize,
    drawn: &[(u32, f32)],
) -> [[f32; LANES]; WIDTH / LANES] {
    let mut sums = [splat(simd, 0.0); WIDTH / LANES];
    for &(row, multiplicity) in drawn {
        for (sum, losses) in sums.iter_mut().zip(packed[row as usize - first_row].0.as_chunks::<LANES>().0) {
            *sum = Floats::load_array(simd, *losses).mul_add(multiplicity, *sum);
        }
    }
    sums.map(
        #[inline(always)]
        |sum| sum.to_array(),
    )
}
