//! What an earlier build of the same nests generated. libtool compiles each source twice, and `make` does again after any
//! change to a header.

use loopcast_front::c::{Makeup, Nest, Outlined};
use loopcast_runtime::{Key, Macros};
use serde::{Deserialize, Serialize};

use super::Driver;
use super::worth::File;

/// They say how code is placed in memory, which changes no meaning.
const POSITION_MACROS: [&str; 4] = ["__pic__", "__PIC__", "__pie__", "__PIE__"];

/// The outcome of analysis and code generation.
#[derive(Serialize, Deserialize)]
pub struct Kept {
    /// One for each nest of the source.
    pub is_chosen: Vec<bool>,
    /// One for each version, if any nest is chosen.
    pub objects: Vec<Vec<u8>>,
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

/// That, and all that decides which of them are chosen and how they are compiled.
pub fn key(
    Driver { invocation, toolchain, .. }: &Driver,
    identity: &Key,
    file: &File,
    nests: &[(&Nest, &Makeup)],
) -> Key {
    let surroundings = Vec::from_iter(nests.iter().map(|(nest, makeup)| (&nest.call.threaded, makeup)));
    let choice = format!("{:?} {file:?} {surroundings:?}", invocation.takes_all_nests());
    let key = toolchain.compiler.key("kept").with_this_build().with(identity.to_hex());
    key.with_flags(&invocation.machine_flags()).with(choice)
}

fn bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain values and lists can be written")
}
