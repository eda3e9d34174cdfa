//! The C compiler for the machine that loopcast is being built for.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Compiler {
    tool: cc::Tool,
    folder: PathBuf,
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("the sources are UTF-8")
}

impl Compiler {
    /// It follows `CC` and `CFLAGS`, and puts its files in a folder.
    pub fn new(folder: &Path) -> Self {
        let tool = cc::Build::new().opt_level(2).debug(false).warnings(false).pic(true).get_compiler();
        Self { tool, folder: folder.into() }
    }

    pub fn macros(&self) -> String {
        output_of(self.tool.to_command().args(["-E", "-dM", "-x", "c", "/dev/null"]))
    }

    /// The file is named from the folder above this crate, as messages will show it.
    pub fn preprocess(&self, file: &str) -> String {
        output_of(self.tool.to_command().current_dir("..").args(["-E", "-nostdinc", file]))
    }

    /// Most changes to loopcast leave most generated text as it was, and then the last object is kept.
    pub fn object(&self, name: &str, text: &str, flags: &[&str]) -> PathBuf {
        let [source, object, stamp] = ["c", "o", "stamp"].map(|ending| self.folder.join(format!("{name}.{ending}")));
        let mut command = self.tool.to_command();
        command.args(flags).args(["-w", "-fvisibility=hidden", "-c"]).arg(&source).arg("-o").arg(&object);
        let inputs = format!("{command:?}\n{}{text}", self.macros());
        if !fs::read_to_string(&stamp).is_ok_and(|last| last == inputs) {
            fs::write(&stamp, "").and_then(|()| fs::write(&source, text)).expect("OUT_DIR is writable");
            output_of(&mut command);
            fs::write(&stamp, inputs).expect("OUT_DIR is writable");
        }
        object
    }

    pub fn link(&self, objects: &[PathBuf], name: &str) {
        let flags = ["-shared", "-s", "-pthread", "-Wl,--gc-sections,-z,defs", "-lm", "-o"];
        output_of(self.tool.to_command().args(objects).args(flags).arg(self.folder.join(name)));
    }
}
