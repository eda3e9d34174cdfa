//! Command queues, and the commands that only order others.

use std::sync::Arc;

use opencl_sys::*;

use crate::boundary::{In, Out, Outcome, answer, ensure, make, one, status};
use crate::context::Context;
use crate::device::Device;
use crate::event::{Event, wait_list};
use crate::line::{Command, Line};
use crate::object::{Handle, Kind, Object, Shared};

pub struct Queue {
    pub context: Shared<Context>,
    pub device: Shared<Device>,
    pub target: loopcast::Device,
    pub properties: cl_command_queue_properties,
    pub line: Arc<Line>,
}

impl Kind for Queue {
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.line.close();
    }
}

/// The last three parameters of a `clEnqueue...`.
pub type Events = (cl_uint, In<Handle>, Out<Handle>);

impl Object<Queue> {
    /// Adds a command, and waits for it if it `blocks`.
    pub fn enqueue(
        self: &Arc<Self>,
        (command, blocks): (cl_command_type, cl_bool),
        (count, list, out): Events,
        work: impl FnOnce() -> Outcome + Send + 'static,
    ) -> Outcome {
        let after = wait_list(&self.context, count, list)?;
        let event = Event::new(&self.context, Some(self.clone()), command);
        self.line.push(Command { event: event.clone(), after, work: Box::new(work) });
        if blocks != CL_FALSE {
            event.wait().map_err(|_| event.status())?;
        }
        if !out.is_null() {
            out.set(event.give());
        }
        Ok(())
    }
}

pub extern "C" fn create(
    context: Handle,
    device: Handle,
    properties: cl_command_queue_properties,
    code: Out<cl_int>,
) -> Handle {
    make(code, || {
        let context = context.get::<Context>()?;
        let device = context.device(device)?;
        ensure(
            properties & !(CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
            CL_INVALID_VALUE,
        )?;
        ensure(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0, CL_INVALID_QUEUE_PROPERTIES)?;
        let target = device.open().map_err(|error| context.fail(CL_OUT_OF_RESOURCES, error))?;
        let line = Line::start().map_err(|_| CL_OUT_OF_HOST_MEMORY)?;
        Ok(Object::new(Queue { context, device, target, properties, line }).give())
    })
}

/// That of OpenCL 2.0, which programs call without asking for the version.
pub extern "C" fn create_with_properties(
    context: Handle,
    device: Handle,
    list: In<cl_queue_properties>,
    code: Out<cl_int>,
) -> Handle {
    let properties = match list.properties()[..] {
        [] | [0] => 0,
        [name, value, 0] if name == u64::from(CL_QUEUE_PROPERTIES) => value,
        _ => cl_command_queue_properties::MAX,
    };
    create(context, device, properties, code)
}

pub extern "C" fn info(
    queue: Handle,
    name: cl_command_queue_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        let queue = queue.get::<Queue>()?;
        Ok(match name {
            CL_QUEUE_CONTEXT => queue.context.answer(),
            CL_QUEUE_DEVICE => queue.device.answer(),
            CL_QUEUE_REFERENCE_COUNT => queue.references(),
            CL_QUEUE_PROPERTIES => one(queue.properties),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn flush(queue: Handle) -> cl_int {
    status(|| queue.get::<Queue>().map(|queue| queue.line.flush()))
}

pub extern "C" fn finish(queue: Handle) -> cl_int {
    status(|| queue.get::<Queue>()?.enqueue((CL_COMMAND_MARKER, CL_TRUE), Default::default(), || Ok(())))
}

/// A marker or a barrier. In a queue that keeps its order, they are the same.
pub extern "C" fn mark<const COMMAND: cl_command_type>(
    queue: Handle,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| queue.get::<Queue>()?.enqueue((COMMAND, CL_FALSE), (count, list, event), || Ok(())))
}

pub extern "C" fn old_marker(queue: Handle, event: Out<Handle>) -> cl_int {
    if event.is_null() { CL_INVALID_VALUE } else { mark::<CL_COMMAND_MARKER>(queue, 0, In::default(), event) }
}

pub extern "C" fn old_barrier(queue: Handle) -> cl_int {
    mark::<CL_COMMAND_BARRIER>(queue, 0, In::default(), Out::default())
}

pub extern "C" fn old_wait(queue: Handle, count: cl_uint, list: In<Handle>) -> cl_int {
    match mark::<CL_COMMAND_BARRIER>(queue, count, list, Out::default()) {
        CL_SUCCESS | CL_INVALID_EVENT_WAIT_LIST if count == 0 || list.is_null() => CL_INVALID_VALUE,
        CL_INVALID_EVENT_WAIT_LIST => CL_INVALID_EVENT,
        other => other,
    }
}
