//! Reaching a stream from other threads.

use std::ffi::c_int;

use loopcast::stream::{Change, Controls};

use crate::boundary::{Out, Result, Text, ensure_array, free, given, list, status};
use crate::buffers::with_type;
use crate::calls::RawArgument;

/// `loopcast_setting`.
#[repr(C)]
struct Setting {
    name: Text,
    number: RawArgument,
    ty: c_int,
    first: usize,
    count: usize,
    values: *const u8,
}

type Step<'a> = Box<dyn FnOnce(&mut Change) -> loopcast::Result<()> + 'a>;

impl Setting {
    /// # Safety
    /// Unless it is null, `values` must lead to `count` values.
    unsafe fn step(&self) -> Result<Step<'_>> {
        let name = self.name.get("name")?;
        if self.values.is_null() {
            let number = super::number(&self.number)?;
            return Ok(Box::new(move |change| change.set(name, number)));
        }
        with_type!(self.ty, |T| {
            // SAFETY: passed on to the caller.
            let values = unsafe { list("values", self.values.cast::<T>(), self.count) }?;
            Ok(Box::new(move |change: &mut Change| change.set_array(name, self.first, values)) as Step)
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_controls_set(controls: Option<&Controls>, name: Text, number: RawArgument) -> c_int {
    status(|| Ok(given("controls", controls)?.set(name.get("name")?, super::number(&number)?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_controls_set_array(
    controls: Option<&Controls>,
    name: Text,
    ty: c_int,
    first: usize,
    count: usize,
    values: *const u8,
) -> c_int {
    status(|| {
        ensure_array("values", values, count)?;
        let setting = Setting { name, number: RawArgument::default(), ty, first, count, values };
        // SAFETY: the header asks for that many values.
        Ok(given("controls", controls)?.change(unsafe { setting.step() }?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_controls_change(
    controls: Option<&Controls>,
    settings: *const Setting,
    count: usize,
) -> c_int {
    status(|| {
        // SAFETY: the header asks for that many settings, each with its values.
        let steps = unsafe { list("settings", settings, count)?.iter().map(|setting| setting.step()) };
        let steps = steps.collect::<Result<Vec<_>>>()?;
        Ok(given("controls", controls)?.change(|change| steps.into_iter().try_for_each(|step| step(change)))?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_controls_read(
    controls: Option<&Controls>,
    name: Text,
    ty: c_int,
    count: usize,
    values: *mut u8,
) -> c_int {
    status(|| {
        with_type!(ty, |T| {
            let values = values.cast::<T>();
            ensure_array("values", values, count)?;
            // SAFETY: the header asks for room for that many, and they are only written.
            let room = unsafe { std::slice::from_raw_parts_mut(values, count) };
            Ok(given("controls", controls)?.read(name.get("name")?, room)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_controls_stop(controls: Option<&Controls>) {
    controls.into_iter().for_each(Controls::stop);
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_controls_progress(controls: Option<&Controls>, blocks: Out<u64>, missed: Out<u64>) -> c_int {
    status(|| {
        let controls = given("controls", controls)?;
        for (wanted, count) in [(blocks, controls.blocks()), (missed, controls.missed())] {
            wanted.into_iter().for_each(|wanted| _ = wanted.write(count));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_controls_free(controls: Option<Box<Controls>>) {
    free(controls);
}
