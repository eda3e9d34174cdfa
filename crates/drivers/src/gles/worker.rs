//! The thread that has the context.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::display::Request;
use super::probe;
use super::studio::Studio;
use crate::checks::Health;
use crate::{Description, Fault, Signal};

/// Compilers of shaders recurse.
const STACK_BYTES: usize = 32 << 20;

type Work<'a> = Box<dyn FnOnce(&mut Studio) + Send + 'a>;

pub struct Worker {
    /// `None` only while it is dropped.
    parts: Option<(Sender<Work<'static>>, JoinHandle<()>)>,
    health: Arc<Health>,
    started: Instant,
}

#[derive(Clone, Default)]
struct Ending(Arc<OnceLock<Result<(Duration, Duration), Fault>>>);

/// Ends a signal with a loss if its work is dropped or panics.
struct Promise(Ending);

fn thread_has_died() -> Fault {
    Fault::Lost("its thread has ended".into())
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.0.get_or_init(|| Err(thread_has_died()));
    }
}

impl Signal for Ending {
    fn has_ended(&self) -> Result<bool, Fault> {
        self.0.get().map_or(Ok(false), |ending| ending.clone().map(|_| true))
    }

    fn wait(&self) -> Result<(), Fault> {
        self.0.wait().clone().map(drop)
    }

    fn times(&self) -> Option<(Duration, Duration)> {
        self.0.get()?.clone().ok()
    }
}

impl Worker {
    /// Opens a context on a new thread, and makes sure that it computes right.
    pub fn start(request: Request) -> Result<(Arc<Self>, Description), String> {
        let ((sender, inbox), (reply, opened)) = (channel::<Work>(), channel());
        let serve = move || {
            let studio =
                request.open().and_then(|(current, gl)| Studio::new(current, gl).map_err(|fault| fault.to_string()));
            match studio.and_then(|mut studio| Ok((probe::describe(&mut studio)?, studio))) {
                Ok((description, mut studio)) => {
                    let _ = reply.send(Ok(description));
                    inbox.into_iter().for_each(|work| work(&mut studio));
                }
                Err(reason) => _ = reply.send(Err(reason)),
            }
        };
        let thread = thread::Builder::new().name("loopcast gl".into()).stack_size(STACK_BYTES).spawn(serve);
        let parts = Some((sender, thread.map_err(|cause| format!("there is no thread for it ({cause})"))?));
        let worker = Arc::new(Self { parts, health: Arc::default(), started: Instant::now() });
        Ok((worker, opened.recv().map_err(|_| "its driver failed while it was opened")??))
    }

    fn send(&self, work: Work<'static>) {
        // If the thread has ended, the work is dropped, which whoever waits for it sees.
        let _ = self.parts.as_ref().map(|(sender, _)| sender.send(work));
    }

    /// Does some work after all that is in the queue, and waits for it.
    pub fn ask<T: Send>(&self, work: impl FnOnce(&mut Studio) -> Result<T, Fault> + Send) -> Result<T, Fault> {
        let ((reply, answer), health) = (channel(), &self.health);
        let parts = (work, reply);
        let work: Work = Box::new(move |studio| {
            let (work, reply) = { parts };
            let _ = reply.send(health.check().and_then(|()| work(studio)).map_err(|fault| health.note(fault)));
        });
        // SAFETY: this returns only when the reply is sent or dropped, and both come after the last use of a borrow.
        self.send(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
        answer.recv().unwrap_or_else(|_| Err(thread_has_died()))
    }

    /// Puts some work in the queue. Any failure of it loses the device.
    pub fn enqueue(&self, work: impl FnOnce(&mut Studio) -> Result<(), Fault> + Send + 'static) -> Box<dyn Signal> {
        let (ending, health, clock) = (Ending::default(), self.health.clone(), self.started);
        let promise = Promise(ending.clone());
        self.send(Box::new(move |studio| {
            let start = clock.elapsed();
            let lose =
                |fault| health.note(if let Fault::Lost(_) = fault { fault } else { Fault::Lost(fault.to_string()) });
            let ended = health.check().and_then(|()| work(studio)).map_err(lose);
            let promise = promise;
            promise.0.0.get_or_init(|| ended.map(|()| (start, clock.elapsed())));
        }));
        Box::new(ending)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.parts.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
