//! Scalar expressions. The text of each has its IR type in C, or `int` where C would promote it to that.

use loopcast_ir::{Access, Expr, Kind, Op, Scalar};

use super::printer::Printer;
use super::text::{at, call, list};
use super::value::c_type;

/// The C operator that does an operation on two numbers.
pub fn operator(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add | Op::Offset => "+",
        Op::Sub => "-",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Shl => "<<",
        Op::Shr => ">>",
        Op::Eq => "==",
        Op::Ne => "!=",
        Op::Lt => "<",
        Op::Le => "<=",
        _ => return None,
    })
}

fn constant(scalar: Scalar, bits: u64) -> String {
    let value = Expr::bits(scalar, bits);
    let text = match (scalar, value.as_float()) {
        (Scalar::F32, Some(float)) if float.is_finite() => format!("{:?}f", float as f32),
        (_, Some(float)) if float.is_finite() => format!("{float:?}"),
        (_, Some(_)) => format!("BITCAST(u{0}, f{0}, {bits:#x}u)", scalar.bits()),
        (Scalar::Ptr, _) => format!("(pointer)(uintptr_t){bits}ULL"),
        (Scalar::U32, _) => format!("{bits}u"),
        (Scalar::U64, _) => format!("{bits}ULL"),
        (Scalar::I32, _) if bits as i32 == i32::MIN => "INT32_MIN".to_owned(),
        (Scalar::I64 | Scalar::Index, _) if bits as i64 == i64::MIN => "INT64_MIN".to_owned(),
        (Scalar::I64 | Scalar::Index, _) => format!("{}LL", bits as i64),
        _ => (bits as i64).to_string(),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

impl Printer<'_> {
    pub fn scalar(&mut self, expr: &Expr) -> String {
        match expr.kind() {
            Kind::Const(bits) if self.unit.device.is_some() => {
                self.in_dialect(constant(self.held(expr.scalar()), *bits))
            }
            Kind::Const(bits) => constant(expr.scalar(), *bits),
            Kind::Var(var) => self.variable(*var).parts.remove(0),
            Kind::Load(access) => self.element(access, expr.scalar()),
            Kind::Op(..) if let Some(text) = self.device_operation(expr) => text,
            Kind::Op(..) if let Some(mut value) = self.idiom(expr) => value.parts.remove(0),
            Kind::Op(op, operands) => self.scalar_operation(expr, *op, operands),
        }
    }

    /// The place of a scalar access.
    pub fn address(&mut self, access: &Access) -> String {
        self.scalar(&access.view.with(Op::Offset, &access.offset))
    }

    /// What a scalar access reads or writes.
    pub fn element(&mut self, access: &Access, scalar: Scalar) -> String {
        let (ty, address) = (c_type(self.held(scalar)), self.address(access));
        self.space_of(&access.view).map_or_else(|| at(ty, &address), |space| call(space, &[ty, &address]))
    }

    fn scalar_operation(&mut self, expr: &Expr, op: Op, operands: &[Expr]) -> String {
        let (scalar, ty) = (expr.scalar(), c_type(self.held(expr.scalar())));
        let suffix = if scalar == Scalar::F32 { "f" } else { "" };
        let wrapped = |text| if scalar != Scalar::Bool && scalar.bits() < 32 { format!("({ty}){text}") } else { text };
        if self.prefers_expansion(op, expr)
            && let Some(expansion) = self.expand(expr)
        {
            return self.scalar(&expansion);
        }
        match (op, operands) {
            (Op::Apart, _) => self.apart(operands),
            (Op::Any, [mask]) => self.any_lane(mask),
            (Op::LowHalf | Op::HighHalf, [pair]) => self.half(pair, op).parts.remove(0),
            (Op::Offset, [pointer, bytes]) if bytes.as_int() == Some(0) => self.scalar(pointer),
            (Op::Shl | Op::Shr, [value, count]) => {
                let symbol = if op == Op::Shl { "<<" } else { ">>" };
                wrapped(format!("({} {symbol} {})", self.text(value), self.shift_count(count)))
            }
            (Op::And, [a, b]) if scalar == Scalar::Bool => format!("({} && {})", self.text(a), self.text(b)),
            (Op::Or, [a, b]) if scalar == Scalar::Bool => format!("({} || {})", self.text(a), self.text(b)),
            (_, [a, b]) if op.is_comparison() && a.scalar() == Scalar::Ptr => {
                let [a, b] = [a, b].map(|pointer| Expr::typed(Scalar::U64, Op::Bitcast, [pointer.clone()]));
                self.scalar(&a.with(op, &b))
            }
            // gcc 12 folds `0.0 - (float)k` into a negation, whose zero has the wrong sign, unless the operand has a name.
            (Op::Add | Op::Sub, [a, b])
                if let Some(symbol) = operator(op)
                    && [a, b].iter().any(|it| it.as_float() == Some(0.0)) =>
            {
                format!("({} {symbol} {})", self.atom(a), self.atom(b))
            }
            (_, [a, b]) if let Some(symbol) = operator(op) => {
                wrapped(format!("({} {symbol} {})", self.beside(a, b), self.beside(b, a)))
            }
            _ => {
                let texts: Vec<_> = operands.iter().map(|operand| self.text(operand)).collect();
                let (a, from) = (&texts[0], self.held(operands[0].scalar()));
                match op {
                    Op::Neg => wrapped(format!("(-{a})")),
                    Op::Not if scalar == Scalar::Bool => format!("(!{a})"),
                    Op::Not => wrapped(format!("(~{a})")),
                    Op::Select => format!("({a} ? {} : {})", texts[1], texts[2]),
                    Op::Distance => format!("((i64)(uintptr_t){a} - (i64)(uintptr_t){})", texts[1]),
                    Op::Bitcast if from == Scalar::Ptr || scalar == Scalar::Ptr => format!("({ty})(uintptr_t){a}"),
                    Op::Bitcast if from.is_float() != scalar.is_float() => call("BITCAST", &[c_type(from), ty, a]),
                    Op::Cast | Op::Bitcast if c_type(from) == ty => a.clone(),
                    Op::Cast | Op::Bitcast => format!("({ty}){a}"),
                    Op::Abs => call(&format!("__builtin_fabs{suffix}"), &texts),
                    Op::Fma => call(&format!("__builtin_fma{suffix}"), &texts),
                    Op::Math(function) => {
                        let prefix = if function.is_instruction() { "__builtin_" } else { "" };
                        call(&format!("{prefix}{}{suffix}", function.name()), &texts)
                    }
                    Op::AllocationStart => call("loopcast_hooks_v1.allocation_start", &texts),
                    Op::AllocationEnd => call("loopcast_hooks_v1.allocation_end", &texts),
                    Op::Setting => match loopcast_ir::Setting::numbered(operands[0].as_int().unwrap_or(0)) {
                        loopcast_ir::Setting::Threads => "(i64)loopcast_hooks_v1.threads()".into(),
                        loopcast_ir::Setting::Devices => {
                            "(i64)(loopcast_hooks_v1.devices ? 1 + (loopcast_hooks_v1.least_cycles == LC_FORCING) : 0)"
                                .into()
                        }
                    },
                    Op::Worthwhile => format!("({a} >= loopcast_hooks_v1.least_cycles)"),
                    _ => unreachable!("valid IR has no scalar {op:?}"),
                }
            }
        }
    }

    /// An operand of an operator. A constant needs no suffix where the other operand gives the type.
    fn beside(&mut self, operand: &Expr, other: &Expr) -> String {
        let text = self.text(operand);
        let is_plain = operand.scalar().is_signed() && operand.as_int().is_some() && other.as_int().is_none();
        if is_plain { text.replace("LL", "") } else { text }
    }

    /// A scalar count of bits, modulo the width of its type.
    pub fn shift_count(&mut self, count: &Expr) -> String {
        let last = self.held(count.scalar()).bits() - 1;
        match count.as_int() {
            Some(count) => (count & i128::from(last)).to_string(),
            None => format!("({} & {last})", self.text(count)),
        }
    }

    fn apart(&mut self, operands: &[Expr]) -> String {
        let spans: Vec<&[Expr]> = operands.chunks(5).collect();
        let is_plain = |span: &&[Expr]| span[1].as_int().is_some_and(|rows| rows < 0) && span[4].as_int().is_some();
        let is_written = |span: usize| spans[span][4].as_int() != Some(0);
        let pairs = (0..spans.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let pairs: Vec<_> = pairs.filter(|&(a, b)| is_written(a) || is_written(b)).collect();
        if !spans.iter().all(is_plain) || pairs.len() > 32 {
            let mut row = |span: &[Expr]| format!("{{{}}}", list(span.iter().map(|field| self.text(field))));
            let rows = list(spans.iter().map(|span| row(span)));
            return format!("loopcast_hooks_v1.apart((const lc_span[]){{{rows}}}, {})", spans.len());
        }
        let fields: Vec<_> = spans.iter().map(|span| list([0, 2, 3].map(|field| self.atom(&span[field])))).collect();
        let tests: Vec<_> = pairs.iter().map(|&(a, b)| call("lc_spans_apart", &[&fields[a], &fields[b]])).collect();
        if tests.is_empty() { "1".to_owned() } else { format!("({})", tests.join(" && ")) }
    }
}
