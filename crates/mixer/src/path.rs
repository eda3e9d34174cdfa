//! The signal path and the inserts, as one function.

use anyhow::{Result, anyhow, ensure};
use loopcast_compiler::{
    Compiled, Error, Link, MathMode, Scalar, Shape, Signature, Source, chain_signature, compile_chain,
};

use crate::console::{Console, Insert, Placed};
use crate::insert::Effect;
use crate::layout::Layout;
use crate::{BANDS, OUTPUTS, SIGNAL_PATH, meters};

/// The function that the stream calls for each block.
pub struct Path {
    source: Source,
    pub effects: Vec<Effect>,
    /// That of each effect.
    effect_sources: Vec<Source>,
}

impl Path {
    /// Reads the C files. `note` gets the C compiler's warnings.
    pub fn read(console: &Console, layout: &Layout, note: &mut dyn FnMut(String)) -> Result<(Self, Signature)> {
        let in_path = |error: anyhow::Error| match &console.path {
            Some(path) => console.fault(&path.place, error),
            None => error,
        };
        let source = match &console.path {
            Some(path) => Source::read(&path.value, &[format!("-DINPUTS={}", layout.inputs).into()]),
            None => Source::from_text(&format!("#define INPUTS {}\n#line 1 \"mixer.c\"\n{SIGNAL_PATH}", layout.inputs)),
        };
        let source = source.map_err(|error| in_path(error.into()))?;
        let mut path = Self { source, effects: Vec::new(), effect_sources: Vec::new() };
        for ((insert, strips), number) in grouped(console, layout).into_iter().zip(1..) {
            let read = Effect::read(number, &insert.value, strips);
            let (effect, source) = read.map_err(|error| console.fault(&insert.place, error))?;
            path.effects.push(effect);
            path.effect_sources.push(source);
        }
        let warnings = path.effect_sources.iter().chain([&path.source]).map(|it| it.warnings.trim_end());
        warnings.filter(|text| !text.is_empty()).for_each(|text| note(text.into()));
        let signature = path.links().and_then(|links| Ok(chain_signature("mix", &links)?)).map_err(in_path)?;
        check(&signature, layout).map_err(in_path)?;
        Ok((path, signature))
    }

    pub fn compile(&self, math: MathMode) -> Result<Compiled> {
        compile_chain(&self.links()?, math).map_err(|error| match error {
            Error::Unchainable { .. } => anyhow!(
                "{error}\nhelp: keep state in a parameter such as `float z[2]`, of which each channel gets its own, \
                 and call no library but <math.h>"
            ),
            _ => error.into(),
        })
    }

    fn links(&self) -> Result<Vec<Link<'_>>> {
        let inserts = self.effects.iter().zip(&self.effect_sources).map(|(effect, source)| effect.link(source));
        [link(&self.source, "strips")].into_iter().chain(inserts).chain([link(&self.source, "buses")]).collect()
    }
}

fn link<'a>(source: &'a Source, name: &str) -> Result<Link<'a>> {
    let definition = source.definitions().into_iter().find(|it| it.name == name);
    let definition = definition.ok_or(anyhow!("the signal path has no function `{name}`; see `mix --print-path`"))?;
    let names = source.signature(&definition)?.parameters.into_iter().map(|it| it.name).collect();
    Ok(Link { source, definition, names })
}

/// Each insert once, with the strips that have it.
fn grouped<'a>(console: &'a Console, layout: &Layout) -> Vec<(&'a Placed<Insert>, Vec<usize>)> {
    let mut groups: Vec<(&Placed<Insert>, Vec<usize>)> = Vec::new();
    for (at, strip) in layout.strips.iter().enumerate() {
        let Some(insert) = &console.channels[&strip.channel].insert else { continue };
        match groups.iter_mut().find(|group| group.0.value == insert.value) {
            Some(group) => group.1.push(at),
            None => groups.push((insert, vec![at])),
        }
    }
    groups
}

/// Makes sure that a user's copy still takes what the mixer gives.
fn check(signature: &Signature, layout: &Layout) -> Result<()> {
    const FRAMES: usize = 3;
    let (strips, inputs) = (layout.strips.len(), layout.inputs);
    let value = |name: &str| [("frames", FRAMES), ("channels", strips)].into_iter().find(|it| it.0 == name);
    let values: Vec<_> = signature.parameters.iter().map(|it| Some(value(&it.name)?.1 as i64)).collect();
    let wanted: [(&str, &[usize]); 11] = [
        ("frames", &[]),
        ("channels", &[]),
        ("rate", &[]),
        ("in", &[FRAMES, inputs, strips]),
        ("trim", &[inputs, strips]),
        ("filter", &[BANDS + 1, 5, strips]),
        ("compressor", &[5, strips]),
        ("meter", &[meters::READINGS, strips]),
        ("send", &[OUTPUTS, strips]),
        ("out", &[FRAMES, OUTPUTS]),
        ("out_meter", &[meters::READINGS, OUTPUTS]),
    ];
    for (name, sizes) in wanted {
        let fits = signature.parameters.iter().filter(|it| it.name == name).any(|it| match &it.shape {
            Shape::Array(dimensions) if it.element == Scalar::F32 => {
                dimensions.iter().map(|it| it.evaluate(&values)).eq(sizes.iter().map(|&size| Some(size as i64)))
            }
            shape => *shape == Shape::Number && sizes.is_empty(),
        });
        ensure!(fits, "the signal path must keep the parameter `{name}` as `loopcast mix --print-path` declares it");
    }
    Ok(())
}
