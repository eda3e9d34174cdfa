//! Named kernels that need no C compiler.
//!
//! Each is a plain function in `c/`. The build script takes them down the ordinary path, for the target's baseline
//! instruction set, into one module that the library carries. Its plans give the kernels for any other device.

mod registry;

use std::sync::LazyLock;

use loopcast_front::c::{Signature, Target, Unit};
pub use registry::Builtin;

/// The definitions of all built-ins, preprocessed.
pub const SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/all.i"));

/// The module that has every [`Builtin::entry`].
pub static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/all.so"));

const MACROS: &str = include_str!(concat!(env!("OUT_DIR"), "/macros.h"));

/// By name and then by position, whether a built-in may write through a parameter.
const WRITES: &[(&str, &[bool])] = &include!(concat!(env!("OUT_DIR"), "/writes.rs"));

static UNIT: LazyLock<Unit> = LazyLock::new(|| Unit::new(SOURCE.into(), &Target::from_macros(MACROS)));

impl Builtin {
    /// The one of that name.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|builtin| builtin.name == name)
    }

    /// How to call it.
    pub fn signature(&self) -> Signature {
        let definition = UNIT.definitions().into_iter().find(|definition| definition.name == self.name);
        definition.and_then(|it| UNIT.signature(&it).ok()).expect("the build script has read the same text")
    }

    /// By position, whether it may write through a parameter.
    pub fn writes(&self) -> &'static [bool] {
        WRITES.iter().find(|(name, _)| *name == self.name).map_or(&[], |(_, writes)| writes)
    }
}
