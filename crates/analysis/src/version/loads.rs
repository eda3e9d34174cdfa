//! Memory in a versioned nest: naming loads, reusing them, and moving invariant ones into the guard.

use std::collections::BTreeMap;

use loopcast_ir::{Access, Expr, Function, Op, Scalar, Stmt, Var, visit};

use super::loops::Range;
use super::{Loaded, Trust, Versioner};
use crate::rewrite::{jumps_out, may_trap, substitute_in};
use crate::symbolic::{Poly, Ranges, Side};

/// A table with more or larger numbers is taken for data, and not for a list of offsets.
const MOST_OFFSETS: usize = 128;

/// Makes every load the whole value of an assignment. Returns the new variables.
pub fn name_loads(function: &mut Function, body: &mut Vec<Stmt>) -> Vec<Var> {
    fn name(function: &mut Function, expr: &Expr, loads: &mut Vec<Stmt>) -> Expr {
        let expr = expr.map(|operand| name(function, operand, loads));
        let Some(access) = expr.as_load() else { return expr };
        let var = function.var(access.origin.0.as_ref().map_or("loaded", |site| &site.text), expr.ty());
        loads.push(Stmt::Assign(var, expr));
        var.into()
    }
    let mut named = Vec::new();
    visit::expand(body, &mut |mut stmt| {
        let mut stmts = Vec::new();
        stmt.expressions_mut().into_iter().for_each(|expr| *expr = name(function, expr, &mut stmts));
        named.extend(stmts.iter().flat_map(Stmt::defines));
        stmts.push(stmt);
        stmts
    });
    named
}

/// Moves before a branch the loads that both its arms start with. Each variable that is loaded must be set only there.
pub fn share_loads(body: &mut Vec<Stmt>) {
    fn leading(arm: &[Stmt]) -> impl Iterator<Item = (usize, Var, &Expr)> {
        let assignments = arm.iter().enumerate().map_while(|(at, stmt)| match stmt {
            Stmt::Assign(var, value) => Some((at, *var, value)),
            _ => None,
        });
        let assigned = visit::assigned(arm);
        assignments
            .filter(move |(.., value)| value.as_load().is_some() && !value.reads_any(|var| assigned.contains(&var)))
    }
    let mut times_set = BTreeMap::new();
    visit::statements(body, &mut |stmt| {
        stmt.defines().into_iter().for_each(|var| *times_set.entry(var).or_insert(0) += 1)
    });
    visit::expand(body, &mut |mut stmt| {
        let mut stmts = Vec::new();
        while let Stmt::If(_, first, second) = &mut stmt {
            let shared = leading(first).filter(|it| times_set[&it.1] == 1).find_map(|(at, var, value)| {
                leading(second).find(|it| it.2 == value && times_set[&it.1] == 1).map(|it| (at, var, it.0, it.1))
            });
            let Some((at, var, other_at, other)) = shared else { break };
            stmts.push(first.remove(at));
            second.remove(other_at);
            substitute_in(second, other, &var.into());
        }
        stmts.push(stmt);
        stmts
    });
}

/// Where both arms of a branch end by storing to one place, has them set a variable, so that the store is certain.
pub fn share_stores(function: &mut Function, body: &mut Vec<Stmt>) {
    visit::expand(body, &mut |mut stmt| {
        let Stmt::If(_, first, second) = &mut stmt else { return vec![stmt] };
        let (Some(Stmt::Store(access, a)), Some(Stmt::Store(other, b))) = (first.last(), second.last()) else {
            return vec![stmt];
        };
        if access != other || a.ty() != b.ty() {
            return vec![stmt];
        }
        let (access, values, var) = (access.clone(), [a.clone(), b.clone()], function.var("stored", a.ty()));
        for (arm, value) in [first, second].into_iter().zip(values) {
            arm.pop();
            arm.push(Stmt::Assign(var, value));
        }
        vec![stmt, Stmt::Store(access, var.into())]
    });
}

impl Versioner<'_> {
    /// Views that change within the nest are one class, since two of them may be the same row.
    pub(super) fn class_of(&self, view: Var) -> Option<Var> {
        (self.state.scope.rank(view) == 0).then_some(view)
    }

    /// Whether only a store through this view can change what it leads to.
    fn is_trusted(&self, view: Var) -> bool {
        !matches!(self.trust, Trust::Only(views) if !views.contains(&view) && self.function.table(view).is_none())
    }

    fn address(&mut self, access: &Access, element: Scalar) -> (Var, Poly) {
        let pointer = self.settled(&access.view.with(Op::Offset, &access.offset));
        let (view, offset) = self.pointer(&pointer);
        if self.speculate && self.trial.is_none() && self.state.scope.rank(view) == 0 {
            self.guess_bounds(view, &offset, self.function.bytes_of(element).into());
        }
        (view, offset)
    }

    /// Where nothing bounds a subscript, tests what the program probably counts on: that it is within the array as
    /// that is declared, or failing a declaration, that one whose upper end is tested is not negative.
    fn guess_bounds(&mut self, view: Var, offset: &Poly, bytes: i128) {
        let declared = self.function[view].declared_bytes.clone().filter(|it| !may_trap(it));
        let scope = &self.state.scope;
        if declared.is_none() && !offset.reads_any(|var| scope.is_data(var, 1)) {
            return;
        }
        let [has_lower, has_upper] =
            [Side::Lower, Side::Upper].map(|side| scope.bound(offset, side, 1, Ranges::Narrow).is_some());
        let mut rooms = Vec::from_iter((!has_lower && (has_upper || declared.is_some())).then(|| offset.clone()));
        if let Some(declared) = declared.filter(|_| !has_upper) {
            let size = self.offset(&declared);
            self.guard.protect(&size.expr());
            rooms.push(size - offset - bytes);
        }
        for room in rooms {
            let (elements, left_over) = room.divide(&bytes.into());
            self.emit(Stmt::Require(if left_over.is_zero() { elements } else { room }.not_negative()));
        }
    }

    /// Notes the range of what is loaded from a constant table of small integers, such as the offsets of a stencil.
    fn bound_by_table(&mut self, &Loaded { view, ref offset, value }: &Loaded) {
        let ty = value.ty.scalar;
        let Some(table) = self.function.table(view).filter(|_| ty.is_int() && ty.bits() < 64) else { return };
        let size = ty.bits() as usize / 8;
        let number = |bytes: &[u8]| ty.wrap(bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))) as i64;
        let numbers = || table.bytes.chunks_exact(size).map(number);
        let is_aligned = offset.terms().all(|(_, coefficient)| coefficient % size as i128 == 0);
        if let Some((low, high)) = numbers().min().zip(numbers().max())
            && is_aligned
            && table.bytes.len() <= MOST_OFFSETS * size
            && low.abs().max(high) <= MOST_OFFSETS as i64
        {
            let own = Expr::from(value).cast(Scalar::Index);
            self.emit(Stmt::Assume(
                Expr::index(low).with(Op::Le, &own).with(Op::And, &own.with(Op::Le, &Expr::index(high))),
            ));
            self.tabled.insert(value);
        }
    }

    pub(super) fn load(&mut self, var: Var, access: &Access) {
        // Stand-ins have no bounds, so an address that reads one would ask the impossible of the guard.
        let place = self.resolved(&access.view.with(Op::Offset, &access.offset));
        if self.trial.as_ref().is_some_and(|it| !self.is_stable(&place) || self.state.scope.rank_of(&place) >= it.1) {
            return self.record(var, None);
        }
        let (view, offset) = self.address(access, var.ty.scalar);
        let is_same =
            |it: &&Loaded| it.view == view && it.offset == offset && it.value.ty == var.ty && self.is_trusted(view);
        let value = match self.hoisted.iter().chain(&self.state.loads).find(is_same) {
            Some(earlier) => earlier.value,
            None => {
                let (stmt, loaded) = self.new_load(var, access, view, offset);
                let value = loaded.value;
                if self.depth == 0 && self.state.out.is_empty() || self.prepare_to_hoist(&loaded) {
                    self.guard.stmts.push(stmt);
                    self.hoisted.push(loaded);
                } else {
                    self.emit(stmt);
                    self.bound_by_table(&loaded);
                    self.state.loads.push(loaded);
                }
                value
            }
        };
        self.assign(var, value.into());
    }

    /// Has the guard do the loads that every iteration of a loop does alike, since one may be a step, as in
    /// `p += image->stride`. Returns whether there was one.
    pub(super) fn hoist_steps(&mut self, body: &[Stmt], range: Range) -> bool {
        if self.trial.is_some() || jumps_out(body) {
            return false;
        }
        let (assigned, before, outside) = (visit::assigned(body), self.hoisted.len(), self.state.reached.clone());
        self.state.reached.iter_mut().for_each(|loops| loops.push(range.clone()));
        for stmt in body {
            let is_fixed = |it: &&Expr| {
                !it.reads_any(|var| assigned.contains(&var)) && self.is_invariant(&self.resolved(it)) && !may_trap(it)
            };
            match stmt {
                Stmt::Check(_) if stmt.expressions().iter().take(1).all(is_fixed) => self.statement(stmt),
                Stmt::Check(_) => break,
                Stmt::Assign(var, value) if stmt.expressions().iter().all(is_fixed) => {
                    let Some(access) = value.as_load() else { continue };
                    let (view, offset) = self.address(access, var.ty.scalar);
                    let (load, loaded) = self.new_load(*var, access, view, offset);
                    let is_new = !self.hoisted.iter().any(|it| it.view == view && it.offset == loaded.offset);
                    if is_new && self.prepare_to_hoist(&loaded) {
                        self.guard.stmts.push(load);
                        self.hoisted.push(loaded);
                    }
                }
                _ => {}
            }
        }
        self.state.reached = self.state.reached.take().and(outside);
        self.hoisted.len() > before
    }

    fn new_load(&mut self, like: Var, access: &Access, view: Var, offset: Poly) -> (Stmt, Loaded) {
        let value = self.function.var_like(like, like.ty);
        let place = Access { origin: access.origin.clone(), ..Access::new(view.into(), offset.expr()) };
        (Stmt::Assign(value, Expr::load(like.ty, place)), Loaded { view, offset, value })
    }

    /// Whether the guard may do this load. If so, it now requires that the nest would have done it.
    fn prepare_to_hoist(&mut self, load: &Loaded) -> bool {
        let is_hoisted = |var: Var| self.hoisted.iter().any(|it| it.value == var);
        // A store that comes first could change an address that the guard has loaded.
        let may_be_stale = load.offset.reads_any(is_hoisted) || (is_hoisted(load.view) && self.stores_pointers);
        let is_invariant = self.is_invariant(&Self::moved(load.view, &load.offset)) && self.is_trusted(load.view);
        let is_pinned = self.assumed.pinned.contains(&(load.view, load.offset.clone()));
        if load.value.ty.scalar.is_float() || !is_invariant || may_be_stale || is_pinned || self.trial.is_some() {
            return false;
        }
        let object = self.function[load.view].object_bytes.map_or(0, i128::from);
        let bytes = i128::from(self.function.bytes_of(load.value.ty.scalar));
        if load.offset.as_constant().is_some_and(|offset| offset >= 0 && offset + bytes <= object) {
            return true;
        }
        // One iteration that gets here is witness enough: the middle one, in case a loop is triangular.
        let Some(mut loops) = self.state.reached.clone() else { return false };
        for at in 0..loops.len() {
            let (counter, start, end) = loops[at].clone();
            let middle = (start + end - 1).with(Op::FloorDiv, &2.into());
            for (_, start, end) in &mut loops[at + 1..] {
                (*start, *end) = (start.with_var(counter, &middle), end.with_var(counter, &middle));
            }
        }
        let trips: Vec<_> = loops.iter().map(|(_, start, end)| end - start - 1).collect();
        let is_known = trips.iter().all(|it| {
            self.is_invariant(&it.expr()) && !may_trap(&it.expr()) && self.guard.scope.allows(std::slice::from_ref(it))
        });
        if is_known {
            trips.iter().for_each(|trips| self.guard.at_least_zero(trips));
        }
        is_known
    }

    /// Two views at one offset may be the same array, worked on in place.
    pub(super) fn forget_in_place(&mut self, stored: &Poly) {
        self.state.loads.retain(|it| it.offset != *stored);
    }

    pub(super) fn store(&mut self, access: &Access, value: &Expr) {
        let (view, offset) = self.address(access, value.scalar());
        let class = self.class_of(view);
        self.learnt.stored.insert(class);
        if value.scalar() != Scalar::Ptr && self.is_invariant(&Self::moved(view, &offset)) {
            self.learnt.pinned.insert((view, offset.clone()));
        }
        self.state.loads = self.state.loads.iter().filter(|it| self.class_of(it.view) != class).cloned().collect();
        self.forget_in_place(&offset);
        let value = self.cleaned(value);
        self.emit(Stmt::Store(
            Access { origin: access.origin.clone(), ..Access::new(view.into(), offset.expr()) },
            value,
        ));
    }
}
