//! The system's C compiler.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::{Error, Key};

/// Set for the compiler, so that a loopcast which it starts knows that it is going in circles.
const INSIDE: &str = "LOOPCAST_INSIDE";

/// Variables that change which tools and headers gcc and clang use.
const SEARCH_VARIABLES: [&str; 5] = ["CPATH", "C_INCLUDE_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "LIBRARY_PATH"];

/// The lines of `/proc/cpuinfo` that `-march=native` goes by.
const CPU_FIELDS: [&str; 8] =
    ["vendor_id", "cpu family", "model", "flags", "Features", "CPU implementer", "CPU part", "isa"];

/// A command that takes the arguments of gcc or clang, such as `cc` or `ccache gcc -m32`.
#[derive(Clone, Debug)]
pub struct Compiler {
    program: OsString,
    arguments: Vec<OsString>,
    identity: Key,
}

/// The output of the preprocessor.
#[derive(Clone, Debug)]
pub struct Preprocessed {
    /// The source, with line markers. It need not be UTF-8.
    pub text: Vec<u8>,
    /// What the compiler printed besides, such as a `#warning`.
    pub warnings: String,
}

/// The macros that a compiler defines by itself.
#[derive(Clone, Debug)]
pub struct Macros {
    /// The output of `cc -E -dM`.
    pub text: String,
}

impl Macros {
    /// What a macro expands to, if it is defined.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix("#define ")?.strip_prefix(name)?.strip_prefix(' '))
    }

    /// Whether a macro is defined.
    pub fn defined(&self, name: &str) -> bool {
        self.get(name).is_some()
    }
}

impl Compiler {
    /// The command in `LOOPCAST_CC`, or `cc`. It is found, but not started.
    pub fn from_env() -> Result<Self, Error> {
        let command = std::env::var_os("LOOPCAST_CC").filter(|command| !command.is_empty()).unwrap_or("cc".into());
        if std::env::var_os(INSIDE).is_some_and(|outer| outer == command) {
            return Err(Error::Recursion(command.display().to_string()));
        }
        Self::new(command)
    }

    /// A program, or a program and arguments as a shell would split them.
    pub fn new(command: impl AsRef<OsStr>) -> Result<Self, Error> {
        let command = command.as_ref();
        let bad = || Error::BadCommand(command.display().to_string());
        let words = match find_program(command) {
            Some(_) => vec![command.to_owned()],
            None => {
                let words = shlex::bytes::split(command.as_encoded_bytes()).ok_or_else(bad)?;
                words.into_iter().map(OsString::from_vec).collect()
            }
        };
        let (program, arguments) = words.split_first().ok_or_else(bad)?;
        find_program(program).ok_or_else(|| Error::NoCompiler(program.display().to_string()))?;

        let variables = SEARCH_VARIABLES.map(|name| std::env::var_os(name).unwrap_or_default());
        let key = Key::new("compiler").with_flags(&words).with_flags(&variables).with(cpu_description());
        // Every match on the path counts: the first may be a wrapper, such as ccache, that runs the next.
        let programs = words.iter().filter(|word| !word.as_encoded_bytes().starts_with(b"-"));
        let identity = programs.flat_map(|word| find_programs(word)).fold(key, |key, path| key.with_stamp_of(&path));
        Ok(Self { program: program.clone(), arguments: arguments.to_vec(), identity })
    }

    /// The program, as the user named it.
    pub fn name(&self) -> String {
        self.program.display().to_string()
    }

    /// A key that changes with the compiler and with the CPU.
    pub fn key(&self, kind: &str) -> Key {
        self.identity.clone().with(kind)
    }

    /// The command, ready for more arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let named = std::env::var_os("LOOPCAST_CC").filter(|named| !named.is_empty());
        command.args(&self.arguments).env(INSIDE, named.unwrap_or("cc".into()));
        command
    }

    /// The command for work that the user did not ask for, which must not leave dependency files.
    pub fn side_command(&self) -> Command {
        let mut command = self.command();
        command.env_remove("DEPENDENCIES_OUTPUT").env_remove("SUNPRO_DEPENDENCIES").stdin(Stdio::null());
        command
    }

    /// Runs a command of this compiler and collects what it prints. Its failure is an error.
    pub fn output(&self, command: &mut Command) -> Result<Output, Error> {
        let output = command.output().map_err(|cause| self.cannot_start(cause))?;
        if output.status.success() {
            return Ok(output);
        }
        let printed = String::from_utf8_lossy(&output.stderr).into_owned();
        let diagnostics = if printed.trim().is_empty() { output.status.to_string() } else { printed };
        Err(Error::Rejected { compiler: self.name(), diagnostics })
    }

    /// The error for a command of this compiler that did not start.
    pub fn cannot_start(&self, cause: io::Error) -> Error {
        Error::Start { compiler: self.name(), cause }
    }

    /// Preprocesses an input as C, whatever its name.
    pub fn preprocess(&self, flags: &[impl AsRef<OsStr>], input: Input) -> Result<Preprocessed, Error> {
        let output = self.output(input.add_to(self.side_command().args(flags).arg("-E"))?)?;
        Ok(Preprocessed { text: output.stdout, warnings: String::from_utf8_lossy(&output.stderr).into_owned() })
    }

    /// The compiler's complaints about an input, as an error.
    pub fn check_syntax(&self, flags: &[impl AsRef<OsStr>], input: Input) -> Result<(), Error> {
        self.output(input.add_to(self.side_command().args(flags).arg("-fsyntax-only"))?).map(drop)
    }
}

/// C source.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// In a file.
    File(&'a Path),
    /// In memory.
    Text(&'a str),
}

impl Input<'_> {
    fn add_to(self, command: &mut Command) -> Result<&mut Command, Error> {
        let holding = |text: &str| {
            let mut file = tempfile::tempfile()?;
            file.write_all(text.as_bytes()).and_then(|()| file.rewind()).map(|()| file)
        };
        Ok(match self {
            Self::File(file) => command.args(["-x", "c"]).arg(as_operand(file)),
            Self::Text(text) => command.args(["-x", "c", "-"]).stdin(holding(text).map_err(Error::temporary)?),
        })
    }
}

/// A path that the compiler cannot take for an option or a response file.
fn as_operand(file: &Path) -> PathBuf {
    match file.as_os_str().as_encoded_bytes().first() {
        Some(b'-' | b'@') => Path::new(".").join(file),
        _ => file.to_owned(),
    }
}

fn find_program(name: &OsStr) -> Option<PathBuf> {
    find_programs(name).into_iter().next()
}

/// The executable files that a command's name may mean, in the order of `PATH`.
fn find_programs(name: &OsStr) -> Vec<PathBuf> {
    let mut candidates: Vec<PathBuf> = if name.as_encoded_bytes().contains(&b'/') {
        vec![name.into()]
    } else {
        let path = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        std::env::split_paths(&path).map(|folder| folder.join(name)).collect()
    };
    candidates
        .retain(|path| fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0));
    candidates
}

/// The model and features of the first processor.
fn cpu_description() -> String {
    let lines =
        File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let wanted = |line: &String| line.split_once(':').is_some_and(|(field, _)| CPU_FIELDS.contains(&field.trim()));
    lines.take_while(|line| !line.is_empty()).filter(wanted).collect()
}
