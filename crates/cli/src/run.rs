//! `loopcast run`.

use std::io::BufWriter;
use std::thread;

use anyhow::Result;
use loopcast::internal::{device_named_by, machine_of};
use loopcast::{Device, Launch, Outcome, Runtime};
use loopcast_cluster::World;
use loopcast_compiler::{Build, Compiled, Error};
use loopcast_formats::Value;
use loopcast_runtime::{Pipes, without_mpi};
use serde_json::json;

use crate::args::Run;
use crate::bind::{Binding, Request};
use crate::call::{Callable, returned_value};
use crate::check::{Check, Report};
use crate::crash::Printing;
use crate::ranks::Job;
use crate::source::Origin;
use crate::{Usage, config, note, outputs, print, progress};

pub fn run(args: &Run, world: &'static World) -> Result<()> {
    let (mut options, pipes) = (Runtime::options_from_env()?, config::read(&args.config)?);
    pipes.iter().try_for_each(|pipes| pipes.ensure_fits(world)).map_err(Usage)?;
    (options.strict, options.trace) = (options.strict || args.strict, args.trace.is_some() && world.rank() == 0);
    options.wait = pipes.as_ref().and_then(|pipes| pipes.wait(world.rank())).unwrap_or(options.wait);
    let (strict, shuffle, runtime) = (options.strict, options.shuffle, Runtime::with_options(options));
    let device = choose_device(&runtime, args, pipes.as_ref().zip(Some(world.rank())))?;
    let origin = Origin::of(&args.input)?;
    let signature = origin.signature()?;
    let mut request = Request::parse(&signature, &args.values)?;
    request.is_lazy = Job::is_wanted(args);
    let outputs = outputs::parse(&signature, &args.outputs)?;
    let trace =
        args.trace.as_ref().filter(|_| world.rank() == 0).map(|file| outputs::beside(&outputs, file)).transpose()?;
    if let Some(checkpoint) = args.checkpoint.as_ref().map(|file| outputs::beside(&outputs, file)).transpose()? {
        trace.iter().try_for_each(|trace| outputs::ensure_apart(trace, &checkpoint))?;
    }
    request.ensure_inputs()?;

    let prepare = || {
        thread::scope(|scope| {
            let binding = scope.spawn(|| request.bind());
            let compiled = compile(&origin, args, strict);
            (binding.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), compiled)
        })
    };
    let (binding, compiled) = progress::during(|| "compiling, and reading the inputs".into(), prepare);
    let (mut binding, compiled) = (binding?, compiled?);
    outputs.iter().try_for_each(|output| output.accept(binding.array(output.position)))?;
    let name = &signature.name;
    if let Some(reason) = compiled.unchecked() {
        note(format!(
            "{reason}; so the C compiler builds `{name}`, and only the loops that loopcast takes have checks"
        ));
    }

    let start =
        || Job::start((world, pipes.as_ref(), shuffle), args, (&origin, &signature, &request, &compiled), &mut binding);
    let job = Job::is_wanted(args).then(start).transpose()?;
    let device = job.as_ref().map_or(device.clone(), |job| job.device(&device));
    let gather_for_check =
        |binding: &Binding| job.iter().filter(|_| args.check).try_for_each(|job| job.gather_all(binding));

    gather_for_check(&binding)?;
    let prepare_check = || match &origin {
        Origin::File(source, definition) => Check::prepare(source, definition, &signature, &binding.arguments),
        Origin::Builtin(builtin) => {
            let (source, definition) = builtin.source()?;
            Check::prepare(&source, &definition, &signature, &binding.arguments)
        }
    };
    let check = (args.check && world.rank() == 0).then(prepare_check).transpose()?;
    let mut tuned = Callable::load(&compiled, &signature, &device, format!("`{name}`"))?;
    tuned.report_all = args.json;
    let printing = if args.json && world.rank() == 0 { Printing::Stderr } else { Printing::Stdout };
    job.iter().try_for_each(Job::set_off)?;
    let returned = tuned.call(&mut binding.arguments, printing);
    // The timeline of a failure is worth having too.
    let traced =
        trace.as_ref().map(|trace| outputs::save_one(trace, |file| Ok(runtime.write_trace(BufWriter::new(file))?)));
    let mut returned = returned?;
    traced.transpose()?;
    let summary = job.as_ref().map(|job| job.sum_up(&mut returned)).transpose()?;
    for Launch { file, line, fallback, .. } in &returned.launches {
        fallback.iter().for_each(|reason| note(format!("{file}:{line}: {reason}")));
    }
    tuned.report_all = false;
    let math = args.input.math.into();
    let cpu = runtime.device("cpu")?;
    gather_for_check(&binding)?;
    let repeatable = job.is_none().then_some(&tuned);
    let report = check.map(|check| check.finish(repeatable, &cpu, &returned, &binding.arguments, math)).transpose()?;
    job.as_ref().map_or_else(|| outputs::save(&outputs, &binding), |job| job.save(&outputs, &binding))?;

    let result = signature.result.zip(returned.result).map(returned_value);
    if args.json {
        let mut all = to_json(result, &returned, report.as_ref());
        summary.into_iter().flatten().for_each(|(key, value)| all[key] = value);
        return print(format!("{all}\n"));
    }
    if outputs.is_empty() && result.is_none() && report.is_none() && compiled.unchecked().is_none() && trace.is_none() {
        note(format!("`{name}` ran, but nothing was saved; add -o NAME=FILE"));
    }
    let lines = result.map(|result| format!("{result}\n")).into_iter().chain(report.map(|report| report.to_string()));
    print(lines.collect::<String>())
}

/// The devices of this rank.
fn choose_device(runtime: &Runtime, args: &Run, pipes: Option<(&Pipes, usize)>) -> Result<Device> {
    let variable = std::env::var_os("LOOPCAST_ON").filter(|name| !name.is_empty());
    let (origin, list) = match (&args.on, variable) {
        (Some(list), _) => ("--on", list.clone()),
        (None, variable) => ("LOOPCAST_ON", variable.map_or("auto".into(), |name| name.to_string_lossy().into())),
    };
    let usual = device_named_by(runtime, origin, without_mpi(&list).1.as_deref().unwrap_or("auto"))?;
    let Some((pipes, rank)) = pipes else { return Ok(usual) };
    Ok(device_named_by(runtime, "--config", &pipes.target(machine_of(runtime), rank, usual.name()).map_err(Usage)?)?)
}

/// A bug in an optimisation need not cost the user the answer.
fn compile(origin: &Origin, args: &Run, strict: bool) -> Result<Compiled> {
    match (origin.compile(args.input.math.into()), origin) {
        (Err(ref error), Origin::File(source, definition))
            if !strict && let Some(Error::Internal(bug)) = error.downcast_ref() =>
        {
            let untuned = source.compile(definition, Build::Untuned)?;
            note(format!("{bug}; the loops run in order, on one thread. Please report this"));
            Ok(untuned)
        }
        (compiled, _) => compiled,
    }
}

pub fn launch_json(launch: &Launch) -> serde_json::Value {
    let Launch { file, line, column, device, iterations, times, stages, threads, fallback, .. } = launch;
    json!({
        "file": file, "line": line, "column": column, "device": device,
        "iterations": iterations, "times": times, "stages": stages, "threads": threads, "fallback": fallback,
    })
}

fn to_json(result: Option<Value>, returned: &Outcome, report: Option<&Report>) -> serde_json::Value {
    let result = result.map(|value| match value {
        Value::Int(whole) => json!(whole),
        _ if value.as_f64().is_finite() => json!(value.as_f64()),
        _ => json!(value.to_string()),
    });
    let launches: Vec<_> = returned.launches.iter().map(launch_json).collect();
    let mut all = json!({"result": result, "seconds": returned.time.as_secs_f64(), "launches": launches});
    if let Some(report) = report {
        all["check"] = report.to_json();
    }
    all
}
