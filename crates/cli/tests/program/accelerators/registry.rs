//! Kernels that users register.

use super::{Running, devices};
use crate::{Folder, assert_says, fails, succeeds};

const SOURCE: &str = "#include <stdint.h>
    void crc(int n, uint32_t polynomial, const uint8_t in[n], uint32_t out[1]) {
      uint32_t crc = ~0u;
      for (int i = 0; i < n; i++) {
        crc ^= in[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
      }
      out[0] = ~crc;
    }
    void gain(int n, const short in[n], short out[n], int factor) {
      for (int i = 0; i < n; i++) { int x = in[i] * factor >> 4; out[i] = x > 32767 ? 32767 : x; }
    }
    void louder(int h, int w, int by, short x[h][w]) {
      for (int y = 0; y < h; y++)
        for (int i = 0; i < w; i++) {
          int scaled = (by + 1) * x[y][i] >> 4;
          if (scaled > 32767) x[y][i] = 32767; else x[y][i] = scaled;
        }
    }
    int returns(int n, int x[n]) { return n; }
    void bare(int n, int *x) {}
    void prints(int n, int x[n]) { extern int puts(const char *); puts(\"\"); }";
const KERNELS: &str = "
[[kernel]]
name = 'acme.crc32'
id = 1000
file = '../f.c'
function = 'crc'
grid = ['n']
arguments = ['in', 'out', 'polynomial']

[[kernel]]
name = 'acme.gain'
id = 13
file = '../f.c'
function = 'gain'
multiples = { n = 4 }
";

#[test]
fn a_registered_kernel_runs_by_name_anywhere_and_takes_loops_that_are_the_same() {
    let folder = Folder::with(SOURCE);
    std::fs::create_dir(folder.path("own")).unwrap();
    folder.write("own/kernels.toml", format!("\u{feff}{}", KERNELS.replace('\n', "\r\n")));
    folder.write("digits.csv", (b'1'..=b'9').map(|digit| format!("{digit}\n")).collect::<String>());
    let emulator = Running::start(
        folder.command("almaif emulate device acme.crc32 13").env("LOOPCAST_KERNELS", "own/kernels.toml"),
    );
    let command = |words: &str| {
        let mut command = emulator.command(&folder, words);
        command.env("LOOPCAST_KERNELS", "own/kernels.toml");
        command
    };
    let report =
        |words: &str| serde_json::from_str(&succeeds(&mut command(&format!("run {words} --json --check")))).unwrap();
    for (on, ran_on) in [("almaif", &["almaif:0"][..]), ("almaif,cpu", &["almaif:0"]), ("cpu", &[])] {
        let report = report(&format!("acme.crc32 in=digits.csv polynomial=3988292384 -o out=crc.csv --on {on}"));
        assert_eq!((&devices(&report)[..], folder.lines("crc.csv")), (ran_on, 0xCBF4_3926_u32.to_string()));
    }
    assert_eq!(devices(&report("acme.gain in=random:100 factor=40 --on gles")), ["gles:0"]);
    assert_eq!(devices(&report("f.c --fn louder x=random:10x6 by=900 --on almaif")), ["almaif:0"]);
    fails(&mut command("run acme.gain in=random:7 factor=1 --on almaif"), 1, &["takes multiples of 4 for `n`, not 7"]);
    fails(&mut command("run pocl.countred pixels=zeros:7 --on almaif"), 1, &["almaif:0"]);
    assert_says(&succeeds(&mut command("almaif conform")), &["acme.crc32 (id 1000): all", "acme.gain (id 13): all"]);
    assert_says(
        &succeeds(&mut command("builtins")),
        &["registered in own/kernels.toml\n  void acme.crc32(int n,", "(id 13)"],
    );
}

#[test]
fn a_call_by_name_keeps_its_numbers_and_a_flag_is_only_0_or_1() {
    let folder = Folder::with(
        "void mask(int n, const int in[n], int out[n], int bits) { for (int i = 0; i < n; i++) out[i] = in[i] & ((1u << bits) - 1); }
         void gate(int n, const int in[n], int out[n], _Bool on) { for (int i = 0; i < n; i++) out[i] = in[i] * on; }
         void scale(int n, const int in[n], int out[n], int by) { for (int i = 0; i < n; i++) out[i] = in[i] * by; }",
    );
    let entry = |name, id| format!("[[kernel]]\nname = '{name}'\nid = {id}\nfile = 'f.c'\nfunction = '{name}'\n");
    folder.write("k.toml", entry("mask", 1000) + &entry("gate", 1001));
    let emulator = Running::start(folder.command("almaif emulate device mask gate").env("LOOPCAST_KERNELS", "k.toml"));
    let run = |words: &str| {
        let mut command = emulator.command(&folder, &format!("run {words} in=random:100 --on almaif --check --json"));
        command.env("LOOPCAST_KERNELS", "k.toml");
        command
    };
    for words in ["mask bits=5", "f.c --fn scale by=1"] {
        assert_eq!(devices(&serde_json::from_str(&succeeds(&mut run(words))).unwrap()), ["almaif:0"], "{words}");
    }
    fails(&mut run("f.c --fn scale by=5"), 1, &["takes 0 or 1 for `on`, not 5"]);
}

#[test]
fn a_wrong_entry_is_named_with_its_line() {
    let folder = Folder::with(SOURCE);
    let cases = [
        ("name = 'a'\nid = 1\nfile = 'f.c'", "k.toml:3: `a` shares the id 1 with `pocl.add.i32`"),
        ("name = 'add_u8'\nid = 50\nfile = 'f.c'", "shares its name"),
        ("name = 'a;b'\nid = 50\nfile = 'f.c'", "may have only letters"),
        ("name = 'a'\nid = -1\nfile = 'f.c'", "k.toml:4: "),
        ("name = 'a'\nfile = 'f.c'", "missing field `id`"),
        ("name = 'a'\nid = 50\nfile = 'f.c'\ngird = []", "k.toml:6: unknown field `gird`"),
        ("name = 'a'\nid = 50\nfile = 'g.c'", "k.toml:3: `a` cannot be registered: cannot read g.c"),
        ("name = 'a'\nid = 50\nfile = 'f.c'", "f.c has 6 functions; name one with `function`"),
        ("function = 'absent'", "has no function `absent`"),
        ("function = 'returns'", "it returns a value"),
        ("function = 'bare'", "`int *x` has no size"),
        ("function = 'prints'", "f.c:22: "),
        ("function = 'gain'\ngrid = ['in']", "`grid` cannot have `const short in[n]`"),
        ("function = 'gain'\narguments = ['in', 'out']", "`factor` is in neither"),
        ("function = 'gain'\narguments = ['in', 'in', 'out', 'factor']", "`in` is listed twice"),
        ("function = 'gain'\nmultiples = { m = 2 }", "`multiples` has `m`, which is not a parameter"),
        ("function = 'gain'\nmultiples = { n = 0 }", "`multiples` cannot have 0"),
    ];
    for (entry, words) in cases {
        let start = if entry.starts_with("function") { "name = 'a'\nid = 50\nfile = 'f.c'\n" } else { "" };
        folder.write("k.toml", format!("# Mine.\n[[kernel]]\n{start}{entry}\n"));
        fails(folder.command("run a").env("LOOPCAST_KERNELS", "k.toml"), 1, &[words]);
    }
    fails(
        folder.command("builtins").env("LOOPCAST_KERNELS", "none.toml"),
        1,
        &["LOOPCAST_KERNELS lists none.toml, which cannot be read"],
    );
    succeeds(folder.command("run sum_u8 in=zeros:1").env("LOOPCAST_KERNELS", "none.toml"));
}
