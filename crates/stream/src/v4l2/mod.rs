//! A V4L2 capture device as a source and a clock. A block is one picture.

mod abi;
mod device;
mod fit;
mod pixels;
mod queue;
mod request;

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use loopcast_formats::number::element_of;

use self::abi::Refusal;
use self::device::Device;
use self::fit::Declared;
use self::pixels::Picture;
use self::queue::{Filled, Queue};
use self::request::Request;
use crate::{Arrays, Block, Clock, Direction, Error, Extent, Flow, Result, Setup};

/// One is being read, one is being filled, and two ride out a slow block.
const BUFFERS: usize = 4;
/// A device that gives nothing for so long, or for ten pictures, has stalled. Webcams take seconds over their first.
const PATIENCE: Duration = Duration::from_secs(5);
const GLANCE: Duration = Duration::from_millis(100);

struct Camera {
    device: Arc<Device>,
    picture: Picture,
    interval: Option<Duration>,
    position: usize,
    /// Once it is prepared.
    queue: Option<Queue>,
}

/// Opens the device that `text` names, which is what follows `v4l2:`.
pub(crate) fn connect(setup: &mut Setup, position: usize, direction: Direction, text: &str) -> Result<()> {
    let origin = format!("{}=v4l2:{text}", setup.parameter(position).name);
    if direction == Direction::Out {
        return Err(Error::Usage(format!("{origin}: a V4L2 device can be a source, but not a sink")));
    }
    let request: Request = text.parse().map_err(|why| Error::Usage(format!("{origin}: {why}")))?;
    let declared = declared(setup, position)?;
    let device = Device::open(&request.path).map_err(Error::Signal)?;
    let picture = fit::agree(&device, &request, &declared).map_err(Error::Signal)?;
    let interval = device.set_rate(request.fps);
    let fps = interval.map(|interval| 1.0 / interval.as_secs_f64());
    if let Some(wanted) = request.fps.filter(|wanted| fps.is_none_or(|fps| (fps / wanted - 1.0).abs() > 0.01)) {
        let given = fps.map_or("does not say its rate".into(), |fps| format!("gives {fps:.2}"));
        setup.note(format!("{} was asked for {wanted} pictures a second, but {given}", request.path.display()));
    }
    let extent =
        declared.shape(&picture).map_or(Extent::Count(picture.bytes() / declared.element_bytes), Extent::Shape);
    setup.signal(position, direction, extent, &format!("{origin} ({picture})"))?;
    setup.copies(position, BUFFERS, picture.buffer_bytes);
    if let (Some(_), None, Some(fps)) = (setup.frames_axis(position), setup.rate(), fps)
        && let Some(frames) = setup.sizes()?.get(setup.position("frames")?)
    {
        setup.set_rate((frames as f64 * fps).round().max(1.0) as usize, &origin)?;
    }
    setup.set_clock(Box::new(Camera { device: device.into(), picture, interval, position, queue: None }), &origin)
}

fn declared(setup: &Setup, position: usize) -> Result<Declared> {
    let may_be_picture = setup.frames_axis(position).is_none() && !setup.is_bare(position);
    let sizes = setup.sizes()?.declared(position).filter(|sizes| may_be_picture && (2..=3).contains(&sizes.len()));
    let picture = sizes.map(|sizes| sizes.into_iter().map(|size| size?.try_into().ok()).collect());
    let parameter = setup.parameter(position);
    Ok(Declared { text: parameter.text.clone(), element_bytes: element_of(parameter).bytes(), picture })
}

impl Camera {
    fn capture(&self, queue: &Queue, block: &mut Block) -> std::result::Result<(), String> {
        let (explain, name) = (|refusal| self.device.explain(refusal), self.device.path.display());
        let patience = PATIENCE.max(10 * self.interval.unwrap_or_default());
        let (mut silence, mut last, mut damaged) = (Duration::ZERO, None::<u32>, 0);
        while !block.is_stopped() {
            if silence > patience {
                let what = if damaged > 0 { "only damaged pictures" } else { "no picture" };
                return Err(format!("{name} has stalled: it has given {what} for {} s", patience.as_secs()));
            }
            // A slow disk then costs whole pictures, which are counted.
            block.wait_for_files();
            let (asked, taken) = (Instant::now(), queue.take(GLANCE).map_err(explain)?);
            // Time for which the process was suspended is not the device's fault.
            silence += asked.elapsed().min(GLANCE);
            let Some(filled) = taken else { continue };
            // Some drivers do not count, and some start again.
            let step = last.replace(filled.sequence).map_or(1, |last| filled.sequence.wrapping_sub(last) as i32);
            block.lost(step.max(1) as u64 - 1);
            let end = filled.end.min(queue.buffer(filled.index).len());
            if filled.is_damaged || end.saturating_sub(filled.start) < self.picture.end() {
                damaged += 1;
                block.lost(1);
            } else if block.run_with(None, |arrays| self.present(queue, &filled, arrays), |_| ()) == Flow::Ended {
                break;
            } else {
                (silence, damaged) = (Duration::ZERO, 0);
            }
            queue.give_back(filled.index).map_err(explain)?;
        }
        Ok(())
    }

    fn start(&self, block: &mut Block) -> std::result::Result<Queue, Refusal> {
        let copies: [_; BUFFERS] =
            std::array::from_fn(|copy| NonNull::from(block.arrays().engine().array(self.position, copy)));
        // SAFETY: the copies never move, and a clock is dropped before its block. `capture` selects only one that it has taken.
        match unsafe { Queue::lend(&self.device, &copies) } {
            // A driver that needs contiguous memory offers USERPTR, and then refuses the buffers.
            Err(refusal) if refusal.cause.raw_os_error() != Some(libc::EBUSY) => Queue::map(&self.device, BUFFERS),
            lent => lent,
        }
    }

    /// Makes a whole picture the array of the next block.
    fn present(&self, queue: &Queue, filled: &Filled, arrays: &mut Arrays) {
        let copy = if queue.is_mapped() { 0 } else { filled.index };
        if queue.is_mapped() || self.picture.is_padded() || filled.start > 0 {
            let mut to = arrays.engine().array(self.position, copy).as_mut_ptr();
            let from = if queue.is_mapped() { queue.buffer(filled.index).as_ptr().cast() } else { to };
            for row in self.picture.rows() {
                // SAFETY: `capture` has seen that the rows are in the buffer, and the array has room for a whole buffer.
                unsafe {
                    to.copy_from(from.add(filled.start + row.start), row.len());
                    to = to.add(row.len());
                }
            }
        }
        arrays.select(self.position, copy);
    }
}

impl Clock for Camera {
    fn name(&self) -> String {
        format!("{}, at {}", self.device.path.display(), self.picture)
    }

    fn period(&self) -> Option<Duration> {
        self.interval
    }

    fn prepare(&mut self, block: &mut Block) -> Result<()> {
        let queue = self.start(block).map_err(|refusal| Error::Signal(self.device.explain(refusal)))?;
        let name = self.device.path.display();
        block.note(match (queue.is_mapped(), self.picture.is_padded()) {
            (true, _) => format!("{name} cannot write into the stream's memory, so each picture is copied (MMAP)"),
            (false, true) => {
                format!("{name} writes into the stream's memory (USERPTR), but its padded rows must be moved")
            }
            (false, false) => format!("{name} writes straight into the stream's memory (USERPTR)"),
        });
        self.queue = Some(queue);
        // The device knows no short block, in which planar channels would lie elsewhere.
        let frames = block.frames() as u64;
        block.left = block.left.map(|left| left.checked_next_multiple_of(frames).unwrap_or(left));
        Ok(())
    }

    fn drive(self: Box<Self>, block: &mut Block) -> Result<()> {
        self.capture(self.queue.as_ref().expect("it has been prepared"), block).map_err(Error::Signal)
    }
}
