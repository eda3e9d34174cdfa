//! Calls through the library, as `loopcast run` makes them.

use loopcast::{Argument, Buffer, Device, Function, Launch, Number};
use loopcast_compiler::{Build, Definition, Source};
use loopcast_ir::{MathMode, Scalar};

use crate::answer::Answer;
use crate::call::{self, Call};
use crate::ranks::Spread;

/// A function that is lowered whole, with checks.
pub struct Hosted {
    function: Function,
    result: Option<Scalar>,
}

fn buffers_of(call: &Call) -> loopcast::Result<Vec<Buffer<u8>>> {
    call.allocations.iter().map(|it| Buffer::from_slice(&it.bytes)).collect()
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
        buffers_of(call).and_then(|buffers| self.call_on(device, call, &buffers)).map_err(|error| error.to_string())
    }

    /// The same on all ranks, with launches cut by a seed if there is one. It says how many were divided.
    pub fn call_among(&self, device: &Device, call: &Call, seed: Option<u64>) -> Result<(Answer, u64), String> {
        let mut buffers = buffers_of(call).map_err(|error| error.to_string())?;
        let span = |bytes: &mut [u8]| bytes.as_mut_ptr().expose_provenance()..bytes.as_ptr().addr() + bytes.len();
        // SAFETY: they are the call's arrays, which are on the host.
        let spread = unsafe { Spread::new(buffers.iter_mut().map(|it| span(it.overwrite())).collect(), seed) }?;
        let (answer, _) = self
            .call_on(&loopcast::internal::among(device, &spread.rank), call, &buffers)
            .map_err(|it| it.to_string())?;
        spread.gather()?;
        let memory = buffers.iter_mut().map(|it| it.overwrite().to_vec()).collect();
        Ok((Answer { memory, ..answer }, spread.rank.sharing().divided))
    }

    fn call_on(&self, device: &Device, call: &Call, buffers: &[Buffer<u8>]) -> loopcast::Result<(Answer, Vec<Launch>)> {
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
