//! The frames are the same however the stars are shared out.

use std::path::Path;
use std::process::Command;

const ALONE: &str = "server { config {
    appNode { pipe { name \"cpu\" window { channel { name \"screen\" } } } }
    compound { channel \"screen\" task [ TASKS ] } } }";

/// What it prints, and the pixels of each frame.
fn frames(ranks: usize, config: &str) -> (String, Vec<Vec<u8>>) {
    let (folder, mut mpirun) = (tempfile::tempdir().unwrap(), Command::new("mpirun"));
    std::fs::write(folder.path().join("c.eqc"), config).unwrap();
    mpirun.args("--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader".split(' '));
    mpirun.args([
        "--mca",
        "oob_tcp_if_include",
        "lo",
        "-n",
        &ranks.to_string(),
        env!("CARGO_BIN_EXE_nbody"),
        "c.eqc",
        ".",
        "40",
        "3",
    ]);
    let output = mpirun.current_dir(&folder).env("LOOPCAST_STRICT", "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let pixels = |frame| {
        let file = std::fs::File::open(folder.path().join(format!("frame-00{frame}.png"))).unwrap();
        let (mut reader, mut pixels) =
            (png::Decoder::new(std::io::BufReader::new(file)).read_info().unwrap(), vec![0; 4 * 256 * 256]);
        reader.next_frame(&mut pixels).unwrap();
        pixels
    };
    (String::from_utf8(output.stdout).unwrap(), (0..3).map(pixels).collect())
}

#[test]
fn one_pipe_draws_from_its_texture_what_three_ranks_have_computed() {
    let three = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("three.eqc")).unwrap();
    let ((said, shared), (said_alone, alone)) = (frames(3, &three), frames(1, &ALONE.replace("TASKS", "COMPUTE DRAW")));
    assert_eq!(said.matches("lit on gles:0, and drawn from its texture").count(), 3, "{said}");
    assert_eq!(said_alone.matches("lit on cpu, and drawn through the host").count(), 3, "{said_alone}");
    assert!(shared == alone && shared[0] != shared[1]);

    let (_, drawn_first) = frames(1, &ALONE.replace("TASKS", "DRAW COMPUTE"));
    assert!(drawn_first[1..] == alone[..2]);
    // The first star starts in the middle, and alone gives a brightness of 160.
    let green = |x: usize, y: usize| drawn_first[0][4 * (256 * y + x) + 1];
    assert_eq!([green(128, 128), green(130, 128), green(0, 0)], [160, 96, 0]);
}
