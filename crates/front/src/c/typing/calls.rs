//! Calls of the unit's own functions, of the C library and of the compiler's built-ins.

use lang_c::ast::{CallExpression, Expression};
use lang_c::span::Node;
use loopcast_ir::{self as ir, MathFn, Op, Scalar};

use super::Typer;
use super::operators::{number, operation};
use crate::c::items::Role;
use crate::c::scope::Symbol;
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Kind, Outcome, refuse};
use crate::c::types::{Form, Type};

/// What the names in `library.c` start with.
pub const PREFIX: &str = "__loopcast_";

/// The operation and its number of operands, for the `double` version of a function of `math.h`.
fn math_operation(name: &str) -> Option<(Op, usize)> {
    match name {
        "fabs" => Some((Op::Abs, 1)),
        "fma" => Some((Op::Fma, 3)),
        "nearbyint" => Some((Op::Math(MathFn::Rint), 1)),
        _ => MathFn::ALL.iter().find(|it| it.name() == name).map(|&it| (Op::Math(it), it.arity())),
    }
}

impl<'u> Typer<'_, 'u> {
    fn callee(&self, expression: &Node<Expression>) -> Option<&'u str> {
        if let Expression::Identifier(name) = &expression.node { Some(self.name(name)) } else { None }
    }

    pub fn call(&mut self, call: &CallExpression, span: Span) -> Outcome<Expr> {
        if let Some(generic) = self.callee(&call.callee).and_then(|name| name.strip_prefix("__tg_"))
            && let Some(known) = self.overloaded(generic, &call.arguments, span)?
        {
            return Ok(known);
        }
        let (name, declared) = match self.callee(&call.callee).map(|name| (name, self.lookup(name))) {
            Some((name, Some(Symbol::Function(result)))) => (name, Some(result)),
            Some((name, None)) if !self.unit.items.names.contains_key(name) => (name, None),
            Some((name, None | Some(Symbol::Typedef(_)))) => (name, Some(Type::opaque(format!("it calls `{name}`")))),
            _ => return refuse(span, "it calls a function through a pointer"),
        };
        let (arguments, found) = (&call.arguments[..], self.unit.items.names.get(name));
        let definition = found.filter(|found| found.role == Role::FunctionBody);
        let is_builtin = name.starts_with("__builtin_");
        if definition.is_none_or(|found| self.unit.tokens.file(found.at).is_system)
            && (is_builtin || declared.is_some())
            && let Some(known) = self.library(name, arguments, span)?
        {
            // A declaration with another result is of the user's own function, in another file.
            let agrees = |ty: &Type| definition.is_some() || known.ty.form == Form::Void || *ty == known.ty;
            if declared.as_ref().is_none_or(agrees) {
                return Ok(known);
            }
        }
        let attempt = match definition {
            Some(found) if found.is_unusual => refuse(span, format!("it calls `{name}`, which the linker may replace")),
            Some(found) if !self.program.is_whole && self.unit.is_exported(found) => {
                refuse(span, format!("it calls `{name}`, which under `-fPIC` the linker may replace; make it `static`"))
            }
            _ => self.defined_call(name, arguments, span),
        };
        Ok(attempt.unwrap_or_else(|obstacle| {
            let ty = declared.unwrap_or_else(|| Type::opaque(&*obstacle.reason));
            let arguments: Vec<_> = arguments.iter().map(|argument| self.expression(argument)).collect();
            Expr::new(ty, Kind::Unsupported(obstacle), arguments, span)
        }))
    }

    /// Fails only before it has typed any argument.
    fn defined_call(&mut self, name: &str, arguments: &[Node<Expression>], span: Span) -> Outcome<Expr> {
        let body = self.program.body(name, span)?;
        if body.parameters.len() != arguments.len() {
            let reason = format!("it calls `{name}` with {} arguments for {}", arguments.len(), body.parameters.len());
            return refuse(span, reason);
        }
        let types: Vec<_> = body.parameters.iter().map(|(id, _)| self.program[*id].ty.clone()).collect();
        let arguments: Vec<_> = arguments.iter().zip(&types).map(|(it, ty)| self.value_as(it, ty)).collect();
        Ok(Expr::new(body.result.clone(), Kind::Call(body), arguments, span))
    }

    pub fn call_with<const N: usize>(&mut self, name: &str, values: [Expr; N], span: Span) -> Outcome<Expr> {
        let (body, mut arguments) = (self.program.body(name, span)?, Vec::new());
        for (value, (id, _)) in values.into_iter().zip(&body.parameters) {
            arguments.push(self.convert(value, &self.program[*id].ty.clone())?);
        }
        Ok(Expr::new(body.result.clone(), Kind::Call(body), arguments, span))
    }

    /// A call of a standard function or a built-in, if it is one that loopcast knows.
    fn library(&mut self, name: &str, arguments: &[Node<Expression>], span: Span) -> Outcome<Option<Expr>> {
        let float = |ty, value| Expr::constant(ir::Expr::float(ty, value), span);
        let is_empty_string = |it: &Node<Expression>| self.unit.tokens.bytes(self.span(it).start) == b"\"\"";
        let long = self.unit.target.long;
        let bare = name.trim_start_matches("__builtin_");
        Ok(Some(match (name, arguments) {
            ("__builtin_inf" | "__builtin_huge_val", []) => float(Scalar::F64, f64::INFINITY),
            ("__builtin_inff" | "__builtin_huge_valf", []) => float(Scalar::F32, f64::INFINITY),
            ("__builtin_nan", [payload]) if is_empty_string(payload) => float(Scalar::F64, f64::NAN),
            ("__builtin_nanf", [payload]) if is_empty_string(payload) => float(Scalar::F32, f64::NAN),
            ("__builtin_expect", [value, _]) => self.value_as(value, &long.into()),
            ("__builtin_assume_aligned", [pointer, ..]) => self.value_as(pointer, &Type::from(Form::Void).pointer()),
            // For generated callers, which hand each call a row of one array.
            ("__builtin_loopcast_part", [pointer, bytes]) => {
                let ty = Type::from(Form::Void).pointer();
                let operands = [self.value_as(pointer, &ty), self.value_as(bytes, &Scalar::I64.into())];
                Expr::new(ty, Kind::Part, operands, span)
            }
            ("abs", [_]) => self.apply(Op::Abs, Scalar::I32, arguments, span),
            ("labs", [_]) => self.apply(Op::Abs, long, arguments, span),
            ("llabs" | "imaxabs", [_]) => self.apply(Op::Abs, Scalar::I64, arguments, span),
            ("__builtin_complex", [re, im]) => {
                let (re, im) = (self.value(re)?, self.value(im)?);
                self.pair(re, im, span)?
            }
            ("__builtin_tgmath", _) => return self.type_generic(arguments, span),
            ("memcpy" | "memset", [to, from, bytes]) => return self.memory_call(name, [to, from, bytes], span),
            ("__builtin_isnan" | "__builtin_isinf_sign" | "__builtin_isfinite" | "__builtin_isnormal", [value]) => {
                let value = self.value(value)?;
                let suffix = if value.ty.scalar() == Some(Scalar::F32) { "f" } else { "" };
                self.call_with(&format!("{PREFIX}{name}{suffix}"), [value], span)?
            }
            _ => {
                let single = bare.strip_suffix('f').and_then(math_operation).map(|it| (it, Scalar::F32));
                match math_operation(bare).map(|it| (it, Scalar::F64)).or(single) {
                    Some(((op, arity), ty)) if arity == arguments.len() => self.apply(op, ty, arguments, span),
                    _ => return Ok(self.defined_call(&format!("{PREFIX}{name}"), arguments, span).ok()),
                }
            }
        }))
    }

    fn apply(&mut self, op: Op, ty: Scalar, arguments: &[Node<Expression>], span: Span) -> Expr {
        let operands: Vec<_> = arguments.iter().map(|argument| self.value_as(argument, &ty.into())).collect();
        operation(ty, op, operands, span)
    }

    /// gcc's `tgmath.h` lists the `float` and `double` functions first, then the others, then the arguments.
    fn type_generic(&mut self, arguments: &[Node<Expression>], span: Span) -> Outcome<Option<Expr>> {
        let Some((op, arity)) = arguments.get(1).and_then(|it| self.callee(it)).and_then(math_operation) else {
            return Ok(None);
        };
        self.by_type(op, &arguments[arguments.len().saturating_sub(arity)..], span)
    }

    /// clang's `tgmath.h` has overloaded functions instead, one of which only gives the type that arguments take.
    fn overloaded(&mut self, name: &str, arguments: &[Node<Expression>], span: Span) -> Outcome<Option<Expr>> {
        match if name == "promote" { Some((Op::Abs, 1)) } else { math_operation(name) } {
            Some((op, arity)) if arity == arguments.len() => self.by_type(op, arguments, span),
            _ => Ok(None),
        }
    }

    fn by_type(&mut self, op: Op, operands: &[Node<Expression>], span: Span) -> Outcome<Option<Expr>> {
        let values = operands.iter().map(|operand| self.value(operand)).collect::<Outcome<Vec<_>>>()?;
        if values.iter().any(|value| self.is_complex(&value.ty)) {
            return refuse(span, "it calls a function of `tgmath.h` on a complex number");
        }
        let is_single = values.iter().all(|value| value.ty.scalar() == Some(Scalar::F32));
        let ty = if is_single { Scalar::F32 } else { Scalar::F64 };
        let values = values.into_iter().map(|value| self.convert(value, &ty.into())).collect::<Outcome<Vec<_>>>()?;
        Ok(Some(operation(ty, op, values, span)))
    }

    /// `signbit(x)` as a condition. Its value as a number differs between compilers.
    pub fn sign_test(&mut self, expression: &Node<Expression>) -> Option<Expr> {
        let Expression::Call(call) = &expression.node else { return None };
        let ("__builtin_signbit", [value]) = (self.callee(&call.node.callee)?, &call.node.arguments[..]) else {
            return None;
        };
        let (value, span) = (self.value(value).ok()?, self.span(expression));
        let bits = Scalar::int(value.ty.scalar().filter(|it| it.is_float())?.bits(), true);
        let signed = operation(bits, Op::Bitcast, [value], span);
        Some(operation(Scalar::Bool, Op::Lt, [signed, number(bits, 0, span)], span))
    }

    /// `memcpy` or `memset`. Where one covers a whole object, that object need not be in memory.
    fn memory_call(&mut self, name: &str, arguments: [&Node<Expression>; 3], span: Span) -> Outcome<Option<Expr>> {
        let [to, from, bytes] = [self.value(arguments[0])?, self.value(arguments[1])?, self.value(arguments[2])?];
        let mut whole_object = |pointer: &Expr| {
            let place = pointer.operands.first().filter(|_| matches!(pointer.kind, Kind::Address | Kind::Decay))?;
            let size = self.program.bytes(&place.ty, span).ok()??;
            (bytes.as_int() == Some(size.into()) && place.ty.form != Form::Bool).then(|| place.clone())
        };
        let (target, source) = (whole_object(&to), whole_object(&from));
        let is_number = |place: &Expr| matches!(place.ty.form, Form::Number(_));
        let (target, source) = match (name, target, source) {
            ("memset", Some(target), _) if from.as_int() == Some(0) => {
                return Ok(Some(Expr::new(Form::Void, Kind::Clear, [target], span)));
            }
            ("memcpy", Some(target), Some(source)) if is_number(&target) && is_number(&source) => (target, source),
            ("memcpy", Some(target), _) if is_number(&target) || from.ty.pointee() == Some(&target.ty) => {
                let from = self.convert(from, &target.ty.pointer())?;
                (target, self.dereference(from)?)
            }
            ("memcpy", _, Some(source)) if is_number(&source) => {
                let to = self.convert(to, &source.ty.unqualified().pointer())?;
                (self.dereference(to)?, source)
            }
            _ => return self.call_with(&format!("{PREFIX}{name}"), [to, from, bytes], span).map(Some),
        };
        let ty = source.ty.unqualified();
        let mut value = source.wrapped(ty, Kind::Read);
        if let Form::Number(scalar) = target.ty.form
            && value.ty.form != target.ty.form
        {
            value = operation(scalar, Op::Bitcast, [value], span);
        }
        let assignment = Expr::new(value.ty.clone(), Kind::Assign, [target, value], span);
        Ok(Some(assignment.wrapped(Form::Void, Kind::Retype)))
    }
}
