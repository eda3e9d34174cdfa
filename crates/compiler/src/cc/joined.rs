//! Compiling a rewritten source, its generated code and the runtime side by side, into one object.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use loopcast_analysis::Plan;
use loopcast_codegen::Decision;
use loopcast_front::c::{Nest, Unit};
use loopcast_ir::in_parallel;
use loopcast_runtime::{Error, Macros};

use super::flags::{self, Role};
use super::versions::Version;
use super::{Driver, promise};
use crate::generate::{InternalError, guarded};
use crate::source::FRONT;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Internal(#[from] InternalError),
    #[error(transparent)]
    Toolchain(#[from] Error),
}

/// Where the generated code of the chosen nests comes from.
pub enum Code {
    Planned(Vec<Plan>),
    /// The C of each version.
    Kept(Vec<String>),
}

/// One of the objects that are joined.
enum Part {
    /// The version with this number.
    Generated(usize),
    Own,
    Runtime,
}

pub struct Joined {
    pub object: PathBuf,
    /// Whether the compiler's optimiser is known to have no warning about the source.
    pub is_quiet: bool,
    /// The C of each version.
    pub units: Vec<String>,
    /// What was done to each nest in the best version, unless its code was kept.
    pub decisions: Vec<Vec<Decision>>,
}

pub struct Joiner<'a> {
    pub driver: &'a Driver,
    pub macros: &'a Macros,
    /// For this source's files alone.
    pub folder: &'a Path,
}

impl Joiner<'_> {
    pub fn join(&self, unit: &Unit, nests: &[Nest], code: &Code) -> Result<Joined, Fault> {
        let (Driver { invocation, toolchain, versions, .. }, is_quiet) = (self.driver, AtomicBool::new(false));
        let parts = Vec::from_iter((0..versions.levels().len()).map(Part::Generated).chain([Part::Own, Part::Runtime]));
        let built = in_parallel(&parts, |part| {
            Ok::<_, Fault>(match part {
                Part::Generated(at) => self.compile_version(code, *at).map(|(object, it)| (object, Some(it)))?,
                Part::Own => (self.compile_rewritten(unit, nests, &is_quiet)?, None),
                Part::Runtime => (self.write("runtime.o", &toolchain.runtime_object(&self.runtime_flags())?)?, None),
            })
        });
        let (mut parts, generated): (Vec<_>, Vec<_>) = built.into_iter().collect::<Result<_, _>>()?;
        // The user's code goes first, as in the compiler's own object.
        parts.rotate_right(2);
        let object = self.folder.join("joined.o");
        let mut command = toolchain.compiler.side_command();
        command.args(invocation.flags(&[Role::Target, Role::LinkerChoice]));
        command.args(["-w", "-r", "-nostdlib", "-Wl,--build-id=none"]).args(parts).arg("-o").arg(&object);
        toolchain.compiler.output(&mut command)?;
        let (units, mut decisions): (Vec<_>, Vec<_>) =
            generated.into_iter().flatten().map(|it| (it.c, it.decisions)).unzip();
        Ok(Joined { object, is_quiet: is_quiet.into_inner(), units, decisions: decisions.swap_remove(0) })
    }

    fn compile_version(&self, code: &Code, at: usize) -> Result<(PathBuf, Version), Fault> {
        let Driver { invocation, toolchain, versions, .. } = self.driver;
        let level = &versions.levels()[at];
        let version = match code {
            Code::Planned(plans) => versions.generate(invocation, plans, level)?,
            Code::Kept(units) => Version { c: units[at].clone(), decisions: Vec::new() },
        };
        let object = toolchain.object(&version.c, &versions.flags(invocation, level))?;
        Ok((self.write(&format!("{}.o", level.name), &object)?, version))
    }

    fn compile_rewritten(&self, unit: &Unit, nests: &[Nest], is_quiet: &AtomicBool) -> Result<PathBuf, Fault> {
        let mut text = guarded(FRONT, || unit.rewrite(nests))?;
        text.extend(self.driver.versions.choosers(nests.iter().map(|nest| &nest.function)).into_bytes());
        let (source, object) = (self.write("rewritten.i", &text)?, self.folder.join("rewritten.o"));
        let mut command = self.driver.source_command(&[]);
        command.args(promise::flags_for(nests, self.driver.invocation.math));
        command.args(self.driver.invocation.flags(&[Role::Target, Role::Source]));
        // `-Werror=x` turns its warning on, too.
        let reports = self.driver.invocation.flags(&[Role::Report]);
        command.args(reports.iter().filter_map(|flag| Some(format!("-W{}", flag.to_str()?.strip_prefix("-Werror=")?))));
        // `cc -r` cannot be relied on to join machine code with link-time bitcode.
        command.args(["-fno-lto", "-c"]).arg(source).arg("-o").arg(&object);
        let said = self.driver.toolchain.compiler.output(&mut command)?;
        // The first values that the rewriting gives to variables would hide the warnings about them.
        let hides_nothing = nests.iter().all(|nest| nest.call.initializer_gaps.is_empty());
        let has_lto =
            self.driver.invocation.flags(&[Role::Source]).iter().any(|it| it.as_encoded_bytes().starts_with(b"-flto"));
        let files = fs::read_dir(self.folder).map_err(Error::temporary)?.flatten();
        let has_side_file = files.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"rewritten")).count() > 2;
        is_quiet.store(said.stderr.is_empty() && hides_nothing && !has_lto && !has_side_file, Ordering::Relaxed);
        Ok(object)
    }

    /// The runtime keeps to the baseline instructions. The linker may pick the copy of a file that was built with
    /// `-mavx2`, which the program calls only after asking the CPU; the runtime's constructor runs regardless.
    fn runtime_flags(&self) -> Vec<OsString> {
        let mut target = self.driver.invocation.machine_flags();
        if ["__x86_64__", "__i386__", "__aarch64__"].iter().any(|name| self.macros.defined(name)) {
            target.retain(|flag| !flags::only_picks_instructions(&flag.to_string_lossy()));
        }
        target
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        let path = self.folder.join(name);
        fs::create_dir_all(self.folder).and_then(|()| fs::write(&path, contents)).map_err(Error::temporary)?;
        Ok(path)
    }
}
