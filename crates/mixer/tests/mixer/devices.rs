//! The mixer on OpenCL.

use crate::inserts::ECHO;
use crate::{LEFT, Studio, column, peak};

#[test]
fn a_device_gives_the_same_samples_as_the_cpu() {
    let studio = Studio::new();
    studio.write("echo.c", ECHO);
    let mut stem: Vec<_> = (0..2 * 150).map(|at| (at as f32).sin()).collect();
    stem[77] = f32::NAN;
    studio.stem("a.wav", 2, &stem);
    let console = "block = 32\n[channel.1-19]\ninput = ['test:noise', 'test:{n}00']\nhighpass = 90\nsend.3 = -4\n\
                   eq = [{ gain = 5 }, { gain = -7, q = 3 }]\ncompressor = { threshold = -30, ratio = 3, attack = 1 }\n\
                   [channel.3-5]\ninsert = 'echo.c'\nparameters.level = 0.3\n[channel.20]\ninput = 'a.wav'\npan = 0.3";
    let [cpu, device] = ["cpu", "opencl"].map(|device| {
        let mut session = studio.start_on(device, console);
        let mut mix = session.run(64);
        session.set("/channel/2-9/eq/2/frequency", 3000.0);
        session.set("/channel/4/parameters/level", -0.5);
        session.set("/main/fader", -3.0);
        mix.extend(session.run(usize::MAX));
        (mix, format!("{:?}", session.desk.meters()), session.finish())
    });
    assert!(cpu.0.len() == 150 && peak(&column(&cpu.0, LEFT)) > 0.1);
    assert!(cpu.0 == device.0);
    assert_eq!(cpu.1, device.1);
    assert_eq!((&*device.2.device, device.2.way, &device.2.notes), ("opencl:0", "persistent kernel", &cpu.2.notes));
}
