//! Rearranging a versioned nest so that more of it can be launched.

mod scratch;

use loopcast_ir::{Function, Stmt};

use crate::judge::{Court, Obstacle};
use crate::planner::Version;
use crate::touch::Region;
use crate::version::Nest;

/// The nest's own loop as a launch, with any scratch arrays made private.
pub fn as_launch(function: &mut Function, court: &Court, nest: &Nest) -> Result<Version, Obstacle> {
    let mut nest = nest.clone();
    loop {
        let Nest { mut guard, mut root, after } = nest.clone();
        match court.judge(function, &mut guard, &mut root) {
            Ok((launch, is_doubtful)) => {
                root.launch = Some(0);
                let body = [Stmt::For(root)].into_iter().chain(after).collect();
                return Ok(Version { guard, body, launches: vec![launch], is_doubtful });
            }
            Err(Obstacle::Conflict(conflict)) => match conflict.region {
                Region::View(view) if scratch::privatise(function, &mut nest, view).is_some() => {}
                _ => return Err(Obstacle::Conflict(conflict)),
            },
            Err(obstacle) => return Err(obstacle),
        }
    }
}

/// The nest with its loops in another order.
pub fn reordered(_function: &mut Function, _court: &Court, _nest: &Nest) -> Option<Version> {
    None
}
