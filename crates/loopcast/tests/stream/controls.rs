//! Parameters that other threads write.

use std::net::UdpSocket;
use std::thread;

use loopcast::Result;
use loopcast::stream::{Controls, Flow, Stream};

use crate::{assert_refused, builder, open};

const TABLE: usize = 5000;

pub fn agreeing() -> Result<Stream> {
    let mut agree = builder("agree");
    agree.set("first", 0)?.set("last", 0)?.set_array("table", &[0; TABLE])?.watch("seen")?.output("out")?.block(1)?;
    open(agree)
}

pub fn set_all(controls: &Controls, value: i32) -> Result<()> {
    controls.change(|change| {
        change.set("first", value)?;
        change.set_array("table", 0, &[value; TABLE])?;
        change.set("last", value)
    })
}

#[test]
fn a_block_sees_all_of_a_change_or_none() -> Result<()> {
    let stream = agreeing()?;
    let (controls, mut processor) = (stream.controls(), stream.into_processor()?);
    let (mut out, mut changes, mut seen) = ([0], 0, [0; 2]);
    thread::scope(|scope| {
        let (_working, finished) = std::sync::mpsc::channel::<()>();
        let controls = &controls;
        scope.spawn(move || {
            let is_working = |_: &i32| finished.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty);
            (1..).take_while(is_working).for_each(|value| set_all(controls, value).unwrap());
        });
        while changes < 2000 {
            let before = out[0];
            processor.process(1, &[], &mut [&mut out]).unwrap();
            assert!(out[0] >= before);
            changes += usize::from(out[0] != before);
            if changes % 100 == 0 {
                thread::yield_now();
            }
        }
    });
    controls.read("seen", &mut seen)?;
    assert_eq!(seen, [out[0], 0]);
    Ok(())
}

#[test]
fn a_change_that_fails_changes_nothing() -> Result<()> {
    let stream = agreeing()?;
    let (controls, mut processor, mut out) = (stream.controls(), stream.into_processor()?, [9]);
    assert_refused(controls.change(|change| change.set("first", 1).and(change.set("last", 0.5))), "does not fit");
    assert_refused(controls.set("n", 1), "the size of an array");
    assert_refused(controls.set("frames", 1), "the stream sets it");
    assert_refused(controls.set("table", 1), "is an array");
    assert_refused(controls.set_array("table", TABLE - 1, &[1, 1]), "has 5000 values");
    assert_refused(controls.set_array("table", usize::MAX, &[1]), "has 5000 values");
    assert_refused(controls.set_array("table", 0, &[1.0_f32]), "no array of f32");
    assert_refused(controls.set_array("out", 0, &[1]), "it is a signal");
    assert_refused(controls.read("table", &mut [0]), "not watched");
    assert_refused(controls.read("seen", &mut [0]), "has 2 values");
    processor.process(1, &[], &mut [&mut out])?;
    assert_eq!(out, [0]);
    controls.stop();
    assert_eq!(processor.process(1, &[], &mut [&mut out])?, Flow::Ended);
    Ok(())
}

#[test]
fn osc_sets_a_parameter() -> Result<()> {
    let mut stream = agreeing()?;
    let address = stream.listen("127.0.0.1:0".parse().unwrap())?;
    let (socket, mut processor, mut out) = (UdpSocket::bind("127.0.0.1:0").unwrap(), stream.into_processor()?, [0]);
    for packet in [&b"/n\0\0,i\0\0\0\0\0\x07"[..], b"/first\0\0,i\0\0\0\0\0\x07"] {
        socket.send_to(packet, address).unwrap();
    }
    while out != [7] {
        processor.process(1, &[], &mut [&mut out])?;
        thread::yield_now();
    }
    assert!(processor.finish()?.notes().iter().any(|note| note.contains("`n` cannot be changed")));
    Ok(())
}
