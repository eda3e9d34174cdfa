//! The source file and the function that the command line names.

use std::ffi::OsString;

use anyhow::{Result, bail};
use loopcast::internal::Named;
use loopcast_compiler::{Build, Compiled, Definition, MathMode, Signature, Source};
use loopcast_formats::text::{nearest, suggest};

use crate::Usage;
use crate::args::Input;

/// Where the function comes from. A built-in needs no C compiler.
pub enum Origin {
    File(Box<Source>, Definition),
    Builtin(Named),
}

impl Origin {
    pub fn of(input: &Input) -> Result<Self> {
        if let Some(builtin) = builtin(input)? {
            return Ok(Self::Builtin(builtin));
        }
        let source = read(input)?;
        choose(&source, input).map(|definition| Self::File(source.into(), definition))
    }

    pub fn signature(&self) -> Result<Signature> {
        match self {
            Self::File(source, definition) => Ok(source.signature(definition)?),
            Self::Builtin(builtin) => Ok(builtin.signature()?),
        }
    }

    /// What stands for its code, headers included.
    pub fn digest(&self) -> blake3::Hash {
        match self {
            Self::File(source, _) => blake3::hash(&Vec::from_iter(source.code()).join(&b'\n')),
            Self::Builtin(builtin) => blake3::hash(builtin.name().as_bytes()),
        }
    }

    pub fn compile(&self, math: MathMode) -> Result<Compiled> {
        match self {
            Self::File(source, definition) => Ok(source.compile(definition, Build::Tuned(math))?),
            Self::Builtin(builtin) => Ok(builtin.compile(math)?),
        }
    }

    /// For many calls, between which `static` variables keep their values.
    pub fn compile_reusable(&self, math: MathMode) -> Result<Compiled> {
        match self {
            Self::File(source, definition) => Ok(source.compile(definition, Build::Reusable(math))?),
            Self::Builtin(_) => self.compile(math),
        }
    }
}

/// The built-in that is named in place of a file. A file of that name wins.
pub fn builtin(input: &Input) -> Result<Option<Named>> {
    let is_word = |name: &&str| {
        !name.contains('/') && ![".c", ".java", ".rs"].iter().any(|it| name.ends_with(it)) && !input.file.is_file()
    };
    let Some(name) = input.file.to_str().filter(is_word) else { return Ok(None) };
    match Named::find(name)? {
        Some(_) if input.function.as_ref().is_some_and(|function| function != name) => {
            bail!(Usage(format!("`{name}` is a built-in, which is one function; leave out --fn")))
        }
        None if !input.file.exists() => {
            let all: Vec<_> = Named::all()?.map(|builtin| builtin.name().to_owned()).collect();
            let guess = nearest(name, all.iter().map(String::as_str)).map(|it| format!("did you mean `{it}`?"));
            bail!("there is no file or built-in `{name}`; {}", guess.as_deref().unwrap_or("see `loopcast builtins`"))
        }
        found => Ok(found),
    }
}

pub fn read(input: &Input) -> Result<Source> {
    if let Some(builtin) = builtin(input)? {
        return Ok(builtin.source()?.0);
    }
    let mut flags: Vec<OsString> = Vec::new();
    flags.extend(input.include.iter().flat_map(|folder| ["-I".into(), folder.into()]));
    flags.extend(input.define.iter().flat_map(|definition| ["-D".into(), definition.clone()]));
    let source = crate::read_source(&input.file, &flags, input.math.into())?;
    if !source.warnings.is_empty() && crate::ranks::is_first() {
        crate::progress::say(source.warnings.trim_end());
    }
    Ok(source)
}

/// The function that `--fn` names, or the only one that it could name.
pub fn choose(source: &Source, input: &Input) -> Result<Definition> {
    let (mut all, file) = (source.definitions(), input.file.display());
    if all.is_empty() {
        bail!("{file} defines no function");
    }
    if let Some(name) =
        &builtin(input)?.map(|it| it.signature()).transpose()?.map(|it| it.name).or(input.function.clone())
    {
        let names = || all.iter().map(|it| it.name.as_str());
        let unknown =
            || Usage(format!("{file} defines no function `{name}`; {}", suggest(name, names(), "it defines")));
        return Ok(all.iter().find(|it| it.name == *name).ok_or_else(unknown)?.clone());
    }
    Source::keep_likeliest(&mut all);
    if all.len() > 1 {
        let names: Vec<_> = all.iter().map(|it| it.name.as_str()).collect();
        bail!(Usage(format!("{file} has several functions; choose one with --fn: {}", names.join(", "))));
    }
    Ok(all.remove(0))
}
