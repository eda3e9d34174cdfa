//! A whole static method, called as a C function would be.

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, cast, count, elements};
use loopcast_front::{Dimension, Parameter, Shape, Signature};
use loopcast_ir::{Expr, Function, MathMode, Op, Scalar};

use super::arrays::size_of;
use super::values::{Array, Value, int};
use super::{Layout, Lowering};
use crate::tree::{Method, Outcome, Span, Type, Unit, Variable, refuse};

/// After the method's own parameters come two for each array of rows: the number of its rows, and their length.
pub fn whole(unit: &Unit, method: &Method, math: MathMode) -> Outcome<(Signature, Function)> {
    let header = Span { end: method.body.span.start, ..method.span };
    let result = match method.result {
        _ if !method.is_static => return refuse(header, "it is not static"),
        Some(ty @ (Type::Void | Type::Number(_))) => ty,
        _ => return refuse(header, "it returns something other than a primitive"),
    };
    let mut lowering = Lowering::new(unit, method, math, Layout::Packed);
    let (mut parameters, mut shapes, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
    for &id in &method.parameters {
        let Variable { name, ty, declaration, .. } = &unit.variables[id];
        let (span, Type::Number(scalar) | Type::Array(scalar) | Type::Rows(scalar)) =
            (declaration.unwrap_or(header), *ty)
        else {
            return lowering.not_plain(declaration.unwrap_or(header));
        };
        let (slots, mut value) = lowering.parameters(name, *ty, 0);
        lowering.writer.function.parameters.push(slots[0]);
        let mut shape = Shape::Number;
        if let Value::Array(Array { length, least, lengths, .. }) = &mut value {
            let bytes = *sizes.push_mut(lowering.writer.function.var(format!("{name}_size"), Scalar::I64));
            let held = elements(&bytes.into(), &size_of(scalar));
            *lengths = Expr::bits(Scalar::Ptr, 0);
            shape = Shape::Array(if let Type::Rows(_) = ty {
                let needed = apply(&cast(length, Scalar::I64), Op::Mul, &cast(least, Scalar::I64));
                let fits =
                    [apply(&int(0), Op::Le, length), apply(&int(0), Op::Le, least), apply(&needed, Op::Le, &held)];
                fits.into_iter()
                    .for_each(|it| lowering.check(it, span, "the array does not have those rows and columns"));
                shapes.extend([(format!("{name}_rows"), slots[1]), (format!("{name}_columns"), slots[2])]);
                [2, 1].map(|back| Dimension::Parameter(method.parameters.len() + shapes.len() - back)).into()
            } else {
                lowering.check(
                    apply(&held, Op::Le, &count(i32::MAX as u64)),
                    span,
                    "the array is longer than Java allows",
                );
                lowering.writer.assign(slots[1], cast(&held, Scalar::I32));
                *least = int(0);
                vec![Dimension::Open]
            });
        }
        let element = Writer::stored(&Expr::int(scalar, 0)).scalar();
        let text = format!("{} {name}", ty.spelt());
        parameters.push(Parameter {
            name: name.clone(),
            text,
            element,
            record: None,
            is_bool: scalar == Scalar::Bool,
            is_const: false,
            shape,
        });
        lowering.declare(id, Some(value), span)?;
    }
    for (name, var) in shapes {
        lowering.writer.function.parameters.push(var);
        parameters.push(Parameter {
            text: format!("int {name}"),
            name,
            element: Scalar::I32,
            record: None,
            is_bool: false,
            is_const: false,
            shape: Shape::Number,
        });
    }
    lowering.writer.function.parameters.extend(sizes);

    let value = lowering.vacant("result", result, header)?;
    lowering.body(method, &value)?;
    for part in value.into_parts() {
        let result = lowering.writer.variable("result", Writer::stored(&part));
        lowering.writer.function.results.push(result);
    }
    let function = lowering.writer.finish(Vec::new()).or_else(|limit| refuse(header, limit))?;
    for (parameter, is_written) in parameters.iter_mut().zip(loopcast_analysis::written_parameters(&function)) {
        parameter.is_const = parameter.shape != Shape::Number && !is_written;
    }
    Ok((
        Signature { name: method.name.clone(), parameters, result: function.results.first().map(|it| it.ty.scalar) },
        function,
    ))
}
