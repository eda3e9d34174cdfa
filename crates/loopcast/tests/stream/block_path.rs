//! A processor's blocks allocate nothing, meet no fresh page, make no system call and wait for no other thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use loopcast::Result;

use crate::controls::{agreeing, set_all};
use crate::{builder, open};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it is the system's allocator, and the count needs no memory.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn page_faults() -> i64 {
    // SAFETY: zeros are a valid `rusage`, which outlives the call.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        (usage.ru_minflt + usage.ru_majflt) as _
    }
}

/// From now on the kernel ends this thread, without a word, if it makes any call but to read a clock or its own figures.
fn forbid_system_calls() {
    let step = |code: u32, jt, k| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let (is, end) = (libc::BPF_JMP | libc::BPF_JEQ, libc::BPF_RET);
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(is, 2, libc::SYS_clock_gettime as u32),
        step(is, 1, libc::SYS_getrusage as u32),
        step(end, 0, libc::SECCOMP_RET_KILL_THREAD),
        step(end, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program outlives the calls, which only restrict this thread.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &program), 0);
    }
}

/// Whether some work comes to its end with no system call. Its thread dies by the next one, so all that it has leaks.
fn needs_no_system_call(mut work: impl FnMut() + Send + 'static) -> bool {
    let has_ended: &AtomicBool = Box::leak(Box::default());
    let thread = thread::spawn(move || {
        forbid_system_calls();
        work();
        has_ended.store(true, Ordering::SeqCst);
        thread::yield_now();
    });
    let thread = std::os::unix::thread::JoinHandleExt::into_pthread_t(thread);
    // SAFETY: the thread is joined only here.
    assert_eq!(unsafe { libc::pthread_join(thread, std::ptr::null_mut()) }, 0);
    has_ended.load(Ordering::SeqCst)
}

#[test]
fn blocks_need_no_memory_and_no_system_call() -> Result<()> {
    const CHANNELS: usize = 1000;
    let (folder, mut sums) = (tempfile::tempdir().unwrap(), builder("sums"));
    sums.input("in")?.output("out")?.sink("out", folder.path().join("out.wav"))?.watch("total")?;
    sums.set("channels", CHANNELS)?.set("gain", 1)?.block(1000)?;
    let stream = open(sums)?;
    let (controls, mut processor) = (stream.controls(), stream.into_processor()?);
    controls.set("gain", 2)?;

    let (input, mut output) = (vec![1.0_f32; 2500 * CHANNELS], vec![1.0; 2500 * CHANNELS]);
    let (seen, theirs) = mpsc::sync_channel(1);
    assert!(needs_no_system_call(move || {
        let before = (ALLOCATIONS.get(), page_faults());
        processor.process(2500, &[&input], &mut [&mut output]).unwrap();
        let _ = seen.try_send((ALLOCATIONS.get() - before.0, page_faults() - before.1, output[output.len() - 1]));
    }));
    let (allocations, faults, last) = theirs.try_recv().unwrap();
    // Blocks touch some 10,000 pages. The thread's own stack is fresh, and the kernel may move a page now and then.
    assert!(faults < 100, "{faults}");
    assert_eq!((allocations, last), (0, 5000.0));
    assert!(!needs_no_system_call(|| thread::sleep(Duration::from_nanos(1))));
    Ok(())
}

#[test]
fn blocks_go_on_while_a_writer_is_in_the_middle_of_a_change() -> Result<()> {
    let stream = agreeing()?;
    let (controls, mut processor) = (stream.controls(), stream.into_processor()?);
    set_all(&controls, 1)?;
    controls.change(|change| {
        change.set("first", 2)?;
        assert!(needs_no_system_call(move || {
            let mut out = [0; 100];
            processor.process(100, &[], &mut [&mut out]).unwrap();
            assert_eq!(out, [1; 100]);
        }));
        Ok(())
    })
}
