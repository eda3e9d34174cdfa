//! Rewriting loops with knowledge of what comes before and after them.

use loopcast_analysis::rewrite::{Live, has_loop};
use loopcast_analysis::symbolic::Scope;
use loopcast_ir::{For, Stmt};

use crate::memory::Regions;

/// The surroundings of some statements.
#[derive(Clone)]
pub struct Place {
    /// What is known before them.
    pub scope: Scope,
    /// What is needed after them.
    pub live: Live,
    pub regions: Regions,
}

/// Replaces a loop, which is at the given place.
pub type Change<'a> = &'a mut dyn FnMut(For, &Place) -> Vec<Stmt>;

impl Place {
    /// The place of one of the bodies of the statement that is here.
    pub fn inside(&self, stmt: &Stmt, body: usize) -> Self {
        let (scope, live) = (self.scope.inside(stmt, body), self.live.inside(stmt, body));
        Self { scope, live, regions: self.regions.clone() }
    }

    /// The place of the body of the loop that is here.
    pub fn inside_loop(&self, it: &For) -> Self {
        self.inside(&Stmt::For(it.clone()), 0)
    }

    /// Replaces each statement that is or has a loop, in a list that is here.
    pub fn each_nest(&self, body: &mut Vec<Stmt>, change: &mut dyn FnMut(Stmt, &Self) -> Vec<Stmt>) {
        if !has_loop(body) {
            return;
        }
        let mut place = Self { regions: self.regions.with(body), ..self.clone() };
        for (live, stmt) in self.live.after_each(body).into_iter().zip(std::mem::take(body)) {
            place.live = live;
            let stmts = if has_loop(std::slice::from_ref(&stmt)) { change(stmt, &place) } else { vec![stmt] };
            stmts.iter().for_each(|stmt| place.scope.pass(stmt));
            body.extend(stmts);
        }
    }

    /// Replaces each counted loop that is in no other.
    pub fn outermost_loops(&self, body: &mut Vec<Stmt>, change: Change) {
        self.each_nest(body, &mut |mut stmt, place| {
            if let Stmt::For(it) = stmt {
                return change(it, place);
            }
            for number in 0..stmt.bodies().len() {
                place.inside(&stmt, number).outermost_loops(stmt.bodies_mut()[number], change);
            }
            vec![stmt]
        });
    }

    /// Replaces every counted loop, each after those inside it.
    pub fn loops_outwards(&self, body: &mut Vec<Stmt>, change: Change) {
        self.outermost_loops(body, &mut |mut it, place| {
            if has_loop(&it.body) {
                place.inside_loop(&it).loops_outwards(&mut it.body, change);
            }
            change(it, place)
        });
    }

    /// Replaces every counted loop, and then those inside what replaced it.
    pub fn loops_inwards(&self, body: &mut Vec<Stmt>, change: Change) {
        self.outermost_loops(body, &mut |it, place| {
            let mut stmts = change(it, place);
            place.outermost_loops(&mut stmts, &mut |mut it, place| {
                if has_loop(&it.body) {
                    place.inside_loop(&it).loops_inwards(&mut it.body, change);
                }
                vec![Stmt::For(it)]
            });
            stmts
        });
    }
}
