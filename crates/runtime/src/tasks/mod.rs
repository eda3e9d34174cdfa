//! The order of tasks, and the threads that run them.
//!
//! A task waits for the earlier ones that write what it uses, or use what it writes. Nothing else holds it back: it may
//! pass others in its queue. Nothing here searches the waiting tasks, so their number does not slow each other down.

mod claims;
mod queue;
mod tickets;

pub(crate) use claims::Claims;
pub use claims::Turn;
pub(crate) use queue::Contending;
pub use queue::{Queue, Standing, Task};
pub use tickets::Ticket;
