//! The linear stages between a source and its field.

use crate::kernel::field::Stage;
use crate::math::matrix::{Matrix, product};

pub fn apply(stage: &Stage, errors: &[f32], values: &mut Vec<f32>, spare: &mut Vec<f32>) {
    match *stage {
        Stage::Multiply { ref matrix, blocks, inner } => {
            spare.resize(stage.output_len(values.len()), 0.0);
            multiply(matrix, blocks, inner, values, spare);
            std::mem::swap(values, spare);
        }
        Stage::Accumulate { len, inner, gain } => {
            values.iter_mut().for_each(|value| *value *= gain);
            for block in values.chunks_mut(len * inner) {
                if inner == 1 {
                    block.iter_mut().fold(0.0, |sum, value| {
                        *value += sum;
                        *value
                    });
                    continue;
                }
                for step in 1..len {
                    let (before, after) = block.split_at_mut(step * inner);
                    after.iter_mut().zip(&before[(step - 1) * inner..]).for_each(|(value, before)| *value += before);
                }
            }
        }
        Stage::Pin { whole } => {
            for field in values.chunks_mut(errors.len()) {
                let total = field[whole];
                field.iter_mut().zip(errors).for_each(|(value, error)| *value -= error * total);
            }
        }
    }
}

fn multiply(matrix: &Matrix, blocks: usize, inner: usize, input: &[f32], output: &mut [f32]) {
    let (rows, len) = (matrix.rows() / blocks, matrix.columns);
    let block = |index: usize| &matrix.values[index % blocks * rows * len..][..rows * len];
    if inner == 1 {
        // One product for each block serves every outer index that takes it.
        for index in 0..blocks {
            let outer = input.len() / len / blocks;
            product(
                [rows, len, outer],
                block(index),
                (&input[index * len..], [1, blocks * len]),
                (&mut output[index * rows..], [1, blocks * rows]),
            );
        }
    } else {
        for (outer, (input, output)) in input.chunks(len * inner).zip(output.chunks_mut(rows * inner)).enumerate() {
            product([rows, len, inner], block(outer), (input, [inner, 1]), (output, [inner, 1]));
        }
    }
}
