//! `loopcast devices`.

use anyhow::Result;
use bytesize::ByteSize;
use loopcast::{DeviceInfo, Devices, Runtime};
use loopcast_compiler::{Processor, processor};
use serde_json::json;

pub fn list(as_json: bool) -> Result<()> {
    let (devices, cpu) = (Runtime::new()?.devices(), processor());
    crate::print(if as_json { format!("{}\n", to_json(&devices, &cpu)) } else { to_text(&devices, &cpu) })
}

fn to_json(devices: &Devices, cpu: &Processor) -> serde_json::Value {
    let present =
        |DeviceInfo { id, name, software, memory_bytes, doubles, kernels, .. }: &DeviceInfo| match memory_bytes {
            None => {
                json!({"id": id, "name": name, "software": software, "threads": cpu.threads, "vectors": cpu.vectors})
            }
            Some(bytes) if !kernels.is_empty() => {
                json!({"id": id, "name": name, "software": software, "memory_bytes": bytes, "kernels": kernels})
            }
            Some(bytes) => {
                json!({"id": id, "name": name, "software": software, "memory_bytes": bytes, "doubles": doubles})
            }
        };
    let missing = devices.missing.iter().map(|missing| json!({"kind": missing.kind, "reason": missing.reason}));
    json!({"devices": Vec::from_iter(devices.present.iter().map(present)), "missing": Vec::from_iter(missing)})
}

fn to_text(devices: &Devices, cpu: &Processor) -> String {
    let describe = |DeviceInfo { name, software, memory_bytes, doubles, kernels, .. }: &DeviceInfo| match memory_bytes {
        None => {
            let plural = if cpu.threads == 1 { "" } else { "s" };
            format!("{name}, {} thread{plural}, {}", cpu.threads, cpu.vectors.unwrap_or("no C compiler"))
        }
        Some(bytes) if !kernels.is_empty() => {
            format!(
                "{name}, {}{}, with {}",
                ByteSize(*bytes),
                if *software { ", in software" } else { "" },
                kernels.join(", ")
            )
        }
        Some(bytes) => {
            let doubles = if *doubles { "" } else { ", no doubles" };
            let software = if *software { ", in software (auto leaves it out)" } else { "" };
            format!("{name}, {}{doubles}{software}", ByteSize(*bytes))
        }
    };
    let present = devices.present.iter().map(|device| (&device.id, describe(device)));
    let missing = devices.missing.iter().map(|missing| (&missing.kind, format!("none: {}", missing.reason)));
    let lines: Vec<_> = present.chain(missing).collect();
    let width = lines.iter().map(|(id, _)| id.len()).max().unwrap_or(0);
    lines.iter().map(|(id, text)| format!("{id:width$}  {text}\n")).collect()
}
