//! Pixel formats, and where a picture's rows lie in a driver's buffer.

use std::fmt;
use std::ops::Range;

/// A format's four characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u32);

impl Code {
    pub fn named(name: &str) -> Option<Self> {
        let letters = format!("{name:4}").into_bytes().try_into().ok();
        letters.filter(|_| name.is_ascii() && !name.is_empty()).map(|letters| Self(u32::from_le_bytes(letters)))
    }

    /// The bytes that a pixel has in the first plane, for the formats whose pixels are whole bytes.
    pub fn pixel_bytes(self) -> Option<usize> {
        Some(match &self.0.to_le_bytes() {
            b"GREY" | b"BA81" | b"GBRG" | b"GRBG" | b"RGGB" | b"RGB1" => 1,
            b"YUYV" | b"UYVY" | b"YVYU" | b"VYUY" | b"RGBP" | b"RGBO" | b"Y10 " | b"Y12 " | b"Y14 " | b"Y16 "
            | b"Z16 " => 2,
            b"BG10" | b"GB10" | b"BA10" | b"RG10" | b"BG12" | b"GB12" | b"BA12" | b"RG12" => 2,
            b"BYR2" | b"GB16" | b"GR16" | b"RG16" => 2,
            b"RGB3" | b"BGR3" | b"YUV3" | b"HSV3" => 3,
            b"AR24" | b"XR24" | b"BA24" | b"BX24" | b"AB24" | b"XB24" | b"RA24" | b"RX24" | b"RGB4" | b"BGR4" => 4,
            _ if self.chroma().is_some() => 1,
            _ => return None,
        })
    }

    /// For a planar format: the rows of colour that follow each two rows of brightness, and how many fit in one of those.
    fn chroma(self) -> Option<(usize, usize)> {
        match &self.0.to_le_bytes() {
            b"NV12" | b"NV21" => Some((1, 1)),
            b"NV16" | b"NV61" => Some((2, 1)),
            b"YU12" | b"YV12" => Some((2, 2)),
            b"422P" => Some((4, 2)),
            _ => None,
        }
    }

    pub fn is_planar(self) -> bool {
        self.chroma().is_some()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.0.to_le_bytes().trim_ascii_end().escape_ascii())
    }
}

/// A format, as a driver gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Picture {
    pub code: Code,
    pub width: usize,
    pub height: usize,
    /// From one row to the next, in bytes.
    pub stride: usize,
    /// How large a buffer must be.
    pub buffer_bytes: usize,
}

impl Picture {
    /// The padding of an unknown format cannot be told from its pixels.
    pub fn row_bytes(&self) -> usize {
        self.code.pixel_bytes().map_or(self.stride, |bytes| bytes * self.width)
    }

    pub fn is_padded(&self) -> bool {
        self.stride > self.row_bytes()
    }

    /// The bytes of each row of each plane.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        let (Self { height, stride, .. }, bytes) = (*self, self.row_bytes());
        let (count, share) = self.code.chroma().unwrap_or((0, 1));
        let plane = |start: usize, rows: usize, stride: usize, bytes: usize| {
            (0..rows).map(move |row| start + row * stride..start + row * stride + bytes)
        };
        plane(0, height, stride, bytes).chain(plane(height * stride, height / 2 * count, stride / share, bytes / share))
    }

    /// Without padding.
    pub fn bytes(&self) -> usize {
        self.rows().map(|row| row.len()).sum()
    }

    /// Where the last row ends.
    pub fn end(&self) -> usize {
        self.rows().last().map_or(0, |row| row.end)
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{} {}", self.width, self.height, self.code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_of_colour_follow_with_their_own_stride() {
        let rows = |name| {
            let picture =
                Picture { code: Code::named(name).unwrap(), width: 4, height: 2, stride: 8, buffer_bytes: 32 };
            picture.rows().collect::<Vec<_>>()
        };
        assert_eq!(rows("GREY"), [0..4, 8..12]);
        assert_eq!(rows("Y16"), [0..8, 8..16]);
        assert_eq!(rows("NV12"), [0..4, 8..12, 16..20]);
        assert_eq!(rows("YU12"), [0..4, 8..12, 16..18, 20..22]);
        assert_eq!(rows("422P"), [0..4, 8..12, 16..18, 20..22, 24..26, 28..30]);
        assert_eq!(rows("pRAA"), [0..8, 8..16]);
    }
}
