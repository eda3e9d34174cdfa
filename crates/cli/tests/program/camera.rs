//! `stream` with a V4L2 device: a mock of one, and under `cargo xtask rigs`, the kernel's `vivid`.

use std::process::{Command, Stdio};

use crate::jackd::signal;
use crate::{Folder, assert_says, fails, succeeds};

const FUNCTIONS: &str = "#include <stdint.h>
    #define COPY(n) for (int i = 0; i < (n); i++) out[i] = ((const uint8_t *)in)[i];
    void yuyv(int h, int w, const uint8_t in[h][w][2], uint8_t out[h * w * 2]) { COPY(h * w * 2) }
    void rgb(int h, int w, const uint8_t in[h][w][3], uint8_t out[h * w * 3]) { COPY(h * w * 3) }
    void grey(int h, int w, const uint8_t in[h][w], uint8_t out[h * w]) { COPY(h * w) }
    void small(const uint16_t in[6][8], uint8_t out[96]) { COPY(96) }
    void sound(int frames, const int32_t in[frames][16], int32_t out[frames]) {
      for (int t = 0; t < frames; t++) out[t] = in[t][15];
    }
    void odd(int frames, const int32_t in[frames][7]) {}";

struct Mock(Folder);

impl Mock {
    fn new() -> Self {
        let folder = Folder::with(FUNCTIONS);
        folder.write("video", "");
        let mut build = Command::new("cc");
        succeeds(
            build.args(["-shared", "-fPIC", "../../tests/programs/mock_camera.c", "-o"]).arg(folder.path("mock.so")),
        );
        Self(folder)
    }

    /// `mock_camera.c` lists the habits.
    fn command(&self, habits: &str, words: &str) -> Command {
        let mut command = self.0.command(&format!("stream f.c --fn {words}"));
        command.env("LD_PRELOAD", self.0.path("mock.so")).env("MOCK_CAMERA", habits);
        command
    }
}

/// The report, the notes and the bytes of `out`, from a command that ends with this status.
#[track_caller]
fn capture(folder: &Folder, command: &mut Command, status: i32) -> (serde_json::Value, String, Vec<u8>) {
    let output = command.args(["-o", "out=out.npy", "--json"]).output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{said}");
    let file = folder.read("out.npy");
    let header = 10 + usize::from(u16::from_le_bytes([file[8], file[9]]));
    (serde_json::from_slice(&output.stdout).unwrap(), said, file[header..].into())
}

/// What the mock gives.
fn pictures(numbers: impl IntoIterator<Item = usize>, rows: usize, row_bytes: usize) -> Vec<u8> {
    let picture = |n| (0..rows).flat_map(move |y| (0..row_bytes).map(move |x| (7 * n + 3 * y + x * x / 8) as u8));
    numbers.into_iter().flat_map(picture).collect()
}

#[test]
fn pictures_arrive_whole_from_every_kind_of_driver() {
    let mock = Mock::new();
    let (straight, moved, copied) =
        ("straight into the stream's memory (USERPTR)", "padded rows must be moved", "copied (MMAP)");
    let drivers = [("", straight), ("planes", straight), ("mjpg", straight), ("pad=24", moved)];
    for (habits, way) in
        drivers.into_iter().chain(["mmap", "picky", "mmap planes pad=8"].map(|habits| (habits, copied)))
    {
        let (report, said, bytes) = capture(&mock.0, &mut mock.command(habits, "yuyv in=v4l2:video --blocks 9"), 0);
        assert!(bytes == pictures(0..9, 48, 128), "{habits}");
        assert_eq!(report["lost"], 0);
        assert_says(&said, &[way]);
    }
}

#[test]
fn a_device_reads_the_buffer_that_was_filled() {
    let mock = Mock::new();
    for (habits, device) in [("", "opencl:0"), ("mmap", "opencl:0"), ("", "gles:0")] {
        let mut command = mock.command(habits, &format!("grey in=v4l2:video --blocks 9 --on {device}"));
        let (report, _, bytes) = capture(&mock.0, &mut command, 0);
        assert!(bytes == pictures(0..9, 48, 64), "{habits} on {device}");
        assert_eq!(report["device"], device);
    }
}

#[test]
fn the_declaration_and_the_options_choose_the_format() {
    let mock = Mock::new();
    let cases = [
        ("grey in=v4l2:video", 48, 64),
        ("grey in=v4l2:video,format=NV12,size=32x20", 30, 32),
        ("yuyv in=v4l2:video w=16 h=10", 10, 32),
        ("small in=v4l2:video", 6, 16),
    ];
    for (words, rows, row_bytes) in cases {
        let (.., bytes) = capture(&mock.0, &mut mock.command("pad=4", &format!("{words} --blocks 2")), 0);
        assert!(bytes == pictures(0..2, rows, row_bytes), "{words}");
    }
    let (_, said, _) = capture(&mock.0, &mut mock.command("", "yuyv in=v4l2:video,fps=50 --blocks 1"), 0);
    assert_says(&said, &["asked for 50 pictures a second, but gives 60.00"]);
}

#[test]
fn a_picture_may_be_frames_of_sound() {
    let mock = Mock::new();
    let (.., bytes) = capture(&mock.0, &mut mock.command("", "sound in=v4l2:video --blocks 3"), 0);
    assert_eq!(bytes, pictures(0..3, 48, 128).chunks(64).flat_map(|frame| &frame[60..]).copied().collect::<Vec<_>>());
}

#[test]
fn dropped_and_damaged_pictures_are_counted_and_left_out() {
    let mock = Mock::new();
    let (report, _, bytes) =
        capture(&mock.0, &mut mock.command("skip=1 damage=3 short=5", "yuyv in=v4l2:video --blocks 4"), 0);
    assert!(bytes == pictures([0, 2, 4, 6], 48, 128));
    assert_eq!(report["lost"], 3);
}

#[test]
fn a_device_that_goes_or_stalls_ends_the_stream_and_its_pictures_are_kept() {
    let mock = Mock::new();
    for (habits, words) in
        [("unplug=5", "video was unplugged"), ("stall=5", "video has stalled: it has given no picture")]
    {
        let (_, said, bytes) = capture(&mock.0, &mut mock.command(habits, "yuyv in=v4l2:video"), 1);
        assert!(bytes == pictures(0..5, 48, 128));
        assert_says(&said, &[words]);
    }
}

#[test]
fn mistakes_are_named() {
    let mock = Mock::new();
    let cases: [(_, _, _, &[_]); 13] = [
        ("busy", "yuyv in=v4l2:video", 1, &["video is busy"]),
        ("metadata", "yuyv in=v4l2:video", 1, &["video (Mock) does not capture video"]),
        ("", "yuyv in=v4l2:absent", 1, &["cannot open absent"]),
        (
            "",
            "rgb in=v4l2:video",
            1,
            &["`const uint8_t in[h][w][3]` fits no uncompressed format", "MJPG, YUYV, GREY, NV12"],
        ),
        ("", "rgb in=v4l2:video,format=YUYV", 1, &["does not fit YUYV", "[h][w][2]"]),
        ("", "rgb in=v4l2:video,format=RGB3", 1, &["video has no format RGB3"]),
        ("", "yuyv in=v4l2:video,format=MJPG", 1, &["MJPG is compressed"]),
        ("", "yuyv in=v4l2:video,size=33x20", 1, &["cannot give 33x20", "32x20 YUYV"]),
        ("", "odd in=v4l2:video", 1, &["in[frames][7]", "64x48 YUYV"]),
        ("", "yuyv in=v4l2:video,size=big", 2, &["`size=big` is not an option such as size=1280x720"]),
        ("", "yuyv in=v4l2:video,fps=nan", 2, &["fps=30"]),
        ("", "yuyv in=v4l2:", 2, &["name a device"]),
        ("", "yuyv in=v4l2:video -o out=v4l2:video", 2, &["not a sink"]),
    ];
    for (habits, words, status, parts) in cases {
        fails(&mut mock.command(habits, words), status, parts);
    }
    mock.0.fails("stream f.c --fn yuyv in=v4l2:video", 1, &["video is not a V4L2 device"]);
}

/// Asserts that the last row of each picture has the driver's eight bars of colour.
#[track_caller]
fn assert_bars(bytes: &[u8], [width, height]: [usize; 2], pixel_bytes: usize, bars: [&[u8]; 8]) {
    assert_eq!(bytes.len(), 10 * width * height * pixel_bytes);
    for picture in bytes.chunks(width * height * pixel_bytes) {
        for (bar, wanted) in picture[(height - 1) * width * pixel_bytes..].chunks(width / 8 * pixel_bytes).zip(bars) {
            assert!(
                bar.iter().zip(wanted.iter().cycle()).all(|(got, wanted)| got.abs_diff(*wanted) <= 1),
                "{bar:?}, not {wanted:?}"
            );
        }
    }
}

#[test]
#[ignore = "it needs the guest of `cargo xtask rigs`"]
fn vivid_gives_its_colour_bars_in_each_way() {
    // 75% bars, in BT.601.
    let yuyv: [&[u8]; 8] = [
        &[180, 128, 180, 128],
        &[161, 44, 161, 142],
        &[131, 156, 131, 44],
        &[112, 72, 112, 58],
        &[84, 184, 84, 198],
        &[65, 100, 65, 212],
        &[35, 212, 35, 114],
        &[16, 128, 16, 128],
    ];
    let folder = Folder::with(FUNCTIONS);
    for (number, way) in
        [(0, "straight into the stream's memory (USERPTR)"), (1, "copied (MMAP)"), (2, "straight into")]
    {
        let mut command =
            folder.command(&format!("stream f.c --fn yuyv in=v4l2:/dev/video{number},size=640x360,fps=30 --blocks 10"));
        let (_, said, bytes) = capture(&folder, &mut command, 0);
        assert_says(&said, &[way]);
        assert_bars(&bytes, [640, 360], 2, yuyv);
        // The driver writes the time and the number into each.
        assert!(bytes.chunks(640 * 360 * 2).collect::<std::collections::HashSet<_>>().len() == 10);
    }
    let mut command = folder.command("stream f.c --fn rgb in=v4l2:/dev/video0,size=320x180,format=RGB3 --blocks 10");
    let rgb = [7, 6, 3, 2, 5, 4, 1, 0].map(|colour| [4, 2, 1].map(|part| if colour & part == 0 { 0 } else { 191 }));
    assert_bars(&capture(&folder, &mut command, 0).2, [320, 180], 3, rgb.each_ref().map(|bar| &bar[..]));
}

#[test]
#[ignore = "it needs the guest of `cargo xtask rigs`"]
fn vivid_is_refused_when_it_is_busy_or_an_output_and_its_drops_are_counted() {
    use std::io::{BufRead, BufReader};
    let folder = Folder::with(FUNCTIONS);
    folder.fails("stream f.c --fn yuyv in=v4l2:/dev/video3", 1, &["/dev/video3 (vivid) does not capture video"]);
    let mut command = folder.command("stream f.c --fn yuyv in=v4l2:/dev/video0,size=320x180,fps=30 --json");
    let mut first = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(first.stderr.take().unwrap()).lines();
    assert!(notes.any(|note| note.unwrap().contains("USERPTR")));
    let pause = || std::thread::sleep(std::time::Duration::from_secs(2));
    pause();
    signal(&first, "STOP");
    folder.fails("stream f.c --fn yuyv in=v4l2:/dev/video0", 1, &["/dev/video0 is busy"]);
    pause();
    signal(&first, "CONT");
    pause();
    signal(&first, "INT");
    let report: serde_json::Value = serde_json::from_slice(&first.wait_with_output().unwrap().stdout).unwrap();
    assert!(report["lost"].as_u64().unwrap() >= 30, "{report}");
}
