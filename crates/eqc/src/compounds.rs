//! The compounds of one layout, with their pipes and tasks worked out.

use std::ops::Range;

use crate::Error;
use crate::names::{quote, suggest};
use crate::resources::{Resources, Target};
use crate::tokens::Place;
use crate::tree::Field;

const DEFAULT_DAMPING: f64 = 0.5;
const TASKS: [&str; 5] = ["COMPUTE", "DRAW", "CLEAR", "ASSEMBLE", "READBACK"];

pub struct Compound<'a> {
    pub place: Place,
    pub name: Option<&'a str>,
    /// As written, so relative to its parent's.
    pub range: Option<Range<f64>>,
    pub work: Option<Work<'a>>,
    pub children: Vec<Compound<'a>>,
    /// Of its equalizer, if that balances.
    damping: Option<f64>,
}

/// What a compound does itself, if it has `COMPUTE` or `DRAW`.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub target: Target<'a>,
    pub has_compute: bool,
    pub draws: bool,
    pub computes_first: bool,
}

/// Which layout a compound belongs to. One that names none has the greatest of its children's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    None,
    Other,
    Chosen,
}

/// What a compound says or inherits. The nearest target counts, but the outermost tie: further down, a destination of
/// another layout only lends its channel.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    target: Option<Target<'a>>,
    tie: Option<Tie>,
}

/// The config as one compound, with the roots of `layout` for children. Other layouts are checked and dropped.
pub fn read<'a>(config: &Field<'a>, resources: &Resources<'a>, layout: Option<usize>) -> Result<Compound<'a>, Error> {
    let (children, _) = Reader { resources, layout }.children(config, Context::default())?;
    Ok(Compound { place: config.place, name: None, range: None, work: None, children, damping: None })
}

impl<'a> Compound<'a> {
    /// It and all below it, in the file's order.
    pub fn all(&self) -> impl Iterator<Item = &Compound<'a>> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|compound| waiting.extend(compound.children.iter().rev())))
    }

    /// A job is balanced as a whole, so the first equalizer speaks for all.
    pub fn damping(&self, notes: &mut Vec<String>) -> Option<f64> {
        let mut dampings = self.all().filter_map(|compound| Some((compound.damping?, compound.place.line)));
        let (first, _) = dampings.next()?;
        if let Some((other, line)) = dampings.find(|&(other, _)| other != first) {
            notes.push(format!(
                "the first damping, {first}, is used, and not the {other} of the compound on line {line}"
            ));
        }
        Some(first)
    }
}

struct Reader<'r, 'a> {
    resources: &'r Resources<'a>,
    layout: Option<usize>,
}

impl<'a> Reader<'_, 'a> {
    fn children(&self, block: &Field<'a>, context: Context<'a>) -> Result<(Vec<Compound<'a>>, Tie), Error> {
        let (mut children, mut greatest) = (Vec::new(), Tie::None);
        for child in block.all("compound") {
            let (child, tie) = self.compound(child, context)?;
            greatest = greatest.max(tie);
            if tie != Tie::Other {
                children.push(child);
            }
        }
        Ok((children, greatest))
    }

    fn compound(&self, block: &Field<'a>, above: Context<'a>) -> Result<(Compound<'a>, Tie), Error> {
        let own = self.context(block)?;
        let (target, tie) = (own.target.or(above.target), above.tie.or(own.tie));
        let (range, work, damping) = (range(block)?, self.work(block, target)?, damping(block)?);
        let (children, tie_below) = self.children(block, Context { target, tie })?;
        let compound = Compound { place: block.place, name: block.text("name"), range, work, children, damping };
        Ok((compound, tie.unwrap_or(tie_below)))
    }

    /// The pipe and the layout that a compound names itself.
    fn context(&self, block: &Field<'a>) -> Result<Context<'a>, Error> {
        let (mut channel, mut tie) = (None, None);
        for field in block.all("channel") {
            if let Some(name) = field.values.first() {
                channel = Some(*self.resources.channels.get(name)?);
            } else {
                let (destination, layout) = self.resources.destination(field)?;
                channel = Some(destination);
                tie = Some(if Some(layout) == self.layout { Tie::Chosen } else { Tie::Other });
            }
        }
        let Some(name) = block.value("pipe") else { return Ok(Context { target: channel, tie }) };
        let pipe = *self.resources.pipes.get(name)?;
        if let Some(channel) = channel.filter(|channel| (channel.node, channel.pipe) != (pipe.node, pipe.pipe)) {
            let (channel, pipe) = (quote(channel.name), quote(pipe.name));
            return Err(name.place.error(format!("this compound's channel {channel} is not on the pipe {pipe}")));
        }
        Ok(Context { target: Some(pipe), tie })
    }

    fn work(&self, block: &Field, target: Option<Target<'a>>) -> Result<Option<Work<'a>>, Error> {
        let tasks = match block.last("task") {
            Some(field) => tasks(field)?,
            None if block.last("compound").is_some() => Vec::new(),
            None if target.is_some_and(|target| !target.is_channel) => vec!["COMPUTE"],
            None => vec!["DRAW"],
        };
        let [compute, draw] = ["COMPUTE", "DRAW"].map(|wanted| tasks.iter().position(|&task| task == wanted));
        if compute.or(draw).is_none() {
            return Ok(None);
        }
        let target =
            target.ok_or_else(|| block.place.error("this compound needs a `pipe` or a `channel` to run on"))?;
        Ok(Some(Work {
            target,
            has_compute: compute.is_some(),
            draws: draw.is_some() && self.resources.nodes[target.node].pipes[target.pipe].has_window,
            computes_first: compute.zip(draw).is_none_or(|(compute, draw)| compute < draw),
        }))
    }
}

fn tasks<'a>(field: &Field<'a>) -> Result<Vec<&'a str>, Error> {
    if let Some(task) = field.values.iter().find(|task| !TASKS.contains(&task.text)) {
        return Err(task.place.error(format!(
            "unknown task {}; {}",
            task.show(),
            suggest(task.text, TASKS.into_iter())
        )));
    }
    Ok(field.values.iter().map(|task| task.text).collect())
}

fn range(block: &Field) -> Result<Option<Range<f64>>, Error> {
    let Some(field) = block.last("range") else { return Ok(None) };
    let problem = match field.values.iter().map(|value| value.number()).collect::<Vec<_>>()[..] {
        [Some(start), Some(end)] if start > end => format!("the range [ {start} {end} ] ends before it starts"),
        [Some(start), Some(end)] if start < 0.0 || end > 1.0 => {
            format!("the range [ {start} {end} ] is outside 0 to 1; its ends are fractions of its parent's range")
        }
        [Some(start), Some(end)] => return Ok(Some(start..end)),
        _ => "`range` takes two numbers, such as [ 0 .5 ]".into(),
    };
    Err(field.place.error(problem))
}

fn damping(block: &Field) -> Result<Option<f64>, Error> {
    let mut first = None;
    for equalizer in block.fields.iter().filter(|field| matches!(field.word, "load_equalizer" | "tree_equalizer")) {
        let damping = equalizer.value("damping").and_then(|value| value.number()).unwrap_or(DEFAULT_DAMPING);
        if damping < 0.0 {
            return Err(equalizer.place.error(format!("the damping {damping} is below 0")));
        }
        first = first.or((damping < 1.0).then_some(damping));
    }
    Ok(first)
}
