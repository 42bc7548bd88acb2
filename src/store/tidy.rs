//! Results as tidy CSV: one row for each case and level.

use crate::record::Record;

/// Text that a spreadsheet will not take for a formula.
pub fn text_cell(text: &str) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
        format!("'{text}")
    } else {
        text.into()
    }
}

pub fn csv_text(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Writing to memory cannot fail.
    std::iter::once(header.iter().map(|&name| name.into()).collect())
        .chain(rows)
        .for_each(|row: Vec<String>| drop(writer.write_record(row)));
    String::from_utf8_lossy(&writer.into_inner().unwrap_or_default()).into()
}

fn cell(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text_cell(text),
        number => number.to_string(),
    }
}

pub fn levels(record: &Record) -> String {
    const OF_CASE: [&str; 10] =
        ["model", "dim", "samples", "statistic", "sides", "sigma_floor", "supremum", "seed", "trials", "lower_bound"];
    const OF_LEVEL: [(&str, &str); 19] = [
        ("level", "/level"),
        ("epsilon", "/epsilon"),
        ("probability", "/probability"),
        ("ln_probability", "/ln_probability"),
        ("std_error", "/std_error"),
        ("interval_low", "/interval/0"),
        ("interval_high", "/interval/1"),
        ("hits", "/hits"),
        ("effective_hits", "/effective_hits"),
        ("mean_volume", "/mean_volume"),
        ("mean_volume_std_error", "/mean_volume_std_error"),
        ("mean_volume_theory", "/predictions/mean_volume"),
        ("pch", "/predictions/pch"),
        ("ln_pch", "/predictions/ln_pch"),
        ("pch_integral", "/predictions/pch_integral"),
        ("refined", "/predictions/refined"),
        ("ln_refined", "/predictions/ln_refined"),
        ("vapnik", "/predictions/vapnik"),
        ("ln_harmonic_bound", "/predictions/ln_harmonic_bound"),
    ];
    let mut rows = Vec::new();
    for (index, case) in record.cases.iter().map(|case| serde_json::json!(case)).enumerate() {
        for level in case["levels"].as_array().into_iter().flatten() {
            let own = OF_LEVEL.iter().map(|column| level.pointer(column.1).map_or(String::new(), cell));
            rows.push(
                [index.to_string()].into_iter().chain(OF_CASE.iter().map(|&key| cell(&case[key]))).chain(own).collect(),
            );
        }
    }
    csv_text(&[&["case"][..], &OF_CASE, &OF_LEVEL.map(|column| column.0)].concat(), rows)
}

/// For a loss matrix, every candidate with its simultaneous band.
pub fn band(record: &Record) -> Option<String> {
    let rows = record.cases.iter().flat_map(|case| {
        case.candidates.iter().map(move |candidate| {
            let ends = [(-1.0, case.question.sides.upper()), (1.0, case.question.sides.lower())];
            let ends = ends.map(|(sign, is_bounded)| {
                candidate.band.filter(|_| is_bounded).map(|band| candidate.mean_loss + sign * band)
            });
            let numbers = [Some(candidate.mean_loss), Some(candidate.sigma), candidate.band, ends[0], ends[1]]
                .map(|number| cell(&number.into()));
            [&[case.samples.to_string(), text_cell(&candidate.name)][..], &numbers].concat()
        })
    });
    let header = ["samples", "candidate", "mean_loss", "sigma", "half_width", "low", "high"];
    record.cases.iter().any(|case| !case.candidates.is_empty()).then(|| csv_text(&header, rows))
}
