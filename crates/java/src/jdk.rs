//! The user's JDK, and the program in `reader/` that runs on it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use loopcast_toolchain::{Cache, Key, TemporaryFolder};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::tree::Unit;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../reader/", $name)))),*] };
}

const SOURCES: [(&str, &str); 8] = sources!(
    "Arguments.java",
    "Expressions.java",
    "Json.java",
    "Reader.java",
    "Sandbox.java",
    "Statements.java",
    "Unit.java",
    "Uses.java"
);

/// Set for javac, so that a loopcast which it starts knows that it is going in circles.
const INSIDE: &str = "LOOPCAST_INSIDE_JAVAC";
/// These runs are short.
const QUICK_START: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

pub fn temporary(cause: std::io::Error) -> Error {
    loopcast_toolchain::Error::temporary(cause).into()
}

/// The program in `LOOPCAST_JAVAC`, or `javac`.
pub struct Javac(OsString);

impl Javac {
    pub fn from_env() -> Result<Self, Error> {
        let javac = Self(std::env::var_os("LOOPCAST_JAVAC").filter(|it| !it.is_empty()).unwrap_or("javac".into()));
        if std::env::var_os(INSIDE).is_some() { Err(javac.unusable("it runs loopcast again")) } else { Ok(javac) }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0);
        command.env(INSIDE, "1");
        command
    }

    pub fn unusable(&self, why: impl ToString) -> Error {
        Error::Jdk(self.0.display().to_string(), why.to_string())
    }

    /// A run that the user did not ask for.
    fn aside(&self, arguments: &[OsString]) -> Result<Output, Error> {
        let mut command = self.command();
        command
            .env_remove("JDK_JAVAC_OPTIONS")
            .args(QUICK_START.map(|it| format!("-J{it}")))
            .args(arguments)
            .stdin(Stdio::null());
        let output = command.output().map_err(|cause| self.unusable(cause))?;
        if output.status.success() {
            Ok(output)
        } else {
            Err(self.unusable(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it failed")))
        }
    }
}

pub struct Jdk {
    javac: Javac,
    pub home: PathBuf,
}

impl Jdk {
    pub fn from_env() -> Result<Self, Error> {
        let javac = Javac::from_env()?;
        let settings = javac.aside(&["-J-XshowSettings:properties".into(), "-version".into()])?.stderr;
        let settings = String::from_utf8_lossy(&settings);
        let home = settings.lines().find_map(|line| line.trim_start().strip_prefix("java.home = "));
        Ok(Self { home: home.ok_or_else(|| javac.unusable("it does not say where its JDK is"))?.into(), javac })
    }

    /// Puts the reader's classes into a folder.
    fn unpack_reader(&self, folder: &Path) -> Result<(), Error> {
        let key = SOURCES
            .iter()
            .fold(Key::new("java reader").with_stamp_of(&self.home.join("release")), |key, it| key.with(it.1));
        let packed = Cache::from_env().get_or_make(&key, || {
            let sources = TemporaryFolder::new()?;
            SOURCES
                .iter()
                .try_for_each(|(name, text)| fs::write(sources.path().join(name), text))
                .map_err(temporary)?;
            let options =
                ["--release", "17", "-proc:none", "-d"].map(OsString::from).into_iter().chain([folder.into()]);
            self.javac.aside(&Vec::from_iter(options.chain(SOURCES.map(|it| sources.path().join(it.0).into()))))?;
            let read = |entry: std::io::Result<fs::DirEntry>| {
                entry.and_then(|it| Ok((it.file_name().display().to_string(), fs::read(it.path())?)))
            };
            let classes: Vec<_> = fs::read_dir(folder).and_then(|all| all.map(read).collect()).map_err(temporary)?;
            Ok::<_, Error>(postcard::to_stdvec(&classes).unwrap_or_default())
        })?;
        let classes: Vec<(&str, &[u8])> = postcard::from_bytes(&packed).unwrap_or_default();
        classes.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes)).map_err(temporary)
    }
}

/// An error of javac's.
#[derive(Deserialize)]
pub struct Complaint {
    /// The number of the source, if that was rewritten.
    pub unit: Option<usize>,
    /// Negative if it has none.
    pub position: i64,
    pub message: String,
    /// With the file and its line.
    pub in_full: String,
}

/// A running reader.
pub struct Reader {
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: TemporaryFolder,
    rounds: usize,
}

impl Reader {
    /// Has javac analyse what its arguments name. With errors there are no units.
    pub fn start(jdk: &Jdk, arguments: &[OsString]) -> Result<(Self, Vec<Complaint>, Vec<Unit>), Error> {
        let folder = TemporaryFolder::new()?;
        let classes = folder.path().join("classes");
        fs::create_dir(&classes).map_err(temporary)?;
        jdk.unpack_reader(&classes)?;
        let mut command = Command::new(jdk.home.join("bin/java"));
        command.args(&QUICK_START[..1]).args(arguments.iter().filter_map(|it| it.to_str()?.strip_prefix("-J")));
        command.arg("-cp").arg(classes).arg("Reader").arg(folder.path()).args(arguments).env_remove("JDK_JAVA_OPTIONS");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(folder.path().join("errors")).map_err(temporary)?);
        let mut process = command.spawn().map_err(|cause| jdk.javac.unusable(cause))?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut reader = Self { process, answers, folder, rounds: 0 };
        let (errors, units) = reader.answer()?;
        Ok((reader, errors, units))
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        // The JVM may print lines of its own, some of which start with a bracket.
        let mut lines = (&mut self.answers).lines().map_while(Result::ok);
        let Some(line) = lines.find(|line| line.starts_with("[[") || line == "[]") else {
            let printed = fs::read(self.folder.path().join("errors")).unwrap_or_default();
            return Err(Error::Reader(
                String::from_utf8_lossy(&printed).lines().last().unwrap_or("it ended without a word").into(),
            ));
        };
        let mut json = serde_json::Deserializer::from_str(&line);
        json.disable_recursion_limit();
        T::deserialize(&mut json).map_err(|cause| Error::Reader(format!("internal error: {cause}")))
    }

    /// Compiles again, with new text and a library for some units, by their numbers. Unless there are errors, it puts those in place.
    pub fn compile(&mut self, units: &[(usize, String, &[u8])]) -> Result<Vec<Complaint>, Error> {
        self.rounds += 1;
        let folder = self.folder.path().join(self.rounds.to_string());
        fs::create_dir(&folder).map_err(temporary)?;
        for (number, text, library) in units {
            fs::write(folder.join(format!("{number}.java")), text)
                .and_then(|()| fs::write(folder.join(format!("{number}.so")), library))
                .map_err(temporary)?;
        }
        // If it has ended, the missing answer says why.
        let _ = self.process.stdin.as_mut().map(|requests| writeln!(requests, "{}", self.rounds));
        self.answer()
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
