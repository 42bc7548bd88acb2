//! Sorts keys whose spread is roughly known.

/// Turns counts into running totals, and returns the last.
#[inline(always)]
pub fn stack_up(counts: &mut [u32]) -> u32 {
    let mut total = 0;
    for count in counts {
        total += *count;
        *count = total;
    }
    total
}

/// Counts keys and their items into `slots`, about one to each, then sorts within those. `slot` never falls as keys rise.
pub fn sort(
    events: impl Iterator<Item = (f32, u32)> + Clone,
    slots: usize,
    slot: impl Fn(f32) -> usize,
    sorted: &mut Vec<(f32, u32)>,
) {
    let mut ends = vec![0u32; slots + 1];
    events.clone().for_each(|(key, _)| ends[slot(key) + 1] += 1);
    let is_crowded = ends.iter().fold(false, |any, &count| any | (count > 32));
    sorted.resize(stack_up(&mut ends) as usize, (0.0, 0));
    for (key, item) in events {
        let end = &mut ends[slot(key)];
        sorted[*end as usize] = (key, item);
        *end += 1;
    }
    if is_crowded {
        sorted
            .chunk_by_mut(|a, b| slot(a.0) == slot(b.0))
            .for_each(|crowd| crowd.sort_unstable_by(|a, b| a.0.total_cmp(&b.0)));
        return;
    }
    for next in 1..sorted.len() {
        let (event, mut place) = (sorted[next], next);
        while place > 0 && sorted[place - 1].0 > event.0 {
            sorted[place] = sorted[place - 1];
            place -= 1;
        }
        sorted[place] = event;
    }
}
