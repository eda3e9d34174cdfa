//! What a configuration file gives each rank to do.

use std::ops::Range;
use std::path::Path;

use loopcast_runtime::Pipes;

use super::Cluster;
use crate::internal::machine_of;
use crate::{Error, ErrorKind, Result, Runtime, Wait};

/// An Equalizer `.eqc` file.
pub struct Config(Pipes);

/// One range of the work, and the device that has it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pipe {
    /// Its name in the file.
    pub name: Option<String>,
    /// The rank that has it.
    pub rank: usize,
    /// Its fractions of the work. Together the pipes have 0 to 1.
    pub range: Range<f64>,
    /// For a pipe of this rank, what [`Runtime::device`] takes, if the file says.
    pub device: Option<String>,
    /// Whether it draws too.
    pub draws: bool,
    /// Whether it computes before it draws, or after.
    pub computes_first: bool,
    /// Whether its results should go to GL without a trip through the host.
    pub gl_interop: bool,
}

fn misuse(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl Config {
    /// Reads a file, and takes a layout of it, or its first. It fails unless the job has a rank for each node.
    pub fn read(cluster: &Cluster, file: impl AsRef<Path>, layout: Option<&str>) -> Result<Self> {
        let pipes = Pipes::read(file.as_ref(), layout).map_err(misuse)?;
        pipes.ensure_fits(cluster.0).map(|()| Self(pipes)).map_err(misuse)
    }

    /// What this rank's `cuda_sync_mode` asks of [`crate::Options::wait`].
    pub fn wait(&self, cluster: &Cluster) -> Option<Wait> {
        self.0.wait(cluster.rank())
    }

    /// Those of all ranks, in the order of their ranges. It fails if one of this rank's names a device that is absent.
    pub fn pipes(&self, cluster: &Cluster, runtime: &Runtime) -> Result<Vec<Pipe>> {
        let mut all = Vec::new();
        for worker in &self.0.config.workers {
            let (rank, pipe) = (worker.node, &self.0.config.nodes[worker.node].pipes[worker.pipe]);
            all.push(Pipe {
                name: pipe.name.clone(),
                rank,
                range: worker.range.clone(),
                device: if rank == cluster.rank() {
                    self.0.device(machine_of(runtime), pipe).map_err(misuse)?
                } else {
                    None
                },
                draws: worker.draws,
                computes_first: worker.computes_first,
                gl_interop: pipe.gl_interop,
            });
        }
        Ok(all)
    }
}

impl Pipe {
    /// Its part of so many elements.
    pub fn part_of(&self, count: usize) -> Range<usize> {
        let at = |fraction: f64| (fraction * count as f64).round() as usize;
        at(self.range.start)..at(self.range.end)
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Config").finish_non_exhaustive()
    }
}
