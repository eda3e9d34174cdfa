//! The Java front end. javac itself parses and types the source, through the program in `reader/`.
//!
//! `lower` turns a loop nest or a whole method of that `tree` into IR. `outline` picks the nests, and [`javac`] has the classes call them.

pub mod javac;
mod jdk;
mod lower;
mod outline;
mod tree;

use std::ffi::OsString;
use std::path::Path;

use jdk::{Jdk, Reader};
use loopcast_front::Translation;
use loopcast_ir::MathMode;

/// What users know the language's compiler as.
pub const COMPILER: &str = "javac";

/// Why Java could not be read or built.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no usable JDK.
    #[error(
        "cannot use the Java compiler `{0}`: {1}; install JDK 17 or later (`apt install default-jdk-headless`), or name its javac in LOOPCAST_JAVAC"
    )]
    Jdk(String, String),
    /// javac refuses the source.
    #[error("the source does not compile:\n{0}")]
    Invalid(String),
    /// javac's library failed, or refuses an option.
    #[error("javac could not be asked about the source: {0}")]
    Reader(String),
    /// The native library could not be built.
    #[error(transparent)]
    Build(#[from] loopcast_portable::Error),
    /// A file or the C compiler failed.
    #[error(transparent)]
    Toolchain(#[from] loopcast_toolchain::Error),
}

/// The methods of a file in UTF-8. javac looks for other classes beside it, and on `CLASSPATH`. It recurses as deeply as the source nests.
pub fn translate(file: &Path, math: MathMode) -> Result<Vec<Translation>, Error> {
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let is_option =
        file.as_os_str().as_encoded_bytes().starts_with(b"-") || file.as_os_str().as_encoded_bytes().starts_with(b"@");
    let named = if is_option { Path::new(".").join(file) } else { file.into() };
    let options = ["-encoding", "UTF-8", "-proc:none", "-implicit:none", "-sourcepath"].map(OsString::from);
    let (_, errors, units) =
        Reader::start(&Jdk::from_env()?, &[&options[..], &[folder.into(), named.into()]].concat())?;
    if !errors.is_empty() {
        return Err(Error::Invalid(Vec::from_iter(errors.into_iter().map(|it| it.in_full)).join("\n")));
    }
    let mut all = Vec::new();
    for unit in units.iter().filter(|it| it.is_given) {
        for (method, outlined) in unit.methods.iter().zip(outline::all(unit, math)) {
            let has_loops = !outlined.nests.is_empty() || !outlined.left.is_empty();
            if method.result.is_some() || has_loops {
                all.push(Translation {
                    outlined: outlined.bare(),
                    whole: lower::whole(unit, method, math).map_err(|it| unit.refusal(it)),
                });
            }
        }
    }
    Ok(all)
}
