//! `loopcast stream`.

use std::ffi::OsStr;

use anyhow::{Context, Result, bail, ensure};
use loopcast_compiler::Signature;
use loopcast_formats::number::{element_of, scalar_of};
use loopcast_formats::{Array, Value};
use loopcast_stream::osc::Server;
use loopcast_stream::{Progress, Setup, is_device};

use crate::bind::{Given, ensure_present, read_array, split};
use crate::formats::Format;
use crate::live::Session;
use crate::source::Origin;
use crate::{Usage, args, note, progress};

pub fn stream(args: &args::Stream) -> Result<()> {
    let session = Session::new(&args.live)?;
    let origin = Origin::of(&args.input)?;
    let signature = origin.signature()?;
    let setup = describe(&signature, args)?;
    let compile = || origin.compile_reusable(args.input.math.into());
    let compiled = progress::during(|| "compiling".into(), compile)?;
    if let Some(reason) = compiled.unchecked() {
        let name = &signature.name;
        note(format!(
            "{reason}; so the C compiler builds `{name}`, and only the loops that loopcast takes have checks"
        ));
    }

    let stream = session.open(setup, &compiled)?;
    if args.outputs.is_empty() && compiled.unchecked().is_none() && !args.live.json {
        note("nothing is saved or played; add -o NAME=SINK");
    }
    let server = session.listen(|address| Server::for_parameters(address, stream.parameters()))?;
    let (length, rate) = (stream.length(), stream.rate());
    let ended = session.run(stream, server.as_ref(), |counts| status(counts, length, rate))?;
    session.report(ended, Default::default())
}

fn status(counts: &Progress, length: Option<u64>, rate: Option<usize>) -> String {
    let show = |frames: u64| rate.map_or(format!("{frames} blocks"), |rate| format!("{} s", frames / rate as u64));
    let end = length.map_or("; Ctrl-C stops it".into(), |length| format!(" of {}", show(length)));
    format!("{} late blocks in {}{end}", counts.missed(), show(counts.frames()))
}

/// Binds the signals first, since the sizes that they give tell how to read and make the other arrays.
fn describe(signature: &Signature, args: &args::Stream) -> Result<Setup> {
    let mut setup = Setup::new(signature.clone());
    if let Some(frames) = args.block {
        setup.set_frames(frames, &format!("--block {frames}"))?;
    }
    if let Some(rate) = args.rate {
        setup.set_rate(rate, &format!("--rate {rate}"))?;
    }
    let (mut named, mut arrays) = (Vec::new(), Vec::new());
    for argument in &args.values {
        let (position, text) = split(signature, argument, "NAME=VALUE")?;
        let parameter = &signature.parameters[position];
        ensure!(!named.contains(&position), Usage(format!("`{}` is given twice; keep one", parameter.name)));
        named.push(position);
        if is_device(text) {
            setup.source(position, text)?;
            continue;
        }
        match Given::parse(parameter, text).map_err(Usage)? {
            Given::Number(bytes) => setup.number(position, Value::load(scalar_of(parameter), &bytes))?,
            // Sound that blocks do not run along, such as an impulse response, is a parameter.
            Given::File(path, Format::Wav) if setup.frames_axis(position).is_some() || !setup.has_frames() => {
                ensure_present(parameter, path)?;
                setup.source(position, text)?;
            }
            given => arrays.push((position, given, text)),
        }
    }
    for argument in &args.outputs {
        let (position, text) = split(signature, argument, "NAME=SINK")?;
        setup.sink(position, text)?;
    }
    setup.connect()?;
    arrays.sort_by_key(|(_, given, _)| matches!(given, Given::Zeros(None) | Given::Random(None)));
    for (position, given, text) in arrays {
        give_array(&mut setup, position, &given, text)?;
    }
    Ok(setup)
}

fn give_array(setup: &mut Setup, position: usize, given: &Given, text: &OsStr) -> Result<()> {
    let parameter = setup.parameter(position).clone();
    let origin = format!("{}={}", parameter.name, text.display());
    let shape = match given {
        Given::File(path, format) => {
            let (array, media) =
                read_array(&parameter, path, setup.sizes()?.declared(position), |it| format.read(path, it))?;
            media.rate.map_or(Ok(()), |rate| setup.set_rate(rate, &origin))?;
            return Ok(setup.array(position, array, &origin)?);
        }
        Given::Zeros(Some(shape)) | Given::Random(Some(shape)) => shape.clone(),
        Given::Zeros(None) => {
            setup.zeros(position);
            return Ok(());
        }
        _ => {
            let known = |sizes: Vec<Option<i64>>| sizes.into_iter().map(|size| size?.try_into().ok()).collect();
            let Some(shape) = setup.final_sizes()?.declared(position).and_then(known) else {
                bail!(Usage(format!("the size of `{}` is not known; write {origin}:SHAPE", parameter.text)));
            };
            shape
        }
    };
    let made = Array::zeros(&element_of(&parameter), &shape);
    let mut array = made.with_context(|| format!("cannot make `{}`", parameter.name))?;
    if let Given::Random(_) = given {
        array.randomise(position as u64);
    }
    Ok(setup.array(position, array, &origin)?)
}
