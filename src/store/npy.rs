//! NPY headers of a fixed length, which let an array grow in place, and surfaces as arrays.

use super::write_atomically;
use crate::engine::Surface;
use crate::error::{At, Result};
use std::path::{Path, PathBuf};

pub const HEADER_BYTES: usize = 512;

pub fn header(description: &str, shape: &[usize]) -> Vec<u8> {
    let shape: String = shape.iter().map(|side| format!("{side},")).collect();
    let text = format!(
        "{:<1$}\n",
        format!("{{'descr': {description}, 'fortran_order': False, 'shape': ({shape})}}"),
        HEADER_BYTES - 11
    );
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

/// Saves a surface as `STEM.npy`, and its weights as `STEM-weights.npy` with one more axis. Returns both paths.
pub fn save_surface(surface: &Surface, folder: &Path, stem: &str) -> Result<[PathBuf; 2]> {
    let (mesh, paths) = (&surface.mesh, ["", "-weights"].map(|suffix| folder.join(format!("{stem}{suffix}.npy"))));
    let save = |path: &Path, shape: &[usize], values: &mut dyn Iterator<Item = f32>| {
        write_atomically(
            path,
            &header("'<f4'", shape).into_iter().chain(values.flat_map(f32::to_le_bytes)).collect::<Vec<u8>>(),
        )
    };
    std::fs::create_dir_all(folder).at(folder)?;
    save(&paths[0], &mesh.shape(), &mut surface.values.iter().copied())?;
    let mut weights = (0..mesh.cells()).flat_map(|cell| mesh.weight(cell)).map(|w| w as f32);
    save(&paths[1], &[mesh.shape(), vec![mesh.weight(0).len()]].concat(), &mut weights)?;
    Ok(paths)
}
