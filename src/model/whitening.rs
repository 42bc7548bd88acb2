//! Changes of a table's coordinates that keep its scales from spoiling a search.
//!
//! A perceptron's set of classifications is the same after any invertible linear map of its inputs.

use crate::error::{Result, refuse};
use crate::math::lanes::{Column, column};
use crate::math::{dot, norm, normalized};
use nalgebra::DMatrix;
use std::f64::consts::PI;

/// The centre that is taken off a column, and the spread that it is then divided by.
fn centre_and_spread(values: &[f64], centred: bool) -> (f64, f64) {
    let count = values.len() as f64;
    // Measured from the first value, so that a constant column comes out exactly 0.
    let centre =
        if centred { values[0] + values.iter().map(|value| (value - values[0]) / count).sum::<f64>() } else { 0.0 };
    let reach = values.iter().map(|value| (value - centre).abs()).fold(0.0, f64::max);
    let spread = reach * (values.iter().map(|value| ((value - centre) / reach).powi(2)).sum::<f64>() / count).sqrt();
    (centre, if reach > 0.0 { spread } else { 1.0 })
}

pub fn standardized(values: &[f64], centred: bool) -> Column {
    let (centre, spread) = centre_and_spread(values, centred);
    column(values.iter().map(|value| ((value - centre) / spread) as f32))
}

/// The rows of a small table with three search coordinates, before they are rounded to single precision.
#[derive(Debug)]
pub struct FineRows {
    pub rows: Vec<[f64; 3]>,
    /// About how far the rounding of the table's own numbers may have moved one.
    pub rounding: f64,
}

impl FineRows {
    /// Such a table has about rows² classifications, each with an error for every row.
    pub const MOST: usize = 320;
}

/// The way back from a perceptron's search coordinates to the table's.
#[derive(Debug)]
pub struct Whitening {
    /// For each search coordinate, the weights on the table's columns that compute it. A bias comes last.
    basis: Vec<Vec<f64>>,
    /// With two coordinates, the rows' distinct directions, which the search sees equally spaced.
    angles: Vec<f64>,
    pub fine: Option<FineRows>,
}

impl Whitening {
    /// Returns the rows too, as unit vectors that point to the side where they belong.
    pub fn of(mut inputs: Vec<Vec<f64>>, classes: &[bool], bias: bool) -> Result<(Self, Vec<Column>)> {
        let rows = classes.len();
        let scales: Vec<(f64, f64)> = inputs.iter().map(|input| centre_and_spread(input, bias)).collect();
        for (input, (centre, spread)) in inputs.iter_mut().zip(&scales) {
            input.iter_mut().for_each(|value| *value = (*value - centre) / spread);
        }
        inputs.extend(bias.then(|| vec![1.0; rows]));
        let axes = decorrelating_axes(&inputs);
        if axes.len() < 2 {
            refuse!("a perceptron needs an input that varies, and either `bias = true` or a second such input");
        }
        let mut signed = vec![column(classes.iter().map(|_| 0.0)); axes.len()];
        let (mut turns, mut fine_rows) = (Vec::new(), Vec::new());
        for (row, &class) in classes.iter().enumerate() {
            let x: Vec<f64> = inputs.iter().map(|input| if class { input[row] } else { -input[row] }).collect();
            let z: Vec<f64> = axes.iter().map(|axis| dot(axis, &x)).collect();
            let length = norm(&z);
            if length == 0.0 {
                refuse!("every input of data row {} is 0, which no weight can classify; set `bias = true`", row + 1);
            }
            signed.iter_mut().zip(&z).for_each(|(column, z)| column.as_flattened_mut()[row] = (z / length) as f32);
            if let ([x, y, z], true) = (&z[..], rows <= FineRows::MOST) {
                fine_rows.push([x, y, z].map(|z| z / length));
            }
            if let [x, y] = z[..] {
                let upper = y > 0.0 || (y == 0.0 && x > 0.0);
                turns.push(if upper { (y.atan2(x), 1.0) } else { ((-y).atan2(-x), -1.0) });
            }
        }
        // Equal spacing keeps the order, and so every classification, and puts close values beyond rounding.
        let mut angles: Vec<f64> = turns.iter().map(|turn| turn.0).collect();
        angles.sort_by(f64::total_cmp);
        angles.dedup_by(|next, kept| *next - *kept < 4e-15);
        for (row, (turn, sign)) in turns.into_iter().enumerate() {
            let rank = angles.partition_point(|&angle| angle <= turn) - 1;
            let (sin, cos) = (PI * (rank as f64 + 0.5) / angles.len() as f64).sin_cos();
            signed[0].as_flattened_mut()[row] = (sign * cos) as f32;
            signed[1].as_flattened_mut()[row] = (sign * sin) as f32;
        }
        let unscaled = |axis: &Vec<f64>| {
            let mut weights: Vec<f64> = axis.iter().zip(&scales).map(|(weight, scale)| weight / scale.1).collect();
            let shift: f64 = weights.iter().zip(&scales).map(|(weight, scale)| weight * scale.0).sum();
            weights.extend(axis.get(scales.len()).map(|bias| bias - shift));
            weights
        };
        let offsets = scales.iter().map(|(centre, spread)| centre.abs() / spread).chain([0.0]);
        let reaches: Vec<f64> = offsets
            .zip(&inputs)
            .map(|(offset, input)| offset + input.iter().fold(0.0, |top, x| x.abs().max(top)))
            .collect();
        let moved_by =
            |axis: &Vec<f64>| axis.iter().zip(&reaches).map(|(weight, reach)| weight.abs() * reach).sum::<f64>();
        let rounding = f64::EPSILON * axes.iter().map(moved_by).fold(0.0, f64::max);
        let fine = (!fine_rows.is_empty()).then_some(FineRows { rows: fine_rows, rounding });
        Ok((Self { basis: axes.iter().map(unscaled).collect(), angles, fine }, signed))
    }

    /// The unit weight on the table's own columns that classifies every row as `w` does.
    pub fn undo(&self, w: &[f64]) -> Vec<f64> {
        let mut w = w.to_vec();
        if !self.angles.is_empty() {
            let count = self.angles.len() as i64;
            let angle = |rank: i64| self.angles[rank.rem_euclid(count) as usize] + PI * rank.div_euclid(count) as f64;
            let rank = ((w[1].atan2(w[0]) / PI - 0.5) * count as f64 - 0.5).floor() as i64;
            let (sin, cos) = ((angle(rank) + angle(rank + 1) + PI) / 2.0).sin_cos();
            w = vec![cos, sin];
        }
        normalized(
            (0..self.basis[0].len())
                .map(|input| self.basis.iter().zip(&w).map(|(axis, w)| axis[input] * w).sum())
                .collect(),
        )
    }
}

/// Combinations of the columns that have unit spread and no correlation. Redundant columns add none.
fn decorrelating_axes(inputs: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let products = DMatrix::from_fn(inputs.len(), inputs.len(), |a, b| {
        if a >= b { dot(&inputs[a], &inputs[b]) / inputs[a].len() as f64 } else { 0.0 }
    });
    let eigen = products.symmetric_eigen();
    let kept: Vec<usize> = (0..inputs.len()).filter(|&axis| eigen.eigenvalues[axis] > 1e-12).collect();
    let axis = |&axis: &usize| eigen.eigenvectors.column(axis) / eigen.eigenvalues[axis].sqrt();
    if kept.len() < inputs.len() {
        return kept.iter().map(|kept| axis(kept).iter().copied().collect()).collect();
    }
    // The symmetric root does not depend on the eigenvectors' signs or order, which rounding can change.
    let root = kept.iter().fold(DMatrix::zeros(kept.len(), kept.len()), |sum, kept| {
        sum + axis(kept) * eigen.eigenvectors.column(*kept).transpose()
    });
    root.column_iter().map(|axis| axis.iter().copied().collect()).collect()
}
