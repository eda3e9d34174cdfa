//! Giving the CPU and PoCL a core each, and taking two thirds of one away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use loopcast::Runtime;

use crate::Outcome;

/// Two threads that spin on a core, and so leave a third thread a third of it.
pub struct Hogs(Arc<AtomicBool>, Vec<JoinHandle<()>>);

fn pin(core: usize) {
    // SAFETY: zeros are an empty set, and the call reads just that.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::CPU_SET(core, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set);
    }
}

/// A runtime whose CPU has the first of two cores, and whose OpenCL has the second. PoCL must have been told to use one thread.
pub fn one_each() -> Outcome<(Runtime, [usize; 2])> {
    // SAFETY: the call fills the set.
    let allowed: Vec<_> = unsafe {
        let mut set = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|core| libc::CPU_ISSET(*core, &set)).collect()
    };
    let cores = [*allowed.first().ok_or("there is no core")?, *allowed.get(1).ok_or("it takes two cores")?];
    // PoCL's thread takes the core of the one that loads it.
    pin(cores[1]);
    let runtime = Runtime::new()?;
    runtime.device("opencl")?;
    pin(cores[0]);
    Ok((runtime, cores))
}

impl Hogs {
    pub fn on(core: usize) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let hog = |_| {
            let is_over = is_over.clone();
            thread::spawn(move || {
                pin(core);
                while !is_over.load(Ordering::Relaxed) {
                    std::hint::spin_loop();
                }
            })
        };
        Self(is_over.clone(), (0..2).map(hog).collect())
    }
}

impl Drop for Hogs {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
        self.1.drain(..).for_each(|hog| _ = hog.join());
    }
}
