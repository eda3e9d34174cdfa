//! The C that calls an insert once for each strip that has it.

use loopcast_compiler::{Element, Parameter, Scalar, Shape};
use loopcast_formats::number;

use super::{Effect, Use};
use crate::meters::{FAULTS, READINGS};

/// The calling code shares a file with the user's, so its names begin with ours.
pub const PREFIX: &str = "loopcast_";

fn c_type(parameter: &Parameter) -> String {
    let (scalar, width) = (parameter.element, number::size(parameter.element).ilog2() as usize);
    let sign = if scalar.is_signed() { "signed" } else { "unsigned" };
    match scalar {
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ => format!("{sign} {}", ["char", "short", "int", "long long"][width]),
    }
}

fn glides(parameter: &Parameter) -> bool {
    parameter.shape == Shape::Number && parameter.element.is_float()
}

/// A pointer from which the insert cannot reach another strip's numbers.
fn part(start: &str, count: &str) -> String {
    format!("__builtin_loopcast_part(&{start}, {count} * sizeof {start})")
}

impl Effect {
    /// Gathers its strips' signals, calls the function for each, and puts what is finite back. `strip` lists the strips,
    /// and `slot` gives each strip's place in that list, or -1. While a number glides, the function is called for
    /// each frame, since a step for each block would be heard. State that has given a fault is cleared, since a NaN in it
    /// would stay for ever.
    pub(super) fn caller(&self) -> String {
        let (count, is_in_place) = (self.strips.len(), self.parameters.iter().all(|it| it.1 != Use::Input));
        let (mut declared, mut glide, mut clear) = (String::new(), String::new(), String::new());
        let (mut is_moving, mut arguments) = (String::from("0"), Vec::new());
        for (parameter, its_use) in &self.parameters {
            let (name, ty) = (&parameter.name, c_type(parameter));
            let record = parameter.record.as_ref().map_or(1, Element::bytes);
            let length = |sizes: &[i64]| sizes.iter().fold(record as i64, |all, &size| all.saturating_mul(size));
            arguments.push(match its_use {
                Use::Frames => "#count".into(),
                Use::Rate => "@rate".into(),
                Use::Channels => "1".into(),
                Use::Input => part("@dry[#k][#first]", "#count"),
                Use::Output => part("@wet[#k][#first]", "#count"),
                Use::State(sizes) => {
                    let length = length(sizes);
                    declared += &format!(", {ty} @{name}_state[{count}][{length}]");
                    clear += &format!("for (long @i = 0; @i < {length}; @i++) @{name}_state[#k][@i] = 0;\n");
                    part(&format!("@{name}_state[#k][0]"), &length.to_string())
                }
                Use::Setting(_) if glides(parameter) => {
                    declared += &format!(", const {ty} @{name}_set[{count}], {ty} @{name}_set_now[{count}]");
                    let (target, now) = (format!("@{name}_set[#k]"), format!("@{name}_set_now[#k]"));
                    is_moving += &format!(" | ({now} != {target})");
                    glide += &format!(
                        "{{ {ty} @step = @pace * ({target} - {now}), @next = {now} + @step;
                           {now} = @next == {now} || (@step < 1e-10f && @step > -1e-10f) ? {target} : @next; }}\n"
                    );
                    now
                }
                Use::Setting(sizes) => {
                    let (length, first) = (length(sizes), format!("@{name}_set[#k][0]"));
                    declared += &format!(", const {ty} @{name}_set[{count}][{length}]");
                    if sizes.is_empty() { first } else { part(&first, &length.to_string()) }
                }
            });
        }
        let (first, second) = if is_in_place { ("wet", "dry") } else { ("dry", "wet") };
        let call = |first: &str, count: &str| {
            format!("{}({})", self.function, arguments.join(", ").replace("#first", first).replace("#count", count))
        };
        let (one_frame, whole_block) = (call("@t", "1"), call("0", "@frames"));
        let code = format!(
            "void @insert(int @frames, int @channels, float @rate, float @signal[@channels][@frames],
                float @meter[{READINGS}][@channels], const int @strip[{count}], const int @slot[@channels],
                float @dry[{count}][@frames], float @wet[{count}][@frames], int @faults[{count}]{declared}) {{
              float @pace = 1 / (1 + 0.01f * @rate);
              for (int #k = 0; #k < {count}; #k++)
                for (int @t = 0; @t < @frames; @t++) {{
                  @{first}[#k][@t] = @signal[@strip[#k]][@t];
                  @{second}[#k][@t] = 0;
                }}
              for (int #k = 0; #k < {count}; #k++)
                if ({is_moving})
                  for (int @t = 0; @t < @frames; @t++) {{
                    {glide}{one_frame};
                  }}
                else
                  {whole_block};
              for (int #k = 0; #k < {count}; #k++) {{
                int @count = 0;
                for (int @t = 0; @t < @frames; @t++) {{
                  float @x = @wet[#k][@t], @size = @x < 0 ? -@x : @x;
                  @count += !(@size < 1e5f);
                  @wet[#k][@t] = @size < 1e5f && @size > 1e-12f ? @x : 0;
                }}
                @faults[#k] = @count;
              }}
              for (int #k = 0; #k < {count}; #k++)
                if (@faults[#k]) {{
                  {clear}
                }}
              for (int @c = 0; @c < @channels; @c++)
                if (@slot[@c] >= 0) {{
                  @meter[{FAULTS}][@c] += @faults[@slot[@c]];
                  for (int @t = 0; @t < @frames; @t++) @signal[@c][@t] = @wet[@slot[@c]][@t];
                }}
            }}"
        );
        code.replace("#k", &self.counter()).replace('@', PREFIX)
    }

    fn counter(&self) -> String {
        format!("{PREFIX}{}_k", self.number)
    }

    /// The message of a check that has failed in this insert, with the strip's channel in place of the caller's counters.
    pub fn explain(&self, message: &str, channel_of: impl Fn(usize) -> usize) -> Option<String> {
        let (fault, counters) = message.split_once(&format!(", when {} = ", self.counter()))?;
        let mut counters = counters.split(", ");
        let channel = channel_of(*self.strips.get(counters.next()?.parse::<usize>().ok()?)?);
        let own = counters.filter(|it| !it.starts_with(PREFIX)).collect::<Vec<_>>().join(", ");
        Some(format!("{fault}, on channel {channel}{}{own}", if own.is_empty() { "" } else { ", when " }))
    }
}
