//! Straightening control flow: jumps become `else`, and small branches become selects.

use loopcast_ir::{Expr, Label, Op, Stmt, visit};

use super::{may_trap, simplify_node, size};

/// Jumps are not turned into branches that nest deeper than this.
const DEEPEST_ELSE: usize = 12;

/// Whether `body` never reaches its end.
pub fn always_jumps(body: &[Stmt]) -> bool {
    match body.last() {
        Some(Stmt::Break(_)) => true,
        Some(Stmt::If(_, first, second)) => always_jumps(first) && always_jumps(second),
        _ => false,
    }
}

/// The labels outside `body` that it may jump to.
fn targets(body: &[Stmt]) -> Vec<Label> {
    let of = |stmt: &Stmt| match stmt {
        Stmt::Break(label) => vec![*label],
        Stmt::Block(label, body) => targets(body).into_iter().filter(|target| target != label).collect(),
        _ => stmt.bodies().into_iter().flat_map(|inner| targets(inner)).collect(),
    };
    body.iter().flat_map(of).collect()
}

/// Whether `body` may jump to an enclosing block with this label.
pub fn jumps_to(body: &[Stmt], label: Label) -> bool {
    targets(body).contains(&label)
}

/// Whether `body` may jump to any enclosing block.
pub fn jumps_out(body: &[Stmt]) -> bool {
    !targets(body).is_empty()
}

/// Removes decided branches, unreachable code and needless blocks.
pub fn straighten(body: &mut Vec<Stmt>) {
    visit::expand(body, &mut |mut stmt| {
        stmt.bodies_mut().into_iter().for_each(cut_unreachable);
        match stmt {
            Stmt::If(condition, first, second) => branch(condition, first, second),
            Stmt::Block(label, mut body) => {
                jumps_to_else(&mut body, label, DEEPEST_ELSE);
                if jumps_to(&body, label) { vec![Stmt::Block(label, body)] } else { body }
            }
            Stmt::Require(condition) | Stmt::Assume(condition) if condition.as_int() == Some(1) => Vec::new(),
            Stmt::Check(check) if check.condition.as_int() == Some(1) => Vec::new(),
            Stmt::For(it) if simplify_node(&it.start.with(Op::Lt, &it.end)).as_int() == Some(0) => Vec::new(),
            // `v = c ? x : v` does not really read `v`.
            Stmt::Assign(var, value) if !value.ty().is_vector() => match value.as_op() {
                Some((Op::Select, [condition, a, b])) if [a, b].contains(&&var.into()) && !value.loads() => {
                    let arm =
                        |value: &Expr| Vec::from_iter((*value != var.into()).then(|| Stmt::Assign(var, value.clone())));
                    branch(condition.clone(), arm(a), arm(b))
                }
                _ => vec![Stmt::Assign(var, value)],
            },
            other => vec![other],
        }
    });
    cut_unreachable(body);
}

fn cut_unreachable(body: &mut Vec<Stmt>) {
    if let Some(last) = (1..body.len()).find(|length| always_jumps(&body[..*length])) {
        body.truncate(last);
    }
}

fn branch(condition: Expr, first: Vec<Stmt>, second: Vec<Stmt>) -> Vec<Stmt> {
    if let Some(truth) = condition.as_int() {
        return if truth == 1 { first } else { second };
    }
    let is_cheap = |value: &Expr| {
        let calls = value.any(&mut |node| matches!(node.as_op(), Some((Op::Math(it), _)) if !it.is_instruction()));
        // All lanes take the same branch, so vectors gain nothing from a selection.
        size(value) <= 24 && !value.ty().is_vector() && !value.loads() && !may_trap(value) && !calls
    };
    match (&first[..], &second[..]) {
        ([Stmt::Assign(var, a)], [Stmt::Assign(other, b)]) if var == other && is_cheap(a) && is_cheap(b) => {
            return vec![Stmt::Assign(*var, simplify_node(&condition.select(a, b)))];
        }
        ([Stmt::Assign(var, value)], []) => {
            let chosen = simplify_node(&condition.select(value, &(*var).into()));
            if is_cheap(value) && !matches!(chosen.as_op(), Some((Op::Select, _))) {
                return vec![Stmt::Assign(*var, chosen)];
            }
        }
        ([], [_, ..]) => return branch(simplify_node(&condition.inverted()), second, first),
        _ => {}
    }
    vec![Stmt::If(condition, first, second)]
}

/// Removes jumps to the end of `body`, by moving what follows a branch into its other arm.
fn jumps_to_else(body: &mut Vec<Stmt>, label: Label, depth: usize) {
    if body.last() == Some(&Stmt::Break(label)) {
        body.pop();
    }
    let Some(at) = body.iter().position(|stmt| jumps_to(std::slice::from_ref(stmt), label)) else { return };
    let is_last = at + 1 == body.len();
    if !matches!(&body[at], Stmt::If(_, a, b) if depth > 0 && (is_last || always_jumps(a) || always_jumps(b))) {
        return;
    }
    let rest = body.split_off(at + 1);
    if let Some(Stmt::If(condition, mut first, mut second)) = body.pop() {
        if !always_jumps(&first) {
            first.extend(rest);
        } else if !always_jumps(&second) {
            second.extend(rest);
        }
        jumps_to_else(&mut first, label, depth - 1);
        jumps_to_else(&mut second, label, depth - 1);
        body.extend(branch(condition, first, second));
    }
}

#[cfg(test)]
mod tests {
    use loopcast_ir::{Function, Scalar};

    use super::*;

    #[test]
    fn a_branch_becomes_a_selection_of_scalars_but_not_of_vectors() {
        for (lanes, is_kept) in [(1, false), (4, true)] {
            let mut function = Function::new("f", 8);
            let flag = function.var("flag", Scalar::Bool);
            let [to, a, b] = ["to", "a", "b"].map(|name| function.var(name, Scalar::I32.times(lanes)));
            let [first, second] = [a, b].map(|from| vec![Stmt::Assign(to, from.into())]);
            let mut body = vec![Stmt::If(flag.into(), first, second)];
            straighten(&mut body);
            assert_eq!(matches!(body[..], [Stmt::If(..)]), is_kept);
        }
    }
}
