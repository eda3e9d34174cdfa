//! What `stream` and `mix` share: their flags, running until the end or Ctrl-C, and the report.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use loopcast::internal::{device_named_by, target_of};
use loopcast::{Device, Runtime};
use loopcast_compiler::Compiled;
use loopcast_formats::Destination;
use loopcast_stream::osc::Server;
use loopcast_stream::{Direction, Ended, Length, Progress, Setup, Stream, realtime};
use serde_json::{Map, Value};

use crate::args::Live;
use crate::crash::{self, Printing};
use crate::{interrupt, note, outputs, print, progress};

/// How often the main thread looks at a running stream.
const TICK: Duration = Duration::from_millis(50);

/// How long one block may run before the user is told.
const STUCK: Duration = Duration::from_secs(4);

/// The cores that `--cores` names.
#[derive(Clone)]
pub struct Cores(Vec<usize>);

pub fn parse_cores(text: &str) -> Result<Cores, &'static str> {
    realtime::parse_cores(text).map(Cores).ok_or("give the numbers of cores, such as 3 or 2,4-7")
}

/// A bare port is on loopback, since whoever can reach it has control.
pub fn parse_osc(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(|_| "give a port such as 9000, or an address such as 0.0.0.0:9000")
}

pub fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0).ok_or("give a time such as 2.5")
}

/// One stream, from its flags to its report.
pub struct Session<'a> {
    args: &'a Live,
    device: Device,
    plot: Option<Destination>,
}

impl<'a> Session<'a> {
    /// Fails now if the device is absent, or the plot could not be saved later.
    pub fn new(args: &'a Live) -> Result<Self> {
        let plot = args.plot.as_deref().map(outputs::plot).transpose()?;
        let mut options = Runtime::options_from_env()?;
        options.strict |= args.strict;
        let runtime = Runtime::with_options(options);
        let named = args.on.as_ref().map(|name| device_named_by(&runtime, "--on", name));
        Ok(Self { args, device: named.unwrap_or_else(|| runtime.default_device())?, plot })
    }

    /// Applies the flags, and gets all ready for the first block.
    pub fn open(&self, mut setup: Setup, compiled: &Compiled) -> Result<Stream> {
        let Live { cores, paced, seconds, blocks, launch_each_block, alternate, .. } = self.args;
        setup.cores = cores.as_ref().map_or(setup.cores, |cores| cores.0.clone());
        setup.length = seconds.map(Length::Seconds).or(blocks.map(Length::Blocks)).or(setup.length);
        setup.paced |= paced;
        setup.launch_each_block |= launch_each_block;
        setup.alternate |= alternate;
        if let Some(plot) = &self.plot {
            setup.claim(&plot.target, Direction::Out, &plot.named.display().to_string())?;
        }
        outputs::survive_size_limit();
        // SAFETY: running the user's code is what the user asked for, and if a part without checks faults, the process ends.
        let open = || unsafe { setup.open(compiled, target_of(&self.device)) };
        Ok(progress::during(|| "getting ready".into(), open)?)
    }

    /// Starts a server, if `--osc` asks for one.
    pub fn listen(&self, start: impl FnOnce(SocketAddr) -> loopcast_stream::Result<Server>) -> Result<Option<Server>> {
        let server = self.args.osc.map(start).transpose()?;
        server.iter().for_each(|server| note(format!("listening for OSC on {}", server.address())));
        Ok(server)
    }

    /// Runs until the end or Ctrl-C, and shows the notes as they come. Meanwhile it calls `tick` now and then, which gives
    /// a line of status, or an empty one.
    pub fn run(
        &self,
        stream: Stream,
        server: Option<&Server>,
        mut tick: impl FnMut(&Progress) -> String,
    ) -> Result<Ended> {
        let (label, counts, status) = (format!("`{}`", stream.function()), stream.progress(), Mutex::default());
        let refusals = || server.iter().flat_map(|server| server.refusals()).inspect(|it| note(it)).collect::<Vec<_>>();
        let stopper = stream.stopper();
        interrupt::stop_first(move || stopper.stop());
        let run = || {
            if server.is_some() && !stream.is_live() {
                note("nothing paces the stream, so it may end before OSC can change it; add --paced");
            }
            let running = stream.start()?;
            running.notes().iter().for_each(note);
            let (shown, mut refused) = (running.notes().len(), Vec::new());
            let (mut block, mut ticks) = (None, 0);
            while !running.is_finished() {
                ticks = if std::mem::replace(&mut block, counts.running()) == block { ticks + 1 } else { 0 };
                if let Some(block) = block.filter(|_| TICK * ticks == STUCK) {
                    note(format!(
                        "{label} has been in block {block} for {} s; if it never returns, press Ctrl-C, and again \
                         after 2 s",
                        STUCK.as_secs()
                    ));
                }
                let line = tick(&counts);
                let _ = status.lock().map(|mut status| *status = line);
                refused.extend(refusals());
                thread::sleep(TICK);
            }
            let mut ended = running.wait();
            ended.report.notes.iter().skip(shown).for_each(note);
            ended.report.notes.extend(refused.into_iter().chain(refusals()));
            Ok(ended)
        };
        let printing = if self.args.json { Printing::Stderr } else { Printing::Stdout };
        let line = || status.lock().map(|status| String::clone(&status)).unwrap_or_default();
        progress::during(line, || crash::contain(&label, printing, run))?
    }

    /// Prints the report with `more` fields in its JSON, saves the plot, and gives the stream's error. A stream that
    /// Ctrl-C has cut short then ends the process as that signal would have, so that a script stops too.
    pub fn report(&self, Ended { report, result, .. }: Ended, more: Map<String, Value>) -> Result<()> {
        // The figures of a live stream are worth having after a failure too.
        if result.is_ok() || report.is_live && report.blocks > 0 {
            let mut json = report.to_json();
            more.into_iter().for_each(|(name, value)| json[name] = value);
            print(if self.args.json { format!("{json}\n") } else { report.to_string() })?;
            if let Some(plot) = &self.plot {
                outputs::save_one(plot, |mut file| Ok(file.write_all(report.to_svg().as_bytes())?))?;
            }
        }
        result?;
        if report.is_cut_short {
            note(format!("the stream was stopped early; its files have the first {} frames", report.frames));
            interrupt::resume();
        }
        Ok(())
    }
}
