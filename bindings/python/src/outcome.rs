//! What a call gave, and the end of one that is still to come.

use loopcast::Number;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::raised;

#[pyclass(frozen, get_all, module = "loopcast")]
#[derive(Clone, Debug)]
pub struct Launch {
    file: String,
    line: u32,
    device: String,
    iterations: u64,
    times: u64,
    fallback: Option<String>,
}

#[pyclass(frozen, get_all, module = "loopcast")]
pub struct Outcome {
    value: Py<PyAny>,
    seconds: f64,
    launches: Vec<Launch>,
}

#[pyclass(frozen, module = "loopcast")]
pub struct Fence {
    pub fence: loopcast::Fence,
    /// The outputs that were left out.
    pub made: Vec<Py<PyAny>>,
}

/// The result and the outputs that were made: nothing, one, or a tuple.
pub fn value_of(py: Python, result: Option<Number>, made: &[Py<PyAny>]) -> PyResult<Py<PyAny>> {
    let number = |number: Number| {
        if let Number::Integer(whole) = number { whole.into_py_any(py) } else { number.to_f64().into_py_any(py) }
    };
    match (result.map(number).transpose()?, made) {
        (only, []) => Ok(only.unwrap_or_else(|| py.None())),
        (None, [only]) => Ok(only.clone_ref(py)),
        (result, _) => PyTuple::new(py, Vec::from_iter(result.iter().chain(made)))?.into_py_any(py),
    }
}

impl Outcome {
    pub fn new(py: Python, outcome: loopcast::Outcome, made: &[Py<PyAny>]) -> PyResult<Self> {
        let launch = |loopcast::Launch { file, line, device, iterations, times, fallback, .. }| Launch {
            file,
            line,
            device,
            iterations,
            times,
            fallback,
        };
        let launches = outcome.launches.into_iter().map(launch).collect();
        Ok(Self { value: value_of(py, outcome.result, made)?, seconds: outcome.time.as_secs_f64(), launches })
    }
}

#[pymethods]
impl Launch {
    fn __repr__(&self) -> String {
        let Self { file, line, device, iterations, .. } = self;
        format!(
            "<{file}:{line}: {iterations} iterations on {device}{}>",
            self.fallback.iter().map(|it| format!(", since {it}")).collect::<String>()
        )
    }
}

#[pymethods]
impl Fence {
    fn wait(&self, py: Python) -> PyResult<Outcome> {
        Outcome::new(py, py.detach(|| self.fence.wait()).map_err(raised)?, &self.made)
    }

    #[getter]
    fn is_reached(&self) -> bool {
        self.fence.is_reached()
    }
}
