//! Copying from a card's memory to a GL buffer object on the same card.

use super::api::{Api, made};
use super::queue::Queue;
use crate::Fault;
use crate::library::Handle;

/// The object is registered afresh each time, since its owner may resize or delete it in between.
///
/// # Safety
/// So many bytes from the address must be an allocation's.
pub unsafe fn copy(queue: &Queue, from: u64, name: u32, bytes: usize) -> Result<(), Fault> {
    let (context, stream) = (&queue.stream.context, queue.stream.handle);
    context.health.check()?;
    // Whatever is wrong with the caller's GL context or object leaves the card as it was.
    // SAFETY: it stores one handle.
    let registered =
        context.inside(|api| made(Handle::NONE, |it| unsafe { api.cuGraphicsGLRegisterBuffer(it, name, 0) }));
    let mut resource = registered.map_err(|failure| Fault::Refused(context.api.explain(failure)))?;
    // SAFETY: the resource is registered throughout, and the copy fits both sides.
    let through_mapping = |api: &Api| unsafe {
        let (mut to, mut room) = (0, 0);
        api.cuGraphicsMapResources(1, &raw mut resource, stream)?;
        let copied = api
            .cuGraphicsResourceGetMappedPointer_v2(&raw mut to, &raw mut room, resource)
            .and_then(|()| if room < bytes { Ok(()) } else { api.cuMemcpyDtoDAsync_v2(to, from, bytes, stream) });
        api.cuGraphicsUnmapResources(1, &raw mut resource, stream)?;
        copied.and(api.cuStreamSynchronize(stream)).map(|()| room)
    };
    let room = context.inside(through_mapping).map_err(|failure| Fault::Refused(context.api.explain(failure)));
    // SAFETY: it is registered, and no longer mapped.
    context.request(|api| unsafe { api.cuGraphicsUnregisterResource(resource) })?;
    match room? {
        room if room < bytes => Err(Fault::Refused(format!("the GL buffer has {room} bytes, and needs {bytes}"))),
        _ => Ok(()),
    }
}
