//! From the first block to the last, the threads that run them do not allocate, lock, touch a file or wait for anything.
//!
//! strace lists their system calls, and `watch.c` adds the C library's allocators and locks to that list. The locks of
//! Rust are in the library's own test, which holds them while blocks run.

use serde_json::Value;

use super::answers::{FILTER, filter_folder};
use super::cores;
use crate::{Folder, succeeds};

/// What threads did while blocks ran, other than to read the clock, sleep until the next tick or wake a worker.
#[derive(Debug, Default, PartialEq)]
struct Calls {
    of_blocks: Vec<String>,
    /// A worker may also sleep while it has no work.
    of_workers: Vec<String>,
    workers: usize,
}

fn calls(folder: &Folder, words: &str) -> (Calls, Value) {
    folder.write("watch.c", include_str!("watch.c"));
    folder.cc("-O1 -w -shared -fPIC watch.c -o watch.so -ldl");
    // This fills the cache, since a compiler would take long under strace.
    let words = format!("{words} --paced --json");
    folder.ok(&words);
    let strace = ["strace", "--follow-forks", "--output=trace", "--env=LD_PRELOAD=./watch.so"];
    let report = serde_json::from_str(&succeeds(&mut folder.under(&strace, &words))).unwrap();

    let trace = String::from_utf8(folder.read("trace")).unwrap();
    let lines: Vec<_> = trace.lines().filter_map(|line| line.split_once(' ')).map(|(id, it)| (id, it.trim())).collect();
    let named = |name: &str| -> Vec<_> {
        let naming = format!("prctl(PR_SET_NAME, \"{name}\"");
        lines.iter().filter(|(_, call)| call.starts_with(&naming)).map(|(id, _)| *id).collect()
    };
    let (blocks, workers) = (named("loopcast-block")[0], named("loopcast"));
    // The first block follows the first tick. After the last, the thread frees its clock and gives up its priority.
    let find = |words: &str| lines.iter().position(|(id, call)| *id == blocks && call.contains(words)).unwrap();
    let (first, after) = (find("clock_nanosleep("), find("SCHED_OTHER"));
    let last = lines[..after].iter().rposition(|(id, call)| *id == blocks && call.contains("\"free\"")).unwrap();
    let of = |threads: &[&str], allowed: &[&str]| {
        let allowed = [allowed, &["clock_gettime(", "FUTEX_WAKE", " resumed>"]].concat();
        let theirs = lines[first..last].iter().filter(|(id, _)| threads.contains(id)).map(|(_, call)| call.to_string());
        theirs.filter(|call| !allowed.iter().any(|words| call.contains(words))).collect()
    };
    let (of_blocks, of_workers) = (of(&[blocks], &["clock_nanosleep("]), of(&workers, &["FUTEX_WAIT", "PR_SET_NAME"]));
    (Calls { of_blocks, of_workers, workers: workers.len() }, report)
}

#[test]
fn blocks_and_workers_make_no_calls() {
    let cores = cores();
    let words = format!("{FILTER} --block 1000 --osc 0 -o level=level.npy --cores {},{}", cores[0], cores[1]);
    let (calls, report) = calls(&filter_folder(600, 10_500), &words);
    assert_eq!(calls, Calls { workers: 1, ..Calls::default() });
    assert_eq!([&report["blocks"], &report["launches"][0]["threads"]], [11, 2]);
}

#[test]
fn local_arrays_are_allocated_beforehand() {
    let folder = Folder::with(
        "void f(int frames, int size, float out[frames]) {
           float all[size];
           for (int i = 0; i < size; i++) all[i] = i;
           for (int t = 0; t < frames; t++) out[t] = all[size - 1 - 7 * t];
         }",
    );
    let (calls, _) = calls(&folder, "stream f.c size=1000000 --seconds 0.2 --block 1000 -o out=out.wav");
    assert_eq!(calls, Calls::default());
    assert_eq!(folder.sound("out.wav")[1001], 999_992.0);
}

#[test]
fn a_function_that_makes_them_is_caught() {
    let folder = Folder::with(
        "#include <pthread.h>
         #include <stdlib.h>
         #include <unistd.h>
         void f(int frames, float out[frames]) {
           static pthread_mutex_t lock;
           pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock);
           free(calloc(access(\"f.c\", R_OK) + 1, 1));
         }",
    );
    let (calls, _) = calls(&folder, "stream f.c --seconds 0.2 --block 1000 -o out=out.wav");
    for name in ["pthread_mutex_lock", "calloc", "free", "f.c"] {
        assert!(calls.of_blocks.iter().any(|call| call.contains(name)), "{name}: {calls:?}");
    }
}
