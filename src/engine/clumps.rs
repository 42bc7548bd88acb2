//! Counts and measures the clumps of one trial's surface, on one side.

use super::Atlas;
use crate::case::Case;
use crate::model::{Classifier, Mesh, Model};
use crate::question::{Sides, Statistic, classifier_sigma};
use nalgebra::DMatrix;

/// Two peaks at standardised height z belong to one rough clump if z²(1 − ρ) is below this for each weight.
/// Given the higher, that is the expected fall to the lower in units of the overshoot, which a clump rarely spans.
const REACH: f64 = 6.0;
/// At low levels that rule would link everything.
const LEAST_CORRELATION: f64 = 0.25;

/// One trial's clumps at one level, on the upper side unless only the lower was asked for.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Clumps {
    /// How many there are.
    pub count: f64,
    /// Their total volume.
    pub volume: f64,
    /// The squared semi-axes of the ellipsoid with the tallest one's second moments, longest first.
    pub squared_axes: Vec<f64>,
}

/// Disjoint sets, each named by its least member.
struct Sets(Vec<usize>);

impl Sets {
    fn find(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}

/// Cells that touch `cell`. Each touching pair is listed from at least one of its ends.
fn neighbours(mesh: &Mesh, shape: &[usize], cell: usize, mut visit: impl FnMut(usize)) {
    let mut stride = 1;
    for (axis, &side) in shape.iter().enumerate().rev() {
        let position = cell / stride % side;
        match mesh {
            Mesh::Listed { .. } => {}
            Mesh::Meridians { dim, .. } if axis == 0 => {
                let along = cell % stride;
                if along == 0 || along + 1 == stride {
                    visit(along);
                } else if *dim == 2 {
                    visit((position + 1) % side * stride + along);
                }
            }
            _ if position + 1 < side => visit(cell + stride),
            _ => {}
        }
        stride *= side;
    }
}

/// Joins the cells that touch. Members are places in `cells`.
fn components(mesh: &Mesh, cells: &[usize]) -> Sets {
    let (shape, mut sets) = (mesh.shape(), Sets((0..cells.len()).collect()));
    let mut places = vec![u32::MAX; mesh.cells()];
    (0..).zip(cells).for_each(|(place, &cell)| places[cell] = place);
    for (place, &cell) in cells.iter().enumerate() {
        neighbours(mesh, &shape, cell, |other| {
            if places[other] != u32::MAX {
                sets.join(place, places[other] as usize);
            }
        });
    }
    sets
}

pub struct Finder {
    case: Case,
    volumes: Vec<f64>,
}

impl Finder {
    pub(super) fn new(case: &Case, atlas: &Atlas) -> Self {
        Self { case: case.clone(), volumes: atlas.mesh.volumes() }
    }

    pub fn none(&self) -> Clumps {
        Clumps { squared_axes: vec![0.0; self.case.model.dim()], ..Clumps::default() }
    }

    pub(super) fn measure(&self, atlas: &Atlas, surface: &[f32], sup: f64) -> Vec<Clumps> {
        let at = |&level: &f64| {
            if sup > self.case.threshold(level) { self.at_level(atlas, surface, level) } else { self.none() }
        };
        self.case.levels.iter().map(at).collect()
    }

    fn at_level(&self, atlas: &Atlas, surface: &[f32], level: f64) -> Clumps {
        let (case, threshold) = (&self.case, self.case.threshold(level) as f32);
        let sign = if case.question.sides == Sides::Lower { -1.0 } else { 1.0 };
        // The lift makes up for peaks between the cells, so that the count settles as the mesh is refined.
        let height = |cell: usize| (sign * surface[cell] + atlas.lift[cell]) * atlas.inverse[cell];
        let mut cells: Vec<usize> = (0..surface.len()).filter(|&cell| height(cell) > threshold).collect();
        // Tallest first, so that each set is named by its peak.
        cells.sort_by(|&a, &b| height(b).total_cmp(&height(a)));
        let mut sets = components(&atlas.mesh, &cells);
        if let Model::Classifier(model) = &case.model {
            self.link(model, &atlas.mesh, &cells, level, &mut sets);
        }
        let count = (0..cells.len()).filter(|&place| sets.find(place) == place).count();
        let sup_is_this_side = case.question.sides != Sides::Both
            || (case.model.is_antipodal() && case.question.statistic != Statistic::Relative);
        let above = |place: &usize| sign * surface[cells[*place]] * atlas.inverse[cells[*place]] > threshold;
        let tallest: Vec<usize> =
            (0..cells.len()).filter(above).filter(|&place| sets.find(place) == 0).map(|place| cells[place]).collect();
        Clumps {
            count: count.max(sup_is_this_side.into()) as f64,
            volume: (0..cells.len()).filter(above).fold(0.0, |sum, place| sum + self.volumes[cells[place]]),
            squared_axes: self.squared_axes(&atlas.mesh, &tallest),
        }
    }

    /// A rough clump is a dust of components. Joins each to the tallest clump whose peak is within a clump's own
    /// scale. Only those peaks count, since chains of dust would link more the finer the mesh is.
    fn link(&self, model: &Classifier, mesh: &Mesh, cells: &[usize], level: f64, sets: &mut Sets) {
        let peaks: Vec<(usize, Vec<f64>)> = (0..cells.len())
            .filter(|&place| sets.find(place) == place)
            .map(|place| (place, mesh.weight(cells[place])))
            .collect();
        let sigmas: Vec<f64> = peaks.iter().map(|peak| classifier_sigma(model.error(&peak.1))).collect();
        let mut heads: Vec<usize> = Vec::new();
        for (lower, (place, w)) in peaks.iter().enumerate() {
            let z = level * self.case.question.classifier_scale(model.error(w)) / sigmas[lower];
            let least = (1.0 - REACH * model.free_weights() as f64 / (z * z)).max(LEAST_CORRELATION);
            match heads.iter().find(|&&head| model.covariance(w, &peaks[head].1) > least * sigmas[lower] * sigmas[head])
            {
                Some(&head) => sets.join(*place, peaks[head].0),
                None => heads.push(lower),
            }
        }
    }

    fn squared_axes(&self, mesh: &Mesh, cells: &[usize]) -> Vec<f64> {
        let (dim, total) = (self.case.model.dim(), cells.iter().map(|&cell| self.volumes[cell]).sum::<f64>());
        if total <= 0.0 {
            return vec![0.0; dim];
        }
        let points: Vec<(Vec<f64>, f64)> =
            cells.iter().map(|&cell| (mesh.weight(cell), self.volumes[cell] / total)).collect();
        let mean = |of: &dyn Fn(&[f64]) -> f64| points.iter().map(|(w, share)| share * of(w)).sum::<f64>();
        let centre: Vec<f64> = (0..points[0].0.len()).map(|axis| mean(&|w| w[axis])).collect();
        let moments =
            DMatrix::from_fn(centre.len(), centre.len(), |a, b| mean(&|w| (w[a] - centre[a]) * (w[b] - centre[b])));
        let mut axes: Vec<f64> =
            moments.symmetric_eigenvalues().iter().map(|moment| (dim + 2) as f64 * moment.max(0.0)).collect();
        axes.sort_by(|a, b| b.total_cmp(a));
        axes.truncate(dim);
        axes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(mesh: &Mesh, cells: &[usize]) -> usize {
        let mut sets = components(mesh, cells);
        (0..cells.len()).filter(|&place| sets.find(place) == place).count()
    }

    #[test]
    fn a_run_joins_across_a_circles_seam_but_not_across_a_lines_ends() {
        assert_eq!(count(&Mesh::cube(0.0, 1.0, 5, 1), &[0, 1, 3, 4]), 2);
        // Six weights round a circle, as two meridians that share their ends. All but one are above.
        assert_eq!(count(&Mesh::meridians(1, 1, 3), &[0, 1, 3, 4, 5, 6, 7]), 1);
        assert_eq!(count(&Mesh::meridians(1, 1, 3), &[1, 2, 5, 6]), 2);
    }

    #[test]
    fn a_sphere_joins_at_its_poles_and_its_seam() {
        let mesh = Mesh::meridians(2, 4, 8);
        let poles: Vec<usize> = (0..8).map(|meridian| 9 * meridian).collect();
        assert_eq!(count(&mesh, &[&poles[..], &[1, 9 * 4 + 1]].concat()), 1);
        assert_eq!(count(&mesh, &[4, 9 * 7 + 4]), 1);
        assert_eq!(count(&mesh, &[4, 9 * 4 + 4]), 2);
    }

    #[test]
    fn the_end_of_one_row_does_not_touch_the_start_of_the_next() {
        assert_eq!(count(&Mesh::cube(0.0, 1.0, 4, 2), &[3, 4]), 2);
    }
}
