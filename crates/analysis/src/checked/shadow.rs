//! Memory in which an inspector keeps notes on each element that a loop may write.

use loopcast_ir::{Access, Expr, For, Op, Scalar, Stage, Stmt, Var};

use super::facts::{Facts, view_of};
use super::flow::{Vars, slice};
use super::script::{Script, at, int, set};
use crate::footprint::{Extent, Span};
use crate::rewrite::when;
use crate::symbolic::{Poly, gcd};
use crate::touch::Touch;

/// One `I32` for each element.
pub struct Shadow<'a> {
    facts: &'a Facts<'a>,
    root: &'a For,
    /// One for each contested view.
    parts: Vec<Part>,
    /// Sets `elements`, and the variables of the parts.
    pub sizing: Vec<Stmt>,
    pub elements: Var,
}

struct Part {
    view: Var,
    /// The bytes of an element. The fields of a struct share one.
    unit: i128,
    /// The view's elements `first..end` are noted, from `place` on.
    first: Var,
    end: Var,
    place: Var,
}

/// The greatest size of element such that no access straddles two, and different subscripts give different elements.
fn unit_of(touches: &[&Touch]) -> Option<i128> {
    let steps = touches.iter().flat_map(|it| it.offset.terms()).filter(|(atoms, _)| !atoms.is_empty());
    let unit = steps.fold(0, |unit, (_, step)| gcd(unit, step));
    (unit > 0 && touches.iter().all(|it| it.offset.constant().rem_euclid(unit) + it.bytes <= unit)).then_some(unit)
}

impl<'a> Shadow<'a> {
    pub fn of(script: &mut Script, facts: &'a Facts<'a>, root: &'a For) -> Option<Self> {
        let (mut parts, mut sizing, mut total) = (Vec::new(), Vec::new(), Poly::default());
        for view in facts.contested().map(view_of).collect::<Vars>() {
            let touches: Vec<_> = facts.contested().filter(|touch| view_of(touch) == view).collect();
            let stores = touches.iter().filter(|touch| touch.writes).map(|it| Extent::of(script.function, it).span);
            let (hull, unit) = (Span::hull(script.scope(), &stores.collect::<Option<Vec<_>>>()?)?, unit_of(&touches)?);
            let [first, end, place] = ["first", "end", "place"].map(|name| script.index(name));
            let element = |offset: Poly| offset.with(Op::FloorDiv, &unit.into());
            sizing.push(set(first, element(hull.start)));
            sizing.push(set(end, (element(hull.end - 1) + 1).with(Op::Max, &first.into())));
            sizing.push(set(place, total));
            total = Poly::from(place) + end - first;
            parts.push(Part { view, unit, first, end, place });
        }
        let elements = script.index("elements");
        sizing.push(set(elements, total));
        Some(Self { facts, root, parts, sizing, elements })
    }

    /// The bytes of one array of notes.
    pub fn bytes(&self) -> Expr {
        ((Poly::from(self.elements) + 1) * 4).expr()
    }

    /// The launch that fills an array of notes with zeros.
    pub fn clear(&self, script: &mut Script, notes: Var) -> Option<Stmt> {
        let element = script.index("element");
        let body = vec![Stmt::Store(at(notes, Poly::from(element) * 4), int(0))];
        let end = (Poly::from(self.elements) + 1).expr();
        script.launch(Stage::Inspect, For::new(element, Expr::index(0), end, body), Vec::new())
    }

    /// A slice of the loop's body that does something for each contested access, given whether that writes and a way to find
    /// its note. An access that happens with a store to the same element is left out.
    pub fn probe(
        &self,
        results: &Vars,
        mut action: impl FnMut(bool, &dyn Fn(Var) -> Access) -> Vec<Stmt>,
    ) -> Vec<Stmt> {
        let contested: Vec<_> = self.facts.contested().map(|touch| (touch, self.element(touch))).collect();
        slice(&self.root.body, &self.facts.unknown, results, &mut |stmt, is_doubtful| {
            let Some(own) = contested.iter().position(|it| std::ptr::eq(it.0.stmt, stmt)) else { return Vec::new() };
            let (touch, (part, element)) = &contested[own];
            let stands_in = |(other, (twin, place)): (usize, &(&Touch, (&Part, Poly)))| {
                let is_together = || self.facts.are_together(twin.stmt, stmt);
                let is_stronger = (twin.writes && !touch.writes) || (twin.writes == touch.writes && other < own);
                is_stronger && (place.0.view, &place.1) == (part.view, element) && is_together()
            };
            if contested.iter().enumerate().any(stands_in) {
                return Vec::new();
            }
            let number = element - part.first + part.place;
            let promises = [number.clone(), -&number + self.elements].map(|room| Stmt::Assume(room.not_negative()));
            let acts = action(touch.writes, &|notes| at(notes, &number * 4));
            let body = [&promises[..], &acts].concat();
            let is_noted =
                (element - part.first).not_negative().with(Op::And, &(-element + part.end - 1).not_negative());
            match acts.is_empty() {
                true => acts,
                false if touch.writes && !is_doubtful => body,
                false => vec![when(is_noted, body)],
            }
        })
    }

    fn element(&self, touch: &Touch) -> (&Part, Poly) {
        let part = self.parts.iter().find(|part| part.view == view_of(touch)).expect("each has a part");
        let constant = touch.offset.constant();
        (part, (&touch.offset - constant).divide(&part.unit.into()).0 + constant.div_euclid(part.unit))
    }
}

/// Loads a note into a new variable.
pub fn note_at(script: &mut Script, place: Access) -> (Expr, Stmt) {
    let note = script.var("note", Scalar::I32);
    (note.into(), Stmt::Assign(note, Expr::load(Scalar::I32, place)))
}
