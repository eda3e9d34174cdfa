//! Reading a source file in the language that its name gives.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use loopcast_compiler::explain::quote;
use loopcast_compiler::generate::guarded;
use loopcast_compiler::{MathMode, Source};

use crate::Usage;

/// A larger Java or Rust file is refused.
const MOST_BYTES: u64 = 16 << 20;

/// `.java` is Java, `.rs` is Rust, and anything else is C, which alone takes `flags`. It needs a large stack.
pub fn read_source(file: &Path, flags: &[OsString], math: MathMode) -> Result<Source> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let Some(language @ ("java" | "rs")) = extension.to_str() else {
        return Ok(Source::read(file, flags)?);
    };
    ensure!(flags.is_empty(), Usage(format!("-I and -D are for C, which {} is not", file.display())));
    let text = text_of(file).with_context(|| format!("cannot read {}", file.display()))?;
    if language == "java" {
        let functions = guarded("the Java front end", || loopcast_java::translate(file, math))??;
        return Ok(Source::translated(loopcast_java::COMPILER, functions)?);
    }
    let functions = guarded("the Rust front end", || loopcast_rust::translate(&file.to_string_lossy(), &text))?;
    let functions =
        functions.map_err(|it| anyhow!(quote(&format!("{}:{}: {it}", it.site.file, it.site.line), &it.site)))?;
    Ok(Source::translated(loopcast_rust::COMPILER, functions)?)
}

fn text_of(file: &Path) -> Result<String> {
    let metadata = file.metadata()?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= MOST_BYTES, "it is larger than {} MiB", MOST_BYTES >> 20);
    match String::from_utf8(std::fs::read(file)?) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => bail!("it is not text in UTF-8; save it as that"),
    }
}
