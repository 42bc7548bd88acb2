//! Pivoted Cholesky factorization, which stops at the matrix's numerical rank.

use super::matrix::Matrix;
use rayon::prelude::*;

/// A factor F with F·Fᵀ equal to a covariance matrix, but for the share `tolerance` of each variance.
///
/// `column(j)` gives the covariances with point `j`.
pub fn factor(variances: &[f64], tolerance: f64, column: impl Fn(usize) -> Vec<f64>) -> Matrix {
    let mut left = variances.to_vec();
    let mut rows = vec![Vec::<f32>::new(); variances.len()];
    let negligible = 1e-12 * variances.iter().copied().fold(0.0, f64::max);
    loop {
        let wanting = (0..left.len()).filter(|&i| left[i] > tolerance * variances[i] + negligible);
        let Some(pivot) = wanting.max_by(|&a, &b| left[a].total_cmp(&left[b])) else { break };
        let (known, root) = (rows[pivot].clone(), left[pivot].sqrt());
        rows.par_iter_mut().zip(&mut left).zip(column(pivot)).with_min_len(256).for_each(
            |((row, left), covariance)| {
                // Rounding must not give a point more variance than it has.
                let most = left.max(0.0).sqrt();
                let entry = ((covariance - super::lanes::dot(row, &known)) / root).clamp(-most, most);
                row.push(entry as f32);
                *left -= entry * entry;
            },
        );
        left[pivot] = 0.0;
    }
    rows.iter_mut().filter(|row| row.is_empty()).for_each(|row| row.push(0.0));
    Matrix { columns: rows[0].len(), values: rows.concat() }
}
