//! Classifiers on the CPU, one trial at a time.

mod draw;
mod fan;
mod geometry;
mod glance;
mod items;
mod lines;
mod pull;
mod rows;
mod scoring;
mod sieve;
mod sort;
mod strips;
mod sweep;

use crate::error::Result;
use crate::kernel::classifier::*;
use crate::kernel::search::{Search, search_in_rounds};
use crate::math::lanes::{Column, vectorized};
use rayon::prelude::*;

/// Samples that a pass over a training set too large to hold draws at a time, so that they stay in cache.
const STREAM: usize = 1 << 14;

/// Samples, column by column, with the errors of any others that were set aside as decided.
#[derive(Clone, Debug, Default)]
struct Sample {
    columns: Vec<Column>,
    len: usize,
    /// The errors at a weight that holds none of these samples.
    base: i32,
    /// Room for the keys that a list is picked by, kept because clearing it would cost more than a short list does.
    keys: Option<Box<[geometry::Keys; 3]>>,
}

pub struct CpuClassifier<'a> {
    job: &'a ClassifierJob,
    draw: Draw,
    /// The whole training set if it is held, then ever fewer of its samples as a search goes deeper.
    lists: Vec<Sample>,
    histograms: Box<strips::Histograms>,
    scratch: lines::Scratch,
    events: sweep::Events,
}

impl<'a> CpuClassifier<'a> {
    pub fn new(job: &'a ClassifierJob) -> Self {
        let (histograms, scratch) = (Box::new(strips::Histograms::new()), lines::Scratch::default());
        Self {
            job,
            draw: Draw::plain(&job.model, 0),
            lists: vec![Sample::default()],
            histograms,
            scratch,
            events: sweep::Events::default(),
        }
    }

    /// The inputs and labels of a draw, in a frame where the teacher is (1, 0, …, 0).
    pub fn training_set(job: &ClassifierJob, draw: &Draw) -> Vec<(Vec<f64>, f64)> {
        let mut sample = Sample::default();
        draw::draw(job, draw, 0, job.samples, &mut sample);
        (0..sample.len).map(|index| draw::example(job, &sample, index)).collect()
    }

    fn is_held(&self) -> bool {
        self.job.samples <= self.job.chunk
    }

    /// Sums integer totals over a training set that is drawn piece by piece, on all threads.
    fn stream<T: Send>(
        &self,
        zero: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &Sample) + Sync,
        join: impl Fn(&mut T, T),
    ) -> T {
        let (job, draw) = (self.job, &self.draw);
        let parts = rayon::current_num_threads().min(8);
        let part_total = |part: usize| {
            let (mut total, mut sample) = (zero(), Sample::default());
            for first in (part * STREAM..job.samples).step_by(parts * STREAM) {
                draw::draw(job, draw, first, STREAM.min(job.samples - first), &mut sample);
                add(&mut total, &sample);
            }
            total
        };
        let mut totals: Vec<T> = (0..parts).into_par_iter().map(part_total).collect();
        let mut total = totals.swap_remove(0);
        totals.into_iter().for_each(|part| join(&mut total, part));
        total
    }

    /// Every line's histogram, for a set of any size.
    fn histograms(&self, lines: &Lines) -> Vec<i32> {
        let job = self.job;
        let zero = || vec![0; lines.count * lines::row_len(lines.bins)];
        let add = |rows: &mut Vec<i32>, sample: &Sample| vectorized!(simd => lines::count_all(simd, job, sample, lines, rows));
        let mut rows = if self.is_held() {
            let mut rows = zero();
            add(&mut rows, &self.lists[0]);
            rows
        } else {
            self.stream(zero, add, |rows, more| rows.iter_mut().zip(more).for_each(|(sum, more)| *sum += more))
        };
        rows::stack(lines, &mut rows);
        rows
    }

    fn bound_streaming(&self, scoring: &Scoring, strips: &[Strip]) -> Vec<StripOutcome> {
        let job = self.job;
        let zero = || (vec![strips::Histograms::new(); strips.len()], Sample::default());
        let add = |(all, kept): &mut (Vec<strips::Histograms>, Sample), sample: &Sample| {
            for (histograms, strip) in all.iter_mut().zip(strips) {
                vectorized!(simd => if strip.end() - strip.start < 0.5 {
                    geometry::narrow(simd, job, sample, strip, kept);
                    histograms.add(simd, job, kept, strip);
                } else {
                    histograms.add(simd, job, sample, strip);
                });
            }
        };
        let (mut all, _) = self
            .stream(zero, add, |total, more| total.0.iter_mut().zip(&more.0).for_each(|(sum, more)| sum.join(more)));
        all.iter_mut()
            .zip(strips)
            .map(|(histograms, strip)| vectorized!(simd => histograms.take_outcome(simd, scoring, strip)))
            .collect()
    }
}

impl ClassifierKernel for CpuClassifier<'_> {
    fn capacity(&self, _scanned: PageSize, _counted: PageSize) -> usize {
        1
    }

    fn draw(&mut self, draws: &[Draw]) -> Result<()> {
        self.draw.clone_from(&draws[0]);
        self.events.is_stale = true;
        if self.is_held() || self.job.table.is_some() {
            draw::draw(self.job, &self.draw, 0, self.job.samples, &mut self.lists[0]);
        }
        Ok(())
    }

    #[cfg(test)]
    fn load(&mut self, columns: &[Vec<f32>]) -> Result<()> {
        let base = columns.get(self.job.model.dim).map_or(0, |signs| signs.iter().filter(|&&sign| sign < 0.0).count());
        let columns = columns.iter().map(|values| crate::math::lanes::column(values.iter().copied())).collect();
        self.lists[0] = Sample { columns, len: self.job.samples, base: base as i32, keys: None };
        Ok(())
    }

    fn scan(&mut self, lines: &Lines, to_beat: &[f32]) -> Result<Vec<Scan>> {
        let job = self.job;
        if self.is_held() {
            return Ok(vec![lines::scan(
                job,
                &self.lists[0],
                lines,
                to_beat[0],
                self.draw.head.tilted != 0,
                &mut self.scratch,
            )]);
        }
        Ok(vec![lines::scan_histograms(job, lines, &mut self.histograms(lines))])
    }

    fn counts(&mut self, lines: &Lines) -> Result<Vec<i32>> {
        let mut counts = Vec::with_capacity(lines.count * lines.bins);
        for row in self.histograms(lines).chunks_mut(lines::row_len(lines.bins)) {
            vectorized!(simd => lines::accumulate(simd, row.as_chunks_mut().0));
            counts.extend(&row[..lines.bins]);
        }
        Ok(counts)
    }

    fn search(&mut self, scoring: &Scoring, searches: &mut [Search]) -> Result<()> {
        if !self.is_held() {
            return search_in_rounds(searches, 64, |strips| Ok(self.bound_streaming(scoring, strips)));
        }
        let (job, search, mut strips, mut outcomes) = (self.job, &mut searches[0], Vec::new(), Vec::new());
        while let Some(scope) = search.ask(256, &mut strips) {
            if self.lists.len() <= scope.depth {
                self.lists.push(Sample::default());
            }
            vectorized!(simd => {
                if let [.., wider, kept] = &mut self.lists[..=scope.depth] {
                    geometry::narrow(simd, job, wider, &scope.strip, kept);
                }
                for strip in strips.drain(..) {
                    self.histograms.add(simd, job, &self.lists[scope.depth], &strip);
                    outcomes.push(self.histograms.take_outcome(simd, scoring, &strip));
                }
            });
            search.absorb(&outcomes);
            outcomes.clear();
        }
        Ok(())
    }

    fn sweep(&mut self, scoring: &Scoring, sweeps: &[Sweep]) -> Result<Vec<SweepOutcome>> {
        let (job, sample, events) = (self.job, &self.lists[0], &mut self.events);
        Ok(sweeps
            .iter()
            .map(|request| vectorized!(simd => sweep::sweep(simd, job, sample, scoring, request, events)))
            .collect())
    }

    fn pull(&mut self, pulls: &[Pull]) -> Result<Vec<f32>> {
        let (job, sample) = (self.job, &self.lists[0]);
        Ok(pulls.iter().flat_map(|request| vectorized!(simd => pull::pull(simd, job, sample, request))).collect())
    }
}
