//! The little language of `// inputs:` lines, which `tests/README.md` describes.

use std::collections::HashMap;

use fastrand::Rng;

/// A formula for a number, or for element `i` of an array.
#[derive(Clone, Debug)]
pub enum Formula {
    Number(f64),
    Name(String),
    /// A function or an operator.
    Call(String, Vec<Formula>),
    Element(String, Box<Formula>),
}

/// One statement of a line.
#[derive(Clone, Debug)]
pub enum Statement {
    /// `name = formula`, `name(length) = formula` or `name[at] = formula`.
    Set(Formula, Formula),
    /// `name = &other[at]`.
    Alias(String, String, Formula),
}

/// Reads statements that semicolons part.
pub fn parse(line: &str) -> Result<Vec<Statement>, String> {
    let statement = |text: &str| {
        let mut parser = Parser { rest: text.trim() };
        let target = parser.atom()?;
        parser.expect('=')?;
        let statement = match (target, parser.take('&'), parser.sum()?) {
            (Formula::Name(name), true, Formula::Element(other, at)) => Statement::Alias(name, other, *at),
            (target, false, value) => Statement::Set(target, value),
            _ => return None,
        };
        parser.rest.is_empty().then_some(statement)
    };
    line.split(';').map(|text| statement(text).ok_or_else(|| format!("cannot read `{}`", text.trim()))).collect()
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn take(&mut self, sign: char) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, sign: char) -> Option<()> {
        self.take(sign).then_some(())
    }

    fn chain(&mut self, signs: &str, operand: fn(&mut Self) -> Option<Formula>) -> Option<Formula> {
        let mut left = operand(self)?;
        while let Some(sign) = signs.chars().find(|&sign| self.take(sign)) {
            left = Formula::Call(sign.into(), vec![left, operand(self)?]);
        }
        Some(left)
    }

    fn sum(&mut self) -> Option<Formula> {
        self.chain("+-", |parser| parser.chain("*%", Self::atom))
    }

    fn atom(&mut self) -> Option<Formula> {
        if self.take('-') {
            return Some(Formula::Call("*".into(), vec![Formula::Number(-1.0), self.atom()?]));
        }
        let is_number = self.rest.starts_with(|first: char| first.is_ascii_digit());
        let goes_on = |at: usize, letter: char| {
            letter.is_alphanumeric()
                || "_.".contains(letter)
                || (is_number && letter == '-' && self.rest[..at].ends_with('e'))
        };
        let length =
            self.rest.char_indices().find(|&(at, letter)| !goes_on(at, letter)).map_or(self.rest.len(), |end| end.0);
        let word = Some(self.rest[..length].to_owned()).filter(|word| !word.is_empty())?;
        self.rest = self.rest[length..].trim_start();
        if let Ok(number) = word.parse() {
            Some(Formula::Number(number))
        } else if self.take('[') {
            let at = self.sum()?;
            self.expect(']').map(|()| Formula::Element(word, at.into()))
        } else if self.take('(') {
            let mut operands = vec![self.sum()?];
            while self.take(',') {
                operands.push(self.sum()?);
            }
            self.expect(')').map(|()| Formula::Call(word, operands))
        } else {
            Some(Formula::Name(word))
        }
    }
}

/// The values that a line has given so far. A number is an array of one.
pub struct Values {
    pub named: HashMap<String, Vec<f64>>,
    random: Rng,
    /// The subscripts of the array that is being filled, in a random order.
    shuffled: Vec<usize>,
}

impl Values {
    pub fn new() -> Self {
        Self { named: HashMap::new(), random: Rng::with_seed(1), shuffled: Vec::new() }
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.named.get(name)?.first().copied()
    }

    /// Makes an array, each element of which may use those before it.
    pub fn fill(&mut self, name: &str, length: usize, formula: &Formula) -> Result<(), String> {
        self.shuffled = (0..length).collect();
        self.random.shuffle(&mut self.shuffled);
        self.named.insert(name.to_owned(), vec![0.0; length]);
        (0..length).try_for_each(|at| self.set(name, at, formula))
    }

    pub fn set(&mut self, name: &str, at: usize, formula: &Formula) -> Result<(), String> {
        let value = self.evaluate(formula, at)?;
        self.element(name, at).map(|element| *element = value)
    }

    fn element(&mut self, name: &str, at: usize) -> Result<&mut f64, String> {
        self.named
            .get_mut(name)
            .and_then(|array| array.get_mut(at))
            .ok_or_else(|| format!("`{name}[{at}]` has no value"))
    }

    pub fn evaluate(&mut self, formula: &Formula, i: usize) -> Result<f64, String> {
        Ok(match formula {
            Formula::Number(number) => *number,
            Formula::Name(name) => match name.as_str() {
                "i" => i as f64,
                "uniform" => self.random.f64(),
                "shuffled" => self.shuffled[i] as f64,
                _ => *self.element(name, 0)?,
            },
            Formula::Element(name, at) => {
                let at = self.evaluate(at, i)? as usize;
                *self.element(name, at)?
            }
            Formula::Call(name, operands) => {
                let mut value = |formula| self.evaluate(formula, i);
                match (name.as_str(), &operands[..]) {
                    ("+", [a, b]) => value(a)? + value(b)?,
                    ("-", [a, b]) => value(a)? - value(b)?,
                    ("*", [a, b]) => value(a)? * value(b)?,
                    ("%", [a, b]) => value(a)? % value(b)?,
                    ("if", [test, a, b]) => value(test).and_then(|test| value(if test != 0.0 { a } else { b }))?,
                    ("cycle", _) => value(&operands[i % operands.len()])?,
                    ("below", [limit]) => (value(limit)? * self.random.f64()).floor(),
                    _ => return Err(format!("there is no `{name}` of {} operands", operands.len())),
                }
            }
        })
    }
}
