//! A line on the terminal that shows that long work goes on.

use std::fmt::Display;
use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Shorter work shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

static SHOWN: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn replace_shown(bar: Option<ProgressBar>) {
    *SHOWN.lock().unwrap_or_else(PoisonError::into_inner) = bar;
}

/// Does some work, and if it takes long, shows what `status` says meanwhile, if anything.
pub fn during<T>(status: impl Fn() -> String + Sync, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() || !crate::ranks::is_first() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, finished) = channel::<()>();
        let status = &status;
        scope.spawn(move || {
            let bar = ProgressBar::new_spinner();
            let mut wait = PATIENCE;
            while finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                if let Some(line) = Some(status()).filter(|line| !line.is_empty()) {
                    replace_shown(Some(bar.clone()));
                    // Only one line can be cut to the terminal's width, so several must fit already.
                    let message = if line.contains('\n') { "{msg}" } else { "{wide_msg}" };
                    let style = ProgressStyle::with_template(&format!("{{spinner}} {{elapsed}} {message}"));
                    bar.set_style(style.unwrap_or(ProgressStyle::default_spinner()));
                    bar.set_message(line);
                    bar.tick();
                }
                wait = TICK;
            }
            replace_shown(None);
            bar.finish_and_clear();
        });
        work()
    })
}

/// Prints a line on the standard error, above any progress.
pub fn say(line: impl Display) {
    let print = || drop(writeln!(stderr(), "{line}"));
    match &*SHOWN.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}
