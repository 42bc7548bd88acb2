//! Addressed random numbers: word `i` of lane `l` of trial `t` is a pure function of the case's key.
//!
//! The generator is ChaCha8 with the trial as its stream and `(lane, i / 16)` as its block counter.
//! `shaders/words.wgsl` is its twin.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

/// Lanes that the host draws from. Kernels count theirs from 0, one per coordinate.
#[derive(Clone, Copy, Debug)]
pub enum HostLane {
    Tilt = 1 << 20,
    Jitter,
    Search,
}

/// The 256 bits that, with a trial's number, fix everything random about that trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key([u8; 32]);

impl Key {
    /// Derives the key of the population that `purpose` names.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(Sha256::new().chain_update(seed.to_le_bytes()).chain_update(purpose).finalize().into())
    }

    pub fn words(&self) -> [u32; 8] {
        bytemuck::cast(self.0)
    }

    fn lane(&self, trial: u64, lane: u32, first_word: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::from_seed(self.0);
        rng.set_stream(trial);
        rng.set_word_pos((u128::from(lane) << 36) + u128::from(first_word));
        rng
    }

    pub fn host(&self, trial: u64, lane: HostLane) -> ChaCha8Rng {
        self.lane(trial, lane as u32, 0)
    }

    pub fn fill(&self, trial: u64, lane: usize, first_word: usize, words: &mut [u32]) {
        self.lane(trial, lane as u32, first_word as u64).fill(words);
    }
}

/// The table row that a random word picks.
pub fn pick_row(word: u32, rows: usize) -> usize {
    ((u64::from(word) * rows as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    fn words(key: Key, trial: u64, lane: usize, first: usize, count: usize) -> Vec<u32> {
        let mut words = vec![0; count];
        key.fill(trial, lane, first, &mut words);
        words
    }

    #[test]
    fn a_word_depends_on_its_address_alone() {
        let key = Key::new(1, "case");
        assert_eq!(words(key, 7, 2, 0, 200)[37..], words(key, 7, 2, 37, 163));
    }

    #[test]
    fn seeds_trials_and_lanes_share_no_words() {
        let mut seen = HashSet::new();
        for (seed, trial, lane) in [(1, 0, 0), (1, 1, 0), (1, 0, 1), (2, 0, 0), (2, 1, 0), (1, 1 << 32, 0)] {
            assert!(words(Key::new(seed, "case"), trial, lane, 0, 100).into_iter().all(|word| seen.insert(word)));
        }
    }
}
