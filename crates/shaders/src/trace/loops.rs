//! Loops.
//!
//! Some compilers fail on a fetch inside nested loops, so a whole nest becomes one loop of the shader. In each trip, a
//! fragment takes up the loop of the nest that it was in, and goes on until it reaches the end of any loop's body.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{For, Scalar, Var};

use super::{Path, Target, Tracer, Value};
use crate::Refusal;
use crate::graph::{Id, Loop, Node, Slot, Type, provenance};
use crate::numbers::{Bounds, Int, Whole};

/// A range that has grown so often is tried with 16 bits, and after that with all of its type.
const GROWTHS: u32 = 2;

type Body<'a, 'b> = &'b dyn Fn(&mut Tracer<'a>) -> Result<(), Refusal>;

/// One trip of the shader's loop, while it is traced.
pub struct Trip {
    number: usize,
    /// The variables at its start.
    values: BTreeMap<Var, Value>,
    /// The loops of the nest that have been met.
    met: usize,
    /// For each loop around this place, the trips that one iteration may take so far.
    inner_trips: Vec<Option<u128>>,
    /// The ranges that counters are known to keep to.
    counters: BTreeMap<Var, Bounds>,
}

/// How a variable is carried.
#[derive(Clone, PartialEq)]
enum Form {
    Bool,
    Float,
    /// With how often its bounds have grown.
    Int(Bounds, u32),
    Refused(Refusal),
}

/// Slots hold whether to go on, then which loop of the nest to take up, and from here on the rest.
const FIRST_OTHER_SLOT: usize = 1 << 16;

impl<'a> Tracer<'a> {
    /// A counted loop that is not unrolled.
    pub(super) fn count(&mut self, it: &For, start: Int, end: Int) -> Result<(), Refusal> {
        // The end is evaluated once, so it needs a variable.
        let (last, step) = (Var { id: !it.counter.id, ..it.counter }, i128::from(it.step));
        let bounds = (start.bounds.0, start.bounds.1.max(end.bounds.1 + step - 1));
        let trips = ((end.bounds.1 - start.bounds.0).max(0) as u128).div_ceil(step as u128);
        let trips = self
            .promise
            .filter(|(from, _)| it.start.as_var() == Some(*from))
            .map_or(trips, |(_, most)| most.min(trips));
        self.set(it.counter, Value::Int(start));
        self.set(last, Value::Int(end));
        let body = |this: &mut Self| {
            if let Some(trip) = &mut this.trip {
                let known = trip.counters.entry(it.counter).or_insert(bounds);
                *known = (known.0.min(bounds.0), known.1.max(bounds.1));
            }
            let (counter, end) = (this.index(&it.counter.into())?, this.index(&last.into())?);
            let goes_on = this.graph.is_less(&counter, &end);
            let stop = |this: &mut Self| {
                this.jump(Target::Past(it.counter));
                Ok(())
            };
            this.branch(goes_on, |_| Ok(()), stop)?;
            let counter = this.graph.within(&counter, (counter.bounds.0, end.bounds.1 - 1));
            this.set(it.counter, Value::Int(counter.clone()));
            this.run(&it.body)?;
            let step = this.graph.integer(step, None);
            let current = this.index(&it.counter.into())?;
            let current = this.graph.within(&current, counter.bounds);
            let next = this.graph.add_ints(&current, &step);
            this.set(it.counter, Value::Int(next));
            Ok(())
        };
        self.until(Target::Past(it.counter), |this| this.repeat(Some(trips), &body))
    }

    /// Repeats a body until it jumps out, which it does after at most so many whole iterations.
    pub(super) fn repeat(&mut self, iterations: Option<u128>, body: Body<'a, '_>) -> Result<(), Refusal> {
        let Some(trip) = &mut self.trip else { return self.outermost(iterations, body) };
        let (place, values) = (trip.met, trip.values.clone());
        trip.met += 1;
        trip.inner_trips.push(Some(0));
        let is_taken = self.graph.add(Node::Carried(trip.number, 1 + place), Type::Bool);
        let entering = self.path.take();
        self.path = self.joined(is_taken, Some(Path { is_taken, values }), entering);
        body(self)?;
        self.jump(Target::Resume(place));

        let trips = &mut self.trip.as_mut().expect("it is inside the loop").inner_trips;
        let own = iterations
            .zip(trips.pop().flatten())
            .map(|(count, inner)| count.saturating_mul(inner.saturating_add(1)).saturating_add(inner));
        trips.last_mut().into_iter().for_each(|outer| *outer = outer.zip(own).map(|(a, b)| a.saturating_add(b)));
        Ok(())
    }

    /// Traces the nest again and again, until its variables keep to the forms that they were given.
    fn outermost(&mut self, iterations: Option<u128>, body: Body<'a, '_>) -> Result<(), Refusal> {
        let Some(entry) = self.path.take() else { return Ok(()) };
        let (earlier, mut forms) = (self.jumps.len(), BTreeMap::new());
        loop {
            let number = self.graph.loops.len();
            self.graph.loops.push(Loop::default());
            let mut values = entry.values.clone();
            values.extend(self.unpack(&forms, number, Node::Carried));
            let (counters, inner_trips) = (BTreeMap::new(), vec![Some(0)]);
            self.trip = Some(Trip { number, values: values.clone(), met: 0, inner_trips, counters });
            self.repeat(iterations, body)?;
            let trip = self.trip.take().expect("it was just set");
            let jumps = self.jumps.split_off(earlier);
            let end =
                jumps.iter().rfold(None, |later, (_, path)| self.joined(path.is_taken, Some(path.clone()), later));
            let end = end.map(|path| path.values).unwrap_or_default();

            let mut is_settled = true;
            for (var, value) in &end {
                if forms.contains_key(var) || values.get(var) != Some(value) {
                    let seen = entry.values.get(var).into_iter().chain([value]);
                    is_settled &=
                        seen.fold(true, |all, value| all & self.admit(&mut forms, *var, value, &trip.counters));
                }
            }
            if is_settled {
                return self.close(&trip, entry, &forms, &end, &jumps);
            }
        }
    }

    /// Widens a variable's form to hold a value, and says whether it did so already.
    fn admit(
        &mut self,
        forms: &mut BTreeMap<Var, Form>,
        var: Var,
        value: &Value,
        counters: &BTreeMap<Var, Bounds>,
    ) -> bool {
        let (ty, old) = (var.ty.scalar, forms.get(&var).cloned());
        let new = match (&old, value) {
            (Some(Form::Refused(_)), _) => return true,
            (_, Value::Refused(reason)) => Form::Refused(reason.clone()),
            _ if ty == Scalar::Bool => Form::Bool,
            _ if self.is_float(ty) => Form::Float,
            _ => {
                let bounds = self.int(value, ty).map_or(ty.limits(), |int| int.bounds);
                let (known, growths) =
                    if let Some(Form::Int(known, growths)) = old { (known, growths) } else { (bounds, 0) };
                let hull = |a: Bounds, b: Bounds| (a.0.min(b.0), a.1.max(b.1));
                let grown = hull(known, bounds);
                let wider = match counters.get(&var) {
                    _ if grown == known => known,
                    _ if growths > GROWTHS + 2 => ty.limits(),
                    Some(kept) => *kept,
                    None if growths < GROWTHS => grown,
                    None if growths == GROWTHS => {
                        (if grown.0 < 0 { ty.limits().0.max(-65536) } else { 0 }, ty.limits().1.min(65535))
                    }
                    None => ty.limits(),
                };
                Form::Int(hull(grown, wider), growths + u32::from(grown != known))
            }
        };
        forms.insert(var, new.clone()) == Some(new)
    }

    /// The bounds of each float that an integer is carried in.
    fn limb_bounds(&mut self, bounds: Bounds) -> Vec<Bounds> {
        let some = Whole { id: self.graph.float("0.0", []), bounds, zeros: 0 };
        self.graph.in_form(&some.into(), bounds).into_iter().map(|limb| limb.bounds).collect()
    }

    /// The values of the variables that a loop carries, from its slots.
    fn unpack(
        &mut self,
        forms: &BTreeMap<Var, Form>,
        number: usize,
        node: fn(usize, usize) -> Node,
    ) -> Vec<(Var, Value)> {
        let mut slots = FIRST_OTHER_SLOT..;
        let mut next = |this: &mut Self, ty| this.graph.add(node(number, slots.next().unwrap_or(0)), ty);
        let value = |(var, form): (&Var, &Form)| {
            let value = match form {
                Form::Bool => Value::Bool(next(self, Type::Bool)),
                Form::Float => Value::Float(next(self, Type::Float).into()),
                Form::Int((least, most), _) if least == most => {
                    Value::Int(self.graph.integer(*least, Some(provenance(var))))
                }
                Form::Int(bounds, _) => {
                    let limbs = self.limb_bounds(*bounds).into_iter().map(|bounds| Whole {
                        id: next(self, Type::Float),
                        bounds,
                        zeros: 0,
                    });
                    let limbs = limbs.collect();
                    Value::Int(self.graph.of_limbs(limbs, *bounds))
                }
                Form::Refused(reason) => Value::Refused(reason.clone()),
            };
            (*var, value)
        };
        forms.iter().map(value).collect()
    }

    /// The slots of a variable, each with its range.
    fn pack(&mut self, var: Var, form: &Form, value: Option<&Value>) -> Result<Vec<(Id, Option<Bounds>)>, Refusal> {
        let zero = Value::Known(super::Known::literal(0));
        let value = value.unwrap_or(&zero);
        Ok(match form {
            Form::Bool => vec![(self.truth(value)?, None)],
            Form::Float => vec![(self.float(value, var.ty.scalar)?, None)],
            Form::Int(bounds, _) if bounds.0 != bounds.1 => {
                let int = self.int(value, var.ty.scalar)?;
                let limbs = self.graph.in_form(&int, *bounds).into_iter().map(|limb| limb.id);
                limbs.zip(self.limb_bounds(*bounds).into_iter().map(Some)).collect()
            }
            _ => Vec::new(),
        })
    }

    /// Gives the shader's loop its slots, and goes on with the jumps that left it.
    fn close(
        &mut self,
        trip: &Trip,
        entry: Path,
        forms: &BTreeMap<Var, Form>,
        end: &BTreeMap<Var, Value>,
        jumps: &[(Target, Path)],
    ) -> Result<(), Refusal> {
        let never = self.graph.truth(false);
        let mut goes = |wanted: &dyn Fn(Target) -> bool| {
            jumps.iter().filter(|(to, _)| wanted(*to)).fold(never, |any, (_, path)| self.graph.or(any, path.is_taken))
        };
        let flag = |first, next| Slot { first, next, range: None };
        let mut slots = BTreeMap::from([(0, flag(entry.is_taken, goes(&|to| matches!(to, Target::Resume(_)))))]);
        for place in 0..trip.met {
            let first = if place == 0 { entry.is_taken } else { never };
            slots.insert(1 + place, flag(first, goes(&|to| to == Target::Resume(place))));
        }
        let exits: BTreeSet<_> =
            jumps.iter().map(|(to, _)| *to).filter(|to| !matches!(to, Target::Resume(_))).collect();
        let exit_slots: Vec<_> = exits.iter().map(|exit| flag(never, goes(&|to| to == *exit))).collect();

        let mut others = Vec::new();
        for (var, form) in forms {
            let (first, next) = (self.pack(*var, form, entry.values.get(var))?, self.pack(*var, form, end.get(var))?);
            others.extend(first.into_iter().zip(next).map(|((first, range), (next, _))| Slot { first, next, range }));
        }
        let first_exit = FIRST_OTHER_SLOT + others.len();
        slots.extend((FIRST_OTHER_SLOT..).zip(others.into_iter().chain(exit_slots)));
        self.graph.loops[trip.number] =
            Loop { slots, most_trips: trip.inner_trips[0].map(|trips| trips.saturating_add(1)) };

        let mut values = entry.values;
        values.extend(self.unpack(forms, trip.number, Node::Final));
        for (slot, exit) in (first_exit..).zip(&exits) {
            let is_taken = if exits.len() == 1 {
                entry.is_taken
            } else {
                self.graph.add(Node::Final(trip.number, slot), Type::Bool)
            };
            self.jumps.push((*exit, Path { is_taken, values: values.clone() }));
        }
        Ok(())
    }
}
