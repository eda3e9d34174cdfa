//! Transfers through pinned memory, which is all that a card's copy engines can reach.

use std::sync::Arc;

use super::api::Api;
use super::context::{Context, Owned};
use super::queue::EVENT_DISABLE_TIMING;
use crate::Fault;

/// Large beside the cost of a call, and small enough to stay in the CPU's cache.
const PIECE: usize = 2 << 20;

/// A stream and two trays. The host fills or empties one while the card works on the other.
pub struct Staging {
    stream: Owned,
    trays: [Tray; 2],
}

struct Tray {
    pinned: Owned,
    /// The end of the card's last copy from it or to it.
    copied: Owned,
}

impl Staging {
    pub fn new(context: &Arc<Context>) -> Result<Self, Fault> {
        let tray = || {
            // SAFETY: the functions are a pair.
            let pinned = unsafe { context.own(|api, start| api.cuMemHostAlloc(start, PIECE, 0), Api::cuMemFreeHost) }?;
            Ok(Tray { pinned, copied: context.event(EVENT_DISABLE_TIMING)? })
        };
        Ok(Self { stream: context.stream()?, trays: [tray()?, tray()?] })
    }

    /// # Safety
    /// The range must lie in an allocation.
    pub unsafe fn upload(&mut self, to: u64, bytes: &[u8]) -> Result<(), Fault> {
        let stream = self.stream.handle;
        // SAFETY: a piece fits its tray, which is filled only when the card has finished with it. An event that was
        // never recorded counts as ended.
        self.stream.context.carry_on(|api| unsafe {
            for (number, piece) in bytes.chunks(PIECE).enumerate() {
                let Tray { pinned, copied } = &self.trays[number % 2];
                api.cuEventSynchronize(copied.handle)?;
                pinned.handle.pointer().copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                api.cuMemcpyHtoDAsync_v2(to + (number * PIECE) as u64, pinned.handle.pointer(), piece.len(), stream)?;
                api.cuEventRecord(copied.handle, stream)?;
            }
            api.cuStreamSynchronize(stream)
        })
    }

    /// # Safety
    /// The range must lie in an allocation.
    pub unsafe fn download(&mut self, from: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let (stream, size) = (self.stream.handle, bytes.len());
        // SAFETY: a piece fits its tray, which is emptied when the card has filled it, and only then used again.
        self.stream.context.carry_on(|api| unsafe {
            let send_for = |number: usize| {
                let (Tray { pinned, copied }, offset) = (&self.trays[number % 2], number * PIECE);
                if offset >= size {
                    return Ok(());
                }
                let length = PIECE.min(size - offset);
                api.cuMemcpyDtoHAsync_v2(pinned.handle.pointer(), from + offset as u64, length, stream)?;
                api.cuEventRecord(copied.handle, stream)
            };
            send_for(0)?;
            for (number, piece) in bytes.chunks_mut(PIECE).enumerate() {
                let Tray { pinned, copied } = &self.trays[number % 2];
                send_for(number + 1)?;
                api.cuEventSynchronize(copied.handle)?;
                pinned.handle.pointer().copy_to_nonoverlapping(piece.as_mut_ptr(), piece.len());
            }
            Ok(())
        })
    }
}
