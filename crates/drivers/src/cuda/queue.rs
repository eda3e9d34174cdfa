//! The streams of kernels, and their signals.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::api::{Api, NOT_READY, made};
use super::context::{Context, Owned};
use crate::library::{Failure, Handle};
use crate::{Fault, LANES, Signal};

const EVENT_BLOCKING_SYNC: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;

pub struct Queue {
    pub stream: Owned,
    /// The streams after the first, which are made when they are wanted.
    lanes: [OnceLock<Owned>; LANES - 1],
    /// The event from which times are counted, once they are.
    epoch: OnceLock<Arc<Owned>>,
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Self, Fault> {
        Ok(Self { stream: context.stream()?, lanes: Default::default(), epoch: OnceLock::new() })
    }

    pub fn start_timing(&self) -> Result<(), Fault> {
        let epoch = self.stream.context.event(0)?;
        // SAFETY: both are alive.
        self.stream.context.request(|api| unsafe { api.cuEventRecord(epoch.handle, self.stream.handle) })?;
        self.epoch.get_or_init(|| Arc::new(epoch));
        Ok(())
    }

    fn lane(&self, lane: usize) -> Result<&Owned, Fault> {
        let Some(place) = lane.checked_sub(1).map(|later| &self.lanes[later]) else { return Ok(&self.stream) };
        place.get().map_or_else(|| self.stream.context.stream().map(|stream| place.get_or_init(|| stream)), Ok)
    }

    /// Puts in a command by a call that is given the stream.
    pub fn enqueue(
        &self,
        lane: usize,
        command: impl FnOnce(&Api, Handle) -> Result<(), Failure>,
    ) -> Result<Box<dyn Signal>, Fault> {
        let (context, stream) = (&self.stream.context, self.lane(lane)?.handle);
        let timing = match self.epoch.get() {
            Some(epoch) => Some(Timing { epoch: epoch.clone(), start: context.event(0)? }),
            None => None,
        };
        let end = context.event(EVENT_BLOCKING_SYNC | if timing.is_some() { 0 } else { EVENT_DISABLE_TIMING })?;
        context.request(|api| {
            // SAFETY: both are alive.
            timing.iter().try_for_each(|timing| unsafe { api.cuEventRecord(timing.start.handle, stream) })?;
            command(api, stream)
        })?;
        // SAFETY: both are alive.
        context.carry_on(|api| unsafe { api.cuEventRecord(end.handle, stream) })?;
        Ok(Box::new(Ending { end, timing }))
    }

    pub fn finish(&self) -> Result<(), Fault> {
        let mut streams = std::iter::once(&self.stream).chain(self.lanes.iter().filter_map(OnceLock::get));
        // SAFETY: the streams are alive.
        streams.try_for_each(|stream| stream.context.carry_on(|api| unsafe { api.cuStreamSynchronize(stream.handle) }))
    }
}

struct Timing {
    epoch: Arc<Owned>,
    start: Owned,
}

struct Ending {
    end: Owned,
    timing: Option<Timing>,
}

impl Signal for Ending {
    fn has_ended(&self) -> Result<bool, Fault> {
        // SAFETY: the event is alive.
        self.end.context.carry_on(|api| match unsafe { api.cuEventQuery(self.end.handle) } {
            Err(Failure { status: NOT_READY, .. }) => Ok(false),
            answer => answer.map(|()| true),
        })
    }

    fn wait(&self) -> Result<(), Fault> {
        // SAFETY: the event is alive.
        self.end.context.carry_on(|api| unsafe { api.cuEventSynchronize(self.end.handle) })
    }

    fn times(&self) -> Option<(Duration, Duration)> {
        let Timing { epoch, start } = self.timing.as_ref()?;
        let between = |first: &Owned, last: &Owned| {
            // SAFETY: the events are alive.
            let ask = |api: &Api| made(0.0, |time| unsafe { api.cuEventElapsedTime(time, first.handle, last.handle) });
            Duration::try_from_secs_f64(f64::from(self.end.context.inside(ask).ok()?) / 1e3).ok()
        };
        // A `float` since the epoch is too coarse to give the length of a short kernel.
        let began = between(epoch, start)?;
        Some((began, began + between(start, &self.end)?))
    }
}
