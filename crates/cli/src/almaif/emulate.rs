//! `loopcast almaif emulate`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use loopcast::internal::Named;
use loopcast_drivers::almaif::emulator::{Design, Dispatch, Emulator};
use loopcast_drivers::almaif::{Listing, Spacing};

use super::definition::Definition;
use crate::{Usage, interrupt, note, print};

#[derive(Args)]
pub struct Arguments {
    /// The file to make. One under /dev/shm never touches a disk
    file: PathBuf,
    /// The names or ids of its kernels [default: all that have an id]
    kernels: Vec<String>,
    /// The size of its data memory
    #[arg(long, value_name = "SIZE", default_value = "64MiB")]
    memory: ByteSize,
    /// How many packets its queue holds
    #[arg(long, default_value = "16", value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// Take absolute addresses, as a bus master does
    #[arg(long)]
    absolute: bool,
    /// The size of a pointer
    #[arg(long, default_value = "4", value_parser = PossibleValuesParser::new(["4", "8"]).try_map(|it| it.parse::<usize>()))]
    pointer_bytes: usize,
    /// Take one argument in every 128 bytes, as PoCL sends them from 7.2 on
    #[arg(long)]
    stride_128: bool,
}

fn run(definitions: &mut [Definition], dispatch: &mut Dispatch) -> Result<(), String> {
    let definition =
        definitions.iter_mut().find(|it| it.contract.id == dispatch.kernel).ok_or("the emulator does not have it")?;
    let contract = definition.contract.clone();
    let mut values = vec![0; contract.signature.parameters.len()];
    for &position in &contract.arguments {
        values[position] = match contract.is_array(position) {
            true => dispatch.pointer()?,
            false => {
                contract.signature.parameters[position].element.wrap(dispatch.number(contract.element_bytes(position))?)
            }
        };
    }
    contract.take_grid(dispatch.grid.map(u64::from), &mut values)?;
    let array = |position: usize| {
        contract.ensure_aligned(position, values[position])?;
        let array = dispatch.array(values[position], contract.array_bytes(position, &values)?)?;
        Ok(array.expose_provenance()..array.addr() + array.len())
    };
    // SAFETY: they are in the mapping of the data memory.
    unsafe { definition.run(&values, array) }
}

pub fn emulate(arguments: &Arguments) -> Result<()> {
    static STOP: AtomicBool = AtomicBool::new(false);
    let Arguments { file, kernels, memory, slots, absolute, pointer_bytes, stride_128 } = arguments;
    let mut definitions: Vec<_> = match &kernels[..] {
        [] => Named::all()?.filter(|it| it.id().is_some()).map(|it| Definition::load(&it)).collect::<Result<_>>()?,
        words => words.iter().map(|word| Definition::of(word)).collect::<Result<_>>()?,
    };
    let path = std::path::absolute(file)?;
    if path.to_str().is_none_or(|path| path.contains(';')) {
        return Err(Usage(format!(
            "LOOPCAST_ALMAIF could not name {}; choose a path in UTF-8 without `;`",
            path.display()
        ))
        .into());
    }
    let spacing = if *stride_128 { Spacing::Strided } else { Spacing::Packed };
    let design = Design {
        data_bytes: memory.as_u64(),
        slots: *slots,
        is_absolute: *absolute,
        pointer_bytes: *pointer_bytes,
        spacing,
    };
    interrupt::stop_first(|| STOP.store(true, Ordering::Relaxed));
    let emulator =
        Emulator::new(&path, design).map_err(|why| anyhow!("cannot emulate at {}: {why}", file.display()))?;
    let listing =
        Listing { spacing, ..Listing::new(path.clone(), definitions.iter().map(|it| it.contract.id).collect()) };
    let served = print(format!("LOOPCAST_ALMAIF={listing}\n"))
        .map(|()| emulator.serve(&STOP, |it| run(&mut definitions, it), note));
    // One that is left behind would only make its next user wait.
    let _ = std::fs::remove_file(&path);
    interrupt::resume();
    served
}
