//! Loaded code, and starting its kernels.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use super::api::{Api, made};
use super::context::Owned;
use super::memory::Allocation;
use super::queue::Queue;
use crate::checks::own;
use crate::library::Handle;
use crate::{Argument, Fault, Kernel, Resources, Signal};

pub struct Module {
    object: Owned,
    queue: Arc<Queue>,
}

impl Module {
    /// From a cubin or PTX.
    pub fn load(queue: &Arc<Queue>, code: &[u8]) -> Result<Arc<Self>, Fault> {
        let (image, context) = ([code, &[0]].concat(), &queue.stream.context);
        // SAFETY: the functions are a pair. PTX ends at the zero, and a cubin says how long it is.
        let object =
            unsafe { context.own(|api, module| api.cuModuleLoadData(module, image.as_ptr()), Api::cuModuleUnload) }?;
        Ok(Arc::new(Self { object, queue: queue.clone() }))
    }

    pub fn function(self: &Arc<Self>, name: &str) -> Result<Function, Fault> {
        let name = CString::new(name).map_err(|error| Fault::Refused(error.to_string()))?;
        let handle = self.object.context.request(|api| {
            // SAFETY: the module is alive.
            made(Handle::NONE, |found| unsafe { api.cuModuleGetFunction(found, self.object.handle, name.as_ptr()) })
        })?;
        Ok(Function { handle, module: self.clone() })
    }
}

impl Drop for Module {
    /// Its kernels may still be in the queue.
    fn drop(&mut self) {
        let _ = self.queue.finish();
    }
}

pub struct Function {
    handle: Handle,
    module: Arc<Module>,
}

impl Kernel for Function {
    fn resources(&self) -> Result<Resources, Fault> {
        // The numbers of `CUfunction_attribute`.
        let [local_bytes, private_bytes, registers] = [1, 3, 4].map(|attribute| {
            // SAFETY: the function's module is alive.
            let ask = |api: &Api| made(0, |value| unsafe { api.cuFuncGetAttribute(value, attribute, self.handle) });
            self.module.object.context.request(ask).map(|value| value as u64)
        });
        Ok(Resources { registers: Some(registers?), local_bytes: local_bytes?, private_bytes: private_bytes? })
    }
}

impl Function {
    /// # Safety
    /// The arguments must match the kernel, which must stay within them.
    pub unsafe fn launch(
        &self,
        lane: usize,
        [groups_x, groups_y, groups_z]: [u32; 3],
        [items_x, items_y, items_z]: [u32; 3],
        arguments: &[Argument],
    ) -> Result<Box<dyn Signal>, Fault> {
        let values = arguments.iter().map(|argument| match *argument {
            Argument::Memory(memory) => own(memory).map(|allocation: &Allocation| allocation.address),
            Argument::Word(word) => Ok(word.into()),
            Argument::Long(long) => Ok(long),
        });
        // Cards and their hosts are little-endian, so a word is at the start of its slot.
        let mut values = values.collect::<Result<Vec<u64>, _>>()?;
        let mut places: Vec<*mut c_void> = values.iter_mut().map(|value| std::ptr::from_mut(value).cast()).collect();
        let (function, places) = (self.handle, places.as_mut_ptr());
        // SAFETY: the values are copied during the call, and the caller answers for the kernel.
        self.module.queue.enqueue(lane, |api, stream| unsafe {
            let extra = null_mut();
            api.cuLaunchKernel(
                function, groups_x, groups_y, groups_z, items_x, items_y, items_z, 0, stream, places, extra,
            )
        })
    }
}
