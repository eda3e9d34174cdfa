//! CSV, as spreadsheets save it.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, Terminator, WriterBuilder};
use encoding_rs_io::DecodeReaderBytesBuilder;
use loopcast_compiler::{Element, Scalar, show_shape};
use loopcast_formats::{Array, Value, Wanted};

#[derive(Clone, Copy)]
struct Dialect {
    delimiter: u8,
    /// A carriage return before a line feed is trimmed as a space.
    line_end: u8,
}

/// Where a file's numbers are.
#[derive(Default)]
struct Table {
    /// The lines above the numbers, and the cells of the last of them.
    heading_lines: u64,
    heading: Vec<String>,
    rows: usize,
    columns: usize,
}

pub fn read(file: &File, path: &Path, wanted: &Wanted) -> Result<Array> {
    let dialect = dialect(file)?;
    let table = measure(file, dialect)?;
    // R and pandas leave the heading of their row labels empty.
    let labels = usize::from(table.columns > 1 && table.heading.len() == table.columns && table.heading[0].is_empty());
    let (rows, columns) = (table.rows, table.columns - labels);
    let leaves = wanted.element.leaves();
    let shape = match wanted.sizes.as_deref() {
        Some([_]) | None if rows <= 1 && leaves.len() == 1 || columns == 1 => vec![rows * columns],
        Some([_]) => bail!(
            "it has {rows} rows of {columns} columns, and the parameter takes one row or one column; \
             if the commas are decimal commas, save it with decimal points"
        ),
        _ if rows == 0 && leaves.len() > 1 => vec![0, leaves.len()],
        Some(&[_, Some(columns)]) if rows == 0 => vec![0, columns],
        _ => vec![rows, columns],
    };
    let mut array = Array::for_numbers(wanted.element, &shape)?;
    let order = column_order(table.heading.get(labels..).unwrap_or_default(), wanted.element, columns);
    let mut numbers = Numbers { delimiter: dialect.delimiter, comma: None, point: None };
    let mut first = 0;
    each_row(file, dialect, |line, cells| {
        if line <= table.heading_lines {
            return Ok(());
        }
        ensure!(first < array.count() && cells.len() == table.columns, "the file changed while it was read");
        for (column, (cell, at)) in (labels + 1..).zip(cells[labels..].iter().zip(&order)) {
            let value = numbers.parse(cell, leaves[at % leaves.len()].scalar, line);
            let stored = value.and_then(|value| array.set(first + at, value));
            stored.map_err(|problem| anyhow!("line {line}, column {column} is {problem}"))?;
        }
        first += columns;
        Ok(())
    })?;
    ensure!(
        (table.heading.len(), table.columns, dialect.delimiter, numbers.point) != (1, 2, b',', None),
        "it has one heading over two columns, or one column with decimal commas; name both, or use decimal points"
    );
    if table.heading_lines > 0 {
        let and_labels = if labels > 0 { ", and column 1 as row labels" } else { "" };
        let (line, text) = (table.heading_lines, shown(&table.heading.join(", ")));
        crate::note(format!("{}: taking line {line}, {text}, as the heading{and_labels}", path.display()));
    }
    if rows == 0 {
        crate::note(format!("{} has no numbers, so the array is empty", path.display()));
    }
    Ok(array)
}

/// The start of some text, fit for a message.
fn shown(text: &str) -> String {
    format!("`{}`", text.chars().take(40).collect::<String>().escape_debug())
}

/// Where in a row of the array each column goes. Headings that name a struct's fields may be in any order.
fn column_order(heading: &[String], element: &Element, columns: usize) -> Vec<usize> {
    let fields = field_names(element);
    let named = heading.iter().filter_map(|name| fields.iter().position(|field| field.eq_ignore_ascii_case(name)));
    let named: Vec<usize> = named.collect();
    if named.len() == columns && (0..columns).all(|at| named.contains(&at)) { named } else { (0..columns).collect() }
}

fn field_names(element: &Element) -> Vec<String> {
    element.leaves().iter().map(|leaf| leaf.path.trim_start_matches('.').into()).collect()
}

/// The file from its start, as UTF-8 if a byte-order mark says how.
fn text(mut file: &File) -> Result<impl Read> {
    file.rewind()?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// The delimiter is that of the first line that has numbers. A comma beside a semicolon or a tab is a decimal comma.
fn dialect(file: &File) -> Result<Dialect> {
    let mut start = Vec::new();
    text(file)?.take(1 << 16).read_to_end(&mut start)?;
    ensure!(!start.contains(&0), "it is not text; save it as CSV UTF-8");
    let start = String::from_utf8_lossy(&start);
    let splits_numbers = |line: &str, delimiter: char| {
        line.trim_matches(' ').contains(delimiter)
            && line.split(delimiter).any(|cell| is_numeric(cell.trim_matches(['"', ' '])))
    };
    let of_line = |line| [';', '\t', ','].into_iter().find(|&delimiter| splits_numbers(line, delimiter));
    let delimiter = start.split(['\r', '\n']).find_map(of_line).unwrap_or(',') as u8;
    Ok(Dialect { delimiter, line_end: if start.contains('\r') && !start.contains('\n') { b'\r' } else { b'\n' } })
}

/// Whether a cell is meant as a number, even a mistyped or a missing one, and so is not a heading.
fn is_numeric(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['-', '−', '+', '.', ',', '(', '$', '€', '£', '\'']);
    digits.starts_with(char::is_numeric)
        || Value::parse(cell, Scalar::F64).is_some()
        || ["NA", "N/A", "NULL", "None", "-"].iter().any(|missing| missing.eq_ignore_ascii_case(cell))
        || cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A")
}

/// Visits each row that is not empty, with its line number, and its cells up to the last that is not empty.
fn each_row(file: &File, dialect: Dialect, mut visit: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<()> {
    let mut reader = ReaderBuilder::new()
        .delimiter(dialect.delimiter)
        .terminator(Terminator::Any(dialect.line_end))
        .has_headers(false)
        .flexible(true)
        .from_reader(text(file)?.chain(&b"\n"[..]));
    let (mut record, mut line) = (ByteRecord::new(), 0);
    while reader.read_byte_record(&mut record)? {
        // The reader counts line feeds only, and has passed the record's own.
        line = (line + 1).max(reader.position().line() - 1);
        // Only headings have other bytes than ASCII, so those of an unknown encoding do not matter.
        let mut cells: Vec<_> = record.iter().map(|cell| str::from_utf8(cell).unwrap_or("\u{fffd}").trim()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        if !cells.is_empty() {
            visit(line, &cells)?;
        }
    }
    Ok(())
}

fn measure(file: &File, dialect: Dialect) -> Result<Table> {
    let (mut table, mut first_line, mut last_line) = (Table::default(), 0, 0);
    each_row(file, dialect, |line, cells| {
        let above = std::mem::replace(&mut last_line, line);
        if table.rows == 0 && !cells.iter().any(|cell| is_numeric(cell)) {
            (table.heading_lines, table.heading) = (line, cells.iter().map(|&cell| cell.into()).collect());
            return Ok(());
        }
        if table.rows == 0 {
            (table.columns, first_line) = (cells.len(), line);
        }
        let (found, expected) = (cells.len(), table.columns);
        ensure!(
            found == expected,
            "line {line} has {found} values, but line {first_line} has {expected}; fill every cell"
        );
        // This is how a spreadsheet saves an empty cell of a lone column. To skip it would shift all that follow.
        ensure!(
            expected > 1 || above == 0 || line == above + 1,
            "line {} is empty; remove it, or fill it in, with nan if it is unknown",
            above + 1
        );
        table.rows += 1;
        Ok(())
    })?;
    ensure!(table.rows > 0 || table.heading_lines <= 1, "it has no numbers");
    Ok(table)
}

/// Reads numbers, and keeps a file to one decimal mark.
struct Numbers {
    delimiter: u8,
    /// The first line with each mark.
    comma: Option<u64>,
    point: Option<u64>,
}

impl Numbers {
    fn parse(&mut self, cell: &str, scalar: Scalar, line: u64) -> Result<Value, String> {
        let problem = |what: &str| format!("{}, {what}", shown(cell));
        let value = match Value::parse(cell, scalar) {
            Some(value) => value,
            None if cell.is_empty() => return Err("empty; fill it in, with nan if it is unknown".into()),
            None => Value::parse(&cell.replacen(',', ".", 1).replacen('−', "-", 1), scalar).ok_or_else(|| {
                problem("which is not a number; save plain numbers, without units or thousands separators")
            })?,
        };
        if let Some((whole, fraction)) = cell.split_once(',') {
            let whole = whole.trim_start_matches(['-', '+', '−']);
            let like_thousands = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
            if like_thousands && self.delimiter != b';' && self.comma.is_none() {
                return Err(problem("whose comma may mark decimals or thousands; save it with decimal points only"));
            }
            self.comma.get_or_insert(line);
        } else if cell.contains('.') {
            self.point.get_or_insert(line);
        }
        if let (Some(comma), Some(point)) = (self.comma, self.point) {
            let both = format!("and line {comma} has a decimal comma but line {point} a point; use one of them only");
            return Err(problem(&both));
        }
        Ok(value)
    }
}

pub fn columns(array: &Array) -> Result<usize> {
    let shape = array.number_shape();
    match shape[..] {
        [] | [_] => Some(1),
        [_, columns] => Some(columns),
        _ => None,
    }
    .with_context(|| {
        format!("a table is [n] or [rows][columns], and the array is {}; save it as .npy", show_shape(&shape))
    })
}

pub fn write(out: impl Write, path: &Path, array: &Array) -> Result<()> {
    let tabs = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tsv"));
    let mut writer = WriterBuilder::new().delimiter(if tabs { b'\t' } else { b',' }).from_writer(out);
    if array.leaves().len() > 1 {
        writer.write_record(field_names(&array.element))?;
    }
    let (columns, mut cell) = (columns(array)?, Vec::new());
    for number in 0..array.count() {
        cell.clear();
        write!(cell, "{}", array.get(number))?;
        writer.write_field(&cell)?;
        if (number + 1) % columns == 0 {
            writer.write_record(None::<&[u8]>)?;
        }
    }
    Ok(writer.flush()?)
}
