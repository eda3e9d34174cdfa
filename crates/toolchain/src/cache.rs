//! A folder of compiled code.
//!
//! An entry is one file: its bytes, then a hash of its key and those bytes. It appears by a rename, so there are no
//! locks. Whatever is wrong with an entry or the folder, the result is a miss. Entries get executed, so one that another user could
//! have written is a miss too.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use etcetera::BaseStrategy;

const DEFAULT_LIMIT: u64 = 256 << 20;
/// Each subfolder keeps to its own part of the limit, so that a write lists only one of them.
const SHARDS: u64 = 16;
const SUFFIX: &str = ".entry";
const PARTIAL_SUFFIX: &str = ".partial";
/// No write takes this long: its process was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A hash of everything that a result depends on.
#[derive(Clone, Debug)]
pub struct Key(blake3::Hasher);

impl Key {
    /// A key for one kind of result.
    pub fn new(kind: &str) -> Self {
        Self(blake3::Hasher::new()).with(kind)
    }

    /// Adds an input.
    #[must_use]
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    /// Adds a list of arguments.
    #[must_use]
    pub fn with_flags(self, flags: &[impl AsRef<OsStr>]) -> Self {
        flags.iter().fold(self.with(flags.len().to_le_bytes()), |key, flag| key.with(flag.as_ref().as_encoded_bytes()))
    }

    /// Adds a file by its size and times, without reading it.
    #[must_use]
    pub fn with_stamp_of(self, path: &Path) -> Self {
        let stamp = fs::metadata(path).map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())).ok();
        self.with(format!("{stamp:?}"))
    }

    /// Adds this build of loopcast, for results that its analysis and passes decide.
    #[must_use]
    pub fn with_this_build(self) -> Self {
        self.with(env!("CARGO_PKG_VERSION")).with_stamp_of(&own_file())
    }

    /// 32 hexadecimal digits.
    pub fn to_hex(&self) -> String {
        self.0.finalize().to_hex()[..32].to_owned()
    }

    fn seal(&self, bytes: &[u8]) -> [u8; blake3::OUT_LEN] {
        self.clone().with(bytes).0.finalize().into()
    }
}

/// The file that this code is in: the program, or libloopcast in someone else's.
fn own_file() -> PathBuf {
    // SAFETY: `dladdr` takes any address and fills the struct, whose name is a C string if it is not null.
    unsafe {
        let [ours, program] =
            [own_file as *const c_void, libc::getauxval(libc::AT_PHDR) as *const c_void].map(|address| {
                let mut found: libc::Dl_info = std::mem::zeroed();
                libc::dladdr(address, &mut found);
                found
            });
        match ours.dli_fbase == program.dli_fbase || ours.dli_fname.is_null() {
            true => "/proc/self/exe".into(),
            false => OsStr::from_bytes(CStr::from_ptr(ours.dli_fname).to_bytes()).into(),
        }
    }
}

/// Results kept on disk. Any number of threads and processes of one user may share a folder.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
    limit: u64,
}

impl Cache {
    /// The folder in `LOOPCAST_CACHE`, or `loopcast` in the user's cache folder. A user with no home has no cache.
    pub fn from_env() -> Self {
        let named = std::env::var_os("LOOPCAST_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let usual = || etcetera::choose_base_strategy().ok().map(|base| base.cache_dir().join("loopcast"));
        Self { folder: named.or_else(usual), limit: DEFAULT_LIMIT }
    }

    /// A cache in a folder, which is made on the first write.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), limit: DEFAULT_LIMIT }
    }

    /// Sets the size past which the entries that were used longest ago are removed.
    #[must_use]
    pub fn limited_to(self, limit: u64) -> Self {
        Self { limit, ..self }
    }

    /// The bytes stored under a key, if they are there and whole.
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let path = self.path(key)?;
        fs::metadata(path.parent()?).ok().filter(is_private)?;
        // A pipe in an entry's place must not block.
        let mut file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
        file.metadata().ok().filter(|it| is_private(it) && it.is_file() && it.len() <= self.limit)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let seal = bytes.split_off(bytes.len().checked_sub(blake3::OUT_LEN)?);
        // A read-only cache still gives hits; only the order of eviction is lost.
        let _ = file.set_modified(SystemTime::now());
        (seal == key.seal(&bytes)).then_some(bytes)
    }

    /// Stores bytes, if the folder can be written.
    pub fn put(&self, key: &Key, bytes: &[u8]) {
        if let Some(path) = self.path(key) {
            let _ = self.write(&path, &[bytes, &key.seal(bytes)].concat());
        }
    }

    /// The bytes stored under a key, or else what `make` gives, which is then stored.
    pub fn get_or_make<E>(&self, key: &Key, make: impl FnOnce() -> Result<Vec<u8>, E>) -> Result<Vec<u8>, E> {
        if let Some(bytes) = self.get(key) {
            return Ok(bytes);
        }
        make().inspect(|bytes| self.put(key, bytes))
    }

    fn path(&self, key: &Key) -> Option<PathBuf> {
        let name = key.to_hex();
        Some(self.folder.as_ref()?.join(format!("v1-{}", &name[..1])).join(name + SUFFIX))
    }

    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let shard = path.parent().ok_or(io::ErrorKind::NotFound)?;
        DirBuilder::new().recursive(true).mode(0o700).create(shard)?;
        if !is_private(&fs::metadata(shard)?) || contents.len() as u64 > self.limit / SHARDS {
            return Ok(());
        }
        let mut partial = tempfile::Builder::new().suffix(PARTIAL_SUFFIX).tempfile_in(shard)?;
        partial.write_all(contents)?;
        partial.persist(path)?;
        evict(shard, self.limit / SHARDS, path)
    }
}

/// Whether only this user can have written a file, or put files in a folder.
fn is_private(file: &fs::Metadata) -> bool {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// Removes abandoned writes, and the oldest entries past a size. Other files are not ours to remove.
fn evict(shard: &Path, limit: u64, keep: &Path) -> io::Result<()> {
    let mut entries = Vec::new();
    for file in fs::read_dir(shard)?.flatten() {
        let Ok(metadata) = file.metadata() else { continue };
        let (name, used) = (file.file_name(), metadata.modified()?);
        let name = name.to_string_lossy();
        if name.ends_with(SUFFIX) {
            entries.push((used, metadata.len(), file.path()));
        } else if name.ends_with(PARTIAL_SUFFIX) && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_file(file.path());
        }
    }
    entries.sort();
    let mut total = 0;
    for (_, bytes, path) in entries.iter().rev() {
        total += bytes;
        if total > limit && path != keep {
            // Another process may have removed it already.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
