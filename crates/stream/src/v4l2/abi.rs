//! What is used of `linux/videodev2.h`.
//!
//! `Word` is C's `long`. It is a parameter so that one machine can test the layouts of both widths.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

pub const CAP_VIDEO_CAPTURE: u32 = 0x1;
pub const CAP_VIDEO_CAPTURE_MPLANE: u32 = 0x1000;
pub const CAP_STREAMING: u32 = 0x0400_0000;
pub const CAP_DEVICE_CAPS: u32 = 0x8000_0000;
pub const BUF_TYPE_VIDEO_CAPTURE: u32 = 1;
pub const BUF_TYPE_VIDEO_CAPTURE_MPLANE: u32 = 9;
pub const MEMORY_MMAP: u32 = 1;
pub const MEMORY_USERPTR: u32 = 2;
pub const BUF_FLAG_ERROR: u32 = 0x40;
pub const FMT_FLAG_COMPRESSED: u32 = 0x1;

#[derive(Default)]
#[repr(C)]
pub struct Capability {
    pub driver: [u8; 16],
    pub card: [u8; 32],
    pub bus_info: [u8; 32],
    pub version: u32,
    pub capabilities: u32,
    pub device_caps: u32,
    pub reserved: [u32; 3],
}

#[derive(Default)]
#[repr(C)]
pub struct FormatDescription {
    pub index: u32,
    pub kind: u32,
    pub flags: u32,
    pub description: [u8; 32],
    pub pixelformat: u32,
    pub reserved: [u32; 4],
}

/// The single-planar and the multi-planar format start alike, and keep their sizes in different places.
#[derive(Default)]
#[repr(C)]
pub struct Format<Word = usize> {
    pub kind: u32,
    /// Another member of the union holds a pointer.
    pub alignment: [Word; 0],
    pub width: u32,
    pub height: u32,
    pub pixelformat: u32,
    pub field: u32,
    pub bytesperline: u32,
    /// Of the first plane too.
    pub sizeimage: u32,
    pub plane_bytesperline: u32,
    pub other_planes: [[u32; 19]; 2],
    pub num_planes: u8,
    pub rest: [u8; 19],
}

#[derive(Default)]
#[repr(C)]
pub struct StreamParameters {
    pub kind: u32,
    pub capability: u32,
    pub capturemode: u32,
    /// Seconds, as a fraction.
    pub timeperframe: [u32; 2],
    pub rest: [[u32; 23]; 2],
}

#[derive(Default)]
#[repr(C)]
pub struct RequestBuffers {
    pub count: u32,
    pub kind: u32,
    pub memory: u32,
    pub rest: [u32; 2],
}

#[derive(Default)]
#[repr(C)]
pub struct Buffer<Word = usize> {
    pub index: u32,
    pub kind: u32,
    pub bytesused: u32,
    pub flags: u32,
    pub field: u32,
    pub timestamp: [Word; 2],
    pub timecode: [u32; 4],
    pub sequence: u32,
    pub memory: u32,
    /// An address, an offset to map, or the address of the planes.
    pub m: Word,
    pub length: u32,
    pub reserved: [u32; 2],
}

#[derive(Default)]
#[repr(C)]
pub struct Plane<Word = usize> {
    pub bytesused: u32,
    pub length: u32,
    pub m: Word,
    pub data_offset: u32,
    pub reserved: [u32; 11],
}

/// An `ioctl` whose argument is a `T`.
pub struct Request<T> {
    name: &'static str,
    code: u32,
    argument: std::marker::PhantomData<T>,
}

/// A request that failed.
pub struct Refusal {
    pub request: &'static str,
    pub cause: io::Error,
}

const WRITE: u32 = 1;
const READ: u32 = 2;

impl<T> Request<T> {
    const fn new(name: &'static str, direction: u32, number: u32) -> Self {
        let code = direction << 30 | (size_of::<T>() as u32) << 16 | (b'V' as u32) << 8 | number;
        Self { name, code, argument: std::marker::PhantomData }
    }

    /// # Safety
    /// The driver may write at any address in the argument, for as long as the request lets it.
    pub unsafe fn make(&self, device: BorrowedFd, argument: &mut T) -> Result<(), Refusal> {
        // SAFETY: the code carries the argument's size. The rest is passed on to the caller.
        while unsafe { libc::ioctl(device.as_raw_fd(), self.code as _, std::ptr::from_mut(argument)) } < 0 {
            let cause = io::Error::last_os_error();
            if cause.kind() != io::ErrorKind::Interrupted {
                return Err(Refusal { request: self.name, cause });
            }
        }
        Ok(())
    }
}

macro_rules! requests {
    ($($name:ident = $direction:expr, $number:literal, $argument:ident $(<$word:ident>)?;)*) => {
        $(pub const $name: Request<$argument> = Request::new(concat!("VIDIOC_", stringify!($name)), $direction, $number);)*

        #[cfg(test)]
        fn codes<Word>() -> Vec<(&'static str, usize)> {
            vec![$(($name.name, Request::<$argument $(<$word>)?>::new("", $direction, $number).code as usize)),*]
        }
    };
}

requests! {
    QUERYCAP = READ, 0, Capability;
    ENUM_FMT = READ | WRITE, 2, FormatDescription;
    G_FMT = READ | WRITE, 4, Format<Word>;
    S_FMT = READ | WRITE, 5, Format<Word>;
    REQBUFS = READ | WRITE, 8, RequestBuffers;
    QUERYBUF = READ | WRITE, 9, Buffer<Word>;
    QBUF = READ | WRITE, 15, Buffer<Word>;
    DQBUF = READ | WRITE, 17, Buffer<Word>;
    STREAMON = WRITE, 18, u32;
    STREAMOFF = WRITE, 19, u32;
    G_PARM = READ | WRITE, 21, StreamParameters;
    S_PARM = READ | WRITE, 22, StreamParameters;
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;
    use std::process::Command;

    use super::*;

    /// Expressions in C, and the values that they must have.
    fn facts<Word>() -> Vec<(&'static str, usize)> {
        let mut facts = codes::<Word>();
        macro_rules! layout {
            ($ours:ty = $theirs:ident: $($field:ident $(= $member:literal)?),*) => {
                facts.push((concat!("sizeof(struct ", stringify!($theirs), ")"), size_of::<$ours>()));
                $(facts.push((layout!(@offset $theirs $field $($member)?), offset_of!($ours, $field)));)*
            };
            (@offset $theirs:ident $field:ident) => { concat!("offsetof(struct ", stringify!($theirs, $field), ")") };
            (@offset $theirs:ident $field:ident $member:literal) => {
                concat!("offsetof(struct ", stringify!($theirs), ", ", $member, ")")
            };
        }
        macro_rules! constants {
            ($($name:ident),*) => { $(facts.push((concat!("V4L2_", stringify!($name)), $name as usize));)* };
        }
        layout!(Capability = v4l2_capability: card, capabilities, device_caps);
        layout!(FormatDescription = v4l2_fmtdesc: index, kind = "type", flags, pixelformat);
        layout!(Format<Word> = v4l2_format: kind = "type", width = "fmt.pix.width", height = "fmt.pix.height",
            pixelformat = "fmt.pix.pixelformat", bytesperline = "fmt.pix.bytesperline", sizeimage = "fmt.pix.sizeimage");
        layout!(Format<Word> = v4l2_format: width = "fmt.pix_mp.width", height = "fmt.pix_mp.height",
            pixelformat = "fmt.pix_mp.pixelformat", sizeimage = "fmt.pix_mp.plane_fmt[0].sizeimage",
            plane_bytesperline = "fmt.pix_mp.plane_fmt[0].bytesperline", num_planes = "fmt.pix_mp.num_planes");
        layout!(StreamParameters = v4l2_streamparm: kind = "type", timeperframe = "parm.capture.timeperframe");
        layout!(RequestBuffers = v4l2_requestbuffers: count, kind = "type", memory);
        layout!(Buffer<Word> = v4l2_buffer: index, kind = "type", bytesused, flags, sequence, memory, m, length);
        layout!(Plane<Word> = v4l2_plane: bytesused, length, m, data_offset);
        constants!(CAP_VIDEO_CAPTURE, CAP_VIDEO_CAPTURE_MPLANE, CAP_STREAMING, CAP_DEVICE_CAPS, BUF_FLAG_ERROR);
        constants!(
            BUF_TYPE_VIDEO_CAPTURE,
            BUF_TYPE_VIDEO_CAPTURE_MPLANE,
            MEMORY_MMAP,
            MEMORY_USERPTR,
            FMT_FLAG_COMPRESSED
        );
        facts
    }

    #[test]
    fn the_layouts_are_those_of_the_kernels_header() {
        let targets = [
            ("cc", facts::<usize>()),
            ("aarch64-linux-gnu-gcc", facts::<u64>()),
            ("arm-linux-gnueabihf-gcc", facts::<u32>()),
        ];
        for (compiler, facts) in targets {
            // A 32-bit kernel takes buffers with either width of time.
            let mut text = "#undef _TIME_BITS\n#include <stddef.h>\n#include <linux/videodev2.h>\n".to_owned();
            text.extend(facts.iter().map(|(fact, value)| format!("_Static_assert({fact} == {value}u, \"{fact}\");\n")));
            let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
            std::fs::write(&file, text).unwrap();
            let output = Command::new(compiler).arg("-fsyntax-only").arg(file.path()).output().expect(compiler);
            assert!(output.status.success(), "{compiler}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
