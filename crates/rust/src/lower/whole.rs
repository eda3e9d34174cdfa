//! A whole function, and its signature.

use std::collections::BTreeSet;

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, count, elements};
use loopcast_front::{Dimension, Parameter, Shape, Signature};
use loopcast_ir::{Expr, Op, Scalar, Var, validate};
use syn::spanned::Spanned;
use syn::{FnArg, Pat};

use super::declared::Declared;
use super::values::{Address, Owner, Place, Slice, Value};
use super::{Lowering, Names};
use crate::scope::Found;
use crate::text::{Outcome, Text, name_of, refuse, shown};
use crate::types::{Classes, Stored};
use crate::{Kernel, Settings};

/// What the parameters have given so far.
#[derive(Default)]
struct Interface {
    parameters: Vec<Parameter>,
    numbers: Vec<(&'static str, bool)>,
    sizes: Vec<Var>,
    constants: BTreeSet<Var>,
}

pub fn kernel(text: &Text, found: &Found, settings: Settings) -> Outcome<Kernel> {
    let (name, span, expansions) = (name_of(&found.signature.ident), found.signature.ident.span(), Default::default());
    let lower = |classes, knows_types| {
        let mut lowering = Lowering {
            text,
            settings,
            expansions: &expansions,
            classes,
            writer: Writer::new("kernel", settings.pointer_bytes),
            names: Names { variables: Vec::new(), scope: found.scope.clone() },
            targets: Vec::new(),
            arrays: Vec::new(),
            entry: Vec::new(),
            constants: Default::default(),
            closures: Default::default(),
            knows_types,
            panics: 0,
            helpers: vec![found.signature],
        };
        lowering.whole(found).map(|lowered| (lowering, lowered))
    };
    let (first, _) = lower(Classes::new(settings.pointer_bytes), false)?;
    first.ensure_closures_called()?;
    let (Lowering { writer, entry, arrays, .. }, (interface, result)) = lower(first.classes, true)?;
    let function = writer.finish([entry, arrays].concat()).or_else(|limit| refuse(span, limit))?;
    validate(&function).or_else(|problem| refuse(span, format!("its types do not agree: {problem}")))?;
    let Interface { parameters, numbers, constants, .. } = interface;
    let signature = Signature { name, parameters, result: function.results.first().map(|it| it.ty.scalar) };
    Ok(Kernel { signature, function, constants, numbers, result, is_associated: found.is_associated })
}

impl<'a> Lowering<'a> {
    fn whole(&mut self, found: &Found<'a>) -> Outcome<(Interface, Option<&'static str>)> {
        let (signature, mut interface) = (found.signature, Interface::default());
        Self::ensure_plain(signature)?;
        if let Some(word) = signature.constness {
            return refuse(word.span, "a `const` function cannot start threads");
        }
        for input in &signature.inputs {
            let FnArg::Typed(input) = input else { return refuse(input.span(), "it takes `self`") };
            self.parameter(input, &mut interface)?;
        }
        self.writer.function.parameters.extend(&interface.sizes);
        let class = if let syn::ReturnType::Type(_, ty) = &signature.output {
            match self.declared(ty)? {
                Declared::Stored(Stored::Number(class)) => Some(class),
                Declared::Tuple(none) if none.is_empty() => None,
                _ => {
                    return refuse(
                        ty.span(),
                        "it returns something other than one number; write results through `&mut` parameters",
                    );
                }
            }
        } else {
            None
        };
        let span = signature.ident.span();
        let value = self.body(&signature.output, Declared::Tuple(Vec::new()), span, |this| this.block(found.block))?;
        if let Some(class) = class {
            let result = Writer::stored(&self.as_class(value, class, span)?);
            let result = self.writer.variable("result", result);
            self.writer.function.results.push(result);
        }
        Ok((interface, class.map(|it| self.classes.name(it))))
    }

    fn parameter(&mut self, input: &'a syn::PatType, interface: &mut Interface) -> Outcome<()> {
        super::expressions::ensure_unconditional(&input.attrs)?;
        let Pat::Ident(pattern) = &*input.pat else {
            return refuse(input.pat.span(), "a parameter must have a plain name");
        };
        let (name, span) = (name_of(&pattern.ident), input.span());
        let (declared, borrow) = match self.declared(&input.ty)? {
            Declared::Reference { to, is_mutable } => (*to, Some(is_mutable)),
            other => (other, None),
        };
        let (element, length) = match (declared, borrow) {
            (Declared::Stored(Stored::Array(element, length)), _) => {
                ((*element).clone(), Some(Dimension::Constant(length as i64)))
            }
            (Declared::Slice(element), Some(_)) => (element, Some(Dimension::Open)),
            (Declared::Stored(number), _) => (number, None),
            _ => {
                return refuse(
                    input.ty.span(),
                    format!(
                        "`{}` is not a number, an array, or a reference to one or to a slice",
                        shown(input.ty.span())
                    ),
                );
            }
        };
        let (class, is_number) = (element.number(), length.is_none() && borrow.is_none());
        let (scalar, is_bool) =
            (Writer::stored(&Expr::int(self.scalar(class), 0)).scalar(), self.scalar(class) == Scalar::Bool);
        let var = self.writer.function.var(&name, if is_number { scalar } else { Scalar::Ptr });
        self.writer.function.parameters.push(var);
        self.writer.fixed.insert(var);

        let mut dimensions = vec![length.clone().unwrap_or(Dimension::Constant(1))];
        let value = if is_number {
            Value::number(if is_bool { apply(&var.into(), Op::Ne, &Expr::int(scalar, 0)) } else { var.into() }, class)
        } else {
            interface.constants.extend((borrow != Some(true)).then_some(var));
            let (bytes, size) =
                (self.writer.function.var(format!("{name}_size"), Scalar::I64), self.classes.bytes(&element));
            if size == 0 || size > 1 << 32 {
                return refuse(span, "its elements have no size, or one of more than 4 GiB");
            }
            interface.sizes.push(bytes);
            let held = self.writer.fix(&format!("{name}_length"), elements(&bytes.into(), &count(size)));
            let known = dimensions[0].evaluate(&[]).map(|length| count(length as u64));
            known.iter().for_each(|known| self.check(apply(known, Op::Le, &held), span, "the array is too short"));
            let mut inner = &element;
            while let Stored::Array(next, length) = inner {
                dimensions.push(Dimension::Constant(*length as i64));
                inner = next;
            }
            let owner = if borrow.is_some() { Owner::Other } else { Owner::Place };
            match length {
                Some(_) => {
                    Value::Slice(Slice { start: Address::of(var), length: known.unwrap_or(held), element, owner })
                }
                None => Value::Reference(Place::Memory(Address::of(var), class, span)),
            }
        };
        interface.numbers.push((self.classes.name(class), length.is_none() && !is_number));
        let shape = if is_number { Shape::Number } else { Shape::Array(dimensions) };
        let is_const = !is_number && borrow != Some(true);
        interface.parameters.push(Parameter {
            name,
            text: shown(span),
            element: scalar,
            record: None,
            is_bool,
            is_const,
            shape,
        });
        self.bind(&input.pat, value)
    }
}
