//! Streams, through the library. The command line's tests have more on files, clocks and devices.

mod block_path;
mod controls;
mod processor;

use std::sync::LazyLock;

use loopcast::stream::{Builder, Stream};
use loopcast::{ErrorKind, Math, Result, Runtime, Source};

static SOURCE: LazyLock<Source> = LazyLock::new(|| Source::read("tests/stream/functions.c").unwrap());

fn builder_with(name: &str, math: Math) -> Builder {
    // SAFETY: the tests' functions are checked.
    Builder::new(&unsafe { SOURCE.compile(name, math) }.unwrap())
}

fn builder(name: &str) -> Builder {
    builder_with(name, Math::Exact)
}

fn open(builder: Builder) -> Result<Stream> {
    builder.open(&Runtime::new()?.device("cpu")?)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(words), "{error:?}");
}

#[test]
fn files_are_written_and_read_by_a_stream_that_runs_itself() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (mut ramp, file) = (builder("ramp"), folder.path().join("ramp.wav"));
    ramp.sink("out", &file)?.rate(8000)?.block(32)?.seconds(0.01);
    let report = open(ramp)?.start()?.wait()?;
    assert_eq!((report.blocks(), report.frames(), report.device(), report.way()), (3, 80, "cpu", "threads"));
    assert!(report.block_time().median <= report.block_time().worst && !report.jitter().worst.is_zero());

    let mut sums = builder("sums");
    sums.source("in", &file)?.set("gain", 2)?.watch("total")?;
    let stream = open(sums)?;
    assert_eq!((stream.size("channels"), stream.size("frames"), stream.rate()), (Some(1), Some(256), Some(8000)));
    let (controls, mut total) = (stream.controls(), [0.0_f32]);
    stream.start()?.wait()?;
    controls.read("total", &mut total)?;
    assert_eq!(total, [79.0 * 80.0]);

    let mut other = builder("sums");
    let error = other.rate(44_100)?.source("in", &file).unwrap_err();
    assert!(error.kind() == ErrorKind::Signal && error.to_string().contains("ramp.wav is at 8000 Hz"), "{error}");
    Ok(())
}

#[test]
fn dropping_a_stream_stops_it_and_keeps_its_recording() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (mut ramp, file) = (builder("ramp"), folder.path().join("ramp.npy"));
    ramp.sink("out", &file)?.paced(true);
    let stream = open(ramp)?;
    let (controls, running) = (stream.controls(), stream.start()?);
    while controls.blocks() < 3 {
        std::thread::yield_now();
    }
    drop(running);
    assert!(std::fs::read(file).unwrap().ends_with(&((256 * controls.blocks() - 1) as f32).to_le_bytes()));
    Ok(())
}

#[test]
fn a_wrong_description_names_the_cause() -> Result<()> {
    let mut sums = builder("sums");
    assert_refused(sums.set("gian", 1.0), "no parameter `gian`");
    assert_refused(sums.set("total", 1.0), "is an array");
    assert_refused(sums.set("channels", 1.5), "does not fit");
    assert_refused(sums.set_array("total", &[1.0_f64]), "no array of f64");
    assert_refused(sums.set_array("total", &[0_u8; 5]), "a part of an element");
    assert_refused(sums.input("gain"), "is a number");
    sums.input("in")?;
    assert_refused(open(sums), "`int channels` has no value");

    let mut halve = builder("halve");
    halve.input("in")?.output("out")?;
    assert_refused(open(halve)?.start(), "runs as a processor");
    Ok(())
}
