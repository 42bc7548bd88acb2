//! The kernels of classifiers: draw a training set, count its errors along lines, bound them over strips.
//!
//! On a line, each sample has a *key*: the t at which it enters the set where net and noiseless label disagree.
//! The errors at t are then a prefix sum over a histogram of keys, in which a flipped label counts −1.

use super::search::Search;
use super::{NO_SCORE, shader_struct};
use crate::error::Result;
use crate::math::{normalized, to_f32};
use crate::model::{Classifier, Geometry, Net, Points};
use crate::question::{Question, Statistic};
use crate::rng::Key;
use std::sync::Arc;

/// The key of a sample that never enters the set.
pub const NEVER: f32 = 2.0;
/// A strip's window is reported on in this many equal parts.
pub const SEGMENTS: usize = 16;
pub const MOST_STRIP_BINS: usize = 1024;
/// The most numbers that name a strip's line.
pub const STRIP_LINE: usize = 4;
/// A search with half the effort has this share of the caution.
pub const HASTE: f32 = std::f32::consts::FRAC_1_SQRT_2;
/// A sweep trusts only gaps between keys that are wider than this: rounding may have opened the others.
pub const LEAST_GAP: f32 = 1e-6;

/// What stays the same over the trials of a case.
#[derive(Clone, Debug)]
pub struct ClassifierJob {
    pub model: Classifier,
    /// A perceptron on a table, whose rows then stand in for `model`'s population. Only sweeps and pulls take it.
    pub table: Option<Arc<Net>>,
    pub samples: usize,
    /// The most samples held at once. A larger training set is drawn again for each pass.
    pub chunk: usize,
    pub key: Key,
    pub scoring: Scoring,
    /// Ascending.
    pub levels: Vec<f32>,
    /// Whether any draw may have an anchor.
    pub tilted: bool,
}

impl ClassifierJob {
    pub fn is_noisy(&self) -> bool {
        self.model.noise > 0.0
    }

    pub fn rows(&self) -> Option<&Points> {
        self.table.as_ref()?.table()
    }

    /// Random lanes per sample: one for each coordinate, a spare, and one for the label.
    ///
    /// Drawing turns them into the coordinates, followed by the sign if labels are noisy.
    pub fn lanes(&self) -> usize {
        let spare = self.model.geometry == Geometry::Sphere || (self.tilted && !self.model.is_perceptron());
        self.model.dim + if self.is_noisy() { 2 } else { usize::from(spare) }
    }

    /// The items that a sweep passes over.
    pub fn items(&self) -> usize {
        self.rows().map_or(self.samples, |rows| rows.len)
    }
}

pub const RAW: u32 = 0;
pub const NORMALIZED: u32 = 1;
pub const RELATIVE: u32 = 2;
/// Fewest errors first, and among those the largest true error.
pub const FIT: u32 = 3;

shader_struct! {
    /// How an error count and a true error become the score that is maximised.
    Scoring {
        goal: u32,
        samples: f32,
        /// 1/√n.
        per_root: f32,
        upper: u32,
        lower: u32,
        least_error: f32,
        most_error: f32,
        /// For `FIT`, a count near the least, which keeps the score small enough to show the true error.
        baseline: f32,
        /// If positive, a strip's count is taken to stay within this many standard deviations of its centre's.
        caution: f32,
    }
}

impl Scoring {
    pub fn new(question: &Question, samples: usize) -> Self {
        let (least, most) = question.error_range();
        // Keeps the divisors off 0 where a table has no floor.
        let margin = if question.statistic == Statistic::Raw { 0.0 } else { 1e-7 };
        Self {
            goal: match question.statistic {
                Statistic::Raw => RAW,
                Statistic::Normalized => NORMALIZED,
                Statistic::Relative => RELATIVE,
            },
            samples: samples as f32,
            per_root: (samples as f64).sqrt().recip() as f32,
            upper: question.sides.upper().into(),
            lower: question.sides.lower().into(),
            least_error: least.max(margin) as f32,
            most_error: most.min(1.0 - margin) as f32,
            baseline: 0.0,
            caution: 0.0,
        }
    }

    pub fn fit(samples: usize, least_error: f64) -> Self {
        Self {
            goal: FIT,
            baseline: (samples as f64 * least_error).round() as f32,
            ..Self::new(&Question::default(), samples)
        }
    }

    /// Whether the score is Z itself at every weight.
    pub fn is_plain(&self) -> bool {
        self.goal == RAW && self.least_error == 0.0
    }
}

shader_struct! {
    /// One trial's training set. If it is tilted, exactly its first `errors` samples are wrong at the anchor.
    DrawHead {
        tilted: u32,
        errors: u32,
        /// A perceptron's t at the anchor, or a box's volume.
        edge: f32,
        /// The chance of a flipped label among the wrong samples, and among the others.
        flip_wrong: f32,
        flip_right: f32,
        /// The sign that follows the reflection which takes the first meridian to the anchor's.
        mirror: f32,
    }
}

#[derive(Clone, Debug)]
pub struct Draw {
    pub trial: u64,
    pub head: DrawHead,
    /// If tilted, 2·dim numbers: a reflection's unit normal and padding, or a box's lower edges and lengths.
    pub anchor: Vec<f32>,
}

impl Draw {
    pub fn plain(model: &Classifier, trial: u64) -> Self {
        let head = DrawHead { flip_right: model.noise as f32, mirror: 1.0, ..DrawHead::default() };
        Self { trial, head, anchor: Vec::new() }
    }

    /// A training set drawn given that weight `w` errs on exactly `errors` samples.
    pub fn given_errors(model: &Classifier, trial: u64, w: &[f64], errors: u64) -> Self {
        let ((line, t), error) = (model.locate(w), model.error(w));
        let mut head = DrawHead { tilted: 1, errors: errors as u32, edge: error as f32, ..DrawHead::default() };
        let mut anchor: Vec<f64> = if model.is_perceptron() {
            head.edge = t as f32;
            head.flip_wrong = (model.noise * (1.0 - t) / error) as f32;
            head.flip_right = (model.noise * t / (1.0 - error)) as f32;
            // Of the two reflections that serve, this one has no cancellation. A circle needs the sign alone.
            let mirror = if model.dim == 1 { line[0].signum() } else { -line[0].signum() };
            head.mirror = mirror as f32;
            normalized(line.iter().enumerate().map(|(axis, u)| f64::from(axis == 0) - mirror * u).collect())
        } else {
            (0..model.dim)
                .map(|axis| model.lower_edge(w, axis))
                .chain((0..model.dim).map(|axis| model.side(w, axis)))
                .collect()
        };
        anchor.resize(2 * model.dim, 0.0);
        Self { trial, head, anchor: to_f32(&anchor) }
    }
}

shader_struct! {
    /// Point `j` of a line is at t = (`first` + j) / steps, where E = max(0, `offset` + `slope` · t).
    LineHead { offset: f32, slope: f32, first: f32 }
}

/// What neighbouring lines have in common, which lets a kernel do less than one pass over the samples for each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Unrelated,
    /// Within each group of `rows` lines, only a box's last named edge moves: it is (`first_row` + row) / steps.
    Nested {
        rows: usize,
        first_row: usize,
    },
    /// Meridians of the 2-sphere, `turn` radians apart.
    Fan {
        turn: f32,
    },
}

/// A page of lines, each cut into the same number of points.
#[derive(Clone, Debug)]
pub struct Lines {
    /// Lines per trial.
    pub count: usize,
    /// Whether all trials share one set of lines, which run from t = 0 to t = 1. Else each has its own.
    pub fixed: bool,
    pub names: Vec<f32>,
    pub heads: Vec<LineHead>,
    /// The volume that a step along each line stands for, before a sphere's factor of sin^(d−1) θ.
    pub volumes: Vec<f64>,
    pub bins: usize,
    pub steps: f32,
    pub pattern: Pattern,
}

impl Lines {
    /// Where a trial's line is stored.
    pub fn place(&self, slot: usize, line: usize) -> usize {
        if self.fixed { line } else { slot * self.count + line }
    }

    pub fn name(&self, place: usize) -> &[f32] {
        let len = self.names.len() / self.heads.len();
        &self.names[place * len..][..len]
    }
}

/// The size of one trial's page of lines.
#[derive(Clone, Copy, Debug, Default)]
pub struct PageSize {
    pub lines: usize,
    pub bins: usize,
}

impl PageSize {
    /// Its points, with room for what describes each line.
    pub fn cells(&self) -> usize {
        self.lines * (self.bins + 16)
    }
}

/// The best point of a scan.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub score: f32,
    pub count: i32,
    pub line: usize,
    pub bin: usize,
}

/// A weight with the fewest errors, and among those the largest true error.
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub count: i32,
    pub error: f32,
}

impl Fit {
    pub const NONE: Self = Self { count: i32::MAX, error: 0.0 };

    pub fn offer(&mut self, count: i32, error: f32) {
        if count < self.count || (count == self.count && error > self.error) {
            *self = Self { count, error };
        }
    }
}

/// What one trial shows on some lines.
#[derive(Clone, Debug)]
pub struct Scan {
    pub peak: Peak,
    /// Sought on fixed lines only.
    pub fit: Fit,
    pub volumes: Vec<f64>,
}

impl Scan {
    pub fn empty(levels: usize) -> Self {
        Self { peak: Peak { score: NO_SCORE, count: 0, line: 0, bin: 0 }, fit: Fit::NONE, volumes: vec![0.0; levels] }
    }

    /// Takes in a scan of later lines, the first of which is line `first_line` here.
    pub fn join(&mut self, later: &Self, first_line: usize) {
        if later.peak.score > self.peak.score {
            self.peak = Peak { line: first_line + later.peak.line, ..later.peak };
        }
        self.fit.offer(later.fit.count, later.fit.error);
        self.volumes.iter_mut().zip(&later.volumes).for_each(|(sum, volume)| *sum += volume);
    }
}

/// The three lines of a [`Strip`].
pub const OUTER: usize = 0;
pub const CENTRE: usize = 1;
pub const INNER: usize = 2;

shader_struct! {
    /// A bundle of neighbouring lines, over a window of t that is cut into a power of two of bins.
    Strip {
        slot: u32,
        bins: u32,
        start: f32,
        step: f32,
        offsets: [f32; 3],
        slopes: [f32; 3],
        /// The largest box, the middle one and the smallest. On a sphere, the first holds the cosine and sine of
        /// the angle within which all the meridians lie from the middle one.
        lines: [[f32; STRIP_LINE]; 3],
    }
}

impl Strip {
    pub fn end(&self) -> f32 {
        self.start + self.bins as f32 * self.step
    }
}

shader_struct! {
    /// What a strip holds.
    StripOutcome {
        /// The bin at whose end the middle line scores best, and the errors there.
        bin: u32,
        count: i32,
        /// The middle line's best score in each segment.
        seen: [f32; SEGMENTS],
        /// A score that no weight of the segment passes.
        bounds: [f32; SEGMENTS],
        /// The same as a search with half the effort would have it.
        hasty_bounds: [f32; SEGMENTS],
    }
}

shader_struct! {
    /// An exact search along one path: a great circle, or the travel of one edge of a box.
    SweepHead {
        slot: u32,
        /// Which of a box's coordinates moves. A lower edge sits at 1 − t, an upper edge at t.
        edge: u32,
        offset: f32,
        slope: f32,
        /// For the circle w cos πt + g sin πt: the products w·w, w·g and g·g, less the teacher's coordinate.
        across: [f32; 3],
    }
}

#[derive(Clone, Debug)]
pub struct Sweep {
    pub head: SweepHead,
    /// w, then g, which a box ignores.
    pub vectors: Vec<f32>,
}

shader_struct! {
    /// The best point of a sweep, which is one end of a gap between keys.
    SweepOutcome {
        score: f32,
        count: i32,
        error: f32,
        end: f32,
        middle: f32,
        /// Whether the point is the antipode of the one at t = `end`.
        opposite: u32,
    }
}

shader_struct! {
    /// Asks for Σ c z / (1 + (w·z / `bandwidth`)²)² over unit vectors z that point to each item's right side: the
    /// direction in which a blurred count falls fastest. The weight c is the item's multiplicity less `expected`.
    PullHead { slot: u32, bandwidth: f32, expected: f32 }
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub head: PullHead,
    pub weight: Vec<f32>,
}

/// A back end's workspace for one batch of trials at a time. A trial's place in the batch is its *slot*.
pub trait ClassifierKernel {
    /// The most trials in a batch, when each has a page of lines to scan, and one that [`Self::counts`] is asked for.
    fn capacity(&self, scanned: PageSize, counted: PageSize) -> usize;

    fn draw(&mut self, draws: &[Draw]) -> Result<()>;

    /// Replaces the batch with one training set, given as the columns that drawing would have made.
    #[cfg(test)]
    fn load(&mut self, columns: &[Vec<f32>]) -> Result<()>;

    /// Scans every trial. A peak that does not pass the trial's score in `to_beat` may be missed.
    fn scan(&mut self, lines: &Lines, to_beat: &[f32]) -> Result<Vec<Scan>>;

    /// The errors at every point, by slot, line and bin.
    fn counts(&mut self, lines: &Lines) -> Result<Vec<i32>>;

    /// Runs one search for each slot to its end.
    fn search(&mut self, scoring: &Scoring, searches: &mut [Search]) -> Result<()>;

    fn sweep(&mut self, scoring: &Scoring, sweeps: &[Sweep]) -> Result<Vec<SweepOutcome>>;

    /// One vector for each request, end to end.
    fn pull(&mut self, pulls: &[Pull]) -> Result<Vec<f32>>;
}
