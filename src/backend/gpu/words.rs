//! Random words on the device, and how a batch's samples are laid out.

use super::source::{Preamble, Shader, THREADS, wgsl};
use super::work::Work;
use super::{Buffer, word};
use crate::kernel::shader_struct;
use crate::rng::Key;

const BLOCK: usize = 16;

shader_struct! {
    /// Samples `first..first + len` of each trial. Sample i's lane l is at (slot · `lanes` + l) · `stride` + i.
    Chunk {
        slots: u32,
        lanes: u32,
        stride: u32,
        first: u32,
        len: u32,
        /// How many parts the samples are shared out in.
        spans: u32,
    }
}

impl Chunk {
    /// The chunks of a training set, each of at most `most` samples, in spans of at most `span`.
    pub fn all(slots: usize, lanes: usize, samples: usize, most: usize, span: usize) -> Vec<Self> {
        let chunk = |first: usize| {
            let (len, stride) = (most.min(samples - first), most.min(samples).next_multiple_of(BLOCK));
            Self {
                slots: word(slots),
                lanes: word(lanes),
                stride: word(stride),
                first: word(first),
                len: word(len),
                spans: word(len.div_ceil(span)),
            }
        };
        (0..samples).step_by(most).map(chunk).collect()
    }

    pub fn words(&self) -> usize {
        self.slots as usize * self.lanes as usize * self.stride as usize
    }

    pub fn samples(&self) -> usize {
        self.slots as usize * self.len as usize
    }
}

shader_struct! {
    WordsJob { key: [u32; 8], slots: u32, lanes: u32, blocks: u32, first_block: u32 }
}

/// The kernels that draw a case's words, and count the rows of a table that they pick.
pub struct Words {
    key: Key,
    pub fill: Shader,
    pub resample: Shader,
    rows: usize,
}

impl Words {
    pub fn new(key: Key, rows: usize) -> Self {
        let fill = Preamble::default().declare::<WordsJob>().shader(THREADS, wgsl!("words"));
        let resample = Preamble::default().count("ROWS", rows).declare::<Chunk>().shader(THREADS, wgsl!("resample"));
        Self { key, fill, resample, rows }
    }

    /// Fills a chunk's lanes. `trials` holds each slot's trial number.
    pub fn fill(&self, work: &mut Work, trials: &Buffer, chunk: &Chunk, words: &Buffer) {
        let (blocks, first_block) = (chunk.stride / BLOCK as u32, chunk.first / BLOCK as u32);
        let job = WordsJob { key: self.key.words(), slots: chunk.slots, lanes: chunk.lanes, blocks, first_block };
        work.each(&self.fill, chunk.words() / BLOCK, 32, &[&work.gpu.upload(&[job]), trials, words]);
    }

    /// How often each slot draws each row.
    pub fn multiplicities(&self, work: &mut Work, trials: &Buffer, chunks: &[Chunk]) -> Buffer {
        let gpu = work.gpu;
        let (words, counts) = (gpu.scratch(chunks[0].words()), gpu.zeros(chunks[0].slots as usize * self.rows));
        for chunk in chunks {
            self.fill(work, trials, chunk, &words);
            work.each(&self.resample, chunk.samples(), 4, &[&gpu.upload(&[*chunk]), &words, &counts]);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_draws_the_same_words_as_the_host() {
        let (key, trials) = (Key::new(42, "case"), [3u64, (1 << 40) + 7]);
        let kernels = Words::new(key, 5);
        [&kernels.fill, &kernels.resample].into_iter().for_each(Shader::validate);
        let Some(gpu) = crate::testing::gpu().and_then(|backend| backend.gpu) else { return };
        let (chunk, mut work) = (Chunk::all(2, 3, 128, 64, 64)[1], Work::new(&gpu));
        let words = gpu.zeros(chunk.words());
        kernels.fill(&mut work, &gpu.upload(&trials), &chunk, &words);
        for (index, lane) in work.fetch_as::<u32>(&words).unwrap().chunks(64).enumerate() {
            let mut expected = [0; 64];
            key.fill(trials[index / 3], index % 3, 64, &mut expected);
            assert_eq!(lane, expected);
        }
    }
}
