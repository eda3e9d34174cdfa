//! The block path: all that happens between a clock's tick and the function's output.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use loopcast_compiler::Element;
use loopcast_formats::{Array, Draft};

use crate::engine::Engine;
use crate::files::{Drain, Feed, POLL};
use crate::report::{Recorder, Report};
use crate::status::{Status, add};
use crate::{Arrays, Error, Result, Signal, parameters, readback, realtime};

/// Code that fills a signal on the block path.
pub(crate) type Tap = (usize, Box<dyn FnMut(Signal) + Send>);

// Public as `loopcast::stream::Flow`.
/// Whether a clock should go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// More blocks are to come.
    Continue,
    /// The stream has reached its end, been stopped, or failed.
    Ended,
}

/// Runs a stream's blocks, on any thread.
pub struct Block {
    pub(crate) arrays: Arrays,
    pub(crate) parameters: parameters::Taker,
    pub(crate) readback: readback::Giver,
    pub(crate) feeds: Vec<Feed>,
    pub(crate) drains: Vec<Drain>,
    pub(crate) fillers: Vec<Tap>,
    pub(crate) status: Arc<Status>,
    /// The frames that are still to come, if that is known.
    pub(crate) left: Option<u64>,
    /// The frames of each block that has begun, and whose outputs are still to come.
    pub(crate) under_way: VecDeque<usize>,
    pub(crate) times: Recorder,
    /// How late the thread woke.
    pub(crate) jitter: Recorder,
    pub(crate) report: Report,
    /// By position, the type and shape of each array that is no signal.
    pub(crate) kept: Vec<Option<(Element, Vec<usize>)>>,
    /// Whether what it records could not be made again.
    pub(crate) is_recording: bool,
    /// Whether blocks wait for files that are not ready, since nobody is listening.
    pub is_offline: bool,
    pub(crate) began: Option<Instant>,
}

/// A stream that is over.
pub struct Ended {
    /// How it went, as far as it came.
    pub report: Report,
    /// Why it ended early, if it failed.
    pub result: Result<()>,
    /// What the last block left.
    pub state: State,
}

/// The arrays of a stream that is over.
pub struct State {
    engine: Engine,
    kept: Vec<Option<(Element, Vec<usize>)>>,
}

impl Block {
    /// Runs a block whose deadline is a period away.
    pub fn run(&mut self) -> Flow {
        self.run_with(None, |_| {}, |_| {})
    }

    /// Runs a block that is `due` at some time, or else in a period. The clock fills its signals after the files have, and
    /// then drains them; if no block runs, it does neither.
    ///
    /// Unless it is offline, it allocates nothing and takes no lock, and files that are not ready miss the block.
    pub fn run_with(
        &mut self,
        due: Option<Instant>,
        fill: impl FnOnce(&mut Arrays),
        drain: impl FnOnce(&mut Arrays),
    ) -> Flow {
        self.run_frames(self.frames(), due, fill, drain)
    }

    /// As [`Self::run_with`], for a block of at most so many frames.
    pub fn run_frames(
        &mut self,
        most: usize,
        due: Option<Instant>,
        fill: impl FnOnce(&mut Arrays),
        drain: impl FnOnce(&mut Arrays),
    ) -> Flow {
        if self.is_offline {
            self.nudge_files();
            self.wait_for_files();
        }
        let frames = self.next_frames().min(most);
        if frames == 0 || self.is_stopped() {
            return Flow::Ended;
        }
        let (start, arrays) = (Instant::now(), &mut self.arrays);
        self.began.get_or_insert(start);
        arrays.resize(frames);
        self.parameters.apply(&mut arrays.engine);
        self.feeds.iter_mut().for_each(|feed| feed.fill(arrays));
        self.fillers.iter_mut().for_each(|(position, fill)| fill(arrays.signal(*position)));
        fill(arrays);
        self.status.is_in_function.store(true, Ordering::Relaxed);
        let ran = arrays.engine.run();
        self.status.is_in_function.store(false, Ordering::Relaxed);
        if ran.is_err() {
            self.left = Some(0);
            return Flow::Ended;
        }
        drain(arrays);
        self.under_way.push_back(frames);
        if self.under_way.len() > arrays.engine.delay() {
            self.deliver();
        }

        let end = Instant::now();
        self.times.record(end - start);
        let due = due.or(self.report.period.map(|period| start + period.mul_f64(frames as f64 / self.frames() as f64)));
        add(&self.status.missed, due.is_some_and(|due| end > due).into());
        self.left = self.left.map(|left| left - frames as u64);
        if self.left == Some(0) { Flow::Ended } else { Flow::Continue }
    }

    /// Hands over the outputs of the oldest block that is under way.
    fn deliver(&mut self) {
        let (Some(frames), arrays) = (self.under_way.pop_front(), &mut self.arrays) else { return };
        arrays.resize(frames);
        self.drains.iter_mut().for_each(|drain| drain.take(arrays));
        self.readback.publish(arrays);
        add(&self.status.frames, frames as u64);
        add(&self.status.blocks, 1);
    }

    /// The arrays, between blocks.
    pub fn arrays(&mut self) -> &mut Arrays {
        &mut self.arrays
    }

    /// The frames of a whole block.
    pub fn frames(&self) -> usize {
        self.report.block.unwrap_or(1)
    }

    /// The core for the thread that runs blocks, and then those of the workers. It may be empty.
    pub fn cores(&self) -> &[usize] {
        &self.report.cores
    }

    /// Counts periods that went by with no block, such as a server's overruns or a camera's dropped pictures.
    pub fn lost(&mut self, periods: u64) {
        self.report.lost += periods;
    }

    /// Adds to the report. It is not for the block path.
    pub fn note(&mut self, text: impl Into<String>) {
        self.report.notes.push(text.into());
    }

    /// Whether no more blocks are wanted.
    pub fn is_stopped(&self) -> bool {
        self.status.is_stopped.load(Ordering::Relaxed) || self.status.has_file_failed.load(Ordering::Relaxed)
    }

    /// Sleeps until the files are ready for the next block. It is for a clock that can wait, between blocks.
    pub fn wait_for_files(&mut self) {
        let frames = self.next_frames();
        let oldest = self.under_way.front().copied().unwrap_or(frames);
        self.wait_until(|block| {
            block.is_stopped()
                || block.feeds.iter().all(|feed| feed.is_ready(frames))
                    && block.drains.iter().all(|drain| drain.is_ready(oldest))
        });
    }

    /// Sleeps until the sources are as far ahead as they can be, so that the first blocks are as safe as the later ones.
    pub(crate) fn prime(&mut self) {
        self.wait_until(|block| block.is_stopped() || block.feeds.iter().all(Feed::is_primed));
    }

    fn wait_until(&mut self, is_ready: impl Fn(&mut Self) -> bool) {
        while !is_ready(self) && !self.status.has_file_failed.load(Ordering::Relaxed) {
            self.status.waiter.get_or_init(thread::current);
            self.wake_files();
            thread::park_timeout(POLL);
        }
    }

    /// Now and then wakes the files' threads, which otherwise look only often enough for real time.
    fn nudge_files(&mut self) {
        self.feeds.iter_mut().for_each(|feed| feed.carrier.nudge());
        self.drains.iter_mut().for_each(|drain| drain.carrier.nudge());
    }

    fn wake_files(&self) {
        self.feeds.iter().for_each(|feed| feed.carrier.wake());
        self.drains.iter().for_each(|drain| drain.carrier.wake());
    }

    pub(crate) fn woke(&mut self, late: Duration) {
        self.jitter.record(late);
    }

    fn next_frames(&self) -> usize {
        self.left.map_or(self.frames(), |left| left.min(self.frames() as u64) as usize)
    }

    /// Ends a stream whose blocks the caller has run.
    pub fn finish(self) -> Ended {
        self.finish_after(Ok(()))
    }

    /// Stops the device and closes the files. After a failure they are removed, unless they are a recording.
    pub(crate) fn finish_after(mut self, driven: Result<()>) -> Ended {
        while let Some(&frames) = self.under_way.front()
            && self.arrays.engine.collect().is_ok()
        {
            self.wait_until(|block| block.drains.iter().all(|drain| drain.is_ready(frames)));
            self.deliver();
        }
        self.report.time = self.began.map_or(Duration::ZERO, |began| began.elapsed());
        let [block, frame, missed] =
            [&self.status.blocks, &self.status.frames, &self.status.missed].map(|count| count.load(Ordering::Relaxed));
        let mut result = self.arrays.engine.finish().map_err(|cause| Error::Block { block, frame, cause }).and(driven);
        self.wait_until(|block| block.drains.iter_mut().all(Drain::catch_up));
        self.status.is_over.store(true, Ordering::Release);
        self.wake_files();
        let Self { arrays: Arrays { engine, .. }, mut report, mut jitter, .. } = self;
        let mut drafts = Vec::new();
        for feed in self.feeds {
            result = result.and(feed.finish(&mut report));
        }
        for drain in self.drains {
            result = result.and(drain.finish(&mut report, &mut drafts));
        }
        if result.is_ok() {
            result = Draft::publish(&drafts).map_err(Error::from);
        } else if self.is_recording && frame > 0 {
            let note = |draft: Draft| match draft.rescue() {
                Ok(other) => {
                    other.map(|path| format!("the old file stays, and the recording is in {}", path.display()))
                }
                Err(error) => Some(format!("{error:#}")),
            };
            report.notes.extend(drafts.into_iter().filter_map(note));
        }

        if jitter.is_empty() {
            let (period, core, is_raised) = (report.period, report.cores.first().copied(), report.priority.is_some());
            // A thread of its own, since the caller's must stay as it is.
            thread::scope(|scope| {
                let _ = thread::Builder::new().spawn_scoped(scope, || {
                    let _ = (core.map(realtime::pin), is_raised.then(realtime::raise_priority));
                    jitter.probe(period);
                });
            });
        }
        [report.blocks, report.frames, report.missed] = [block, frame, missed];
        report.is_cut_short = self.left.is_some_and(|left| left > 0);
        (report.times, report.jitter) = (self.times.summary(), jitter.summary());
        report.place(engine.placement());
        Ended { report, result, state: State { engine, kept: self.kept } }
    }
}

impl State {
    /// A copy of the array at a position, which must be no signal.
    pub fn array(&mut self, position: usize) -> Result<Array> {
        let (element, shape) = self.kept[position].as_ref().expect("the parameter is an array, and no signal");
        let mut array = Array::zeros(element, shape)?;
        array.bytes.copy_from_slice(self.engine.array(position, 0));
        Ok(array)
    }
}
