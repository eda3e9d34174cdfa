//! A client of a JACK server, behind a safe interface.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;
use std::{ptr, slice, thread};

use loopcast_drivers::library::Handle;

use super::api::{self, Api};
use crate::Direction;

const CLOSING_TIME: Duration = Duration::from_secs(3);

pub struct Client {
    handle: Handle,
    shared: Arc<Shared>,
}

/// One of the client's own.
#[derive(Clone, Copy)]
pub struct Socket(Handle);

/// What JACK's threads see.
struct Shared {
    api: &'static Api,
    /// Points to a `Work`. JACK's thread takes it out for each cycle, so whoever holds the pointer may use it.
    work: AtomicPtr<()>,
    outputs: OnceLock<Vec<Socket>>,
    cycles: AtomicU32,
    xruns: AtomicU32,
    is_freewheeling: AtomicBool,
    is_dead: AtomicBool,
}

type Work<'a> = &'a mut (dyn FnMut(&Cycle) + Send);

/// One call from the server.
pub struct Cycle<'a> {
    shared: &'a Shared,
    pub frames: usize,
}

impl Cycle<'_> {
    /// The port's samples. They are there until the cycle ends, and only an output's may be written.
    pub fn buffer(&self, socket: Socket) -> *mut f32 {
        // SAFETY: this is the process callback, and ports last as long as their client.
        unsafe { (self.shared.api.jack_port_get_buffer)(socket.0, self.frames as u32) }
    }

    /// How many the server has reported since this was last asked.
    pub fn take_xruns(&self) -> u32 {
        self.shared.xruns.swap(0, Relaxed)
    }

    /// Whether the server runs cycles as fast as it can, as for an export. A client may then wait.
    pub fn is_freewheeling(&self) -> bool {
        self.shared.is_freewheeling.load(Relaxed)
    }

    pub fn silence(&self) {
        for &socket in self.shared.outputs.get().into_iter().flatten() {
            // SAFETY: it is an output, with a sample for each frame.
            unsafe { self.buffer(socket).write_bytes(0, self.frames) };
        }
    }
}

fn c_string(name: &str) -> Result<CString, String> {
    CString::new(name).map_err(|_| format!("{name:?} cannot be a name in JACK, since it holds a NUL"))
}

/// # Safety
/// It must be a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: passed on to the caller.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// The flag of our own ports that carry a signal that way.
fn flag(direction: Direction) -> c_ulong {
    if direction == Direction::In { api::PORT_IS_INPUT } else { api::PORT_IS_OUTPUT }
}

/// The flag of the ports that those can be connected to.
fn peers_flag(direction: Direction) -> c_ulong {
    flag(direction) ^ (api::PORT_IS_INPUT | api::PORT_IS_OUTPUT)
}

impl Client {
    /// Joins the server that `JACK_DEFAULT_SERVER` names, or the default one. It never starts one.
    pub fn open(name: &str) -> Result<Self, String> {
        let api = api::load()?;
        // SAFETY: it takes nothing.
        let longest = unsafe { (api.jack_client_name_size)() } as usize - 2;
        if name.is_empty() || name.len() > longest || name.contains(':') {
            return Err(format!("`{name}` cannot name a JACK client: give 1 to {longest} bytes, and no colon"));
        }
        let mut status = 0;
        // SAFETY: this option asks for no further arguments.
        let handle = unsafe { (api.jack_client_open)(c_string(name)?.as_ptr(), api::NO_START_SERVER, &mut status) };
        if handle == Handle::NONE {
            let named = std::env::var("JACK_DEFAULT_SERVER").map_or(String::new(), |name| format!(" named `{name}`"));
            return Err(match status & api::SERVER_FAILED {
                0 => format!("the JACK server{named} refused the client `{name}`, with the status {status:#x}"),
                _ => format!("no JACK server{named} is running; start jackd, or with PipeWire run under pw-jack"),
            });
        }
        let (work, outputs, cycles, xruns, is_freewheeling, is_dead) = Default::default();
        let shared = Arc::new(Shared { api, work, outputs, cycles, xruns, is_freewheeling, is_dead });
        let client = Self { handle, shared };
        let context = Arc::as_ptr(&client.shared).cast();
        // SAFETY: the client is not active, and the context is kept until it has closed.
        let status = unsafe {
            (api.jack_on_shutdown)(handle, on_shutdown, context);
            (api.jack_set_process_callback)(handle, on_cycle, context)
                | (api.jack_set_xrun_callback)(handle, on_xrun, context)
                | (api.jack_set_freewheel_callback)(handle, on_freewheel, context)
        };
        if status == 0 { Ok(client) } else { Err("JACK refused the client's callbacks".into()) }
    }

    fn api(&self) -> &'static Api {
        self.shared.api
    }

    /// The server adds a number to a name that is taken.
    pub fn name(&self) -> String {
        // SAFETY: the client is open.
        unsafe { string((self.api().jack_get_client_name)(self.handle)) }
    }

    pub fn rate(&self) -> u32 {
        // SAFETY: the client is open.
        unsafe { (self.api().jack_get_sample_rate)(self.handle) }
    }

    pub fn period(&self) -> usize {
        // SAFETY: the client is open.
        unsafe { (self.api().jack_get_buffer_size)(self.handle) as usize }
    }

    /// That of the thread which serves cycles, if it is a real-time one.
    pub fn priority(&self) -> Option<c_int> {
        // SAFETY: the client is open.
        Some(unsafe { (self.api().jack_client_real_time_priority)(self.handle) }).filter(|&priority| priority > 0)
    }

    /// The audio ports that match an extended regular expression, and that ours of that direction can be connected to.
    pub fn peers(&self, pattern: &str, direction: Direction) -> Result<Vec<String>, String> {
        let (api, pattern) = (self.api(), c_string(pattern)?);
        // SAFETY: the answer is null, or a list of strings that ends in null and is ours to free.
        unsafe {
            let list = (api.jack_get_ports)(self.handle, pattern.as_ptr(), api::AUDIO.as_ptr(), peers_flag(direction));
            if list.is_null() {
                return Ok(Vec::new());
            }
            let count = (0..).take_while(|&index| !list.add(index).read().is_null()).count();
            let names = slice::from_raw_parts(list, count).iter().map(|&name| string(name)).collect();
            (api.jack_free)(list.cast());
            Ok(names)
        }
    }

    /// Whether the port of that name or alias, if there is one, goes the right way for ours of that direction.
    pub fn is_peer(&self, name: &str, direction: Direction) -> Result<Option<bool>, String> {
        // SAFETY: the client is open, and the port is one that it found.
        unsafe {
            let port = (self.api().jack_port_by_name)(self.handle, c_string(name)?.as_ptr());
            Ok((port != Handle::NONE)
                .then(|| (self.api().jack_port_flags)(port) as c_ulong & peers_flag(direction) != 0))
        }
    }

    /// `None` if the server refuses. It does not say why.
    pub fn register(&self, name: &str, direction: Direction) -> Result<Option<Socket>, String> {
        let (register, name) = (self.api().jack_port_register, c_string(name)?);
        // SAFETY: the client is open.
        let port = unsafe { register(self.handle, name.as_ptr(), api::AUDIO.as_ptr(), flag(direction), 0) };
        Ok((port != Handle::NONE).then_some(Socket(port)))
    }

    /// From now on the server calls, and the outputs are silent whenever no work is lent.
    pub fn activate(&self, outputs: Vec<Socket>) -> Result<(), String> {
        self.shared.outputs.get_or_init(|| outputs);
        static TURN: Mutex<()> = Mutex::new(());
        let (api, _turn) = (self.api(), crate::lock(&TURN));
        // SAFETY: the client is open, and both functions make threads.
        let status = unsafe {
            (api.jack_set_thread_creator)(create_with_large_stack);
            let status = (api.jack_activate)(self.handle);
            (api.jack_set_thread_creator)(libc::pthread_create);
            status
        };
        if status == 0 { Ok(()) } else { Err("the JACK server has gone, or would not activate the client".into()) }
    }

    pub fn connect(&self, socket: Socket, direction: Direction, peer: &str) -> Result<(), String> {
        let theirs = c_string(peer)?;
        // SAFETY: the client is open, and the port is its own.
        unsafe {
            let ours = (self.api().jack_port_name)(socket.0);
            let (from, to) = if direction == Direction::In { (theirs.as_ptr(), ours) } else { (ours, theirs.as_ptr()) };
            match (self.api().jack_connect)(self.handle, from, to) {
                0 | libc::EEXIST => Ok(()),
                _ => Err(format!("JACK would not connect `{}` to `{}`", string(from), string(to))),
            }
        }
    }

    /// A connection takes effect some cycles after it is made.
    pub fn is_connected(&self, socket: Socket) -> bool {
        // SAFETY: the port is this client's.
        unsafe { (self.api().jack_port_connected)(socket.0) > 0 }
    }

    /// A count that wraps.
    pub fn cycles(&self) -> u32 {
        self.shared.cycles.load(Relaxed)
    }

    pub fn is_dead(&self) -> bool {
        self.shared.is_dead.load(Relaxed)
    }

    /// Has JACK's thread call `work` in each cycle, for as long as `meanwhile` takes.
    pub fn lend<T>(&self, mut work: Work, meanwhile: impl FnOnce() -> T) -> T {
        struct Loan<'a>(&'a Shared);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                while self.0.work.swap(ptr::null_mut(), AcqRel).is_null() {
                    thread::sleep(Duration::from_micros(100));
                }
            }
        }
        self.shared.xruns.store(0, Relaxed);
        self.shared.work.store((&raw mut work).cast(), Release);
        let _loan = Loan(&self.shared);
        meanwhile()
    }
}

impl Drop for Client {
    /// Closing waits for the server, which may have hung. So another thread does it, and is not waited for long.
    fn drop(&mut self) {
        let (handle, (closed, wait)) = (self.handle, mpsc::channel());
        // If no thread can be made, the client stays open, and its callbacks need this.
        let shared = std::mem::ManuallyDrop::new(self.shared.clone());
        let _ = thread::Builder::new().name("jack-close".into()).spawn(move || {
            // SAFETY: nothing else uses the client now.
            unsafe { (shared.api.jack_client_close)(handle) };
            drop(std::mem::ManuallyDrop::into_inner(shared));
            closed.send(())
        });
        let _ = wait.recv_timeout(CLOSING_TIME);
    }
}

/// JACK 2 gives its thread 512 KiB, which a function's local arrays can overflow.
unsafe extern "C" fn create_with_large_stack(
    thread: *mut libc::pthread_t,
    attributes: *const libc::pthread_attr_t,
    routine: api::Routine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the arguments are those of `pthread_create`, and the attributes are a local variable that JACK has just set.
    unsafe {
        if !attributes.is_null() {
            libc::pthread_attr_setstacksize(attributes.cast_mut(), crate::stream::STACK_BYTES);
        }
        libc::pthread_create(thread, attributes, routine, argument)
    }
}

const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// JACK 2 may cancel this thread at any instruction. That is put off until no frame has anything to drop.
unsafe extern "C-unwind" fn on_cycle(frames: u32, context: *const c_void) -> c_int {
    let mut state = 0;
    // SAFETY: the context is the client's `Shared`.
    unsafe {
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &raw mut state);
        serve(&*(context as *const Shared), frames);
        pthread_setcancelstate(state, &raw mut state)
    }
}

/// A panic here ends the process, rather than unwind into JACK.
#[inline(never)]
extern "C" fn serve(shared: &Shared, frames: u32) {
    let (cycle, work) = (Cycle { shared, frames: frames as usize }, shared.work.swap(ptr::null_mut(), AcqRel));
    // SAFETY: `lend` does not return until it has the pointer back.
    match unsafe { work.cast::<Work>().as_mut() } {
        Some(lent) => {
            lent(&cycle);
            shared.work.store(work, Release);
        }
        None => cycle.silence(),
    }
    shared.cycles.fetch_add(1, Relaxed);
}

unsafe extern "C-unwind" fn on_xrun(context: *const c_void) -> c_int {
    // SAFETY: the context is the client's `Shared`.
    unsafe { &*(context as *const Shared) }.xruns.fetch_add(1, Relaxed);
    0
}

unsafe extern "C-unwind" fn on_freewheel(is_starting: c_int, context: *const c_void) {
    // SAFETY: the context is the client's `Shared`.
    unsafe { &*(context as *const Shared) }.is_freewheeling.store(is_starting != 0, Relaxed);
}

unsafe extern "C-unwind" fn on_shutdown(context: *const c_void) {
    // SAFETY: the context is the client's `Shared`.
    unsafe { &*(context as *const Shared) }.is_dead.store(true, Relaxed);
}
