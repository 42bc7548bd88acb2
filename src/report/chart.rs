//! Draws series on a pair of axes as SVG. Log axes take logarithms, since tails fall below the smallest float.

use super::Figure;
use crate::present::number;
use crate::store::{csv_text, text_cell};
use maud::{Markup, html};
use std::f64::consts::LN_10;

const WIDTH: f64 = 560.0;
/// The plot's left, right, top and bottom.
pub const FRAME: [f64; 4] = [78.0, 540.0, 14.0, 294.0];
/// Okabe and Ito's colours, which stay apart under colour blindness, each with a dash of its own for print.
const INKS: [(&str, &str); 7] = [
    ("#000", ""),
    ("#D55E00", "7 4"),
    ("#0072B2", "2 3"),
    ("#009E73", "10 3 2 3"),
    ("#CC79A7", "4 4"),
    ("#E69F00", "14 4"),
    ("#56B4E9", "1 5"),
];

pub struct Axis {
    label: String,
    is_log: bool,
    /// Whether only whole numbers make sense on it.
    is_count: bool,
    pub range: [f64; 2],
}

impl Axis {
    pub fn linear(label: &str) -> Self {
        Self { label: label.into(), is_log: false, is_count: false, range: [f64::INFINITY, f64::NEG_INFINITY] }
    }

    /// An axis whose values are given as natural logarithms.
    pub fn log(label: &str) -> Self {
        Self { is_log: true, ..Self::linear(label) }
    }

    pub fn of_counts(self) -> Self {
        Self { is_count: true, ..self }
    }

    fn cover(&mut self, values: impl Iterator<Item = f64>) {
        let [low, high] = values
            .filter(|value| value.is_finite())
            .fold(self.range, |[low, high], value| [low.min(value), high.max(value)]);
        let margin = if high > low { 0.05 * (high - low) } else { 0.1 * low.abs().max(1.0) };
        self.range = [low - margin, high + margin];
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let multiples = |[low, high]: [f64; 2], least: f64| {
            let wanted = ((high - low) / 7.0).max(least).max(self.is_count.into());
            let decade = 10f64.powf(wanted.log10().floor());
            let step = [1.0, 2.0, 5.0, 10.0]
                .map(|round| round * decade)
                .into_iter()
                .find(|step| *step >= wanted)
                .unwrap_or(wanted);
            ((low / step).ceil() as i64..=(high / step).floor() as i64).take(20).map(move |index| index as f64 * step)
        };
        let plain = |value: f64| {
            format!("{value:.6e}")
                .parse::<f64>()
                .ok()
                .filter(|value| value.abs() < 1e6 && (value.abs() >= 1e-4 || *value == 0.0))
                .map_or_else(|| number(value).replace(".00e", "e"), |value| value.to_string())
        };
        let decades = self.range.map(|ln| ln / LN_10);
        match decades[1] - decades[0] {
            _ if !self.is_log => multiples(self.range, 0.0).map(|value| (value, plain(value))).collect(),
            span if span < 0.7 && decades[0].abs() < 300.0 => {
                multiples(self.range.map(f64::exp), 0.0).map(|value| (value.ln(), plain(value))).collect()
            }
            span if span < 2.5 && decades[0].abs() < 300.0 => {
                let values = (0..4).flat_map(|above| {
                    [1.0, 2.0, 5.0].map(|round| round * 10f64.powf(decades[0].floor() + f64::from(above)))
                });
                values
                    .map(|value| (value.ln(), plain(value)))
                    .filter(|tick| self.range[0] <= tick.0 && tick.0 <= self.range[1])
                    .collect()
            }
            _ => multiples(decades, 1.0)
                .map(|power| {
                    (
                        power * LN_10,
                        if (-2.0..=3.0).contains(&power) { plain(10f64.powf(power)) } else { format!("1e{power}") },
                    )
                })
                .collect(),
        }
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let share = ((value - self.range[0]) / (self.range[1] - self.range[0])).clamp(0.0, 1.0);
        (10.0 * (from + share * (to - from))).round() / 10.0
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Markers with error bars.
    Points,
    /// A line with a shaded band.
    Band,
    /// A line through small markers.
    Line,
}

pub struct Series {
    name: String,
    ink: usize,
    style: Style,
    /// x, y, and the low and high ends of y.
    points: Vec<[f64; 4]>,
}

impl Series {
    pub fn new(name: &str, ink: usize, style: Style, points: impl IntoIterator<Item = [f64; 4]>) -> Self {
        Self {
            name: name.into(),
            ink,
            style,
            points: points.into_iter().filter(|point| (point[0] + point[1]).is_finite()).collect(),
        }
    }

    pub fn line(name: &str, ink: usize, points: impl IntoIterator<Item = [f64; 2]>) -> Self {
        Self::new(name, ink, Style::Line, points.into_iter().map(|[x, y]| [x, y, y, y]))
    }

    /// `placed` are the points on the page.
    fn draw(&self, placed: &[[f64; 4]]) -> Markup {
        let (colour, dash) = INKS[self.ink % INKS.len()];
        let path = |part: usize| placed.iter().map(move |point| format!("{},{} ", point[0], point[part]));
        html! {
            @if self.style == Style::Band { polygon points=(path(2).chain(path(3).rev()).collect::<String>()) fill=(colour) opacity="0.18" {} }
            @if self.style != Style::Points { polyline points=(path(1).collect::<String>()) fill="none" stroke=(colour) stroke-width="1.5" stroke-dasharray=(dash) {} }
            @for [x, y, low, high] in placed.iter().filter(|_| self.style == Style::Points || (self.style == Style::Line && self.points.len() <= 24)) {
                @if low != high { path d=(format!("M{x} {low}V{high}M{} {low}h8M{0} {high}h8", x - 4.0)) stroke=(colour) fill="none" {} }
                circle cx=(x) cy=(y) r=(if self.style == Style::Points { 3.5 } else { 2.2 }) fill=(colour) {}
            }
        }
    }
}

/// Axes around `plot`, with `legend` below them in `legend_rows`.
pub fn framed(x: &Axis, y: &Axis, plot: &Markup, legend: &Markup, legend_rows: usize) -> String {
    let ([left, right, top, bottom], height) = (FRAME, FRAME[3] + 52.0 + 20.0 * legend_rows as f64);
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox=(format!("0 0 {WIDTH} {height}")) width=(WIDTH) height=(height) font-family="sans-serif" font-size="13" role="img" aria-label=(format!("{} against {}", y.label, x.label)) {
            rect width=(WIDTH) height=(height) fill="#fff" {}
            @for (place, label) in x.ticks().iter().map(|tick| (x.place(tick.0, left, right), &tick.1)) {
                path d=(format!("M{place} {top}V{}", bottom + 4.0)) stroke="#e2e2e2" {}
                text x=(place) y=(bottom + 18.0) text-anchor="middle" { (label) }
            }
            @for (place, label) in y.ticks().iter().map(|tick| (y.place(tick.0, bottom, top), &tick.1)) {
                path d=(format!("M{} {place}H{right}", left - 4.0)) stroke="#e2e2e2" {}
                text x=(left - 7.0) y=(place + 4.0) text-anchor="end" { (label) }
            }
            (plot)
            rect x=(left) y=(top) width=(right - left) height=(bottom - top) fill="none" stroke="#555" {}
            text x=((left + right) / 2.0) y=(bottom + 38.0) text-anchor="middle" { (x.label) }
            text transform=(format!("translate(15 {}) rotate(-90)", (top + bottom) / 2.0)) text-anchor="middle" { (y.label) }
            g transform=(format!("translate({left} {})", bottom + 58.0)) { (legend) }
        }
    }
    .into_string()
}

/// A figure of the series that have points, unless the first has none.
pub fn chart(stem: String, caption: &str, mut x: Axis, mut y: Axis, mut series: Vec<Series>) -> Option<Figure> {
    series.first().filter(|first| !first.points.is_empty())?;
    series.retain(|series| !series.points.is_empty());
    let ([left, right, top, bottom], points) = (FRAME, || series.iter().flat_map(|series| &series.points));
    x.cover(points().map(|point| point[0]));
    y.cover(points().flat_map(|point| point[1..].iter().copied()));
    let place = |point: &[f64; 4]| {
        std::array::from_fn(
            |part| if part == 0 { x.place(point[0], left, right) } else { y.place(point[part], bottom, top) },
        )
    };
    let plot = html! { @for series in series.iter().rev() { (series.draw(&series.points.iter().map(place).collect::<Vec<_>>())) } };
    let legend = html! {
        @for (index, series) in series.iter().enumerate() {
            g transform=(format!("translate({} {})", index % 2 * 232, index / 2 * 20)) {
                (series.draw(match series.style {
                    Style::Points => &[[14.0, 0.0, 0.0, 0.0]],
                    Style::Band => &[[0.0, 0.0, 5.0, -5.0], [28.0, 0.0, 5.0, -5.0]],
                    Style::Line => &[[0.0; 4], [28.0, 0.0, 0.0, 0.0]],
                }))
                text x="36" y="4" { (series.name) }
            }
        }
    };
    let value = |axis: &Axis, value: f64| match axis.is_log {
        true if value < -700.0 && value.is_finite() => crate::present::from_ln(value),
        true => format!("{:.6e}", value.exp()),
        false => format!("{value:.6e}"),
    };
    let rows = series.iter().flat_map(|series| {
        series.points.iter().map(|point| {
            vec![
                text_cell(&series.name),
                value(&x, point[0]),
                value(&y, point[1]),
                value(&y, point[2]),
                value(&y, point[3]),
            ]
        })
    });
    let csv = csv_text(&["series", &x.label, &y.label, "low", "high"], rows);
    Some(Figure { stem, caption: caption.into(), svg: framed(&x, &y, &plot, &legend, series.len().div_ceil(2)), csv })
}
