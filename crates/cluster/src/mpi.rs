//! MPI as the wire.

use std::sync::Mutex;

use mpi::Threading;
use mpi::datatype::PartitionMut;
use mpi::environment::{Universe, threading_support};
use mpi::point_to_point::MatchedReceiveVec;
use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

use crate::lock;
use crate::wire::{Channel, Transfer, Wire};

/// Its communicators are its own, so an application's messages cannot be mistaken for them.
struct Mpi {
    data: SimpleCommunicator,
    letters: SimpleCommunicator,
    /// `None` if the application has started MPI, and will end it.
    universe: Mutex<Option<Universe>>,
}

// SAFETY: `open` has seen to it that any thread may call MPI at any time.
unsafe impl Send for Mpi {}
// SAFETY: as above.
unsafe impl Sync for Mpi {}

struct Message {
    request: Option<Request<'static, [u8]>>,
    bytes: Vec<u8>,
}

// SAFETY: as for `Mpi`.
unsafe impl Send for Message {}

/// The wire among so many ranks.
pub fn open(ranks: usize) -> Result<Box<dyn Wire>, String> {
    let universe = mpi::initialize_with_threading(Threading::Multiple).map(|(universe, _)| universe);
    let world = SimpleCommunicator::world();
    let problem = match world.size() as usize {
        _ if threading_support() != Threading::Multiple => "MPI was started without MPI_THREAD_MULTIPLE".into(),
        found if found != ranks => format!(
            "the launcher has started {ranks} ranks, but MPI sees {found}; use the `mpirun` of the MPI that loopcast was \
             built with, or `srun --mpi=pmix`"
        ),
        _ => {
            return Ok(Box::new(Mpi {
                data: world.duplicate(),
                letters: world.duplicate(),
                universe: universe.into(),
            }));
        }
    };
    Err(problem)
}

impl Wire for Mpi {
    fn rank(&self) -> usize {
        self.data.rank() as usize
    }

    fn size(&self) -> usize {
        self.data.size() as usize
    }

    fn gather_words(&self, own: [u64; 2]) -> Vec<[u64; 2]> {
        let mut all = vec![[0; 2]; self.size()];
        self.data.all_gather_into(&own[..], all.as_flattened_mut());
        all
    }

    fn gather_bytes(&self, own: &[u8], lengths: &[usize]) -> Vec<u8> {
        let counts: Vec<_> = lengths.iter().map(|length| *length as i32).collect();
        let starts: Vec<_> = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        let mut all = vec![0; lengths.iter().sum()];
        self.data.all_gather_varcount_into(own, &mut PartitionMut::new(&mut all[..], counts, starts));
        all
    }

    fn send(&self, channel: Channel, to: usize, bytes: Vec<u8>) -> Box<dyn Transfer> {
        let communicator = if matches!(channel, Channel::Data) { &self.data } else { &self.letters };
        // SAFETY: the message keeps the bytes where they are, untouched, until the request is over.
        let lasting = unsafe { &*std::ptr::from_ref(&bytes[..]) };
        let request = communicator.process_at_rank(to as i32).immediate_send(StaticScope, lasting);
        Box::new(Message { request: Some(request), bytes })
    }

    fn receive(&self, from: usize, length: usize) -> Box<dyn Transfer> {
        let mut bytes = vec![0; length];
        // SAFETY: as in `send`.
        let lasting = unsafe { &mut *std::ptr::from_mut(&mut bytes[..]) };
        let request = self.data.process_at_rank(from as i32).immediate_receive_into(StaticScope, lasting);
        Box::new(Message { request: Some(request), bytes })
    }

    fn next_letter(&self) -> Option<(usize, Vec<u8>)> {
        let (bytes, status) = self.letters.any_process().immediate_matched_probe()?.matched_receive_vec();
        Some((status.source_rank() as usize, bytes))
    }

    fn abort(&self, status: u8) -> ! {
        SimpleCommunicator::world().abort(status.into())
    }

    fn close(&self) {
        drop(lock(&self.universe).take());
    }
}

impl Transfer for Message {
    fn is_over(&mut self) -> bool {
        self.request = self.request.take().and_then(|request| request.test().err());
        self.request.is_none()
    }

    fn finish(mut self: Box<Self>) -> Vec<u8> {
        self.request.take().into_iter().for_each(Request::wait_without_status);
        std::mem::take(&mut self.bytes)
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // The other rank may never answer, as when this one is about to fail. MPI then keeps the bytes.
        if let Some(request) = self.request.take() {
            std::mem::forget((request, std::mem::take(&mut self.bytes)));
        }
    }
}
