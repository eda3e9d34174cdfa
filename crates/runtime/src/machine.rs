//! The devices of this machine, found when they are first wanted.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use loopcast_drivers::{Driver, Kind};

use crate::device::{Calibration, Device};
use crate::settings::{Options, Settings, variable};
use crate::tasks::Queue;
use crate::{Cache, Key};

/// The CPU's id.
pub const CPU: &str = "cpu";
/// Until launches have taken this long, `auto` does not pay for loading drivers to see what there is.
const SURVEY_AFTER_SECONDS: f64 = 0.3;
/// Another kind of driver must be this much faster to be chosen over an earlier one, which may be the same card.
const CLEARLY_FASTER: f64 = 1.25;

type Found = Result<Vec<Arc<Device>>, String>;

/// The devices, and what all work on them shares.
pub struct Machine {
    pub(crate) settings: Arc<Settings>,
    kinds: [OnceLock<Found>; Kind::ALL.len()],
    /// For tasks on the CPU or on `auto`.
    queue: Queue,
    /// The device that `auto` considers, once that is known.
    best: OnceLock<Option<(String, Calibration)>>,
    survey_key: OnceLock<Key>,
    unsurveyed_microseconds: AtomicU64,
    pub(crate) threads: usize,
}

/// Where launches should run.
#[derive(Clone)]
pub struct Target {
    pub(crate) machine: Arc<Machine>,
    pub(crate) choice: Choice,
}

#[derive(Clone)]
pub(crate) enum Choice {
    Cpu,
    Named(Arc<Device>),
    Auto,
}

impl Machine {
    /// Loads no driver yet.
    pub fn new(options: Options, cache: Cache) -> Arc<Self> {
        let threads = variable("LOOPCAST_THREADS").and_then(|count| count.parse().ok()).filter(|&count| count > 0);
        Arc::new(Self {
            settings: Settings::new(options, cache).into(),
            kinds: Default::default(),
            queue: Queue::new(CPU),
            best: OnceLock::new(),
            survey_key: OnceLock::new(),
            unsurveyed_microseconds: AtomicU64::new(0),
            threads: threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
        })
    }

    /// A machine whose only devices are these, which are called `opencl`.
    pub fn with_drivers(options: Options, cache: Cache, drivers: Vec<Arc<dyn Driver>>) -> Arc<Self> {
        let machine = Self::new(options, cache);
        let names: Vec<_> = drivers.iter().map(|driver| format!("{:?}", driver.description())).collect();
        machine.survey_key.get_or_init(|| Key::new("survey of given drivers").with_flags(&names));
        for (kind, found) in Kind::ALL.into_iter().zip(&machine.kinds) {
            let given = Some(drivers.clone()).filter(|drivers| kind == Kind::OpenCl && !drivers.is_empty());
            found.get_or_init(|| given.map(|drivers| machine.number(kind, drivers)).ok_or("none was given".into()));
        }
        machine
    }

    fn number(&self, kind: Kind, drivers: Vec<Arc<dyn Driver>>) -> Vec<Arc<Device>> {
        let device = |(number, driver)| Device::new(format!("{}:{number}", kind.name()), driver, self.settings.clone());
        drivers.into_iter().enumerate().map(device).map(Arc::new).collect()
    }

    fn found(&self, place: usize) -> &Found {
        let kind = Kind::ALL[place];
        self.kinds[place].get_or_init(|| kind.discover().map(|drivers| self.number(kind, drivers)))
    }

    /// Each kind, with its devices, or else why there are none and what to install.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, &Found)> {
        Kind::ALL.into_iter().enumerate().map(|(place, kind)| (kind.name(), self.found(place)))
    }

    /// The device of an id, or why there is none. A bare kind is its first device.
    pub(crate) fn device(&self, id: &str) -> Result<&Arc<Device>, String> {
        let (name, number) = id.split_once(':').unwrap_or((id, "0"));
        let place = Kind::ALL.iter().position(|kind| kind.name() == name);
        let (Some(place), Ok(number)) = (place, number.parse::<usize>()) else {
            return Err("use cpu, cuda, opencl or auto".into());
        };
        let devices = self.found(place).as_ref().map_err(String::clone)?;
        devices.get(number).ok_or_else(|| {
            format!("this machine has {}", devices.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(", "))
        })
    }

    /// The target that a name such as `cuda:1`, `cpu` or `auto` stands for. An error reads on from "X names".
    pub fn target(self: &Arc<Self>, name: &str) -> Result<Target, String> {
        let choice = |name: &str| match name.trim() {
            CPU | "cpu:0" => Ok(Choice::Cpu),
            "auto" => Ok(Choice::Auto),
            id => self
                .device(id)
                .cloned()
                .map(Choice::Named)
                .map_err(|why| format!("the device `{id}`, which is absent: {why} (see `loopcast devices`)")),
        };
        match <[_; 1]>::try_from(name.split(',').map(choice).collect::<Result<Vec<_>, _>>()?) {
            Ok([choice]) => Ok(Target { machine: self.clone(), choice }),
            Err(_) => Err(format!("several devices, `{name}`, but a loop runs on one; name that one, or use auto")),
        }
    }

    /// Stands for whatever could change which devices there are, and is quick to make.
    fn survey_key(&self) -> &Key {
        self.survey_key.get_or_init(|| {
            let places =
                ["/dev/nvidiactl", "/dev/dri", "/dev/kfd", "/dev/dxg", "/etc/OpenCL/vendors", "/etc/ld.so.cache"];
            let key = Key::new("survey").with(env!("CARGO_PKG_VERSION"));
            let key = places.iter().fold(key, |key, place| key.with_stamp_of(Path::new(place)));
            let matters = |name: &str| {
                ["CUDA_", "OCL_", "OPENCL_", "LD_", "LOOPCAST_NVRTC"].iter().any(|it| name.starts_with(it))
            };
            let mut variables: Vec<_> =
                std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(matters)).collect();
            variables.sort();
            key.with(format!("{variables:?}"))
        })
    }

    /// What `auto` may use besides the CPU, if a survey has been made, in this process or an earlier one.
    pub(crate) fn known_best(&self) -> Option<&Option<(String, Calibration)>> {
        if self.survey_key.get().is_none() || self.unsurveyed_microseconds.load(Ordering::Relaxed) == 0 {
            let stored = self.best.get().is_none().then(|| self.settings.cache.get(self.survey_key())).flatten();
            if let Some(best) = stored.and_then(|json| serde_json::from_slice(&json).ok()) {
                self.best.get_or_init(|| best);
            }
        }
        self.best.get()
    }

    /// As `known_best`, but it makes the survey once launches of so many more seconds are enough to justify one.
    pub(crate) fn best_after(&self, seconds: f64) -> Option<&(String, Calibration)> {
        if self.best.get().is_none() {
            let more = ((seconds * 1e6) as u32).max(1).into();
            let total = self.unsurveyed_microseconds.fetch_add(more, Ordering::Relaxed) + more;
            if (total as f64) < SURVEY_AFTER_SECONDS * 1e6 {
                return None;
            }
        }
        self.best.get_or_init(|| self.survey()).as_ref()
    }

    fn survey(&self) -> Option<(String, Calibration)> {
        let (mut best, mut is_complete): (Option<(String, Calibration)>, _) = (None, true);
        for place in 0..Kind::ALL.len() {
            let mut opened = Instant::now();
            for device in self.found(place).iter().flatten().filter(|device| !device.description().software) {
                let to_beat = best.as_ref().map_or(0.0, |(_, best)| best.cycles_per_second * CLEARLY_FASTER);
                match Calibration::measure(device, opened) {
                    Ok(measured) if measured.cycles_per_second > to_beat => best = Some((device.id.clone(), measured)),
                    Ok(_) => {}
                    // It may only be busy.
                    Err(_) => is_complete = false,
                }
                opened = Instant::now();
            }
        }
        if is_complete && let Ok(json) = serde_json::to_vec(&best) {
            self.settings.cache.put(self.survey_key(), &json);
        }
        best
    }

    /// Has `auto` take a device to be this fast, in place of a survey.
    pub fn assume(&self, id: &str, calibration: Calibration) {
        self.best.get_or_init(|| Some((id.to_owned(), calibration)));
    }

    /// Whether a device's driver has been loaded.
    pub(crate) fn is_open(&self, id: &str) -> bool {
        let mut open = self.kinds.iter().filter_map(OnceLock::get).flatten().flatten();
        open.any(|device| device.id == id)
    }

    /// Waits for the kernels that are running, and writes the timeline, if one is being recorded.
    pub fn write_trace(&self, out: &mut dyn Write) -> io::Result<()> {
        let unrecorded = || io::Error::other("no timeline was recorded; set the option `trace`");
        let trace = self.settings.trace.as_ref().ok_or_else(unrecorded)?;
        for device in self.kinds.iter().filter_map(OnceLock::get).flatten().flatten() {
            // The timeline of a failure is still worth having.
            let _ = device.drain();
        }
        trace.write(out)
    }
}

impl Target {
    /// `cpu`, `auto`, or a device's id.
    pub fn name(&self) -> &str {
        match &self.choice {
            Choice::Cpu => CPU,
            Choice::Named(device) => &device.id,
            Choice::Auto => "auto",
        }
    }

    /// Where its tasks wait.
    pub fn queue(&self) -> &Queue {
        if let Choice::Named(device) = &self.choice { &device.queue } else { &self.machine.queue }
    }

    /// The choices that its machine was made with.
    pub fn options(&self) -> &Options {
        &self.machine.settings.options
    }

    /// Whether the scheduler must see each launch.
    pub(crate) fn wants_offers(&self) -> bool {
        match self.choice {
            _ if self.options().trace => true,
            Choice::Cpu => false,
            Choice::Named(_) => true,
            Choice::Auto => self.machine.known_best().is_none_or(Option::is_some),
        }
    }
}
