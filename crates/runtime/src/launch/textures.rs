//! Handing a buffer to a caller's own GL context.

use super::pieces::Window;
use super::placing::Locked;
use crate::machine::{Choice, Target};
use crate::memory::Slice;

impl Target {
    /// Makes a whole buffer current on a GLES device, and gives the GL name and the height of each of its textures.
    pub fn textures(&self, whole: &Slice) -> Result<Vec<(u32, u32)>, String> {
        let device = match &self.choice {
            Choice::Named(device) if device.draws() => device,
            _ => return Err(format!("`{}` has no textures; use `gles`", self.name())),
        };
        if whole.span.is_empty() {
            return Ok(Vec::new());
        }
        let mut locked = Locked::new(device, std::slice::from_ref(&whole.storage.residence), true);
        let mut find = || {
            let held = locked.place(&[Window { home: 0, span: whole.span.clone() }], false)?.remove(0);
            locked.supply(&held, &whole.span.clone().into())?;
            device.ask_canvas(|canvas| canvas.textures(&*held.allocation.memory))
        };
        find().map_err(|fault| format!("the buffer cannot be put on {}: {fault}", device.id))
    }

    /// Makes a whole buffer current on a device, and has that copy it to a GL buffer object.
    pub fn copy_to_gl(&self, whole: &Slice, name: u32) -> Result<(), String> {
        let Choice::Named(device) = &self.choice else {
            return Err(format!("`{}` cannot reach GL's buffers; use `cuda`", self.name()));
        };
        if whole.span.is_empty() {
            return Ok(());
        }
        let mut locked = Locked::new(device, std::slice::from_ref(&whole.storage.residence), true);
        let mut copy = || {
            let held = locked.place(&[Window { home: 0, span: whole.span.clone() }], false)?.remove(0);
            locked.supply(&held, &whole.span.clone().into())?;
            let mirror = locked.mirror(&held);
            mirror.admit(0, false)?;
            device.copy_to_gl(
                (mirror.memory(), mirror.offset_of(whole.span.start) as u64),
                name,
                whole.span.len() as u64,
            )
        };
        copy().map_err(|fault| format!("{} cannot copy the buffer to GL: {fault}", device.id))
    }
}
