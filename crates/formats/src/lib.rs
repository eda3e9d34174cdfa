//! Numbers and arrays of C's types, and the files that both calls and streams keep them in.

mod array;
mod destination;
pub mod npy;
mod npy_header;
pub mod number;
pub mod text;
pub mod wav;

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use loopcast_compiler::Element;

pub use array::Array;
pub use destination::{Destination, Draft, abandon_drafts, cannot_write, leave_drafts, try_to_abandon_drafts};
pub use number::Value;

/// How many numbers are converted at a time: few enough to stay in the cache.
pub const BATCH: usize = 16 << 10;

/// What a parameter asks of a file.
pub struct Wanted<'a> {
    /// The type of its elements.
    pub element: &'a Element,
    /// The size of each dimension where it is known already, the numbers of a struct being the last.
    /// `None` takes any shape.
    pub sizes: Option<Vec<Option<usize>>>,
}

impl Wanted<'_> {
    /// Adds the dimension that the numbers of a struct take up.
    pub fn with_struct(mut self) -> Self {
        if let (Some(sizes), count @ 2..) = (&mut self.sizes, self.element.leaves().len()) {
            sizes.push(Some(count));
        }
        self
    }
}

/// What outputs inherit from inputs.
#[derive(Clone, Copy, Default)]
pub struct Media {
    /// Frames a second.
    pub rate: Option<usize>,
    /// The width of integer sound samples.
    pub sample_bits: Option<u32>,
    /// Whether a picture had 16 bits to a channel.
    pub deep: bool,
}

impl Media {
    /// What is known here, and otherwise what `other` knows.
    pub fn or(self, other: Self) -> Self {
        let sample_bits = self.sample_bits.or(other.sample_bits);
        Self { rate: self.rate.or(other.rate), sample_bits, deep: self.deep || other.deep }
    }
}

/// Opens a file to read. A pipe is refused before it can make us wait.
pub fn open(path: &Path) -> Result<File> {
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    Ok(File::open(path)?)
}

/// `0..count` in pieces of at most `most`.
pub fn batches(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(most).map(move |first| first..count.min(first + most))
}

/// Fails unless a file holds the data that its header promises.
fn ensure_whole(promised: u64, present: u64) -> Result<()> {
    let missing = ByteSize(promised.saturating_sub(present));
    ensure!(promised <= present, "the file is truncated: {missing} of its data is missing; save or copy it again");
    Ok(())
}
