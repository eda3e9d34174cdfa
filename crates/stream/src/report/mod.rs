//! How a stream went.

mod plot;
mod text;
mod times;

use std::ops::Range;
use std::time::Duration;

use loopcast_runtime::LaunchRecord;
use serde_json::{Value, json};

use crate::engine::{Placement, Way};

pub(crate) use times::Recorder;
pub use times::{Times, edge};

/// Where a stream ran, and how it kept its deadlines.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The function's name.
    pub function: String,
    /// Such as `cpu` or `cuda:0`.
    pub device: String,
    /// `threads`, `persistent kernel`, `launches` or `alternating`.
    pub way: &'static str,
    /// The loops that were launched. A persistent kernel has none.
    pub launches: Vec<LaunchRecord>,
    /// What said when blocks were due: `none`, `timer`, `caller`, or a device.
    pub clock: String,
    /// Whether anything did.
    pub is_live: bool,
    /// The core of the thread that ran blocks, and then those of the workers.
    pub cores: Vec<usize>,
    /// Whether the kernel keeps other work from the first of them.
    pub is_isolated: bool,
    /// That thread's real-time priority.
    pub priority: Option<i32>,
    /// Whether memory was locked.
    pub is_locked: bool,
    /// The frames in a whole block of sound.
    pub block: Option<usize>,
    /// Its frames in a second.
    pub rate: Option<usize>,
    /// The time that a block has.
    pub period: Option<Duration>,
    /// How many ran.
    pub blocks: u64,
    /// Their frames.
    pub frames: u64,
    /// How many ended after their deadlines.
    pub missed: u64,
    /// Periods that went by with no block.
    pub lost: u64,
    /// Blocks that a file was too slow for.
    pub dropouts: u64,
    /// Whether it had an end, and was stopped before that.
    pub is_cut_short: bool,
    /// From the first block to the end.
    pub time: Duration,
    /// The time of each block, from its input to its output.
    pub times: Times,
    /// How late a sleeping thread woke, under the same conditions.
    pub jitter: Times,
    /// What else the user should know.
    pub notes: Vec<String>,
}

impl Report {
    pub(crate) fn place(&mut self, placement: &Placement) {
        self.device.clone_from(&placement.device);
        self.launches.clone_from(&placement.launches);
        self.way = match placement.way {
            Way::Threads => "threads",
            Way::PersistentKernel => "persistent kernel",
            Way::Launches => "launches",
            Way::Alternating => "alternating",
        };
        let fallbacks = placement.launches.iter().filter_map(|launch| {
            launch.fallback.as_ref().map(|reason| format!("{}:{}: {reason}", launch.site.file, launch.site.line))
        });
        for note in placement.notes.iter().cloned().chain(fallbacks) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    /// What would make the deadlines safer.
    pub fn advice(&self) -> Vec<String> {
        let Some(period) = self.period.filter(|_| self.blocks > 0) else { return Vec::new() };
        let mut advice = Vec::new();
        if self.times.median > period {
            advice.push(
                "The function itself is too slow for this period: see `loopcast explain`, or give it more cores.",
            );
        } else if self.times.median + self.jitter.worst > period {
            advice.push("This machine can wake a thread too late for this period: use larger blocks, or quieten it.");
        }
        if !self.is_isolated {
            advice.push("Isolate a core: boot with isolcpus=N nohz_full=N rcu_nocbs=N, and live streams will use it.");
        }
        advice.push("For the least jitter, run from an initramfs, with no disk or services. See docs/stream.md.");
        advice.into_iter().map(String::from).collect()
    }

    /// The bins from the first to the last that holds a time or the deadline.
    fn bins(&self) -> Range<usize> {
        let both = [&self.times.bins, &self.jitter.bins];
        let used = both.into_iter().flat_map(|bins| (0..bins.len()).filter(|&bin| bins[bin] > 0));
        let used = used.chain(self.period.map(times::bin_of));
        used.clone().min().unwrap_or(0)..used.max().map_or(0, |last| last + 1)
    }

    /// All of it. Times are in seconds.
    pub fn to_json(&self) -> Value {
        let times = |times: &Times| {
            let bins = times.bins.iter().enumerate().filter(|(_, count)| **count > 0);
            let bin = |(bin, count)| json!({"from": edge(bin).as_secs_f64(), "to": edge(bin + 1).as_secs_f64(), "count": count});
            json!({
                "median": times.median.as_secs_f64(), "p999": times.percentile_99_9.as_secs_f64(),
                "worst": times.worst.as_secs_f64(), "count": times.count, "histogram": bins.map(bin).collect::<Vec<_>>(),
            })
        };
        let launch = |LaunchRecord { site, device, iterations, times, threads, fallback }: &LaunchRecord| {
            json!({
                "file": *site.file, "line": site.line, "column": site.column, "device": device, "iterations": iterations,
                "stage": site.stage.name(), "times": times, "threads": (*threads > 0).then_some(threads), "fallback": fallback,
            })
        };
        json!({
            "function": self.function, "device": self.device, "way": self.way, "clock": self.clock,
            "cores": self.cores, "isolated": self.is_isolated, "priority": self.priority, "locked": self.is_locked,
            "block": self.block, "rate": self.rate, "period": self.period.map(|period| period.as_secs_f64()),
            "blocks": self.blocks, "frames": self.frames, "seconds": self.time.as_secs_f64(), "cut_short": self.is_cut_short,
            "missed": self.missed, "lost": self.lost, "dropouts": self.dropouts,
            "block_time": times(&self.times), "jitter": times(&self.jitter), "notes": self.notes, "advice": self.advice(),
            "launches": self.launches.iter().map(launch).collect::<Vec<_>>(),
        })
    }
}

fn show(time: Duration) -> String {
    loopcast_formats::text::show_time(time.as_secs_f64())
}

/// A bar's share of the full length. It is logarithmic, since the rare times are the ones that matter.
fn share(count: u64, most: u64) -> f64 {
    (count as f64).ln_1p() / (most.max(1) as f64).ln_1p()
}
