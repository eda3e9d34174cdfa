//! A definition that is one loop and nothing else.

use loopcast_analysis::plan;
use loopcast_analysis::symbolic::Poly;
use loopcast_front::{Dimension, Shape, Signature};
use loopcast_ir::{Access, Expr, Function, MathMode, Op, Stmt, Var};

use crate::form::{Former, Loop, Step, first_counter, is_uniform};

pub struct Pattern {
    pub parameters: Vec<Var>,
    pub root: Loop,
    /// What must hold of the parameters, such as that no subscript wraps.
    pub conditions: Vec<Expr>,
    /// For each value that the loop carries, the parameter whose one element is set to it.
    pub results: Vec<usize>,
    pub is_elementwise: bool,
}

/// The statements that run if every guard holds, and those guards. `None` if they may run in another order.
fn fast_path(body: &[Stmt], guards: &mut Vec<Expr>) -> Option<Vec<Stmt>> {
    let mut path = Vec::new();
    for stmt in body {
        match stmt {
            Stmt::Block(label, inner) => match &inner[..] {
                [Stmt::Attempt(first, _)] => {
                    path.extend(fast_path(first.strip_suffix(&[Stmt::Break(*label)]).unwrap_or(first), guards)?);
                }
                _ => return None,
            },
            Stmt::Attempt(first, _) => path.extend(fast_path(first, guards)?),
            // Whoever calls the hardware keeps the arrays apart.
            Stmt::Require(guard)
                if guard.any(&mut |it| matches!(it.as_op(), Some((Op::Apart | Op::Worthwhile, _)))) => {}
            Stmt::Require(guard) => guards.push(guard.clone()),
            _ => path.push(stmt.clone()),
        }
    }
    Some(path)
}

impl Pattern {
    pub fn of(definition: &Function, signature: &Signature) -> Option<Self> {
        let (host, mut conditions) = (plan(definition, MathMode::Exact).host, Vec::new());
        let path = fast_path(&host.body, &mut conditions)?;
        let (parameters, assigned) = (host.parameters, loopcast_ir::visit::assigned(&path));
        let is_given = |var| parameters.contains(&var) && !assigned.contains(&var);
        if conditions.iter().any(|it| !is_uniform(it) || it.reads_any(|var| !is_given(var))) {
            return None;
        }
        let mut steps = Former::new(parameters.clone()).form(&path, 0)?.into_iter();
        let Step::Loop(root) = steps.next()? else { return None };
        let stores: Vec<_> = steps.collect();
        let result = |own: Var| {
            let position = stores.iter().find_map(|step| match step {
                Step::Store(Access { view, offset, .. }, value)
                    if offset.as_int() == Some(0) && value.as_var()?.id == own.id =>
                {
                    parameters.iter().position(|it| view.as_var() == Some(*it))
                }
                _ => None,
            })?;
            let parameter = &signature.parameters[position];
            let is_whole = parameter.record.is_none() && parameter.element.bits() == own.ty.scalar.bits();
            (is_whole && parameter.shape == Shape::Array(vec![Dimension::Constant(1)])).then_some(position)
        };
        let results: Vec<_> = root.carried.iter().map(|it| result(it.own)).collect::<Option<_>>()?;
        let is_once = |(place, position)| !results[..place].contains(position);
        let is_elementwise = is_elementwise(&root);
        (stores.len() == results.len() && results.iter().enumerate().all(is_once)).then_some(Self {
            parameters,
            root,
            conditions,
            results,
            is_elementwise,
        })
    }
}

fn is_elementwise(root: &Loop) -> bool {
    let ([Step::Store(place, value)], []) = (&root.body[..], &root.carried[..]) else { return false };
    let is_own = |access: &Access, value: &Expr| {
        Poly::of(&access.offset) == Poly::from(first_counter()) * i128::from(value.scalar().bits() / 8)
    };
    is_own(place, value) && !value.any(&mut |node| node.as_load().is_some_and(|access| !is_own(access, node)))
}
