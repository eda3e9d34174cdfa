//! A compiled function, called in this process.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use loopcast_fixed::Contract;
use loopcast_ir::MathMode;
use loopcast_runtime::{Blame, Entry, Job, LaunchRecord, Module, Performed, Progress, Tail};

use crate::generate::InternalError;
use crate::{Entries, Error};

/// A loaded function. It shares no variables with others.
pub struct Kernel {
    pub(crate) module: Module,
    pub(crate) entries: Entries,
    pub(crate) is_whole: bool,
    /// If it is the definition of a fixed kernel, that and the maths mode.
    pub(crate) fixed: Option<(Arc<Contract>, MathMode)>,
}

/// A loaded function that keeps nothing of a call.
pub struct SharedKernel {
    pub(crate) module: Module,
    pub(crate) entry: Entry,
}

/// The value of one parameter.
pub enum Passed {
    /// A number of the parameter's type, in the first bytes.
    Number([u8; 8]),
    /// The addresses of an array, or of a table of pointers to rows.
    Array(Range<usize>),
}

impl Passed {
    /// The addresses, if it is an array.
    pub fn array(&self) -> Option<Range<usize>> {
        if let Self::Array(span) = self { Some(span.clone()) } else { None }
    }
}

/// The slots that an entry reads: the arguments, the size of each array, and a place for the result.
pub fn frame_of(arguments: &[Passed]) -> impl Iterator<Item = u64> {
    let value = |argument: &Passed| match argument {
        Passed::Number(bytes) => u64::from_ne_bytes(*bytes),
        Passed::Array(span) => span.start as u64,
    };
    arguments
        .iter()
        .map(value)
        .chain(arguments.iter().filter_map(Passed::array).map(|span| span.len() as u64))
        .chain([0])
}

/// What a call gave.
pub struct Returned {
    /// The result, in the first bytes.
    pub result: [u8; 8],
    /// How long it took.
    pub time: Duration,
    /// The loops that were launched.
    pub launches: Vec<LaunchRecord>,
    /// What may still be running.
    pub tail: Option<Tail>,
    /// Whether nothing that its arrays had before, in those that it writes, can have mattered.
    pub overwrites_all: bool,
}

impl SharedKernel {
    /// Calls the function on a [`frame_of`] its arguments.
    ///
    /// # Safety
    /// The frame must match the parameters, none of which is a table of pointers, and its arrays must be the call's to use.
    pub unsafe fn call(&self, frame: &mut [u64]) -> Result<(), Error> {
        // SAFETY: passed on to the caller. The module is private, and a whole function never declines.
        unsafe { self.module.call_shared(self.entry, frame.as_mut_ptr().cast()) }.map_err(Error::Check)
    }

    /// Another function that its module exports.
    pub fn entry(&self, symbol: &str) -> Option<Entry> {
        self.module.entry(symbol).ok()
    }
}

impl Kernel {
    /// Calls the function.
    ///
    /// # Safety
    /// The arguments must match the parameters, their arrays must be the job's, and whatever part of the function has no
    /// checks must be sound.
    pub unsafe fn call(&self, arguments: &[Passed], job: Job) -> Result<Returned, Error> {
        let mut frame: Vec<_> = frame_of(arguments).collect();
        let is_alone = !job.target.is_among_ranks();
        let entry = if is_alone { self.entries.for_device(job.target.name()) } else { &self.entries.plain };
        let start = Instant::now();
        let slots = self.fixed.as_ref().filter(|_| is_alone).map(|(contract, math)| ((contract, *math), frame.clone()));
        // SAFETY: the frame has the layout that the entry reads, and the caller vouches for the rest.
        let mut perform = || unsafe { self.module.perform(entry, frame.as_mut_ptr().cast(), self.is_whole, job) };
        let performed = match slots {
            Some((fixed, slots)) => job.perform_fixed(fixed, &slots, perform)?,
            None => perform()?,
        };
        let (time, Performed { outcome, blame, tail, overwrites_all }) = (start.elapsed(), performed);
        let blamed = match blame {
            Blame::Function => Error::Check,
            Blame::Device => Error::Device,
            Blame::Argument => Error::Spoilt,
        };
        if outcome.result.map_err(blamed)? == 0 {
            return Err(InternalError { stage: "the call".into(), message: "the function declined it".into() }.into());
        }
        Ok(Returned {
            result: frame[frame.len() - 1].to_ne_bytes(),
            time,
            launches: outcome.launches,
            tail,
            overwrites_all,
        })
    }

    /// How far a call on another thread has come.
    pub fn progress(&self) -> Progress {
        self.module.progress()
    }
}
