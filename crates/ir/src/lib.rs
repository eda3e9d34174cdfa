//! The typed, structured IR that every other crate speaks.
//!
//! A [`Function`] is a tree of [`Stmt`]s over mutable scalar variables. [`Expr`]s have no effects and are eager: both
//! arms of a select are evaluated, so a front end turns `&&`, `||` and `?:` into [`Stmt::If`] where an arm loads or
//! divides. Memory is reached through views: a pointer and an offset in bytes.
//!
//! The same types serve three stages. Front ends produce plain scalar code. Analysis adds [`Scalar::Index`] arithmetic,
//! [`For`] loops and [`Stmt::Attempt`]. Code generation adds vectors, [`Chunks`], and what devices need.
//!
//! Built programs keep their plans in these types' serialised form. Variants may be added, and fields that have a
//! default; nothing may be renamed.

mod arithmetic;
mod expr;
mod function;
pub mod interpret;
mod op;
mod print;
mod stack;
mod stmt;
mod types;
mod validate;
pub mod visit;

pub use arithmetic::{evaluate, fold};
pub use expr::{Access, Expr, Kind};
pub use function::{Function, KEPT_HEAD, MathMode, Table, Var, Variable};
pub use op::{FORCED_CYCLES, MathFn, Op, Setting};
pub use stack::{in_parallel, on_large_stack};
pub use stmt::{Acquire, Check, Chunks, For, Label, Offer, Origin, Site, Stage, Stmt, Transpose};
pub use types::{Scalar, Type};
pub use validate::validate;
