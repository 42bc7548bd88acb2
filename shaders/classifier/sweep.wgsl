// One workgroup sorts the places along a path where an item turns wrong or right, and scores the gaps between.

@group(0) @binding(NEXT) var<storage, read> requests: array<SweepRequest>;
// A key and ±(1 + multiplicity), whose sign is the change in the population's errors.
@group(0) @binding(NEXT) var<storage, read_write> events: array<Event>;
@group(0) @binding(NEXT) var<storage, read_write> outcomes: array<SweepOutcome>;

struct Event {
    key: f32,
    change: i32,
}

// For each thread's share of the events: its changes to the two counts, and what it leaves wrong at the start.
var<workgroup> shares: array<vec4<i32>, THREADS>;
var<workgroup> bests: array<SweepOutcome, THREADS>;

fn event_of(head: SweepHead, item: u32, w: u32) -> Event {
    if item >= item_count() {
        return Event(NEVER, 0);
    }
    if PERCEPTRON {
        let now = margin(head.slot, item, w);
        let side = select(1, -1, now < 0.0);
        let key = acot_pi(-margin(head.slot, item, w + COORDINATES) / (max(abs(now), 1e-20) * f32(side)));
        return Event(key, side * i32(1u + multiplicity(head.slot, item)));
    }
    var inside = true;
    for (var edge = 0u; edge < COORDINATES; edge++) {
        let x = drawn(head.slot, item, edge % DIM);
        inside &= edge == head.edge || select((x <= vectors[w + edge]), (x >= vectors[w + edge]), edge < UPPER_EDGES);
    }
    let x = drawn(head.slot, item, head.edge % DIM);
    return Event(select(NEVER, select(x, 1.0 - x, head.edge < UPPER_EDGES), inside), select(0, 2, inside));
}

fn sort(first: u32, len: u32, thread: u32) {
    for (var run = 2u; run <= len; run *= 2u) {
        for (var reach = run / 2u; reach > 0u; reach /= 2u) {
            storageBarrier();
            for (var pair = thread; pair < len / 2u; pair += THREADS) {
                let low = 2u * pair - (pair & (reach - 1u));
                let a = events[first + low];
                let b = events[first + low + reach];
                if (a.key > b.key) == ((low & run) == 0u) {
                    events[first + low] = b;
                    events[first + low + reach] = a;
                }
            }
        }
    }
    storageBarrier();
}

fn error_at(head: SweepHead, w: u32, t: f32, population: i32) -> f32 {
    if TABLE {
        return f32(population) / f32(max(ROWS, 1u));
    }
    if !PERCEPTRON {
        return max(head.offset + head.slope * t, 0.0);
    }
    let turn = sin_cos_pi(t);
    let across = turn.y * (turn.y * head.across[0] + 2.0 * turn.x * head.across[1]) + turn.x * turn.x * head.across[2];
    let along = turn.y * vectors[w] + turn.x * vectors[w + COORDINATES];
    return head.offset + head.slope * acot_pi(along * inverseSqrt(max(across, 1e-24)));
}

fn body(group: u32, thread: u32) {
    let request = requests[group];
    let w = group * 2u * COORDINATES;
    let first = group * request.padded;
    for (var item = thread; item < request.padded; item += THREADS) {
        events[first + item] = event_of(request.head, item, w);
    }
    sort(first, request.padded, thread);

    let share = request.padded / THREADS;
    let mine = first + thread * share;
    var sums = vec4(0);
    for (var index = mine; index < mine + share; index++) {
        let change = events[index].change;
        sums += vec4(change - sign(change), sign(change), max(-change - 1, 0), i32(change < 0));
    }
    shares[thread] = sums;
    workgroupBarrier();
    var counts = vec2(0);
    for (var other = 0u; other < THREADS; other++) {
        counts += shares[other].zw + select(vec2(0), shares[other].xy, other < thread);
    }

    var best = SweepOutcome(NO_SCORE, 0, 0.0, 0.0, 0.0, 0u);
    for (var index = mine; index < mine + share; index++) {
        var start = 0.0;
        if index > first {
            start = events[index - 1u].key;
        }
        let end = min(events[index].key, 1.0);
        for (var choice = 0u; choice < select(2u, 4u, PERCEPTRON) && end - start > LEAST_GAP; choice++) {
            let t = select(start, end, choice % 2u == 1u);
            var count = counts.x;
            var error = error_at(request.head, w, t, counts.y);
            if choice >= 2u {
                count = i32(request.samples) - count;
                error = 1.0 - error;
            }
            let score = score_of(request.scoring, count, error);
            if score > best.score {
                best = SweepOutcome(score, count, error, t, (start + end) / 2.0, choice / 2u);
            }
        }
        let change = events[index].change;
        counts += vec2(change - sign(change), sign(change));
    }
    bests[thread] = best;
    workgroupBarrier();
    if thread == 0u {
        for (var other = 1u; other < THREADS; other++) {
            if bests[other].score > best.score {
                best = bests[other];
            }
        }
        outcomes[group] = best;
    }
}
