//! `loopcast advise`: from what size a device is worth using.

mod figures;
mod inputs;
mod measure;
mod plot;
mod report;
mod sweep;

use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use loopcast::{Runtime, internal};

use crate::args::Advise;
use crate::crash::{self, Printing};
use crate::outputs::{self, save_one};
use crate::source::Origin;
use crate::{Usage, print, progress};
use inputs::Inputs;
use measure::Subject;

pub fn advise(args: &Advise) -> Result<()> {
    let limit = Duration::try_from_secs_f64(args.seconds).ok().filter(|limit| !limit.is_zero());
    let limit = limit.ok_or_else(|| Usage(format!("--seconds is {}; give a time such as 20", args.seconds)))?;
    let plot = args.plot.as_deref().map(outputs::plot).transpose()?;
    let mut options = Runtime::options_from_env()?;
    options.strict = false;

    let origin = Origin::of(&args.input)?;
    let signature = origin.signature()?;
    let compile = || origin.compile(args.input.math.into());
    let compiled = progress::during(|| "compiling".into(), compile)?;
    let inputs = Inputs::new(&signature, &args.values, compiled.unchecked().is_none())?;
    // SAFETY: running the user's code is what the user asked for, and if a part without checks faults, the process ends.
    let function = unsafe { internal::load(&compiled, &signature)? };
    let subject = Subject { function, signature: &signature, options };

    let status = Mutex::new(String::from("looking for devices"));
    let show = |text: String| status.lock().map(|mut status| *status = text).unwrap_or_default();
    let sweep = || sweep::sweep(&subject, inputs, limit, &show);
    let contained = || crash::contain(&format!("`{}`", signature.name), Printing::Nowhere, sweep);
    let figures = progress::during(|| status.lock().map(|status| status.clone()).unwrap_or_default(), contained)??;

    if let Some(plot) = plot {
        save_one(&plot, |mut file| Ok(file.write_all(plot::draw(&figures).as_bytes())?))?;
    }
    print(if args.json { format!("{}\n", report::to_json(&figures)) } else { report::to_text(&figures) })
}
