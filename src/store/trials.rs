//! One case's trials as an NPY file, which is also its checkpoint.
//!
//! Each row ends in a checksum of its bytes, its trial number and its experiment. A row that is torn, damaged or
//! foreign fails it, so a row is either whole or absent, and only the absent ones are run again.

use super::Shard;
use super::npy::{HEADER_BYTES, header};
use crate::engine::{Clumps, Trial};
use crate::error::{At, Result};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// The lengths of a row's parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowShape {
    pub coordinates: usize,
    pub levels: usize,
    pub checkpoints: usize,
    /// The axes of a clump, or 0 if clumps are not measured.
    pub axes: usize,
}

impl RowShape {
    fn clump_numbers(&self) -> usize {
        if self.axes == 0 { 0 } else { 1 + self.levels * (2 + self.axes) }
    }

    pub fn bytes(&self) -> usize {
        8 * (5 + self.levels + self.checkpoints + self.clump_numbers()) + 4 * (self.coordinates + 1)
    }

    fn description(&self) -> String {
        let Self { coordinates, levels, checkpoints, axes } = *self;
        let progress = if checkpoints > 0 { format!("('progress','<f8',({checkpoints},)),") } else { String::new() };
        let clumps = format!(
            "('place','<f8'),('clumps',[('count','<f8'),('volume','<f8'),('squared_axes','<f8',({axes},))],({levels},)),"
        );
        let always = "('trial','<u8'),('sup','<f8'),('doubt','<f8'),('ln_weight','<f8'),('erm_gap','<f8')";
        format!(
            "[{always},('volume','<f8',({levels},)),{progress}{}('location','<f4',({coordinates},)),('checksum','<u4')]",
            if axes > 0 { &clumps } else { "" }
        )
    }
}

pub struct TrialFile {
    path: PathBuf,
    file: File,
    shape: RowShape,
    shard: Shard,
    /// Where the checksums of this experiment, case and shard start from.
    seal: crc32fast::Hasher,
    /// The rows that the file has room for, whole or not.
    pub rows: u64,
}

impl TrialFile {
    pub fn path(folder: &Path, case: usize) -> PathBuf {
        folder.join(format!("trials-{case}.npy"))
    }

    pub fn open(
        folder: &Path,
        fingerprint: &str,
        case: usize,
        shape: RowShape,
        shard: Shard,
        writable: bool,
    ) -> Result<Self> {
        let path = Self::path(folder, case);
        let file = File::options().read(true).write(writable).create(writable).truncate(false).open(&path).at(&path)?;
        let rows = file.metadata().at(&path)?.len().saturating_sub(HEADER_BYTES as u64) / shape.bytes() as u64;
        let mut seal = crc32fast::Hasher::new();
        seal.update(format!("{fingerprint} {case} {shard}").as_bytes());
        Ok(Self { path, file, shape, shard, seal, rows })
    }

    /// How many rows take about a megabyte.
    pub fn window(&self) -> u64 {
        ((1 << 20) / self.shape.bytes()).max(1) as u64
    }

    fn checksum(&self, bytes: &[u8]) -> [u8; 4] {
        let mut hasher = self.seal.clone();
        hasher.update(bytes);
        hasher.finalize().to_le_bytes()
    }

    fn seek(&mut self, row: u64) -> std::io::Result<()> {
        self.file.seek(SeekFrom::Start(HEADER_BYTES as u64 + row * self.shape.bytes() as u64)).map(drop)
    }

    /// The trials in these rows, `None` where a row is absent or fails its check.
    pub fn read(&mut self, rows: Range<u64>) -> Result<Vec<Option<Trial>>> {
        let mut bytes = vec![0; (rows.end.min(self.rows).saturating_sub(rows.start)) as usize * self.shape.bytes()];
        self.seek(rows.start).and_then(|()| self.file.read_exact(&mut bytes)).at(&self.path)?;
        let mut stored = bytes.chunks(self.shape.bytes());
        Ok(rows.map(|row| self.decode(stored.next()?).filter(|trial| trial.number == self.shard.trial(row))).collect())
    }

    fn decode(&self, row: &[u8]) -> Option<Trial> {
        let ((row, checksum), shape) = (row.split_last_chunk::<4>()?, &self.shape);
        let ((number, numbers), location) =
            (row[..row.len() - 4 * shape.coordinates].split_first_chunk()?, &row[row.len() - 4 * shape.coordinates..]);
        let mut numbers = numbers.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes));
        let mut take = |count: usize| numbers.by_ref().take(count).collect::<Vec<f64>>();
        let ([sup, doubt, ln_weight, erm_gap], volumes, progress) =
            (*take(4).first_chunk()?, take(shape.levels), take(shape.checkpoints));
        let rest = take(shape.clump_numbers());
        let (&place, clumps) = rest.split_first().unwrap_or((&0.0, &[]));
        let clumps = clumps
            .chunks(2 + shape.axes)
            .map(|level| Clumps { count: level[0], volume: level[1], squared_axes: level[2..].to_vec() })
            .collect();
        let location = location.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes).into()).collect();
        (*checksum == self.checksum(row)).then_some(Trial {
            number: u64::from_le_bytes(*number),
            sup,
            doubt,
            ln_weight,
            erm_gap,
            location,
            volumes,
            progress,
            clumps,
            place,
        })
    }

    /// Stores trials, each in its own row.
    pub fn write(&mut self, trials: &[Trial]) -> Result<()> {
        for run in trials.chunk_by(|a, b| b.number == a.number + self.shard.count()).collect::<Vec<_>>() {
            let mut bytes = Vec::with_capacity(run.len() * self.shape.bytes());
            for trial in run {
                let start = bytes.len();
                bytes.extend(trial.number.to_le_bytes());
                let mut put = |numbers: &[f64]| numbers.iter().for_each(|number| bytes.extend(number.to_le_bytes()));
                // The file may have been started with a search from more starts.
                let progress: Vec<f64> = trial.endless_progress().take(self.shape.checkpoints).collect();
                [&[trial.sup, trial.doubt, trial.ln_weight, trial.erm_gap][..], &trial.volumes, &progress]
                    .into_iter()
                    .for_each(&mut put);
                put(&[trial.place][..usize::from(self.shape.axes > 0)]);
                trial.clumps.iter().for_each(|clumps| {
                    [&[clumps.count, clumps.volume][..], &clumps.squared_axes].into_iter().for_each(&mut put)
                });
                trial.location.iter().for_each(|&w| bytes.extend((w as f32).to_le_bytes()));
                bytes.extend(self.checksum(&bytes[start..]));
            }
            let row = run[0].number / self.shard.count();
            self.seek(row).and_then(|()| self.file.write_all(&bytes)).at(&self.path)?;
            self.rows = self.rows.max(row + run.len() as u64);
        }
        Ok(())
    }

    /// Makes the header say how many rows there are, and waits until all of it is on disk.
    pub fn commit(&mut self) -> Result<()> {
        let (header, file) = (header(&self.shape.description(), &[self.rows as usize]), &mut self.file);
        file.rewind().and_then(|()| file.write_all(&header)).and_then(|()| file.sync_data()).at(&self.path)
    }
}
