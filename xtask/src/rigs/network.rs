//! The case files on ranks that have only TCP between them. Each is in a network namespace, behind a bridge that leads nowhere else.

use std::process::Command;

use crate::packages;
use crate::shell::{self, Outcome, cargo};

pub fn run() -> Outcome {
    packages::ensure(&[packages::MPI, &[("iproute2", "ip")]].concat())?;
    shell::run(cargo().args([
        "build",
        "--locked",
        "--profile=checked",
        "--features=mpi",
        "-p",
        "loopcast-tests",
        "--bin=cases-among",
    ]))?;
    let mut script = Command::new("unshare");
    script.args(["--map-root-user", "--net", "--mount", "sh", "-e", "xtask/src/rigs/network.sh"]);
    shell::run(
        script
            .arg(shell::target_folder().join("checked/cases-among"))
            .env("LOOPCAST_CACHE", shell::target_folder().join("loopcast-cache")),
    )?;
    eprintln!("The cases passed on 2, 3 and 4 ranks, over TCP between network namespaces.");
    Ok(())
}
