//! How a stream went.

use std::ffi::{CString, c_char};

use loopcast::stream::{Report, Times};

use crate::boundary::c_string;

/// `loopcast_times`.
type RawTimes = [f64; 3];

/// `loopcast_report`.
#[repr(C)]
pub struct RawReport {
    device: *const c_char,
    way: *const c_char,
    blocks: u64,
    frames: u64,
    missed: u64,
    lost: u64,
    dropouts: u64,
    block_time: RawTimes,
    jitter: RawTimes,
    text: *const c_char,
    json: *const c_char,
    svg: *const c_char,
}

impl RawReport {
    /// Its texts are added to `texts`, and last as long as those do.
    pub fn of(report: &Report, texts: &mut Vec<CString>) -> Self {
        let seconds = |times: Times| [times.median, times.percentile_99_9, times.worst].map(|time| time.as_secs_f64());
        let mut keep = |text: &str| texts.push_mut(c_string(text)).as_ptr();
        Self {
            device: keep(report.device()),
            way: keep(report.way()),
            blocks: report.blocks(),
            frames: report.frames(),
            missed: report.missed(),
            lost: report.lost(),
            dropouts: report.dropouts(),
            block_time: seconds(report.block_time()),
            jitter: seconds(report.jitter()),
            text: keep(&report.to_string()),
            json: keep(&report.to_json()),
            svg: keep(&report.to_svg()),
        }
    }
}
