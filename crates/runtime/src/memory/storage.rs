//! The memory behind a buffer.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::pages::raw_bytes;
use super::{Pages, Purpose, Residence, Span};
use crate::tasks::Claims;

/// Pages of our own, their copies on devices, and the tasks that use them.
pub struct Storage {
    pub(crate) residence: Arc<Residence>,
    pub(crate) claims: Mutex<Claims>,
    span: Span,
}

/// A part of a storage, as a task uses it.
#[derive(Clone)]
pub struct Slice {
    pub(crate) storage: Arc<Storage>,
    /// Its addresses.
    pub span: Span,
    /// Whether the task may write it.
    pub is_written: bool,
}

impl Storage {
    /// Takes pages over.
    pub fn new(pages: Pages) -> Arc<Self> {
        Arc::new(Self { span: pages.span(), residence: Arc::new(Residence::of(pages)), claims: Mutex::default() })
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.span.len()
    }

    /// The bytes at some offsets, which must be inside.
    pub fn slice(self: &Arc<Self>, offsets: Range<usize>, is_written: bool) -> Slice {
        assert!(offsets.start <= offsets.end && offsets.end <= self.bytes());
        Slice {
            storage: self.clone(),
            span: self.span.start + offsets.start..self.span.start + offsets.end,
            is_written,
        }
    }

    /// Gives the pages back, with whatever the host has in them.
    ///
    /// # Safety
    /// Nothing may use the storage afterwards.
    pub unsafe fn take_pages(&self) -> Option<Pages> {
        let mut copies = self.residence.lock();
        copies.mirrors.clear();
        copies.pages.take()
    }
}

impl Slice {
    /// Makes it current on the host, or says why it is lost. Devices drop their copies if it is written.
    pub fn bring_home(&self) -> Result<*mut [u8], String> {
        let purpose = if self.is_written { Purpose::Write } else { Purpose::Read };
        self.storage.residence.lock().acquire(&self.span.clone().into(), purpose).map(|()| raw_bytes(&self.span))
    }

    /// Lets the host write it, with no regard for its values.
    pub fn discard(&self) -> *mut [u8] {
        // What is discarded is no longer lost.
        let _ = self.storage.residence.lock().acquire(&self.span.clone().into(), Purpose::Discard);
        raw_bytes(&self.span)
    }

    /// Has every use of it fail, until it is discarded.
    pub fn spoil(&self, cause: &str) {
        self.storage.residence.lock().lose(&self.span.clone().into(), cause);
    }
}
