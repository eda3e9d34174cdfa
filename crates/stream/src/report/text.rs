//! The report for a terminal.

use std::fmt::{self, Display, Formatter};

use loopcast_formats::text::plural;
use loopcast_runtime::CPU;

use super::times::bin_of;
use super::{Report, Times, edge, share, show};

const BAR_COLUMNS: usize = 20;

impl Report {
    /// What ran, and where.
    pub(super) fn headline(&self) -> String {
        let how = match (self.way, self.cores.len()) {
            ("threads", 0 | 1) => "on one thread".into(),
            ("threads", count) => format!("on {count} threads"),
            ("launches", _) if self.blocks > 0 && self.launches.iter().all(|it| it.device == CPU) => {
                "which was given no loop, so all ran on the CPU".into()
            }
            ("launches", _) => "with launches for each block".into(),
            ("alternating", _) => "which take blocks in turn".into(),
            (way, _) => format!("as a {way}"),
        };
        let sound = |(block, rate)| format!(" of {} at {rate} Hz", plural(block, "frame"));
        let (sound, blocks) = (self.block.zip(self.rate).map(sound), plural(self.blocks, "block"));
        let Self { function, device, .. } = self;
        format!("{function}: {blocks}{} in {}, on {device}, {how}", sound.unwrap_or_default(), show(self.time))
    }

    pub(super) fn conditions(&self) -> String {
        let core =
            self.cores.first().map(|core| format!("core {core}{}", if self.is_isolated { " (isolated)" } else { "" }));
        let clock = if self.is_live { format!("clock: {}", self.clock) } else { "not paced".into() };
        let priority = self.priority.map(|priority| format!("real-time priority {priority}"));
        let locked = self.is_locked.then(|| "memory locked".into());
        [Some(clock), core.or(Some("any core".into())), priority, locked]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub(super) fn deadlines(&self) -> String {
        let Some(period) = self.period else { return "there were no deadlines".into() };
        let load = 100.0 * self.times.median.div_duration_f64(period);
        let missed = if self.is_live { "missed" } else { "that would have been missed" };
        let lost = (self.lost > 0).then(|| format!(", and {} had no block", plural(self.lost, "period")));
        let (lost, decimals) = (lost.unwrap_or_default(), if load < 1.0 { 2 } else { 1 });
        format!(
            "deadlines {missed}: {}{lost}; the median block takes {load:.decimals$}% of its {}",
            self.missed,
            show(period)
        )
    }
}

/// The notes are left out, since they are shown as they come.
impl Display for Report {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "{}\n{}\n{}\n", self.headline(), self.conditions(), self.deadlines())?;
        writeln!(out, "{:16}{:>10}{:>10}{:>10}", "", "median", "99.9%", "worst")?;
        for (name, times) in [("block time", &self.times), ("machine's jitter", &self.jitter)] {
            writeln!(
                out,
                "{name:16}{:>10}{:>10}{:>10}",
                show(times.median),
                show(times.percentile_99_9),
                show(times.worst)
            )?;
        }
        let width = BAR_COLUMNS + 12;
        writeln!(out, "\n{:>9}  {:width$}machine's jitter", "from", "blocks (log scale)")?;
        let deadline = self.period.map(bin_of);
        let is_empty = |bin: usize| {
            deadline != Some(bin) && [&self.times, &self.jitter].iter().all(|it| it.bins.get(bin).unwrap_or(&0) == &0)
        };
        // The first empty bin of a run stands for the rest.
        for bin in self.bins().filter(|&bin| !is_empty(bin) || !is_empty(bin.saturating_sub(1))) {
            let bar = |times: &Times| match times.bins.get(bin) {
                Some(&count @ 1..) => {
                    let length = share(count, times.bins.iter().copied().max().unwrap_or(0)) * BAR_COLUMNS as f64;
                    format!("{} {count}", "█".repeat(length.ceil() as usize))
                }
                _ => String::new(),
            };
            let mark = if deadline == Some(bin) { "◀ deadline" } else { "" };
            let line = format!("{:>9}  {:width$}{:width$}{mark}", show(edge(bin)), bar(&self.times), bar(&self.jitter));
            writeln!(out, "{}", line.trim_end())?;
        }
        writeln!(out)?;
        self.advice().iter().try_for_each(|advice| writeln!(out, "{advice}"))
    }
}
