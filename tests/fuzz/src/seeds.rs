//! Valid inputs to start from, most of them the project's own examples and cases.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const JAVA_DATA: &str = include_str!("../../cases/java/Data.java");

fn paths(places: &[&str], ending: &str) -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let listed = places.iter().flat_map(|place| fs::read_dir(root.join(place)).expect("the folder is there").flatten());
    let mut found: Vec<_> =
        listed.map(|it| it.path()).filter(|it| it.extension().is_some_and(|it| it == ending)).collect();
    found.sort();
    found
}

fn contents(places: &[&str], ending: &str) -> Vec<Vec<u8>> {
    paths(places, ending).iter().map(|path| fs::read(path).expect("the file is there")).collect()
}

/// Each paragraph of some sources that has a function in it.
fn paragraphs(sources: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let each = |source: &Vec<u8>| Vec::from_iter(String::from_utf8_lossy(source).split("\n\n").map(Vec::from));
    sources.iter().flat_map(each).filter(|it| it.contains(&b'{')).collect()
}

pub fn eqc() -> Vec<Vec<u8>> {
    contents(&["crates/eqc/tests", "examples/nbody"], "eqc")
}

pub fn consoles() -> Vec<Vec<u8>> {
    contents(&["crates/mixer/tests/mixer", "examples/mixer", "benches/mixer"], "toml")
}

pub fn values() -> Vec<Vec<u8>> {
    let lines = [
        "a=-7 b=0x10 c=1e3 d=nan e=-inf f=1",
        "a=zeros:4x5 b=zeros c=zeros:2x3",
        "n=6 m=2",
        "a=zeros:9 b=zeros:3x3 c=zeros:0",
    ];
    lines.map(Vec::from).into()
}

pub fn files() -> Vec<Vec<u8>> {
    let npy = |header: &str| [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), &[0; 48]].concat();
    let format = b"RIFF\x2c\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\x44\xac\0\0\x10\xb1\x02\0\x04\0\x10\0";
    let mut all = vec![
        npy("{'descr': '>i8', 'fortran_order': True, 'shape': (2, 3), }"),
        npy("{'descr': [('x', '<f4'), ('y', '<f2'), ('tag', '<i2')], 'fortran_order': False, 'shape': (6,), }"),
        [&format[..], b"data\x08\0\0\0\x01\0\x02\0\x03\0\x04\0"].concat(),
        "\u{feff}x;y;tag\r\n1,5;2;3\r\n\"4\";5e-1;6\r\n".into(),
        "1,2,3\n4,5,6\n".into(),
    ];
    all.extend(contents(&["examples"], "png"));
    all
}

/// Preprocessed, with only the few declarations that they need in place of their headers.
pub fn c() -> Vec<Vec<u8>> {
    let start = "typedef unsigned char uint8_t; typedef unsigned uint32_t; typedef unsigned long size_t, uint64_t; float sqrtf(float);\n";
    let folders =
        ["tests/cases/answers", "tests/cases/kernels", "tests/cases/methods", "crates/front/tests/c/programs"];
    let without_comments = |path: &PathBuf| {
        let output = Command::new("gcc").args(["-fpreprocessed", "-E"]).arg(path).output().expect("gcc runs");
        String::from_utf8_lossy(&output.stdout)
            .replace("CASE(", "uint64_t (")
            .replace(") {\n  uint64_t h", ")(void) {\n  uint64_t h")
            .into()
    };
    let sources = paths(&folders, "c").iter().map(without_comments).collect();
    paragraphs(sources).into_iter().map(|text| [start.as_bytes(), &text].concat()).collect()
}

pub fn rust() -> Vec<Vec<u8>> {
    paragraphs(contents(&["tests/cases/rust/answers", "tests/cases/rust/language", "tests/cases/rust/speed"], "rs"))
}

pub fn java() -> Vec<Vec<u8>> {
    let in_any_file = |source: Vec<u8>| {
        String::from_utf8_lossy(&source).replace("public class", "class").replace("public final class", "class").into()
    };
    contents(&["tests/cases/java/answers", "tests/cases/java/language"], "java").into_iter().map(in_any_file).collect()
}
