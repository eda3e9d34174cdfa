//! Vectors without a vector unit: every lane is a C scalar.

use loopcast_ir::{Access, Expr, Kind, Op, Scalar};

use crate::print::printer::Printer;
use crate::print::text::{at, bare};
use crate::print::value::{Value, c_type};

impl Printer<'_> {
    pub fn unrolled(&mut self, expr: &Expr) -> Value {
        let (layout, scalar) = (self.layout(expr.ty()), expr.scalar());
        let (op, operands) = match expr.kind() {
            Kind::Op(op @ (Op::LowHalf | Op::HighHalf), operands) => return self.half(&operands[0], *op),
            Kind::Op(op, operands) => (*op, operands),
            Kind::Load(access) => {
                let (places, mask) = self.lane_places(access, scalar);
                return Value::from_fn(layout, |lane| match &mask {
                    Some(mask) => format!("({} ? {} : 0)", mask.parts[lane], places[lane]),
                    None => places[lane].clone(),
                });
            }
            Kind::Const(_) | Kind::Var(_) => return self.value(expr),
        };
        let values: Vec<_> = operands.iter().map(|operand| self.scalar_lanes(operand)).collect();
        Value::from_fn(layout, |lane| {
            let inputs: Vec<_> = values.iter().map(|lanes| lanes[lane % lanes.len()].clone()).collect();
            self.scalar(&match op {
                Op::Broadcast => inputs[0].clone(),
                Op::Ramp => inputs[0].with(Op::Add, &inputs[1].with(Op::Mul, &Expr::int(scalar, lane as i64))),
                Op::FirstLanes => Expr::index(lane as i64).with(Op::Lt, &inputs[0]),
                _ => Expr::typed(scalar, op, inputs),
            })
        })
    }

    pub fn store_unrolled(&mut self, access: &Access, value: &Expr) {
        let (places, mask) = self.lane_places(access, value.scalar());
        for (lane, part) in self.bound(value).parts.iter().enumerate() {
            let guard = mask.as_ref().map_or(String::new(), |mask| format!("if ({}) ", bare(&mask.parts[lane])));
            self.set(&format!("{guard}{}", places[lane]), part);
        }
    }

    fn scalar_lanes(&mut self, expr: &Expr) -> Vec<Expr> {
        let value = if expr.ty().is_vector() { self.operand(expr) } else { self.bound(expr) };
        value.parts.into_iter().map(|part| self.name(Value::scalar(expr.scalar(), part))).collect()
    }

    /// The memory of each lane, and the mask.
    fn lane_places(&mut self, access: &Access, scalar: Scalar) -> (Vec<String>, Option<Value>) {
        let addresses = self.bound(&access.view.broadcast(access.offset.ty().lanes).with(Op::Offset, &access.offset));
        let places = addresses.parts.iter().map(|address| at(c_type(scalar), address)).collect();
        (places, access.mask.as_ref().map(|mask| self.bound(mask)))
    }
}
