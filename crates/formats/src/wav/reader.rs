//! Reads samples a piece at a time.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow, ensure};
use loopcast_compiler::Scalar;
use waveadapter::SampleFormat;
use waveadapter::header::{FmtChunk, read_wav_header};

use crate::ensure_whole;
use crate::number::{Run, Scale};

/// What programs put for the length of the data when they write to a pipe. Some take off any part of a frame.
const UNKNOWN_LENGTHS: [u64; 3] = [0x7fff_f000, 0x7fff_ffff, 0x8000_0000];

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

/// How samples are stored, unless they are compressed. Those of 12 or 20 bits are the highest bits of whole bytes.
fn sample_format(format: &FmtChunk) -> Option<SampleFormat> {
    let whole_bytes = || {
        let subformat = format.extension.as_ref().filter(|_| format.is_extensible()).and_then(|it| it.get(6..8));
        let format_code = subformat.map_or(format.format_code, |code| u16::from_le_bytes([code[0], code[1]]));
        let bits_per_sample = format.bits_per_sample.checked_next_multiple_of(8)?;
        FmtChunk { format_code, bits_per_sample, extension: None, ..*format }.sample_format()
    };
    format.sample_format().or_else(whole_bytes).filter(|it| !matches!(it, SampleFormat::ALAW | SampleFormat::MULAW))
}

impl Reader {
    /// Reads the header.
    pub fn new(mut file: File) -> Result<Self> {
        let header = read_wav_header(&file);
        let header = header.map_err(|error| anyhow!("it is not a WAV file, or is truncated ({error})"))?;
        let format = sample_format(&header.fmt)
            .context("its samples are compressed; convert it with `sox IN.wav -e signed -b 16 OUT.wav`")?;
        let (channels, rate) = (header.channels(), header.sample_rate());
        ensure!(rate > 0, "its header gives a rate of 0 Hz");
        let frame = (channels * format.bytes_per_sample()) as u64;
        let present = file.metadata()?.len().saturating_sub(header.data_offset);
        // A recorder that is killed leaves the length at 0.
        let is_unfinished = header.data_length == 0;
        let is_unknown = UNKNOWN_LENGTHS.iter().any(|&it| [it, it / frame * frame].contains(&header.data_length));
        let length = match header.data_length {
            _ if header.length_is_unknown() || header.chunks_after.is_empty() && (is_unfinished || is_unknown) => {
                present
            }
            // A program that knows no RF64 lets the length wrap round at 4 GiB.
            length if header.ds64_sample_count.is_none() => length + (present.saturating_sub(length) >> 32 << 32),
            length => length,
        };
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
