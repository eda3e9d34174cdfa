//! What every driver checks for itself.

use std::any::Any;
use std::sync::OnceLock;

use crate::Fault;

/// Remembers that a device was lost. A vendor's library may go on to answer as if nothing had happened.
#[derive(Debug, Default)]
pub(crate) struct Health(OnceLock<String>);

impl Health {
    pub fn check(&self) -> Result<(), Fault> {
        self.0.get().map_or(Ok(()), |cause| Err(Fault::Lost(cause.clone())))
    }

    /// Passes a fault on. After a loss, every fault is that loss.
    pub fn note(&self, fault: Fault) -> Fault {
        if let Fault::Lost(cause) = &fault {
            self.0.get_or_init(|| cause.clone());
        }
        self.check().err().unwrap_or(fault)
    }
}

/// Memory or a kernel as the type that its driver made.
pub(crate) fn own<T: Any>(object: &dyn Any) -> Result<&T, Fault> {
    object.downcast_ref().ok_or_else(|| Fault::Refused("it was given an object of another driver".into()))
}

/// The offset of a range that lies within an allocation.
pub(crate) fn within(allocation_bytes: usize, offset: u64, bytes: u64) -> Result<usize, Fault> {
    match offset.checked_add(bytes) {
        Some(end) if end <= allocation_bytes as u64 => Ok(offset as usize),
        _ => Err(Fault::Refused(format!("{bytes} bytes at {offset} lie outside an allocation of {allocation_bytes}"))),
    }
}

/// The size of an allocation that the device allows.
pub(crate) fn allowed(bytes: u64, largest: u64) -> Result<usize, Fault> {
    let size = usize::try_from(bytes.max(1)).ok().filter(|_| bytes <= largest);
    size.ok_or_else(|| Fault::OutOfMemory(format!("an allocation may have {largest} bytes, not {bytes}")))
}
