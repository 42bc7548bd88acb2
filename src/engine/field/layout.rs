//! The mesh of a field at finite n, and how Z is brought onto it.

use super::{arrangement, interpolation};
use crate::backend::cpu::CpuField;
use crate::case::Case;
use crate::engine::Accuracy;
use crate::engine::limits::FEW_WEIGHTS;
use crate::kernel::field::{Source, Stage};
use crate::math::matrix::Matrix;
use crate::math::{chebyshev, dot, to_f32};
use crate::model::{Losses, Mesh, Net, Points, Precision, Space};
use crate::question::{Statistic, Supremum};
use rayon::prelude::*;
use std::sync::Arc;

/// The share of the largest σ to which a smooth net's Z is computed.
pub const TOLERANCE: f64 = 1e-3;
/// The widest step of a lattice that puts a point near every peak, for 1, 2 and 3 weights.
const RESOLVING_STEPS: [f64; 3] = [0.05, 0.125, 0.25];

/// The most entries of a perceptron's table of errors.
const MOST_TABULATED: usize = 1 << 26;

pub struct Layout {
    pub mesh: Mesh,
    /// Weights after the mesh's, which have no volume. If there are any, they make every classification of a table.
    pub extra: Vec<Vec<f64>>,
    pub source: Source,
    pub stages: Vec<Stage>,
    pub errors: Vec<f32>,
    /// 1 throughout where the question does not need them.
    pub sigmas: Vec<f32>,
    /// What is added to Z for the peaks between cells: on this mesh, and on the half as fine, where it is NaN for
    /// the cells that are not part of it.
    pub lifts: Option<[Vec<f32>; 2]>,
    pub accuracy: Accuracy,
    pub search: &'static str,
    pub tolerance: f64,
}

/// Whether ascent from a mesh's peaks can be trusted to find the supremum.
pub fn resolves(net: &Net, mesh: &Mesh) -> bool {
    let Mesh::Product { axes, .. } = mesh else { return false };
    !net.shape.layered
        && RESOLVING_STEPS.get(axes.len() - 1).is_some_and(|widest| axes[0][1] - axes[0][0] <= widest * 1.001)
}

/// A net's mesh. Left to itself, it has at most about `most_cells`.
pub fn net_mesh(case: &Case, net: &Net, most_cells: usize) -> Mesh {
    let dim = case.model.dim();
    let Space::Box(low, high) = net.space else {
        return net.scattered(
            case.grid.map_or(most_cells.min(256 * dim).min(1024), |side| side.pow(dim as u32).next_multiple_of(2)),
        );
    };
    let most_side = (most_cells as f64 + 0.5).powf(1.0 / dim as f64).min(4097.0) as usize;
    let resolving = RESOLVING_STEPS.get(dim - 1).map_or(9, |step| ((high - low) / step).ceil() as usize + 1);
    // Odd, so that every other point makes a mesh too.
    let own = (resolving.max([257, 33, 17, 9][dim.min(4) - 1]) | 1).min((most_side - 1) | 1);
    match (case.grid, case.supremum) {
        (Some(side), Supremum::Grid) => Mesh::cube(low, high, side, dim),
        // A coarse grid must not change an answer about the continuum.
        (Some(side), Supremum::Continuum) if dim <= FEW_WEIGHTS => Mesh::cube(low, high, side.max(own), dim),
        (None, _) if dim <= FEW_WEIGHTS => Mesh::cube(low, high, own, dim),
        _ => net.scattered(1024),
    }
}

/// Each weight's errors on a table's rows. Adding those up costs far less than classifying every sample again.
fn tabulated(rows: usize, point: impl Fn(usize) -> Vec<f64> + Sync, weights: &[Vec<f64>]) -> Losses {
    let (mut errors, packed) = (vec![0.0; rows * weights.len()], weights.concat());
    errors.par_chunks_mut(weights.len()).enumerate().for_each(|(row, errors)| {
        let point = point(row);
        errors
            .iter_mut()
            .zip(packed.chunks(point.len()))
            .for_each(|(error, w)| *error = f32::from(dot(w, &point) < 0.0));
    });
    Losses::new(vec![String::new(); weights.len()], errors)
}

impl Layout {
    fn exact(mesh: Mesh, source: Source, errors: Vec<f32>, sigmas: Vec<f32>, search: &'static str) -> Self {
        Self {
            mesh,
            extra: Vec::new(),
            source,
            stages: Vec::new(),
            errors,
            sigmas,
            lifts: None,
            accuracy: Accuracy::Exact,
            search,
            tolerance: 0.0,
        }
    }

    pub fn of_losses(losses: &Arc<Losses>, samples: usize) -> Self {
        let (errors, sigmas): (Vec<f64>, Vec<f64>) =
            (0..losses.candidates()).map(|candidate| losses.moments(candidate)).unzip();
        // Packed now, so that no trial's time pays for it.
        losses.bits();
        let source = Source::Losses { losses: losses.clone(), samples, errors: to_f32(&losses.errors) };
        let common = losses.origins.iter().copied().fold(f64::MAX, f64::min);
        let errors: Vec<f64> = errors.iter().map(|error| error - common).collect();
        Self::exact(losses.mesh(), source, to_f32(&errors), to_f32(&sigmas), "every candidate")
    }

    pub fn of_net(case: &Case, net: &Arc<Net>, samples: usize) -> Self {
        let (mesh, dim) = (net_mesh(case, net, 1 << 18), net.shape.weights());
        let is_tabulated = |table: &&Points| net.space == Space::Sphere && table.len * mesh.cells() <= MOST_TABULATED;
        if let Some(table) = net.table().filter(is_tabulated) {
            let fine = net.fine_rows().filter(|_| case.supremum == Supremum::Continuum && !case.is_pilot);
            let (fine, extra) = fine.and_then(|fine| Some((fine, arrangement::cells(fine)?))).unzip();
            let search = if fine.is_some() { "every classification" } else { "the grid's own maximum" };
            let (point, extra) = (
                |row| fine.map_or_else(|| table.row(row).0, |fine| fine.rows[row].to_vec()),
                extra.unwrap_or_default(),
            );
            let losses = tabulated(table.len, point, &[&mesh.weights()[..], &extra].concat());
            return Self { mesh, extra, search, ..Self::of_losses(&Arc::new(losses), samples) };
        }
        let sigma_range = interpolation::sigma_range(net);
        let (mut points, mut stages) = (mesh.clone(), Vec::new());
        if let Mesh::Product { axes, .. } = &mesh
            && let Some(count) = interpolation::nodes_needed(net, &case.question, sigma_range, samples, axes[0].len())
        {
            let (axis, side) = (&axes[0], axes[0].len());
            let nodes = chebyshev::nodes(axis[0], axis[side - 1], count);
            let matrix = Matrix::from_rows(count, axis.iter().map(|&w| chebyshev::weights(&nodes, w)));
            stages = (0..dim).map(|done| Stage::multiply(matrix.clone(), side.pow(done as u32))).collect();
            points = Mesh::Product { axes: vec![nodes; dim], corners: false };
        }
        let needs_sigma = case.question.statistic != Statistic::Raw || case.question.sigma_floor > 0.0;
        let moments = |cell: usize| {
            let w = points.weight(cell);
            let variance = if needs_sigma { net.sigma(&w, Precision::Rough, false).value.powi(2) } else { 1.0 };
            (net.error(&w, Precision::Full, false).value as f32, variance as f32)
        };
        let (errors, variances): (Vec<f32>, Vec<f32>) = (0..points.cells()).into_par_iter().map(moments).unzip();
        let mut sigmas = if needs_sigma { CpuField::interpolate(&stages, variances) } else { vec![1.0; mesh.cells()] };
        sigmas.iter_mut().for_each(|variance| *variance = variance.max(0.0).sqrt());
        let side = if let Mesh::Product { axes, .. } = &points { axes[0].len() } else { 0 };
        let weights = Matrix::from_rows(dim, (0..points.cells()).map(|cell| points.weight(cell)));
        let source = Source::Net { net: net.clone(), samples, weights, errors: errors.clone(), side };
        let exact = Self::exact(mesh, source, CpuField::interpolate(&stages, errors), sigmas, "the grid's own maximum");
        let scale = if case.question.statistic == Statistic::Raw { sigma_range.1 } else { 1.0 };
        Self { stages, tolerance: if net.space == Space::Sphere { 0.0 } else { TOLERANCE * scale }, ..exact }
    }
}
