//! What is asked of a transport.

/// Messages on one channel, from one rank to another, arrive in order.
#[derive(Clone, Copy)]
pub enum Channel {
    /// The receiver knows what is coming.
    Data,
    Letters,
}

/// A message on its way.
pub trait Transfer: Send {
    /// Whether it has arrived, or has left. Asking moves it along.
    fn is_over(&mut self) -> bool;
    /// Waits for that, and gives its bytes.
    fn finish(self: Box<Self>) -> Vec<u8>;
}

/// Any thread may call it, but only one at a time may gather. A failure of the network ends the job.
pub trait Wire: Send + Sync {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    /// Every rank's two words.
    fn gather_words(&self, own: [u64; 2]) -> Vec<[u64; 2]>;
    /// Every rank's bytes, which have these lengths, one after another. They are less than 2 GiB in all.
    fn gather_bytes(&self, own: &[u8], lengths: &[usize]) -> Vec<u8>;
    /// Sends less than 2 GiB.
    fn send(&self, channel: Channel, to: usize, bytes: Vec<u8>) -> Box<dyn Transfer>;
    fn receive(&self, from: usize, length: usize) -> Box<dyn Transfer>;
    /// A letter that has come, and its sender.
    fn next_letter(&self) -> Option<(usize, Vec<u8>)>;
    /// Ends all ranks.
    fn abort(&self, status: u8) -> !;
    /// Nothing may be called after this.
    fn close(&self);
}

/// The wire among so many ranks.
#[cfg(not(feature = "mpi"))]
pub fn open(ranks: usize) -> Result<Box<dyn Wire>, String> {
    Err(format!(
        "this is one of {ranks} ranks, but this loopcast was built without MPI; build it with `--features mpi`, or set \
         LOOPCAST_MPI=0 to have each rank work alone"
    ))
}

#[cfg(feature = "mpi")]
pub use crate::mpi::open;

#[cfg(all(test, not(feature = "mpi")))]
mod tests {
    #[test]
    fn a_build_without_mpi_says_so() {
        let why = super::open(3).err().unwrap();
        assert!(why.contains("one of 3 ranks") && why.contains("--features mpi"), "{why}");
    }
}
