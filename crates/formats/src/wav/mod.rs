//! WAV sound.

mod reader;
mod writer;

use std::fs::File;

use anyhow::{Result, anyhow, bail};
use loopcast_compiler::{Scalar, show_shape};

use crate::number::Scale;
use crate::{Array, BATCH, Media, Wanted, batches};

pub use reader::Reader;
pub use writer::{Encoding, Writer};

/// The rate of an output when nothing gives one.
pub const USUAL_RATE: usize = 48_000;

/// The most channels that a header can describe at any width.
pub const MOST_CHANNELS: usize = 8191;

/// Reads a whole file.
pub fn read(file: File, wanted: &Wanted) -> Result<(Array, Media)> {
    let mut reader = Reader::new(file)?;
    let (frames, channels) = (usize::try_from(reader.frames)?, reader.channels);
    let shape = match (wanted.sizes.as_ref().map(Vec::len), channels) {
        (None | Some(1), 1) => vec![frames],
        (Some(1), _) => bail!(
            "it has {channels} channels, and the parameter has room for one; declare it [frames][channels], \
             or mix them with `sox IN.wav -c 1 OUT.wav`"
        ),
        _ => vec![frames, channels],
    };
    let mut array = Array::for_numbers(wanted.element, &shape)?;
    for batch in batches(array.count(), BATCH) {
        let (run, scale) = reader.samples(batch.len(), array.uniform())?;
        array.put(batch.start, 1, run, scale).map_err(|error| anyhow!("{error}; a float array takes any WAV file"))?;
    }
    Ok((array, Media { rate: Some(reader.rate), sample_bits: reader.integer_bits(), deep: false }))
}

/// How many channels an array has as sound.
pub fn channels(array: &Array) -> Result<usize> {
    match array.number_shape()[..] {
        [_] => Ok(1),
        [_, channels @ 1..=MOST_CHANNELS] => Ok(channels),
        ref shape => bail!("sound is [frames] or [frames][channels], and the array is {}", show_shape(shape)),
    }
}

/// Writes a whole file. Integers keep the width `sample_bits` if they fit it.
pub fn write(file: &File, array: &Array, rate: usize, sample_bits: Option<u32>) -> Result<()> {
    let scalar = match array.uniform() {
        _ if array.leaves().iter().any(|leaf| leaf.scalar.is_float()) => Scalar::F32,
        Some(scalar @ (Scalar::U8 | Scalar::I8 | Scalar::I16)) => scalar,
        _ => Scalar::I32,
    };
    let channels = channels(array)?;
    let frames = (array.count() / channels) as u64;
    let mut writer = Writer::new(file.try_clone()?, channels, rate, Encoding::of(scalar), Some(frames))?;
    let mut samples = Vec::new();
    for batch in batches(array.count(), (4 * BATCH).next_multiple_of(channels)) {
        array.take(batch, scalar, &mut samples, Scale::Same)?;
        writer.write(scalar, &samples)?;
    }
    sample_bits.map_or(Ok(()), |bits| writer.narrow(bits))?;
    writer.finish()
}
