//! Chooses how many Chebyshev nodes carry a unit's Z, which is analytic in the weights.

use super::layout::TOLERANCE;
use crate::math::{chebyshev, dot, normal};
use crate::model::{Net, Precision, Space};
use crate::question::{Question, Statistic};

/// One multiply-add of the interpolation costs about this many losses.
const PRODUCT_COST: f64 = 0.15;

/// About the least and the greatest σ(w).
pub fn sigma_range(net: &Net) -> (f64, f64) {
    let sigmas = net.scattered(32).weights().into_iter().map(|w| net.sigma(&w, Precision::Rough, false).value);
    let (least, most) = sigmas.fold((f64::MAX, 0.0f64), |(least, most), sigma| (least.min(sigma), most.max(sigma)));
    // At the teacher, the loss is the noise squared.
    (if net.table().is_some() { least / 2.0 } else { least.min(2f64.sqrt() * net.noise().powi(2)) }, most)
}

/// The sizes that one input takes, ascending, each with the share of inputs that it stands for.
fn input_sizes(net: &Net) -> Vec<(f64, f64)> {
    let Some(table) = net.table() else {
        return (2..=9)
            .map(|step| f64::from(step) / 2.0)
            .map(|x| (x, 2.0 * (normal::tail(x - 0.25) - normal::tail(x + 0.25))))
            .collect();
    };
    let mut counts = [0usize; 64];
    for x in table.inputs.iter().flat_map(|input| input.as_flattened()) {
        counts[(4.0 * x.abs().max(1.0).log2()).ceil().min(63.0) as usize] += 1;
    }
    let share = |count: usize| count as f64 / (table.len * table.inputs.len()) as f64;
    (0..64).filter(|&step| counts[step] > 0).map(|step| ((step as f64 / 4.0).exp2(), share(counts[step]))).collect()
}

/// The nodes per axis that keep the error of Z within the tolerance, unless evaluating the grid itself is cheaper.
pub fn nodes_needed(
    net: &Net,
    question: &Question,
    (least_sigma, most_sigma): (f64, f64),
    samples: usize,
    side: usize,
) -> Option<usize> {
    let (Space::Box(low, high), false) = (net.space, net.shape.layered) else { return None };
    let (dim, n, sizes) = (net.shape.weights() as i32, samples as f64, input_sizes(net));
    let label = net.table().map_or(1.0 + net.noise(), |table| {
        table.labels.as_flattened().iter().fold(1.0, |top, y| f64::max(top, y.abs().into()))
    });
    let allowed = TOLERANCE
        * if question.statistic == Statistic::Raw { most_sigma } else { least_sigma.max(question.sigma_floor) };
    let is_cheaper = |count: &usize| {
        let cells = (side as f64).powi(dim);
        (*count as f64).powi(dim) * n + 2.0 * PRODUCT_COST * cells * *count as f64 <= 0.8 * cells * n
            || (cells > 1e6 && 2 * count < side)
    };
    let is_enough = |&count: &usize| {
        let nodes = chebyshev::nodes(low, high, count);
        // The error peaks between the nodes that are nearest to the activation's bend.
        let bend = nodes.partition_point(|&node| node < 0.0).clamp(2, count - 2);
        let tests: Vec<(f64, Vec<f64>)> = nodes[bend - 2..bend + 2]
            .windows(2)
            .map(|pair| (pair[0] + pair[1]) / 2.0)
            .map(|w| (w, chebyshev::weights(&nodes, w)))
            .collect();
        let miss = |x: f64| {
            let at_shift = |shift: f64| {
                let loss = |w: f64| (net.shape.activation.at(w * x + shift) - label).powi(2);
                let values: Vec<f64> = nodes.iter().map(|&w| loss(w)).collect();
                tests.iter().map(|(w, weights)| (dot(weights, &values) - loss(*w)).abs()).fold(0.0, f64::max)
            };
            [0.0, 0.25, -0.25, 0.6].map(at_shift).into_iter().fold(0.0, f64::max)
        };
        let misses: Vec<f64> = sizes.iter().map(|size| miss(size.0)).collect();
        let spread = misses.iter().zip(&sizes).map(|(miss, size)| size.1 * miss * miss).sum::<f64>().sqrt();
        // The errors of most samples average out, while one far sample's is only divided by √n.
        f64::from(dim).sqrt() * 3.0 * spread + misses[misses.len() - 1] / n.sqrt() <= allowed
    };
    (8..=256).step_by(4).take_while(is_cheaper).find(is_enough)
}
