//! A cheap first look at each meridian of a noiseless sphere, so that only those that could matter are counted.
//!
//! Its bins are equal steps in p/(1 + |p|), for the cotangent p. That spares the arctangent, and their number need
//! not follow the grid's.

use super::Sample;
use super::geometry::{BLOCK, Keys, NO_KEYS, blocks, raw_keys, real};
use super::lines::{Scanner, prefix};
use crate::math::lanes::{Column, Floats, Ints, LANES, column, load, splat};
use fearless_simd::prelude::*;

const MOST_BINS: usize = 2048;

pub struct Glance {
    /// The expected errors at the start of each bin, and after the last. Each lane holds one eighth of the bins.
    expected: Column,
    histogram: [i32; MOST_BINS],
    keys: Keys,
    slots: [[i32; LANES]; BLOCK],
}

impl Glance {
    pub fn new(samples: usize) -> Self {
        let bins = (6 * samples.isqrt()).next_power_of_two().clamp(64, MOST_BINS);
        let at = |bin: usize| {
            let squeezed = 1.0 - 2.0 * bin as f64 / bins as f64;
            (samples as f64 * (1.0 - squeezed.abs()).atan2(squeezed) / std::f64::consts::PI) as f32
        };
        let expected =
            column((0..=bins / LANES).flat_map(|row| (0..LANES).map(move |lane| at(lane * bins / LANES + row))));
        Self { expected, histogram: [0; MOST_BINS], keys: NO_KEYS, slots: [[0; LANES]; BLOCK] }
    }

    /// A score that no point of a line passes, and the line's [`Reach`].
    #[inline(always)]
    pub fn look<S: Simd>(&mut self, simd: S, scanner: &Scanner, sample: &Sample, line: usize) -> (f32, Reach) {
        let (rows, name) = (self.expected.len() - 1, scanner.lines.name(line));
        let (half, mut most, mut least) =
            ((rows * LANES / 2) as f32 * 0.999_999_8, splat(simd, f32::MIN), splat(simd, f32::MAX));
        for block in blocks(sample) {
            raw_keys(simd, &scanner.job.model, sample, &block, name, &mut self.keys);
            let (count, first) = (real(sample, &block).len(), self.keys[0][0]);
            self.keys.as_flattened_mut()[count..block.len() * LANES].iter_mut().for_each(|padding| *padding = first);
            for (slots, key) in self.slots.iter_mut().zip(&self.keys[..block.len()]) {
                let key = load(simd, key);
                (most, least) = (most.max(key), least.min(key));
                let bin: Ints<S> = (key / (key.abs() + 1.0)).mul_add(-half, half).to_int();
                *slots = (((bin & (rows as i32 - 1)) << LANES.ilog2()) | (bin >> rows.ilog2())).to_array();
            }
            let (whole, rest) = self.slots.as_flattened()[..count].as_chunks::<4>();
            whole.iter().for_each(|four| four.iter().for_each(|&slot| self.histogram[slot as usize % MOST_BINS] += 1));
            rest.iter().for_each(|&slot| self.histogram[slot as usize % MOST_BINS] += 1);
        }
        let (mut high, mut low, mut total) = (splat(simd, f32::MIN), splat(simd, f32::MAX), Ints::splat(simd, 0));
        let mut before = splat(simd, 0.0);
        for (changes, edges) in self.histogram.as_chunks_mut::<LANES>().0.iter_mut().zip(self.expected.windows(2)) {
            total += Ints::load_array(simd, std::mem::take(changes));
            let after: Floats<S> = total.to_float();
            (high, low, before) =
                (high.max(after - load(simd, &edges[0])), low.min(before - load(simd, &edges[1])), after);
        }
        let (earlier, per_root): (Floats<S>, f32) = ((prefix(total) - total).to_float(), scanner.job.scoring.per_root);
        let bound = scanner.sided((high + earlier).reduce_max() * per_root, (low + earlier).reduce_min() * per_root);
        (bound, Reach(most.reduce_max().min(-least.reduce_min())))
    }
}

/// The cotangent at which a meridian, or else the opposite one, meets its first sample: the smaller of the two.
#[derive(Clone, Copy)]
pub struct Reach(pub f32);

impl Reach {
    /// Offers the last point before that sample as the fit.
    #[inline(always)]
    pub fn offer<S: Simd>(self, simd: S, scanner: &mut Scanner) {
        let bin = (crate::math::lanes::acot_pi(splat(simd, self.0))[0] * scanner.lines.steps).ceil();
        scanner.offer_fit(0, (bin as usize).saturating_sub(1), 0, false);
    }
}
