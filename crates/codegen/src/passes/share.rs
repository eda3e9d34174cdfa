//! Naming the arithmetic that a list of statements repeats. The C compiler would find it too, but the cost model must
//! see which values are held in registers.

use loopcast_ir::{Expr, Function, Scalar, Stmt, Var, visit};
use rustc_hash::FxHashMap;

pub fn repeated_values(function: &mut Function, body: &mut Vec<Stmt>) {
    body.iter_mut().flat_map(Stmt::bodies_mut).for_each(|inner| repeated_values(function, inner));
    let mut uses = FxHashMap::default();
    body.iter().flat_map(Stmt::expressions).for_each(|expr| count(expr, &mut uses));
    let mut sharer = Sharer { function, uses, names: FxHashMap::default(), stmts: Vec::new() };
    for mut stmt in std::mem::take(body) {
        stmt.expressions_mut().into_iter().for_each(|expr| *expr = sharer.shared(expr));
        let own = visit::assigned(std::slice::from_ref(&stmt));
        sharer.names.retain(|value, _| !own.iter().any(|var| value.reads(*var)));
        sharer.stmts.push(stmt);
    }
    *body = sharer.stmts;
}

/// Subscripts and tests stay as they are, for lanes to read.
fn is_arithmetic(expr: &Expr) -> bool {
    expr.as_op().is_some() && !matches!(expr.scalar(), Scalar::Index | Scalar::Ptr)
}

fn count(expr: &Expr, uses: &mut FxHashMap<Expr, usize>) {
    if is_arithmetic(expr) && *uses.entry(expr.clone()).and_modify(|uses| *uses += 1).or_insert(1) == 1 {
        expr.operands().for_each(|operand| count(operand, uses));
    }
}

struct Sharer<'a> {
    function: &'a mut Function,
    uses: FxHashMap<Expr, usize>,
    names: FxHashMap<Expr, Var>,
    stmts: Vec<Stmt>,
}

impl Sharer<'_> {
    fn shared(&mut self, expr: &Expr) -> Expr {
        if let Some(name) = self.names.get(expr) {
            return (*name).into();
        }
        let Some(&uses) = self.uses.get(expr) else { return expr.clone() };
        let value = expr.map(|operand| self.shared(operand));
        // Widening is cheap, and the printer has idioms that look through it.
        let is_widening = expr.operands().count() == 1 && expr.operands().all(|it| it.scalar().is_int());
        if uses == 1 || expr.scalar() == Scalar::Bool || is_widening {
            return value;
        }
        let name = self.function.var("shared", expr.ty());
        self.stmts.push(Stmt::Assign(name, value));
        self.names.insert(expr.clone(), name);
        name.into()
    }
}
