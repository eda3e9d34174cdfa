//! The C runtime, as one translation unit.

/// What the runtime is compiled with, after the target's flags.
pub const FLAGS: &[&str] = &["-O2", "-std=gnu11", "-fPIC", "-fno-fast-math", "-fno-strict-aliasing", "-fwrapv"];

/// Below this many cycles, a loop's guard costs as much as its lanes save.
pub const LEAST_CYCLES: f64 = 400.0;

/// Lines to put before a user's source in a module, so that checks know the limits of what it allocates.
pub const WATCH_HEAP: &str = "\
#pragma redefine_extname malloc loopcast_malloc
#pragma redefine_extname calloc loopcast_calloc
#pragma redefine_extname aligned_alloc loopcast_aligned_alloc
#pragma redefine_extname posix_memalign loopcast_posix_memalign
#pragma redefine_extname realloc loopcast_realloc
#pragma redefine_extname reallocarray loopcast_reallocarray
#pragma redefine_extname free loopcast_free
#pragma redefine_extname getdelim loopcast_getdelim
#pragma redefine_extname getline loopcast_getline
";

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
    /// A module that loopcast has loaded.
    Host,
}

/// The runtime of a built program, as C.
pub fn program_source() -> String {
    source(Caller::Program)
}

/// The source of the hooks table and all behind it.
pub fn source(caller: Caller) -> String {
    let surroundings = match caller {
        Caller::Program => files!("standalone.c", "library.c"),
        Caller::Host => files!("heap.c", "hosted.c", "steady.c"),
    };
    [
        files!("system.h"),
        loopcast_codegen::HOOKS,
        &format!("#define LEAST_CYCLES {LEAST_CYCLES}\n"),
        files!("runtime.h", "settings.c", "float_mode.c", "pool.c", "launch.c", "scratch.c", "kept.c"),
        files!("apart.c", "devices.c"),
        surroundings,
        files!("holds.c", "vectors.c", "table.c"),
    ]
    .concat()
}
