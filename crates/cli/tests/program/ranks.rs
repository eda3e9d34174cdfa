//! `run` under `mpirun`, and with checkpoints.

use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Folder, assert_says, succeeds};

const HEAT: &str = include_str!("../../../../benches/core/heat.c");
/// The host reads results, writes an array, and decides when to stop.
const RELAX: &str =
    "long relax(int steps, int n, const int feed[n], int u[n][n], int next[n][n], long history[steps]) {
      long total = 0;
      for (int t = 0; t < steps && total >= 0; t++) {
        long change = 0;
        for (int i = 1; i < n - 1; i++)
          for (int j = 1; j < n - 1; j++) {
            next[i][j] = (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] + feed[j]) / 4;
            change += next[i][j] ^ u[i][j];
          }
        int (*swap)[n] = u;
        u = next, next = swap;
        u[n - 2][1 + t % (n - 2)] = u[1][1] + feed[t % n];
        history[t] = total = (total * 3 + change) % PRIME;
      }
      return total;
    }";

impl Folder {
    fn on_ranks(&self, ranks: usize, words: &str) -> Command {
        let (alone, mut command) = (self.command(words), Command::new("mpirun"));
        command.args("--allow-run-as-root --oversubscribe --bind-to none --timeout 600 --mca pml ob1".split(' '));
        command.args("--mca btl self,vader --mca oob_tcp_if_include lo -n".split(' ')).arg(ranks.to_string());
        command.arg(alone.get_program()).args(alone.get_args()).current_dir(self.path("")).env("LOOPCAST_THREADS", "1");
        command.envs(alone.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("LOOPCAST_ON", "cpu");
        command
    }

    #[track_caller]
    fn report(&self, ranks: usize, words: &str) -> Value {
        serde_json::from_str(&succeeds(&mut self.on_ranks(ranks, &format!("{words} --json")))).unwrap()
    }

    /// Writes `even.eqc`, which fixes even ranges for ranks with a pipe each.
    fn fix_ranges(&self, pipes: &[&str]) {
        let nodes = Vec::from_iter(pipes.iter().map(|name| format!("{{ pipe {{ name \"{name}\" }} }}"))).join(" node ");
        let compounds: String = pipes.iter().map(|name| format!("compound {{ pipe \"{name}\" }}")).collect();
        self.write("even.eqc", format!("server {{ config {{ appNode {nodes} {compounds} }} }}"));
    }
}

fn of_ranks(report: &Value, field: &str) -> Vec<u64> {
    report["ranks"].as_array().unwrap().iter().map(|rank| rank[field].as_u64().unwrap()).collect()
}

#[track_caller]
fn fails_once(command: &mut Command, status: i32, parts: &[&str]) {
    let Output { status: found, stderr, .. } = command.output().unwrap();
    let said = String::from_utf8_lossy(&stderr);
    assert_eq!((found.code(), said.matches("error: ").count()), (Some(status), 1), "{said}");
    assert_says(&said, parts);
}

#[test]
fn heat_sends_only_halos_and_saves_the_same_file() {
    let folder = Folder::with(HEAT);
    folder.ok("run f.c steps=0 u=random:302x302 -o u=in.npy");
    folder.ok("run f.c steps=10 u=in.npy -o u=alone.npy -o next=alone.csv");
    folder.fix_ranges(&["p0", "p1", "p2"]);
    for devices in ["cpu", "opencl", "cpu=1,opencl=1"] {
        let words = format!("run f.c steps=10 u=in.npy -o u=out.npy -o next=out.csv --config even.eqc --on {devices}");
        let report = folder.report(3, &words);
        assert!(
            folder.read("out.npy") == folder.read("alone.npy") && folder.read("out.csv") == folder.read("alone.csv")
        );
        // The first step's halos come from the file.
        assert_eq!(of_ranks(&report, "messages"), [9, 18, 9]);
        assert_eq!(of_ranks(&report, "bytes"), [9, 18, 9].map(|rows| rows * 300 * 4), "{devices}");
        for rank in 0..3 {
            let own = report["launches"].as_array().unwrap().iter().filter(|it| it["rank"] == rank);
            assert_eq!(own.clone().map(|it| it["iterations"].as_u64().unwrap()).sum::<u64>(), 2 * 10 * 100);
            assert_eq!(own.clone().any(|it| it["device"] == "opencl:0"), devices != "cpu");
            // The interior is a launch of its own, which does not wait for the halos.
            assert!(devices.contains(',') || own.clone().any(|it| it["times"].as_u64().unwrap() >= 19), "{report}");
        }
    }
    assert_eq!(folder.report(2, "run f.c steps=10 u=in.npy --check")["check"]["identical"], true);
}

#[test]
fn each_of_four_ranks_holds_little_more_than_its_quarter() {
    let folder = Folder::with(HEAT);
    folder.ok("run f.c steps=0 u=zeros:8000x8000 -o u=in.npy");
    folder.fix_ranges(&["p0", "p1", "p2", "p3"]);
    let alone = of_ranks(&folder.report(1, "run f.c steps=2 u=in.npy -o u=out.npy"), "peak_bytes")[0];
    let peaks = of_ranks(&folder.report(4, "run f.c steps=2 u=in.npy -o u=out.npy --config even.eqc"), "peak_bytes");
    assert!(alone > 512_000_000 && peaks.iter().all(|peak| *peak < alone * 4 / 10), "{peaks:?} of {alone}");
}

#[test]
fn arrays_may_be_larger_than_the_memory_of_one_machine() {
    let folder = Folder::with("long far(long n, char x[n]) { x[n - 1] = 5; return x[n - 1] + x[0]; }");
    assert_eq!(succeeds(&mut folder.on_ranks(2, "run f.c n=4000000000000")), "5\n");
}

#[test]
fn ranges_and_data_follow_speed() {
    let folder = Folder::with(
        "void stir(int steps, int n, unsigned x[n], unsigned y[n]) {
           for (int t = 0; t < steps; t++) {
             for (int i = 1; i < n; i++) {
               unsigned mixed = x[i - 1] + x[i];
               if (i >= n / 2)
                 for (int k = 0; k < 200; k++) mixed = (mixed ^ mixed >> 7) * 2654435761u + t;
               y[i] = mixed;
             }
             unsigned *swap = x;
             x = y, y = swap;
           }
         }",
    );
    folder.ok("run f.c steps=400 x=random:32000 -o x=alone.npy");
    let report = folder.report(2, "run f.c steps=400 x=random:32000 -o x=out.npy");
    assert!(folder.read("out.npy") == folder.read("alone.npy"));
    // The second half has nearly all the work, so the ranks are even at 0.75.
    assert!(
        report["ranks"][0]["share"].as_f64().unwrap() > 0.55 && of_ranks(&report, "bytes")[1] > 4 * 1600,
        "{report}"
    );
}

#[test]
fn a_triangle_is_dealt_out_in_rounds() {
    let folder = Folder::with(
        "void prefixes(int n, const float x[n], float y[n]) {
           for (int i = 0; i < n; i++) { float sum = 0; for (int j = 0; j < i; j++) sum += x[j] * x[i]; y[i] = sum; }
         }",
    );
    let report = folder.report(2, "run f.c x=random:6400 --check");
    assert!(
        report["launches"].as_array().unwrap().iter().all(|it| it["iterations"] == 3200 && it["times"] == 16),
        "{report}"
    );
}

#[test]
fn the_parts_of_a_long_loop_are_drawn() {
    let folder = Folder::with(include_str!("../../../../benches/core/nbody.c"));
    folder.ok("run f.c body=random:30000x4 -o accel=alone.npy");
    let report = folder.report(3, "run f.c body=random:30000x4 -o accel=out.npy");
    assert!(folder.read("out.npy") == folder.read("alone.npy"));
    let of_launches = |field: &str| {
        Vec::from_iter(report["launches"].as_array().unwrap().iter().map(|it| it[field].as_u64().unwrap()))
    };
    assert_eq!(["iterations", "times"].map(|field| of_launches(field).iter().sum::<u64>()), [30000, 3 * 24]);
    assert_eq!(of_ranks(&report, "messages")[1..], of_launches("times")[1..]);
}

/// Threads race to leave their marks, so two ranks that each looked for half of a conflict could both find their own.
#[test]
fn one_rank_looks_for_conflicts_and_tells_the_others() {
    let folder = Folder::with(
        "void scatter(int n, const int to[n], float y[n]) {
           for (int i = 0; i < n; i++) {
             float x = y[to[i]];
             for (int k = 0; k < 50; k++) x = 0.5f * x + i / (1 + x * x);
             y[to[i]] = x;
           }
         }",
    );
    folder.write("to.csv", (0..50_000).chain([0]).map(|at| format!("{at}\n")).collect::<String>());
    folder.ok("run f.c to=to.csv y=random:50001 -o y=alone.npy");
    let output =
        folder.on_ranks(3, "run f.c to=to.csv y=random:50001 -o y=out.npy").env("LOOPCAST_LOG", "info").output();
    let log = String::from_utf8(output.unwrap().stderr).unwrap();
    for trips in [4096, 50_001] {
        for (rank, own) in [trips, 0, 0].into_iter().enumerate() {
            assert!(log.contains(&format!("rank {rank} has {own} of {trips} iterations")), "{log}");
        }
    }
    assert!(folder.read("out.npy") == folder.read("alone.npy"));
}

#[test]
fn a_histogram_that_one_rank_turns_down_is_turned_down_by_all() {
    let folder = Folder::with(
        "int tally(int n, unsigned key[n], int count[1 << 24]) {
           for (int i = 0; i < n; i++) key[i] = i * 2654435761u >> 8;
           for (int i = 0; i < n / 4; i++) count[key[i] & 0xffffff]++;
           return count[key[5]] + key[n - 1];
         }",
    );
    folder.fix_ranges(&["cpu", "opencl"]);
    let report = folder.report(2, "run f.c n=400000 --config even.eqc");
    assert_eq!(report["result"], 1 + (399_999_u32.wrapping_mul(2_654_435_761) >> 8));
    let launches = report["launches"].as_array().unwrap();
    assert!(
        launches.iter().all(|it| it["line"] == 2) && launches.iter().any(|it| it["device"] == "opencl:0"),
        "{report}"
    );
}

#[test]
fn a_rank_without_scratch_memory_ends_the_job() {
    let folder = Folder::with(
        "int last(long n) {
           char room[n];
           for (long i = 0; i < n; i++) room[i] = i;
           return room[n - 1];
         }",
    );
    fails_once(&mut folder.on_ranks(2, "run f.c n=1000000000000000"), 1, &["not enough memory", "scratch"]);
}

#[test]
fn a_function_with_other_code_prints_once() {
    let folder = Folder::with(
        "#include <stdio.h>
         void show(int n, const int x[n], int y[n]) {
           for (int i = 0; i < n; i++) { int sum = 0; for (int j = 0; j < n; j++) sum += x[j] ^ i; y[i] = sum; }
           printf(\"%d %d\\n\", y[0], y[n - 1]);
         }",
    );
    let alone = folder.ok("run f.c x=random:3000 -o x=x.npy -o y=alone.npy");
    assert_eq!(succeeds(&mut folder.on_ranks(3, "run f.c x=x.npy -o y=out.npy")), alone);
    assert!(folder.read("out.npy") == folder.read("alone.npy"));
    assert!(
        folder.report(3, "run f.c x=x.npy")["launches"].as_array().unwrap().iter().all(|it| it["iterations"] == 1000)
    );
    folder.fails("run f.c x=x.npy --checkpoint saved", 2, &["--checkpoint needs a function that loopcast takes whole"]);
}

#[test]
fn an_error_anywhere_is_one_message_and_leaves_no_file() {
    let folder = Folder::with(
        "void gather(int n, int shift, const int x[n], int y[n]) { for (int i = 0; i < n; i++) y[i] = x[i + shift]; }",
    );
    folder.fix_ranges(&["p0", "p1"]);
    let (names, run) = (folder.names(), "run f.c x=zeros:100000 -o y=out.npy");
    fails_once(&mut folder.on_ranks(3, &format!("{run} shift=1")), 1, &["error: f.c:1:", "100000"]);
    fails_once(&mut folder.on_ranks(3, run), 2, &["`int shift` has no value"]);
    fails_once(&mut folder.on_ranks(3, "run f.c --chek"), 2, &["--check"]);
    fails_once(
        &mut folder.on_ranks(3, &format!("{run} shift=0 --config even.eqc")),
        2,
        &["even.eqc has 2 nodes, but the job has 3 ranks"],
    );
    let with_second = |words: &str| {
        let mut command = folder.on_ranks(2, &format!("{run} shift=0"));
        command.args([":", "-n", "1", env!("CARGO_BIN_EXE_loopcast")]).args(format!("{run} {words}").split(' '));
        command
    };
    fails_once(&mut with_second("shift=0 --on opencl:9"), 1, &["on rank 2: --on names the device `opencl:9`"]);
    fails_once(&mut with_second("shift=-1"), 1, &["the ranks have diverged", "shift=0", "but rank 2", "shift=-1"]);
    assert_eq!(folder.names(), names);
}

/// Kills one of a job's ranks once the checkpoint has been replaced so often, and waits for the job to end.
fn kill_a_rank(folder: &Folder, command: &mut Command, checkpoints: usize) {
    let mut job: Child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let (start, length) = (Instant::now(), || folder.path("saved").metadata().map_or(0, |it| it.len()));
    for _ in 0..checkpoints {
        let before = length();
        while length() == before {
            assert!(job.try_wait().unwrap().is_none() && start.elapsed().as_secs() < 300, "no checkpoint came");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
    // SAFETY: the process is a rank of the job that this test has started.
    assert_eq!(unsafe { libc::kill(children.split_whitespace().last().unwrap().parse().unwrap(), libc::SIGKILL) }, 0);
    assert_eq!(job.wait().unwrap().code(), Some(137));
}

#[test]
fn a_job_that_is_killed_on_two_ranks_resumes_on_three() {
    let folder = Folder::with(&format!("#include \"prime.h\"\n{RELAX}"));
    folder.write("prime.h", "#define PRIME 1000003");
    folder.ok("run f.c steps=0 feed=random:500 u=random:500x500 -o feed=feed.npy -o u=in.npy");
    let (run, outputs) = ("run f.c steps=20000 feed=feed.npy u=in.npy", ["u", "next", "history"]);
    let saving = |suffix: &str| outputs.map(|name| format!("-o {name}={name}{suffix}.npy")).join(" ");
    let alone = folder.json(&format!("{run} {}", saving("-alone")));

    let words = format!("{run} {} --checkpoint saved --checkpoint-seconds 0.05", saving(""));
    kill_a_rank(&folder, &mut folder.on_ranks(2, &words), 2);
    kill_a_rank(&folder, &mut folder.on_ranks(2, &words), 1);
    assert!(!folder.names().iter().any(|name| name == "u.npy"), "{:?}", folder.names());

    let saved = folder.read("saved");
    folder.fails(&format!("{run} -o u=u.npy --checkpoint ./u.npy"), 2, &["is named by two arguments"]);
    folder.write("prime.h", "#define PRIME 1000033");
    folder.fails(&words, 1, &["it was made from another source"]);
    folder.write("prime.h", "#define PRIME 1000003");
    fails_once(&mut folder.on_ranks(2, &words.replace("20000", "20001")), 1, &["cannot resume from", "other inputs"]);
    for (bytes, why) in [
        (&saved[..saved.len() - 1], "it is truncated"),
        (&saved[..90], "it is damaged"),
        (b"notes", "it is not a checkpoint"),
    ] {
        folder.write("saved", bytes);
        folder.fails(&words, 1, &[why]);
    }
    folder.write("saved", saved);
    let resumed = folder.report(3, &words.replace("0.05", "600"));
    assert_eq!(resumed["result"], alone["result"]);
    assert!(
        outputs.iter().all(|name| folder.read(&format!("{name}.npy")) == folder.read(&format!("{name}-alone.npy")))
    );
    let times = resumed["launches"].as_array().unwrap().iter().map(|it| it["times"].as_u64().unwrap());
    assert!(times.clone().count() == 3 && times.clone().all(|times| times < 20000), "{resumed}");
    assert!(!folder.names().iter().any(|name| name.contains("saved")));
}
