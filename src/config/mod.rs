//! The config file, and the experiment that it resolves to.

mod automatic;
mod experiment;
mod many;
mod models;

pub use experiment::Experiment;

use crate::error::{At, Error, Result};
use crate::question::{Samples, Sides, Statistic, Supremum};
use crate::theory::bounds::Talagrand;
use many::Many;
use models::{DataConfig, ModelConfig};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Sampler {
    #[default]
    Auto,
    Plain,
    Importance,
}

/// A config as it was written. `docs/config.md` lists its keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    samples: Option<Many<Samples>>,
    #[serde(default, deserialize_with = "many::whole_number")]
    trials: Option<u64>,
    relative_error: Option<f64>,
    seed: Option<u64>,
    levels: Option<Many<f64>>,
    epsilons: Option<Many<f64>>,
    #[serde(default)]
    sides: Sides,
    #[serde(default)]
    statistic: Statistic,
    sigma_floor: Option<f64>,
    #[serde(default)]
    sampler: Sampler,
    #[serde(default)]
    supremum: Supremum,
    grid: Option<usize>,
    effort: Option<f64>,
    #[serde(default)]
    clumps: bool,
    talagrand: Option<Talagrand>,
    model: ModelConfig,
    data: Option<DataConfig>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    text: String,
}

impl Config {
    /// Reads a config file. The files that it names are relative to it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        use std::io::Read;
        let (path, mut text) = (path.as_ref(), String::new());
        if path
            .extension()
            .is_some_and(|ending| ["csv", "tsv", "npy"].iter().any(|data| ending.eq_ignore_ascii_case(data)))
        {
            crate::error::refuse!(
                "{} is data, not a config; `clumpsim init losses` or `clumpsim init table` writes one to name it in",
                path.display()
            );
        }
        std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text)).reading(path)?;
        if text.len() as u64 > MOST_BYTES {
            crate::error::refuse!("{} is over 1 MiB, which no config is", path.display());
        }
        Self::parse_at(text, path)
    }

    /// Reads a config from text. The files that it names are relative to the working folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_at(text.into(), Path::new("config"))
    }

    fn parse_at(text: String, path: &Path) -> Result<Self> {
        let explain = |error: toml::de::Error| {
            let is_misplaced = ["samples", "trials", "seed", "levels", "epsilons"]
                .iter()
                .any(|key| error.message().starts_with(&format!("unknown field `{key}`")));
            Error::Input(
                format!(
                    "{}: {error}{}",
                    path.display(),
                    if is_misplaced { "That key goes above the first [table]." } else { "" }
                )
                .trim_end()
                .into(),
            )
        };
        let config: Self = toml::from_str(&text).map_err(explain)?;
        Ok(Self { path: path.into(), text, ..config })
    }

    /// Adds to an error the config's line for the first `key` that its message names.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let Error::Input(message) = error else { return error };
        let mut keys = message.split('`').skip(1).step_by(2).map(|quoted| quoted.split(" =").next().unwrap_or(quoted));
        let line_of = |key: &str| {
            (1..).zip(self.text.lines()).find(|(_, line)| {
                line.split('=').next().is_some_and(|name| name.trim().rsplit('.').next() == Some(key))
            })
        };
        Error::Input(match keys.find_map(line_of) {
            Some((number, line)) => format!("{}, line {number}: {message}\n  {number} | {line}", self.path.display()),
            None => format!("{}: {message}", self.path.display()),
        })
    }
}
