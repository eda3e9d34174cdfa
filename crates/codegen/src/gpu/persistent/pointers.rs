//! What a persistent kernel can know of its pointers, and what it cannot do with them.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::Plan;
use loopcast_analysis::rewrite::simplify_node;
use loopcast_ir::{Expr, Function, Kind, Op, Scalar, Stmt, Var, visit};

use super::effective;
use crate::gpu::Profile;
use crate::gpu::refusal::{NO_LONG_INTEGERS, of_value};
use crate::memory::{all_of, any_of, sites};

/// No array is this large, and two such offsets add up without wrapping.
const FARTHEST: i64 = 1 << 60;

pub struct Pointers {
    /// Those that always lead to the start of one array, with the size of each that is a parameter.
    objects: BTreeMap<Var, Option<Var>>,
    /// Those that are used as values, and not only followed.
    escaping: BTreeSet<Var>,
}

impl Pointers {
    /// Answers the questions that a host program puts to the runtime. Its first parameters are so many of the source's.
    pub fn settle(function: &mut Function, parameters: usize) -> Self {
        let (values, sizes) = function.parameters.split_at(parameters);
        let arrays = values.iter().filter(|var| var.ty.scalar == Scalar::Ptr);
        let mut objects: BTreeMap<_, _> = arrays.zip(sizes).map(|(array, size)| (*array, Some(*size))).collect();
        objects.extend(function.tables.iter().map(|table| (table.view, None)));
        let mut assigned = BTreeSet::new();
        visit::statements(&function.body, &mut |stmt| match stmt {
            Stmt::Local(view, ..) => _ = objects.insert(*view, None),
            _ => assigned.extend(stmt.defines()),
        });
        objects.retain(|view, size| !assigned.contains(view) && size.is_none_or(|size| !assigned.contains(&size)));

        let mut this = Self { objects, escaping: BTreeSet::new() };
        visit::replace(&mut function.body, &mut |expr| Some(this.answered(expr)));
        visit::statements(&effective(function.body.clone()), &mut |stmt| match stmt {
            Stmt::Store(access, value) if access.view.as_var().is_some() => {
                [&access.offset, value].into_iter().for_each(|expr| this.note_values(expr));
            }
            _ => stmt.expressions().into_iter().for_each(|expr| this.note_values(expr)),
        });
        this
    }

    /// Whether an array is only ever reached through this pointer, so that it may be in any kind of memory.
    pub fn is_only_followed(&self, view: Var) -> bool {
        self.objects.contains_key(&view) && !self.escaping.contains(&view)
    }

    /// Whether a pointer is used as a value, which only one into global memory can be.
    pub fn is_value(&self, view: Var) -> bool {
        self.escaping.contains(&view)
    }

    fn note_values(&mut self, expr: &Expr) {
        match expr.kind() {
            Kind::Load(access) if access.view.as_var().is_some() => self.note_values(&access.offset),
            Kind::Var(var) if var.ty.scalar == Scalar::Ptr => _ = self.escaping.insert(*var),
            _ => expr.operands().for_each(|operand| self.note_values(operand)),
        }
    }

    fn answered(&self, old: &Expr) -> Expr {
        let expr = old.map(|operand| self.answered(operand));
        let size_of = |pointer: &Expr| *self.objects.get(&pointer.as_var()?)?;
        match expr.as_op() {
            // The device is named, and has threads enough.
            Some((Op::Setting, _)) => Expr::index(2),
            // Inspecting a cheap loop would leave one group no faster.
            Some((Op::Worthwhile, [cycles])) => Expr::bool(cycles.as_float() != Some(loopcast_ir::FORCED_CYCLES)),
            Some((op @ (Op::AllocationStart | Op::AllocationEnd), [pointer])) => match size_of(pointer) {
                Some(_) if op == Op::AllocationStart => pointer.clone(),
                Some(size) => pointer.with(Op::Offset, &Expr::from(size).cast(Scalar::I64)),
                None => Expr::bits(Scalar::Ptr, if op == Op::AllocationStart { 0 } else { FARTHEST as u64 }),
            },
            Some((Op::Apart, operands)) => {
                let spans: Vec<_> = operands.chunks(5).collect();
                let pairs = spans.iter().enumerate().flat_map(|(at, a)| spans[..at].iter().map(move |b| (a, b)));
                // Nothing here reads a table of rows, so the original loop runs.
                let are_plain = spans.iter().all(|span| span[1].as_int().is_some_and(|rows| rows < 0));
                if are_plain { all_of(pairs.map(|(a, b)| self.apart(a, b))) } else { Expr::bool(false) }
            }
            Some((op @ (Op::Eq | Op::Ne), [a, b])) if self.are_distinct(a, b) => Expr::bool(op == Op::Ne),
            _ if expr == *old => expr,
            _ => simplify_node(&expr),
        }
    }

    /// Whether two pointers lead to different arrays. Checks keep each access within its own.
    fn are_distinct(&self, a: &Expr, b: &Expr) -> bool {
        a != b && [a, b].iter().all(|pointer| pointer.as_var().is_some_and(|var| self.objects.contains_key(&var)))
    }

    fn apart(&self, a: &[Expr], b: &[Expr]) -> Expr {
        if self.are_distinct(&a[0], &b[0]) {
            return Expr::bool(true);
        }
        let near = |offset: &Expr| offset.with(Op::Min, &Expr::index(FARTHEST)).with(Op::Max, &Expr::index(-FARTHEST));
        let lead = a[0].with(Op::Distance, &b[0]).cast(Scalar::Index);
        let [a_low, a_high] = [&a[2], &a[3]].map(|offset| near(offset).with(Op::Add, &lead));
        let [b_low, b_high] = [&b[2], &b[3]].map(near);
        let ordered = [(&a_high, &a_low), (&b_high, &b_low), (&a_high, &b_low), (&b_high, &a_low)];
        let are_read = a[4].with(Op::Or, &b[4]).inverted();
        any_of(ordered.into_iter().map(|(end, start)| end.with(Op::Le, start)).chain([are_read]))
    }

    /// Why a device cannot run all of a settled plan, as a clause for the user.
    pub fn refusal(&self, plan: &Plan, profile: &Profile) -> Option<String> {
        let function = &plan.host;
        let mut reason = (!profile.long_integers).then(|| NO_LONG_INTEGERS.to_owned());
        let needed = effective(function.body.clone());
        visit::statements(&needed, &mut |stmt| {
            for value in stmt.expressions() {
                reason = reason.take().or_else(|| of_value(value, plan.math, profile));
                if value.any(&mut |node| node.scalar() == Scalar::Ptr && matches!(node.as_op(), Some((Op::Bitcast, _))))
                {
                    reason = Some("it makes a pointer of an integer".into());
                }
            }
        });

        let all = sites(&needed);
        if all.iter().any(|site| site.element == Scalar::Ptr) {
            return Some("it keeps pointers in memory; use indices".into());
        }
        // A device's compiler takes it that values of different types never share memory.
        let loose = all.iter().filter(|site| site.access.view.as_var().is_none_or(|view| !self.is_only_followed(view)));
        let kinds = loose.filter(|site| site.bytes() > 1).map(|site| (site.bytes(), site.element.is_float()));
        let moves = all.iter().any(|site| site.access.view.as_var().is_none_or(|it| !self.objects.contains_key(&it)));
        if moves && kinds.collect::<BTreeSet<_>>().len() > 1 {
            return Some("it reaches values of several types through pointers that change".into());
        }
        if let Some(table) = function.tables.iter().find(|table| self.escaping.contains(&table.view)) {
            return Some(format!("it uses the address of `{}` as a value", function[table.view].name));
        }
        let constant_bytes: usize = function.tables.iter().map(|table| table.bytes.len() + 16).sum();
        let too_large = || format!("its constant tables exceed the device's {} bytes", profile.constant_bytes);
        reason.or_else(|| (constant_bytes > profile.constant_bytes as usize).then(too_large))
    }
}
