//! Calling a compiled function.

use loopcast::internal::{Manner, Until, call_in_manner, call_on_frame, lent, load, number_of};
use loopcast::{Argument, Device};
use loopcast_compiler::{Build, Compiled, Parameter, Scalar, Shape, Signature};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use crate::binding::{Given, Interface, span_of};
use crate::buffer::Storage;
use crate::outcome::{Fence, Outcome, value_of};
use crate::raised;
use crate::source::Origin;

/// Whether a call gives an `Outcome`, and whether the outputs that it makes are buffers.
type Wishes = (bool, bool);

#[pyclass(frozen, module = "loopcast")]
pub struct Function {
    function: loopcast::Function,
    interface: Interface,
    device: Device,
    origin: Origin,
    /// What `__reduce__` gives.
    recipe: Py<PyAny>,
}

impl Function {
    pub fn new(
        py: Python,
        (function, compiled, signature): (loopcast::Function, &Compiled, Signature),
        device: Device,
        (origin, recipe): (Origin, Py<PyAny>),
    ) -> PyResult<Self> {
        Ok(Self { function, interface: Interface::new(py, signature, compiled)?, device, origin, recipe })
    }

    fn arguments<'a>(&self, given: &'a [Given]) -> Vec<Argument<'a>> {
        let argument = |(given, parameter): (&'a Given, &Parameter)| match (given, &parameter.shape) {
            (Given::Number(bytes), _) => number_of(parameter.element, *bytes).into(),
            // SAFETY: binding has checked its type, and that it may be written. The caller keeps it alive, and NumPy then keeps it in place.
            (Given::Array(array), _) => unsafe { lent(span_of(array)) },
            (Given::Buffer(buffer), Shape::Rows(_)) => {
                buffer.get().bytes.part(..).untyped().in_rows(*given.shape().first().unwrap_or(&1))
            }
            (Given::Buffer(buffer), _) => buffer.get().bytes.part(..).untyped(),
        };
        given.iter().zip(&self.interface.signature.parameters).map(argument).collect()
    }

    /// The result, if the call needs no scheduler.
    fn call_directly(&self, py: Python, given: &[Given]) -> Option<loopcast::Result<Option<loopcast::Number>>> {
        let (mut frame, mut sizes) = (SmallVec::<[u64; 24]>::new(), SmallVec::<[u64; 12]>::new());
        for given in given {
            match given {
                Given::Number(bytes) => frame.push(u64::from_le_bytes(*bytes)),
                Given::Array(array) => {
                    let span = span_of(array);
                    frame.push(span.start as u64);
                    sizes.push(span.len() as u64);
                }
                Given::Buffer(_) => return None,
            }
        }
        frame.extend(sizes.into_iter().chain([0]));
        // SAFETY: as in `arguments`.
        let done = py.detach(|| unsafe { call_on_frame(&self.function, &self.device, &mut frame) })?;
        Some(done.map(|()| {
            self.interface.signature.result.map(|scalar| number_of(scalar, frame[frame.len() - 1].to_le_bytes()))
        }))
    }

    fn call<'py>(this: &Bound<'py, Self>, values: &[Option<Bound<'py, PyAny>>], reports: bool) -> PyResult<Py<PyAny>> {
        Self::call_for(this, values, (reports, values.iter().flatten().any(|it| it.is_instance_of::<Storage>())))
    }

    fn call_for<'py>(
        this: &Bound<'py, Self>,
        values: &[Option<Bound<'py, PyAny>>],
        wishes: Wishes,
    ) -> PyResult<Py<PyAny>> {
        let (reports, wants_buffers) = wishes;
        let (py, own) = (this.py(), this.get());
        let Some((given, made)) = own.interface.bind(py, values, wants_buffers)? else {
            return Ok(py.import("loopcast._views")?.call_method1("call", (this, values.to_vec(), wishes))?.unbind());
        };
        if let Some(result) = (!reports).then(|| own.call_directly(py, &given)).flatten() {
            return value_of(py, result.map_err(raised)?, &made);
        }
        let (arguments, manner) =
            (own.arguments(&given), Manner { until: Until::Finished, report_every_launch: reports });
        let outcome = py.detach(|| call_in_manner(&own.function, &own.device, &arguments, manner)).map_err(raised)?;
        if reports { Outcome::new(py, outcome, &made)?.into_py_any(py) } else { value_of(py, outcome.result, &made) }
    }
}

#[pymethods]
impl Function {
    #[pyo3(signature = (*arguments, **named))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        Self::call(this, &this.get().interface.arrange(arguments, named)?, false)
    }

    #[pyo3(signature = (*arguments, **named))]
    fn run<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        Self::call(this, &this.get().interface.arrange(arguments, named)?, true)
    }

    #[pyo3(signature = (*arguments, **named))]
    fn enqueue<'py>(
        &self,
        py: Python<'py>,
        arguments: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Fence> {
        let values = self.interface.arrange(arguments, named)?;
        let is_array = |(value, dtype): (&Option<Bound<PyAny>>, &Option<_>)| {
            dtype.is_some() && value.as_ref().is_some_and(|it| it.is_instance_of::<numpy::PyUntypedArray>())
        };
        let array = values.iter().zip(&self.interface.dtypes).position(is_array);
        let Some((given, made)) =
            array.is_none().then(|| self.interface.bind(py, &values, true)).transpose()?.flatten()
        else {
            return Err(PyTypeError::new_err(format!(
                "{} must be a Buffer, since the call is enqueued",
                self.interface.about(array.unwrap_or(0))
            )));
        };
        Ok(Fence { fence: self.function.enqueue(&self.device, &self.arguments(&given), &[]).map_err(raised)?, made })
    }

    #[getter]
    fn __name__(&self) -> &str {
        &self.interface.signature.name
    }

    #[getter]
    fn unchecked(&self) -> Option<&str> {
        self.function.unchecked()
    }

    fn __repr__(&self) -> String {
        let declared = Vec::from_iter(self.interface.signature.parameters.iter().map(|it| it.text.as_str())).join(", ");
        format!("<loopcast.Function {}({declared}) on {}>", self.__name__(), self.device.name())
    }

    fn __reduce__(&self, py: Python) -> Py<PyAny> {
        self.recipe.clone_ref(py)
    }

    /// For each parameter: how messages start, its dtype, whether it may be written, and whether it is a table of rows.
    fn _parameters(&self, py: Python) -> Vec<(String, Option<Py<numpy::PyArrayDescr>>, bool, bool)> {
        let Interface { signature, dtypes, writes, .. } = &self.interface;
        let describe = |(at, it): (usize, &Parameter)| {
            (
                self.interface.about(at),
                dtypes[at].as_ref().map(|it| it.clone_ref(py)),
                writes[at],
                matches!(it.shape, Shape::Rows(_)),
            )
        };
        signature.parameters.iter().enumerate().map(describe).collect()
    }

    /// Calls it with a value or `None` for each parameter.
    fn _call<'py>(
        this: &Bound<'py, Self>,
        values: Vec<Option<Bound<'py, PyAny>>>,
        wishes: Wishes,
    ) -> PyResult<Py<PyAny>> {
        if values.len() == this.get().interface.dtypes.len() {
            Self::call_for(this, &values, wishes)
        } else {
            Err(PyValueError::new_err("there must be a value for each parameter"))
        }
    }

    /// The function in order, with the three further parameters of [`Build::Scattered`].
    fn _scattered(&self, py: Python, grain: u64) -> PyResult<Self> {
        let (compiled, mut signature) = py.detach(|| self.origin.compile(Build::Scattered(grain.max(1))))?;
        let word = |name: &str| Parameter {
            name: name.into(),
            text: name.into(),
            element: Scalar::U64,
            record: None,
            is_bool: false,
            is_const: false,
            shape: Shape::Number,
        };
        signature.parameters.extend(["arena", "arena_bytes", "map"].map(word));
        // SAFETY: all of it is checked, and `_views` gives it a map of the arrays' own elements.
        let function = unsafe { load(&compiled, &signature) }.map_err(raised)?;
        Self::new(
            py,
            (function, &compiled, signature),
            crate::device(Some("cpu")).map_err(raised)?,
            (self.origin.clone(), py.None()),
        )
    }
}
