//! A card's contexts, and the objects that live in them.

use std::sync::Arc;

use super::api::{Api, made};
use crate::Fault;
use crate::checks::Health;
use crate::library::{Failure, Handle};

const STREAM_NON_BLOCKING: u32 = 1;
const CTX_MAP_HOST: u32 = 8;

pub struct Context {
    pub api: &'static Api,
    pub health: Health,
    handle: Handle,
    is_primary: bool,
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.is_primary {
            // SAFETY: its objects keep it alive, so they are gone, and it is no thread's context.
            let _ = unsafe { self.api.cuCtxDestroy_v2(self.handle) };
        }
    }
}

impl Context {
    /// The context that the CUDA runtime and its libraries use too. It is never released, since making it is slow.
    pub fn retain(api: &'static Api, device: i32) -> Result<Arc<Self>, Fault> {
        // SAFETY: it stores one handle.
        let handle = made(Handle::NONE, |context| unsafe { api.cuDevicePrimaryCtxRetain(context, device) });
        let handle = handle.map_err(|failure| api.fault(failure))?;
        Ok(Arc::new(Self { api, health: Health::default(), handle, is_primary: true }))
    }

    /// A context that nothing else uses.
    pub fn create(api: &'static Api, device: i32) -> Result<Arc<Self>, Fault> {
        // SAFETY: each call stores one handle. A new context is the thread's, until it is popped.
        let handle = unsafe {
            made(Handle::NONE, |context| api.cuCtxCreate_v2(context, CTX_MAP_HOST, device))
                .and_then(|_| made(Handle::NONE, |context| api.cuCtxPopCurrent_v2(context)))
        };
        let handle = handle.map_err(|failure| api.fault(failure))?;
        Ok(Arc::new(Self { api, health: Health::default(), handle, is_primary: false }))
    }

    /// Makes calls with this as the thread's context, and then puts back the one that it had.
    pub fn inside<T>(&self, calls: impl FnOnce(&Api) -> Result<T, Failure>) -> Result<T, Failure> {
        // SAFETY: the context is retained.
        unsafe { self.api.cuCtxPushCurrent_v2(self.handle) }?;
        let result = calls(self.api);
        // SAFETY: it stores one handle.
        let _ = made(Handle::NONE, |context| unsafe { self.api.cuCtxPopCurrent_v2(context) });
        result
    }

    /// Makes calls that change nothing if they are turned down.
    pub fn request<T>(&self, calls: impl FnOnce(&Api) -> Result<T, Failure>) -> Result<T, Fault> {
        self.health.check()?;
        self.inside(calls).map_err(|failure| self.health.note(self.api.fault(failure)))
    }

    /// Makes calls whose failure leaves work in an unknown state.
    pub fn carry_on<T>(&self, calls: impl FnOnce(&Api) -> Result<T, Failure>) -> Result<T, Fault> {
        self.health.check()?;
        self.inside(calls).map_err(|failure| self.health.note(Fault::Lost(self.api.explain(failure))))
    }

    /// # Safety
    /// `make` must give a new object, and `release` be the function for its type.
    pub unsafe fn own(
        self: &Arc<Self>,
        make: impl FnOnce(&Api, *mut Handle) -> Result<(), Failure>,
        release: Release,
    ) -> Result<Owned, Fault> {
        let handle = self.request(|api| made(Handle::NONE, |handle| make(api, handle)))?;
        Ok(Owned { handle, context: self.clone(), release })
    }

    /// A stream that does not wait for the default stream, which belongs to the user's own CUDA code.
    pub fn stream(self: &Arc<Self>) -> Result<Owned, Fault> {
        // SAFETY: the functions are a pair.
        unsafe { self.own(|api, stream| api.cuStreamCreate(stream, STREAM_NON_BLOCKING), Api::cuStreamDestroy_v2) }
    }

    pub fn event(self: &Arc<Self>, flags: u32) -> Result<Owned, Fault> {
        // SAFETY: the functions are a pair.
        unsafe { self.own(|api, event| api.cuEventCreate(event, flags), Api::cuEventDestroy_v2) }
    }
}

type Release = unsafe fn(&Api, Handle) -> Result<(), Failure>;

/// An object that is released when this is dropped.
pub struct Owned {
    pub handle: Handle,
    pub context: Arc<Context>,
    release: Release,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: by the rule of `Context::own`.
        let _ = self.context.inside(|api| unsafe { (self.release)(api, self.handle) });
    }
}
