//! What a call gave, and where its loops ran.

use std::collections::BTreeMap;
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
    /// The iterations of all these launches together, but for those that only prepare, such as an inspection.
    pub iterations: u64,
    /// How many launches there were.
    pub times: u64,
    /// How many of them each stage had: `proved` for a loop that needs no others, or such as `inspect` and `parallel`.
    pub stages: BTreeMap<&'static str, u64>,
    /// On the CPU, the most threads that one was shared among.
    pub threads: Option<u32>,
    /// Why it did not run on the named device.
    pub fallback: Option<String>,
}

impl Launch {
    /// The runtime has a record for each stage.
    pub(crate) fn all_of(records: Vec<LaunchRecord>) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for LaunchRecord { site, iterations, times, threads, device, fallback } in records {
            let (file, line, column) = (site.file.to_string(), site.line, site.column);
            let place =
                all.iter().position(|it| (&it.file, it.line, it.column, &it.device) == (&file, line, column, &device));
            let stages = BTreeMap::new();
            let launch = match place {
                Some(place) => &mut all[place],
                None => all.push_mut(Self {
                    file,
                    line,
                    column,
                    device,
                    iterations: 0,
                    times: 0,
                    stages,
                    threads: None,
                    fallback: None,
                }),
            };
            launch.iterations += if site.stage.is_preparation() { 0 } else { iterations };
            launch.times += times;
            *launch.stages.entry(site.stage.name()).or_default() += times;
            launch.threads = launch.threads.max((threads > 0).then_some(threads));
            launch.fallback = launch.fallback.take().or(fallback);
        }
        all
    }
}
