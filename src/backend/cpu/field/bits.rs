//! Counts the errors in the rows that each trial draws from a matrix of zeros and ones.
//!
//! A count is kept as *planes*, one for each of its binary digits, so that a logical operation adds 512 columns.

use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::bits::{RUN_COLUMNS, RUN_WORDS, Run};
use crate::math::lanes::vectorized;
use crate::rng::pick_row;
use fearless_simd::prelude::*;
use fearless_simd::u32x16;

/// Z for every trial and candidate. All the trials pass over one run of candidates while it is in cache.
pub fn discrepancies(job: &FieldJob, runs: &[Run], rows: usize, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    let (samples, per_root, columns) = (job.source.samples(), job.per_root(), errors.len());
    let stride = samples.next_multiple_of(16);
    let (mut drawn, mut totals) = (vec![rows as u32; draws.len() * stride], vec![0.0; draws.len() * columns]);
    for (draw, drawn) in draws.iter().zip(drawn.chunks_mut(stride)) {
        job.key.fill(draw.trial, 0, 0, &mut drawn[..samples]);
        vectorized!(_simd => drawn[..samples].iter_mut().for_each(|word| *word = pick_row(*word, rows) as u32));
    }
    let mut planes = vec![Run::default(); (samples.ilog2() as usize + 1).max(8)];
    vectorized!(simd => for (first, run) in (0..).step_by(RUN_COLUMNS).zip(runs.chunks(rows + 1)) {
        for (drawn, totals) in drawn.chunks(stride).zip(totals.chunks_mut(columns)) {
            count(simd, run, drawn, &mut planes);
            for (bit, (totals, errors)) in
                (0..32).zip(totals[first..].chunks_mut(RUN_WORDS).zip(errors[first..].chunks(RUN_WORDS)))
            {
                let mut counts = u32x16::splat(simd, 0);
                for plane in planes.iter().rev() {
                    counts = counts + counts + ((u32x16::load_array(simd, plane.0) >> bit) & 1);
                }
                for ((total, count), error) in totals.iter_mut().zip(counts.to_array()).zip(errors) {
                    *total = error.mul_add(-(samples as f32), count as i32 as f32) * per_root;
                }
            }
        }
    });
    totals
}

/// The planes of the sum of the drawn rows, whose number is a multiple of 16.
#[inline(always)]
fn count<S: Simd>(simd: S, run: &[Run], drawn: &[u32], planes: &mut [Run]) {
    let zero = u32x16::splat(simd, 0);
    let (mut low, mut middle) = ([zero; 4], [zero; 4]);
    planes.fill(Run::default());
    for drawn in drawn.chunks(256) {
        let mut sixteens = [zero; 16];
        for (carry, drawn) in sixteens.iter_mut().zip(drawn.as_chunks::<16>().0) {
            *carry = add_sixteen(
                &mut low,
                #[inline(always)]
                |i| u32x16::load_array(simd, run[drawn[i] as usize].0),
            );
        }
        let mut carry = add_sixteen(
            &mut middle,
            #[inline(always)]
            |i| sixteens[i],
        );
        for plane in &mut planes[8..] {
            let digits = u32x16::load_array(simd, plane.0);
            (plane.0, carry) = ((digits ^ carry).to_array(), digits & carry);
        }
    }
    for (plane, digits) in planes.iter_mut().zip([low, middle].as_flattened()) {
        plane.0 = digits.to_array();
    }
}

/// Adds 16 words to four planes by carry-save adders (Harley and Seal), and returns the carry out of the last.
#[inline(always)]
fn add_sixteen<S: Simd>(planes: &mut [u32x16<S>; 4], word: impl Fn(usize) -> u32x16<S>) -> u32x16<S> {
    let [ones, twos, fours, eights] = planes;
    let mut four = crate::math::lanes::inlined(
        #[inline(always)]
        |i: usize| add_two(twos, add_two(ones, word(i), word(i + 1)), add_two(ones, word(i + 2), word(i + 3))),
    );
    add_two(eights, add_two(fours, four(0), four(4)), add_two(fours, four(8), four(12)))
}

#[inline(always)]
fn add_two<S: Simd>(plane: &mut u32x16<S>, first: u32x16<S>, second: u32x16<S>) -> u32x16<S> {
    let odd = first ^ second;
    let carry = (first & second) | (odd & *plane);
    *plane ^= odd;
    carry
}
