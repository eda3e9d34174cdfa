//! From C text to objects and modules, through the cache.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::thread;

use crate::hooks::{self, Caller};
use crate::{Cache, Compiler, Error, Input, Macros, TemporaryFolder, intrinsics};

/// The flags that let a compiler use every instruction of this machine.
pub const NATIVE_FLAGS: &[&str] = if cfg!(target_arch = "x86_64") { &["-march=native"] } else { &["-mcpu=native"] };

/// A compiler, and a cache of what it has made.
#[derive(Clone, Debug)]
pub struct Toolchain {
    /// The C compiler.
    pub compiler: Compiler,
    /// Its results.
    pub cache: Cache,
}

impl Toolchain {
    /// Follows `LOOPCAST_CC` and `LOOPCAST_CACHE`.
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self { compiler: Compiler::from_env()?, cache: Cache::from_env() })
    }

    /// The macros that the compiler predefines under some flags. Cached.
    pub fn macros(&self, flags: &[impl AsRef<OsStr>]) -> Result<Macros, Error> {
        let text = self.cache.get_or_make(&self.compiler.key("macros").with_flags(flags), || {
            let mut command = self.compiler.side_command();
            command.args(flags).args(["-w", "-E", "-dM", "-x", "c", "/dev/null"]);
            self.compiler.output(&mut command).map(|output| output.stdout)
        })?;
        Ok(Macros { text: String::from_utf8_lossy(&text).into_owned() })
    }

    /// The object file of a C unit that includes no header of the user's. Cached.
    pub fn object(&self, source: impl AsRef<[u8]>, flags: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Error> {
        let source = source.as_ref();
        let key = self.compiler.key("object").with_flags(flags).with(source);
        self.cache.get_or_make(&key, || {
            let slim = str::from_utf8(source).ok().map(|text| self.with_own_intrinsics(text, flags)).transpose()?;
            self.produce(&[("loopcast.c", slim.as_ref().map_or(source, String::as_bytes))], flags, &["-c"])
        })
    }

    /// A C unit with only those parts of `<immintrin.h>` that it uses, which compiles much sooner.
    pub fn with_own_intrinsics(&self, unit: &str, flags: &[impl AsRef<OsStr>]) -> Result<String, Error> {
        if !unit.contains(intrinsics::INCLUDE) {
            return Ok(unit.into());
        }
        let header = self.cache.get_or_make(&self.compiler.key("intrinsics").with_flags(flags), || {
            let flags = joined(flags, intrinsics::FLAGS);
            self.compiler.preprocess(&flags, Input::Text(intrinsics::INCLUDE)).map(|header| header.text)
        })?;
        Ok(intrinsics::inlined(unit, &String::from_utf8_lossy(&header)))
    }

    /// The object that defines `loopcast_hooks_v1` for a built program. The symbol is weak and hidden, so each linked
    /// module keeps one copy however many of its objects bring one. Cached.
    pub fn runtime_object(&self, target_flags: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Error> {
        self.object(hooks::source(Caller::Program), &joined(target_flags, hooks::FLAGS))
    }

    /// A shared library that loopcast can load as a module: C units, each with its flags, the runtime and the maths library.
    /// Only what symbols with default visibility reach is kept, and a function that it calls but nothing defines is an
    /// error.
    ///
    /// A unit may be generated code, or a user's preprocessed file. Its object is cached but the link is not: keep
    /// the result in [`Self::cache`], under a key that is known before the code has to be generated.
    pub fn build_module(&self, units: &[(&[u8], Vec<&str>)]) -> Result<Vec<u8>, Error> {
        let objects = thread::scope(|scope| {
            let mut jobs = vec![scope.spawn(|| self.object(hooks::source(Caller::Host), hooks::FLAGS))];
            jobs.extend(units.iter().map(|(text, flags)| scope.spawn(|| self.library_part(*text, flags))));
            let ended = jobs.into_iter().map(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            ended.collect::<Result<Vec<_>, _>>()
        })?;
        self.link_library(&objects)
    }

    /// As [`Self::object`], for a shared library.
    pub fn library_part(&self, source: impl AsRef<[u8]>, flags: &[impl AsRef<OsStr>]) -> Result<Vec<u8>, Error> {
        self.object(source, &joined(flags, &["-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"]))
    }

    /// Links objects and the maths library.
    pub fn link_library(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>, Error> {
        let names: Vec<_> = (0..objects.len()).map(|number| format!("unit{number}.o")).collect();
        let inputs: Vec<_> = names.iter().zip(objects).map(|(name, object)| (name.as_str(), &object[..])).collect();
        self.produce(&inputs, &[] as &[&str], &["-shared", "-pthread", "-Wl,--gc-sections,-z,defs", "-lm"])
    }

    /// Runs `cc FLAGS INPUTS ACTION` in a temporary folder, and gives its output file.
    fn produce(
        &self,
        inputs: &[(&str, &[u8])],
        flags: &[impl AsRef<OsStr>],
        action: &[&str],
    ) -> Result<Vec<u8>, Error> {
        let folder = TemporaryFolder::new()?;
        let mut command = self.compiler.side_command();
        command.args(flags).arg("-w");
        for (name, contents) in inputs {
            let path = folder.path().join(name);
            fs::write(&path, contents).map_err(Error::temporary)?;
            command.arg(path);
        }
        let output = folder.path().join("output");
        self.compiler.output(command.args(action).arg("-o").arg(&output))?;
        fs::read(output).map_err(Error::temporary)
    }
}

fn joined(first: &[impl AsRef<OsStr>], second: &[&str]) -> Vec<OsString> {
    first.iter().map(OsString::from).chain(second.iter().map(OsString::from)).collect()
}
