//! Events: their states, times and callbacks.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::Instant;

use opencl_sys::*;

use crate::boundary::{Address, In, Out, Outcome, answer, ensure, make, one, status};
use crate::context::Context;
use crate::lock;
use crate::object::{Handle, Kind, Object, Shared};
use crate::queue::Queue;

type Callback = extern "C" fn(Handle, cl_int, Address);

pub struct Event {
    pub context: Shared<Context>,
    /// A user's event has none.
    queue: Option<Shared<Queue>>,
    command: cl_command_type,
    state: Mutex<State>,
    news: Condvar,
}

struct State {
    /// It only falls: from `CL_QUEUED` to `CL_COMPLETE`, or to an error.
    status: cl_int,
    /// By status, when it was reached, in nanoseconds.
    times: [u64; 4],
    /// Each with the status that it waits for.
    callbacks: Vec<(cl_int, Callback, Address)>,
    has_sleeper: bool,
}

impl Kind for Event {
    const INVALID: cl_int = CL_INVALID_EVENT;
}

fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64 + 1
}

impl Event {
    pub fn new(context: &Shared<Context>, queue: Option<Shared<Queue>>, command: cl_command_type) -> Shared<Self> {
        let status = if queue.is_some() { CL_QUEUED } else { CL_SUBMITTED };
        let state = Mutex::new(State { status, times: [now(); 4], callbacks: Vec::new(), has_sleeper: false });
        Object::new(Self { context: context.clone(), queue, command, state, news: Condvar::new() })
    }

    pub fn status(&self) -> cl_int {
        lock(&self.state).status
    }

    pub fn is_over(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    /// Waits until it is over, and says whether it succeeded.
    pub fn wait(&self) -> Outcome {
        self.queue.iter().for_each(|queue| queue.line.hurry(|| self.is_over()));
        let must_sleep = |state: &mut State| {
            state.has_sleeper |= state.status > CL_COMPLETE;
            state.status > CL_COMPLETE
        };
        let status = self.news.wait_while(lock(&self.state), must_sleep).unwrap_or_else(PoisonError::into_inner).status;
        ensure(status == CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    }
}

/// Waits for all, even after one has failed.
pub fn wait_for(events: &[Shared<Event>]) -> Outcome {
    events.iter().map(|event| event.wait()).fold(Ok(()), Result::and)
}

impl Object<Event> {
    /// Moves on to a status, and says whether it was not over before.
    pub fn advance(&self, status: cl_int) -> bool {
        let mut state = lock(&self.state);
        if state.status <= CL_COMPLETE {
            return false;
        }
        let passed = status.max(CL_COMPLETE) as usize..state.status as usize;
        state.times[passed].fill(now());
        state.status = status;
        if state.has_sleeper {
            self.news.notify_all();
        }
        drop(state);
        self.call_back();
        true
    }

    fn call_back(&self) {
        let mut state = lock(&self.state);
        let status = state.status;
        let due: Vec<_> = state.callbacks.extract_if(.., |it| it.0 >= status).collect();
        drop(state);
        for (wanted, callback, data) in due {
            callback(self.handle(), if status < CL_COMPLETE { status } else { wanted }, data);
        }
    }
}

/// The events that a command of some context is to follow.
pub fn wait_list(context: &Shared<Context>, count: cl_uint, list: In<Handle>) -> Outcome<Vec<Shared<Event>>> {
    let find = |handle: Handle| {
        let event = handle.get::<Event>().map_err(|_| CL_INVALID_EVENT_WAIT_LIST)?;
        ensure(event.context == *context, CL_INVALID_CONTEXT).map(|()| event)
    };
    list.list(count).ok_or(CL_INVALID_EVENT_WAIT_LIST)?.into_iter().map(find).collect()
}

pub extern "C" fn wait(count: cl_uint, list: In<Handle>) -> cl_int {
    status(|| {
        let list = list.list(count).filter(|list| !list.is_empty()).ok_or(CL_INVALID_VALUE)?;
        let events = list.into_iter().map(Handle::get::<Event>).collect::<Outcome<Vec<_>>>()?;
        ensure(events.iter().all(|it| it.context == events[0].context), CL_INVALID_CONTEXT)?;
        wait_for(&events)
    })
}

pub extern "C" fn create(context: Handle, code: Out<cl_int>) -> Handle {
    make(code, || Ok(Event::new(&context.get()?, None, CL_COMMAND_USER).give()))
}

pub extern "C" fn set_status(event: Handle, new: cl_int) -> cl_int {
    status(|| {
        let event = event.get::<Event>()?;
        ensure(event.queue.is_none(), CL_INVALID_EVENT)?;
        ensure(new <= CL_COMPLETE, CL_INVALID_VALUE)?;
        ensure(event.advance(new), CL_INVALID_OPERATION)
    })
}

pub extern "C" fn set_callback(event: Handle, wanted: cl_int, callback: Option<Callback>, data: Address) -> cl_int {
    status(|| {
        let event = event.get::<Event>()?;
        let callback = callback.filter(|_| (CL_COMPLETE..=CL_SUBMITTED).contains(&wanted)).ok_or(CL_INVALID_VALUE)?;
        lock(&event.state).callbacks.push((wanted, callback, data));
        event.call_back();
        Ok(())
    })
}

pub extern "C" fn info(event: Handle, name: cl_event_info, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    answer((room, value, size), || {
        let event = event.get::<Event>()?;
        Ok(match name {
            CL_EVENT_COMMAND_QUEUE => event.queue.as_ref().map_or(one(0_usize), |queue| queue.answer()),
            CL_EVENT_CONTEXT => event.context.answer(),
            CL_EVENT_COMMAND_TYPE => one(event.command),
            CL_EVENT_COMMAND_EXECUTION_STATUS => one(event.status()),
            CL_EVENT_REFERENCE_COUNT => event.references(),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn profile(
    event: Handle,
    name: cl_profiling_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        let event = event.get::<Event>()?;
        let is_timed = event.queue.as_ref().is_some_and(|queue| queue.properties & CL_QUEUE_PROFILING_ENABLE != 0);
        ensure(is_timed && event.status() == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE)?;
        ensure((CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END).contains(&name), CL_INVALID_VALUE)?;
        Ok(one(lock(&event.state).times[(CL_PROFILING_COMMAND_END - name) as usize]))
    })
}
