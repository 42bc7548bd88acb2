//! A loss matrix on the device, in the form that suits the size of the training sets.

use super::product::SQUARE;
use crate::backend::gpu::{Buffer, Gpu};
use crate::model::Losses;
use rayon::prelude::*;

/// A product costs about this many times less for each row than reading drawn rows does for each sample.
const PRODUCT_GAIN: usize = 12;

/// How a training set's losses are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summing {
    /// Sample by sample, as a net's always are.
    Samples,
    /// The same for 32 candidates at a time, on a matrix of bits.
    Bits,
    /// As the product of the rows' multiplicities and the centred matrix.
    Product,
}

impl Summing {
    pub fn of(gpu: &Gpu, losses: &Losses, samples: usize) -> Self {
        match losses.bits() {
            // Bits are added sample by sample, so they lose once rows repeat often.
            Some(runs) if samples <= 8 * losses.examples() && size_of_val(runs) / 4 <= gpu.binding_words() => {
                Self::Bits
            }
            _ if PRODUCT_GAIN * samples >= losses.examples() => Self::Product,
            _ => Self::Samples,
        }
    }
}

/// The matrix in slabs of columns that fit a buffer, each with its width.
pub fn slabs(gpu: &Gpu, losses: &Losses, errors: &[f32], summing: Summing) -> Vec<(usize, Buffer)> {
    if let Some(runs) = losses.bits().filter(|_| summing == Summing::Bits) {
        return vec![(errors.len(), gpu.upload(runs))];
    }
    let most = (gpu.binding_words().min(1 << 26) / losses.examples()).max(1);
    let width = if most > SQUARE { most - most % SQUARE } else { most };
    let slab = |(first, errors): (usize, &[f32])| {
        let mut values = vec![0.0; losses.examples() * errors.len()];
        values.par_chunks_mut(errors.len()).enumerate().for_each(|(row, values)| {
            for ((value, loss), error) in values.iter_mut().zip(&losses.matrix.row(row)[first..]).zip(errors) {
                *value = if summing == Summing::Product { loss - error } else { *loss };
            }
        });
        let buffer = gpu.upload(&values);
        // Frees the staging copy, which would otherwise double the matrix in memory.
        let flushed = gpu.check().is_ok().then(|| gpu.queue.submit([])).flatten();
        drop(gpu.device.poll(wgpu::PollType::Wait { submission_index: flushed, timeout: None }));
        (errors.len(), buffer)
    };
    (0..).step_by(width).zip(errors.chunks(width)).map(slab).collect()
}
