//! Versioning: a source loop nest again, with counted loops and polynomial subscripts, under a guard.
//!
//! The new nest has variables of its own, so that the original can still run if a requirement fails. Each of its loads
//! is a whole assignment, and each access has a variable for its view and an `Index` offset. It is valid only where
//! views that differ do not overlap, and where nothing overwrites what the guard has loaded.

mod checks;
mod lift;
mod loads;
mod loops;
mod picks;

use std::collections::{BTreeMap, BTreeSet};

pub use lift::loosely;
pub use loads::name_loads;
use loopcast_ir::{Expr, For, Function, Kind, Op, Scalar, Stmt, Var, visit};
pub use loops::leaves;

use crate::guard::Guard;
use crate::rewrite::{
    Live, always_jumps, has_requirement, jumps_out, jumps_to, may_trap, rename, simplify, simplify_node, size, tidy,
};
use crate::symbolic::{Poly, Scope};

/// Larger values are given a name instead of being substituted.
const LARGEST_VALUE: usize = 120;

/// A counted loop with what surrounds it.
#[derive(Clone, Debug)]
pub struct Nest {
    /// What must hold.
    pub guard: Guard,
    /// The loop.
    pub root: For,
    /// What follows it, down to giving the original variables their values.
    pub after: Vec<Stmt>,
    /// How the source can take over at an iteration, if each of its iterations is one of the root's.
    pub resumption: Option<Resumption>,
}

/// The source's variables, as a nest has them between two iterations.
#[derive(Clone, Debug)]
pub struct Resumption {
    /// The nest's variable for each that the source sets.
    pub renamed: BTreeMap<Var, Var>,
    /// For those of them that follow from the counter, the value at the start of an iteration.
    pub counted: BTreeMap<Var, Expr>,
}

/// What a version may count on.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// That views which differ do not overlap. With `speculate`, it may have requirements that only help its speed.
    Apart { speculate: bool },
    /// Only that these views and the tables are never written.
    Only(&'a BTreeSet<Var>),
}

/// What one attempt at versioning teaches the next.
#[derive(Clone, Default, PartialEq)]
struct Lessons {
    /// The views that the nest stores to; `None` stands for all that change within it.
    stored: BTreeSet<Option<Var>>,
    /// The places that it stores to again and again, so that the guard must not load them.
    pinned: BTreeSet<(Var, Poly)>,
}

/// A value in memory that a variable holds.
#[derive(Clone)]
struct Loaded {
    view: Var,
    offset: Poly,
    value: Var,
}

/// What is known at one place in the nest.
#[derive(Clone, Default)]
struct State {
    /// The values of variables, over symbols, counters and variables that are set once.
    values: BTreeMap<Var, Expr>,
    loads: Vec<Loaded>,
    scope: Scope,
    /// The enclosing loops' counters and ranges, if this place is reached in each of their iterations.
    reached: Option<Vec<(Var, Poly, Poly)>>,
    /// The statements so far.
    out: Vec<Stmt>,
}

struct Versioner<'a> {
    function: &'a mut Function,
    guard: Guard,
    state: State,
    /// The variables that may be set more than once.
    mutable: BTreeSet<Var>,
    /// Those that the innermost loop carries. Their values are not named, which would hide a reduction.
    carried: BTreeSet<Var>,
    /// Those that were loaded from constant tables of small integers.
    tabled: BTreeSet<Var>,
    /// What the guard has loaded.
    hoisted: Vec<Loaded>,
    assumed: &'a Lessons,
    learnt: Lessons,
    /// Whether the nest may have requirements that only help its speed.
    speculate: bool,
    trust: Trust<'a>,
    stores_pointers: bool,
    /// Whether the values that are being lifted are the bounds of a loop.
    is_counting: bool,
    /// During a trial run of a loop, the variables whose steps are sought, and the first rank within the run.
    trial: Option<(BTreeSet<Var>, u32)>,
    depth: usize,
    /// See [`Resumption::counted`].
    counted: Option<BTreeMap<Var, Expr>>,
}

/// Versions a `Loop`, given the values that variables are known to have. Gives `None` if it cannot be counted.
pub fn version(
    function: &mut Function,
    source: &Stmt,
    known: &BTreeMap<Var, Expr>,
    live: &Live,
    trust: Trust,
) -> Option<Nest> {
    let mut body = vec![source.clone()];
    let renamed = rename(function, &mut body, &visit::assigned(std::slice::from_ref(source)));
    loads::share_stores(function, &mut body);
    let mut mutable = visit::assigned(&body);
    mutable.extend(loads::name_loads(function, &mut body));
    loops::split_exits(&mut body);
    let Some(Stmt::Loop(origin, body)) = body.pop() else { return None };

    let stores_pointers =
        visit::any_statement(&body, &mut |stmt| matches!(stmt, Stmt::Store(_, value) if value.scalar() == Scalar::Ptr));
    let mut assumed = Lessons::default();
    let variables = function.variables.len();
    for _ in 0..4 {
        function.variables.truncate(variables);
        let mut versioner = Versioner {
            function,
            guard: Guard::default(),
            state: State { values: known.clone(), reached: Some(Vec::new()), ..State::default() },
            mutable: mutable.clone(),
            carried: BTreeSet::new(),
            tabled: BTreeSet::new(),
            hoisted: Vec::new(),
            assumed: &assumed,
            learnt: assumed.clone(),
            speculate: matches!(trust, Trust::Apart { speculate: true }),
            trust,
            stores_pointers,
            is_counting: false,
            trial: None,
            depth: 0,
            counted: None,
        };
        renamed.iter().for_each(|(old, new)| versioner.assign(*new, (*old).into()));
        versioner.repeat(&origin, &body);
        let Versioner { mut guard, state, learnt, counted, .. } = versioner;
        if learnt != assumed {
            assumed = learnt;
            continue;
        }
        let mut stmts = state.out;
        stmts.extend(renamed.iter().map(|(old, new)| Stmt::Assign(*old, (*new).into())));
        visit::expand(&mut stmts, &mut |stmt| match stmt {
            Stmt::Break(label) if loops::leaves(source, label) => {
                renamed.iter().map(|(old, new)| Stmt::Assign(*old, (*new).into())).chain([stmt]).collect()
            }
            _ => vec![stmt],
        });
        let Stmt::For(mut root) = stmts.remove(0) else { return None };
        if has_requirement(&stmts) {
            return None;
        }
        tidy(&mut stmts, live);
        loads::share_loads(&mut root.body);
        loads::share_stores(function, &mut root.body);
        let mut after_root = live.clone();
        after_root.after = live.before(&stmts);
        // What the first round finds to be dead may have kept other variables alive across iterations.
        for _ in 0..2 {
            let inside = after_root.inside(&Stmt::For(root.clone()), 0);
            tidy(&mut root.body, &inside);
        }
        picks::bound_picks(&guard.scope, &mut root);
        [&root.start, &root.end].into_iter().for_each(|bound| guard.protect(bound));
        let resumption = counted.map(|counted| Resumption { renamed, counted });
        return Some(Nest { guard, root, after: stmts, resumption });
    }
    None
}

impl Versioner<'_> {
    /// Appends a statement. What comes before the outermost loop belongs to the guard.
    fn emit(&mut self, stmt: Stmt) {
        if self.depth == 0 && self.state.out.is_empty() && matches!(stmt, Stmt::Assign(..)) {
            return self.guard.stmts.push(stmt);
        }
        self.state.scope.pass(&stmt);
        self.state.out.push(stmt);
    }

    fn is_stable(&self, expr: &Expr) -> bool {
        !expr.reads_any(|var| self.mutable.contains(&var))
    }

    fn is_invariant(&self, expr: &Expr) -> bool {
        self.is_stable(expr) && self.state.scope.rank_of(expr) == 0
    }

    /// An expression with the values of its variables put in.
    fn resolved(&self, expr: &Expr) -> Expr {
        simplify(&expr.replace(&mut |node| self.state.values.get(&node.as_var()?).cloned()))
    }

    /// A variable that is set once, here, to a value.
    fn snapshot(&mut self, name: &str, value: Expr) -> Var {
        let var = self.function.var(name, value.ty());
        self.emit(Stmt::Assign(var, value));
        var
    }

    /// An expression resolved, with a snapshot of each variable whose value is not known.
    fn settled(&mut self, expr: &Expr) -> Expr {
        let mut unknown = BTreeSet::new();
        self.resolved(expr).walk(&mut |node| unknown.extend(node.as_var().filter(|var| self.mutable.contains(var))));
        unknown.into_iter().for_each(|var| self.name_value(var));
        self.resolved(expr)
    }

    fn name_value(&mut self, var: Var) {
        let snapshot = self.snapshot(&self.function[var].name.clone(), var.into());
        self.state.values.insert(var, snapshot.into());
    }

    /// Records a variable's value, or failing that gives the value a name.
    fn record(&mut self, var: Var, value: Option<Expr>) {
        let is_plain = |value: &Expr| {
            let is_float_operation = |node: &Expr| node.operands().any(|operand| operand.scalar().is_float());
            self.is_stable(value) && size(value) <= LARGEST_VALUE && !value.any(&mut |node| is_float_operation(node))
        };
        match value.filter(is_plain) {
            Some(value) if !var.ty.scalar.is_float() || !matches!(value.kind(), Kind::Op(..)) => {
                self.state.values.insert(var, value);
            }
            _ => {
                self.state.values.remove(&var);
                if !var.ty.scalar.is_float() && var.ty.scalar != Scalar::Bool && !self.carried.contains(&var) {
                    self.name_value(var);
                }
            }
        }
    }

    fn assign(&mut self, var: Var, value: Expr) {
        let resolved = self.resolved(&value);
        let cleaned = self.cleaned(&value);
        self.emit(Stmt::Assign(var, cleaned));
        self.record(var, Some(resolved));
    }

    /// A value whose tests of counters are written in `Index` arithmetic, where passes can see them.
    fn cleaned(&mut self, value: &Expr) -> Expr {
        value.replace(&mut |node| {
            let is_test = node.as_op().is_some_and(|(op, _)| op.is_comparison());
            (is_test && self.trial.is_none()).then(|| self.lifted_test(&self.resolved(node))).flatten()
        })
    }

    fn statements(&mut self, body: &[Stmt]) {
        body.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Assign(var, value) => match value.as_load() {
                Some(access) => self.load(*var, access),
                None => self.assign(*var, value.clone()),
            },
            Stmt::Store(..) | Stmt::Check(_) | Stmt::Assume(_) if self.trial.is_some() => {}
            Stmt::Store(access, value) => self.store(access, value),
            Stmt::Check(check) => self.demand(&check.condition, Stmt::Require),
            Stmt::Assume(condition) => self.demand(condition, Stmt::Assume),
            Stmt::If(condition, first, second) => self.branch(condition, first, second),
            Stmt::Block(label, body) => {
                let (before, mut end) = self.nested(body);
                if end.out.last() == Some(&Stmt::Break(*label)) {
                    end.out.pop();
                }
                if jumps_to(&end.out, *label) {
                    self.leave(before, stmt, Stmt::Block(*label, end.out));
                } else {
                    let reached = before.reached.filter(|_| !jumps_out(&end.out));
                    self.state = State { out: [before.out, end.out].concat(), reached, ..end };
                }
            }
            Stmt::Loop(origin, body) => self.repeat(origin, body),
            Stmt::Local(view, bytes, body) => {
                let bytes = self.settled(bytes);
                let bytes = self.offset(&bytes).expr();
                self.mutable.remove(view);
                self.state.values.remove(view);
                self.state.scope.define(*view, None);
                let (before, end) = self.nested(body);
                self.leave(before, stmt, Stmt::Local(*view, bytes, end.out));
            }
            _ => self.emit(stmt.clone()),
        }
    }

    /// Runs a body from the present state. Returns that state, and the one at the body's end.
    fn nested(&mut self, body: &[Stmt]) -> (State, State) {
        let out = std::mem::take(&mut self.state.out);
        let before = State { out, ..self.state.clone() };
        self.statements(body);
        (before, std::mem::take(&mut self.state))
    }

    /// Goes on after a compound statement, knowing nothing of what it did.
    fn leave(&mut self, before: State, source: &Stmt, result: Stmt) {
        self.state = before;
        self.forget(std::slice::from_ref(source));
        visit::statements(std::slice::from_ref(&result), &mut |stmt| {
            if let Stmt::Store(access, _) = stmt {
                self.forget_in_place(&Poly::of(&access.offset));
            }
        });
        if jumps_out(std::slice::from_ref(&result)) {
            self.state.reached = None;
        }
        self.emit(result);
    }

    /// Forgets the values that `body` may change.
    fn forget(&mut self, body: &[Stmt]) {
        let assigned = visit::assigned(body);
        self.state.values.retain(|var, _| !assigned.contains(var));
        if visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Store(..))) {
            let stale = |view: Var| self.assumed.stored.contains(&self.class_of(view));
            self.state.loads = self.state.loads.iter().filter(|it| !stale(it.view)).cloned().collect();
        }
    }

    fn branch(&mut self, source_condition: &Expr, first: &[Stmt], second: &[Stmt]) {
        let condition = self.cleaned(source_condition);
        let condition = self.resolved(&condition);
        if let Some(truth) = condition.as_int() {
            return self.statements(if truth == 1 { first } else { second });
        }
        let out = std::mem::take(&mut self.state.out);
        let before = self.state.clone();
        let [a, b] = [(first, true), (second, false)].map(|(arm, truth)| {
            self.state = State { reached: None, ..before.clone() };
            self.state.scope.assume(&condition, truth);
            self.statements(arm);
            std::mem::take(&mut self.state)
        });
        let source = Stmt::If(condition.clone(), first.to_vec(), second.to_vec());
        let inner = &visit::assigned(&a.out) | &visit::assigned(&b.out);
        let jumps = [always_jumps(&a.out), always_jumps(&b.out)];
        self.leave(State { out, ..before }, &source, Stmt::If(condition.clone(), a.out, b.out));
        for var in visit::assigned(&[source]).intersection(&self.mutable.clone()) {
            let usable = |value: &&Expr| !value.reads_any(|input| inner.contains(&input)) && !may_trap(value);
            let merged = match (a.values.get(var).filter(usable), b.values.get(var).filter(usable), jumps) {
                (_, value, [true, _]) | (value, _, [_, true]) => value.cloned(),
                (Some(a), Some(b), _) => Some(simplify_node(&condition.select(a, b))),
                _ => None,
            };
            self.record(*var, merged);
        }
    }

    /// `pointer + bytes`, as an expression.
    fn moved(pointer: Var, bytes: &Poly) -> Expr {
        simplify_node(&Expr::from(pointer).with(Op::Offset, &bytes.expr()))
    }
}
