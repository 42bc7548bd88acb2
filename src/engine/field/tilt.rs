//! Importance sampling for fields: a mixture of exponential tilts of Z at a fixed set of cells.

use super::layout::Layout;
use super::net_tilt::{self, LossTilt};
use crate::case::Case;
use crate::engine::mixture::{Mixture, likeliest};
use crate::kernel::field::{FieldJob, Source};
use crate::math::normal;
use crate::math::quadrature::Scatter;
use crate::rng::HostLane;

/// The most cells that a Gaussian field is tilted at, for each level.
const MOST_ANCHORS: usize = 4096;

/// A tilt whose density over the plain one is exp(`slope` · Z + `offset`), for Z at one cell.
pub struct Component {
    /// The cell, and later its place among the anchors.
    pub anchor: usize,
    pub slope: f64,
    pub offset: f64,
    /// How a net's samples are drawn under it.
    pub losses: Option<LossTilt>,
}

pub struct Tilt {
    pub anchors: Vec<u32>,
    mixture: Mixture<Component>,
}

/// Shifts of a Gaussian field's mean, each of which brings one cell to the level.
fn shifts(case: &Case, layout: &Layout, job: &FieldJob, level: f64) -> Vec<(Component, f64)> {
    let view = &job.views[0];
    let height = |cell: usize| {
        let (sigma, target) = (f64::from(layout.sigmas[cell]), level / f64::from(view.inverse[cell]));
        (sigma > 0.0 && target.is_finite()).then(|| (target - f64::from(view.lift[cell])).max(target / 2.0) / sigma)
    };
    let cells = likeliest(
        (0..job.cells())
            .filter_map(|cell| height(cell).map(|height| ((cell, height), normal::ln_tail(height))))
            .collect(),
    );
    // Thinned in proportion to their chances, so that the likeliest cells are all kept.
    let lottery = crate::math::Lottery::new(&cells.iter().map(|cell| cell.1).collect::<Vec<f64>>());
    let (scatter, mut components) = (Scatter::new(1), Vec::new());
    for (index, &((cell, height), ln_chance)) in cells.iter().enumerate() {
        let kept = ((ln_chance - lottery.ln_total).exp() * MOST_ANCHORS as f64)
            .max(MOST_ANCHORS as f64 / 4.0 / cells.len() as f64)
            .min(1.0);
        for sign in case.question.sides.signs().iter().filter(|_| scatter.uniform(index)[0] < kept) {
            let slope = sign * height / f64::from(layout.sigmas[cell]);
            components.push((
                Component { anchor: cell, slope, offset: -height * height / 2.0, losses: None },
                ln_chance - kept.ln(),
            ));
        }
    }
    components
}

impl Tilt {
    pub fn new(case: &Case, layout: &Layout, job: &FieldJob) -> Option<Self> {
        let mut mixture = match &job.source {
            Source::Net { net, samples, .. } => {
                let planner = net_tilt::Planner::new(case, net, *samples, &layout.mesh, &job.views[0].inverse);
                Mixture::new(case, |level| planner.components(level))?
            }
            _ => Mixture::new(case, |level| shifts(case, layout, job, level))?,
        };
        let mut anchors: Vec<u32> = mixture.components.iter().map(|component| component.0.anchor as u32).collect();
        anchors.sort_unstable();
        anchors.dedup();
        mixture.components.iter_mut().for_each(|(component, _)| {
            component.anchor = anchors.partition_point(|&cell| (cell as usize) < component.anchor)
        });
        Some(Self { anchors, mixture })
    }

    /// What the kernel is given for a trial.
    pub fn draw(&self, job: &FieldJob, trial: u64) -> Vec<f32> {
        let mut rng = job.key.host(trial, HostLane::Tilt);
        match (&job.source, self.mixture.pick(&mut rng)) {
            (Source::Net { net, samples, .. }, component) => {
                net_tilt::draw(net, *samples, component.and_then(|component| component.losses.as_ref()), &mut rng)
            }
            (source, None) => vec![0.0; source.len()],
            (_, Some(component)) => job
                .coefficients(self.anchors[component.anchor] as usize)
                .iter()
                .map(|entry| entry * component.slope as f32)
                .collect(),
        }
    }

    /// ln of the weight of a trial with these values of Z at the anchors.
    pub fn ln_weight(&self, values: &[f32]) -> f64 {
        self.mixture.ln_weight(|component| component.slope * f64::from(values[component.anchor]) + component.offset)
    }
}
