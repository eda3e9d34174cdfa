//! The loopcast program.

fn main() {}
