//! `loopcast run`.

use std::io::BufWriter;
use std::thread;

use anyhow::Result;
use loopcast::internal::device_named_by;
use loopcast::{Launch, Outcome, Runtime};
use loopcast_compiler::{Build, Compiled, Error};
use loopcast_formats::Value;
use serde_json::json;

use crate::args::Run;
use crate::bind::Request;
use crate::call::{Callable, returned_value};
use crate::check::{Check, Report};
use crate::crash::Printing;
use crate::source::Origin;
use crate::{note, outputs, print, progress};

pub fn run(args: &Run) -> Result<()> {
    let mut options = Runtime::options_from_env()?;
    (options.strict, options.trace) = (options.strict || args.strict, args.trace.is_some());
    let (strict, runtime) = (options.strict, Runtime::with_options(options));
    let device =
        args.on.as_ref().map_or_else(|| runtime.default_device(), |name| device_named_by(&runtime, "--on", name))?;
    let origin = Origin::of(&args.input)?;
    let signature = origin.signature()?;
    let request = Request::parse(&signature, &args.values)?;
    let outputs = outputs::parse(&signature, &args.outputs)?;
    let trace = args.trace.as_ref().map(|file| outputs::beside(&outputs, file)).transpose()?;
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

    let prepare_check = || match &origin {
        Origin::File(source, definition) => Check::prepare(source, definition, &signature, &binding.arguments),
        Origin::Builtin(builtin) => {
            let (source, definition) = builtin.source()?;
            Check::prepare(&source, &definition, &signature, &binding.arguments)
        }
    };
    let check = args.check.then(prepare_check).transpose()?;
    let mut tuned = Callable::load(&compiled, &signature, &device, format!("`{name}`"))?;
    tuned.report_all = args.json;
    let printing = if args.json { Printing::Stderr } else { Printing::Stdout };
    let returned = tuned.call(&mut binding.arguments, printing);
    // The timeline of a failure is worth having too.
    let traced =
        trace.as_ref().map(|trace| outputs::save_one(trace, |file| Ok(runtime.write_trace(BufWriter::new(file))?)));
    let returned = returned?;
    traced.transpose()?;
    for Launch { file, line, fallback, .. } in &returned.launches {
        fallback.iter().for_each(|reason| note(format!("{file}:{line}: {reason}")));
    }
    tuned.report_all = false;
    let math = args.input.math.into();
    let cpu = runtime.device("cpu")?;
    let report = check.map(|check| check.finish(&tuned, &cpu, &returned, &binding.arguments, math)).transpose()?;
    outputs::save(&outputs, &binding)?;

    let result = signature.result.zip(returned.result).map(returned_value);
    if args.json {
        return print(format!("{}\n", to_json(result, &returned, report.as_ref())));
    }
    if outputs.is_empty() && result.is_none() && report.is_none() && compiled.unchecked().is_none() && trace.is_none() {
        note(format!("`{name}` ran, but nothing was saved; add -o NAME=FILE"));
    }
    let lines = result.map(|result| format!("{result}\n")).into_iter().chain(report.map(|report| report.to_string()));
    print(lines.collect::<String>())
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

fn to_json(result: Option<Value>, returned: &Outcome, report: Option<&Report>) -> serde_json::Value {
    let launch = |Launch { file, line, column, device, iterations, times, stages, threads, fallback, .. }: &Launch| {
        json!({
            "file": file, "line": line, "column": column, "device": device,
            "iterations": iterations, "times": times, "stages": stages, "threads": threads, "fallback": fallback,
        })
    };
    let result = result.map(|value| match value {
        Value::Int(whole) => json!(whole),
        _ if value.as_f64().is_finite() => json!(value.as_f64()),
        _ => json!(value.to_string()),
    });
    let launches: Vec<_> = returned.launches.iter().map(launch).collect();
    let mut all = json!({"result": result, "seconds": returned.time.as_secs_f64(), "launches": launches});
    if let Some(report) = report {
        all["check"] = report.to_json();
    }
    all
}
