//! Numbers at a glance.

use crate::stats::Estimate;

/// Three significant digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if (1e-3..1e6).contains(&size) => {
            format!("{value:.*}", (2 - (size * 1.0005).log10().floor() as i32).max(0) as usize)
        }
        _ => format!("{value:.2e}"),
    }
}

/// A number from its logarithm, however far below the smallest float it is.
pub fn from_ln(ln: f64) -> String {
    if ln.abs() < 600.0 {
        return number(ln.exp());
    }
    let exponent = (ln / std::f64::consts::LN_10 + 2e-4).floor();
    format!("{:.2}e{exponent}", 10f64.powf(ln / std::f64::consts::LN_10 - exponent))
}

/// With its standard error.
pub fn estimate(estimate: Estimate) -> String {
    let error = estimate.std_error;
    let shown = if (1e-3..1.0).contains(&error) {
        format!("{error:.*}", (1 - error.log10().floor() as i32) as usize)
    } else {
        number(error)
    };
    format!("{} ± {}", number(estimate.value), if error < 1e-3 && error > 0.0 { format!("{error:.1e}") } else { shown })
}

pub fn span(ends: [String; 2]) -> String {
    ends.join(" to ")
}

/// A level as it was typed, or to four digits.
pub fn level(value: f64) -> String {
    format!("{value:.3e}")
        .parse::<f64>()
        .ok()
        .filter(|value| (1e-4..1e6).contains(value))
        .map_or_else(|| number(value), |value| value.to_string())
}

pub fn percent(share: f64) -> String {
    format!("{}%", format!("{:.10}", 100.0 * share).trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_at_every_size() {
        assert_eq!([0.021066, 0.99996, 1234.5, 6.19e-4].map(number), ["0.0211", "1.00", "1234", "6.19e-4"]);
        assert_eq!(from_ln(-799.307), "7.33e-348");
    }
}
