//! The C runtime, as one translation unit.

/// What the runtime is compiled with, after the target's flags.
pub const FLAGS: &[&str] = &["-O2", "-std=gnu11", "-fPIC", "-fno-fast-math", "-fno-strict-aliasing", "-fwrapv"];

macro_rules! files {
    ($($name:literal),*) => {
        concat!($("#line 1 \"loopcast/", $name, "\"\n", include_str!(concat!("../c/", $name)),)*)
    };
}

/// Who calls the generated code.
#[derive(Clone, Copy)]
pub enum Caller {
    /// A built program, with no loopcast in its process.
    Program,
    /// A [`crate::Module`].
    Host,
}

/// The runtime of a built program, as C.
pub fn program_source() -> String {
    source(Caller::Program)
}

/// The source of the hooks table and all behind it.
pub fn source(caller: Caller) -> String {
    let surroundings = match caller {
        Caller::Program => files!("standalone.c"),
        Caller::Host => files!("hosted.c"),
    };
    [
        files!("system.h"),
        loopcast_codegen::HOOKS,
        files!("runtime.h", "settings.c", "float_mode.c", "pool.c", "launch.c", "scratch.c", "apart.c"),
        surroundings,
        files!("table.c"),
    ]
    .concat()
}
