//! One trial's surface, thinned enough to be stored with a run and drawn.

use super::Figure;
use super::chart::{Axis, FRAME, Series, Style, chart, framed};
use crate::case::Case;
use crate::engine::Surface;
use crate::model::{Mesh, Model};
use crate::present::number;
use crate::question::Sides;
use crate::store::csv_text;
use maud::html;
use serde::{Deserialize, Serialize};

const CANDIDATE: &str = "candidate's column";
/// ColorBrewer's blue to red, which is safe under colour blindness.
const SHADES: [&str; 9] =
    ["#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7", "#fddbc7", "#f4a582", "#d6604d", "#b2182b"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    trial: u64,
    /// The lowest level, which the clumps are outlined at.
    level: f64,
    sides: Sides,
    /// Each axis's name and range.
    axes: Vec<(String, [f64; 2])>,
    /// By the first axis and then the second, if there is one.
    values: Vec<Vec<Option<f32>>>,
}

impl Preview {
    pub fn of(case: &Case, trial: u64, surface: &Surface) -> Option<Self> {
        let (shape, named) = (surface.mesh.shape(), |name: &str, low: f64, high: f64| (name.to_owned(), [low, high]));
        let (axes, columns, rows) = match (&surface.mesh, &case.model) {
            (Mesh::Meridians { dim: 1, .. }, _) => {
                (vec![named("angle from the teacher (degrees)", 0.0, 180.0)], shape[1], 1)
            }
            (Mesh::Meridians { .. }, _) => (
                vec![
                    named("direction round the teacher (degrees)", 0.0, 360.0),
                    named("angle from the teacher (degrees)", 0.0, 180.0),
                ],
                shape[0],
                shape[1],
            ),
            (Mesh::Product { axes, corners }, _) => {
                let names = if *corners { ["lower edge", "upper edge"] } else { ["weight 1", "weight 2"] };
                (
                    axes.iter().zip(names).map(|(axis, name)| named(name, axis[0], axis[axis.len() - 1])).collect(),
                    shape[0],
                    shape.get(1).copied().unwrap_or(1),
                )
            }
            (_, Model::Losses(_)) => (vec![named(CANDIDATE, 0.0, shape[0] as f64 - 1.0)], shape[0], 1),
            _ => return None,
        };
        let (most, sides) = (if rows == 1 { 600 } else { 120 }, case.question.sides);
        let parts = |len: usize| {
            (0..len.min(most)).map(move |part| part * len / len.min(most)..(part + 1) * len / len.min(most))
        };
        // Each block keeps its most extreme value, so that no clump is thinned away.
        let column = |across: std::ops::Range<usize>| {
            let block = |down: std::ops::Range<usize>| {
                across
                    .clone()
                    .flat_map(|column| &surface.values[column * rows..][down.clone()])
                    .copied()
                    .filter(|value| value.is_finite())
                    .max_by(|&a, &b| sides.excess(a.into()).total_cmp(&sides.excess(b.into())))
            };
            parts(rows).map(block).collect()
        };
        Some(Self { trial, level: case.levels[0], sides, axes, values: parts(columns).map(column).collect() })
    }

    fn coordinate(&self, axis: usize, index: usize, count: usize) -> f64 {
        let [low, high] = self.axes[axis].1;
        low + (high - low) * index as f64 / (count - 1).max(1) as f64
    }

    pub(super) fn figure(&self, stem: String) -> Option<Figure> {
        let (columns, rows) = (self.values.len(), self.values.first()?.len());
        let at = |column: usize, row: usize| self.values.get(column)?.get(row).copied().flatten().map(f64::from);
        let caption = format!("Trial {}, the one with the highest supremum", self.trial);
        let [x, y] = match &self.axes[..] {
            [x] => {
                let values =
                    (0..columns).filter_map(|column| Some([self.coordinate(0, column, columns), at(column, 0)?]));
                let levels = self.sides.signs().iter().map(|sign| {
                    Series::line(
                        &format!("level {}", number(sign * self.level)),
                        1,
                        x.1.map(|end| [end, sign * self.level]),
                    )
                });
                let series = std::iter::once(Series::new(
                    "the statistic",
                    0,
                    if x.0 == CANDIDATE { Style::Points } else { Style::Line },
                    values.map(|[x, y]| [x, y, y, y]),
                ))
                .chain(levels)
                .collect();
                return chart(
                    stem,
                    &format!("{caption}. Its clumps are the parts past the level."),
                    Axis::linear(&x.0),
                    Axis::linear("statistic"),
                    series,
                );
            }
            [x, y] => [x, y].map(|(name, range)| {
                let mut axis = Axis::linear(name);
                axis.range = *range;
                axis
            }),
            _ => return None,
        };
        let cells =
            || (0..columns).flat_map(|column| (0..rows).filter_map(move |row| Some((column, row, at(column, row)?))));
        let reach = cells().map(|cell| cell.2.abs()).fold(f64::MIN_POSITIVE, f64::max);
        let shade = |column: usize, row: usize| {
            at(column, row)
                .map(|value| (((value / reach + 1.0) / 2.0 * SHADES.len() as f64) as usize).min(SHADES.len() - 1))
        };
        let is_above =
            |column: usize, row: usize| at(column, row).is_some_and(|value| self.sides.excess(value) > self.level);
        let (mut areas, mut outline) = (vec![String::new(); SHADES.len()], String::new());
        for column in 0..columns {
            for run in (0..rows).collect::<Vec<usize>>().chunk_by(|&a, &b| shade(column, a) == shade(column, b)) {
                if let Some(shade) = shade(column, run[0]) {
                    areas[shade] += &format!("M{column} {}h1v{}h-1z", run[0], run.len());
                }
            }
        }
        for (column, row) in (0..=columns).flat_map(|column| (0..=rows).map(move |row| (column, row))) {
            for (before, stroke) in
                [(is_above(column.wrapping_sub(1), row), "v1"), (is_above(column, row.wrapping_sub(1)), "h1")]
            {
                outline +=
                    &if before == is_above(column, row) { String::new() } else { format!("M{column} {row}{stroke}") };
            }
        }
        let [left, right, top, bottom] = FRAME;
        let plot = html! {
            rect x=(left) y=(top) width=(right - left) height=(bottom - top) fill="#bbb" {}
            g transform=(format!("translate({left} {bottom}) scale({} {})", (right - left) / columns as f64, (top - bottom) / rows as f64)) {
                @for (area, shade) in areas.iter().zip(SHADES) { path d=(area) fill=(shade) shape-rendering="crispEdges" {} }
                path d=(outline) fill="none" stroke="#000" stroke-width="1.3" vector-effect="non-scaling-stroke" {}
            }
        };
        let legend = html! {
            @for (index, shade) in SHADES.iter().enumerate() { rect x=(50 + 20 * index) y="-7" width="20" height="14" fill=(shade) stroke="#999" stroke-width="0.5" {} }
            text x="44" y="4" text-anchor="end" { (number(-reach)) }
            text x="236" y="4" { (number(reach)) }
            rect x="310" y="-6" width="14" height="12" fill="none" stroke="#000" stroke-width="1.3" {}
            text x="332" y="4" { "past b = " (number(self.level)) }
        };
        let row = |(column, row, value): (usize, usize, f64)| {
            [self.coordinate(0, column, columns), self.coordinate(1, row, rows), value]
                .map(|value| format!("{value:.4}"))
                .into()
        };
        let csv = csv_text(&[&self.axes[0].0, &self.axes[1].0, "statistic"], cells().map(row));
        let grey = if cells().count() < columns * rows { " Grey weights are left out." } else { "" };
        Some(Figure {
            stem,
            caption: format!("{caption}, with its clumps outlined.{grey}"),
            svg: framed(&x, &y, &plot, &legend, 1),
            csv,
        })
    }
}
