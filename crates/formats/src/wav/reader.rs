//! Reads samples a piece at a time.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow, ensure};
use loopcast_compiler::Scalar;
use waveadapter::SampleFormat;
use waveadapter::header::read_wav_header;

use crate::ensure_whole;
use crate::number::{Run, Scale};

/// What sox puts for the length of the data when it writes to a pipe, less any part of a frame.
const SOX_UNKNOWN_LENGTH: u64 = 0x7fff_f000;

/// A WAV or RF64 file whose header is sound.
pub struct Reader {
    /// The samples in a frame.
    pub channels: usize,
    /// Frames a second.
    pub rate: usize,
    /// Its length.
    pub frames: u64,
    file: File,
    format: SampleFormat,
    stored: Vec<u8>,
    widened: Vec<i32>,
}

impl Reader {
    /// Reads the header.
    pub fn new(mut file: File) -> Result<Self> {
        let header = read_wav_header(&file);
        let header = header.map_err(|error| anyhow!("it is not a WAV file, or is truncated ({error})"))?;
        let format =
            header.sample_format().filter(|format| !matches!(format, SampleFormat::ALAW | SampleFormat::MULAW));
        let format =
            format.context("its samples are compressed; convert it with `sox IN.wav -e signed -b 16 OUT.wav`")?;
        let (channels, rate) = (header.channels(), header.sample_rate());
        ensure!(rate > 0, "its header gives a rate of 0 Hz");
        let frame = (channels * format.bytes_per_sample()) as u64;
        let present = file.metadata()?.len().saturating_sub(header.data_offset);
        // A recorder that is killed leaves the length at 0.
        let is_unfinished = header.data_length == 0 && header.chunks_after.is_empty();
        let open_ended =
            header.length_is_unknown() || is_unfinished || header.data_length == SOX_UNKNOWN_LENGTH / frame * frame;
        let length = if open_ended { present } else { header.data_length };
        ensure_whole(length, present)?;
        file.seek(SeekFrom::Start(header.data_offset))?;
        Ok(Self { channels, rate, frames: length / frame, file, format, stored: Vec::new(), widened: Vec::new() })
    }

    /// The width of its samples, if they are integers.
    pub fn integer_bits(&self) -> Option<u32> {
        let is_float = matches!(self.format, SampleFormat::F32 | SampleFormat::F64);
        (!is_float).then_some(self.format.bits_per_sample() as u32)
    }

    /// The next `count` samples, and how to convert them. `wanted` is the type that they are for.
    pub fn samples(&mut self, count: usize, wanted: Option<Scalar>) -> Result<(Run<&[u8]>, Scale)> {
        let scale = self.integer_bits().map_or(Scale::Same, |bits| Scale::One(1 << (bits - 1)));
        let (stored, width) = (&mut self.stored, self.format.bytes_per_sample());
        stored.resize(count * width, 0);
        self.file.read_exact(stored).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => anyhow!("the file was truncated while it was being read"),
            _ => error.into(),
        })?;
        let run = match self.format {
            SampleFormat::U8 if wanted == Some(Scalar::U8) => Run::packed(Scalar::U8, &stored[..]),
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
                self.widened.clear();
                self.widened.extend(stored.chunks_exact(width).map(|bytes| widen(bytes) >> 8));
                Run::packed(Scalar::I32, bytemuck::cast_slice(&self.widened))
            }
        };
        Ok((run, scale))
    }
}
