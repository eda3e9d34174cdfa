//! `loopcast cc`: the C compiler's stand-in.
//!
//! Each C source is analysed and, if a nest gains, built quietly with calls of generated code. The user's command runs as it
//! was given, so messages, exit status and side files are the compiler's own, and then those objects replace its output.
//! Whatever goes wrong in loopcast, the compiler's result stands. Only a plain `-c` that draws no message is spared that run.

mod arguments;
mod flags;
mod joined;
mod kept;
mod promise;
mod response;
mod slight;
mod summary;
mod unit;
mod versions;
mod worth;

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use loopcast_ir::in_parallel;
use loopcast_runtime::{Error, Macros, TemporaryFolder, Toolchain};

use arguments::{Input, Invocation, Stage};
use flags::Role;
use unit::Built;
use versions::Versions;

/// The runtime names `libdl` only weakly, which would not keep it in the link.
const OLD_GLIBC_LIBRARIES: [&str; 4] = ["-pthread", "-Wl,--push-state,--no-as-needed", "-ldl", "-Wl,--pop-state"];

/// Runs `loopcast cc` with the arguments after `cc`, and gives its exit status. It acts as a whole program: it may replace this process with the
/// compiler, and it silences panics, which it reports in its own words.
pub fn main(arguments: &[OsString]) -> u8 {
    let invocation = match Invocation::parse(arguments) {
        Ok(invocation) => invocation,
        Err(usage) => return misused(&usage),
    };
    drive(invocation).unwrap_or_else(|error| {
        eprintln!("loopcast: error: {error}");
        1
    })
}

fn misused(usage: &str) -> u8 {
    eprintln!("loopcast: error: {usage}");
    2
}

fn drive(invocation: Invocation) -> Result<u8, Error> {
    let toolchain = Toolchain::from_env()?;
    let mut arguments = invocation.as_given();
    let links = invocation.stage == Stage::Link && invocation.inputs().next().is_some();
    let sources = sources_to_build(&invocation);
    // Flags that the compiler refuses are for the user's own command to report.
    let wanted = !sources.is_empty() || links && invocation.hands_off.is_none();
    let macros = wanted.then(|| target_macros(&toolchain, &invocation).ok()).flatten();
    if links && macros.as_ref().is_some_and(threads_are_a_library) {
        arguments.extend(OLD_GLIBC_LIBRARIES.map(OsString::from));
    }
    if let Some(macros) = macros.filter(|macros| !sources.is_empty() && is_supported(macros, &invocation)) {
        let versions = match Versions::of(&invocation, &macros) {
            Ok(versions) => versions,
            Err(usage) => return Ok(misused(&usage)),
        };
        match TemporaryFolder::new() {
            Ok(folder) => {
                return Driver::new(invocation, toolchain, versions, folder)?.run(&arguments, &macros, &sources);
            }
            Err(error) if !tolerated(&[error.to_string()]) => return Ok(1),
            Err(_) => {}
        }
    }
    Err(toolchain.compiler.cannot_start(toolchain.compiler.command().args(arguments).exec()))
}

/// The C sources whose code can be replaced once the compiler is done.
fn sources_to_build(invocation: &Invocation) -> Vec<Input> {
    let inputs: Vec<_> = invocation.inputs().collect();
    let obstacle = |at: usize, input: &Input| {
        let output = invocation.output_of(input);
        let overwritten = || inputs[at + 1..].iter().any(|later| invocation.output_of(later) == output);
        if invocation.stage == Stage::Assembly {
            Some("`-S` shows the compiler's own assembly; `loopcast emit` shows the generated code".into())
        } else if !input.is_stdin() && input.path.exists() && !input.path.is_file() {
            Some("it is not a plain file, and cannot be read twice".into())
        } else if output.as_os_str() == "-" || output.exists() && !output.is_file() {
            Some("the output is not a plain file".into())
        } else if invocation.stage == Stage::Object && overwritten() {
            Some("a later input has the same object file".into())
        } else {
            invocation.hands_off.clone()
        }
    };
    let mut sources = Vec::new();
    for (at, &input) in inputs.iter().enumerate().filter(|(_, input)| input.is_source()) {
        match obstacle(at, input) {
            _ if invocation.stage == Stage::NoCode => {}
            Some(why) => note_left_alone(invocation, input, &why),
            None => sources.push(input.clone()),
        }
    }
    sources
}

fn note_left_alone(invocation: &Invocation, input: &Input, why: &str) {
    if invocation.explain.is_some() {
        eprintln!("{}: left to the C compiler: {why}", input.path.display());
    }
}

/// The compiler's macros, and the C library's if it has any.
fn target_macros(toolchain: &Toolchain, invocation: &Invocation) -> Result<Macros, Error> {
    let mut flags = invocation.flags(&[Role::Target, Role::Source]);
    flags.extend(["-include", "limits.h"].map(OsString::from));
    toolchain.macros(&flags)
}

fn is_supported(macros: &Macros, invocation: &Invocation) -> bool {
    let linux = macros.defined("__linux__");
    for input in invocation.inputs().filter(|input| !linux && input.is_source()) {
        note_left_alone(invocation, input, "the target is not Linux, which loopcast's threads need");
    }
    linux
}

/// Whether objects with the runtime in them need [`OLD_GLIBC_LIBRARIES`]: glibc took both in at 2.34.
fn threads_are_a_library(macros: &Macros) -> bool {
    let minor = macros.get("__GLIBC_MINOR__").and_then(|minor| minor.parse::<u32>().ok());
    macros.get("__GLIBC__") == Some("2") && minor.is_some_and(|minor| minor < 34)
}

/// A command that has sources to build.
struct Driver {
    invocation: Invocation,
    toolchain: Toolchain,
    versions: Versions,
    folder: TemporaryFolder,
    /// A copy of the standard input, if that is a source.
    stdin: Option<PathBuf>,
}

impl Driver {
    fn new(
        invocation: Invocation,
        toolchain: Toolchain,
        versions: Versions,
        folder: TemporaryFolder,
    ) -> Result<Self, Error> {
        let stdin = invocation.inputs().any(Input::is_stdin).then(|| folder.path().join("stdin"));
        if let Some(copy) = &stdin {
            File::create(copy).and_then(|mut copy| io::copy(&mut io::stdin(), &mut copy)).map_err(Error::temporary)?;
        }
        Ok(Self { invocation, toolchain, versions, folder, stdin })
    }

    fn feed_stdin(&self, command: &mut Command) -> Result<(), Error> {
        if let Some(copy) = &self.stdin {
            command.stdin(File::open(copy).map_err(Error::temporary)?);
        }
        Ok(())
    }

    /// A run of the compiler on the user's code.
    fn source_command(&self, roles: &[Role]) -> Command {
        let Self { invocation, toolchain, .. } = self;
        let mut command = toolchain.compiler.side_command();
        command.args(invocation.promise_flags()).args(invocation.flags(roles));
        command
    }

    fn run(&self, arguments: &[OsString], macros: &Macros, sources: &[Input]) -> Result<u8, Error> {
        std::panic::set_hook(Box::new(|_| {}));
        let cannot_start = |cause| self.toolchain.compiler.cannot_start(cause);
        let start = || {
            let mut command = self.toolchain.compiler.command();
            self.feed_stdin(command.args(arguments))?;
            command.spawn().map_err(cannot_start)
        };
        let started = (!self.invocation.is_plain_compile()).then(start).transpose()?;
        let numbered = Vec::from_iter(sources.iter().enumerate());
        let built = in_parallel(&numbered, |(number, input)| unit::build(self, macros, input, *number));
        let is_done = started.is_none() && self.finish_alone(arguments, macros, (&sources[0], &built[0]))?;
        if !is_done {
            let status = started.map_or_else(start, Ok)?.wait().map_err(cannot_start)?;
            if !status.success() {
                return Ok(exit_code(status));
            }
        }

        let mut faults: Vec<_> = built.iter().flat_map(|one| one.faults.clone()).collect();
        built.iter().for_each(|one| eprint!("{}", one.explanation));
        let objects: Vec<_> =
            sources.iter().zip(&built).filter_map(|(input, one)| Some((input, one.object.as_deref()?))).collect();
        if let Err(error) = if is_done { Ok(()) } else { self.install(&objects, macros) } {
            faults.push(error.to_string());
            // The attempt may have cost the compiler's output. Its messages have been seen once.
            let mut again = self.toolchain.compiler.side_command();
            self.feed_stdin(again.args(arguments))?;
            self.toolchain.compiler.output(&mut again)?;
        }
        if faults.is_empty() || tolerated(&faults) {
            return Ok(0);
        }
        // Or `make` would take them for up to date.
        sources.iter().for_each(|input| drop(fs::remove_file(self.invocation.output_of(input))));
        Ok(1)
    }

    /// Puts a source's object in place, if the user's command is silent as far as the parser, which also writes its
    /// dependency file. Says whether that was all.
    fn finish_alone(
        &self,
        arguments: &[OsString],
        macros: &Macros,
        (input, built): (&Input, &Built),
    ) -> Result<bool, Error> {
        let Some(object) = built.object.as_ref().filter(|_| built.is_quiet) else { return Ok(false) };
        let mut command = self.toolchain.compiler.command();
        // clang would warn that it has no use for this.
        command.args(arguments.iter().filter(|it| *it != "-c" || !macros.defined("__clang__")));
        self.feed_stdin(command.arg("-fsyntax-only"))?;
        let is_silent = self.toolchain.compiler.output(&mut command).is_ok_and(|said| said.stderr.is_empty());
        // The compiler has its own words for an output that cannot be written.
        Ok(is_silent && put(&self.invocation.output_of(input), object).is_ok())
    }

    /// Puts objects in place of the compiler's, or links again with them.
    fn install(&self, objects: &[(&Input, &Path)], macros: &Macros) -> Result<(), Box<dyn std::error::Error>> {
        if self.invocation.stage == Stage::Object {
            for (input, object) in objects {
                let output = self.invocation.output_of(input);
                output
                    .canonicalize()
                    .and_then(|file| put(&file, object))
                    .map_err(|cause| format!("cannot write {}: {cause}", output.display()))?;
            }
        } else if !objects.is_empty() {
            let object_of =
                |input: &Input| objects.iter().find(|(source, _)| *source == input).map(|(_, object)| *object);
            let mut arguments = self.invocation.link_with(object_of);
            if threads_are_a_library(macros) {
                arguments.extend(OLD_GLIBC_LIBRARIES.map(OsString::from));
            }
            if !arguments.iter().any(|argument| argument == "-r") {
                // Generated code may call a function that the compiler had folded away.
                arguments.extend(["-w", "-Wl,--push-state,--as-needed", "-lm", "-Wl,--pop-state"].map(OsString::from));
            }
            // The user's response files may have been too long for a command line.
            let file = self.folder.path().join("link");
            fs::write(&file, response::quote(&arguments)).map_err(Error::temporary)?;
            let mut command = self.toolchain.compiler.side_command();
            self.feed_stdin(command.arg([OsString::from("@"), file.into()].into_iter().collect::<OsString>()))?;
            self.toolchain.compiler.output(&mut command)?;
        }
        Ok(())
    }
}

/// Reports loopcast's own faults, and says whether the build may go on.
fn tolerated(faults: &[String]) -> bool {
    let strict = std::env::var_os("LOOPCAST_STRICT").is_some_and(|value| value == "1");
    let (severity, note) = match strict {
        true => ("error", "without LOOPCAST_STRICT=1, these loops would be compiled as they are written"),
        false => ("warning", "these loops are compiled as they are written, and run on one thread"),
    };
    faults.iter().for_each(|fault| eprintln!("loopcast: {severity}: {fault}"));
    eprintln!("loopcast: note: {note}");
    !strict
}

/// Makes a new file with the contents of another, all at once. Whatever had its name is gone, as after a compiler's run.
fn put(file: &Path, from: &Path) -> io::Result<()> {
    let (folder, mode) = (std::path::absolute(file)?.with_file_name(""), Permissions::from_mode(0o666));
    let mut partial = tempfile::Builder::new().prefix(".loopcast-").permissions(mode).tempfile_in(folder)?;
    io::copy(&mut File::open(from)?, &mut partial)?;
    partial.persist(file)?;
    Ok(())
}

/// A compiler's status as our own. A signal counts as in a shell.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}
