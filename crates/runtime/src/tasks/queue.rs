//! The threads that run one target's tasks.
//!
//! Tasks start in the order that their turns come, one at a time. Only while all that run are in long launches do a few
//! more start, so that the device's arbiter has a choice. Urgent tasks have a thread of their own.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use super::{Ticket, Turn};
use crate::memory::Slice;
use crate::settings::briefly;
use crate::{lock, sleep_while};

/// Users' functions may keep large arrays on the stack.
const STACK_BYTES: usize = 64 << 20;
/// The most ordinary tasks that run at once.
const WINDOW: usize = 4;
/// How many tasks are looked at for one that can join those, and how many may pass the first.
const LOOK_AHEAD: usize = 8;

/// Something for a queue to do.
pub struct Task {
    /// Tasks with the same one would only wait for each other, as the calls of one function do.
    pub resource: usize,
    /// Whether it goes before all that are not.
    pub is_urgent: bool,
    /// It is told how its launches stand with others.
    pub work: Box<dyn FnOnce(&Standing) + Send>,
}

/// How a task's launches stand with those of others.
#[derive(Clone)]
pub struct Standing {
    /// Tasks that started earlier have lower ones.
    pub(crate) rank: u64,
    pub(crate) is_urgent: bool,
    desk: Option<Arc<Desk>>,
}

/// Lasts while a task is in a long launch.
pub struct Contending(Option<Arc<Desk>>);

struct Ready {
    task: Task,
    turn: Turn,
    bytes: u64,
}

struct Running {
    rank: u64,
    resource: usize,
    bytes: u64,
    is_urgent: bool,
}

#[derive(Default)]
struct Backlog {
    ordinary: VecDeque<Ready>,
    urgent: VecDeque<Ready>,
    /// The tasks that have not started, whether or not their turn has come.
    waiting: usize,
    running: Vec<Running>,
    contending: usize,
    /// How many have started since the first of `ordinary` came to the front.
    overtakers: usize,
    threads: usize,
    sleepers: usize,
    is_closed: bool,
}

struct Desk {
    name: String,
    /// The bytes that the buffers of ordinary tasks may have, if they are to run together.
    room: u64,
    backlog: Mutex<Backlog>,
    news: Condvar,
}

/// Its threads start as they are needed, and end when it is dropped and empty.
pub struct Queue(Arc<Desk>);

fn next_rank() -> u64 {
    static RANKS: AtomicU64 = AtomicU64::new(0);
    RANKS.fetch_add(1, Ordering::Relaxed)
}

impl Standing {
    /// That of an urgent call that is in no queue.
    pub fn urgent() -> Self {
        Self { rank: next_rank(), is_urgent: true, desk: None }
    }

    /// That of a task which has a thread of its own.
    pub(crate) fn apart() -> Self {
        Self { is_urgent: false, ..Self::urgent() }
    }

    /// Lets more tasks start, and says whether any are on their way to a launch.
    pub(crate) fn contend(&self) -> (Contending, bool) {
        let desk = self.desk.clone().filter(|_| !self.is_urgent);
        let expects_rivals = desk.as_ref().is_some_and(|desk| {
            let mut backlog = lock(&desk.backlog);
            backlog.contending += 1;
            let is_coming = backlog.running.len() > backlog.contending || backlog.startable(desk.room).is_some();
            desk.rouse(backlog);
            is_coming
        });
        (Contending(desk), expects_rivals)
    }
}

impl Drop for Contending {
    fn drop(&mut self) {
        self.0.iter().for_each(|desk| lock(&desk.backlog).contending -= 1);
    }
}

impl Backlog {
    /// Whether a task that may start is urgent, and its place.
    fn startable(&self, room: u64) -> Option<(bool, usize)> {
        if !self.urgent.is_empty() && !self.running.iter().any(|it| it.is_urgent) {
            return Some((true, 0));
        }
        let others = || self.running.iter().filter(|it| !it.is_urgent);
        let (count, bytes) = (others().count(), others().map(|it| it.bytes).sum::<u64>());
        let may_join = |ready: &Ready| {
            count == 0 || (bytes + ready.bytes <= room && others().all(|it| it.resource != ready.task.resource))
        };
        let in_sight = if self.overtakers < LOOK_AHEAD { LOOK_AHEAD } else { 1 };
        let looked_at = if count < WINDOW && count == self.contending { in_sight } else { 0 };
        self.ordinary.iter().take(looked_at).position(may_join).map(|place| (false, place))
    }

    /// Moves a task that is [`Self::startable`] to those that run, and gives it with its rank.
    fn start(&mut self, (is_urgent, place): (bool, usize)) -> Option<(Ready, u64)> {
        let ready = if is_urgent { self.urgent.remove(place) } else { self.ordinary.remove(place) }?;
        if !is_urgent {
            self.overtakers = if place == 0 { 0 } else { self.overtakers + 1 };
        }
        let rank = next_rank();
        self.waiting -= 1;
        self.running.push(Running { rank, resource: ready.task.resource, bytes: ready.bytes, is_urgent });
        Some((ready, rank))
    }

    fn is_finished(&self) -> bool {
        self.is_closed && self.waiting == 0
    }
}

impl Desk {
    fn hire(self: &Arc<Self>, backlog: &mut Backlog) -> io::Result<()> {
        let desk = self.clone();
        thread::Builder::new().name(self.name.clone()).stack_size(STACK_BYTES).spawn(move || desk.serve())?;
        backlog.threads += 1;
        Ok(())
    }

    /// Sees that a thread comes for any task that may start.
    fn rouse(self: &Arc<Self>, mut backlog: MutexGuard<Backlog>) {
        if backlog.is_finished() {
            self.news.notify_all();
        } else if backlog.startable(self.room).is_some() {
            if backlog.threads == backlog.running.len() {
                // Without another thread, the task only waits for one of these.
                let _ = self.hire(&mut backlog);
            } else if backlog.threads == backlog.running.len() + backlog.sleepers {
                self.news.notify_one();
            }
        }
    }

    /// Waits for a task to start, unless no more will come.
    fn next(self: &Arc<Self>) -> Option<(Ready, u64)> {
        let has_news = |backlog: &Backlog| backlog.is_finished() || backlog.startable(self.room).is_some();
        let look = || Some(lock(&self.backlog)).filter(|backlog| has_news(backlog) || !backlog.running.is_empty());
        let mut backlog = briefly(look).unwrap_or_else(|| lock(&self.backlog));
        backlog.sleepers += 1;
        backlog = sleep_while(&self.news, backlog, |backlog| !has_news(backlog));
        backlog.sleepers -= 1;
        let Some(choice) = backlog.startable(self.room) else {
            backlog.threads -= 1;
            return None;
        };
        let started = backlog.start(choice);
        self.rouse(backlog);
        started
    }

    fn serve(self: Arc<Self>) {
        while let Some((Ready { task: Task { work, is_urgent, .. }, turn, .. }, rank)) = self.next() {
            let standing = Standing { rank, is_urgent, desk: Some(self.clone()) };
            // The task's owner finds that it left no result.
            let _ = catch_unwind(AssertUnwindSafe(|| work(&standing)));
            lock(&self.backlog).running.retain(|it| it.rank != rank);
            drop(turn);
        }
    }
}

impl Queue {
    pub(crate) fn new(name: &str, room: u64) -> Self {
        let (backlog, news) = Default::default();
        Self(Arc::new(Desk { name: format!("loopcast {name}"), room, backlog, news }))
    }

    /// Adds a task that uses these slices and follows these tickets. It fails only if there can be no thread.
    pub fn push(&self, slices: &[Slice], after: Vec<Ticket>, task: Task) -> io::Result<Ticket> {
        let (desk, mut backlog) = (self.0.clone(), lock(&self.0.backlog));
        if backlog.threads == 0 {
            desk.hire(&mut backlog)?;
        }
        backlog.waiting += 1;
        drop(backlog);
        let mut turn = Turn::take(slices, after);
        let (ticket, start) = (turn.ticket(), turn.start.take());
        let ready = Ready { task, turn, bytes: slices.iter().map(|slice| slice.storage.bytes() as u64).sum() };
        let admit = move || {
            let mut backlog = lock(&desk.backlog);
            if ready.task.is_urgent {
                backlog.urgent.push_back(ready)
            } else {
                backlog.ordinary.push_back(ready)
            }
            desk.rouse(backlog);
        };
        match start {
            Some(start) => start.then(admit),
            None => admit(),
        }
        Ok(ticket)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut backlog = lock(&self.0.backlog);
        backlog.is_closed = true;
        self.0.rouse(backlog);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_needs_all_the_room_is_passed_only_so_often() {
        let (room, large) = (100, 3);
        let ready = |resource| {
            let task = Task { resource, is_urgent: false, work: Box::new(|_| {}) };
            Ready { task, turn: Turn::take(&[], Vec::new()), bytes: if resource == large { room } else { 1 } }
        };
        let mut backlog = Backlog { ordinary: (0..100).map(ready).collect(), waiting: 100, ..Backlog::default() };
        let mut order = Vec::new();
        while backlog.waiting > 0 {
            match backlog.startable(room) {
                Some(choice) => order.push(backlog.start(choice).unwrap().0.task.resource),
                None => _ = backlog.running.remove(0),
            }
            backlog.contending = backlog.running.len();
        }
        assert_eq!(order.iter().position(|it| *it == large), Some(large + LOOK_AHEAD));
    }
}
