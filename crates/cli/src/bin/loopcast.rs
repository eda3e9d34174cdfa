//! The `loopcast` program.

fn main() -> std::process::ExitCode {
    loopcast_cli::main(std::env::args_os().collect()).into()
}
