//! Running other programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The result of a chore, or a message for its user.
pub type Outcome<T = ()> = Result<T, String>;

/// The top folder of the project.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the project")
}

/// Where cargo builds.
pub fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The cargo that started this program.
pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Whether a program is on the path.
pub fn has_program(name: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(name).is_file())
}

/// Shows a command and runs it in the top folder. Its failure is an error.
pub fn run(command: &mut Command) -> Outcome {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words: Vec<_> = [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    let line = words.join(" ");
    eprintln!("$ {line}");
    match command.current_dir(root()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{line}` failed ({status})")),
        Err(cause) => Err(format!("cannot run `{line}`: {cause}")),
    }
}

/// Runs a command where it stands, and gives its standard output. Its failure is an error.
pub fn output(command: &mut Command) -> Outcome<String> {
    match command.stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => Err(format!("{command:?} failed ({})", output.status)),
        Err(cause) => Err(format!("cannot run {command:?}: {cause}")),
    }
}

/// Fills a folder, unless an earlier run has.
pub fn once(folder: &Path, fill: impl FnOnce(&Path) -> Outcome) -> Outcome {
    let stamp = folder.join("complete");
    if !stamp.exists() {
        let _ = fs::remove_dir_all(folder);
        fill(folder)?;
        fs::write(&stamp, "").map_err(|cause| format!("cannot write {}: {cause}", stamp.display()))?;
    }
    Ok(())
}
