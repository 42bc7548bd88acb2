//! Spares a sweep over a table most of its sorting.
//!
//! Events are counted into buckets of keys. That gives the errors at each bucket's start and bounds them within it,
//! and a bucket whose bound is below some start's score cannot hold the best gap.

use super::scoring;
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::Scoring;
use crate::math::lanes::{Column, Floats, Ints, LANES, inlined, load, splat};
use fearless_simd::prelude::*;

/// The events that a bucket holds on average.
const CROWD: usize = 12;
/// A shorter table is sorted whole.
pub const FEWEST_ROWS: usize = 256;

#[derive(Default)]
pub struct Sieve {
    /// For each event, twice its bucket, and one more if its row turns right.
    places: Vec<[i32; LANES]>,
    /// For each place, the samples in the high half of the word and the rows in the low.
    tallies: Vec<u64>,
    /// The errors of the sample and of the population where each bucket starts.
    starts: [Vec<i32>; 2],
    bounds: Column,
    /// By place.
    is_kept: Vec<bool>,
    items: Vec<u32>,
}

impl Sieve {
    /// The errors of the sample and of the population at the start of the path.
    pub fn first_errors(&self) -> (i32, i32) {
        (self.starts[0][0], self.starts[1][0])
    }

    /// The same where `item`'s bucket starts, unless the `earlier` item is in it too.
    #[inline(always)]
    pub fn restart(&self, earlier: Option<u32>, item: u32) -> Option<(i32, i32)> {
        let bucket = |item: u32| self.places.as_flattened()[item as usize] as usize / 2;
        (earlier.map(bucket) != Some(bucket(item)))
            .then(|| (self.starts[0][bucket(item)], self.starts[1][bucket(item)]))
    }

    /// Counts the events, and returns the best score where a bucket starts.
    #[inline(always)]
    pub fn count<S: Simd>(&mut self, simd: S, rule: &Scoring, keys: &Column, changes: &Column, rows: usize) -> f32 {
        let buckets = (rows / CROWD).next_multiple_of(LANES);
        self.places.resize(keys.len(), [0; LANES]);
        for ((places, keys), changes) in self.places.iter_mut().zip(keys).zip(changes) {
            let bucket: Ints<S> = (load(simd, keys) * buckets as f32).min((buckets - 1) as f32).to_int();
            *places = (bucket + bucket - (load(simd, changes).bitcast::<Ints<S>>() >> 31)).to_array();
        }
        self.tallies.clear();
        self.tallies.resize(2 * buckets, 0);
        let tallies = &mut self.tallies[..];
        for (places, changes) in self.places.as_flattened()[..rows].chunks(LANES).zip(changes) {
            let samples: Ints<S> = (load(simd, changes).abs() - 1.0).to_int();
            for (&place, samples) in places.iter().zip(samples.to_array()) {
                tallies[place as usize] += (samples as u64) << 32 | 1;
            }
        }
        let halves = |tally: u64| [(tally >> 32) as i32, tally as i32];
        // What turns right along the path is wrong at its start.
        let mut errors = halves(self.tallies[1..].iter().step_by(2).sum());
        self.starts.iter_mut().for_each(|starts| starts.resize(buckets, 0));
        for (bucket, tallies) in self.tallies.as_chunks::<2>().0.iter().enumerate() {
            for (kind, (starts, errors)) in self.starts.iter_mut().zip(&mut errors).enumerate() {
                starts[bucket] = *errors;
                *errors += halves(tallies[0])[kind] - halves(tallies[1])[kind];
            }
        }
        self.bounds.resize(buckets / LANES, [0.0; LANES]);
        let mut best = splat(simd, NO_SCORE);
        for (group, bounds) in self.bounds.iter_mut().enumerate() {
            let tallies = &self.tallies[2 * LANES * group..][..2 * LANES];
            // The most errors within each bucket, those at its start, and the fewest.
            let range = inlined(
                #[inline(always)]
                |kind: usize| {
                    let start = Ints::from_slice(simd, &self.starts[kind][LANES * group..][..LANES]);
                    let (mut more, mut fewer) = ([0; LANES], [0; LANES]);
                    for lane in 0..LANES {
                        (more[lane], fewer[lane]) =
                            (halves(tallies[2 * lane])[kind], halves(tallies[2 * lane + 1])[kind]);
                    }
                    [start + Ints::load_array(simd, more), start, start - Ints::load_array(simd, fewer)]
                },
            );
            let (counts, populations, mut bound) = (range(0), range(1), splat(simd, NO_SCORE));
            for is_opposite in [false, true] {
                let (mut count, mut error) = ([best; 3], [best; 3]);
                for line in 0..3 {
                    count[line] = counts[line].to_float::<Floats<S>>();
                    error[line] = populations[line].to_float::<Floats<S>>() / rows as f32;
                    if is_opposite {
                        (count[line], error[line]) = (-count[line] + rule.samples, -error[line] + 1.0);
                    }
                }
                if is_opposite {
                    count.reverse();
                    error.reverse();
                }
                best = best.max(scoring::score(rule, count[1], error[1]));
                bound = bound.max(scoring::bounds(rule, count, error)[0]);
            }
            *bounds = bound.to_array();
        }
        best.reduce_max()
    }

    /// The events of the buckets that may reach `score`, and of their neighbours, whose keys end the outermost gaps.
    pub fn keep(&mut self, score: f32, keys: &[f32], kept: &mut Vec<(f32, u32)>) {
        // Rounding must not rule out the bucket that the score came from.
        let (least, tallies) = (score - 1e-4 * score.abs().max(1.0), self.tallies.as_chunks::<2>().0);
        self.is_kept.clear();
        self.is_kept.resize(2 * tallies.len(), false);
        let (is_kept, mut earlier) = (self.is_kept.as_chunks_mut::<2>().0, None);
        for (bucket, &bound) in self.bounds.as_flattened().iter().enumerate().filter(|b| tallies[b.0] != [0, 0]) {
            let (before, was_live) = earlier.replace((bucket, bound >= least)).unwrap_or((bucket, false));
            is_kept[before] = [is_kept[before][0] || bound >= least; 2];
            is_kept[bucket] = [bound >= least || was_live; 2];
        }
        let (is_kept, mut len) = (&self.is_kept[..], 0);
        // Without a branch, which would be mispredicted for every event that is kept.
        self.items.resize(keys.len() + 1, 0);
        let items = &mut self.items[..];
        for (&place, item) in self.places.as_flattened()[..keys.len()].iter().zip(0..) {
            items[len] = item;
            len += usize::from(is_kept[place as usize]);
        }
        kept.clear();
        kept.extend(items[..len].iter().map(|&item| (keys[item as usize], item)));
    }
}
