//! One self-contained HTML page for a result, with each figure also as SVG and its numbers as CSV.

mod chart;
mod figures;
mod preview;

pub(crate) use preview::Preview;

use crate::error::{At, Result};
use crate::present::{Block, Present};
use crate::record::Record;
use crate::store::write_atomically;
use crate::study::{Plan, Validation};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use std::path::{Path, PathBuf};

const PREVIEWS: &str = "surfaces.json";
/// A long sweep gets figures for this many of its cases, evenly spaced, and tables for all.
const MOST_ILLUSTRATED: usize = 6;

const STYLE: &str = "body{font:16px/1.5 system-ui,sans-serif;color:#1a1a1a;background:#fff;max-width:1180px;margin:2rem auto;padding:0 1rem}\
h1{font-size:1.35rem;line-height:1.35}h2{font-size:1.1rem;margin-top:2.2rem;border-top:1px solid #ddd;padding-top:1rem}p{margin:.4rem 0}\
.table{overflow-x:auto;margin:1rem 0}table{border-collapse:collapse;font-size:.88rem;font-variant-numeric:tabular-nums}\
th,td{padding:.3rem .65rem;text-align:left;border-bottom:1px solid #e4e4e4;vertical-align:top}th{border-bottom:2px solid #999}\
.figures{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,520px),1fr));gap:1.5rem;margin-top:1.2rem}\
figure{margin:0}svg{width:100%;height:auto}figcaption{font-size:.85rem;color:#444}pre{background:#f5f5f5;padding:1rem;overflow-x:auto}";

/// A finished figure.
struct Figure {
    stem: String,
    caption: String,
    svg: String,
    csv: String,
}

fn render(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(text) => h2 { (text) },
            Block::Text(text) => p { (text) },
            Block::Table(names, rows) => div.table { table {
                tr { @for name in names { th { (name) } } }
                @for row in rows { tr { @for cell in row { td { (cell) } } } }
            } },
        }
    }
}

/// Writes a page of sections, each some blocks and then some figures, and returns its path.
fn write_page(
    folder: &Path,
    finding: &str,
    sections: &[(Vec<Block>, Vec<Figure>)],
    config: Option<String>,
) -> Result<PathBuf> {
    let figures = folder.join("figures");
    std::fs::create_dir_all(&figures).at(&figures)?;
    for figure in sections.iter().flat_map(|section| &section.1) {
        for (ending, text) in [("svg", &figure.svg), ("csv", &figure.csv)] {
            let path = figures.join(format!("{}.{ending}", figure.stem));
            std::fs::write(&path, text).at(&path)?;
        }
    }
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width,initial-scale=1";
                link rel="icon" href="data:,";
                title { "clumpsim report" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { (finding) }
                @for (blocks, figures) in sections {
                    @for block in blocks.iter().filter(|block| **block != Block::Text(finding.into())) { (render(block)) }
                    @if !figures.is_empty() { div.figures { @for figure in figures {
                        figure { (PreEscaped(&figure.svg)) figcaption { (figure.caption) " (figures/" (figure.stem) ".svg, .csv)" } }
                    } } }
                }
                @if let Some(config) = config { h2 { "Config" } pre { (config) } }
                p { small { "clumpsim " (env!("CARGO_PKG_VERSION")) } }
            }
        }
    };
    let path = folder.join("report.html");
    write_atomically(&path, page.into_string().as_bytes()).map(|()| path)
}

pub(crate) fn load_previews(folder: &Path) -> Vec<Option<Preview>> {
    std::fs::read(folder.join(PREVIEWS)).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}

pub(crate) fn write_run(folder: &Path, record: &Record, previews: &[Option<Preview>]) -> Result<PathBuf> {
    write_atomically(&folder.join(PREVIEWS), serde_json::json!(previews).to_string().as_bytes())?;
    let mut sections = vec![(
        record
            .status()
            .into_iter()
            .chain(record.notes.iter().map(|note| Block::Text(format!("Note: {note}."))))
            .collect(),
        figures::of_sweep(record),
    )];
    for (index, case) in record.cases.iter().enumerate() {
        let is_illustrated =
            (record.cases.len() - 1 - index).is_multiple_of(record.cases.len().div_ceil(MOST_ILLUSTRATED));
        let figures = if is_illustrated {
            figures::of_case(index, case, previews.get(index).and_then(Option::as_ref))
        } else {
            Vec::new()
        };
        sections.push((case.blocks(), figures));
    }
    write_page(folder, &record.finding(), &sections, toml::to_string(&record.config).ok())
}

/// Rebuilds the report of a run or a merge from its saved results, and returns the page's path.
pub fn rebuild(folder: impl AsRef<Path>) -> Result<PathBuf> {
    write_run(folder.as_ref(), &crate::load(&folder)?, &load_previews(folder.as_ref()))
}

/// Writes a plan's report into a folder, and returns the page's path.
pub fn write_plan(folder: &Path, plan: &Plan) -> Result<PathBuf> {
    write_page(folder, &plan.finding(), &[(plan.blocks(), figures::of_plan(plan))], None)
}

/// Writes a validation's report into a folder, and returns the page's path.
pub fn write_validation(folder: &Path, validation: &Validation) -> Result<PathBuf> {
    write_page(folder, &validation.finding(), &[(validation.blocks(), figures::of_validation(validation))], None)
}
