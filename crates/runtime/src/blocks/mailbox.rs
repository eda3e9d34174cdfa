//! Taking turns with a persistent kernel: messages, answers, and noticing that none comes.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use loopcast_codegen::gpu::persistent::{ANSWER, Command};
use loopcast_drivers::{Fault, Resident};

use crate::offers::is_child_of_fork;

/// A kernel that has not answered after this long has stalled.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// The first answer may have to wait for the vendor's compiler.
const FIRST_PATIENCE: Duration = Duration::from_secs(120);
/// After this long every deadline has gone by, so the driver may be asked whether the kernel still runs.
const DOUBT: Duration = Duration::from_millis(200);
/// A device in software may need the very core that the host spins on, and gets it after this long.
const SPIN_BESIDE_SOFTWARE: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);
/// A longer gap between two looks means that the host was stopped, and perhaps the device with it.
const LONGEST_COUNTED: Duration = Duration::from_millis(20);
const LOOKS_BETWEEN_CLOCKS: u32 = 256;

/// Why no answer came.
#[derive(Clone, Debug)]
pub enum Silence {
    Stalled,
    Ended(Option<Fault>),
}

/// The host's side of the shared memory. Between two exchanges all of that is the host's.
pub struct Mailbox {
    /// Leaked if the kernel cannot be stopped, since freeing its memory would wait for it.
    resident: ManuallyDrop<Box<dyn Resident>>,
    request: usize,
    turn: u32,
    is_software: bool,
    is_stopped: bool,
    silence: Option<Silence>,
}

impl Mailbox {
    /// Waits until a kernel that has just been launched runs. Its messages follow the slot `request`.
    pub fn open(resident: Box<dyn Resident>, request: usize, is_software: bool) -> Self {
        let resident = ManuallyDrop::new(resident);
        let mut this = Self { resident, request, turn: 0, is_software, is_stopped: false, silence: None };
        this.post(Command::Move);
        this.silence = this.wait(FIRST_PATIENCE, Self::has_answered).err();
        this
    }

    /// The first shared byte.
    pub fn start(&self) -> *mut u8 {
        self.resident.shared()
    }

    /// Why the kernel is no longer spoken to, if that was not by choice.
    pub fn silence(&self) -> Option<&Silence> {
        self.silence.as_ref()
    }

    /// Whether it takes messages.
    pub fn is_open(&self) -> bool {
        self.silence.is_none() && !self.is_stopped
    }

    /// Some slots of the shared memory.
    ///
    /// # Safety
    /// They must lie in it, and hold no token.
    pub unsafe fn slots(&mut self, first: usize, count: usize) -> &mut [u64] {
        // SAFETY: by the caller's promise, and the kernel touches nothing else while it waits.
        unsafe { std::slice::from_raw_parts_mut(self.start().cast::<u64>().add(first), count) }
    }

    fn token(&self, slot: usize) -> &AtomicU32 {
        // SAFETY: the slot is aligned, lives as long as the resident, and both sides only use it atomically.
        unsafe { AtomicU32::from_ptr(self.start().cast::<u64>().add(slot).cast()) }
    }

    fn post(&mut self, command: Command) {
        // SAFETY: a message starts with its command.
        unsafe { self.slots(self.request + 1, 1)[0] = command as u64 };
        self.turn = self.turn.wrapping_add(1);
        self.token(self.request).store(self.turn, Ordering::Release);
    }

    fn has_answered(&self) -> bool {
        self.token(ANSWER).load(Ordering::Acquire) == self.turn
    }

    /// Sends the message that has been written, and spins until the answer. Returns whether one came.
    pub fn exchange(&mut self, command: Command) -> bool {
        if self.is_open() {
            self.post(command);
            self.silence = self.wait(PATIENCE, Self::has_answered).err();
        }
        self.is_open()
    }

    fn wait(&self, patience: Duration, is_over: impl Fn(&Self) -> bool) -> Result<(), Silence> {
        let (mut waited, mut last) = (Duration::ZERO, None);
        loop {
            for _ in 0..LOOKS_BETWEEN_CLOCKS {
                if is_over(self) {
                    return Ok(());
                }
                std::hint::spin_loop();
            }
            let now = Instant::now();
            waited += last.replace(now).map_or(Duration::ZERO, |last| (now - last).min(LONGEST_COUNTED));
            if waited > DOUBT
                && let ending @ (Ok(true) | Err(_)) = self.resident.end().has_ended()
            {
                return if is_over(self) { Ok(()) } else { Err(Silence::Ended(ending.err())) };
            }
            if waited > patience {
                return Err(Silence::Stalled);
            }
            if waited > if self.is_software { SPIN_BESIDE_SOFTWARE } else { DOUBT } {
                thread::sleep(NAP);
            }
        }
    }

    /// Ends the kernel. The shared memory stays.
    pub fn stop(&mut self) {
        if self.is_open() {
            self.post(Command::Stop);
            self.silence = self.wait(PATIENCE, |this| this.resident.end().has_ended() == Ok(true)).err();
        }
        self.is_stopped = true;
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        if is_child_of_fork() {
            return;
        }
        self.stop();
        if let Some(Silence::Stalled) = self.silence {
            // If it ever finishes its block, it finds this.
            return self.post(Command::Stop);
        }
        // SAFETY: the kernel has ended, and nothing uses the resident after this.
        unsafe { ManuallyDrop::drop(&mut self.resident) };
    }
}
