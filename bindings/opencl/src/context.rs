//! Contexts, and the messages that go to their callbacks.

use std::ffi::{CString, c_char, c_void};
use std::io::Write;

use opencl_sys::*;

use crate::boundary::{Address, In, Out, Outcome, answer, ensure, make, many, one};
use crate::device::{self, Device};
use crate::object::{Handle, Kind, Object, Shared, handles};
use crate::platform::Platform;

type Listener = Option<extern "C" fn(*const c_char, *const c_void, usize, Address)>;

pub struct Context {
    pub devices: Vec<Shared<Device>>,
    properties: Vec<cl_context_properties>,
    listener: (Listener, Address),
}

impl Kind for Context {
    const INVALID: cl_int = CL_INVALID_CONTEXT;
}

pub fn say(message: &str) {
    let _ = std::io::stderr().write_all(format!("loopcast: {message}\n").as_bytes());
}

impl Context {
    /// Tells what a status cannot: to the callback, or else on the standard error.
    pub fn tell(&self, message: impl ToString) {
        match (self.listener, CString::new(message.to_string())) {
            ((Some(listener), data), Ok(text)) => listener(text.as_ptr(), std::ptr::null(), 0, data),
            _ => say(&message.to_string()),
        }
    }

    /// Tells the cause of a failure, and gives its status.
    pub fn fail(&self, status: cl_int, cause: impl ToString) -> cl_int {
        self.tell(cause);
        status
    }

    /// One of its devices.
    pub fn device(&self, device: Handle) -> Outcome<Shared<Device>> {
        self.devices.iter().find(|it| it.handle() == device).cloned().ok_or(CL_INVALID_DEVICE)
    }
}

fn new(
    properties: In<cl_context_properties>,
    listener: (Listener, Address),
    devices: impl FnOnce() -> Outcome<Vec<Shared<Device>>>,
) -> Outcome<Handle> {
    let properties = properties.properties();
    let (pairs, _) = properties.as_chunks();
    for (place, &[name, value]) in pairs.iter().enumerate() {
        ensure(pairs[..place].iter().all(|other| other[0] != name), CL_INVALID_PROPERTY)?;
        match name {
            CL_CONTEXT_PLATFORM => Handle::from_bits(value as usize).get::<Platform>().map(drop)?,
            _ => ensure(name == CL_CONTEXT_INTEROP_USER_SYNC, CL_INVALID_PROPERTY)?,
        }
    }
    ensure(listener.0.is_some() || listener.1.is_null(), CL_INVALID_VALUE)?;
    Ok(Object::new(Context { devices: devices()?, properties, listener }).give())
}

/// The devices of a list that may not be empty, each once.
pub fn distinct(
    count: cl_uint,
    list: In<Handle>,
    find: impl Fn(Handle) -> Outcome<Shared<Device>>,
) -> Outcome<Vec<Shared<Device>>> {
    let list = list.list(count).filter(|list| !list.is_empty()).ok_or(CL_INVALID_VALUE)?;
    list.iter().enumerate().filter(|(place, it)| !list[..*place].contains(it)).map(|(_, it)| find(*it)).collect()
}

pub extern "C" fn create(
    properties: In<cl_context_properties>,
    count: cl_uint,
    devices: In<Handle>,
    listener: Listener,
    data: Address,
    code: Out<cl_int>,
) -> Handle {
    make(code, || new(properties, (listener, data), || distinct(count, devices, Handle::get)))
}

pub extern "C" fn create_from_type(
    properties: In<cl_context_properties>,
    types: cl_device_type,
    listener: Listener,
    data: Address,
    code: Out<cl_int>,
) -> Handle {
    make(code, || new(properties, (listener, data), || device::of_type(types).map(Vec::from)))
}

pub extern "C" fn info(
    context: Handle,
    name: cl_context_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        let context = context.get::<Context>()?;
        Ok(match name {
            CL_CONTEXT_REFERENCE_COUNT => context.references(),
            CL_CONTEXT_NUM_DEVICES => one(context.devices.len() as cl_uint),
            CL_CONTEXT_DEVICES => handles(&context.devices),
            CL_CONTEXT_PROPERTIES => many(&context.properties),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn image_formats(
    context: Handle,
    _: cl_mem_flags,
    _: cl_mem_object_type,
    _: cl_uint,
    _: Address,
    count: Out<cl_uint>,
) -> cl_int {
    crate::boundary::status(|| context.get::<Context>().map(|_| count.set(0)))
}
