//! Arrays in files.

mod csv;
mod npy;
mod picture;
mod wav;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use indicatif::HumanBytes;
use loopcast_compiler::Element;

use crate::array::Array;

/// How many numbers are converted at a time: few enough to stay in the cache.
const BATCH: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Png,
    Jpeg,
    Wav,
    Csv,
}

/// What a parameter asks of a file.
pub struct Wanted<'a> {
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

impl Format {
    /// The format that a file's name promises.
    pub fn of(path: &Path) -> Result<Self> {
        Ok(match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("npy") => Self::Npy,
            Some("png") => Self::Png,
            Some("jpg" | "jpeg") => Self::Jpeg,
            Some("wav") => Self::Wav,
            Some("csv" | "tsv") => Self::Csv,
            _ => bail!("the name must end in .npy, .png, .jpg, .wav or .csv"),
        })
    }

    pub fn read(self, path: &Path, wanted: &Wanted) -> Result<(Array, Media)> {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        let file = File::open(path)?;
        ensure!(self == Self::Csv || file.metadata()?.len() > 0, "the file is empty");
        match self {
            Self::Npy => Ok((npy::read(&file, wanted)?, Media::default())),
            Self::Png | Self::Jpeg => picture::read(&file, wanted),
            Self::Wav => wav::read(&file, wanted),
            Self::Csv => Ok((csv::read(&file, path, wanted)?, Media::default())),
        }
    }

    /// Fails if an array of this shape cannot be saved, whatever its values.
    pub fn accept(self, array: &Array) -> Result<()> {
        match self {
            Self::Npy => Ok(()),
            Self::Png | Self::Jpeg => picture::dimensions(array, self).map(drop),
            Self::Wav => wav::channels(array).map(drop),
            Self::Csv => csv::columns(array).map(drop),
        }
    }

    /// Writes an array to `file`, which will be given the name `path`.
    pub fn write(self, file: &File, path: &Path, array: &Array, media: Media) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 18, file);
        match self {
            Self::Npy => npy::write(&mut out, array)?,
            Self::Png => picture::write_png(&mut out, array, media)?,
            Self::Jpeg => picture::write_jpeg(&mut out, array)?,
            Self::Wav => wav::write(&mut out, array, media)?,
            Self::Csv => csv::write(&mut out, path, array)?,
        }
        Ok(out.flush()?)
    }
}

/// `0..count` in pieces of at most `most`.
fn batches(count: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(most).map(move |first| first..count.min(first + most))
}

/// Fails unless a file holds the data that its header promises.
fn ensure_whole(promised: u64, present: u64) -> Result<()> {
    let missing = HumanBytes(promised.saturating_sub(present));
    ensure!(promised <= present, "the file is truncated: {missing} of its data is missing; save or copy it again");
    Ok(())
}
