//! `loopcast almaif`: tools for those who make accelerators.

mod cases;
mod conform;
mod definition;
mod emulate;
mod trial;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Be an accelerator, behind a file, until Ctrl-C
    #[command(
        after_help = "Example:\n  loopcast almaif emulate /dev/shm/adder 1 2 &\n  LOOPCAST_ALMAIF=/dev/shm/adder=1,2 loopcast devices"
    )]
    Emulate(emulate::Arguments),
    /// Run an accelerator's kernels against their definitions, and say what differs
    #[command(after_help = "Example:\n  LOOPCAST_ALMAIF=/dev/uio0=1,2 loopcast almaif conform")]
    Conform(conform::Arguments),
}

pub fn run(command: &Command) -> Result<()> {
    match command {
        Command::Emulate(arguments) => emulate::emulate(arguments),
        Command::Conform(arguments) => conform::conform(arguments),
    }
}
