//! The command line. Its Rust interface is only for loopcast's own programs.

mod advise;
mod almaif;
mod args;
mod bind;
mod builtins;
mod call;
mod check;
mod config;
mod crash;
mod devices;
mod formats;
mod inspect;
mod interrupt;
mod languages;
mod live;
mod manual;
mod mix;
mod outputs;
mod progress;
mod ranks;
mod run;
mod source;
mod stream;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use clap::Parser;
use loopcast_cluster::World;
use loopcast_compiler::on_large_stack;

use args::{Command, CommandLine};
pub use languages::read_source;

/// A mistake on the command line, as against a job that failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Acts as a whole program with these arguments, its own name first, and gives the exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    // Without this, an interrupt only leaves litter.
    let _ = interrupt::tidy_on_signal();
    // A compiler's arguments go on untouched: clap would drop a `--` and answer `--version` itself.
    let command = match arguments.get(1) {
        Some(first) if first == "cc" => Command::Cc { arguments: arguments[2..].to_vec() },
        Some(first) if is_compilers_option(first) => Command::Cc { arguments: arguments[1..].to_vec() },
        Some(first) if first == "javac" => Command::Javac { arguments: arguments[2..].to_vec() },
        _ => match CommandLine::try_parse_from(&arguments) {
            Ok(line) => line.command,
            Err(error) => match error.use_stderr().then(World::join) {
                Some(Ok(world)) if world.size() > 1 => world.fail(2, "", error.to_string().trim_end()),
                _ => error.exit(),
            },
        },
    };
    let done = match command {
        Command::Cc { arguments } => return loopcast_compiler::cc::main(&arguments),
        Command::Javac { arguments } => return on_large_stack(|| loopcast_java::javac::main(&arguments)),
        Command::Run(run) => ranks::together(|world| on_large_stack(|| run::run(&run, world))),
        Command::Stream(stream) => on_large_stack(|| stream::stream(&stream)),
        Command::Mix(mix) => on_large_stack(|| mix::mix(&mix)),
        Command::Explain(explain) => on_large_stack(|| inspect::explain(&explain)),
        Command::Advise(advise) => on_large_stack(|| advise::advise(&advise)),
        Command::Emit(emit) => on_large_stack(|| inspect::emit(&emit)),
        Command::Almaif(command) => on_large_stack(|| almaif::run(&command)),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man_page(),
        Command::Builtins { json } => builtins::list(json),
        Command::Devices { config, json } => match config::read(&config) {
            Ok(Some(pipes)) => config::list(&pipes, json),
            read => read.and_then(|_| devices::list(json)),
        },
    };
    let Err(error) = done else { return 0 };
    let is_usage = error.is::<Usage>() || matches!(error.downcast_ref(), Some(loopcast_stream::Error::Usage(_)));
    let status = if is_usage { 2 } else { 1 };
    if let Some(world) = World::joined() {
        world.fail(status, "error: ", &format!("{error:#}"));
    }
    progress::say(format!("error: {error:#}"));
    status
}

/// Reads values as `run` does, and drops them. It is for the fuzzer.
pub fn read_values(signature: &loopcast_compiler::Signature, arguments: &[OsString]) -> Result<()> {
    bind::Request::parse(signature, arguments)?.bind().map(drop)
}

/// Scripts that run `${CMAKE_C_COMPILER}` lose the word `cc`. loopcast has no short options of its own but these two.
fn is_compilers_option(argument: &OsStr) -> bool {
    matches!(argument.as_encoded_bytes(), [b'-', letter, ..] if letter.is_ascii_alphabetic())
        && argument != "-h"
        && argument != "-V"
}

/// Tells the user something besides the result.
fn note(text: impl Display) {
    if ranks::is_first() {
        progress::say(format!("note: {text}"));
    }
}

/// Prints a result. A reader that has gone, such as `head`, is no failure.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        done => done.context("cannot write to the standard output"),
    }
}
