//! The kernels that users register, in the TOML files that `LOOPCAST_KERNELS` lists.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use loopcast_builtins::Builtin;
use loopcast_compiler::{Contract, Definition, Source, Wiring};
use serde::Deserialize;
use toml::Spanned;

use crate::source::compiling;
use crate::{Error, ErrorKind, Result};

pub const VARIABLE: &str = "LOOPCAST_KERNELS";
const MOST_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    kernel: Vec<Entry>,
}

/// The later keys are those of a [`Wiring`]. Flattening one would lose the places of errors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    id: u64,
    file: PathBuf,
    function: Option<String>,
    grid: Option<Vec<String>>,
    arguments: Option<Vec<String>>,
    #[serde(default)]
    multiples: BTreeMap<String, u32>,
    exact: Option<bool>,
    #[serde(default)]
    samples: Vec<BTreeMap<String, f64>>,
}

/// One registered kernel. Its C is read when it is first wanted.
pub struct Own {
    pub name: String,
    pub id: u64,
    pub summary: String,
    /// The file and line of its entry.
    place: String,
    file: PathBuf,
    function: Option<String>,
    wiring: Wiring,
    read: OnceLock<Result<Read>>,
}

pub struct Read {
    pub source: Source,
    pub definition: Definition,
    pub contract: Arc<Contract>,
}

fn text_of(path: &Path) -> std::result::Result<String, String> {
    match fs::metadata(path).map_err(|cause| cause.to_string())? {
        facts if !facts.is_file() => Err("it is not a regular file".into()),
        facts if facts.len() > MOST_BYTES => Err(format!("it has more than {MOST_BYTES} bytes")),
        _ => fs::read_to_string(path).map_err(|cause| cause.to_string()),
    }
}

/// Adds a file's kernels to those that are known.
fn register(path: &Path, known: &mut Vec<Own>) -> std::result::Result<(), String> {
    let text =
        text_of(path).map_err(|why| format!("{VARIABLE} lists {}, which cannot be read: {why}", path.display()))?;
    let place_of = |offset: usize| {
        format!("{}:{}", path.display(), 1 + text.bytes().take(offset).filter(|it| *it == b'\n').count())
    };
    let wrong =
        |error: toml::de::Error| format!("{}: {}", place_of(error.span().map_or(0, |it| it.start)), error.message());
    for entry in toml::from_str::<File>(&text).map_err(wrong)?.kernel {
        let Entry { name, id, file, function, grid, arguments, multiples, exact, samples } = entry;
        let (place, name) = (place_of(name.span().start), name.into_inner());
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)) {
            return Err(format!("{place}: the name `{name}` may have only letters, digits, `.`, `_` and `-`"));
        }
        let builtins = Builtin::all().map(|it| (it.id(), it.name, "a built-in".to_owned()));
        let mut others = builtins.chain(known.iter().map(|it| (Some(it.id), it.name.clone(), it.place.clone())));
        if let Some((_, other, origin)) = others.find(|(its_id, its_name, _)| *its_id == Some(id) || *its_name == name)
        {
            let shared = if other == name { "its name".into() } else { format!("the id {id}") };
            return Err(format!("{place}: `{name}` shares {shared} with `{other}` ({origin})"));
        }
        let (file, wiring) =
            (path.parent().unwrap_or(path).join(file), Wiring { grid, arguments, multiples, exact, samples });
        let summary = format!("registered in {}", path.display());
        known.push(Own { name, id, summary, place, file, function, wiring, read: OnceLock::new() });
    }
    Ok(())
}

impl Own {
    /// The files are read once for a process.
    pub fn all() -> Result<&'static [Self]> {
        static ALL: LazyLock<std::result::Result<Vec<Own>, String>> = LazyLock::new(|| {
            let (paths, mut known) = (std::env::var_os(VARIABLE).unwrap_or_default(), Vec::new());
            let mut paths = std::env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty());
            paths.try_for_each(|path| register(&path, &mut known)).map(|()| known)
        });
        ALL.as_deref().map_err(|why| Error::new(ErrorKind::Source, why))
    }

    fn wrong(&self, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Source, format!("{}: `{}` cannot be registered: {why}", self.place, self.name))
    }

    pub fn source(&self) -> Result<(Source, Definition)> {
        let source = compiling(|| Source::read(&self.file, &[])).map_err(|error| self.wrong(error))?;
        let mut all = source.definitions();
        match &self.function {
            Some(name) => all.retain(|it| it.name == *name),
            None => Source::keep_likeliest(&mut all),
        }
        let file = self.file.display();
        match (<[_; 1]>::try_from(all), &self.function) {
            (Ok([definition]), _) => Ok((source, definition)),
            (_, Some(name)) => Err(self.wrong(format!("{file} has no function `{name}`"))),
            (Err(all), None) => {
                Err(self.wrong(format!("{file} has {} functions; name one with `function`", all.len())))
            }
        }
    }

    pub fn read(&self) -> Result<&Read> {
        let read = || {
            let (source, definition) = self.source()?;
            let contract = compiling(|| Ok(source.contract(&definition, (&self.name, self.id), &self.wiring)))?;
            Ok(Read { contract: contract.map_err(|why| self.wrong(why))?.into(), source, definition })
        };
        self.read.get_or_init(read).as_ref().map_err(Error::clone)
    }
}
