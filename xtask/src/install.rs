//! `cargo xtask install`: the program, its library and the headers, under a prefix.

use std::path::Path;

use crate::prefix::{copy, install_library};
use crate::shell::{self, Outcome, cargo};

pub fn run(prefix: &Path) -> Outcome {
    shell::run(cargo().args(["build", "--release", "--locked", "-p", "loopcast-cli", "-p", "loopcast-c"]))?;
    copy_all(&shell::target_folder().join("release"), prefix)?;
    eprintln!(
        "Programs built with `loopcast cc` find the library once `ldconfig` or LD_LIBRARY_PATH covers {}.",
        prefix.join("lib").display()
    );
    Ok(())
}

fn copy_all(built: &Path, prefix: &Path) -> Outcome {
    copy(&built.join("loopcast"), &prefix.join("bin/loopcast"))?;
    install_library(&built.join("libloopcast_c.so"), prefix)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn files_are_replaced_and_not_written_over() {
        let (built, prefix) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let install = |version: &str| {
            ["loopcast", "libloopcast_c.so"]
                .iter()
                .for_each(|name| fs::write(built.path().join(name), version).unwrap());
            copy_all(built.path(), prefix.path()).unwrap();
        };
        install("old");
        let in_use = fs::File::open(prefix.path().join("lib/libloopcast.so")).unwrap();
        install("new");
        assert_eq!(std::io::read_to_string(in_use).unwrap(), "old");
        for place in ["bin/loopcast", "lib/libloopcast.so"] {
            assert_eq!(fs::read_to_string(prefix.path().join(place)).unwrap(), "new");
        }
        let error = copy_all(built.path(), &prefix.path().join("bin/loopcast")).unwrap_err();
        assert!(error.starts_with("cannot install") && error.contains("bin/loopcast/bin/loopcast"), "{error}");
    }
}
