//! Elements, rows and lengths, and the arrays that the code makes.

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, cast, count};
use loopcast_ir::{self as ir, Access, Op, Origin, Scalar, Stmt};

use super::values::{Array, Value, int};
use super::{Layout, Lowering};
use crate::tree::{Expr, Kind, Outcome, Span, Type, refuse};

/// The size of an element.
pub fn size_of(scalar: Scalar) -> ir::Expr {
    count(scalar.bits().div_ceil(8).into())
}

impl Array {
    /// The element at an `I64` index.
    pub fn access(&self, index: &ir::Expr, scalar: Scalar, origin: Origin) -> Access {
        Access {
            origin,
            ..Access::new(self.view.clone(), apply(&self.offset, Op::Add, &apply(index, Op::Mul, &size_of(scalar))))
        }
    }

    pub fn is_there(&self) -> ir::Expr {
        apply(&int(0), Op::Le, &self.length)
    }
}

impl<'u> Lowering<'u> {
    pub(super) fn array(&mut self, expr: &'u Expr) -> Outcome<Array> {
        match self.value(expr)? {
            Value::Array(array) if expr.ty != Type::Object => Ok(array),
            _ => self.not_plain(expr.span),
        }
    }

    pub(super) fn origin(&self, span: Span) -> Origin {
        Origin(Some(self.unit.site(span)))
    }

    /// Throws if an array is null.
    pub(super) fn ensure_there(&mut self, array: &Array, ty: Type, span: Span) {
        let holds = match ty {
            Type::Array(_) if array.least.as_int() == Some(0) => return,
            // The second test is the same for all rows, so it can be made once.
            Type::Array(_) if array.least != array.length => {
                apply(&array.is_there(), Op::Or, &apply(&int(0), Op::Le, &array.least))
            }
            _ => array.is_there(),
        };
        self.check(holds, span, "an array is null");
    }

    /// An array, and an `I64` index that is in its bounds.
    pub(super) fn subscript(&mut self, array: &'u Expr, index: &'u Expr, span: Span) -> Outcome<(Array, ir::Expr)> {
        let mut value = Value::Array(self.array(array)?);
        let index = self.after(&mut value, |this| this.number_as(index, Scalar::I32))?;
        let Value::Array(whole) = value else { return self.not_plain(span) };
        let index =
            self.writer.checked_index(index, &whole.length, &self.unit.shown(array.span), &self.unit.site(span));
        Ok((whole, index))
    }

    /// What is at an index that is in bounds, and has this type.
    pub(super) fn element(&mut self, array: &Array, index: &ir::Expr, ty: Type, span: Span) -> Outcome<Value> {
        let (origin, pointer_bytes) = (self.origin(span), count(self.writer.function.pointer_bytes.into()));
        let scalar = match ty {
            Type::Number(scalar) => {
                return Ok(Value::Number(Writer::load(scalar, array.access(index, scalar, origin))));
            }
            Type::Array(scalar) => scalar,
            _ => return self.not_plain(span),
        };
        let source = [array.source[0].clone(), cast(index, Scalar::I32)];
        let mut row =
            Array { view: array.view.clone(), length: array.least.clone(), least: int(0), source, ..Array::null() };
        if self.layout == Layout::Packed {
            row.offset = apply(&apply(index, Op::Mul, &cast(&array.least, Scalar::I64)), Op::Mul, &size_of(scalar));
            return Ok(Value::Array(row));
        }
        let name = self.unit.shown(span);
        let load = |scalar, table: &ir::Expr, size: &ir::Expr| {
            ir::Expr::load(
                scalar,
                Access { origin: origin.clone(), ..Access::new(table.clone(), apply(index, Op::Mul, size)) },
            )
        };
        row.view = self.writer.fix(&name, load(Scalar::Ptr, &array.view, &pointer_bytes));
        if self.layout == Layout::Ragged {
            row.length =
                self.writer.fix(&format!("{name}.length"), load(Scalar::I32, &array.lengths, &size_of(Scalar::I32)));
            row.least = array.least.clone();
        }
        Ok(Value::Array(row))
    }

    /// The value of a new variable, which may be a new array.
    pub(super) fn initial(&mut self, name: &str, expr: &'u Expr) -> Outcome<Value> {
        let (scalar, length, elements) = match (expr.ty, &expr.kind) {
            (Type::Array(scalar), Kind::New(length)) => (scalar, self.number_as(length, Scalar::I32)?, None),
            (Type::Array(scalar), Kind::List(all)) => (scalar, int(all.len() as i64), Some(all)),
            (_, Kind::New(_) | Kind::List(_)) => return refuse(expr.span, "it makes an array of rows or of objects"),
            _ => return self.value(expr),
        };
        let (length, origin) = (self.writer.fix(&format!("{name}.length"), length), self.origin(expr.span));
        self.check(apply(&int(0), Op::Le, &length), expr.span, "a length is negative");
        // Java would throw an error for what its heap cannot hold.
        self.check(apply(&length, Op::Le, &int(1 << 24)), expr.span, "a new array has more than 2^24 elements");
        let bytes = apply(&cast(&length, Scalar::I64), Op::Mul, &size_of(scalar));
        let view = self.writer.object(name, &bytes);
        self.writer.fixed.insert(view);
        self.writer.emit(Stmt::Local(view, bytes, Vec::new()));
        let array = Array { depth: self.depth, ..Array::of(view, length.clone()) };
        if elements.is_none() {
            self.writer.repeat(&cast(&length, Scalar::I64), |writer, index| {
                writer.store(array.access(index, scalar, origin.clone()), &ir::Expr::int(scalar, 0))
            });
        }
        for (index, element) in (0..).zip(elements.into_iter().flatten()) {
            let value = self.number_as(element, scalar)?;
            self.writer.store(array.access(&count(index), scalar, origin.clone()), &value);
        }
        Ok(Value::Array(array))
    }

    /// So many elements of an array from a first, both `I32`.
    pub(super) fn stretch(
        &mut self,
        array: &Array,
        scalar: Scalar,
        [first, length]: [&ir::Expr; 2],
        span: Span,
    ) -> Array {
        let [first, length, all] = [first, length, &array.length].map(|it| cast(it, Scalar::I64));
        let fits = [(&count(0), &first), (&count(0), &length), (&apply(&first, Op::Add, &length), &all)]
            .map(|(a, b)| apply(a, Op::Le, b));
        self.check(
            fits.iter().fold(ir::Expr::bool(true), |all, it| apply(&all, Op::And, it)),
            span,
            "a range is out of bounds",
        );
        Array {
            offset: array.access(&first, scalar, Origin::default()).offset,
            length: cast(&length, Scalar::I32),
            ..array.clone()
        }
    }
}
