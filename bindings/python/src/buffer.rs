//! The memory of `loopcast.Buffer`.

use loopcast::internal::{HostUse, with_host_part};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::{PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::binding::{is_writable, span_of};
use crate::raised;

#[pyclass(frozen, subclass, module = "loopcast._native")]
pub struct Storage {
    pub bytes: loopcast::Buffer<u8>,
    pub shape: Vec<usize>,
    #[pyo3(get)]
    pub dtype: Py<PyArrayDescr>,
}

#[pymethods]
impl Storage {
    #[new]
    fn new(shape: Vec<usize>, dtype: Bound<PyArrayDescr>) -> PyResult<Self> {
        if dtype.has_object() {
            return Err(PyTypeError::new_err("a buffer cannot hold Python objects"));
        }
        let bytes = loopcast::Buffer::zeros(shape.iter().fold(dtype.itemsize(), |all, size| all.saturating_mul(*size)));
        Ok(Self {
            bytes: bytes.map_err(|error| PyMemoryError::new_err(error.to_string()))?,
            shape,
            dtype: dtype.unbind(),
        })
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    /// Copies all of it to an array, or from one.
    #[pyo3(name = "_exchange")]
    fn exchange(&self, py: Python, array: &Bound<PyUntypedArray>, fills_array: bool) -> PyResult<()> {
        let span = span_of(array);
        if !array.is_c_contiguous()
            || span.len() != self.bytes.len()
            || array.dtype().has_object()
            || (fills_array && !is_writable(array))
        {
            return Err(PyValueError::new_err("the array does not fit the buffer"));
        }
        let copy = |own: *mut [u8]| {
            let (own, theirs) = (own.cast::<u8>(), std::ptr::with_exposed_provenance_mut(span.start));
            let (from, to) = if fills_array { (own, theirs) } else { (theirs, own) };
            // SAFETY: both have so many bytes of plain numbers, and no call is using the buffer.
            unsafe { std::ptr::copy_nonoverlapping(from, to, span.len()) };
        };
        let purpose = if fills_array { HostUse::Read } else { HostUse::Overwrite };
        py.detach(|| with_host_part(&self.bytes, 0..span.len(), purpose, copy)).map_err(raised)
    }
}
