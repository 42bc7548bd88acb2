//! The samples' keys on a line, and their range over a strip.

use super::Sample;
use crate::kernel::classifier::{CENTRE, ClassifierJob, INNER, NEVER, OUTER, Strip};
use crate::math::lanes::{self, Floats, LANES, load, ramp, splat};
use crate::model::{Classifier, Geometry};
use fearless_simd::prelude::*;
use std::ops::Range;

/// Groups of samples that are keyed at a time, few enough for the keys to stay in the first cache.
pub const BLOCK: usize = 32;
pub type Keys = [[f32; LANES]; BLOCK];
pub const NO_KEYS: Keys = [[0.0; LANES]; BLOCK];

const ONES: Keys = [[1.0; LANES]; BLOCK];

pub fn blocks(sample: &Sample) -> impl Iterator<Item = Range<usize>> + use<> {
    let groups = sample.len.div_ceil(LANES);
    (0..groups).step_by(BLOCK).map(move |first| first..groups.min(first + BLOCK))
}

/// The samples of a block that are not padding.
pub fn real(sample: &Sample, block: &Range<usize>) -> Range<usize> {
    block.start * LANES..sample.len.min(block.end * LANES)
}

/// Keys on a line. A sphere's are left as cotangents, which [`finish`] turns into t.
#[inline(always)]
pub fn raw_keys<S: Simd>(
    simd: S,
    model: &Classifier,
    sample: &Sample,
    block: &Range<usize>,
    line: &[f32],
    keys: &mut Keys,
) {
    let column = |axis: usize| &sample.columns[axis][block.clone()];
    match model.geometry {
        Geometry::Circle => {
            for (key, x) in keys.iter_mut().zip(column(0)) {
                *key = load(simd, x).mul_add(line[0], 0.5 - 0.5 * line[0]).to_array();
            }
        }
        Geometry::Sphere => {
            for ((key, x), y) in keys.iter_mut().zip(column(0)).zip(column(1)) {
                *key = load(simd, x).mul_add(line[0], load(simd, y) * line[1]).to_array();
            }
            for (axis, &u) in line.iter().enumerate().take(model.dim).skip(2) {
                for (key, x) in keys.iter_mut().zip(column(axis)) {
                    *key = load(simd, x).mul_add(u, load(simd, key)).to_array();
                }
            }
        }
        Geometry::Orthant | Geometry::Rectangle => {
            let (last, never) = (model.dim - 1, splat(simd, NEVER));
            let lower = model.lower_edge(line, last);
            for (key, x) in keys.iter_mut().zip(column(last)) {
                *key = load(simd, x).simd_ge(lower).select(load(simd, x), never).to_array();
            }
            for axis in 0..last {
                let (lower, upper) = (model.lower_edge(line, axis), line[model.upper_edges() + axis]);
                for (key, x) in keys.iter_mut().zip(column(axis)) {
                    let inside = load(simd, x).simd_ge(lower) & load(simd, x).simd_le(upper);
                    *key = inside.select(load(simd, key), never).to_array();
                }
            }
        }
    }
}

#[inline(always)]
pub fn finish<S: Simd>(simd: S, model: &Classifier, keys: &mut [[f32; LANES]]) {
    if model.geometry != Geometry::Sphere {
        return;
    }
    let (fours, rest) = keys.as_chunks_mut::<4>();
    for four in fours {
        let [a, b, c, d] = lanes::acot_pi_each([
            load(simd, &four[0]),
            load(simd, &four[1]),
            load(simd, &four[2]),
            load(simd, &four[3]),
        ]);
        *four = [a.to_array(), b.to_array(), c.to_array(), d.to_array()];
    }
    for key in rest {
        *key = lanes::acot_pi(load(simd, key)).to_array();
    }
}

/// The earliest, the middle line's and the latest raw keys over a strip.
#[inline(always)]
pub fn raw_range<S: Simd>(
    simd: S,
    model: &Classifier,
    sample: &Sample,
    block: &Range<usize>,
    strip: &Strip,
    keys: &mut [Keys; 3],
) {
    let [outer, centre, inner] = keys;
    raw_keys(simd, model, sample, block, &strip.lines[CENTRE], centre);
    if model.geometry != Geometry::Sphere {
        raw_keys(simd, model, sample, block, &strip.lines[OUTER], outer);
        raw_keys(simd, model, sample, block, &strip.lines[INNER], inner);
        return;
    }
    // First, the size of each sample's part at right angles to the middle meridian.
    let ([cos, sin, ..], [u, v, ..]) = (strip.lines[OUTER], strip.lines[CENTRE]);
    let column = |axis: usize| &sample.columns[axis][block.clone()];
    if model.dim == 2 {
        for ((across, x), y) in inner.iter_mut().zip(column(0)).zip(column(1)) {
            *across = load(simd, x).mul_add(v, load(simd, y) * -u).abs().to_array();
        }
    } else {
        for (index, (across, along)) in inner.iter_mut().zip(&centre[..block.len()]).enumerate() {
            let mut square = -load(simd, along) * load(simd, along);
            for column in &sample.columns[..model.dim] {
                square =
                    load(simd, &column[block.start + index]).mul_add(load(simd, &column[block.start + index]), square);
            }
            *across = square.max(0.0).sqrt().to_array();
        }
    }
    for ((most, along), least) in outer.iter_mut().zip(&centre[..block.len()]).zip(inner) {
        let range = swung(load(simd, along), load(simd, least), [cos, sin, cos.recip()]);
        (*most, *least) = (range.0.to_array(), range.1.to_array());
    }
}

/// The most and the least that a sample's cotangent gets as the meridian swings through a strip's angle. One that
/// points into the strip, or straight away from it, is bounded by its length.
#[inline(always)]
fn swung<S: Simd>(along: Floats<S>, across: Floats<S>, [cos, sin, secant]: [f32; 3]) -> (Floats<S>, Floats<S>) {
    (across.mul_add(sin, along * cos).max(along * secant), across.mul_add(-sin, along * cos).min(along * secant))
}

/// [`narrow`] for the noiseless 2-sphere in one pass, between the cotangents `start` and `end`.
#[inline(always)]
fn narrow_plane<S: Simd>(simd: S, sample: &Sample, strip: &Strip, [start, end]: [f32; 2], kept: &mut Sample) {
    let (groups, [cos, sin, ..], [u, v, ..]) = (sample.len.div_ceil(LANES), strip.lines[OUTER], strip.lines[CENTRE]);
    let [kept_x, kept_y] = &mut kept.columns[..] else { return };
    let [kept_x, kept_y] = [kept_x, kept_y].map(|column| {
        column.resize(column.len().max(groups + 1), [0.0; LANES]);
        &mut column.as_flattened_mut()[..(groups + 1) * LANES]
    });
    let (mut len, mut inside, mut left, angle) =
        (0, 0, splat(simd, sample.len as f32) - ramp(simd), [cos, sin, cos.recip()]);
    for (x, y) in sample.columns[0][..groups].iter().zip(&sample.columns[1]) {
        let (x, y, real) = (load(simd, x), load(simd, y), left.simd_gt(0.0));
        let (most, least) = swung(x.mul_add(u, y * v), x.mul_add(v, y * -u).abs(), angle);
        let undecided = most.simd_gt(end) & least.simd_le(start) & real;
        x.compress(undecided).store_slice(&mut kept_x[len..len + LANES]);
        y.compress(undecided).store_slice(&mut kept_y[len..len + LANES]);
        len += undecided.to_bitmask().count_ones() as usize;
        inside += (least.simd_gt(start) & real).to_bitmask().count_ones() as i32;
        left -= LANES as f32;
    }
    (kept.len, kept.base) = (len, sample.base + inside);
}

/// Keeps the samples on which a strip's weights can disagree, and counts the errors on the rest.
#[inline(always)]
pub fn narrow<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, strip: &Strip, kept: &mut Sample) {
    let (model, width) = (&job.model, job.model.dim + usize::from(job.is_noisy()));
    // Cotangents fall as t rises, so a sphere's raw keys and its window are negated.
    let (order, [start, end]) = if model.geometry == Geometry::Sphere {
        let (sin, cos) =
            lanes::sin_cos_pi(ramp(simd).mul_add(strip.end() - strip.start, strip.start).max(1e-12).min(1.0));
        let edges = -cos / sin.max(1e-12);
        (-1.0, [edges[0], edges[1]])
    } else {
        (1.0, [strip.start, strip.end()])
    };
    kept.columns.resize(width, Vec::new());
    if model.geometry == Geometry::Sphere && width == 2 {
        return narrow_plane(simd, sample, strip, [-start, -end], kept);
    }
    (kept.len, kept.base) = (0, sample.base);
    let mut keys = std::mem::take(&mut kept.keys).unwrap_or_else(|| Box::new([NO_KEYS; 3]));
    for block in blocks(sample) {
        raw_range(simd, model, sample, &block, strip, &mut keys);
        let ([earliest, undecided, latest], mut decided) = (&mut *keys, splat(simd, 0.0));
        // Padding never enters.
        let padding = real(sample, &block).len()..block.len() * LANES;
        earliest.as_flattened_mut()[padding.clone()]
            .iter_mut()
            .zip(&mut latest.as_flattened_mut()[padding])
            .for_each(|(a, b)| (*a, *b) = (order * f32::MAX, order * f32::MAX));
        let signs = if job.is_noisy() { &sample.columns[model.dim][block.clone()] } else { &ONES[..block.len()] };
        for (((undecided, earliest), latest), sign) in undecided.iter_mut().zip(&*earliest).zip(&*latest).zip(signs) {
            let always = (load(simd, latest) * order).simd_lt(start);
            *undecided = ((load(simd, earliest) * order).simd_lt(end) & !always)
                .select(splat(simd, -1.0), splat(simd, 0.0))
                .to_array();
            decided += always.select(load(simd, sign), splat(simd, 0.0));
        }
        kept.base += decided.reduce_sum() as i32;
        let first = kept.len;
        for (target, source) in kept.columns.iter_mut().zip(&sample.columns) {
            target.resize(target.len().max(first / LANES + block.len() + 2), [0.0; LANES]);
            let (target, mut len) = (target.as_flattened_mut(), first);
            for (values, undecided) in source[block.clone()].iter().zip(&*undecided) {
                let mask = load(simd, undecided).simd_lt(0.0);
                load(simd, values).compress(mask).store_slice(&mut target[len..len + LANES]);
                len += mask.to_bitmask().count_ones() as usize;
            }
            kept.len = len;
        }
    }
    kept.keys = Some(keys);
}
