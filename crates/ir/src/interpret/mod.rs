//! The interpreter, which defines the IR.
//!
//! What the IR leaves undefined is a [`Fault`]. Where it allows any value or any order, the interpreter picks an
//! awkward one, so that code which leans on it goes wrong.

mod evaluate;
mod execute;
mod fault;
mod library;
mod memory;

use std::ops::Range;

pub use fault::Fault;
pub use memory::Memory;

use crate::arithmetic::widen;
use crate::{For, Function, Label, Var};

/// The bits of a value that nothing may depend on. It is neither zero nor NaN, and as an index it is far away.
pub const JUNK: u64 = 0x5b5b_5b5b_5b5b_5b5b;

/// A value, or the fault that ended the call.
pub type Outcome<T> = Result<T, Box<Fault>>;

/// How statements ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// They ran to their end.
    Next,
    /// They are leaving a block.
    Break(Label),
    /// A `Require` failed.
    Failed,
}

/// What the surroundings of a call decide.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many more statements may run.
    pub steps: u64,
    /// Picks the cuts and the order of `Chunks`, and how many threads there seem to be.
    pub seed: u64,
    /// Whether `AllocationStart` and `AllocationEnd` can tell.
    pub allocations_known: bool,
    /// The least work that is `Worthwhile`.
    pub least_cycles: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { steps: 100_000_000, seed: 0, allocations_known: true, least_cycles: f64::NEG_INFINITY }
    }
}

/// Something that runs launches in the interpreter's place.
pub trait Device {
    /// Runs a loop that has a launch number over the range that its bounds gave. Launches inside it are plain loops.
    fn launch(&mut self, interpreter: &mut Interpreter, launch: &For, range: Range<i64>) -> Outcome<Flow>;
}

/// Something that has happened in a call.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// This begins.
    Statement(&'a crate::Stmt),
    /// This `If` runs its first body.
    Taken(&'a crate::Stmt),
    /// The innermost `Loop` starts its body.
    Turn,
    /// It has been left.
    LoopEnded,
    /// A `Local` is at this address, which is above all memory that exists.
    Local(u64),
    /// One lane's load or store.
    Access {
        /// Its first byte.
        address: u64,
        /// Whether it is a store.
        writes: bool,
    },
}

/// One lane's access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    /// The view, if it is a variable.
    pub view: Option<Var>,
    /// The first byte.
    pub address: u64,
    /// The size.
    pub bytes: usize,
    /// Whether it is a store.
    pub written: bool,
}

/// The values of all variables.
#[derive(Clone, Debug)]
pub struct Variables {
    scalars: Vec<u64>,
    /// Empty until assigned.
    vectors: Vec<Vec<u64>>,
}

/// One call of a valid function. Scalars pass in and out as bits, in the form that [`crate::Scalar::wrap`] gives.
pub struct Interpreter<'a> {
    function: &'a Function,
    /// Everything that pointers may point at.
    pub memory: Memory,
    /// The present values, which a device may save and put back.
    pub variables: Variables,
    /// The surroundings, with the steps that are left.
    pub settings: Settings,
    /// If set, takes every launch.
    pub device: Option<&'a mut dyn Device>,
    /// If set, every access is added to it.
    pub touches: Option<Vec<Touch>>,
    /// If set, it is told of all that happens.
    pub observer: Option<&'a mut dyn FnMut(Event)>,
    random: fastrand::Rng,
    /// How many attempts are in their first body.
    attempts: usize,
    /// What each kept `Local` was left with.
    kept: std::collections::BTreeMap<Var, Vec<u8>>,
}

impl<'a> Interpreter<'a> {
    /// Prepares a call, and adds the function's tables to the memory.
    pub fn new(function: &'a Function, mut memory: Memory, settings: Settings) -> Self {
        let count = function.variables.len();
        let mut variables = Variables { scalars: vec![0; count], vectors: vec![Vec::new(); count] };
        for table in &function.tables {
            variables.scalars[table.view.id as usize] = memory.push(table.bytes.clone(), false);
        }
        let random = fastrand::Rng::with_seed(settings.seed);
        Self {
            function,
            memory,
            variables,
            settings,
            device: None,
            touches: None,
            observer: None,
            random,
            attempts: 0,
            kept: Default::default(),
        }
    }

    fn tell(&mut self, event: Event) {
        if let Some(observer) = &mut self.observer {
            observer(event);
        }
    }

    /// Runs the function, and gives its results, or `None` if it declined the call.
    pub fn call(&mut self, arguments: &[u64]) -> Outcome<Option<Vec<u64>>> {
        let Function { parameters, results, body, .. } = self.function;
        if arguments.len() != parameters.len() {
            let (given, wanted) = (arguments.len(), parameters.len());
            return Err(Fault::BadOperand(format!("{given} arguments for {wanted} parameters")).into());
        }
        for (&parameter, &bits) in parameters.iter().zip(arguments) {
            self.assign(parameter, parameter.ty.scalar.wrap(bits))?;
        }
        Ok((self.run(body)? != Flow::Failed).then(|| results.iter().map(|&var| self.get(var)).collect()))
    }

    /// The value of a scalar variable.
    pub fn get(&self, var: Var) -> u64 {
        self.variables.scalars[var.id as usize]
    }

    /// Sets a scalar variable, whatever its range.
    pub fn set(&mut self, var: Var, bits: u64) {
        self.variables.scalars[var.id as usize] = var.ty.scalar.wrap(bits);
    }

    /// Sets a scalar variable as the program does. Vectors are not held to their ranges: lanes may be masked off.
    fn assign(&mut self, var: Var, bits: u64) -> Outcome<()> {
        if let Some(range) = self.function[var].range {
            let value = widen(var.ty.scalar, bits);
            if value < range.0.into() || value > range.1.into() {
                return Err(Fault::OutOfRange { name: self.function[var].name.clone(), value, range }.into());
            }
        }
        self.variables.scalars[var.id as usize] = bits;
        Ok(())
    }
}
