//! The flags with which a nest's original loops give the same bits as its generated code.

use std::collections::BTreeSet;

use loopcast_front::c::Nest;
use loopcast_ir::{Expr, Function, MathMode, Op, Scalar, Stmt, Var, visit};

pub fn flags_for(nests: &[Nest], math: MathMode) -> Vec<String> {
    // The compiler folds these in its own way.
    let called = library_functions(nests).into_iter().filter(|_| math == MathMode::Exact);
    let wraps = nests.iter().any(computes_with_integers).then(|| "-fwrapv".to_owned());
    called.map(|name| format!("-fno-builtin-{name}")).chain(wraps).collect()
}

/// Whether a signed overflow could show in a nest's results, other than through a subscript.
fn computes_with_integers(nest: &Nest) -> bool {
    let is_data = |scalar: Scalar| scalar.is_int() && scalar != Scalar::U64;
    let Function { body, results, .. } = &nest.function;
    let mut found =
        visit::any_statement(body, &mut |it| matches!(it, Stmt::Store(_, value) if value.scalar().is_int()));
    visit::nodes(body, &mut |node| {
        let is_converted =
            matches!(node.as_op(), Some((Op::Cast, [from])) if from.scalar().is_int() && node.scalar().is_float());
        found |= is_converted || node.as_load().is_some() && is_data(node.scalar());
    });
    found || results.iter().any(|var| is_data(var.ty.scalar) && !is_counter(body, *var))
}

/// Whether a variable is only ever set to a sum of variables and constants, as a subscript is.
fn is_counter(body: &[Stmt], var: Var) -> bool {
    let is_step =
        |value: &Expr| !value.any(&mut |node| node.as_op().is_some_and(|(op, _)| !matches!(op, Op::Add | Op::Sub)));
    !visit::any_statement(body, &mut |it| matches!(it, Stmt::Assign(own, value) if *own == var && !is_step(value)))
}

/// The functions of the maths library that nests call.
fn library_functions(nests: &[Nest]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for nest in nests {
        visit::nodes(&nest.function.body, &mut |node| {
            if let Some((Op::Math(function), _)) = node.as_op()
                && !function.is_instruction()
            {
                names.insert(format!("{}{}", function.name(), if node.scalar() == Scalar::F32 { "f" } else { "" }));
            }
        });
    }
    names
}
