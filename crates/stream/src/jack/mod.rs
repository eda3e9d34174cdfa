//! JACK as a source, a sink and a clock. Its library is loaded at run time, and PipeWire's serves as well.

mod api;
mod client;
mod cycles;
mod pattern;
mod wires;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use loopcast_formats::number::element_of;

use self::client::{Client, Cycle, Socket};
use self::cycles::Cycles;
pub(crate) use self::pattern::connect;
use self::wires::{Side, Wires};
use crate::error::refuse;
use crate::{Block, Clock, Direction, Error, Extent, Result, Setup, realtime};

/// A server that runs no cycle for so long has hung.
const PATIENCE: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(10);

/// A port to make for one channel of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// Without the client's name.
    pub name: String,
    /// The index of its number within a frame.
    pub channel: usize,
    /// The whole names of other clients' ports.
    pub connect: Vec<String>,
}

/// A client, whose ports carry channels of a stream's arrays.
pub struct Jack {
    client: Client,
    inputs: Wires,
    outputs: Wires,
    connections: Vec<(Socket, Direction, String)>,
    /// The inputs and the outputs, once it is prepared.
    sides: Option<[Side; 2]>,
}

impl Jack {
    /// Joins the server that is running. None is ever started.
    pub fn open(name: &str) -> Result<Self> {
        let (inputs, outputs, connections, sides) = Default::default();
        Ok(Self { client: Client::open(name).map_err(Error::Signal)?, inputs, outputs, connections, sides })
    }

    /// The server's, in hertz.
    pub fn rate(&self) -> usize {
        self.client.rate() as usize
    }

    /// The frames in each of the server's cycles, for now.
    pub fn period(&self) -> usize {
        self.client.period()
    }

    /// Makes a port for a channel of the array at a position. It is connected when the stream starts.
    pub fn add(&mut self, position: usize, direction: Direction, port: &Port) -> Result<()> {
        self.register(position, direction, port).map_err(Error::Signal)
    }

    fn register(&mut self, position: usize, direction: Direction, port: &Port) -> std::result::Result<(), String> {
        for peer in &port.connect {
            if self.client.is_peer(peer, direction)? != Some(true) {
                return Err(self.no_port(&format!("is named `{peer}`"), direction));
            }
        }
        let socket = self.client.register(&port.name, direction)?.ok_or_else(|| {
            let (name, count) = (&port.name, self.inputs.sockets.len() + self.outputs.sockets.len());
            format!(
                "JACK refused the port `{name}`, after {count} others: its name is taken or too long, or there is no room \
                 (see jackd's --port-max; JACK 2 also allows a client only 768 each way)"
            )
        })?;
        if direction == Direction::In { &mut self.inputs } else { &mut self.outputs }.add(
            socket,
            position,
            port.channel,
        );
        self.connections.extend(port.connect.iter().map(|peer| (socket, direction, peer.clone())));
        Ok(())
    }

    /// Says that no port is so, and which there are.
    fn no_port(&self, is_so: &str, direction: Direction) -> String {
        const SHOWN: usize = 8;
        let kind = if direction == Direction::In { "to read from" } else { "to play to" };
        let all = self.client.peers("", direction).unwrap_or_default();
        let others = match all.len() {
            0 => "none".into(),
            1..=SHOWN => all.join(", "),
            count => format!("{} and {} more, which jack_lsp lists", all[..SHOWN].join(", "), count - SHOWN),
        };
        format!("no JACK port {kind} {is_so}; there are {others}")
    }

    /// Makes the ports' arrays signals, and the server the stream's clock. It gives the rate, and the size of a block unless
    /// something else does.
    pub fn drive(self, setup: &mut Setup, origin: &str) -> Result<()> {
        for (wires, direction) in [(&self.inputs, Direction::In), (&self.outputs, Direction::Out)] {
            for &(position, _) in &wires.arrays {
                setup.ensure_sound(position, origin)?;
                let parameter = setup.parameter(position);
                if !element_of(parameter).leaves().iter().all(|leaf| wires::can_carry(leaf.scalar)) {
                    refuse!("JACK cannot carry `{}`; declare float, double, int16_t or int32_t", parameter.text);
                }
                setup.signal(position, direction, Extent::Declared, origin)?;
            }
        }
        setup.set_rate(self.rate(), &format!("JACK ({origin})"))?;
        setup.default_frames = self.period();
        setup.set_clock(Box::new(self), origin)
    }

    /// Waits until something is so, for as long as the server lives.
    fn wait(&self, mut is_so: impl FnMut() -> bool) -> Result<()> {
        // Glances are counted, since time for which the process was suspended is not the server's fault.
        let (mut cycles, mut silence) = (self.client.cycles(), Duration::ZERO);
        while !is_so() {
            if self.client.is_dead() {
                return Err(Error::Signal("the JACK server has stopped".into()));
            } else if self.client.cycles() != cycles {
                (cycles, silence) = (self.client.cycles(), Duration::ZERO);
            } else if silence > PATIENCE {
                return Err(Error::Signal(format!("the JACK server has run no cycle for {} s", PATIENCE.as_secs())));
            }
            std::thread::sleep(GLANCE);
            silence += GLANCE;
        }
        Ok(())
    }

    /// Has JACK's thread call `work` in each cycle, until that sets the flag.
    fn serve(&self, is_done: &AtomicBool, mut work: impl FnMut(&Cycle) + Send) -> Result<()> {
        self.client.lend(&mut work, || self.wait(|| is_done.load(Ordering::Acquire)))
    }

    /// Does for JACK's thread what the stream would for its own. The priority is the server's to give.
    fn prepare_thread(&self, block: &mut Block) -> Result<()> {
        let (core, is_done) = (block.cores().first().copied(), &AtomicBool::new(false));
        let (mut pinned, mut is_raised) = (Ok(()), false);
        self.serve(is_done, |cycle| {
            cycle.silence();
            realtime::touch_stack();
            // SAFETY: it only asks.
            let policy = unsafe { libc::sched_getscheduler(0) } & !libc::SCHED_RESET_ON_FORK;
            (pinned, is_raised) =
                (core.map_or(Ok(()), realtime::pin), [libc::SCHED_FIFO, libc::SCHED_RR].contains(&policy));
            is_done.store(true, Ordering::Release);
        })?;
        if let Some((core, cause)) = core.zip(pinned.err()) {
            block.note(format!("blocks cannot be kept on core {core}: {cause}"));
        }
        block.report.priority = self.client.priority().filter(|_| is_raised);
        if !is_raised {
            block.note("JACK does not run blocks at real-time priority; start jackd with -R, and raise `ulimit -r`");
        }
        Ok(())
    }
}

impl Clock for Jack {
    fn name(&self) -> String {
        format!("JACK, as {}", self.client.name())
    }

    fn has_own_thread(&self) -> bool {
        true
    }

    fn prepare(&mut self, block: &mut Block) -> Result<()> {
        let side = |(wires, direction): (&Wires, _)| Side::new(wires.clone(), direction, block);
        self.sides = Some([(&self.inputs, Direction::In), (&self.outputs, Direction::Out)].map(side));
        self.client.activate(self.outputs.sockets.clone()).map_err(Error::Signal)?;
        for (socket, direction, peer) in &self.connections {
            self.client.connect(*socket, *direction, peer).map_err(Error::Signal)?;
        }
        // The first samples would go nowhere. Someone may have undone a connection, so this does not wait for ever.
        let (start, last) = (Instant::now(), self.connections.last());
        self.wait(|| last.is_none_or(|last| self.client.is_connected(last.0)) || start.elapsed() > PATIENCE / 2)?;
        self.prepare_thread(block)
    }

    fn drive(mut self: Box<Self>, block: &mut Block) -> Result<()> {
        let (mut sides, is_done) = (self.sides.take().expect("it has been prepared"), &AtomicBool::new(false));
        let mut cycles = Cycles::new(block, &mut sides, self.rate(), is_done);
        let ended = self.serve(is_done, |cycle| cycles.serve(cycle));
        if let Some(period) = cycles.odd_period {
            let frames = block.frames();
            block.note(format!(
                "blocks of {frames} frames did not divide JACK's period of {period}, so the output was a block late"
            ));
        }
        ended
    }
}
