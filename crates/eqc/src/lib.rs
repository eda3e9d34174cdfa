//! Reads Equalizer's `.eqc` files, with an extension for pipes that compute. `docs/eqc.md` has the rules.
//!
//! Bytes become `tokens`, then a `tree` that follows the `grammar`. From the tree come the `resources` that a file
//! declares, the `compounds` of one layout, and their `ranges`. Hosts and commands are only ever text here: this crate
//! opens no file or socket and starts no process.

mod compounds;
mod grammar;
mod names;
mod ranges;
mod resources;
mod tokens;
mod tree;

use std::ops::Range;

use resources::Resources;
use tokens::Place;

/// Larger files are refused.
pub const MOST_BYTES: usize = 16 << 20;

/// What a file says about one of its layouts.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// By rank: the `appNode`, written or not, then the others in the file's order.
    pub nodes: Vec<Node>,
    /// Sorted by range. The ranges that are not empty tile `0..1` exactly.
    pub workers: Vec<Worker>,
    /// At least 0 and below 1, if an equalizer turns balancing on.
    pub damping: Option<f64>,
    /// The name of each layout, or its index if it has none.
    pub layouts: Vec<String>,
    /// The one that was chosen, if there are any.
    pub layout: Option<String>,
    /// What the user should know about parts of the file that had no effect.
    pub notes: Vec<String>,
}

/// A rank.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Its `name`.
    pub name: Option<String>,
    /// Its `host`, or else the first `hostname` of its connections.
    pub host: Option<String>,
    /// In the file's order.
    pub pipes: Vec<Pipe>,
}

/// A device of a rank.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipe {
    /// Its `name`.
    pub name: Option<String>,
    /// Its `device`, which counts the GPUs that can draw.
    pub device: Option<u32>,
    /// The attribute `cuda_device`.
    pub cuda_device: Option<u32>,
    /// The attribute `cuda_sync_mode`.
    pub sync_mode: Option<SyncMode>,
    /// The attribute `cuda_gl_interop`, in either spelling, or else the global default.
    pub gl_interop: bool,
    /// Without one it can only compute.
    pub has_window: bool,
}

/// How a thread waits for its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncMode {
    /// Polls, and lets other threads run in between.
    Yield,
    /// Sleeps.
    Block,
    /// Polls without a pause.
    Spin,
}

/// A compound that computes or draws. A pipe may have several.
#[derive(Clone, Debug, PartialEq)]
pub struct Worker {
    /// An index of [`Config::nodes`].
    pub node: usize,
    /// An index of that node's [`Node::pipes`].
    pub pipe: usize,
    /// The part of the whole work that it computes, which may be empty.
    pub range: Range<f64>,
    /// Where the compound starts, from 1.
    pub line: usize,
    /// It has the task `DRAW`, and its pipe has a window.
    pub draws: bool,
    /// False only if its tasks list `DRAW` and then `COMPUTE`.
    pub computes_first: bool,
}

/// Why a file was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Error {
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// What is wrong there.
    pub message: String,
}

impl Config {
    /// Reads a file. `layout` is a name or an index; the default is the first that a canvas lists.
    pub fn parse(bytes: &[u8], layout: Option<&str>) -> Result<Config, Error> {
        let text = tokens::decode(bytes)?;
        let file = tree::parse(&text)?;

        let mut configs: Vec<_> = file.all("server").chain([&file]).flat_map(|block| block.all("config")).collect();
        configs.sort_by_key(|config| config.place);
        let config = *configs.first().ok_or_else(|| Place::START.error("the file has no `config` block"))?;
        let mut notes = Vec::new();
        if let Some(next) = configs.get(1) {
            notes.push(format!("only the first `config` is used, and another starts on line {}", next.place.line));
        }

        let resources = Resources::read(&file, config)?;
        let chosen = resources.choose_layout(layout, config.place)?;
        let root = compounds::read(config, &resources, chosen)?;
        let damping = root.damping(&mut notes);
        let layouts = resources.layout_names();
        let layout = chosen.map(|index| layouts[index].clone());
        let workers = ranges::assign(&root, layout.as_deref())?;
        Ok(Config { nodes: resources.nodes, workers, damping, layouts, layout, notes })
    }
}
