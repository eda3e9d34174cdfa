//! What a configuration file means for one rank: its shares, and its devices.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use loopcast_cluster::World;
use loopcast_drivers::Kind;
use loopcast_eqc::{Config, MOST_BYTES, Pipe, SyncMode};

use super::Shares;
use crate::{CPU, Machine, Wait};

/// A configuration file, and its name.
pub struct Pipes {
    /// What the file says.
    pub config: Config,
    name: String,
}

/// The device that a pipe stands for, as far as the file says, and whether it is only a wish.
pub fn device_of(pipe: &Pipe) -> Option<(String, bool)> {
    let is_id = |name: &&String| {
        let (kind, number) = name.split_once(':').unwrap_or((name, "0"));
        number.parse::<usize>().is_ok() && (kind == CPU || Kind::ALL.iter().any(|it| it.name() == kind))
    };
    let named = pipe.cuda_device.map(|number| format!("cuda:{number}")).or(pipe.name.as_ref().filter(is_id).cloned());
    named.map(|id| (id, false)).or(pipe.gl_interop.then(|| (format!("cuda:{}", pipe.device.unwrap_or(0)), true)))
}

impl Pipes {
    /// Reads a file, and takes one of its layouts.
    pub fn read(path: &Path, layout: Option<&str>) -> Result<Self, String> {
        let (name, mut bytes) = (path.display().to_string(), Vec::new());
        let read = path.metadata().and_then(|found| match found.is_file() {
            true => std::fs::File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes),
            false => Err(std::io::Error::other("it is not a regular file")),
        });
        read.map_err(|cause| format!("cannot read {name}: {cause}"))?;
        Config::parse(&bytes, layout).map_err(|error| format!("{name}:{error}")).map(|config| Self { config, name })
    }

    /// Fails unless there is a rank for each node.
    pub fn ensure_fits(&self, world: &World) -> Result<(), String> {
        let (Self { name, config }, ranks) = (self, world.size());
        let (nodes, count) =
            (config.nodes.len(), |count: usize, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" }));
        match nodes == ranks {
            true => Ok(()),
            false => Err(format!(
                "{name} has {}, but the job has {}; start it with `mpirun -n {nodes}`",
                count(nodes, "node"),
                count(ranks, "rank")
            )),
        }
    }

    /// Those of the ranks.
    pub fn shares(&self) -> Shares {
        Shares::new(self.config.workers.iter().map(|it| (it.node, it.range.end - it.range.start)), self.config.damping)
    }

    /// How a rank is to wait, if one of its pipes says.
    pub fn wait(&self, rank: usize) -> Option<Wait> {
        self.config.nodes[rank].pipes.iter().find_map(|pipe| pipe.sync_mode).map(|mode| match mode {
            SyncMode::Yield => Wait::Yield,
            SyncMode::Block => Wait::Block,
            SyncMode::Spin => Wait::Spin,
        })
    }

    /// The name of a pipe's device, or `None` if the file leaves that open. An error says that it is absent.
    pub fn device(&self, machine: &Arc<Machine>, pipe: &Pipe) -> Result<Option<String>, String> {
        let Some((id, is_wish)) = device_of(pipe) else { return Ok(None) };
        match machine.target(&id) {
            Ok(target) => Ok(Some(target.name().into())),
            Err(_) if is_wish => Ok(None),
            Err(why) => Err(format!("{} names {why}", self.name)),
        }
    }

    /// The name of the target that a rank's pipes make together. Those that leave their device open get `usual`.
    pub fn target(&self, machine: &Arc<Machine>, rank: usize, usual: &str) -> Result<String, String> {
        let (mut lengths, mut open) = (Vec::<(String, f64)>::new(), 0.0);
        let mut add = |id: &str, length| match lengths.iter_mut().find(|it| it.0 == id) {
            Some(known) => known.1 += length,
            None => lengths.push((id.into(), length)),
        };
        for worker in self.config.workers.iter().filter(|it| it.node == rank && !it.range.is_empty()) {
            let length = worker.range.end - worker.range.start;
            match self.device(machine, &self.config.nodes[rank].pipes[worker.pipe])? {
                Some(id) => add(&id, length),
                None => open += length,
            }
        }
        if lengths.is_empty() {
            return Ok(usual.into());
        } else if open > 0.0 {
            let id = if usual == "auto" || usual.contains(',') {
                CPU.into()
            } else {
                machine.target(usual)?.name().to_owned()
            };
            match lengths.iter_mut().find(|it| it.0 == id) {
                Some(known) => known.1 += open,
                None => lengths.push((id, open)),
            }
        }
        let word = |(id, length): &(String, f64)| match self.config.damping {
            None if lengths.len() > 1 => format!("{id}={}", length.max(1e-9)),
            _ => id.clone(),
        };
        Ok(lengths.iter().map(word).collect::<Vec<_>>().join(","))
    }
}
