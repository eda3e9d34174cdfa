//! Prints what a graph's outputs need, as GLSL ES 1.00 within the limits of its Appendix A.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, Id, Node, Type};
use crate::{SIDE, Surface};

/// How every shader starts.
pub const PREAMBLE: &str = "#version 100\nprecision highp float;\nprecision highp sampler2D;\n";
/// The functions that shaders call, such as `decode` and `encode` for floats.
pub const LIBRARY: &str = include_str!("library.glsl");

/// The trips that a loop makes in one draw. All loops of a shader together may make 65,535 on Mesa.
pub const TRIPS_PER_DRAW: u128 = 4096;
pub const MOST_LOOPS: usize = 15;

/// What a shader computes.
pub struct Outputs<'a> {
    /// Whether the fragment is kept.
    pub is_kept: Id,
    pub bytes: [Id; 4],
    /// Nodes that stand for others.
    pub replaced: &'a FxHashMap<Id, Id>,
}

pub struct Shader {
    pub text: String,
    pub uniforms: Vec<Id>,
    pub samplers: Vec<Surface>,
    /// The loops that it has.
    pub loops: Vec<usize>,
}

/// The nodes that some roots need.
pub struct Needed<'a> {
    graph: &'a Graph,
    replaced: &'a FxHashMap<Id, Id>,
    /// Each comes after its operands. What a loop's slots need comes in no order.
    order: Vec<Id>,
    /// The slots of each loop.
    pub slots: BTreeMap<usize, BTreeSet<usize>>,
}

impl<'a> Needed<'a> {
    pub fn by(graph: &'a Graph, roots: &[Id], replaced: &'a FxHashMap<Id, Id>) -> Self {
        let mut needed = Self { graph, replaced, order: Vec::new(), slots: BTreeMap::new() };
        let (mut roots, mut seen) = (roots.to_vec(), FxHashSet::default());
        while let Some(root) = roots.pop() {
            let mut stack = vec![(needed.actual(root), false)];
            while let Some((id, has_operands)) = stack.pop() {
                if has_operands {
                    needed.order.push(id);
                } else if seen.insert(id) {
                    stack.push((id, true));
                    stack.extend(needed.operands(id).into_iter().rev().map(|operand| (operand, false)));
                    if let Node::Carried(looped, slot) | Node::Final(looped, slot) = graph[id] {
                        for slot in
                            [0, slot].into_iter().filter(|slot| needed.slots.entry(looped).or_default().insert(*slot))
                        {
                            roots.extend([
                                graph.loops[looped].slots[&slot].first,
                                graph.loops[looped].slots[&slot].next,
                            ]);
                        }
                    }
                }
            }
        }
        needed
    }

    fn actual(&self, id: Id) -> Id {
        self.replaced.get(&id).copied().unwrap_or(id)
    }

    fn operands(&self, id: Id) -> Vec<Id> {
        match &self.graph[id] {
            Node::Apply(_, _, operands) => operands.iter().map(|operand| self.actual(*operand)).collect(),
            Node::Fetch(_, column, row) => vec![self.actual(*column), self.actual(*row)],
            _ => Vec::new(),
        }
    }

    /// For each node, where it is computed: `2k` is just before loop `k`, and `2k + 1` inside it.
    fn places(&self) -> FxHashMap<Id, usize> {
        let mut places = FxHashMap::<Id, usize>::default();
        for &id in &self.order {
            let place = match self.graph[id] {
                Node::Carried(looped, _) => 2 * looped + 1,
                Node::Final(looped, _) => 2 * looped + 2,
                _ => self.operands(id).iter().map(|operand| places[operand]).max().unwrap_or(0),
            };
            places.insert(id, place);
        }
        places
    }
}

struct Printer<'a> {
    needed: &'a Needed<'a>,
    names: FxHashMap<Id, String>,
    shader: Shader,
    body: String,
}

fn spelling(ty: Type) -> &'static str {
    match ty {
        Type::Float => "float",
        Type::Bool => "bool",
        Type::Bytes => "vec4",
    }
}

impl Printer<'_> {
    fn name(&self, id: Id) -> &str {
        &self.names[&self.needed.actual(id)]
    }

    fn line(&mut self, depth: usize, line: &str) {
        let _ = writeln!(self.body, "{:1$}{line}", "", 2 * depth);
    }

    /// Names depend on the order of printing alone, so that equal shaders have equal text.
    fn slot_name(&self, looped: usize, slot: usize) -> String {
        let number = self.needed.slots.range(..looped).count();
        format!("loop{number}_{}", self.needed.slots[&looped].range(..slot).count())
    }

    fn define(&mut self, id: Id, depth: usize) {
        let graph = self.needed.graph;
        let name = match &graph[id] {
            Node::Literal(bits) if bits >> 31 == 0 => format!("{:?}", f32::from_bits(*bits)),
            Node::Literal(bits) => format!("({:?})", f32::from_bits(*bits)),
            Node::Truth(value) => value.to_string(),
            Node::Uniform(..) => {
                let place = self.shader.uniforms.len();
                self.shader.uniforms.push(id);
                format!("u[{}].{}", place / 4, ["x", "y", "z", "w"][place % 4])
            }
            Node::Carried(looped, slot) | Node::Final(looped, slot) => self.slot_name(*looped, *slot),
            Node::Apply(_, text, operands) if text.len() == 4 && text.starts_with("$0.") => {
                text.replace("$0", self.name(operands[0]))
            }
            Node::Apply(ty, text, operands) => {
                let fill = |text: String, (place, id): (usize, &Id)| text.replace(&format!("${place}"), self.name(*id));
                self.variable(*ty, &operands.iter().enumerate().fold(text.to_string(), fill), depth)
            }
            Node::Fetch(surface, column, row) => {
                let samplers = &mut self.shader.samplers;
                let number = samplers.iter().position(|it| it == surface).unwrap_or(samplers.len());
                samplers.extend((number == samplers.len()).then_some(surface));
                let place = format!(
                    "(vec2({}, {}) + 0.5) * vec2(1.0 / {SIDE}.0, t{number})",
                    self.name(*column),
                    self.name(*row)
                );
                self.variable(Type::Bytes, &format!("floor(texture2D(s{number}, {place}) * 255.0 + 0.5)"), depth)
            }
        };
        self.names.insert(id, name);
    }

    fn variable(&mut self, ty: Type, value: &str, depth: usize) -> String {
        let name = format!("v{}", self.names.len());
        self.line(depth, &format!("{} {name} = {value};", spelling(ty)));
        name
    }

    fn looped(&mut self, looped: usize, inside: &[Id]) {
        let graph = self.needed.graph;
        let slots: Vec<_> = self.needed.slots[&looped]
            .iter()
            .map(|&at| (self.slot_name(looped, at), graph.loops[looped].slots[&at]))
            .collect();
        for (name, slot) in &slots {
            self.line(1, &format!("{} {name} = {};", spelling(graph.type_of(slot.first)), self.name(slot.first)));
        }
        self.line(1, &format!("for (float trip = 0.0; trip < {TRIPS_PER_DRAW}.0; trip += 1.0) {{"));
        self.line(2, &format!("if (!{}) break;", slots[0].0));
        inside.iter().for_each(|id| self.define(*id, 2));
        for (name, slot) in &slots {
            self.line(2, &format!("{} next_{name} = {};", spelling(graph.type_of(slot.first)), self.name(slot.next)));
        }
        slots.iter().for_each(|(name, _)| self.line(2, &format!("{name} = next_{name};")));
        self.line(1, "}");
        self.shader.loops.push(looped);
    }
}

/// The pieces of the library that some code needs.
fn library_for(code: &str) -> String {
    fn words(code: &str) -> impl Iterator<Item = &str> {
        let lines = code.lines().filter(|line| !line.starts_with("//"));
        lines
            .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
            .filter(|word| !word.is_empty())
    }
    let (mut used, mut pieces) = (words(code).collect::<FxHashSet<_>>(), Vec::new());
    for piece in LIBRARY.trim_end().rsplit("\n\n") {
        if words(piece).filter(|word| *word != "uniform").nth(1).is_some_and(|name| used.contains(name)) {
            used.extend(words(piece));
            pieces.push(format!("\n{piece}\n"));
        }
    }
    pieces.into_iter().rev().collect()
}

pub fn print(graph: &Graph, Outputs { is_kept, bytes, replaced }: Outputs) -> Shader {
    let needed = Needed::by(graph, &[&bytes[..], &[is_kept]].concat(), replaced);
    let (places, mut sections) = (needed.places(), BTreeMap::<usize, Vec<Id>>::new());
    sections.extend(needed.slots.keys().map(|looped| (2 * looped + 1, Vec::new())));
    needed.order.iter().for_each(|id| sections.entry(places[id]).or_default().push(*id));

    let shader = Shader { text: PREAMBLE.into(), uniforms: Vec::new(), samplers: Vec::new(), loops: Vec::new() };
    let mut printer = Printer { needed: &needed, names: FxHashMap::default(), shader, body: String::new() };
    // The built-in variable is mediump, and Mesa would compute with it so. The probe finds a GPU where it is no better.
    printer.line(1, "vec2 fragment = gl_FragCoord.xy;");
    for (place, ids) in sections {
        if place % 2 == 1 {
            printer.looped(place / 2, &ids)
        } else {
            ids.into_iter().for_each(|id| printer.define(id, 1))
        }
    }
    if graph.as_truth(is_kept) != Some(true) {
        printer.line(1, &format!("if (!{}) discard;", printer.name(is_kept)));
    }
    printer.line(1, &format!("gl_FragColor = vec4({}) / 255.0;", bytes.map(|byte| printer.name(byte)).join(", ")));

    let Printer { mut shader, body, .. } = printer;
    if !shader.uniforms.is_empty() {
        let _ = writeln!(shader.text, "uniform vec4 u[{}];", shader.uniforms.len().div_ceil(4));
    }
    for number in 0..shader.samplers.len() {
        let _ = writeln!(shader.text, "uniform sampler2D s{number};\nuniform float t{number};");
    }
    let _ = write!(shader.text, "{}\nvoid main() {{\n{body}}}\n", library_for(&body));
    shader
}
