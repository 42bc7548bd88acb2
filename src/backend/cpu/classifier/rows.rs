//! Nested lines of boxes, where each row adds a few samples to the one before.

use super::Sample;
use super::geometry::BLOCK;
use super::lines::{Scanner, Scratch, accumulate, for_bins, row_len};
use super::sort::stack_up;
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::{ClassifierJob, Lines, Pattern};
use crate::math::lanes::{Ints, LANES, load};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

/// A line's changes are laid across this many lanes, each with one stretch of its bins. Their running totals then need
/// no shuffles.
const STRETCHES: usize = 16;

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

/// Sorts a group's samples by row, and leaves their bins in `scratch.sorted`. Returns where each row's end.
#[inline(always)]
fn sort_by_row<S: Simd>(
    simd: S,
    scanner: &Scanner,
    sample: &Sample,
    rows: usize,
    group: usize,
    scratch: &mut Scratch,
) -> Vec<u32> {
    let (mut ends, mut kept, bins) = (vec![0u32; rows + 1], 0, scanner.lines.bins);
    scratch.places.resize(2 * sample.len, 0);
    let entries = scratch.places.as_chunks_mut::<2>().0;
    for_entries(
        simd,
        scanner.job,
        sample,
        scanner.lines,
        group,
        #[inline(always)]
        |row, bin| {
            entries[kept] = [row as u32, bin as u32];
            kept += usize::from(bin < bins);
        },
    );
    entries[..kept].iter().for_each(|entry| ends[entry[0] as usize + 1] += 1);
    stack_up(&mut ends);
    scratch.sorted.resize(kept, 0);
    for &[row, bin] in &entries[..kept] {
        scratch.sorted[ends[row as usize] as usize] = bin;
        ends[row as usize] += 1;
    }
    ends.truncate(rows);
    ends
}

/// The highest and the lowest Z on a line whose changes are laid across the lanes.
#[inline(always)]
fn extremes<S: Simd>(simd: S, scanner: &Scanner, line: usize, across: &[i32]) -> (f32, f32) {
    let ((at_first, per_bin), last) = (scanner.expected(line), (scanner.lines.bins - 1) as f32);
    let (steps, mut total) = (across.as_chunks::<STRETCHES>().0, i32x16::splat(simd, 0));
    let mut bins = f32x16::load_array(simd, std::array::from_fn(|lane| lane as f32)) * steps.len() as i32 as f32;
    let (mut high, mut low) = (f32x16::splat(simd, NO_SCORE), f32x16::splat(simd, -NO_SCORE));
    for &changes in steps {
        total += i32x16::load_array(simd, changes);
        let excess = total.to_float::<f32x16<S>>() - bins.min(last).mul_add(per_bin, at_first).max(0.0);
        (high, low, bins) = (high.max(excess), low.min(excess), bins + 1.0);
    }
    let mut before = total.shift_elements_right::<1>(0);
    before += before.shift_elements_right::<1>(0);
    before += before.shift_elements_right::<2>(0);
    before += before.shift_elements_right::<4>(0);
    before += before.shift_elements_right::<8>(0);
    let (before, per_root) = (before.to_float::<f32x16<S>>(), scanner.job.scoring.per_root);
    ((high + before).reduce_max() * per_root, (low + before).reduce_min() * per_root)
}

/// Examines a line whose changes are laid across the lanes.
#[inline(always)]
fn examine<S: Simd>(simd: S, scanner: &mut Scanner, line: usize, across: &[i32], counts: &mut [i32]) {
    for (lane, counts) in counts.chunks_mut(across.len() / STRETCHES).enumerate() {
        counts.iter_mut().zip(across.as_chunks::<STRETCHES>().0).for_each(|(count, group)| *count = group[lane]);
    }
    let counts = &mut counts.as_chunks_mut().0[..scanner.lines.bins.div_ceil(LANES)];
    accumulate(simd, counts);
    scanner.examine(simd, line, 0, counts);
}

/// Scans nested lines. From one row to the next, Z rises by at most the samples gained and falls by at most the
/// volume gained, so a row that cannot have reached the threshold is passed over.
#[inline(always)]
pub fn scan<S: Simd>(simd: S, scanner: &mut Scanner, sample: &Sample, rows: usize, scratch: &mut Scratch) {
    let (scoring, lines, lowest_level) = (&scanner.job.scoring, scanner.lines, scanner.job.levels[0]);
    let (len, root, is_plain) = (lines.bins.next_multiple_of(STRETCHES), scoring.per_root.recip(), scoring.is_plain());
    scratch.counts.resize(3 * len, 0);
    if scratch.across.len() != len {
        scratch.across = (0..STRETCHES).flat_map(|lane| (lane as u32..len as u32).step_by(STRETCHES)).collect();
    }
    // The best row so far is only copied, since most are beaten before their best point is needed.
    let (mut best_line, mut best) = (None, scanner.to_beat);
    let rounding = 1e-6 * root;
    for group in 0..lines.count / rows {
        let ends = sort_by_row(simd, scanner, sample, rows, group, scratch);
        let (histogram, rest) = scratch.counts.split_at_mut(len);
        let (best_histogram, counts) = rest.split_at_mut(len);
        // A first look at a few rows finds a score to beat, which lets the second pass over more of them.
        let first_stride =
            (is_plain && rows >= 256 && rows * lines.bins > 32 * scratch.sorted.len()).then_some(rows / 16);
        for stride in first_stride.into_iter().chain([1]) {
            histogram.fill(0);
            let (mut added, mut first_bin, mut high, mut low, mut slope) =
                (0, lines.bins as u32, f32::MAX, f32::MIN, 0.0);
            for (line, &end) in (group * rows..).zip(&ends).step_by(stride) {
                let earlier_first = first_bin;
                for &bin in &scratch.sorted[added..end as usize] {
                    histogram[scratch.across[bin as usize] as usize] += 1;
                    first_bin = first_bin.min(bin);
                }
                // An empty box is at its largest just before a row takes in an earlier sample.
                if first_bin < earlier_first && line > group * rows && stride == 1 {
                    scanner.offer_fit(line - 1, earlier_first as usize - 1, 0, false);
                }
                high += (end as usize - added) as i32 as f32 * scoring.per_root;
                low -= (lines.heads[line].slope - slope) * root;
                (added, slope) = (end as usize, lines.heads[line].slope);
                if scanner.sided(high, low) < best.min(lowest_level) - rounding {
                    continue;
                }
                if is_plain {
                    (high, low) = extremes(simd, scanner, line, histogram);
                    if scanner.sided(high, low) > best {
                        (best_line, best) = (Some(line), scanner.sided(high, low));
                        best_histogram.copy_from_slice(histogram);
                    }
                }
                if stride == 1 && scanner.sided(high, low) > lowest_level - rounding {
                    examine(simd, scanner, line, histogram, counts);
                }
            }
            if stride == 1 {
                scanner.offer_fit((group + 1) * rows - 1, (first_bin as usize).saturating_sub(1), 0, false);
            }
        }
    }
    if let Some(line) = best_line.filter(|_| best <= lowest_level - rounding) {
        let (best_histogram, counts) = scratch.counts[len..].split_at_mut(len);
        examine(simd, scanner, line, best_histogram, counts);
    }
}
