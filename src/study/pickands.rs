//! The Pickands constant K_{d,1}, by Dieker and Yakir's ratio on nested lattices.
//!
//! For W(t) = √2 B(t) − |t|, with B Lévy's Brownian field, a lattice's constant is E\[max e^W / ∫e^W\], and the integral
//! may be a sum over any coarser lattice. B is a sum of Brownian motions along many directions (Chentsov), so it can
//! be evaluated anywhere, and each lattice is refined only where W is high.

use crate::error::{Result, refuse};
use crate::math::lanes::{self, Column, load, vectorized};
use crate::math::quadrature::Scatter;
use crate::math::{dot, ln_gamma, moved, normalized, unravel};
use crate::rng::Key;
use crate::stats::{Estimate, Moments};
use fearless_simd::prelude::*;
use rayon::prelude::*;
use serde::Serialize;

const MOST_DIM: usize = 4;
/// The maximum lies farther out than this with a chance of about 1e-4.
const REACH: f32 = 48.0;
/// Steps of each Brownian motion per unit of length.
const RESOLUTION: f32 = 64.0;
const MESHES: [f32; 8] = [4.0, 2.0, 1.0, 0.5, 0.25, 0.125, 0.0625, 0.03125];
/// The places in `MESHES` of the lattice that is summed over, and of the three that are extrapolated from.
const SUMMED: usize = 2;
const FITTED: [usize; 3] = [3, 5, 7];

/// A measurement of K_{d,1}.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pickands {
    /// d.
    pub dim: usize,
    /// The constant.
    pub value: f64,
    /// Its standard error, of sampling and extrapolation together.
    pub std_error: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
    /// The sampling part of the error.
    pub sampling_error: f64,
    /// How much a quadratic in √mesh would change the value, which comes from a line.
    pub extrapolation_error: f64,
    /// Each lattice's mesh and constant.
    pub lattices: Vec<(f64, Estimate)>,
    /// The trials run.
    pub trials: u64,
}

/// Lines through the origin that are spread evenly, by letting them repel each other.
fn directions(dim: usize) -> Vec<Vec<f64>> {
    let (count, scatter) = ([1, 24, 64, 160][dim - 1], Scatter::new(dim));
    if dim <= 2 {
        return (0..count)
            .map(|k| (std::f64::consts::PI * (k as f64 + 0.3) / count as f64).sin_cos())
            .map(|(sin, cos)| normalized([cos, sin][..dim].to_vec()))
            .collect();
    }
    (0..300).fold((0..count).map(|k| scatter.direction(k)).collect(), |lines: Vec<Vec<f64>>, round| {
        let pushed = |u: &Vec<f64>| {
            let push = lines
                .iter()
                .filter(|v| *v != u)
                .fold(vec![0.0; dim], |push, v| moved(&push, -dot(u, v) / (1.0001 - dot(u, v).powi(2)).powi(2), v));
            normalized(moved(u, 0.06 * 0.99f64.powi(round), &normalized(moved(&push, -dot(&push, u), u))))
        };
        lines.iter().map(pushed).collect()
    })
}

struct Field {
    dim: usize,
    /// By axis and then direction, in steps per unit of length.
    directions: Vec<Vec<f32>>,
    /// The standard deviation of one step of each motion.
    step: f32,
    coarsest: Vec<[f32; MOST_DIM]>,
}

impl Field {
    const STEPS: usize = 2 * (REACH * RESOLUTION) as usize + 8;

    fn new(dim: usize) -> Self {
        let lines = directions(dim);
        let mean_projection =
            (ln_gamma(dim as f64 / 2.0) - ln_gamma((dim as f64 + 1.0) / 2.0)).exp() / std::f64::consts::PI.sqrt();
        let shape = vec![2 * (REACH / MESHES[0]) as usize; dim];
        let corner = |index: usize| {
            std::array::from_fn(|axis| unravel(index, &shape).get(axis).map_or(0.0, |&j| j as f32 * MESHES[0] - REACH))
        };
        Self {
            dim,
            directions: (0..dim).map(|axis| lines.iter().map(|u| u[axis] as f32 * RESOLUTION).collect()).collect(),
            step: (2.0 / (lines.len() as f64 * mean_projection * f64::from(RESOLUTION))).sqrt() as f32,
            coarsest: (0..shape.iter().product()).map(corner).collect(),
        }
    }

    /// Each direction's motion. Where it starts does not matter, as the ratio ignores a constant in W.
    fn motions(&self, key: &Key, trial: u64) -> Vec<f32> {
        let mut steps: Column = vec![[0.0; 8]; self.directions[0].len() * Self::STEPS / 8];
        key.fill(trial, 0, 0, bytemuck::cast_slice_mut(&mut steps));
        vectorized!(simd => for group in &mut steps {
            *group = (lanes::gaussian(load(simd, group)) * self.step).to_array();
        });
        let mut motions = steps.into_flattened();
        for motion in motions.chunks_mut(Self::STEPS) {
            (1..Self::STEPS).for_each(|place| motion[place] += motion[place - 1]);
        }
        motions
    }

    #[inline(always)]
    fn value<S: Simd>(&self, simd: S, motions: &[f32], t: &[f32; MOST_DIM]) -> f32 {
        let (distance, middle) = (t.iter().map(|t| t * t).sum::<f32>().sqrt(), REACH * RESOLUTION + 0.5);
        if distance > REACH {
            return f32::MIN;
        }
        if self.dim == 1 {
            return motions[(t[0] * RESOLUTION + middle) as usize] - distance;
        }
        let mut sums = [0.0; 8];
        for (group, motions) in motions.chunks(8 * Self::STEPS).enumerate() {
            let mut places = lanes::splat(simd, middle);
            for (axis, &t) in self.directions.iter().zip(t) {
                places = lanes::Floats::from_slice(simd, &axis[8 * group..][..8]).mul_add(t, places);
            }
            for (lane, place) in places.to_int::<lanes::Ints<S>>().to_array().into_iter().enumerate() {
                sums[lane] += motions[lane * Self::STEPS + place as usize];
            }
        }
        sums.iter().sum::<f32>() - distance
    }

    /// One trial's ratio on each lattice.
    fn ratios(&self, key: &Key, trial: u64) -> [f64; MESHES.len()] {
        let (motions, mut tops, mut ln_integral) = (self.motions(key, trial), [0.0; MESHES.len()], 0.0);
        vectorized!(simd => {
            let mut points = Vec::new();
            for t in &self.coarsest {
                points.push((*t, self.value(simd, &motions, t)));
            }
            for (level, mesh) in MESHES.into_iter().enumerate() {
                let top = points.iter().fold(f32::MIN, |top, point| top.max(point.1));
                tops[level] = f64::from(top);
                if level == SUMMED {
                    ln_integral = tops[level] + points.iter().map(|point| f64::from((point.1 - top).exp())).sum::<f64>().ln();
                }
                // Room for what a cell's finer points may add: to the sum while it is still to come, then to the maximum.
                let rise = 3.5 * (2.4 * mesh * (self.dim as f32 / 3.0).sqrt()).sqrt();
                let room = if level < SUMMED { rise.max(8.0 + self.dim as f32 * (1.0 + mesh / 2.0)) } else { rise };
                points.retain(|point| point.1 > top - room && level + 1 < MESHES.len());
                for (parent, child) in (0..points.len()).flat_map(|parent| (1..1usize << self.dim).map(move |child| (parent, child))) {
                    let t = std::array::from_fn(|axis| points[parent].0[axis] + (child >> axis & 1) as f32 * mesh / 2.0);
                    points.push((t, self.value(simd, &motions, &t)));
                }
            }
        });
        tops.map(|top| (top - ln_integral).exp())
    }
}

/// Measures K_{d,1} on the CPU. `trials` defaults to some seconds' worth.
pub fn pickands(dim: usize, trials: Option<u64>, seed: u64) -> Result<Pickands> {
    if !(1..=MOST_DIM).contains(&dim) || trials.is_some_and(|trials| !(100..=10_000_000).contains(&trials)) {
        refuse!("`--dim` must be from 1 to {MOST_DIM}, and `--trials` from 100 to 10000000");
    }
    let (field, key, trials) = (
        Field::new(dim),
        Key::new(seed, &format!("pickands {dim}")),
        trials.unwrap_or([100_000, 20_000, 3_000, 200][dim - 1]),
    );
    let ratios: Vec<_> = (0..trials).into_par_iter().map(|trial| field.ratios(&key, trial)).collect();
    let mean = |of: &dyn Fn(&[f64; MESHES.len()]) -> f64| {
        let mut moments = Moments::default();
        ratios.iter().for_each(|trial| moments.add(of(trial)));
        moments.estimate()
    };
    let lattices: Vec<Estimate> = (0..MESHES.len()).map(|level| mean(&|trial| trial[level])).collect();
    // √mesh halves from each fitted lattice to the next, so these weights take ln K to a mesh of 0.
    let (line, parabola) = ([0.0, -1.0, 2.0], [1.0 / 3.0, -2.0, 8.0 / 3.0]);
    let extrapolated = |weights: [f64; 3]| dot(&weights, &FITTED.map(|level| lattices[level].value.ln())).exp();
    let value = extrapolated(line);
    let sampling_error =
        value * mean(&|trial| dot(&line, &FITTED.map(|level| trial[level] / lattices[level].value))).std_error;
    let extrapolation_error = (extrapolated(parabola) - value).abs();
    let estimate = Estimate { value, std_error: sampling_error.hypot(extrapolation_error) };
    let lattices = MESHES.into_iter().map(f64::from).zip(lattices).skip(SUMMED).collect();
    Ok(Pickands {
        dim,
        value,
        std_error: estimate.std_error,
        interval: estimate.interval(),
        sampling_error,
        extrapolation_error,
        lattices,
        trials,
    })
}
