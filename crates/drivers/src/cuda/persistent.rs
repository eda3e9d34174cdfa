//! A kernel that stays on a card, and watches mapped host memory.

use std::sync::Arc;

use loopcast_codegen::gpu::persistent::{KERNEL, Program};
use loopcast_ir::MathMode;

use super::CAN_MAP_HOST_MEMORY;
use super::api::made;
use super::context::Context;
use super::device::Device;
use super::memory::Allocation;
use super::module::{Function, Module};
use super::queue::Queue;
use crate::library::Handle;
use crate::{Argument, Driver, Fault, Persistence, Resident, Signal};

const KERNEL_EXEC_TIMEOUT: i32 = 17;

struct Started {
    end: Box<dyn Signal>,
    _function: Function,
    _memories: [Allocation; 2],
    shared: Handle,
}

impl Device {
    pub fn can_persist(&self) -> Result<(), String> {
        // SAFETY: it stores one number.
        let ask = |name| made(0, |value| unsafe { self.api.cuDeviceGetAttribute(value, name, self.device) });
        let has = |name| ask(name).map(|value| value != 0).map_err(|failure| self.api.explain(failure));
        match (has(CAN_MAP_HOST_MEMORY)?, has(KERNEL_EXEC_TIMEOUT)?) {
            (false, _) => Err("it cannot map the host's memory".into()),
            (_, true) => Err("it drives a display, whose watchdog would end the kernel".into()),
            _ => Ok(()),
        }
    }
}

impl Persistence for Device {
    fn prepare(&self, source: &str, math: MathMode) -> Result<Vec<u8>, Fault> {
        self.compile(source, math)
    }

    unsafe fn start(&self, program: &Program, code: &[u8], shared_bytes: usize) -> Result<Box<dyn Resident>, Fault> {
        let context = Context::create(self.api, self.device)?;
        let function = Module::load(&Arc::new(Queue::new(&context)?), code)?.function(KERNEL)?;
        let own = Allocation::new(&context, program.device_bytes.max(1) as usize)?;
        let (mapped, shared) = Allocation::on_host(&context, shared_bytes)?;
        let arguments = [Argument::Memory(&own), Argument::Memory(&mapped)];
        // SAFETY: by the caller's promise, and the memory outlives the kernel.
        let end = unsafe { function.launch(0, [1; 3], [program.items, 1, 1], &arguments) }?;
        Ok(Box::new(Started { end, _function: function, _memories: [own, mapped], shared }))
    }
}

impl Resident for Started {
    fn shared(&self) -> *mut u8 {
        self.shared.pointer()
    }

    fn end(&self) -> &dyn Signal {
        &*self.end
    }
}
