//! From files to an array.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use anyhow::Context;
use rtrb::{Consumer, Producer};

use super::{Carrier, POLL, Pace, Plan, Reader, Routed, Run, aligned, copy};
use crate::error::refuse;
use crate::report::Report;
use crate::status::Status;
use crate::{Arrays, Layout, Result, Signal};

type Sources = Vec<Routed<Box<dyn Reader>>>;

/// The blocks' end of a ring that files fill.
pub(crate) struct Feed {
    position: usize,
    plan: Arc<Plan>,
    ring: Consumer<u8>,
    /// The frames that are still to be taken from the ring. Silence follows them.
    left: u64,
    /// Frames whose blocks have gone without them. They are skipped, so that the files keep their place in time.
    overdue: u64,
    dropouts: u64,
    pub carrier: Carrier<(Result<()>, Sources)>,
}

impl Feed {
    pub fn start(position: usize, layout: Layout, sources: Sources, pace: &Pace) -> Result<Self> {
        let plan = Arc::new(Plan::new(layout, &sources, pace)?);
        let mut filled_by = vec![None; plan.frame_bytes / plan.width];
        for (Routed { file, origin, .. }, runs) in sources.iter().zip(&plan.files) {
            for &Run { slot, channel, count } in runs {
                if channel + count > file.channels() {
                    refuse!("{origin} has no channel {}, since it has only {}", channel + count, file.channels());
                }
                if let Some(other) = filled_by[slot..slot + count].iter_mut().find_map(|by| by.replace(origin)) {
                    refuse!("{other} and {origin} fill the same channel");
                }
            }
        }
        let left = sources.iter().map(|source| source.file.frames().unwrap_or(u64::MAX)).max().unwrap_or(0);
        let ((producer, ring), shared) = (plan.ring(), Arc::clone(&plan));
        let read = move |sources: &mut Sources, status: &Status| read_ahead(&shared, producer, left, sources, status);
        let carrier = Carrier::start(&plan, pace, sources, read)?;
        Ok(Self { position, plan, ring, left, overdue: 0, dropouts: 0, carrier })
    }

    fn wanted(&self, block: usize) -> usize {
        (self.left - self.overdue).min(self.plan.layout.frames_in(block) as u64) as usize
    }

    pub fn is_ready(&self, block: usize) -> bool {
        self.ring.slots() >= self.wanted(block) * self.plan.frame_bytes
    }

    /// Whether its thread has read as far ahead as it can.
    pub fn is_primed(&self) -> bool {
        (self.ring.slots() / self.plan.frame_bytes) as u64 >= self.left.min(self.plan.capacity as u64)
    }

    /// Waits for the first block, and shows it without taking it.
    pub fn preview(&mut self, arrays: &mut Arrays, status: &Status) {
        while !self.is_ready(arrays.frames()) && !status.has_file_failed.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(1));
        }
        if let Ok(chunk) = self.ring.read_chunk(self.wanted(arrays.frames()) * self.plan.frame_bytes) {
            scatter(&self.plan, chunk.as_slices().0, &mut arrays.signal(self.position), 0);
        }
    }

    pub fn fill(&mut self, arrays: &mut Arrays) {
        let (mut signal, frame_bytes) = (arrays.signal(self.position), self.plan.frame_bytes);
        if self.overdue > 0 {
            let skipped = self.overdue.min((self.ring.slots() / frame_bytes) as u64);
            self.ring.read_chunk(skipped as usize * frame_bytes).into_iter().for_each(|chunk| chunk.commit_all());
            (self.overdue, self.left) = (self.overdue - skipped, self.left - skipped);
        }
        let (wanted, mut filled) = (self.wanted(signal.frames), 0);
        match self.ring.read_chunk(wanted * frame_bytes) {
            Ok(chunk) if self.overdue == 0 => {
                let (first, second) = chunk.as_slices();
                for frames in [first, second].into_iter().filter(|frames| !frames.is_empty()) {
                    filled += scatter(&self.plan, frames, &mut signal, filled);
                }
                chunk.commit_all();
                self.left -= wanted as u64;
            }
            _ => (self.overdue, self.dropouts) = (self.overdue + wanted as u64, self.dropouts + u64::from(wanted > 0)),
        }
        for frame in filled..signal.frames {
            for run in &self.plan.array {
                let (first, step) = signal.place(run.channel);
                signal.bytes[(first + frame * step) * self.plan.width..][..run.count * self.plan.width].fill(0);
            }
        }
    }

    pub fn finish(self, report: &mut Report) -> Result<()> {
        let (result, sources) = self.carrier.join();
        if self.dropouts > 0 {
            let (origin, count) = (&sources[0].origin, self.dropouts);
            report.notes.push(format!("{origin} could not be read in time for {count} blocks, which got silence"));
        }
        report.dropouts += self.dropouts;
        result
    }
}

/// Puts frames of the ring into a block that has so many already, and returns how many they were.
fn scatter(plan: &Plan, frames: &[u8], signal: &mut Signal, before: usize) -> usize {
    let (width, count) = (plan.width, frames.len() / plan.frame_bytes);
    for run in &plan.array {
        let (first, step) = signal.place(run.channel);
        let to = (&mut signal.bytes[(first + before * step) * width..], step * width);
        copy((&frames[run.slot * width..], plan.frame_bytes), to, run.count * width, count);
    }
    count
}

fn read_ahead(plan: &Plan, mut ring: Producer<u8>, length: u64, sources: &mut Sources, status: &Status) -> Result<()> {
    let (width, mut words, mut done) = (plan.width, Vec::new(), 0);
    while done < length && !status.is_over.load(Ordering::Relaxed) && !ring.is_abandoned() {
        let frames = (length - done).min(plan.batch as u64) as usize;
        // It starts as zeros, which is what follows a file that is shorter than the others.
        let Ok(mut chunk) = ring.write_chunk(frames * plan.frame_bytes) else {
            thread::park_timeout(POLL);
            continue;
        };
        // The ring is a whole number of batches, so none wraps round.
        let (slots, _) = chunk.as_mut_slices();
        for (Routed { file, origin, .. }, runs) in sources.iter_mut().zip(&plan.files) {
            let count = file.frames().map_or(frames, |all| all.saturating_sub(done).min(frames as u64) as usize);
            if count == 0 {
                continue;
            }
            let step = file.channels() * width;
            let numbers = aligned(&mut words, count * step);
            file.read(plan.layout.scalar, numbers).with_context(|| format!("cannot read {origin}"))?;
            for run in runs {
                let to = (&mut slots[run.slot * width..], plan.frame_bytes);
                copy((&numbers[run.channel * width..], step), to, run.count * width, count);
            }
        }
        chunk.commit_all();
        done += frames as u64;
        status.wake_waiter();
    }
    Ok(())
}
