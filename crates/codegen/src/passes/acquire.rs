//! Has the host program ask for the memory that it touches itself, since a device may hold a newer copy.
//!
//! A lone access asks for just its bytes. A loop with no launch in it asks once, before it starts, for each object that
//! it may touch, and so runs at full speed.

use std::collections::BTreeMap;

use loopcast_analysis::{Source, Sources};
use loopcast_ir::{Acquire, Expr, Function, Op, Scalar, Stmt, Var, visit};

/// Some bytes from a pointer.
struct Use {
    view: Expr,
    span: (Expr, Expr),
    writes: bool,
}

struct Inserter<'a> {
    function: &'a mut Function,
    sources: Sources,
    /// Variables that keep what the caller passed, for the parameters that are assigned.
    arguments: BTreeMap<Var, Var>,
    /// The enclosing locals that a launch may use, each with a variable that keeps its size.
    locals: BTreeMap<Var, Var>,
}

pub fn before_host_accesses(mut function: Function) -> Function {
    let (sources, assigned) = (Sources::new(&function), visit::assigned(&function.body));
    let mut body = std::mem::take(&mut function.body);
    let mut swapped = function.parameters.clone();
    swapped.retain(|var| var.ty.scalar == Scalar::Ptr && assigned.contains(var));
    let arguments: BTreeMap<_, _> = swapped.into_iter().map(|var| (var, function.var_like(var, var.ty))).collect();
    function.body.extend(arguments.iter().map(|(&parameter, &copy)| Stmt::Assign(copy, parameter.into())));
    Inserter { function: &mut function, sources, arguments, locals: BTreeMap::new() }.insert(&mut body);
    function.body.extend(body);
    function
}

fn has_offer(stmt: &Stmt) -> bool {
    visit::any_statement(std::slice::from_ref(stmt), &mut |inner| matches!(inner, Stmt::Offer(_)))
}

impl Inserter<'_> {
    fn insert(&mut self, body: &mut Vec<Stmt>) {
        for mut stmt in std::mem::take(body) {
            if matches!(stmt, Stmt::For(_) | Stmt::Loop(..)) && !has_offer(&stmt) {
                body.extend(self.whole_objects(&stmt));
                body.push(stmt);
                continue;
            }
            for Use { view, span, writes } in self.uses(&stmt) {
                if self.sources.of(&view).into_iter().any(|source| self.may_be_away(source)) {
                    body.push(Stmt::Acquire(Acquire { view: Some(view), span: Some(span), writes }));
                }
            }
            let is_offered = has_offer(&stmt);
            match &mut stmt {
                Stmt::Offer(_) => {}
                Stmt::Local(var, bytes, inside) if is_offered => {
                    let size = self.function.var("bytes", Scalar::Index);
                    body.push(Stmt::Assign(size, bytes.cast(Scalar::Index)));
                    self.locals.insert(*var, size);
                    self.insert(inside);
                    self.locals.remove(var);
                }
                _ => stmt.bodies_mut().into_iter().for_each(|inner| self.insert(inner)),
            }
            body.push(stmt);
        }
    }

    fn may_be_away(&self, source: Source) -> bool {
        !matches!(source, Source::Local(var) if !self.locals.contains_key(&var))
    }

    /// What a statement itself touches, in the order that it must be fetched.
    fn uses(&self, stmt: &Stmt) -> Vec<Use> {
        let mut uses = Vec::new();
        let mut add = |view: &Expr, start: Expr, bytes: Expr, writes| {
            uses.push(Use { view: view.clone(), span: (start.clone(), start.with(Op::Add, &bytes)), writes });
        };
        let size = |scalar| Expr::index(self.function.bytes_of(scalar));
        for expr in stmt.expressions() {
            expr.walk(&mut |node| {
                if let Some(access) = node.as_load() {
                    add(&access.view, access.offset.cast(Scalar::Index), size(node.scalar()), false);
                } else if let Some((Op::Apart, operands)) = node.as_op() {
                    for table in operands.chunks(5).filter(|it| it[1].as_int().is_none_or(|rows| rows > 0)) {
                        add(&table[0], Expr::index(0), table[1].with(Op::Mul, &size(Scalar::Ptr)), false);
                    }
                }
            });
        }
        if let Stmt::Store(access, value) = stmt {
            add(&access.view, access.offset.cast(Scalar::Index), size(value.scalar()), true);
        }
        uses
    }

    fn whole_objects(&self, looped: &Stmt) -> Vec<Stmt> {
        let mut written = BTreeMap::<Source, bool>::new();
        visit::statements(std::slice::from_ref(looped), &mut |stmt| {
            for used in self.uses(stmt) {
                self.sources.of(&used.view).into_iter().for_each(|it| *written.entry(it).or_default() |= used.writes);
            }
        });
        let acquire = |(source, writes)| {
            let (view, span) = match source {
                Source::Argument(var) => (Some(*self.arguments.get(&var).unwrap_or(&var)), None),
                Source::Local(var) => (Some(var), Some((Expr::index(0), (*self.locals.get(&var)?).into()))),
                Source::Anywhere => (None, None),
            };
            Some(Stmt::Acquire(Acquire { view: view.map(Expr::from), span, writes }))
        };
        written.into_iter().filter_map(acquire).collect()
    }
}
