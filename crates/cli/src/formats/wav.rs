//! WAV sound.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, anyhow, bail};
use loopcast_compiler::{Scalar, show_shape};
use waveadapter::header::read_wav_header;
use waveadapter::{SampleFormat, WavSpec, WavWriter};

use super::{BATCH, Media, Wanted, batches, ensure_whole};
use crate::array::Array;
use crate::number::{Run, Scale, Value};

/// The rate of an output when nothing gives one.
const USUAL_RATE: usize = 48_000;

/// What sox puts for the length of the data when it writes to a pipe, less any part of a frame.
const SOX_UNKNOWN_LENGTH: u64 = 0x7fff_f000;

pub fn read(mut file: &File, wanted: &Wanted) -> Result<(Array, Media)> {
    let header = read_wav_header(file).map_err(|error| anyhow!("it is not a WAV file, or is truncated ({error})"))?;
    let format = header.sample_format().filter(|format| !matches!(format, SampleFormat::ALAW | SampleFormat::MULAW));
    let format = format.context("its samples are compressed; convert it with `sox IN.wav -e signed -b 16 OUT.wav`")?;
    let (channels, width) = (header.channels(), format.bytes_per_sample());
    let frame = (channels * width) as u64;
    let present = file.metadata()?.len().saturating_sub(header.data_offset);
    let open_ended = header.length_is_unknown() || header.data_length == SOX_UNKNOWN_LENGTH / frame * frame;
    let length = if open_ended { present } else { header.data_length };
    ensure_whole(length, present)?;

    let frames = usize::try_from(length / frame)?;
    let shape = match (wanted.sizes.as_ref().map(Vec::len), channels) {
        (None | Some(1), 1) => vec![frames],
        (Some(1), _) => bail!(
            "it has {channels} channels, and the parameter has room for one; declare it [frames][channels], \
             or mix them with `sox IN.wav -c 1 OUT.wav`"
        ),
        _ => vec![frames, channels],
    };
    let mut array = Array::for_numbers(wanted.element, &shape)?;
    let bits = format.bits_per_sample() as u32;
    let is_float = matches!(format, SampleFormat::F32 | SampleFormat::F64);
    let scale = if is_float { Scale::Same } else { Scale::One(1 << (bits - 1)) };

    file.seek(SeekFrom::Start(header.data_offset))?;
    let (mut stored, mut widened) = (Vec::new(), Vec::new());
    for batch in batches(array.count(), BATCH) {
        stored.resize(batch.len() * width, 0);
        file.read_exact(&mut stored)?;
        let run = match format {
            SampleFormat::U8 if array.uniform() == Some(Scalar::U8) => Run::packed(Scalar::U8, &stored[..]),
            SampleFormat::U8 => {
                stored.iter_mut().for_each(|sample| *sample ^= 0x80);
                Run::packed(Scalar::I8, &stored[..])
            }
            SampleFormat::I16 => Run::packed(Scalar::I16, &stored[..]),
            SampleFormat::I32 => Run::packed(Scalar::I32, &stored[..]),
            SampleFormat::F32 => Run::packed(Scalar::F32, &stored[..]),
            SampleFormat::F64 => Run::packed(Scalar::F64, &stored[..]),
            _ => {
                // The 24 bits are the highest of their three or four bytes.
                let widen =
                    |bytes: &[u8]| i32::from_le_bytes([0, bytes[width - 3], bytes[width - 2], bytes[width - 1]]);
                widened.clear();
                widened.extend(stored.chunks_exact(width).map(|bytes| widen(bytes) >> 8));
                Run::packed(Scalar::I32, bytemuck::cast_slice(&widened))
            }
        };
        array.put(batch.start, 1, run, scale).map_err(|error| anyhow!("{error}; a float array takes any WAV file"))?;
    }
    Ok((array, Media { rate: Some(header.sample_rate()), sample_bits: (!is_float).then_some(bits), deep: false }))
}

pub fn channels(array: &Array) -> Result<usize> {
    match array.number_shape()[..] {
        [_] => Ok(1),
        [_, channels @ 1..=8191] => Ok(channels),
        ref shape => bail!("sound is [frames] or [frames][channels], and the array is {}", show_shape(shape)),
    }
}

pub fn write(out: impl Write + Seek, array: &Array, media: Media) -> Result<()> {
    let fits = |bits: u32| {
        let range = -(1 << (bits - 1))..1 << (bits - 1);
        (0..array.count()).all(|number| matches!(array.get(number), Value::Int(value) if range.contains(&value)))
    };
    let (format, scalar) = match (array.uniform(), media.sample_bits) {
        _ if array.leaves().iter().any(|leaf| leaf.scalar.is_float()) => (SampleFormat::F32, Scalar::F32),
        (Some(scalar @ (Scalar::U8 | Scalar::I8)), _) => (SampleFormat::U8, scalar),
        (_, Some(8)) if fits(8) => (SampleFormat::U8, Scalar::I8),
        (Some(Scalar::I16), _) => (SampleFormat::I16, Scalar::I16),
        (_, Some(..=16)) if fits(16) => (SampleFormat::I16, Scalar::I16),
        (_, Some(..=24)) if fits(24) => (SampleFormat::I24_3, Scalar::I32),
        _ => (SampleFormat::I32, Scalar::I32),
    };
    let rate = media.rate.unwrap_or_else(|| {
        crate::note(format!("no WAV input or parameter named `rate` gives a sample rate, so it is {USUAL_RATE} Hz"));
        USUAL_RATE
    });
    let spec = WavSpec::new(channels(array)?, rate, format);
    let plain_limit = (u32::MAX - 4096) as usize / format.bytes_per_sample();
    let mut writer =
        if array.count() <= plain_limit { WavWriter::new(out, spec)? } else { WavWriter::new_rf64(out, spec)? };
    let mut samples = Vec::new();
    for batch in batches(array.count(), BATCH.next_multiple_of(spec.channels)) {
        array.take(batch, scalar, &mut samples, Scale::Same)?;
        if scalar == Scalar::I8 {
            samples.iter_mut().for_each(|sample| *sample ^= 0x80);
        } else if format == SampleFormat::I24_3 {
            samples = samples.chunks_exact(4).flat_map(|bytes| [bytes[0], bytes[1], bytes[2]]).collect();
        }
        writer.write_raw_interleaved(&samples)?;
    }
    writer.finalize()?;
    Ok(())
}
