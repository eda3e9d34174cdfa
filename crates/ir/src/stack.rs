//! Threads with stack enough for code that recurses as deeply as a source nests.

use std::sync::Mutex;
use std::thread::{self, Scope, ScopedJoinHandle};

/// C functions also keep whole arrays on the stack. Only what is used counts.
const STACK_BYTES: usize = if usize::BITS == 64 { 1 << 30 } else { 64 << 20 };

fn start<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> Option<ScopedJoinHandle<'s, T>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()
}

fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs work on a large stack, or on the caller's if `ulimit -v` leaves no room for one.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let waiting = Mutex::new(Some(work));
    let run = || waiting.lock().ok().and_then(|mut it| it.take()).expect("only one thread runs the work")();
    thread::scope(|scope| start(scope, run).map_or_else(run, joined))
}

/// Maps items on all processors, each with a large stack.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let waiting = Mutex::new(items.iter().enumerate());
    let next = || waiting.lock().ok()?.next();
    let serve = || std::iter::from_fn(next).map(|(place, item)| (place, work(item))).collect::<Vec<_>>();
    let mut done = thread::scope(|scope| {
        let wanted = thread::available_parallelism().map_or(1, usize::from).min(items.len());
        let threads: Vec<_> = (0..wanted).filter_map(|_| start(scope, serve)).collect();
        if threads.is_empty() { serve() } else { threads.into_iter().flat_map(joined).collect() }
    });
    done.sort_by_key(|(place, _)| *place);
    done.into_iter().map(|(_, result)| result).collect()
}
