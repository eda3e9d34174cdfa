//! The memory accesses of a loop, each with what is known where it happens.

use std::collections::BTreeSet;

use loopcast_ir::{Access, Expr, For, Function, Scalar, Stmt, Var};

use crate::rewrite::jumps_out;
use crate::symbolic::{Poly, Scope};

/// Memory that no other region overlaps where either is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Region {
    /// What a pointer that is bound before the loop leads to.
    View(Var),
    /// What the pointers in a table lead to.
    Rows(Var),
    /// An array that each iteration has to itself.
    Private(Var),
    /// What a pointer that changes in some other way leads to.
    Unknown,
}

/// One load or store.
#[derive(Clone, Debug)]
pub struct Touch<'a> {
    /// The statement that does it.
    pub stmt: &'a Stmt,
    /// The access.
    pub access: &'a Access,
    /// Where it goes.
    pub region: Region,
    /// For `Rows`, the offset of the pointer in its table.
    pub row: Option<Poly>,
    /// In bytes.
    pub offset: Poly,
    /// The type of the value.
    pub element: Scalar,
    /// Its size.
    pub bytes: i128,
    /// Whether it is a store.
    pub writes: bool,
    /// What is known there.
    pub scope: Scope,
    /// The counted loops around it, from the one that was asked about: counter, start and end.
    pub loops: Vec<(Var, Poly, Poly)>,
    /// Whether it happens in every iteration of those loops.
    pub certain: bool,
    /// The conditions under which it happens, where those are all that it takes.
    pub conditions: Option<Vec<Expr>>,
}

/// The accesses of a versioned loop, in program order. `scope` is what holds before the loop.
pub fn touches<'a>(function: &Function, scope: &Scope, root: &'a For) -> Vec<Touch<'a>> {
    let mut finder =
        Finder { function, from: scope.next_rank(), locals: BTreeSet::new(), loops: Vec::new(), found: Vec::new() };
    finder.counted(root, scope, Some(&[]));
    finder.found
}

/// The loads among a guard's statements.
pub fn guard_loads<'a>(function: &Function, scope: &Scope, stmts: &'a [Stmt]) -> Vec<Touch<'a>> {
    let mut finder = Finder { function, from: 1, locals: BTreeSet::new(), loops: Vec::new(), found: Vec::new() };
    stmts.iter().for_each(|stmt| finder.statement(stmt, scope, Some(&[])));
    finder.found
}

/// The conditions that lead to a place, unless a jump may pass it by.
type Path<'a> = Option<&'a [Expr]>;

struct Finder<'a, 'f> {
    function: &'f Function,
    from: u32,
    locals: BTreeSet<Var>,
    loops: Vec<(Var, Poly, Poly)>,
    found: Vec<Touch<'a>>,
}

impl<'a> Finder<'a, '_> {
    fn counted(&mut self, it: &'a For, scope: &Scope, path: Path) {
        self.loops.push((it.counter, Poly::of(&it.start), Poly::of(&it.end)));
        self.body(&it.body, scope.inside_loop(it), path.filter(|_| it.step == 1 && !jumps_out(&it.body)));
        self.loops.pop();
    }

    fn body(&mut self, body: &'a [Stmt], mut scope: Scope, mut path: Path) {
        for stmt in body {
            self.statement(stmt, &scope, path);
            path = path.filter(|_| !jumps_out(std::slice::from_ref(stmt)));
            scope.pass(stmt);
        }
    }

    fn statement(&mut self, stmt: &'a Stmt, scope: &Scope, path: Path) {
        for expr in stmt.expressions() {
            expr.walk(&mut |node| {
                node.as_load().into_iter().for_each(|access| self.add(stmt, access, node.scalar(), false, scope, path));
            });
        }
        match stmt {
            Stmt::Store(access, value) => self.add(stmt, access, value.scalar(), true, scope, path),
            Stmt::For(it) => self.counted(it, scope, path),
            Stmt::If(condition, first, second) => {
                for (number, (arm, test)) in
                    [(first, condition.clone()), (second, condition.inverted())].into_iter().enumerate()
                {
                    self.body(arm, scope.inside(stmt, number), path.map(|it| [it, &[test]].concat()).as_deref());
                }
            }
            _ => {
                if let Stmt::Local(view, ..) = stmt {
                    self.locals.insert(*view);
                }
                let path = path.filter(|_| matches!(stmt, Stmt::Block(..) | Stmt::Local(..)));
                for (number, body) in stmt.bodies().into_iter().enumerate() {
                    self.body(body, scope.inside(stmt, number), path);
                }
            }
        }
    }

    fn add(&mut self, stmt: &'a Stmt, access: &'a Access, element: Scalar, writes: bool, scope: &Scope, path: Path) {
        let (region, row) = match access.view.as_var().map(|view| (view, scope.loaded_from(view))) {
            Some((view, _)) if self.locals.contains(&view) => (Region::Private(view), None),
            Some((_, Some((table, row)))) if scope.rank(*table) < self.from => (Region::Rows(*table), row.clone()),
            Some((view, _)) if scope.rank(view) < self.from => (Region::View(view), None),
            _ => (Region::Unknown, None),
        };
        let (offset, bytes) = (Poly::of(&access.offset), self.function.bytes_of(element).into());
        let (scope, loops) = (scope.clone(), self.loops.clone());
        let (certain, conditions) = (path.is_some_and(<[Expr]>::is_empty), path.map(<[Expr]>::to_vec));
        self.found.push(Touch {
            stmt,
            access,
            region,
            row,
            offset,
            element,
            bytes,
            writes,
            scope,
            loops,
            certain,
            conditions,
        });
    }
}
