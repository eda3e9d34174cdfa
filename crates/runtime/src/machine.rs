//! The devices of this machine, found when they are first wanted.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use loopcast_drivers::{Driver, Kind};

use crate::device::{Calibration, Device};
use crate::settings::{Options, Settings, variable};
use crate::split::{Member, Team};
use crate::survey::{Best, Survey};
use crate::symbiosis::{Arbiter, Hardware};
use crate::tasks::Queue;
use crate::{Cache, Key, Rank, Registry, is_child_of_fork, lock, watch_for_forks};

/// The CPU's id.
pub const CPU: &str = "cpu";

type Found = Result<Vec<Arc<Device>>, String>;

/// The devices, and what all work on them shares.
pub struct Machine {
    pub(crate) settings: Arc<Settings>,
    kinds: [OnceLock<Found>; Kind::ALL.len()],
    /// For tasks on the CPU, on several devices or on `auto`.
    queue: Queue,
    /// That of the CPU's cores.
    pub(crate) arbiter: Arc<Arbiter>,
    teams: Mutex<Vec<Arc<Team>>>,
    pub(crate) own_team: OnceLock<Arc<Team>>,
    survey: Survey,
    registry: Registry,
    pub(crate) threads: usize,
}

/// Where launches should run.
#[derive(Clone)]
pub struct Target {
    pub(crate) machine: Arc<Machine>,
    pub(crate) choice: Choice,
    is_urgent: bool,
    /// If launches are first divided among ranks, this one.
    pub(crate) rank: Option<Arc<Rank>>,
}

#[derive(Clone)]
pub(crate) enum Choice {
    Cpu,
    Named(Arc<Device>),
    Several(Arc<Team>),
    Auto,
}

impl From<Member> for Choice {
    fn from(member: Member) -> Self {
        member.device().cloned().map_or(Self::Cpu, Self::Named)
    }
}

impl Machine {
    /// Loads no driver yet.
    pub fn new(options: Options, cache: Cache, registry: Registry) -> Arc<Self> {
        let threads = variable("LOOPCAST_THREADS").and_then(|count| count.parse().ok()).filter(|&count| count > 0);
        let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let settings = Arc::new(Settings::new(options, cache));
        Arc::new(Self {
            arbiter: Arbiter::new(CPU, Hardware::cores(threads as u64), settings.clone()),
            settings,
            teams: Mutex::default(),
            own_team: OnceLock::new(),
            kinds: Default::default(),
            queue: Queue::new(CPU, u64::MAX),
            survey: Survey::default(),
            registry,
            threads,
        })
    }

    /// A machine whose only devices are these, which are called `gles` if they draw, `almaif` if their kernels are fixed, and
    /// else `opencl`.
    pub fn with_drivers(
        options: Options,
        cache: Cache,
        registry: Registry,
        drivers: Vec<Arc<dyn Driver>>,
    ) -> Arc<Self> {
        let machine = Self::new(options, cache, registry);
        let names: Vec<_> = drivers.iter().map(|driver| format!("{:?}", driver.description())).collect();
        machine.survey.is_of(Key::new("survey of given drivers").with_flags(&names));
        for (kind, found) in Kind::ALL.into_iter().zip(&machine.kinds) {
            let kind_of = |driver: &Arc<dyn Driver>| match (driver.canvas(), driver.accelerator()) {
                (Some(_), _) => Kind::Gles,
                (_, Some(_)) => Kind::AlmaIf,
                _ => Kind::OpenCl,
            };
            let given = Some(Vec::from_iter(drivers.iter().filter(|it| kind_of(it) == kind).cloned()))
                .filter(|it| !it.is_empty());
            found.get_or_init(|| machine.number(kind, given.ok_or("none was given")?));
        }
        machine
    }

    fn number(&self, kind: Kind, drivers: Vec<Arc<dyn Driver>>) -> Found {
        let device = |(number, driver): (usize, Arc<dyn Driver>)| {
            let kernels = driver.accelerator().map_or(&[][..], |it| it.kernels());
            let contracts = kernels.iter().map(|id| (self.registry)(*id)).collect::<Result<_, _>>()?;
            Ok(Device::new(format!("{}:{number}", kind.name()), driver, contracts, self.settings.clone()).into())
        };
        drivers.into_iter().enumerate().map(device).collect()
    }

    fn found(&self, place: usize) -> &Found {
        let kind = Kind::ALL[place];
        self.kinds[place].get_or_init(|| {
            watch_for_forks();
            kind.discover().and_then(|drivers| self.number(kind, drivers))
        })
    }

    /// Each kind, with its devices, or else why there are none and what to install.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, &Found)> {
        Kind::ALL.into_iter().enumerate().map(|(place, kind)| (kind.name(), self.found(place)))
    }

    /// The devices of one kind, such as `gles`. It loads no other driver.
    pub fn of_kind(&self, name: &str) -> Found {
        Kind::ALL.iter().position(|kind| kind.name() == name).map_or(Ok(Vec::new()), |place| self.found(place).clone())
    }

    /// The device of an id, or why there is none. A bare kind is its first device.
    pub(crate) fn device(&self, id: &str) -> Result<&Arc<Device>, String> {
        let (name, number) = id.split_once(':').unwrap_or((id, "0"));
        let place = Kind::ALL.iter().position(|kind| kind.name() == name);
        let (Some(place), Ok(number)) = (place, number.parse::<usize>()) else {
            return Err("use cpu, cuda, opencl, gles, almaif or auto".into());
        };
        let devices = self.found(place).as_ref().map_err(String::clone)?;
        devices.get(number).ok_or_else(|| {
            format!("this machine has {}", devices.iter().map(|it| it.id.as_str()).collect::<Vec<_>>().join(", "))
        })
    }

    /// The target that a name such as `cuda:1`, `cpu`, `auto` or `cpu,cuda` stands for. An error reads on from "X names".
    pub fn target(self: &Arc<Self>, name: &str) -> Result<Target, String> {
        let choice = match name.trim() {
            "auto" => Choice::Auto,
            list if list.contains([',', '=']) => self.team(list)?,
            id => self.member(id)?.into(),
        };
        Ok(Target { machine: self.clone(), choice, is_urgent: false, rank: None })
    }

    fn member(&self, id: &str) -> Result<Member, String> {
        match id.trim() {
            CPU | "cpu:0" => Ok(Member::Cpu),
            id => {
                let absent = |why| format!("the device `{id}`, which is absent: {why} (see `loopcast devices`)");
                let device = self.device(id).map_err(absent)?;
                device.claim().map_err(|why| format!("the device `{id}`, which cannot be used: {why}"))?;
                Ok(Member::Device(device.clone()))
            }
        }
    }

    /// Reads a list such as `cpu,cuda`, or `cpu=1,cuda=9`.
    fn team(&self, list: &str) -> Result<Choice, String> {
        let (mut members, mut weights) = (Vec::<Member>::new(), Vec::new());
        for word in list.split(',').map(str::trim) {
            let (id, weight) =
                word.split_once('=').map_or((word, None), |(id, weight)| (id.trim(), Some(weight.trim())));
            if matches!(id, "" | "auto") {
                return Err(format!("`{list}`, but each place in a list takes one device, as in `cpu,opencl:0`"));
            }
            let member = self.member(id)?;
            if members.iter().any(|other| other.id() == member.id()) {
                return Err(format!("{} twice, in `{list}`", member.id()));
            }
            let number = |text: &str| text.parse().ok().filter(|weight| (1e-9..=1e9).contains(weight));
            let wrong = || format!("the share `{word}`; give a positive number, as in `cpu=1,opencl=3`");
            weights.extend(weight.map(|text| number(text).ok_or_else(wrong)).transpose()?);
            members.push(member);
        }
        if !weights.is_empty() && weights.len() < members.len() {
            return Err(format!("`{list}`, in which only some devices have a share; give one to all or to none"));
        }
        Ok(match <[_; 1]>::try_from(members) {
            Ok([member]) => member.into(),
            Err(members) => {
                Choice::Several(self.known_team(Team::new(members, Some(weights).filter(|it| !it.is_empty()))))
            }
        })
    }

    /// What a team has learnt outlasts the handles to it.
    fn known_team(&self, team: Team) -> Arc<Team> {
        let mut teams = lock(&self.teams);
        let known = teams.iter().find(|known| known.name == team.name).cloned();
        known.unwrap_or_else(|| teams.push_mut(team.into()).clone())
    }

    /// Those among which `auto` shares launches. It loads their driver.
    pub(crate) fn own_team(&self, best: &Best) -> &Arc<Team> {
        let ids = [CPU, &best.id].into_iter().chain(best.fellows.iter().map(String::as_str));
        self.own_team.get_or_init(|| Team::new(ids.filter_map(|id| self.member(id).ok()).collect(), None).into())
    }

    /// What `auto` may use besides the CPU, now that launches of so many more seconds have come.
    pub(crate) fn best_after(&self, seconds: f64) -> Option<&Best> {
        // An accelerator is used only where it is named.
        let places = (0..Kind::ALL.len()).filter(|place| Kind::ALL[*place] != Kind::AlmaIf);
        self.survey.best_after(seconds, &self.settings.cache, places.map(|place| self.found(place).iter().flatten()))
    }

    /// Has `auto` take a device to be this fast, in place of a survey.
    pub fn assume(&self, id: &str, calibration: Calibration) {
        self.survey.assume(Best { id: id.into(), calibration, fellows: Vec::new() });
    }

    /// Whether a device's driver has been loaded.
    pub(crate) fn is_open(&self, id: &str) -> bool {
        let mut open = self.kinds.iter().filter_map(OnceLock::get).flatten().flatten();
        open.any(|device| device.id == id)
    }

    /// Waits for the kernels that are running, and writes the timeline, if one is being recorded.
    pub fn write_trace(&self, out: &mut dyn Write) -> io::Result<()> {
        let unrecorded = || io::Error::other("no timeline was recorded; set the option `trace`");
        let trace = self.settings.trace.as_ref().ok_or_else(unrecorded)?;
        for device in self.kinds.iter().filter_map(OnceLock::get).flatten().flatten() {
            // The timeline of a failure is still worth having.
            let _ = device.drain();
        }
        trace.write(out)
    }
}

impl Target {
    /// `cpu`, `auto`, a device's id, or a list of those.
    pub fn name(&self) -> &str {
        match &self.choice {
            Choice::Cpu => CPU,
            Choice::Named(device) => &device.id,
            Choice::Several(team) => &team.name,
            Choice::Auto => "auto",
        }
    }

    /// Whether it names any device other than the CPU.
    pub fn is_device(&self) -> bool {
        matches!(self.choice, Choice::Named(_) | Choice::Several(_))
    }

    /// Those that it names, but for the CPU.
    pub(crate) fn devices(&self) -> impl Iterator<Item = &Arc<Device>> {
        let (one, several) = match &self.choice {
            Choice::Named(device) => (Some(device), &[][..]),
            Choice::Several(team) => (None, &team.members[..]),
            _ => (None, &[][..]),
        };
        one.into_iter().chain(several.iter().filter_map(Member::device))
    }

    /// If it is a list without shares, each device of it by itself.
    pub fn members(&self) -> Vec<Self> {
        let Choice::Several(team) = &self.choice else { return Vec::new() };
        let members = team.members.iter().filter(|_| team.weights.is_none());
        members.map(|member| Self { choice: member.clone().into(), ..self.clone() }).collect()
    }

    /// The same, for calls that go before all others.
    pub fn urgent(&self) -> Self {
        Self { is_urgent: true, ..self.clone() }
    }

    /// Whether it is for such calls.
    pub fn is_urgent(&self) -> bool {
        self.is_urgent
    }

    /// The same, for a host program that all ranks run.
    pub fn among(&self, rank: &Arc<Rank>) -> Self {
        Self { rank: Some(rank.clone()), ..self.clone() }
    }

    /// Whether it is for such a program, which must then not depend on the devices.
    pub fn is_among_ranks(&self) -> bool {
        self.rank.is_some()
    }

    /// Where its tasks wait.
    pub fn queue(&self) -> &Queue {
        if let Choice::Named(device) = &self.choice { &device.queue } else { &self.machine.queue }
    }

    /// The choices that its machine was made with.
    pub fn options(&self) -> &Options {
        &self.machine.settings.options
    }

    /// Whether the user wants to be told of each launch.
    pub fn logs(&self) -> bool {
        self.machine.settings.log
    }

    /// Does work that offers no launch, unless the scheduler would do something with them. Its time counts towards a survey.
    pub fn without_scheduler<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let Machine { survey, settings, .. } = &*self.machine;
        if !self.wants_offers() || is_child_of_fork() {
            return Some(work());
        }
        let is_undecided = matches!(self.choice, Choice::Auto) && survey.known(&settings.cache).is_none();
        (is_undecided && !self.options().trace && !self.is_among_ranks()).then(|| {
            let (start, result) = (Instant::now(), work());
            self.machine.best_after(start.elapsed().as_secs_f64());
            result
        })
    }

    /// Whether the scheduler must see each launch.
    pub(crate) fn wants_offers(&self) -> bool {
        match self.choice {
            _ if self.options().trace || self.is_among_ranks() => true,
            Choice::Cpu => false,
            Choice::Named(_) | Choice::Several(_) => true,
            Choice::Auto => self.machine.survey.known(&self.machine.settings.cache).is_none_or(Option::is_some),
        }
    }
}
