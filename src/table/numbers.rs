//! Numbers as spreadsheets write them, with either decimal mark.

use super::Decimal;

/// Whether a cell stands for no value.
pub fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null", "?", "-"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// Whether `mark` could be separating thousands in the whole part of a number.
fn groups_thousands(whole: &str, mark: char) -> bool {
    let mut groups = whole.trim_start_matches(['-', '+']).split(mark);
    let is_group = |group: &str, fewest: usize| {
        (fewest..=3).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    groups.next().is_some_and(|first| is_group(first, 1) && !first.starts_with('0'))
        && groups.all(|group| is_group(group, 3))
}

/// A cell's value under a decimal mark. The other mark may separate thousands.
pub fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    if let (Decimal::Point, Ok(value)) = (decimal, cell.parse()) {
        return Some(value);
    }
    if let Some(truth) = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word)) {
        return Some(truth as f64);
    }
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let cell = cell.replace('\u{2212}', "-").replace(['\u{a0}', '\u{202f}', '\''], other.encode_utf8(&mut [0]));
    let is_sound = !cell.contains(other)
        || (groups_thousands(cell.split(mark).next()?, other)
            && cell.rfind(other) < cell.find(mark).or(Some(cell.len())));
    cell.replace(other, "").replace(mark, ".").parse().ok().filter(|_| is_sound)
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, Decimal::Point).or_else(|| parse(cell, Decimal::Comma)).is_some()
}

/// The decimal mark that these cells prove, or else the first cell that could be read either way.
pub fn decimal_of<'a>(cells: impl Iterator<Item = &'a str>) -> Result<Decimal, Option<&'a str>> {
    let mut doubtful = None;
    for cell in cells.filter(|cell| cell.contains(['.', ','])) {
        match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
            (Some(_), None) => return Ok(Decimal::Point),
            (None, Some(_)) => return Ok(Decimal::Comma),
            (Some(_), Some(_)) => doubtful = doubtful.or(Some(cell)),
            (None, None) => {}
        }
    }
    Err(doubtful)
}
