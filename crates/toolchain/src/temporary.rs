//! Temporary folders that an interrupted program can still remove.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

use crate::Error;

static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A folder that is removed when it is dropped.
#[derive(Debug)]
pub struct TemporaryFolder(TempDir);

impl TemporaryFolder {
    /// Makes one under `TMPDIR`, which no other user can enter.
    pub fn new() -> Result<Self, Error> {
        let (mut live, private) = (live(), Permissions::from_mode(0o700));
        let folder =
            tempfile::Builder::new().prefix("loopcast-").permissions(private).tempdir().map_err(Error::temporary)?;
        live.push(folder.path().into());
        Ok(Self(folder))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TemporaryFolder {
    fn drop(&mut self) {
        let mut live = live();
        let _ = std::fs::remove_dir_all(self.path());
        live.retain(|path| path != self.path());
    }
}

/// Removes loopcast's temporary files, for a process that is about to end. Threads that are using them stop for good.
pub fn abandon_temporary_files() {
    let live = live();
    live.iter().for_each(|path| drop(std::fs::remove_dir_all(path)));
    std::mem::forget(live);
}

fn live() -> MutexGuard<'static, Vec<PathBuf>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}
