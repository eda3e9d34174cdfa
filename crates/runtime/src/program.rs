//! The set-up of a program that `loopcast cc` has built, which all its threads share.

use std::ffi::{OsString, c_void};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::{Arc, Mutex, OnceLock};

use loopcast_cluster::{Topic, World};

use crate::launch::Plans;
use crate::offers::{TABLE, is_child_of_fork, watch_for_forks, with_program_session};
use crate::session::{Fallback, Session};
use crate::settings::{options_from_env, variable};
use crate::{CPU, Cache, Machine, Options, Pipes, Rank, Registry, Shares, Standing, Target, lock, say, without_mpi};

pub const LEAD: &str = "loopcast: ";

static PROGRAM: OnceLock<Result<Program, String>> = OnceLock::new();

pub struct Program {
    target: Target,
    /// If it runs on several ranks, this one.
    rank: Option<Arc<Rank>>,
    pub plans: Arc<Plans>,
    trace_file: Option<OsString>,
    notes: Mutex<Vec<String>>,
}

impl Program {
    pub fn get() -> Option<&'static Self> {
        PROGRAM.get()?.as_ref().ok()
    }

    fn from_env(registry: Registry) -> Result<Self, String> {
        watch_for_forks();
        let (has_ranks, devices) = without_mpi(&variable("LOOPCAST_ON").unwrap_or_else(|| CPU.into()));
        let world = has_ranks.then(World::join).transpose()?;
        let config = std::env::var_os("LOOPCAST_CONFIG").filter(|file| has_ranks && !file.is_empty());
        let pipes = config.map(|file| Pipes::read(file.as_ref(), None)).transpose()?;
        pipes.iter().zip(world).try_for_each(|(pipes, world)| pipes.ensure_fits(world))?;

        let number = world.map_or(0, World::rank);
        let trace_file = std::env::var_os("LOOPCAST_TRACE").filter(|file| !file.is_empty() && number == 0);
        let mut options = Options { trace: trace_file.is_some(), ..options_from_env()? };
        options.wait = pipes.as_ref().and_then(|pipes| pipes.wait(number)).unwrap_or(options.wait);
        let (shuffle, machine) = (options.shuffle, Machine::new(options, Cache::from_env(), registry));
        let usual = devices.unwrap_or_else(|| CPU.into());
        let name = pipes.as_ref().map_or(Ok(usual.clone()), |pipes| pipes.target(&machine, number, &usual))?;
        let target = machine.target(&name).map_err(|why| format!("LOOPCAST_ON names {why}"))?;

        let world = world.filter(|world| world.size() > 1);
        if let Some(world) = world {
            world.print_once();
            let arguments: Vec<_> = std::env::args_os().skip(1).collect();
            world
                .meet(Topic::new((&arguments, shuffle), &|| format!("has the arguments {arguments:?}")), Vec::new())?;
        }
        let shares = |world: &World| pipes.as_ref().map_or_else(|| Shares::even(world.size()), Pipes::shares);
        let rank = world.map(|world| Rank::new(world, shares(world), shuffle));
        Ok(Self { target, rank, plans: Arc::default(), trace_file, notes: Mutex::default() })
    }

    /// One for the calling thread. Only the main thread's loops come in the same order on all ranks.
    pub fn session(&self) -> Session {
        // SAFETY: both calls only report.
        let is_main = unsafe { libc::syscall(libc::SYS_gettid) == libc::syscall(libc::SYS_getpid) };
        Session::new(
            self.rank.as_ref().filter(|_| is_main).map_or_else(|| self.target.clone(), |rank| self.target.among(rank)),
        )
    }

    /// Each note is printed once, however many threads and ranks have it.
    pub fn note(&self, Fallback { site, reason, .. }: &Fallback) {
        let (note, mut notes) = (format!("{}:{}: {reason}", site.file, site.line), lock(&self.notes));
        if !notes.contains(&note) && self.rank.as_ref().is_none_or(|rank| rank.world.rank() == 0) {
            say(format_args!("{note}"));
            notes.push(note);
        }
    }

    /// If there are other ranks, ends them all with an error.
    pub fn end_other_ranks(&self, message: &str) {
        if let Some(rank) = &self.rank {
            rank.world.fail(1, LEAD, message);
        }
    }

    fn write_trace(&self) {
        let Some(file) = &self.trace_file else { return };
        let write = || {
            let mut out = BufWriter::new(File::create(file)?);
            self.target.machine.write_trace(&mut out).and_then(|()| out.flush())
        };
        if let Err(error) = write() {
            say(format_args!("cannot write LOOPCAST_TRACE={}: {error}", file.display()));
        }
    }
}

/// The `lc_devices` of a built program, set up as the environment says. An error names an absent device or a wrong value.
pub fn program_devices(registry: Registry) -> Result<*const c_void, String> {
    match (PROGRAM.get_or_init(|| Program::from_env(registry)), World::joined()) {
        (Ok(_), _) => Ok((&raw const TABLE).cast()),
        (Err(why), Some(world)) => world.fail(1, LEAD, why),
        (Err(why), None) => Err(why.clone()),
    }
}

/// Other devices of a built program than those that the environment names. An error is a whole message.
pub fn program_target(registry: Registry, name: &str) -> Result<Target, String> {
    let program = PROGRAM.get_or_init(|| Program::from_env(registry)).as_ref().map_err(String::clone)?;
    program.target.machine.target(name).map_err(|why| format!("the call names {why}"))
}

/// Runs a built program's code as one task, whose launches on this thread go to a [`program_target`].
pub fn on_device_of_program<T>(target: &Target, work: impl FnOnce() -> T) -> T {
    let Some(program) = Program::get() else { return work() };
    let mut session = Session::new(target.clone());
    session.standing = Some(Standing::apart());
    with_program_session(session, program, work)
}

/// Writes the timeline that `LOOPCAST_TRACE` asks a built program for, and waits for its other ranks.
pub fn finish_program() {
    let Some(program) = Program::get().filter(|_| !is_child_of_fork()) else { return };
    program.write_trace();
    if let Some(rank) = &program.rank {
        // SAFETY: it is what `exit` does next, unless another rank ends the job first.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        rank.world.leave().unwrap_or_else(|why| program.end_other_ranks(&why));
    }
}
