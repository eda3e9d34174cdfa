//! The man page and shell completions, made from the definition of the command line.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::args::CommandLine;

const VARIABLES: &[(&str, &str)] = &[
    (
        "LOOPCAST_ON",
        "The devices, where no flag names them. For built programs the default is cpu, and otherwise auto.",
    ),
    ("LOOPCAST_THREADS", "The number of CPU threads. The default honours affinity and cgroup limits."),
    ("LOOPCAST_CC", "The real C compiler. The default is cc."),
    ("LOOPCAST_CACHE", "The folder for compiled code. The default is ~/.cache/loopcast."),
    ("LOOPCAST_VECTORS", "On x86, a list of avx512, avx2, sse and native: the versions to build, or the best to run."),
    (
        "LOOPCAST_STRICT",
        "1 makes it an error if a loop cannot run on the named device, or if loopcast cc fails on one.",
    ),
    ("LOOPCAST_LOG", "info prints each launch and its device."),
    ("LOOPCAST_SHUFFLE", "A seed, for testing. Every loop that may be split is, and its parts run in a random order."),
];

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "loopcast", &mut script);
    crate::print(script)
}

/// One page, with a section for each command.
pub fn man_page() -> Result<()> {
    let (mut command, mut page) = (CommandLine::command().disable_help_subcommand(true), Vec::new());
    command.build();
    let whole = Man::new(command.clone());
    for section in [Man::render_title, Man::render_name_section, Man::render_synopsis_section] {
        section(&whole, &mut page)?;
    }
    page.extend(b".SH COMMANDS\n");
    command.get_subcommands().try_for_each(|command| describe(command, &mut page))?;
    page.extend(b".SH ENVIRONMENT\n");
    page.extend(VARIABLES.iter().flat_map(|(name, meaning)| format!(".TP\n.B {name}\n{meaning}\n").into_bytes()));
    page.extend(b".SH \"EXIT STATUS\"\n0 when done, 1 if the job failed, and 2 for wrong usage. cc and javac give their compiler's.\n");
    page.extend(b".SH \"SEE ALSO\"\nThe manual, which packages put in share/doc/loopcast.\n");
    crate::print(page)
}

fn describe(command: &clap::Command, page: &mut Vec<u8>) -> Result<()> {
    if command.has_subcommands() {
        return command.get_subcommands().try_for_each(|inner| describe(inner, page));
    }
    let (man, mut text) = (Man::new(command.clone()), Vec::new());
    for section in [Man::render_description_section, Man::render_synopsis_section, Man::render_options_section] {
        section(&man, &mut text)?;
    }
    page.extend(format!(".SS \"{}\"\n", command.get_bin_name().unwrap_or_default()).bytes());
    for line in String::from_utf8(text)?.lines() {
        page.extend(if line.starts_with(".SH") { ".PP" } else { line }.bytes().chain([b'\n']));
    }
    Ok(())
}
