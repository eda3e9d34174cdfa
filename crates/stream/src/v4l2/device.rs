//! An open capture device, and its format.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use loopcast_drivers::library::text;

use super::abi::{self, Refusal, Request};
use super::pixels::{Code, Picture};

pub struct Device {
    pub file: File,
    pub path: PathBuf,
    /// The type of its buffers.
    pub kind: u32,
}

impl Device {
    pub fn open(path: &Path) -> Result<Self, String> {
        let name = path.display();
        let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path);
        let file = file.map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied => {
                format!("cannot open {name}: {cause}; is this user in the group `video`?")
            }
            _ => format!("cannot open {name}: {cause}"),
        })?;
        let mut device = Self { file, path: path.into(), kind: abi::BUF_TYPE_VIDEO_CAPTURE };
        let about =
            device.ask(abi::QUERYCAP, Default::default()).map_err(|_| format!("{name} is not a V4L2 device"))?;
        let can = if about.capabilities & abi::CAP_DEVICE_CAPS == 0 { about.capabilities } else { about.device_caps };
        let card = text(&about.card);
        if can & (abi::CAP_VIDEO_CAPTURE | abi::CAP_VIDEO_CAPTURE_MPLANE) == 0 {
            return Err(format!(
                "{name} ({card}) does not capture video; `v4l2-ctl --list-devices` shows its other nodes"
            ));
        }
        if can & abi::CAP_STREAMING == 0 {
            return Err(format!("{name} ({card}) has no streaming I/O"));
        }
        if can & abi::CAP_VIDEO_CAPTURE == 0 {
            device.kind = abi::BUF_TYPE_VIDEO_CAPTURE_MPLANE;
        }
        Ok(device)
    }

    pub fn has_planes(&self) -> bool {
        self.kind == abi::BUF_TYPE_VIDEO_CAPTURE_MPLANE
    }

    /// For the requests whose argument holds no address, which are all but those about one buffer.
    pub fn ask<T>(&self, request: Request<T>, mut argument: T) -> Result<T, Refusal> {
        // SAFETY: there is no address in it.
        unsafe { request.make(self.file.as_fd(), &mut argument) }.map(|()| argument)
    }

    pub fn explain(&self, Refusal { request, cause }: Refusal) -> String {
        let name = self.path.display();
        match cause.raw_os_error() {
            Some(libc::EBUSY) => format!("{name} is busy: another program is capturing from it"),
            Some(libc::ENODEV | libc::ENXIO) => format!("{name} was unplugged"),
            _ => format!("{name} failed at {request}: {cause}"),
        }
    }

    /// The formats that it offers, and whether each is compressed.
    pub fn codes(&self) -> Vec<(Code, bool)> {
        let ask =
            |index| self.ask(abi::ENUM_FMT, abi::FormatDescription { index, kind: self.kind, ..Default::default() });
        let found = (0..1024).map_while(|index| ask(index).ok());
        found.map(|format| (Code(format.pixelformat), format.flags & abi::FMT_FLAG_COMPRESSED != 0)).collect()
    }

    fn format(&self) -> Result<abi::Format, String> {
        self.ask(abi::G_FMT, abi::Format { kind: self.kind, ..Default::default() }).map_err(|it| self.explain(it))
    }

    pub fn code(&self) -> Result<Code, String> {
        Ok(Code(self.format()?.pixelformat))
    }

    /// Asks for a format whose rows have no padding. The driver answers with the nearest that it has.
    pub fn set_format(&self, code: Code, width: Option<u32>, height: Option<u32>) -> Result<Picture, String> {
        let now = self.format()?;
        let (width, height, num_planes) =
            (width.unwrap_or(now.width), height.unwrap_or(now.height), self.has_planes().into());
        let wanted =
            abi::Format { kind: self.kind, width, height, pixelformat: code.0, num_planes, ..Default::default() };
        let format = match self.ask(abi::S_FMT, abi::Format { field: now.field, ..wanted }) {
            // It has one format only.
            Err(refusal) if refusal.cause.raw_os_error() == Some(libc::ENOTTY) => now,
            answer => answer.map_err(|it| self.explain(it))?,
        };
        let (name, code) = (self.path.display(), Code(format.pixelformat));
        if self.has_planes() && format.num_planes != 1 {
            return Err(format!("{name} keeps each plane of {code} in a buffer of its own; ask for another format"));
        }
        let stride = if self.has_planes() { format.plane_bytesperline } else { format.bytesperline };
        let [width, height, stride, buffer_bytes] =
            [format.width, format.height, stride, format.sizeimage].map(|it| it as usize);
        let mut picture = Picture { code, width, height, stride, buffer_bytes };
        // Some drivers give no stride.
        let least = code.pixel_bytes().map_or(buffer_bytes / height.max(1), |bytes| bytes.saturating_mul(width));
        picture.stride = if stride == 0 { least } else { stride };
        let fits = picture.stride.checked_mul(height).is_some_and(|plane| plane > 0 && plane / 2 <= buffer_bytes);
        if !fits
            || width == 0
            || (code.pixel_bytes().is_some() && picture.stride < least)
            || picture.end() > buffer_bytes
        {
            return Err(format!(
                "{name} says that {picture} has rows of {stride} bytes in {buffer_bytes}, which cannot be"
            ));
        }
        Ok(picture)
    }

    /// Asks for a rate, if one is given, and says how long a picture then takes, if the driver knows.
    pub fn set_rate(&self, fps: Option<f64>) -> Option<Duration> {
        let parameters = |timeperframe| abi::StreamParameters { kind: self.kind, timeperframe, ..Default::default() };
        let set = fps.and_then(|fps| self.ask(abi::S_PARM, parameters([1000, (fps * 1000.0).round() as u32])).ok());
        let [above, below] = set.or_else(|| self.ask(abi::G_PARM, parameters([0, 0])).ok())?.timeperframe;
        (above > 0 && below > 0).then(|| Duration::from_secs(above.into()) / below)
    }
}
