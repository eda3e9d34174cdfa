//! NumPy's `.npy`.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use loopcast_compiler::{Element, Scalar};
use npyz::{DType, Endianness, Order, TypeChar, WriteOptions, WriterBuilder};

use crate::number::{Run, Scale, size};
use crate::{Array, BATCH, Wanted, batches, ensure_whole, npy_header};

/// One number of each of the file's records.
struct Column {
    path: String,
    offset: usize,
    bytes: usize,
    /// `F32` for 16-bit floats, which are widened.
    scalar: Scalar,
    swapped: bool,
}

/// Reads a whole file.
pub fn read(mut file: &File, wanted: &Wanted) -> Result<Array> {
    let (mut array, offset) = read_if_converted(file, wanted)?;
    offset.map_or(Ok(()), |_| file.read_exact(&mut array.bytes)).map(|()| array).map_err(Into::into)
}

/// As [`read`], unless the file has the array's very bytes. It then gives zeros, and the offset of those.
pub fn read_if_converted(mut file: &File, wanted: &Wanted) -> Result<(Array, Option<u64>)> {
    let header = npy_header::read(file)?;
    let dtype = header.dtype();
    ensure!(!dtype.uses_pickled_array(), "it holds Python objects; convert them with astype(float) before saving");
    let record = dtype.num_bytes().context("its type is too large")?;
    let promised = header.shape().iter().fold(record as u64, |bytes, &size| bytes.saturating_mul(size));
    ensure_whole(promised, file.metadata()?.len() - file.stream_position()?)?;
    let shape: Vec<usize> = header.shape().iter().map(|&size| size.try_into()).collect::<Result<_, _>>()?;

    ensure!(record <= Element::MOST_BYTES, "its records are larger than {} bytes", Element::MOST_BYTES);
    let mut columns = Vec::new();
    flatten(&dtype, "", 0, &mut columns)?;
    let mut array = match (&dtype, wanted.element) {
        (DType::Record(_), Element::Record { .. }) => {
            columns = by_field(columns, wanted.element)?;
            Array::zeros(wanted.element, &shape)?
        }
        _ if columns.len() == 1 => Array::for_numbers(wanted.element, &shape)?,
        _ => Array::for_numbers(wanted.element, &[&shape[..], &[columns.len()]].concat())?,
    };
    if array.bytes.is_empty() {
        return Ok((array, None));
    }
    let fortran = header.order() == Order::Fortran && shape.len() > 1;
    let as_stored = matches!(&columns[..], [only] if Some(only.scalar) == array.uniform() && only.is_native(record));
    if !fortran && (as_stored || dtype == dtype_of(wanted.element)?) && array.uniform() != Some(Scalar::Bool) {
        return Ok((array, Some(file.stream_position()?)));
    }

    // The file is a series of lines. In Fortran order each runs along the array's first dimension.
    let count: usize = shape.iter().product();
    let (length, step) = if fortran { (shape[0], count / shape[0]) } else { (count, 1) };
    let mut file = std::io::BufReader::new(file);
    let (mut records, mut numbers) = (Vec::new(), Vec::new());
    for line in 0..step {
        let start = if fortran { reversed_index(line, &shape[1..]) } else { 0 };
        for batch in batches(length, BATCH.div_ceil(columns.len())) {
            records.resize(batch.len() * record, 0);
            file.read_exact(&mut records)?;
            for (at, column) in columns.iter().enumerate() {
                let first = (start + batch.start * step) * columns.len() + at;
                array.put(first, step * columns.len(), column.run(&mut records, record, &mut numbers), Scale::Same)?;
            }
        }
    }
    Ok((array, None))
}

/// The place in C order of the element that is at `index` in Fortran order.
pub fn reversed_index(mut index: usize, shape: &[usize]) -> usize {
    shape.iter().fold(0, |place, size| {
        let subscript = index % size;
        index /= size;
        place * size + subscript
    })
}

impl Column {
    fn is_native(&self, record: usize) -> bool {
        !self.swapped && self.bytes == record && self.bytes == size(self.scalar)
    }

    /// This column of some records, in the machine's own form.
    fn run<'a>(&self, records: &'a mut [u8], stride: usize, widened: &'a mut Vec<u8>) -> Run<&'a [u8]> {
        let bytes = &mut records[self.offset..];
        if self.swapped {
            bytes.chunks_mut(stride).for_each(|number| number[..self.bytes].reverse());
        }
        if self.bytes == size(self.scalar) {
            return Run { scalar: self.scalar, bytes, stride };
        }
        let widen = |number: &[u8]| half::f16::from_ne_bytes([number[0], number[1]]).to_f32().to_ne_bytes();
        widened.clear();
        widened.extend(bytes.chunks(stride).flat_map(widen));
        Run::packed(Scalar::F32, widened)
    }
}

fn flatten(dtype: &DType, path: &str, mut offset: usize, columns: &mut Vec<Column>) -> Result<()> {
    let bytes = dtype.num_bytes().unwrap_or(0);
    match dtype {
        _ if bytes == 0 => {}
        DType::Array(count, inner) => {
            for index in 0..*count as usize {
                flatten(inner, &format!("{path}[{index}]"), offset + index * (bytes / *count as usize), columns)?;
            }
        }
        DType::Record(fields) => {
            for field in fields {
                // Padding has no name.
                if !field.name.is_empty() {
                    flatten(&field.dtype, &format!("{path}.{}", field.name), offset, columns)?;
                }
                offset += field.dtype.num_bytes().unwrap_or(0);
            }
        }
        DType::Plain(ty) => {
            let (scalar, parts) = match (ty.type_char(), bytes) {
                (TypeChar::Bool, 1) => (Scalar::Bool, 1),
                (TypeChar::Int, 1 | 2 | 4 | 8) => (Scalar::int(8 * bytes as u32, true), 1),
                (TypeChar::Uint, 1 | 2 | 4 | 8) => (Scalar::int(8 * bytes as u32, false), 1),
                (TypeChar::Float, 2 | 4) => (Scalar::F32, 1),
                (TypeChar::Float, 8) => (Scalar::F64, 1),
                (TypeChar::Complex, 8) => (Scalar::F32, 2),
                (TypeChar::Complex, 16) => (Scalar::F64, 2),
                _ => bail!("its type is '{ty}'; convert it with astype to integers or floats of up to 64 bits"),
            };
            let (bytes, swapped) = (bytes / parts, ty.endianness() != Endianness::of_machine() && bytes > 1);
            let part = |part| Column { path: path.into(), offset: offset + part * bytes, bytes, scalar, swapped };
            columns.extend((0..parts).map(part));
        }
    }
    Ok(())
}

/// The columns in the order of a struct's fields.
fn by_field(columns: Vec<Column>, element: &Element) -> Result<Vec<Column>> {
    let names: Vec<_> = columns.iter().map(|column| column.path.trim_start_matches('.')).collect();
    let names = names.join(", ");
    let mut by_path = std::collections::HashMap::new();
    for column in columns {
        ensure!(by_path.insert(column.path.clone(), column).is_none(), "split its complex fields into two each");
    }
    let mut find = |path: &str| {
        by_path.remove(path).with_context(|| format!("it has no field `{}`; its fields are {names}", &path[1..]))
    };
    element.leaves().iter().map(|leaf| find(&leaf.path)).collect()
}

fn dtype_of(element: &Element) -> Result<DType> {
    let plain = |text: String| anyhow::Ok(DType::Plain(text.parse()?));
    Ok(match element {
        &Element::Number(scalar) => {
            let order = if size(scalar) == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
            let kind = match scalar {
                Scalar::Bool => 'b',
                _ if scalar.is_float() => 'f',
                _ if scalar.is_signed() => 'i',
                _ => 'u',
            };
            plain(format!("{}{kind}{}", order.to_str(), size(scalar)))?
        }
        Element::Array(count, inner) => DType::Array(*count as u64, Box::new(dtype_of(inner)?)),
        Element::Record { bytes, fields } => {
            let (mut described, mut end) = (Vec::new(), 0);
            for field in fields.iter().map(Some).chain([None]) {
                let gap = field.map_or(*bytes, |field| field.offset) - end;
                if gap > 0 {
                    described.push(npyz::Field { name: String::new(), dtype: plain(format!("|V{gap}"))? });
                }
                if let Some(field) = field {
                    described.push(npyz::Field { name: field.name.clone(), dtype: dtype_of(&field.element)? });
                    end = field.offset + field.element.bytes();
                }
            }
            DType::Record(described)
        }
    })
}

/// Writes a whole file.
pub fn write(out: &mut impl Write, array: &Array) -> Result<()> {
    Ok(out.write_all(&header_of(array)?).and_then(|()| out.write_all(&array.bytes))?)
}

/// What comes before an array's bytes.
pub fn header_of(array: &Array) -> Result<Vec<u8>> {
    let shape: Vec<u64> = array.shape.iter().map(|&size| size as u64).collect();
    let header = WriteOptions::new_header_only().dtype(dtype_of(&array.element)?).shape(&shape);
    Ok(header.writer(Vec::new()).write_header_only()?)
}

/// A file that grows along one dimension. After each piece it is valid.
pub struct Writer {
    file: File,
    /// What NumPy calls the type.
    description: String,
    /// The other dimensions, and the bytes that they make.
    slice: Vec<usize>,
    slice_bytes: u64,
    grows_last: bool,
    length: u64,
}

impl Writer {
    /// Starts an empty file. If it is the last dimension that grows, the numbers come in Fortran order.
    pub fn new(file: File, scalar: Scalar, slice: &[usize], grows_last: bool) -> Result<Self> {
        let description = dtype_of(&Element::Number(scalar))?.descr();
        let slice_bytes = (slice.iter().product::<usize>() * size(scalar)) as u64;
        let mut writer = Self { file, description, slice: slice.into(), slice_bytes, grows_last, length: 0 };
        writer.write(&[])?;
        Ok(writer)
    }

    /// Appends whole slices.
    pub fn write(&mut self, numbers: &[u8]) -> Result<()> {
        self.file.write_all_at(numbers, self.header().len() as u64 + self.length)?;
        self.length += numbers.len() as u64;
        Ok(self.file.write_all_at(&self.header(), 0)?)
    }

    /// Ends the file after the last piece that was written in full.
    pub fn finish(&mut self) -> Result<()> {
        Ok(self.file.set_len(self.header().len() as u64 + self.length)?)
    }

    /// Its length never changes, since the growing size is padded.
    fn header(&self) -> Vec<u8> {
        let mut shape: Vec<_> = self.slice.iter().map(|size| format!("{size}, ")).collect();
        let growing = format!("{:20}, ", self.length / self.slice_bytes.max(1));
        shape.insert(if self.grows_last { shape.len() } else { 0 }, growing);
        let (description, order) = (&self.description, if self.grows_last { "True" } else { "False" });
        let text = format!("{{'descr': {description}, 'fortran_order': {order}, 'shape': ({}), }}", shape.concat());
        let length = (10 + text.len() + 1).next_multiple_of(64) - 10;
        let text = format!("{text:0$}\n", length - 1);
        [b"\x93NUMPY\x01\x00", &(length as u16).to_le_bytes()[..], text.as_bytes()].concat()
    }
}
