//! Counts the errors along lines and scores them.

use super::geometry::{BLOCK, NO_KEYS, blocks, finish, raw_keys, real};
use super::glance::{Glance, Reach};
use super::{Sample, fan, rows, scoring};
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::*;
use crate::math::lanes::{self, Floats, Ints, LANES, ramp, splat, vectorized};
use crate::model::Geometry;
use fearless_simd::prelude::*;
use rayon::prelude::*;
use std::ops::Range;

/// Counts along part of a line, in groups of bins.
pub type Counts = [[i32; LANES]];

/// Space that a scan reuses from trial to trial.
#[derive(Default)]
pub struct Scratch {
    pub counts: Vec<i32>,
    pub places: Vec<u32>,
    pub sorted: Vec<u32>,
    /// Each bin's place when a line is laid across the lanes.
    pub across: Vec<u32>,
    pub lists: Vec<Sample>,
    pub fan: fan::Tables,
    glance: Option<Box<Glance>>,
}

/// The length of a line's histogram, whose last group takes the samples that never enter.
pub fn row_len(bins: usize) -> usize {
    bins.next_multiple_of(LANES) + LANES
}

#[inline(always)]
pub fn prefix<S: Simd>(mut values: Ints<S>) -> Ints<S> {
    values += values.shift_elements_right::<1>(0);
    values += values.shift_elements_right::<2>(0);
    values + values.shift_elements_right::<4>(0)
}

/// Turns a histogram into running totals.
#[inline(always)]
pub fn accumulate<S: Simd>(simd: S, histogram: &mut Counts) {
    let mut before = Ints::splat(simd, 0);
    for group in histogram {
        let within = prefix(Ints::load_array(simd, *group));
        *group = (within + before).to_array();
        before += within[LANES - 1];
    }
}

/// Calls `each(samples, bins)` with the first of the points `window` at which each sample is in the set, counted
/// from the window's start. A sample that never is gets a bin in the group after the window's last.
#[inline(always)]
pub fn for_bins<S: Simd>(
    simd: S,
    job: &ClassifierJob,
    sample: &Sample,
    lines: &Lines,
    place: usize,
    window: Range<usize>,
    mut each: impl FnMut(Range<usize>, &[i32]),
) {
    let (first, skipped, len) = (lines.heads[place].first, window.start as f32, window.len() as f32);
    let spare = ramp(simd) + window.len().next_multiple_of(LANES) as f32;
    let (mut keys, mut bins, name) = (NO_KEYS, [[0; LANES]; BLOCK], lines.name(place));
    for block in blocks(sample) {
        raw_keys(simd, &job.model, sample, &block, name, &mut keys);
        finish(simd, &job.model, &mut keys[..block.len()]);
        for (bins, key) in bins.iter_mut().zip(&keys[..block.len()]) {
            let bin = (lanes::load(simd, key).mul_add(lines.steps, -first).ceil() - skipped).max(0.0);
            *bins = bin.simd_lt(len).select(bin, spare).to_int::<Ints<S>>().to_array();
        }
        let samples = real(sample, &block);
        each(samples.clone(), &bins.as_flattened()[..samples.len()]);
    }
}

/// Adds a sample to the histogram of a window of one line.
#[inline(always)]
pub fn count<S: Simd>(
    simd: S,
    job: &ClassifierJob,
    sample: &Sample,
    lines: &Lines,
    place: usize,
    window: Range<usize>,
    histogram: &mut [i32],
) {
    histogram[0] += sample.base;
    for_bins(
        simd,
        job,
        sample,
        lines,
        place,
        window,
        #[inline(always)]
        |samples, bins| {
            if job.is_noisy() {
                let signs = &sample.columns[job.model.dim].as_flattened()[samples];
                bins.iter()
                    .zip(signs)
                    .for_each(|(&bin, sign)| histogram[bin as usize] += (sign.to_bits() as i32 >> 31) | 1);
            } else {
                let (whole, rest) = bins.as_chunks::<4>();
                whole.iter().for_each(|four| four.iter().for_each(|&bin| histogram[bin as u32 as usize] += 1));
                rest.iter().for_each(|&bin| histogram[bin as usize] += 1);
            }
        },
    );
}

/// Adds a sample to the histograms of all the lines. Nested ones get only what they add to the line before.
#[inline(always)]
pub fn count_all<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, lines: &Lines, histograms: &mut [i32]) {
    let len = row_len(lines.bins);
    if let Pattern::Nested { rows, .. } = lines.pattern {
        for (group, histograms) in histograms.chunks_mut(rows * len).enumerate() {
            rows::for_entries(
                simd,
                job,
                sample,
                lines,
                group,
                #[inline(always)]
                |row, bin| histograms[row * len + bin] += 1,
            );
        }
    } else {
        for (line, histogram) in histograms.chunks_mut(len).enumerate() {
            count(simd, job, sample, lines, line, 0..lines.bins, histogram);
        }
    }
}

/// Gathers what a trial's lines show.
pub struct Scanner<'a> {
    pub job: &'a ClassifierJob,
    pub lines: &'a Lines,
    pub scan: Scan,
    pub to_beat: f32,
}

impl<'a> Scanner<'a> {
    pub fn new(job: &'a ClassifierJob, lines: &'a Lines, to_beat: f32) -> Self {
        Self { job, lines, scan: Scan::empty(job.levels.len()), to_beat }
    }

    /// The least score that would change the scan.
    pub fn threshold(&self) -> f32 {
        self.job.levels.first().map_or(self.to_beat, |level| level.min(self.to_beat))
    }

    /// The bins of a group, their t and their true errors. Padding repeats the last bin.
    #[inline(always)]
    pub fn points<S: Simd>(&self, simd: S, head: &LineHead, group: usize) -> [Floats<S>; 3] {
        let bins = (ramp(simd) + (group * LANES) as i32 as f32).min((self.lines.bins - 1) as f32);
        let t = ((bins + head.first) * self.lines.steps.recip()).min(1.0);
        [bins, t, t.mul_add(head.slope, head.offset).max(0.0)]
    }

    /// The errors that are expected at a line's first bin, and what each further bin adds, until they are held to 0.
    #[inline(always)]
    pub fn expected(&self, line: usize) -> (f32, f32) {
        let (head, samples) = (&self.lines.heads[line], self.job.scoring.samples);
        let per_bin = head.slope * samples / self.lines.steps;
        (head.offset.mul_add(samples, head.first * per_bin), per_bin)
    }

    /// The highest and the lowest Z on part of a line.
    #[inline(always)]
    pub fn extremes<S: Simd>(&self, simd: S, line: usize, first_group: usize, counts: &Counts) -> (f32, f32) {
        let ((at_first, per_bin), last) = (self.expected(line), (self.lines.bins - 1) as f32);
        let mut bins = ramp(simd) + (first_group * LANES) as f32;
        let (mut high, mut low) = (splat(simd, NO_SCORE), splat(simd, -NO_SCORE));
        for group in counts {
            let expected = bins.min(last).mul_add(per_bin, at_first).max(0.0);
            let excess = Ints::load_array(simd, *group).to_float::<Floats<S>>() - expected;
            (high, low, bins) = (high.max(excess), low.min(excess), bins + LANES as f32);
        }
        (high.reduce_max() * self.job.scoring.per_root, low.reduce_min() * self.job.scoring.per_root)
    }

    /// The best score of Z from `low` to `high`.
    #[inline(always)]
    pub fn sided(&self, high: f32, low: f32) -> f32 {
        let counted = |side: u32, score: f32| if side != 0 { score } else { NO_SCORE };
        let (high, low) = (counted(self.job.scoring.upper, high), counted(self.job.scoring.lower, -low));
        // `max` would spend time on NaN.
        if high > low { high } else { low }
    }

    /// Whether Z from `low` to `high` could change the scan, with room for rounding.
    pub fn matters(&self, high: f32, low: f32) -> bool {
        self.sided(high, low) > self.threshold() - 1e-6 / self.job.scoring.per_root
    }

    /// Takes in the counts on part of a line.
    #[inline(always)]
    pub fn visit<S: Simd>(&mut self, simd: S, line: usize, first_group: usize, counts: &Counts) {
        let (high, low) = if self.job.scoring.goal == RAW {
            self.extremes(simd, line, first_group, counts)
        } else {
            (f32::MAX, f32::MIN)
        };
        if self.matters(high, low) {
            self.examine(simd, line, first_group, counts);
        }
    }

    #[inline(always)]
    pub fn examine<S: Simd>(&mut self, simd: S, line: usize, first_group: usize, counts: &Counts) {
        let (job, lines, mut threshold) = (self.job, self.lines, self.threshold());
        for (group, counts) in (first_group..).zip(counts) {
            let [bins, t, errors] = self.points(simd, &lines.heads[line], group);
            let scores = scoring::score(&job.scoring, Ints::load_array(simd, *counts).to_float(), errors);
            if !scores.simd_gt(threshold).any_true() {
                continue;
            }
            let top = scores.reduce_max();
            if top > self.to_beat {
                let lane = scores.simd_eq(top).to_bitmask().trailing_zeros() as usize % LANES;
                self.scan.peak = Peak { score: top, count: counts[lane], line, bin: group * LANES + lane };
                self.to_beat = top;
                threshold = self.threshold();
            }
            let mut lengths =
                ramp(simd).simd_lt((lines.bins - group * LANES) as f32).select(splat(simd, 1.0), splat(simd, 0.0));
            if lines.fixed {
                lengths = (bins.simd_eq(0.0) | bins.simd_eq(lines.steps)).select(lengths * 0.5, lengths);
            }
            if job.model.geometry == Geometry::Sphere {
                let sin = lanes::sin_cos_pi(t).0;
                (1..job.model.dim).for_each(
                    #[inline(always)]
                    |_| lengths *= sin,
                );
            }
            for (volume, &level) in self.scan.volumes.iter_mut().zip(&job.levels).take_while(|pair| top > *pair.1) {
                *volume += lines.volumes[line]
                    * f64::from(scores.simd_gt(level).select(lengths, splat(simd, 0.0)).reduce_sum());
            }
        }
    }

    /// Offers the point `bin` of a line as the fit, or the point's antipode.
    pub fn offer_fit(&mut self, line: usize, bin: usize, count: i32, opposite: bool) {
        let head = &self.lines.heads[line];
        let error = (head.offset + head.slope * (bin as f32 / self.lines.steps)).max(0.0);
        let (count, error) = if opposite { (self.job.samples as i32 - count, 1.0 - error) } else { (count, error) };
        self.scan.fit.offer(count, error);
    }

    /// Takes in a whole line's histogram.
    #[inline(always)]
    pub fn visit_histogram<S: Simd>(&mut self, simd: S, line: usize, histogram: &mut [i32]) {
        let groups = &mut histogram.as_chunks_mut().0[..self.lines.bins.div_ceil(LANES)];
        accumulate(simd, groups);
        self.visit(simd, line, 0, groups);
        if !self.lines.fixed {
            return;
        }
        let counts = &histogram[..self.lines.bins];
        let (mut fewest, mut most) = (counts[0], counts[counts.len() - 1]);
        if self.job.is_noisy() {
            (fewest, most) =
                counts.iter().fold((fewest, most), |(fewest, most), &count| (fewest.min(count), most.max(count)));
        }
        // Without noise the counts only rise, so both runs are found from the ends.
        let (last_fewest, first_most) = if self.job.is_noisy() {
            (counts.iter().rposition(|&count| count == fewest), counts.iter().position(|&count| count == most))
        } else {
            (
                counts.partition_point(|&count| count == fewest).checked_sub(1),
                Some(counts.partition_point(|&count| count < most)),
            )
        };
        self.offer_fit(line, last_fewest.unwrap_or(0), fewest, false);
        if self.job.model.is_perceptron() {
            self.offer_fit(line, first_most.unwrap_or(0), most, true);
        }
    }
}

pub fn scan_histograms(job: &ClassifierJob, lines: &Lines, histograms: &mut [i32]) -> Scan {
    let mut scanner = Scanner::new(job, lines, NO_SCORE);
    vectorized!(simd => for (line, histogram) in histograms.chunks_mut(row_len(lines.bins)).enumerate() {
        scanner.visit_histogram(simd, line, histogram);
    });
    scanner.scan
}

/// Scans a training set that is held whole.
pub fn scan(
    job: &ClassifierJob,
    sample: &Sample,
    lines: &Lines,
    to_beat: f32,
    tilted: bool,
    scratch: &mut Scratch,
) -> Scan {
    /// Lines are shared among threads in runs of about this many steps.
    const RUN: usize = 1 << 23;
    let mut scanner = Scanner::new(job, lines, to_beat);
    let glances = lines.fixed && job.model.geometry == Geometry::Sphere && job.scoring.is_plain() && !job.is_noisy();
    let scan_run = |run: Range<usize>, scratch: &mut Scratch| {
        let (mut scanner, histogram) = (Scanner::new(job, lines, to_beat), &mut scratch.counts);
        let mut bounded: Vec<(f32, usize)> = run.map(|line| (f32::MAX, line)).collect();
        histogram.resize(row_len(lines.bins), 0);
        vectorized!(simd => {
            if glances {
                let (glance, mut least) = (scratch.glance.get_or_insert_with(|| Box::new(Glance::new(job.samples))), f32::MAX);
                for (bound, line) in &mut bounded {
                    let seen = glance.look(simd, &scanner, sample, *line);
                    (*bound, least) = (seen.0, least.min(seen.1.0));
                }
                Reach(least).offer(simd, &mut scanner);
                // The likeliest line goes first, to rule the others out.
                let top = (0..bounded.len()).fold(0, |top, other| if bounded[other].0 > bounded[top].0 { other } else { top });
                bounded.swap(0, top);
            }
            for (bound, line) in bounded {
                if scanner.matters(bound, -bound) {
                    histogram.fill(0);
                    count(simd, job, sample, lines, line, 0..lines.bins, histogram);
                    scanner.visit_histogram(simd, line, histogram);
                }
            }
        });
        scanner.scan
    };
    let run = (RUN / (sample.len + lines.bins)).max(1);
    match (lines.pattern, fan::spacing(job, lines).filter(|_| !tilted)) {
        (Pattern::Nested { rows, .. }, _) => vectorized!(simd => rows::scan(simd, &mut scanner, sample, rows, scratch)),
        (Pattern::Fan { turn }, Some(spacing)) => fan::scan(&mut scanner, sample, turn, spacing, scratch),
        _ if lines.count <= run => return scan_run(0..lines.count, scratch),
        _ => {
            let runs = (0..lines.count).into_par_iter().step_by(run);
            let scans: Vec<Scan> =
                runs.map(|first| scan_run(first..lines.count.min(first + run), &mut Scratch::default())).collect();
            scans.iter().for_each(|scan| scanner.scan.join(scan, 0));
        }
    }
    scanner.scan
}
