//! What a host program says to the runtime's scheduler. With only the CPU in use, each is one test that fails.

use loopcast_ir::{Acquire, Expr, Offer, Op, Scalar, Stmt, visit};

use super::printer::{Printer, Unit};
use super::stmt::Frame;
use super::text::call;
use super::value::Value;

pub const IF_DEVICES: &str = "if (UNLIKELY(loopcast_hooks_v1.devices))";

fn parcel_name(function: &str) -> String {
    format!("lc_{function}_parcel")
}

pub fn has_offer(body: &[Stmt]) -> bool {
    visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Offer(_)))
}

/// Adds a function's packed plan to the unit.
pub fn define_parcel(unit: &mut Unit, function: &str, bytes: &[u8]) {
    let row = |row: &[u8]| format!("  \"{}\"\n", row.iter().map(|byte| format!("\\{byte:o}")).collect::<String>());
    let rows: String = bytes.chunks(256).map(row).collect();
    unit.define(&format!("static lc_parcel {} = {{\n{rows}  , {}, 0}};", parcel_name(function), bytes.len()));
}

fn to_bits(value: &Expr) -> Expr {
    match value.scalar() {
        Scalar::F32 => Expr::typed(Scalar::U32, Op::Bitcast, [value.clone()]).cast(Scalar::U64),
        Scalar::F64 | Scalar::Ptr => Expr::typed(Scalar::U64, Op::Bitcast, [value.clone()]),
        _ => value.cast(Scalar::U64),
    }
}

fn from_bits(bits: Expr, scalar: Scalar) -> Expr {
    match scalar {
        Scalar::F32 => Expr::typed(scalar, Op::Bitcast, [bits.cast(Scalar::U32)]),
        Scalar::F64 | Scalar::Ptr => Expr::typed(scalar, Op::Bitcast, [bits]),
        Scalar::Bool => bits.with(Op::Ne, &Expr::int(Scalar::U64, 0)),
        _ => bits.cast(scalar),
    }
}

impl Printer<'_> {
    pub fn offer(&mut self, offer: &Offer) {
        let (answer, values) = (self.copy("int", "LC_FOR_CPU"), self.fresh("values"));
        let site = self.site(&offer.origin);
        let slots = offer.inputs.iter().enumerate().map(|(place, input)| (format!("{values}[{place}]"), input));
        let results = slots.clone().filter_map(|(slot, input)| Some((slot, input.as_var()?)));
        let results: Vec<_> = results.filter(|(_, var)| offer.results.contains(var)).collect();
        self.line(format!("u64 {values}[{}];", offer.inputs.len()));
        self.braces(IF_DEVICES, |this| {
            slots.for_each(|(slot, input)| this.set_bits(&slot, input));
            let (parcel, cycles) = (format!("&{}", parcel_name(&this.source.function.name)), this.text(&offer.cycles));
            let arguments = [&parcel, &offer.launch.to_string(), &site, &values, &cycles];
            this.set(&answer, &call("loopcast_hooks_v1.devices->offer", &arguments));
        });
        self.braces("for (;;)", |this| {
            this.braces(IF_DEVICES, |this| {
                this.line(format!("if ({answer} == LC_ERROR) loopcast_hooks_v1.give_up({site});"));
                for (slot, var) in &results {
                    let bits = this.name(Value::scalar(Scalar::U64, slot.clone()));
                    this.statement(&Stmt::Assign(*var, from_bits(bits, var.ty.scalar)));
                }
                // From now on even small loops are offered, since their data may be on a device.
                let least = "loopcast_hooks_v1.least_cycles";
                this.line(format!("if ({answer} == LC_DONE && {least} >= 0) {least} = LC_REPORTING;"));
                this.braces(&format!("if ({answer} == LC_REQUIREMENT_FAILED)"), Self::fail_attempt);
                this.line(format!("if ({answer} != LC_FOR_CPU) break;"));
            });
            let failed = this.attempt(&offer.otherwise);
            this.line("if (!loopcast_hooks_v1.devices) break;");
            results.iter().for_each(|(slot, var)| this.set_bits(slot, &(*var).into()));
            this.set(&answer, &format!("loopcast_hooks_v1.devices->ran({values}, 1)"));
            if let Some(failed) = failed {
                this.line("continue;");
                this.line(format!("{failed}:;"));
                this.braces("if (!loopcast_hooks_v1.devices)", Self::fail_attempt);
                this.set(&answer, &format!("loopcast_hooks_v1.devices->ran({values}, 0)"));
            }
        });
    }

    fn set_bits(&mut self, slot: &str, value: &Expr) {
        let bits = self.text(&to_bits(value));
        self.set(slot, &bits);
    }

    pub fn acquire(&mut self, Acquire { view, span, writes }: &Acquire) {
        self.braces(IF_DEVICES, |this| {
            let view = view.as_ref().map_or("0".to_owned(), |view| this.text(view));
            let [low, high] = span.as_ref().map_or(["0"; 2].map(String::from), |(a, b)| [this.text(a), this.text(b)]);
            let purpose = if *writes { "LC_WRITE" } else { "LC_READ" };
            let purpose = if span.is_some() { purpose.to_owned() } else { format!("{purpose} | LC_NO_SPAN") };
            let acquire = call("loopcast_hooks_v1.devices->acquire", &[view, low, high, purpose]);
            this.line(format!("if (!{acquire}) loopcast_hooks_v1.give_up(0);"));
        });
    }

    /// Prints the body of a `Local`. What devices hold of its memory must not come back once that is gone.
    pub fn local_body(&mut self, memory: &str, bytes: &Expr, body: &[Stmt]) {
        if !has_offer(body) {
            return self.statements(body);
        }
        let bytes = self.scalar(bytes);
        let bytes = self.copy("i64", &bytes);
        let discard = format!("{IF_DEVICES} loopcast_hooks_v1.devices->acquire({memory}, 0, {bytes}, LC_DISCARD);");
        self.frames.push(Frame::Heap { release: discard.clone() });
        self.statements(body);
        self.frames.pop();
        self.line(discard);
    }

    /// Prints the body of a function. If that declines or fails, other code takes over, and needs all memory.
    pub fn function_body(&mut self, body: &[Stmt]) {
        if self.source.function.parcel.is_none() {
            return self.statements(body);
        }
        self.frames.push(Frame::Heap { release: format!("{IF_DEVICES} loopcast_hooks_v1.settle();") });
        self.statements(body);
        self.frames.pop();
        self.line(format!("{IF_DEVICES} loopcast_hooks_v1.leave();"));
    }
}
