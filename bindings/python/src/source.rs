//! Source files and built-ins, and compiling their functions.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use loopcast::internal::{Named, compiling, load};
use loopcast_compiler::explain::render;
use loopcast_compiler::{Build, Compiled, Definition, MathMode, Signature};
use pyo3::exceptions::{PyAttributeError, PyValueError};
use pyo3::prelude::*;

use crate::function::Function;
use crate::{CompileError, raised};

#[pyclass(frozen, module = "loopcast._native")]
pub struct Source(Arc<loopcast_compiler::Source>, MathMode);

/// What a function can be compiled from again.
#[derive(Clone)]
pub enum Origin {
    File(Arc<loopcast_compiler::Source>, Definition),
    Builtin(String),
}

fn math_named(name: &str) -> PyResult<MathMode> {
    match name {
        "exact" => Ok(MathMode::Exact),
        "fast" => Ok(MathMode::Fast),
        _ => Err(PyValueError::new_err(format!("`math` takes 'exact' or 'fast', not '{name}'"))),
    }
}

fn builtin_named(name: &str) -> PyResult<Named> {
    Named::find(name)
        .map_err(raised)?
        .ok_or_else(|| PyValueError::new_err(format!("there is no built-in `{name}`; see loopcast.builtins()")))
}

impl Origin {
    pub fn compile(&self, build: Build) -> PyResult<(Compiled, Signature)> {
        let of = |source: &loopcast_compiler::Source, it: &Definition| {
            compiling(|| Ok((source.compile(it, build)?, source.signature(it)?)))
        };
        match (self, build) {
            (Self::File(source, definition), _) => of(source, definition),
            (Self::Builtin(name), Build::Reusable(math)) => {
                let named = builtin_named(name)?;
                named.compile(math).and_then(|compiled| Ok((compiled, named.signature()?)))
            }
            (Self::Builtin(name), _) => {
                builtin_named(name)?.source().and_then(|(source, definition)| of(&source, &definition))
            }
        }
        .map_err(raised)
    }

    fn function(self, py: Python, math: MathMode, on: Option<&str>, recipe: Py<PyAny>) -> PyResult<Function> {
        let (device, (compiled, signature)) =
            py.detach(|| PyResult::Ok((crate::device(on).map_err(raised)?, self.compile(Build::Reusable(math))?)))?;
        // SAFETY: the signature is the code's. Running their own C is what the user has asked for, as with `ctypes`.
        let function = unsafe { load(&compiled, &signature) }.map_err(raised)?;
        Function::new(py, (function, &compiled, signature), device, (self, recipe))
    }
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn read(py: Python, file: PathBuf, flags: Vec<OsString>, math: &str) -> PyResult<Self> {
        let math = math_named(math)?;
        let read = py.detach(|| loopcast_compiler::on_large_stack(|| loopcast_cli::read_source(&file, &flags, math)));
        Ok(Self(read.map_err(|error| CompileError::new_err(format!("{error:#}")))?.into(), math))
    }

    #[staticmethod]
    fn from_text(py: Python, text: &str, math: &str) -> PyResult<Self> {
        Ok(Self(
            py.detach(|| compiling(|| loopcast_compiler::Source::from_text(text))).map_err(raised)?.into(),
            math_named(math)?,
        ))
    }

    fn names(&self) -> Vec<String> {
        self.0.definitions().into_iter().filter(|it| it.in_main_file).map(|it| it.name).collect()
    }

    fn compile(&self, py: Python, name: &str, on: Option<&str>, recipe: Py<PyAny>) -> PyResult<Function> {
        Origin::File(self.0.clone(), self.definition(name)?).function(py, self.1, on, recipe)
    }

    fn explain(&self, py: Python, name: Option<&str>) -> PyResult<String> {
        let own = || Ok(self.0.definitions().into_iter().filter(|it| it.in_main_file).collect());
        let definitions = name.map_or_else(own, |name| self.definition(name).map(|it| vec![it]))?;
        py.detach(|| compiling(|| self.0.explain(&definitions, &[], self.1).map(|reports| render(&reports))))
            .map_err(raised)
    }
}

impl Source {
    fn definition(&self, name: &str) -> PyResult<Definition> {
        let unknown =
            || PyAttributeError::new_err(format!("the source has no function `{name}`; it has {:?}", self.names()));
        self.0.definitions().into_iter().find(|it| it.name == name).ok_or_else(unknown)
    }
}

#[pyfunction]
pub fn builtin(py: Python, name: &str, math: &str, on: Option<&str>, recipe: Py<PyAny>) -> PyResult<Function> {
    Origin::Builtin(name.into()).function(py, math_named(math)?, on, recipe)
}
