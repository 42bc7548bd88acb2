//! Results as words and tables, which the terminal and the HTML report both show.

mod numbers;
mod runs;
mod studies;

pub(crate) use numbers::{from_ln, number};

/// A piece of a presentation.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    /// A title.
    Heading(String),
    /// A sentence or two.
    Text(String),
    /// Column names, then rows.
    Table(Vec<String>, Vec<Vec<String>>),
}

/// A result that can be shown to a person.
pub trait Present {
    /// The result in a sentence.
    fn finding(&self) -> String;

    /// The whole result.
    fn blocks(&self) -> Vec<Block>;
}

/// What stands for a value that does not apply.
const NONE: &str = "–";

/// A table of the named columns, less those that have nothing in them.
fn table<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [Option<String>; N]>) -> Block {
    let rows: Vec<[Option<String>; N]> = rows.into_iter().collect();
    let kept: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| row[column].is_some())).collect();
    let cells =
        |row: &[Option<String>; N]| kept.iter().map(|&column| row[column].clone().unwrap_or(NONE.into())).collect();
    Block::Table(kept.iter().map(|&column| names[column].into()).collect(), rows.iter().map(cells).collect())
}
