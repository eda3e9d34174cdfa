//! Putting files under a prefix. The C library's tests install with this too.

use std::fs;
use std::io;
use std::path::Path;

const HEADERS: [(&str, &str); 2] = [
    ("include/loopcast.h", include_str!("../../bindings/c/include/loopcast.h")),
    ("include/gpgpu.h", include_str!("../../bindings/c/include/gpgpu.h")),
];

/// Installs the library that cargo has built, its headers, and its description for pkg-config. `home` is where the prefix
/// will be when it is used; without one, it may be anywhere.
pub fn install_library(library: &Path, prefix: &Path, home: Option<&Path>) -> Result<(), String> {
    copy(library, &prefix.join("lib/libloopcast.so"))?;
    let description = ("lib/pkgconfig/loopcast.pc", &*description(home.unwrap_or("${pcfiledir}/../..".as_ref())));
    let mut texts = HEADERS.into_iter().chain([description]);
    texts.try_for_each(|(place, text)| replace(&prefix.join(place), |partial| fs::write(partial, text)))
}

/// With the run path, a program finds the library under any prefix.
fn description(prefix: &Path) -> String {
    let escape = |it: char| if " \t\\'\"#".contains(it) { format!("\\{it}") } else { it.into() };
    format!(
        "prefix={}\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/include\n\n\
         Name: loopcast\nDescription: Runs plain sequential loops on vector lanes, cores and GPUs\nVersion: {}\n\
         Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -lloopcast\n",
        prefix.to_string_lossy().chars().map(escape).collect::<String>(),
        env!("CARGO_PKG_VERSION"),
    )
}

pub fn copy(from: &Path, to: &Path) -> Result<(), String> {
    replace(to, |partial| fs::copy(from, partial).map(drop))
}

/// To write over a file in place would crash the programs that have it mapped.
pub fn replace(file: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), String> {
    let partial = file.with_added_extension("partial");
    let written = fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| write(&partial));
    let placed = written.and_then(|()| fs::rename(&partial, file)).inspect_err(|_| drop(fs::remove_file(&partial)));
    placed.map_err(|cause| format!("cannot install {}: {cause}", file.display()))?;
    eprintln!("Installed {}", file.display());
    Ok(())
}
