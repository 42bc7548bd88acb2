//! Reads the user's tables, as people and programs save them.

mod delimited;
mod layout;
mod npy;
mod numbers;

use crate::error::{At, Error, Result, refuse};
use serde::{Deserialize, Serialize};
use std::path::Path;

pub const MOST_BYTES: u64 = 1 << 36;
const MOST_ROWS: usize = 1 << 26;
const MOST_VALUES: usize = 1 << 32;

/// A column, by its name or by its place: from 0, or from −1 at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a column's name, or its place counted from 0")]
pub enum ColumnRef {
    Place(i64),
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// What to take from a file.
#[derive(Default)]
pub struct Request<'a> {
    pub label: Option<&'a ColumnRef>,
    /// Whether the label is one of two classes even when it is a number.
    pub classes: bool,
    pub columns: Option<&'a [ColumnRef]>,
    pub ignore: &'a [ColumnRef],
    pub header: Option<bool>,
    pub decimal: Option<Decimal>,
}

/// A precision that values are kept in.
pub trait Value: Copy {
    /// The largest size whose square and sums stay finite.
    const LARGEST: f64;
    /// A column whose first value is this large is kept less that value, which would crowd out its other digits.
    const FAR: f64;
    fn narrow(value: f64) -> Self;
}

impl Value for f32 {
    const LARGEST: f64 = 1e15;
    const FAR: f64 = 16.0;
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Value for f64 {
    const LARGEST: f64 = 1e150;
    const FAR: f64 = f64::INFINITY;
    fn narrow(value: f64) -> Self {
        value
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Table<T> {
    pub names: Vec<String>,
    /// Row by row, each less its column's origin.
    pub values: Vec<T>,
    pub origins: Vec<f64>,
    /// Numbers, or places in `classes` if there are any.
    pub labels: Vec<f64>,
    /// In the order in which they first appear.
    pub classes: Vec<String>,
    /// What was passed over.
    pub notes: Vec<String>,
}

pub fn read<T: Value + Default>(path: &Path, request: &Request) -> Result<Table<T>> {
    let about = std::fs::metadata(path).reading(path)?;
    if !about.is_file() || about.len() > MOST_BYTES {
        refuse!("{} is not a file of at most {} GiB", path.display(), MOST_BYTES >> 30);
    }
    if path.extension().is_some_and(|ending| {
        ["xlsx", "xls", "ods", "parquet", "npz"].iter().any(|other| ending.eq_ignore_ascii_case(other))
    }) {
        refuse!("{} is not text or a single array; save the table as CSV or NPY", path.display());
    }
    let is_npy = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("npy"));
    let table = if is_npy { npy::read(path, about.len(), request) } else { delimited::read(path, request) };
    table.map_err(|problem| Error::Input(format!("{}: {problem}", path.display())))
}

/// The places of the columns that are read.
struct Selection {
    label: Option<usize>,
    values: Vec<usize>,
}

/// A name without the differences that people do not mean.
fn folded(name: &str) -> String {
    name.split_whitespace().collect::<Vec<&str>>().join(" ").to_lowercase()
}

/// Whether a column's name says that it only tells the rows apart.
fn names_rows(name: &str) -> bool {
    ["id", "idx", "index", "unnamed: 0"].contains(&folded(name).as_str())
}

impl Selection {
    /// Columns of row names, and those with no name, are read only if they are asked for.
    fn new(names: &[String], request: &Request) -> Result<Self, String> {
        let find = |column: &ColumnRef| {
            let matching = |same: &dyn Fn(&str) -> bool| {
                (0..names.len()).filter(|&place| same(&names[place])).collect::<Vec<usize>>()
            };
            let (found, shown) = match column {
                &ColumnRef::Place(given) => {
                    let place =
                        usize::try_from(if given < 0 { given.saturating_add(names.len() as i64) } else { given });
                    (place.into_iter().filter(|&place| place < names.len()).collect(), format!("at place {given}"))
                }
                ColumnRef::Name(name) => {
                    let exact = matching(&|other| other == name);
                    (
                        if exact.is_empty() { matching(&|other| folded(other) == folded(name)) } else { exact },
                        format!("{name:?}"),
                    )
                }
            };
            match found[..] {
                [place] => Ok(place),
                [] => Err(format!(
                    "there is no column {shown} among the {}, which begin {:?}",
                    names.len(),
                    &names[..names.len().min(12)]
                )),
                _ => Err(format!("columns {} and {} are both named {shown}", found[0] + 1, found[1] + 1)),
            }
        };
        let (label, ignored) = (
            request.label.map(find).transpose()?,
            request.ignore.iter().map(find).collect::<Result<Vec<usize>, String>>()?,
        );
        let mut values = match request.columns {
            Some(columns) => columns.iter().map(find).collect::<Result<Vec<usize>, String>>()?,
            None => (0..names.len())
                .filter(|&place| Some(place) != label && !names[place].is_empty() && !names_rows(&names[place]))
                .collect(),
        };
        values.retain(|place| !ignored.contains(place));
        if values.is_empty() || label.is_some_and(|label| values.contains(&label)) {
            return Err("the columns to read must include at least one, and not the label".into());
        }
        Ok(Self { label, values })
    }
}

impl<T: Value> Table<T> {
    #[inline]
    fn push_value(&mut self, column: usize, value: f64) -> Result<(), String> {
        check_size(value, T::LARGEST)?;
        if column == self.origins.len() {
            self.origins.push(if value.abs() < T::FAR { 0.0 } else { value });
        }
        self.values.push(T::narrow(value - self.origins[column]));
        Ok(())
    }

    /// The same for a whole row, far faster. A problem comes with its column.
    fn push_row(&mut self, row: &[f64]) -> Result<(), (usize, String)> {
        if self.origins.is_empty() || !row.iter().fold(true, |all, value| all & (value.abs() <= T::LARGEST)) {
            let push = |(column, &value)| self.push_value(column, value).map_err(|problem| (column, problem));
            return row.iter().enumerate().try_for_each(push);
        }
        self.values.extend(row.iter().zip(&self.origins).map(|(value, origin)| T::narrow(value - origin)));
        Ok(())
    }

    /// Adds a label, given as its text and as a number if it is one.
    fn push_label(&mut self, request: &Request, text: &str, number: Option<f64>) -> Result<(), String> {
        // True and False are words for a net, as yes and no are.
        let number = number.filter(|_| request.classes || !text.starts_with(['t', 'T', 'f', 'F']));
        if !request.classes && (if self.labels.is_empty() { number.is_some() } else { self.classes.is_empty() }) {
            let number = number.ok_or_else(|| format!("{text:?} is not a number, as the labels above it are"))?;
            self.labels.push(number);
            return check_size(number, f32::LARGEST);
        }
        number.map_or(Ok(()), |number| check_size(number, f64::MAX))?;
        let class = number.map_or_else(|| folded(text), |number| (number + 0.0).to_string());
        let place = self.classes.iter().position(|known| *known == class).unwrap_or(self.classes.len());
        if place == 2 {
            return Err(format!("{text:?} is a third class, after {:?} and {:?}", self.classes[0], self.classes[1]));
        }
        self.classes.extend((place == self.classes.len()).then_some(class));
        self.labels.push(place as f64);
        Ok(())
    }
}

#[inline]
fn check_size(value: f64, largest: f64) -> Result<(), String> {
    match value {
        _ if value.abs() <= largest => Ok(()),
        _ if value.is_nan() => Err("the value is missing".into()),
        _ => Err(format!("{value:e} is past the limit of {largest:e}")),
    }
}

fn check_shape(rows: usize, columns: usize) -> Result<(), String> {
    match rows {
        0 => Err("there are no rows of data".into()),
        _ if rows > MOST_ROWS || rows.saturating_mul(columns) > MOST_VALUES => {
            Err(format!("a table can have {MOST_ROWS} rows and {MOST_VALUES} values"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
