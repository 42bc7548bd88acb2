// From error counts and true errors to scores.

fn per_error(rule: Scoring, error: f32) -> f32 {
    if rule.goal == NORMALIZED {
        return rule.per_root * inverseSqrt(error * (1.0 - error));
    }
    if rule.goal == RELATIVE {
        return rule.per_root * inverseSqrt(error);
    }
    return rule.per_root;
}

fn sided(rule: Scoring, upward: f32, downward: f32) -> f32 {
    return max(select(NO_SCORE, upward, rule.upper != 0u), select(NO_SCORE, downward, rule.lower != 0u));
}

fn score_of(rule: Scoring, count: i32, error: f32) -> f32 {
    if rule.goal == FIT {
        return f32(i32(rule.baseline) - count) + 0.5 * error;
    }
    if error < rule.least_error || error > rule.most_error {
        return NO_SCORE;
    }
    let value = (f32(count) - rule.samples * error) * per_error(rule, error);
    return sided(rule, value, -value);
}

// A score that no weight passes, from the counts and true errors of a bin's outer, middle and inner lines.
fn bound_of(rule: Scoring, counts: vec3<i32>, errors: vec3<f32>, caution: f32) -> f32 {
    if rule.goal == FIT {
        return score_of(rule, counts[INNER], errors[OUTER]);
    }
    if errors[OUTER] < rule.least_error || errors[INNER] > rule.most_error {
        return NO_SCORE;
    }
    let least = max(errors[INNER], rule.least_error);
    let greatest = min(errors[OUTER], rule.most_error);
    let gains = vec2(per_error(rule, least), per_error(rule, greatest));
    var bounds = vec2(f32(counts[OUTER]) - rule.samples * least, rule.samples * greatest - f32(counts[INNER])) * gains;
    if caution > 0.0 {
        let undecided = max(f32(counts[OUTER] - counts[INNER]), (errors[OUTER] - errors[INNER]) * rule.samples);
        let room = sqrt(0.5 * undecided) * caution + 2.0;
        let excess = f32(counts[CENTRE]) - rule.samples * errors[CENTRE];
        bounds = min(bounds, max(vec2(room + excess, room - excess), vec2(0.0)) * max(gains.x, gains.y));
    }
    return sided(rule, bounds.x, bounds.y);
}
