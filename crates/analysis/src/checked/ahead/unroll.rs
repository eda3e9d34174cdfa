//! Writing out short inner loops, so that each access has a column of its own in the log.

use loopcast_ir::{Expr, Function, Stmt, visit};

use crate::rewrite::{Live, exposed, jumps_out, rename, split_locals, substitute_in, tidy};
use crate::symbolic::Poly;

/// The most statements that one loop may become.
const MOST_STATEMENTS: i128 = 600;
const MOST_TRIPS: i128 = 8;

/// `live` is what is needed after the body.
pub fn short_loops(function: &mut Function, body: &mut Vec<Stmt>, live: &Live) {
    while unroll(function, body, live) {
        tidy(body, live);
    }
    if split_locals(function, body) {
        tidy(body, live);
    }
}

/// Takes the outermost loops first, since their counters may bound the others. Returns whether there was one.
fn unroll(function: &mut Function, body: &mut Vec<Stmt>, live: &Live) -> bool {
    let (lives, mut has_changed) = (live.after_each(body), false);
    for (mut stmt, live) in std::mem::take(body).into_iter().zip(lives) {
        if let Stmt::For(it) = &stmt
            && let Some(trips @ 1..=MOST_TRIPS) = (Poly::of(&it.end) - Poly::of(&it.start)).as_constant()
            && it.step == 1
            && !jumps_out(&it.body)
            && trips * length(&it.body) <= MOST_STATEMENTS
        {
            let mut private = &visit::assigned(&it.body) - &exposed(&it.body);
            private.retain(|var| !live.needs(*var));
            for trip in 0..trips {
                let (mut copy, counter): (_, Expr) = (it.body.clone(), (Poly::of(&it.start) + trip).expr());
                rename(function, &mut copy, &private);
                substitute_in(&mut copy, it.counter, &counter);
                body.extend(copy);
            }
            has_changed = true;
            continue;
        }
        for number in 0..stmt.bodies().len() {
            let inside = live.inside(&stmt, number);
            has_changed |= unroll(function, stmt.bodies_mut()[number], &inside);
        }
        body.push(stmt);
    }
    has_changed && length(body) <= 4 * MOST_STATEMENTS
}

fn length(body: &[Stmt]) -> i128 {
    let mut count = 0;
    visit::statements(body, &mut |_| count += 1);
    count
}
