//! How a stream went.

use std::fmt;
use std::time::Duration;

use loopcast_stream::Ended;
use loopcast_stream::osc::Server;

use crate::{Error, Result};

/// Where a stream ran, and how it kept its deadlines. It displays as `loopcast stream` prints it.
#[derive(Clone, Debug)]
pub struct Report(loopcast_stream::Report);

/// A summary of many times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Times {
    /// Half were no longer.
    pub median: Duration,
    /// 999 in 1000 were no longer.
    pub percentile_99_9: Duration,
    /// The longest.
    pub worst: Duration,
}

impl Times {
    fn of(times: &loopcast_stream::report::Times) -> Self {
        Self { median: times.median, percentile_99_9: times.percentile_99_9, worst: times.worst }
    }
}

impl Report {
    pub(super) fn of(Ended { mut report, result, .. }: Ended, servers: &[Server]) -> Result<Self> {
        report.notes.extend(servers.iter().flat_map(Server::refusals));
        result.map(|()| Self(report)).map_err(Error::of_stream)
    }

    /// Such as `cpu` or `cuda:0`.
    pub fn device(&self) -> &str {
        &self.0.device
    }

    /// `threads`, `persistent kernel` or `launches`.
    pub fn way(&self) -> &str {
        self.0.way
    }

    /// The blocks that ran.
    pub fn blocks(&self) -> u64 {
        self.0.blocks
    }

    /// Their frames.
    pub fn frames(&self) -> u64 {
        self.0.frames
    }

    /// How many of them ended after their deadlines.
    pub fn missed(&self) -> u64 {
        self.0.missed
    }

    /// The periods that went by with no block, such as a server's overruns or a camera's dropped pictures.
    pub fn lost(&self) -> u64 {
        self.0.lost
    }

    /// The blocks that a file was too slow for. They are silent.
    pub fn dropouts(&self) -> u64 {
        self.0.dropouts
    }

    /// The time of each block, from its input to its output.
    pub fn block_time(&self) -> Times {
        Times::of(&self.0.times)
    }

    /// How late this machine wakes a sleeping thread.
    pub fn jitter(&self) -> Times {
        Times::of(&self.0.jitter)
    }

    /// What else the user should know.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// All of it, as `loopcast stream --json` prints it.
    pub fn to_json(&self) -> String {
        self.0.to_json().to_string()
    }

    /// The histograms, as an SVG picture.
    pub fn to_svg(&self) -> String {
        self.0.to_svg()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}
