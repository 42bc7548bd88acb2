//! Perceptrons, orthants and rectangles at finite n.

mod grid;
#[cfg(test)]
mod tests;
mod tilt;

pub(super) use grid::lift;

use super::climb::Climber;
use super::limits::{FEW_WEIGHTS, MOST_STORED_CELLS};
use super::{Accuracy, Atlas, Example, Method, Simulator, Trial};
use crate::backend::cpu::CpuClassifier;
use crate::backend::{Backend, Classifiers};
use crate::case::Case;
use crate::error::{Result, refuse};
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::{ClassifierJob, ClassifierKernel, Draw, PageSize, Scan, Scoring};
use crate::kernel::search::{Found, Search, SearchPlan};
use crate::math::to_f64;
use crate::model::{Classifier, Geometry, Mesh};
use crate::question::{Question, Sides, Statistic, Supremum, classifier_sigma};
use grid::{Grid, ShiftedLines};
use std::sync::OnceLock;
use tilt::Tilt;

/// How far below its supremum a search may stop.
const TOLERANCE: f64 = 1e-4;
/// At an effort of 1, a refined search looks this many standard deviations above what it has seen.
const CAUTION: f64 = 3.6;

/// Where volumes are measured.
enum Ruler {
    Fixed(Grid),
    Shifted(ShiftedLines),
}

/// How the supremum and the least training error are found.
enum Finder {
    /// On the ruler's grid.
    Grid,
    Strips(Box<[(SearchPlan, Scoring); 2]>),
    Climb(Climber),
}

pub struct ClassifierEngine {
    case: Case,
    model: Classifier,
    kernels: Classifiers,
    /// Whether half a sphere is scored on both sides, in place of all of it.
    folded: bool,
    ruler: Ruler,
    finder: Finder,
    tilt: Option<Tilt>,
    method: Method,
    surface_grid: OnceLock<Grid>,
}

/// The largest n at which the search is exact.
fn exact_up_to(model: &Classifier) -> usize {
    match (model.geometry, model.free_weights()) {
        (_, 1) | (Geometry::Rectangle, 2) => usize::MAX,
        (_, 2) => 10_000,
        (Geometry::Rectangle, _) => 500,
        (_, 3) => 200,
        _ => 50,
    }
}

/// The searches for the supremum and for the least training error.
fn strip_searches(
    case: &Case,
    model: Classifier,
    job: &ClassifierJob,
    folded: bool,
) -> ([(SearchPlan, Scoring); 2], Method) {
    let (samples, root) = (job.samples, (job.samples as f64).sqrt());
    let is_exact = samples <= exact_up_to(&model);
    let least_scale = case.question.classifier_scale(model.error_range(&case.question).0).min(1.0);
    // True errors are single-precision numbers, and Z magnifies their rounding by √n.
    let tolerance = TOLERANCE + 3e-7 * root / least_scale;
    let caution = if is_exact { 0.0 } else { CAUTION * case.effort.sqrt() };
    // Roots are the widest strips of which a fair share can be ruled out.
    let slack = 0.55 + 0.3 * model.free_weights() as f64;
    let width = (1.5 * slack / root).max(if is_exact { 0.0 } else { 0.5 * (slack / caution).powi(2) });
    let sup = SearchPlan::new(model, samples, folded, width, tolerance, tolerance * least_scale / root / 8.0);
    let mut fit =
        SearchPlan::new(model, samples, false, 1.0, 5e-4 / root + 1e-7 * root * model.noise.sqrt(), 1e-4 / root);
    if !is_exact {
        fit.patience = 512 + sup.root_count();
    }
    let (accuracy, search) = if is_exact {
        (Accuracy::Exact, "branch and bound")
    } else {
        (Accuracy::Refined, "branch and bound, with a statistical bound")
    };
    let method = Method { accuracy, search: search.into(), tolerance, weights: 0, left_out: 0, starts: 0 };
    ([(sup, Scoring { caution: caution as f32, ..job.scoring }), (fit, Scoring::fit(samples, model.noise))], method)
}

/// Points per axis of a mesh with about this many cells in two dimensions, unless the case names its own.
fn side_of(case: &Case, cells: f64) -> usize {
    case.grid.unwrap_or_else(|| (cells.powf(1.0 / case.model.dim() as f64).round() as usize).clamp(2, 4096))
}

impl ClassifierEngine {
    pub fn new(case: &Case, model: Classifier, samples: usize, backend: &Backend) -> Result<Self> {
        let folded = model.is_perceptron() && case.question.statistic != Statistic::Relative;
        let asked = Question { sides: if folded { Sides::Both } else { case.question.sides }, ..case.question };
        let (is_grid, dim) = (case.supremum == Supremum::Grid, model.free_weights());
        let ruler = match case.grid {
            _ if is_grid => {
                Ruler::Fixed(Grid::new(model, Mesh::of_classifier(&model, side_of(case, 1_048_576.0)), folded))
            }
            Some(side) if side.pow(dim as u32 - 1) > 256 => {
                Ruler::Fixed(Grid::new(model, Mesh::of_classifier(&model, side), folded))
            }
            Some(side) => Ruler::Shifted(ShiftedLines::new(model, side.pow(dim as u32 - 1), side, folded)),
            None => Ruler::Shifted(ShiftedLines::new(
                model,
                [1, 16, 128, 1024].get(dim - 1).map_or(256, |&lines| lines),
                if dim == 1 { 256 } else { 64 },
                folded,
            )),
        };
        let own_grid = if let (Ruler::Fixed(grid), true) = (&ruler, is_grid) { Some(grid) } else { None };
        let tilt = if case.tilted_levels.is_empty() {
            None
        } else {
            Tilt::new(case, model, samples as u64, &asked, folded, own_grid)
        };
        let climbs = !is_grid && dim > FEW_WEIGHTS;
        let chunk = if climbs { samples } else { ((1 << 24) / (model.dim + 2)).next_multiple_of(1024) };
        let (key, scoring, levels) = (case.key(), Scoring::new(&asked, samples), case.thresholds());
        let job = ClassifierJob { model, table: None, samples, chunk, key, scoring, levels, tilted: tilt.is_some() };

        let (finder, mut method) = if is_grid {
            (
                Finder::Grid,
                Method {
                    accuracy: Accuracy::Exact,
                    search: "the grid's own maximum".into(),
                    tolerance: 0.0,
                    weights: 0,
                    left_out: 0,
                    starts: 0,
                },
            )
        } else if climbs {
            let climber = Climber::new(case, model);
            let method = climber.method();
            (Finder::Climb(climber), method)
        } else {
            let (searches, method) = strip_searches(case, model, &job, folded);
            (Finder::Strips(Box::new(searches)), method)
        };
        method.weights = (match &ruler {
            Ruler::Fixed(grid) => grid.lines * grid.bins,
            Ruler::Shifted(lines) => lines.count * lines.bins,
        } * if folded { 2 } else { 1 }) as u64;
        if let Some(grid) = own_grid.filter(|_| !scoring.is_plain()) {
            method.left_out = left_out(&model, grid, &case.question) * if folded { 2 } else { 1 };
            if method.left_out == method.weights {
                refuse!("`sigma_floor` leaves out every weight of this grid");
            }
        }
        Ok(Self {
            case: case.clone(),
            model,
            kernels: backend.classifier(job)?,
            folded,
            ruler,
            finder,
            tilt,
            method,
            surface_grid: OnceLock::new(),
        })
    }

    fn draw(&self, trial: u64) -> Draw {
        self.tilt
            .as_ref()
            .map_or_else(|| Draw::plain(&self.model, trial), |tilt| tilt.draw(&self.kernels.job.key, trial))
    }

    /// A page of the ruler's lines, and the tilt's.
    fn page_sizes(&self) -> (PageSize, PageSize) {
        let scanned = match &self.ruler {
            Ruler::Fixed(grid) => grid.page_size(),
            Ruler::Shifted(lines) => PageSize { lines: lines.count, bins: lines.bins },
        };
        let counted = self.tilt.as_ref().map(|tilt| PageSize { lines: tilt.anchors.count, bins: tilt.anchors.bins });
        (scanned, counted.unwrap_or_default())
    }

    fn scan(&self, kernel: &mut dyn ClassifierKernel, numbers: &[u64]) -> Result<Vec<Scan>> {
        // Where a search finds the supremum, a scan need only look above the levels.
        let start = if matches!(self.finder, Finder::Grid) { NO_SCORE } else { -NO_SCORE };
        let grid = match &self.ruler {
            Ruler::Shifted(lines) => {
                return kernel.scan(&lines.for_trials(&self.kernels.job.key, numbers), &vec![start; numbers.len()]);
            }
            Ruler::Fixed(grid) => grid,
        };
        let mut scans = vec![Scan::empty(self.case.levels.len()); numbers.len()];
        for (first_line, page) in grid.pages() {
            let to_beat: Vec<f32> = scans.iter().map(|scan| scan.peak.score.max(start)).collect();
            scans.iter_mut().zip(kernel.scan(&page, &to_beat)?).for_each(|(scan, more)| scan.join(&more, first_line));
        }
        Ok(scans)
    }

    /// Records the supremum from its exact count. On a folded sphere it may belong to the antipode.
    fn place(&self, trial: &mut Trial, line: &[f64], t: f64, count: i32) {
        let (question, (offset, slope)) = (&self.case.question, self.model.error_along(line));
        let z =
            question.classifier_statistic(count.into(), self.kernels.job.samples as f64, (offset + slope * t).max(0.0));
        trial.sup = if self.folded { z.abs() } else { question.sides.excess(z) };
        trial.location = self.model.weight(line, t);
        if self.folded && (z > 0.0) != question.sides.upper() {
            trial.location.iter_mut().for_each(|w| *w = -*w);
        }
    }

    fn run_batch(&self, kernel: &mut dyn ClassifierKernel, numbers: &[u64]) -> Result<Vec<Trial>> {
        kernel.draw(&numbers.iter().map(|&trial| self.draw(trial)).collect::<Vec<Draw>>())?;
        self.measure(kernel, numbers)
    }

    /// Everything about the training sets that the kernel holds.
    fn measure(&self, kernel: &mut dyn ClassifierKernel, numbers: &[u64]) -> Result<Vec<Trial>> {
        let (samples, copies) =
            (self.kernels.job.samples as f64, if self.folded { self.case.question.sides.signs().len() } else { 1 });
        let gap = |count: i32, error: f64| Question::default().classifier_statistic(count.into(), samples, error);
        let mut trials = Vec::with_capacity(numbers.len());
        for (&number, mut scan) in numbers.iter().zip(self.scan(kernel, numbers)?) {
            scan.volumes.iter_mut().for_each(|volume| *volume *= copies as f64);
            let mut trial = Trial { number, volumes: scan.volumes, ..Trial::default() };
            if let (Finder::Grid, Ruler::Fixed(grid)) = (&self.finder, &self.ruler) {
                self.place(&mut trial, &grid.name(scan.peak.line), grid.t(scan.peak.bin), scan.peak.count);
                trial.erm_gap = gap(scan.fit.count, scan.fit.error.into());
            }
            trials.push(trial);
        }
        match &self.finder {
            Finder::Grid => {}
            Finder::Climb(climber) => climber.finish(kernel, &self.kernels.job, &mut trials, &[])?,
            Finder::Strips(searches) => {
                let line = |found: &Found| to_f64(&found.line[..self.model.line_len()]);
                for (is_fit, (plan, scoring)) in [false, true].into_iter().zip(&**searches) {
                    let mut searches: Vec<Search> = numbers.iter().map(|_| Search::new(plan)).collect();
                    kernel.search(scoring, &mut searches)?;
                    for (trial, search) in trials.iter_mut().zip(&searches) {
                        let (best, line) = (&search.best, line(&search.best));
                        if is_fit {
                            let (offset, slope) = self.model.error_along(&line);
                            trial.erm_gap = gap(best.count, (offset + slope * best.t).max(0.0));
                        } else {
                            self.place(trial, &line, best.t, best.count);
                            trial.doubt = 0.0 - f64::from(search.doubt());
                        }
                    }
                }
            }
        }
        if let Some(tilt) = &self.tilt {
            let counts = kernel.counts(&tilt.anchors)?;
            trials
                .iter_mut()
                .zip(counts.chunks(counts.len() / numbers.len()))
                .for_each(|(trial, errors)| trial.ln_weight = tilt.ln_weight(errors));
        }
        Ok(trials)
    }

    fn surface_grid(&self, mesh: &Mesh) -> &Grid {
        self.surface_grid.get_or_init(|| Grid::new(self.model, mesh.clone(), false))
    }
}

/// The points of a grid whose σ is below the floor.
fn left_out(model: &Classifier, grid: &Grid, question: &Question) -> u64 {
    let ((least, most), steps) = (question.error_range(), (grid.bins - 1) as f64);
    let on_line = |line: usize| {
        let (offset, slope) = model.error_along(&grid.name(line));
        let first = ((least.max(1e-7) - offset) / slope * steps).ceil().max(0.0);
        let last = ((most.min(1.0 - 1e-7) - offset) / slope * steps).floor().min(steps);
        grid.bins as u64 - (last - first + 1.0).max(0.0) as u64
    };
    if model.is_perceptron() { grid.lines as u64 * on_line(0) } else { (0..grid.lines).map(on_line).sum() }
}

impl Simulator for ClassifierEngine {
    fn method(&self) -> &Method {
        &self.method
    }

    fn capacity(&self) -> usize {
        let (scanned, counted) = self.page_sizes();
        self.kernels.kernel().capacity(scanned, counted)
    }

    fn memory(&self) -> usize {
        let (job, (scanned, counted)) = (&self.kernels.job, self.page_sizes());
        4 * (self.capacity() * (2 * job.samples.min(job.chunk) * job.lanes() + counted.cells()) + scanned.cells())
    }

    fn run(&self, numbers: &[u64]) -> Result<Vec<Trial>> {
        let (mut kernel, mut trials) = (self.kernels.kernel(), Vec::with_capacity(numbers.len()));
        for batch in numbers.chunks(self.capacity()) {
            trials.extend(self.run_batch(&mut *kernel, batch)?);
        }
        Ok(trials)
    }

    fn atlas(&self) -> Result<Atlas> {
        let (model, question) = (&self.model, &self.case.question);
        let side = side_of(&self.case, if self.case.supremum == Supremum::Grid { 1_048_576.0 } else { 36_864.0 });
        if (side as f64 + 1.0).powi(model.free_weights() as i32) > 1.3 * MOST_STORED_CELLS as f64 {
            refuse!("a surface can hold {MOST_STORED_CELLS} weights, which is fewer than this case's grid has");
        }
        let mesh = Mesh::of_classifier(model, side);
        let grid = self.surface_grid(&mesh);
        let inverse =
            |error: f64| question.scale(error, classifier_sigma(error)).map_or(0.0, |scale| scale.recip() as f32);
        let lifts = self.case.clumps && self.case.supremum == Supremum::Continuum;
        // Between two samples Z is linear, so a mesh that is finer than they are loses at most half a step's drift.
        let most_lift = (self.kernels.job.samples as f64).sqrt() * grid.t(1) * model.free_weights() as f64 / 2.0;
        let lift = |cell: usize| {
            if lifts { lift(model, &mesh.weight(cell), grid.t(1), grid.lines).min(most_lift) as f32 } else { 0.0 }
        };
        Ok(Atlas {
            inverse: grid.errors().into_iter().map(inverse).collect(),
            lift: (0..mesh.cells()).map(lift).collect(),
            mesh,
        })
    }

    fn surfaces(&self, atlas: &Atlas, numbers: &[u64]) -> Result<Vec<f32>> {
        let (grid, mut kernel, samples) =
            (self.surface_grid(&atlas.mesh), self.kernels.kernel(), self.kernels.job.samples as f64);
        let (cells, per_root) = (atlas.inverse.len(), samples.sqrt().recip());
        let mut surfaces = vec![0.0; numbers.len() * cells];
        let capacity = kernel.capacity(PageSize::default(), grid.page_size());
        for (batch, surfaces) in numbers.chunks(capacity).zip(surfaces.chunks_mut(capacity * cells)) {
            kernel.draw(&batch.iter().map(|&trial| self.draw(trial)).collect::<Vec<Draw>>())?;
            for (first_line, page) in grid.pages() {
                for (row, counts) in kernel.counts(&page)?.chunks(grid.bins).enumerate() {
                    let (slot, line) = (row / page.count, row % page.count);
                    let (offset, step) = (
                        f64::from(page.heads[line].offset) * samples,
                        f64::from(page.heads[line].slope) * samples * grid.t(1),
                    );
                    for (bin, (z, &count)) in
                        (0..).zip(surfaces[slot * cells + (first_line + line) * grid.bins..].iter_mut().zip(counts))
                    {
                        *z = ((f64::from(count) - (offset + step * f64::from(bin)).max(0.0)) * per_root) as f32;
                    }
                }
            }
        }
        Ok(surfaces)
    }

    fn training_set(&self, trial: u64) -> Vec<Example> {
        CpuClassifier::training_set(&self.kernels.job, &self.draw(trial))
    }
}
