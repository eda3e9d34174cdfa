//! Built-ins in place of a file.

use crate::{Folder, assert_says, fails, succeeds};

#[test]
fn they_run_and_are_listed_with_no_compiler() {
    let folder = Folder::with("");
    folder.write("a.csv", "1,2\n3,4\n");
    let bare = |words: &str| {
        let mut command = folder.command(words);
        command
            .env("PATH", folder.path("nothing"))
            .env_remove("LOOPCAST_CC")
            .env("LOOPCAST_CACHE", folder.path("cache"));
        // PoCL itself needs a linker.
        command.env("OCL_ICD_VENDORS", folder.path(""));
        command
    };
    fails(&mut bare("run f.c"), 1, &["cc"]);
    for (device, id) in [("auto", "cpu"), ("cpu", "cpu"), ("gles", "gles:0")] {
        let printed = succeeds(&mut bare(&format!("run matmul_i32 a=a.csv b=a.csv -o out=c.csv --on {device} --json")));
        assert_says(&printed, &[&format!("\"device\":\"{id}\"")]);
        assert_eq!(folder.lines("c.csv"), "7,10 15,22");
    }
    assert_says(&succeeds(&mut bare("advise add_i32 --seconds 1 --json")), &["\"cpu\""]);
    let declared = "  int64_t dot_u8(int n, const uint8_t a[n], const uint8_t b[n])\n";
    assert_says(&succeeds(&mut bare("builtins")), &[declared, "(tuned for gles)"]);
    let listed: serde_json::Value = serde_json::from_str(&succeeds(&mut bare("builtins --json"))).unwrap();
    assert_eq!(listed["builtins"][1]["name"], "add_i32");
    assert_eq!(listed["builtins"][1]["parameters"][3], "int out[n]");
}

#[test]
fn they_can_be_checked_and_explained() {
    let folder = Folder::with("");
    assert!(folder.json("run convolve_f32 in=random:500 kernel=random:9 --check")["check"].is_object());
    let explained = folder.json("explain matmul_u8");
    assert_eq!(explained["functions"].as_array().unwrap().len(), 1);
    assert_eq!(explained["functions"][0]["loops"][0]["verdict"], "parallel");
}

#[test]
fn a_file_wins_and_a_wrong_name_gets_a_guess() {
    let folder = Folder::with("");
    assert_eq!(folder.ok("run max_u8 in=zeros:3"), "0\n");
    folder.fails("run max_u8 --fn other", 2, &["leave out --fn"]);
    folder.fails("run matmul_f23", 1, &["no file or built-in `matmul_f23`", "`matmul_f32`"]);
    folder.write("max_u8", "int mine(void) { return 7; }");
    assert_eq!(folder.ok("run max_u8"), "7\n");
}
