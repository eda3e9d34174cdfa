//! What one rank knows of shared objects, and what it answers to news of them. Rank 0 also keeps the directory of names.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{Change, Shape, Version};

/// Stands for one question or mapping, on the rank that has made it.
pub type Ticket = u64;

pub const DIRECTORY: usize = 0;

#[derive(Serialize, Deserialize)]
pub enum News {
    /// To the directory, which answers.
    Claim(String, Ticket),
    Release(String, Ticket),
    /// With the rank that has the name already, if one has.
    Answer(Ticket, Option<usize>),
    /// To the directory, which passes it on to the master once there is one.
    Find(String, Ticket),
    Follow(String, usize, Ticket),
    Unfollow(String, Ticket),
    /// To a follower. The first has all of the object.
    Version(String, Ticket, Shape, Version),
    Closed(Ticket),
}

/// An object that this rank commits.
pub struct Mastered {
    pub shape: Shape,
    pub number: u64,
    /// All of the newest version, for those who map it.
    pub bytes: Vec<u8>,
    pub followers: Vec<(usize, Ticket)>,
}

/// An object that this rank has mapped.
#[derive(Default)]
pub struct Followed {
    pub master: Option<(usize, Shape)>,
    pub arrived: VecDeque<Version>,
    pub is_closed: bool,
}

#[derive(Default)]
pub struct Registry {
    masters: HashMap<String, usize>,
    seekers: HashMap<String, Vec<(usize, Ticket)>>,
    pub mastered: HashMap<String, Mastered>,
    pub followed: HashMap<Ticket, Followed>,
    pub answers: HashMap<Ticket, Option<usize>>,
    tickets: Ticket,
}

impl News {
    /// How much of an array it carries.
    pub fn array_bytes(&self) -> usize {
        let Self::Version(.., version) = self else { return 0 };
        version.changes.iter().map(|change| change.bytes.len()).sum()
    }
}

impl Mastered {
    pub fn close(self) -> impl Iterator<Item = (usize, News)> {
        self.followers.into_iter().map(|(rank, ticket)| (rank, News::Closed(ticket)))
    }
}

impl Registry {
    pub fn is_in_use(&self) -> bool {
        self.tickets > 0 || !self.masters.is_empty() || !self.seekers.is_empty()
    }

    pub fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        self.tickets
    }

    pub fn close_all(&mut self) -> Vec<(usize, News)> {
        self.mastered.drain().flat_map(|(_, object)| object.close()).collect()
    }

    /// Gives what to send in turn, and to whom.
    pub fn hear(&mut self, from: usize, news: News) -> Vec<(usize, News)> {
        let mut answers = Vec::new();
        match news {
            News::Claim(name, ticket) => {
                answers.push((from, News::Answer(ticket, self.masters.get(&name).copied())));
                let master = *self.masters.entry(name.clone()).or_insert(from);
                let seekers = self.seekers.remove(&name).into_iter().flatten();
                answers.extend(seekers.map(|(rank, ticket)| (master, News::Follow(name.clone(), rank, ticket))));
            }
            News::Release(name, ticket) => {
                self.masters.remove(&name);
                answers.push((from, News::Answer(ticket, None)));
            }
            News::Answer(ticket, master) => _ = self.answers.insert(ticket, master),
            News::Find(name, ticket) => match self.masters.get(&name) {
                Some(master) => answers.push((*master, News::Follow(name, from, ticket))),
                None => self.seekers.entry(name).or_default().push((from, ticket)),
            },
            News::Follow(name, rank, ticket) => match self.mastered.get_mut(&name) {
                Some(Mastered { shape, number, bytes, followers }) => {
                    followers.push((rank, ticket));
                    let changes = vec![Change { offset: shape.bytes.start, bytes: bytes.clone() }];
                    answers
                        .push((rank, News::Version(name, ticket, shape.clone(), Version { number: *number, changes })));
                }
                None => answers.push((rank, News::Closed(ticket))),
            },
            News::Unfollow(name, ticket) => {
                self.mastered.get_mut(&name).into_iter().for_each(|it| it.followers.retain(|it| *it != (from, ticket)));
            }
            News::Version(name, ticket, shape, version) => match self.followed.get_mut(&ticket) {
                Some(followed) => {
                    followed.master = Some((from, shape));
                    followed.arrived.push_back(version);
                }
                None => answers.push((from, News::Unfollow(name, ticket))),
            },
            News::Closed(ticket) => self.followed.get_mut(&ticket).into_iter().for_each(|it| it.is_closed = true),
        }
        answers
    }
}
