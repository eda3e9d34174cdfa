//! OpenGL ES 2.0, on headless EGL.
//!
//! The context is current on a thread of its own for all its life, so a caller's GL state is never touched.

mod display;
mod probe;
mod studio;
mod textures;
mod worker;

use std::sync::Arc;

use loopcast_shaders::{Performed, Script};

use self::textures::Page;
use self::worker::Worker;
use crate::checks::{allowed, own, within};
use crate::{Canvas, Description, Driver, Fault, Memory, Signal};

const INSTALL: &str = "install your board's EGL and GLES libraries, or Mesa's: libegl1, libgles2 and libgl1-mesa-dri";

/// The first GPU that EGL offers, if it computes right.
pub fn discover() -> Result<Vec<Arc<dyn Driver>>, String> {
    let (worker, description) = Worker::start(display::Request::of_this_thread()?)?;
    Ok(vec![Arc::new(Device { worker, description })])
}

struct Device {
    worker: Arc<Worker>,
    description: Description,
}

struct Textures {
    pages: Vec<Page>,
    bytes: usize,
    worker: Arc<Worker>,
}

impl Memory for Textures {}

impl Drop for Textures {
    fn drop(&mut self) {
        let pages = std::mem::take(&mut self.pages);
        self.worker.enqueue(move |studio| {
            pages.into_iter().for_each(|page| studio.delete(page));
            Ok(())
        });
    }
}

/// The pages of some memory, if a range of bytes is inside it.
fn pages_at(memory: &dyn Memory, offset: u64, bytes: usize) -> Result<&[Page], Fault> {
    let textures = own::<Textures>(memory)?;
    within(textures.bytes, offset, bytes as u64).map(|_| &textures.pages[..])
}

impl Driver for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>, Fault> {
        let bytes = allowed(bytes, self.description.largest_allocation)?;
        let pages = self.worker.ask(|studio| studio.allocate(bytes as u64))?;
        Ok(Box::new(Textures { pages, bytes, worker: self.worker.clone() }))
    }

    fn upload(&self, to: &dyn Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        let pages = pages_at(to, offset, bytes.len())?;
        self.worker.ask(|studio| studio.upload(pages, offset, bytes))
    }

    fn download(&self, from: &dyn Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let pages = pages_at(from, offset, bytes.len())?;
        self.worker.ask(|studio| studio.download(pages, offset, bytes))
    }

    /// Textures can only copy rectangles, so this goes through the host.
    fn copy(&self, from: (&dyn Memory, u64), to: (&dyn Memory, u64), bytes: u64) -> Result<Box<dyn Signal>, Fault> {
        let mut passing = vec![0; bytes as usize];
        self.download(from.0, from.1, &mut passing)?;
        self.upload(to.0, to.1, &passing)?;
        Ok(self.worker.enqueue(|_| Ok(())))
    }

    fn canvas(&self) -> Option<&dyn Canvas> {
        Some(self)
    }
}

impl Canvas for Device {
    fn perform(
        &self,
        script: &Arc<Script>,
        memories: &[Option<&dyn Memory>],
    ) -> Result<(Box<dyn Signal>, Performed), Fault> {
        let pages =
            |memory: &Option<&dyn Memory>| memory.map_or(Ok(Vec::new()), |it| pages_at(it, 0, 0).map(Vec::from));
        let allocations = memories.iter().map(pages).collect::<Result<_, _>>()?;
        let stage = self.worker.ask(|studio| studio.prepare(script, allocations))?;
        let (script, (sender, results)) = (script.clone(), std::sync::mpsc::channel());
        let must_wait = script.reports();
        let signal = self.worker.enqueue(move |studio| studio.perform(&script, stage).map(|it| _ = sender.send(it)));
        if must_wait {
            signal.wait()?;
        }
        Ok((signal, results.try_recv().unwrap_or_default()))
    }

    fn textures(&self, memory: &dyn Memory) -> Result<Vec<(u32, u32)>, Fault> {
        let unshared = "it shares no textures with your GL context; make that current before the device is first used";
        self.worker.ask(|studio| {
            if studio.current.is_shared { studio.finish() } else { Err(Fault::Refused(unshared.into())) }
        })?;
        Ok(pages_at(memory, 0, 0)?.iter().map(|page| (page.name.0.get(), page.rows)).collect())
    }
}
