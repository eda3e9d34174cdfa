//! The devices of this machine.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use loopcast_drivers::Driver;
use loopcast_runtime::{CPU, Cache, Calibration, Machine, Rank, Target, options_from_env};

use crate::registry::contract_of_id;
use crate::{Error, ErrorKind, Options, Result};

/// Finds devices, and shares them among calls. A driver is loaded only when its kind of device is first wanted.
#[derive(Clone)]
pub struct Runtime(Arc<Machine>);

/// Where a call's loops run: one device, several, or whichever are fastest.
#[derive(Clone)]
pub struct Device(pub(crate) Target);

/// What this machine has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Devices {
    /// The CPU, and then the others.
    pub present: Vec<DeviceInfo>,
    /// The kinds of which it has none.
    pub missing: Vec<MissingKind>,
}

/// One device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What [`Runtime::device`] takes, such as `opencl:0`.
    pub id: String,
    /// The maker's name for it.
    pub name: String,
    /// Whether it is a CPU or a simulator that stands in for a GPU. `auto` leaves those out.
    pub software: bool,
    /// Its own memory; `None` for the CPU.
    pub memory_bytes: Option<u64>,
    /// Whether it has `double`.
    pub doubles: bool,
    /// The built-ins that an accelerator has. It runs nothing else. Other devices have none.
    pub kernels: Vec<String>,
}

/// A kind of device that this machine lacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MissingKind {
    /// Such as `cuda`.
    pub kind: String,
    /// Why, and what to install.
    pub reason: String,
}

impl Runtime {
    /// A runtime with [`Self::options_from_env`].
    pub fn new() -> Result<Self> {
        Self::options_from_env().map(Self::with_options)
    }

    /// The default options, as the `LOOPCAST_` variables change them.
    pub fn options_from_env() -> Result<Options> {
        options_from_env().map_err(|message| Error::new(ErrorKind::Usage, message))
    }

    /// A runtime with just these options.
    pub fn with_options(options: Options) -> Self {
        Self(Machine::new(options, Cache::from_env(), contract_of_id))
    }

    /// `cpu`, `cuda:0`, `opencl:1`, `gles:0`, `almaif:0` and so on, where a bare kind is its first device; a list such as `cpu,cuda`,
    /// which shares each loop by speed, or as `cpu=1,cuda=9` says; or `auto`, which places each loop by its measured cost. It is an
    /// error if a device is absent, or is an accelerator that another process has claimed.
    pub fn device(&self, name: &str) -> Result<Device> {
        device_named_by(self, "the call", name)
    }

    /// The device that `LOOPCAST_ON` names, or else `auto`.
    pub fn default_device(&self) -> Result<Device> {
        let named = std::env::var_os("LOOPCAST_ON").filter(|name| !name.is_empty());
        device_named_by(self, "LOOPCAST_ON", &named.as_deref().map_or("auto".into(), |name| name.to_string_lossy()))
    }

    /// Loads every driver, and lists what they find.
    pub fn devices(&self) -> Devices {
        let name = loopcast_compiler::processor_name();
        let cpu = DeviceInfo {
            id: CPU.into(),
            name,
            software: false,
            memory_bytes: None,
            doubles: true,
            kernels: Vec::new(),
        };
        let mut all = Devices { present: vec![cpu], missing: Vec::new() };
        for (kind, found) in self.0.kinds() {
            all.missing.extend(found.as_ref().err().map(|why| MissingKind { kind: kind.into(), reason: why.clone() }));
            all.present.extend(found.iter().flatten().map(|device| DeviceInfo {
                id: device.id.clone(),
                name: device.description().name.clone(),
                software: device.description().software,
                memory_bytes: Some(device.description().memory_bytes),
                doubles: device.description().profile.doubles,
                kernels: device.contracts.iter().map(|it| it.name.clone()).collect(),
            }));
        }
        all
    }

    /// Writes the timeline so far, as JSON that Perfetto opens. It needs [`Options::trace`], and waits for the kernels
    /// that are running.
    pub fn write_trace(&self, mut out: impl Write) -> std::io::Result<()> {
        self.0.write_trace(&mut out)?;
        out.flush()
    }
}

impl Device {
    /// `cpu`, `auto`, an id such as `opencl:0`, or a list of ids.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// The same device, for calls that go before all others. Such a call still waits for its fences and for the calls that its
    /// buffers must follow. After that, it waits for at most one slice of an enqueued call's loop.
    pub fn urgent(&self) -> Self {
        Self(self.0.urgent())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Runtime").finish_non_exhaustive()
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_tuple("Device").field(&self.name()).finish()
    }
}

/// As [`Runtime::device`], with what gave the name, for the message.
pub fn device_named_by(runtime: &Runtime, origin: &str, name: &str) -> Result<Device> {
    runtime.0.target(name).map(Device).map_err(|why| Error::new(ErrorKind::Usage, format!("{origin} names {why}")))
}

/// The scheduler of a runtime.
pub fn machine_of(runtime: &Runtime) -> &Arc<Machine> {
    &runtime.0
}

/// What the scheduler knows a device as.
pub fn target_of(device: &Device) -> &Target {
    &device.0
}

/// The same device, for a call that all ranks make.
pub fn among(device: &Device, rank: &Arc<Rank>) -> Device {
    Device(device.0.among(rank))
}

/// A runtime whose only devices are these: `gles:0`, `opencl:0`, `opencl:1` and so on.
pub fn runtime_with_drivers(options: Options, cache: Cache, drivers: Vec<Arc<dyn Driver>>) -> Runtime {
    Runtime(Machine::with_drivers(options, cache, contract_of_id, drivers))
}

/// Has `auto` take a device to be this fast.
pub fn assume(runtime: &Runtime, id: &str, calibration: Calibration) {
    runtime.0.assume(id, calibration);
}
