//! Choosing the cases for a target.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use loopcast_codegen::Isa;
use loopcast_ir::Scalar;

use crate::case::Case;
use crate::{arithmetic, control, memory};

/// The cases of one target, as they are gathered.
pub struct Suite {
    pub cases: Vec<Case>,
    pub random: fastrand::Rng,
    pub pointer_bytes: u32,
    /// Whether the target's maths library is the interpreter's.
    pub same_library: bool,
    pub register_bytes: u32,
    /// Whether to try every vector length, instead of one drawn at random for each kind of case.
    pub exhaustive: bool,
}

impl Suite {
    pub fn new(isa: Isa, seed: &str, compiler: &str, emulator: Option<&str>) -> Self {
        let mut suite = Self {
            cases: Vec::new(),
            random: fastrand::Rng::with_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, compiler))),
            pointer_bytes: if emulator == Some("qemu-arm") { 4 } else { 8 },
            same_library: emulator.is_none(),
            register_bytes: isa.vector_bytes(),
            exhaustive: seed == "all",
        };
        control::add(&mut suite);
        arithmetic::add(&mut suite);
        memory::add(&mut suite);
        suite
    }

    /// Adds a kind of case for vectors of up to four registers, or for scalars too.
    pub fn add(&mut self, name: &str, data: Scalar, scalars: bool, build: impl Fn(Case) -> Case) {
        let most = (4 * self.register_bytes * 8 / data.bits()).max(4);
        let mut lengths: Vec<_> = (u32::from(!scalars)..=most.ilog2()).map(|power| 1 << power).collect();
        if !self.exhaustive {
            lengths = vec![lengths[self.random.usize(..lengths.len())]];
        }
        for lanes in lengths {
            self.cases.push(build(Case::new(name, data.times(lanes), self.pointer_bytes)));
        }
    }

    /// Adds one case without vectors.
    pub fn add_scalar(&mut self, name: &str, build: impl FnOnce(Case) -> Case) {
        self.cases.push(build(Case::new(name, Scalar::I64.into(), self.pointer_bytes)));
    }
}
