//! Where a function has one attempt with launches, a failed guard declines the call. The caller has the original loop already, built
//! with the user's own flags.

use loopcast_analysis::rewrite::{Live, remove_dead_code};
use loopcast_analysis::{Launch, is_forced};
use loopcast_ir::{Function, Stmt, visit};

pub fn instead_of_fallback(mut function: Function, launches: &[Launch]) -> Function {
    let launches_in = |body: &[Stmt]| {
        let mut count = 0;
        visit::statements(body, &mut |stmt| {
            count += usize::from(matches!(stmt, Stmt::Offer(it) if !launches[it.launch].is_spare))
        });
        count
    };
    let (mut attempt, all) = (None, launches_in(&function.body));
    visit::statements(&function.body, &mut |stmt| {
        if let Stmt::Attempt(first, _) = stmt {
            attempt.get_or_insert_with(|| launches_in(first));
        }
    });
    let has_checks = visit::any_statement(&function.body, &mut |stmt| matches!(stmt, Stmt::Check(_)));
    if attempt == Some(all) && !has_checks {
        unwrap_first_attempt(&mut function.body);
        remove_dead_code(&mut function.body, &Live::of(function.results.clone()));
    }
    function
}

/// Returns whether nothing that may have an effect has been met yet.
fn unwrap_first_attempt(body: &mut Vec<Stmt>) -> bool {
    for at in 0..body.len() {
        let is_untouched = match &mut body[at] {
            // Those are spare.
            Stmt::Attempt(_, second) if visit::any_statement(second, &mut |stmt| matches!(stmt, Stmt::Offer(_))) => {
                second.insert(0, Stmt::Require(is_forced()));
                false
            }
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
