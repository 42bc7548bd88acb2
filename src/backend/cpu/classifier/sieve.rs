//! Spares a sweep over a table most of its sorting.
//!
//! Events are counted into buckets of keys. That gives the errors at each bucket's start and bounds them within it,
//! and a bucket whose bound is below some start's score cannot hold the best gap.

use super::scoring;
use super::sort::sort;
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::Scoring;
use crate::math::lanes::{Column, Floats, Ints, LANES, inlined, load, ramp, splat};
use fearless_simd::prelude::*;

/// The events that a bucket holds on average.
const CROWD: usize = 12;
/// The slots that a kept bucket is sorted into. A power of two, so that scaling a key by it rounds nothing.
const SLOTS: usize = 32;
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
    /// Each bucket's number among those that are kept, from 1, or else 0.
    ranks: Vec<u32>,
    items: Vec<i32>,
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
        // The last group's padding goes to a place of its own, which is then dropped.
        self.places.as_flattened_mut()[rows..].fill(2 * buckets as i32);
        self.tallies.clear();
        self.tallies.resize(2 * buckets + 1, 0);
        let tallies = &mut self.tallies[..];
        for (places, changes) in self.places.iter().zip(changes) {
            let samples: Ints<S> = (load(simd, changes).abs() - 1.0).to_int();
            for (&place, samples) in places.iter().zip(samples.to_array()) {
                tallies[place as usize] += u64::from(samples as u32) << 32 | 1;
            }
        }
        self.tallies.pop();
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

    /// Ranks the buckets that may reach `score`, and their neighbours, whose keys end the outermost gaps. Returns how
    /// many they are, and a bit for each stretch of 2^`shift` places that holds any.
    fn rank(&mut self, score: f32, shift: u32) -> (usize, i32) {
        // Rounding must not rule out the bucket that the score came from.
        let (least, tallies) = (score - 1e-4 * score.abs().max(1.0), self.tallies.as_chunks::<2>().0);
        let (bounds, has_events) = (self.bounds.as_flattened(), |bucket: &usize| tallies[*bucket] != [0, 0]);
        self.ranks.clear();
        self.ranks.resize(tallies.len() + 1, 0);
        let (mut kept, mut stretches) = (0, 0);
        for live in (0..bounds.len()).filter(|&bucket| bounds[bucket] >= least).filter(has_events) {
            let near = [(0..live).rfind(has_events), Some(live), (live + 1..tallies.len()).find(has_events)];
            for bucket in near.into_iter().flatten() {
                if self.ranks[bucket] == 0 {
                    kept += 1;
                    (self.ranks[bucket], stretches) = (kept, stretches | 1 << ((2 * bucket) >> shift));
                }
            }
        }
        (kept as usize, stretches)
    }

    /// Sorts the events that may end a gap as good as `score`.
    #[inline(always)]
    pub fn keep<S: Simd>(&mut self, simd: S, score: f32, keys: &[f32], sorted: &mut Vec<(f32, u32)>) {
        let buckets = self.tallies.len() / 2;
        let shift = (buckets + 1).div_ceil(32).next_power_of_two().ilog2() + 1;
        let (kept, stretches) = self.rank(score, shift);
        self.items.resize(self.places.len() * LANES, 0);
        let (items, ranks, places) = (&mut self.items[..], &self.ranks[..], self.places.as_flattened());
        // Whole vectors are sifted by their stretch, and only what passes by its bucket.
        let (stretches, mut group, mut passed) = (Ints::splat(simd, stretches), ramp(simd).to_int::<Ints<S>>(), 0);
        for &places in &self.places {
            let passes = ((stretches >> (Ints::load_array(simd, places) >> shift)) & 1).simd_eq(1);
            group.compress(passes).store_slice(&mut items[passed..][..LANES]);
            (group, passed) = (group + LANES as i32, passed + passes.to_bitmask().count_ones() as usize);
        }
        // Without a branch, which would be mispredicted for every event that is kept.
        let mut len = 0;
        for index in 0..passed {
            let item = items[index];
            items[len] = item;
            len += usize::from(ranks[places[item as usize] as usize / 2] > 0);
        }
        let slot = |key: f32| {
            let fine = ((key * (SLOTS * buckets) as f32) as usize).min(SLOTS * buckets - 1);
            ranks[fine / SLOTS] as usize * SLOTS + fine % SLOTS
        };
        sort(items[..len].iter().map(|&item| (keys[item as usize], item as u32)), SLOTS * (kept + 1), slot, sorted);
    }
}
