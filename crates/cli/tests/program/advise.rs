//! `loopcast advise`, on PoCL and Mesa. Nothing here depends on what is faster.

use serde_json::{Value, json};

use crate::{Folder, assert_says};

fn folder() -> Folder {
    Folder::with(
        "#include <stdio.h>
        void add(int n, int k, const int x[n], int y[n]) { for (int i = 0; i < n; i++) y[i] = x[i] + k; }
        void thirds(signed char n, double y[n]) { for (int i = 0; i < n; i++) y[i] /= 3; }
        void chain(signed char n, int y[n]) { for (int i = 1; i < n; i++) y[i] ^= y[i - 1] * y[i - 1]; }
        void rgb(signed char h, int w, char *p) { for (int i = 0; i < h * w * 3; i++) p[i] = ~p[i]; }
        void beyond(int n, int y[n]) { for (int i = 0; i <= n; i++) y[i] = 0; }
        void noisy(int n, int *y) { printf(\"%d\", y[n]); }",
    )
}

fn device<'a>(advice: &'a Value, id: &str) -> &'a Value {
    advice["devices"].as_array().unwrap().iter().find(|device| device["id"] == id).unwrap()
}

fn column(device: &Value, name: &str) -> Value {
    device["points"].as_array().unwrap().iter().map(|point| point[name].clone()).collect()
}

#[test]
fn every_device_is_timed_in_parts_and_plotted() {
    let folder = folder();
    let advice = folder.json("advise f.c --fn add k=3 --seconds 1 --plot p.svg");
    assert_eq!(advice["swept"], json!(["n"]));
    for id in ["cpu", "opencl:0", "gles:0"] {
        let (device, point) = (device(&advice, id), &device(&advice, id)["points"][0]);
        assert_eq!([&device["software"], &point["ran_there"]], [id != "cpu", true], "{device}");
        assert_eq!(point["size"], 256);
    }
    for part in ["single_shot", "continuous", "upload", "compute", "read_back", "cpu_time"] {
        assert!(device(&advice, "gles:0")["points"][0][part].as_f64().unwrap() > 0.0, "{part}: {advice}");
    }
    assert_says(&folder.lines("p.svg"), &["Where to run add", "gles:0 (software, not a GPU)", "read-back", "</svg>"]);
}

#[test]
fn sizes_that_are_given_are_kept_and_bare_pointers_grow_to_fit() {
    let folder = folder();
    let fixed = folder.json("advise f.c --fn add k=3 x=random:50");
    assert_eq!((&fixed["swept"], column(device(&fixed, "gles:0"), "size")), (&json!([]), json!([null])));
    let bare = folder.json("advise f.c --fn rgb w=100 --seconds 3000");
    assert_eq!((&bare["swept"], column(device(&bare, "cpu"), "size")), (&json!(["h"]), json!([4, 16, 64])));
}

#[test]
fn a_loop_that_stays_on_the_cpu_is_reported_with_its_reason() {
    let folder = folder();
    let advice = folder.json("advise f.c --fn thirds --seconds 0.01");
    let gles = device(&advice, "gles:0");
    assert_eq!((&gles["points"][0]["ran_there"], &gles["crossover"]["continuous"]), (&json!(false), &Value::Null));
    assert_says(gles["fallbacks"][0].as_str().unwrap(), &["f.c:3: this loop cannot run on gles:0"]);
    let text = folder.ok("advise f.c --fn chain --seconds 0.01");
    assert_says(&text, &["gles:0 (software, not a GPU):\n  no loop ran on it", "launches no parallel loop"]);
}

#[test]
fn mistakes_are_named() {
    let folder = folder();
    folder.fails("advise f.c --fn add --plot p.svg", 2, &["add k=NUMBER"]);
    folder.fails("advise f.c --fn add k=1 --plot p.png", 2, &["ends in .svg"]);
    folder.fails("advise f.c --fn add k=1 --seconds nan", 2, &["--seconds is NaN"]);
    folder.fails("advise f.c --fn noisy", 2, &["`int *y` cannot be found", "y=random:SHAPE"]);
    folder.fails("advise f.c --fn beyond --plot p.svg", 1, &["the call fails at n = 256", "f.c:6"]);
}
