//! One call of a C function, described so that the interpreter and compiled code can both make it.

use std::fmt::{self, Display, Formatter};
use std::sync::atomic::{AtomicU64, Ordering};

use loopcast_ir::interpret::Memory;
use loopcast_ir::{Expr, Kind, Scalar};

/// The C name of a type.
pub fn c_type(ty: Scalar) -> &'static str {
    match ty {
        Scalar::Bool => "_Bool",
        Scalar::I8 => "int8_t",
        Scalar::U8 => "uint8_t",
        Scalar::I16 => "short",
        Scalar::U16 => "uint16_t",
        Scalar::I32 => "int",
        Scalar::U32 => "unsigned",
        Scalar::I64 | Scalar::Index => "long",
        Scalar::U64 => "size_t",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::Ptr => "void *",
    }
}

/// The size of a type on the 64-bit targets that are tested.
pub fn size_of(ty: Scalar) -> usize {
    ty.bits().div_ceil(8) as usize
}

/// The bits of a constant.
pub fn bits_of(constant: &Expr) -> u64 {
    let Kind::Const(bits) = *constant.kind() else { unreachable!("only constants are passed") };
    bits
}

/// The number that some bits stand for, as text.
pub fn show(ty: Scalar, bits: u64) -> String {
    let constant = Expr::bits(ty, bits);
    constant
        .as_int()
        .map_or_else(|| format!("{:?}", constant.as_float().unwrap_or_default()), |value| value.to_string())
}

/// The type of a function.
#[derive(Clone, Debug)]
pub struct Prototype {
    /// Its symbol.
    pub name: String,
    /// Every array is `Ptr`.
    pub parameters: Vec<Scalar>,
    /// `None` for `void`.
    pub result: Option<Scalar>,
}

/// Where the numbers are in an element of an array.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The offset and type of each.
    pub fields: Vec<(usize, Scalar)>,
    /// The size, with any padding.
    pub bytes: usize,
}

impl Layout {
    /// That of a C struct with these members, or of one number.
    pub fn of(members: impl IntoIterator<Item = Scalar>) -> Self {
        let (mut fields, mut end, mut alignment) = (Vec::new(), 0_usize, 1);
        for ty in members {
            let offset = end.next_multiple_of(size_of(ty));
            fields.push((offset, ty));
            (end, alignment) = (offset + size_of(ty), alignment.max(size_of(ty)));
        }
        Self { fields, bytes: end.next_multiple_of(alignment) }
    }

    /// The bytes of an array, given the bits of each field of each element.
    pub fn encode(&self, count: usize, mut bits: impl FnMut(usize, Scalar) -> u64) -> Vec<u8> {
        let mut bytes = vec![0; count * self.bytes];
        for (at, element) in bytes.chunks_mut(self.bytes).enumerate() {
            for &(offset, ty) in &self.fields {
                element[offset..][..size_of(ty)].copy_from_slice(&bits(at, ty).to_le_bytes()[..size_of(ty)]);
            }
        }
        bytes
    }

    /// The type and bits of every number in an array.
    pub fn decode<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (Scalar, u64)> + 'a {
        bytes.chunks(self.bytes).flat_map(|element| {
            self.fields.iter().map(|&(offset, ty)| {
                (ty, element[offset..][..size_of(ty)].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            })
        })
    }
}

/// Memory that one array, or several that overlap, lie in.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// The name of the first array in it.
    pub name: String,
    /// The same in the interpreter and in compiled code, so that memory can hold pointers.
    pub address: u64,
    /// That of each element.
    pub layout: Layout,
    /// The contents before the call.
    pub bytes: Vec<u8>,
}

/// One argument.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The parameter's name.
    pub name: String,
    /// Its type.
    pub ty: Scalar,
    /// Its value.
    pub bits: u64,
    /// For a pointer, the size of its array.
    pub bytes: u64,
}

/// The arguments of a call, and the memory that they point at.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// In order.
    pub arguments: Vec<Argument>,
    /// In order of address.
    pub allocations: Vec<Allocation>,
}

impl Call {
    /// Adds memory that ends at an unmapped page, or else starts just after one, and gives its address.
    pub fn allocate(&mut self, name: &str, layout: Layout, bytes: Vec<u8>, ends_at_page: bool) -> u64 {
        let boundary = (FIRST_GIGABYTE.load(Ordering::Relaxed) + self.allocations.len() as u64) << 30;
        let address = boundary - if ends_at_page { bytes.len() as u64 } else { 0 };
        self.allocations.push(Allocation { name: name.to_owned(), address, layout, bytes });
        address
    }

    /// The same call, with its memory where 32 bits reach. That memory must hold no pointers.
    pub fn within_32_bits(&self) -> Self {
        let lower = |address: &mut u64| {
            let place = (*address + (1 << 29)) >> 30;
            *address = *address + (1 << 31) + ((place - 64) << 27) - (place << 30);
        };
        let mut call = self.clone();
        call.allocations.iter_mut().for_each(|it| lower(&mut it.address));
        call.arguments.iter_mut().filter(|it| it.ty == Scalar::Ptr).for_each(|it| lower(&mut it.bits));
        call
    }

    /// The bits to pass. Checked code also takes the size of each array.
    pub fn words(&self, checked: bool) -> Vec<u64> {
        let sizes = self.arguments.iter().filter(|it| checked && it.ty == Scalar::Ptr).map(|it| it.bytes);
        self.arguments.iter().map(|it| it.bits).chain(sizes).collect()
    }

    /// The memory, for the interpreter.
    pub fn memory(&self) -> Memory {
        let mut memory = Memory::default();
        self.allocations.iter().for_each(|it| memory.place(it.address, it.bytes.clone()));
        memory
    }
}

/// The numbers, and the arrays that do not start where their memory does.
impl Display for Call {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let describe = |argument: &Argument| {
            if argument.ty != Scalar::Ptr {
                return Some(format!("{} = {}", argument.name, show(argument.ty, argument.bits)));
            }
            let home = self.allocations.iter().rfind(|it| it.address <= argument.bits)?;
            let offset = (argument.bits - home.address) as usize / home.layout.bytes;
            (offset > 0 || home.name != argument.name)
                .then(|| format!("{} at {offset} in the memory of {}", argument.name, home.name))
        };
        out.write_str(&self.arguments.iter().filter_map(describe).collect::<Vec<_>>().join(", "))
    }
}

/// Far from where Linux and QEMU put anything, and within the 39 bits of the smallest 64-bit address space.
static FIRST_GIGABYTE: AtomicU64 = AtomicU64::new(64);

/// Puts all later allocations of this process just below the program, which both sanitizers leave to it.
pub fn make_room_for_sanitizers() {
    FIRST_GIGABYTE.store(0x5510_0000_0000 >> 30, Ordering::Relaxed);
}
