//! `--config`, on one machine.

use crate::{Folder, assert_says};

const SCALE: &str = "void scale(int n, int x[n]) { for (int i = 0; i < n; i++) x[i] *= 3; }";

/// A file with these pipes in its one node, and these compounds.
fn one_node(pipes: &str, compounds: &str) -> String {
    format!("server {{ config {{\nappNode {{ {pipes} }}\ncompound {{\n{compounds} }} }} }}")
}

#[test]
fn pipes_are_devices_and_get_their_ranges() {
    let folder = Folder::with(SCALE);
    let pipes = r#"pipe { name "cpu" window { channel { name "screen" } } } pipe { name "opencl" attributes { cuda_sync_mode spin } }"#;
    let compounds = r#"compound { channel "screen" task [ COMPUTE DRAW ] range [ 0 .25 ] } compound { pipe "opencl" range [ .25 1 ] }"#;
    folder.write("c.eqc", one_node(pipes, compounds));
    let shown = "1 rank; the ranges are fixed\n0.0000 to 0.2500  rank 0, pipe 0 \"cpu\", cpu, draws\n0.2500 to 1.0000  rank 0, pipe 1 \"opencl\", opencl\n";
    assert_eq!(folder.ok("devices --config c.eqc"), shown);
    assert_eq!(folder.json("devices --config c.eqc")["ranges"][1]["start"], 0.25);
    let report = folder.json("run f.c x=random:4000 --config c.eqc --check");
    let launches = report["launches"].as_array().unwrap().iter();
    let shares: Vec<_> =
        launches.map(|it| (it["device"].as_str().unwrap(), it["iterations"].as_u64().unwrap())).collect();
    assert_eq!(shares, [("cpu", 1000), ("opencl:0", 3000)]);
}

#[test]
fn wrong_files_are_refused_by_name() {
    let folder = Folder::with(SCALE);
    let (pipes, run) =
        (r#"pipe { name "a" } pipe { name "b" attributes { cuda_device 99 } }"#, "run f.c x=zeros:4 --config c.eqc");
    let ranges =
        |end: &str| format!("compound {{ pipe \"a\" range [ 0 {end} ] }}\ncompound {{ pipe \"b\" range [ .5 1 ] }}");
    for (end, word) in [(".6", "overlap"), (".4", "gap")] {
        folder.write("c.eqc", one_node(pipes, &ranges(end)));
        folder.fails(run, 1, &["c.eqc:5:", word, "pipe `a`", "pipe `b`"]);
    }
    folder.write("c.eqc", one_node(pipes, &ranges(".5")));
    assert_says(&folder.ok("devices --config c.eqc"), &["cuda:99"]);
    folder.fails(run, 2, &["c.eqc names the device `cuda:99`, which is absent"]);
    folder.write("c.eqc", "server { config { node { pipe { name \"a\" } } compound { pipe \"a\" } } }");
    folder.fails(run, 2, &["c.eqc has 2 nodes, but the job has 1 rank; start it with `mpirun -n 2`"]);
    folder.fails("devices --config .", 1, &["cannot read .: it is not a regular file"]);
}
