//! Where a persistent kernel keeps its arrays. Each has one place for the kernel's whole life.

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Check, Expr, Op, Origin, Scalar, Stmt, Var, visit};

use super::pointers::Pointers;
use super::steps::has_offer;
use super::{Home, Parameter, QUAD};
use crate::gpu::Role;
use crate::gpu::builder::Builder;

/// The largest local array that a work-item keeps in its private memory.
const LARGEST_PRIVATE: i128 = 16 << 10;
/// The room for a local array whose size varies: the least for one of the leader's, and that for one of each work-item's.
const LEADER_ROOM: u64 = 4 << 20;
const ITEM_ROOM: u64 = 64 << 10;
const ALIGNMENT: u64 = 128;

/// The kernel's own memory, as it is handed out.
pub struct Room<'a> {
    parameters: Vec<(Var, Parameter)>,
    pointers: &'a Pointers,
    pub taken: u64,
}

/// Ends the block with an error unless a local array fits.
pub fn check_room(condition: Expr) -> Stmt {
    let message =
        ["a local array is too large for a persistent kernel; ask for launches instead (--launch-each-block)"
            .to_owned()];
    Stmt::Check(Check { condition, origin: Origin::default(), message: message.into(), values: Vec::new() })
}

/// The offset of each array in local memory, and then the end of the last.
pub fn local_offsets(builder: &Builder) -> Vec<u64> {
    let ends = builder.arrays.iter().scan(0, |end, (_, bytes)| {
        *end += (*bytes as u64).max(1).next_multiple_of(QUAD);
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

impl<'a> Room<'a> {
    pub fn new(frame: &[Var], parameters: &[Parameter], pointers: &'a Pointers) -> Self {
        Self { parameters: frame.iter().copied().zip(parameters.iter().copied()).collect(), pointers, taken: 0 }
    }

    fn take(&mut self, bytes: u64) -> u64 {
        let start = self.taken;
        self.taken = start.saturating_add(bytes.min(u64::MAX / 2).next_multiple_of(ALIGNMENT));
        start
    }

    /// The room for a local array whose size is not known. Analysis adds some that are about as large as a signal.
    fn usual(&self) -> u64 {
        let signals = self.parameters.iter().filter(|(_, it)| matches!(it.role, Role::Input | Role::Output));
        signals.map(|(_, it)| 2 * it.bytes).fold(LEADER_ROOM, u64::max).next_multiple_of(ALIGNMENT)
    }

    /// Memory that can hold a part of what a view leads to, and its size.
    pub fn spare_for(&mut self, builder: &Builder, view: Var) -> (Expr, Expr) {
        let whole = self.parameters.iter().find(|(var, _)| *var == view).map(|(_, parameter)| parameter.bytes);
        let bytes = whole.unwrap_or_else(|| self.usual());
        let start = Expr::index(self.take(bytes) as i64);
        (Expr::from(builder.scratch).with(Op::Offset, &start), Expr::index(bytes as i64))
    }

    /// Gives memory to each `Local` that cannot be private, for so many work-items. `guard` acts on whether it fits.
    pub fn place_locals(
        &mut self,
        builder: &mut Builder,
        body: &mut Vec<Stmt>,
        items: i128,
        guard: &dyn Fn(Expr) -> Vec<Stmt>,
    ) {
        visit::expand(body, &mut |mut stmt| {
            if let Stmt::Local(view, _, inner) = &mut stmt
                && builder.cx.function[*view].is_kept
            {
                let zero = |at| {
                    Stmt::Store(loopcast_ir::Access::new((*view).into(), Expr::index(at)), Expr::int(Scalar::U64, 0))
                };
                inner.splice(0..0, (0..loopcast_ir::KEPT_HEAD).step_by(8).map(zero));
            }
            let Stmt::Local(view, bytes, inner) = &stmt else { return vec![stmt] };
            let is_small = bytes.as_int().is_some_and(|bytes| bytes <= LARGEST_PRIVATE);
            if is_small && !self.pointers.is_value(*view) && !has_offer(inner) {
                return vec![stmt];
            }
            let each = bytes.as_int().map_or(if items == 1 { self.usual() } else { ITEM_ROOM }, |bytes| {
                (bytes.clamp(1, 1 << 48) as u64).next_multiple_of(ALIGNMENT)
            });
            let own = if items == 1 { Poly::from(0) } else { Poly::from(builder.item[0]) * i128::from(each) };
            let offset = own + i128::from(self.take(each * items as u64) as i64);
            builder.cx.function[*view].object_bytes = None;
            let start = Stmt::Assign(*view, Expr::from(builder.scratch).with(Op::Offset, &offset.expr()));
            let fits = bytes.cast(Scalar::I64).with(Op::Le, &Expr::int(Scalar::I64, each as i64));
            [if bytes.as_int().is_some() { Vec::new() } else { guard(fits) }, vec![start], inner.clone()].concat()
        });
    }

    /// Gives each parameter its home. The smallest of those that the host seldom changes get what is left of local memory.
    pub fn place_arrays(&mut self, builder: &mut Builder, shares_memory: bool) -> Vec<Home> {
        let mut homes = vec![Home::Shared; self.parameters.len()];
        let mut order: Vec<_> = self.parameters.clone().into_iter().enumerate().collect();
        order.sort_by_key(|(_, (_, parameter))| parameter.bytes);
        for (position, (view, Parameter { role, bytes })) in order.into_iter().filter(|_| !builder.profile.is_cpu) {
            let spare = i128::from(builder.profile.local_bytes) - 256 - i128::from(end_of_local_memory(builder));
            homes[position] = match role {
                Role::Number => continue,
                Role::Input | Role::Output if shares_memory => continue,
                Role::Parameter if self.pointers.is_only_followed(view) && i128::from(bytes + QUAD) <= spare => {
                    let home = Home::Local(end_of_local_memory(builder));
                    builder.arrays.push((view, bytes as i64));
                    home
                }
                _ => Home::Device(self.take(bytes)),
            };
        }
        homes
    }
}

fn end_of_local_memory(builder: &Builder) -> u64 {
    local_offsets(builder)[builder.arrays.len()]
}
