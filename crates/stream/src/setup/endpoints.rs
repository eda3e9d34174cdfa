//! Sources and sinks by name: files, and devices.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Context;
use loopcast_formats::Destination;
use loopcast_formats::wav::{self, Encoding};

use super::Setup;
use crate::error::refuse;
use crate::files::{FileSink, WavSource};
use crate::{Direction, Result, Route, jack, v4l2};

/// An array that is bound to a device.
#[derive(Clone, Debug)]
pub struct Named {
    /// The array's.
    pub position: usize,
    /// Which way the signal goes.
    pub direction: Direction,
    /// Such as `jack:system:capture_*`.
    pub text: String,
}

/// Whether a source or sink is a device rather than a file.
pub fn is_device(text: &OsStr) -> bool {
    ["jack:", "v4l2:"].iter().any(|kind| text.as_bytes().starts_with(kind.as_bytes()))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|its| its.eq_ignore_ascii_case(extension))
}

impl Setup {
    /// Binds an array to a WAV file or a device.
    pub fn source(&mut self, position: usize, text: impl AsRef<OsStr>) -> Result<()> {
        match text.as_ref() {
            text if is_device(text) => self.name_device(position, Direction::In, text),
            text if has_extension(text.as_ref(), "wav") => self.read_wav(position, text.as_ref(), Route::All),
            text => refuse!("`{}` is no source; name a .wav file, jack:PORTS or v4l2:DEVICE", text.display()),
        }
    }

    /// Binds an array to a WAV or `.npy` file, or a device.
    pub fn sink(&mut self, position: usize, text: impl AsRef<OsStr>) -> Result<()> {
        match text.as_ref() {
            text if is_device(text) => self.name_device(position, Direction::Out, text),
            text => self.write_file(position, text.as_ref(), Route::All, None),
        }
    }

    fn name_device(&mut self, position: usize, direction: Direction, text: &OsStr) -> Result<()> {
        self.ensure_array(position)?;
        self.devices.push(Named { position, direction, text: text.to_string_lossy().into() });
        Ok(())
    }

    /// Opens the devices that have been named, which may give sizes. [`Self::open`] does so too.
    pub fn connect(&mut self) -> Result<()> {
        let (all, mut ports) = (std::mem::take(&mut self.devices), Vec::new());
        for named in &all {
            match named.text.split_once(':') {
                Some(("jack", pattern)) => ports.push((named, pattern)),
                Some(("v4l2", device)) => v4l2::connect(self, named.position, named.direction, device)?,
                _ => unreachable!("only devices are named"),
            }
        }
        jack::connect(self, &ports)
    }

    /// Has a WAV file fill some of an array's channels.
    pub fn read_wav(&mut self, position: usize, path: &Path, route: Route) -> Result<()> {
        let origin = format!("{}={}", self.parameter(position).name, path.display());
        self.ensure_sound(position, &origin)?;
        let open = || anyhow::Ok((wav::Reader::new(loopcast_formats::open(path)?)?, path.canonicalize()?));
        let (reader, target) = open().with_context(|| format!("cannot read {origin}"))?;
        self.claim(&target, Direction::In, &origin)?;
        self.set_rate(reader.rate, &origin)?;
        self.source_bits = self.source_bits.max(reader.integer_bits());
        self.read(position, Box::new(WavSource { reader, done: 0 }), route, &origin)
    }

    /// Has a WAV or `.npy` file take some of an array's channels.
    pub fn write_file(&mut self, position: usize, path: &Path, route: Route, encoding: Option<Encoding>) -> Result<()> {
        let (origin, is_npy) = (path.display().to_string(), has_extension(path, "npy"));
        if !is_npy && !has_extension(path, "wav") {
            refuse!("`{origin}` is no sink; name a .wav or .npy file, or jack:PORTS");
        }
        if !is_npy {
            self.ensure_sound(position, &origin)?;
        }
        let destination = Destination::new(path)?;
        self.claim(&destination.target, Direction::Out, &origin)?;
        self.write(position, Box::new(FileSink { destination, is_npy, encoding, open: None }), route, &origin)
    }

    /// Records that a file is read or written. `target` is its path with links followed.
    pub fn claim(&mut self, target: &Path, direction: Direction, origin: &str) -> Result<()> {
        let clashes =
            |(path, way, _): &&(_, Direction, _)| path == target && [*way, direction].contains(&Direction::Out);
        match self.files.iter().find(clashes) {
            Some((_, way, _)) if *way == direction => {
                refuse!("{origin} is named by two outputs; give each its own file")
            }
            // Stopping the stream early would put a part of the result in the place of the whole source.
            Some((_, _, other)) => refuse!("{other} and {origin} are one file; a stream cannot write over its source"),
            None => self.files.push((target.into(), direction, origin.into())),
        }
        Ok(())
    }

    /// Fails unless an array can hold a block of sound.
    pub fn ensure_sound(&self, position: usize, origin: &str) -> Result<()> {
        self.ensure_array(position)?;
        if self.frames_axis(position).is_none() {
            let (name, text) = (&self.parameter(position).name, &self.parameter(position).text);
            refuse!(
                "{origin} is sound, but `{text}` has no dimension `frames` for blocks to run along; \
                 declare `int frames`, and {name}[frames] or {name}[frames][channels]"
            );
        }
        Ok(())
    }
}
