//! Buffers in a child of `fork`.

use std::process::Command;

use loopcast::ErrorKind;

use crate::{Rig, buffer, function, numbers};

const NAME: &str = "fork::a_child_has_no_stale_values_of_what_its_parent_left_on_a_device";

#[test]
fn a_child_has_no_stale_values_of_what_its_parent_left_on_a_device() {
    // Other tests may hold locks, so it runs in a process of its own.
    if !std::env::args().any(|argument| argument == NAME) {
        let alone = Command::new(std::env::current_exe().unwrap()).args(["--exact", NAME]).output().unwrap();
        let said = String::from_utf8_lossy(&alone.stdout);
        return assert!(said.contains("1 passed"), "{said}");
    }
    let (rig, total, x, mut y) = (Rig::card(), function("total"), buffer(100, 1), buffer(100, 2));
    function("copy").call(&rig.device, &[100.into(), (&x).into(), (&y).into()]).unwrap();
    let sum = |of| total.call(&rig.device, &[100.into(), of]).map(|it| it.result).map_err(|error| error.kind());
    let (expected, mut status) = (sum(x.part(..)).unwrap(), -1);
    // SAFETY: the other threads are idle, and the child ends without returning.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(60);
                let sums = [sum(x.part(..)), sum(y.part(..))];
                libc::_exit((sums != [Ok(expected), Err(ErrorKind::Spoilt)]).into())
            }
            child => libc::waitpid(child, &raw mut status, 0),
        };
    }
    assert_eq!((status, y.read().unwrap()[9]), (0, numbers(100, 1)[9] ^ 5));
}
