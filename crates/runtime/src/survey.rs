//! Which devices `auto` considers besides the CPU. Finding out loads every driver, so it is put off, and then cached.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Once, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::device::{Calibration, Device};
use crate::{Cache, Key};

/// Launches must add up to this before a survey is worth its time.
const PATIENCE_NANOSECONDS: u64 = 300_000_000;
/// A device must be this much faster to be chosen over an earlier one, which may be the same card.
const CLEARLY_FASTER: f64 = 1.25;

/// What changes when a device or a driver comes or goes.
const SIGNS: [&str; 6] =
    ["/dev/nvidiactl", "/dev/dri", "/dev/kfd", "/dev/dxg", "/etc/OpenCL/vendors", "/etc/ld.so.cache"];
const VARIABLE_PREFIXES: [&str; 5] = ["CUDA_", "OCL_", "OPENCL_", "LD_", "LOOPCAST_NVRTC"];

/// The fastest device that is not emulated. Later releases read what this one has stored, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct Best {
    pub id: String,
    pub calibration: Calibration,
    /// The others of its kind, which may share its launches. One of another kind may be the same card.
    #[serde(default)]
    pub fellows: Vec<String>,
}

pub struct Survey {
    key: OnceLock<Key>,
    cache_was_read: Once,
    best: OnceLock<Option<Best>>,
    waited_nanoseconds: AtomicU64,
}

impl Default for Survey {
    fn default() -> Self {
        Self { key: OnceLock::new(), cache_was_read: Once::new(), best: OnceLock::new(), waited_nanoseconds: 0.into() }
    }
}

fn key_of_this_machine() -> Key {
    let key = Key::new("survey");
    let key = SIGNS.iter().fold(key, |key, sign| key.with_stamp_of(Path::new(sign)));
    let matters = |name: &str| VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let mut variables: Vec<_> = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(matters)).collect();
    variables.sort();
    key.with(format!("{variables:?}"))
}

impl Survey {
    /// Says that the devices are not this machine's own.
    pub fn is_of(&self, key: Key) {
        self.key.get_or_init(|| key);
    }

    pub fn assume(&self, best: Best) {
        self.best.get_or_init(|| Some(best));
    }

    /// Its result, if it has been made, in this process or an earlier one.
    pub fn known(&self, cache: &Cache) -> Option<&Option<Best>> {
        self.cache_was_read.call_once(|| {
            let stored = cache.get(self.key.get_or_init(key_of_this_machine));
            if let Some(best) = stored.and_then(|json| serde_json::from_slice(&json).ok()) {
                self.best.get_or_init(|| best);
            }
        });
        self.best.get()
    }

    /// Its result, unless launches of so many more seconds are still too few to make it. `kinds` loads each driver in turn.
    pub fn best_after<'a>(
        &self,
        seconds: f64,
        cache: &Cache,
        kinds: impl Iterator<Item = impl Iterator<Item = &'a Arc<Device>>>,
    ) -> Option<&Best> {
        if self.known(cache).is_none() {
            let more = ((seconds * 1e9) as u64).min(PATIENCE_NANOSECONDS);
            if self.waited_nanoseconds.fetch_add(more, Ordering::Relaxed) + more < PATIENCE_NANOSECONDS {
                return None;
            }
        }
        self.best.get_or_init(|| self.make(cache, kinds.flatten())).as_ref()
    }

    fn make<'a>(&self, cache: &Cache, devices: impl Iterator<Item = &'a Arc<Device>>) -> Option<Best> {
        let (mut best, mut is_complete, mut opened): (Option<Best>, _, _) = (None, true, Instant::now());
        let mut working = Vec::new();
        for device in devices.filter(|device| !device.description().software) {
            let to_beat = best.as_ref().map_or(0.0, |best| best.calibration.cycles_per_second * CLEARLY_FASTER);
            match Calibration::measure(device, opened).inspect(|_| working.push(device.id.clone())) {
                Ok(calibration) if calibration.cycles_per_second > to_beat => {
                    best = Some(Best { id: device.id.clone(), calibration, fellows: Vec::new() });
                }
                Ok(_) => {}
                // It may only be busy.
                Err(_) => is_complete = false,
            }
            opened = Instant::now();
        }
        if let Some(Best { id, fellows, .. }) = &mut best {
            *fellows = working
                .into_iter()
                .filter(|other| other != id && other.split(':').next() == id.split(':').next())
                .collect();
        }
        if is_complete && let Ok(json) = serde_json::to_vec(&best) {
            cache.put(self.key.get_or_init(key_of_this_machine), &json);
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_releases_figures_are_read() {
        let stored = r#"{"id":"cuda:0","calibration":{"opening_seconds":0.25,"build_seconds":0.5,"latency_seconds":1e-5,
            "transfer_bytes_per_second":2e10,"memory_bytes_per_second":1e12,"cycles_per_second":4e12,"busy_items":32768.0},
            "fellows":["cuda:1"]}"#;
        let Best { id, calibration, fellows } = serde_json::from_str::<Option<Best>>(stored).unwrap().unwrap();
        assert_eq!((&*id, &fellows[..]), ("cuda:0", &["cuda:1".to_owned()][..]));
        let Calibration { opening_seconds, build_seconds, latency_seconds, cycles_per_second, busy_items, .. } =
            calibration;
        assert_eq!([opening_seconds, build_seconds, latency_seconds], [0.25, 0.5, 1e-5]);
        assert_eq!([calibration.transfer_bytes_per_second, calibration.memory_bytes_per_second], [2e10, 1e12]);
        assert_eq!([cycles_per_second, busy_items], [4e12, 32768.0]);
    }
}
