// A net's units. The kernel supplies `weight` and `input`.

// f(x) and f′(x). Arguments are clamped because some drivers give NaN past the range of exp.
fn activate(x: f32) -> vec2<f32> {
    switch ACTIVATION {
        case TANH: {
            let value = 1.0 - 2.0 / (exp(2.0 * clamp(x, -20.0, 20.0)) + 1.0);
            return vec2(value, 1.0 - value * value);
        }
        case LOGISTIC: {
            let value = 1.0 / (exp(-clamp(x, -40.0, 40.0)) + 1.0);
            return vec2(value, value - value * value);
        }
        case ERF: {
            let t = 1.0 / (1.0 + ERFC_RATE * abs(x));
            let bell = exp(-min(x * x, 40.0));
            return vec2(sign(x) * (1.0 - erfc_polynomial(t) * t * bell), 1.1283792 * bell);
        }
        case SOFTPLUS: {
            let small = exp(-min(abs(x), 40.0));
            return vec2(max(x, 0.0) + log(1.0 + small), select(small, 1.0, x > 0.0) / (1.0 + small));
        }
        default: {
            return vec2(f32(x >= 0.0), 0.0);
        }
    }
}

fn unit_at(sample: u32, unit: u32) -> vec2<f32> {
    var sum = 0.0;
    for (var axis = 0u; axis < INPUTS; axis++) {
        sum += weight(unit * INPUTS + axis) * input(sample, axis);
    }
    return activate(sum);
}

fn gain_of(unit: u32, units: u32) -> f32 {
    if LAYERED {
        return weight(units * INPUTS + unit);
    }
    return 1.0;
}

fn output_at(sample: u32, units: u32) -> f32 {
    var output = 0.0;
    for (var unit = 0u; unit < units; unit++) {
        output += gain_of(unit, units) * unit_at(sample, unit).x;
    }
    return output;
}
