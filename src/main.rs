//! The `clumpsim` command.

mod cli;

use clap::Parser;
use clumpsim::Error;
use std::process::ExitCode;

fn main() -> ExitCode {
    match cli::execute(cli::Arguments::parse().command) {
        Ok(code) => code,
        Err(error) => {
            cli::warn(&format!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Input(_)) { 2 } else { 1 })
        }
    }
}
