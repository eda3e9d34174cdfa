//! The project's chores.

mod bench;
mod boards;
mod fuzz;
mod hardware;
mod install;
mod jar;
mod package;
mod packages;
mod prefix;
mod rigs;
mod shell;
mod suites;
mod test;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// The project's chores
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Install missing system packages, then check formatting and lints and run every test
    Test,
    /// Build for release, and install the programs, libraries, headers, man page, completions and manual
    Install {
        /// The folder to install under, such as /usr/local
        #[arg(long)]
        prefix: PathBuf,
        /// Build with MPI, which they then need to start
        #[arg(long)]
        mpi: bool,
    },
    /// Build the wheel, the jar, the Debian package and the boards' archives, into target/packages
    Package {
        /// Build these alone
        only: Option<package::Kind>,
    },
    /// Feed the parsers and front ends with mutated input
    Fuzz {
        /// The time for all targets together
        #[arg(long, default_value = "60")]
        minutes: u64,
        /// Some of eqc, console, values, files, c, rust and java
        targets: Vec<String>,
    },
    /// Test under QEMU: on armv7 and aarch64, and with the drivers of a camera and of UIO; on a virtual network; and the packages
    Rigs {
        /// Run this one alone
        only: Option<rigs::Rig>,
    },
    /// Pack a bundle that runs every case on every device of another machine
    HardwareCheck {
        /// The cargo profile to build with
        #[arg(long, default_value = "release")]
        profile: String,
    },
    /// Measure loopcast beside its peers, and write docs/performance.md
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> ExitCode {
    let result = match Chore::parse() {
        Chore::Test => test::run(),
        Chore::Install { prefix, mpi } => install::run(&prefix, mpi),
        Chore::Package { only } => package::run(only),
        Chore::Fuzz { minutes, targets } => fuzz::run(minutes, &targets),
        Chore::Rigs { only } => rigs::run(only),
        Chore::HardwareCheck { profile } => hardware::run(&profile),
        Chore::Bench { arguments } => bench::run(&arguments),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
