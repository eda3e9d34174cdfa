//! A user's block function, and what each of its parameters is for.

mod caller;

use anyhow::{Result, anyhow, bail, ensure};
use loopcast_compiler::{Definition, Dimension, Link, Parameter, Scalar, Shape, Source};
use loopcast_formats::Value;
use loopcast_formats::number::{self, number_for};
use loopcast_formats::text::suggest;

use self::caller::PREFIX;
use crate::console::Insert;

/// An insert's function, with all the strips that use it.
#[derive(Clone)]
pub struct Effect {
    /// Sets its arrays apart from those of other effects.
    number: usize,
    function: String,
    parameters: Vec<(Parameter, Use)>,
    /// Each has its own state and values.
    pub strips: Vec<usize>,
}

/// What a parameter of the user's function is for.
#[derive(Clone, PartialEq)]
enum Use {
    Frames,
    Rate,
    /// Always 1, so that a function written for `loopcast stream` serves as it is.
    Channels,
    Input,
    Output,
    /// With its sizes.
    State(Vec<i64>),
    /// With its sizes, which a number lacks.
    Setting(Vec<i64>),
}

/// An array that the console sets.
pub struct Setting<'a> {
    /// As the user's function declares it.
    pub parameter: &'a Parameter,
    /// Its name in the chain.
    pub array: String,
    /// How many numbers each strip has.
    pub count: usize,
}

fn choose(source: &Source, insert: &Insert) -> Result<Definition> {
    let (mut all, file) = (source.definitions(), insert.file.display());
    if let Some(name) = &insert.function {
        let hint = suggest(name, all.iter().map(|it| it.name.as_str()), "it defines");
        return all.into_iter().find(|it| it.name == *name).ok_or(anyhow!("{file} has no function `{name}`; {hint}"));
    }
    Source::keep_likeliest(&mut all);
    let names: Vec<_> = all.iter().map(|it| it.name.as_str()).collect();
    ensure!(!all.is_empty(), "{file} defines no function");
    ensure!(all.len() == 1, "{file} has {}; choose one: insert = {{ file = ..., function = ... }}", names.join(", "));
    Ok(all.remove(0))
}

fn use_of(parameter: &Parameter, all: &[Parameter]) -> Result<Use, &'static str> {
    let dimensions = match (&parameter.shape, parameter.name.as_str()) {
        (Shape::Number, "frames") => return Ok(Use::Frames),
        (Shape::Number, "rate") => return Ok(Use::Rate),
        (Shape::Number, "channels") => return Ok(Use::Channels),
        (Shape::Number, _) => return Ok(Use::Setting(Vec::new())),
        (Shape::Array(dimensions), _) => dimensions,
        (Shape::Rows(_), _) => return Err("must be an array, not a table of pointers"),
    };
    let known: Vec<_> = all.iter().map(|it| (it.name == "channels").then_some(1)).collect();
    let is_frames = |it: &&Dimension| matches!(it, Dimension::Parameter(at) if all[*at].name == "frames");
    let (along, others): (Vec<_>, Vec<_>) = dimensions.iter().partition(is_frames);
    let size = |it: &&Dimension| match it {
        Dimension::Open if parameter.record.is_some() => Some(1),
        _ => it.evaluate(&known).filter(|&size| size > 0),
    };
    let sizes: Vec<_> = others
        .iter()
        .map(size)
        .collect::<Option<_>>()
        .ok_or("needs a declared size: [frames] if it is the signal, with a parameter `int frames`, and otherwise a constant, such as [2]")?;
    match (along.len(), parameter.is_const) {
        (0, true) if parameter.record.is_some() => Err("is a struct, which a console file cannot set"),
        (0, true) => Ok(Use::Setting(sizes)),
        (0, false) => Ok(Use::State(sizes)),
        (1, _) if parameter.element == Scalar::F32 && sizes.iter().all(|&size| size == 1) => {
            Ok(if parameter.is_const { Use::Input } else { Use::Output })
        }
        _ => Err("must be one channel of floats, as in `float x[frames]`"),
    }
}

impl Effect {
    /// Reads an insert's file. The source that comes with it has the calling code at its end.
    pub fn read(number: usize, insert: &Insert, strips: Vec<usize>) -> Result<(Self, Source)> {
        let source = Source::read(&insert.file, &[])?;
        let definition = choose(&source, insert)?;
        let all = source.signature(&definition)?.parameters;
        let place = format!("{}:{}", definition.site.file, definition.site.line);
        let with_use = |it: &Parameter| match use_of(it, &all) {
            Ok(its_use) => Ok((it.clone(), its_use)),
            Err(reason) => bail!("{place}: `{}` {reason}", it.text),
        };
        let parameters: Vec<_> = all.iter().map(with_use).collect::<Result<_>>()?;
        let count = |wanted: Use| parameters.iter().filter(|it| it.1 == wanted).count();
        ensure!(
            count(Use::Input) <= 1 && count(Use::Output) == 1,
            "{place}: `{}` must take `int frames`, and either `float x[frames]` to change, or \
             `const float in[frames], float out[frames]`",
            definition.name
        );
        let effect = Self { number, function: definition.name, parameters, strips };
        let source = source.followed_by(&effect.caller())?;
        Ok((effect, source))
    }

    /// The name in the chain of one of the calling code's arrays.
    pub fn array(&self, name: &str) -> String {
        format!("insert{}_{name}", self.number)
    }

    /// Its part of the chain, given the source that it came with.
    pub fn link<'a>(&self, source: &'a Source) -> Result<Link<'a>> {
        let definition = source.definitions().pop().expect("the calling code is last");
        let name = |parameter: Parameter| match &parameter.name[PREFIX.len()..] {
            shared @ ("frames" | "channels" | "rate" | "signal" | "meter") => shared.to_string(),
            own => self.array(own),
        };
        let names = source.signature(&definition)?.parameters.into_iter().map(name).collect();
        Ok(Link { source, definition, names })
    }

    /// The parameters that the console sets.
    pub fn settings(&self) -> impl Iterator<Item = Setting<'_>> {
        self.parameters.iter().filter_map(|(parameter, its_use)| {
            let Use::Setting(sizes) = its_use else { return None };
            let count = sizes.iter().fold(1_usize, |count, &size| count.saturating_mul(size as usize));
            Some(Setting { parameter, array: self.array(&format!("{}_set", parameter.name)), count })
        })
    }

    /// Says why these numbers cannot be a parameter's value.
    pub fn check(&self, name: &str, numbers: &[f64]) -> Result<(), String> {
        let Some(Setting { parameter, count, .. }) = self.settings().find(|it| it.parameter.name == name) else {
            let hint = suggest(name, self.settings().map(|it| it.parameter.name.as_str()), "it has");
            return Err(format!("`{}` has no parameter `{}` to set; {hint}", self.function, name.escape_debug()));
        };
        if numbers.len() != count {
            let plural = if count == 1 { "" } else { "s" };
            return Err(format!("`{}` takes {count} number{plural}, not {}", parameter.text, numbers.len()));
        }
        numbers.iter().try_for_each(|&it| number_for(parameter, Value::Double(it)).map(drop))
    }
}

impl Setting<'_> {
    /// The bytes of some strips' numbers, which have been checked.
    pub fn bytes(&self, numbers: impl Iterator<Item = f64>) -> Vec<u8> {
        let size = number::size(self.parameter.element);
        let bytes = |it| number_for(self.parameter, Value::Double(it)).unwrap_or_default();
        numbers.flat_map(|it| bytes(it).into_iter().take(size)).collect()
    }
}
