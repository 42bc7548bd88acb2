//! Random words on the device, and how a batch's samples are laid out.

use super::source::{Preamble, Shader, THREADS, wgsl};
use super::work::Work;
use super::{Gpu, word};
use crate::kernel::shader_struct;
use crate::rng::Key;
use wgpu::Buffer;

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

pub fn shader() -> Shader {
    Preamble::default().declare::<WordsJob>().shader(THREADS, wgsl!("words"))
}

/// Fills a chunk's lanes. `trials` holds each slot's trial number.
pub fn fill(gpu: &Gpu, work: &mut Work, shader: &Shader, key: &Key, trials: &Buffer, chunk: &Chunk, words: &Buffer) {
    let (blocks, first_block) = (chunk.stride / BLOCK as u32, chunk.first / BLOCK as u32);
    let job = gpu.upload(&[WordsJob { key: key.words(), slots: chunk.slots, lanes: chunk.lanes, blocks, first_block }]);
    work.each(shader, chunk.words() / BLOCK, 32, &[&job, trials, words]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_device_draws_the_same_words_as_the_host() {
        shader().validate();
        let Some(gpu) = crate::testing::gpu().and_then(|backend| backend.gpu) else { return };
        let (key, trials) = (Key::new(42, "case"), [3u64, (1 << 40) + 7]);
        let (chunk, mut work) = (Chunk::all(2, 3, 128, 64, 64)[1], Work::new(&gpu));
        let words = gpu.zeros(chunk.words());
        fill(&gpu, &mut work, &shader(), &key, &gpu.upload(&trials), &chunk, &words);
        for (index, lane) in work.fetch_as::<u32>(&words).unwrap().chunks(64).enumerate() {
            let mut expected = [0; 64];
            key.fill(trials[index / 3], index % 3, 64, &mut expected);
            assert_eq!(lane, expected);
        }
    }
}
