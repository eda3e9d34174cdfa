//! The project's chores.

mod packages;
mod shell;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// The project's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Install missing system packages, then check formatting and lints and run every test
    Test,
}

fn main() -> ExitCode {
    let result = match Chore::parse() {
        Chore::Test => test::run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
