//! `loopcast cc` as a program of this package, which is the only kind that Cargo builds for its tests.

fn main() -> std::process::ExitCode {
    loopcast_compiler::cc::main(&std::env::args_os().skip(1).collect::<Vec<_>>()).into()
}
