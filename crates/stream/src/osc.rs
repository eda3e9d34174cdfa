//! Control by Open Sound Control, over UDP.

use std::net::{SocketAddr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use loopcast_formats::Value;
use rosc::{OscPacket, OscType};

use crate::error::refuse;
use crate::{Change, Error, Parameters, Result, lock};

const LARGEST_PACKET: usize = 1 << 16;

/// The decoder recurses into bundles and arrays, and a packet has room for tens of thousands of those, one in another.
const STACK_BYTES: usize = 32 << 20;

/// A sender that keeps making a mistake is told of only so often.
const MOST_REFUSALS: usize = 20;

/// One message. Arrays among its arguments are flattened.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// Such as `/gain`.
    pub address: String,
    /// The numbers. True is 1, and false is 0.
    pub values: Vec<Value>,
    /// The strings.
    pub texts: Vec<String>,
}

/// A thread that listens for packets, until this is dropped.
pub struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    is_closed: AtomicBool,
    refusals: Mutex<Vec<String>>,
}

impl Server {
    /// Hands the messages of each packet to `handle`, at once, whatever time a bundle gives. It may refuse them.
    pub fn start(
        address: SocketAddr,
        mut handle: impl FnMut(&[Message]) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let bind = || {
            let socket = UdpSocket::bind(address)?;
            socket.set_read_timeout(Some(Duration::from_millis(50)))?;
            Ok((socket.local_addr()?, socket))
        };
        let failed = |cause: std::io::Error| Error::System(format!("cannot listen for OSC on {address}: {cause}"));
        let ((address, socket), shared) = (bind().map_err(failed)?, Arc::new(Shared::default()));
        let theirs = Arc::clone(&shared);
        let listen = move || {
            let (mut packet, mut refused) = (vec![0; LARGEST_PACKET], 0_usize);
            while !theirs.is_closed.load(Ordering::Relaxed) {
                let Ok(length) = socket.recv(&mut packet) else { continue };
                let Err(error) = decode(&packet[..length]).and_then(|messages| handle(&messages)) else { continue };
                refused = refused.saturating_add(1);
                if refused <= MOST_REFUSALS {
                    let why: String = error.to_string().chars().filter(|it| !it.is_control()).take(300).collect();
                    let last = if refused == MOST_REFUSALS { "; no more of these will be shown" } else { "" };
                    lock(&theirs.refusals).push(format!("an OSC packet was ignored: {why}{last}"));
                }
            }
        };
        let thread = thread::Builder::new().name("loopcast-osc".into()).stack_size(STACK_BYTES).spawn(listen);
        Ok(Self { address, shared, thread: Some(thread.map_err(Error::thread)?) })
    }

    /// Has `/NAME` set all of a parameter, and `/NAME/2/0` a row or an element. A bundle takes effect whole or not at all.
    pub fn for_parameters(address: SocketAddr, parameters: Parameters) -> Result<Self> {
        Self::start(address, move |messages| {
            parameters.change(|change| messages.iter().try_for_each(|message| apply(&parameters, change, message)))
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Why packets have been ignored since the last call.
    pub fn refusals(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shared.refusals))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::Relaxed);
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn decode(packet: &[u8]) -> Result<Vec<Message>> {
    let Ok(([], packet)) = rosc::decoder::decode_udp(packet) else { refuse!("it is malformed") };
    let (mut packets, mut messages) = (vec![packet], Vec::new());
    while let Some(packet) = packets.pop() {
        match packet {
            OscPacket::Bundle(bundle) => packets.extend(bundle.content.into_iter().rev()),
            OscPacket::Message(message) => messages.push(flatten(message.addr, message.args)?),
        }
    }
    Ok(messages)
}

fn flatten(address: String, mut arguments: Vec<OscType>) -> Result<Message> {
    let mut message = Message { address, ..Message::default() };
    arguments.reverse();
    while let Some(argument) = arguments.pop() {
        match argument {
            OscType::Int(value) => message.values.push(Value::Int(value.into())),
            OscType::Long(value) => message.values.push(Value::Int(value.into())),
            OscType::Bool(value) => message.values.push(Value::Int(value.into())),
            OscType::Float(value) => message.values.push(Value::Single(value)),
            OscType::Double(value) => message.values.push(Value::Double(value)),
            OscType::String(text) => message.texts.push(text),
            OscType::Array(array) => arguments.extend(array.content.into_iter().rev()),
            _ => refuse!("{} has an argument that is neither a number nor a string", message.address),
        }
    }
    Ok(message)
}

fn apply(parameters: &Parameters, change: &mut Change, Message { address, values, texts }: &Message) -> Result<()> {
    let mut parts = address.split('/').skip(1);
    let position = parameters.position(parts.next().unwrap_or_default())?;
    let (mut shape, mut first) = (parameters.shape(position)?, 0);
    for part in parts {
        match shape.split_first().zip(part.parse::<usize>().ok()) {
            Some(((&size, rest), index)) if index < size => (shape, first) = (rest, first * size + index),
            _ => refuse!("{address} is no part of `{}`; indices start at 0", parameters.declared(position).text),
        }
    }
    let count: usize = shape.iter().product();
    // A NaN would stay in a filter's state for good.
    if !texts.is_empty() || values.iter().any(|value| !value.as_f64().is_finite()) {
        refuse!("{address} takes only finite numbers");
    }
    if values.len() != count {
        refuse!("{address} has room for {count}, and is given {} numbers", values.len());
    }
    change.set(position, first * count, values.iter().copied())
}
