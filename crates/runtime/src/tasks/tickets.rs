//! Ends that can be waited for, and that lead to other ends.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};

use crate::{Wait, lock, sleep_while};

/// Shows whether a task is over, as far as the host goes. Its kernels may still run.
#[derive(Clone)]
pub struct Ticket(Arc<Node>);

struct Node {
    is_over: AtomicBool,
    state: Mutex<State>,
    news: Condvar,
}

struct State {
    /// It is over when there are none.
    holds: usize,
    followers: Vec<Follower>,
    has_sleeper: bool,
}

enum Follower {
    /// One on which it has a hold.
    Ticket(Ticket),
    Action(Box<dyn FnOnce() + Send>),
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Ticket {}

impl Ticket {
    /// One that lasts until it is released.
    pub(super) fn held() -> Self {
        let state = Mutex::new(State { holds: 1, followers: Vec::new(), has_sleeper: false });
        Self(Arc::new(Node { is_over: false.into(), state, news: Condvar::new() }))
    }

    /// One that is over when all of these are, unless they are already.
    pub(super) fn all_of(tickets: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut tickets = tickets.into_iter().filter(|ticket| !ticket.is_over()).peekable();
        let first = tickets.next()?;
        if tickets.peek().is_none() {
            return Some(first);
        }
        let (all, tickets) = (Self::held(), Vec::from_iter(std::iter::once(first).chain(tickets)));
        lock(&all.0.state).holds = tickets.len();
        for ticket in tickets {
            ticket.lead_to(Follower::Ticket(all.clone())).iter().for_each(|_| all.release());
        }
        Some(all)
    }

    /// Has whichever thread ends it do something; or this one, if it is over.
    pub(super) fn then(&self, action: impl FnOnce() + Send + 'static) {
        if let Some(Follower::Action(action)) = self.lead_to(Follower::Action(Box::new(action))) {
            action();
        }
    }

    /// Gives the follower back if it comes too late.
    fn lead_to(&self, follower: Follower) -> Option<Follower> {
        let mut state = lock(&self.0.state);
        if state.holds == 0 {
            return Some(follower);
        }
        state.followers.push(follower);
        None
    }

    /// Gives up one hold. Chains of followers may be long, so this does not recurse.
    pub(super) fn release(&self) {
        let mut followers = self.followers_if_last();
        while let Some(follower) = followers.pop() {
            match follower {
                Follower::Ticket(ticket) => followers.append(&mut ticket.followers_if_last()),
                Follower::Action(action) => action(),
            }
        }
    }

    /// The first of them comes last.
    fn followers_if_last(&self) -> Vec<Follower> {
        let mut state = lock(&self.0.state);
        state.holds -= 1;
        if state.holds > 0 {
            return Vec::new();
        }
        self.0.is_over.store(true, Ordering::Release);
        if state.has_sleeper {
            self.0.news.notify_all();
        }
        state.followers.reverse();
        std::mem::take(&mut state.followers)
    }

    /// Whether the task is over.
    pub fn is_over(&self) -> bool {
        self.0.is_over.load(Ordering::Acquire)
    }

    /// Waits until it is.
    pub fn wait(&self, wait: Wait) {
        let sleep = || {
            let mut state = lock(&self.0.state);
            state.has_sleeper = true;
            drop(sleep_while(&self.0.news, state, |state| state.holds > 0));
            Ok::<_, Infallible>(())
        };
        let Ok(()) = wait.until(|| Ok(self.is_over()), sleep);
    }
}
