//! Arrays in files.

mod csv;
mod picture;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use loopcast_formats::{Array, Media, Wanted, npy, wav};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Npy,
    Png,
    Jpeg,
    Wav,
    Csv,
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
        let file = loopcast_formats::open(path)?;
        ensure!(self == Self::Csv || file.metadata()?.len() > 0, "the file is empty");
        match self {
            Self::Npy => Ok((npy::read(&file, wanted)?, Media::default())),
            Self::Png | Self::Jpeg => picture::read(&file, wanted),
            Self::Wav => wav::read(file, wanted),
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
            Self::Wav => wav::write(file, array, media.rate.unwrap_or_else(usual_rate), media.sample_bits)?,
            Self::Csv => csv::write(&mut out, path, array)?,
        }
        Ok(out.flush()?)
    }
}

fn usual_rate() -> usize {
    let rate = wav::USUAL_RATE;
    crate::note(format!("no WAV input or parameter named `rate` gives a sample rate, so it is {rate} Hz"));
    rate
}
