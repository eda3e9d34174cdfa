//! The ranks of an MPI job, and the objects that they share.

use std::ffi::c_int;

use loopcast::cluster::{Cluster, Mapped, Shared};

use crate::boundary::{Out, Text, answer, free, given, make, status};
use crate::buffers::Array;

/// `LOOPCAST_NEWEST` is 0.
fn version_of(number: u64) -> Option<u64> {
    (number > 0).then_some(number)
}

fn tell<T>(place: Out<T>, value: T) {
    place.into_iter().zip([value]).for_each(|(place, value)| _ = place.write(value));
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_cluster_rank() -> c_int {
    answer(|| Ok(Cluster::join()?.rank() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_cluster_size() -> c_int {
    answer(|| Ok(Cluster::join()?.size() as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_cluster_barrier() -> c_int {
    status(|| Ok(Cluster::join()?.barrier()?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_cluster_sent_bytes(bytes: Out<u64>) -> c_int {
    status(|| Cluster::join().map(|cluster| tell(bytes, cluster.sent_bytes())).map_err(Into::into))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_cluster_abort(message: Text) -> c_int {
    status(|| Cluster::join()?.abort(message.get("message")?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_cluster_leave() -> c_int {
    status(|| Ok(Cluster::join()?.leave()?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_shared_new(
    name: Text,
    buffer: Option<&Array>,
    first: usize,
    count: usize,
    shared: Out<Option<Box<Shared>>>,
) -> c_int {
    make("shared", shared, || {
        given("buffer", buffer)?.elements.share(
            &Cluster::join()?,
            name.get("name")?,
            first..first.saturating_add(count),
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_shared_mark_dirty(shared: Option<&mut Shared>, first: usize, count: usize) -> c_int {
    status(|| Ok(given("shared", shared)?.mark_dirty(first..first.saturating_add(count))?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_shared_commit(shared: Option<&mut Shared>, buffer: Option<&Array>, version: Out<u64>) -> c_int {
    status(|| given("buffer", buffer)?.elements.commit(given("shared", shared)?).map(|number| tell(version, number)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_shared_free(shared: Option<Box<Shared>>) {
    free(shared);
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_mapped_new(
    name: Text,
    buffer: Option<&Array>,
    version: u64,
    mapped: Out<Option<Box<Mapped>>>,
) -> c_int {
    make("mapped", mapped, || {
        given("buffer", buffer)?.elements.map(&Cluster::join()?, name.get("name")?, version_of(version))
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_mapped_state(
    mapped: Option<&Mapped>,
    first: Out<usize>,
    count: Out<usize>,
    version: Out<u64>,
) -> c_int {
    status(|| {
        let mapped = given("mapped", mapped)?;
        tell(first, mapped.range().start);
        tell(count, mapped.range().len());
        tell(version, mapped.version());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_mapped_sync(mapped: Option<&mut Mapped>, buffer: Option<&Array>, version: u64) -> c_int {
    status(|| given("buffer", buffer)?.elements.sync(given("mapped", mapped)?, version_of(version)).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_mapped_free(mapped: Option<Box<Mapped>>) {
    free(mapped);
}
