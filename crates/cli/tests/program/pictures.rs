//! PNG and JPEG files.

use image::ImageEncoder;
use image::codecs::jpeg::JpegEncoder;
use png::{BitDepth, ColorType};

use crate::{Folder, TAKERS};

/// A PNG file's description and samples.
pub fn decode(folder: &Folder, name: &str) -> (png::OutputInfo, Vec<u8>) {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(folder.read(name)));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    (reader.next_frame(&mut samples).unwrap(), samples)
}

fn exif(orientation: u8) -> Vec<u8> {
    [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[orientation], &[0; 7]].concat()
}

fn png(size: (u32, u32), colour: ColorType, depth: BitDepth, orientation: u8, samples: &[u8]) -> Vec<u8> {
    let mut info = png::Info::with_size(size.0, size.1);
    (info.color_type, info.bit_depth, info.exif_metadata) = (colour, depth, Some(exif(orientation).into()));
    info.palette = (colour == ColorType::Indexed).then(|| vec![255, 0, 0, 10, 20, 30].into());
    let mut file = Vec::new();
    png::Encoder::with_info(&mut file, info).unwrap().write_header().unwrap().write_image_data(samples).unwrap();
    file
}

#[test]
fn channels_are_converted_to_those_declared() {
    let folder = Folder::with(TAKERS);
    for (colour, depth, samples, taker, expected) in [
        (ColorType::Grayscale, BitDepth::Eight, &[7, 9][..], "rgb", &[7, 7, 7, 9, 9, 9][..]),
        (ColorType::Grayscale, BitDepth::One, &[0b0100_0000], "grey", &[0, 255]),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[7, 1, 9, 2], "rgba", &[7, 7, 7, 1, 9, 9, 9, 2]),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[7, 1, 9, 2], "any", &[7, 1, 9, 2]),
        (ColorType::Rgb, BitDepth::Eight, &[255, 0, 0, 255, 255, 255], "grey", &[76, 255]),
        (ColorType::Rgba, BitDepth::Eight, &[1, 2, 3, 4, 5, 6, 7, 8], "rgb", &[1, 2, 3, 5, 6, 7]),
        (ColorType::Rgba, BitDepth::Eight, &[1, 2, 3, 4, 5, 6, 7, 8], "pixels", &[1, 2, 3, 5, 6, 7]),
        (ColorType::Indexed, BitDepth::Eight, &[1, 0], "rgba", &[10, 20, 30, 255, 255, 0, 0, 255]),
        (ColorType::Grayscale, BitDepth::Sixteen, &[1, 2, 3, 4], "deep", &[1, 2, 3, 4]),
        (ColorType::Grayscale, BitDepth::Sixteen, &[1, 2, 3, 4], "table", &[1, 2, 3, 4]),
    ] {
        folder.write("a.png", png((2, 1), colour, depth, 1, samples));
        folder.ok(&format!("run f.c --fn {taker} a=a.png -o a=b.png"));
        assert_eq!(decode(&folder, "b.png").1, expected, "{colour:?} to {taker}");
    }
}

#[test]
fn floats_run_from_zero_to_one_and_integers_keep_their_values() {
    let folder = Folder::with(TAKERS);
    folder.write("a.png", png((2, 1), ColorType::Grayscale, BitDepth::Eight, 1, &[51, 255]));
    assert_eq!(folder.received("table", "a.png"), "0.2,1.0");
    folder.write("a.png", png((2, 1), ColorType::Grayscale, BitDepth::Sixteen, 1, &[0, 3, 1, 2]));
    assert_eq!(folder.received("counts", "a.png"), "3,258");
    folder.fails("run f.c --fn grey a=a.png", 1, &["[0][1] is 258", "uint16_t"]);
    for (numbers, expected) in [("3,255", &[3, 255][..]), ("3,256", &[0, 3, 1, 0])] {
        folder.write("a.csv", numbers);
        folder.ok("run f.c --fn counts a=a.csv -o a=b.png");
        assert_eq!(decode(&folder, "b.png").1, expected);
    }
}

#[test]
fn pictures_are_turned_upright() {
    let folder = Folder::with(TAKERS);
    let shown = [
        "1,2,3 4,5,6",
        "3,2,1 6,5,4",
        "6,5,4 3,2,1",
        "4,5,6 1,2,3",
        "1,4 2,5 3,6",
        "4,1 5,2 6,3",
        "6,3 5,2 4,1",
        "3,6 2,5 1,4",
    ];
    for (orientation, expected) in (1..).zip(shown) {
        folder.write("a.png", png((3, 2), ColorType::Grayscale, BitDepth::Eight, orientation, &[1, 2, 3, 4, 5, 6]));
        assert_eq!(folder.received("grey", "a.png"), expected);
    }
    let mut file = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut file, 100);
    encoder.set_exif_metadata(exif(6)).unwrap();
    encoder.write_image(&[128; 6], 2, 1, image::ExtendedColorType::Rgb8).unwrap();
    folder.write("a.JPG", file);
    assert_eq!(folder.received("grey", "a.JPG"), "128 128");
}

#[test]
fn truncated_pictures_are_errors() {
    let folder = Folder::with(TAKERS);
    folder.ok("run f.c --fn rgb a=random:64x64x3 -o a=a.png -o a=a.jpg");
    for name in ["a.png", "a.jpg"] {
        folder.ok(&format!("run f.c --fn rgb a={name} h=64 w=64"));
        let whole = folder.read(name);
        for kept in [30, whole.len() / 2, whole.len() - 40] {
            folder.write(name, &whole[..kept]);
            folder.fails(&format!("run f.c --fn rgb a={name} -o a=b.png"), 1, &[name, "truncated"]);
        }
    }
    folder.write("a.png", "<html>");
    folder.fails("run f.c --fn rgb a=a.png", 1, &["neither a PNG nor a JPEG"]);
    folder.fails("run f.c --fn rgba a=zeros:2x2x4 -o a=b.jpg", 1, &["no alpha"]);
}
