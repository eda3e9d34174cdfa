//! Streams. Rust has a type for each stage of one, and C has a single handle that goes through them all.

mod builder;
mod controls;
mod report;

use std::ffi::{CString, c_char, c_int};

use loopcast::stream::{Controls, Flow, Processor, Running, Stream};
use loopcast::{Device, Number};

use self::builder::Draft;
use self::report::RawReport;
use crate::boundary::{Failure, Out, Result, Text, answer, c_string, free, given, list, make, misuse, status};
use crate::calls::RawArgument;

/// `loopcast_stream`.
struct Handle {
    stage: Stage,
    notes: Vec<CString>,
    /// Those of the report.
    texts: Vec<CString>,
}

enum Stage {
    Ready(Box<Stream>),
    Running(Running),
    Processing(Box<Processor>),
    Over,
}

impl Stage {
    /// For a call that belongs to another stage.
    fn refusal(&self) -> Failure {
        misuse(match self {
            Self::Ready(_) => "the stream has not been started",
            Self::Running(_) => "the stream has been started already, on a thread of its own",
            Self::Processing(_) => "the stream has been started already, as a processor",
            Self::Over => "the stream is over",
        })
    }

    fn ready(&self) -> Result<&Stream> {
        if let Self::Ready(stream) = self { Ok(stream) } else { Err(self.refusal()) }
    }

    /// If it then fails to start, it is over.
    fn take_ready(&mut self) -> Result<Stream> {
        match std::mem::replace(self, Self::Over) {
            Self::Ready(stream) => Ok(*stream),
            other => {
                *self = other;
                Err(self.refusal())
            }
        }
    }
}

impl Handle {
    /// Each stage's notes start with those of the one before.
    fn learn(&mut self, notes: &[String]) {
        self.notes.extend(notes.iter().skip(self.notes.len()).map(|note| c_string(note)));
    }
}

fn number(raw: &RawArgument) -> Result<Number> {
    raw.number().ok_or_else(|| misuse("`number` was not made by loopcast_integer, loopcast_unsigned or loopcast_real"))
}

/// Fails for a count that no `int` holds.
fn modest(what: &str, count: usize) -> Result<usize> {
    c_int::try_from(count)
        .map(|_| count)
        .map_err(|_| misuse(format!("`{what}` is {count}; is that a negative number?")))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_open(
    draft: Option<&mut Draft>,
    device: Option<&Device>,
    handle: Out<Option<Box<Handle>>>,
) -> c_int {
    make("stream", handle, || {
        let stream = given("builder", draft)?.take()?.open(given("device", device)?)?;
        let notes = stream.notes().iter().map(|note| c_string(note)).collect();
        Ok(Handle { stage: Stage::Ready(stream.into()), notes, texts: Vec::new() })
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_size(handle: Option<&Handle>, name: Text, size: Out<i64>) -> c_int {
    status(|| {
        let (stream, name) = (given("stream", handle)?.stage.ready()?, name.get("name")?);
        let found =
            stream.size(name).ok_or_else(|| misuse(format!("the function has no integer parameter `{name}`")))?;
        given("size", size)?.write(found);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_rate(handle: Option<&Handle>) -> c_int {
    answer(|| Ok(modest("rate", given("stream", handle)?.stage.ready()?.rate().unwrap_or(0))? as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_controls(handle: Option<&Handle>, controls: Out<Option<Box<Controls>>>) -> c_int {
    make("controls", controls, || Ok(given("stream", handle)?.stage.ready()?.controls()))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_listen(handle: Option<&mut Handle>, address: Text) -> c_int {
    answer(|| {
        let text = address.get("address")?;
        let address = text.parse().map_err(|_| misuse(format!("`{text}` is no address such as 127.0.0.1:9000")))?;
        match &mut given("stream", handle)?.stage {
            Stage::Ready(stream) => Ok(stream.listen(address)?.port().into()),
            other => Err(other.refusal()),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_note(handle: Option<&Handle>, index: usize) -> *const c_char {
    handle.and_then(|handle| handle.notes.get(index)).map_or(std::ptr::null(), |note| note.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_start(handle: Option<&mut Handle>) -> c_int {
    status(|| {
        let handle = given("stream", handle)?;
        let running = handle.stage.take_ready()?.start()?;
        handle.learn(running.notes());
        handle.stage = Stage::Running(running);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_is_finished(handle: Option<&Handle>) -> c_int {
    answer(|| match &given("stream", handle)?.stage {
        Stage::Running(running) => Ok(running.is_finished().into()),
        Stage::Processing(_) | Stage::Over => Ok(1),
        other => Err(other.refusal()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_start_processor(handle: Option<&mut Handle>) -> c_int {
    status(|| {
        let stage = &mut given("stream", handle)?.stage;
        *stage = Stage::Processing(stage.take_ready()?.into_processor()?.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_stream_process(
    handle: Option<&mut Handle>,
    frames: usize,
    inputs: *const *const u8,
    input_count: usize,
    outputs: *const *mut u8,
    output_count: usize,
) -> c_int {
    answer(|| {
        let processor = match &mut given("stream", handle)?.stage {
            Stage::Processing(processor) => processor,
            other => return Err(other.refusal()),
        };
        let (wanted, counts) = ((processor.inputs(), processor.outputs()), (input_count, output_count));
        if wanted != counts {
            return Err(misuse(format!("the stream has {wanted:?} inputs and outputs, and is given {counts:?}")));
        }
        // SAFETY: the header asks for lists of these lengths.
        let (inputs, outputs) =
            unsafe { (list("inputs", inputs, input_count)?, list("outputs", outputs, output_count)?) };
        if inputs.iter().any(|input| input.is_null()) || outputs.iter().any(|output| output.is_null()) {
            return Err(misuse("`inputs` or `outputs` has a null signal"));
        }
        // SAFETY: the header asks for signals of so many frames.
        Ok((unsafe { processor.process_raw(modest("frames", frames)?, inputs, outputs) } == Flow::Ended).into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_set_offline(handle: Option<&mut Handle>, is_offline: c_int) -> c_int {
    status(|| match &mut given("stream", handle)?.stage {
        Stage::Processing(processor) => {
            processor.set_offline(is_offline != 0);
            Ok(())
        }
        other => Err(other.refusal()),
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_finish(handle: Option<&mut Handle>, wanted: Out<RawReport>) -> c_int {
    status(|| {
        let handle = given("stream", handle)?;
        let report = match std::mem::replace(&mut handle.stage, Stage::Over) {
            Stage::Running(running) => running.wait(),
            Stage::Processing(processor) => processor.finish(),
            other => {
                handle.stage = other;
                return Err(handle.stage.refusal());
            }
        }?;
        handle.learn(report.notes());
        wanted.into_iter().for_each(|wanted| _ = wanted.write(RawReport::of(&report, &mut handle.texts)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_stream_free(handle: Option<Box<Handle>>) {
    free(handle);
}
