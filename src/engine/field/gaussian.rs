//! The Gaussian limit of every family, as linear stages applied to independent normal numbers.
//!
//! The field is exact on its mesh. For the continuum, each cell is lifted by what its mesh is expected to miss.

use super::best_tile;
use super::layout::{self, Layout};
use crate::backend::cpu::CpuField;
use crate::case::Case;
use crate::engine::Accuracy;
use crate::engine::classifier::lift;
use crate::engine::limits::FEW_WEIGHTS;
use crate::error::{Result, refuse};
use crate::kernel::field::{FieldDraw, FieldKernel, Source, Stage};
use crate::math::cholesky;
use crate::math::matrix::Matrix;
use crate::math::quadrature::Scatter;
use crate::math::{norm, to_f32, to_f64, unravel};
use crate::model::{Classifier, Geometry, Mesh, Model, Space};
use crate::question::{Question, Supremum};
use rayon::prelude::*;
use std::f64::consts::TAU;

/// The most cells of a field with no structure: rough ones have full rank, smooth ones far less.
const MOST_ROUGH_CELLS: usize = 4200;
const MOST_SMOOTH_CELLS: usize = 129 * 129;
const MOST_SIDE: usize = 1 << 15;
const PILOT_TRIALS: u64 = 2048;
/// The share of a measured lift that is in doubt: twice the pilot's standard error, and as much again for the terms
/// past the leading one.
const PILOT_DOUBT: f32 = 0.1;

/// A first guess at a layout's lifts, and whether it is known to be right.
type Guess = ([Vec<f32>; 2], bool);

pub fn layout(case: &Case) -> Result<Layout> {
    // Only a grid's own maximum depends on the grid, so the continuum keeps the mesh that it was calibrated on.
    let own_side = case.grid.filter(|_| case.supremum == Supremum::Grid);
    let (mut layout, guesses) = match &case.model {
        Model::Classifier(model) => classifier(case, model, own_side)?,
        Model::Net(net) => {
            let mut unforced = case.clone();
            unforced.grid = own_side;
            let mesh = layout::net_mesh(&unforced, net, if case.model.dim() == 3 { 3375 } else { 2401 });
            let layout = dense(
                &case.model,
                mesh,
                if net.space == Space::Sphere { MOST_ROUGH_CELLS } else { MOST_SMOOTH_CELLS },
            )?;
            // A smooth peak is missed by the square of the step.
            let scale = |cell: usize| case.question.scale(1.0, layout.sigmas[cell].into()).unwrap_or(0.0);
            let guesses = (layout.mesh.shape().len() == case.model.dim() && net.space != Space::Sphere)
                .then(|| on_lattice(&layout.mesh, |cell, coarseness| scale(cell) * coarseness.powi(2)));
            (layout, guesses.map(|lifts| (lifts, false)))
        }
        Model::Losses(losses) => {
            if losses.examples() as f64 * (losses.candidates() as f64).powi(2) > 1e11 {
                refuse!(
                    "the Gaussian limit needs the candidates' covariances, so rows × candidates² can be at most 10^11"
                );
            }
            return Ok(Layout { search: "every candidate", ..dense(&case.model, losses.mesh(), MOST_ROUGH_CELLS)? });
        }
    };
    match guesses {
        _ if case.supremum == Supremum::Grid => {}
        None => (layout.accuracy, layout.search) = (Accuracy::LowerBound, "the best of a scattered set of weights"),
        Some((lifts, is_known)) => {
            (layout.accuracy, layout.search, layout.lifts) =
                (Accuracy::Extrapolated, "a mesh, extrapolated to the continuum", Some(lifts));
            let factor = if is_known { 1.0 } else { calibration(case, &layout)? };
            let [fine, coarse] = layout.lifts.get_or_insert_default();
            // A pilot makes the two meshes agree, so its own error would not show as a difference between them.
            coarse
                .iter_mut()
                .zip(&*fine)
                .for_each(|(coarse, fine)| *coarse += if is_known { 0.0 } else { PILOT_DOUBT * fine });
            fine.iter_mut().chain(coarse).for_each(|lift| *lift *= factor);
        }
    }
    Ok(layout)
}

/// `lift(cell, coarseness)` on a lattice, and on its every other point.
fn on_lattice(mesh: &Mesh, lift: impl Fn(usize, f64) -> f64) -> [Vec<f32>; 2] {
    let shape = mesh.shape();
    let is_coarse = |cell: usize| match mesh {
        Mesh::Meridians { dim: 1, .. } => (cell % shape[1]).is_multiple_of(2),
        Mesh::Meridians { .. } => unravel(cell, &shape).iter().all(|j| j % 2 == 0),
        _ => unravel(cell, &shape).iter().zip(&shape).all(|(j, side)| (side - 1 - j) % 2 == 0),
    };
    paired(mesh.cells(), is_coarse, lift)
}

fn paired(cells: usize, is_coarse: impl Fn(usize) -> bool, lift: impl Fn(usize, f64) -> f64) -> [Vec<f32>; 2] {
    let coarse = |cell: usize| if is_coarse(cell) { lift(cell, 2.0) as f32 } else { f32::NAN };
    [(0..cells).map(|cell| lift(cell, 1.0) as f32).collect(), (0..cells).map(coarse).collect()]
}

/// The multiple of the lifts that makes the two meshes agree on the mean supremum, from a fixed pilot run.
fn calibration(case: &Case, layout: &Layout) -> Result<f32> {
    let mut pilot = case.clone();
    pilot.seed = u64::MAX;
    if matches!(case.model, Model::Classifier(_)) {
        pilot.question = Question::default();
    }
    let (mut job, _) = layout.job(&pilot);
    let lifts = [job.views[0].clone(), job.views[2].clone()];
    job.views[2].lift.fill(0.0);
    let batch = |first: u64| -> Result<[f64; 2]> {
        let mut kernel = CpuField::new(&job);
        kernel.fill(
            &(first..first + 16).map(|trial| FieldDraw { trial, given: Vec::new() }).collect::<Vec<FieldDraw>>(),
        )?;
        let mut differences = [0.0; 2];
        for (view, sign) in [(1, 1.0), (2, -1.0)] {
            let tiles = kernel.reduce(view)?.tiles;
            for best in tiles.chunks(tiles.len() / 16).map(best_tile) {
                differences[0] += sign * f64::from(best.score);
                differences[1] -= sign
                    * f64::from(lifts[view - 1].lift[best.cell as usize] * lifts[view - 1].inverse[best.cell as usize]);
            }
        }
        Ok(differences)
    };
    let trials = if matches!(case.model, Model::Classifier(_)) { PILOT_TRIALS } else { PILOT_TRIALS / 8 };
    let batches: Vec<[f64; 2]> =
        (0..trials / 16).into_par_iter().map(|index| batch(16 * index)).collect::<Result<_>>()?;
    let [gained, guessed] = [0, 1].map(|part| batches.iter().map(|batch| batch[part]).sum::<f64>());
    Ok(if guessed > 0.0 && gained.abs() < 1e20 { (gained / guessed) as f32 } else { 0.0 })
}

fn on_mesh(model: &Model, mesh: Mesh, normals: usize, stages: Vec<Stage>) -> Layout {
    let (errors, sigmas): (Vec<f64>, Vec<f64>) =
        (0..mesh.cells()).into_par_iter().map(|cell| model.moments(&mesh.weight(cell))).unzip();
    let (errors, sigmas, source) = (to_f32(&errors), to_f32(&sigmas), Source::Normals(normals));
    Layout {
        mesh,
        extra: Vec::new(),
        source,
        stages,
        errors,
        sigmas,
        lifts: None,
        accuracy: Accuracy::Exact,
        search: "the grid's own maximum",
        tolerance: 0.0,
    }
}

/// Any field, through a factor of its covariance matrix.
fn dense(model: &Model, mesh: Mesh, most_cells: usize) -> Result<Layout> {
    if mesh.cells() > most_cells {
        refuse!(
            "the Gaussian limit of this model takes at most {most_cells} weights, and {} were asked for",
            mesh.cells()
        );
    }
    let (weights, mut layout) = (mesh.weights(), on_mesh(model, mesh, 0, Vec::new()));
    let (covariances, variances) = model.covariances(&weights);
    let mut matrix = cholesky::factor(&variances, 2e-4, covariances);
    // The factor gives the correlations. σ is known more closely, and a far tail is sensitive to it.
    for (row, &sigma) in matrix.values.chunks_mut(matrix.columns).zip(&layout.sigmas) {
        let length = norm(&to_f64(row)) as f32;
        row.iter_mut().for_each(|entry| *entry *= sigma / length.max(f32::MIN_POSITIVE));
    }
    (layout.source, layout.stages) = (Source::Normals(matrix.columns), vec![Stage::multiply(matrix, 1)]);
    Ok(layout)
}

/// A classifier's field.
fn classifier(case: &Case, model: &Classifier, own_side: Option<usize>) -> Result<(Layout, Option<Guess>)> {
    let usual_side = match (model.geometry, model.dim) {
        (Geometry::Circle, _) => Some(256),
        (Geometry::Sphere, 2) => Some(160),
        (Geometry::Orthant, dim @ ..=FEW_WEIGHTS) => Some([1024, 128, 40, 16][dim - 1]),
        (Geometry::Rectangle, dim @ ..=2) => Some([128, 24][dim - 1]),
        _ => None,
    };
    let Some(side) = own_side.or(usual_side) else {
        // Half of a sphere's weights are antipodes, which add nothing to the rank.
        let layout =
            dense(&case.model, scattered(model, if model.is_perceptron() { 2048 } else { 1024 }), MOST_ROUGH_CELLS)?;
        let lifts = (model.dim <= FEW_WEIGHTS && model.is_perceptron())
            .then(|| paired(2048, |cell| cell < 2048 >> model.dim, |_, coarseness| coarseness.sqrt()));
        return Ok((layout, lifts.map(|lifts| (lifts, false))));
    };
    let step = 1.0 / side as f64;
    if model.is_perceptron() {
        let mesh = if own_side.is_none() && model.dim == 2 {
            Mesh::meridians(2, side / 2, side / 2)
        } else {
            Mesh::of_classifier(model, side)
        };
        let (meridians, steps) = (mesh.shape()[0], mesh.shape()[1] - 1);
        let layout = if model.dim == 2 && side <= 256 {
            sphere(case, model, mesh)
        } else {
            dense(&case.model, mesh, MOST_ROUGH_CELLS)?
        };
        let lifts = on_lattice(&layout.mesh, |cell, coarseness| {
            coarseness.sqrt() * lift(model, &layout.mesh.weight(cell), 1.0 / steps as f64, meridians)
        });
        return Ok((layout, Some((lifts, model.dim == 1))));
    }
    if side > MOST_SIDE || (model.geometry == Geometry::Rectangle && side > 256) {
        refuse!("in the Gaussian limit, `grid` can be at most {MOST_SIDE} for orthants and 256 for rectangles");
    }
    let layout = sheet(case, model, side);
    let is_coarse = |cell: usize| layout.mesh.weight(cell).iter().all(|edge| (edge * side as f64).round() % 2.0 == 0.0);
    let lifts = paired(layout.mesh.cells(), is_coarse, |cell, coarseness| {
        lift(model, &layout.mesh.weight(cell), coarseness * step, 0)
    });
    Ok((layout, Some((lifts, true))))
}

/// Boxes: the white noise within each, less its share of the whole cube's.
fn sheet(case: &Case, model: &Classifier, side: usize) -> Layout {
    let (dim, gain, at) = (model.dim, (side as f64).sqrt().recip(), |j: usize| j as f64 / side as f64);
    let (mesh, mut stages, whole): (Mesh, Vec<Stage>, usize) = if model.geometry == Geometry::Orthant {
        let stages = (0..dim as u32)
            .map(|done| Stage::Accumulate { len: side, inner: side.pow(done), gain: gain as f32 })
            .collect();
        (
            Mesh::Product { axes: vec![(1..=side).map(at).collect(); dim], corners: false },
            stages,
            side.pow(dim as u32) - 1,
        )
    } else {
        // The whole interval comes first.
        let intervals: Vec<(usize, usize)> =
            (0..side).flat_map(|a| (a + 1..=side).rev().map(move |b| (a, b))).collect();
        let matrix = Matrix::from_rows(
            side,
            intervals.iter().map(|&(a, b)| (0..side).map(move |j| if (a..b).contains(&j) { gain } else { 0.0 })),
        );
        let cell = |index: usize| {
            let chosen: Vec<(usize, usize)> =
                unravel(index, &vec![intervals.len(); dim]).into_iter().map(|j| intervals[j]).collect();
            let w: Vec<f64> =
                chosen.iter().map(|ends| at(ends.0)).chain(chosen.iter().map(|ends| at(ends.1))).collect();
            let volume: f64 = w.iter().map(|edge| at(1) * if edge.fract() == 0.0 { 0.5 } else { 1.0 }).product();
            (w, volume)
        };
        let (weights, volumes) = (0..intervals.len().pow(dim as u32)).map(cell).unzip();
        (
            Mesh::Listed { weights, volumes },
            (0..dim as u32).map(|done| Stage::multiply(matrix.clone(), intervals.len().pow(done))).collect(),
            0,
        )
    };
    stages.push(Stage::Pin { whole });
    on_mesh(&case.model, mesh, side.pow(dim as u32), stages)
}

/// The 2-sphere. Turning about the teacher changes nothing, so each frequency round it is an independent field.
fn sphere(case: &Case, model: &Classifier, mesh: Mesh) -> Layout {
    let (meridians, bins) = (mesh.shape()[0], mesh.shape()[1]);
    let weights = mesh.weights();
    let covariances: Vec<Vec<f64>> = (0..bins * bins)
        .into_par_iter()
        .map(|pair| {
            (0..meridians).map(|m| model.covariance(&weights[pair / bins], &weights[m * bins + pair % bins])).collect()
        })
        .collect();
    let turn = |frequency: usize, meridian: usize| TAU * (frequency * meridian) as f64 / meridians as f64;
    let factor = |frequency: usize| {
        let wave: Vec<f64> = (0..meridians).map(|meridian| turn(frequency, meridian).cos()).collect();
        let entry = |a: usize, b: usize| crate::math::dot(&covariances[a * bins + b], &wave);
        let variances: Vec<f64> = (0..bins).map(|bin| entry(bin, bin).max(0.0)).collect();
        cholesky::factor(&variances, 1e-5, |a| (0..bins).map(|b| entry(a, b)).collect())
    };
    let factors: Vec<Matrix> = (0..meridians).into_par_iter().map(factor).collect();
    let rank = factors.iter().map(|factor| factor.columns).max().unwrap_or(1);
    let padded = factors.iter().flat_map(|factor| {
        (0..bins).map(move |bin| to_f64(factor.row(bin)).into_iter().chain(std::iter::repeat(0.0)).take(rank))
    });
    // Hartley's basis diagonalises a symmetric circulant matrix with real numbers.
    let hartley = (0..meridians).map(|meridian| {
        (0..meridians)
            .map(move |frequency| turn(frequency, meridian))
            .map(|x| (x.cos() + x.sin()) / (meridians as f64).sqrt())
    });
    let stages = vec![
        Stage::Multiply { matrix: Matrix::from_rows(rank, padded), blocks: meridians, inner: 1 },
        Stage::multiply(Matrix::from_rows(meridians, hartley), bins),
    ];
    on_mesh(&case.model, mesh, meridians * rank, stages)
}

/// Scattered weights: antipodal pairs on a sphere, and boxes that are large enough to have a variance.
fn scattered(model: &Classifier, count: usize) -> Mesh {
    let scatter = Scatter::new(model.coordinates());
    let (weights, volumes) =
        (0..count).map(|index| model.scattered(&scatter, index)).map(|(w, volume)| (w, volume / count as f64)).unzip();
    Mesh::Listed { weights, volumes }
}
