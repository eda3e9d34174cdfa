//! A whole block function as one kernel, which is launched once and then serves block after block.
//!
//! It is a single group of work-items, since only a group can wait for itself. The first of them, the *leader*, runs the
//! host program, and the others help with its launches. `c/persistent.h` has the loop that waits for the host.

mod exits;
mod launches;
mod memory;
mod pointers;
mod steps;

use std::collections::BTreeSet;

use loopcast_analysis::rewrite::{Live, remove_dead_code, when};
use loopcast_analysis::{Plan, name_loads};
use loopcast_ir::{Access, Check, Expr, For, Op, Origin, Scalar, Stmt, Var, visit};

use super::builder::Builder;
use super::recipe::Host;
use super::{Profile, Role, Situation, Survey, accesses, pipeline};
use crate::kernel::Kernel;
use crate::print::device::Kernels;
use crate::print::persistent::{Server, print};
use launches::Team;
use memory::Room;
use pointers::Pointers;

/// The name of the kernel. Its arguments are memory of its own, and the memory that it shares with the host.
pub const KERNEL: &str = "lc_serve";

/// The shared memory starts with slots of 8 bytes, which the kernel writes. In this one is the turn that it has finished.
pub const ANSWER: usize = 0;
/// The slot that gets the place of a failed check in [`Program::checks`], counted from 1. Its values follow.
pub const FAILED_CHECK: usize = 1;

/// The slots of a message: a [`Command`], the number of moves, the function's frame, and then the moves.
pub const HEAD_SLOTS: usize = 2;
/// The slots of a move: its flags, the offset in shared memory, the offset in its [`Home`], and a count of [`QUAD`]s.
pub const MOVE_SLOTS: usize = 4;
/// A move copies from shared memory before the block.
pub const MOVE_IN: u64 = 1;
/// A move copies to shared memory after the block.
pub const MOVE_OUT: u64 = 2;
/// A move is of an array in local memory.
pub const MOVE_LOCAL: u64 = 4;
/// Moves are made of so many bytes at a time, and arrays are aligned to that.
pub const QUAD: u64 = 16;

/// What a message asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// The end of the kernel, with no answer.
    Stop,
    /// Only the moves.
    Move,
    /// The moves, and a block between them.
    Block,
}

/// Where the function finds an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// In shared memory, at the offset that the frame has in place of its address.
    Shared,
    /// At this offset in the kernel's own memory.
    Device(u64),
    /// At this offset in local memory.
    Local(u64),
}

/// One parameter of the source's function.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Who changes it.
    pub role: Role,
    /// The most bytes that it has as an array.
    pub bytes: u64,
}

/// A persistent kernel, and how to talk to it.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// A whole unit in the profile's dialect. OpenCL's needs the atomics of version 2.
    pub source: String,
    /// The work-items of its group.
    pub items: u32,
    /// By position. That of a number is [`Home::Shared`].
    pub homes: Vec<Home>,
    /// The size of the kernel's own memory.
    pub device_bytes: u64,
    /// The slot in which the host puts the next turn, counted from 1, once it has filled those after it with a message.
    pub request: usize,
    /// The slots of a frame.
    pub frame_slots: usize,
    /// The most that a message has. It has room for a move of each array, and of the tally.
    pub message_slots: usize,
    /// What may fail.
    pub checks: Vec<Check>,
    /// The loop of each launch.
    pub launches: Vec<Origin>,
    /// The offset in local memory of a [`QUAD`] for each launch, to which it adds its times and its iterations.
    pub tally: u64,
}

/// Lowers the plan in a whole function's parcel. Its parameters are these, and then the size of each array. Signals stay in
/// shared memory if the device `shares_memory`. An error is a reason to launch kernels for each block instead.
pub fn lower(plan: &Plan, profile: &Profile, parameters: &[Parameter], shares_memory: bool) -> Result<Program, String> {
    let mut plan = plan.clone();
    let mut body = std::mem::take(&mut plan.host.body);
    name_loads(&mut plan.host, &mut body);
    plan.host.body = body;
    let pointers = Pointers::settle(&mut plan.host, parameters.len());
    pointers.refusal(&plan, profile).map_or(Ok(()), Err)?;

    let mut cx = pipeline::context(&plan, profile);
    let kernels = Kernel::all_of(&plan);
    let (situation, survey, host) = (Situation::typical(), Survey::default(), Host::new(&mut cx.function, profile));
    let builder = &mut Builder::new(cx, profile, &situation, &survey, host);
    let frame = &plan.host.parameters;
    let message_slots = HEAD_SLOTS + frame.len() + MOVE_SLOTS * (frame.len() - parameters.len() + 1);
    let message = builder.local_array("message", 8 * message_slots as i128);
    let tally = builder.local_array("tally", i128::from(QUAD) * plan.launches.len().max(1) as i128);
    if builder.spare_local_bytes() < 0 {
        return Err("it has more parameters than fit the device's local memory".into());
    }

    let items = if profile.is_cpu || kernels.is_empty() { 1 } else { builder.items(u32::MAX) };
    let mut fixed = &BTreeSet::from_iter(frame.iter().copied()) - &visit::assigned(&plan.host.body);
    fixed.extend(plan.host.tables.iter().map(|table| table.view).chain([builder.item[0], builder.scratch]));
    let mut room = Room::new(frame, parameters, &pointers);
    let mut team = Team::new(builder, items, fixed, tally);
    let mut launches = vec![Origin::default(); plan.launches.len()];
    let (mut body, mut failure) = (plan.host.body.clone(), Ok(()));
    visit::expand(&mut body, &mut |stmt| {
        let Stmt::For(For { launch: Some(number), ref origin, .. }) = stmt else { return vec![stmt] };
        launches[number] = origin.clone();
        team.launch(builder, &mut room, number, kernels[&number].clone()).unwrap_or_else(|reason| {
            failure = Err(reason);
            Vec::new()
        })
    });
    failure?;
    room.place_locals(builder, &mut body, 1, &|fits| vec![Stmt::Require(fits)]);

    let is_block = slot(message, 0).with(Op::Eq, &Expr::int(Scalar::U64, Command::Block as i64));
    let body = vec![when(is_block, vec![Stmt::Attempt(body, vec![memory::check_room(Expr::bool(false))])])];
    let (body, checks) = exits::as_jumps(builder, effective(body));
    let mut body = team.run(builder, body);
    accesses::split_into_bytes(builder, &mut body);

    let homes = room.place_arrays(builder, shares_memory);
    let read = visit::read(&body);
    let opening = frame.iter().enumerate().filter(|(_, var)| read.contains(var)).filter_map(|(position, &var)| {
        let passed = slot(message, HEAD_SLOTS + position);
        builder.cx.function[var].object_bytes = None;
        let value = match homes.get(position) {
            Some(Home::Local(_)) => return None,
            Some(&Home::Device(offset)) => Expr::from(builder.scratch).with(Op::Offset, &Expr::index(offset as i64)),
            _ if var.ty.scalar == Scalar::Ptr => Expr::from(builder.report).with(Op::Offset, &passed.cast(Scalar::I64)),
            _ => from_bits(passed, var),
        };
        Some(Stmt::Assign(var, value))
    });
    body.splice(..0, opening.collect::<Vec<_>>());
    pipeline::check(&builder.cx.function, &body)?;

    // What each side writes has cache lines of its own.
    let request = (FAILED_CHECK + 1 + checks.iter().map(|it| it.values.len()).max().unwrap_or(0)).next_multiple_of(16);
    let offsets = memory::local_offsets(builder);
    let kernels = Kernels {
        dialect: profile.dialect,
        math: plan.math,
        is_narrow: false,
        function: &builder.cx.function,
        group: builder.group,
        item: builder.item,
        arrays: &builder.arrays,
        entries: Vec::new(),
    };
    let server = Server {
        memories: [builder.report, builder.scratch],
        offsets: &offsets,
        body: &body,
        items: items as u32,
        request,
        first_move: HEAD_SLOTS + frame.len(),
        message_slots,
    };
    Ok(Program {
        source: print(&kernels, &server),
        items: items as u32,
        homes,
        device_bytes: room.taken,
        request,
        frame_slots: frame.len(),
        message_slots,
        checks,
        launches,
        tally: offsets[1],
    })
}

/// Some statements without their promises, and without the values that nothing needs.
fn effective(mut body: Vec<Stmt>) -> Vec<Stmt> {
    visit::expand(&mut body, &mut |stmt| if let Stmt::Assume(_) = stmt { Vec::new() } else { vec![stmt] });
    remove_dead_code(&mut body, &Live::default());
    body
}

fn place_of_slot(array: Var, number: usize) -> Access {
    Access::new(array.into(), Expr::index(8 * number as i64))
}

fn slot(array: Var, number: usize) -> Expr {
    Expr::load(Scalar::U64, place_of_slot(array, number))
}

/// The value for a number whose bits are the low ones of a slot.
fn from_bits(bits: Expr, var: Var) -> Expr {
    match var.ty.scalar {
        float if float.is_float() => Expr::typed(float, Op::Bitcast, [bits.cast(Scalar::int(float.bits(), false))]),
        integer => bits.cast(integer),
    }
}
