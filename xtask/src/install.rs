//! `cargo xtask install`: the program, its libraries, headers and manual, under a prefix.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use crate::prefix::{copy, install_library, replace};
use crate::shell::{self, Outcome, cargo};

/// Names the OpenCL platform to a loader.
const VENDOR_FILE: &str = "etc/OpenCL/vendors/loopcast.icd";

/// What cargo is asked for.
pub const PACKAGES: [&str; 3] = ["--package=loopcast-cli", "--package=loopcast-c", "--package=loopcast-opencl"];
/// What it makes, and the place of each under a prefix.
pub const BINARIES: [(&str, &str); 4] = [
    ("loopcast", "bin/loopcast"),
    ("loopcast-javac", "bin/loopcast-javac"),
    ("libloopcast_opencl.so", "lib/libloopcast_opencl.so"),
    ("libloopcast_c.so", "lib/libloopcast.so"),
];

/// What `loopcast` prints with these arguments, and its place.
const PRINTED: [(&[&str], &str); 4] = [
    (&["man"], "share/man/man1/loopcast.1"),
    (&["completions", "bash"], "share/bash-completion/completions/loopcast"),
    (&["completions", "zsh"], "share/zsh/site-functions/_loopcast"),
    (&["completions", "fish"], "share/fish/vendor_completions.d/loopcast.fish"),
];
const MANUAL: [&str; 5] = ["README.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples"];

pub fn run(prefix: &Path, with_mpi: bool) -> Outcome {
    let built = build(with_mpi)?;
    let home = path::absolute(prefix).map_err(|cause| format!("cannot find {}: {cause}", prefix.display()))?;
    copy_all(&built, &home, Some(&home))?;
    copy_manual(&built.join("loopcast"), &home)?;
    eprintln!(
        "Programs built with `loopcast cc` find the library once `ldconfig` or LD_LIBRARY_PATH covers {}.",
        prefix.join("lib").display()
    );
    eprintln!(
        "OpenCL programs see loopcast once {} is copied to /etc/OpenCL/vendors.",
        prefix.join(VENDOR_FILE).display()
    );
    Ok(())
}

/// Builds for release, and gives the folder.
pub fn build(with_mpi: bool) -> Outcome<PathBuf> {
    shell::run(
        cargo().args(["build", "--release", "--locked"]).args(PACKAGES).args(with_mpi.then_some("--features=mpi")),
    )?;
    Ok(shell::target_folder().join("release"))
}

/// `home` is as for [`install_library`].
pub fn copy_all(built: &Path, prefix: &Path, home: Option<&Path>) -> Outcome {
    let [others @ .., (library, _)] = BINARIES;
    others.iter().try_for_each(|(name, place)| copy(&built.join(name), &prefix.join(place)))?;
    // The loader searches for a bare name.
    let platform = home.map_or(PathBuf::new(), |home| home.join("lib")).join("libloopcast_opencl.so");
    let line = [platform.as_os_str().as_encoded_bytes(), b"\n"].concat();
    replace(&prefix.join(VENDOR_FILE), |partial| fs::write(partial, line))?;
    install_library(&built.join(library), prefix, home)
}

/// The docs and examples, and the man page and completions that a `loopcast` for this machine prints.
pub fn copy_manual(program: &Path, prefix: &Path) -> Outcome {
    for (arguments, place) in PRINTED {
        let text = shell::output(Command::new(program).args(arguments))?;
        replace(&prefix.join(place), |partial| fs::write(partial, text))?;
    }
    let folder = prefix.join("share/doc/loopcast");
    fs::create_dir_all(&folder).map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    shell::run(Command::new("cp").arg("-R").args(MANUAL).arg(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_replaced_and_not_written_over() {
        let (built, prefix) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let install = |version: &str| {
            ["loopcast", "loopcast-javac", "libloopcast_c.so", "libloopcast_opencl.so"]
                .iter()
                .for_each(|name| fs::write(built.path().join(name), version).unwrap());
            copy_all(built.path(), prefix.path(), Some(prefix.path())).unwrap();
        };
        install("old");
        let in_use = fs::File::open(prefix.path().join("lib/libloopcast.so")).unwrap();
        install("new");
        assert_eq!(std::io::read_to_string(in_use).unwrap(), "old");
        for place in [
            "bin/loopcast",
            "bin/loopcast-javac",
            "lib/libloopcast.so",
            fs::read_to_string(prefix.path().join(VENDOR_FILE)).unwrap().trim_end(),
        ] {
            assert_eq!(fs::read_to_string(prefix.path().join(place)).unwrap(), "new");
        }
        let error = copy_all(built.path(), &prefix.path().join("bin/loopcast"), None).unwrap_err();
        assert!(error.starts_with("cannot install") && error.contains("bin/loopcast/bin/loopcast"), "{error}");
    }
}
