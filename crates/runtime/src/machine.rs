//! The devices of this machine, found when they are first wanted.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use loopcast_drivers::{Driver, Kind};

use crate::device::{Calibration, Device};
use crate::settings::{Options, Settings, variable};
use crate::survey::{Best, Survey};
use crate::tasks::Queue;
use crate::{Cache, Key};

/// The CPU's id.
pub const CPU: &str = "cpu";

type Found = Result<Vec<Arc<Device>>, String>;

/// The devices, and what all work on them shares.
pub struct Machine {
    pub(crate) settings: Arc<Settings>,
    kinds: [OnceLock<Found>; Kind::ALL.len()],
    /// For tasks on the CPU or on `auto`.
    queue: Queue,
    survey: Survey,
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
            survey: Survey::default(),
            threads: threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
        })
    }

    /// A machine whose only devices are these, which are called `gles` if they draw, and else `opencl`.
    pub fn with_drivers(options: Options, cache: Cache, drivers: Vec<Arc<dyn Driver>>) -> Arc<Self> {
        let machine = Self::new(options, cache);
        let names: Vec<_> = drivers.iter().map(|driver| format!("{:?}", driver.description())).collect();
        machine.survey.is_of(Key::new("survey of given drivers").with_flags(&names));
        for (kind, found) in Kind::ALL.into_iter().zip(&machine.kinds) {
            let kind_of = |driver: &Arc<dyn Driver>| if driver.canvas().is_some() { Kind::Gles } else { Kind::OpenCl };
            let given = Some(Vec::from_iter(drivers.iter().filter(|it| kind_of(it) == kind).cloned()))
                .filter(|it| !it.is_empty());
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
            return Err("use cpu, cuda, opencl, gles or auto".into());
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

    /// What `auto` may use besides the CPU, now that launches of so many more seconds have come.
    pub(crate) fn best_after(&self, seconds: f64) -> Option<&Best> {
        self.survey.best_after(seconds, &self.settings.cache, self.kinds().map(|(_, found)| found.iter().flatten()))
    }

    /// Has `auto` take a device to be this fast, in place of a survey.
    pub fn assume(&self, id: &str, calibration: Calibration) {
        self.survey.assume(Best { id: id.into(), calibration });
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

    /// Whether it is one device other than the CPU.
    pub fn is_device(&self) -> bool {
        matches!(self.choice, Choice::Named(_))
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
            Choice::Auto => self.machine.survey.known(&self.machine.settings.cache).is_none_or(Option::is_some),
        }
    }
}
