//! Finds a text table's delimiter and header from its first lines.

use super::numbers::{is_missing, is_number};
use super::{ColumnRef, Decimal, Request, folded};
use csv::StringRecord;
use std::io::Read;

pub struct Layout {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The rows with anything in them that come before the data.
    pub skipped: usize,
    pub notes: Vec<String>,
}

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

/// Drops the padding of columns that spaces line up, and says whether the row has anything in it.
pub fn tidy(row: &mut StringRecord, delimiter: u8) -> bool {
    if delimiter == b' ' && row.iter().any(str::is_empty) {
        let position = row.position().cloned();
        *row = row.iter().filter(|cell| !cell.is_empty()).collect();
        row.set_position(position);
    }
    extent(row) > 0
}

pub fn is_comment(row: &StringRecord) -> bool {
    &row[0] == "#" || row[0].starts_with("# ")
}

/// The first rows under a delimiter.
fn split(head: &[u8], delimiter: u8) -> Result<Vec<StringRecord>, String> {
    let tidied =
        |row: csv::Result<StringRecord>| row.map(|mut row| tidy(&mut row, delimiter).then_some(row)).transpose();
    rows(head, delimiter)
        .into_records()
        .filter_map(tidied)
        .take(64)
        .collect::<csv::Result<_>>()
        .map_err(super::delimited::explain)
}

/// The delimiter that splits the rows, leaves no other delimiter within them, and gives numbers. Of equals, a later
/// one is taken, since spaces and commas turn up inside cells too.
fn find_delimiter(head: &[u8], request: &Request) -> Result<(u8, Vec<StringRecord>), String> {
    let (mut best, mut best_merit) = ((b';', split(head, b';')?), (false, false));
    for delimiter in *b" ,|;\t" {
        let rows = split(head, delimiter)?;
        let lower = &rows[rows.len() / 2..];
        let cells = || lower.iter().flat_map(StringRecord::iter).map(str::trim);
        let is_split = 2 * rows.iter().filter(|row| extent(row) > 1).count() > rows.len();
        let unsplit = cells().filter(|cell| !is_number(cell) && cell.contains([';', '\t', '|'])).count();
        let is_whole_pair =
            |row: &StringRecord| extent(row) <= 2 && row.iter().all(|cell| cell.trim().parse::<i64>().is_ok());
        if delimiter == b',' && is_split && lower.iter().all(is_whole_pair) {
            let has_long_fractions = lower.iter().all(|row| row[0].len() == 1)
                && 2 * lower.iter().filter(|row| row.as_slice().len() > 2).count() > lower.len();
            match request.decimal {
                Some(Decimal::Comma) if extent(&rows[0]) == 1 || is_whole_pair(&rows[0]) => continue,
                None if has_long_fractions && (extent(&rows[0]) == 1 || is_whole_pair(&rows[0])) => {
                    return Err(format!(
                        "line {} could be two columns, or one with a decimal comma; say which with `decimal = \".\"` or `decimal = \",\"`",
                        line(&lower[0])
                    ));
                }
                _ => {}
            }
        }
        let merit = (is_split && 4 * unsplit <= rows.len(), cells().any(is_number));
        if merit.0 && merit >= best_merit {
            (best, best_merit) = ((delimiter, rows), merit);
        }
    }
    Ok(best)
}

impl Layout {
    /// `head` is the start of the file, in whole lines.
    pub fn of(head: &[u8], request: &Request) -> Result<Self, String> {
        let (delimiter, mut rows) = find_delimiter(head, request)?;
        let mut extents: Vec<usize> = rows[rows.len() / 2..].iter().map(extent).collect();
        extents.sort_unstable();
        let width = *extents.get(extents.len() / 2).ok_or("there are no rows of data")?;
        // NumPy writes its header as a comment, which is one only if it has a name for each column.
        for row in rows.iter_mut().filter(|row| is_comment(row)) {
            let (position, mut names): (_, Vec<&str>) =
                (row.position().cloned(), row.iter().skip(usize::from(&row[0] == "#" && row.len() != width)).collect());
            names.iter_mut().take(1).for_each(|name| *name = name.trim_start_matches("# "));
            *row = if names.len() == width && request.header != Some(false) { names.into() } else { vec!["# "].into() };
            row.set_position(position);
        }
        let is_label =
            |cell: &str| matches!(request.label, Some(ColumnRef::Name(label)) if folded(cell) == folded(label));
        let named = rows.iter().position(|row| filled(row) > 1 && row.iter().any(is_label));
        // A header may leave a column of row names unnamed. Titles are shorter still.
        let is_full = |row: &StringRecord| {
            !is_comment(row)
                && extent(row) >= width
                && filled(row) + usize::from(width > 2 || row[0].trim().is_empty()) >= width
        };
        let first = named.or_else(|| rows.iter().position(is_full)).unwrap_or(0);
        let has_header = match request.header {
            Some(has_header) => has_header,
            None => named.is_some() || is_header(&rows[first], &rows[first + 1..])?,
        };
        let is_data = |row: &StringRecord| {
            filled(row) > 1 && 2 * row.iter().filter(|cell| is_number(cell.trim())).count() > filled(row)
        };
        if let Some(row) = rows[..first].iter().find(|row| !is_comment(row) && (!has_header || is_data(row))) {
            let (short, full) = (filled(row), filled(&rows[first]));
            return Err(format!(
                "line {} has {short} values, and line {} has {full}; give every column a name in one header",
                line(row),
                line(&rows[first])
            ));
        }
        let name = |place: usize| if has_header { rows[first][place].trim().to_owned() } else { place.to_string() };
        let names: Vec<String> = (0..extent(&rows[first])).map(name).collect();
        let has_row_names = names[0].is_empty() && rows[first..].iter().any(|row| !row[0].trim().is_empty());
        let notes = [
            (first > 0).then(|| format!("passed over the title above line {}", line(&rows[first]))),
            (!has_header && request.header.is_none()).then(|| {
                format!("took line {} for data; if it names the columns, set `header = true`", line(&rows[first]))
            }),
            has_row_names.then(|| "took the unnamed first column for row names".into()),
        ];
        Ok(Self {
            delimiter,
            names,
            skipped: first + usize::from(has_header),
            notes: notes.into_iter().flatten().collect(),
        })
    }
}

/// Whether the first full row names the columns.
fn is_header(row: &StringRecord, below: &[StringRecord]) -> Result<bool, String> {
    let cells: Vec<&str> = row.iter().map(str::trim).take(extent(row)).collect();
    let doubt = Err(format!(
        "line {} could be the columns' names or the first row of data; say which with `header = true` or `header = false`",
        line(row)
    ));
    let is_word = |cell: &str| !is_number(cell) && !is_missing(cell);
    let tops_numbers = |&place: &usize| {
        is_word(cells[place])
            && below.first().is_none_or(|next| !next.get(place).is_some_and(|cell| is_word(cell.trim())))
    };
    let words: Vec<usize> = (0..cells.len()).filter(tops_numbers).collect();
    // One word among numbers may be a slip in a row of data.
    if let [word] = words[..]
        && cells.len() > 2
        && cells[word].contains(|letter: char| letter.is_ascii_digit())
        && cells.iter().filter(|cell| is_word(cell)).count() == 1
    {
        return doubt;
    }
    // pandas leaves its index unnamed, and numbers the columns that have no names.
    let is_numbering = cells.iter().enumerate().all(|(place, cell)| *cell == place.to_string());
    let is_indexed = cells[0].is_empty() && below.iter().all(|row| !row[0].trim().is_empty());
    if !words.is_empty() || cells.iter().all(|cell| is_word(cell)) || is_indexed || (is_numbering && cells.len() > 2) {
        return Ok(true);
    }
    // Epochs, rates or seeds may head the columns too. They go up in even steps, or are unlike what is below.
    let value = |cell: &str| cell.trim().replace(',', ".").parse::<f64>().ok();
    let values: Vec<f64> = cells.iter().filter_map(|cell| value(cell)).collect();
    let is_even = |step: fn(f64, f64) -> f64| {
        values.windows(3).all(|run| run[0] != run[1] && (step(run[1], run[0]) - step(run[2], run[1])).abs() < 1e-9)
    };
    let is_progression = values.len() > 2 && (is_even(|a, b| a - b) || is_even(|a, b| a / b));
    let stands_out = |place: &usize| {
        let column: Vec<f64> = below.iter().filter_map(|row| value(row.get(*place)?)).collect();
        let (least, most) =
            column.iter().fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
        let is_binary = column.iter().all(|value| [0.0, 1.0].contains(value));
        value(cells[*place]).is_some_and(|top| {
            if is_binary {
                ![0.0, 1.0].contains(&top)
            } else {
                top > 3.0 * most - 2.0 * least || top < 3.0 * least - 2.0 * most
            }
        })
    };
    let is_unlike = below.len() >= 4 && 3 * (0..cells.len()).filter(stands_out).count() >= cells.len();
    if is_progression || is_unlike { doubt } else { Ok(false) }
}
