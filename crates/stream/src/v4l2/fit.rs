//! Agreeing on a format, and on the shape that an array has with it.

use super::device::Device;
use super::pixels::{Code, Picture};
use super::request::Request;

/// The array that a device is to fill.
pub struct Declared {
    /// Such as `const uint8_t in[h][w][2]`.
    pub text: String,
    pub element_bytes: usize,
    /// The sizes that are known so far, if it is a picture: `[h][w]` or `[h][w][c]`. Any other array takes all the
    /// bytes as they come.
    pub picture: Option<Vec<Option<usize>>>,
}

impl Declared {
    fn size(&self, dimension: usize) -> Option<usize> {
        self.picture.as_ref()?.get(dimension).copied()?
    }

    fn takes(&self, code: Code) -> bool {
        let Some(sizes) = &self.picture else { return true };
        code.pixel_bytes().is_some_and(|bytes| match sizes[..] {
            [_, _] => bytes == self.element_bytes,
            [_, _, Some(channels)] => Some(bytes) == channels.checked_mul(self.element_bytes),
            _ => bytes.is_multiple_of(self.element_bytes),
        })
    }

    /// The planes of colour are further rows.
    pub fn shape(&self, picture: &Picture) -> Option<Vec<usize>> {
        let channels = picture.code.pixel_bytes()? / self.element_bytes;
        Some([picture.bytes() / picture.row_bytes(), picture.width, channels][..self.picture.as_ref()?.len()].to_vec())
    }
}

/// The format that was asked for, or else the present one, or else the device's first that the array can take.
pub fn agree(device: &Device, request: &Request, declared: &Declared) -> Result<Picture, String> {
    let (offered, name, text) = (device.codes(), device.path.display(), &declared.text);
    let is_compressed = |code: Code| offered.contains(&(code, true));
    let list = offered.iter().map(|(code, _)| code.to_string()).collect::<Vec<_>>().join(", ");
    let code = match request.code {
        Some(code) if is_compressed(code) => return Err(format!("{code} is compressed; {name} offers {list}")),
        Some(code) => code,
        None => {
            let present = device.code()?;
            let mut codes = [present].into_iter().chain(offered.iter().map(|&(code, _)| code)).collect::<Vec<_>>();
            // Rows of colour would surprise a function that expects a grey picture.
            codes.sort_by_key(|code| declared.picture.is_some() && code.is_planar());
            let found = codes.into_iter().find(|&code| !is_compressed(code) && declared.takes(code));
            found.ok_or_else(|| format!("`{text}` fits no uncompressed format of {name}, which offers {list}"))?
        }
    };
    let side = |dimension| declared.size(dimension).and_then(|size| u32::try_from(size).ok());
    let (width, height) = (request.width.or(side(1)), request.height.or(side(0).filter(|_| !code.is_planar())));
    let picture = device.set_format(code, width, height)?;
    if picture.code != code {
        return Err(format!("{name} has no format {code}; it offers {list}"));
    }
    let (got_width, got_height) = (picture.width as u32, picture.height as u32);
    let (width, height) = (width.unwrap_or(got_width), height.unwrap_or(got_height));
    if (width, height) != (got_width, got_height) {
        return Err(format!("{name} cannot give {width}x{height}; the nearest that it has is {picture}"));
    }
    if !declared.takes(code) {
        return Err(match code.pixel_bytes() {
            Some(bytes) => format!("`{text}` does not fit {code}, whose pixels are as `uint8_t [h][w][{bytes}]`"),
            None => format!("the pixels of {code} are not known; give `{text}` one dimension, to take its bytes"),
        });
    }
    if !picture.bytes().is_multiple_of(declared.element_bytes) {
        return Err(format!("the {} bytes of {picture} are not whole elements of `{text}`", picture.bytes()));
    }
    Ok(picture)
}
