//! Ranges of bytes that one rank commits in versions, and others follow by name.

pub(crate) mod registry;

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::registry::{DIRECTORY, Followed, Mastered, News, Registry, Ticket};
use crate::World;

/// A version is one message.
pub const MOST_BYTES: usize = 1 << 30;
/// How long a name may take to appear.
const PATIENCE: Duration = Duration::from_secs(60);

/// The part of a buffer that an object stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shape {
    /// Its offsets.
    pub bytes: Range<usize>,
    /// The size of an element.
    pub element_bytes: usize,
}

/// New values for some of a buffer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// Where they start in the buffer.
    pub offset: usize,
    /// The values.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// What one commit has changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// From 1.
    pub number: u64,
    /// In order.
    pub changes: Vec<Change>,
}

/// An object that this rank commits. Dropping it frees the name.
pub struct Master {
    world: &'static World,
    name: String,
}

/// An object that a rank commits, and this one follows.
pub struct Follower {
    world: &'static World,
    name: String,
    ticket: Ticket,
}

impl World {
    fn tell<T>(&self, change: impl FnOnce(&mut Registry) -> (T, Vec<(usize, News)>)) -> T {
        let mut desk = self.look();
        let (result, news) = change(&mut desk.registry);
        self.spread(&mut desk, news);
        result
    }

    fn ask_directory(&self, question: impl FnOnce(Ticket) -> News) -> Option<usize> {
        let ticket = self.tell(|registry| {
            let ticket = registry.ticket();
            (ticket, vec![(DIRECTORY, question(ticket))])
        });
        self.await_news(Duration::MAX, |desk| desk.registry.answers.remove(&ticket)).flatten()
    }
}

impl Master {
    /// Takes a name for an object, whose first version has these bytes.
    pub fn new(world: &'static World, name: &str, shape: Shape, bytes: Vec<u8>) -> Result<Self, String> {
        world.ensure_present()?;
        let taken = |rank| format!("rank {rank} already shares an object named `{name}`");
        let mut desk = world.look();
        if desk.registry.mastered.contains_key(name) {
            return Err(taken(world.rank()));
        }
        desk.registry.mastered.insert(name.into(), Mastered { shape, number: 1, bytes, followers: Vec::new() });
        drop(desk);
        match world.ask_directory(|ticket| News::Claim(name.into(), ticket)) {
            None => Ok(Self { world, name: name.into() }),
            Some(rank) => {
                world.look().registry.mastered.remove(name);
                Err(taken(rank))
            }
        }
    }

    /// Sends changes, which must be inside the object, to its followers. Gives the version's number, which is new if there are any.
    pub fn commit(&mut self, changes: Vec<Change>) -> Result<u64, String> {
        let number = self.world.tell(|registry| {
            let Some(object) = registry.mastered.get_mut(&self.name) else { return (None, Vec::new()) };
            if changes.is_empty() {
                return (Some(object.number), Vec::new());
            }
            for Change { offset, bytes } in &changes {
                object.bytes[offset - object.shape.bytes.start..][..bytes.len()].copy_from_slice(bytes);
            }
            object.number += 1;
            let version = Version { number: object.number, changes };
            let news = |ticket| News::Version(self.name.clone(), ticket, object.shape.clone(), version.clone());
            (Some(object.number), object.followers.iter().map(|(rank, ticket)| (*rank, news(*ticket))).collect())
        });
        number.ok_or_else(|| "this rank has left the job".into())
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        let close =
            |it: &mut Registry| ((), it.mastered.remove(&self.name).into_iter().flat_map(Mastered::close).collect());
        self.world.tell(close);
        self.world.ask_directory(|ticket| News::Release(self.name.clone(), ticket));
    }
}

impl Follower {
    /// Waits for an object of this name. The first version that [`Self::take`] gives has all of it.
    pub fn new(world: &'static World, name: &str) -> Result<(Self, Shape), String> {
        world.ensure_present()?;
        let ticket = world.tell(|registry| {
            let ticket = registry.ticket();
            registry.followed.insert(ticket, Followed::default());
            (ticket, vec![(DIRECTORY, News::Find(name.into(), ticket))])
        });
        let follower = Self { world, name: name.into(), ticket };
        let shape = follower.await_news(PATIENCE, |it| {
            (it.is_closed || it.master.is_some()).then(|| it.master.as_ref().map(|(_, shape)| shape.clone()))
        });
        match shape {
            Some(Some(shape)) => Ok((follower, shape)),
            Some(None) => Err(format!("the object `{name}` is no longer shared")),
            None => Err(format!("no rank has shared an object named `{name}` within {} s", PATIENCE.as_secs())),
        }
    }

    fn await_news<T>(&self, limit: Duration, mut find: impl FnMut(&mut Followed) -> Option<T>) -> Option<T> {
        self.world.await_news(limit, |desk| desk.registry.followed.get_mut(&self.ticket).and_then(&mut find))
    }

    /// The versions that have arrived. With a number, it waits for that one, and leaves those after it.
    pub fn take(&mut self, until: Option<u64>) -> Result<Vec<Version>, String> {
        let taken = self.await_news(Duration::MAX, |it| {
            let is_there = until.is_none_or(|until| it.arrived.back().is_some_and(|last| last.number >= until));
            let count =
                it.arrived.iter().take_while(|version| until.is_none_or(|until| version.number <= until)).count();
            if is_there { Some(Some(it.arrived.drain(..count).collect())) } else { it.is_closed.then_some(None) }
        });
        let never = || format!("`{}` is no longer shared, so version {} will not come", self.name, until.unwrap_or(0));
        taken.flatten().ok_or_else(never)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.world.tell(|registry| {
            let master = registry.followed.remove(&self.ticket).and_then(|it| it.master);
            ((), Vec::from_iter(master.map(|(rank, _)| (rank, News::Unfollow(self.name.clone(), self.ticket)))))
        });
    }
}
