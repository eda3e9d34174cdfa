//! Signals that may keep a thread waiting. Each array has a thread for those, behind a wait-free ring of frames.
//!
//! A frame in the ring has only the channels that some file uses, in the order of the array.

mod drain;
mod feed;
mod formats;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use loopcast_compiler::Scalar;
use loopcast_formats::Draft;
use loopcast_formats::number::size;
use rtrb::{Consumer, Producer, RingBuffer};

use crate::error::refuse;
use crate::status::Status;
use crate::{Error, Layout, Result};

pub(crate) use drain::Drain;
pub(crate) use feed::Feed;
pub(crate) use formats::{FileSink, WavSource};

/// How long a thread sleeps before it looks at its ring again.
pub(crate) const POLL: Duration = Duration::from_millis(5);

/// A ring holds this long, unless it would be larger than this. It always holds some blocks.
const RING_TIME: Duration = Duration::from_secs(2);
const RING_BYTES: usize = 64 << 20;
pub(crate) const RING_BLOCKS: usize = 8;

/// A source that is read ahead, on another thread.
pub trait Reader: Send {
    /// The numbers in each of its frames.
    fn channels(&self) -> usize;

    /// Its length, if it has an end.
    fn frames(&self) -> Option<u64>;

    /// Fills an aligned slice with its next frames, as numbers of the array's type. None is asked for past the end.
    fn read(&mut self, scalar: Scalar, into: &mut [u8]) -> anyhow::Result<()>;
}

/// A sink that is written behind, on another thread.
pub trait Writer: Send {
    /// Gets ready, once sizes are known.
    fn begin(&mut self, format: &Format) -> anyhow::Result<()>;

    /// Takes an aligned slice of whole frames.
    fn write(&mut self, frames: &[u8]) -> anyhow::Result<()>;

    /// Ends, after a failure too. The stream gives the drafts their names, if it has gone well.
    fn finish(self: Box<Self>, notes: &mut Vec<String>) -> anyhow::Result<Vec<Draft>>;
}

/// What a [`Writer`] will be given.
#[derive(Clone, Debug)]
pub struct Format {
    /// The type of the numbers.
    pub scalar: Scalar,
    /// The dimensions of one frame.
    pub shape: Vec<usize>,
    /// Whether the array is declared with `frames` after all of those.
    pub is_planar: bool,
    /// Frames a second, if it is sound.
    pub rate: Option<usize>,
    /// The most frames that can come, if that is known.
    pub frames: Option<u64>,
    /// The width of the sources' samples, if they are integers.
    pub source_bits: Option<u32>,
}

/// Which channels of a file are which of an array.
#[derive(Clone, Debug)]
pub enum Route {
    /// All, in order. A source gives the array its number of channels.
    All,
    /// Each is a channel of the file, and one of the array.
    Pairs(Vec<(usize, usize)>),
}

/// A reader or a writer, and its place in the stream.
pub(crate) struct Routed<File> {
    pub file: File,
    pub route: Route,
    pub origin: String,
}

/// What a stream's rings have in common.
pub(crate) struct Pace<'a> {
    pub block: usize,
    pub period: Option<Duration>,
    pub status: &'a Arc<Status>,
}

/// Neighbouring channels that are neighbours on the other side too.
#[derive(Clone, Copy)]
struct Run {
    /// The first of them in the ring.
    slot: usize,
    /// And in the file or the array.
    channel: usize,
    count: usize,
}

/// Joins pairs of a slot and a channel into runs, none of which crosses a multiple of `together` channels.
fn runs(pairs: impl Iterator<Item = (usize, usize)>, together: usize) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (slot, channel) in pairs {
        match runs.last_mut() {
            Some(last)
                if (last.slot + last.count, last.channel + last.count) == (slot, channel)
                    && channel % together != 0 =>
            {
                last.count += 1;
            }
            _ => runs.push(Run { slot, channel, count: 1 }),
        }
    }
    runs
}

/// Copies `bytes` from each of so many frames. Each side is its bytes from the first on, and the step between frames.
fn copy(from: (&[u8], usize), to: (&mut [u8], usize), bytes: usize, frames: usize) {
    #[inline(always)]
    fn each(from: (&[u8], usize), to: (&mut [u8], usize), bytes: usize, frames: usize) {
        for frame in 0..frames {
            to.0[frame * to.1..][..bytes].copy_from_slice(&from.0[frame * from.1..][..bytes]);
        }
    }
    // A constant size is one move, and no call.
    match bytes {
        _ if (from.1, to.1) == (bytes, bytes) => each(from, to, bytes * frames, 1),
        2 => each(from, to, 2, frames),
        4 => each(from, to, 4, frames),
        8 => each(from, to, 8, frames),
        _ => each(from, to, bytes, frames),
    }
}

/// How the frames of a ring lie in an array and in each of its files.
struct Plan {
    layout: Layout,
    width: usize,
    frame_bytes: usize,
    array: Vec<Run>,
    files: Vec<Vec<Run>>,
    /// How many frames the ring holds, and how many its thread moves at a time.
    capacity: usize,
    batch: usize,
}

impl Plan {
    fn new<File>(layout: Layout, files: &[Routed<File>], pace: &Pace) -> Result<Self> {
        let pairs = |routed: &Routed<File>| match &routed.route {
            Route::All => Ok((0..layout.channels).map(|channel| (channel, channel)).collect()),
            Route::Pairs(pairs) if pairs.is_empty() => refuse!("{} is given no channels", routed.origin),
            Route::Pairs(pairs) => match pairs.iter().find(|(_, channel)| *channel >= layout.channels) {
                Some((_, channel)) => refuse!("{} names channel {channel} of {}", routed.origin, layout.channels),
                None => Ok(pairs.clone()),
            },
        };
        let pairs: Vec<Vec<_>> = files.iter().map(pairs).collect::<Result<_>>()?;
        let mut used: Vec<_> = pairs.iter().flatten().map(|&(_, channel)| channel).collect();
        used.sort_unstable();
        used.dedup();
        let slotted = |&(own, channel): &(usize, usize)| (used.partition_point(|&other| other < channel), own);
        let (width, block) = (size(layout.scalar), layout.frames_in(pace.block));
        let frame_bytes = used.len() * width;
        let in_time = pace.period.map_or(0, |period| RING_TIME.div_duration_f64(period) as usize);
        let blocks = in_time.min(RING_BYTES / (block * frame_bytes)).max(RING_BLOCKS).next_multiple_of(RING_BLOCKS);
        Ok(Self {
            layout,
            width,
            frame_bytes,
            array: runs(used.iter().copied().enumerate(), layout.together),
            files: pairs.iter().map(|pairs| runs(pairs.iter().map(slotted), usize::MAX)).collect(),
            capacity: blocks * block,
            batch: blocks / RING_BLOCKS * block,
        })
    }

    /// A ring whose pages have all been touched.
    fn ring(&self) -> (Producer<u8>, Consumer<u8>) {
        let (mut producer, consumer) = RingBuffer::new(self.capacity * self.frame_bytes);
        drop(std::hint::black_box(producer.write_chunk(self.capacity * self.frame_bytes)));
        (producer, consumer)
    }
}

/// Aligned room for some bytes.
fn aligned(words: &mut Vec<u64>, bytes: usize) -> &mut [u8] {
    words.resize(words.len().max(bytes.div_ceil(8)), 0);
    &mut bytemuck::cast_slice_mut(words)[..bytes]
}

/// The thread at the far end of a ring. It ends when the stream is over or the near end is dropped, which must come first.
pub(crate) struct Carrier<T> {
    thread: Option<JoinHandle<T>>,
    /// The blocks in a batch, and those since the last nudge.
    batch: usize,
    blocks: usize,
}

/// Ends the stream when a file's thread fails, by a panic too.
struct Alarm {
    status: Arc<Status>,
    has_failed: bool,
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.status.has_file_failed.fetch_or(self.has_failed, Ordering::Relaxed);
        self.status.wake_waiter();
    }
}

impl<T: Send + 'static> Carrier<(Result<()>, T)> {
    /// Starts a thread that works on some files, and gives them back at the end.
    fn start(
        plan: &Plan,
        pace: &Pace,
        mut files: T,
        work: impl FnOnce(&mut T, &Status) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let status = Arc::clone(pace.status);
        let thread = thread::Builder::new().name("loopcast-files".into()).spawn(move || {
            let mut alarm = Alarm { status, has_failed: true };
            let result = work(&mut files, &alarm.status);
            alarm.has_failed = result.is_err();
            (result, files)
        });
        Ok(Self {
            thread: Some(thread.map_err(Error::thread)?),
            batch: plan.batch / plan.layout.frames_in(pace.block),
            blocks: 0,
        })
    }

    pub fn wake(&self) {
        self.thread.iter().for_each(|handle| handle.thread().unpark());
    }

    /// Counts a block, and wakes the thread when that makes a batch.
    pub fn nudge(&mut self) {
        self.blocks += 1;
        if self.blocks == self.batch {
            self.blocks = 0;
            self.wake();
        }
    }

    fn join(mut self) -> (Result<()>, T) {
        let thread = self.thread.take().expect("only this and `drop` take the thread");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// So a stream that never starts has removed its drafts before the process ends.
impl<T> Drop for Carrier<T> {
    fn drop(&mut self) {
        drop(self.thread.take().map(JoinHandle::join));
    }
}
