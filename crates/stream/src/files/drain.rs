//! From an array to files.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use anyhow::Context;
use loopcast_formats::Draft;
use rtrb::{Consumer, Producer};

use super::{Carrier, Format, POLL, Pace, Plan, Route, Routed, Run, Writer, aligned, copy};
use crate::report::Report;
use crate::status::Status;
use crate::{Arrays, Layout, Result, Signal};

type Sinks = Vec<Routed<Box<dyn Writer>>>;

/// The blocks' end of a ring that files drain.
pub(crate) struct Drain {
    position: usize,
    plan: Arc<Plan>,
    ring: Producer<u8>,
    /// Frames that found no room. Silence stands in for them, so that the files keep their place in time.
    overdue: u64,
    dropouts: u64,
    pub carrier: Carrier<(Result<()>, Sinks)>,
}

fn cannot_write(origin: &str) -> String {
    format!("cannot write {origin}")
}

fn channels_of(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.channel + run.count).max().unwrap_or(0)
}

impl Drain {
    /// `whole` is the format of a file that takes all channels.
    pub fn start(position: usize, layout: Layout, mut sinks: Sinks, whole: &Format, pace: &Pace) -> Result<Self> {
        let plan = Arc::new(Plan::new(layout, &sinks, pace)?);
        for (Routed { file, route, origin }, runs) in sinks.iter_mut().zip(&plan.files) {
            let part = Format { shape: vec![channels_of(runs)], is_planar: false, ..*whole };
            file.begin(if let Route::All = route { whole } else { &part }).with_context(|| cannot_write(origin))?;
        }
        let ((ring, consumer), shared) = (plan.ring(), Arc::clone(&plan));
        let write = move |sinks: &mut Sinks, status: &Status| write_behind(&shared, consumer, sinks, status);
        let carrier = Carrier::start(&plan, pace, sinks, write)?;
        Ok(Self { position, plan, ring, overdue: 0, dropouts: 0, carrier })
    }

    pub fn is_ready(&self, block: usize) -> bool {
        self.ring.slots() >= self.plan.layout.frames_in(block) * self.plan.frame_bytes
    }

    /// Makes up for some of the overdue frames, and says whether that was all. It does little, so that no block is late.
    pub fn catch_up(&mut self) -> bool {
        if self.overdue > 0 {
            let frame_bytes = self.plan.frame_bytes;
            let silent = self.overdue.min((self.ring.slots() / frame_bytes).min(self.plan.batch) as u64);
            self.ring.write_chunk(silent as usize * frame_bytes).into_iter().for_each(|chunk| chunk.commit_all());
            self.overdue -= silent;
        }
        self.overdue == 0
    }

    pub fn take(&mut self, arrays: &mut Arrays) {
        let (signal, frame_bytes) = (arrays.signal(self.position), self.plan.frame_bytes);
        self.catch_up();
        match self.ring.write_chunk(signal.frames * frame_bytes) {
            Ok(mut chunk) if self.overdue == 0 => {
                let ((first, second), mut taken) = (chunk.as_mut_slices(), 0);
                for frames in [first, second].into_iter().filter(|frames| !frames.is_empty()) {
                    taken += gather(&self.plan, &signal, taken, frames);
                }
                chunk.commit_all();
            }
            _ => (self.overdue, self.dropouts) = (self.overdue + signal.frames as u64, self.dropouts + 1),
        }
    }

    pub fn finish(self, report: &mut Report, drafts: &mut Vec<Draft>) -> Result<()> {
        let (mut result, sinks) = self.carrier.join();
        if self.dropouts > 0 {
            let (origin, count) = (&sinks[0].origin, self.dropouts);
            report
                .notes
                .push(format!("{origin} could not be written in time for {count} blocks, which are silent in it"));
        }
        report.dropouts += self.dropouts;
        for Routed { file, origin, .. } in sinks {
            let finished = file.finish(&mut report.notes).with_context(|| cannot_write(&origin));
            result = result.and(finished.map(|finished| drafts.extend(finished)).map_err(Into::into));
        }
        result
    }
}

/// Fills frames of the ring from a block of which so many are taken already, and returns how many they were.
fn gather(plan: &Plan, signal: &Signal, before: usize, frames: &mut [u8]) -> usize {
    let (width, count) = (plan.width, frames.len() / plan.frame_bytes);
    for run in &plan.array {
        let (first, step) = signal.place(run.channel);
        let from = (&signal.bytes[(first + before * step) * width..], step * width);
        copy(from, (&mut frames[run.slot * width..], plan.frame_bytes), run.count * width, count);
    }
    count
}

fn write_behind(plan: &Plan, mut ring: Consumer<u8>, sinks: &mut Sinks, status: &Status) -> Result<()> {
    let (width, mut words) = (plan.width, Vec::new());
    loop {
        // This is read first, so that the last frames are seen.
        let is_over = status.is_over.load(Ordering::Acquire) || ring.is_abandoned();
        let frames = (ring.slots() / plan.frame_bytes).min(plan.batch);
        if frames == 0 && is_over {
            return Ok(());
        }
        let chunk = ring.read_chunk(frames * plan.frame_bytes).ok().filter(|_| frames == plan.batch || is_over);
        let Some(chunk) = chunk else {
            thread::park_timeout(POLL);
            continue;
        };
        // The ring is a whole number of batches, so none wraps round.
        let (slots, _) = chunk.as_slices();
        for (Routed { file, origin, .. }, runs) in sinks.iter_mut().zip(&plan.files) {
            let step = channels_of(runs) * width;
            let numbers = aligned(&mut words, frames * step);
            if runs.iter().map(|run| run.count * width).sum::<usize>() < step {
                numbers.fill(0);
            }
            for run in runs {
                let from = (&slots[run.slot * width..], plan.frame_bytes);
                copy(from, (&mut numbers[run.channel * width..], step), run.count * width, frames);
            }
            file.write(numbers).with_context(|| cannot_write(origin))?;
        }
        chunk.commit_all();
        status.wake_waiter();
    }
}
