//! The C file and the function that the command line names.

use std::ffi::OsString;

use anyhow::{Result, bail};
use loopcast_compiler::{Definition, Source};

use crate::Usage;
use crate::args::Input;

pub fn read(input: &Input) -> Result<Source> {
    let mut flags: Vec<OsString> = Vec::new();
    flags.extend(input.include.iter().flat_map(|folder| ["-I".into(), folder.into()]));
    flags.extend(input.define.iter().flat_map(|definition| ["-D".into(), definition.clone()]));
    let source = Source::read(&input.file, &flags)?;
    if !source.warnings.is_empty() {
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
    if let Some(name) = &input.function {
        let names = || all.iter().map(|it| it.name.as_str());
        let unknown =
            || Usage(format!("{file} defines no function `{name}`; {}", suggest(name, names(), "it defines")));
        return Ok(all.iter().find(|it| it.name == *name).ok_or_else(unknown)?.clone());
    }
    let preferences: [fn(&Definition) -> bool; 3] = [|it| it.in_main_file, |it| !it.is_static, |it| it.name != "main"];
    for preferred in preferences {
        if all.iter().any(preferred) {
            all.retain(preferred);
        }
    }
    if all.len() > 1 {
        let names: Vec<_> = all.iter().map(|it| it.name.as_str()).collect();
        bail!(Usage(format!("{file} has several functions; choose one with --fn: {}", names.join(", "))));
    }
    Ok(all.remove(0))
}

/// Offers the name that was probably meant, or else all of them after `listing`.
pub fn suggest<'a>(typed: &str, names: impl Iterator<Item = &'a str>, listing: &str) -> String {
    let names: Vec<_> = names.collect();
    let distance = |name: &str| strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    let is_near = |name: &&str| {
        let (short, long) = if name.len() < typed.len() { (*name, typed) } else { (typed, *name) };
        distance(name) <= (long.len() + 1) / 3 && distance(name) < long.len()
            || short.len() > 1 && long.starts_with(short)
    };
    match names.iter().copied().filter(is_near).min_by_key(|name| distance(name)) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => format!("{listing} none"),
        None => format!("{listing} {}", names.join(", ")),
    }
}
