//! Statements that may stand anywhere in a nest.

use loopcast_ir::Scalar::{self, I32, U32};

use super::arrays::{Contents, Style};
use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Generator, Place, Role, Size};
use crate::call::c_type;

impl Generator {
    /// An element that belongs to this iteration alone.
    pub(super) fn own_place(&mut self, ty: Scalar) -> Place {
        let subscripts = self.own_subscripts();
        self.target(ty, &subscripts)
    }

    /// Stores a value where the caller sees it, and offers it to later statements.
    pub(super) fn publish(&mut self, place: &Place) -> String {
        self.places.push(place.clone());
        removable(format!("{} = {};\n", self.own_place(place.ty).text, place.text))
    }

    /// One to three loops around a block, and perhaps one more along a few channels.
    pub(super) fn spread(&mut self) -> String {
        let body = |this: &mut Self, _: &_| match this.random.u32(..100) {
            0..35 if this.rank() < 2 => this.spread(),
            35..45 if this.rank() < 3 => this.spread(),
            _ => this.block(),
        };
        if self.rank() > 0 && self.chance(20) {
            let size = self.small_size();
            return self.over(size, Sweep::Spread, body);
        }
        self.along(Sweep::Spread, body)
    }

    /// A few statements, of which the last stores.
    pub(super) fn block(&mut self) -> String {
        self.statements() + &self.store()
    }

    pub(super) fn statements(&mut self) -> String {
        let count = self.pick(&[0, 1, 1, 2, 3]).min(self.budget + 1);
        (0..count).map(|_| removable(self.statement())).collect()
    }

    fn statement(&mut self) -> String {
        if self.budget == 0 || self.chance(35) {
            return self.choose(&[(5, Self::declaration), (3, Self::update), (2, Self::store)]);
        }
        self.budget -= 1;
        let (loops, in_loop) = (u32::from(self.nest.len() < 4), u32::from(!self.nest.is_empty()));
        self.choose(&[
            (24, Self::branch),
            (4, Self::switch),
            (10 * in_loop, Self::exit),
            (2, Self::through_pointer),
            (22 * loops, Self::reduction),
            (7 * loops, Self::inner_loop),
            (8 * loops * in_loop, Self::data_dependent_loop),
            (7 * loops, Self::scratch),
            (10 * loops * u32::from(self.rank() < 3), Self::spread),
        ])
    }

    pub(super) fn declaration(&mut self) -> String {
        let ty = self.ty();
        let value = self.value(ty, 2);
        let (place, declaration) = self.variable(ty, &value);
        self.places.push(place);
        declaration
    }

    pub(super) fn store(&mut self) -> String {
        let ty = self.ty();
        let place = self.own_place(ty);
        let code = self.assignment(&place, 25);
        if self.chance(30) {
            self.places.push(place);
        }
        code
    }

    /// Changes a variable or element that this iteration owns.
    fn update(&mut self) -> String {
        let (rank, reckless) = (self.rank(), self.hazardous && self.chance(30));
        let is_own = |place: &&Place| place.rank == Some(rank) || (reckless && place.rank.is_some());
        match self.random.choice(self.places.iter().filter(is_own).cloned().collect::<Vec<_>>()) {
            Some(place) => self.assignment(&place, 60),
            None => self.declaration(),
        }
    }

    pub(super) fn assignment(&mut self, place: &Place, percent_compound: u32) -> String {
        let signs =
            if place.ty.is_float() { &["+=", "+=", "-=", "*="][..] } else { &["+=", "-=", "*=", "^=", "|=", "&="] };
        let sign = if self.chance(percent_compound) { self.pick(signs) } else { "=" };
        let depth = self.pick(&[1, 2, 2, 3]);
        removable(format!("{} {sign} {};\n", place.text, self.value(place.ty, depth)))
    }

    fn arm(&mut self) -> String {
        self.scoped(|this| match this.random.u32(..10) {
            0..4 => this.update(),
            4..7 => this.store(),
            _ => this.block(),
        })
    }

    fn branch(&mut self) -> String {
        let first = format!("if {} {{\n{}", self.condition(1), self.arm());
        match self.random.u32(..10) {
            0..5 => format!("{first}}}\n"),
            5..8 => format!("{first}}} else {{\n{}}}\n", self.arm()),
            _ => format!("{first}}} else if {} {{\n{}}} else {{\n{}}}\n", self.condition(0), self.arm(), self.arm()),
        }
    }

    fn switch(&mut self) -> String {
        let ty = self.integer_type();
        let mut labels = ["case 0", "case 1", "case 3: case 4", "case 6", "default"];
        self.random.shuffle(&mut labels);
        let mut code = format!("switch ({} & 7) {{\n", self.value(ty, 1));
        for label in &labels[..self.random.usize(2..4)] {
            code += &removable(format!("{label}: {{\n{}}}\n{}", self.arm(), self.pick(&["break;\n", "break;\n", ""])));
        }
        code + "}\n"
    }

    pub(super) fn exit(&mut self) -> String {
        let in_fold = self.counters.last().is_some_and(|counter| !counter.spreads);
        let jump = match self.random.u32(..100) {
            0..6 => format!("return {}", self.result.map_or(String::new(), |ty| self.value(ty, 1))),
            ticket if ticket < if in_fold { 55 } else { 16 } || !self.may_continue => "break".to_owned(),
            _ => "continue".to_owned(),
        };
        let rarely = if jump == "continue" { String::new() } else { format!(" && {}", self.condition(0)) };
        let last_words = if self.chance(30) { self.arm() } else { String::new() };
        format!("if ({}{rarely}) {{\n{last_words}{jump};\n}}\n", self.condition(0))
    }

    /// A helper that stores through a pointer to a variable or an element.
    fn through_pointer(&mut self) -> String {
        let (ty, name) = (self.ty(), self.global_name("raise"));
        let (place, declaration) =
            if self.chance(50) { (self.own_place(ty), String::new()) } else { self.variable(ty, "1") };
        let c = c_type(place.ty);
        self.preamble +=
            &removable(format!("static void {name}({c} *to, {c} least) {{\nif (*to < least) *to = least;\n}}\n"));
        let call = format!("{declaration}{name}(&{}, {});\n", place.text, self.value(ty, 1));
        self.places.push(place);
        call
    }

    /// A loop that carries variables from one iteration to the next in any way.
    fn inner_loop(&mut self) -> String {
        let before = self.declaration();
        let carried = self.places[self.places.len() - 1].clone();
        let size = self.inner_size();
        let code = self.over(size, Sweep::Fold, |this, _| this.statements() + &this.assignment(&carried, 70));
        before + &code + &self.publish(&carried)
    }

    pub(super) fn inner_size(&mut self) -> Size {
        if self.lengths_in_nest() >= 3 || (!self.nest.is_empty() && self.chance(40)) {
            self.small_size()
        } else {
            self.size()
        }
    }

    /// A loop that neighbouring iterations leave at different times.
    fn data_dependent_loop(&mut self) -> String {
        let before = self.declaration();
        let carried = self.places[self.places.len() - 1].clone();
        let (rounds, limit) = (self.name("rounds"), self.parameter("limit", I32, Role::Bounded, -1, 14));
        let header = match (self.random.u32(..4), self.counters.last().cloned()) {
            (0, Some(counter)) => {
                format!("for (; {rounds} < {}; {rounds}++)", self.special(I32, Contents::Counts, counter.plain()))
            }
            (1, _) => format!("for (uint16_t rest = {}; rest; rest &= rest - 1, {rounds}++)", self.value(U32, 1)),
            (2, _) => format!("while ({rounds}++ < {limit} && {} < {})", carried.text, self.value(carried.ty, 0)),
            _ => format!("for (; {rounds} < {limit}; {rounds}++)"),
        };
        let count = Place { text: rounds.clone(), ty: I32, rank: None };
        let size = self.constant_size(8);
        let code = self.repeat(header, size, |this| {
            this.places.push(count.clone());
            let exit = if this.chance(60) { format!("if {} break;\n", this.condition(1)) } else { String::new() };
            let mut parts = [this.assignment(&carried, 70), removable(exit), this.scoped(Self::statements)];
            this.random.shuffle(&mut parts);
            parts.concat()
        });
        format!("{before}int {rounds} = 0;\n{code}{}{}", self.publish(&carried), self.publish(&count))
    }

    /// An array that each iteration fills and then reads: its own, or one that the caller lends to all.
    fn scratch(&mut self) -> String {
        let (ty, size, is_lent) = (self.ty(), self.inner_size(), self.chance(25));
        self.limit(size, 1, 3000);
        let array =
            self.add_array(ty, &[Extent::of(size)], if is_lent { Style::Declared } else { Style::Own }, Contents::Data);
        self.note_use(array, true);
        let declaration = if is_lent { String::new() } else { self.arrays[array].declaration(&self.numbers) + ";\n" };
        let fill = self.over(size, Sweep::Whole, |this, k| {
            format!("{} = {};\n", this.element(array, &[k.plain()]).text, this.value(ty, 2))
        });
        let (sum, start) = self.variable(ty, "0");
        let subscript =
            Subscript::within(size, format!("(unsigned){} % {}", self.value(I32, 0), self.numbers[size].name));
        let change = if self.chance(30) {
            removable(format!("{} += 1;\n", self.element(array, &[subscript]).text))
        } else {
            String::new()
        };
        let read = self.over(size, Sweep::Fold, |this, k| {
            let subscript =
                if k.above < 0 { Subscript::within(size, "0") } else { this.pick(&[k.plain(), this.reversed(k)]) };
            format!("{} += {} * {};\n", sum.text, this.element(array, &[subscript]).text, this.value(ty, 0))
        });
        format!("{declaration}{fill}{change}{start}{read}{}", self.publish(&sum))
    }
}
