//! Puts a kernel's WGSL together: Rust's constants and structs, then the files.

use super::work::Launch;
use crate::kernel::{NO_SCORE, ShaderType};
use crate::math::lanes;
use std::sync::OnceLock;

/// Threads in a workgroup, unless a kernel asks for another number.
pub const THREADS: usize = 64;

/// Includes files from `shaders/`, by their paths without the ending.
macro_rules! wgsl {
    ($($file:literal),+) => { &[$(($file, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $file, ".wgsl")))),+] };
}
pub(super) use wgsl;

/// A kernel's whole text. It is compiled when first dispatched.
pub struct Shader {
    pub name: &'static str,
    pub text: String,
    pub threads: usize,
    pub pipeline: OnceLock<wgpu::ComputePipeline>,
}

/// Declarations that Rust owns.
#[derive(Clone, Default)]
pub struct Preamble(String);

impl Preamble {
    pub fn count(mut self, name: &str, value: usize) -> Self {
        self.0 += &format!("const {name}: u32 = {value}u;\n");
        self
    }

    pub fn number(mut self, name: &str, value: f32) -> Self {
        self.0 += &format!("const {name}: f32 = {value:e};\n");
        self
    }

    pub fn flag(mut self, name: &str, value: bool) -> Self {
        self.0 += &format!("const {name}: bool = {value};\n");
        self
    }

    pub fn declare<T: ShaderType>(mut self) -> Self {
        self.0 += &T::declaration();
        self
    }

    pub fn polynomial(mut self, name: &str, coefficients: &[f32]) -> Self {
        let horner =
            coefficients.iter().rev().map(|c| format!("{c:e}")).reduce(|sum, c| format!("({sum}) * x + ({c})"));
        self.0 += &format!("fn {name}_polynomial(x: f32) -> f32 {{ return {}; }}\n", horner.unwrap_or_default());
        self
    }

    /// The kernel that the last of `files` is the body of.
    pub fn shader(&self, threads: usize, files: &[(&'static str, &str)]) -> Shader {
        let common = Self::default()
            .count("THREADS", threads)
            .number("NO_SCORE", NO_SCORE)
            .declare::<Launch>()
            .polynomial("atan", &lanes::ATAN)
            .polynomial("sin", &lanes::SIN)
            .polynomial("normal_centre", &lanes::NORMAL_CENTRE)
            .polynomial("normal_tail", &lanes::NORMAL_TAIL);
        let text = wgsl!("common").iter().chain(files).fold(common.0 + &self.0, |text, file| text + file.1);
        let mut pieces = text.split("@binding(NEXT)");
        let start = pieces.next().unwrap_or_default().to_string();
        let text = pieces.enumerate().fold(start, |text, (index, piece)| format!("{text}@binding({index}){piece}"));
        Shader { name: files[files.len() - 1].0, text, threads, pipeline: OnceLock::new() }
    }
}

#[cfg(test)]
impl Shader {
    /// Checks the text as wgpu would, with no adapter.
    pub fn validate(&self) {
        use naga::valid::{Capabilities, ValidationFlags, Validator};
        let module = naga::front::wgsl::parse_str(&self.text)
            .unwrap_or_else(|error| panic!("{}: {}", self.name, error.emit_to_string(&self.text)));
        let checked = Validator::new(ValidationFlags::all(), Capabilities::default()).validate(&module);
        checked.unwrap_or_else(|error| panic!("{}: {}", self.name, error.emit_to_string(&self.text)));
    }
}
