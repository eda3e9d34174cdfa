//! Stars that several ranks move, and one of them draws: `mpirun -n 3 nbody three.eqc FOLDER [STARS [FRAMES]]`.

mod screen;

use std::path::Path;

use anyhow::{Context, Result, bail};
use loopcast::cluster::{Cluster, Config, Mapped, Pipe, Shared};
use loopcast::{Buffer, Device, Function, Math, Runtime, Source};

use crate::screen::{SIDE, Screen};

/// The numbers of one star.
const STAR: usize = 4;

/// One of this rank's pipes, with its stars.
struct Worker {
    device: Device,
    moved: Buffer<i32>,
    shared: Shared,
}

/// Every rank has all the stars, and moves those of its own pipes.
struct Sky {
    stars: Buffer<i32>,
    workers: Vec<Worker>,
    others: Vec<Mapped>,
    version: u64,
    move_stars: Function,
    keep: Function,
}

/// A spiral that turns.
fn first_stars(count: usize) -> Vec<i32> {
    let star = |number: usize| {
        let (radius, (sin, cos)) = (6000.0 * (number as f64 / count as f64).sqrt(), (2.4 * number as f64).sin_cos());
        [8192.0 + radius * cos, 8192.0 + radius * sin, -0.015 * radius * sin, 0.015 * radius * cos].map(|it| it as i32)
    };
    (0..count).flat_map(star).collect()
}

fn compile(name: &str) -> Result<Function> {
    // SAFETY: all of the functions are loops over their arrays, so they are checked.
    Ok(unsafe { Source::from_text(include_str!("../stars.c"))?.compile(name, Math::Exact) }?)
}

fn device_of(runtime: &Runtime, pipe: &Pipe) -> Result<Device> {
    Ok(pipe.device.as_ref().map_or_else(|| runtime.default_device(), |name| runtime.device(name))?)
}

impl Sky {
    fn new(cluster: &Cluster, runtime: &Runtime, pipes: &[Pipe], count: usize) -> Result<Self> {
        let (stars, mut workers) = (Buffer::from_slice(&first_stars(count))?, Vec::new());
        let busy = || pipes.iter().enumerate().filter(|(_, pipe)| !pipe.part_of(count).is_empty());
        let name = |number| format!("stars of pipe {number}");
        for (number, pipe) in busy().filter(|(_, pipe)| pipe.rank == cluster.rank()) {
            let part = pipe.part_of(count);
            let shared = cluster.share(&name(number), &stars, STAR * part.start..STAR * part.end)?;
            workers.push(Worker {
                device: device_of(runtime, pipe)?,
                moved: Buffer::zeros(STAR * part.len())?,
                shared,
            });
        }
        let theirs = busy().filter(|(_, pipe)| pipe.rank != cluster.rank());
        let others = theirs.map(|(number, _)| cluster.map(&name(number), &stars, Some(1))).collect::<Result<_, _>>()?;
        // No rank may commit before all have mapped the first version.
        cluster.barrier()?;
        Ok(Self { stars, workers, others, version: 1, move_stars: compile("move")?, keep: compile("keep")? })
    }

    fn step(&mut self) -> Result<()> {
        let Self { stars, workers, others, version, move_stars, keep } = self;
        for Worker { device, moved, shared } in &*workers {
            let [all, first, count] =
                [stars.len(), shared.range().start, moved.len()].map(|numbers| (numbers / STAR).into());
            move_stars.enqueue(device, &[all, first, count, (&*stars).into(), moved.into()], &[])?;
        }
        for Worker { device, moved, shared } in workers {
            keep.call(device, &[(moved.len() / STAR).into(), (&*moved).into(), stars.part(shared.range())])?;
            shared.mark_dirty(shared.range())?;
            shared.commit(stars)?;
        }
        *version += 1;
        others.iter_mut().try_for_each(|other| other.sync(stars, Some(*version)).map(drop)).map_err(Into::into)
    }
}

fn run(cluster: &Cluster) -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [file, folder, counts @ ..] = &arguments[..] else { bail!("usage: nbody FILE.eqc FOLDER [STARS [FRAMES]]") };
    let count =
        |place: usize, usual| counts.get(place).map_or(Ok(usual), |text| text.parse()).context("give whole numbers");
    let (stars, frames): (usize, usize) = (count(0, 300)?, count(1, 60)?);

    let (config, mut options) = (Config::read(cluster, file, None)?, Runtime::options_from_env()?);
    options.wait = config.wait(cluster).unwrap_or(options.wait);
    // The GL context comes first, so that the runtime's devices share its objects.
    let screen = (cluster.rank() == 0).then(Screen::open).transpose()?;
    let runtime = Runtime::with_options(options);
    let pipes = config.pipes(cluster, &runtime)?;
    let drawer = pipes.iter().find(|pipe| pipe.draws && pipe.rank == 0).context("no pipe of the first node draws")?;
    let (mut sky, light, shine) =
        (Sky::new(cluster, &runtime, &pipes, stars)?, Buffer::<i32>::zeros(SIDE * SIDE)?, compile("shine")?);

    for frame in 0..frames {
        if drawer.computes_first {
            sky.step()?;
        }
        if let Some(screen) = &screen {
            let (device, file) =
                (device_of(&runtime, drawer)?, Path::new(folder).join(format!("frame-{frame:03}.png")));
            shine.enqueue(&device, &[stars.into(), (&sky.stars).into(), (&light).into()], &[])?;
            let way = screen.draw(&light, drawer.gl_interop.then_some(&device))?;
            screen.save(&file).with_context(|| format!("cannot write {}", file.display()))?;
            println!("{}: lit on {}, and drawn {way}", file.display(), device.name());
        }
        if !drawer.computes_first {
            sky.step()?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let cluster = Cluster::join()?;
    run(&cluster).or_else(|error| cluster.abort(&format!("{error:#}")))
}
