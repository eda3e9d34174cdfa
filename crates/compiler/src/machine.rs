//! The processor that this process runs on.

use loopcast_codegen::Isa;
use loopcast_runtime::{NATIVE_FLAGS, Toolchain};

/// As in the thread pool.
const MOST_THREADS: usize = 1024;

/// The CPU, as a device.
#[derive(Clone, Debug)]
pub struct Processor {
    /// The maker's name for it.
    pub name: String,
    /// How many threads a launch may use.
    pub threads: usize,
    /// The vector instructions that the C compiler can use on it; `None` without a C compiler.
    pub vectors: Option<&'static str>,
}

/// The maker's name for the CPU. Unlike [`processor`], it runs no compiler.
pub fn processor_name() -> String {
    let description = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let mut fields = description.lines().filter_map(|line| line.split_once(':'));
    let name = fields.find(|(field, _)| field.trim() == "model name").map_or(std::env::consts::ARCH, |(_, name)| name);
    name.trim().into()
}

/// Describes the CPU.
pub fn processor() -> Processor {
    let asked = std::env::var("LOOPCAST_THREADS").ok().and_then(|count| count.parse().ok());
    let allowed = || std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let threads = asked.filter(|count| (1..=MOST_THREADS).contains(count)).unwrap_or_else(allowed);
    let macros = Toolchain::from_env().and_then(|toolchain| toolchain.macros(NATIVE_FLAGS));
    let vectors = macros.ok().map(|macros| Isa::from_macros(|name| macros.defined(name)).name());
    Processor { name: processor_name(), threads, vectors }
}
