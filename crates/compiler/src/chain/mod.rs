//! Functions from several files, called one after another as one function. Each file keeps its own names.

mod append;

use std::collections::HashMap;

use loopcast_front::Checks;
use loopcast_front::{Definition, Dimension, Parameter, Shape, Signature};
use loopcast_ir::{Function, MathMode, Var};

use crate::generate::guarded;
use crate::source::FRONT;
use crate::{Compiled, Error, Source};

/// One function of a chain.
pub struct Link<'a> {
    /// Its file.
    pub source: &'a Source,
    /// The function.
    pub definition: Definition,
    /// What the chain calls each parameter. Those of one name are one, and must have one type.
    pub names: Vec<String>,
}

/// The parameters of a chain: each name once, as it is first declared.
pub fn chain_signature(name: &str, links: &[Link]) -> Result<Signature, Error> {
    let mut parameters: Vec<Parameter> = Vec::new();
    for link in links {
        let mut positions = Vec::new();
        for (own, name) in link.source.signature(&link.definition)?.parameters.into_iter().zip(&link.names) {
            let shape = match &own.shape {
                Shape::Number => Shape::Number,
                Shape::Array(dimensions) => Shape::Array(dimensions.iter().map(|it| moved(it, &positions)).collect()),
                Shape::Rows(rows) => Shape::Rows(moved(rows, &positions)),
            };
            let position = parameters.iter().position(|it| it.name == *name).unwrap_or(parameters.len());
            match parameters.get_mut(position) {
                Some(first) if first.element == own.element && first.shape == shape => first.is_const &= own.is_const,
                Some(first) => {
                    let (site, first, second) = (&link.definition.site, &first.text, &own.text);
                    return Err(Error::Shape(format!("{}:{}: `{second}` must match `{first}`", site.file, site.line)));
                }
                None => parameters.push(Parameter { name: name.clone(), shape, ..own }),
            }
            positions.push(position);
        }
    }
    Ok(Signature { name: name.into(), parameters, result: None })
}

fn moved(dimension: &Dimension, positions: &[usize]) -> Dimension {
    match dimension {
        Dimension::Parameter(position) => Dimension::Parameter(positions[*position]),
        Dimension::Binary(op, left, right) => {
            Dimension::Binary(*op, moved(left, positions).into(), moved(right, positions).into())
        }
        Dimension::Open | Dimension::Constant(_) => dimension.clone(),
    }
}

/// Compiles a chain of at least one link for any number of calls, or finds it in the cache. Nothing in it may need the C
/// compiler, so all of it has checks. Its parameters are those of [`chain_signature`].
pub fn compile_chain(links: &[Link], math: MathMode) -> Result<Compiled, Error> {
    let first = links[0].source;
    let key = links.iter().fold(first.key("chain").with(format!("{math:?}")), |key, link| {
        key.with(&link.source.text).with(&link.definition.name).with(link.names.join(" "))
    });
    first.cached(&key, || first.build_whole(joined(links)?, crate::Build::Reusable(math)))
}

fn joined(links: &[Link]) -> Result<Function, Error> {
    let mut chain = Function::new("chain", usize::BITS / 8);
    let (mut values, mut sizes) = (HashMap::<&str, Var>::new(), HashMap::<&str, Var>::new());
    let mut all_sizes = Vec::new();
    for Link { source, definition, names } in links {
        let function = guarded(FRONT, || source.unit.whole_without_state(definition, Checks::On))?
            .map_err(|refusal| Error::Unchainable { refusal })?;
        let (own_values, own_sizes) = function.parameters.split_at(names.len());
        let arrays = names.iter().zip(own_values).filter(|(_, var)| var.ty.scalar == loopcast_ir::Scalar::Ptr);
        let mut arguments = Vec::new();
        for (name, own) in names.iter().zip(own_values) {
            arguments.push(*values.entry(name).or_insert_with(|| {
                let var = chain.var(name, own.ty);
                chain.parameters.push(var);
                var
            }));
        }
        for ((name, _), own) in arrays.zip(own_sizes) {
            arguments.push(*sizes.entry(name).or_insert_with(|| {
                let var = chain.var(format!("{name}_size"), own.ty);
                all_sizes.push(var);
                var
            }));
        }
        append::append(&mut chain, &function, &arguments);
    }
    chain.parameters.extend(all_sizes);
    Ok(chain)
}
