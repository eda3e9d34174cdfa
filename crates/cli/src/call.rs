//! One call of a compiled function on bound arguments.

use anyhow::Result;
use loopcast::internal::{self, Manner, Pages, Until, buffer_of, pages_of};
use loopcast::{Argument, Buffer, Device, Function, Number, Outcome};
use loopcast_compiler::{Compiled, Progress, Scalar, Shape, Signature};
use loopcast_formats::Value;

use crate::bind::Bound;
use crate::crash::{self, Printing};
use crate::progress;

/// A loaded function, and where it runs.
pub struct Callable<'a> {
    function: Function,
    signature: &'a Signature,
    device: &'a Device,
    /// What it is called in messages.
    label: String,
    /// Whether loops too small for threads are reported as launches.
    pub report_all: bool,
}

impl<'a> Callable<'a> {
    pub fn load(compiled: &Compiled, signature: &'a Signature, device: &'a Device, label: String) -> Result<Self> {
        // SAFETY: running the user's code is what the user asked for. If a part without checks faults, the process ends
        // before any output is written.
        let function = unsafe { internal::load(compiled, signature)? };
        Ok(Self { function, signature, device, label, report_all: false })
    }

    /// Calls it, with its progress shown and a crash turned into an error. The time includes the arrays' way to a device
    /// and back. After an error they are empty.
    pub fn call(&self, arguments: &mut [Bound], printing: Printing) -> Result<Outcome> {
        let manner = Manner { until: Until::Home, report_every_launch: self.report_all };
        lending(self.signature, arguments, |passed| {
            let call = || internal::call_in_manner(&self.function, self.device, passed, manner);
            Ok(progress::during(|| self.status(), || crash::contain(&self.label, printing, call))??)
        })
    }

    fn status(&self) -> String {
        let Progress { launches, site, fraction } = internal::progress(&self.function);
        let place =
            site.map(|site| format!(": line {}, {:.0}%, {launches} launches done", site.line, 100.0 * fraction));
        format!("running {}{}", self.label, place.unwrap_or_default())
    }
}

/// Lends the arrays to a call, as buffers that no device has a copy of. After an error they are empty.
pub fn lending<T>(
    signature: &Signature,
    arguments: &mut [Bound],
    call: impl FnOnce(&[Argument]) -> Result<T>,
) -> Result<T> {
    let lend = |argument: &mut Bound| match argument {
        Bound::Array(array) => Ok(Some(buffer_of(std::mem::replace(&mut array.bytes, Pages::zeros(0)?)))),
        Bound::Number(_) => Ok(None),
    };
    let buffers: Vec<Option<Buffer<u8>>> = arguments.iter_mut().map(lend).collect::<Result<_>>()?;
    let mut passed: Vec<Argument> = Vec::new();
    for ((parameter, argument), buffer) in signature.parameters.iter().zip(&*arguments).zip(&buffers) {
        let array = buffer.as_ref().map(|buffer| buffer.part(..).untyped());
        passed.extend(match (argument, &parameter.shape) {
            (Bound::Number(bytes), _) => Some(internal::number_of(parameter.element, *bytes).into()),
            (Bound::Array(rows), Shape::Rows(_)) => array.map(|array| array.in_rows(rows.shape[0])),
            (Bound::Array(_), _) => array,
        });
    }
    let outcome = call(&passed)?;
    for (argument, buffer) in arguments.iter_mut().zip(buffers) {
        if let (Bound::Array(array), Some(buffer)) = (argument, buffer) {
            array.bytes = pages_of(buffer)?;
        }
    }
    Ok(outcome)
}

/// What a function of this result type has returned.
pub fn returned_value((scalar, number): (Scalar, Number)) -> Value {
    match (number, scalar) {
        (Number::Integer(whole), _) => Value::Int(whole),
        (_, Scalar::F32) => Value::Single(number.to_f64() as f32),
        _ => Value::Double(number.to_f64()),
    }
}
