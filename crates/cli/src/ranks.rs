//! `loopcast run` as one of several ranks, or with checkpoints.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use loopcast::internal::{Pages, among};
use loopcast::{Device, Outcome};
use loopcast_cluster::{Topic, Traffic, World, launched_ranks};
use loopcast_compiler::{Compiled, Shape, Signature};
use loopcast_formats::{Destination, Draft, cannot_write, npy};
use loopcast_runtime::{Checkpoints, Filed, Pipes, Rank, Shares, Sharing};
use serde_json::{Value, json};

use crate::args::Run;
use crate::bind::{Binding, Bound, Request};
use crate::formats::Format;
use crate::outputs::{self, Output};
use crate::run::launch_json;
use crate::source::Origin;
use crate::{Usage, note};

/// A call whose arrays are spread over the ranks. It must be dropped before they are.
pub struct Job {
    rank: Arc<Rank>,
}

/// Whether this is the rank that speaks for all.
pub fn is_first() -> bool {
    World::joined().is_none_or(|world| world.rank() == 0)
}

/// Works as one of the launcher's ranks, if there is one.
pub fn together(work: impl FnOnce(&'static World) -> Result<()>) -> Result<()> {
    let world = World::join().map_err(Error::msg)?;
    if world.size() > 1 {
        world.print_once();
        world.tidy_with(|| {
            loopcast_formats::abandon_drafts();
            loopcast_compiler::abandon_temporary_files();
        });
        Pages::are_sparse();
    }
    work(world).and_then(|()| world.leave().map_err(Error::msg))
}

fn spans(binding: &Binding) -> impl Iterator<Item = (usize, Range<usize>)> {
    let span = |(position, bound): (usize, &Bound)| match bound {
        Bound::Array(array) => Some((position, array.bytes.span())),
        Bound::Number(_) => None,
    };
    binding.arguments.iter().enumerate().filter_map(span)
}

/// The call, in words that are the same wherever its answer is.
fn describe(args: &Run, origin: &Origin, signature: &Signature, binding: &Binding) -> String {
    let source = origin.digest().to_hex();
    let words = args.values.iter().map(|word| word.display().to_string());
    let sizes = spans(binding).map(|(_, span)| span.len());
    let math = loopcast_compiler::MathMode::from(args.input.math);
    format!(
        "calls `{}` with {:?}, on arrays of {:?} bytes ({math:?} maths, source {}, loopcast {})",
        signature.name,
        Vec::from_iter(words),
        Vec::from_iter(sizes),
        &source[..16],
        env!("CARGO_PKG_VERSION")
    )
}

/// The most memory that this process has had, if the system tells.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    line.trim().strip_suffix(" kB")?.parse::<u64>().ok().map(|kibibytes| kibibytes << 10)
}

impl Job {
    pub fn is_wanted(args: &Run) -> bool {
        launched_ranks().is_some() || args.checkpoint.is_some()
    }

    /// Sees that all ranks are about to make the same call, and spreads its arrays.
    pub fn start(
        (world, pipes, shuffle): (&'static World, Option<&Pipes>, Option<u64>),
        args: &Run,
        (origin, signature, request, compiled): (&Origin, &Signature, &Request, &Compiled),
        binding: &mut Binding,
    ) -> Result<Self> {
        let (call, shares) = (
            describe(args, origin, signature, binding),
            pipes.map_or_else(|| Shares::even(world.size()), Pipes::shares),
        );
        let facts =
            (&call, format!("{shares:?}"), shuffle, &args.outputs, &args.checkpoint, args.check, compiled.is_whole());
        world.meet(Topic::new(facts, &|| call.clone()), Vec::new()).map_err(Error::msg)?;

        let has_rows = |position: usize| matches!(signature.parameters[position].shape, Shape::Rows(_));
        let open = |path| {
            let why = "--checkpoint needs a function that loopcast takes whole, with no table of pointers";
            ensure!(compiled.is_whole() && !spans(binding).any(|(position, _)| has_rows(position)), Usage(why.into()));
            let changes: Vec<_> =
                request.files().map(|file| file.metadata().and_then(|it| it.modified()).ok()).collect();
            let target = Destination::new(path)?.target;
            let checkpoints = Checkpoints::open(&target, args.checkpoint_seconds, format!("{call} {changes:?}"))
                .map_err(Error::msg)?;
            if checkpoints.is_resuming() {
                note(format!("resuming from {}", path.display()));
            }
            Ok(checkpoints)
        };
        let checkpoints = args.checkpoint.as_deref().map(open).transpose()?;
        let resumes = checkpoints.as_ref().is_some_and(Checkpoints::is_resuming);
        world
            .meet_for(if resumes { "has found the checkpoint" } else { "has no checkpoint" }, &())
            .map_err(Error::msg)?;

        let (rank, filed) = (Rank::new(world, shares, shuffle), std::mem::take(&mut binding.filed));
        // SAFETY: these are the call's arrays, and the job is dropped before them.
        unsafe {
            rank.spread(spans(binding).map(|(position, span)| (span, filed[position].clone())).collect(), checkpoints)
        };
        spans(binding)
            .filter(|(position, _)| has_rows(*position))
            .try_for_each(|(_, span)| rank.gather(&span))
            .map_err(Error::msg)?;
        Ok(Self { rank })
    }

    pub fn device(&self, own: &Device) -> Device {
        among(own, &self.rank)
    }

    /// Waits for all ranks, so that the call's time is its own.
    pub fn set_off(&self) -> Result<()> {
        self.rank.set_off().map_err(Error::msg)
    }

    pub fn gather_all(&self, binding: &Binding) -> Result<()> {
        spans(binding).try_for_each(|(_, span)| self.rank.gather(&span)).map_err(Error::msg)
    }

    /// Gives a call the time of its slowest rank, and the fields of JSON that tell of all ranks.
    pub fn sum_up(&self, returned: &mut Outcome) -> Result<Vec<(&'static str, Value)>> {
        self.rank.ensure_resumed().map_err(Error::msg)?;
        let (world, Sharing { share, rebalances, divided }) = (self.rank.world, self.rank.sharing());
        let (Traffic { messages, bytes, collectives, collective_bytes, waited_seconds }, rank) =
            (world.traffic(), world.rank());
        let own = json!({
            "rank": rank, "share": share, "divided": divided, "rebalances": rebalances, "messages": messages, "bytes": bytes, "collectives": collectives,
            "collective_bytes": collective_bytes, "waited_seconds": waited_seconds, "peak_bytes": peak_bytes(),
        });
        let mut launches: Vec<_> = returned.launches.iter().map(launch_json).collect();
        launches.iter_mut().for_each(|launch| launch["rank"] = rank.into());
        let brought = (returned.time, own.to_string(), Value::from(launches).to_string());
        let all: Vec<(Duration, String, String)> = world.meet_for("has returned", &brought).map_err(Error::msg)?;

        let (mut ranks, mut launches) = (Vec::<Value>::new(), Vec::<Value>::new());
        for (time, own, own_launches) in &all {
            returned.time = returned.time.max(*time);
            ranks.push(serde_json::from_str(own)?);
            launches.extend(serde_json::from_str::<Vec<Value>>(own_launches)?);
        }
        for launch in launches.iter().filter(|launch| launch["rank"] != 0) {
            let Some(reason) = launch["fallback"].as_str() else { continue };
            if returned.launches.iter().all(|first| first.fallback.as_deref() != Some(reason)) {
                note(format!(
                    "{}:{}: on rank {}, {reason}",
                    launch["file"].as_str().unwrap_or(""),
                    launch["line"],
                    launch["rank"]
                ));
            }
        }
        Ok(vec![("launches", launches.into()), ("ranks", ranks.into())])
    }

    /// Each rank writes its part of a `.npy` file. Rank 0 writes other formats, and gives all files their names.
    pub fn save(&self, outputs: &[Output], binding: &Binding) -> Result<()> {
        let (world, mut drafts) = (self.rank.world, Vec::new());
        for output in outputs {
            let array = binding.array(output.position);
            if output.format == Format::Npy {
                drafts.extend(self.draft_together(output, binding)?);
            } else {
                self.rank.gather(&array.bytes.span()).map_err(Error::msg)?;
                drafts.extend(
                    (world.rank() == 0).then(|| output.draft(array, binding.media(output.position))).transpose()?,
                );
            }
        }
        world.meet_for("has written its parts", &()).map_err(Error::msg)?;
        Draft::publish(&drafts)?;
        self.rank.drop_checkpoints();
        Ok(())
    }

    fn draft_together(&self, output: &Output, binding: &Binding) -> Result<Option<Draft>> {
        let (world, array, named) = (self.rank.world, binding.array(output.position), &output.destination.named);
        let header = npy::header_of(array)?;
        let begin = || outputs::draft(&output.destination, |mut file| Ok(file.write_all(&header)?));
        let draft = (world.rank() == 0).then(begin).transpose()?;
        let name = draft.as_ref().and_then(|draft| draft.path().file_name()).unwrap_or_default().as_bytes().to_vec();
        let names = world.meet_for("is about to write an output", &name).map_err(Error::msg)?;

        outputs::survive_size_limit();
        let file =
            File::options().write(true).open(output.destination.target.with_file_name(OsStr::from_bytes(&names[0])));
        let file = file
            .with_context(|| format!("{}, which must be on a file system that all ranks share", cannot_write(named)))?;
        let place = Filed { file: Arc::new(file), offset: header.len() as u64, name: named.display().to_string() };
        self.rank.save(&array.bytes.span(), &place).map_err(Error::msg)?;
        // A network's file system may report a full disk only now.
        place.file.sync_data().with_context(|| cannot_write(named)).map(|()| draft)
    }
}
