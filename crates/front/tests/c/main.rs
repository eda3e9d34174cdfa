//! Tests of the C front end. They need gcc and clang.

mod checks;
mod limits;
mod nests;
mod programs;
mod signatures;

use std::path::{Path, PathBuf};
use std::process::Command;

use loopcast_front::Definition;
use loopcast_front::c::{Outlined, Target, Unit};
use loopcast_front::{Checks, Refusal};
use loopcast_ir::{Function, validate};
use tempfile::TempDir;

/// The standard output of a command that must succeed.
fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn preprocess(compiler: &str, flags: &[&str], path: &Path) -> Unit {
    let macros = output(Command::new(compiler).args(flags).args(["-dM", "-E", "-xc", "/dev/null"]));
    let text = output(Command::new(compiler).args(flags).arg("-E").arg(path));
    Unit::new(text, &Target::from_macros(&String::from_utf8_lossy(&macros)))
}

/// A C file that lasts as long as a test needs it.
struct Source {
    folder: TempDir,
    path: PathBuf,
    unit: Unit,
}

impl Source {
    fn new(text: impl AsRef<[u8]>) -> Self {
        Self::with("gcc", &[], text)
    }

    fn with(compiler: &str, flags: &[&str], text: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a \"quoted\" näme.c");
        std::fs::write(&path, text).unwrap();
        Self { unit: preprocess(compiler, flags, &path), folder, path }
    }

    fn last(&self) -> Definition {
        self.unit.definitions().pop().unwrap()
    }

    /// The last function, whole.
    fn whole(&self, checks: Checks) -> Result<Function, Refusal> {
        self.unit.whole(&self.last(), checks).inspect(|function| validate(function).unwrap())
    }

    /// The last function, outlined.
    fn outlined(&self, checks: Checks) -> Outlined {
        let outlined = self.unit.outline("nest", checks).pop().unwrap();
        outlined.nests.iter().for_each(|nest| validate(&nest.function).unwrap());
        outlined
    }
}
