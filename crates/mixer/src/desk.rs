//! The controls of a mixer that is running. Nothing here is on the block path.

use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use loopcast_stream::osc::Message;
use loopcast_stream::{Error, Parameters, Readback, Stream};

use crate::console::Console;
use crate::controls::Controls;
use crate::meters::Meters;
use crate::remote;
use crate::rig::Rig;
use crate::watch::Watch;

/// The time between looks at the console file.
const GLANCE: Duration = Duration::from_millis(50);

/// Moves the controls and reads the meters, from any thread.
#[derive(Clone)]
pub struct Desk(Arc<Shared>);

struct Shared {
    rig: Rig,
    parameters: Parameters,
    readback: Readback,
    state: Mutex<State>,
}

#[derive(Clone)]
struct State {
    /// The last console file that was right.
    console: Arc<Console>,
    /// Its controls, as OSC has moved them since.
    controls: Controls,
}

impl Desk {
    pub(crate) fn new(console: Console, rig: Rig, stream: &Stream) -> Self {
        let state = Mutex::new(State { controls: console.controls.clone(), console: console.into() });
        Self(Arc::new(Shared { rig, parameters: stream.parameters(), readback: stream.readback(), state }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the controls that some OSC messages name: all of them, or if one is wrong, none.
    pub fn obey(&self, messages: &[Message]) -> Result<(), Error> {
        let State { console, controls } = &mut *self.state();
        let checked = |message: &Message| {
            let (owners, control, numbers) = remote::meaning(console, message)?;
            owners.iter().try_for_each(|&owner| self.0.rig.check_control(owner, &control, &numbers))?;
            Ok((owners, control, numbers))
        };
        let named = |it: &Message| checked(it).map_err(|why: String| Error::Usage(format!("{}: {why}", it.address)));
        for (owners, control, numbers) in messages.iter().map(named).collect::<Result<Vec<_>, _>>()? {
            owners.into_iter().for_each(|owner| controls.set(owner, control.clone(), numbers.clone()));
        }
        Ok(())
    }

    /// Moves the controls that a new text of the console file changes, and gives notes. If it is wrong, none moves.
    pub fn edit(&self, text: String) -> Result<Vec<String>> {
        let old = Arc::clone(&self.state().console);
        let new = Console::parse(&old.file, text)?;
        new.check_same_wiring(&old)?;
        let mut notes = self.0.rig.check(&new)?;
        let State { console, controls } = &mut *self.state();
        let count = controls.follow(&console.controls, &new.controls);
        notes.push(format!("{} was read again; controls changed: {count}", new.file.display()));
        *console = new.into();
        Ok(notes)
    }

    /// Has the next block glide towards the controls as they are now.
    pub fn publish(&self) -> Result<(), Error> {
        let Shared { rig, parameters, .. } = &*self.0;
        parameters.change(|change| {
            // A copy, so that messages are still taken while this works.
            let State { console, controls } = self.state().clone();
            rig.arrays(&console, &controls).into_iter().try_for_each(|(name, bytes)| {
                change.bytes(parameters.position(&name)?)?.copy_from_slice(&bytes);
                Ok(())
            })
        })
    }

    /// Has the error of a check that failed in an insert name the channel.
    pub fn explain(&self, error: &mut Error) {
        let Error::Block { cause: loopcast_compiler::Error::Check(failure), .. } = error else { return };
        let Rig { effects, strips, .. } = &self.0.rig;
        if let Some(message) = effects.iter().find_map(|it| it.explain(&failure.message, |at| strips[at].channel)) {
            failure.message = message;
        }
    }

    /// What the newest block left.
    pub fn meters(&self) -> Meters {
        let Shared { rig, parameters, readback, .. } = &*self.0;
        let [own, outputs]: [Vec<f32>; 2] = readback.read(|reading| {
            let bytes = |name| reading.bytes(parameters.position(name).ok()?);
            let numbers = |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&it| f32::from_ne_bytes(it)).collect();
            ["meter", "out_meter"].map(|name| bytes(name).map(numbers).expect("it is watched"))
        });
        let State { console, controls } = &*self.state();
        Meters::new(console, controls, &rig.strips, &own, &outputs)
    }
}

/// A thread that publishes what OSC has moved, and follows the console file, until this is dropped.
pub struct Operator {
    desk: Desk,
    /// True asks it to publish, and false to end. One request stands for any number of messages.
    requests: SyncSender<bool>,
    thread: Option<JoinHandle<()>>,
}

impl Operator {
    /// `say` is told of each edit: its notes, or why it was ignored.
    pub fn start(desk: Desk, follows_file: bool, say: impl Fn(String) + Send + 'static) -> Result<Self> {
        let ((requests, received), own) = (sync_channel(1), desk.clone());
        let console = Arc::clone(&desk.state().console);
        let (mut watch, mut looked) = (Watch::new(console.file.clone(), console.text.clone()), Instant::now());
        let work = move || {
            loop {
                let mut is_moved = match received.recv_timeout(GLANCE) {
                    Ok(true) => true,
                    Err(RecvTimeoutError::Timeout) => false,
                    _ => return,
                };
                let mut notes = Vec::new();
                if follows_file && looked.elapsed() >= GLANCE {
                    looked = Instant::now();
                    match watch.look().map(|text| own.edit(text?)) {
                        Some(Ok(its)) => (notes, is_moved) = (its, true),
                        Some(Err(error)) => notes.push(format!("the old settings stay in force: {error:#}")),
                        None => {}
                    }
                }
                notes.extend(is_moved.then(|| own.publish().err()).flatten().map(|error| error.to_string()));
                notes.into_iter().for_each(&say);
            }
        };
        let thread = thread::Builder::new().name("loopcast-desk".into()).spawn(work);
        Ok(Self { desk, requests, thread: Some(thread.context("cannot start a thread")?) })
    }

    /// What an OSC server should call for each packet.
    pub fn handler(&self) -> impl FnMut(&[Message]) -> Result<(), Error> + Send + 'static {
        let (desk, requests) = (self.desk.clone(), self.requests.clone());
        move |messages| desk.obey(messages).map(|()| _ = requests.try_send(true))
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        let _ = self.requests.send(false);
        drop(self.thread.take().map(JoinHandle::join));
    }
}
