//! Real-valued fields on the CPU.

mod bits;
mod losses;
mod net;
mod product;
mod reduce;
mod stages;
mod terms;

use crate::error::Result;
use crate::kernel::field::*;
use crate::math::lanes::{self, Column, load, vectorized};
use crate::model::{Net, Points, Sloped};
use fearless_simd::prelude::*;
use rayon::prelude::*;

pub struct CpuField<'a> {
    job: &'a FieldJob,
    draws: Vec<FieldDraw>,
    /// A net's training sets, if they are small enough to hold.
    sets: Vec<Points>,
    /// By slot and cell.
    field: Vec<f32>,
    spare: Vec<f32>,
}

impl<'a> CpuField<'a> {
    pub fn new(job: &'a FieldJob) -> Self {
        Self { job, draws: Vec::new(), sets: Vec::new(), field: Vec::new(), spare: Vec::new() }
    }

    /// The inputs and labels of a net's draw.
    pub fn training_set(job: &FieldJob, net: &Net, draw: &FieldDraw) -> Vec<(Vec<f64>, f64)> {
        let set = net::draw(job, net, draw, 0, job.source.samples());
        (0..set.len).map(|index| set.row(index)).map(|(x, y, _)| (x, y)).collect()
    }

    /// Carries values at a net's nodes onto its grid.
    pub fn interpolate(stages: &[Stage], mut values: Vec<f32>) -> Vec<f32> {
        stages.iter().for_each(|stage| stages::apply(stage, &[], &mut values, &mut Vec::new()));
        values
    }

    /// `each` of a trial's training set, or of each piece of one that is too large to hold, in order.
    fn pieces<T: Send>(&self, net: &Net, slot: usize, each: impl Fn(&Points) -> T + Sync) -> Vec<T> {
        if let Some(set) = self.sets.get(slot) {
            return vec![each(set)];
        }
        let (job, samples, chunk) = (self.job, self.job.source.samples(), self.job.source.chunk());
        let piece = |first: usize| each(&net::draw(job, net, &self.draws[slot], first, chunk.min(samples - first)));
        (0..samples).into_par_iter().step_by(chunk).map(piece).collect()
    }
}

impl FieldKernel for CpuField<'_> {
    /// Large matrices are read once for a batch; all else is best kept in cache.
    fn capacity(&self) -> usize {
        let widest = self.job.lens().into_iter().max().unwrap_or(1);
        match &self.job.source {
            Source::Net { samples, .. } if *samples > 4096 => 1,
            Source::Losses { samples, losses, .. } => {
                ((1 << 25) / widest.max((8 * losses.examples()).min(*samples))).clamp(1, 256)
            }
            _ => ((1 << 16) / widest).clamp(1, 64),
        }
    }

    fn fill(&mut self, draws: &[FieldDraw]) -> Result<()> {
        let job = self.job;
        self.field.clear();
        match &job.source {
            Source::Net { net, samples, weights, errors, side } => {
                self.draws = draws.to_vec();
                let held = draws.iter().filter(|_| *samples <= job.source.chunk());
                self.sets = held.map(|draw| net::draw(job, net, draw, 0, *samples)).collect();
                for slot in 0..draws.len() {
                    let pieces =
                        self.pieces(net, slot, |set| net::excess_losses(&net.shape, set, weights, errors, *side));
                    let total = |point: usize| pieces.iter().map(|piece| piece[point]).sum::<f32>() * job.per_root();
                    self.field.extend((0..errors.len()).map(total));
                }
            }
            Source::Losses { losses, errors, samples } => {
                self.field = match losses.bits() {
                    Some(runs) => bits::discrepancies(job, runs, losses.examples(), errors, draws),
                    None if product::suits(&losses.matrix, *samples) => {
                        product::discrepancies(job, &losses.matrix, errors, draws)
                    }
                    None => losses::discrepancies(job, &losses.matrix, errors, draws),
                }
            }
            Source::Normals(count) => {
                let mut words = [Column::new()];
                for draw in draws {
                    super::fill_words(&job.key, draw.trial, 0, *count, &mut words);
                    vectorized!(simd => for group in &mut words[0] {
                        *group = lanes::gaussian(load(simd, group)).to_array();
                    });
                    let normals = &mut words[0].as_flattened_mut()[..*count];
                    normals.iter_mut().zip(&draw.given).for_each(|(normal, mean)| *normal += mean);
                    self.field.extend(&*normals);
                }
            }
        }
        job.stages.iter().for_each(|stage| stages::apply(stage, &job.errors, &mut self.field, &mut self.spare));
        Ok(())
    }

    fn reduce(&mut self, view: usize) -> Result<Reduced> {
        let mut reduced = Reduced { tiles: Vec::new(), volumes: Vec::new() };
        for field in self.field.chunks(self.job.cells()) {
            vectorized!(simd => reduce::reduce(simd, self.job, &self.job.views[view], field, &mut reduced));
        }
        Ok(reduced)
    }

    fn gather(&mut self, cells: &[u32]) -> Result<Vec<f32>> {
        Ok(self
            .field
            .chunks(self.job.cells())
            .flat_map(|field| cells.iter().map(|&cell| field[cell as usize]))
            .collect())
    }

    fn probe(&mut self, probes: &[Probe]) -> Result<Vec<Sloped>> {
        let Source::Net { net, .. } = &self.job.source else { return Ok(Vec::new()) };
        let total = |probe: &Probe| {
            let pieces = self.pieces(net, probe.slot, |set| set.power_sum::<2>(&net.shape, &probe.weight, true));
            pieces.into_iter().reduce(|sum, piece| sum.mixed(1.0, &piece, 1.0)).unwrap_or_default()
        };
        Ok(probes.iter().map(total).collect())
    }
}
