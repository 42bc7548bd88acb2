//! Nested lines of boxes, where each row adds a few samples to the one before.

use super::Sample;
use super::geometry::BLOCK;
use super::lines::{Scanner, Scratch, accumulate, for_bins, row_len};
use crate::kernel::classifier::{ClassifierJob, Lines, Pattern};
use crate::math::lanes::{Ints, LANES, load};
use fearless_simd::prelude::*;

/// Calls `each(row, bin)` with the first point of a group of nested lines that holds each sample.
#[inline(always)]
pub fn for_entries<S: Simd>(
    simd: S,
    job: &ClassifierJob,
    sample: &Sample,
    lines: &Lines,
    group: usize,
    mut each: impl FnMut(usize, usize),
) {
    let Pattern::Nested { rows, first_row } = lines.pattern else { return };
    let (moving, mut entries) = (&sample.columns[job.model.dim - 2], [[0; LANES]; BLOCK]);
    for_bins(
        simd,
        job,
        sample,
        lines,
        (group + 1) * rows - 1,
        0..lines.bins,
        #[inline(always)]
        |samples, bins| {
            for (entry, x) in entries.iter_mut().zip(&moving[samples.start / LANES..samples.end.div_ceil(LANES)]) {
                let row = (load(simd, x) * lines.steps).ceil() - first_row as f32;
                *entry = row.max(0.0).min((rows - 1) as f32).to_int::<Ints<S>>().to_array();
            }
            bins.iter().zip(entries.as_flattened()).for_each(
                #[inline(always)]
                |(&bin, &row)| each(row as usize, bin as usize),
            );
        },
    );
}

/// Adds to each nested line's histogram those of the lines before it.
pub fn stack(lines: &Lines, histograms: &mut [i32]) {
    let (Pattern::Nested { rows, .. }, len) = (lines.pattern, row_len(lines.bins)) else { return };
    for group in histograms.chunks_mut(rows * len) {
        for row in 1..rows {
            let (before, after) = group.split_at_mut(row * len);
            after.iter_mut().zip(&before[(row - 1) * len..]).for_each(|(sum, more)| *sum += more);
        }
    }
}

/// Scans nested lines. From one row to the next, Z rises by at most the samples gained and falls by at most the
/// volume gained, so a row that cannot have reached the threshold is passed over.
#[inline(always)]
pub fn scan<S: Simd>(simd: S, scanner: &mut Scanner, sample: &Sample, rows: usize, scratch: &mut Scratch) {
    let (job, lines) = (scanner.job, scanner.lines);
    let (scoring, len, groups) = (&job.scoring, row_len(lines.bins), lines.bins.div_ceil(LANES));
    scratch.counts.resize(2 * len, 0);
    scratch.places.resize(2 * sample.len, 0);
    scratch.sorted.resize(sample.len, 0);
    let ((histogram, counts), entries) = (scratch.counts.split_at_mut(len), scratch.places.as_chunks_mut::<2>().0);
    for group in 0..lines.count / rows {
        // A counting sort of the samples' bins by row.
        let (mut ends, mut kept) = (vec![0u32; rows + 1], 0);
        for_entries(
            simd,
            job,
            sample,
            lines,
            group,
            #[inline(always)]
            |row, bin| {
                entries[kept] = [row as u32, bin as u32];
                kept += usize::from(bin < lines.bins);
            },
        );
        entries[..kept].iter().for_each(|entry| ends[entry[0] as usize + 1] += 1);
        (0..rows).for_each(|row| ends[row + 1] += ends[row]);
        for &[row, bin] in &entries[..kept] {
            scratch.sorted[ends[row as usize] as usize] = bin;
            ends[row as usize] += 1;
        }
        // A first look at a few rows finds a score to beat, which lets the second pass over more of them.
        let glance = scoring.is_plain() && rows >= 256 && rows * lines.bins > 32 * kept;
        for glancing in [true, false].into_iter().skip(usize::from(!glance)) {
            histogram.fill(0);
            let (mut added, mut first_bin, mut high, mut low, mut slope) =
                (0, lines.bins as u32, f32::MAX, f32::MIN, 0.0);
            for (row, &end) in ends[..rows].iter().enumerate() {
                let line = group * rows + row;
                for &bin in &scratch.sorted[added..end as usize] {
                    histogram[bin as usize] += 1;
                    first_bin = first_bin.min(bin);
                }
                high += (end as usize - added) as f32 * scoring.per_root;
                low -= (lines.heads[line].slope - slope) / scoring.per_root;
                (added, slope) = (end as usize, lines.heads[line].slope);
                if !glancing {
                    scanner.offer_fit(line, (first_bin as usize).saturating_sub(1), 0, false);
                }
                if (glancing && (rows - 1 - row) % (rows / 8) != 0) || !scanner.matters(high, low) {
                    continue;
                }
                counts.copy_from_slice(histogram);
                let counts = &mut counts.as_chunks_mut().0[..groups];
                accumulate(simd, counts);
                if scoring.is_plain() {
                    (high, low) = scanner.extremes(simd, line, 0, counts);
                }
                if glancing {
                    let top =
                        [(scoring.upper, high), (scoring.lower, -low)].map(|(side, z)| if side != 0 { z } else { 0.0 });
                    scanner.to_beat = scanner.to_beat.max(top[0].max(top[1]) - 2e-6 / scoring.per_root);
                } else if scanner.matters(high, low) {
                    scanner.examine(simd, line, 0, counts);
                }
            }
        }
    }
}
