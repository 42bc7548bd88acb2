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
pub fn finish<S: Simd>(simd: S, model: &Classifier, raw: &[f32; LANES]) -> Floats<S> {
    if model.geometry == Geometry::Sphere { lanes::acot_pi(load(simd, raw)) } else { load(simd, raw) }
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
    let [cos, sin, ..] = strip.lines[OUTER];
    for (index, group) in block.clone().enumerate() {
        let (along, mut square) = (load(simd, &centre[index]), splat(simd, 0.0));
        for column in &sample.columns[..model.dim] {
            square = load(simd, &column[group]).mul_add(load(simd, &column[group]), square);
        }
        let (kept, swing) = (along * cos, (square - along * along).max(0.0).sqrt() * sin);
        let (mut most, mut least) = (kept + swing, kept - swing);
        // A sample that points into the strip, or straight away from it, has its extreme inside.
        let within = (along * along).simd_ge(square * (cos * cos));
        if within.any_true() {
            most = (within & along.simd_gt(0.0)).select(square.sqrt(), most);
            least = (within & along.simd_lt(0.0)).select(-square.sqrt(), least);
        }
        (outer[index], inner[index]) = (most.to_array(), least.to_array());
    }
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
    (kept.len, kept.base) = (0, sample.base);
    let mut keys = [NO_KEYS; 3];
    for block in blocks(sample) {
        raw_range(simd, model, sample, &block, strip, &mut keys);
        let (mut undecided, mut decided) = ([ramp(simd).simd_lt(0.0); BLOCK], splat(simd, 0.0));
        for (index, group) in block.clone().enumerate() {
            let real = ramp(simd).simd_lt((sample.len - group * LANES).min(LANES) as f32);
            let always = (load(simd, &keys[INNER][index]) * order).simd_lt(start) & real;
            undecided[index] = (load(simd, &keys[OUTER][index]) * order).simd_lt(end) & real & !always;
            let sign = if job.is_noisy() { load(simd, &sample.columns[model.dim][group]) } else { splat(simd, 1.0) };
            decided += always.select(sign, splat(simd, 0.0));
        }
        kept.base += decided.reduce_sum() as i32;
        let first = kept.len;
        for (target, source) in kept.columns.iter_mut().zip(&sample.columns) {
            target.resize(target.len().max(first / LANES + block.len() + 2), [0.0; LANES]);
            let (target, mut len) = (target.as_flattened_mut(), first);
            for (values, &mask) in source[block.clone()].iter().zip(&undecided) {
                load(simd, values).compress(mask).store_slice(&mut target[len..len + LANES]);
                len += mask.to_bitmask().count_ones() as usize;
            }
            kept.len = len;
        }
    }
}
