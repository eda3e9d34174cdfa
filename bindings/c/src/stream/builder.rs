//! Describing a stream.

use std::ffi::c_int;

use loopcast::Function;
use loopcast::stream::Builder;

use crate::boundary::{Out, Result, Text, free, given, list, make, misuse, status};
use crate::buffers::with_type;
use crate::calls::RawArgument;

/// `loopcast_builder`. Opening a stream empties it.
pub struct Draft(Option<Builder>);

impl Draft {
    pub fn take(&mut self) -> Result<Builder> {
        self.0.take().ok_or_else(|| misuse(USED_UP))
    }
}

const USED_UP: &str = "the builder has been opened; make another";

fn describe(draft: Option<&mut Draft>, step: impl FnOnce(&mut Builder) -> Result<&mut Builder>) -> c_int {
    status(|| step(given("builder", draft)?.0.as_mut().ok_or_else(|| misuse(USED_UP))?).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_new(function: Option<&Function>, draft: Out<Option<Box<Draft>>>) -> c_int {
    make("builder", draft, || Ok(Draft(Some(Builder::new(given("function", function)?)))))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_source(draft: Option<&mut Draft>, name: Text, source: Text) -> c_int {
    describe(draft, |builder| Ok(builder.source(name.get("name")?, source.path("source")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_sink(draft: Option<&mut Draft>, name: Text, sink: Text) -> c_int {
    describe(draft, |builder| Ok(builder.sink(name.get("name")?, sink.path("sink")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_input(draft: Option<&mut Draft>, name: Text) -> c_int {
    describe(draft, |builder| Ok(builder.input(name.get("name")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_output(draft: Option<&mut Draft>, name: Text) -> c_int {
    describe(draft, |builder| Ok(builder.output(name.get("name")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_set(draft: Option<&mut Draft>, name: Text, number: RawArgument) -> c_int {
    describe(draft, |builder| Ok(builder.set(name.get("name")?, super::number(&number)?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_builder_set_array(
    draft: Option<&mut Draft>,
    name: Text,
    ty: c_int,
    count: usize,
    values: *const u8,
) -> c_int {
    describe(draft, |builder| {
        with_type!(ty, |T| {
            // SAFETY: the header asks for that many values.
            let values = unsafe { list("values", values.cast::<T>(), count) }?;
            Ok(builder.set_array(name.get("name")?, values)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_watch(draft: Option<&mut Draft>, name: Text) -> c_int {
    describe(draft, |builder| Ok(builder.watch(name.get("name")?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_block(draft: Option<&mut Draft>, frames: usize) -> c_int {
    describe(draft, |builder| Ok(builder.block(super::modest("frames", frames)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_rate(draft: Option<&mut Draft>, rate: usize) -> c_int {
    describe(draft, |builder| Ok(builder.rate(super::modest("rate", rate)?)?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_seconds(draft: Option<&mut Draft>, seconds: f64) -> c_int {
    describe(draft, |builder| Ok(builder.seconds(seconds)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_blocks(draft: Option<&mut Draft>, blocks: u64) -> c_int {
    describe(draft, |builder| Ok(builder.blocks(blocks)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_paced(draft: Option<&mut Draft>, paced: c_int) -> c_int {
    describe(draft, |builder| Ok(builder.paced(paced != 0)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_builder_cores(draft: Option<&mut Draft>, cores: *const usize, count: usize) -> c_int {
    // SAFETY: the header asks for that many.
    describe(draft, |builder| Ok(builder.cores(unsafe { list("cores", cores, count) }?)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_launch_each_block(draft: Option<&mut Draft>, launch_each_block: c_int) -> c_int {
    describe(draft, |builder| Ok(builder.launch_each_block(launch_each_block != 0)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_lock_memory(draft: Option<&mut Draft>, lock_memory: c_int) -> c_int {
    describe(draft, |builder| Ok(builder.lock_memory(lock_memory != 0)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_builder_free(draft: Option<Box<Draft>>) {
    free(draft);
}
