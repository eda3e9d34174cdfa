//! Output files, which appear whole and together or not at all.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use loopcast_compiler::{Shape, Signature};
use loopcast_formats::{Array, Destination, Draft, Media, cannot_write};

use crate::bind::{Binding, split};
use crate::formats::Format;
use crate::{Usage, progress};

/// One `-o NAME=FILE`.
pub struct Output {
    pub position: usize,
    pub format: Format,
    pub destination: Destination,
}

/// Reads the `-o` arguments, and fails now if a file could not be written later.
pub fn parse(signature: &Signature, arguments: &[OsString]) -> Result<Vec<Output>> {
    let mut outputs: Vec<Output> = Vec::new();
    for argument in arguments {
        let (position, named) = split(signature, argument, "NAME=FILE")?;
        let (named, parameter) = (Path::new(named), &signature.parameters[position]);
        ensure!(
            parameter.shape != Shape::Number,
            Usage(format!("-o saves arrays, and `{}` is a number", parameter.text))
        );
        let format = Format::of(named).map_err(|error| Usage(format!("{}: {error}", cannot_write(named))))?;
        outputs.push(Output { position, format, destination: beside(&outputs, named)? });
    }
    Ok(outputs)
}

/// A further file to write. It fails if that could not be done, or the file is one of the outputs.
pub fn beside(outputs: &[Output], named: &Path) -> Result<Destination> {
    let destination = Destination::new(named)?;
    outputs.iter().try_for_each(|other| ensure_apart(&other.destination, &destination)).map(|()| destination)
}

/// Fails if they are one file.
pub fn ensure_apart(first: &Destination, second: &Destination) -> Result<()> {
    let twice = || Usage(format!("{} is named by two arguments; give each its own file", second.named.display()));
    ensure!(first.target != second.target, twice());
    Ok(())
}

/// The file of `--plot`.
pub fn plot(named: &Path) -> Result<Destination> {
    let is_svg = named.extension().is_some_and(|it| it.eq_ignore_ascii_case("svg"));
    ensure!(is_svg, Usage(format!("{}: a plot's name ends in .svg", cannot_write(named))));
    Destination::new(named)
}

impl Output {
    /// Fails if the array's shape does not suit the format.
    pub fn accept(&self, array: &Array) -> Result<()> {
        self.format.accept(array).with_context(|| cannot_write(&self.destination.named))
    }

    /// Writes the array, under another name for now.
    pub fn draft(&self, array: &Array, media: Media) -> Result<Draft> {
        draft(&self.destination, |file| self.format.write(file, &self.destination.named, array, media))
    }
}

/// Writes the arrays, and only then gives the files their names.
pub fn save(outputs: &[Output], binding: &Binding) -> Result<()> {
    let draft = |output: &Output| output.draft(binding.array(output.position), binding.media(output.position));
    Draft::publish(&outputs.iter().map(draft).collect::<Result<Vec<_>>>()?)
}

/// Writes one file by itself.
pub fn save_one(destination: &Destination, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    Draft::publish(&[draft(destination, write)?])
}

/// From now on a file that outgrows `ulimit -f` is an error that we can clean up after.
pub fn survive_size_limit() {
    // SAFETY: this installs no code.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

pub fn draft(destination: &Destination, write: impl FnOnce(&File) -> Result<()>) -> Result<Draft> {
    survive_size_limit();
    let work = || destination.draft().and_then(|(file, draft)| write(&file).map(|()| draft));
    let status = || format!("writing {}", destination.named.display());
    progress::during(status, work).with_context(|| cannot_write(&destination.named))
}
