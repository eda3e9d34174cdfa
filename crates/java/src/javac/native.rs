//! The native library of one source file.

use std::collections::BTreeSet;
use std::path::Path;

use loopcast_front::Nest;
use loopcast_ir::{Function, MathMode};
use loopcast_portable::{Builder, Error, Planned};
use loopcast_toolchain::hooks;

use crate::lower::Call;
use crate::tree::{Type, Unit};

const NESTS: &str = include_str!("../../c/nests.h");
const CALLS: [&str; 3] = [NESTS, include_str!("../../c/arrays.c"), include_str!("../../c/calls.c")];

/// A nest that gains.
pub struct Taken {
    pub call: Call,
    /// As `nests.h` numbers them.
    pub versions: Vec<Planned>,
}

impl Taken {
    /// `None` if it has no launch. `place` tells it from the file's other nests.
    pub fn plan(Nest { function, call, .. }: &Nest<Call>, place: usize, math: MathMode) -> Result<Option<Self>, Error> {
        let mut versions = Vec::<Planned>::new();
        for function in [function].into_iter().chain(&call.versions) {
            // The tables of rows and of their lengths are our own. Packed rows take the place of the first.
            let rows = call.inputs.iter().zip(slots(call)).filter(|(it, _)| matches!(it.ty, Type::Rows(_)));
            let tables =
                rows.flat_map(|(_, first)| [first + 3].into_iter().chain((versions.len() < 2).then_some(first)));
            let constants = BTreeSet::from_iter(tables.map(|slot| function.parameters[slot]));
            let named = Function { name: format!("nest{place}_{}", versions.len()), ..function.clone() };
            versions.push(Planned::new(named, &constants, math)?);
            if versions[0].plan.launches.is_empty() {
                return Ok(None);
            }
        }
        Ok(Some(Self { call: call.clone(), versions }))
    }

    /// Its entry in the table of nests.
    fn described(&self, unit: &Unit) -> String {
        let (first, site) = (&self.versions[0], unit.site(self.call.span));
        let array = |(input, slot): (&crate::lower::Input, usize)| match input.ty {
            Type::Array(scalar) | Type::Rows(scalar) => {
                let flags = [matches!(input.ty, Type::Rows(_)), first.preflight.writes[slot]].map(u8::from);
                Some(format!("{{{}, {}, {}}}, ", scalar.bits().div_ceil(8), flags[0], flags[1]))
            }
            _ => None,
        };
        let arrays = Vec::from_iter(self.call.inputs.iter().zip(slots(&self.call)).filter_map(array));
        let versions: String =
            self.versions.iter().map(|it| format!("{{{0}_entry, {0}_preflight}}, ", it.function.name)).collect();
        let (numbers, results) = (self.call.inputs.len() - arrays.len(), first.function.results.len());
        let place = quoted(&format!("{}:{}", site.file, site.line));
        format!(
            "{{{place}, {numbers}, {results}, {}, (const lc_array_type[]){{{}{{0}}}}, {{{versions}}}}},\n",
            arrays.len(),
            arrays.concat()
        )
    }
}

/// Where each input starts in the frame.
fn slots(call: &Call) -> impl Iterator<Item = usize> {
    call.inputs.iter().scan(0, |next, input| Some(std::mem::replace(next, *next + input.parameters.len())))
}

/// A C string.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}

/// Its nests have the numbers that they have here.
pub fn library(
    builder: &Builder,
    java_home: &Path,
    unit: &Unit,
    nests: &[Taken],
    math: MathMode,
) -> Result<Vec<u8>, Error> {
    let functions = Vec::from_iter(nests.iter().flat_map(|it| &it.versions));
    let class = Vec::from_iter(unit.package.split_terminator('.').chain([&*unit.support_class()])).join("/");
    let declared: String = functions
        .iter()
        .map(|it| format!("int {0}_entry(void *), {0}_preflight(void *);\n", it.function.name))
        .collect();
    let entries: String = nests.iter().map(|it| it.described(unit)).collect();
    let table = format!(
        "{NESTS}{declared}const char loopcast_class[] = {};\nconst lc_nest loopcast_nests[] = {{\n{entries}}};\n",
        quoted(&class)
    );
    let key = builder.key(functions.iter().map(|it| &it.function), math).with(&table);
    builder.toolchain.cache.get_or_make(&key, || {
        let headers = ["include", "include/linux"].map(|folder| format!("-I{}", java_home.join(folder).display()));
        let runtime = (
            hooks::program_source() + &CALLS.concat(),
            hooks::FLAGS.iter().map(|it| it.to_string()).chain(headers).collect(),
        );
        builder.library(&functions, &[runtime, (table.clone(), Vec::new())])
    })
}
