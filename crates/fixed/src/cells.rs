//! `c[i][j] = 0; for (k...) c[i][j] += ...` is the same as a sum in a variable.

use loopcast_ir::{Access, Expr, Scalar, Stmt, Var, visit};

/// No function has so many variables, and no form so few.
const FIRST: u32 = 1 << 29;

/// Whether all that a body does through a place's view is to load and store that place, as one type.
fn keeps_to(body: &[Stmt], place: &Access, ty: Scalar) -> bool {
    let is_fine =
        |access: &Access, value: &Expr| access.view != place.view || (access == place && value.scalar() == ty);
    let (mut keeps, assigned) = (true, visit::assigned(body));
    visit::nodes(body, &mut |node| keeps &= node.as_load().is_none_or(|access| is_fine(access, node)));
    visit::statements(body, &mut |stmt| {
        keeps &= !matches!(stmt, Stmt::Store(access, value) if !is_fine(access, value))
    });
    keeps && place.operands().all(|it| !it.loads() && !it.reads_any(|var| assigned.contains(&var)))
}

/// Where a store is followed by a loop that updates the same place, has the loop update a variable, and stores that after it.
pub fn keep_in_variables(body: &mut Vec<Stmt>) {
    in_list(body, &mut { FIRST });
}

fn in_list(body: &mut Vec<Stmt>, next: &mut u32) {
    body.retain(|stmt| !matches!(stmt, Stmt::Assume(_)));
    body.iter_mut().flat_map(Stmt::bodies_mut).for_each(|inner| in_list(inner, next));
    for at in (1..body.len()).rev() {
        let [Stmt::Store(place, first), Stmt::For(_)] = &body[at - 1..=at] else { continue };
        let (place, first, repeat) = (place.clone(), first.clone(), &mut body[at..=at]);
        if !keeps_to(repeat, &place, first.scalar()) {
            continue;
        }
        let cell = Var { id: *next, ty: first.ty() };
        *next += 1;
        visit::replace(repeat, &mut |node| (node.as_load() == Some(&place)).then(|| cell.into()));
        visit::statements_mut(repeat, &mut |stmt| match stmt {
            Stmt::Store(access, value) if *access == place => *stmt = Stmt::Assign(cell, value.clone()),
            _ => {}
        });
        body[at - 1] = Stmt::Assign(cell, first);
        body.insert(at + 1, Stmt::Store(place, cell.into()));
    }
}
