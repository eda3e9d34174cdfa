//! WAV files, laid out by hand.

use crate::{Folder, TAKERS};

pub const PCM: u16 = 1;
pub const FLOAT: u16 = 3;

fn chunk(name: &[u8], body: &[u8]) -> Vec<u8> {
    [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

/// At 22,050 Hz, with a chunk of odd length in the way. Wide integers get an extensible header, as sox gives them.
pub fn wav(code: u16, channels: u16, bits: u16, data: &[u8]) -> Vec<u8> {
    let (frame, extensible) = (channels * bits / 8, code == PCM && bits > 16);
    let rates = [22_050, 22_050 * u32::from(frame)].map(u32::to_le_bytes).concat();
    let words = |words: [u16; 2]| words.map(u16::to_le_bytes).concat();
    let mut format = [words([if extensible { 0xfffe } else { code }, channels]), rates, words([frame, bits])].concat();
    if extensible {
        format.extend(words([22, bits]).iter().chain(b"\0\0\0\0\x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71"));
    }
    chunk(b"RIFF", &[b"WAVE".to_vec(), chunk(b"fmt ", &format), chunk(b"note", b"odd"), chunk(b"data", data)].concat())
}

fn rate(file: &[u8]) -> u32 {
    u32::from_le_bytes(file[24..28].try_into().unwrap())
}

#[test]
fn every_width_is_read_as_minus_one_to_one() {
    let folder = Folder::with(TAKERS);
    for file in [
        wav(PCM, 1, 8, &[0, 192]),
        wav(PCM, 1, 16, &[0, 128, 0, 64]),
        wav(PCM, 1, 24, &[0, 0, 128, 0, 0, 64]),
        wav(PCM, 1, 32, &[0, 0, 0, 128, 0, 0, 0, 64]),
        wav(FLOAT, 1, 32, bytemuck::cast_slice(&[-1f32, 0.5])),
        wav(FLOAT, 1, 64, bytemuck::cast_slice(&[-1f64, 0.5])),
    ] {
        folder.write("a.wav", file);
        folder.ok("run f.c --fn floats a=a.wav -o a=b.wav");
        assert_eq!(rate(&folder.read("b.wav")), 22_050);
        assert_eq!([folder.received("floats", "a.wav"), folder.received("floats", "b.wav")], ["-1.0 0.5"; 2]);
    }
}

#[test]
fn samples_may_have_fewer_bits_than_their_bytes() {
    let folder = Folder::with(TAKERS);
    // The place of the bits in a plain header, and of the valid bits in an extensible one.
    for (mut file, at, bits) in
        [(wav(PCM, 1, 16, &[0, 128, 0, 64]), 34, 12), (wav(PCM, 1, 24, &[0, 0, 128, 0, 0, 64]), 38, 20)]
    {
        file[at] = bits;
        folder.write("a.wav", file);
        assert_eq!(folder.received("floats", "a.wav"), "-1.0 0.5");
    }
}

#[test]
fn integer_samples_pass_through_unchanged() {
    let folder = Folder::with(TAKERS);
    for (bits, data, numbers) in
        [(8, &[0, 129][..], "-128,1"), (16, &[0, 128, 1, 0], "-32768,1"), (24, &[0, 0, 128, 1, 0, 0], "-8388608,1")]
    {
        folder.write("a.wav", wav(PCM, 2, bits, data));
        assert_eq!(folder.received("counts", "a.wav"), numbers);
        folder.ok("run f.c --fn counts a=a.wav -o a=b.wav");
        assert!(folder.read("b.wav").ends_with(&chunk(b"data", data)));
    }
}

#[test]
fn a_parameter_named_rate_gets_or_gives_the_rate() {
    let folder = Folder::with("int f(int n, int rate, float a[n]) { return rate; }");
    folder.write("a.wav", wav(PCM, 1, 16, &[0, 0]));
    assert_eq!(folder.ok("run f.c a=a.wav"), "22050\n");
    folder.ok("run f.c n=4 rate=8000 -o a=b.wav");
    assert_eq!(rate(&folder.read("b.wav")), 8000);
}

#[test]
fn a_file_from_a_pipe_has_no_length() {
    let folder = Folder::with(TAKERS);
    for unknown in [u32::MAX, 0x7fff_f000, 0x7fff_ffff, 0x8000_0000] {
        let mut file = wav(PCM, 1, 16, &[1, 0, 2, 0]);
        let at = file.len() - 8;
        file[at..at + 4].copy_from_slice(&unknown.to_le_bytes());
        folder.write("a.wav", file);
        assert_eq!(folder.received("shorts", "a.wav"), "1 2");
    }
}

#[test]
fn bad_files_name_the_cause() {
    let folder = Folder::with(TAKERS);
    let whole = wav(PCM, 1, 16, &[0; 8]);
    for (file, said) in [
        (whole[..whole.len() - 2].to_vec(), "truncated"),
        (whole[..30].to_vec(), "truncated"),
        (wav(PCM, 2, 16, &[0; 4]), "2 channels"),
        (wav(7, 1, 8, &[0; 2]), "compressed"),
        (wav(PCM, 1, 24, &[0, 0, 1]), "[0] is 65536, which does not fit int16_t"),
    ] {
        folder.write("a.wav", file);
        folder.fails("run f.c --fn shorts a=a.wav", 1, &["a=a.wav", said]);
    }
}
