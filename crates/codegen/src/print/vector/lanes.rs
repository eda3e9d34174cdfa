//! Working on one lane at a time, where no instruction does a vector's job.

use loopcast_ir::Expr;

use crate::print::expand::uniform;
use crate::print::printer::Printer;
use crate::print::text::list;
use crate::print::value::{Layout, Value, c_type};

impl Printer<'_> {
    /// Declares a union of `.parts` and `.lanes`, and returns its name.
    pub fn lane_array(&mut self, layout: Layout, parts: &[String]) -> String {
        let (register, count) = (layout.register(), layout.parts());
        let lanes = format!("{} lanes[{}]", c_type(layout.ty.scalar), count * register.lanes());
        let ty = format!("union {{ {register} parts[{count}]; {lanes}; }}");
        if parts.is_empty() {
            let name = self.fresh("t");
            self.line(format!("{ty} {name};"));
            return name;
        }
        self.copy(ty, &format!("{{{{{}}}}}", list(parts)))
    }

    /// A [`Self::lane_array`] of which `.lanes` will be set; all of them, or else they start as zero.
    pub fn empty_lane_array(&mut self, layout: Layout, sets_all: bool) -> String {
        let zero = [layout.register().literal([0])];
        self.lane_array(layout, if sets_all && layout.fills_registers() { &[] } else { &zero })
    }

    /// Writes a loop over lanes `0..count`, or over only the set bits of an integer. `body` gets the lane's number.
    pub fn each_lane(&mut self, count: u32, bits: Option<&str>, body: impl FnOnce(&mut Self, &str)) {
        let lane = self.fresh("lane");
        let Some(bits) = bits else {
            let header = format!("for (i64 {lane} = 0; {lane} < {count}; {lane}++)");
            return self.braces(&header, |this| body(this, &lane));
        };
        let rest = self.fresh("rest");
        self.braces(&format!("for (u64 {rest} = {bits}; {rest}; {rest} &= {rest} - 1)"), |this| {
            this.line(format!("i64 {lane} = __builtin_ctzll({rest});"));
            body(this, &lane);
        });
    }

    /// An operation on numbers or pointers, as a loop of the scalar operation.
    pub fn lane_by_lane(&mut self, expr: &Expr) -> Value {
        let Some((op, operands)) = expr.as_op() else { return self.value(expr) };
        let layout = self.layout(expr.ty());
        let mut hold = |operand: &Expr| match uniform(operand) {
            Some(scalar) => (self.atom(scalar), false),
            None => {
                let value = self.operand(operand);
                (self.lane_array(value.layout, &value.parts), true)
            }
        };
        let held: Vec<_> = operands.iter().map(&mut hold).collect();
        let result = self.empty_lane_array(layout, true);
        self.each_lane(layout.ty.lanes, None, |this, lane| {
            let scalars = operands.iter().zip(held).map(|(operand, (name, is_array))| {
                this.name(Value::scalar(
                    operand.scalar(),
                    if is_array { format!("{name}.lanes[{lane}]") } else { name },
                ))
            });
            let one = Expr::typed(expr.scalar(), op, scalars.collect::<Vec<_>>());
            let text = this.scalar(&one);
            this.set(&format!("{result}.lanes[{lane}]"), &text);
        });
        Value::from_fn(layout, |part| format!("{result}.parts[{part}]"))
    }
}
