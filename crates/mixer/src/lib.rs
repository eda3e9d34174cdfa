//! A mixing console whose signal path is plain C.

/// The source of the signal path.
pub const SIGNAL_PATH: &str = include_str!("../c/mixer.c");
