//! Arrays: how they are declared, and finding one that fits some subscripts.

use loopcast_ir::Scalar;

use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Generator, INTEGERS, Number, Place, Role};
use crate::call::{Layout, c_type};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Style {
    /// `float a[n][m]`
    Declared,
    /// `float (*a)[m]`
    RowPointer,
    /// `float *a`, subscripted by hand.
    Flat,
    /// `float **a`
    Rows,
    /// `struct s a[n][m]`. With `inner`, the last dimension is instead that of the first field.
    Records { name: String, fields: Vec<Scalar>, inner: Option<usize> },
    /// Not a parameter.
    Own,
}

/// What the caller puts in an array. Only data is written or overlapped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Contents {
    Data,
    /// Valid subscripts.
    Subscripts(Extent),
    /// Valid subscripts, and some far outside.
    WildSubscripts(Extent),
    /// Rising, from 0 to at most the extent.
    Starts(Extent),
    /// Small trip counts.
    Counts,
    /// Neither 0 nor -1.
    Divisors,
}

#[derive(Clone, Debug)]
pub(super) struct Array {
    pub name: String,
    pub element: Scalar,
    pub extents: Vec<Extent>,
    pub style: Style,
    pub contents: Contents,
    pub restrict: bool,
    pub ever_written: bool,
    /// By the present nest.
    pub being_read: bool,
    pub being_written: bool,
    /// Whether statements may no longer pick it.
    pub hidden: bool,
}

impl Array {
    pub fn is_parameter(&self) -> bool {
        self.style != Style::Own
    }

    /// The extents that count whole elements or records.
    pub fn outer_extents(&self) -> &[Extent] {
        let has_inner = matches!(self.style, Style::Records { inner: Some(_), .. });
        &self.extents[..self.extents.len() - usize::from(has_inner)]
    }

    pub fn layout(&self) -> Layout {
        match &self.style {
            Style::Records { fields, inner, .. } => {
                Layout::of(std::iter::repeat_n(fields[0], inner.unwrap_or(1)).chain(fields[1..].iter().copied()))
            }
            _ => Layout::of([self.element]),
        }
    }

    pub fn declaration(&self, numbers: &[Number]) -> String {
        let brackets =
            |extents: &[Extent]| extents.iter().map(|it| format!("[{}]", it.text(numbers))).collect::<String>();
        let (name, constant) = (&self.name, if self.ever_written { "" } else { "const " });
        let element = format!("{constant}{}", c_type(self.element));
        match &self.style {
            Style::Declared | Style::Own => format!("{element} {name}{}", brackets(&self.extents)),
            Style::RowPointer => format!("{element} (*{name}){}", brackets(&self.extents[1..])),
            Style::Flat => format!("{element} *{}{name}", if self.restrict { "restrict " } else { "" }),
            Style::Rows => format!("{element} **{name}"),
            Style::Records { name: tag, .. } => {
                format!("{constant}struct {tag} {name}{}", brackets(self.outer_extents()))
            }
        }
    }
}

impl Generator {
    /// Adds an array, which for now is offered to no other statement.
    pub(super) fn add_array(&mut self, element: Scalar, extents: &[Extent], style: Style, contents: Contents) -> usize {
        if !matches!(style, Style::Flat | Style::Rows) {
            for (position, extent) in extents.iter().enumerate() {
                // Only a parameter's first dimension may be empty.
                let may_be_empty = extent.pad > 0 || (position == 0 && style != Style::Own);
                for size in [extent.size].into_iter().chain(extent.other) {
                    self.limit(size, i64::from(!may_be_empty), i64::MAX);
                }
            }
        }
        let (name, restrict) = (self.name("a"), style == Style::Flat && self.chance(10));
        self.arrays.push(Array {
            name,
            element,
            extents: extents.to_vec(),
            style,
            contents,
            restrict,
            ever_written: false,
            being_read: false,
            being_written: false,
            hidden: true,
        });
        self.arrays.len() - 1
    }

    /// A new parameter in any style.
    pub(super) fn new_array(&mut self, element: Scalar, extents: &[Extent]) -> usize {
        let style = match self.random.u32(..100) {
            0..8 => self.record_style(element, extents),
            8..18 if extents.len() == 2 => Style::Rows,
            18..25 if extents.len() > 1 => Style::RowPointer,
            25..58 => Style::Flat,
            _ => Style::Declared,
        };
        let array = self.add_array(element, extents, style, Contents::Data);
        self.arrays[array].hidden = false;
        array
    }

    pub(super) fn record_style(&mut self, element: Scalar, extents: &[Extent]) -> Style {
        let kin = if element.is_float() { &[Scalar::F32, Scalar::F64][..] } else { &INTEGERS };
        let mixed = self.chance(40);
        let mut fields = vec![element];
        fields.extend((0..self.random.usize(1..4)).map(|_| if mixed { self.pick(kin) } else { element }));
        let last = extents.last().filter(|_| extents.len() > 1);
        let inner = last.and_then(|extent| extent.constant(&self.numbers)).map(|length| length as usize);
        let name = self.global_name("record");
        let members = fields.iter().enumerate().map(|(at, &ty)| {
            let length = inner.filter(|_| at == 0).map_or(String::new(), |length| format!("[{length}]"));
            format!("{} m{at}{length}; ", c_type(ty))
        });
        self.preamble += &removable(format!("struct {name} {{ {}}};\n", members.collect::<String>()));
        Style::Records { name, fields, inner }
    }

    /// A `static const` array of a constant length.
    fn table(&mut self, element: Scalar, extent: Extent, length: i64) -> usize {
        let array = self.add_array(element, &[extent], Style::Own, Contents::Data);
        self.arrays[array].name = self.global_name("table");
        let is_weights = self.chance(60);
        let values: Vec<_> = (0..length)
            .map(|_| if is_weights { self.random.u32(..7).to_string() } else { self.literal(element) })
            .collect();
        let declaration = self.arrays[array].declaration(&self.numbers);
        self.preamble += &removable(format!("static {declaration} = {{{}}};\n", values.join(", ")));
        array
    }

    /// An array that has room for the subscripts, and that the nest can use in this way and stay parallel.
    pub(super) fn array_for(&mut self, element: Scalar, subscripts: &[Subscript], written: bool) -> usize {
        let extents: Vec<Extent> = subscripts.iter().map(|subscript| subscript.extent).collect();
        let reckless = self.hazardous && self.chance(50);
        let fits = |array: &Array| {
            let is_free = !(array.being_written || (written && array.being_read));
            let has_room =
                array.extents.len() == extents.len() && array.extents.iter().zip(&extents).all(|(a, b)| a.holds(b));
            !array.hidden && array.element == element && has_room && (is_free || reckless)
        };
        let known: Vec<usize> = (0..self.arrays.len()).filter(|&at| fits(&self.arrays[at])).collect();
        let length = extents[0].constant(&self.numbers).filter(|&length| extents.len() == 1 && length <= 32);
        let array = match length {
            _ if !known.is_empty() && (reckless || self.chance(if written { 40 } else { 75 })) => self.pick(&known),
            Some(length) if !written && self.chance(60) => self.table(element, extents[0], length),
            _ => {
                let pad = self.pick(&[0, 0, 0, 0, 1, 2]);
                self.new_array(element, &extents.iter().map(|extent| extent.padded(pad)).collect::<Vec<_>>())
            }
        };
        self.note_use(array, written);
        array
    }

    pub(super) fn note_use(&mut self, array: usize, written: bool) {
        let array = &mut self.arrays[array];
        array.being_read |= !written;
        array.being_written |= written;
        array.ever_written |= written;
    }

    /// One element. In an array of records it is any field, so its type may differ, but not between float and integer.
    pub(super) fn element(&mut self, array: usize, subscripts: &[Subscript]) -> Place {
        let Array { name, element, extents, style, .. } = self.arrays[array].clone();
        let mut texts: Vec<String> = subscripts.iter().map(|subscript| subscript.text.clone()).collect();
        if self.demands.faults && style != Style::Own && self.chance(12) {
            let at = self.random.usize(..texts.len());
            texts[at] = format!("({}) + {}", texts[at], self.parameter("slip", Scalar::I32, Role::Slip, 0, 0));
        }
        let brackets = |texts: &[String]| texts.iter().map(|text| format!("[{text}]")).collect::<String>();
        let (text, ty) = match style {
            Style::Flat => {
                let offset = self.flat_offset(&extents, &texts);
                (
                    if self.chance(8) { format!("(*({name} + ({offset})))") } else { format!("{name}[{offset}]") },
                    element,
                )
            }
            Style::Records { inner: Some(_), .. } => {
                let (outer, inner) = texts.split_at(texts.len() - 1);
                (format!("{name}{}.m0{}", brackets(outer), brackets(inner)), element)
            }
            Style::Records { fields, .. } => {
                let field = self.random.usize(..fields.len());
                (format!("{name}{}.m{field}", brackets(&texts)), fields[field])
            }
            _ => (format!("{name}{}", brackets(&texts)), element),
        };
        Place { text, ty, rank: Some(self.rank()) }
    }

    pub(super) fn flat_offset(&mut self, extents: &[Extent], subscripts: &[String]) -> String {
        let tight = |text: &str| if text.contains(' ') { format!("({text})") } else { text.to_owned() };
        let mut offset = subscripts[0].clone();
        for (extent, subscript) in extents.iter().zip(subscripts).skip(1) {
            let (row, pitch, column) = (tight(&offset), tight(&extent.text(&self.numbers)), tight(subscript));
            offset = match self.random.u32(..10) {
                0 => format!("{column} + {pitch} * {row}"),
                1 => format!("(size_t){row} * {pitch} + {column}"),
                _ => format!("{row} * {pitch} + {column}"),
            };
        }
        offset
    }

    /// An element to read.
    pub(super) fn source(&mut self, element: Scalar, subscripts: &[Subscript]) -> String {
        let array = self.array_for(element, subscripts, false);
        self.element(array, subscripts).text
    }

    /// An element to write.
    pub(super) fn target(&mut self, element: Scalar, subscripts: &[Subscript]) -> Place {
        let array = self.array_for(element, subscripts, true);
        self.element(array, subscripts)
    }

    /// An element of a new array of special integers.
    pub(super) fn special(&mut self, element: Scalar, contents: Contents, subscript: Subscript) -> String {
        if let Contents::Subscripts(extent) = contents {
            self.limit(extent.size, 1, i64::MAX);
        }
        let style = self.pick(&[Style::Flat, Style::Declared]);
        let array = self.add_array(element, &[subscript.extent], style, contents);
        format!("{}[{}]", self.arrays[array].name, subscript.text)
    }
}
