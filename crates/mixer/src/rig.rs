//! What is settled when the mixer starts, and the arrays that controls become on it.

use anyhow::{Context, Result};
use loopcast_formats::number::element_of;
use loopcast_formats::{Array, Value};
use loopcast_stream::Setup;

use crate::console::Console;
use crate::controls::{Control, Controls, Owner};
use crate::insert::Effect;
use crate::settings::{self, HIGHEST_FREQUENCY, Strip};

pub struct Rig {
    pub strips: Vec<Strip>,
    /// Of each strip.
    pub inputs: usize,
    pub effects: Vec<Effect>,
    pub rate: f64,
}

impl Rig {
    fn owner(&self, strip: usize) -> Owner {
        Owner::Channel(self.strips[strip].channel)
    }

    /// Says why a control cannot have these numbers, if its channel's insert is the reason.
    pub fn check_control(&self, owner: Owner, control: &Control, numbers: &[f64]) -> Result<(), String> {
        let (Owner::Channel(channel), Control::Parameter(name)) = (owner, control) else { return Ok(()) };
        let strip = self.strips.partition_point(|strip| strip.channel < channel);
        let effect = self.effects.iter().find(|effect| effect.strips.binary_search(&strip).is_ok());
        effect.ok_or_else(|| format!("channel {channel} has no insert to take `parameters`"))?.check(name, numbers)
    }

    /// Fails unless a console's controls suit the inserts. It gives notes on those that will not be met.
    pub fn check(&self, console: &Console) -> Result<Vec<String>> {
        let (mut notes, highest) = (Vec::new(), HIGHEST_FREQUENCY * self.rate);
        for (owner, control, numbers) in console.controls.iter() {
            let place = || &console.places[&(owner, control.clone())];
            self.check_control(owner, control, numbers).map_err(|message| console.fault(place(), message))?;
            if matches!(control, Control::Highpass | Control::Frequency(_)) && numbers[0] > highest {
                let (origin, rate) = (console.origin(place()), self.rate);
                notes.push(format!("{origin}: at a rate of {rate} Hz, this filter is lowered to {highest:.0} Hz"));
            }
        }
        notes.sort();
        notes.dedup();
        for effect in &self.effects {
            for (setting, &strip) in
                effect.settings().flat_map(|it| effect.strips.iter().map(move |at| (it.parameter, at)))
            {
                let (name, text, channel) = (&setting.name, &setting.text, self.strips[strip].channel);
                if console.controls.numbers(self.owner(strip), &Control::Parameter(name.clone())).is_none() {
                    let place = console.channels[&channel].insert.as_ref().map(|it| it.place.clone());
                    let message = format!("channel {channel} gives `{text}` no value; add `parameters.{name} = ...`");
                    return Err(console.fault(&place.unwrap_or_default(), message));
                }
            }
        }
        Ok(notes)
    }

    /// The name and the bytes of each array that controls set. The controls have been checked.
    pub fn arrays(&self, console: &Console, controls: &Controls) -> Vec<(String, Vec<u8>)> {
        let own = settings::arrays(console, controls, &self.strips, self.inputs, self.rate);
        let mut all = Vec::from(own.map(|(name, numbers)| (name.into(), bytemuck::cast_slice(&numbers).into())));
        for effect in &self.effects {
            for setting in effect.settings() {
                let control = Control::Parameter(setting.parameter.name.clone());
                let numbers = effect.strips.iter().filter_map(|&strip| controls.numbers(self.owner(strip), &control));
                all.push((setting.array.clone(), setting.bytes(numbers.flatten().copied())));
            }
        }
        all
    }

    /// Gives the stream its sizes and first values. What glides starts at its target, so that a mix does not fade in.
    pub fn initialise(&self, console: &Console, setup: &mut Setup) -> Result<()> {
        setup.number(setup.position("channels")?, Value::Int(self.strips.len() as i128))?;
        for (name, bytes) in self.arrays(console, &console.controls) {
            let twin = setup.position(&format!("{name}_now")).ok();
            for position in [setup.position(&name)?].into_iter().chain(twin) {
                give(setup, position, &bytes)?;
            }
        }
        for effect in &self.effects {
            let strips: Vec<_> = effect.strips.iter().map(|&strip| strip as i32).collect();
            let slot = |strip| effect.strips.binary_search(&strip).map_or(-1, |slot| slot as i32);
            let slots: Vec<_> = (0..self.strips.len()).map(slot).collect();
            for (name, numbers) in [("strip", strips), ("slot", slots)] {
                give(setup, setup.position(&effect.array(name))?, bytemuck::cast_slice(&numbers))?;
            }
        }
        ["meter", "out_meter"].into_iter().try_for_each(|name| Ok(setup.watch(setup.position(name)?)?))
    }
}

fn give(setup: &mut Setup, position: usize, bytes: &[u8]) -> Result<()> {
    let parameter = setup.parameter(position);
    let element = element_of(parameter);
    let mut array = Array::zeros(&element, &[bytes.len().div_ceil(element.bytes())]).context(parameter.text.clone())?;
    array.bytes[..bytes.len()].copy_from_slice(bytes);
    Ok(setup.flat_array(position, array, "the console")?)
}
