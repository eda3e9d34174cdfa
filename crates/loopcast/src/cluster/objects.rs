//! The two ends of a shared range of a buffer.

use std::ops::Range;
use std::sync::{Arc, Weak};

use bytemuck::Pod;
use loopcast_cluster::World;
use loopcast_cluster::objects::{Change, Follower, MOST_BYTES, Master, Shape, Version};
use loopcast_runtime::Storage;
use rangemap::RangeSet;

use super::failure;
use crate::{Buffer, Error, ErrorKind, Result};

/// A range of a buffer that this rank commits. Dropping it frees its name.
pub struct Shared {
    master: Master,
    place: Place,
    dirty: RangeSet<usize>,
}

/// A range of a buffer that follows another rank's commits.
pub struct Mapped {
    follower: Follower,
    place: Place,
}

/// The buffer is passed to each call, so that its borrows are kept to.
struct Place {
    name: String,
    storage: Weak<Storage>,
    shape: Shape,
    version: u64,
}

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}

fn read<T: Pod>(buffer: &Buffer<T>, bytes: &Range<usize>) -> Result<Vec<u8>> {
    let (slice, _turn) = buffer.take_turn_on(bytes.clone(), false);
    // SAFETY: calls that write the bytes wait for the end of this turn, and no device has newer ones.
    slice.bring_home().map(|bytes| unsafe { &*bytes }.to_vec()).map_err(Error::spoilt)
}

impl Place {
    fn elements(&self) -> Range<usize> {
        let Shape { bytes, element_bytes } = &self.shape;
        bytes.start / element_bytes..bytes.end / element_bytes
    }

    fn ensure_of<T>(&self, buffer: &Buffer<T>) -> Result<()> {
        let is_same = self.storage.as_ptr() == Arc::as_ptr(&buffer.storage);
        is_same.then_some(()).ok_or_else(|| misuse(format!("`{}` stands for a range of another buffer", self.name)))
    }
}

impl Shared {
    pub(super) fn new<T: Pod>(
        world: &'static World,
        name: &str,
        buffer: &Buffer<T>,
        elements: Range<usize>,
    ) -> Result<Self> {
        if elements.start > elements.end || elements.end > buffer.len() {
            return Err(misuse(format!(
                "`{name}` cannot be elements {elements:?} of a buffer that has {}",
                buffer.len()
            )));
        }
        let shape = Shape {
            bytes: elements.start * size_of::<T>()..elements.end * size_of::<T>(),
            element_bytes: size_of::<T>(),
        };
        if shape.bytes.len() > MOST_BYTES {
            return Err(misuse(format!("`{name}` would be larger than 1 GiB; share it as several objects")));
        }
        let master = Master::new(world, name, shape.clone(), read(buffer, &shape.bytes)?).map_err(failure)?;
        let place = Place { name: name.into(), storage: Arc::downgrade(&buffer.storage), shape, version: 1 };
        Ok(Self { master, place, dirty: RangeSet::new() })
    }

    /// The elements that it stands for.
    pub fn range(&self) -> Range<usize> {
        self.place.elements()
    }

    /// The last version that was committed.
    pub fn version(&self) -> u64 {
        self.place.version
    }

    /// Has the next commit send some elements, which are counted from the buffer's start and must be in its range.
    pub fn mark_dirty(&mut self, elements: Range<usize>) -> Result<()> {
        let (all, size) = (self.range(), self.place.shape.element_bytes);
        if !(all.start <= elements.start && elements.start <= elements.end && elements.end <= all.end) {
            return Err(misuse(format!("elements {elements:?} are not in `{}`, which is {all:?}", self.place.name)));
        }
        self.dirty.extend((!elements.is_empty()).then_some(elements.start * size..elements.end * size));
        Ok(())
    }

    /// Sends the dirty elements to those who have mapped it, once the calls that write them are over, and gives the version. That is
    /// the same as before if none was dirty. It does not wait for other ranks.
    pub fn commit<T: Pod>(&mut self, buffer: &Buffer<T>) -> Result<u64> {
        self.place.ensure_of(buffer)?;
        let changes = self.dirty.iter().map(|run| Ok(Change { offset: run.start, bytes: read(buffer, run)? }));
        self.place.version = self.master.commit(changes.collect::<Result<_>>()?).map_err(failure)?;
        self.dirty.clear();
        Ok(self.place.version)
    }
}

impl Mapped {
    pub(super) fn new<T: Pod>(
        world: &'static World,
        name: &str,
        buffer: &Buffer<T>,
        version: Option<u64>,
    ) -> Result<Self> {
        let (mut follower, shape) = Follower::new(world, name).map_err(failure)?;
        let place = Place { name: name.into(), storage: Arc::downgrade(&buffer.storage), shape, version: 0 };
        if place.shape.element_bytes != size_of::<T>() || place.elements().end > buffer.len() {
            return Err(misuse(format!(
                "`{name}` is elements {:?}, of {} bytes each, but the buffer has {} of {} bytes",
                place.elements(),
                place.shape.element_bytes,
                buffer.len(),
                size_of::<T>()
            )));
        }
        let versions = follower.take(version).map_err(failure)?;
        if let (Some(version), []) = (version, &versions[..]) {
            return Err(failure(format!("`{name}` is past version {version}; map it before the next commit")));
        }
        let mut mapped = Self { follower, place };
        mapped.apply(buffer, versions);
        Ok(mapped)
    }

    /// The elements that it stands for.
    pub fn range(&self) -> Range<usize> {
        self.place.elements()
    }

    /// The version that the buffer has.
    pub fn version(&self) -> u64 {
        self.place.version
    }

    /// Brings the buffer to a version, and waits for that if it has not come. `None` takes all that have, without waiting. Gives the
    /// version that it then has, which never goes back.
    ///
    /// It waits for the calls that use the changed elements. A device that has the buffer gets just those, when it next needs them.
    pub fn sync<T: Pod>(&mut self, buffer: &Buffer<T>, version: Option<u64>) -> Result<u64> {
        self.place.ensure_of(buffer)?;
        if version.is_none_or(|version| version > self.place.version) {
            let versions = self.follower.take(version).map_err(failure)?;
            self.apply(buffer, versions);
        }
        Ok(self.place.version)
    }

    fn apply<T: Pod>(&mut self, buffer: &Buffer<T>, versions: Vec<Version>) {
        for Version { number, changes } in versions {
            for Change { offset, bytes } in changes {
                let (slice, _turn) = buffer.take_turn_on(offset..offset + bytes.len(), true);
                // SAFETY: calls that use the bytes wait for the end of this turn, and the buffer is not borrowed to be read.
                unsafe { &mut *slice.discard() }.copy_from_slice(&bytes);
            }
            self.place.version = number;
        }
    }
}

impl std::fmt::Debug for Shared {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Shared({:?}, version {})", self.place.name, self.place.version)
    }
}

impl std::fmt::Debug for Mapped {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Mapped({:?}, version {})", self.place.name, self.place.version)
    }
}
