//! Programs: lists of built-in kernels. One can be made from source too, but never built.

use std::ffi::c_char;

use opencl_sys::*;

use crate::boundary::{Address, In, Out, Outcome, answer, ensure, make, many, one, status, text};
use crate::context::{Context, distinct};
use crate::device::Device;
use crate::object::{Handle, Kind, Object, Shared, handles};

const NO_COMPILER: &str = "loopcast's devices have no compiler; use clCreateProgramWithBuiltInKernels";

pub struct Program {
    pub context: Shared<Context>,
    pub devices: Vec<Shared<Device>>,
    /// The names of its kernels, or else its source.
    contents: Result<Vec<String>, String>,
}

impl Kind for Program {
    const INVALID: cl_int = CL_INVALID_PROGRAM;
}

impl Program {
    pub fn kernels(&self) -> Outcome<&[String]> {
        self.contents.as_deref().map_err(|_| CL_INVALID_PROGRAM_EXECUTABLE)
    }

    pub fn device(&self, device: Handle) -> Outcome<Shared<Device>> {
        self.devices.iter().find(|it| it.handle() == device).cloned().ok_or(CL_INVALID_DEVICE)
    }
}

pub extern "C" fn with_built_ins(
    context: Handle,
    count: cl_uint,
    devices: In<Handle>,
    names: In<c_char>,
    code: Out<cl_int>,
) -> Handle {
    make(code, || {
        let context = context.get::<Context>()?;
        let (devices, list) =
            (distinct(count, devices, |it| context.device(it))?, names.text().ok_or(CL_INVALID_VALUE)?);
        let mut names = Vec::new();
        for name in list.split(';').map(str::trim).filter(|name| !name.is_empty()).map(String::from) {
            ensure(devices.iter().any(|it| it.kernels.contains(&name)), CL_INVALID_VALUE)?;
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
        ensure(!names.is_empty(), CL_INVALID_VALUE)?;
        Ok(Object::new(Program { context, devices, contents: Ok(names) }).give())
    })
}

pub extern "C" fn with_source(
    context: Handle,
    count: cl_uint,
    strings: In<In<c_char>>,
    lengths: In<usize>,
    code: Out<cl_int>,
) -> Handle {
    make(code, || {
        let context = context.get::<Context>()?;
        let strings = strings.list(count).filter(|all| !all.is_empty()).ok_or(CL_INVALID_VALUE)?;
        let piece = |(string, length): (In<c_char>, usize)| match length {
            0 => string.text(),
            _ => string.read(length).map(|bytes| String::from_utf8_lossy(bytemuck::cast_slice(&bytes)).into_owned()),
        };
        let lengths = lengths.read(strings.len()).unwrap_or(vec![0; strings.len()]);
        let source = strings.into_iter().zip(lengths).map(piece).collect::<Option<_>>().ok_or(CL_INVALID_VALUE)?;
        Ok(Object::new(Program { devices: context.devices.clone(), context, contents: Err(source) }).give())
    })
}

pub extern "C" fn with_binary(
    context: Handle,
    count: cl_uint,
    devices: In<Handle>,
    _: Address,
    _: Address,
    statuses: Out<cl_int>,
    code: Out<cl_int>,
) -> Handle {
    make(code, || {
        let context = context.get::<Context>()?;
        distinct(count, devices, |it| context.device(it))?;
        statuses.fill(&vec![CL_INVALID_BINARY; count as usize]);
        Err(CL_INVALID_BINARY)
    })
}

/// The specification forbids this for built-ins and PoCL demands it, so it is allowed and does nothing.
pub extern "C" fn build(
    handle: Handle,
    count: cl_uint,
    devices: In<Handle>,
    _: In<c_char>,
    listener: Option<extern "C" fn(Handle, Address)>,
    data: Address,
) -> cl_int {
    status(|| {
        let program = handle.get::<Program>()?;
        let devices = devices.list(count).filter(|_| listener.is_some() || data.is_null()).ok_or(CL_INVALID_VALUE)?;
        devices.into_iter().try_for_each(|device| program.device(device).map(drop))?;
        program.kernels().map_err(|_| CL_COMPILER_NOT_AVAILABLE)?;
        listener.iter().for_each(|listener| listener(handle, data));
        Ok(())
    })
}

pub extern "C" fn compile(program: Handle) -> cl_int {
    status(|| {
        Err(if program.get::<Program>()?.kernels().is_ok() { CL_INVALID_OPERATION } else { CL_COMPILER_NOT_AVAILABLE })
    })
}

pub extern "C" fn info(
    program: Handle,
    name: cl_program_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    // This query's value is the caller's list of places to fill, and no binary has a byte.
    let value = if name == CL_PROGRAM_BINARIES { Out::default() } else { value };
    answer((room, value, size), || {
        let program = program.get::<Program>()?;
        Ok(match name {
            CL_PROGRAM_REFERENCE_COUNT => program.references(),
            CL_PROGRAM_CONTEXT => program.context.answer(),
            CL_PROGRAM_NUM_DEVICES => one(program.devices.len() as cl_uint),
            CL_PROGRAM_DEVICES => handles(&program.devices),
            CL_PROGRAM_SOURCE => text(program.contents.as_ref().err().map_or("", String::as_str)),
            CL_PROGRAM_BINARY_SIZES | CL_PROGRAM_BINARIES => many(&vec![0_usize; program.devices.len()]),
            CL_PROGRAM_NUM_KERNELS => one(program.kernels()?.len()),
            CL_PROGRAM_KERNEL_NAMES => text(&program.kernels()?.join(";")),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn build_info(
    program: Handle,
    device: Handle,
    name: cl_program_build_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        let program = program.get::<Program>()?;
        let is_built = program.device(device).map(|_| program.kernels().is_ok())?;
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => one(if is_built { CL_BUILD_SUCCESS } else { CL_BUILD_NONE }),
            CL_PROGRAM_BUILD_OPTIONS => text(""),
            CL_PROGRAM_BUILD_LOG => text(if is_built { "" } else { NO_COMPILER }),
            CL_PROGRAM_BINARY_TYPE => {
                one(if is_built { CL_PROGRAM_BINARY_TYPE_EXECUTABLE } else { CL_PROGRAM_BINARY_TYPE_NONE })
            }
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}
