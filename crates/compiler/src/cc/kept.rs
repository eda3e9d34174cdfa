//! What an earlier build of the same nests generated. libtool compiles each source twice, and `make` does again after any
//! change to a header.

use loopcast_front::c::{Makeup, Nest, Outlined};
use loopcast_runtime::{Key, Macros};
use serde::{Deserialize, Serialize};

use super::Driver;
use super::slight::Slight;
use super::worth::File;

/// They say how code is placed in memory, which changes no meaning.
const POSITION_MACROS: [&str; 4] = ["__pic__", "__PIC__", "__pie__", "__PIE__"];

/// The outcome of analysis and code generation. The toolchain keeps the objects.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub chosen: Vec<Chosen>,
    /// The C of each version, if any nest is chosen.
    pub units: Vec<String>,
}

/// A nest that calls generated code.
#[derive(Serialize, Deserialize)]
pub struct Chosen {
    /// Its place among the nests of the source.
    pub number: usize,
    pub slight: Option<Slight>,
}

impl Kept {
    pub fn find(driver: &Driver, key: &Key) -> Option<Self> {
        postcard::from_bytes(&driver.toolchain.cache.get(key)?).ok()
    }

    pub fn store(&self, driver: &Driver, key: &Key) {
        driver.toolchain.cache.put(key, &bytes(self));
    }
}

/// All that decides what the nests of a source compute, and what they say of themselves.
pub fn identity(driver: &Driver, macros: &Macros, functions: &[Outlined]) -> Key {
    let is_about_position = |line: &str| line.split(' ').nth(1).is_some_and(|name| POSITION_MACROS.contains(&name));
    let mut lines = Vec::from_iter(macros.text.lines().filter(|line| !is_about_position(line)));
    lines.sort_unstable();
    let nests = Vec::from_iter(functions.iter().flat_map(|it| &it.nests).map(|nest| &nest.function));
    let settings = format!("{:?} {:?}", driver.invocation.math, driver.versions.levels());
    Key::new("unit").with(bytes(&nests)).with(lines.join("\n")).with(settings)
}

/// That, and all that decides which of them are chosen.
pub fn key(driver: &Driver, identity: &Key, file: &File, nests: &[(&Nest, &Makeup)]) -> Key {
    let surroundings = Vec::from_iter(nests.iter().map(|(nest, makeup)| (&nest.call.threaded, makeup)));
    let choice = format!("{:?} {file:?} {surroundings:?}", driver.invocation.takes_all_nests());
    Key::new("kept").with_this_build().with(identity.to_hex()).with(choice)
}

fn bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain values and lists can be written")
}
