//! `cargo xtask install`: the program, its libraries and the headers, under a prefix.

use std::fs;
use std::path::{self, Path, PathBuf};

use crate::prefix::{copy, install_library, replace};
use crate::shell::{self, Outcome, cargo};

/// Names the OpenCL platform to a loader.
const VENDOR_FILE: &str = "etc/OpenCL/vendors/loopcast.icd";

pub fn run(prefix: &Path, with_mpi: bool) -> Outcome {
    let packages = ["-p", "loopcast-cli", "-p", "loopcast-c", "-p", "loopcast-opencl"];
    shell::run(
        cargo().args(["build", "--release", "--locked"]).args(packages).args(with_mpi.then_some("--features=mpi")),
    )?;
    copy_all(&shell::target_folder().join("release"), prefix)?;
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

fn copy_all(built: &Path, prefix: &Path) -> Outcome {
    ["loopcast", "loopcast-javac"]
        .iter()
        .try_for_each(|name| copy(&built.join(name), &prefix.join("bin").join(name)))?;
    install_platform(&built.join("libloopcast_opencl.so"), prefix)?;
    install_library(&built.join("libloopcast_c.so"), prefix)
}

fn install_platform(library: &Path, prefix: &Path) -> Outcome {
    let placed = prefix.join("lib/libloopcast_opencl.so");
    copy(library, &placed)?;
    let line = |path: PathBuf| [path.as_os_str().as_encoded_bytes(), b"\n"].concat();
    replace(&prefix.join(VENDOR_FILE), |partial| fs::write(partial, line(path::absolute(placed)?)))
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
            copy_all(built.path(), prefix.path()).unwrap();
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
        let error = copy_all(built.path(), &prefix.path().join("bin/loopcast")).unwrap_err();
        assert!(error.starts_with("cannot install") && error.contains("bin/loopcast/bin/loopcast"), "{error}");
    }
}
