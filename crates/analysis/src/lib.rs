//! Dependences, reductions and footprints: from a function to its plan.
//!
//! Each source loop, from the outermost in, is versioned into a counted nest under a guard, and then judged.
//! The first that can run in any order becomes a launch. Code generation asks the same questions of inner loops.

mod checked;
pub mod cost;
mod dependence;
mod effort;
mod explain;
mod footprint;
mod fusion;
mod guard;
mod judge;
pub(crate) mod omega;
mod overlap;
mod plan;
mod planner;
mod preflight;
mod reduction;
mod restructure;
pub mod rewrite;
mod sources;
mod surroundings;
pub mod symbolic;
mod touch;
pub mod units;
mod version;
mod witness;

pub use dependence::{are_interleaved, may_meet};
pub use explain::explain;
pub use judge::independence;
pub use plan::*;
pub use planner::{is_forced, plan};
pub use preflight::{Forecast, Preflight, preflight};
pub use reduction::{Carried, scalar_reductions};
pub use sources::{Source, Sources, written_parameters};
pub use touch::{Region, Touch, touches};
pub use version::name_loads;
