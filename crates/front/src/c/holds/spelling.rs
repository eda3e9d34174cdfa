//! The C that a user's unit gets. It cannot include the hooks' header, so it goes through the runtime's `holds.c`.

use super::effects::Use;

/// Each of these is a `void` expression, which costs one test while no device is in use.
pub const HOLD: &str = "(*loopcast_devices_v1 ? loopcast_hold_v1() : (void)0)";
pub const SETTLE: &str = "(*loopcast_devices_v1 ? loopcast_settle_v1() : (void)0)";
pub const SETTLE_UNLESS_CALLER_HOLDS: &str =
    "(*loopcast_devices_v1 && !loopcast_caller_holds ? loopcast_settle_v1() : (void)0)";

/// Brings one variable home, and leaves the rest where they are.
pub fn acquire(Use { name, bytes, writes, .. }: &Use) -> String {
    format!("(*loopcast_devices_v1 ? loopcast_acquire_v1(&{name}, {bytes}, {}) : (void)0)", u8::from(*writes))
}

/// What a function's body starts with. `pointers` are its pointer parameters, if it may be called in a hold.
pub fn declarations(pointers: Option<&[&str]>) -> String {
    let declared = [
        "const void *const *const loopcast_devices_v1",
        "void loopcast_hold_v1(void)",
        "void loopcast_settle_v1(void)",
        "void loopcast_acquire_v1(const void *, long long, int)",
        "int loopcast_is_held_v1(void)",
    ];
    let mut text = declared.map(|it| format!("extern __attribute__((__visibility__(\"hidden\"))) {it}; ")).concat();
    if let Some(pointers) = pointers {
        // Until a `restrict` pointer has escaped, a compiler may move a load through it above a settle.
        let escapes: String =
            pointers.iter().map(|name| format!("__asm__ __volatile__(\"\" : : \"r\"({name})); ")).collect();
        text += &format!(
            "int loopcast_caller_holds = *loopcast_devices_v1 && __extension__({{ {escapes}loopcast_is_held_v1(); }}); "
        );
    }
    text
}
