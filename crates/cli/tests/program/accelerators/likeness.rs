//! Users' loops go to an accelerator just if they are one of its kernels.

use loopcast::{Buffer, Device, Math, Source};

use super::{Running, devices, number_at, read_index};
use crate::{Folder, assert_says, fails, succeeds};

const LOOPS: &str = include_str!("loops.c");

#[test]
fn each_loop_runs_where_its_comment_says_and_has_the_cpu_s_answer() {
    let (folder, source) = (Folder::with(""), Source::from_text(LOOPS).unwrap());
    let emulator = Running::emulator(&folder, "--slots 1");
    let runtime = emulator.runtime(60.0, |_| {});
    let [cpu, alone, list] = ["cpu", "almaif", "cpu=1,almaif=1"].map(|name| runtime.device(name).unwrap());
    let (mut wrong, cases) = (Vec::new(), Vec::from_iter(LOOPS.split("\n// ").skip(1)));
    assert!(cases.len() > 40);
    for case in cases {
        let (comment, name) =
            case.split_once("\nLOOP(").map(|(comment, rest)| (comment, rest.split(',').next().unwrap())).unwrap();
        let (wanted, is_fast) = (comment.split(' ').next().unwrap().parse::<u64>().ok(), comment.ends_with("fast"));
        // SAFETY: all are loops over their arrays.
        let function = unsafe { source.compile(name, if is_fast { Math::Fast } else { Math::Exact }) }.unwrap();
        let run = |device: &Device| {
            let mut random = fastrand::Rng::with_seed(1);
            // Small whole floats have the same sums in any order.
            let mut word = |_| {
                if name.starts_with("product") {
                    f32::from(random.i8(..)).to_bits()
                } else {
                    random.u32(..) & !(1 << 30)
                }
            };
            let arrays = [(); 3].map(|()| Buffer::from_slice(&Vec::from_iter((0..2048).map(&mut word))).unwrap());
            let [a, b, c] = arrays.each_ref().map(|it| it.part(..).untyped());
            let (before, outcome) =
                (read_index(&folder), function.call(device, &[32.into(), 16.into(), a, b, c]).unwrap());
            let is_there = outcome.launches.iter().any(|it| it.device == "almaif:0");
            super::wait_until(|| {
                !is_there
                    || (read_index(&folder) > before
                        && read_index(&folder) == number_at(&folder, "device", 0x400 + 40, 4))
            });
            (
                arrays.map(|it| it.to_vec().unwrap()),
                is_there.then(|| number_at(&folder, "device", 0x400 + 64 + 32, 8)),
                outcome,
            )
        };
        let ((expected, ..), (found, kernel, outcome)) = (run(&cpu), run(&alone));
        assert!(found == expected && run(&list).0 == expected, "{name}");
        let has_reason = outcome.launches.iter().any(|it| it.fallback.is_some());
        wrong.extend(
            (kernel != wanted || has_reason == wanted.is_some())
                .then(|| format!("{name}: {kernel:?}, {:?}", outcome.launches)),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_program_says_why_a_loop_stays_on_the_cpu() {
    let folder = Folder::with(LOOPS);
    let emulator = Running::emulator(&folder, "1 6 32768");
    let run = |words: &str| emulator.command(&folder, &format!("run f.c n=32 m=16 --on almaif --fn {words}"));
    fails(
        &mut run("multiply"),
        1,
        &["f.c:", "not provably the same as pocl.add.i32 or pocl.sgemm.local.f32 or pocl.vecadd_i3"],
    );
    fails(&mut run("rows_with_gaps"), 1, &["with these values it is not the same as pocl.add.i32"]);
    fails(&mut run("product"), 1, &["may round floats differently; `--math fast`"]);
    fails(&mut run("product_of_odd_size --math fast"), 1, &["takes multiples of 16 for `k`, not 15"]);
    let explained = succeeds(&mut emulator.command(&folder, "explain f.c --fn walking --on almaif"));
    assert_says(&explained, &["the accelerator's `pocl.add.i32`"]);
}

#[test]
fn work_that_is_larger_than_the_memory_goes_in_pieces() {
    let folder = Folder::with("");
    let emulator = Running::emulator(&folder, "--memory 64KiB");
    let calls = [
        "pocl.add.i32 a=random:100001 b=random:100001",
        "pocl.countred pixels=random:100001",
        "pocl.sgemm.local.f32 a=random:1024x32 b=random:32x48 --math fast",
    ];
    for call in calls {
        assert_eq!(
            devices(&emulator.json(&folder, &format!("run {call} --on almaif --check"))),
            ["almaif:0"],
            "{call}"
        );
        assert!(read_index(&folder) > 6, "{call}");
    }
    let whole = "run org.khronos.openvx.minmaxloc.r1.u8 --on almaif --check in=random:";
    assert_eq!(devices(&emulator.json(&folder, &format!("{whole}30x40"))), ["almaif:0"]);
    fails(
        &mut emulator.command(&folder, &format!("{whole}300x400")),
        1,
        &["its arrays have 117", "the device has room for"],
    );
}

#[test]
fn a_built_program_uses_the_accelerator_that_the_variable_names() {
    let folder = Folder::with(
        "#include <stdio.h>
         #include <stdlib.h>
         int main(int count, char **words) {
           int n = atoi(words[1]), *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
           for (int i = 0; i < n; i++) x[i] = i, y[i] = 3;
           for (int i = 0; i < n; i++) y[i] *= x[i];
           printf(\"%d\\n\", y[n - 1]);
         }",
    );
    folder.ok("cc -O2 f.c -o program");
    let (emulator, mut program) = (Running::emulator(&folder, ""), std::process::Command::new(folder.path("program")));
    let library = std::path::Path::new(env!("CARGO_BIN_EXE_loopcast")).with_file_name("deps/libloopcast_c.so");
    program
        .arg("1000")
        .env("LOOPCAST_LIBRARY", library)
        .env("LOOPCAST_ALMAIF", &emulator.listing)
        .env("LOOPCAST_ON", "almaif");
    let output = program.env("LOOPCAST_LOG", "info").env_remove("LOOPCAST_STRICT").output().unwrap();
    assert_says(
        &String::from_utf8_lossy(&output.stderr),
        &["f.c:5: this loop cannot run on almaif:0", "f.c:6:12: 1000 iterations on almaif:0"],
    );
    assert_eq!(output.stdout, b"2997\n");
}
