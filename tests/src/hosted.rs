//! Calls through the library, as `loopcast run` makes them.

use loopcast::{Argument, Buffer, Device, Function, Launch, Number};
use loopcast_compiler::{Build, Definition, Source};
use loopcast_ir::{MathMode, Scalar};

use crate::answer::Answer;
use crate::call::{self, Call};

/// A function that is lowered whole, with checks.
pub struct Hosted {
    function: Function,
    result: Option<Scalar>,
}

impl Hosted {
    /// Compiles and loads it.
    pub fn load(source: &Source, definition: &Definition, math: MathMode) -> Result<Self, String> {
        let signature = source.signature(definition).map_err(|error| error.to_string())?;
        let compiled = source.compile(definition, Build::Tuned(math)).map_err(|error| error.to_string())?;
        if let Some(reason) = compiled.unchecked() {
            return Err(format!("it is not lowered whole: {reason}"));
        }
        // SAFETY: all of the function has checks, and test sources have no constructors.
        let function = unsafe { loopcast::internal::load(&compiled, &signature) }.map_err(|error| error.to_string())?;
        Ok(Self { function, result: signature.result })
    }

    /// Makes a call whose memory holds no pointers. Each allocation is a buffer, and each array a part of one.
    pub fn call(&self, device: &Device, call: &Call) -> Result<(Answer, Vec<Launch>), String> {
        self.try_call(device, call).map_err(|error| error.to_string())
    }

    fn try_call(&self, device: &Device, call: &Call) -> loopcast::Result<(Answer, Vec<Launch>)> {
        let buffers = call.allocations.iter().map(|it| Buffer::from_slice(&it.bytes));
        let buffers = buffers.collect::<Result<Vec<_>, _>>()?;
        let argument = |&call::Argument { ty, bits, bytes, .. }: &call::Argument| -> Argument {
            match call.allocations.iter().rposition(|it| it.address <= bits).filter(|_| ty == Scalar::Ptr) {
                Some(place) => {
                    let start = (bits - call.allocations[place].address) as usize;
                    buffers[place].part(start..start + bytes as usize).untyped()
                }
                None => loopcast::internal::number_of(ty, bits.to_le_bytes()).into(),
            }
        };
        let arguments: Vec<_> = call.arguments.iter().map(argument).collect();
        let manner =
            loopcast::internal::Manner { until: loopcast::internal::Until::Finished, report_every_launch: true };
        let outcome = loopcast::internal::call_in_manner(&self.function, device, &arguments, manner)?;
        let bits = match (outcome.result, self.result) {
            (Some(Number::Integer(value)), Some(ty)) => value as u64 & (u64::MAX >> (64 - ty.bits())),
            (Some(number), Some(Scalar::F32)) => (number.to_f64() as f32).to_bits().into(),
            (number, _) => number.map_or(0, |number| number.to_f64().to_bits()),
        };
        let memory = buffers.iter().map(Buffer::to_vec).collect::<Result<_, _>>()?;
        Ok((Answer { ending: Ok(bits), memory, rounded: false }, outcome.launches))
    }
}
