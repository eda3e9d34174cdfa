//! Arrays and vectors that the function makes.

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, cast, count, within};
use loopcast_ir::{Expr, Op, Origin, Scalar, Stmt};
use proc_macro2::Span;
use syn::spanned::Spanned;

use super::Lowering;
use super::values::{Address, Owner, Slice, Value};
use crate::text::{Outcome, refuse};
use crate::types::{Class, Stored};

/// A longer array is copied or filled by a loop.
const MOST_UNROLLED: i128 = 32;
const MOST_BYTES: u64 = 1 << 32;

impl<'a> Lowering<'a> {
    /// Has `each` write the code for every index below a length.
    pub(super) fn for_indices(&mut self, length: &Expr, mut each: impl FnMut(&mut Writer, &Expr)) {
        match length.as_int() {
            Some(length @ ..=MOST_UNROLLED) => {
                (0..length).for_each(|index| each(&mut self.writer, &count(index as u64)))
            }
            _ => self.writer.repeat(length, each),
        }
    }

    /// The type and size of each number in a slice, and how many there are.
    fn flat(&self, slice: &Slice) -> (Scalar, Expr, Expr) {
        let class = slice.element.number();
        (
            self.scalar(class),
            count(self.classes.bytes(&Stored::Number(class))),
            apply(&slice.length, Op::Mul, &count(slice.element.numbers())),
        )
    }

    pub(super) fn copy(&mut self, to: &Address, from: &Slice, span: Span) {
        let ((scalar, size, numbers), origin) = (self.flat(from), Origin(Some(self.text.site(span))));
        let [to, from] = [to, &from.start]
            .map(|it| Address { view: it.view.clone(), offset: self.writer.shared("offset", it.offset.clone()) });
        self.for_indices(&numbers, |writer, index| {
            let [to, from] = [&to, &from].map(|it| it.moved(&apply(index, Op::Mul, &size)).access(origin.clone()));
            writer.store(to, &Writer::load(scalar, from));
        });
    }

    /// Sets every element.
    pub(super) fn fill(&mut self, slice: &Slice, value: Value<'a>, span: Span) -> Outcome<()> {
        let (size, origin) = (count(self.classes.bytes(&slice.element)), Origin(Some(self.text.site(span))));
        if let Stored::Number(class) = slice.element {
            let value = self.as_class(value, class, span)?;
            let value = self.writer.fix("filling", value);
            self.for_indices(&slice.length, |writer, index| {
                writer.store(slice.start.moved(&apply(index, Op::Mul, &size)).access(origin.clone()), &value)
            });
            return Ok(());
        }
        let Value::Slice(row) = self.kept("filling", value, false, span)? else {
            return refuse(span, "it fills rows with a number");
        };
        self.classes.unify_stored(&slice.element, &self.stored_as(&Value::Slice(row.clone()), span)?, span)?;
        let index = Expr::from(self.writer.function.var("row", Scalar::I64));
        let outer = self.writer.open();
        self.copy(&slice.start.moved(&apply(&index, Op::Mul, &size)), &row, span);
        let body = self.writer.close(outer);
        self.writer.repeat(&slice.length, |writer, counter| {
            writer.body.extend(index.as_var().map(|var| Stmt::Assign(var, counter.clone())).into_iter().chain(body));
        });
        Ok(())
    }

    /// Memory that lasts for the present iteration of the innermost loop.
    fn allocate(&mut self, name: &str, element: Stored, length: u64, span: Span) -> Outcome<Slice> {
        let bytes = self.classes.bytes(&element).saturating_mul(length);
        if bytes > MOST_BYTES {
            return refuse(span, "it has an array of more than 4 GiB");
        }
        let view = self.writer.object(name, &count(bytes));
        self.writer.fixed.insert(view);
        self.arrays.push(Stmt::Local(view, count(bytes), Vec::new()));
        Ok(Slice { start: Address::of(view), length: count(length), element, owner: Owner::Itself })
    }

    /// An array that nothing else has.
    pub(super) fn owned(&mut self, name: &str, array: Slice, span: Span) -> Outcome<Slice> {
        if array.owner == Owner::Itself {
            array.start.view.as_var().into_iter().for_each(|view| self.writer.function[view].name = name.into());
            return Ok(array);
        }
        let Stored::Array(_, length) = self.stored_as(&Value::Slice(array.clone()), span)? else { return Ok(array) };
        let copy = self.allocate(name, array.element.clone(), length, span)?;
        self.copy(&copy.start, &array, span);
        Ok(copy)
    }

    /// The type of a value as an element.
    fn stored_as(&self, value: &Value<'a>, span: Span) -> Outcome<Stored> {
        match value {
            Value::Number(number) => Ok(Stored::Number(number.class)),
            Value::Slice(array) if let Some(length) = array.length.as_int().filter(|_| array.is_array()) => {
                Ok(Stored::Array(array.element.clone().into(), length as u64))
            }
            _ => refuse(span, "an array can hold only numbers, or arrays of them"),
        }
    }

    /// The numbers of a value, if it is a constant.
    fn constants_in(&self, value: &Value<'a>) -> Option<Vec<Expr>> {
        let (Value::Slice(array), class) = (value, self.stored_as(value, Span::call_site()).ok()?.number()) else {
            return self.as_number(value.clone(), Span::call_site()).ok().map(|it| vec![Writer::stored(&it.expr)]);
        };
        let table = self
            .writer
            .function
            .table(array.start.view.as_var()?)
            .filter(|_| array.start.offset.as_int() == Some(0))?;
        let scalar = Writer::stored(&Expr::int(self.scalar(class), 0)).scalar();
        let number =
            |bytes: &[u8]| Expr::bits(scalar, bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte)));
        let all = table.bytes.chunks(scalar.bits() as usize / 8).map(number);
        Some(all.take(self.flat(array).2.as_int()? as usize).collect())
    }

    /// `[a, b, c]`
    pub(super) fn list(&mut self, list: &'a syn::ExprArray) -> Outcome<Value<'a>> {
        let (span, values) = (list.span(), self.operands(&list.elems)?);
        let Some(first) = values.first() else { return refuse(span, "it has an empty array") };
        let (element, length) = (self.stored_as(first, span)?, values.len() as u64);
        values.iter().try_for_each(|it| self.classes.unify_stored(&element, &self.stored_as(it, span)?, span))?;
        let constants = values.iter().map(|it| self.constants_in(it)).collect::<Option<Vec<_>>>();
        if let Some(view) = constants.and_then(|all| self.writer.table("table", &all.concat())) {
            self.writer.fixed.insert(view);
            return Ok(Value::Slice(Slice {
                start: Address::of(view),
                length: count(length),
                element,
                owner: Owner::Constant,
            }));
        }
        let array = self.allocate("array", element, length, span)?;
        for (index, value) in (0..).zip(values) {
            let place = self.element(&array, &count(index), span);
            self.write(&place, value, span)?;
        }
        Ok(Value::Slice(array))
    }

    /// `[value; length]`
    pub(super) fn repetition(&mut self, it: &'a syn::ExprRepeat) -> Outcome<Value<'a>> {
        let (span, value, length) = (it.span(), self.value(&it.expr)?, self.constant_length(&it.len)?);
        let array = self.allocate("array", self.stored_as(&value, span)?, length, span)?;
        self.fill(&array, value, span)?;
        Ok(Value::Slice(array))
    }

    pub(super) fn constant_length(&mut self, length: &'a syn::Expr) -> Outcome<u64> {
        let value = self.value(length)?;
        let known = self.as_class(value, Class::USIZE, length.span())?.as_int();
        known.map_or_else(
            || refuse(length.span(), "the length of an array must be plain arithmetic on constants"),
            |it| Ok(it as u64),
        )
    }

    /// `vec![value; length]`, as the value of a variable in the block that starts at `block`.
    pub(super) fn vector(&mut self, name: &str, it: &'a syn::ExprRepeat, block: Span) -> Outcome<Value<'a>> {
        let span = it.expr.span().join(it.len.span()).unwrap_or(block);
        let [value, length] = self.some_operands([&*it.expr, &*it.len])?;
        let length = cast(&self.as_class(length, Class::USIZE, span)?, Scalar::I64);
        let (length, element) = (self.writer.fix(&format!("{name}_length"), length), self.stored_as(&value, span)?);
        let size = self.classes.bytes(&element).max(1);
        self.check(within(&length, &count(MOST_BYTES / size + 1)), span, "a vector of more than 4 GiB");
        let bytes = apply(&length, Op::Mul, &count(size));
        let view = self.writer.object(name, &bytes);
        self.writer.emit(Stmt::Local(view, bytes, Vec::new()));
        let owner = Owner::Vector(self.targets.len(), (block.start().line, block.start().column));
        let mut vector = Value::Slice(Slice { start: Address::of(view), length, element, owner });
        self.fill(&self.as_slice(vector.clone(), span)?, value, span)?;
        // Two of one block may be swapped.
        vector.parts().into_iter().for_each(|part| *part = self.writer.variable(name, part.clone()).into());
        Ok(vector)
    }
}
