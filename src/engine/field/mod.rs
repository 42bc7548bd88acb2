//! Everything whose Z is held as an array: smooth nets, tables, loss matrices and Gaussian limits.

mod arrangement;
mod ascent;
mod gaussian;
mod interpolation;
mod layout;
mod net_tilt;
mod tilt;

use super::climb::{Climber, Hints};
use super::{Accuracy, Atlas, Example, Method, Simulator, Trial, starts};
use crate::backend::cpu::CpuField;
use crate::backend::{Backend, Classifiers, Fields};
use crate::case::Case;
use crate::error::{Result, refuse};
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::{ClassifierJob, Draw, Scoring};
use crate::kernel::field::{FieldDraw, FieldJob, FieldKernel, Reduced, Source, TileOutcome, View};
use crate::math::{distance, moved, to_f32, to_f64};
use crate::model::{Classifier, Mesh, Model, Net, Space};
use crate::question::{Samples, Supremum};
use crate::rng::pick_row;
use ascent::Ascender;
use layout::Layout;
use std::sync::Arc;
use tilt::Tilt;

/// What carries a mesh's best cells on to the continuum.
enum Polish {
    None,
    Ascent(Ascender),
    Climb(Box<(Climber, Classifiers)>),
}

pub struct FieldEngine {
    case: Case,
    kernels: Fields,
    mesh: Mesh,
    extra: Vec<Vec<f64>>,
    /// What the job's volumes are counted in.
    volume_unit: f64,
    polish: Polish,
    tilt: Option<Tilt>,
    method: Method,
}

impl FieldEngine {
    pub fn new(case: &Case, backend: &Backend) -> Result<Self> {
        let layout = match (&case.model, case.samples) {
            (Model::Net(net), Samples::Finite(n)) => Layout::of_net(case, net, n as usize),
            (Model::Losses(losses), Samples::Finite(n)) => Layout::of_losses(losses, n as usize),
            _ => gaussian::layout(case)?,
        };
        let (mut job, volume_unit) = layout.job(case);
        let weights = layout.mesh.cells();
        let left_out = job.views[0].inverse[..weights].iter().filter(|&&inverse| inverse == 0.0).count();
        if left_out == weights {
            refuse!("no weight is left: σ is 0 or below `sigma_floor` ({}) at all of them", case.question.sigma_floor);
        }
        let (accuracy, search) = (layout.accuracy, layout.search.into());
        let mut method = Method {
            accuracy,
            search,
            tolerance: layout.tolerance,
            weights: weights as u64,
            left_out: left_out as u64,
            starts: 0,
        };
        let polish = match (&case.model, case.samples, case.supremum) {
            (Model::Net(net), Samples::Finite(n), Supremum::Continuum) if layout.extra.is_empty() => {
                polish(case, net, n as usize, &layout.mesh, backend, &mut method)?
            }
            _ => Polish::None,
        };
        let tilt = if case.tilted_levels.is_empty() { None } else { Tilt::new(case, &layout, &job) };
        job.given = tilt.is_some();
        Ok(Self {
            case: case.clone(),
            kernels: backend.field(job)?,
            mesh: layout.mesh,
            extra: layout.extra,
            volume_unit,
            polish,
            tilt,
            method,
        })
    }

    fn draw(&self, trial: u64) -> FieldDraw {
        FieldDraw { trial, given: self.tilt.as_ref().map_or(Vec::new(), |tilt| tilt.draw(&self.kernels.job, trial)) }
    }

    fn fill(&self, kernel: &mut dyn FieldKernel, numbers: &[u64]) -> Result<()> {
        kernel.fill(&numbers.iter().map(|&trial| self.draw(trial)).collect::<Vec<FieldDraw>>())
    }

    fn weight(&self, cell: usize) -> Vec<f64> {
        let past_mesh = cell.checked_sub(self.method.weights as usize);
        past_mesh.map_or_else(|| self.mesh.weight(cell), |index| self.extra[index].clone())
    }

    /// Up to `most` of the best cells, no two close together. On a lattice, only those that could be the best.
    fn peaks(&self, tiles: &[TileOutcome], most: usize) -> Vec<Vec<f64>> {
        let best = best_tile(tiles).score;
        let (apart, least) = match &self.mesh {
            Mesh::Product { axes, .. } => {
                (2.5 * (axes[0][1] - axes[0][0]), best - 0.02 * axes.len().pow(2) as f32 * best.abs().max(0.2))
            }
            _ => (0.0, NO_SCORE),
        };
        let mut tiles: Vec<&TileOutcome> = tiles.iter().filter(|tile| tile.score > least).collect();
        tiles.sort_by(|a, b| b.score.total_cmp(&a.score));
        let (mut seen, mut peaks): (Vec<Vec<f64>>, Vec<Vec<f64>>) = (Vec::new(), Vec::new());
        for w in tiles.iter().map(|tile| self.mesh.weight(tile.cell as usize)) {
            // A fine lattice shows the whole slope of one peak. A coarse one may hide a second on it.
            if (if w.len() <= 2 { &seen } else { &peaks }).iter().all(|higher| distance(higher, &w) > apart) {
                peaks.push(w.clone());
            }
            if peaks.len() == most {
                break;
            }
            seen.push(w);
        }
        peaks
    }

    /// Each level's volume, from those of one trial's tiles.
    fn total_volumes(&self, by_tile: &[f32]) -> Vec<f64> {
        let levels = self.case.levels.len();
        (0..levels)
            .map(|level| {
                self.volume_unit * by_tile[level..].iter().step_by(levels).map(|&volume| f64::from(volume)).sum::<f64>()
            })
            .collect()
    }

    fn run_batch(&self, kernel: &mut dyn FieldKernel, numbers: &[u64]) -> Result<Vec<Trial>> {
        let (job, levels) = (&self.kernels.job, self.case.levels.len());
        self.fill(kernel, numbers)?;
        let Reduced { tiles, volumes } = kernel.reduce(0)?;
        let per_trial = tiles.len() / numbers.len();
        let (mut trials, mut hints) = (Vec::new(), Vec::new());
        for ((&number, tiles), volumes) in
            numbers.iter().zip(tiles.chunks(per_trial)).zip(volumes.chunks(per_trial * levels))
        {
            if tiles.iter().any(|tile| !tile.score.is_finite()) {
                return Err(crate::Fault::NotFinite(number).into());
            }
            let (best, fit) = (
                best_tile(tiles),
                tiles.iter().fold(&tiles[0], |fit, tile| if tile.fit < fit.fit { tile } else { fit }),
            );
            trials.push(Trial {
                number,
                sup: best.score.into(),
                erm_gap: if self.case.samples == Samples::Gaussian { 0.0 } else { fit.fit_value.into() },
                location: self.weight(best.cell as usize),
                volumes: self.total_volumes(volumes),
                ..Trial::default()
            });
            if !matches!(self.polish, Polish::None) {
                hints.push(Hints {
                    peaks: self.peaks(tiles, starts(self.case.effort)),
                    fit: self.mesh.weight(fit.fit_cell as usize),
                });
            }
        }
        if job.views.len() > 1 {
            // The second view is the mesh with the lift left out, and the third is half as fine.
            let [plain, coarse] = [kernel.reduce(1)?, kernel.reduce(2)?];
            for (slot, trial) in trials.iter_mut().enumerate() {
                trial.doubt = f64::from(best_tile(&coarse.tiles[slot * per_trial..][..per_trial]).score) - trial.sup;
                trial.volumes = self.total_volumes(&plain.volumes[slot * per_trial * levels..][..per_trial * levels]);
            }
        }
        if let Some(tilt) = &self.tilt {
            let values = kernel.gather(&tilt.anchors)?;
            trials
                .iter_mut()
                .zip(values.chunks(tilt.anchors.len()))
                .for_each(|(trial, values)| trial.ln_weight = tilt.ln_weight(values));
        }
        match &self.polish {
            Polish::None => {}
            Polish::Ascent(ascender) => ascender.finish(kernel, &mut trials, hints, self.method.checkpoints())?,
            Polish::Climb(parts) => {
                let (climber, kernels) = &**parts;
                let mut kernel = kernels.kernel();
                let capacity = kernel.capacity(Default::default(), Default::default());
                for (trials, hints) in trials.chunks_mut(capacity).zip(hints.chunks(capacity)) {
                    kernel.draw(
                        &trials
                            .iter()
                            .map(|trial| Draw::plain(&kernels.job.model, trial.number))
                            .collect::<Vec<Draw>>(),
                    )?;
                    climber.finish(&mut *kernel, &kernels.job, trials, hints)?;
                }
            }
        }
        if let Model::Net(net) = &self.case.model {
            for trial in &mut trials {
                trial.location = net.reported(&trial.location);
            }
        }
        Ok(trials)
    }
}

fn best_tile(tiles: &[TileOutcome]) -> &TileOutcome {
    tiles.iter().fold(&tiles[0], |best, tile| if tile.score > best.score { tile } else { best })
}

fn polish(
    case: &Case,
    net: &Arc<Net>,
    samples: usize,
    mesh: &Mesh,
    backend: &Backend,
    method: &mut Method,
) -> Result<Polish> {
    if net.space == Space::Sphere {
        let model = Classifier::perceptron(case.model.dim(), 0.0);
        let (climber, scoring) = (Climber::new(case, model), Scoring::new(&case.question, samples));
        *method = Method { weights: method.weights, left_out: method.left_out, ..climber.method() };
        let job = ClassifierJob {
            model,
            table: Some(net.clone()),
            samples,
            chunk: 1 << 22,
            key: case.key(),
            scoring,
            levels: case.thresholds(),
            tilted: false,
        };
        return Ok(Polish::Climb(Box::new((climber, backend.classifier(job)?))));
    }
    if layout::resolves(net, mesh) {
        method.search = "a lattice, then gradient ascent from its peaks".into();
    } else {
        (method.accuracy, method.starts) = (Accuracy::LowerBound, starts(case.effort));
        method.search = format!("gradient ascent from the best {} of {} weights", method.starts, method.weights);
    }
    Ok(Polish::Ascent(Ascender::new(net.clone(), case.question, samples)))
}

impl Layout {
    /// The kernels' job, and the unit of its volumes.
    fn job(&self, case: &Case) -> (FieldJob, f64) {
        let mut volumes = self.mesh.volumes();
        volumes.resize(self.errors.len(), 0.0);
        // Among classifications with the fewest errors, this makes the least "training error" the largest true error's.
        let handicap = if self.extra.is_empty() { 0.0 } else { 0.5 / self.source.samples() as f32 };
        let unit = volumes.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let inverse = |(&error, &sigma): (&f32, &f32)| {
            case.question.scale(error.into(), sigma.into()).map_or(0.0, |scale| scale.recip() as f32)
        };
        let inverse: Vec<f32> = self.errors.iter().zip(&self.sigmas).map(inverse).collect();
        let plain = View { lift: vec![0.0; inverse.len()], inverse };
        let views = match &self.lifts {
            None => vec![plain],
            Some([fine, coarse]) => {
                let thinned = plain
                    .inverse
                    .iter()
                    .zip(coarse)
                    .map(|(&inverse, lift)| if lift.is_nan() { 0.0 } else { inverse })
                    .collect();
                let coarse = View { inverse: thinned, lift: coarse.iter().map(|lift| lift.max(0.0)).collect() };
                vec![View { lift: fine.clone(), ..plain.clone() }, plain, coarse]
            }
        };
        let job = FieldJob {
            key: case.key(),
            source: self.source.clone(),
            stages: self.stages.clone(),
            given: false,
            sides: case.question.sides,
            levels: case.thresholds(),
            views,
            errors: self.errors.iter().map(|error| error - handicap * error).collect(),
            volumes: to_f32(&volumes.iter().map(|volume| volume / unit).collect::<Vec<f64>>()),
        };
        (job, unit)
    }
}

impl Simulator for FieldEngine {
    fn method(&self) -> &Method {
        &self.method
    }

    fn capacity(&self) -> usize {
        self.kernels.kernel().capacity()
    }

    fn memory(&self) -> usize {
        let (job, source) = (&self.kernels.job, &self.kernels.job.source);
        let per_trial = job.lens().iter().sum::<usize>()
            + source.samples().min(source.chunk()) * (self.case.model.coordinates() + 2);
        4 * (self.capacity() * per_trial + job.cells() * (2 + 2 * job.views.len()))
    }

    fn run(&self, numbers: &[u64]) -> Result<Vec<Trial>> {
        let (mut kernel, mut trials) = (self.kernels.kernel(), Vec::with_capacity(numbers.len()));
        for batch in numbers.chunks(kernel.capacity()) {
            trials.extend(self.run_batch(&mut *kernel, batch)?);
        }
        Ok(trials)
    }

    fn atlas(&self) -> Result<Atlas> {
        let (View { inverse, lift }, cells) = (&self.kernels.job.views[0], self.mesh.cells());
        Ok(Atlas { mesh: self.mesh.clone(), inverse: inverse[..cells].to_vec(), lift: lift[..cells].to_vec() })
    }

    fn surfaces(&self, atlas: &Atlas, numbers: &[u64]) -> Result<Vec<f32>> {
        let (mut kernel, mut surfaces) = (self.kernels.kernel(), Vec::new());
        let cells: Vec<u32> = (0..atlas.inverse.len() as u32).collect();
        for batch in numbers.chunks(kernel.capacity()) {
            self.fill(&mut *kernel, batch)?;
            surfaces.extend(kernel.gather(&cells)?);
        }
        Ok(surfaces)
    }

    fn training_set(&self, trial: u64) -> Vec<Example> {
        let job = &self.kernels.job;
        match &job.source {
            Source::Net { net, .. } => CpuField::training_set(job, net, &self.draw(trial)),
            Source::Losses { losses, samples, .. } => {
                let mut words = vec![0; *samples];
                job.key.fill(trial, 0, 0, &mut words);
                words
                    .into_iter()
                    .map(|word| {
                        let row = &losses.matrix.row(pick_row(word, losses.examples()))[..self.mesh.cells()];
                        (moved(&to_f64(row), 1.0, &losses.origins), 0.0)
                    })
                    .collect()
            }
            Source::Normals(_) => Vec::new(),
        }
    }
}
