//! `cargo xtask install`: the program and its library, under a prefix.

use std::fs;
use std::path::Path;

use crate::shell::{self, Outcome, cargo};

/// Each file as cargo names it, and its place under the prefix.
const FILES: &[(&str, &str)] = &[("loopcast", "bin/loopcast"), ("libloopcast_c.so", "lib/libloopcast.so")];

pub fn run(prefix: &Path) -> Outcome {
    shell::run(cargo().args(["build", "--release", "--locked", "-p", "loopcast-cli", "-p", "loopcast-c"]))?;
    copy_all(&shell::target_folder().join("release"), prefix)?;
    eprintln!(
        "Built programs find the library once `ldconfig` or LD_LIBRARY_PATH covers {}.",
        prefix.join("lib").display()
    );
    Ok(())
}

fn copy_all(built: &Path, prefix: &Path) -> Outcome {
    for (name, place) in FILES {
        let place = prefix.join(place);
        replace(&built.join(name), &place).map_err(|cause| format!("cannot install {}: {cause}", place.display()))?;
        eprintln!("Installed {}", place.display());
    }
    Ok(())
}

/// To write over a file in place would crash the programs that have it mapped.
fn replace(from: &Path, to: &Path) -> std::io::Result<()> {
    let partial = to.with_added_extension("partial");
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, &partial).and_then(|_| fs::rename(&partial, to)).inspect_err(|_| drop(fs::remove_file(&partial)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_replaced_and_not_written_over() {
        let (built, prefix) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let install = |version: &str| {
            FILES.iter().for_each(|(name, _)| fs::write(built.path().join(name), version).unwrap());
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
