//! Compiling functions, and loading built-ins.

use std::ffi::{c_char, c_int};
use std::sync::LazyLock;

use loopcast::{BuiltinInfo, Function, Source};

use crate::boundary::{self, Out, Result, Text, free, make, math_of};

type Made<'a> = Out<'a, Option<Box<Function>>>;

fn compile(name: &Text, math: c_int, function: Made, source: impl FnOnce() -> Result<Source>) -> c_int {
    make("function", function, || {
        let (name, math) = (name.get("name")?, math_of(math)?);
        // SAFETY: a C program answers for the C code that it runs.
        Ok(unsafe { source()?.compile(name, math) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_compile_file(path: Text, name: Text, math: c_int, function: Made) -> c_int {
    compile(&name, math, function, || Ok(Source::read(path.path("path")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_compile_text(text: Text, name: Text, math: c_int, function: Made) -> c_int {
    compile(&name, math, function, || Ok(Source::from_text(text.get("text")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builtin(name: Text, math: c_int, function: Made) -> c_int {
    make("function", function, || Ok(Function::builtin(name.get("name")?, math_of(math)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builtin_name(index: usize) -> *const c_char {
    static ALL: LazyLock<loopcast::Result<Vec<BuiltinInfo>>> = LazyLock::new(Function::builtins);
    boundary::name(|| Ok(ALL.as_ref().map_err(Clone::clone)?.get(index).map(|builtin| builtin.name.clone())))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_function_free(function: Option<Box<Function>>) {
    free(function);
}
