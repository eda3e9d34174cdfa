//! `loopcast._native`. The package in `python/` wraps it, and `_native.pyi` there documents it.

mod binding;
mod buffer;
mod function;
mod outcome;
mod source;

use std::ffi::OsString;
use std::sync::LazyLock;

use loopcast::{Device, ErrorKind, Runtime};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(loopcast, Error, PyRuntimeError, "A failure that loopcast reports.");
pyo3::create_exception!(loopcast, CompileError, Error, "A source cannot be read or compiled.");
pyo3::create_exception!(
    loopcast,
    CheckError,
    Error,
    "A function used an index that is out of bounds, or divided an integer by zero."
);
pyo3::create_exception!(loopcast, DeviceError, Error, "A device has failed, or could not take a loop in strict mode.");

static RUNTIME: LazyLock<loopcast::Result<Runtime>> = LazyLock::new(Runtime::new);

fn raised(error: loopcast::Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Usage => PyValueError::new_err(message),
        ErrorKind::Source => CompileError::new_err(message),
        ErrorKind::Check => CheckError::new_err(message),
        ErrorKind::Device => DeviceError::new_err(message),
        _ => Error::new_err(message),
    }
}

fn device(name: Option<&str>) -> loopcast::Result<Device> {
    let runtime = RUNTIME.clone()?;
    name.map_or_else(|| runtime.default_device(), |name| loopcast::internal::device_named_by(&runtime, "`on`", name))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::buffer::Storage;
    #[pymodule_export]
    use super::function::Function;
    #[pymodule_export]
    use super::outcome::{Fence, Launch, Outcome};
    #[pymodule_export]
    use super::source::{Source, builtin};
    use super::*;
    #[pymodule_export]
    use super::{CheckError, CompileError, DeviceError, Error};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| loopcast_cli::main(arguments))
    }

    #[pyfunction]
    fn devices(py: Python) -> PyResult<Vec<(String, String, bool)>> {
        let present = py.detach(|| RUNTIME.clone().map(|runtime| runtime.devices().present)).map_err(raised)?;
        Ok(present.into_iter().map(|it| (it.id, it.name, it.software)).collect())
    }

    #[pyfunction]
    fn builtins() -> PyResult<Vec<String>> {
        Ok(loopcast::Function::builtins().map_err(raised)?.into_iter().map(|it| it.name).collect())
    }
}
