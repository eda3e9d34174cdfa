//! Calls a whole function in a persistent kernel, as the blocks of a stream.

use loopcast_analysis::written_parameters;
use loopcast_codegen::Parcel;
use loopcast_compiler::generate;
use loopcast_ir::{Access, Expr, Function, MathMode, Scalar, Stmt};
use loopcast_runtime::blocks::{Persistent, Role, Slot, Trouble};
use loopcast_runtime::{LaunchRecord, Target};

use crate::answer::Answer;
use crate::call::{Argument, Call};

const PAGE_BYTES: usize = 4096;

/// A kernel that has room for some calls.
pub struct Served {
    kernel: Persistent,
    slots: Vec<Slot>,
}

fn arrays_of(call: &Call) -> impl Iterator<Item = (usize, &Argument)> {
    call.arguments.iter().enumerate().filter(|(_, it)| it.ty == Scalar::Ptr)
}

/// The place of the allocation that an array lies in, and its range there.
fn home_of(call: &Call, array: &Argument) -> Option<(usize, std::ops::Range<usize>)> {
    let place = call.allocations.iter().rposition(|it| it.address <= array.bits)?;
    let start = (array.bits - call.allocations[place].address) as usize;
    Some((place, start..start + array.bytes as usize)).filter(|it| it.1.end <= call.allocations[place].bytes.len())
}

/// Whether a stream could make a call: each of its arrays is by itself.
pub fn suits(call: &Call) -> bool {
    let homes: Option<Vec<_>> = arrays_of(call).map(|(_, array)| Some(home_of(call, array)?.0)).collect();
    homes.is_some_and(|homes| homes.iter().enumerate().all(|(at, home)| !homes[..at].contains(home)))
}

/// A function with checks that stores its result in one more array, since a stream has no use for results.
fn storing_result(function: &Function, arguments: usize) -> Function {
    let mut function = function.clone();
    let (array, size) = (function.var("result", Scalar::Ptr), function.var("result_bytes", Scalar::I64));
    function.parameters.insert(arguments, array);
    function.parameters.push(size);
    let result = function.results.pop().map(Expr::from);
    function.body.extend(result.map(|result| Stmt::Store(Access::new(array.into(), Expr::index(0)), result)));
    function
}

impl Served {
    /// Starts a function with checks. Its arrays take turns at the roles that they can have. The error is a refusal.
    pub fn start(function: &Function, math: MathMode, calls: &[&Call], target: &Target) -> Result<Self, String> {
        let arguments = calls[0].arguments.len();
        let function = storing_result(function, arguments);
        let is_written = written_parameters(&function);
        let slot = |position: usize| {
            let role = match (function.parameters[position].ty.scalar, is_written[position], position % 2) {
                (Scalar::Ptr, true, 0) => Role::State,
                (Scalar::Ptr, true, _) => Role::Output,
                (Scalar::Ptr, false, 0) => Role::Parameter,
                (Scalar::Ptr, false, _) => Role::Input,
                _ => Role::Number,
            };
            let sizes = calls.iter().map(|call| call.arguments.get(position).map_or(8, |it| it.bytes as usize));
            Slot { role, bytes: sizes.max().unwrap_or(0), copies: 1 }
        };
        let mut slots: Vec<_> = (0..=arguments).map(slot).collect();
        // Large signals would be refused.
        for slot in slots.iter_mut().filter(|slot| slot.bytes > 200_000) {
            slot.role = Role::State;
        }
        let parcel = Parcel::new(generate::plan(&function, math).map_err(|error| error.to_string())?).pack();
        // SAFETY: the slots are made from the function's parameters.
        Ok(Self { kernel: unsafe { Persistent::start(target, &parcel, &slots, PAGE_BYTES) }?, slots })
    }

    fn array(&mut self, position: usize) -> &mut [u8] {
        // SAFETY: the array has that size, and is the host's until the next block, which needs `self`.
        unsafe { std::slice::from_raw_parts_mut(self.kernel.array(position, 0), self.slots[position].bytes) }
    }

    /// Makes a call that [`suits`], and is no larger than those that it was started for.
    pub fn call(&mut self, call: &Call) -> Result<Answer, String> {
        let mut memory: Vec<_> = call.allocations.iter().map(|it| it.bytes.clone()).collect();
        let homes: Vec<_> = arrays_of(call).filter_map(|(at, array)| Some((at, home_of(call, array)?))).collect();
        let (mut frame, result) = (call.words(true), call.arguments.len());
        for (position, (place, range)) in homes.clone() {
            let array = self.array(position);
            array[..range.len()].copy_from_slice(&memory[place][range]);
            frame[position] = array.as_ptr().addr() as u64;
        }
        self.array(result).fill(0);
        frame.insert(result, self.array(result).as_ptr().addr() as u64);
        // SAFETY: the frame is the function's, and has the start of each array.
        unsafe { self.kernel.run(frame.into_iter().chain([8])) };
        let ending = match self.kernel.trouble() {
            None => Ok(u64::from_le_bytes(*self.array(result).first_chunk().expect("it has 8 bytes"))),
            Some(Trouble::Device(message)) => return Err(message),
            Some(Trouble::Check(failure)) => {
                let (line, column) = failure.site.map_or((0, 0), |site| (site.line, site.column));
                Err(format!("{line}:{column}: {}", failure.message))
            }
        };
        for (position, (place, range)) in homes {
            memory[place][range.clone()].copy_from_slice(&self.array(position)[..range.len()]);
        }
        Ok(Answer { ending, memory, rounded: false })
    }

    /// Ends the kernel, and gives the loops that it launched.
    pub fn stop(mut self) -> Vec<LaunchRecord> {
        self.kernel.stop()
    }
}
