//! A timeline, in the JSON format of Chrome's tracing, which Perfetto opens.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use loopcast_ir::Site;
use serde_json::{Value, json};

use crate::lock;

/// Later events are only counted.
const MOST_EVENTS: usize = 1_000_000;

pub struct Trace {
    start: Instant,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    tracks: Vec<Track>,
    /// A device's kernels have no thread.
    numbers: HashMap<(String, Option<ThreadId>), usize>,
    events: Vec<Event>,
    left_out: u64,
}

struct Track {
    name: String,
    /// What turns a time on the track's clock into one on the trace's.
    shift: f64,
}

/// Its times are in microseconds.
struct Event {
    track: usize,
    category: &'static str,
    name: String,
    start: f64,
    /// `None` for a moment.
    length: Option<f64>,
    details: Value,
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

/// A time in seconds, as the details of an event give it.
pub fn rounded_microseconds(seconds: f64) -> f64 {
    (seconds * 1e7).round() / 10.0
}

/// What the timeline calls a loop.
pub fn label(site: &Site) -> String {
    format!("{}:{}", site.file, site.line)
}

impl Record {
    fn track(&mut self, name: &str, thread: Option<ThreadId>, shift: f64) -> usize {
        let number = *self.numbers.entry((name.to_owned(), thread)).or_insert(self.tracks.len());
        if number == self.tracks.len() {
            self.tracks.push(Track { name: name.to_owned(), shift });
        }
        self.tracks[number].shift = self.tracks[number].shift.max(shift);
        number
    }

    fn add(&mut self, event: Event) {
        if self.events.len() < MOST_EVENTS { self.events.push(event) } else { self.left_out += 1 }
    }
}

impl Trace {
    pub fn new() -> Self {
        Self { start: Instant::now(), record: Mutex::default() }
    }

    /// Records what this thread has done since `start`.
    pub fn host_event(&self, track: &str, category: &'static str, name: &str, start: Instant, details: Value) {
        let (length, mut record) = (microseconds(start.elapsed()), lock(&self.record));
        let track = record.track(track, Some(thread::current().id()), 0.0);
        let start = microseconds(start - self.start);
        record.add(Event { track, category, name: name.into(), start, length: Some(length), details });
    }

    /// Records a moment, on a track of no thread.
    pub fn instant_event(&self, track: &str, category: &'static str, name: String, time: Instant, details: Value) {
        let mut record = lock(&self.record);
        let track = record.track(track, None, 0.0);
        record.add(Event { track, category, name, start: microseconds(time - self.start), length: None, details });
    }

    /// Records a kernel, with its times on the device's clock. That clock is set as early as it can be with no kernel
    /// starting before it was enqueued.
    pub fn kernel_event(&self, device: &str, site: &Site, enqueued: Instant, (start, end): (Duration, Duration)) {
        let (length, start) = (microseconds(end.saturating_sub(start)), microseconds(start));
        let mut record = lock(&self.record);
        let track = record.track(device, None, microseconds(enqueued - self.start) - start);
        record.add(Event {
            track,
            category: "kernel",
            name: label(site),
            start,
            length: Some(length),
            details: json!({}),
        });
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let record = lock(&self.record);
        let process = json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "loopcast"}});
        write!(out, "{{\"otherData\": {}, \"traceEvents\": [\n{process}", json!({"left_out": record.left_out}))?;
        for (tid, Track { name, .. }) in (1..).zip(&record.tracks) {
            write!(
                out,
                ",\n{}",
                json!({"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": {"name": name}})
            )?;
        }
        for Event { track, category, name, start, length, details } in &record.events {
            let event = json!({
                "ph": if length.is_some() { "X" } else { "i" }, "pid": 1, "tid": track + 1, "cat": category, "name": name,
                "ts": start + record.tracks[*track].shift, "dur": length.unwrap_or(0.0), "args": details,
            });
            write!(out, ",\n{event}")?;
        }
        writeln!(out, "\n]}}")
    }
}
