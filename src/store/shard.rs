//! One process's share of an experiment's trials.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// The trials whose number leaves the remainder `index` on division by `count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// All the trials.
    pub const WHOLE: Self = Self { index: 0, count: 1 };
    const MOST: u64 = 1_000_000;

    /// Shard `index` of `count`, counted from 0.
    pub fn new(index: u64, count: u64) -> Option<Self> {
        (index < count && count <= Self::MOST).then_some(Self { index, count })
    }

    /// Which shard this is.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many shards there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// The number of the shard's trial in this row.
    pub(crate) fn trial(self, row: u64) -> u64 {
        self.index + row * self.count
    }

    /// How many of the first `trials` are this shard's.
    pub(crate) fn rows(self, trials: u64) -> u64 {
        trials.saturating_sub(self.index).div_ceil(self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed =
            text.split_once('/').and_then(|(index, count)| Self::new(index.parse().ok()?, count.parse().ok()?));
        parsed.ok_or_else(|| format!("a shard is I/N, with I from 0 to N − 1 and N at most {}", Self::MOST))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
