//! Host memory, its copies on devices, and which bytes are current where.
//!
//! The host has the current value of every byte that is not dirty in some mirror. A dirty byte is current in that
//! mirror alone. Everything is by host address, so swapped and overlapping pointers need no special care.

mod foreign;
mod mirror;
mod pages;
mod ranges;
mod residence;
mod storage;

pub(crate) use foreign::{read as read_foreign, write_changes};
pub(crate) use mirror::{Mirror, Purpose};
pub use pages::Pages;
pub(crate) use pages::raw_bytes;
pub(crate) use ranges::{Ranges, Span, overlap};
pub(crate) use residence::{Copies, Residence};
pub use storage::{Slice, Storage};
