//! The tests that need a real V4L2 driver, with the kernel's `vivid`.

use std::path::Path;

use super::guest::Guest;
use crate::shell::Outcome;

/// Three cameras: a plain one, one that has no USERPTR, and one with the multi-planar interface. Then an output.
const CAMERAS: &str = "modprobe vivid n_devs=4 node_types=1,1,1,0x100 allocators=0,1,0,0 multiplanar=1,1,2,1";

pub fn run(folder: &Path) -> Outcome {
    let tests = (&[("loopcast-cli", "program"), ("loopcast-c", "installed")][..], "vivid");
    Guest { name: "camera", module: "vivid", set_up: CAMERAS, tests, devices: Vec::new() }.run(folder)?;
    eprintln!("V4L2 passed, with the vivid driver on an emulator.");
    Ok(())
}
