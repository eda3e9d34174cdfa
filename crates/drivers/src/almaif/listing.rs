//! `LOOPCAST_ALMAIF`, and the variable that says how long a device may be silent.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::layout::Spacing;

const VARIABLE: &str = "LOOPCAST_ALMAIF";
pub(super) const TIMEOUT: &str = "LOOPCAST_ALMAIF_TIMEOUT";
const USUAL_PATIENCE: Duration = Duration::from_secs(5);
const FORM: &str = "PATH[@OFFSET]=ID,ID,...";

/// What the user says of one accelerator, since it cannot say so itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    /// `/dev/mem`, a UIO node or a plain file.
    pub path: PathBuf,
    /// Where its registers are, as `mmap` takes it.
    pub offset: u64,
    /// The ids of its kernels.
    pub kernels: Vec<u64>,
    /// How it wants their arguments.
    pub spacing: Spacing,
    /// What is loaded while it is in reset.
    pub firmware: Option<PathBuf>,
    /// The rate of the clock that its times are on.
    pub ticks_per_second: f64,
    /// How long one packet may take.
    pub patience: Duration,
}

/// A number as C writes it.
fn number(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', _, ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}

fn variable(name: &str) -> Result<Option<String>, String> {
    let text = std::env::var_os(name).map(|text| text.into_string().map_err(|_| format!("{name} is not UTF-8")));
    Ok(text.transpose()?.filter(|text| !text.trim().is_empty()))
}

impl Listing {
    /// A device with the usual settings.
    pub fn new(path: PathBuf, kernels: Vec<u64>) -> Self {
        let (offset, spacing, firmware) = Default::default();
        Self { path, offset, kernels, spacing, firmware, ticks_per_second: 1e9, patience: USUAL_PATIENCE }
    }

    /// All that the environment lists.
    pub fn from_env() -> Result<Vec<Self>, String> {
        let text = variable(VARIABLE)?.ok_or_else(|| format!("{VARIABLE} lists no accelerator: set it to {FORM}"))?;
        let seconds = |text: String| {
            let time = text.trim().parse().ok().filter(|it| (1e-3..=1e6).contains(it)).map(Duration::from_secs_f64);
            time.ok_or_else(|| format!("{TIMEOUT} is `{text}`; give seconds, such as 30"))
        };
        let patience = variable(TIMEOUT)?.map_or(Ok(USUAL_PATIENCE), seconds)?;
        Ok(Self::parse_all(&text)?.into_iter().map(|listing| Self { patience, ..listing }).collect())
    }

    /// Reads entries that are joined by `;`.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, String> {
        let entries = text.split(';').map(str::trim).filter(|entry| !entry.is_empty());
        let parse = |entry| Self::parse(entry).map_err(|why| format!("in {VARIABLE}, `{entry}` {why}"));
        let all: Vec<_> = entries.map(parse).collect::<Result<_, _>>()?;
        if all.is_empty() { Err(format!("{VARIABLE} lists no accelerator: set it to {FORM}")) } else { Ok(all) }
    }

    fn parse(entry: &str) -> Result<Self, String> {
        let (place, words) = entry.rsplit_once('=').ok_or_else(|| format!("lists no kernels; write {FORM}"))?;
        // A path may have an `@` too.
        let at = place.rsplit_once('@').filter(|(_, offset)| !offset.contains('/'));
        let (path, offset) = at.map_or((place.trim(), "0"), |(path, offset)| (path.trim(), offset.trim()));
        let offset = number(offset).ok_or_else(|| format!("has the offset `{offset}`; give one such as 0x40000000"))?;
        let mut listing = Self { offset, ..Self::new(path.into(), Vec::new()) };
        for word in words.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let rate = |text: &str| text.parse().ok().filter(|rate| (1.0..=1e12).contains(rate));
            match word.split_once(':') {
                None if let Some(id) = number(word) => {
                    listing.kernels.extend(Some(id).filter(|id| !listing.kernels.contains(id)))
                }
                Some(("stride", "128")) => listing.spacing = Spacing::Strided,
                Some(("firmware", file)) => listing.firmware = Some(file.into()),
                Some(("clock", text)) if let Some(rate) = rate(text) => listing.ticks_per_second = rate,
                _ => {
                    return Err(format!(
                        "has `{word}`, which is not a kernel's id, stride:128, firmware:FILE or clock:HZ"
                    ));
                }
            }
        }
        match (path.is_empty(), listing.kernels.is_empty()) {
            (true, _) => Err(format!("has no path; write {FORM}")),
            (_, true) => Err(format!("lists no kernels; write {FORM}")),
            _ => Ok(listing),
        }
    }

    /// Its path and offset.
    pub fn place(&self) -> String {
        let path = self.path.display().to_string();
        let needs_offset = self.offset > 0 || path.rsplit('/').next().is_some_and(|name| name.contains('@'));
        if needs_offset { format!("{path}@{:#x}", self.offset) } else { path }
    }
}

/// The entry for a device that has no firmware and counts nanoseconds.
impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let stride = (self.spacing == Spacing::Strided).then(|| "stride:128".into());
        let words: Vec<_> = self.kernels.iter().map(u64::to_string).chain(stride).collect();
        write!(out, "{}={}", self.place(), words.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_take_c_numbers_and_options() {
        let all =
            Listing::parse_all(" /dev/mem@0x43C00000 = 1, 0x2,014,1 ; /a@b/c=d=9,stride:128,clock:1e8,firmware:f.img;")
                .unwrap();
        assert_eq!(all[0], Listing { offset: 0x43C0_0000, ..Listing::new("/dev/mem".into(), vec![1, 2, 12]) });
        let (spacing, firmware) = (Spacing::Strided, Some("f.img".into()));
        assert_eq!(
            all[1],
            Listing { spacing, firmware, ticks_per_second: 1e8, ..Listing::new("/a@b/c=d".into(), vec![9]) }
        );
        let odd = Listing::new("/tmp/a@b".into(), vec![1, 2]);
        assert_eq!(Listing::parse_all(&odd.to_string()).unwrap(), [odd]);
    }

    #[test]
    fn a_wrong_entry_is_named() {
        let cases = [
            ("x", "lists no kernels"),
            ("x=", "lists no kernels"),
            ("=1", "has no path"),
            ("x@4k=1", "offset `4k`"),
            ("x=add", "has `add`"),
            ("x=1,stride:64", "has `stride:64`"),
        ];
        for (entry, cause) in cases {
            let error = Listing::parse_all(&format!("good=1;{entry}")).unwrap_err();
            assert!(error.contains(&format!("`{entry}`")) && error.contains(cause), "{error}");
        }
    }
}
