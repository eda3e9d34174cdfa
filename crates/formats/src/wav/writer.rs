//! Writes samples a piece at a time. After each piece the file is valid, and past 4 GiB it becomes RF64.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Result, anyhow};
use loopcast_compiler::Scalar;
use waveadapter::header::FmtChunk;
use waveadapter::{SampleFormat, WavSpec};

use crate::BATCH;
use crate::number::{Misfit, Run, Scale, convert, misfit, size};

/// The most data that a plain header is trusted with.
const PLAIN_LIMIT: u64 = u32::MAX as u64 - 4096;

/// How samples are stored. Floats that become integers are rounded, and clipped to -1 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// 8 bits, unsigned.
    U8,
    /// 16 bits.
    I16,
    /// 24 bits.
    I24,
    /// 32 bits.
    I32,
    /// `float`.
    F32,
    /// `double`.
    F64,
}

impl Encoding {
    /// The one that keeps numbers of a type as they are.
    pub fn of(scalar: Scalar) -> Self {
        match scalar {
            Scalar::U8 | Scalar::I8 => Self::U8,
            Scalar::I16 => Self::I16,
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::F64,
            _ => Self::I32,
        }
    }

    fn format(self) -> SampleFormat {
        match self {
            Self::U8 => SampleFormat::U8,
            Self::I16 => SampleFormat::I16,
            Self::I24 => SampleFormat::I24_3,
            Self::I32 => SampleFormat::I32,
            Self::F32 => SampleFormat::F32,
            Self::F64 => SampleFormat::F64,
        }
    }

    fn width(self) -> usize {
        self.format().bytes_per_sample()
    }

    /// The integer that stands for 1.0.
    fn one(self) -> i64 {
        1 << (8 * self.width() - 1)
    }

    /// Appends integers that fit.
    fn pack(self, samples: impl Iterator<Item = i32>, into: &mut Vec<u8>) {
        match self {
            Self::U8 => into.extend(samples.map(|sample| sample as u8 ^ 0x80)),
            Self::I16 => into.extend(samples.flat_map(|sample| (sample as i16).to_le_bytes())),
            Self::I24 => {
                into.extend(samples.map(i32::to_le_bytes).flat_map(|[low, middle, high, _]| [low, middle, high]))
            }
            _ => into.extend(samples.flat_map(i32::to_le_bytes)),
        }
    }
}

/// A file that is being written.
pub struct Writer {
    file: File,
    spec: WavSpec,
    encoding: Encoding,
    /// Whether the header has room for RF64's sizes.
    may_grow: bool,
    /// Where the samples start, and how many bytes of them there are.
    start: u64,
    length: u64,
    /// The least and the greatest integer so far.
    extremes: (i32, i32),
    clipped: u64,
    integers: Vec<i32>,
    stored: Vec<u8>,
}

impl Writer {
    /// Starts an empty file, for at most so many frames if that is known.
    pub fn new(file: File, channels: usize, rate: usize, encoding: Encoding, most: Option<u64>) -> Result<Self> {
        let mut writer = Self {
            file,
            spec: WavSpec::new(channels, rate, encoding.format()),
            encoding,
            may_grow: most
                .is_none_or(|frames| frames.saturating_mul((channels * encoding.width()) as u64) > PLAIN_LIMIT),
            start: 0,
            length: 0,
            extremes: (0, 0),
            clipped: 0,
            integers: Vec::new(),
            stored: Vec::new(),
        };
        writer.start = writer.header()?.len() as u64;
        writer.write_header()?;
        Ok(writer)
    }

    /// How many samples were beyond what the encoding holds.
    pub fn clipped(&self) -> u64 {
        self.clipped
    }

    /// Appends whole frames of packed numbers.
    pub fn write(&mut self, scalar: Scalar, numbers: &[u8]) -> Result<()> {
        let is_as_stored = match self.encoding {
            Encoding::U8 => scalar == Scalar::U8,
            Encoding::F32 | Encoding::F64 => Encoding::of(scalar) == self.encoding,
            _ => false,
        };
        let stored = if is_as_stored {
            numbers
        } else {
            self.encode(Run::packed(scalar, numbers))?;
            &self.stored
        };
        self.file.write_all_at(stored, self.start + self.length)?;
        self.length += stored.len() as u64;
        self.write_header()
    }

    fn encode(&mut self, from: Run<&[u8]>) -> Result<()> {
        let (count, before) = (from.bytes.len() / from.stride, self.length / self.encoding.width() as u64);
        let channels = self.spec.channels as u64;
        let convert_to = |scalar, into: &mut [u8]| {
            convert(from, Run::packed(scalar, into), Scale::Same).map_err(|Misfit { at, value }| {
                anyhow!("frame {} has {}", (before + at as u64) / channels, misfit(value, scalar))
            })
        };
        if let Encoding::F32 | Encoding::F64 = self.encoding {
            let scalar = if self.encoding == Encoding::F32 { Scalar::F32 } else { Scalar::F64 };
            self.stored.resize(count * size(scalar), 0);
            return convert_to(scalar, &mut self.stored);
        }
        let one = self.encoding.one();
        let mut clip = |sample: i64| {
            // A float of exactly 1.0 is in range, though no integer stands for it.
            self.clipped += u64::from(sample < -one || sample > one - i64::from(!from.scalar.is_float()));
            sample.clamp(-one, one - 1) as i32
        };
        self.integers.resize(count, 0);
        if from.scalar.is_float() {
            self.stored.resize(count * size(Scalar::F64), 0);
            convert_to(Scalar::F64, &mut self.stored)?;
            for (integer, &bytes) in self.integers.iter_mut().zip(self.stored.as_chunks().0) {
                *integer = clip((f64::from_ne_bytes(bytes) * one as f64).round_ties_even() as i64);
            }
        } else {
            convert_to(Scalar::I32, bytemuck::cast_slice_mut(&mut self.integers))?;
            self.integers.iter_mut().for_each(|integer| *integer = clip((*integer).into()));
        }
        let widen = |(least, greatest): (i32, i32), &sample: &i32| (least.min(sample), greatest.max(sample));
        self.extremes = self.integers.iter().fold(self.extremes, widen);
        self.stored.clear();
        self.encoding.pack(self.integers.iter().copied(), &mut self.stored);
        Ok(())
    }

    /// Stores the integers so far in fewer bits, down to `least_bits`, if they all fit. So samples that came from a
    /// 24-bit file and went through an `int` keep their loudness, and none is ever cut.
    pub fn narrow(&mut self, least_bits: u32) -> Result<()> {
        let (wide, (least, greatest)) = (self.encoding.width(), self.extremes);
        let suits = |narrow: &Encoding| {
            let fits = -narrow.one() <= least.into() && narrow.one() > greatest.into();
            fits && (least_bits as usize / 8..wide).contains(&narrow.width())
        };
        let narrow = [Encoding::U8, Encoding::I16, Encoding::I24].into_iter().find(suits);
        let (Some(narrow), Encoding::I16 | Encoding::I32) = (narrow, self.encoding) else { return Ok(()) };
        let (mut old, mut done) = (Vec::new(), 0);
        while done < self.length {
            old.resize((self.length - done).min((4 * BATCH * wide) as u64) as usize, 0);
            self.file.read_exact_at(&mut old, self.start + done)?;
            self.stored.clear();
            // What fits is in the low bytes.
            let low_bytes = |bytes: &[u8]| i32::from_le_bytes(std::array::from_fn(|at| bytes[at % wide]));
            narrow.pack(old.chunks_exact(wide).map(low_bytes), &mut self.stored);
            self.file.write_all_at(&self.stored, self.start + done / wide as u64 * narrow.width() as u64)?;
            done += old.len() as u64;
        }
        self.length = self.length / wide as u64 * narrow.width() as u64;
        (self.encoding, self.spec.sample_format) = (narrow, narrow.format());
        Ok(())
    }

    /// Ends the file after the last piece that was written in full.
    pub fn finish(&mut self) -> Result<()> {
        let end = self.start + self.length;
        self.file.set_len(end)?;
        self.file.set_len(end.next_multiple_of(2))?;
        self.write_header()
    }

    fn write_header(&self) -> Result<()> {
        Ok(self.file.write_all_at(&self.header()?, 0)?)
    }

    /// Its length never changes: a `JUNK` chunk holds the place of `ds64`, as EBU Tech 3306 has it.
    fn header(&self) -> Result<Vec<u8>> {
        let chunk = |name: &[u8], body: &[u8]| [name, &(body.len() as u32).to_le_bytes(), body].concat();
        let is_large = self.length > PLAIN_LIMIT;
        let short = |size: u64| if is_large { u32::MAX } else { size as u32 }.to_le_bytes();
        let frames = self.length / self.spec.frame_bytes() as u64;
        let after_size = (self.start + self.length).next_multiple_of(2).saturating_sub(8);
        let format = FmtChunk::for_spec(&self.spec)?;

        let mut header =
            [if is_large { b"RF64" } else { b"RIFF" }, &short(after_size), b"WAVE"].map(Vec::from).concat();
        if is_large {
            let sizes = [after_size, self.length, frames].map(u64::to_le_bytes).concat();
            header.extend(chunk(b"ds64", &[&sizes[..], &[0; 4]].concat()));
        } else if self.may_grow {
            header.extend(chunk(b"JUNK", &[0; 28]));
        }
        header.extend(chunk(b"fmt ", &format.to_bytes()?));
        if format.is_extensible() || matches!(self.encoding, Encoding::F32 | Encoding::F64) {
            header.extend(chunk(b"fact", &short(frames)));
        }
        header.extend(b"data".iter().chain(&short(self.length)));
        Ok(header)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wav::Reader;

    fn samples_of(file: &File) -> (Option<u32>, Vec<i32>) {
        let mut reader = Reader::new(file.try_clone().unwrap()).unwrap();
        let (bits, mut samples) = (reader.integer_bits(), vec![0; reader.frames as usize * reader.channels]);
        let (run, scale) = reader.samples(samples.len(), None).unwrap();
        assert!(convert(run, Run::packed(Scalar::I32, bytemuck::cast_slice_mut(&mut samples)), scale).is_ok());
        (bits, samples)
    }

    /// The silence in the middle is a hole in the file.
    #[test]
    fn a_file_that_passes_4_gib_becomes_rf64() {
        let file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(file.try_clone().unwrap(), 2, 48_000, Encoding::F32, None).unwrap();
        let mut magic = [0; 4];
        for (frames, expected) in [(PLAIN_LIMIT / 8, b"RIFF"), (PLAIN_LIMIT / 8 + 1, b"RF64"), (5 << 28, b"RF64")] {
            writer.length = (frames - 1) * 8;
            writer.write(Scalar::F32, bytemuck::cast_slice(&[0.25_f32, -0.5])).unwrap();
            file.read_exact_at(&mut magic, 0).unwrap();
            assert_eq!(&magic, expected);
            let mut reader = Reader::new(file.try_clone().unwrap()).unwrap();
            assert_eq!(reader.frames, frames);
            std::io::Seek::seek_relative(&mut &file, (frames as i64 - 1) * 8).unwrap();
            assert_eq!(reader.samples(2, None).unwrap().0.bytes, bytemuck::cast_slice::<f32, u8>(&[0.25, -0.5]));
        }
    }

    #[test]
    fn a_length_that_another_program_let_wrap_round_is_read_in_full() {
        let file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(file.try_clone().unwrap(), 1, 8000, Encoding::F32, Some(2)).unwrap();
        writer.write(Scalar::F32, &[0; 8]).unwrap();
        file.set_len(writer.start + (1 << 32) + 8).unwrap();
        assert_eq!(Reader::new(file).unwrap().frames, (1 << 30) + 2);
    }

    #[test]
    fn floats_are_rounded_and_clipped_to_integers() {
        let file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(file.try_clone().unwrap(), 1, 8000, Encoding::I24, Some(5)).unwrap();
        writer.write(Scalar::F32, bytemuck::cast_slice(&[-2.0, -1.0, 0.5, 1.0, f32::NAN])).unwrap();
        writer.finish().unwrap();
        assert_eq!(samples_of(&file), (Some(24), vec![-1 << 23, -1 << 23, 1 << 22, (1 << 23) - 1, 0]));
        assert_eq!(writer.clipped(), 1);
    }

    #[test]
    fn integers_are_narrowed_only_as_far_as_they_fit() {
        for channels in [1, 3] {
            for (peak, least_bits, bits) in [(100, 8, 8), (100, 16, 16), (40_000, 16, 24), (1 << 23, 24, 32)] {
                let samples: Vec<i32> = (0..300_000).map(|at| (at % 3 - 1) * peak).collect();
                let file = tempfile::tempfile().unwrap();
                let mut writer = Writer::new(file.try_clone().unwrap(), channels, 8000, Encoding::I32, None).unwrap();
                writer.write(Scalar::I32, bytemuck::cast_slice(&samples)).unwrap();
                writer.narrow(least_bits).unwrap();
                writer.finish().unwrap();
                assert!(samples_of(&file) == (Some(bits), samples), "{peak} in {least_bits} bits");
            }
        }
    }
}
