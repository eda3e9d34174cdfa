//! Output files, which appear whole or not at all.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow, bail, ensure};

/// The drafts that exist.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file that can be written.
#[derive(Clone)]
pub struct Destination {
    /// The file as the user named it.
    pub named: PathBuf,
    /// The file, with links followed.
    pub target: PathBuf,
}

/// A file that is being written under another name beside its own. Dropping it removes it.
pub struct Draft {
    path: PathBuf,
    destination: Destination,
}

/// How a message about a failure to write a file starts.
pub fn cannot_write(path: &Path) -> String {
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

impl Destination {
    /// Fails now if the file could not be written later.
    pub fn new(named: &Path) -> Result<Self> {
        Ok(Self { named: named.into(), target: writable_target(named).with_context(|| cannot_write(named))? })
    }

    /// Makes an empty draft, which can be read too.
    pub fn draft(&self) -> Result<(File, Draft)> {
        let (file, path) = {
            let mut drafts = drafts();
            let mut builder = tempfile::Builder::new();
            builder.prefix(".loopcast-").permissions(Permissions::from_mode(0o666));
            let (file, path) = builder.tempfile_in(folder_of(&self.target))?.keep()?;
            drafts.push(path.clone());
            (file, path)
        };
        if let Ok(old) = fs::metadata(&self.target) {
            // Some file systems have no permissions to keep.
            let _ = file.set_permissions(old.permissions());
        }
        Ok((file, Draft { path, destination: self.clone() }))
    }
}

impl Draft {
    /// Its name for now.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives drafts their names. Ctrl-C cannot come between two of them.
    pub fn publish(all: &[Self]) -> Result<()> {
        let mut drafts = drafts();
        all.iter().try_for_each(|Self { path, destination }| {
            fs::rename(path, &destination.target).with_context(|| cannot_write(&destination.named))?;
            drafts.retain(|other| other != path);
            Ok(())
        })
    }

    /// Keeps what has been written before a failure. If a file has its name, it gets another, which is returned.
    pub fn rescue(mut self) -> Result<Option<PathBuf>> {
        let Destination { named, target } = &mut self.destination;
        let is_taken = target.exists();
        if is_taken {
            let (mut stem, mut extension) = (target.file_stem().unwrap_or_default().to_owned(), OsString::from("."));
            stem.push(".partial-");
            extension.push(target.extension().unwrap_or_default());
            let free = tempfile::Builder::new().prefix(&stem).suffix(&extension).tempfile_in(folder_of(target));
            *target = free.with_context(|| cannot_write(named))?.keep()?.1;
        }
        Self::publish(std::slice::from_ref(&self))?;
        Ok(is_taken.then(|| self.destination.target.clone()))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        drafts().extract_if(.., |path| *path == self.path).for_each(|path| drop(fs::remove_file(path)));
    }
}

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes the drafts, for a process that is about to end. None is begun or named after this.
pub fn abandon_drafts() {
    remove_for_good(drafts());
}

/// Leaves the drafts as they are, for a process that is about to end, and gives their paths.
pub fn leave_drafts() -> Vec<PathBuf> {
    let drafts = drafts();
    let paths = drafts.clone();
    std::mem::forget(drafts);
    paths
}

/// As [`abandon_drafts`] after a crash, when whoever has the list of drafts may never give it back.
pub fn try_to_abandon_drafts() {
    DRAFTS.try_lock().into_iter().for_each(remove_for_good);
}

fn remove_for_good(drafts: MutexGuard<Vec<PathBuf>>) {
    drafts.iter().for_each(|path| drop(fs::remove_file(path)));
    std::mem::forget(drafts);
}
