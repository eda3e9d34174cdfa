//! Output files, which appear whole and together or not at all.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};
use loopcast_compiler::{Shape, Signature};
use tempfile::TempPath;

use crate::array::Array;
use crate::bind::{Binding, Bound, split};
use crate::formats::Format;
use crate::{Usage, progress};

/// Files that are being written. Dropping one removes it.
static PARTIAL: Mutex<Vec<TempPath>> = Mutex::new(Vec::new());

/// One `-o NAME=FILE`.
pub struct Output<'a> {
    position: usize,
    format: Format,
    destination: Destination<'a>,
}

/// A file that can be written.
pub struct Destination<'a> {
    /// The file as the user named it.
    named: &'a Path,
    /// The file, with links followed.
    target: PathBuf,
}

/// Reads the `-o` arguments, and fails now if a file could not be written later.
pub fn parse<'a>(signature: &Signature, arguments: &'a [OsString]) -> Result<Vec<Output<'a>>> {
    let mut outputs: Vec<Output> = Vec::new();
    for argument in arguments {
        let (position, named) = split(signature, argument, "NAME=FILE")?;
        let (named, parameter) = (Path::new(named), &signature.parameters[position]);
        ensure!(
            parameter.shape != Shape::Number,
            Usage(format!("-o saves arrays, and `{}` is a number", parameter.text))
        );
        let format = Format::of(named).map_err(|error| Usage(format!("{}: {error}", cannot_write(named))))?;
        outputs.push(Output { position, format, destination: Destination::beside(&outputs, named)? });
    }
    Ok(outputs)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn writable_target(named: &Path) -> Result<PathBuf> {
    let target = match named.canonicalize() {
        Ok(target) => {
            ensure!(target.is_file(), "it is not a regular file");
            File::options().append(true).open(&target)?;
            target
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            // A link may lead to a file that is yet to be made.
            let path = named.read_link().map_or_else(|_| named.into(), |link| folder_of(named).join(link));
            let missing = |_| anyhow!("there is no folder {}; make it first", folder_of(&path).display());
            folder_of(&path).canonicalize().map_err(missing)?.join(path.file_name().unwrap_or_default())
        }
        Err(error) => bail!(error),
    };
    tempfile::tempfile_in(folder_of(&target))?;
    Ok(target)
}

impl Output<'_> {
    fn array<'b>(&self, binding: &'b Binding) -> &'b Array {
        match &binding.arguments[self.position] {
            Bound::Array(array) => array,
            Bound::Number(_) => unreachable!("outputs are arrays"),
        }
    }

    /// Fails if the array's shape does not suit the format.
    pub fn accept(&self, binding: &Binding) -> Result<()> {
        self.format.accept(self.array(binding)).with_context(|| cannot_write(self.destination.named))
    }
}

impl<'a> Destination<'a> {
    /// Fails if the file could not be written, or is one of the outputs.
    pub fn beside(outputs: &[Output], named: &'a Path) -> Result<Self> {
        let target = writable_target(named).with_context(|| cannot_write(named))?;
        if outputs.iter().any(|other| other.destination.target == target) {
            bail!(Usage(format!("{} is named by two arguments; give each its own file", named.display())));
        }
        Ok(Self { named, target })
    }

    /// Writes the file by itself.
    pub fn save(&self, write: impl Fn(&File) -> Result<()>) -> Result<()> {
        save_all(&[self], |_, file| write(file))
    }

    /// Makes the file under another name beside its own.
    fn draft(&self) -> Result<File> {
        let file = {
            let mut partial = partial();
            let mut builder = tempfile::Builder::new();
            builder.prefix(".loopcast-").permissions(Permissions::from_mode(0o666));
            let (file, path) = builder.tempfile_in(folder_of(&self.target))?.into_parts();
            partial.push(path);
            file
        };
        if let Ok(old) = fs::metadata(&self.target) {
            // Some file systems have no permissions to keep.
            let _ = file.set_permissions(old.permissions());
        }
        Ok(file)
    }
}

fn partial() -> MutexGuard<'static, Vec<TempPath>> {
    PARTIAL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the files that are being written, for a process that is about to end. None is begun or named after this.
pub fn abandon() {
    let mut partial = partial();
    partial.clear();
    std::mem::forget(partial);
}

/// Writes the arrays.
pub fn save(outputs: &[Output], binding: &Binding) -> Result<()> {
    save_all(&Vec::from_iter(outputs.iter().map(|output| &output.destination)), |number, file| {
        let output = &outputs[number];
        output.format.write(file, output.destination.named, output.array(binding), binding.media(output.position))
    })
}

/// Writes each file, by its number, and only then gives them their names.
fn save_all(outputs: &[&Destination], write: impl Fn(usize, &File) -> Result<()>) -> Result<()> {
    if outputs.is_empty() {
        return Ok(());
    }
    // SAFETY: this installs no code. A file that outgrows `ulimit -f` is then an error that we can clean up after.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let drafted = outputs.iter().enumerate().try_for_each(|(number, output)| {
        let status = || format!("writing {}", output.named.display());
        progress::during(status, || write(number, &output.draft()?)).with_context(|| cannot_write(output.named))
    });
    // The lock keeps Ctrl-C from coming between two renames.
    let mut partial = partial();
    let drafts = std::mem::take(&mut *partial);
    drafted?;
    for (draft, output) in drafts.into_iter().zip(outputs) {
        draft.persist(&output.target).map_err(|failure| failure.error).with_context(|| cannot_write(output.named))?;
    }
    Ok(())
}
