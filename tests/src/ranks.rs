//! Calls that all the ranks of a job make together.

use std::io::Write;
use std::ops::Range;
use std::process::Command;
use std::sync::Arc;

use loopcast_cluster::World;
use loopcast_runtime::{Filed, Rank, Shares};

const POISON: u8 = 0xA5;

/// The start of a command line that keeps a job of so many ranks on this machine. Its time is limited.
pub fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new("mpirun");
    command.args("--allow-run-as-root --oversubscribe --bind-to none --timeout 1200 --mca pml ob1".split(' '));
    command.args("--mca btl self,vader --mca oob_tcp_if_include lo -n".split(' ')).arg(ranks.to_string());
    command
}

/// One call's rank, and its arrays.
pub struct Spread {
    /// What the call's target must be among.
    pub rank: Arc<Rank>,
    arrays: Vec<Range<usize>>,
}

impl Spread {
    /// Moves arrays to files and poisons them, so that a byte which was not fetched shows. With a seed, launches are cut at random.
    ///
    /// # Safety
    /// They must be all of a call's arrays, or none, be on the host, and outlive the result.
    pub unsafe fn new(arrays: Vec<Range<usize>>, seed: Option<u64>) -> Result<Self, String> {
        let (world, mut filed) = (World::join()?, Vec::new());
        for span in &arrays {
            // SAFETY: passed on to the caller.
            let bytes = unsafe {
                std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(span.start), span.len())
            };
            let file = tempfile::tempfile().and_then(|mut file| file.write_all(bytes).map(|()| file));
            let file = Arc::new(file.map_err(|error| error.to_string())?);
            filed.push((span.clone(), Some(Filed { file, offset: 0, name: "a test's file".into() })));
            bytes.fill(POISON);
        }
        let rank = Rank::new(world, Shares::even(world.size()), seed);
        // SAFETY: passed on to the caller.
        unsafe { rank.spread(filed, None) };
        rank.set_off().map(|()| Self { rank, arrays })
    }

    /// Gives every rank all of the arrays, which must be on the host.
    pub fn gather(&self) -> Result<(), String> {
        self.arrays.iter().try_for_each(|span| self.rank.gather(span))
    }
}
