//! The `loopcast` program.

mod args;

use std::process::ExitCode;

use clap::Parser;

use args::{Command, CommandLine};

fn main() -> ExitCode {
    // The C compiler's arguments go on untouched: clap would drop a `--` and answer `--version` itself.
    let arguments: Vec<_> = std::env::args_os().collect();
    let command = match arguments.get(1) {
        Some(first) if first == "cc" => Command::Cc { arguments: arguments[2..].to_vec() },
        _ => CommandLine::parse().command,
    };
    match command {
        Command::Cc { arguments: _ } => unwired("cc"),
        Command::Run(_) => unwired("run"),
        Command::Explain(_) => unwired("explain"),
        Command::Emit(_) => unwired("emit"),
        Command::Devices { .. } => unwired("devices"),
    }
}

fn unwired(command: &str) -> ExitCode {
    eprintln!("error: `{command}` is not built yet");
    ExitCode::FAILURE
}
