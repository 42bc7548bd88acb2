//! Finds a text table's delimiter and header from its first lines.

use super::numbers::{is_missing, is_number};
use super::{ColumnRef, Request, folded};
use csv::StringRecord;
use std::io::Read;

pub struct Layout {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The rows with anything in them that come before the data.
    pub skipped: usize,
    pub notes: Vec<String>,
}

/// The rows that have anything in them.
pub fn rows(source: impl Read, delimiter: u8) -> csv::Reader<impl Read> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 18)
        .from_reader(source)
}

/// The cells up to the last that has anything in it.
pub fn extent(row: &StringRecord) -> usize {
    (0..row.len()).rposition(|place| !row[place].trim().is_empty()).map_or(0, |last| last + 1)
}

pub fn line(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

impl Layout {
    /// `head` is the start of the file, in whole lines.
    pub fn of(head: &[u8], request: &Request) -> Result<Self, String> {
        let split = |delimiter: u8| {
            let rows = rows(head, delimiter)
                .into_records()
                .filter(|row| row.as_ref().map_or(true, |row| extent(row) > 0))
                .take(64);
            rows.collect::<csv::Result<Vec<StringRecord>>>()
                .map(|rows| (delimiter, rows))
                .map_err(super::delimited::explain)
        };
        // The right delimiter leaves the most of the text as numbers. A comma that is not it splits numbers in two.
        let plausibility = |(_, rows): &(u8, Vec<StringRecord>)| {
            let cells = || {
                rows.iter()
                    .rev()
                    .take(rows.len().div_ceil(2))
                    .flat_map(StringRecord::iter)
                    .map(str::trim)
                    .filter(|cell| !cell.is_empty())
            };
            let is_split = rows.iter().filter(|row| extent(row) > 1).count() * 2 > rows.len();
            let unsplit = cells().filter(|cell| !is_number(cell) && cell.contains([';', '\t', '|'])).count();
            (is_split && unsplit * 4 <= rows.len(), cells().any(is_number))
        };
        let candidates = [b' ', b',', b'|', b';', b'\t'].into_iter().map(split).collect::<Result<Vec<_>, String>>()?;
        let (delimiter, rows) = candidates
            .into_iter()
            .max_by_key(|candidate| {
                (
                    plausibility(candidate),
                    candidate.0 != b' ' && plausibility(candidate).0,
                    candidate.0 == b',' && !plausibility(candidate).0,
                )
            })
            .unwrap_or_default();

        let mut extents: Vec<usize> = rows.iter().skip(rows.len() / 2).map(extent).collect();
        extents.sort_unstable();
        let width = *extents.get(extents.len() / 2).ok_or("there are no rows of data")?;
        let names_label = |row: &StringRecord| matches!(request.label, Some(ColumnRef::Name(label)) if filled(row) > 1 && row.iter().any(|cell| folded(cell) == folded(label)));
        let has_numbers =
            |row: &StringRecord| row.iter().filter(|cell| is_number(cell.trim())).count() * 2 > filled(row);
        // A header may leave a column of row names unnamed. Titles and comments are shorter still.
        let is_full = |row: &StringRecord| {
            extent(row) >= width
                && filled(row)
                    >= width.min(2).max(width - 1).min(width) - usize::from(width == 2 && row[0].trim().is_empty())
        };
        let named = rows.iter().position(names_label);
        let first = named.or_else(|| rows.iter().position(is_full)).unwrap_or(0);
        let has_header = match request.header {
            Some(has_header) => has_header,
            None => named.is_some() || is_header(&rows[first], &rows[first + 1..])?,
        };
        if let Some(row) = rows[..first]
            .iter()
            .find(|row| !row[0].starts_with('#') && (!has_header || (has_numbers(row) && filled(row) > 1)))
        {
            return Err(format!(
                "line {} has {} values, and line {} has {}; is the header missing?",
                line(row),
                filled(row),
                line(&rows[first]),
                filled(&rows[first])
            ));
        }
        let mut notes =
            Vec::from_iter((first > 0).then(|| format!("passed over the title above line {}", line(&rows[first]))));
        let name = |place: usize| {
            if has_header { rows[first][place].trim().trim_start_matches("# ").to_owned() } else { place.to_string() }
        };
        let names: Vec<String> = (0..extent(&rows[first])).map(name).collect();
        notes.extend(
            (names[0].is_empty() && rows.iter().any(|row| !row[0].trim().is_empty()))
                .then(|| "took the unnamed first column for row names".into()),
        );
        Ok(Self { delimiter, names, skipped: first + usize::from(has_header), notes })
    }
}

/// Whether the first full row names the columns.
fn is_header(row: &StringRecord, below: &[StringRecord]) -> Result<bool, String> {
    let cells: Vec<&str> = row.iter().map(str::trim).take(extent(row)).collect();
    let is_word = |cell: &str| !is_number(cell) && !is_missing(cell);
    let names_numbers = |place: usize| {
        is_word(cells[place])
            && below.first().is_none_or(|next| !next.get(place).is_some_and(|cell| is_word(cell.trim())))
    };
    if (0..cells.len()).any(names_numbers) || cells.iter().all(|cell| is_word(cell)) {
        return Ok(true);
    }
    // pandas numbers the columns that have no names.
    let numbered = &cells[usize::from(cells[0].is_empty())..];
    let is_numbering = numbered.iter().enumerate().all(|(place, cell)| *cell == place.to_string());
    // Epochs or rates may head the columns too. They are all different, in order, and unlike what is below.
    let value = |cell: &str| cell.trim().replace(',', ".").parse::<f64>().ok();
    let values: Vec<f64> = numbered.iter().filter_map(|cell| value(cell)).collect();
    let is_ordered = values.len() > 1 && (values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b));
    let stands_out = |place: &usize| {
        let column = || below.iter().filter_map(|row| value(row.get(*place)?));
        value(cells[*place]).is_some_and(|top| column().all(|other| other < top) || column().all(|other| other > top))
    };
    let is_unlike = below.len() >= 8 && (0..cells.len()).filter(stands_out).count() * 4 >= 3 * values.len();
    match (
        is_numbering && numbered.len() > 2 && (is_unlike || numbered.len() > 3 || below.len() < 8)
            || (is_numbering && cells[0].is_empty()),
        is_ordered && (is_unlike || is_numbering),
    ) {
        (true, _) => Ok(true),
        (_, true) => Err(format!(
            "line {} could be the columns' names or the first row of data; say which with `header = true` or `header = false`",
            line(row)
        )),
        _ => Ok(false),
    }
}
