//! Named kernels that need no C compiler.
//!
//! Each is a plain function in `c/`. The build script takes them down the ordinary path, for the target's baseline
//! instruction set, into one module that the library carries. Its plans give the kernels for any other device.

mod fixed;
mod registry;

use std::sync::LazyLock;

use loopcast_fixed::{Contract, Wiring};
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_front::{Definition, Signature};
pub use registry::Builtin;

/// The definitions of all built-ins, preprocessed.
pub const SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/all.i"));

/// The module that has every [`Builtin::entry`].
pub static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/all.so"));

const READ_BEFORE: &str = "the build script has read the same text";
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
        UNIT.signature(&self.definition()).expect(READ_BEFORE)
    }

    fn definition(&self) -> Definition {
        UNIT.definitions().into_iter().find(|definition| definition.name == self.function).expect(READ_BEFORE)
    }

    /// What accelerators call it, if any may have it.
    pub fn id(&self) -> Option<u64> {
        self.fixed.map(|fixed| fixed.id)
    }

    /// How those are to be called.
    pub fn contract(&self) -> Option<Contract> {
        let (fixed, definition) = (self.fixed?, self.definition());
        let names = |list: &str| Vec::from_iter(list.split_whitespace().map(String::from));
        let sample = |values: &&[f64]| names(fixed.samples.0).into_iter().zip(values.iter().copied()).collect();
        let wiring = Wiring {
            grid: fixed.order.map(|(grid, _)| names(grid)),
            arguments: fixed.order.map(|(_, arguments)| names(arguments)),
            multiples: names(fixed.tiled).into_iter().map(|name| (name, 16)).collect(),
            exact: None,
            samples: fixed.samples.1.iter().map(sample).collect(),
        };
        let function = UNIT.whole_without_state(&definition, Checks::Off).expect(READ_BEFORE);
        let contract = Contract::new((fixed.name, fixed.id), (self.signature(), definition.site, function), &wiring);
        Some(contract.unwrap_or_else(|why| panic!("{} is listed wrongly: {why}", fixed.name)))
    }

    /// By position, whether it may write through a parameter.
    pub fn writes(&self) -> &'static [bool] {
        WRITES.iter().find(|(name, _)| *name == self.name).map_or(&[], |(_, writes)| writes)
    }
}
