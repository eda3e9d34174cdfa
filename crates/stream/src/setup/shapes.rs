//! Sizes, and the layout of each signal.

use loopcast_compiler::{Dimension, Shape, Sizes};
use loopcast_formats::Value;
use loopcast_formats::number::{element_of, size};
use loopcast_formats::text::plural;

use super::{Extent, Setup};
use crate::error::refuse;
use crate::{Error, Layout, Result};

/// A signal's place in its array.
pub(super) struct Form {
    pub layout: Layout,
    /// The dimensions of one frame.
    pub frame: Vec<usize>,
    /// Whether `frames` comes after all of those.
    pub is_planar: bool,
}

impl Setup {
    fn dimensions(&self, position: usize) -> &[Dimension] {
        if let Shape::Array(dimensions) = &self.parameter(position).shape { dimensions } else { &[] }
    }

    /// Whether the declaration leaves an array's length open.
    pub fn is_bare(&self, position: usize) -> bool {
        self.dimensions(position).first() == Some(&Dimension::Open)
    }

    /// The dimension that blocks run along if an array is a signal: the one with `frames` in it, or a bare pointer's.
    pub fn frames_axis(&self, position: usize) -> Option<usize> {
        let (frames, dimensions) = (self.frames_position()?, self.dimensions(position));
        let named = dimensions.iter().position(|dimension| dimension.parameters().contains(&frames));
        named.or(self.is_bare(position).then_some(0))
    }

    /// Whether the function takes `frames`, so that its blocks are pieces of sound.
    pub fn has_frames(&self) -> bool {
        self.frames_position().is_some()
    }

    /// Whether a number gives the size of some array.
    pub(super) fn is_size(&self, number: usize) -> bool {
        (0..self.entries.len()).any(|position| {
            let is_counted = self.entries[position].is_signal() && self.dimensions(position) == [Dimension::Open];
            self.dimensions(position).iter().any(|dimension| dimension.parameters().contains(&number))
                || is_counted && self.channels_position() == Some(number)
        })
    }

    fn channels_position(&self) -> Option<usize> {
        self.number_named("channels").filter(|&position| self.parameter(position).element.is_int())
    }

    fn numbers_in_element(&self, position: usize) -> usize {
        element_of(self.parameter(position)).leaves().len()
    }

    /// The channels that a signal's source or sink has, and which that is.
    fn given_channels(&self, position: usize) -> Option<(usize, &str)> {
        self.entries[position].extents.iter().find_map(|(extent, origin)| match extent {
            Extent::Channels(channels) => Some((*channels, origin.as_str())),
            _ => None,
        })
    }

    /// The channels of the first source that has said how many it has, or else one.
    pub(crate) fn source_channels(&self) -> usize {
        let mut inputs = (0..self.entries.len()).filter(|&position| self.entries[position].is_input);
        inputs.find_map(|position| self.given_channels(position)).map_or(1, |(channels, _)| channels)
    }

    /// The integer parameters, as far as they follow from what is known. `frames` may still be unknown.
    pub fn sizes(&self) -> Result<Sizes<'_>> {
        let mut sizes = Sizes::new(&self.signature);
        for (position, entry) in self.entries.iter().enumerate() {
            if let Some(Value::Int(value)) =
                entry.number.map(|bytes| Value::load(self.parameter(position).element, &bytes))
            {
                sizes.set(position, value.try_into().unwrap_or(i64::MAX));
            }
        }
        let whole_rate = self.number_named("rate").filter(|&position| self.parameter(position).element.is_int());
        for (position, known) in [(self.frames_position(), &self.frames), (whole_rate, &self.rate)] {
            position
                .zip(known.as_ref())
                .into_iter()
                .for_each(|(position, (value, _))| sizes.set(position, *value as i64));
        }
        for (position, entry) in self.entries.iter().enumerate() {
            for (extent, origin) in &entry.extents {
                self.observe(&mut sizes, position, extent, origin)?;
            }
        }
        sizes.solve()?;
        // Bare pointers say nothing of `channels`, so the name has to.
        let mut bare = (0..self.entries.len()).filter(|&position| self.dimensions(position) == [Dimension::Open]);
        let given =
            bare.find_map(|position| Some(self.given_channels(position)?.0 / self.numbers_in_element(position)));
        if let Some((position, channels)) = self.channels_position().filter(|&it| sizes.get(it).is_none()).zip(given) {
            sizes.set(position, channels as i64);
            sizes.solve()?;
        }
        Ok(sizes)
    }

    fn observe(&self, sizes: &mut Sizes, position: usize, extent: &Extent, origin: &str) -> Result<()> {
        let parameter = self.parameter(position);
        let source = origin.strip_prefix(&format!("{}=", parameter.name)).unwrap_or(origin);
        match *extent {
            Extent::Declared => {}
            Extent::Shape(ref shape) => sizes.observe(position, shape, source)?,
            Extent::Count(count) => {
                sizes.observe_count(
                    position,
                    None,
                    count,
                    &format!("{source}, which has {}", plural(count, "element")),
                );
            }
            Extent::Channels(channels) => {
                let (numbers, has) = (self.numbers_in_element(position), plural(channels, "channel"));
                if channels == 0 || !channels.is_multiple_of(numbers) {
                    refuse!(
                        "{origin} has {has}, and each element of `{}` has {}",
                        parameter.text,
                        plural(numbers, "number")
                    );
                }
                sizes.observe_count(
                    position,
                    self.frames_position(),
                    channels / numbers,
                    &format!("{source}, which has {has}"),
                );
            }
        }
        Ok(())
    }

    /// As [`Self::sizes`], with the usual `frames` and `rate` where nothing gives them.
    pub fn final_sizes(&self) -> Result<Sizes<'_>> {
        let mut sizes = self.sizes()?;
        let whole_rate = self.number_named("rate").filter(|&position| self.parameter(position).element.is_int());
        for (position, usual) in
            [(self.frames_position(), self.default_frames), (whole_rate, loopcast_formats::wav::USUAL_RATE)]
        {
            if let Some(position) = position.filter(|&position| sizes.get(position).is_none()) {
                sizes.set(position, usual as i64);
            }
        }
        sizes.solve()?;
        Ok(sizes)
    }

    /// The numbers in a frame of an array, if its declaration gives them by now.
    pub fn channels(&self, position: usize) -> Result<Option<usize>> {
        let (mut sizes, numbers) = (self.sizes()?, self.numbers_in_element(position));
        self.frames_position().into_iter().for_each(|frames| sizes.set(frames, 1));
        let Some(declared) = sizes.declared(position) else {
            let named = self.channels_position().and_then(|channels| usize::try_from(sizes.get(channels)?).ok());
            return Ok(named.map(|channels| channels * numbers).or((numbers > 1).then_some(numbers)));
        };
        let mut known = declared.into_iter().skip(self.is_bare(position).into());
        Ok(known.try_fold(numbers, |product, size| product.checked_mul(size?.try_into().ok()?)))
    }

    /// The shape of an array. `open` is the elements of a bare pointer's.
    pub(super) fn shape(&self, position: usize, sizes: &Sizes, open: Option<usize>) -> Result<Vec<usize>> {
        let (name, text) = (&self.parameter(position).name, &self.parameter(position).text);
        let declared = sizes.declared(position).unwrap_or(vec![None]);
        let inner: Option<i64> = declared[1..].iter().try_fold(1, |product: i64, size| product.checked_mul((*size)?));
        let first = declared[0].or(open.zip(inner).filter(|_| self.is_bare(position)).and_then(|(count, inner)| {
            (count as i64).checked_div(inner).filter(|first| first * inner == count as i64)
        }));
        let size = |size: Option<i64>| match size.map(usize::try_from) {
            Some(Ok(size)) => Ok(size),
            Some(Err(_)) => refuse!("`{text}` would have a negative size"),
            None => refuse!("the size of `{text}` is not known; give `{name}` a value, or declare its dimensions"),
        };
        [first].into_iter().chain(declared[1..].iter().copied()).map(size).collect()
    }

    /// The elements that a source, a sink or a value gives an array for a block.
    pub(super) fn given_count(&self, position: usize) -> Option<usize> {
        self.entries[position].extents.iter().find_map(|(extent, _)| match extent {
            Extent::Shape(shape) => Some(shape.iter().product()),
            Extent::Count(count) => Some(*count),
            _ => None,
        })
    }

    /// The elements in a block of a signal that is a bare pointer. With nothing else to go by, it is like the first source.
    fn bare_count(&self, position: usize, frames: Option<usize>) -> Result<Option<usize>> {
        let inputs = || (0..self.entries.len()).filter(|&other| self.entries[other].is_input);
        let Some(frames) = frames.filter(|_| self.given_count(position).is_none()) else {
            return Ok(self.given_count(position).or_else(|| inputs().find_map(|other| self.given_count(other))));
        };
        let channels = match (self.channels(position)?, self.given_channels(position)) {
            (Some(declared), Some((given, origin))) if declared != given => {
                let (text, has) = (&self.parameter(position).text, plural(given, "channel"));
                return Err(Error::Signal(format!("{origin} has {has}, and a frame of `{text}` has {declared}")));
            }
            (Some(channels), _) | (_, Some((channels, _))) => channels,
            _ => self.source_channels(),
        };
        Ok(frames.checked_mul(channels / self.numbers_in_element(position)))
    }

    pub(super) fn form(&self, position: usize, sizes: &Sizes, frames: Option<usize>) -> Result<Form> {
        let (text, element) = (&self.parameter(position).text, element_of(self.parameter(position)));
        let leaves = element.leaves();
        let scalar = leaves[0].scalar;
        if leaves.iter().any(|leaf| leaf.scalar != scalar) || leaves.len() * size(scalar) != element.bytes() {
            refuse!("`{text}` cannot be a signal, since its struct's numbers are not all of one type");
        }
        let open = if self.is_bare(position) { self.bare_count(position, frames)? } else { None };
        let mut frame = self.shape(position, sizes, open)?;
        frame.extend(Some(leaves.len()).filter(|&count| count > 1));
        match frame.iter().try_fold(size(scalar), |bytes, &size| bytes.checked_mul(size)) {
            Some(0) => refuse!("`{text}` would be empty, and a signal needs at least one number"),
            None => refuse!("`{text}` would be larger than any memory"),
            Some(_) => {}
        }
        let Some((axis, frames)) = self.frames_axis(position).zip(frames) else {
            let channels = frame.iter().product();
            return Ok(Form {
                layout: Layout { scalar, channels, together: channels, is_whole: true },
                frame,
                is_planar: false,
            });
        };
        // In `[2 * frames]` the two channels are interleaved.
        let each = frame[axis] / frames;
        let mut values: Vec<_> = (0..self.entries.len()).map(|number| sizes.get(number)).collect();
        self.frames_position().into_iter().for_each(|number| values[number] = Some(1));
        let for_one = |(index, dimension): (usize, &Dimension)| {
            let expected = if index == axis { each } else { frame[index] };
            *dimension == Dimension::Open || dimension.evaluate(&values) == Some(expected as i64)
        };
        if each * frames != frame[axis] || !self.dimensions(position).iter().enumerate().all(for_one) {
            refuse!(
                "`{text}` cannot be a signal, since its size is no multiple of `frames`; keep history in an array of state"
            );
        }
        frame[axis] = each;
        let (channels, together) = (frame.iter().product(), frame[axis..].iter().product());
        if each == 1 {
            frame.remove(axis);
        }
        let is_planar = axis > 0 && axis == frame.len();
        Ok(Form { layout: Layout { scalar, channels, together, is_whole: false }, frame, is_planar })
    }
}
