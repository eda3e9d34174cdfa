//! The marked code blocks of the pages in `docs/` work as shown. `tests/README.md` describes the marks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The line, the mark and the text of each block that has a mark.
fn marked_blocks(page: &str) -> Vec<(usize, &str, String)> {
    let (mut lines, mut blocks) = ((1..).zip(page.lines()), Vec::new());
    while let Some((number, opening)) = lines.find(|(_, line)| line.starts_with("```")) {
        let text = lines.by_ref().take_while(|(_, line)| *line != "```").flat_map(|(_, line)| [line, "\n"]).collect();
        blocks.extend(opening.split_once(' ').map(|(_, mark)| (number, mark, text)));
    }
    blocks
}

fn fits(pattern: &str, printed: &str) -> bool {
    let tidy = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (parts, printed): (Vec<_>, _) = (pattern.split("...").map(tidy).collect(), tidy(printed));
    let [first, middle @ .., last] = &parts[..] else { return parts[0] == printed };
    let rest = printed.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.iter().fold(rest, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
}

/// The program and the library that Cargo has built, as if installed.
fn prefix() -> TempDir {
    let (prefix, program) = (TempDir::new().unwrap(), Path::new(env!("CARGO_BIN_EXE_loopcast")));
    let place = |name: &str| prefix.path().join(name);
    symlink(program, place("loopcast")).unwrap();
    symlink(program.with_file_name("deps/libloopcast_c.so"), place("libloopcast.so")).unwrap();
    let (headers, libraries) = (root().join("bindings/c/include"), prefix.path().display());
    let flags = format!("Cflags: -I\"{}\"\nLibs: -L\"{libraries}\" -lloopcast\n", headers.display());
    fs::write(place("loopcast.pc"), format!("Name: loopcast\nDescription:\nVersion: 0\n{flags}")).unwrap();
    prefix
}

/// Gives the number of blocks that were run.
fn follow(page: &str, prefix: &Path) -> Result<usize, String> {
    let (folder, mut printed, mut count) = (TempDir::new().unwrap(), String::new(), 0);
    symlink(root().join("examples"), folder.path().join("examples")).unwrap();
    for (line, mark, text) in marked_blocks(page) {
        match mark {
            "run" => {
                let mut shell = Command::new("bash");
                shell.args(["-e", "-o", "pipefail", "-c", &text]).current_dir(folder.path());
                shell.env("PATH", format!("{}:{}", prefix.display(), std::env::var("PATH").unwrap()));
                shell.env("PKG_CONFIG_PATH", prefix).env("LD_LIBRARY_PATH", prefix).env_remove("LOOPCAST_ON");
                shell.env("LOOPCAST_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
                let output = shell.output().unwrap();
                (printed, count) = (String::from_utf8_lossy(&output.stdout).into(), count + 1);
                if !output.status.success() {
                    return Err(format!("{line}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)));
                }
            }
            "output" if fits(&text, &printed) => {}
            "output" => return Err(format!("{line}: the output is really\n{printed}")),
            _ => {
                let name = mark.strip_prefix("file=").ok_or(format!("{line}: `{mark}` is no mark"))?;
                fs::write(folder.path().join(name), text).unwrap();
            }
        }
    }
    Ok(count)
}

#[test]
fn every_page_works_as_shown() {
    let prefix = prefix();
    let files = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let page = fs::read_to_string(&path).unwrap();
        let count = follow(&page, prefix.path()).unwrap_or_else(|problem| panic!("{}:{problem}", path.display()));
        assert_eq!(count, page.matches("```sh run\n").count(), "{}", path.display());
    }
}

#[test]
fn a_page_that_is_wrong_fails() {
    let prefix = prefix();
    let page = |command: &str, output: &str| {
        let blocks = ["text file=a\none two\nthree", "sh\nfalse", &format!("sh run\n{command}"), output];
        follow(&blocks.map(|block| format!("```{block}\n```\n")).concat(), prefix.path())
    };
    assert_eq!(page("cat a", "text output\none two three"), Ok(1));
    assert_eq!(page("cat a; loopcast --version", "text output\none ... three\n...\nloopcast ..."), Ok(1));
    for wrong in ["one two", "two ...", "... two", "... three ... two ..."] {
        assert!(page("cat a", &format!("text output\n{wrong}")).unwrap_err().contains("really"), "{wrong}");
    }
    assert!(page("cat b | cat; true", "text").unwrap_err().starts_with("8: exit status"));
    assert!(page("true", "text outptu").unwrap_err().contains("no mark"));
}
