//! Tests that need a driver of Linux's, in a virtual machine that runs Debian's kernel.
//!
//! The guest sees this machine's files, read-only, so it has the C compiler and Mesa. It has no network.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::unpack;
use crate::shell::{self, Outcome, cargo, once};
use crate::suites;

const GUEST: [&str; 3] = ["qemu-system-x86", "linux-image-amd64", "busybox-static"];
const MODULES: [&str; 3] = ["virtio_pci", "9pnet_virtio", "9p"];
const MOST_SECONDS: &str = "1200";

/// The package and the name of some test programs, and a word in the names of the ignored tests that are to run.
type Tests<'a> = (&'a [(&'a str, &'a str)], &'a str);

pub struct Guest<'a> {
    pub name: &'a str,
    /// The driver, and the shell's commands that load it.
    pub module: &'a str,
    pub set_up: &'a str,
    pub tests: Tests<'a>,
    /// More arguments for QEMU.
    pub devices: Vec<String>,
}

impl Guest<'_> {
    pub fn run(&self, folder: &Path) -> Outcome {
        if std::env::consts::ARCH != "x86_64" {
            return Err("the rig runs this machine's programs in an x86-64 guest, so it needs an x86-64 host".into());
        }
        let (packages, work) = (folder.join("guest"), folder.join(self.name));
        once(&packages, |packages| unpack(packages, "amd64", &GUEST))?;
        let root = packages.join("root");
        let _ = fs::remove_dir_all(&work);
        let kernel = pack(&root, &work, self)?;
        boot(&root, &kernel, &work, &self.devices)?;
        if !work.join("results/passed").exists() {
            return Err("the tests failed in the guest".into());
        }
        Ok(())
    }
}

/// Builds the tests, and gives the commands that run them.
fn script((programs, word): Tests) -> Outcome<String> {
    let mut build = cargo();
    build.args(["test", "--profile", "checked", "--locked"]);
    build.args(programs.iter().flat_map(|(package, test)| ["--package", package, "--test", test]));
    let quoted = |path: &Path| Some(shlex::try_quote(path.to_str()?).ok()?.into_owned());
    let commands = suites::build(&mut build)?.into_iter().map(|suite| {
        let (package, program) = (quoted(&suite.package)?, quoted(&suite.program)?);
        Some(format!(
            "cd {package}\n{program} --list --ignored {word} | grep ': test$' >/dev/null\n{program} --ignored {word}\n"
        ))
    });
    let commands = commands.collect::<Option<Vec<_>>>().filter(|commands| commands.len() == programs.len());
    // The tests keep their compiled code there.
    let scratch = shell::target_folder().join("tmp").display().to_string();
    let scratch = shlex::try_quote(&scratch).map_err(|cause| cause.to_string())?;
    Ok(format!("mount -t tmpfs tmp {scratch}\n{}", commands.ok_or("cargo did not name the test programs")?.concat()))
}

/// Makes the guest's first file system, and gives the kernel that goes with it.
fn pack(root: &Path, work: &Path, guest: &Guest) -> Outcome<PathBuf> {
    let mut images = root.join("boot").read_dir().into_iter().flatten().flatten();
    let release = images.find_map(|image| Some(image.file_name().to_str()?.strip_prefix("vmlinuz-")?.to_owned()));
    let release = release.ok_or_else(|| format!("there is no kernel under {}", root.display()))?;
    let mut pack = Command::new("sh");
    pack.args(["-e", "xtask/src/rigs/pack.sh"]).args([root, work]).arg(&release).args(MODULES).arg(guest.module);
    shell::run(pack.env("SET_UP", guest.set_up).env("TESTS", script(guest.tests)?))?;
    Ok(root.join(format!("boot/vmlinuz-{release}")))
}

/// KVM is not used, since it hangs on some virtual machines that offer it.
fn boot(root: &Path, kernel: &Path, work: &Path, devices: &[String]) -> Outcome {
    let libraries = ["lib", "usr/lib"].map(|folder| root.join(folder).join("x86_64-linux-gnu"));
    let loader = libraries.iter().map(|folder| folder.join("ld-linux-x86-64.so.2")).find(|loader| loader.exists());
    let mut qemu = Command::new("timeout");
    qemu.args(["--foreground", MOST_SECONDS]).arg(loader.ok_or("QEMU's packages have no dynamic loader")?);
    qemu.arg("--library-path").arg(std::env::join_paths(&libraries).map_err(|cause| cause.to_string())?);
    qemu.arg(root.join("usr/bin/qemu-system-x86_64")).env("QEMU_MODULE_DIR", libraries[1].join("qemu"));
    qemu.args(
        "-accel tcg -cpu Nehalem -m 1536 -nodefaults -nic none -display none -serial stdio -no-reboot".split(' '),
    );
    for firmware in ["qemu", "seabios"] {
        qemu.arg("-L").arg(root.join("usr/share").join(firmware));
    }
    let results = work.join("results").display().to_string().replace(',', ",,");
    for share in ["mount_tag=host,path=/,readonly=on".into(), format!("mount_tag=results,path={results}")] {
        qemu.args(["-virtfs", &format!("local,security_model=none,multidevs=remap,{share}")]);
    }
    qemu.args(devices).arg("-kernel").arg(kernel).arg("-initrd").arg(work.join("initrd"));
    // Otherwise /dev/mem refuses what a driver has claimed.
    shell::run(
        qemu.args(["-append", "console=ttyS0 quiet panic=-1 mitigations=off iomem=relaxed"]).stdin(Stdio::null()),
    )
}
