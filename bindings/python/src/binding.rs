//! From Python's arguments to a function's parameters.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use loopcast::Number;
use loopcast::internal::bytes_for;
use loopcast_compiler::{Compiled, Dimension, Element, Parameter, Scalar, Shape, Signature, Sizes};
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_C_CONTIGUOUS, NPY_ARRAY_WRITEABLE, PY_ARRAY_API};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyTuple};
use smallvec::SmallVec;

use crate::buffer::Storage;

/// One for each parameter. A small call must not wait for the allocator.
pub type Each<T> = SmallVec<[T; 12]>;

type Outputs = Vec<Py<PyAny>>;

pub enum Given<'py> {
    Number([u8; 8]),
    /// One that can be used where it is.
    Array(Bound<'py, PyUntypedArray>),
    Buffer(Bound<'py, Storage>),
}

/// What follows from the shapes and sizes that a call gives.
struct Solution {
    given: Vec<i64>,
    /// By position, what was left out.
    missing: Vec<Option<Missing>>,
}

enum Missing {
    Size([u8; 8]),
    Output(Vec<usize>),
}

pub struct Interface {
    pub signature: Signature,
    /// By position, the type of an array's elements.
    pub dtypes: Vec<Option<Py<PyArrayDescr>>>,
    pub writes: Vec<bool>,
    /// By position, whether a number is in the declared shape of an array.
    is_size: Vec<bool>,
    /// That of the last call, which the next will probably share.
    last: Mutex<Option<Arc<Solution>>>,
}

pub fn span_of(array: &Bound<PyUntypedArray>) -> Range<usize> {
    // SAFETY: the object is an array, and we hold the interpreter's lock.
    let start = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.expose_provenance();
    start..start + array.len() * array.dtype().itemsize()
}

fn has_flags(array: &Bound<PyUntypedArray>, flags: i32) -> bool {
    // SAFETY: as in `span_of`.
    unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags & flags == flags }
}

/// NumPy calls a record aligned at any address. `_views` has the same test.
fn is_aligned(array: &Bound<PyUntypedArray>) -> bool {
    span_of(array).start.trailing_zeros() >= array.dtype().itemsize().trailing_zeros().min(3)
}

pub fn is_writable(array: &Bound<PyUntypedArray>) -> bool {
    has_flags(array, NPY_ARRAY_WRITEABLE)
}

fn dtype_of<'py>(py: Python<'py>, element: &Element) -> PyResult<Bound<'py, PyArrayDescr>> {
    match element {
        Element::Number(Scalar::Bool) => PyArrayDescr::new(py, "?"),
        Element::Number(scalar) => PyArrayDescr::new(py, format!("{}{}", &scalar.to_string()[..1], element.bytes())),
        Element::Array(count, inner) => PyArrayDescr::new(py, (dtype_of(py, inner)?, count)),
        Element::Record { bytes, fields } => {
            let layout = PyDict::new(py);
            layout.set_item("names", Vec::from_iter(fields.iter().map(|it| &it.name)))?;
            layout.set_item(
                "formats",
                fields.iter().map(|it| dtype_of(py, &it.element)).collect::<PyResult<Vec<_>>>()?,
            )?;
            layout.set_item("offsets", Vec::from_iter(fields.iter().map(|it| it.offset)))?;
            layout.set_item("itemsize", bytes)?;
            PyArrayDescr::new(py, layout)
        }
    }
}

fn is_array(value: &Bound<PyAny>) -> bool {
    value.cast::<PyUntypedArray>().map_or_else(|_| value.is_instance_of::<Storage>(), |array| array.ndim() > 0)
}

impl Interface {
    pub fn new(py: Python, signature: Signature, compiled: &Compiled) -> PyResult<Self> {
        let dtype = |it: &Parameter| {
            let element =
                it.record.clone().unwrap_or(Element::Number(if it.is_bool { Scalar::Bool } else { it.element }));
            (it.shape != Shape::Number).then(|| dtype_of(py, &element).map(Bound::unbind)).transpose()
        };
        let parameters = &signature.parameters;
        let dimensions = parameters.iter().flat_map(|it| match &it.shape {
            Shape::Array(all) => &all[..],
            Shape::Rows(rows) => std::slice::from_ref(rows),
            Shape::Number => &[],
        });
        let sizes = Vec::from_iter(dimensions.flat_map(Dimension::parameters));
        // Of code that has no checks, only `const` tells.
        let writes =
            |(at, it): (usize, &Parameter)| compiled.may_write(at) && !(it.is_const && compiled.unchecked().is_some());
        Ok(Self {
            dtypes: parameters.iter().map(dtype).collect::<PyResult<_>>()?,
            writes: parameters.iter().enumerate().map(writes).collect(),
            is_size: (0..parameters.len()).map(|at| sizes.contains(&at)).collect(),
            last: Mutex::default(),
            signature,
        })
    }

    pub fn about(&self, position: usize) -> String {
        format!("in a call of `{}`, `{}`", self.signature.name, self.signature.parameters[position].text)
    }

    /// Gives each argument its position. Those without names go to the parameters in order, passing over the sizes if they can.
    pub fn arrange<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Each<Option<Bound<'py, PyAny>>>> {
        let Signature { name, parameters, .. } = &self.signature;
        let wrong = |what: String| {
            let declared = Vec::from_iter(parameters.iter().map(|it| it.text.as_str())).join(", ");
            PyTypeError::new_err(format!("`{name}` takes ({declared}), but is given {what}"))
        };
        let mut given: Each<_> = parameters.iter().map(|_| None).collect();
        for (key, value) in named.into_iter().flatten() {
            let key: String = key.extract()?;
            // `in` is a keyword, so `in_` stands for it.
            let find = |name: &str| parameters.iter().position(|it| it.name == name);
            let position =
                find(&key).or_else(|| find(key.strip_suffix('_')?)).ok_or_else(|| wrong(format!("`{key}`")))?;
            given[position] = Some(value);
        }
        let order = |has_sizes: bool| (0..parameters.len()).filter(move |&at| has_sizes || !self.is_size[at]);
        let matches = |has_sizes| {
            let fits = |(value, at): (Borrowed<PyAny>, usize)| {
                let has_many = is_array(&value) || value.is_instance_of::<PyList>();
                given[at].is_none() && (value.is_none() || has_many == self.dtypes[at].is_some())
            };
            order(has_sizes).count() >= arguments.len() && arguments.iter_borrowed().zip(order(has_sizes)).all(fits)
        };
        let has_sizes = arguments.len() > order(false).count() || (!matches(false) && matches(true));
        if arguments.len() > parameters.len() {
            return Err(wrong(format!("{} arguments", arguments.len())));
        }
        for (value, at) in arguments.iter().zip(order(has_sizes)) {
            if given[at].replace(value).is_some() {
                return Err(wrong(format!("`{}` twice", parameters[at].name)));
            }
        }
        given.iter_mut().for_each(|it| drop(it.take_if(|value| value.is_none())));
        Ok(given)
    }

    fn number(&self, position: usize, value: &Bound<PyAny>) -> PyResult<[u8; 8]> {
        let parameter = &self.signature.parameters[position];
        let whole = || {
            value
                .extract::<i64>()
                .map(i128::from)
                .or_else(|_| value.extract::<i128>())
                .or_else(|_| value.extract::<bool>().map(i128::from))
        };
        let number = match parameter.element.is_float() {
            _ if !value.is_exact_instance_of::<PyFloat>() && is_array(value) => None,
            true => value.extract().ok().map(Number::Float),
            false => whole().ok().map(Number::Integer),
        };
        let Some(number) = number else {
            let wanted = if parameter.element.is_float() { "a number" } else { "an integer" };
            return Err(PyTypeError::new_err(format!(
                "{} takes {wanted}, not {}",
                self.about(position),
                value.get_type().name()?
            )));
        };
        bytes_for(parameter, number).map_err(|why| PyValueError::new_err(format!("{} {why}", self.about(position))))
    }

    /// `None` if it is an array that must be looked at more closely.
    fn one<'py>(&self, position: usize, value: &Bound<'py, PyAny>) -> PyResult<Option<Given<'py>>> {
        let Some(dtype) = self.dtypes[position].as_ref().map(|it| it.bind(value.py())) else {
            return self.number(position, value).map(|it| Some(Given::Number(it)));
        };
        if let Ok(array) = value.cast::<PyUntypedArray>() {
            let flags = NPY_ARRAY_C_CONTIGUOUS | if self.writes[position] { NPY_ARRAY_WRITEABLE } else { 0 };
            let is_flat = matches!(self.signature.parameters[position].shape, Shape::Array(_));
            return Ok((is_flat && is_aligned(array) && has_flags(array, flags) && array.dtype().is_equiv_to(dtype))
                .then(|| Given::Array(array.clone())));
        }
        match value.cast::<Storage>() {
            Ok(buffer) if buffer.get().dtype.bind(value.py()).is_equiv_to(dtype) => {
                Ok(Some(Given::Buffer(buffer.clone())))
            }
            Ok(buffer) => Err(PyTypeError::new_err(format!(
                "{} takes a buffer of {dtype}, not of {}",
                self.about(position),
                buffer.get().dtype
            ))),
            Err(_) => Err(PyTypeError::new_err(format!(
                "{} takes a NumPy array of {dtype}, or a Buffer, not {}",
                self.about(position),
                value.get_type().name()?
            ))),
        }
    }

    /// Every parameter's argument, and the outputs that were made. `None` if some array cannot be used where it is.
    pub fn bind<'py>(
        &self,
        py: Python<'py>,
        given: &[Option<Bound<'py, PyAny>>],
        wants_buffers: bool,
    ) -> PyResult<Option<(Each<Given<'py>>, Outputs)>> {
        let mut bound = Each::new();
        for (position, value) in given.iter().enumerate() {
            match value.as_ref().map(|value| self.one(position, value)).transpose()? {
                Some(None) => return Ok(None),
                other => bound.push(other.flatten()),
            }
        }
        let (solution, mut made) = (self.solution(&bound)?, Vec::new());
        for ((bound, missing), dtype) in bound.iter_mut().zip(&solution.missing).zip(&self.dtypes) {
            match (missing, dtype) {
                (Some(Missing::Size(bytes)), _) => *bound = Some(Given::Number(*bytes)),
                (Some(Missing::Output(shape)), Some(dtype)) => {
                    let output = zeros(py, shape, dtype.bind(py), wants_buffers)?;
                    *bound = Some(if wants_buffers {
                        Given::Buffer(output.cast()?.clone())
                    } else {
                        Given::Array(output.cast()?.clone())
                    });
                    made.push(output.unbind());
                }
                _ => {}
            }
        }
        Ok(Some((bound.into_iter().flatten().collect(), made)))
    }

    fn solution(&self, bound: &[Option<Given>]) -> PyResult<Arc<Solution>> {
        let mut given = SmallVec::<[i64; 32]>::new();
        for (bound, &is_size) in bound.iter().zip(&self.is_size) {
            match bound {
                None => given.push(-1),
                Some(Given::Number(bytes)) => given.extend([-2, if is_size { i64::from_le_bytes(*bytes) } else { 0 }]),
                Some(array) => given.extend([array.shape().len()].iter().chain(array.shape()).map(|&it| it as i64)),
            }
        }
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        match last.as_ref().filter(|it| it.given[..] == given[..]) {
            Some(same) => Ok(same.clone()),
            None => Ok(last.insert(Solution { given: given.into_vec(), missing: self.solve(bound)? }.into()).clone()),
        }
    }

    fn solve(&self, bound: &[Option<Given>]) -> PyResult<Vec<Option<Missing>>> {
        let (mut sizes, parameters) = (Sizes::new(&self.signature), &self.signature.parameters);
        let disagree = |error| PyValueError::new_err(format!("in a call of `{}`, {error}", self.signature.name));
        for (position, bound) in bound.iter().enumerate() {
            match bound {
                Some(Given::Number(bytes)) if self.is_size[position] => {
                    sizes.set(position, parameters[position].element.wrap(u64::from_le_bytes(*bytes)) as i64)
                }
                None if parameters[position].is_const && self.dtypes[position].is_some() => {
                    return Err(PyTypeError::new_err(format!("{} is missing", self.about(position))));
                }
                Some(Given::Number(_)) | None => {}
                Some(array) => sizes.observe(position, array.shape(), "an array").map_err(disagree)?,
            }
        }
        sizes.solve().map_err(disagree)?;
        let missing = |position: usize| {
            let about = self.about(position);
            if self.dtypes[position].is_none() {
                let size = sizes
                    .get(position)
                    .ok_or_else(|| PyTypeError::new_err(format!("{about} is missing, and no shape tells it")))?;
                return bytes_for(&parameters[position], size.into())
                    .map(Missing::Size)
                    .map_err(|why| PyValueError::new_err(format!("{about} {why}")));
            }
            let declared = sizes.declared(position).and_then(|all| all.into_iter().collect::<Option<Vec<_>>>());
            let declared = declared
                .ok_or_else(|| PyTypeError::new_err(format!("{about} is missing, and its shape is not known")))?;
            let shape = declared.into_iter().map(usize::try_from).collect::<Result<_, _>>();
            shape.map(Missing::Output).map_err(|_| PyValueError::new_err(format!("{about} would have a negative size")))
        };
        bound.iter().enumerate().map(|(position, it)| it.is_none().then(|| missing(position)).transpose()).collect()
    }
}

fn zeros<'py>(
    py: Python<'py>,
    shape: &[usize],
    dtype: &Bound<'py, PyArrayDescr>,
    is_buffer: bool,
) -> PyResult<Bound<'py, PyAny>> {
    if is_buffer {
        return py.import("loopcast")?.getattr("Buffer")?.call_method1("zeros", (shape.to_vec(), dtype));
    }
    // SAFETY: the sizes came from `i64`s, and are only read. NumPy takes over the reference to the dtype, and gives a new one or an error.
    unsafe {
        let array = PY_ARRAY_API.PyArray_Zeros(
            py,
            shape.len() as i32,
            shape.as_ptr().cast_mut().cast(),
            dtype.clone().into_dtype_ptr(),
            0,
        );
        Bound::from_owned_ptr_or_err(py, array)
    }
}

impl Given<'_> {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Number(_) => &[],
            Self::Array(array) => array.shape(),
            Self::Buffer(buffer) => &buffer.get().shape,
        }
    }
}
