//! The commands of one queue, which run in order.
//!
//! Waking a thread takes longer than a small kernel. So whoever waits for a command runs it, and the queue's own thread only takes
//! those that are flushed, or that it finds when it next looks.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{io, thread};

use opencl_sys::{CL_COMPLETE, CL_RUNNING};

use crate::boundary::{Outcome, contained};
use crate::event::{Event, wait_for};
use crate::lock;
use crate::object::Shared;

const TICK: Duration = Duration::from_millis(1);
/// After so many with no new command, the thread sleeps until it is woken.
const IDLE_TICKS: u32 = 200;
/// Users' kernels may keep large arrays on the stack.
const STACK_BYTES: usize = 16 << 20;

pub struct Command {
    pub event: Shared<Event>,
    pub after: Vec<Shared<Event>>,
    pub work: Box<dyn FnOnce() -> Outcome + Send>,
}

#[derive(Default)]
pub struct Line {
    state: Mutex<State>,
    news: Condvar,
}

#[derive(Default)]
struct State {
    commands: VecDeque<Command>,
    is_running: bool,
    idle_ticks: u32,
    is_closed: bool,
}

impl Line {
    pub fn start() -> io::Result<Arc<Self>> {
        let line = Arc::new(Self::default());
        let own = line.clone();
        thread::Builder::new().name("loopcast opencl".into()).stack_size(STACK_BYTES).spawn(move || own.serve())?;
        Ok(line)
    }

    pub fn push(&self, command: Command) {
        let mut state = lock(&self.state);
        state.commands.push_back(command);
        if std::mem::take(&mut state.idle_ticks) >= IDLE_TICKS {
            self.news.notify_one();
        }
    }

    pub fn flush(&self) {
        self.news.notify_one();
    }

    /// Lets the thread end.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.flush();
    }

    /// Runs the first command.
    fn run<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let Some(Command { event, after, work }) = state.commands.pop_front() else { return state };
        state.is_running = true;
        drop(state);
        let done = wait_for(&after).and_then(|()| (event.advance(CL_RUNNING), contained(work)).1);
        event.advance(done.err().unwrap_or(CL_COMPLETE));
        // The last of these may take the queue with it, which closes this line.
        drop((event, after));
        let mut state = lock(&self.state);
        state.is_running = false;
        state
    }

    /// Runs commands on this thread until something is done, or the queue's thread must go on with them.
    pub fn hurry(&self, is_done: impl Fn() -> bool) {
        let mut state = lock(&self.state);
        let is_ready = |command: &Command| command.after.iter().all(|event| event.is_over());
        while !is_done() && !state.is_running && state.commands.front().is_some_and(is_ready) {
            state = self.run(state);
        }
        if !state.commands.is_empty() {
            state.idle_ticks = 0;
            self.flush();
        }
    }

    fn serve(&self) {
        let mut state = lock(&self.state);
        // A command keeps its queue, so a line that is closed is empty.
        while !state.is_closed {
            state = if !state.is_running && !state.commands.is_empty() {
                self.run(state)
            } else if state.idle_ticks < IDLE_TICKS {
                state.idle_ticks += 1;
                self.news.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0
            } else {
                self.news.wait(state).unwrap_or_else(PoisonError::into_inner)
            };
        }
    }
}
