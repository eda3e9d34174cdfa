//! `loopcast devices`, and the choice among them.

use anyhow::{Result, ensure};
use serde_json::json;

/// The one device so far.
pub const CPU: &str = "cpu";

pub fn list(as_json: bool) -> Result<()> {
    let loopcast_compiler::Processor { name, threads, vectors } = loopcast_compiler::processor();
    crate::print(if as_json {
        let cpu = json!({"id": CPU, "name": name, "software": false, "threads": threads, "vectors": vectors});
        format!("{}\n", json!({"devices": [cpu]}))
    } else {
        let plural = if threads == 1 { "" } else { "s" };
        format!("{CPU}  {name}, {threads} thread{plural}, {}\n", vectors.unwrap_or("no C compiler"))
    })
}

/// Fails unless every device that `--on` or `LOOPCAST_ON` names is present.
pub fn ensure_present(flag: Option<&str>) -> Result<()> {
    let variable = std::env::var("LOOPCAST_ON").ok().filter(|names| !names.is_empty());
    let (names, origin) = flag.map_or((variable.as_deref().unwrap_or("auto"), "LOOPCAST_ON"), |names| (names, "--on"));
    for name in names.split(',').map(str::trim) {
        let present = matches!(name, "auto" | CPU | "cpu:0");
        ensure!(
            present,
            "{origin} names the device `{name}`, which is absent; use cpu or auto (see `loopcast devices`)"
        );
    }
    Ok(())
}
