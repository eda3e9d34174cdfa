//! A source file, read for this machine.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use loopcast_codegen::Isa;
use loopcast_fixed::{Contract, Wiring};
use loopcast_front::Checks;
use loopcast_front::c::{self, Target, Unit};
use loopcast_front::{Definition, Nest, Outlined, Signature, Translation};
use loopcast_runtime::{Input, Key, NATIVE_FLAGS, Toolchain};

use crate::Error;
use crate::code::Code;
use crate::generate::guarded;

/// What messages call a source that is no file.
const TEXT_NAME: &str = "<source>";

/// A file that its language's compiler accepts.
pub struct Source {
    pub(crate) toolchain: Toolchain,
    pub(crate) isa: Isa,
    /// Preprocessed C, or for another language, text that stands for its IR.
    pub(crate) text: Vec<u8>,
    pub(crate) unit: Code,
    /// What the preprocessor printed, such as a `#warning`.
    pub warnings: String,
}

impl Source {
    /// Preprocesses a file with the compiler that `LOOPCAST_CC` names, under flags such as `-I` and `-D`.
    pub fn read(file: &Path, flags: &[OsString]) -> Result<Self, Error> {
        ensure_text(file).map_err(|reason| Error::Unreadable { file: file.into(), reason })?;
        Self::new(file, Input::File(file), flags)
    }

    /// Takes the text of a file, which is called `<source>`.
    pub fn from_text(text: &str) -> Result<Self, Error> {
        let text = format!("#line 1 \"{TEXT_NAME}\"\n{}", text.trim_start_matches('\u{feff}'));
        Self::new(Path::new(TEXT_NAME), Input::Text(&text), &[])
    }

    /// Its lines after preprocessing, but for those that only say where others came from.
    pub fn code(&self) -> impl Iterator<Item = &[u8]> {
        self.text.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"# "))
    }

    fn new(file: &Path, input: Input, flags: &[OsString]) -> Result<Self, Error> {
        let toolchain = Toolchain::from_env()?;
        let macros = toolchain.macros(NATIVE_FLAGS)?;
        let blame = |error| match error {
            loopcast_runtime::Error::Rejected { diagnostics, .. } => Error::Invalid { file: file.into(), diagnostics },
            other => other.into(),
        };
        let preprocessed = toolchain.compiler.preprocess(flags, input).map_err(blame)?;
        let (text, warnings) = (preprocessed.text, preprocessed.warnings);
        if text.len() > c::MOST_SOURCE_BYTES {
            return Err(Error::Unreadable { file: file.into(), reason: too_large(" once it is preprocessed") });
        }
        // Our front end trusts its input, and the compiler's messages are the ones that users know.
        let check = || toolchain.compiler.check_syntax(flags, input).map(|()| Vec::new());
        toolchain.cache.get_or_make(&toolchain.compiler.key("valid").with(&text), check).map_err(blame)?;

        let isa = Isa::from_macros(|name| macros.defined(name));
        let unit = guarded(FRONT, || Unit::new(text.clone(), &Target::from_macros(&macros.text)))?;
        Ok(Self { toolchain, isa, text, unit: Code::C(unit.into()), warnings })
    }

    /// Takes the functions of a file in another language, whose own compiler has this name.
    pub fn translated(compiler: &'static str, functions: Vec<Translation>) -> Result<Self, Error> {
        let toolchain = Toolchain::from_env()?;
        let macros = toolchain.macros(NATIVE_FLAGS)?;
        let text =
            serde_json::to_vec(&Vec::from_iter(functions.iter().map(|it| it.whole.as_ref().ok()))).unwrap_or_default();
        let (isa, unit) = (Isa::from_macros(|name| macros.defined(name)), Code::Translated(compiler, functions));
        Ok(Self { toolchain, isa, text, unit, warnings: String::new() })
    }

    /// Its C, if it is in that language.
    pub(crate) fn as_c(&self) -> Option<&Unit> {
        if let Code::C(unit) = &self.unit { Some(unit) } else { None }
    }

    /// The functions that it defines, in source order.
    pub fn definitions(&self) -> Vec<Definition> {
        let with_text =
            |it: Definition| Definition { in_main_file: it.in_main_file || &*it.site.file == TEXT_NAME, ..it };
        self.unit.definitions().into_iter().map(with_text).collect()
    }

    /// Narrows functions down to those that a user would mean without naming one.
    pub fn keep_likeliest(all: &mut Vec<Definition>) {
        let preferences: [fn(&Definition) -> bool; 3] =
            [|it| it.in_main_file, |it| !it.is_static, |it| it.name != "main"];
        for preferred in preferences {
            if all.iter().any(preferred) {
                all.retain(preferred);
            }
        }
    }

    /// A C file with generated code at its end. That code must be valid C, and the file's macros do not touch it.
    pub fn followed_by(self, code: &str) -> Result<Self, Error> {
        let text = [&self.text[..], b"\n# 1 \"<generated>\"\n", code.as_bytes(), b"\n"].concat();
        let target = Target::from_macros(&self.toolchain.macros(NATIVE_FLAGS)?.text);
        Ok(Self { unit: Code::C(guarded(FRONT, || Unit::new(text.clone(), &target))?.into()), text, ..self })
    }

    /// How to call a function.
    pub fn signature(&self, definition: &Definition) -> Result<Signature, Error> {
        guarded(FRONT, || self.unit.signature(definition))?
            .map_err(|refusal| Error::Uncallable { function: definition.name.clone(), refusal })
    }

    /// Takes a function as the definition of a fixed kernel. An error is a clause that says what stands in the way.
    pub fn contract(
        &self,
        definition: &Definition,
        (name, id): (&str, u64),
        wiring: &Wiring,
    ) -> Result<Contract, String> {
        let signature = self.signature(definition).map_err(|error| error.to_string())?;
        let function =
            guarded(FRONT, || self.unit.whole_without_state(definition, Checks::Off)).map_err(|bug| bug.to_string())?;
        let function = function.map_err(|refusal| format!("{}:{}: {refusal}", refusal.site.file, refusal.site.line))?;
        Contract::new((name, id), (signature, definition.site.clone(), function), wiring)
    }

    /// The loop nests of every function.
    pub(crate) fn outline(&self, checks: Checks) -> Result<Vec<Outlined>, Error> {
        Ok(guarded(FRONT, || self.unit.outline(&self.prefix(), checks))?)
    }

    /// The same, so that its C can be rewritten.
    pub(crate) fn outline_c(&self, unit: &Unit, checks: Checks) -> Result<Vec<c::Outlined>, Error> {
        Ok(guarded(FRONT, || unit.outline(&self.prefix(), checks))?)
    }

    /// Two emitted files may be linked together.
    fn prefix(&self) -> String {
        format!("loopcast_{}_", &Key::new("nests").with(&self.text).to_hex()[..8])
    }

    /// The code that has a function's loops.
    pub(crate) fn nests(&self, definition: &Definition, checks: Checks) -> Result<Vec<Nest>, Error> {
        if self.as_c().is_some() {
            return Ok(nests_with_helpers(self.outline(checks)?, definition));
        }
        let own = || self.outline(checks).map(|all| all.into_iter().filter(|it| it.definition.site == definition.site));
        match self.unit.whole(definition, checks) {
            Ok(function) => Ok(vec![Nest { function, site: definition.site.clone(), call: () }]),
            Err(_) => Ok(own()?.flat_map(|it| it.nests).collect()),
        }
    }

    /// A key for something that is made from this text.
    pub(crate) fn key(&self, kind: &str) -> Key {
        self.toolchain.compiler.key(kind).with_this_build().with(&self.text)
    }
}

/// The loop nests of a C function and of the `static` ones, which may be its helpers.
pub(crate) fn nests_with_helpers<Call>(all: Vec<Outlined<Call>>, definition: &Definition) -> Vec<Nest<Call>> {
    let is_own = |it: &Outlined<Call>| it.definition.name == definition.name || it.definition.is_static;
    all.into_iter().filter(is_own).flat_map(|it| it.nests).collect()
}

pub(crate) const FRONT: &str = "the C front end";

/// The compiler would answer a picture or UTF-16 with pages of errors.
fn ensure_text(file: &Path) -> Result<(), String> {
    let metadata = file.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    if metadata.len() > c::MOST_SOURCE_BYTES as u64 {
        return Err(too_large(""));
    }
    let mut start = Vec::new();
    File::open(file).and_then(|file| file.take(256).read_to_end(&mut start)).map_err(|error| error.to_string())?;
    match start[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err("it is UTF-16, which C compilers do not read; save it as UTF-8".into())
        }
        _ if start.contains(&0) => Err("it is not C source in UTF-8; the C file comes first, then NAME=VALUE".into()),
        _ => Ok(()),
    }
}

/// Why a source is not read.
pub(crate) fn too_large(when: &str) -> String {
    format!("it is larger than {} MiB{when}", c::MOST_SOURCE_BYTES >> 20)
}
