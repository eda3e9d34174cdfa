//! Which words each block may hold, and what follows them.

use Shape::*;

/// Each row has words, with blanks between them, and the shape of their values.
pub type Rules = &'static [(&'static str, Shape)];

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Number,
    /// A whole number that is not negative.
    Count,
    /// A name or an index.
    Reference,
    /// The same, or `OFF`.
    ReferenceOrOff,
    /// One of these words, in either case.
    Choice(&'static str),
    /// Values between `[` and `]`.
    List,
    /// A name, or a destination between `(` and `)`.
    Channel,
    /// Fields between `{` and `}`. A function, since the rules of a compound hold themselves.
    Block(fn() -> Rules),
    /// A value or a list that means nothing for computing.
    IgnoredValue,
    /// The same, for a block.
    IgnoredBlock,
}

const SWITCH: Shape = Choice("on off");

pub const FILE: Rules = &[("global", Block(|| GLOBAL)), ("server", Block(|| SERVER)), ("config", Block(|| CONFIG))];

/// A word that ends in `*` stands for all that start like it.
const GLOBAL: Rules = &[
    ("EQ_PIPE_IATTR_HINT_CUDA_GL_INTEROP", SWITCH),
    ("EQ_CONNECTION_SATTR_HOSTNAME", Text),
    ("EQ_PIPE_IATTR_HINT_THREAD EQ_PIPE_IATTR_HINT_AFFINITY", IgnoredValue),
    ("EQ_CONNECTION_* EQ_CONFIG_* EQ_NODE_* EQ_WINDOW_* EQ_CHANNEL_* EQ_VIEW_* EQ_COMPOUND_*", IgnoredValue),
];

const SERVER: Rules = &[("connection", Block(|| CONNECTION)), ("config", Block(|| CONFIG))];

const CONNECTION: Rules =
    &[("hostname", Text), ("type interface port TCPIP_port bandwidth filename PIPE_filename", IgnoredValue)];

const CONFIG: Rules = &[
    ("name", Text),
    ("appNode node", Block(|| NODE)),
    ("layout", Block(|| LAYOUT)),
    ("canvas", Block(|| CANVAS)),
    ("compound", Block(|| COMPOUND)),
    ("latency", IgnoredValue),
    ("attributes observer", IgnoredBlock),
];

const NODE: Rules = &[
    ("name host", Text),
    ("connection", Block(|| CONNECTION)),
    ("pipe", Block(|| PIPE)),
    ("attributes", Block(|| NODE_ATTRIBUTES)),
];

const NODE_ATTRIBUTES: Rules =
    &[("launch_command launch_command_quote launch_timeout thread_model hint_affinity hint_statistics", IgnoredValue)];

const PIPE: Rules = &[
    ("name", Text),
    ("device", Count),
    ("window", Block(|| WINDOW)),
    ("attributes", Block(|| PIPE_ATTRIBUTES)),
    ("port viewport", IgnoredValue),
];

const PIPE_ATTRIBUTES: Rules = &[
    ("cuda_device", Count),
    ("cuda_sync_mode", Choice("yield block spin")),
    ("cuda_gl_interop hint_cuda_GL_interop", SWITCH),
    ("hint_thread hint_affinity", IgnoredValue),
];

const WINDOW: Rules =
    &[("name", Text), ("channel", Block(|| CHANNEL)), ("viewport", IgnoredValue), ("attributes", IgnoredBlock)];

const CHANNEL: Rules = &[("name", Text), ("viewport drawable", IgnoredValue), ("attributes", IgnoredBlock)];

const LAYOUT: Rules = &[("name", Text), ("view", Block(|| VIEW))];

const VIEW: Rules =
    &[("name", Text), ("mode viewport observer", IgnoredValue), ("attributes wall projection", IgnoredBlock)];

const CANVAS: Rules = &[
    ("name", Text),
    ("layout", ReferenceOrOff),
    ("segment", Block(|| SEGMENT)),
    ("wall projection swapbarrier", IgnoredBlock),
];

const SEGMENT: Rules =
    &[("name channel", Text), ("eye viewport", IgnoredValue), ("wall projection swapbarrier", IgnoredBlock)];

const COMPOUND: Rules = &[
    ("compound", Block(|| COMPOUND)),
    ("name pipe", Text),
    ("channel", Channel),
    ("range task", List),
    ("load_equalizer tree_equalizer", Block(|| EQUALIZER)),
    ("viewport buffer buffers eye zoom pixel subpixel period phase", IgnoredValue),
    ("attributes wall projection swapbarrier outputframe inputframe outputtiles inputtiles", IgnoredBlock),
    ("DFR_equalizer framerate_equalizer monitor_equalizer view_equalizer tile_equalizer", IgnoredBlock),
];

pub const DESTINATION: Rules = &[("canvas segment layout view", Reference)];

const EQUALIZER: Rules = &[
    ("damping", Number),
    ("mode", Choice("2D DB HORIZONTAL VERTICAL")),
    ("boundary resistance assemble_only_limit", IgnoredValue),
];

pub fn words(rules: Rules) -> impl Iterator<Item = &'static str> + Clone {
    rules.iter().flat_map(|(words, _)| words.split(' '))
}

pub fn shape(rules: Rules, word: &str) -> Option<Shape> {
    let fits = |known: &str| known.strip_suffix('*').map_or(known == word, |start| word.starts_with(start));
    rules.iter().find(|(words, _)| words.split(' ').any(fits)).map(|&(_, shape)| shape)
}

/// Where a word belongs that would change the result, so that no ignored block may swallow it.
pub fn home(word: &str) -> Option<&'static str> {
    match word {
        "range" | "task" | "load_equalizer" | "tree_equalizer" => Some("a `compound`"),
        "compound" => Some("a `config` or a `compound`"),
        "cuda_device" | "cuda_sync_mode" | "cuda_gl_interop" | "hint_cuda_GL_interop" => {
            Some("the `attributes` of a pipe")
        }
        _ => None,
    }
}
