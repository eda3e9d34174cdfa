//! What Rust has and C has not. It is built with and without overflow checks.

#![expect(clippy::needless_range_loop, reason = "subscripts are what may panic")]

#[path = "../data.rs"]
mod data;
mod forms;
mod panics;
mod subtleties;

fn main() {
    forms::run();
    panics::run();
    subtleties::run();
}
