//! Kernels: their arguments, and running them.

use std::ffi::c_char;
use std::sync::{Arc, Mutex, Once};

use loopcast::internal::{Named, number_of};
use loopcast_compiler::{Contract, Scalar};
use opencl_sys::*;

use crate::boundary::{In, Out, Outcome, answer, ensure, make, many, one, status, text};
use crate::device::GROUP_ITEMS;
use crate::lock;
use crate::memory::Memory;
use crate::object::{Handle, Kind, Object, Shared};
use crate::program::Program;
use crate::queue::{Events, Queue};

pub struct Kernel {
    program: Shared<Program>,
    contract: Arc<Contract>,
    /// In the order of the contract's arguments, those that are set: a number's bits, or a buffer's handle. A kernel does not keep
    /// its buffers.
    values: Mutex<Vec<Option<u64>>>,
    /// A run that the CPU took over is told of once.
    has_told: Once,
}

impl Kind for Kernel {
    const INVALID: cl_int = CL_INVALID_KERNEL;
}

fn new(program: &Shared<Program>, name: &str) -> Outcome<Shared<Kernel>> {
    ensure(program.kernels()?.iter().any(|it| it == name), CL_INVALID_KERNEL_NAME)?;
    let contract = Named::find(name).and_then(|named| named.map_or(Ok(None), |it| it.contract()));
    let contract = contract
        .map_err(|error| program.context.fail(CL_INVALID_KERNEL_DEFINITION, error))?
        .ok_or(CL_INVALID_KERNEL_NAME)?;
    let values = vec![None; contract.arguments.len()].into();
    Ok(Object::new(Kernel { program: program.clone(), contract, values, has_told: Once::new() }))
}

pub extern "C" fn create(program: Handle, name: In<c_char>, code: Out<cl_int>) -> Handle {
    make(code, || Ok(new(&program.get()?, &name.text().ok_or(CL_INVALID_VALUE)?)?.give()))
}

pub extern "C" fn create_all(program: Handle, room: cl_uint, kernels: Out<Handle>, count: Out<cl_uint>) -> cl_int {
    status(|| {
        let program = program.get::<Program>()?;
        let names = program.kernels()?;
        if !kernels.is_null() {
            ensure(names.len() <= room as usize, CL_INVALID_VALUE)?;
            let made = names.iter().map(|name| new(&program, name)).collect::<Outcome<Vec<_>>>()?;
            kernels.fill(&Vec::from_iter(made.into_iter().map(Object::give)));
        }
        count.set(names.len() as cl_uint);
        Ok(())
    })
}

pub extern "C" fn set_argument(kernel: Handle, index: cl_uint, size: usize, value: In<u8>) -> cl_int {
    status(|| {
        let kernel = kernel.get::<Kernel>()?;
        let position = *kernel.contract.arguments.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
        let is_array = kernel.contract.is_array(position);
        ensure(
            size == if is_array { size_of::<Handle>() } else { kernel.contract.element_bytes(position) },
            CL_INVALID_ARG_SIZE,
        )?;
        let bytes = value.read(size).or(is_array.then(Vec::new)).ok_or(CL_INVALID_ARG_VALUE)?;
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        if is_array && bits != 0 {
            Handle::from_bits(bits as usize).get::<Memory>()?;
        }
        lock(&kernel.values)[index as usize] = Some(bits);
        Ok(())
    })
}

/// By parameter of the definition, the numbers' bits and the buffers.
type Call = (Vec<u64>, Vec<Option<Shared<Memory>>>);

impl Kernel {
    fn call(&self, queue: &Queue, grid: [u64; 3]) -> Outcome<Call> {
        let (contract, parameters) = (&self.contract, &self.contract.signature.parameters);
        let (mut values, mut buffers) = (vec![0; parameters.len()], vec![None; parameters.len()]);
        for (&position, bits) in contract.arguments.iter().zip(&*lock(&self.values)) {
            let bits = bits.ok_or(CL_INVALID_KERNEL_ARGS)?;
            match contract.is_array(position) {
                true => {
                    buffers[position] =
                        Some(Memory::of(Handle::from_bits(bits as usize), queue).map_err(|_| CL_INVALID_KERNEL_ARGS)?)
                }
                false => values[position] = parameters[position].element.wrap(bits),
            }
        }
        let wrong = |why: String| queue.context.fail(CL_INVALID_GLOBAL_WORK_SIZE, format!("{}: {why}", contract.name));
        contract.take_grid(grid, &mut values).map_err(wrong)?;
        for (position, size) in
            buffers.iter().enumerate().filter_map(|(position, it)| Some((position, it.as_ref()?.part.len())))
        {
            let bytes = contract.array_bytes(position, &values).map_err(wrong)?;
            if bytes > size as u64 {
                return Err(wrong(format!(
                    "`{}` needs {bytes} bytes, and its buffer has {size}",
                    parameters[position].text
                )));
            }
        }
        Ok((values, buffers))
    }
}

fn enqueue(
    queue: Shared<Queue>,
    kernel: Shared<Kernel>,
    (command, grid): (cl_command_type, [u64; 3]),
    events: Events,
) -> Outcome {
    ensure(kernel.program.context == queue.context, CL_INVALID_CONTEXT)?;
    let is_there =
        kernel.program.devices.contains(&queue.device) && queue.device.kernels.contains(&kernel.contract.name);
    ensure(is_there, CL_INVALID_PROGRAM_EXECUTABLE)?;
    let (values, buffers) = kernel.call(&queue, grid)?;
    let function =
        queue.device.function(&kernel.contract).map_err(|error| queue.context.fail(CL_OUT_OF_RESOURCES, error))?;
    let target = queue.target.clone();
    queue.enqueue((command, CL_FALSE), events, move || {
        let (context, parameters) = (&kernel.program.context, &kernel.contract.signature.parameters);
        let number = |position: usize| number_of(parameters[position].element, values[position].to_le_bytes()).into();
        let arguments = buffers
            .iter()
            .enumerate()
            .map(|(position, it)| it.as_ref().map_or_else(|| number(position), |it| it.argument()));
        let outcome = function
            .call(&target, &Vec::from_iter(arguments))
            .map_err(|error| context.fail(CL_OUT_OF_RESOURCES, error))?;
        if let Some(reason) = outcome.launches.iter().find_map(|launch| launch.fallback.as_ref()) {
            kernel.has_told.call_once(|| context.tell(format!("{} ran on the CPU: {reason}", kernel.contract.name)));
        }
        Ok(())
    })
}

pub extern "C" fn run(
    queue: Handle,
    kernel: Handle,
    dimensions: cl_uint,
    offsets: In<usize>,
    sizes: In<usize>,
    group: In<usize>,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let (queue, kernel, dimensions) = (queue.get()?, kernel.get()?, dimensions as usize);
        ensure((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
        let sizes = sizes.read(dimensions).filter(|sizes| !sizes.contains(&0)).ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
        // No packet can carry an offset.
        ensure(offsets.read(dimensions).is_none_or(|all| all.iter().all(|it| *it == 0)), CL_INVALID_GLOBAL_OFFSET)?;
        if let Some(group) = group.read(dimensions) {
            ensure(group.iter().all(|it| *it <= GROUP_ITEMS), CL_INVALID_WORK_ITEM_SIZE)?;
            let divides = sizes.iter().zip(&group).all(|(size, items)| size.is_multiple_of(*items));
            ensure(divides && group.iter().product::<usize>() <= GROUP_ITEMS, CL_INVALID_WORK_GROUP_SIZE)?;
        }
        let grid = [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |size| *size as u64));
        enqueue(queue, kernel, (CL_COMMAND_NDRANGE_KERNEL, grid), (count, list, event))
    })
}

pub extern "C" fn run_once(
    queue: Handle,
    kernel: Handle,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| enqueue(queue.get()?, kernel.get()?, (CL_COMMAND_TASK, [1; 3]), (count, list, event)))
}

pub extern "C" fn info(kernel: Handle, name: cl_kernel_info, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    answer((room, value, size), || {
        let kernel = kernel.get::<Kernel>()?;
        Ok(match name {
            CL_KERNEL_FUNCTION_NAME => text(&kernel.contract.name),
            CL_KERNEL_NUM_ARGS => one(kernel.contract.arguments.len() as cl_uint),
            CL_KERNEL_REFERENCE_COUNT => kernel.references(),
            CL_KERNEL_CONTEXT => kernel.program.context.answer(),
            CL_KERNEL_PROGRAM => kernel.program.answer(),
            CL_KERNEL_ATTRIBUTES => text(""),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn group_info(
    kernel: Handle,
    device: Handle,
    name: cl_kernel_work_group_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        let kernel = kernel.get::<Kernel>()?;
        ensure(
            kernel.program.device(device).is_ok() || (device.is_null() && kernel.program.devices.len() == 1),
            CL_INVALID_DEVICE,
        )?;
        Ok(match name {
            CL_KERNEL_GLOBAL_WORK_SIZE => many(&[i32::MAX as usize; 3]),
            CL_KERNEL_WORK_GROUP_SIZE => one(GROUP_ITEMS),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE => many(&[0_usize; 3]),
            CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => one(1_usize),
            CL_KERNEL_LOCAL_MEM_SIZE | CL_KERNEL_PRIVATE_MEM_SIZE => one(0_u64),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

fn type_name(scalar: Scalar) -> String {
    match (scalar, ["char", "short", "int", "long"][scalar.bits().div_ceil(8).ilog2() as usize]) {
        (Scalar::F32, _) => "float".into(),
        (Scalar::F64, _) => "double".into(),
        (_, name) if scalar.is_signed() => name.into(),
        (_, name) => format!("u{name}"),
    }
}

pub extern "C" fn argument_info(
    kernel: Handle,
    index: cl_uint,
    name: cl_kernel_arg_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        let contract = &kernel.get::<Kernel>()?.contract;
        let position = *contract.arguments.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
        let (parameter, is_array) = (&contract.signature.parameters[position], contract.is_array(position));
        Ok(match name {
            CL_KERNEL_ARG_ADDRESS_QUALIFIER => {
                one(if is_array { CL_KERNEL_ARG_ADDRESS_GLOBAL } else { CL_KERNEL_ARG_ADDRESS_PRIVATE })
            }
            CL_KERNEL_ARG_ACCESS_QUALIFIER => one(CL_KERNEL_ARG_ACCESS_NONE),
            CL_KERNEL_ARG_TYPE_NAME => text(&(type_name(parameter.element) + if is_array { "*" } else { "" })),
            CL_KERNEL_ARG_TYPE_QUALIFIER if is_array && !contract.writes[position] => one(CL_KERNEL_ARG_TYPE_CONST),
            CL_KERNEL_ARG_TYPE_QUALIFIER => one(CL_KERNEL_ARG_TYPE_NONE),
            CL_KERNEL_ARG_NAME => text(&parameter.name),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}
