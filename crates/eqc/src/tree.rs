//! From tokens to nested fields. What passes here has the shapes that the grammar gives.

use crate::Error;
use crate::grammar::{self, Rules, Shape};
use crate::names::{quote, suggest};
use crate::tokens::{Kind, Place, Token, Tokens};

/// Every later pass recurses as deep as the file does.
const MOST_DEPTH: usize = 64;

/// A word and what follows it: one value, a list of them, or a block of fields.
pub struct Field<'a> {
    pub word: &'a str,
    pub place: Place,
    pub values: Vec<Token<'a>>,
    pub fields: Vec<Field<'a>>,
}

impl<'a> Field<'a> {
    pub fn all(&self, word: &str) -> impl DoubleEndedIterator<Item = &Field<'a>> {
        self.fields.iter().filter(move |field| field.word == word)
    }

    /// A field that is repeated replaces the earlier one, as in Equalizer.
    pub fn last(&self, word: &str) -> Option<&Field<'a>> {
        self.all(word).next_back()
    }

    pub fn value(&self, word: &str) -> Option<&Token<'a>> {
        self.last(word)?.values.first()
    }

    pub fn text(&self, word: &str) -> Option<&'a str> {
        self.value(word).map(|token| token.text).filter(|text| !text.is_empty())
    }
}

/// The whole file, as one block.
pub fn parse(text: &str) -> Result<Field<'_>, Error> {
    let fields = Parser { tokens: Tokens::new(text), open: Vec::new() }.fields("the file", grammar::FILE)?;
    Ok(Field { word: "", place: Place::START, values: Vec::new(), fields })
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    /// The brackets that are not closed yet.
    open: Vec<Token<'a>>,
}

impl<'a> Parser<'a> {
    /// The next token, once it is known that brackets match so far.
    fn next(&mut self) -> Result<Token<'a>, Error> {
        let token = self.tokens.next()?;
        match token.kind {
            Kind::Open(_) if self.open.len() == MOST_DEPTH => {
                return Err(token.place.error(format!("brackets are nested more than {MOST_DEPTH} deep")));
            }
            Kind::Open(_) => self.open.push(token),
            Kind::Close(_) | Kind::End => match self.open.pop() {
                None if token.kind == Kind::End => {}
                None => return Err(token.place.error(format!("this {} closes nothing", token.show()))),
                Some(open) if matches!((open.text, token.text), ("{", "}") | ("[", "]") | ("(", ")")) => {}
                Some(open) => {
                    let (bracket, line, found) = (open.show(), open.place.line, token.show());
                    return Err(token
                        .place
                        .error(format!("the {bracket} on line {line} is not closed before {found}")));
                }
            },
            _ => {}
        }
        Ok(token)
    }

    /// Reads up to and including the closing bracket.
    fn fields(&mut self, block: &str, rules: Rules) -> Result<Vec<Field<'a>>, Error> {
        let mut fields = Vec::new();
        loop {
            let token = self.next()?;
            match token.kind {
                Kind::Close(_) | Kind::End => return Ok(fields),
                Kind::Word => match grammar::shape(rules, token.text) {
                    Some(shape) => fields.push(self.field(token, shape)?),
                    None => {
                        let advice = || suggest(token.text, grammar::words(rules));
                        let unknown =
                            || token.place.error(format!("unknown word {} in {block}; {}", token.show(), advice()));
                        return Err(misplaced(token).unwrap_or_else(unknown));
                    }
                },
                _ => return Err(token.place.error(format!("expected a word in {block}, found {}", token.show()))),
            }
        }
    }

    fn field(&mut self, word: Token<'a>, shape: Shape) -> Result<Field<'a>, Error> {
        let mut field = Field { word: word.text, place: word.place, values: Vec::new(), fields: Vec::new() };
        let token = self.next()?;
        match (shape, token.kind) {
            (Shape::Block(rules), Kind::Open('{')) => field.fields = self.fields(&word.show(), rules())?,
            (Shape::Channel, Kind::Open('(')) => field.fields = self.fields("`channel ( )`", grammar::DESTINATION)?,
            (Shape::List | Shape::IgnoredValue, Kind::Open('[')) => field.values = self.list(token)?,
            (Shape::IgnoredBlock, Kind::Open('{')) => self.skip_block()?,
            (Shape::IgnoredValue, Kind::Word) if token.is("CORE") || token.is("SOCKET") => {
                self.field(token, Shape::Count)?;
            }
            _ => match expected(shape, token) {
                None => field.values.push(token),
                Some(wanted) => {
                    return Err(token.place.error(format!("{} takes {wanted}, not {}", word.show(), token.show())));
                }
            },
        }
        Ok(field)
    }

    fn list(&mut self, open: Token) -> Result<Vec<Token<'a>>, Error> {
        let mut values = Vec::new();
        loop {
            let token = self.next()?;
            match token.kind {
                Kind::Close(_) => return Ok(values),
                Kind::Word | Kind::Number(_) => values.push(token),
                _ => {
                    let (line, found) = (open.place.line, token.show());
                    return Err(token.place.error(format!("the list that starts on line {line} cannot hold {found}")));
                }
            }
        }
    }

    fn skip_block(&mut self) -> Result<(), Error> {
        let depth = self.open.len();
        while self.open.len() >= depth {
            misplaced(self.next()?).map_or(Ok(()), Err)?;
        }
        Ok(())
    }
}

fn misplaced(token: Token) -> Option<Error> {
    let home = grammar::home(token.text).filter(|_| token.kind == Kind::Word)?;
    Some(token.place.error(format!("{} belongs directly in {home}", quote(token.text))))
}

/// What should have stood there, unless `token` is a whole value of this shape.
fn expected(shape: Shape, token: Token) -> Option<String> {
    let is_text = token.kind == Kind::Text;
    let is_reference = is_text || token.count().is_some();
    let is_value = is_text || token.kind == Kind::Word || token.number().is_some();
    let (fits, wanted) = match shape {
        Shape::Text => (is_text, "a string in double quotes"),
        Shape::Number => (token.number().is_some(), "a number"),
        Shape::Count => (token.count().is_some(), "a whole number from 0"),
        Shape::Reference => (is_reference, "a name in double quotes or an index"),
        Shape::ReferenceOrOff => (is_reference || token.is("OFF"), "a name in double quotes, an index or `OFF`"),
        Shape::Channel => (is_text, "a name in double quotes or `( ... )`"),
        Shape::IgnoredValue => (is_value, "a value"),
        Shape::List => (false, "a list in `[ ]`"),
        Shape::Block(_) | Shape::IgnoredBlock => (false, "a block in `{ }`"),
        Shape::Choice(words) => {
            let fits = words.split(' ').any(|word| word.eq_ignore_ascii_case(token.text));
            return (!fits).then(|| format!("one of `{}`", words.replace(' ', "`, `")));
        }
    };
    (!fits).then(|| wanted.into())
}
