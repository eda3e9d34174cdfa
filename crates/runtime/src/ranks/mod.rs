//! One host program on several ranks.
//!
//! All ranks run it, and so make the same offers in the same order. Each works out the same `division` of a launch from the
//! `shares`, and goes on a `tour` of its own parts, which its session places on its devices. `holdings` knows which rank has which
//! bytes of the `arrays`. Other memory is the same on all ranks, so what is written there goes to all at once, by `lattice`.

mod arrays;
mod checkpoint;
mod division;
mod holdings;
mod lattice;
mod launches;
mod pace;
mod pipes;
mod shares;
mod tour;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use loopcast_cluster::World;

pub use self::arrays::Filed;
use self::arrays::{Array, Devices, Exchange};
pub use self::checkpoint::Checkpoints;
use self::launches::{Running, Starts};
use self::pace::Pace;
pub use self::pipes::{Pipes, device_of};
pub use self::shares::Shares;
use crate::lock;
use crate::memory::{Purpose, Ranges, Span};
use crate::session::{Answer, Offer, Session};

/// The word in a list of devices that asks for the other ranks.
const MPI: &str = "mpi";

static HAS_PEERS: AtomicBool = AtomicBool::new(false);

/// This process's part in running one host program. All ranks must call its methods in the same order.
pub struct Rank {
    /// The job.
    pub world: &'static World,
    state: Mutex<State>,
}

/// How the work has been shared.
pub struct Sharing {
    /// The fraction of each range that this rank has now.
    pub share: f64,
    /// How often that has changed.
    pub rebalances: u64,
    /// How many launches were divided.
    pub divided: u64,
}

struct State {
    world: &'static World,
    arrays: Vec<Array>,
    shares: Shares,
    pace: Pace,
    rebalances: u64,
    /// For how many more comparisons of speeds data may be following new cuts.
    moving_windows: u32,
    divided: u64,
    starts: Starts,
    running: Option<Running>,
    checkpoints: Option<Checkpoints>,
    /// For testing, what cuts each launch at random. It is the same on all ranks.
    dice: Option<fastrand::Rng>,
}

/// Whether a list of devices has `mpi`, and the rest of it, if there is any.
pub fn without_mpi(list: &str) -> (bool, Option<String>) {
    let (ranks, devices): (Vec<_>, Vec<_>) = list.split(',').partition(|word| word.trim() == MPI);
    (!ranks.is_empty(), (!devices.is_empty()).then(|| devices.join(",")))
}

impl Rank {
    /// With a seed, launches are cut at random, however small.
    pub fn new(world: &'static World, shares: Shares, shuffle: Option<u64>) -> Arc<Self> {
        HAS_PEERS.store(world.size() > 1, Ordering::Relaxed);
        let (arrays, rebalances, moving_windows, divided, starts, running, checkpoints) = Default::default();
        let (pace, dice) = (Pace::new(world), shuffle.map(fastrand::Rng::with_seed));
        let state = State {
            world,
            arrays,
            shares,
            pace,
            rebalances,
            moving_windows,
            divided,
            starts,
            running,
            checkpoints,
            dice,
        };
        Arc::new(Self { world, state: state.into() })
    }

    /// Whether this process shares loops with other ranks.
    pub(crate) fn has_peers() -> bool {
        HAS_PEERS.load(Ordering::Relaxed)
    }

    /// Lets the arrays of a call be spread. One that is filed is read as it is needed; any other is the same on all ranks.
    ///
    /// # Safety
    /// They must hold all of the call's arrays, and each be [`crate::Pages`] that outlive all further use of this.
    pub unsafe fn spread(&self, arrays: Vec<(Span, Option<Filed>)>, checkpoints: Option<Checkpoints>) {
        let mut state = lock(&self.state);
        state.arrays = arrays.into_iter().map(|(span, filed)| Array::new(self.world, span, filed)).collect();
        state.checkpoints = checkpoints;
    }

    /// Waits for all ranks, and starts to count time and traffic.
    pub fn set_off(&self) -> Result<(), String> {
        self.world.meet_for("is ready to start", &())?;
        self.world.forget_traffic();
        lock(&self.state).pace = Pace::new(self.world);
        Ok(())
    }

    /// Outside a call, gives every rank all of an array.
    pub fn gather(&self, array: &Span) -> Result<(), String> {
        lock(&self.state).give_to_all(Devices::default(), &array.clone().into(), Purpose::Write)
    }

    /// Outside a call, writes this rank's part of an array.
    pub fn save(&self, array: &Span, to: &Filed) -> Result<(), String> {
        let state = lock(&self.state);
        state.arrays.iter().filter(|it| it.span == *array).try_for_each(|it| it.save(to, Devices::default()))
    }

    /// Fails if the call has ended before it came to the checkpoint that it was to resume from.
    pub fn ensure_resumed(&self) -> Result<(), String> {
        lock(&self.state).checkpoints.as_ref().filter(|it| it.is_resuming()).map_or(Ok(()), |it| Err(it.misfit()))
    }

    /// The call's results are safe.
    pub fn drop_checkpoints(&self) {
        lock(&self.state).checkpoints.take().filter(|_| self.world.rank() == 0).iter().for_each(Checkpoints::remove);
    }

    /// How the work has been shared so far.
    pub fn sharing(&self) -> Sharing {
        let State { shares, rebalances, divided, .. } = &*lock(&self.state);
        Sharing { share: shares.of(self.world.rank()), rebalances: *rebalances, divided: *divided }
    }

    /// # Safety
    /// As for [`Session::offer`].
    pub(crate) unsafe fn offer(&self, session: &mut Session, offer: &Offer) -> Result<Answer, String> {
        // SAFETY: passed on to the caller.
        unsafe { lock(&self.state).offer(session, offer) }
    }

    /// # Safety
    /// As for [`Session::ran`].
    pub(crate) unsafe fn ran(
        &self,
        session: &mut Session,
        values: *mut u64,
        succeeded: bool,
    ) -> Result<Answer, String> {
        // SAFETY: passed on to the caller.
        unsafe { lock(&self.state).ran(session, values, succeeded) }
    }

    /// The host program is about to use some addresses, on every rank.
    pub(crate) fn host_uses(&self, session: &Session, ranges: &Ranges, purpose: Purpose) -> Result<(), String> {
        let (state, devices) = (&mut *lock(&self.state), Devices::of(session));
        if session.regions.is_empty() {
            return Ok(());
        }
        state.give_to_all(devices, ranges, purpose)?;
        let Some(checkpoints) = &mut state.checkpoints else { return Ok(()) };
        checkpoints.take_step();
        state.arrays.iter().try_for_each(|array| devices.acquire(&ranges.clipped(&array.span), Purpose::Read))?;
        checkpoints.host_uses(ranges, &state.arrays)
    }
}

impl State {
    /// Brings some addresses to every rank, which will all use them alike.
    fn give_to_all(&mut self, devices: Devices, ranges: &Ranges, purpose: Purpose) -> Result<(), String> {
        let fetch = |_, Array { span, holdings, .. }: &mut Array| {
            let inside = ranges.clipped(span);
            if holdings.are_common(&inside, purpose != Purpose::Read) {
                return Default::default();
            }
            let holdings = Arc::make_mut(holdings);
            let moves = holdings.fetch_for_all(&inside);
            if purpose != Purpose::Read {
                holdings.write_on_all(&inside);
            }
            moves
        };
        Exchange::start(self.world, &mut self.arrays, devices, fetch)?.finish(self.world, devices)
    }
}
