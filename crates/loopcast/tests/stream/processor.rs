//! Blocks from the caller's own callback.

use loopcast::stream::{Builder, Flow, Processor};
use loopcast::{ErrorKind, Math, Result};

use crate::{assert_refused, builder, builder_with, open};

fn in_to_out(mut builder: Builder, block: usize) -> Result<Processor> {
    builder.input("in")?.output("out")?.block(block)?;
    open(builder)?.into_processor()
}

#[test]
fn any_number_of_frames_is_cut_into_blocks() -> Result<()> {
    let mut sums = builder("sums");
    sums.set("gain", 1)?.set_array("total", &[0.0_f32, 100.0])?;
    let (mut processor, mut totals) = (in_to_out(sums, 4)?, [0.0_f32, 100.0]);
    for frames in [4, 1, 0, 11, 4] {
        let (input, mut output): (Vec<_>, _) = ((0..2 * frames).map(|at| at as f32).collect(), vec![0.0; 2 * frames]);
        assert_eq!(processor.process(frames, &[&input], &mut [&mut output])?, Flow::Continue);
        for (at, sample) in output.into_iter().enumerate() {
            totals[at % 2] += input[at % 2 * frames + at / 2];
            assert_eq!(sample, totals[at % 2]);
        }
    }
    let report = processor.finish()?;
    assert_eq!((report.blocks(), report.frames()), (6, 20));
    Ok(())
}

#[test]
fn slices_that_do_not_fit_are_refused() -> Result<()> {
    let mut processor = in_to_out(builder("halve"), 2)?;
    assert_refused(processor.process(2, &[&[1.0_f32; 2]], &mut []), "inputs and outputs");
    assert_refused(processor.process(2, &[&[1.0_f32; 2]], &mut [&mut [0.0; 3]]), "has 2 f32 in 2 frames, not 3");
    assert_refused(processor.process(2, &[&[1_i32; 2]], &mut [&mut [0; 2]]), "no signal of i32");
    let mut bytes = [0; 4];
    processor.process(1, &[&3.0_f32.to_ne_bytes()], &mut [&mut bytes])?;
    assert_eq!(bytes, 1.5_f32.to_ne_bytes());
    Ok(())
}

#[test]
fn silence_follows_a_failed_check() -> Result<()> {
    let (mut processor, mut output) = (in_to_out(builder("divide"), 2)?, [9; 4]);
    assert_eq!(processor.process(4, &[&[1, 2, 0, 4]], &mut [&mut output])?, Flow::Ended);
    assert_eq!(output, [12, 6, 0, 0]);
    assert_eq!(processor.process(4, &[&[1; 4]], &mut [&mut output])?, Flow::Ended);
    assert_eq!(output, [0; 4]);
    let error = processor.finish().unwrap_err();
    assert!(error.kind() == ErrorKind::Check && error.to_string().contains("in block 1,"), "{error}");
    Ok(())
}

#[test]
fn the_callers_floats_are_not_flushed_with_the_functions() -> Result<()> {
    for (math, expected) in [(Math::Exact, f32::MIN_POSITIVE / 2.0), (Math::Fast, 0.0)] {
        let mut output = [1.0];
        in_to_out(builder_with("halve", math), 1)?.process(1, &[&[f32::MIN_POSITIVE]], &mut [&mut output])?;
        assert_eq!(output[0].to_bits(), expected.to_bits());
        assert!((std::hint::black_box(f32::MIN_POSITIVE) / 2.0).is_subnormal());
    }
    Ok(())
}

/// Blocks of a second each, as fast as they go, outrun the thread that writes the file.
#[test]
fn a_file_that_falls_behind_keeps_its_place_in_time() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (mut halve, file) = (builder("halve"), folder.path().join("out.npy"));
    halve.input("in")?.sink("out", &file)?.rate(1)?.block(1)?;
    let mut processor = open(halve)?.into_processor()?;
    let input: Vec<_> = (1..=100_000).map(|at| 2.0 * at as f32).collect();
    processor.process(input.len(), &[&input], &mut [])?;
    let report = processor.finish()?;

    let file = std::fs::read(file).unwrap();
    let data = &file[file.iter().position(|&byte| byte == b'\n').unwrap() + 1..];
    let samples: Vec<f32> = data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    assert_eq!(samples.len(), input.len());
    assert!(samples.iter().zip(input).all(|(&sample, input)| sample == 0.0 || sample == input / 2.0));
    assert_eq!(report.dropouts() as usize, samples.iter().filter(|&&sample| sample == 0.0).count());
    Ok(())
}

#[test]
fn an_offline_processor_waits_for_its_files_and_need_not_lock_memory() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (mut halve, file) = (builder("halve"), folder.path().join("out.npy"));
    halve.input("in")?.sink("out", &file)?.rate(1)?.block(1)?.lock_memory(false);
    let mut processor = open(halve)?.into_processor()?;
    processor.set_offline(true);
    processor.process(5000, &[&[2.0_f32; 5000]], &mut [])?;
    let report = processor.finish()?;
    assert!(std::fs::read(file).unwrap().ends_with(bytemuck::cast_slice(&[1.0_f32; 5000])));
    assert!(report.dropouts() == 0 && report.to_json().contains(r#""locked":false"#));
    Ok(())
}

#[test]
fn a_parameter_that_is_watched_can_still_change() -> Result<()> {
    let mut agree = builder("agree");
    agree.output("out")?.set("first", 0)?.set("last", 0)?.set_array("table", &[0, 0])?.watch("table")?;
    let stream = open(agree)?;
    let (controls, mut processor, mut table) = (stream.controls(), stream.into_processor()?, [0; 2]);
    controls.set_array("table", 1, &[7])?;
    processor.process(1, &[], &mut [&mut [0]])?;
    controls.read("table", &mut table)?;
    assert_eq!(table, [0, 7]);
    Ok(())
}

#[test]
fn a_failure_keeps_the_recording_and_the_old_file() -> Result<()> {
    for (input, files) in [([0, 1], 1), ([1, 0], 2)] {
        let folder = tempfile::tempdir().unwrap();
        let (mut divide, file) = (builder("divide"), folder.path().join("take.npy"));
        std::fs::write(&file, "old").unwrap();
        divide.input("in")?.sink("out", &file)?.block(1)?;
        let mut processor = open(divide)?.into_processor()?;
        processor.process(2, &[&input], &mut [])?;
        assert_eq!(processor.finish().unwrap_err().kind(), ErrorKind::Check);
        let all: Vec<_> = std::fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().path()).collect();
        assert_eq!((all.len(), std::fs::read(&file).unwrap()), (files, b"old".into()));
        for other in all.iter().filter(|it| **it != file) {
            assert!(other.to_str().unwrap().contains("take.partial-") && other.extension().unwrap() == "npy");
            assert!(std::fs::read(other).unwrap().ends_with(&12_i32.to_le_bytes()));
        }
    }
    Ok(())
}
