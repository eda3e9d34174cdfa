//! Which parameters are swept, and the arguments for each size.

use std::ffi::OsString;

use anyhow::{Result, bail};
use loopcast_compiler::{Dimension, Parameter, Shape, Signature};

use crate::Usage;
use crate::bind::{Bound, Request, split};

pub struct Inputs<'a> {
    signature: &'a Signature,
    given: &'a [OsString],
    swept: Vec<&'a Parameter>,
    /// The arrays that have no value.
    made: Vec<&'a Parameter>,
    /// The most swept sizes that one array's length is a product of.
    rank: u32,
    /// The length of those of `made` that declare none.
    bare_length: u64,
}

fn dimensions(parameter: &Parameter) -> &[Dimension] {
    match &parameter.shape {
        Shape::Number => &[],
        Shape::Array(dimensions) => dimensions,
        Shape::Rows(rows) => std::slice::from_ref(rows),
    }
}

fn is_bare(parameter: &Parameter) -> bool {
    matches!(parameter.shape, Shape::Rows(_)) || dimensions(parameter).contains(&Dimension::Open)
}

impl<'a> Inputs<'a> {
    pub fn new(signature: &'a Signature, given: &'a [OsString], is_checked: bool) -> Result<Self> {
        let known = Request::parse(signature, given)?.constants()?;
        let named: Vec<_> =
            given.iter().flat_map(|it| split(signature, it, "")).map(|(position, _)| position).collect();
        let open = || signature.parameters.iter().enumerate().filter(|(position, _)| !named.contains(position));
        let made: Vec<_> = open().map(|(_, it)| it).filter(|it| it.shape != Shape::Number).collect();
        let bare = made.iter().find(|it| is_bare(it));
        if let Some(Parameter { text, name, .. }) = bare.filter(|_| !is_checked) {
            bail!(Usage(format!(
                "the size of `{text}` cannot be found, since a part of `{}` has no checks; \
                 declare it, as in {name}[n], or add {name}=random:SHAPE",
                signature.name
            )));
        }
        let factors = |array: &Parameter| -> Vec<usize> {
            dimensions(array).iter().flat_map(Dimension::parameters).filter(|&at| known[at].is_none()).collect()
        };
        let declared: Vec<_> = signature.parameters.iter().map(factors).collect();
        // Any whole number may be what bounds a bare pointer.
        let is_size = |&(position, it): &(usize, &Parameter)| {
            let is_free = it.shape == Shape::Number && it.element.is_int() && !it.is_bool && known[position].is_none();
            is_free && (bare.is_some() || declared.iter().any(|factors| factors.contains(&position)))
        };
        let swept: Vec<_> = open().filter(is_size).map(|(_, it)| it).collect();
        let rank = declared.iter().map(Vec::len).chain(bare.map(|_| swept.len())).max().unwrap_or(0).clamp(1, 8);
        Ok(Self { signature, given, swept, made, rank: rank as u32, bare_length: 1 })
    }

    pub fn swept_names(&self) -> Vec<String> {
        self.swept.iter().map(|it| it.name.clone()).collect()
    }

    /// What each size is multiplied by to give the next.
    fn step(&self) -> u64 {
        if self.rank == 1 { 4 } else { 2 }
    }

    /// About how much larger the arrays get with each size.
    pub fn growth(&self) -> u64 {
        self.step().pow(self.rank)
    }

    /// All that the parameters' types can hold. With nothing to sweep there is one, which no parameter takes.
    pub fn sizes(&self) -> Vec<u64> {
        let Some(most) = self.swept.iter().map(|it| it.element.limits().1.min(1 << 30) as u64).min() else {
            return vec![1];
        };
        let first = if most < 256 { 4 } else { 1 << (8 / self.rank) };
        std::iter::successors(Some(first), |size| Some(size * self.step())).take_while(|&size| size <= most).collect()
    }

    /// Doubles the arrays that declare no length, if there are any.
    pub fn lengthen(&mut self) -> bool {
        self.bare_length *= 2;
        self.made.iter().any(|it| is_bare(it))
    }

    pub fn arguments(&mut self, size: u64) -> Result<Vec<Bound>> {
        self.bare_length = self.bare_length.max(size);
        let array = |parameter: &&Parameter| {
            let shape = match (&parameter.shape, dimensions(parameter)) {
                (Shape::Rows(Dimension::Open), _) => format!(":{0}x{0}", self.bare_length),
                (Shape::Rows(_), _) => format!(":{size}x{}", self.bare_length),
                (_, [Dimension::Open, inner @ ..]) => {
                    let length = |it: &Dimension| it.evaluate(&[]).map_or(size, |length| length as u64);
                    inner.iter().fold(format!(":{}", self.bare_length), |shape, it| format!("{shape}x{}", length(it)))
                }
                _ => String::new(),
            };
            format!("{}=random{shape}", parameter.name)
        };
        let added = self.swept.iter().map(|it| format!("{}={size}", it.name)).chain(self.made.iter().map(array));
        let all: Vec<_> = self.given.iter().cloned().chain(added.map(OsString::from)).collect();
        Ok(Request::parse(self.signature, &all)?.bind()?.arguments)
    }
}
