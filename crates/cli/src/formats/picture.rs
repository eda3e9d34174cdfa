//! PNG and JPEG.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytemuck::Pod;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{ExtendedColorType, ImageFormat};
use loopcast::internal::Pages;
use loopcast_compiler::{Scalar, show_shape};
use loopcast_formats::number::{Run, Scale};
use loopcast_formats::{Array, BATCH, Media, Wanted, batches};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Format;

const JPEG_QUALITY: u8 = 92;

/// Pixels as a file stores them: grey or RGB, then perhaps alpha.
struct Picture {
    height: usize,
    width: usize,
    channels: usize,
    deep: bool,
    orientation: Orientation,
    samples: Pages,
}

pub fn read(file: &File, wanted: &Wanted) -> Result<(Array, Media)> {
    let (bytes, mut file) = (file.metadata()?.len(), BufReader::with_capacity(1 << 16, file));
    // Downloaded pictures often have the other format's name.
    let picture = match image::guess_format(file.fill_buf()?) {
        Ok(ImageFormat::Png) => decode_png(file, bytes)?,
        Ok(ImageFormat::Jpeg) => decode_jpeg(file, bytes)?,
        Ok(other) => bail!("it is a {other:?} picture; convert it to PNG or JPEG"),
        Err(_) => bail!("it is neither a PNG nor a JPEG picture"),
    };
    let fields = wanted.element.leaves().len();
    let channels = match wanted.sizes.as_deref() {
        _ if matches!(fields, 2..=4) => fields,
        Some([_, _]) => 1,
        Some(&[_, _, Some(channels @ 1..=4)]) => channels,
        _ => picture.channels,
    };
    let (height, width) =
        if picture.turned() { (picture.width, picture.height) } else { (picture.height, picture.width) };
    let shape = match (wanted.sizes.as_ref().map(Vec::len), channels) {
        (Some(1), _) => vec![height * width * channels],
        (Some(2), 2..) => vec![height * width, channels],
        (None | Some(2), 1) => vec![height, width],
        _ => vec![height, width, channels],
    };
    let mut array = Array::for_numbers(wanted.element, &shape)?;
    let media = Media { deep: picture.deep, ..Media::default() };
    let as_stored = channels == picture.channels && picture.orientation == Orientation::NoTransforms;
    if as_stored && array.uniform() == Some(if picture.deep { Scalar::U16 } else { Scalar::U8 }) {
        array.bytes = picture.samples;
    } else if picture.deep {
        picture.fill(&mut array, channels, u16::MAX).map_err(|error| anyhow!("{error}; declare uint16_t or float"))?;
    } else {
        picture.fill(&mut array, channels, u8::MAX)?;
    }
    Ok((array, media))
}

fn damaged(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("the picture is truncated or damaged ({}); save or copy it again", error.to_string().trim())
}

fn orientation(exif: Option<&[u8]>) -> Orientation {
    exif.and_then(Orientation::from_exif_chunk).unwrap_or(Orientation::NoTransforms)
}

/// Refuses a size that the file could not hold, given the most pixels that its format packs into a byte.
fn ensure_plausible((width, height): (usize, usize), bytes: u64, densest: u64) -> Result<()> {
    let claim = format!("its header claims {width} by {height} pixels, and it has only {bytes} bytes");
    ensure!(width as u64 * height as u64 <= bytes.saturating_mul(densest), damaged(claim));
    Ok(())
}

fn decode_png(file: impl BufRead + Seek, bytes: u64) -> Result<Picture> {
    let mut decoder = png::Decoder::new(file);
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let info = reader.info();
    // Deflate shrinks by 1032 to 1 at best.
    ensure_plausible(
        (info.width as usize, info.height as usize),
        bytes,
        (8 * 1032 / info.bits_per_pixel()) as u64 + 1,
    )?;
    let mut samples = Pages::zeros(reader.output_buffer_size().context("the picture is too large")?)?;
    let frame = reader.next_frame(&mut samples).map_err(damaged)?;
    let deep = frame.bit_depth == png::BitDepth::Sixteen;
    if deep {
        swap_big_endian(&mut samples);
    }
    let (height, width, channels) = (frame.height as usize, frame.width as usize, frame.color_type.samples());
    ensure!(frame.buffer_size() == samples.len(), damaged("its first frame is not the whole picture"));
    let orientation = orientation(reader.info().exif_metadata.as_deref());
    Ok(Picture { height, width, channels, deep, orientation, samples })
}

fn swap_big_endian(samples: &mut [u8]) {
    samples.as_chunks_mut().0.iter_mut().for_each(|pair| *pair = u16::from_be_bytes(*pair).to_ne_bytes());
}

fn decode_jpeg(file: impl BufRead + Seek, bytes: u64) -> Result<Picture> {
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(1 << 16).set_max_height(1 << 16);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(file, options);
    decoder.decode_headers().map_err(damaged)?;
    let colours = if decoder.input_colorspace() == Some(ColorSpace::Luma) { ColorSpace::Luma } else { ColorSpace::RGB };
    decoder.set_options(options.jpeg_set_out_colorspace(colours));
    // Otherwise a file that ends early is padded with grey. Strict mode would refuse harmless quirks of cameras.
    decoder.set_incremental_mode(true);
    let (width, height) = decoder.dimensions().context("the picture has no size")?;
    // Each block of 64 takes a bit at least.
    ensure_plausible((width, height), bytes, 8 * 64)?;
    let channels = colours.num_components();
    let mut samples = Pages::zeros(height.saturating_mul(width).saturating_mul(channels))?;
    decoder.decode_into(&mut samples).map_err(damaged)?;
    let orientation = orientation(decoder.exif().map(Vec::as_slice));
    Ok(Picture { height, width, channels, deep: false, orientation, samples })
}

impl Picture {
    /// Whether rows are shown as columns.
    fn turned(&self) -> bool {
        use Orientation::*;
        matches!(self.orientation, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH)
    }

    /// The stored pixel that is shown first, and the steps to the one below it and the one to its right.
    fn walk(&self) -> (isize, isize, isize) {
        let row = self.width as isize;
        let (right, bottom) = (row - 1, (self.height as isize - 1) * row);
        match self.orientation {
            Orientation::NoTransforms => (0, row, 1),
            Orientation::FlipHorizontal => (right, row, -1),
            Orientation::Rotate180 => (bottom + right, -row, -1),
            Orientation::FlipVertical => (bottom, -row, 1),
            Orientation::Rotate90FlipH => (0, 1, row),
            Orientation::Rotate90 => (bottom, 1, -row),
            Orientation::Rotate270FlipH => (bottom + right, -1, -row),
            Orientation::Rotate270 => (right, -1, row),
        }
    }

    /// Copies the picture, upright and with so many channels, row by row.
    fn fill<T: Pod + Into<u32> + TryFrom<u32>>(&self, array: &mut Array, channels: usize, white: T) -> Result<()> {
        let samples: &[T] = bytemuck::cast_slice(&self.samples);
        let (height, width) = if self.turned() { (self.width, self.height) } else { (self.height, self.width) };
        let (corner, down, right) = self.walk();
        // The weights of ITU-R BT.601, as in JPEG.
        let grey = |[r, g, b]: [T; 3]| {
            T::try_from((19595 * r.into() + 38470 * g.into() + 7471 * b.into() + 0x8000) >> 16).unwrap_or(white)
        };
        let mut row = vec![white; width * channels];
        for y in 0..height {
            for (x, target) in row.chunks_exact_mut(channels).enumerate() {
                let pixel = (corner + y as isize * down + x as isize * right) as usize;
                let (colour, alpha) = match samples[pixel * self.channels..][..self.channels] {
                    [r, g, b] => ([r, g, b], white),
                    [r, g, b, alpha] => ([r, g, b], alpha),
                    [grey, alpha] => ([grey; 3], alpha),
                    ref single => ([single[0]; 3], white),
                };
                match target {
                    [r, g, b] => [*r, *g, *b] = colour,
                    [r, g, b, a] => ([*r, *g, *b], *a) = (colour, alpha),
                    [level, a] => (*level, *a) = (grey(colour), alpha),
                    single => single[0] = grey(colour),
                }
            }
            let run = Run::packed(if self.deep { Scalar::U16 } else { Scalar::U8 }, bytemuck::cast_slice(&row));
            array.put(y * row.len(), 1, run, Scale::One(white.into()))?;
        }
        Ok(())
    }
}

/// The height, width and channels of an array as a picture.
pub fn dimensions(array: &Array, format: Format) -> Result<(u32, u32, usize)> {
    let shape = array.number_shape();
    let shown = show_shape(&shape);
    let (height, width, channels) = match shape[..] {
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        _ => bail!(
            "a picture is [h][w] or [h][w][1 to 4], and the array is {shown}; \
             save it as .npy, or give a bare pointer a shape, such as zeros:1080x1920"
        ),
    };
    let sides = 1..=if format == Format::Jpeg { u16::MAX as usize } else { i32::MAX as usize };
    let most = sides.end();
    ensure!(
        sides.contains(&height) && sides.contains(&width),
        "its sides must be 1 to {most}, and the array is {shown}"
    );
    ensure!(format == Format::Png || channels % 2 == 1, "JPEG has no alpha, and the array is {shown}; save it as .png");
    Ok((height as u32, width as u32, channels))
}

pub fn write_png(out: impl Write, array: &Array, media: Media) -> Result<()> {
    use png::ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let (height, width, channels) = dimensions(array, Format::Png)?;
    let mut samples = Vec::new();
    let deep = match array.uniform() {
        Some(Scalar::U8 | Scalar::I8 | Scalar::Bool) => false,
        Some(Scalar::F32 | Scalar::F64) => media.deep,
        Some(Scalar::U16) => true,
        _ if media.deep => true,
        _ => batches(array.count(), BATCH)
            .any(|batch| array.take(batch, Scalar::U8, &mut samples, Scale::One(255)).is_err()),
    };
    let mut encoder = png::Encoder::new(out, width, height);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][channels - 1]);
    encoder.set_depth(if deep { png::BitDepth::Sixteen } else { png::BitDepth::Eight });
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    let mut rows = writer.stream_writer_with_size(1 << 16)?;
    let (scalar, white) = if deep { (Scalar::U16, 65535) } else { (Scalar::U8, 255) };
    for batch in batches(array.count(), BATCH) {
        array
            .take(batch, scalar, &mut samples, Scale::One(white))
            .map_err(|error| anyhow!("{error}; save it as .npy"))?;
        if deep {
            swap_big_endian(&mut samples);
        }
        rows.write_all(&samples)?;
    }
    rows.finish()?;
    Ok(writer.finish()?)
}

pub fn write_jpeg(out: impl Write, array: &Array) -> Result<()> {
    let (height, width, channels) = dimensions(array, Format::Jpeg)?;
    let mut converted = Vec::new();
    let samples = if array.uniform() == Some(Scalar::U8) {
        &array.bytes[..]
    } else {
        let done = array.take(0..array.count(), Scalar::U8, &mut converted, Scale::One(255));
        done.map_err(|error| anyhow!("{error}; save it as .png or .npy"))?;
        &converted
    };
    let colours = if channels == 1 { ExtendedColorType::L8 } else { ExtendedColorType::Rgb8 };
    Ok(JpegEncoder::new_with_quality(out, JPEG_QUALITY).encode(samples, width, height, colours)?)
}
