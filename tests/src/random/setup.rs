//! How the programs of each batch are built. It follows from the seed, so that a failure can be replayed.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;
use loopcast_codegen::Isa;
use loopcast_front::Checks;
use loopcast_ir::MathMode;

use crate::generate::{Demands, Program, generate};
use crate::loaded::Guise;
use crate::native::Sanitizer;

/// How many consecutive seeds share a C file and a setup.
pub const BATCH: u64 = 20;

/// What the person who runs the test decides.
#[derive(Clone, Debug)]
pub struct Options {
    /// The instruction sets to take turns.
    pub isas: Vec<Isa>,
    /// The optimisation level of generated code, such as `-O1`.
    pub level: String,
    /// What the OpenCL device takes turns to be; none leaves it out.
    pub guises: Vec<Guise>,
    /// What watches compiled code.
    pub sanitizer: Option<Sanitizer>,
}

/// The way from source to machine code.
#[derive(Clone, Debug)]
pub struct Setup {
    /// With checks, whole functions are compiled, as by `run`. Without, nests are outlined, as by `cc`.
    pub checks: Checks,
    /// The maths mode.
    pub math: MathMode,
    /// The instruction set.
    pub isa: Isa,
    /// Whether clang compiles, and not gcc.
    pub clang: bool,
    /// The optimisation level of generated code.
    pub level: String,
    /// As in the options.
    pub guises: Vec<Guise>,
    /// As in the options.
    pub sanitizer: Option<Sanitizer>,
}

impl Setup {
    /// The setup of a seed's batch.
    pub fn of(seed: u64, options: &Options) -> Self {
        let batch = seed / BATCH;
        let mut random = Rng::with_seed(batch.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        // Code without vectors has less to get wrong, and takes one turn where the others take three.
        let turns = (0..3).flat_map(|round| options.isas.iter().filter(move |&&isa| round == 2 || isa != Isa::Scalar));
        Self {
            checks: if random.u32(..5) < 2 { Checks::On } else { Checks::Off },
            math: if batch % 4 == 3 { MathMode::Fast } else { MathMode::Exact },
            isa: *turns.clone().nth(random.usize(..turns.count())).expect("there is an instruction set"),
            clang: random.u32(..8) == 0,
            level: options.level.clone(),
            guises: options.guises.clone(),
            sanitizer: options.sanitizer,
        }
    }

    /// What the OpenCL device is for a seed, if it is used.
    pub fn guise(&self, seed: u64) -> Option<Guise> {
        seed.checked_rem(self.guises.len() as u64).map(|turn| self.guises[turn as usize])
    }

    /// The program of a seed in this batch.
    pub fn program(&self, seed: u64) -> Program {
        let is_fast = self.math == MathMode::Fast;
        generate(seed, Demands { whole_floats: is_fast, faults: self.checks == Checks::On && !is_fast })
    }
}

impl Display for Setup {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let path = if self.checks == Checks::On { "run" } else { "cc" };
        let math = if self.math == MathMode::Fast { "fast" } else { "exact" };
        write!(out, "{path}, {math}, {}, {} {}", self.isa.name(), if self.clang { "clang" } else { "gcc" }, self.level)
    }
}
