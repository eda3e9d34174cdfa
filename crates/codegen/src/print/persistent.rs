//! A persistent kernel: the block function, and around it the loop of `c/persistent.h`.

use loopcast_ir::{Stmt, Var, visit};

use super::device::{Kernels, unit};
use super::printer::Printer;
use crate::gpu::persistent::{ANSWER, Command, MOVE_IN, MOVE_LOCAL, MOVE_OUT, MOVE_SLOTS};

/// What tells one persistent kernel from another.
pub struct Server<'a> {
    /// The pointers to shared memory, and to the kernel's own.
    pub memories: [Var; 2],
    /// The offset of each array in local memory, and then the end of the last. The first is the message.
    pub offsets: &'a [u64],
    /// What every work-item does for a message.
    pub body: &'a [Stmt],
    pub items: u32,
    pub request: usize,
    pub first_move: usize,
    pub message_slots: usize,
}

/// One self-contained unit. The entries of `kernels` are not used.
pub fn print(kernels: &Kernels, server: &Server) -> String {
    let read = visit::read(server.body);
    unit(kernels, &read, |unit, source| {
        let mut printer = Printer::new(unit, source);
        printer.assign_scalar(kernels.item[0], "ITEM(0, x)");
        for ((array, _), offset) in kernels.arrays.iter().zip(server.offsets).filter(|(it, _)| read.contains(&it.0)) {
            printer.line(format!("LOCAL_SPACE char *{} = nearby + {offset};", printer.variable(*array).parts[0]));
            printer.declared.push(*array);
        }
        printer.declared.extend(server.memories);
        printer.declare_incoming(server.body, &[]);
        printer.statements(server.body);
        let [shared, own] = server.memories.map(|memory| printer.variable(memory).parts.remove(0));
        printer.finish(&format!("HELPER void lc_block(pointer {shared}, pointer {own}, LOCAL_SPACE char *nearby)"));

        let constants = [
            ("ITEMS", server.items.into()),
            ("NEARBY_BYTES", server.offsets[kernels.arrays.len()]),
            ("ANSWER", ANSWER as u64),
            ("REQUEST", server.request as u64),
            ("STOP", Command::Stop as u64),
            ("MESSAGE_SLOTS", server.message_slots as u64),
            ("FIRST_MOVE", server.first_move as u64),
            ("MOVE_SLOTS", MOVE_SLOTS as u64),
            ("MOVE_IN", MOVE_IN),
            ("MOVE_OUT", MOVE_OUT),
            ("MOVE_LOCAL", MOVE_LOCAL),
        ];
        unit.define(&constants.map(|(name, value)| format!("#define {name} {value}")).join("\n"));
        unit.define(include_str!("../../c/persistent.h").trim_end());
    })
}
