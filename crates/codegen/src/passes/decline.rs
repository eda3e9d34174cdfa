//! Where a function is one launch, a failed guard declines the call. The caller has the original loop already, built
//! with the user's own flags.

use loopcast_analysis::rewrite::{Live, remove_dead_code};
use loopcast_ir::{Function, Stmt, visit};

pub fn instead_of_fallback(mut function: Function) -> Function {
    let mut launches = 0;
    visit::statements(&function.body, &mut |stmt| launches += usize::from(matches!(stmt, Stmt::Chunks(_))));
    let has_checks = visit::any_statement(&function.body, &mut |stmt| matches!(stmt, Stmt::Check(_)));
    if launches == 1 && !has_checks {
        unwrap_first_attempt(&mut function.body);
        remove_dead_code(&mut function.body, &Live::of(function.results.clone()));
    }
    function
}

/// Returns whether nothing that may have an effect has been met yet.
fn unwrap_first_attempt(body: &mut Vec<Stmt>) -> bool {
    for at in 0..body.len() {
        let is_untouched = match &mut body[at] {
            Stmt::Attempt(first, _) => {
                let first = std::mem::take(first);
                body.splice(at..=at, first);
                false
            }
            Stmt::Assign(..) | Stmt::Assume(_) | Stmt::Break(_) => true,
            stmt @ (Stmt::If(..) | Stmt::Block(..)) => stmt.bodies_mut().into_iter().all(unwrap_first_attempt),
            _ => false,
        };
        if !is_untouched {
            return false;
        }
    }
    true
}
