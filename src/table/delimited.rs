//! CSV, TSV and their relatives, read in one pass.

use super::layout::{Layout, extent, is_comment, line, rows, tidy};
use super::numbers::{self, is_missing};
use super::{Decimal, Request, Selection, Table, Value, check_shape, folded, names_rows};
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
        if !tidy(&mut row, layout.delimiter) {
            continue;
        }
        seen += 1;
        if seen > layout.skipped && !is_comment(&row) && !each(&row)? {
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

/// Fails on a row that is a summary or a footer, or that an unclosed quote has run on into the rows below.
fn check_is_example(row: &StringRecord, layout: &Layout, selection: &Selection) -> Result<(), String> {
    let (first, width) = (row[0].trim(), layout.names.len());
    let is_word = selection.label != Some(0) && !first.starts_with(|first: char| first.is_ascii_digit());
    if is_word
        && (["total", "totals", "sum", "mean", "average"].contains(&folded(first).as_str())
            || (extent(row) == 1 && width > 1 && !numbers::is_number(first)))
    {
        return Err(format!("line {} ({first:?}) is not an example; delete it", line(row)));
    }
    let is_whole_row = |text: &str| text.bytes().filter(|&byte| byte == layout.delimiter).count() + 1 == width;
    if row.as_slice().contains('\n')
        && row.iter().any(|cell| {
            cell.lines().skip(1).any(is_whole_row) && cell.ends_with('\n')
                || cell.lines().skip(1).filter(|text| is_whole_row(text)).count() > 1
        })
    {
        return Err(format!("a quote on line {} is not closed, and takes in the rows below it", line(row)));
    }
    Ok(())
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
    let passed_over = (0..layout.names.len()).filter(|place| {
        names_rows(&layout.names[*place]) && !selection.values.contains(place) && selection.label != Some(*place)
    });
    table.notes.extend(passed_over.map(|place| format!("took column {:?} for row names", layout.names[place])));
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
        check_is_example(row, &layout, &selection)?;
        for (column, &place) in selection.values.iter().enumerate() {
            let value = numbers::parse(cell(place), decimal).ok_or_else(|| match cell(place) {
                text if is_missing(text) => "the value is missing".into(),
                text if numbers::is_number(text) => {
                    format!("{text} has another decimal mark than the values before it")
                }
                text => format!("{text:?} is not a number; correct it, or list the column in `ignore`"),
            });
            value.and_then(|value| table.push_value(column, value)).map_err(|problem| at(place, problem))?;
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
