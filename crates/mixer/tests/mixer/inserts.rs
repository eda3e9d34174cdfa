//! The user's own C: inserts, and copies of the signal path.

use loopcast_mixer::SIGNAL_PATH;

use crate::changes::message;
use crate::{LEFT, Studio, assert_near, assert_says, bus, column};

pub const ECHO: &str = "void echo(int frames, float x[frames], float level, float past[2]) {
  for (int t = 0; t < frames; t++) {
    float y = x[t] + level * past[1];
    past[1] = past[0], past[0] = x[t], x[t] = y;
  }
}";

#[test]
fn each_channel_has_its_own_state_and_parameters_and_each_file_its_own_names() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &[1.0, 0.0, 0.5, 0.0, 0.0]);
    studio.write("echo.c", ECHO);
    // The signal path has a `clean` too. This one gives NaN for silence.
    studio.write(
        "other.c",
        "static float clean(float x) { return x / x; }
         void echo(int frames, float rate, const float in[frames], const int steps[2], float out[frames]) {
           for (int t = 0; t < frames; t++) out[t] = clean(in[t]) * (steps[0] - steps[1]) / rate;
         }",
    );
    let mut session = studio.start(
        "block = 2\n[channel.1-4]\ninput = 'a.wav'\ninsert = 'echo.c'\nparameters.level = 0.5\n\
         [channel.1]\nsend.1 = 0\n[channel.2]\nsend.2 = 0\ninsert = false\n\
         [channel.3]\nsend.3 = 0\nparameters.level = -1\ntrim = -20\n\
         [channel.4]\nsend.4 = 0\ninsert = 'other.c'\nparameters.steps = [24001, 1]",
    );
    let mix = session.run(usize::MAX);
    assert_near(&column(&mix, bus(1)), &[1.0, 0.0, 1.0, 0.0, 0.25]);
    assert_near(&column(&mix, bus(2)), &[1.0, 0.0, 0.5, 0.0, 0.0]);
    assert_near(&column(&mix, bus(3)), &[0.1, 0.0, -0.05, 0.0, -0.05]);
    assert_near(&column(&mix, bus(4)), &[0.5, 0.0, 0.5, 0.0, 0.0]);

    let refusal = |address| session.desk.obey(&[message(address, 0.5)]).unwrap_err().to_string();
    assert_says(&refusal("/channel/1/parameters/levl"), &["did you mean `level`?"]);
    assert_says(&refusal("/channel/2/parameters/level"), &["channel 2 has no insert"]);
    assert_says(&refusal("/channel/4/parameters/steps"), &["takes 2 numbers"]);
}

#[test]
fn an_insert_that_cannot_work_is_refused_with_its_line() {
    let studio = Studio::new();
    let console = "[channel.1]\ninput = 'test:noise'\ninsert = 'fx.c'";
    studio.refuses(console, &["console.toml:4:", "fx.c"]);
    for (source, parts) in [
        (ECHO, &["console.toml:4:", "`float level` no value", "parameters.level"][..]),
        ("void f(int frames, float x[frames]) { x[0] = ; }", &["console.toml:4:", "fx.c:1:"]),
        ("void f(int frames, float *x) {}", &["fx.c:1:", "needs a declared size"]),
        ("void f(int frames, float x[frames][2]) {}", &["fx.c:1:", "one channel of floats"]),
        ("void f(int frames, float x[frames]) {} void g(void) {}", &["has f, g; choose one"]),
        ("float z;\nvoid f(int frames, float x[frames]) { z += x[0]; x[0] = z; }", &["fx.c:2:", "keep state in a"]),
    ] {
        studio.write("fx.c", source);
        studio.refuses(console, parts);
    }
}

#[test]
fn a_copy_of_the_signal_path_can_be_changed() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &[0.5, 0.25, 0.125]);
    let delayed = SIGNAL_PATH
        .replace("float held[channels],", "float held[channels], float last[channels],")
        .replace("signal[c][t] = x;", "signal[c][t] = last[c], last[c] = x;");
    studio.write("mine.c", &delayed);
    let console = "path = 'mine.c'\nblock = 2\n[channel.1]\ninput = 'a.wav'\npan = -1";
    assert_near(&column(&studio.render(console), LEFT), &[0.0, 0.5, 0.25]);

    studio.write("mine.c", &SIGNAL_PATH.replace("#define OUTPUTS 18", "#define OUTPUTS 20"));
    studio.refuses(console, &["console.toml:2:", "must keep the parameter `send`"]);
    studio.write("mine.c", "void other(void) {}");
    studio.refuses(console, &["console.toml:2:", "no function `strips`"]);
}

#[test]
fn an_insert_cannot_reach_another_channels_numbers() {
    let studio = Studio::new();
    for (access, says) in [
        ("line[t + by]", "index 4 is out of bounds for `line`, whose length is 4, on channel 5, when t = 1"),
        ("line[t - by]", "index -3 is out of bounds for `line`"),
        ("taps[by]", "index 3 is out of bounds for `taps`, whose length is 2, on channel 5"),
        ("x[t + by]", "index 3 is out of bounds for `x`, whose length is 2, on channel 5"),
    ] {
        let head = "void f(int frames, float x[frames], int by, const float taps[2], float line[4])";
        studio.write("fx.c", &format!("{head} {{ for (int t = 0; t < frames; t++) x[t] += {access}; }}"));
        let mut session = studio.start(
            "block = 2\n[channel.all]\nparameters = { by = 0, taps = [1, 2] }\n\
             [channel.4-6]\ninput = 'test:noise'\ninsert = 'fx.c'\n[channel.5]\nparameters.by = 3",
        );
        assert!(session.run(2).is_empty());
        let mut error = session.block.finish().result.unwrap_err();
        session.desk.explain(&mut error);
        assert_says(&error.to_string(), &["fx.c:1:", says]);
    }
}

#[test]
fn an_insert_whose_state_is_no_number_starts_afresh() {
    let studio = Studio::new();
    studio.stem("a.wav", 1, &[0.5, 0.5, -1.0, 0.5, 0.25, 0.25]);
    studio.write(
        "fx.c",
        "#include <math.h>
         void f(int frames, float x[frames], float k, float k_now, float sum[1]) {
           for (int t = 0; t < frames; t++) x[t] = sum[0] += sqrtf(x[t] * x[t] * x[t] / fabsf(x[t])) * (k - k_now);
         }",
    );
    let mut session = studio
        .start("block = 2\n[channel.1]\ninput = 'a.wav'\ninsert = 'fx.c'\npan = -1\nparameters = { k = 3, k_now = 2 }");
    assert_near(&column(&session.run(usize::MAX), LEFT), &[0.5, 1.0, 0.0, 0.0, 0.25, 0.5]);
    assert_eq!(session.desk.meters().channels[0].faults, 2);
}
