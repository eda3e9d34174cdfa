//! One launch on several devices.
//!
//! A `team` keeps a `balance` for each set of loops that share data, which gives every member its share. The `ledger` hands one
//! launch's iterations out in parts, and `run` has the members do them: the CPU in the host program's own code, and each device
//! through a thread from `helpers`.

mod balance;
mod helpers;
mod histograms;
mod ledger;
mod parts;
mod run;
#[cfg(test)]
mod simulated;
mod speeds;
mod team;

pub use balance::{Measured, Order, Start};
pub use histograms::Histogram;
pub use parts::{ground_of, is_divisible};
pub use run::{Division, Split};
pub use team::{Booking, Member, Team};
