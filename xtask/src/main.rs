//! The project's chores.

mod bench;
mod hardware;
mod install;
mod jar;
mod package;
mod packages;
mod prefix;
mod rigs;
mod shell;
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
    /// Build for release, and install loopcast, loopcast-javac, libloopcast.so, its headers, loopcast.pc and the OpenCL platform
    Install {
        /// The folder to install under, such as /usr/local
        #[arg(long)]
        prefix: PathBuf,
        /// Build with MPI, which they then need to start
        #[arg(long)]
        mpi: bool,
    },
    /// Build the wheel and the jar, into target/packages
    Package,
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
        Chore::Package => package::run().map(drop),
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
