//! IR as text: whole functions for developers, and single expressions for messages to users.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use crate::{Access, Acquire, Chunks, Expr, For, Function, Kind, Op, Scalar, Stmt, Transpose, Type, Var};

impl Display for Scalar {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if self.is_vector() { write!(out, "{}x{}", self.scalar, self.lanes) } else { self.scalar.fmt(out) }
    }
}

impl Function {
    /// An expression much as its author would write it in C: with the source's names, loads as they were written,
    /// and no conversions that only widen an integer.
    pub fn show(&self, expr: &Expr) -> String {
        Printer { function: self, uses: None }.operand(expr, CONDITIONAL)
    }
}

/// Shows every type and conversion. A name that several variables share is followed by `.id`.
impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let printer = Printer::exact(self);
        let declare = |vars: &[Var]| vars.iter().map(|&var| printer.declared(var)).collect::<Vec<_>>().join(", ");
        writeln!(out, "function {}({}) -> ({}) {{", self.name, declare(&self.parameters), declare(&self.results))?;
        for table in &self.tables {
            writeln!(out, "  table {}, {} bytes", printer.name(table.view), table.bytes.len())?;
        }
        printer.body(out, &self.body, 1)?;
        writeln!(out, "}}")
    }
}

const CONDITIONAL: u8 = 0;
const UNARY: u8 = 11;
const ATOM: u8 = 12;

/// The C operator of a binary operation, and how tightly it binds.
fn infix(op: Op, scalar: Scalar) -> Option<(&'static str, u8)> {
    Some(match op {
        Op::Or if scalar == Scalar::Bool => ("||", 1),
        Op::And if scalar == Scalar::Bool => ("&&", 2),
        Op::Or => ("|", 3),
        Op::Xor => ("^", 4),
        Op::And => ("&", 5),
        Op::Eq => ("==", 6),
        Op::Ne => ("!=", 6),
        Op::Lt => ("<", 7),
        Op::Le => ("<=", 7),
        Op::Shl => ("<<", 8),
        Op::Shr => (">>", 8),
        Op::Add | Op::Offset => ("+", 9),
        Op::Sub | Op::Distance => ("-", 9),
        Op::Mul => ("*", 10),
        Op::Div => ("/", 10),
        Op::Rem => ("%", 10),
        _ => return None,
    })
}

pub(crate) struct Printer<'a> {
    function: &'a Function,
    /// How many variables have each name. Absent when printing for users.
    uses: Option<HashMap<&'a str, usize>>,
}

impl<'a> Printer<'a> {
    /// A printer that hides nothing.
    pub fn exact(function: &'a Function) -> Self {
        let mut uses = HashMap::new();
        function.variables.iter().for_each(|variable| *uses.entry(variable.name.as_str()).or_default() += 1);
        Self { function, uses: Some(uses) }
    }

    pub fn name(&self, var: Var) -> String {
        let name = self.function.variables.get(var.id as usize).map_or("", |variable| &variable.name);
        let shared = self.uses.as_ref().is_some_and(|uses| uses.get(name) != Some(&1));
        if shared || name.is_empty() { format!("{name}.{}", var.id) } else { name.to_owned() }
    }

    fn declared(&self, var: Var) -> String {
        let range = self.function.variables.get(var.id as usize).and_then(|variable| variable.range);
        let range = range.map_or(String::new(), |(least, greatest)| format!(" in {least}..={greatest}"));
        format!("{}: {}{range}", self.name(var), var.ty)
    }

    pub fn expr(&self, expr: &Expr) -> String {
        self.operand(expr, CONDITIONAL)
    }

    /// The text, in brackets if it binds less tightly than `least`.
    fn operand(&self, expr: &Expr, least: u8) -> String {
        let (text, binding) = match expr.kind() {
            Kind::Const(bits) => (constant(expr, *bits), ATOM),
            Kind::Var(var) => (self.name(*var), ATOM),
            Kind::Load(access) => (self.access(access, expr.ty()), ATOM),
            Kind::Op(op, operands) => self.operation(*op, operands, expr.ty()),
        };
        let binding = if text.starts_with('-') { binding.min(UNARY) } else { binding };
        if binding < least { format!("({text})") } else { text }
    }

    fn operation(&self, op: Op, operands: &[Expr], ty: Type) -> (String, u8) {
        if let ([a, b], Some((sign, binding))) = (operands, infix(op, ty.scalar)) {
            let (sign, b) = match b.as_int() {
                Some(value) if op == Op::Add && value < 0 => ("-", (-value).to_string()),
                _ => (sign, self.operand(b, binding + 1)),
            };
            return (format!("{} {sign} {b}", self.operand(a, binding)), binding);
        }
        let widens = |a: &Expr| a.scalar().is_int() && ty.scalar.is_int() && a.scalar().bits() <= ty.scalar.bits();
        match (op, operands) {
            (Op::Cast, [a]) if self.uses.is_none() && widens(a) => match a.as_op() {
                Some((op, operands)) => self.operation(op, operands, a.ty()),
                None => (self.expr(a), ATOM),
            },
            (Op::Cast, [a]) => (format!("({ty}){}", self.operand(a, UNARY)), UNARY),
            (Op::Neg, [a]) => (format!("-{}", self.operand(a, ATOM)), UNARY),
            (Op::Not, [a]) if ty.scalar == Scalar::Bool => (format!("!{}", self.operand(a, UNARY)), UNARY),
            (Op::Not, [a]) => (format!("~{}", self.operand(a, UNARY)), UNARY),
            (Op::Select, [test, a, b]) => {
                (format!("{} ? {} : {}", self.operand(test, 1), self.operand(a, 1), self.expr(b)), CONDITIONAL)
            }
            _ => (format!("{}({})", function_name(op, ty), self.list(operands)), ATOM),
        }
    }

    fn list(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    fn access(&self, access: &Access, ty: Type) -> String {
        if let (None, Some(site)) = (&self.uses, &access.origin.0) {
            return site.text.clone();
        }
        let mask = access.mask.as_ref().map_or(String::new(), |mask| format!(" if {}", self.expr(mask)));
        format!("{}[{ty} at {}{mask}]", self.operand(&access.view, ATOM), self.expr(&access.offset))
    }

    /// The first line of a statement.
    pub fn header(&self, stmt: &Stmt) -> String {
        let text = |expr| self.expr(expr);
        match stmt {
            Stmt::Assign(var, value) => format!("{} = {}", self.declared(*var), text(value)),
            Stmt::Store(access, value) => format!("{} = {}", self.access(access, value.ty()), text(value)),
            Stmt::If(test, ..) => format!("if {}", text(test)),
            Stmt::Block(label, _) => format!("block L{}", label.0),
            Stmt::Break(label) => format!("break L{}", label.0),
            Stmt::Loop(..) => "loop".to_owned(),
            Stmt::For(For { counter, start, end, step, launch, .. }) => {
                let launch = launch.map_or(String::new(), |number| format!("launch {number}: "));
                let step = if *step == 1 { String::new() } else { format!(" step {step}") };
                format!("{launch}for {} in {} .. {}{step}", self.name(*counter), text(start), text(end))
            }
            Stmt::Local(var, bytes, _) => format!("local {}, {} bytes", self.name(*var), text(bytes)),
            Stmt::Check(check) => {
                format!(
                    "check {} else {:?} [{}]",
                    text(&check.condition),
                    check.message.join("{}"),
                    self.list(&check.values)
                )
            }
            Stmt::Assume(test) => format!("assume {}", text(test)),
            Stmt::Barrier { is_global } => if *is_global { "global barrier" } else { "barrier" }.to_owned(),
            Stmt::Atomic(op, access, value) => {
                format!(
                    "atomic {}({}, {})",
                    op.map_or("store".into(), |op| function_name(op, value.ty())),
                    self.access(access, value.ty()),
                    text(value)
                )
            }
            Stmt::Attempt(..) => "attempt".to_owned(),
            Stmt::Require(test) => format!("require {}", text(test)),
            Stmt::Chunks(Chunks { range, start, end, grain, fixed, cycles, .. }) => {
                let (first, last) = (self.name(range.0), self.name(range.1));
                let [start, end, grain, cycles] = [start, end, grain, cycles].map(text);
                let fixed = if *fixed { "fixed " } else { "" };
                format!("chunks {first} .. {last} of {start} .. {end}, {fixed}grain {grain}, cycles {cycles}")
            }
            Stmt::Transpose(Transpose { ty, to_vectors, rows, row_stride, vectors, count, live }) => {
                let [rows, stride, vectors, count, live] = [rows, row_stride, vectors, count, live].map(text);
                let arrow = if *to_vectors { "->" } else { "<-" };
                format!(
                    "transpose {ty}: rows {rows} stride {stride} {arrow} vectors {vectors}, count {count}, live {live}"
                )
            }
            Stmt::Offer(offer) => format!("offer launch {} ({}), else", offer.launch, self.list(&offer.inputs)),
            Stmt::Acquire(Acquire { view, span, writes }) => {
                let span = span.as_ref().map_or(String::new(), |(a, b)| format!(" at {} .. {}", text(a), text(b)));
                let purpose = if *writes { "write" } else { "read" };
                format!("acquire {}{span} to {purpose}", view.as_ref().map_or("everything".to_owned(), text))
            }
        }
    }

    fn body(&self, out: &mut Formatter, body: &[Stmt], depth: usize) -> fmt::Result {
        let margin = "  ".repeat(depth);
        for stmt in body {
            write!(out, "{margin}{}", self.header(stmt))?;
            for (number, inner) in stmt.bodies().into_iter().enumerate() {
                if number == 0 || !inner.is_empty() {
                    writeln!(out, "{} {{{}", if number == 0 { "" } else { " else" }, source_line(stmt))?;
                    self.body(out, inner, depth + 1)?;
                    write!(out, "{margin}}}")?;
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn source_line(stmt: &Stmt) -> String {
    match stmt {
        Stmt::Loop(origin, _) | Stmt::For(For { origin, .. }) | Stmt::Chunks(Chunks { origin, .. }) => {
            origin.0.as_ref().map_or(String::new(), |site| format!("  // line {}", site.line))
        }
        _ => String::new(),
    }
}

fn constant(expr: &Expr, bits: u64) -> String {
    match expr.scalar() {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F32 => format!("{:?}f", f32::from_bits(bits as u32)),
        Scalar::F64 => format!("{:?}", f64::from_bits(bits)),
        scalar => crate::arithmetic::widen(scalar, bits).to_string(),
    }
}

fn function_name(op: Op, ty: Type) -> String {
    match op {
        Op::Math(function) => format!("{}{}", function.name(), if ty.scalar == Scalar::F32 { "f" } else { "" }),
        Op::Bitcast => format!("bitcast<{ty}>"),
        Op::Broadcast => format!("x{}", ty.lanes),
        Op::Ramp => format!("ramp{}", ty.lanes),
        Op::FirstLanes => format!("first_of{}", ty.lanes),
        _ => format!("{op:?}").to_lowercase(),
    }
}
