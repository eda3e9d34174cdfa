//! From `NAME=VALUE` to a function's arguments.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use loopcast_compiler::{Parameter, Shape, Signature, Sizes};
use loopcast_formats::number::{Value, element_of, number_for, scalar_of};
use loopcast_formats::text::suggest;
use loopcast_formats::{Array, Media, Wanted, npy};
use loopcast_runtime::Filed;

use crate::Usage;
use crate::formats::Format;

/// An argument.
pub enum Bound {
    /// A number of the parameter's type, in the first bytes.
    Number([u8; 8]),
    Array(Array),
}

/// All arguments of a call.
pub struct Binding {
    pub arguments: Vec<Bound>,
    /// What each argument's file tells outputs.
    media: Vec<Media>,
    /// What any of them does.
    shared: Media,
    /// For each array that has been left in its file, where it is.
    pub filed: Vec<Option<Filed>>,
}

/// What the files have given, by position.
struct Found<'a> {
    bound: Vec<Option<Bound>>,
    media: Vec<Media>,
    filed: Vec<Option<Filed>>,
    sizes: Sizes<'a>,
}

/// The values on the command line, by the position of their parameters.
pub struct Request<'a> {
    signature: &'a Signature,
    given: Vec<Option<(Given<'a>, &'a OsStr)>>,
    /// Whether arrays that need no conversion are left in their files.
    pub is_lazy: bool,
}

/// What the text after `NAME=` stands for.
pub enum Given<'a> {
    Number([u8; 8]),
    File(&'a Path, Format),
    /// Without a shape, the declared one.
    Zeros(Option<Vec<usize>>),
    Random(Option<Vec<usize>>),
}

/// The parameter that `NAME=TEXT` names, and the text. `form` is what such an argument should look like.
pub fn split<'a>(signature: &Signature, argument: &'a OsStr, form: &str) -> Result<(usize, &'a OsStr), Usage> {
    let (bytes, shown) = (argument.as_bytes(), argument.display());
    let names = || signature.parameters.iter().map(|it| it.name.as_str());
    let function = &signature.name;
    let Some(equals) = bytes.iter().position(|&byte| byte == b'=').filter(|&at| at > 0 && at + 1 < bytes.len()) else {
        return Err(Usage(format!("`{shown}` is not {form}; `{function}` takes {}", declarations(signature))));
    };
    let name = String::from_utf8_lossy(&bytes[..equals]);
    let unknown = || Usage(format!("`{function}` has no parameter `{name}`; {}", suggest(&name, names(), "it has")));
    Ok((names().position(|known| known == name).ok_or_else(unknown)?, OsStr::from_bytes(&bytes[equals + 1..])))
}

fn declarations(signature: &Signature) -> String {
    format!("({})", signature.parameters.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(", "))
}

/// Like a file's, a shape may end with a dimension for the numbers of a struct.
fn in_elements(parameter: &Parameter, mut shape: Vec<usize>) -> Vec<usize> {
    let numbers = element_of(parameter).leaves().len();
    let rank = if let Shape::Array(dimensions) = &parameter.shape { dimensions.len() } else { 2 };
    if numbers > 1 && shape.len() == rank + 1 && shape[rank] == numbers {
        shape.pop();
    }
    shape
}

/// Fails if a file is absent and may have been meant as an output.
pub fn ensure_present(Parameter { name, is_const, .. }: &Parameter, path: &Path) -> Result<()> {
    let text = path.display();
    ensure!(
        *is_const || path.try_exists().unwrap_or(true),
        "cannot read {name}={text}: there is no such file; to save `{name}` there, write -o {name}={text}"
    );
    Ok(())
}

/// Reads a parameter's array, some of whose declared sizes may be known.
pub fn read_array<T>(
    parameter: &Parameter,
    path: &Path,
    declared: Option<Vec<Option<i64>>>,
    read: impl FnOnce(&Wanted) -> Result<T>,
) -> Result<T> {
    ensure_present(parameter, path)?;
    let known = |sizes: Vec<Option<i64>>| sizes.into_iter().map(|size| size?.try_into().ok()).collect();
    let element = element_of(parameter);
    let wanted = Wanted { element: &element, sizes: declared.map(known) }.with_struct();
    read(&wanted).with_context(|| format!("cannot read {}={}", parameter.name, path.display()))
}

fn read_lazily(path: &Path, wanted: &Wanted) -> Result<(Array, Option<Filed>)> {
    let file = loopcast_formats::open(path)?;
    let (array, offset) = npy::read_if_converted(&file, wanted)?;
    Ok((array, offset.map(|offset| Filed { file: Arc::new(file), offset, name: path.display().to_string() })))
}

impl<'a> Given<'a> {
    pub fn parse(parameter: &Parameter, value: &'a OsStr) -> Result<Self, String> {
        let (name, declaration, text) = (&parameter.name, &parameter.text, value.to_string_lossy());
        if parameter.shape == Shape::Number {
            let number = Value::parse(&text, scalar_of(parameter));
            let number =
                number.ok_or_else(|| format!("`{declaration}` takes a number, such as {name}=3, not `{text}`"))?;
            return number_for(parameter, number).map(Self::Number);
        }
        let (kind, sizes) = text.split_once(':').map_or((&*text, None), |(kind, sizes)| (kind, Some(sizes)));
        let shape = || {
            let shape = sizes.map(|sizes| sizes.split('x').map(str::parse).collect()).transpose();
            let shape = shape.map(|shape| shape.map(|shape| in_elements(parameter, shape)));
            shape.map_err(|_| format!("`{text}` has no valid shape; write whole numbers, as in {kind}:1080x1920"))
        };
        match (kind, Format::of(value.as_ref())) {
            (_, Ok(format)) => Ok(Self::File(value.as_ref(), format)),
            ("zeros", _) => Ok(Self::Zeros(shape()?)),
            ("random", _) => Ok(Self::Random(shape()?)),
            _ => Err(format!(
                "`{declaration}` takes a .npy, .png, .jpg, .wav or .csv file, zeros:SHAPE or random:SHAPE, not `{text}`"
            )),
        }
    }
}

impl<'a> Request<'a> {
    /// Checks all that can be checked without opening a file.
    pub fn parse(signature: &'a Signature, arguments: &'a [OsString]) -> Result<Self, Usage> {
        let mut given: Vec<_> = signature.parameters.iter().map(|_| None).collect();
        for argument in arguments {
            let (position, value) = split(signature, argument, "NAME=VALUE")?;
            let parameter = &signature.parameters[position];
            if given[position].replace((Given::parse(parameter, value).map_err(Usage)?, value)).is_some() {
                return Err(Usage(format!("`{}` is given twice; keep one", parameter.name)));
            }
        }
        Ok(Self { signature, given, is_lazy: false })
    }

    /// Fails if an array that is only read has no value.
    pub fn ensure_inputs(&self) -> Result<(), Usage> {
        self.ensure_none_missing(|position, it| {
            it.shape != Shape::Number && it.is_const && self.given[position].is_none()
        })
    }

    fn ensure_none_missing(&self, is_missing: impl Fn(usize, &Parameter) -> bool) -> Result<(), Usage> {
        let missing = self.signature.parameters.iter().enumerate().filter(|&(position, it)| is_missing(position, it));
        let fix = |(_, Parameter { name, text, shape, .. }): (usize, &Parameter)| match shape {
            Shape::Number => format!("`{text}` has no value; add {name}=NUMBER"),
            _ => format!("`{text}` has no value; add {name}=FILE, {name}=random:SHAPE or {name}=zeros:SHAPE"),
        };
        let lines: Vec<_> = missing.map(fix).collect();
        if lines.is_empty() { Ok(()) } else { Err(Usage(format!("missing argument: {}", lines.join("\n  and ")))) }
    }

    /// The bits of each number that is given or follows from a shape.
    pub fn constants(&self) -> Result<Vec<Option<u64>>> {
        let bits = |bound| if let Some(Bound::Number(bytes)) = bound { Some(u64::from_le_bytes(bytes)) } else { None };
        Ok(self.read()?.bound.into_iter().map(bits).collect())
    }

    /// The files that arrays come from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.given
            .iter()
            .flatten()
            .filter_map(|(given, _)| if let Given::File(path, _) = given { Some(*path) } else { None })
    }

    /// Whether any array has a value.
    pub fn has_array(&self) -> bool {
        self.signature
            .parameters
            .iter()
            .zip(&self.given)
            .any(|(it, given)| it.shape != Shape::Number && given.is_some())
    }

    /// Reads the files, and finds the numbers.
    fn read(&self) -> Result<Found<'a>> {
        let parameters = &self.signature.parameters;
        let mut sizes = Sizes::new(self.signature);
        let mut bound: Vec<_> = parameters.iter().map(|_| None).collect();
        let (mut media, mut filed) = (vec![Media::default(); parameters.len()], vec![None; parameters.len()]);
        let given = || self.given.iter().enumerate().filter_map(|(position, given)| Some((position, given.as_ref()?)));
        for (position, (value, _)) in given() {
            if let Given::Number(bytes) = value {
                bound[position] = Some(Bound::Number(*bytes));
                if let Value::Int(value) = Value::load(parameters[position].element, bytes) {
                    sizes.set(position, value.try_into().unwrap_or(i64::MAX));
                }
            }
        }
        for (position, (value, text)) in given() {
            let text = text.display().to_string();
            match value {
                Given::File(path, format) => {
                    let read = |wanted: &Wanted| match format {
                        Format::Npy if self.is_lazy => {
                            read_lazily(path, wanted).map(|(array, place)| (array, Media::default(), place))
                        }
                        _ => format.read(path, wanted).map(|(array, found)| (array, found, None)),
                    };
                    let (array, found, place) =
                        read_array(&parameters[position], path, sizes.declared(position), read)?;
                    sizes.observe(position, &array.shape, &text)?;
                    (bound[position], media[position], filed[position]) = (Some(Bound::Array(array)), found, place);
                }
                Given::Zeros(Some(shape)) | Given::Random(Some(shape)) => sizes.observe(position, shape, &text)?,
                _ => {}
            }
        }
        sizes.solve()?;
        let rate = media.iter().find_map(|media| media.rate).map(|rate| rate as i64);
        for (position, parameter) in parameters.iter().enumerate() {
            let found =
                sizes.get(position).or(rate.filter(|_| parameter.name == "rate" && parameter.shape == Shape::Number));
            if let (None, Some(value)) = (&bound[position], found) {
                let number = number_for(parameter, Value::Int(value.into()));
                bound[position] = Some(Bound::Number(number.map_err(|why| anyhow!("{why}; declare a wider type"))?));
                sizes.set(position, value);
            }
        }
        Ok(Found { bound, media, filed, sizes })
    }

    /// Gives every parameter its argument.
    pub fn bind(&self) -> Result<Binding> {
        let Found { bound, media, filed, sizes } = self.read()?;
        self.ensure_none_missing(|position, it| it.shape == Shape::Number && bound[position].is_none())?;
        let fill = |(position, bound): (usize, Option<Bound>)| match bound {
            Some(bound) => Ok(bound),
            None => self.make(position, &sizes).map(Bound::Array),
        };
        let arguments: Vec<_> = bound.into_iter().enumerate().map(fill).collect::<Result<_>>()?;
        let named_rate =
            self.signature.parameters.iter().zip(&arguments).find_map(|(parameter, argument)| match argument {
                Bound::Number(bytes) if parameter.name == "rate" => {
                    Some(Value::load(parameter.element, bytes).as_f64())
                }
                _ => None,
            });
        let rate = named_rate.filter(|&rate| rate >= 1.0).map(|rate| rate.round() as usize);
        let shared =
            media.iter().fold(Media::default(), |all, one| all.or(*one)).or(Media { rate, ..Media::default() });
        Ok(Binding { arguments, media, shared, filed })
    }

    /// An array that comes from no file.
    fn make(&self, position: usize, sizes: &Sizes) -> Result<Array> {
        let parameter @ Parameter { name, text, .. } = &self.signature.parameters[position];
        let given = self.given[position].as_ref().map(|(given, _)| given);
        let shape = if let Some(Given::Zeros(Some(shape)) | Given::Random(Some(shape))) = given {
            shape.clone()
        } else {
            let Some(declared) =
                sizes.declared(position).and_then(|sizes| sizes.into_iter().collect::<Option<Vec<_>>>())
            else {
                let example = if matches!(parameter.shape, Shape::Rows(_)) { "" } else { "1000 or " };
                bail!(Usage(format!(
                    "missing argument: the size of `{text}` is not known; \
                     add {name}=FILE, or {name}=zeros:SHAPE with a shape such as {example}1080x1920"
                )));
            };
            let least = declared.iter().min().unwrap_or(&0);
            ensure!(*least >= 0, "`{text}` would have a size of {least}; sizes cannot be negative");
            declared.into_iter().map(usize::try_from).collect::<Result<_, _>>()?
        };
        let mut array =
            Array::zeros(&element_of(parameter), &shape).with_context(|| format!("cannot make `{name}`"))?;
        match given {
            Some(Given::Random(_)) => array.randomise(position as u64),
            _ => array.bytes.touch(),
        }
        Ok(array)
    }
}

impl Binding {
    /// The argument at a position that is not a number's.
    pub fn array(&self, position: usize) -> &Array {
        match &self.arguments[position] {
            Bound::Array(array) => array,
            Bound::Number(_) => unreachable!("the parameter is an array"),
        }
    }

    /// What the output of the array at a position inherits.
    pub fn media(&self, position: usize) -> Media {
        self.media[position].or(self.shared)
    }
}
