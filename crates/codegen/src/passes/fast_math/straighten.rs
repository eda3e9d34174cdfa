//! Turns library functions, as the front end lowers them, into the code that one would write by hand.
//!
//! They are run symbolically, which numbers their values and so removes copies, repeats and the traces of inlining.
//! Then each value that is used once moves to its use, which brings every multiply next to its add.

use std::collections::{BTreeMap, HashMap};

use loopcast_ir::{Expr, Function, Kind, Op, Scalar, Stmt, Var, fold, visit};

/// One function with the parameters that all of `sources` have, and the result of each.
///
/// The sources have no loops, use no memory, and return only at their ends.
pub fn straighten(name: &str, sources: &[Function]) -> Function {
    let mut function = Function::new(name, sources[0].pointer_bytes);
    function.parameters = sources[0].parameters.iter().map(|it| function.var(name, it.ty)).collect();
    let (mut state, mut body) = (State::default(), Vec::new());
    for source in sources {
        state.values =
            source.parameters.iter().zip(&function.parameters).map(|(&old, &new)| (old, new.into())).collect();
        state.run(&source.body, &mut function, &mut body);
        let value = state.value_of(source.results[0]);
        let result = function.var(name, value.ty());
        body.push(Stmt::Assign(result, value));
        function.results.push(result);
    }
    while drop_unread(&mut body, &function.results) {}
    move_to_only_use(&mut body);
    Function { body, ..function }
}

#[derive(Clone, Default)]
struct State {
    /// For each variable of the source, the constant or new variable that is its present value.
    values: BTreeMap<Var, Expr>,
    /// Operations on such values, and the new variables that hold them.
    numbers: HashMap<Expr, Var>,
    /// The same, the other way round.
    definitions: HashMap<Var, Expr>,
}

impl State {
    fn value_of(&self, var: Var) -> Expr {
        self.values.get(&var).cloned().unwrap_or_else(|| Expr::bits(var.ty.scalar, 0))
    }

    fn run(&mut self, body: &[Stmt], function: &mut Function, output: &mut Vec<Stmt>) {
        for stmt in body {
            match stmt {
                Stmt::Assign(var, value) => {
                    let value = self.evaluate(value, function, output);
                    self.values.insert(*var, value);
                }
                Stmt::Block(label, inner) => {
                    self.run(inner.strip_suffix(&[Stmt::Break(*label)]).unwrap_or(inner), function, output);
                }
                Stmt::If(condition, first, second) => {
                    let condition = self.evaluate(condition, function, output);
                    let mut arms = [first, second].map(|arm| {
                        let (mut state, mut code) = (self.clone(), Vec::new());
                        state.run(arm, function, &mut code);
                        (state, code)
                    });
                    for var in visit::assigned(std::slice::from_ref(stmt)) {
                        let (before, merged) = (self.value_of(var), function.var("merged", var.ty));
                        output.push(Stmt::Assign(merged, before.clone()));
                        for (state, code) in arms.iter_mut().filter(|(state, _)| state.value_of(var) != before) {
                            code.push(Stmt::Assign(merged, state.value_of(var)));
                        }
                        self.values.insert(var, merged.into());
                    }
                    let [(_, first), (_, second)] = arms;
                    output.push(Stmt::If(condition, first, second));
                }
                Stmt::Assume(_) => {}
                other => unreachable!("the library is straight code, but has {other:?}"),
            }
        }
    }

    fn evaluate(&mut self, expr: &Expr, function: &mut Function, output: &mut Vec<Stmt>) -> Expr {
        match expr.kind() {
            Kind::Const(_) => expr.clone(),
            Kind::Var(var) => self.value_of(*var),
            _ => {
                let operation = expr.map(|operand| self.evaluate(operand, function, output));
                self.number(operation, function, output)
            }
        }
    }

    /// A constant or variable with the value of an expression over new variables.
    fn number(&mut self, expr: Expr, function: &mut Function, output: &mut Vec<Stmt>) -> Expr {
        if expr.as_op().is_none() {
            return expr;
        }
        let expr = expr.map(|operand| self.number(operand.clone(), function, output));
        if let Some(simpler) = fold(&expr).or_else(|| self.simplify(&expr)) {
            return self.number(simpler, function, output);
        }
        let var = *self.numbers.entry(expr.clone()).or_insert_with(|| {
            let var = function.var("value", expr.ty());
            output.push(Stmt::Assign(var, expr.clone()));
            var
        });
        self.definitions.insert(var, expr);
        var.into()
    }

    /// The operands of a value, if `op` made it.
    fn made_by(&self, op: Op, value: &Expr) -> Option<&[Expr]> {
        self.definitions.get(&value.as_var()?)?.as_op().filter(|made| made.0 == op).map(|made| made.1)
    }

    /// The `Bool` that C widened to make this value.
    fn truth(&self, value: &Expr) -> Option<Expr> {
        self.made_by(Op::Cast, value)?.first().filter(|it| it.scalar() == Scalar::Bool).cloned()
    }

    /// Finds the IR's own way to say what C has no operator for.
    fn simplify(&self, expr: &Expr) -> Option<Expr> {
        match expr.as_op()? {
            (Op::Ne, [value, zero]) if zero.as_int() == Some(0) => self.truth(value),
            (Op::Eq, [value, zero]) if zero.as_int() == Some(0) => Some(self.truth(value)?.inverted()),
            (op @ (Op::And | Op::Or), [a, b]) => Some(self.truth(a)?.with(op, &self.truth(b)?).cast(expr.scalar())),
            (Op::Bitcast, [value]) => {
                self.made_by(Op::Bitcast, value)?.first().filter(|it| it.ty() == expr.ty()).cloned()
            }
            (Op::Select, [condition, a, b]) => match self.made_by(Op::Lt, condition)? {
                [low, high] if (low, high) == (a, b) => Some(a.with(Op::Min, b)),
                [low, high] if (low, high) == (b, a) => Some(a.with(Op::Max, b)),
                _ => None,
            },
            _ => None,
        }
    }
}

/// Removes assignments that nothing reads, and tells whether there were any.
fn drop_unread(body: &mut Vec<Stmt>, results: &[Var]) -> bool {
    let read = visit::read(body);
    let mut dropped = false;
    visit::expand(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) if !read.contains(&var) && !results.contains(&var) => {
            dropped = true;
            Vec::new()
        }
        _ => vec![stmt],
    });
    dropped
}

/// Replaces each variable that is set once and read once by its value. Nothing that the value reads changes later.
fn move_to_only_use(body: &mut Vec<Stmt>) {
    let mut counts = BTreeMap::<Var, (usize, usize)>::new();
    visit::statements(body, &mut |stmt| {
        stmt.defines().into_iter().for_each(|var| counts.entry(var).or_default().0 += 1)
    });
    visit::nodes(body, &mut |node| node.as_var().into_iter().for_each(|var| counts.entry(var).or_default().1 += 1));
    let mut moved = BTreeMap::new();
    visit::statements_mut(body, &mut |stmt| {
        for expr in stmt.expressions_mut() {
            *expr = expr.replace(&mut |node| moved.get(&node.as_var()?).cloned());
        }
        if let Stmt::Assign(var, value) = stmt
            && counts[var] == (1, 1)
        {
            moved.insert(*var, value.clone());
        }
    });
    visit::expand(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) if moved.contains_key(&var) => Vec::new(),
        _ => vec![stmt],
    });
}
