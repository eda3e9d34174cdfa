//! Builds C functions into a program that calls them on request, so that a crash or a hang ends only that program.
//! The other half is `c/driver.c`.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use loopcast_codegen::Isa;
use loopcast_ir::Scalar;
use loopcast_runtime::{Cache, Compiler, Module, Toolchain};
use tempfile::TempDir;

use crate::answer::Answer;
use crate::call::{Call, Prototype, c_type};
use crate::loaded::Loaded;

/// The flags under which a C compiler's answer is the specification.
pub const REFERENCE_FLAGS: &[&str] = &["-O1", "-ffp-contract=off", "-fwrapv", "-fno-builtin"];

const DRIVER: &str = concat!(include_str!("../../crates/codegen/c/hooks.h"), include_str!("../c/driver.c"));

/// The instruction sets that this processor has.
pub fn native_isas() -> Vec<Isa> {
    let macros = Bench::new(Isa::Scalar, false).and_then(|bench| bench.macros(loopcast_runtime::NATIVE_FLAGS));
    let macros = macros.expect("gcc is needed to run the tests");
    match Isa::from_macros(|name| macros.defined(name)) {
        Isa::Avx512 => vec![Isa::Scalar, Isa::Sse, Isa::Avx2, Isa::Avx512],
        Isa::Avx2 => vec![Isa::Scalar, Isa::Sse, Isa::Avx2],
        best => vec![Isa::Scalar, best],
    }
}

/// Whether code for an instruction set runs under QEMU here.
pub fn is_emulated(isa: Isa) -> bool {
    isa == Isa::Neon && !cfg!(target_arch = "aarch64")
}

/// What lets a compiler use an instruction set.
pub fn isa_flags(isa: Isa) -> &'static [&'static str] {
    match isa {
        Isa::Scalar | Isa::Neon => &[],
        Isa::Sse => &["-march=x86-64"],
        Isa::Avx2 => &["-march=x86-64-v3"],
        Isa::Avx512 => &["-march=x86-64-v4"],
    }
}

/// libloopcast, which Cargo builds beside this package's tests, and one folder below its programs.
pub fn library() -> PathBuf {
    let program = std::env::current_exe().expect("a program knows its own path");
    let places = ["deps/libloopcast_c.so", "libloopcast_c.so"].map(|name| program.with_file_name(name));
    places.into_iter().find(|path| path.exists()).expect("this package depends on the library")
}

/// Runs a command, and gives what it printed or why it failed.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>, String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot start {name}: {error}"))?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    Err(format!("{name}: {}\n{}", output.status, complaints.lines().take(12).collect::<Vec<_>>().join("\n")))
}

/// A compiler and a folder to work in.
pub struct Bench {
    /// The compiler's command line.
    pub compiler: &'static str,
    /// What runs its programs, if this processor cannot.
    pub emulator: Option<&'static str>,
    /// Whether pointers have only 32 bits.
    pub is_narrow: bool,
    toolchain: Toolchain,
    folder: TempDir,
}

/// One of gcc's sanitizers.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Sanitizer {
    /// Finds accesses outside of arrays
    Address,
    /// Finds races
    Thread,
}

/// A built program.
pub struct Executable<'a> {
    bench: &'a Bench,
    path: PathBuf,
    checked: bool,
}

impl Bench {
    /// Prepares gcc or clang for the kind of processor that has an instruction set.
    pub fn new(isa: Isa, clang: bool) -> Result<Self, String> {
        let emulated = is_emulated(isa);
        let compiler = match (clang, emulated) {
            (false, false) => "gcc",
            (false, true) => "aarch64-linux-gnu-gcc",
            (true, false) => "clang-16",
            (true, true) => "clang-16 --target=aarch64-linux-gnu",
        };
        Self::of(compiler, emulated.then_some("qemu-aarch64"))
    }

    /// Prepares gcc with a sanitizer, which needs [`crate::call::make_room_for_sanitizers`].
    pub fn sanitized(sanitizer: Sanitizer) -> Result<Self, String> {
        Self::of(if sanitizer == Sanitizer::Address { "gcc -fsanitize=address" } else { "gcc -fsanitize=thread" }, None)
    }

    /// Prepares gcc for a 32-bit ARM board with NEON.
    pub fn armv7() -> Result<Self, String> {
        Ok(Self { is_narrow: true, ..Self::of("arm-linux-gnueabihf-gcc -mfpu=neon", Some("qemu-arm"))? })
    }

    fn of(compiler: &'static str, emulator: Option<&'static str>) -> Result<Self, String> {
        let toolchain = Toolchain {
            compiler: Compiler::new(compiler).map_err(|error| error.to_string())?,
            cache: Cache::from_env(),
        };
        let folder = TempDir::new().map_err(|error| error.to_string())?;
        Ok(Self { compiler, emulator, is_narrow: false, toolchain, folder })
    }

    /// The macros that the compiler predefines under some flags.
    pub fn macros(&self, flags: &[&str]) -> Result<loopcast_runtime::Macros, String> {
        self.toolchain.macros(flags).map_err(|error| error.to_string())
    }

    /// The compiler, in the folder.
    pub fn cc(&self) -> Command {
        let mut command = self.toolchain.compiler.side_command();
        command.current_dir(self.folder.path()).arg("-w");
        command
    }

    /// Where a file of this name goes.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Puts a file in the folder.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), String> {
        fs::write(self.path(name), contents).map_err(|error| format!("cannot write {name}: {error}"))
    }

    /// Compiles text as the file `name`, and gives the name of its object.
    pub fn compile(&self, name: &str, text: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
        let object = format!("{name}.o");
        let slim = str::from_utf8(text.as_ref()).ok().map(|text| self.toolchain.with_own_intrinsics(text, flags));
        self.write(
            name,
            slim.transpose().map_err(|error| error.to_string())?.as_ref().map_or(text.as_ref(), String::as_bytes),
        )?;
        output_of(self.cc().args(flags).args(["-pipe", "-c", name, "-o", &object])).map(|_| object)
    }

    /// The name of an object with loopcast's threads and other hooks.
    pub fn runtime(&self) -> Result<String, String> {
        self.write("runtime.o", self.toolchain.runtime_object(&[] as &[&str]).map_err(|error| error.to_string())?)?;
        Ok("runtime.o".into())
    }

    /// The flags that make a program which [`Self::launcher`] can start.
    pub fn link_flags(&self) -> &'static [&'static str] {
        if self.emulator.is_some() { &["-static", "-lm", "-pthread"] } else { &["-lm", "-pthread"] }
    }

    /// The command that starts a program in the folder.
    pub fn launcher(&self, program: &std::path::Path) -> Command {
        let mut command = Command::new(self.emulator.map_or(program, |emulator| emulator.as_ref()));
        command.args(self.emulator.and(Some(program))).env_remove("LOOPCAST_SHUFFLE");
        command
    }

    /// Links objects that define the functions: as in their source, or if `checked`, as the IR passes and returns.
    pub fn link(
        &self,
        name: &str,
        objects: &[String],
        functions: &[Prototype],
        checked: bool,
    ) -> Result<Executable<'_>, String> {
        self.write("driver.o", self.toolchain.object(DRIVER, &["-O1"]).map_err(|error| error.to_string())?)?;
        self.write("entries.c", entries(functions, checked))?;
        output_of(
            self.cc().args(["-pipe", "entries.c", "driver.o"]).args(objects).args(self.link_flags()).args(["-o", name]),
        )?;
        Ok(Executable { bench: self, path: self.path(name), checked })
    }

    /// As [`Self::link`], but from units with their flags, and to be called in this process.
    pub fn module(
        &self,
        units: &[(&[u8], Vec<&str>)],
        functions: &[Prototype],
        checked: bool,
    ) -> Result<Loaded, String> {
        let entries = entries(functions, checked)
            + "__attribute__((visibility(\"default\"))) int call_entry(uint64_t *frame) {
                 return entries[frame[0]](frame + 2, frame + 1);
               }";
        let image = self.toolchain.build_module(&[units, &[(entries.as_bytes(), Vec::new())]].concat());
        // SAFETY: the units have no constructors.
        let module = image.and_then(|image| unsafe { Module::load(&image) }).map_err(|error| error.to_string())?;
        Ok(Loaded { module, checked })
    }
}

/// The C name of a type that has the same size on every target.
fn fixed_type(ty: Scalar) -> &'static str {
    match ty {
        Scalar::I64 | Scalar::Index => "int64_t",
        Scalar::U64 => "uint64_t",
        _ => c_type(ty),
    }
}

/// For each function, one that takes its arguments from an array of words.
fn entries(functions: &[Prototype], checked: bool) -> String {
    let mut text =
        format!("#include <stddef.h>\n#include <stdint.h>\nconst int entries_are_checked = {};\n", u8::from(checked));
    for (number, Prototype { name, parameters, result }) in functions.iter().enumerate() {
        let sizes = parameters.iter().filter(|&&ty| checked && ty == Scalar::Ptr).map(|_| &Scalar::I64);
        let mut types: Vec<&str> = parameters.iter().chain(sizes).map(|&ty| fixed_type(ty)).collect();
        let mut arguments: Vec<String> =
            types.iter().enumerate().map(|(at, ty)| format!("*({ty} *)&words[{at}]")).collect();
        if checked && result.is_some() {
            types.push("void *");
            arguments.push("result".into());
        }
        let call = format!("{name}({})", arguments.join(", "));
        let (returns, body) = match result.map(fixed_type) {
            _ if checked => ("int", format!("return {call};")),
            Some(ty) => (ty, format!("*({ty} *)result = {call}; return 1;")),
            None => ("void", format!("{call}; return 1;")),
        };
        text += &format!("{returns} {name}({});\n", types.join(", "));
        text += &format!("static int entry{number}(const uint64_t *words, uint64_t *result) {{ {body} }}\n");
    }
    let list: String = (0..functions.len()).map(|number| format!("entry{number}, ")).collect();
    text + &format!("int (*const entries[])(const uint64_t *, uint64_t *) = {{{list}}};\n")
}

impl Executable<'_> {
    /// Calls a function once for each call, in one process. An error says which call it met.
    pub fn run(&self, function: usize, calls: &[&Call], environment: &[(&str, String)]) -> Result<Vec<Answer>, String> {
        let mut request = Vec::new();
        let put =
            |request: &mut Vec<u8>, words: &[u64]| request.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        for call in calls {
            let moved = self.bench.is_narrow.then(|| call.within_32_bits());
            let call = moved.as_ref().unwrap_or(call);
            let words = call.words(self.checked);
            put(
                &mut request,
                &[&[function as u64, words.len() as u64], &words[..], &[call.allocations.len() as u64]].concat(),
            );
            for allocation in &call.allocations {
                put(&mut request, &[allocation.address, allocation.bytes.len() as u64]);
                request.extend_from_slice(&allocation.bytes);
            }
        }
        self.bench.write("request", request)?;
        let request = File::open(self.bench.path("request")).map_err(|error| error.to_string())?;
        let mut command = self.bench.launcher(&self.path);
        // A failed check leaves scratch memory lent.
        command.env("ASAN_OPTIONS", "detect_leaks=0").env("TSAN_OPTIONS", "halt_on_error=1 atexit_sleep_ms=0");
        let output = command.envs(environment.iter().cloned()).stdin(request).output();
        let output = output.map_err(|error| format!("cannot start {}: {error}", command.get_program().display()))?;
        let mut reply = &output.stdout[..];
        let complaint =
            |call| format!("{} {} with {call}", output.status, String::from_utf8_lossy(&output.stderr).trim());
        calls.iter().map(|call| read_answer(&mut reply, call).ok_or_else(|| complaint(call))).collect()
    }
}

fn read_answer(reply: &mut &[u8], call: &Call) -> Option<Answer> {
    let mut word = || Some(u64::from_le_bytes(reply.split_off(..8)?.try_into().ok()?));
    let (failed, result, rounded, length) = (word()? != 0, word()?, word()? != 0, word()? as usize);
    let message = String::from_utf8_lossy(reply.split_off(..length)?).into_owned();
    let memory =
        call.allocations.iter().map(|it| Some(reply.split_off(..it.bytes.len())?.to_vec())).collect::<Option<_>>()?;
    Some(Answer { ending: if failed { Err(message) } else { Ok(result) }, memory, rounded })
}
