//! Branch and bound over strips. A back end bounds the strips; which ones to ask for is decided here.

use super::NO_SCORE;
use super::classifier::{CENTRE, INNER, MOST_STRIP_BINS, OUTER, SEGMENTS, STRIP_LINE, Strip, StripOutcome};
use crate::error::Result;
use crate::model::{Classifier, Geometry};

/// The most dimensions that lines may differ in, which is one fewer than the weights have.
pub const MOST_AXES: usize = STRIP_LINE - 1;
/// With a tolerance below ½, a search for the fewest errors still finds them.
const LOOSEST: f32 = 0.49;
/// Samples that almost coincide keep a whole ridge of tiny strips alive, with a bound that no weight attains, and so
/// does a very flat peak. Each time that a search has split this many of either kind, it gives up on them sooner.
const TINY_SPLITS: usize = 8192;

/// A box of lines. A sphere's lie on the faces of a cube: face 2j is +1 on axis j, and face 2j + 1 is −1.
#[derive(Clone, Copy, Debug)]
struct Cell {
    face: usize,
    low: [f64; MOST_AXES],
    size: [f64; MOST_AXES],
}

#[derive(Clone, Copy, Debug)]
struct Node {
    cell: Cell,
    strip: Strip,
    /// How many lists of samples lie between the whole training set and its own.
    depth: usize,
    /// Whether a search with half the effort would have left it out.
    doubtful: bool,
}

/// What all the searches of a case start from.
#[derive(Clone, Debug)]
pub struct SearchPlan {
    model: Classifier,
    samples: f64,
    /// How far the score may end below its supremum.
    tolerance: f32,
    /// Strips narrower than this in E are not split.
    resolution: f64,
    /// Each time that it has bounded this many strips, a search loosens its tolerance.
    pub patience: usize,
    roots: Vec<Node>,
}

impl SearchPlan {
    /// Covers the weights with strips that are at most `root_width` wide in E. If `folded`, covers half a sphere.
    pub fn new(
        model: Classifier,
        samples: usize,
        folded: bool,
        root_width: f64,
        tolerance: f64,
        resolution: f64,
    ) -> Self {
        let mut plan = Self {
            model,
            samples: samples as f64,
            tolerance: tolerance as f32,
            resolution,
            patience: usize::MAX,
            roots: Vec::new(),
        };
        let (faces, low, size) = if model.is_perceptron() { (2 * model.dim, -1.0, 2.0) } else { (1, 0.0, 1.0) };
        let faces = (0..faces).step_by(if folded { 2 } else { 1 });
        let mut cells: Vec<Cell> =
            faces.map(|face| Cell { face, low: [low; MOST_AXES], size: [size; MOST_AXES] }).collect();
        while let Some(cell) = cells.pop() {
            let strip = plan.strip(&cell, 0.0, 1.0);
            if plan.width(&strip) > root_width {
                cells.extend(plan.halves(&cell, &strip));
            } else if strip.offsets[OUTER] + strip.slopes[OUTER] > 0.0 {
                plan.roots.push(Node { cell, strip, depth: 0, doubtful: false });
            }
        }
        plan
    }

    pub fn root_count(&self) -> usize {
        self.roots.len()
    }

    fn axes(&self) -> usize {
        self.model.free_weights() - 1
    }

    /// The meridian through a point of a cell, given as a share of each side.
    fn meridian(&self, cell: &Cell, share: impl Fn(usize) -> f64) -> [f64; STRIP_LINE] {
        let mut line = [0.0; STRIP_LINE];
        line[cell.face / 2] = if cell.face.is_multiple_of(2) { 1.0 } else { -1.0 };
        for axis in 0..self.axes() {
            line[axis + usize::from(axis >= cell.face / 2)] = cell.low[axis] + share(axis) * cell.size[axis];
        }
        let shrink = crate::math::norm(&line).recip();
        line.map(|u| u * shrink)
    }

    /// The strip of a cell over a window of t.
    fn strip(&self, cell: &Cell, start: f32, end: f32) -> Strip {
        let mut lines = [[0.0; STRIP_LINE]; 3];
        if self.model.is_perceptron() {
            lines = [self.meridian(cell, |_| 0.5); 3];
            if self.model.geometry == Geometry::Sphere {
                let corners =
                    (0..1usize << self.axes()).map(|corner| self.meridian(cell, |axis| (corner >> axis & 1) as f64));
                let chord = corners.map(|corner| crate::math::distance(&corner, &lines[CENTRE])).fold(0.0, f64::max);
                lines[OUTER] = [1.0 - chord * chord / 2.0, chord * (1.0 - chord * chord / 4.0).sqrt(), 0.0, 0.0];
            }
        } else {
            for (axis, &low) in cell.low[..self.axes()].iter().enumerate() {
                let high = low + cell.size[axis];
                let (outer, inner) = if axis < self.model.upper_edges() { (low, high) } else { (high, low) };
                (lines[OUTER][axis], lines[CENTRE][axis], lines[INNER][axis]) = (outer, (low + high) / 2.0, inner);
            }
        }
        let errors = lines.map(|line| self.model.error_along(&line));
        let mut strip = Strip {
            slot: 0,
            bins: 1,
            start,
            step: end - start,
            offsets: errors.map(|error| error.0 as f32),
            slopes: errors.map(|error| error.1 as f32),
            lines: lines.map(|line| line.map(|value| value as f32)),
        };
        // Bins add to a strip's slack, so they are a quarter as wide as it, or narrower if the samples cost more than
        // they do. A lone line gets about one for each sample.
        let wanted = if self.axes() == 0 {
            self.samples.max(64.0 / f64::from(strip.step))
        } else {
            (4.0 * errors[OUTER].1 / self.width(&strip)).max(self.samples / 8.0)
        };
        strip.bins = ((wanted * f64::from(strip.step)).min(MOST_STRIP_BINS as f64) as usize)
            .max(SEGMENTS)
            .next_power_of_two() as u32;
        strip.step /= strip.bins as f32;
        strip
    }

    /// About the largest share of samples on which two of a strip's weights at the same t disagree.
    fn width(&self, strip: &Strip) -> f64 {
        let width = if self.model.geometry == Geometry::Sphere {
            let from_pole = strip.end().min(1.0 - strip.start);
            strip.lines[OUTER][1] * std::f32::consts::FRAC_2_PI * (std::f32::consts::PI * from_pole).min(1.0)
        } else {
            let error = |line: usize| (strip.offsets[line] + strip.slopes[line] * strip.end()).max(0.0);
            error(OUTER) - error(INNER)
        };
        width.into()
    }

    /// Cuts a cell across the axis that adds most to its width.
    fn halves(&self, cell: &Cell, strip: &Strip) -> [Cell; 2] {
        let reach = |axis: usize| {
            if self.model.is_perceptron() {
                return cell.size[axis];
            }
            let (outer, input) = (&strip.lines[OUTER], axis % self.model.dim);
            let upper = if input + 1 == self.model.dim { strip.end() } else { outer[self.model.upper_edges() + input] };
            cell.size[axis] / f64::from(upper - self.model.lower_edge(outer, input)).max(1e-12)
        };
        let axis = (0..self.axes()).max_by(|&a, &b| reach(a).total_cmp(&reach(b))).unwrap_or(0);
        let mut halves = [*cell; 2];
        halves.iter_mut().for_each(|half| half.size[axis] /= 2.0);
        halves[1].low[axis] += cell.size[axis] / 2.0;
        halves
    }
}

/// A weight that a search has seen.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    pub score: f32,
    pub count: i32,
    pub line: [f32; STRIP_LINE],
    pub t: f64,
}

/// The samples that a group of strips can tell apart lie in `strip`, within the scope at `depth − 1`.
pub struct Scope {
    pub depth: usize,
    pub strip: Strip,
}

/// One trial's search. It goes depth first, the most promising strip first.
pub struct Search<'a> {
    plan: &'a SearchPlan,
    pub best: Found,
    /// The best score outside the doubtful strips.
    sure: f32,
    tolerance: f32,
    /// The plan's resolution, for strips whose bound counts samples that the middle line has not.
    resolution: f64,
    tiny_splits: [usize; 2],
    bounded: usize,
    asked: Vec<Node>,
    open: Vec<(Node, StripOutcome)>,
    /// Strips narrower than `floor` wait until the wider ones are done, by when most of them are beaten.
    waiting: Vec<(Node, StripOutcome)>,
    floor: f64,
}

fn highest(scores: &[f32]) -> f32 {
    scores.iter().fold(NO_SCORE, |top, &score| if score > top { score } else { top })
}

fn by_promise(a: &(Node, StripOutcome), b: &(Node, StripOutcome)) -> std::cmp::Ordering {
    highest(&a.1.seen).total_cmp(&highest(&b.1.seen))
}

impl<'a> Search<'a> {
    pub fn new(plan: &'a SearchPlan) -> Self {
        let best = Found { score: NO_SCORE, count: 0, line: [0.0; STRIP_LINE], t: 0.0 };
        Self {
            plan,
            best,
            sure: NO_SCORE,
            tolerance: plan.tolerance,
            resolution: plan.resolution,
            tiny_splits: [0; 2],
            bounded: 0,
            asked: Vec::new(),
            open: Vec::new(),
            waiting: Vec::new(),
            floor: (0.5 / plan.samples).max(0.05 / plan.samples.sqrt()),
        }
    }

    /// How far half the effort would have fallen short, or else about how much giving up on tiny strips has cost.
    pub fn doubt(&self) -> f32 {
        let lost = self.best.score - self.sure;
        let coarsened = ((self.resolution - self.plan.resolution) * self.plan.samples.sqrt()) as f32;
        (if lost > self.plan.tolerance { lost } else { 0.0 }).max(self.tolerance - self.plan.tolerance + coarsened)
    }

    /// Adds up to `most` roots to `strips`, or else the children of one strip. `None` if all wait on `absorb`.
    pub fn ask(&mut self, most: usize, strips: &mut Vec<Strip>) -> Option<Scope> {
        let already = self.asked.len();
        let scope = if self.bounded < self.plan.roots.len() {
            self.asked.extend(self.plan.roots[self.bounded + already..].iter().take(most));
            self.asked.get(already).map(|root| Scope { depth: 0, strip: root.strip })
        } else {
            self.branch()
        };
        strips.extend(self.asked[already..].iter().map(|node| node.strip));
        scope
    }

    fn branch(&mut self) -> Option<Scope> {
        let (plan, target) = (self.plan, self.best.score + self.tolerance);
        loop {
            if self.open.is_empty() && self.asked.is_empty() {
                self.floor /= 8.0;
                let live = self.waiting.drain(..).filter(|(_, outcome)| highest(&outcome.bounds) > target);
                self.open.extend(live.map(|(node, outcome)| (Node { depth: 0, ..node }, outcome)));
                self.open.sort_unstable_by(by_promise);
            }
            let (node, outcome) = self.open.last_mut()?;
            let live = |segment: usize| outcome.bounds.get(segment).is_some_and(|&bound| bound > target);
            let Some(top) =
                (0..SEGMENTS).filter(|&s| live(s)).max_by(|&a, &b| outcome.seen[a].total_cmp(&outcome.seen[b]))
            else {
                self.open.pop();
                continue;
            };
            // The run of live segments around the best one, across gaps of one.
            let (mut first, mut last) = (top, top);
            while let Some(step) = (1..=2).find(|&step| live(first.wrapping_sub(step))) {
                first -= step;
            }
            while let Some(step) = (1..=2).find(|&step| live(last + step)) {
                last += step;
            }
            let doubtful = node.doubtful || highest(&outcome.hasty_bounds[first..=last]) <= self.sure;
            let is_confirmed = f64::from(outcome.bounds[top] - outcome.seen[top]) * plan.samples.sqrt() < 0.5;
            outcome.bounds[first..=last].fill(NO_SCORE);

            let edge = |segment: usize| {
                node.strip.start + (segment * node.strip.bins as usize / SEGMENTS) as f32 * node.strip.step
            };
            let (start, end) = (edge(first), edge(last + 1));
            let scope = Strip { start, step: end - start, bins: 1, ..node.strip };
            let (width, length) = (plan.width(&scope), f64::from(scope.step * scope.slopes[OUTER]));
            let size = width.max(f64::from(node.strip.step * scope.slopes[OUTER]));
            if end <= start || size < if is_confirmed { plan.resolution } else { self.resolution } {
                continue;
            }
            if size * plan.samples < 0.05 {
                let splits = &mut self.tiny_splits[usize::from(is_confirmed)];
                *splits += 1;
                match (*splits % TINY_SPLITS, is_confirmed) {
                    (0, true) => self.tolerance = (2.0 * self.tolerance).min(LOOSEST),
                    (0, false) => self.resolution *= 4.0,
                    _ => {}
                }
            }
            let depth = node.depth + 1;
            let mut ask = |cell: Cell, start: f32, end: f32| {
                self.asked.push(Node { cell, strip: plan.strip(&cell, start, end), depth, doubtful })
            };
            if width * MOST_STRIP_BINS as f64 > length {
                plan.halves(&node.cell, &scope).into_iter().for_each(|half| ask(half, start, end));
            } else if last - first >= SEGMENTS / 2 {
                ask(node.cell, start, (start + end) / 2.0);
                ask(node.cell, (start + end) / 2.0, end);
            } else {
                ask(node.cell, start, end);
            }
            return Some(Scope { depth, strip: scope });
        }
    }

    /// Takes the outcomes of all the strips that were asked for since the last call.
    pub fn absorb(&mut self, outcomes: &[StripOutcome]) {
        let (roots, before) = (self.plan.roots.len(), self.bounded);
        let mut unsorted = self.open.len();
        self.bounded += outcomes.len();
        for (node, outcome) in self.asked.drain(..).zip(outcomes) {
            let score = highest(&outcome.seen);
            if score > self.best.score {
                let t = f64::from(node.strip.start) + f64::from(outcome.bin + 1) * f64::from(node.strip.step);
                self.best = Found { score, count: outcome.count, line: node.strip.lines[CENTRE], t: t.min(1.0) };
            }
            self.sure = if node.doubtful { self.sure } else { self.sure.max(score) };
            if highest(&outcome.bounds) > self.best.score + self.tolerance {
                let waits = node.depth > 0 && self.plan.axes() > 0 && self.plan.width(&node.strip) < self.floor;
                (if waits { &mut self.waiting } else { &mut self.open }).push((node, *outcome));
            }
        }
        if before < roots {
            unsorted = if self.bounded == roots { 0 } else { self.open.len() };
        }
        self.open[unsorted..].sort_unstable_by(by_promise);
        if self.bounded / self.plan.patience > before / self.plan.patience {
            self.tolerance = (4.0 * self.tolerance).min(LOOSEST);
        }
    }
}

/// Runs searches side by side, for a back end that bounds many strips at once and keeps no lists of samples.
pub fn search_in_rounds(
    searches: &mut [Search],
    strips_per_trial: usize,
    mut bound: impl FnMut(&[Strip]) -> Result<Vec<StripOutcome>>,
) -> Result<()> {
    loop {
        let (mut strips, mut ends) = (Vec::new(), vec![0]);
        for (slot, search) in searches.iter_mut().enumerate() {
            let first = strips.len();
            while strips.len() - first < strips_per_trial && search.ask(strips_per_trial, &mut strips).is_some() {}
            strips[first..].iter_mut().for_each(|strip| strip.slot = slot as u32);
            ends.push(strips.len());
        }
        if strips.is_empty() {
            return Ok(());
        }
        let outcomes = bound(&strips)?;
        searches.iter_mut().zip(ends.windows(2)).for_each(|(search, span)| search.absorb(&outcomes[span[0]..span[1]]));
    }
}
