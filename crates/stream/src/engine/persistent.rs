//! Blocks in a kernel that stays on its device.

use loopcast_compiler::{Compiled, Error, Passed, frame_of};
use loopcast_runtime::Target;
use loopcast_runtime::blocks::{Persistent, Trouble};

use super::{Failed, PAGE_BYTES, Placement, Role, Runner, Slot, device_error};

pub struct Stay(Persistent);

impl Stay {
    /// The error is a reason to launch kernels for each block instead.
    ///
    /// # Safety
    /// The slots must match the parameters.
    pub unsafe fn new(compiled: &Compiled, target: &Target, slots: &[Slot]) -> Result<Self, String> {
        let parcel = compiled.parcel().ok_or("a part of the function is left to the C compiler")?;
        let as_used = |(position, slot): (usize, &Slot)| match slot.role {
            Role::Parameter if compiled.may_write(position) => Slot { role: Role::State, ..*slot },
            _ => *slot,
        };
        let slots: Vec<_> = slots.iter().enumerate().map(as_used).collect();
        // SAFETY: by the caller's promise, and what may be written is state.
        unsafe { Persistent::start(target, parcel, &slots, PAGE_BYTES) }.map(Self)
    }

    fn health(&mut self) -> Result<(), Error> {
        self.0.trouble().map_or(Ok(()), |trouble| match trouble {
            Trouble::Check(failure) => Err(Error::Check(failure)),
            Trouble::Device(message) => Err(device_error(message)),
        })
    }
}

impl Runner for Stay {
    fn array(&mut self, position: usize, copy: usize) -> *mut u8 {
        self.0.array(position, copy)
    }

    unsafe fn run(&mut self, arguments: &[Passed]) -> Result<(), Failed> {
        // SAFETY: passed on to the caller.
        if unsafe { self.0.run(frame_of(arguments)) } { Ok(()) } else { Err(Failed) }
    }

    fn settle(&mut self, _: bool) -> Result<(), Error> {
        self.0.forget();
        self.health()
    }

    fn finish(&mut self, placement: &mut Placement) -> Result<(), Error> {
        placement.launches = self.0.stop();
        self.health()
    }
}
