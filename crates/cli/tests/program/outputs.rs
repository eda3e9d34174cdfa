//! Output files appear whole and together, or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::{Folder, succeeds};

const NEGATE: &str =
    "void f(int h, int w, int a[h][w]) { for (int y = 0; y < h; y++) for (int x = 0; x < w; x++) a[y][x] *= -1; }";

#[test]
fn an_output_may_be_its_input_and_keeps_links_and_permissions() {
    let folder = Folder::with(NEGATE);
    folder.write("a.csv", "1,2\n");
    fs::set_permissions(folder.path("a.csv"), Permissions::from_mode(0o640)).unwrap();
    symlink("a.csv", folder.path("link.csv")).unwrap();
    folder.ok("run f.c a=a.csv -o a=link.csv");
    assert_eq!(folder.lines("a.csv"), "-1,-2");
    assert_eq!(folder.path("a.csv").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn one_failure_keeps_every_old_file() {
    let folder = Folder::with(NEGATE);
    folder.write("a.csv", "1,2\n");
    folder.fails("run f.c a=a.csv -o a=a.csv -o a=a.png", 1, &["cannot write a.png", "[0][0] is -1"]);
    assert_eq!(folder.lines("a.csv"), "1,2");
}

#[test]
fn impossible_outputs_are_found_before_the_call() {
    let folder = Folder::with("#include <stdlib.h>\nvoid f(int a[2][2][5]) { abort(); }");
    fs::create_dir(folder.path("folder.npy")).unwrap();
    folder.fails("run f.c -o a=absent/a.npy", 1, &["there is no folder absent"]);
    folder.fails("run f.c -o a=folder.npy", 1, &["not a regular file"]);
    for name in ["a.png", "a.wav", "a.csv"] {
        folder.fails(&format!("run f.c -o a={name}"), 1, &[name, "2x2x5"]);
    }
}

#[test]
fn an_interrupt_leaves_no_partial_file() {
    let folder = Folder::with("void f(double *a) {}");
    let mut child = folder.command("run f.c a=zeros:100000000 -o a=a.csv").spawn().unwrap();
    while folder.names().len() == 1 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    succeeds(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!(folder.names(), ["f.c"]);
}

#[test]
fn a_hangup_is_still_ignored_under_nohup() {
    let folder =
        Folder::with("#include <signal.h>\n#include <unistd.h>\nint f(void) { return raise(SIGHUP) + usleep(50000); }");
    let mut nohup = Command::new("nohup");
    let ours = folder.command("run f.c");
    nohup.arg(ours.get_program()).args(ours.get_args()).current_dir(folder.path(""));
    assert_eq!(succeeds(nohup.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))))), "0\n");
}
