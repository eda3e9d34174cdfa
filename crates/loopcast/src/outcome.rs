//! What a call gave, and where its loops ran.

use std::time::Duration;

use loopcast_runtime::LaunchRecord;

use crate::Number;

/// What a call gave.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What the function returned; `None` for `void`.
    pub result: Option<Number>,
    /// How long it ran, kernels' builds included. An enqueued call's last kernels may run on after this.
    pub time: Duration,
    /// One for each loop and device. Where no device is named, loops too small to launch are left out.
    pub launches: Vec<Launch>,
}

/// The launches of one loop on one device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The loop's file.
    pub file: String,
    /// Its line, from 1.
    pub line: u32,
    /// Its column, from 1.
    pub column: u32,
    /// The device's id.
    pub device: String,
    /// The iterations of all these launches together.
    pub iterations: u64,
    /// How many launches there were.
    pub times: u64,
    /// On the CPU, the most threads that one was shared among.
    pub threads: Option<u32>,
    /// Why it did not run on the named device.
    pub fallback: Option<String>,
}

impl Launch {
    pub(crate) fn of(LaunchRecord { site, iterations, times, threads, device, fallback }: LaunchRecord) -> Self {
        let (file, threads) = (site.file.to_string(), (threads > 0).then_some(threads));
        Self { file, line: site.line, column: site.column, device, iterations, times, threads, fallback }
    }
}
