//! How long things took, in constant memory.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use crate::realtime;

/// An hour. Longer times count as this, though the worst is kept as it was.
const MOST_NANOSECONDS: u64 = 3_600_000_000_000;

/// The machine's jitter is measured for this long, where the stream itself does not show it.
const PROBE_TIME: Duration = Duration::from_millis(100);

/// Counts times, to a part in a thousand, and never allocates.
pub(crate) struct Recorder {
    counts: Histogram<u64>,
    worst: Duration,
}

/// A summary of many times.
#[derive(Clone, Debug, Default)]
pub struct Times {
    /// How many there were.
    pub count: u64,
    /// Half were no longer.
    pub median: Duration,
    /// 999 in 1000 were no longer.
    pub percentile_99_9: Duration,
    /// The longest.
    pub worst: Duration,
    /// How many fell into each bin, from the first. See [`edge`].
    pub bins: Vec<u64>,
}

/// Where a bin starts. There are six to a factor of ten.
pub fn edge(bin: usize) -> Duration {
    let Some(step) = bin.checked_sub(1) else { return Duration::ZERO };
    Duration::from_nanos([10, 15, 20, 30, 50, 70][step % 6] * 10_u64.pow(step as u32 / 6))
}

/// The bin that a time falls into.
pub(super) fn bin_of(time: Duration) -> usize {
    (1..).take_while(|&bin| edge(bin) <= time.min(Duration::from_nanos(MOST_NANOSECONDS))).count()
}

impl Recorder {
    pub fn new() -> Self {
        let mut counts = Histogram::new_with_bounds(1, MOST_NANOSECONDS, 3).expect("the bounds are in order");
        // This touches its pages.
        counts.reset();
        Self { counts, worst: Duration::ZERO }
    }

    pub fn record(&mut self, time: Duration) {
        self.counts.saturating_record(time.as_nanos() as u64);
        self.worst = self.worst.max(time);
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Records how late this thread wakes from sleeps of about a period.
    pub fn probe(&mut self, period: Option<Duration>) {
        realtime::wake_punctually();
        let nap = period.unwrap_or(Duration::MAX).clamp(Duration::from_micros(100), Duration::from_millis(1));
        let began = Instant::now();
        while self.is_empty() || began.elapsed() < PROBE_TIME {
            let due = Instant::now() + nap;
            std::thread::sleep(nap);
            self.record(due.elapsed());
        }
    }

    pub fn summary(&self) -> Times {
        let at = |quantile| Duration::from_nanos(self.counts.value_at_quantile(quantile)).min(self.worst);
        let mut bins = Vec::new();
        for step in self.counts.iter_recorded() {
            let bin = bin_of(Duration::from_nanos(step.value_iterated_to()).min(self.worst));
            bins.resize(bin + 1, 0);
            bins[bin] += step.count_at_value();
        }
        Times { count: self.counts.len(), median: at(0.5), percentile_99_9: at(0.999), worst: self.worst, bins }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_and_bins_are_those_of_the_times() {
        let mut recorder = Recorder::new();
        (1..=10_000).for_each(|micros| recorder.record(Duration::from_micros(micros)));
        let times = recorder.summary();
        for (found, micros) in [(times.median, 5000.0), (times.percentile_99_9, 9990.0), (times.worst, 10_000.0)] {
            assert!((found.as_secs_f64() * 1e6 / micros - 1.0).abs() < 1e-3, "{found:?}");
        }
        assert_eq!(times.bins.iter().sum::<u64>(), 10_000);
        assert_eq!(times.bins[bin_of(Duration::from_micros(35))], 20);
        assert_eq!(edge(bin_of(Duration::from_micros(35))), Duration::from_micros(30));
    }
}
