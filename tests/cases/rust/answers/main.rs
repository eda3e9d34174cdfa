//! The cases of `cases/answers`, in Rust.

#![expect(clippy::needless_range_loop, reason = "they follow the C loops")]

mod arithmetic;
#[path = "../data.rs"]
mod data;
mod dependences;
mod irregular;
mod reductions;
mod shapes;
mod traps;

fn main() {
    arithmetic::run();
    dependences::run();
    irregular::run();
    reductions::run();
    shapes::run();
    traps::run();
}
