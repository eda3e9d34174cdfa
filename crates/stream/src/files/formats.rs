//! WAV and `.npy` files as sources and sinks.

use anyhow::{Context, Result, anyhow, ensure};
use loopcast_compiler::Scalar;
use loopcast_formats::number::{Misfit, Run, convert, misfit, size};
use loopcast_formats::wav::{self, Encoding};
use loopcast_formats::{Destination, Draft, npy};

use super::{Format, Reader, Writer, copy};

pub(crate) struct WavSource {
    pub reader: wav::Reader,
    /// The samples that have been read.
    pub done: u64,
}

impl Reader for WavSource {
    fn channels(&self) -> usize {
        self.reader.channels
    }

    fn frames(&self) -> Option<u64> {
        Some(self.reader.frames)
    }

    fn read(&mut self, scalar: Scalar, into: &mut [u8]) -> Result<()> {
        let (count, channels) = (into.len() / size(scalar), self.reader.channels as u64);
        let (samples, scale) = self.reader.samples(count, Some(scalar))?;
        convert(samples, Run::packed(scalar, into), scale).map_err(|Misfit { at, value }| {
            let frame = (self.done + at as u64) / channels;
            anyhow!("frame {frame} has {}; a float array takes any WAV file", misfit(value, scalar))
        })?;
        self.done += count as u64;
        Ok(())
    }
}

pub(crate) struct FileSink {
    pub destination: Destination,
    pub is_npy: bool,
    /// Without one, a WAV file keeps the numbers as they are.
    pub encoding: Option<Encoding>,
    pub open: Option<Open>,
}

pub(crate) struct Open {
    format: Format,
    writer: FileWriter,
    draft: Draft,
}

enum FileWriter {
    Wav(wav::Writer),
    /// With room to put a frame's numbers in Fortran order.
    Npy(npy::Writer, Vec<u8>),
}

impl Writer for FileSink {
    fn begin(&mut self, format: &Format) -> Result<()> {
        let (file, draft) = self.destination.draft()?;
        let writer = if self.is_npy {
            FileWriter::Npy(npy::Writer::new(file, format.scalar, &format.shape, format.is_planar)?, Vec::new())
        } else {
            let rate = format.rate.context("sound has a dimension `frames`; save other arrays as .npy")?;
            let (channels, most) = (format.shape.iter().product(), wav::MOST_CHANNELS);
            ensure!(channels <= most, "it would have {channels} channels, and WAV allows {most}; save it as .npy");
            let encoding = self.encoding.unwrap_or(Encoding::of(format.scalar));
            FileWriter::Wav(wav::Writer::new(file, channels, rate, encoding, format.frames)?)
        };
        self.open = Some(Open { format: format.clone(), writer, draft });
        Ok(())
    }

    fn write(&mut self, frames: &[u8]) -> Result<()> {
        let Open { format, writer, .. } = self.open.as_mut().expect("it has begun");
        match writer {
            FileWriter::Wav(writer) => writer.write(format.scalar, frames),
            FileWriter::Npy(writer, turned) if format.is_planar && format.shape.len() > 1 => {
                let (width, channels) = (size(format.scalar), format.shape.iter().product::<usize>());
                let step = channels * width;
                turned.resize(frames.len(), 0);
                for index in 0..channels {
                    let from = (&frames[npy::reversed_index(index, &format.shape) * width..], step);
                    copy(from, (&mut turned[index * width..], step), width, frames.len() / step);
                }
                writer.write(turned)
            }
            FileWriter::Npy(writer, _) => writer.write(frames),
        }
    }

    fn finish(self: Box<Self>, notes: &mut Vec<String>) -> Result<Vec<Draft>> {
        let Open { format, writer, draft } = self.open.expect("it has begun");
        match writer {
            FileWriter::Npy(mut writer, _) => writer.finish()?,
            FileWriter::Wav(mut writer) => {
                format.source_bits.filter(|_| self.encoding.is_none()).map_or(Ok(()), |bits| writer.narrow(bits))?;
                writer.finish()?;
                if let count @ 1.. = writer.clipped() {
                    notes.push(format!("{count} samples of {} were clipped", self.destination.named.display()));
                }
            }
        }
        Ok(vec![draft])
    }
}
