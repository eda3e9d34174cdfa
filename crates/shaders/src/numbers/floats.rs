//! Floats, and their conversions.

use loopcast_ir::{MathFn, Op, Scalar};

use super::whole::is_exact;
use super::{Int, Whole};
use crate::graph::{Graph, Id, Node, provenance};

#[derive(Clone, Debug, PartialEq)]
pub struct Float {
    pub id: Id,
    /// What it was decoded from, so that a copy costs no encoding.
    bytes: Option<[Whole; 4]>,
}

impl From<Id> for Float {
    fn from(id: Id) -> Self {
        Self { id, bytes: None }
    }
}

/// The GLSL for an operation on floats that gives a float. `library.glsl` has what the language lacks.
fn spelling(op: Op) -> Option<&'static str> {
    use MathFn::*;
    Some(match op {
        Op::Add => "$0 + $1",
        Op::Sub => "$0 - $1",
        Op::Mul => "$0 * $1",
        Op::Div => "$0 / $1",
        Op::Neg => "-$0",
        Op::Abs => "abs($0)",
        Op::Math(Sqrt) => "sqrt($0)",
        Op::Math(Floor) => "floor($0)",
        Op::Math(Ceil) => "ceil($0)",
        Op::Math(Trunc) => "c_trunc($0)",
        Op::Math(Round) => "c_round($0)",
        Op::Math(Rint) => "c_rint($0)",
        Op::Math(Copysign) => "has_minus($1) ? -abs($0) : abs($0)",
        Op::Math(Exp) => "c_exp2($0 * 1.44269504)",
        Op::Math(Exp2) => "c_exp2($0)",
        Op::Math(Log) => "c_log2($0) * 0.693147181",
        Op::Math(Log2) => "c_log2($0)",
        Op::Math(Log10) => "c_log2($0) * 0.301029996",
        Op::Math(Pow) => "c_pow($0, $1)",
        Op::Math(Sin) => "sin($0)",
        Op::Math(Cos) => "cos($0)",
        Op::Math(Tanh) => "c_tanh($0)",
        Op::Math(Erf) => "c_erf($0)",
        _ => return None,
    })
}

impl Graph {
    /// An operation on floats, if a shader can do it.
    ///
    /// Compilers rewrite floats as if they were exact and never NaN: `x + (y - x)` into `y`, and `!(x < y)` into `x >= y`.
    /// A one that they cannot see through stops both.
    pub fn compute(&mut self, op: Op, mut operands: Vec<Id>) -> Option<Id> {
        let (a, b, one) = (operands[0], operands[operands.len() - 1], self.uniform(1.0, provenance("one")));
        Some(match op {
            Op::Eq => self.test("float($0 == $1) >= $2", [a, b, one]),
            Op::Ne => self.test("float($0 != $1) >= $2", [a, b, one]),
            Op::Lt => self.test("float($0 < $1) >= $2", [a, b, one]),
            Op::Le => self.test("float($0 <= $1) >= $2", [a, b, one]),
            Op::Min | Op::Max | Op::Math(MathFn::Fmin | MathFn::Fmax) => {
                let order = if matches!(op, Op::Min | Op::Math(MathFn::Fmin)) { vec![a, b] } else { vec![b, a] };
                let mut is_first = self.compute(Op::Lt, order)?;
                if let Op::Math(_) = op {
                    let is_nan = self.compute(Op::Ne, vec![b, b])?;
                    is_first = self.or(is_first, is_nan);
                }
                self.select(is_first, a, b)
            }
            _ => {
                for (place, operand) in operands.iter_mut().enumerate().filter(|_| matches!(op, Op::Add | Op::Sub)) {
                    if (a == b && place == 0)
                        || matches!(self[*operand], Node::Apply(_, "$0 + $1" | "$0 - $1" | "-$0", _))
                    {
                        *operand = self.float("$0 * $1", [*operand, one]);
                    }
                }
                self.float(spelling(op)?, operands)
            }
        })
    }

    pub fn decode(&mut self, bytes: [Whole; 4]) -> Float {
        Float { id: self.float("decode(vec4($0, $1, $2, $3))", bytes.map(|byte| byte.id)), bytes: Some(bytes) }
    }

    pub fn encode(&mut self, a: &Float) -> [Whole; 4] {
        a.bytes.unwrap_or_else(|| {
            let texel = self.bytes("encode($0)", [a.id]);
            self.channels(texel)
        })
    }

    /// A float within an ULP of an integer.
    pub fn nearest_float(&mut self, a: &Int) -> Id {
        let limbs = a.single().map_or_else(|| self.normal(a), |whole| vec![whole]);
        let joined =
            limbs.iter().rev().map(|limb| limb.id).reduce(|high, low| self.float("$0 * 256.0 + $1", [high, low]));
        joined.expect("there is a limb")
    }

    /// An integer as C converts it. One that is held in a float may be a zero with a minus.
    pub fn as_float(&mut self, a: &Int) -> Id {
        let (float, zero) = (self.nearest_float(a), self.uniform(0.0, 0));
        self.float("$0 == 0.0 ? $1 : $0", [float, zero])
    }

    /// A float cut to an integer. One that is out of the type's range gives some value in it.
    pub fn truncate(&mut self, a: Id, ty: Scalar) -> Int {
        let (least, most) = ty.limits();
        let limits = [least, most + 1].map(|limit| self.literal(limit as f32));
        let id = self.float("c_trunc($0 >= $1 && $0 < $2 ? $0 : 0.0)", [a, limits[0], limits[1]]);
        // It is exact as it stands, and so are its bytes, but arithmetic on it might not be.
        let whole = Whole { id, bounds: (least, most), zeros: 0 };
        if is_exact(whole.bounds, 0) {
            return whole.into();
        }
        let limbs = self.normal(&whole.into());
        self.of_limbs(limbs, whole.bounds)
    }
}
