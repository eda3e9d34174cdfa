//! From a description to a stream that is ready for its first block.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use loopcast_compiler::{Compiled, Parameter, Shape, Sizes};
use loopcast_formats::Value;
use loopcast_formats::number::{element_of, number_for, scalar_of};
use loopcast_formats::wav::USUAL_RATE;
use loopcast_runtime::{Pages, Target};

use super::shapes::Form;
use super::{Length, Setup};
use crate::clock::{Paced, Unpaced};
use crate::engine::{Engine, Role, Slot, Way, Workers};
use crate::error::refuse;
use crate::files::{Drain, Feed, Format, Pace, RING_BLOCKS};
use crate::report::{Recorder, Report};
use crate::status::Status;
use crate::{Arrays, Block, Clock, Error, Result, Stream, parameters, readback, realtime};

/// What a parameter turns out to be.
enum Settled {
    Number([u8; 8]),
    Signal(Form),
    /// State or a parameter, of this shape.
    Array(Vec<usize>),
}

impl Setup {
    /// Opens the devices, settles the sizes, and allocates, compiles and touches all that blocks need.
    ///
    /// # Safety
    /// The code must be that of the signature, and its part that has no checks must be sound for every block.
    pub unsafe fn open(mut self, compiled: &Compiled, target: &Target) -> Result<Stream> {
        self.connect()?;
        let sizes = self.final_sizes()?;
        let known: Vec<_> = (0..self.entries.len()).map(|position| sizes.get(position)).collect();
        let block = self.frames_position().map(|position| known[position].unwrap_or(0) as usize);
        if block == Some(0) {
            refuse!("the arrays leave a block empty; it needs at least one frame");
        }
        let (frames, settled) = (block.unwrap_or(1), self.settle(&sizes, block)?);
        let rate = block.map(|_| self.rate().unwrap_or(USUAL_RATE));
        let by_rate = rate.map(|rate| Duration::from_secs_f64((frames as f64 / rate as f64).clamp(1e-9, 1e9)));
        let period = self.clock.as_ref().and_then(|(clock, _)| clock.period()).or(by_rate);
        let left = self.frames_in_all(frames, rate, period)?;
        let is_recording = self.clock.is_some() && self.entries.iter().any(|entry| entry.is_live_input);
        let is_live = self.paced || self.clock.is_some() || self.is_run_by_caller;
        self.note_guesses(&settled, rate.is_some());
        let cores = realtime::cores_for(&self.cores, is_live && !self.is_run_by_caller)?;

        let slots: Vec<_> = (0..settled.len()).map(|at| self.slot(at, &settled[at], frames)).collect::<Result<_>>()?;
        self.ensure_room(&slots)?;
        let (workers, way) = (workers_on(&cores, is_live), self.wanted_way(compiled, target, &slots)?);
        // SAFETY: there is a slot for each parameter, none is a table of pointers, and the caller vouches for the rest.
        let mut engine = unsafe { Engine::new(compiled, target, &slots, workers, way) }?;
        let firsts =
            (0..settled.len()).map(|at| self.initialise(&mut engine, at, &settled[at], slots[at].role)).collect();
        let (parameters, taker) = parameters::pair(&self.signature.parameters, firsts);
        let (readback, giver) = readback::pair(&mut engine, (0..slots.len()).filter(|&at| self.entries[at].is_watched));
        let layout = |settled: &Settled| if let Settled::Signal(form) = settled { Some(form.layout) } else { None };
        let count = self.frames_position().map(|position| (position, scalar_of(self.parameter(position))));
        let inputs = (0..slots.len()).filter(|&at| self.entries[at].is_input);
        let mut arrays = Arrays::new(engine, &settled.iter().map(layout).collect::<Vec<_>>(), inputs, frames, count);

        let (status, mut feeds, mut drains) = (Arc::new(Status::default()), Vec::new(), Vec::new());
        let pace = Pace { block: frames, period, status: &status };
        for (position, entry) in self.entries.iter_mut().enumerate() {
            if let Some(layout) = layout(&settled[position]).filter(|_| !entry.sources.is_empty()) {
                feeds.push(Feed::start(position, layout, std::mem::take(&mut entry.sources), &pace)?);
            }
        }
        // A function need not end on silence that its files do not have.
        feeds.iter_mut().for_each(|feed| feed.preview(&mut arrays, &status));
        arrays.engine.start()?;
        for (position, (entry, settled)) in self.entries.iter_mut().zip(&settled).enumerate() {
            let &Settled::Signal(Form { layout, ref frame, is_planar }) = settled else { continue };
            if !entry.sinks.is_empty() {
                let (scalar, rate, source_bits) = (layout.scalar, rate.filter(|_| !layout.is_whole), self.source_bits);
                let format = Format { scalar, shape: frame.clone(), is_planar, rate, frames: left, source_bits };
                drains.push(Drain::start(position, layout, std::mem::take(&mut entry.sinks), &format, &pace)?);
            }
        }
        realtime::touch_code();

        let clock = self.choose_clock(period, left.is_some());
        let mut report = Report {
            function: self.signature.name.clone(),
            clock: clock.as_ref().map(|clock| clock.name()).unwrap_or_default(),
            is_isolated: cores.first().is_some_and(|core| realtime::isolated_cores().contains(core)),
            notes: self.notes,
            is_live,
            cores,
            block,
            rate,
            period,
            ..Report::default()
        };
        report.place(arrays.engine.placement());
        let kept = |(parameter, settled)| {
            if let Settled::Array(shape) = settled { Some((element_of(parameter), shape)) } else { None }
        };
        let block = Block {
            under_way: VecDeque::with_capacity(arrays.engine.delay() + 1),
            arrays,
            parameters: taker,
            readback: giver,
            feeds,
            drains,
            fillers: self.fillers,
            status,
            left,
            times: Recorder::new(),
            jitter: Recorder::new(),
            report,
            kept: self.signature.parameters.iter().zip(settled).map(kept).collect(),
            is_recording,
            is_offline: false,
            began: None,
        };
        Ok(Stream { block, clock, parameters, readback, sizes: known, may_lock_memory: self.may_lock_memory })
    }

    fn settle(&self, sizes: &Sizes, frames: Option<usize>) -> Result<Vec<Settled>> {
        let number = |position: usize| {
            let rate = (Some(position) == self.number_named("rate")).then(|| self.rate().unwrap_or(USUAL_RATE) as i64);
            let found = sizes
                .get(position)
                .or(rate)
                .map(|value| number_for(self.parameter(position), Value::Int(value.into())));
            self.entries[position].number.map(Ok).or(found)
        };
        let lacks_value = |&(position, parameter): &(usize, &Parameter)| {
            let entry = &self.entries[position];
            match parameter.shape {
                Shape::Number => number(position).is_none(),
                _ => parameter.is_const && entry.array.is_none() && !entry.is_input && !entry.may_be_zeros,
            }
        };
        let missing: Vec<_> = self.signature.parameters.iter().enumerate().filter(lacks_value).collect();
        if !missing.is_empty() {
            let texts: Vec<_> = missing.iter().map(|(_, it)| format!("`{}` has no value", it.text)).collect();
            refuse!("missing argument: {}", texts.join("\n  and "));
        }
        let settle = |position: usize| {
            if self.parameter(position).shape == Shape::Number {
                let bytes = number(position).expect("none is missing");
                return bytes.map(Settled::Number).map_err(|why| Error::Usage(format!("{why}; declare a wider type")));
            }
            self.ensure_array(position)?;
            match &self.entries[position] {
                entry if entry.is_signal() => self.form(position, sizes, frames).map(Settled::Signal),
                super::Entry { array: Some(array), .. } if self.is_bare(position) => {
                    Ok(Settled::Array(array.shape.clone()))
                }
                _ => self.shape(position, sizes, None).map(Settled::Array),
            }
        };
        (0..self.entries.len()).map(settle).collect()
    }

    fn frames_in_all(&self, block: usize, rate: Option<usize>, period: Option<Duration>) -> Result<Option<u64>> {
        Ok(match self.length {
            Some(Length::Blocks(blocks)) => Some(blocks.saturating_mul(block as u64)),
            Some(Length::Seconds(seconds)) if !(0.0..1e12).contains(&seconds) => {
                refuse!("a stream cannot last {seconds} seconds")
            }
            Some(Length::Seconds(seconds)) => match rate
                .map(|rate| rate as f64)
                .or(period.map(|it| it.as_secs_f64().recip()))
            {
                Some(each_second) => Some((seconds * each_second).round() as u64),
                None => refuse!("`{}` has no `frames` and no device, so its blocks take no time", self.signature.name),
            },
            None if self.entries.iter().any(|entry| entry.is_live_input) => None,
            None => {
                let lengths = self.entries.iter().flat_map(|entry| &entry.sources).map(|source| source.file.frames());
                lengths.collect::<Option<Vec<_>>>().and_then(|lengths| lengths.into_iter().max())
            }
        })
    }

    /// Says what was assumed for want of a word from the user.
    fn note_guesses(&mut self, settled: &[Settled], is_sound: bool) {
        if is_sound && self.rate.is_none() {
            self.note(format!("no sample rate is given, so it is {USUAL_RATE} Hz"));
        }
        let length = |entry: &super::Entry| entry.sources.iter().filter_map(|source| source.file.frames()).max();
        let longest = self.entries.iter().filter_map(length).max();
        let is_live = self.entries.iter().any(|entry| entry.is_live_input);
        for (position, settled) in settled.iter().enumerate() {
            if self.is_bare(position) && length(&self.entries[position]).is_some_and(|it| is_live || Some(it) < longest)
            {
                let Parameter { name, text, .. } = self.parameter(position);
                self.note(format!(
                    "`{text}` gets its file block by block, and then silence; \
                     for all of it in every block, declare a length, as in {name}[taps]"
                ));
            }
            if let Settled::Signal(Form { layout, .. }) = settled
                && layout.channels > 1
                && !layout.is_whole
                && matches!(self.channels(position), Ok(None))
            {
                let (text, channels) = (&self.parameter(position).text, layout.channels);
                self.note(format!("`{text}` has {channels} interleaved channels, and no parameter `channels` says so"));
            }
        }
    }

    fn slot(&self, position: usize, settled: &Settled, frames: usize) -> Result<Slot> {
        let (entry, parameter) = (&self.entries[position], self.parameter(position));
        let role = match settled {
            Settled::Number(_) => Role::Number,
            _ if entry.is_output || entry.is_watched && !parameter.is_const => Role::Output,
            Settled::Signal(_) => Role::Input,
            _ if parameter.is_const => Role::Parameter,
            _ => Role::State,
        };
        let bytes = match settled {
            Settled::Number(_) => Some(0),
            Settled::Signal(form) => Some(form.layout.bytes_in(frames)),
            Settled::Array(shape) => {
                shape.iter().try_fold(element_of(parameter).bytes(), |bytes, &size| bytes.checked_mul(size))
            }
        };
        let Some(bytes) = bytes.filter(|&bytes| bytes <= isize::MAX as usize) else {
            refuse!("`{}` would be larger than any memory", parameter.text);
        };
        if entry.array.as_ref().is_some_and(|array| array.bytes.len() != bytes) {
            refuse!("`{}` is given a value that is not of its size", parameter.text);
        }
        Ok(Slot { role, bytes: bytes.max(entry.least_bytes), copies: entry.copies.max(1) })
    }

    fn wanted_way(&self, compiled: &Compiled, target: &Target, slots: &[Slot]) -> Result<Way> {
        if !self.alternate {
            return Ok(if self.launch_each_block { Way::Launches } else { Way::PersistentKernel });
        }
        let members = target.members();
        if members.is_empty() || !members.iter().all(Target::is_device) {
            refuse!("blocks cannot alternate on `{}`; name two or more GPUs, as in `cuda:0,cuda:1`", target.name());
        }
        let is_kept = |position: &usize| {
            compiled.may_write(*position) && !matches!(slots[*position].role, Role::Number | Role::Output)
        };
        match ((0..slots.len()).find(is_kept), compiled.unchecked()) {
            (_, Some(why)) => {
                refuse!("blocks cannot alternate, since a part of the function is left to the C compiler: {why}")
            }
            (Some(position), _) => refuse!(
                "blocks cannot alternate, since each needs the `{}` of the one before",
                self.parameter(position).name
            ),
            _ => Ok(Way::Alternating),
        }
    }

    /// Fails before any page is touched, unless there is memory for the arrays, the trial block's copy, and the rings.
    fn ensure_room(&self, slots: &[Slot]) -> Result<()> {
        let bytes = slots.iter().zip(&self.entries).map(|(slot, entry)| {
            let rings = usize::from(!entry.sources.is_empty()) + usize::from(!entry.sinks.is_empty());
            slot.bytes.saturating_mul(slot.copies + 1 + rings * RING_BLOCKS)
        });
        Pages::zeros(bytes.fold(0, usize::saturating_add)).map(drop).map_err(|cause| Error::System(cause.to_string()))
    }

    /// Gives the engine a parameter's first value.
    fn initialise(&mut self, engine: &mut Engine, position: usize, settled: &Settled, role: Role) -> parameters::First {
        if let Some(array) = self.entries[position].array.take() {
            engine.array(position, 0)[..array.bytes.len()].copy_from_slice(&array.bytes);
        }
        match settled {
            &Settled::Number(bytes) => {
                engine.set_number(position, bytes);
                match self.parameter(position).name.as_str() {
                    "frames" | "rate" => Err("the stream sets it"),
                    _ if self.is_size(position) => Err("it is the size of an array"),
                    _ => Ok((Vec::new(), bytes.into())),
                }
            }
            Settled::Signal(_) => Err("it is a signal"),
            Settled::Array(_) if role != Role::Parameter => Err("it is state; only const arrays are parameters"),
            Settled::Array(shape) => {
                let numbers = Some(element_of(self.parameter(position)).leaves().len()).filter(|&count| count > 1);
                Ok((shape.iter().copied().chain(numbers).collect(), engine.array(position, 0).into()))
            }
        }
    }

    fn choose_clock(&mut self, period: Option<Duration>, may_be_unpaced: bool) -> Result<Box<dyn Clock>> {
        let name = &self.signature.name;
        Ok(match (self.clock.take(), period) {
            (Some((clock, _)), _) => clock,
            (None, Some(period)) if self.paced => Box::new(Paced(period)),
            (None, None) if self.paced => refuse!("`{name}` has no parameter `frames`, so there is no pace to keep"),
            _ if may_be_unpaced => Box::new(Unpaced),
            _ => refuse!("the stream has no source, so it would never end; bind one, give it a length, or pace it"),
        })
    }
}

/// A worker for each core but the first.
fn workers_on(cores: &[usize], is_live: bool) -> Workers {
    let cores: Vec<_> = cores.iter().skip(1).copied().collect();
    let count = cores.len();
    // What the system refuses a worker it refuses the blocks' thread too, which says so.
    let enter = move |worker: usize| {
        let _ = (realtime::pin(cores[worker]), is_live.then(realtime::raise_priority));
        realtime::touch_stack();
    };
    Workers { count, enter: Arc::new(enter) }
}
