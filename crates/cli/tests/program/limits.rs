//! What is too large is refused, in words that name the limit.

use crate::Folder;

#[test]
fn run_refuses_a_source_past_a_limit_and_cc_leaves_it_alone() {
    let function = |body: String| format!("void f(int n, float a[n], float b[n]) {{ {body} }}");
    let sweep = |number| format!("for (int i = 0; i < n - {number}; i++) a[i] += b[i];\n");
    let many_loops = function(format!("for (int t = 0; t < n; t++) {{ {} }}", (0..300).map(sweep).collect::<String>()));
    let deep = function(format!("for (int i = 0; i < n; i++) a[i] = {}b[i]{};", "(".repeat(150), ")".repeat(150)));
    let long = format!("#define A(x) x x x x x x x x x x x x x x x x\nA(A(A(A(typedef int {};))))\n", "t".repeat(300));
    for (source, words) in [
        (many_loops, "more than 256 parallel loops"),
        (deep, "brackets nest more than 100 deep"),
        (long + &function(sweep(0)), "larger than 16 MiB once it is preprocessed"),
    ] {
        let folder = Folder::with(&source);
        folder.fails("run f.c n=9", 1, &["f.c", words]);
        let output = folder.command("cc -march=native --explain -c f.c").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains(words), "{words}");
        assert!(!folder.read("f.o").windows(14).any(|it| it == b"loopcast_hooks"), "{words}");
    }
    let huge = Folder::with(&" ".repeat(17 << 20));
    huge.fails("run f.c", 1, &["f.c", "larger than 16 MiB"]);
}

#[test]
fn a_header_that_claims_more_than_its_file_can_hold_is_refused() {
    let folder = Folder::with("void f(unsigned char *a) {}");
    let mut png = Vec::new();
    let mut writer = png::Encoder::new(&mut png, 40_000, 40_000).write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, b"\x78\x01").unwrap();
    drop(writer);
    let mut jpeg = Vec::new();
    image::codecs::jpeg::JpegEncoder::new(&mut jpeg).encode(&[0], 1, 1, image::ExtendedColorType::L8).unwrap();
    let frame = jpeg.windows(2).position(|it| it == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[0x9c, 0x40, 0x9c, 0x40]);
    for (name, contents) in [("huge.png", png), ("huge.jpg", jpeg)] {
        folder.write(name, contents);
        folder.fails(&format!("run f.c a={name}"), 1, &[name, "claims 40000 by 40000 pixels"]);
    }
}
