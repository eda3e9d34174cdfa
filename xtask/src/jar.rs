//! Packing the jar, and building a Maven project with it. The tests of Java do so with this too.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{self, Outcome};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Puts the jar, with the library that cargo has built, into a Maven repository. `sources` is `bindings/java/java`.
pub fn pack(sources: &Path, library: &Path, repository: &Path) -> Outcome<PathBuf> {
    let folder = repository.join("loopcast/loopcast").join(VERSION);
    let (classes, jar) = (folder.join("classes"), folder.join(format!("loopcast-{VERSION}.jar")));
    let mut javac = Command::new("javac");
    javac.args(["--release", "17", "-Xlint:all", "-Werror", "-sourcepath"]).arg(sources).arg("-d").arg(&classes);
    shell::run(javac.arg(sources.join("loopcast/Device.java")))?;
    // As Java's `os.arch` has it.
    let architecture = std::env::consts::ARCH.replace("x86_64", "amd64");
    let placed = classes.join(format!("loopcast/internal/libloopcast-{architecture}.so"));
    shell::run(Command::new("strip").arg("-o").arg(placed).arg(library))?;
    shell::run(Command::new("jar").arg("--create").arg("--file").arg(&jar).arg("-C").arg(&classes).arg("."))?;
    let names = format!("<groupId>loopcast</groupId><artifactId>loopcast</artifactId><version>{VERSION}</version>");
    let pom = format!("<project><modelVersion>4.0.0</modelVersion>{names}</project>\n");
    let finished = std::fs::write(jar.with_extension("pom"), pom).and_then(|()| std::fs::remove_dir_all(classes));
    finished.map(|()| jar).map_err(|cause| format!("cannot write in {}: {cause}", folder.display()))
}

/// The command that builds a project's jar, with no plug-ins but Debian's, which are linked into the repository.
pub fn offline_maven(project: &Path, repository: &Path) -> Outcome<Command> {
    shell::run(Command::new("cp").args(["-rs", "/usr/share/maven-repo/."]).arg(repository))?;
    let mut maven = Command::new("mvn");
    maven.args(["--offline", "--quiet", "--batch-mode", "compile", "jar:jar", "--file"]).arg(project);
    maven.arg(format!("-Dmaven.repo.local={}", repository.display()));
    Ok(maven)
}
