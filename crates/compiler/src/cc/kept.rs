//! What an earlier build of the same source generated. libtool compiles each source twice, and `make` does again after any
//! change to a header.

use loopcast_runtime::{Key, Macros};
use serde::{Deserialize, Serialize};

use super::Driver;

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
    pub fn find(driver: &Driver, identity: &Key) -> Option<Self> {
        postcard::from_bytes(&driver.toolchain.cache.get(&key(driver, identity))?).ok()
    }

    pub fn store(&self, driver: &Driver, identity: &Key) {
        let bytes = postcard::to_stdvec(self).expect("lists of plain values can be written");
        driver.toolchain.cache.put(&key(driver, identity), &bytes);
    }
}

/// All that decides what the nests of a preprocessed source compute.
pub fn identity(driver: &Driver, macros: &Macros, text: &[u8]) -> Key {
    let is_about_position = |line: &str| line.split(' ').nth(1).is_some_and(|name| POSITION_MACROS.contains(&name));
    let mut lines = Vec::from_iter(macros.text.lines().filter(|line| !is_about_position(line)));
    lines.sort_unstable();
    let settings = format!("{:?} {:?}", driver.invocation.math, driver.versions.levels());
    Key::new("unit").with(text).with(lines.join("\n")).with(settings)
}

fn key(Driver { invocation, toolchain, .. }: &Driver, identity: &Key) -> Key {
    let key = toolchain.compiler.key("kept").with_this_build().with(identity.to_hex());
    key.with_flags(&invocation.machine_flags()).with([u8::from(invocation.takes_all_nests())])
}
