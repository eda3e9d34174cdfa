//! The tests that need an accelerator on a bus. The Verilog block runs on this machine, and its file is a PCI device of the guest's.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use super::guest::Guest;
use crate::packages;
use crate::shell::{self, Outcome};

/// Those are the PCI ids of QEMU's device. This driver offers its third BAR as a second map; the generic one leaves out 64-bit BARs.
const BIND: &str = "modprobe uio_cif && echo 1af4 1110 >/host/sys/bus/pci/drivers/hilscher/new_id";

pub fn run(folder: &Path) -> Outcome {
    packages::ensure(&[("verilator", "verilator"), ("make", "make"), ("g++", "g++")])?;
    let block = folder.join("block");
    let _ = std::fs::remove_dir_all(&block);
    shell::run(Command::new("mkdir").arg("-p").arg(folder))?;
    shell::run(Command::new("cp").args(["-R", "examples/accelerator"]).arg(&block))?;
    shell::run(Command::new("make").arg("-sC").arg(&block))?;
    let (file, cannot) = (block.join("device"), |cause| format!("cannot run the simulator: {cause}"));
    let mut simulator =
        Command::new(block.join("build/simulate")).arg(&file).stdout(Stdio::piped()).spawn().map_err(cannot)?;
    // It says one line when the file is ready.
    simulator.stdout.take().and_then(|out| BufReader::new(out).lines().next());

    let path = file.display().to_string().replace(',', ",,");
    let memory = format!("memory-backend-file,id=block,share=on,size=2M,mem-path={path}");
    let devices = ["-object", &memory, "-device", "ivshmem-plain,memdev=block"].map(String::from).into();
    let tests = (&[("loopcast-cli", "program")][..], "on_a_bus");
    let passed = Guest { name: "accelerator", module: "uio_cif", set_up: BIND, tests, devices }.run(folder);
    simulator.kill().and_then(|()| simulator.wait()).map_err(cannot).and(passed)?;
    eprintln!("The Verilog block passed through UIO and /dev/mem, on an emulator.");
    Ok(())
}
