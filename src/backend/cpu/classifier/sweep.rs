//! Exact sweeps along one path.

use super::sieve::{self, Sieve};
use super::sort::sort;
use super::{Sample, items, scoring};
use crate::kernel::NO_SCORE;
use crate::kernel::classifier::*;
use crate::math::lanes::{self, Column, Floats, Ints, LANES, load, splat};
use fearless_simd::prelude::*;

/// The places along a path where an item turns wrong or right.
#[derive(Default)]
pub struct Events {
    keys: Column,
    /// ±(1 + multiplicity): the sign is the change in the population's errors.
    changes: Column,
    sieve: Sieve,
    /// The path that they lie on, if all of them are sorted.
    path: Vec<f32>,
    /// Keys, each with its item.
    sorted: Vec<(f32, u32)>,
    /// Where the gaps between keys start and end, and in each the errors of the sample and of the population.
    edges: Vec<f32>,
    errors: [Vec<i32>; 2],
    /// Whether the sample's errors are those of an earlier draw.
    pub is_stale: bool,
}

/// The events of N groups from `first` on, along the circle through two weights.
#[inline(always)]
fn cross_circle<S: Simd, const N: usize>(
    simd: S,
    job: &ClassifierJob,
    sample: &Sample,
    [(w_constant, w), (g_constant, g)]: &[(f32, Vec<f32>); 2],
    first: usize,
    events: &mut Events,
) {
    let (mut now, mut next) = ([splat(simd, *w_constant); N], [splat(simd, *g_constant); N]);
    for ((column, &w), &g) in items::columns(job, sample).iter().zip(w).zip(g) {
        for (i, x) in column[first..first + N].iter().enumerate() {
            (now[i], next[i]) = (load(simd, x).mul_add(w, now[i]), load(simd, x).mul_add(g, next[i]));
        }
    }
    let multiplicities: [Floats<S>; N] =
        items::vectors_or_ones(simd, items::multiplicities(job, sample), first * LANES);
    let signs: [Floats<S>; N] = items::vectors_or_ones(simd, items::signs(job, sample), first * LANES);
    for (i, change) in events.changes[first..first + N].iter_mut().enumerate() {
        let now = now[i].abs().max(1e-20).copysign(now[i]);
        (next[i], *change) = (-next[i] / now, (multiplicities[i] + 1.0).copysign(now * signs[i]).to_array());
    }
    for (key, turn) in events.keys[first..].iter_mut().zip(lanes::acot_pi_each(next)) {
        *key = turn.to_array();
    }
}

#[inline(always)]
fn find_events<S: Simd>(simd: S, job: &ClassifierJob, sample: &Sample, request: &Sweep, events: &mut Events) {
    let (model, (w, g)) = (&job.model, request.vectors.split_at(job.model.coordinates()));
    let (edge, groups) = (request.head.edge as usize, sample.len.div_ceil(LANES));
    if model.is_perceptron() {
        let (path, whole) = ([w, g].map(|weight| items::on_columns(job, weight)), groups - groups % 4);
        [&mut events.keys, &mut events.changes].into_iter().for_each(|column| column.resize(groups, [0.0; LANES]));
        for first in (0..whole).step_by(4) {
            cross_circle::<S, 4>(simd, job, sample, &path, first, events);
        }
        for first in whole..groups {
            cross_circle::<S, 1>(simd, job, sample, &path, first, events);
        }
        return;
    }
    let (moving, is_lower) = (edge % model.dim, edge < model.upper_edges());
    events.changes.resize(groups, [2.0; LANES]);
    events.keys.clear();
    events.keys.extend(sample.columns[moving].iter().map(|x| x.map(|x| if is_lower { 1.0 - x } else { x })));
    for (axis, column) in sample.columns[..model.dim].iter().enumerate() {
        let lower = if axis == moving && is_lower { 0.0 } else { model.lower_edge(w, axis) };
        let upper = if axis == moving && !is_lower { 1.0 } else { w[model.upper_edges() + axis] };
        for (key, x) in events.keys.iter_mut().zip(column) {
            *key = (load(simd, x).simd_ge(lower) & load(simd, x).simd_le(upper))
                .select(load(simd, key), splat(simd, NEVER))
                .to_array();
        }
    }
}

/// The errors of the sample and of the population at the start of the path: all that turns right along it.
#[inline(always)]
fn first_errors<S: Simd>(simd: S, changes: &Column, len: usize) -> (i32, i32) {
    let (mut counts, mut populations) = (Ints::splat(simd, 0), Ints::splat(simd, 0));
    for (group, changes) in changes.iter().enumerate() {
        let real = lanes::ramp(simd).simd_lt((len - group * LANES).min(LANES) as i32 as f32);
        let wrong = real.select(-load(simd, changes), splat(simd, 0.0)).max(0.0);
        (counts, populations) =
            (counts + (wrong - 1.0).max(0.0).to_int::<Ints<S>>(), populations + wrong.min(1.0).to_int::<Ints<S>>());
    }
    (counts.reduce_sum(), populations.reduce_sum())
}

/// Finds the ends of every gap between the sorted events, and its errors. If they were `SIEVED`, some are missing.
#[inline(always)]
fn count<const SIEVED: bool>((mut count, mut population): (i32, i32), events: &mut Events) {
    events.edges.clear();
    events.edges.extend([0.0].into_iter().chain(events.sorted.iter().map(|event| event.0)).chain([1.0; LANES + 1]));
    let (changes, len) = (events.changes.as_flattened(), (events.sorted.len() + 1).next_multiple_of(LANES));
    let ([counts, populations], mut earlier) = (&mut events.errors, None);
    [&mut *counts, &mut *populations].into_iter().for_each(|column| column.resize(len, 0));
    (counts[0], populations[0]) = (count, population);
    for ((after, population_after), &(_, item)) in counts[1..].iter_mut().zip(&mut populations[1..]).zip(&events.sorted)
    {
        if SIEVED {
            (count, population) = events.sieve.restart(earlier.replace(item), item).unwrap_or((count, population));
        }
        // A change is never 0, and its sign is all that the population needs.
        let change = changes[item as usize] as i32;
        (count, population) = (count + change - (change >> 31 | 1), population + (change >> 31 | 1));
        (*after, *population_after) = (count, population);
    }
}

/// Counts again for a new draw from a table, whose events and population's errors stay as they are.
fn recount(multiplicities: &[f32], events: &mut Events) {
    let [counts, populations] = &mut events.errors;
    let (mut count, mut wrong_at_start) = (0, 0);
    for ((after, steps), &(_, item)) in counts[1..].iter_mut().zip(populations.windows(2)).zip(&events.sorted) {
        let change = multiplicities[item as usize] as i32 * (steps[1] - steps[0]);
        (count, wrong_at_start) = (count + change, wrong_at_start - change.min(0));
        *after = count;
    }
    counts[0] = 0;
    counts[..=events.sorted.len()].iter_mut().for_each(|count| *count += wrong_at_start);
}

/// Eight gaps' points of one kind.
struct Points<S: Simd> {
    scores: Floats<S>,
    counts: Ints<S>,
    error: Floats<S>,
    t: Floats<S>,
    opposite: u32,
}

/// What a sweep is asked.
#[derive(Clone, Copy)]
struct Task<'a> {
    job: &'a ClassifierJob,
    rule: &'a Scoring,
    request: &'a Sweep,
}

/// Scores the ends of one group of gaps, and their antipodes.
#[inline(always)]
fn score_gaps<S: Simd, const TABLE: bool>(
    simd: S,
    Task { job, rule, request }: Task,
    events: &Events,
    group: usize,
    mut each: impl FnMut(Points<S>),
) {
    let (model, head, first) = (&job.model, &request.head, group * LANES);
    let edges = &events.edges[first..][..LANES + 1];
    let (start, end) = (Floats::from_slice(simd, &edges[..LANES]), Floats::from_slice(simd, &edges[1..]));
    let (counts, is_open) =
        (Ints::from_slice(simd, &events.errors[0][first..][..LANES]), (end - start).simd_gt(LEAST_GAP));
    for t in [start, end].into_iter().take(if TABLE { 1 } else { 2 }) {
        let error = if TABLE {
            Ints::from_slice(simd, &events.errors[1][first..][..LANES]).to_float::<Floats<S>>() / job.items() as f32
        } else if model.is_perceptron() {
            let (sin, cos) = lanes::sin_cos_pi(t.max(0.0));
            let across = cos * (cos * head.across[0] + sin * (2.0 * head.across[1])) + sin * sin * head.across[2];
            let along = cos * request.vectors[0] + sin * request.vectors[model.coordinates()];
            lanes::acot_pi(along / across.max(1e-24).sqrt()).mul_add(head.slope, head.offset)
        } else {
            t.mul_add(head.slope, head.offset).max(0.0)
        };
        let offer = lanes::inlined(
            #[inline(always)]
            |(counts, error, opposite): (Ints<S>, Floats<S>, u32)| {
                let scores = is_open.select(scoring::score(rule, counts.to_float(), error), splat(simd, NO_SCORE));
                Points { scores, counts, error, t, opposite }
            },
        );
        each(offer((counts, error, 0)));
        if TABLE || model.is_perceptron() {
            each(offer((-counts + job.samples as i32, -error + 1.0, 1)));
        }
    }
}

/// The first of the best points. The pass that finds its group has no branch on the scores, which rise and fall at random.
#[inline(always)]
fn best_point<S: Simd, const TABLE: bool>(simd: S, task: Task, events: &Events) -> SweepOutcome {
    let (mut tops, mut groups) = (splat(simd, NO_SCORE), Ints::splat(simd, 0));
    for group in 0..(events.sorted.len() + 1).div_ceil(LANES) {
        let mut top = splat(simd, NO_SCORE);
        score_gaps::<S, TABLE>(
            simd,
            task,
            events,
            group,
            #[inline(always)]
            |points| top = points.scores.max(top),
        );
        groups = top.simd_gt(tops).select(Ints::splat(simd, group as i32), groups);
        tops = top.max(tops);
    }
    let group = tops.simd_eq(tops.reduce_max()).select(groups, Ints::splat(simd, i32::MAX)).reduce_min() as usize;
    let mut best = SweepOutcome { score: NO_SCORE, ..SweepOutcome::default() };
    score_gaps::<S, TABLE>(
        simd,
        task,
        events,
        group,
        #[inline(always)]
        |Points { scores, counts, error, t, opposite }| {
            if scores.simd_gt(best.score).any_true() {
                let lane = scores.simd_eq(scores.reduce_max()).to_bitmask().trailing_zeros() as usize % LANES;
                let middle = (events.edges[group * LANES + lane] + events.edges[group * LANES + lane + 1]) / 2.0;
                best = SweepOutcome {
                    score: scores[lane],
                    count: counts[lane],
                    error: error[lane],
                    end: t[lane],
                    middle,
                    opposite,
                };
            }
        },
    );
    best
}

#[inline(always)]
pub fn sweep<S: Simd>(
    simd: S,
    job: &ClassifierJob,
    sample: &Sample,
    rule: &Scoring,
    request: &Sweep,
    events: &mut Events,
) -> SweepOutcome {
    let task = Task { job, rule, request };
    // On a table, the keys depend on the path alone, and with one free weight there is only one path.
    if job.table.is_none() || events.path != request.vectors {
        find_events(simd, job, sample, request, events);
        if job.table.is_some() && job.model.dim > 1 && sample.len >= sieve::FEWEST_ROWS {
            let score = events.sieve.count(simd, rule, &events.keys, &events.changes, sample.len);
            events.sieve.keep(simd, score, &events.keys.as_flattened()[..sample.len], &mut events.sorted);
            events.path.clear();
            count::<true>(events.sieve.first_errors(), events);
            let best = best_point::<S, true>(simd, task, events);
            // Else the sieve's score came from a gap too narrow to trust.
            if best.score >= score {
                return best;
            }
        }
        let len = sample.len;
        let all = events.keys.as_flattened()[..len].iter().copied().zip(0..).filter(|event| event.0 < NEVER);
        sort(all, len + 1, |key| ((key * len as f32) as usize).min(len), &mut events.sorted);
        events.path.clone_from(&request.vectors);
        count::<false>(first_errors(simd, &events.changes, sample.len), events);
    } else if events.is_stale {
        recount(sample.columns[0].as_flattened(), events);
    }
    events.is_stale = false;
    match job.table {
        Some(_) => best_point::<S, true>(simd, task, events),
        None => best_point::<S, false>(simd, task, events),
    }
}
