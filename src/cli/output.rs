//! Results to standard output, and everything else to standard error.

use super::arguments::Format;
use clumpsim::present::{Block, Present};
use clumpsim::{Error, Event, Result};
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use std::cell::RefCell;
use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};

/// How often progress is logged where there is no terminal to draw a bar on.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// A closed standard error is no reason to stop.
pub fn warn(message: &str) {
    drop(writeln!(std::io::stderr(), "{message}"));
}

/// A reader that has gone away, as `head` does, is not a failure.
pub fn print(text: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(text).and_then(|()| std::io::stdout().flush()) {
        Err(source) if source.kind() != ErrorKind::BrokenPipe => {
            Err(Error::Io { path: "standard output".into(), source })
        }
        _ => Ok(()),
    }
}

pub fn json_text(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

fn render(block: Block) -> String {
    match block {
        Block::Heading(text) => format!("\n{text}\n"),
        Block::Text(text) => text + "\n",
        Block::Table(names, rows) => {
            let has_prose: Vec<bool> =
                (0..names.len()).map(|column| rows.iter().any(|row| row[column].chars().count() > 40)).collect();
            let mut table = Table::new();
            table.load_style(presets::NOTHING).set_header(names).add_rows(rows);
            if has_prose.contains(&true) {
                let width = table.width().unwrap_or(160).max(120);
                table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
                for (column, _) in table.column_iter_mut().zip(has_prose).filter(|column| !column.1) {
                    column.set_constraint(ColumnConstraint::ContentWidth);
                }
            }
            format!("\n{}\n\n", table.trim_fmt())
        }
    }
}

impl Format {
    /// Prints `json`, or else the blocks.
    pub fn emit(self, json: &impl Serialize, blocks: Vec<Block>) -> Result<()> {
        let text = || {
            blocks.into_iter().map(render).collect::<String>().replace("\n\n\n", "\n\n").trim_matches('\n').to_owned()
                + "\n"
        };
        print(if self.json { json_text(json) } else { text() }.as_bytes())
    }

    pub fn show(self, result: &(impl Serialize + Present)) -> Result<()> {
        self.emit(result, result.blocks())
    }
}

/// A bar on a terminal, and otherwise a line now and then.
pub struct Progress {
    bar: ProgressBar,
    last_logged: RefCell<Option<Instant>>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} trials, {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self { bar: ProgressBar::no_length().with_style(style), last_logged: RefCell::new(None) }
    }

    pub fn observe(&self, event: Event) {
        match event {
            Event::Progress { case, done, total } if !self.bar.is_hidden() => {
                if done < self.bar.position() || self.bar.is_finished() {
                    self.bar.reset();
                }
                self.bar.set_message(case.describe());
                self.bar.set_length(total);
                self.bar.set_position(done);
            }
            Event::Progress { case, done, total }
                if self.last_logged.borrow().is_none_or(|last| last.elapsed() > LOG_EVERY) =>
            {
                warn(&format!("{}: {done} of {total} trials", case.describe()));
                self.last_logged.replace(Some(Instant::now()));
            }
            Event::Note(note) => self.bar.suspend(|| warn(&format!("note: {note}"))),
            _ => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
