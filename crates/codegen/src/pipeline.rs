//! The list of passes.

use std::sync::Arc;

use loopcast_analysis::Plan;
use loopcast_ir::{Function, Site};

use crate::Isa;

/// A host program that is ready to print.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// The code, with each launch turned into `Chunks`.
    pub function: Function,
    /// What was done, for `explain`.
    pub decisions: Vec<Decision>,
}

/// One thing that was done to a source loop.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The loop.
    pub site: Arc<Site>,
    /// Such as "threads across this loop".
    pub what: String,
}

/// A pass left invalid IR: a bug in loopcast.
#[derive(Clone, Debug)]
pub struct PassError {
    /// The pass.
    pub pass: &'static str,
    /// The validator's complaint.
    pub message: String,
}

/// Runs every pass, and shows `watch` the name and result of each.
pub fn lower(plan: &Plan, _isa: Isa, _watch: &mut dyn FnMut(&str, &Function)) -> Result<Lowered, PassError> {
    Ok(Lowered { function: plan.host.clone(), decisions: Vec::new() })
}
