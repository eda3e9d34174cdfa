//! What all ranks do together.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::post::Post;
use crate::wire::{self, Channel, Transfer, Wire};
use crate::{launched_ranks, lock};

/// MPI counts in `int`s.
const MOST_GATHERED: usize = 1 << 30;

static WORLD: OnceLock<Result<World, String>> = OnceLock::new();

/// This process, among the ranks of its job.
pub struct World {
    rank: usize,
    size: usize,
    /// `None` for one rank.
    pub(crate) wire: Option<Box<dyn Wire>>,
    pub(crate) post: Post,
    pub(crate) traffic: Mutex<Traffic>,
    tidy: OnceLock<fn()>,
}

/// What a rank has sent.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// Messages to single ranks.
    pub messages: u64,
    /// The arrays' bytes in those.
    pub bytes: u64,
    /// Meetings of all ranks.
    pub collectives: u64,
    /// What it has brought to those.
    pub collective_bytes: u64,
    /// How long it has waited for other ranks.
    pub waited_seconds: f64,
}

/// What ranks meet about. Those that come with different ones have diverged.
pub struct Topic<'a> {
    key: u64,
    /// Reads on from "rank 1".
    describe: &'a dyn Fn() -> String,
}

impl<'a> Topic<'a> {
    /// All that must be the same, and how to say that after "rank 1".
    pub fn new(facts: impl Hash, describe: &'a dyn Fn() -> String) -> Self {
        let mut hasher = DefaultHasher::new();
        facts.hash(&mut hasher);
        Self { key: hasher.finish(), describe }
    }

    /// What stands for the facts.
    pub fn key(&self) -> u64 {
        self.key
    }
}

impl World {
    /// Joins the launcher's job, if there is one and this process has not yet.
    pub fn join() -> Result<&'static Self, String> {
        let world = WORLD.get_or_init(|| {
            let wire = launched_ranks().filter(|ranks| *ranks > 1).map(wire::open).transpose()?;
            let (rank, size) = wire.as_ref().map_or((0, 1), |wire| (wire.rank(), wire.size()));
            Ok(Self { rank, size, wire, post: Post::default(), traffic: Mutex::default(), tidy: OnceLock::new() })
        });
        let world = world.as_ref().map_err(String::clone)?;
        world.start_listening().map(|()| world)
    }

    /// The job, if this process has joined one of several ranks.
    pub fn joined() -> Option<&'static Self> {
        WORLD.get()?.as_ref().ok().filter(|world| world.size > 1)
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many there are.
    pub fn size(&self) -> usize {
        self.size
    }

    /// What this rank has sent so far.
    pub fn traffic(&self) -> Traffic {
        *lock(&self.traffic)
    }

    /// Starts that count afresh.
    pub fn forget_traffic(&self) {
        *lock(&self.traffic) = Traffic::default();
    }

    /// Sends the standard output nowhere, but for rank 0's.
    pub fn print_once(&self) {
        if let (1.., Ok(nowhere)) = (self.rank, File::create("/dev/null")) {
            // SAFETY: both descriptors are open.
            unsafe { libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO) };
        }
    }

    pub(crate) fn waiting<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), wait());
        lock(&self.traffic).waited_seconds += start.elapsed().as_secs_f64();
        result
    }

    /// Waits for all ranks, and gives what each has brought. An error says how they have diverged.
    pub fn meet(&self, topic: Topic, brought: Vec<u8>) -> Result<Vec<Vec<u8>>, String> {
        let Some(wire) = &self.wire else { return Ok(vec![brought]) };
        self.ensure_present()?;
        let mut traffic = lock(&self.traffic);
        traffic.collectives += 1;
        traffic.collective_bytes += brought.len() as u64;
        drop(traffic);
        let (keys, brought) = self.waiting(|| gather(&**wire, topic.key, &brought));
        let Some(other) = keys.iter().position(|key| *key != keys[0]) else { return Ok(brought) };
        let (_, texts) = gather(&**wire, 0, (topic.describe)().as_bytes());
        let [first, odd] = [0, other].map(|rank| String::from_utf8_lossy(&texts[rank]));
        Err(match first == odd {
            true => format!("the ranks have diverged: rank {other} {odd}, like rank 0, but with other values"),
            false => format!("the ranks have diverged: rank 0 {first}, but rank {other} {odd}"),
        })
    }

    /// As [`Self::meet`], for a step that has a name and a value.
    pub fn meet_for<T: Serialize + for<'a> Deserialize<'a>>(&self, step: &str, own: &T) -> Result<Vec<T>, String> {
        let brought = postcard::to_stdvec(own).map_err(|error| error.to_string())?;
        let all = self.meet(Topic::new(step, &|| step.into()), brought)?;
        let unreadable = |_| "the ranks cannot understand each other; give all the same release of loopcast".into();
        all.iter().map(|bytes| postcard::from_bytes(bytes).map_err(unreadable)).collect()
    }

    fn wire(&self) -> &dyn Wire {
        self.wire.as_deref().expect("there is another rank")
    }

    /// Starts to send less than 2 GiB to another rank.
    pub fn send(&self, to: usize, bytes: Vec<u8>) -> Box<dyn Transfer> {
        self.count_message(bytes.len());
        self.wire().send(Channel::Data, to, bytes)
    }

    pub(crate) fn count_message(&self, bytes: usize) {
        let mut traffic = lock(&self.traffic);
        traffic.messages += 1;
        traffic.bytes += bytes as u64;
    }

    /// Starts to receive what another rank sends next.
    pub fn receive(&self, from: usize, length: usize) -> Box<dyn Transfer> {
        self.wire().receive(from, length)
    }

    /// Waits for a message, and gives its bytes.
    pub fn wait(&self, transfer: Box<dyn Transfer>) -> Vec<u8> {
        self.waiting(|| transfer.finish())
    }

    /// Has rank 0 call this before it ends a job that has failed.
    pub fn tidy_with(&self, tidy: fn()) {
        self.tidy.get_or_init(|| tidy);
    }

    /// Prints a line and ends all ranks. If several threads come here, the first one's line counts.
    pub(crate) fn end_job(&self, status: u8, line: &str) -> ! {
        static ENDING: Mutex<()> = Mutex::new(());
        let _ending = lock(&ENDING);
        self.tidy.get().into_iter().for_each(|tidy| tidy());
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
        match self.wire.as_ref().filter(|_| self.ensure_present().is_ok()) {
            Some(wire) => wire.abort(status),
            // SAFETY: it may be called at any time, in an exit handler too.
            None => unsafe { libc::_exit(status.into()) },
        }
    }

    /// Waits until all ranks have come to their ends, and ends MPI. Only the first call does anything.
    pub fn leave(&self) -> Result<(), String> {
        let Some(wire) = self.wire.as_ref().filter(|_| self.ensure_present().is_ok()) else { return Ok(()) };
        self.close_objects();
        self.meet_for("has come to its end", &())?;
        self.stop_listening();
        wire.close();
        Ok(())
    }
}

/// Every rank's key and bytes.
fn gather(wire: &dyn Wire, key: u64, own: &[u8]) -> (Vec<u64>, Vec<Vec<u8>>) {
    let (heads, most) = (wire.gather_words([key, own.len() as u64]), MOST_GATHERED / wire.size());
    let mut all = vec![Vec::new(); heads.len()];
    loop {
        let lengths: Vec<_> =
            heads.iter().zip(&all).map(|(head, so_far)| most.min(head[1] as usize - so_far.len())).collect();
        if lengths.iter().all(|length| *length == 0) {
            return (heads.iter().map(|head| head[0]).collect(), all);
        }
        let gathered = wire.gather_bytes(&own[all[wire.rank()].len()..][..lengths[wire.rank()]], &lengths);
        let mut rest = &gathered[..];
        for (so_far, length) in all.iter_mut().zip(lengths) {
            so_far.extend_from_slice(rest.split_off(..length).unwrap_or_default());
        }
    }
}
