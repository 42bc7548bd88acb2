//! Meridians of the 2-sphere: counts a few, and fills in between two only where the score could matter.
//!
//! Between two meridians, the m samples that cross a parallel do so in random order, so the count is a bridge of
//! m unit steps. By reflection, it climbs A above one end and B above the other with probability under e^(−2AB/m).

use super::geometry::{NO_KEYS, blocks, narrow, raw_keys};
use super::glance::Reach;
use super::lines::{Scanner, Scratch, accumulate, count, row_len};
use super::{Sample, scoring};
use crate::kernel::classifier::{CENTRE, ClassifierJob, Lines, OUTER, Pattern, Strip};
use crate::math::lanes::{self, Column, Floats, Ints, LANES, load, splat, vectorized};
use fearless_simd::prelude::*;
use std::f32::consts::PI;
use std::ops::Range;

/// A bridge is passed over where AB/m is above this, at a risk of e^(−2·12) = 4e-11.
const CLEARANCE: f32 = 12.0;

/// A generous count of the samples that cross, from their expected number.
#[inline(always)]
fn crossings<S: Simd>(expected: Floats<S>) -> Floats<S> {
    expected.sqrt().mul_add(3.0, expected + 8.0)
}

/// How many meridians apart the first ones are counted, unless all of them should be.
pub fn spacing(job: &ClassifierJob, lines: &Lines) -> Option<usize> {
    let Pattern::Fan { turn } = lines.pattern else { return None };
    let samples = job.samples as f32;
    let room = |spacing: usize| vectorized!(simd => CLEARANCE * crossings(splat(simd, samples * spacing as f32 * turn / PI))[0]);
    let widest = (1..16)
        .map(|power| 1 << power)
        .take_while(|&spacing| room(spacing) < 0.8 * samples && spacing < lines.count)
        .last();
    // With fewer samples or wider steps, the bridges leave too little out to pay for themselves.
    widest.filter(|&spacing| !job.is_noisy() && job.samples >= 2000 && spacing >= 4)
}

/// What the bridges of a case share, by group of bins.
#[derive(Default)]
pub struct Tables {
    /// The expected errors, and the excess of errors that makes a score of 1, which is huge below the floor on σ.
    points: Vec<[[f32; LANES]; 2]>,
    /// The AB below which a bridge is filled in, for gaps of up to 1, 2, 4, … meridians.
    rooms: Vec<Column>,
}

impl Tables {
    #[inline(always)]
    fn new<S: Simd>(simd: S, scanner: &Scanner, turn: f32, depth: usize) -> Self {
        let (rule, mut tables) =
            (&scanner.job.scoring, Self { points: Vec::new(), rooms: vec![Vec::new(); depth + 1] });
        for group in 0..scanner.lines.bins.div_ceil(LANES) {
            let [_, t, error] = scanner.points(simd, &scanner.lines.heads[0], group);
            let unit = scoring::floored(rule, splat(simd, 1.0) / scoring::per_error(rule, error), error, error)
                .abs()
                .min(1e15);
            tables.points.push([(error * rule.samples).to_array(), unit.to_array()]);
            for (power, rooms) in tables.rooms.iter_mut().enumerate() {
                rooms.push(
                    (crossings(lanes::sin_cos_pi(t).0 * (rule.samples * (1 << power) as f32 * turn / PI)) * CLEARANCE)
                        .to_array(),
                );
            }
        }
        tables
    }
}

struct Fan<'a, 'b> {
    scanner: &'b mut Scanner<'a>,
    turn: f32,
    tables: &'b Tables,
}

/// A meridian's counts, of which those in the current window are filled in.
#[derive(Clone, Copy)]
struct Counted<'a> {
    line: usize,
    counts: &'a [i32],
}

pub fn scan(scanner: &mut Scanner, sample: &Sample, turn: f32, spacing: usize, scratch: &mut Scratch) {
    let (lines, depth) = (scanner.lines, spacing.ilog2() as usize);
    let (len, groups) = (row_len(lines.bins), lines.bins.div_ceil(LANES));
    let first: Vec<usize> = (0..lines.count - 1).step_by(spacing).chain([lines.count - 1]).collect();
    scratch.counts.resize((first.len() + depth) * len, 0);
    scratch.lists.resize(depth, Sample::default());
    let (counted, spare) = scratch.counts.split_at_mut(first.len() * len);
    if scratch.fan.rooms.len() <= depth {
        scratch.fan = vectorized!(simd => Tables::new(simd, scanner, turn, depth));
    }
    let mut fan = Fan { scanner, turn, tables: &scratch.fan };
    first.iter().zip(counted.chunks_mut(len)).for_each(|(&line, counts)| fan.count(sample, line, 0..groups, counts));
    let ends: Vec<Counted> =
        first.iter().zip(counted.chunks(len)).map(|(&line, counts)| Counted { line, counts }).collect();
    for pair in ends.windows(2) {
        fan.fill(sample, [pair[0], pair[1]], 0..groups, spare, &mut scratch.lists);
    }
    vectorized!(simd => fit(simd, scanner, sample));
}

impl Fan<'_, '_> {
    fn count(&mut self, sample: &Sample, line: usize, window: Range<usize>, counts: &mut [i32]) {
        let (job, lines) = (self.scanner.job, self.scanner.lines);
        let histogram = &mut counts[window.start * LANES..(window.end + 1) * LANES];
        histogram.fill(0);
        vectorized!(simd => {
            count(simd, job, sample, lines, line, window.start * LANES..lines.bins.min(window.end * LANES), histogram);
            let groups = &mut histogram.as_chunks_mut().0[..window.len()];
            accumulate(simd, groups);
            self.scanner.visit(simd, line, window.start, groups);
        });
    }

    fn fill(
        &mut self,
        sample: &Sample,
        ends: [Counted; 2],
        window: Range<usize>,
        spare: &mut [i32],
        lists: &mut [Sample],
    ) {
        let (lines, gap) = (self.scanner.lines, ends[1].line - ends[0].line);
        if gap < 2 {
            return;
        }
        let ((counts, spare), (kept, lists)) = (spare.split_at_mut(row_len(lines.bins)), lists.split_at_mut(1));
        for window in vectorized!(simd => self.live(simd, ends, window)) {
            let mut sample = sample;
            if gap > 2 && sample.len > 8 * LANES {
                let strip = self.wedge(ends.map(|end| end.line), &window);
                vectorized!(simd => narrow(simd, self.scanner.job, sample, &strip, &mut kept[0]));
                sample = &kept[0];
            }
            let line = ends[0].line + gap / 2;
            self.count(sample, line, window.clone(), counts);
            let middle = Counted { line, counts };
            self.fill(sample, [ends[0], middle], window.clone(), spare, lists);
            self.fill(sample, [middle, ends[1]], window, spare, lists);
        }
    }

    /// The strip that holds a window of the meridians between two, with half a step to spare all round.
    fn wedge(&self, ends: [usize; 2], window: &Range<usize>) -> Strip {
        let (lines, half_angle) = (self.scanner.lines, (ends[1] - ends[0]) as f32 * self.turn / 2.0);
        let ((sin, cos), u) = (half_angle.sin_cos(), lines.name(ends[0]));
        let start = ((window.start * LANES) as f32 - 0.5) / lines.steps;
        let mut strip = Strip { bins: 1, start, step: (window.len() * LANES) as f32 / lines.steps, ..Strip::default() };
        strip.lines[OUTER][..2].copy_from_slice(&[cos, sin]);
        strip.lines[CENTRE][..2].copy_from_slice(&[cos * u[0] - sin * u[1], sin * u[0] + cos * u[1]]);
        strip
    }

    /// The runs of groups in which a meridian between the two could reach the threshold.
    #[inline(always)]
    fn live<S: Simd>(&self, simd: S, ends: [Counted; 2], window: Range<usize>) -> Vec<Range<usize>> {
        let (lines, rule, threshold) = (self.scanner.lines, &self.scanner.job.scoring, self.scanner.threshold());
        let rooms =
            &self.tables.rooms[(ends[1].line - ends[0].line).next_power_of_two().ilog2() as usize][window.clone()];
        let [first, second] = ends.map(|end| &end.counts.as_chunks::<LANES>().0[window.clone()]);
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (((group, [expected, unit]), room), (first, second)) in
            window.clone().zip(&self.tables.points[window]).zip(rooms).zip(first.iter().zip(second))
        {
            let first = Ints::load_array(simd, *first).to_float::<Floats<S>>() - load(simd, expected);
            let second = Ints::load_array(simd, *second).to_float::<Floats<S>>() - load(simd, expected);
            let target = load(simd, unit) * threshold;
            let upward = (target - first).max(0.0) * (target - second).max(0.0);
            let downward = (target + first).max(0.0) * (target + second).max(0.0);
            if scoring::sided(rule, -upward, -downward).simd_gt(-load(simd, room)).any_true() {
                match runs.last_mut() {
                    Some(run) if (group - run.end) * LANES * 4 < lines.bins => run.end = group + 1,
                    _ => runs.push(group..group + 1),
                }
            }
        }
        runs
    }
}

/// Finds the error-free weight that is farthest from the teacher. Only samples that pass close to it bound that.
#[inline(always)]
fn fit<S: Simd>(simd: S, scanner: &mut Scanner, sample: &Sample) {
    let (model, lines, mut keys) = (&scanner.job.model, scanner.lines, NO_KEYS);
    let mut reach = sample.len as f32 / 32.0;
    loop {
        let mut near = [Vec::new(), Vec::new()];
        for (group, (x, y)) in sample.columns[0].iter().zip(&sample.columns[1]).enumerate() {
            let square = load(simd, x).mul_add(load(simd, x), load(simd, y) * load(simd, y));
            if square.simd_ge(reach * reach).any_true() {
                for lane in (0..LANES.min(sample.len - group * LANES)).filter(|&lane| square[lane] >= reach * reach) {
                    near[0].push(x[lane]);
                    near[1].push(y[lane]);
                }
            }
        }
        // Whole groups, padded with a sample that is among them already.
        near.iter_mut().for_each(|column| {
            column.resize(column.len().next_multiple_of(LANES), column.first().copied().unwrap_or(0.0))
        });
        let near = Sample { len: near[0].len(), columns: near.map(lanes::column).into(), ..Sample::default() };
        let mut farthest = f32::MAX;
        for line in 0..lines.count {
            let (mut most, mut least) = (splat(simd, f32::MIN), splat(simd, f32::MAX));
            for block in blocks(&near) {
                raw_keys(simd, model, &near, &block, lines.name(line), &mut keys);
                keys[..block.len()].iter().for_each(
                    #[inline(always)]
                    |key| (most, least) = (most.max(load(simd, key)), least.min(load(simd, key))),
                );
            }
            farthest = farthest.min(most.reduce_max()).min(-least.reduce_min());
        }
        if farthest >= reach || reach == 0.0 {
            return Reach(farthest).offer(simd, scanner);
        }
        reach = if near.len < sample.len { reach / 3.0 } else { 0.0 };
    }
}
