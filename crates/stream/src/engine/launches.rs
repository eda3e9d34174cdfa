//! Blocks as ordinary calls on a device. State and parameters stay there, and signals cross for each block.

use std::sync::Arc;

use loopcast_compiler::{Compiled, Error, Kernel, Passed};
use loopcast_runtime::{Job, LaunchRecord, Slice, Storage, Target, Until};

use super::{Failed, Placement, Role, Runner, Slot, device_error, pages_for};

pub struct Launches {
    kernel: Kernel,
    target: Target,
    /// By position.
    arrays: Vec<Array>,
    records: Vec<LaunchRecord>,
    error: Option<Error>,
    /// Whether the last block's outputs owe nothing to the one before.
    pub stands_alone: bool,
}

struct Array {
    role: Role,
    is_written: bool,
    copies: Vec<Arc<Storage>>,
}

fn all_of(storage: &Arc<Storage>) -> Slice {
    storage.slice(0..storage.bytes(), true)
}

impl Launches {
    /// # Safety
    /// As for [`Compiled::load`].
    pub unsafe fn new(compiled: &Compiled, target: &Target, slots: &[Slot]) -> Result<Self, Error> {
        let array = |(position, slot): (usize, &Slot)| {
            let copies = pages_for(slot)?.into_iter().map(Storage::new).collect();
            Ok(Array { role: slot.role, is_written: compiled.may_write(position), copies })
        };
        let arrays = slots.iter().enumerate().map(array).collect::<Result<_, Error>>()?;
        // SAFETY: passed on to the caller.
        let kernel = unsafe { compiled.load() }?;
        Ok(Self { kernel, target: target.clone(), arrays, records: Vec::new(), error: None, stands_alone: false })
    }

    /// Where an array's first copy is, without bringing it home.
    pub fn address_of(&self, position: usize) -> usize {
        all_of(&self.arrays[position].copies[0]).span.start
    }

    /// # Safety
    /// As for [`Runner::run`].
    unsafe fn call(&mut self, arguments: &[Passed]) -> Result<(), Error> {
        let (mut slices, mut signals) = (Vec::new(), Vec::new());
        for (array, span) in self.arrays.iter().zip(arguments).filter_map(|(array, it)| Some((array, it.array()?))) {
            for storage in array.copies.iter().filter(|storage| all_of(storage).span.start == span.start) {
                slices.push(storage.slice(0..span.len(), array.is_written));
                signals.extend(matches!(array.role, Role::Input | Role::Output).then_some(storage));
            }
        }
        let until = Until::Finished;
        let job = Job {
            target: &self.target,
            slices: &slices,
            other_arrays: &[],
            report_every_launch: false,
            until,
            standing: None,
        };
        // SAFETY: passed on to the caller. No other task has these slices.
        let returned = unsafe { self.kernel.call(arguments, job) };
        // A camera writes its next picture without asking.
        let fetched = signals.into_iter().try_for_each(|storage| all_of(storage).bring_home().map(drop));
        let returned = returned?;
        self.stands_alone = returned.overwrites_all;
        for launch in returned.launches {
            match self.records.iter_mut().find(|it| it.site == launch.site && it.device == launch.device) {
                Some(it) => (it.times, it.iterations) = (it.times + launch.times, it.iterations + launch.iterations),
                None => self.records.push(launch),
            }
        }
        fetched.map_err(device_error)
    }
}

impl Runner for Launches {
    fn array(&mut self, position: usize, copy: usize) -> *mut u8 {
        let all = all_of(&self.arrays[position].copies[copy]);
        let fetched = all.bring_home().unwrap_or_else(|loss| {
            self.error.get_or_insert(device_error(loss));
            all.discard()
        });
        fetched.cast()
    }

    unsafe fn run(&mut self, arguments: &[Passed]) -> Result<(), Failed> {
        if self.error.is_none() {
            // SAFETY: passed on to the caller.
            self.error = unsafe { self.call(arguments) }.err();
        }
        if self.error.is_some() { Err(Failed) } else { Ok(()) }
    }

    fn settle(&mut self, _: bool) -> Result<(), Error> {
        self.records.clear();
        self.error.take().filter(|error| !matches!(error, Error::Check(_))).map_or(Ok(()), Err)
    }

    fn finish(&mut self, placement: &mut Placement) -> Result<(), Error> {
        placement.launches.append(&mut self.records);
        for position in 0..self.arrays.len() {
            (0..self.arrays[position].copies.len()).for_each(|copy| _ = self.array(position, copy));
        }
        self.error.take().map_or(Ok(()), Err)
    }
}
