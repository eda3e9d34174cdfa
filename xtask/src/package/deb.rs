//! The Debian package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{VERSION, fresh_folder, glibc_needed};
use crate::install;
use crate::prefix::replace;
use crate::shell::{self, Outcome};

pub fn build() -> Outcome<PathBuf> {
    let (built, folder) = (install::build(false)?, fresh_folder("deb")?);
    let (root, prefix) = (folder.join("root"), folder.join("root/usr"));
    install::copy_all(&built, &prefix, Some(Path::new("/usr")))?;
    install::copy_manual(&built.join("loopcast"), &prefix)?;
    // Whether every OpenCL program sees one more platform is for the user to decide.
    let vendors = prefix.join("share/loopcast");
    fs::rename(prefix.join("etc"), &vendors).map_err(|cause| format!("cannot make {}: {cause}", vendors.display()))?;
    shell::run(Command::new("strip").args(install::BINARIES.map(|(_, place)| prefix.join(place))))?;

    let architecture = shell::output(Command::new("dpkg").arg("--print-architecture"))?.trim().to_owned();
    let control = format!(
        "Package: loopcast\nVersion: {VERSION}\nArchitecture: {architecture}\nMaintainer: The loopcast developers\n\
         Section: devel\nPriority: optional\nDepends: libc6 (>= 2.{}), libgcc-s1, gcc | c-compiler, libc6-dev\n\
         Suggests: default-jdk-headless, libegl1, libgles2, ocl-icd-libopencl1\n\
         Description: runs plain sequential loops on vector lanes, cores and GPUs\n \
         loopcast finds what is parallel in loops of C, Java or Rust, and gives the\n sequential program's answer.\n",
        glibc_needed(&prefix)?
    );
    replace(&root.join("DEBIAN/control"), |partial| fs::write(partial, control))?;
    replace(&root.join("DEBIAN/triggers"), |partial| fs::write(partial, "activate-noawait ldconfig\n"))?;
    shell::run(Command::new("chmod").args(["-R", "go=u,go-w"]).arg(&root))?;
    let package = folder.join(format!("loopcast_{VERSION}_{architecture}.deb"));
    shell::run(Command::new("dpkg-deb").args(["--root-owner-group", "-Zgzip", "--build"]).arg(&root).arg(&package))?;
    fs::remove_dir_all(&root).map_err(|cause| format!("cannot remove {}: {cause}", root.display()))?;
    Ok(package)
}
