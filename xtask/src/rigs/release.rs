//! Each way to install loopcast, tried outside the checkout.

use std::path::Path;
use std::process::Command;

use super::arm::try_library;
use crate::boards::{self, BOARDS};
use crate::package::{VERSION, archives, deb};
use crate::packages;
use crate::shell::{self, Outcome, cargo};

fn folder() -> Outcome<tempfile::TempDir> {
    tempfile::tempdir().map_err(|cause| format!("cannot make a folder: {cause}"))
}

/// Has an installed `loopcast` blur a picture, and build a program whose loop is then launched.
pub fn does_the_main_job(program: &Path) -> Outcome {
    let folder = folder()?;
    shell::run(
        Command::new("cp").args(["examples/blur.c", "examples/picture.png", "tests/cases/orbit.c"]).arg(folder.path()),
    )?;
    let script = r#""$0" run blur.c in=picture.png -o out=soft.png --check && test -s soft.png &&
        "$0" cc -O2 orbit.c -o orbit -lm && LOOPCAST_LOG=info ./orbit 67 2>&1 | grep -c 'iterations on cpu'"#;
    let mut job = Command::new("sh");
    job.args(["-c", script]).arg(program).env_clear().env("PATH", "/usr/bin:/bin").env("HOME", folder.path());
    shell::output(job.current_dir(folder.path())).map(|printed| eprint!("{printed}"))
}

pub fn of_deb() -> Outcome {
    let (package, root) = (deb::build()?, folder()?);
    shell::run(Command::new("dpkg").arg("--dry-run").arg("--install").arg(&package))?;
    shell::run(Command::new("dpkg-deb").arg("--extract").arg(package).arg(root.path()))?;
    does_the_main_job(&root.path().join("usr/bin/loopcast"))
}

/// This takes the last commit, not the files as they are.
pub fn of_cargo() -> Outcome {
    let (root, url) = (folder()?, format!("file://{}", shell::root().display()));
    let mut install = cargo();
    install.args(["install", "--locked", "--git", &url, "loopcast-cli", "--root"]).arg(root.path());
    shell::output(install.env_remove("CARGO_TARGET_DIR").env_remove("LOOPCAST_VECTORS").current_dir(root.path()))?;
    does_the_main_job(&root.path().join("bin/loopcast"))
}

pub fn of_archives() -> Outcome {
    packages::ensure(boards::PACKAGES)?;
    for (board, archive) in BOARDS.iter().zip(archives::build()?) {
        let place = folder()?;
        shell::run(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(place.path()))?;
        let prefix = place.path().join(format!("loopcast-{VERSION}-{}", board.architecture));
        try_library(board, &prefix)?;

        std::fs::write(place.path().join("a.csv"), "1,2\n3,4\n").map_err(|cause| cause.to_string())?;
        let mut job = board.emulate(&board.bare_root());
        job.arg(prefix.join("bin/loopcast")).args(["run", "matmul_i32", "a=a.csv", "b=a.csv", "-o", "out=b.csv"]);
        shell::output(job.current_dir(place.path()))?;
        let product = std::fs::read_to_string(place.path().join("b.csv")).unwrap_or_default();
        if Vec::from_iter(product.lines()) != ["7,10", "15,22"] {
            return Err(format!("on {} the product is:\n{product}", board.architecture));
        }
    }
    eprintln!("Both archives passed, on an emulator.");
    Ok(())
}
