//! The report for a terminal.

use std::fmt::{self, Display, Formatter};

use super::times::bin_of;
use super::{Report, Times, edge, share, show};

const BAR_COLUMNS: usize = 20;

impl Report {
    /// What ran, and where.
    pub(super) fn headline(&self) -> String {
        let how = match (self.way, self.cores.len()) {
            ("threads", 0 | 1) => "on one thread".into(),
            ("threads", count) => format!("on {count} threads"),
            ("launches", _) => "with launches for each block".into(),
            (way, _) => format!("as a {way}"),
        };
        let sound = self.block.zip(self.rate).map(|(block, rate)| format!(" of {block} frames at {rate} Hz"));
        let Self { function, blocks, device, .. } = self;
        format!("{function}: {blocks} blocks{} in {}, on {device}, {how}", sound.unwrap_or_default(), show(self.time))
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
        let lost = if self.lost > 0 { format!(", and {} periods had no block", self.lost) } else { String::new() };
        format!("deadlines {missed}: {}{lost}; the median block takes {load:.1}% of its {}", self.missed, show(period))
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
        for bin in self.bins() {
            let bar = |times: &Times| match times.bins.get(bin) {
                Some(&count @ 1..) => {
                    let length = share(count, times.bins.iter().copied().max().unwrap_or(0)) * BAR_COLUMNS as f64;
                    format!("{} {count}", "█".repeat(length.ceil() as usize))
                }
                _ => String::new(),
            };
            let mark = if self.period.map(bin_of) == Some(bin) { "◀ deadline" } else { "" };
            let line = format!("{:>9}  {:width$}{:width$}{mark}", show(edge(bin)), bar(&self.times), bar(&self.jitter));
            writeln!(out, "{}", line.trim_end())?;
        }
        writeln!(out)?;
        self.advice().iter().try_for_each(|advice| writeln!(out, "{advice}"))
    }
}
