//! Every way in which a perceptron with two free weights can classify a small table.
//!
//! Each row's boundary is a great circle of weights, and the circles cut the sphere into cells. Every cell has an edge,
//! so stepping off the middle of each edge to either side finds them all.

use crate::math::{dot, moved, norm, normalized};
use crate::model::FineRows;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::f64::consts::PI;

/// One bit for each row.
type Errors = [u64; FineRows::MOST.div_ceil(64)];

/// The middle of an edge, and how far it is from the other circles.
struct Edge {
    middle: Vec<f64>,
    margin: f64,
}

fn cross(a: &[f64], b: &[f64]) -> Vec<f64> {
    (0..3).map(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3]).collect()
}

/// The edges on half of the circle at right angles to `z`. Rows within `least` of it are its repeats.
fn edges(z: &[f64], rows: &[[f64; 3]], least: f64) -> Vec<Edge> {
    let first = normalized(cross(z, if z[0].abs() < 0.5 { &[1.0, 0.0, 0.0] } else { &[0.0, 1.0, 0.0] }));
    let second = cross(z, &first);
    let in_plane = rows.iter().map(|row| [dot(row, &first), dot(row, &second)]);
    let others: Vec<[f64; 2]> = in_plane.filter(|other| norm(other) > least).collect();
    let mut turns: Vec<f64> = others.iter().map(|[x, y]| (-x).atan2(*y).rem_euclid(PI)).collect();
    turns.sort_by(f64::total_cmp);
    turns.extend(turns.first().map(|turn| turn + PI));
    let edge = |ends: &[f64]| {
        let (sin, cos) = ((ends[0] + ends[1]) / 2.0).sin_cos();
        let margin = others.iter().map(|[x, y]| (x * cos + y * sin).abs()).fold(1.0, f64::min);
        Edge { middle: first.iter().zip(&second).map(|(a, b)| a * cos + b * sin).collect(), margin }
    };
    turns.windows(2).map(edge).collect()
}

/// A weight in every cell, unless the rows crowd so that rounding may hide cells.
pub fn cells(FineRows { rows, rounding }: &FineRows) -> Option<Vec<Vec<f64>>> {
    // Rounding opens cells between rows that are in line, and those are narrower than this.
    let least = 4.0 * rounding;
    let edges: Vec<(&[f64; 3], Edge)> =
        rows.par_iter().flat_map_iter(|z| edges(z, rows, least).into_iter().map(move |edge| (z, edge))).collect();
    // Cells that are only a little wider mean that true ones cannot be told from those.
    if edges.iter().any(|(_, edge)| (least..64.0 * least).contains(&edge.margin)) {
        return None;
    }
    let errors = |w: &[f64]| {
        let mut errors = Errors::default();
        for (row, z) in rows.iter().enumerate() {
            errors[row / 64] |= u64::from(z[0] * w[0] + z[1] * w[1] + z[2] * w[2] < 0.0) << (row % 64);
        }
        errors
    };
    // Of a cell and its antipode, the one that is right on the first row stands for both.
    let beside = |(z, edge): &(&[f64; 3], Edge)| {
        [0.5, -0.5].map(|side| {
            let w = normalized(moved(&edge.middle, side * edge.margin, *z));
            let w = if dot(&w, &rows[0]) < 0.0 { w.iter().map(|w| -w).collect() } else { w };
            (errors(&w), w)
        })
    };
    let found: BTreeMap<Errors, Vec<f64>> =
        edges.par_iter().filter(|(_, edge)| edge.margin > least).flat_map_iter(beside).collect();
    // Rows in general position have rows²/2 such pairs. Far fewer may mean that an outlier has squeezed the rest flat.
    let is_whole = 8 * found.len() >= rows.len() * rows.len();
    is_whole.then(|| found.into_values().flat_map(|w| [w.iter().map(|w| -w).collect(), w]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::quadrature::Scatter;
    use crate::model::Net;

    fn cells_of(points: impl Iterator<Item = (f64, f64)>) -> Option<usize> {
        let (x, y): (Vec<f64>, Vec<f64>) = points.unzip();
        let classes: Vec<bool> = (0..x.len()).map(|row| row % 3 == 0).collect();
        cells(Net::perceptron_on_table(vec![x, y], &classes, true).unwrap().fine_rows()?).map(|cells| cells.len())
    }

    fn scattered(rows: usize) -> impl Iterator<Item = (f64, f64)> {
        let scatter = Scatter::new(2);
        (0..rows).map(move |row| scatter.normal(row)).map(|point| (point[0], point[1]))
    }

    #[test]
    fn points_in_general_position_have_covers_count() {
        assert_eq!(cells_of(scattered(25)), Some(25 * 24 + 2));
    }

    /// The threshold functions on a square grid of side 2, 3 and 4.
    #[test]
    fn points_in_line_open_no_false_cells() {
        let grid =
            |side: i32| (0..side * side).map(move |i| (0.1 * f64::from(i / side), 7.0 + f64::from(i % side) / 3.0));
        assert_eq!([2, 3, 4].map(|side| cells_of(grid(side))), [Some(14), Some(58), Some(174)]);
    }

    #[test]
    fn an_outlier_or_a_tight_cluster_hides_no_cell() {
        for scale in [1e3, 1e7] {
            assert_eq!(cells_of(scattered(60).chain([(scale, 0.3)])), Some(61 * 60 + 2), "{scale}");
            let shrink = |(row, (x, y)): (usize, (f64, f64))| if row < 20 { (x / scale, y / scale) } else { (x, y) };
            assert_eq!(cells_of(scattered(60).enumerate().map(shrink)), Some(60 * 59 + 2), "{scale}");
        }
    }

    #[test]
    fn a_table_that_an_outlier_squeezes_flat_is_left_to_the_search() {
        for far in [1e12, 1e15, 1e38] {
            assert_eq!(cells_of(scattered(100).chain([(far, 0.0)])), None, "{far}");
        }
    }
}
