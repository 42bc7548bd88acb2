//! CSV, TSV and their relatives, read in one pass.

use super::layout::{Layout, extent, line, rows};
use super::numbers::{self, is_missing};
use super::{Decimal, Request, Selection, Table, Value, check_shape};
use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The start of a file that its layout is read from, which holds some dozens of the widest rows.
const HEAD_BYTES: u64 = 1 << 22;

pub fn explain(error: csv::Error) -> String {
    match error.kind() {
        csv::ErrorKind::Utf8 { pos: Some(position), .. } => {
            format!("line {} is not UTF-8 text; save the table as CSV in UTF-8, or as NPY", position.line())
        }
        _ => error.to_string(),
    }
}

fn open(path: &Path) -> Result<impl Read, String> {
    Ok(DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path).map_err(|error| error.to_string())?))
}

/// Calls `each` on the rows of data for as long as it returns true.
fn for_rows(
    path: &Path,
    layout: &Layout,
    mut each: impl FnMut(&StringRecord) -> Result<bool, String>,
) -> Result<(), String> {
    let (mut reader, mut row, mut seen) = (rows(open(path)?, layout.delimiter), StringRecord::new(), 0);
    while reader.read_record(&mut row).map_err(explain)? {
        seen += usize::from(extent(&row) > 0);
        if extent(&row) > 0 && seen > layout.skipped && !each(&row)? {
            break;
        }
    }
    Ok(())
}

/// Reads on until some value shows which the decimal mark is. The delimiter settles it if the doubt is only slight.
fn find_decimal(path: &Path, layout: &Layout, selection: &Selection) -> Result<Decimal, String> {
    let (mut proven, mut doubt) = (None, None);
    for_rows(path, layout, |row| {
        match numbers::decimal_of(
            selection.values.iter().chain(&selection.label).filter_map(|&place| row.get(place)).map(str::trim),
        ) {
            Ok(decimal) => proven = Some(decimal),
            Err(Some(cell)) if doubt.is_none() => {
                doubt =
                    Some((line(row), row.iter().position(|other| other.trim() == cell).unwrap_or(0), cell.to_owned()))
            }
            Err(_) => {}
        }
        Ok(proven.is_none())
    })?;
    match (proven, doubt) {
        (Some(decimal), _) => Ok(decimal),
        (None, Some((_, _, cell))) if layout.delimiter == b';' && cell.contains(',') => Ok(Decimal::Comma),
        (None, Some((line, place, cell))) if layout.delimiter == b';' || cell.contains(',') => Err(format!(
            "line {line}, column {} ({:?}): {cell} could have a decimal mark or a thousands mark; say which with `decimal = \".\"` or `decimal = \",\"`",
            place + 1,
            layout.names[place]
        )),
        _ => Ok(Decimal::Point),
    }
}

pub fn read<T: Value + Default>(path: &Path, request: &Request) -> Result<Table<T>, String> {
    let mut head = Vec::new();
    open(path)?.take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| error.to_string())?;
    if head.len() as u64 == HEAD_BYTES {
        head.truncate(
            head.iter()
                .rposition(|byte| b"\r\n".contains(byte))
                .ok_or("the first line is longer than 4 MiB; save the table as NPY")?,
        );
    }
    let layout = Layout::of(&head, request)?;
    let selection = Selection::new(&layout.names, request)?;
    let decimal = request.decimal.map_or_else(|| find_decimal(path, &layout, &selection), Ok)?;
    let names = selection.values.iter().map(|&place| layout.names[place].clone()).collect();
    let (mut table, mut count) = (Table { names, notes: layout.notes.clone(), ..Table::default() }, 0);
    let unnamed: Vec<usize> = (1..layout.names.len())
        .filter(|place| layout.names[*place].is_empty() && !selection.values.contains(place))
        .collect();
    for_rows(path, &layout, |row| {
        let at = |place: usize, problem: String| {
            format!(
                "line {}, column {} ({:?}): {problem}",
                line(row),
                place + 1,
                layout.names.get(place).map_or("", String::as_str)
            )
        };
        let cell = |place: usize| row.get(place).unwrap_or_default().trim();
        if let Some(stray) =
            unnamed.iter().copied().chain(layout.names.len()..row.len()).find(|&place| !cell(place).is_empty())
        {
            return Err(at(stray, format!("{:?} is under no name of the header", cell(stray))));
        }
        for &place in &selection.values {
            let value = numbers::parse(cell(place), decimal).ok_or_else(|| match cell(place) {
                text if is_missing(text) => "the value is missing".into(),
                text if numbers::is_number(text) => {
                    format!("{text} has another decimal mark than the values before it")
                }
                text => format!("{text:?} is not a number; correct it, or list the column in `ignore`"),
            });
            value.and_then(|value| table.push_value(value)).map_err(|problem| at(place, problem))?;
        }
        if let Some(place) = selection.label {
            let pushed = if is_missing(cell(place)) && cell(place) != "-" {
                Err("the label is missing".into())
            } else {
                table.push_label(request, cell(place), numbers::parse(cell(place), decimal))
            };
            pushed.map_err(|problem| at(place, problem))?;
        }
        count += 1;
        check_shape(count, selection.values.len()).map(|()| true)
    })?;
    check_shape(count, 1).map(|()| table)
}
