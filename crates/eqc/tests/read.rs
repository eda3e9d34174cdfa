//! Text in, workers or a message out.

use std::time::{Duration, Instant};

use loopcast_eqc::{Config, MOST_BYTES, SyncMode};

const LAYOUTS: &str = include_str!("layouts.eqc");

fn example() -> &'static str {
    include_str!("../../../docs/eqc.md").split("```eqc").nth(1).unwrap().split("```").next().unwrap()
}

/// The compounds start on line 2. Ranks 0 and 1 have a window and rank 2 has none.
fn file(compounds: &str) -> String {
    let pipe = |name, channel| format!(r#"pipe {{ name "{name}" window {{ channel {{ name "{channel}" }} }} }}"#);
    let (p, q) = (pipe("p", "a"), pipe("q", "b"));
    format!("config {{ appNode {{ {p} }} node {{ {q} }} node {{ pipe {{ name \"r\" }} }}\n{compounds}\n}}")
}

fn parse(text: &str) -> Config {
    Config::parse(text.as_bytes(), None).unwrap()
}

/// Such as `0:0..0.5 1:0.5..1`, by rank.
fn ranges(config: &Config) -> String {
    assert_tiles(config);
    let workers =
        config.workers.iter().map(|worker| format!("{}:{}..{}", worker.node, worker.range.start, worker.range.end));
    workers.collect::<Vec<_>>().join(" ")
}

fn assert_tiles(config: &Config) {
    assert!(config.workers.is_sorted_by_key(|worker| worker.range.start));
    let mut reached = 0.0;
    for worker in &config.workers {
        assert!(worker.pipe < config.nodes[worker.node].pipes.len() && worker.range.start <= worker.range.end);
        if !worker.range.is_empty() {
            assert_eq!(worker.range.start, reached);
            reached = worker.range.end;
        }
    }
    assert_eq!(reached, 1.0);
}

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, expected: &str) {
    let message = Config::parse(text.as_ref(), None).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn the_manuals_example_has_a_pipe_that_draws_and_one_that_only_computes() {
    let config = parse(example());
    assert_eq!(ranges(&config), "0:0..0.25 1:0.25..1");
    assert!(config.workers[0].draws && config.workers[0].computes_first && !config.workers[1].draws);
    let (display, solver) = (&config.nodes[0].pipes[0], &config.nodes[1].pipes[0]);
    assert!(display.gl_interop && display.has_window && !solver.gl_interop && !solver.has_window);
    assert_eq!((solver.cuda_device, solver.sync_mode), (Some(0), Some(SyncMode::Block)));
    assert_eq!((config.damping, config.layout), (None, None));
}

#[test]
fn layouts_are_alternatives() {
    for (layout, expected, damping) in [
        (None, "0:0..0.5 1:0.5..1", None),
        (Some("swap"), "1:0..0.7 0:0.7..1", None),
        (Some("2"), "0:0..0.25 1:0.25..0.5 0:0.5..0.875 2:0.875..1", None),
        (Some("balanced"), "0:0..0.25 1:0.25..0.5 2:0.5..0.75 2:0.75..1", Some(0.5)),
        (Some("4"), "2:0..0.5 0:0.5..1", None),
    ] {
        let config = Config::parse(LAYOUTS.as_bytes(), layout).unwrap();
        assert_eq!((ranges(&config).as_str(), config.damping), (expected, damping));
    }
    let config = parse(LAYOUTS);
    assert_eq!(config.layouts, ["swap", "wall", "nested", "balanced", "4"]);
    assert_eq!(config.layout.unwrap(), "wall");
    let error = |layout| Config::parse(LAYOUTS.as_bytes(), Some(layout)).unwrap_err().message;
    assert_eq!(error("Swap"), "unknown layout `Swap`; did you mean `swap`?");
    assert_eq!(error("5"), "there is no layout 5; the last is 4");

    let untied = LAYOUTS.replace("observer{}", r#"compound { channel "c" }"#);
    assert_eq!(ranges(&parse(&untied)), "2:0..0.5 0:0.5..0.75 1:0.75..1");
}

#[test]
fn the_application_node_is_rank_0() {
    let hosts: Vec<_> = parse(LAYOUTS).nodes.into_iter().map(|node| node.host.unwrap_or_default()).collect();
    assert_eq!(hosts, ["", "east.invalid", "west.invalid"]);
    assert_eq!(ranges(&parse(r#"config { node { pipe { name "p" } } compound { pipe "p" } }"#)), "1:0..1");
}

#[test]
fn interop_has_two_spellings_and_a_global_default() {
    let config = parse(
        r#"global { EQ_PIPE_IATTR_HINT_CUDA_GL_INTEROP ON } config { compound { pipe "p" } appNode {
            pipe { name "p" device 2 attributes { cuda_sync_mode SPIN } }
            pipe { attributes { hint_cuda_GL_interop OFF } } pipe { attributes { cuda_gl_interop off } } } }"#,
    );
    let pipes = &config.nodes[0].pipes;
    assert_eq!(pipes.iter().map(|pipe| pipe.gl_interop).collect::<Vec<_>>(), [true, false, false]);
    assert_eq!((pipes[0].device, pipes[0].sync_mode), (Some(2), Some(SyncMode::Spin)));
}

#[test]
fn tasks_decide_who_gets_a_range() {
    let config = parse(&file(
        r#"compound { channel "a" range [ .1 .2 ] }
        compound { pipe "q" task [ DRAW COMPUTE ] }
        compound { pipe "r" compound {} compound { task [ COMPUTE DRAW ] } }"#,
    ));
    assert_eq!(ranges(&config), "0:0..0 1:0..0.5 2:0.5..0.75 2:0.75..1");
    let facts: Vec<_> =
        config.workers.iter().map(|worker| (worker.line, worker.draws, worker.computes_first)).collect();
    assert_eq!(facts, [(2, true, true), (3, true, false), (4, false, true), (4, false, true)]);

    let inner = file(r#"compound { pipe "p" task [ COMPUTE ] compound { pipe "r" } }"#);
    assert_eq!(ranges(&parse(&inner)), "0:0..0.5 2:0.5..1");
}

#[test]
fn close_ends_are_joined_and_empty_ranges_kept() {
    let text = file(
        r#"compound { pipe "p" range [ -0 .333333 ] } compound { pipe "q" range [ .333334 .9999999 ] }
        compound { pipe "r" range [ .5 .5 ] }"#,
    );
    assert_eq!(ranges(&parse(&text)), "0:0..0.333333 1:0.333333..1 2:0.5..0.5");
}

#[test]
fn what_is_not_used_gets_a_note() {
    let first = file(r#"compound { pipe "p" load_equalizer { damping .2 } compound { tree_equalizer {} } }"#);
    let config = parse(&format!("server {{ {first} config {{}} }}"));
    assert_eq!(config.damping, Some(0.2));
    assert!(matches!(&config.notes[..], [a, b] if a.contains("first `config`") && b.contains("first damping")));
}

#[test]
fn overlaps_and_gaps_name_both_sides() {
    let two = |a, b| file(&format!("compound {{ name \"left\" pipe \"p\" {a} }}\ncompound {{ pipe \"q\" {b} }}"));
    assert_refused(
        two("range [ 0 .6 ]", "range [ .5 1 ]"),
        "3:1: the compound `left` (line 2, from 0 to 0.6) and the compound of pipe `q` (line 3, from 0.5 to 1) \
         overlap from 0.5 to 0.6",
    );
    assert_refused(two("range [ 0 .33 ]", "range [ .34 1 ]"), "leave a gap from 0.33 to 0.34");
    assert_refused(two("", "range [ .5 1 ]"), "(line 2, no `range`, so from 0 to 1)");
    assert_refused(two("range [ .1 .5 ]", "range [ .5 1 ]"), "gap from 0 to 0.1, before the compound `left`");
    assert_refused(two("range [ 0 .5 ]", "range [ .5 .9 ]"), "gap from 0.9 to 1, after the compound of pipe `q`");
    assert_refused(two("range [ 0 0 ]", "range [ 1 1 ]"), "every range is empty");
}

#[test]
fn mistakes_are_named() {
    for (text, expected) in [
        ("compound { rnage [ 0 1 ] }", "2:12: unknown word `rnage` in `compound`; did you mean `range`?"),
        ("node { pipe { attributes { cuda_devise 1 } } }", "did you mean `cuda_device`?"),
        ("node { pipe { cuda_device 1 } }", "belongs directly in the `attributes` of a pipe"),
        ("compound { outputframe { range [ 0 1 ] } }", "belongs directly in a `compound`"),
        ("node { pipe { attributes { cuda_device -1 } } }", "takes a whole number from 0, not `-1`"),
        ("node { pipe { attributes { cuda_sync_mode nap } } }", "one of `yield`, `block`, `spin`"),
        ("compound { task [ COMPTUE ] }", "did you mean `COMPUTE`?"),
        ("compound { range [ .6 .5 ] }", "ends before it starts"),
        ("compound { range [ 0 50 ] }", "outside 0 to 1"),
        ("compound { range [ 0 nan ] }", "takes two numbers"),
        ("compound { range [ 0 0,5 ] }", "decimals have a point"),
        ("compound { range [ 0 1 }", "the `[` on line 2 is not closed"),
        ("compound {", "the `{` on line 1 is not closed before the end of the file"),
        ("}", "closes nothing"),
        ("compound { pipe \"p }", "no closing"),
        ("compound { pipe p }", "takes a string in double quotes"),
        ("compound { pipe \"gpu\" }", "unknown pipe `gpu`; known are `p`, `q`, `r`"),
        ("compound { channel \"A\" }", "unknown channel `A`; did you mean `a`?"),
        ("compound { channel \"a\" pipe \"q\" }", "channel `a` is not on the pipe `q`"),
        ("node { pipe { name \"p\" } } compound { pipe \"p\" }", "ambiguous: lines 1 and 2"),
        ("canvas { segment { channel \"a\" } } compound { channel ( segment 1 ) }", "there is no segment 1"),
        ("canvas { layout \"x\" }", "unknown layout `x`"),
        ("compound { pipe \"p\" load_equalizer { damping -1 } }", "below 0"),
        ("compound {}", "needs a `pipe` or a `channel`"),
        ("compound { channel \"a\" task [ CLEAR ] }", "no compound computes or draws"),
        ("appNode {}", "has the `appNode` already"),
    ] {
        assert_refused(file(text), expected);
    }
    assert_refused("", "no `config`");
    assert_refused("global { EQ_PIPE_IATTR_HINT_CUDA_INTEROP ON }", "did you mean");
    assert_refused(file(&"compound {".repeat(100_000)), "nested more than 64 deep");
    assert_refused(vec![b' '; MOST_BYTES + 1], "larger than 16 MiB");
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let text = LAYOUTS.replace("Three", "Drüben").replace("\"east\"", "\"öst\"");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let marked = format!("\u{feff}{text}");
    for bytes in [
        marked.as_bytes().to_vec(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        text.trim_end().as_bytes().to_vec(),
        text.chars().map(|letter| letter as u8).collect(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ] {
        assert_eq!(Config::parse(&bytes, None), Ok(parse(&text)));
    }
    assert_refused(utf16(&text, u16::to_le_bytes), "save it as UTF-8");
    assert_eq!(ranges(&parse(&example().replace('\n', " "))), "0:0..0.25 1:0.25..1");
}

#[test]
fn mutated_files_tile_or_are_refused() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for round in 0..3000 {
        let mut words: Vec<_> = [LAYOUTS, example()][round % 2].split_inclusive(' ').map(Vec::from).collect();
        for _ in 0..random.usize(1..4) {
            let [at, other] = [(); 2].map(|()| random.usize(..words.len()));
            match random.u8(..4) {
                0 => words[at].clear(),
                1 => words[at] = words[other].clone(),
                2 => words[at].insert(0, random.u8(..)),
                _ => words.swap(at, other),
            }
        }
        if let Ok(config) = Config::parse(&words.concat(), random.choice([None, None, Some("0"), Some("2")]).unwrap()) {
            assert_tiles(&config);
            accepted += 1;
        }
    }
    assert!(accepted > 100, "only {accepted} mutants reached the ranges");
}

#[test]
fn many_nodes_are_read_quickly() {
    let node = |rank| format!("node {{ pipe {{ name \"p{rank}\" }} }} compound {{ pipe \"p{rank}\" }}\n");
    let text = file(&(0..30_000).map(node).collect::<String>());
    let start = Instant::now();
    let config = parse(&text);
    assert!(start.elapsed() < Duration::from_secs(20));
    assert_eq!(config.workers.len(), 30_000);
    assert_tiles(&config);
}
