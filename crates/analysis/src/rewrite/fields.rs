//! Turning the fields of local structs, and the elements of local arrays, into variables.

use std::collections::BTreeMap;

use loopcast_ir::{Access, Expr, Function, Op, Scalar, Stmt, Var, visit};

/// A local with more fields stays in memory.
const MOST_FIELDS: usize = 64;

/// Replaces each `Local` that is only ever accessed at constant offsets. Returns whether there was one.
pub fn split_locals(function: &mut Function, body: &mut Vec<Stmt>) -> bool {
    let mut has_split = false;
    visit::expand(body, &mut |stmt| {
        let Stmt::Local(view, bytes, mut body) = stmt else { return vec![stmt] };
        let Some(fields) = bytes.as_int().and_then(|_| fields_of(function, view, &body)) else {
            return vec![Stmt::Local(view, bytes, body)];
        };
        has_split = true;
        let name = function[view].name.clone();
        let fields: BTreeMap<_, _> = fields.into_iter().map(|(offset, ty)| (offset, function.var(&name, ty))).collect();
        let field = |access: &Access| Some(fields[&offset_in(view, &access.view, &access.offset)?]);
        visit::replace(&mut body, &mut |node| Some(field(node.as_load()?)?.into()));
        visit::statements_mut(&mut body, &mut |stmt| {
            if let Stmt::Store(access, value) = stmt
                && let Some(field) = field(access)
            {
                *stmt = Stmt::Assign(field, value.clone());
            }
        });
        // A field that is only sometimes set would otherwise seem to keep its value from an earlier iteration.
        fields.values().map(|var| Stmt::Assign(*var, Expr::bits(var.ty.scalar, 0))).chain(body).collect()
    });
    has_split
}

fn offset_in(view: Var, pointer: &Expr, offset: &Expr) -> Option<i128> {
    match pointer.as_op() {
        Some((Op::Offset, [base, bytes])) => Some(offset_in(view, base, bytes)? + offset.as_int()?),
        _ => offset.as_int().filter(|_| pointer.as_var() == Some(view)),
    }
}

/// The type at each offset, unless the view is used in another way or two fields overlap.
fn fields_of(function: &Function, view: Var, body: &[Stmt]) -> Option<BTreeMap<i128, Scalar>> {
    let (mut mentions, mut accesses) = (0, Vec::new());
    visit::nodes(body, &mut |node| {
        mentions += usize::from(node.as_var() == Some(view));
        accesses.extend(node.as_load().map(|access| (access, node.ty())));
    });
    visit::statements(body, &mut |stmt| {
        if let Stmt::Store(access, value) = stmt {
            accesses.push((access, value.ty()));
        }
    });
    let place = |(access, ty): (&Access, loopcast_ir::Type)| {
        Some((offset_in(view, &access.view, &access.offset).filter(|_| !ty.is_vector())?, ty.scalar))
    };
    let mut fields: Vec<_> = accesses.into_iter().filter_map(place).collect();
    let is_only_accessed = fields.len() == mentions;
    fields.sort();
    fields.dedup();
    let are_apart = fields.windows(2).all(|pair| pair[0].0 + i128::from(function.bytes_of(pair[0].1)) <= pair[1].0);
    let is_shared = visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Chunks(_)));
    (is_only_accessed && are_apart && !is_shared && fields.len() <= MOST_FIELDS).then(|| fields.into_iter().collect())
}
