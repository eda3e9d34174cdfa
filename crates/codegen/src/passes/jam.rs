//! Unroll-and-jam: several iterations of a parallel loop go through its inner loops together, and share their loads.

use loopcast_analysis::rewrite::{has_loop, jumps_out, substitute_in};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Function, Stmt};

use crate::loops::{fresh_copy, header, start_of_rest};
use crate::place::Place;

/// The loop over whole groups of `count` iterations, and the loop over the rest.
pub fn in_groups(function: &mut Function, it: &For, count: i64, place: &Place) -> [For; 2] {
    let copies = (0..count).map(|step| {
        let mut copy = if step == 0 { it.clone() } else { fresh_copy(function, it, place) };
        substitute_in(&mut copy.body, copy.counter, &(Poly::from(it.counter) + i128::from(step)).expr());
        copy.body
    });
    let body = jam(copies.collect());
    let end = (Poly::of(&it.end) - i128::from(count - 1)).expr();
    [For { end, step: count, body, ..header(it) }, For { start: start_of_rest(it, count), ..it.clone() }]
}

/// Merges lists that have the same shape.
fn jam(copies: Vec<Vec<Stmt>>) -> Vec<Stmt> {
    let (mut stmts, mut done) = (Vec::new(), 0);
    for at in 0..copies[0].len() {
        if let Some(shared) = shared(&copies.iter().map(|copy| &copy[at]).collect::<Vec<_>>()) {
            stmts.extend(copies.iter().flat_map(|copy| copy[done..at].to_vec()));
            stmts.push(shared);
            done = at + 1;
        }
    }
    stmts.extend(copies.iter().flat_map(|copy| copy[done..].to_vec()));
    stmts
}

/// One loop or branch that does the work of all copies, if they all go the same way.
fn shared(copies: &[&Stmt]) -> Option<Stmt> {
    let (mut shared, alone) = (copies[0].clone(), std::slice::from_ref(copies[0]));
    let is_alike = copies.iter().all(|copy| copy.expressions() == shared.expressions());
    (matches!(shared, Stmt::For(_) | Stmt::If(..)) && is_alike && has_loop(alone) && !jumps_out(alone)).then_some(())?;
    for (number, body) in shared.bodies_mut().into_iter().enumerate() {
        let each = copies.iter().map(|copy| {
            let mut body = copy.bodies()[number].clone();
            if let (Stmt::For(own), Stmt::For(first)) = (copy, copies[0]) {
                substitute_in(&mut body, own.counter, &first.counter.into());
            }
            body
        });
        *body = jam(each.collect());
    }
    Some(shared)
}
