//! What follows `v4l2:`, such as `/dev/video0,size=1280x720,format=YUYV,fps=30`.

use std::path::PathBuf;
use std::str::FromStr;

use super::pixels::Code;

#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub path: PathBuf,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub code: Option<Code>,
    pub fps: Option<f64>,
}

impl FromStr for Request {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',');
        let path = parts.next().filter(|path| !path.is_empty()).ok_or("name a device, as in v4l2:/dev/video0")?;
        let mut request = Self { path: path.into(), ..Self::default() };
        for part in parts {
            let wrong = |example: &str| format!("`{part}` is not an option such as {example}");
            match part.trim().split_once('=') {
                Some(("size", size)) => {
                    let side = |side: &str| side.parse().ok().filter(|&side| side > 0);
                    let size = size.split_once('x').and_then(|(width, height)| side(width).zip(side(height)));
                    (request.width, request.height) = Some(size.ok_or_else(|| wrong("size=1280x720"))?).unzip();
                }
                Some(("format", code)) => request.code = Some(Code::named(code).ok_or_else(|| wrong("format=YUYV"))?),
                Some(("fps", fps)) => {
                    let fps = fps.parse().ok().filter(|fps| (0.001..=1e6).contains(fps));
                    request.fps = Some(fps.ok_or_else(|| wrong("fps=30"))?);
                }
                _ => return Err(wrong("size=1280x720, format=YUYV or fps=30")),
            }
        }
        Ok(request)
    }
}
