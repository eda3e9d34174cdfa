//! Letters, which a rank must answer whatever else it is doing. A thread looks for them, and so does whoever waits for one.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::draws::Dispenser;
use crate::objects::registry::{News, Registry};
use crate::wire::{Channel, Transfer};
use crate::{World, lock};

/// Between two looks, while only a failure can come, and once objects are shared or numbers drawn.
const IDLE_PAUSE: Duration = Duration::from_millis(50);
const BUSY_PAUSE: Duration = Duration::from_millis(1);
/// Whoever waits for a letter yields for this long, and then sleeps as long between looks.
const KEEN: Duration = Duration::from_micros(200);
/// Most failures happen on all ranks at once. Rank 0 has this long to come to its own.
const GRACE: Duration = Duration::from_millis(250);
/// After this a rank that has failed stops waiting for rank 0 to end the job.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum Letter {
    Failure { status: u8, line: String },
    News(News),
    Draw(u64),
    Drawn(u64),
}

#[derive(Default)]
pub struct Post {
    desk: Mutex<Desk>,
    has_left: AtomicBool,
}

#[derive(Default)]
pub struct Desk {
    pub registry: Registry,
    pub dispenser: Dispenser,
    leaving: Vec<Box<dyn Transfer>>,
    failure: Option<(u8, String)>,
    pub listener: Option<Thread>,
}

impl World {
    pub(crate) fn start_listening(&'static self) -> Result<(), String> {
        let listener = &mut lock(&self.post.desk).listener;
        if self.wire.is_none() || listener.is_some() {
            return Ok(());
        }
        let listen = || {
            while self.ensure_present().is_ok() {
                let desk = self.look();
                let (failure, is_busy) = (desk.failure.clone(), desk.registry.is_in_use() || desk.dispenser.is_open);
                drop(desk);
                if let Some((status, line)) = failure {
                    thread::sleep(GRACE);
                    self.end_job(status, &line);
                }
                thread::park_timeout(if is_busy { BUSY_PAUSE } else { IDLE_PAUSE });
            }
        };
        let started = thread::Builder::new().name("loopcast-post".into()).spawn(listen);
        *listener = Some(started.map_err(|cause| format!("cannot start a thread: {cause}"))?.thread().clone());
        Ok(())
    }

    /// MPI is not called for letters after this.
    pub(crate) fn stop_listening(&self) {
        let _desk = lock(&self.post.desk);
        self.post.has_left.store(true, Ordering::Relaxed);
    }

    pub(crate) fn ensure_present(&self) -> Result<(), String> {
        if self.post.has_left.load(Ordering::Relaxed) { Err("this rank has left the job".into()) } else { Ok(()) }
    }

    /// Answers the letters that have come.
    pub(crate) fn look(&self) -> MutexGuard<'_, Desk> {
        let mut desk = lock(&self.post.desk);
        let Some(wire) = self.wire.as_ref().filter(|_| self.ensure_present().is_ok()) else { return desk };
        while let Some((from, bytes)) = wire.next_letter() {
            match postcard::from_bytes(&bytes) {
                Ok(Letter::News(news)) => {
                    let answers = desk.registry.hear(from, news);
                    self.spread(&mut desk, answers);
                }
                Ok(Letter::Draw(draw)) => {
                    let drawn = desk.dispenser.dispense(draw, self.size());
                    self.mail(&mut desk, from, &Letter::Drawn(drawn));
                }
                Ok(Letter::Drawn(number)) => desk.dispenser.drawn = Some(number),
                Ok(Letter::Failure { status, line }) => _ = desk.failure.get_or_insert((status, line)),
                Err(_) => desk.failure = Some((1, format!("loopcast: rank {from} has another release of loopcast"))),
            }
        }
        desk.leaving.retain_mut(|letter| !letter.is_over());
        desk
    }

    /// Sends news to the ranks that it is for.
    pub(crate) fn spread(&self, desk: &mut Desk, news: Vec<(usize, News)>) {
        let mut left = VecDeque::from(news);
        while let Some((to, news)) = left.pop_front() {
            if to == self.rank() {
                left.extend(desk.registry.hear(to, news));
            } else {
                self.count_message(news.array_bytes());
                self.mail(desk, to, &Letter::News(news));
            }
        }
    }

    pub(crate) fn mail(&self, desk: &mut Desk, to: usize, letter: &Letter) {
        let wire = self.wire.as_ref().filter(|_| self.ensure_present().is_ok());
        let bytes = postcard::to_stdvec(letter).expect("a letter has only plain data");
        desk.leaving.extend(wire.map(|wire| wire.send(Channel::Letters, to, bytes)));
    }

    /// Answers letters until something is found. `None` says that the time is up, or that no letter can come.
    pub(crate) fn await_news<T>(&self, limit: Duration, mut find: impl FnMut(&mut Desk) -> Option<T>) -> Option<T> {
        let start = Instant::now();
        loop {
            let found = find(&mut self.look());
            if found.is_some() || start.elapsed() > limit || self.ensure_present().is_err() {
                return found;
            }
            if start.elapsed() < KEEN { thread::yield_now() } else { thread::sleep(KEEN) }
        }
    }

    /// Tells those who have mapped this rank's objects that no more versions will come.
    pub(crate) fn close_objects(&self) {
        let mut desk = self.look();
        let news = desk.registry.close_all();
        self.spread(&mut desk, news);
        drop(desk);
        self.await_news(Duration::MAX, |desk| desk.leaving.is_empty().then_some(()));
    }

    /// Ends the whole job, with one line on the standard error, however many ranks fail. `lead` starts that line.
    pub fn fail(&self, status: u8, lead: &str, message: &str) -> ! {
        if self.rank() == 0 {
            self.end_job(status, &format!("{lead}{message}"));
        }
        let line = format!("{lead}on rank {}: {message}", self.rank());
        self.mail(&mut self.look(), 0, &Letter::Failure { status, line: line.clone() });
        self.await_news(PATIENCE, |_| None::<()>);
        self.end_job(status, &line)
    }
}
