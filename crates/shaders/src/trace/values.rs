//! What a variable may hold while it is traced.

use loopcast_ir::{MathMode, Scalar};

use super::Tracer;
use crate::Refusal;
use crate::graph::Id;
use crate::numbers::{Float, Int, Whole};

pub const NEEDS_FAST: &str = "OpenGL ES 2.0 does not promise how floats round; `--math fast` allows that";
pub const NO_DOUBLES: &str =
    "it computes with `double`, which the device lacks; use `float`, and constants such as `0.5f`";

/// A value that the host knows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Known {
    pub bits: u64,
    /// `None` if it is the same in every call.
    pub provenance: Option<u64>,
}

impl Known {
    pub fn literal(bits: u64) -> Self {
        Self { bits, provenance: None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Known(Known),
    Bool(Id),
    /// An integer or a pointer; or the bits of a float that may only be moved.
    Int(Int),
    Float(Float),
    /// It cannot be computed.
    Refused(Refusal),
}

impl Tracer<'_> {
    /// Whether values of a type are floats of the device's.
    pub fn is_float(&self, ty: Scalar) -> bool {
        ty == Scalar::F32 && self.math == MathMode::Fast
    }

    /// An integer, or the bits of anything else.
    pub fn int(&mut self, value: &Value, ty: Scalar) -> Result<Int, Refusal> {
        Ok(match value {
            Value::Known(Known { bits, provenance }) => {
                self.graph.integer(if ty.is_signed() { (*bits as i64).into() } else { (*bits).into() }, *provenance)
            }
            Value::Bool(condition) => self.graph.count_of(*condition).into(),
            Value::Int(int) => int.clone(),
            Value::Float(float) => {
                let bytes = self.graph.encode(float);
                self.graph.of_digits(&bytes, false)
            }
            Value::Refused(reason) => return Err(reason.clone()),
        })
    }

    pub fn float(&mut self, value: &Value, ty: Scalar) -> Result<Id, Refusal> {
        match value {
            Value::Refused(reason) => Err(reason.clone()),
            Value::Float(float) => Ok(float.id),
            Value::Known(Known { bits, provenance }) if self.is_float(ty) => {
                let value = f32::from_bits(*bits as u32);
                Ok(match provenance {
                    // Compilers take a product with a literal zero to be zero, and drop its sign.
                    None if value != 0.0 => self.graph.literal(value),
                    _ => self.graph.uniform(value, provenance.unwrap_or(0)),
                })
            }
            _ => Err(if ty == Scalar::F64 { NO_DOUBLES } else { NEEDS_FAST }.into()),
        }
    }

    pub fn truth(&mut self, value: &Value) -> Result<Id, Refusal> {
        match value {
            Value::Known(known) => Ok(self.graph.truth(known.bits != 0)),
            Value::Bool(condition) => Ok(*condition),
            Value::Refused(reason) => Err(reason.clone()),
            _ => Err("internal error: a condition is a number".into()),
        }
    }

    /// A value as it is in memory.
    pub fn bytes(&mut self, value: &Value, ty: Scalar) -> Result<Vec<Whole>, Refusal> {
        let int = self.int(value, ty)?;
        Ok(self.graph.digits(&int, ty.bits().div_ceil(8) as usize))
    }

    pub fn of_bytes(&mut self, bytes: &[Whole], ty: Scalar) -> Value {
        match <[_; 4]>::try_from(bytes) {
            Ok(bytes) if self.is_float(ty) => Value::Float(self.graph.decode(bytes)),
            _ => Value::Int(self.graph.of_digits(bytes, ty.is_signed())),
        }
    }

    pub fn choose(&mut self, condition: Id, a: &Value, b: &Value, ty: Scalar) -> Result<Value, Refusal> {
        Ok(if let Some(holds) = self.graph.as_truth(condition) {
            [b, a][usize::from(holds)].clone()
        } else if ty == Scalar::Bool {
            let (a, b) = (self.truth(a)?, self.truth(b)?);
            Value::Bool(self.graph.select(condition, a, b))
        } else if self.is_float(ty) {
            let (a, b) = (self.float(a, ty)?, self.float(b, ty)?);
            Value::Float(self.graph.select(condition, a, b).into())
        } else {
            let (a, b) = (self.int(a, ty)?, self.int(b, ty)?);
            Value::Int(self.graph.choose_int(condition, &a, &b))
        })
    }
}
