//! Counts the errors in the rows that each trial draws from a matrix of zeros and ones.
//!
//! A count is kept as *planes*, one for each of its binary digits, so that a logical operation adds 512 columns.

use crate::backend::cpu::count_rows;
use crate::kernel::field::{FieldDraw, FieldJob};
use crate::math::bits::{RUN_COLUMNS, RUN_WORDS, Run};
use crate::math::lanes::vectorized;
use crate::rng::pick_row;
use fearless_simd::prelude::*;
use fearless_simd::u32x16;

/// A trial's rows as lists, each of which counts twice as much as the next. They are padded to multiples of 16.
fn drawn_lists(job: &FieldJob, rows: usize, runs: usize, trial: u64) -> Vec<Vec<u32>> {
    let (samples, mut lists) = (job.source.samples(), Vec::new());
    // Where rows repeat, and enough runs share the cost of counting them, a list is a binary digit of their multiplicities.
    if samples >= rows * if runs >= 8 { 1 } else { 4 } {
        let mut counts = vec![0; rows];
        count_rows(&job.key, trial, samples, &mut counts);
        for digit in (0..=counts.iter().fold(1, |all, count| all | count).ilog2()).rev() {
            let (mut list, mut len) = (vec![0; rows + 16], 0);
            for (row, count) in (0..).zip(&counts) {
                list[len] = row;
                len += (count >> digit & 1) as usize;
            }
            list.truncate(len);
            lists.push(list);
        }
    } else {
        let mut list = vec![0; samples + 16];
        list.truncate(samples);
        job.key.fill(trial, 0, 0, &mut list);
        vectorized!(_simd => list.iter_mut().for_each(|word| *word = pick_row(*word, rows) as u32));
        lists.push(list);
    }
    lists.iter_mut().for_each(|list| list.resize(list.len().next_multiple_of(16), rows as u32));
    lists
}

/// Z for every trial and candidate. All the trials pass over one run of candidates while it is in cache.
pub fn discrepancies(job: &FieldJob, runs: &[Run], rows: usize, errors: &[f32], draws: &[FieldDraw]) -> Vec<f32> {
    let (samples, per_root, columns) = (job.source.samples(), job.per_root(), errors.len());
    let drawn: Vec<_> =
        draws.iter().map(|draw| drawn_lists(job, rows, columns.div_ceil(RUN_COLUMNS), draw.trial)).collect();
    let mut totals = vec![0.0; draws.len() * columns];
    let mut planes = vec![Run::default(); (samples.ilog2() as usize + 1).max(8)];
    vectorized!(simd => for (first, run) in (0..).step_by(RUN_COLUMNS).zip(runs.chunks(rows + 1)) {
        for (lists, totals) in drawn.iter().zip(totals.chunks_mut(columns)) {
            planes.fill(Run::default());
            for list in lists {
                // This doubles the counts so far.
                planes.rotate_right(1);
                count(simd, run, list, &mut planes);
            }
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

/// Adds the drawn rows, whose number is a multiple of 16, to the planes.
#[inline(always)]
fn count<S: Simd>(simd: S, run: &[Run], drawn: &[u32], planes: &mut [Run]) {
    let zero = u32x16::splat(simd, 0);
    let (mut low, mut middle) = ([zero; 4], [zero; 4]);
    for (digits, plane) in low.iter_mut().chain(&mut middle).zip(&*planes) {
        *digits = u32x16::load_array(simd, plane.0);
    }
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
