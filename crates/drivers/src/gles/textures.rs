//! Memory as textures: making them, and moving runs of bytes in and out.
//!
//! Every GL call in this driver is sound for one reason: a [`Studio`] exists only on the thread where its context is
//! current. Calls that take memory are given slices of just the size that their rectangles have.

use std::ops::Range;

use glow::{HasContext, PixelPackData, PixelUnpackData, RGBA, TEXTURE_2D, UNSIGNED_BYTE};
use loopcast_shaders::{PAGE_BYTES, ROW_BYTES, SIDE};

use super::studio::Studio;
use crate::Fault;

#[derive(Clone, Copy)]
pub struct Page {
    pub name: glow::Texture,
    pub rows: u32,
}

/// Columns and rows.
pub type Rectangle = (Range<u32>, Range<u32>);

/// Cuts a run of an allocation's bytes into parts that are each a rectangle of one page, or else inside one texel.
fn parts(offset: u64, length: usize) -> impl Iterator<Item = (usize, Rectangle, Range<usize>)> {
    let (mut at, end) = (offset, offset + length as u64);
    std::iter::from_fn(move || {
        let (start, left) = (at, end.checked_sub(at).filter(|left| *left > 0)?);
        let bytes = match (start % 4, start % ROW_BYTES) {
            (1.., _) => left.min(4 - start % 4),
            _ if left < 4 => left,
            (_, 0) if left >= ROW_BYTES => left.min(PAGE_BYTES - start % PAGE_BYTES) / ROW_BYTES * ROW_BYTES,
            (_, into_row) => left.min(ROW_BYTES - into_row) / 4 * 4,
        };
        at += bytes;
        let (column, row) = ((start % ROW_BYTES / 4) as u32, (start % PAGE_BYTES / ROW_BYTES) as u32);
        let (width, height) = (bytes.min(ROW_BYTES).div_ceil(4) as u32, bytes.div_ceil(ROW_BYTES) as u32);
        let within = (start - offset) as usize..(at - offset) as usize;
        Some(((start / PAGE_BYTES) as usize, (column..column + width, row..row + height), within))
    })
}

pub fn corner_and_size((columns, rows): &Rectangle) -> [i32; 4] {
    [columns.start, rows.start, columns.end - columns.start, rows.end - rows.start].map(|number| number as i32)
}

impl Studio {
    pub fn new_page(&self, rows: u32) -> Result<Page, Fault> {
        let gl = &self.gl;
        // SAFETY: see the top of this file.
        let name = unsafe {
            let name = gl.create_texture().map_err(Fault::OutOfMemory)?;
            gl.bind_texture(TEXTURE_2D, Some(name));
            // A height that is no power of two allows nothing else.
            for filter in [glow::TEXTURE_MIN_FILTER, glow::TEXTURE_MAG_FILTER] {
                gl.tex_parameter_i32(TEXTURE_2D, filter, glow::NEAREST as i32);
            }
            for edge in [glow::TEXTURE_WRAP_S, glow::TEXTURE_WRAP_T] {
                gl.tex_parameter_i32(TEXTURE_2D, edge, glow::CLAMP_TO_EDGE as i32);
            }
            let nothing = PixelUnpackData::Slice(None);
            gl.tex_image_2d(TEXTURE_2D, 0, RGBA as i32, SIDE as i32, rows as i32, 0, RGBA, UNSIGNED_BYTE, nothing);
            name
        };
        let page = Page { name, rows };
        // Some drivers find the room only when a texture is first drawn to.
        let is_ready = self.check("glTexImage2D", Fault::OutOfMemory).and_then(|()| self.ensure_drawable(page));
        is_ready.map(|()| page).inspect_err(|_| self.delete(page))
    }

    fn ensure_drawable(&self, page: Page) -> Result<(), Fault> {
        self.attach(page);
        // SAFETY: see the top of this file.
        match unsafe { self.gl.check_framebuffer_status(glow::FRAMEBUFFER) } {
            glow::FRAMEBUFFER_COMPLETE => self.check("glFramebufferTexture2D", Fault::OutOfMemory),
            status => Err(Fault::Refused(format!("it cannot draw to an RGBA8 texture: status {status:#x}"))),
        }
    }

    /// Makes a page the one that is drawn to and read from.
    pub fn attach(&self, page: Page) {
        // SAFETY: see the top of this file.
        unsafe {
            self.gl.framebuffer_texture_2d(glow::FRAMEBUFFER, glow::COLOR_ATTACHMENT0, TEXTURE_2D, Some(page.name), 0)
        }
    }

    pub fn delete(&self, page: Page) {
        // SAFETY: see the top of this file.
        unsafe { self.gl.delete_texture(page.name) }
    }

    pub fn allocate(&self, bytes: u64) -> Result<Vec<Page>, Fault> {
        let (rows, mut pages) = (bytes.div_ceil(ROW_BYTES) as u32, Vec::new());
        for first in (0..rows).step_by(SIDE as usize) {
            let page = self.new_page(SIDE.min(rows - first));
            pages.push(page.inspect_err(|_| pages.iter().for_each(|page| self.delete(*page)))?);
        }
        Ok(pages)
    }

    pub fn read(&self, page: Page, rectangle: &Rectangle, into: &mut [u8]) {
        let [x, y, width, height] = corner_and_size(rectangle);
        assert_eq!(into.len(), 4 * (width * height) as usize);
        self.attach(page);
        // SAFETY: see the top of this file.
        unsafe { self.gl.read_pixels(x, y, width, height, RGBA, UNSIGNED_BYTE, PixelPackData::Slice(Some(into))) }
    }

    fn write(&self, page: Page, rectangle: &Rectangle, bytes: &[u8]) {
        let [x, y, width, height] = corner_and_size(rectangle);
        assert_eq!(bytes.len(), 4 * (width * height) as usize);
        // SAFETY: see the top of this file.
        unsafe {
            self.gl.bind_texture(TEXTURE_2D, Some(page.name));
            self.gl.tex_sub_image_2d(
                TEXTURE_2D,
                0,
                x,
                y,
                width,
                height,
                RGBA,
                UNSIGNED_BYTE,
                PixelUnpackData::Slice(Some(bytes)),
            );
        }
    }

    pub fn upload(&self, pages: &[Page], offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        for (page, rectangle, within) in parts(offset, bytes.len()) {
            let (lane, part, mut texel) = ((offset as usize + within.start) % 4, &bytes[within], [0; 4]);
            if part.len() < 4 {
                self.read(pages[page], &rectangle, &mut texel);
                texel[lane..][..part.len()].copy_from_slice(part);
            }
            self.write(pages[page], &rectangle, if part.len() < 4 { &texel } else { part });
        }
        self.check("glTexSubImage2D", Fault::Lost)
    }

    pub fn download(&self, pages: &[Page], offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        for (page, rectangle, within) in parts(offset, bytes.len()) {
            let (lane, part, mut texel) = ((offset as usize + within.start) % 4, &mut bytes[within], [0; 4]);
            if part.len() < 4 {
                self.read(pages[page], &rectangle, &mut texel);
                part.copy_from_slice(&texel[lane..][..part.len()]);
            } else {
                self.read(pages[page], &rectangle, part);
            }
        }
        self.check("glReadPixels", Fault::Lost)
    }
}
