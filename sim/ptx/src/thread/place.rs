//! What an address means to a thread, and whether it may be used.

use warpcall_sim::{Core, SimMemory};
use warpcall_world::Memory;

use super::stack::Stack;
use crate::address::{
    self, ARGUMENT_WINDOW, Allocation, LOCAL_WINDOW, SHARED_WINDOW, Use, WINDOWED,
};
use crate::code::{Address, Source, Transfer};
use crate::machine::Context;
use crate::types::Space;

/// What a legal access comes to. Each has an offset.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Global(SimMemory, usize),
    Shared(SimMemory, usize),
    Constant(SimMemory, usize),
    Local(usize),
    Argument(usize),
}

/// Why an access has no place.
pub(super) enum Miss {
    /// The block has not touched this shared variable yet.
    Unmade(usize),
    Nothing,
    Outside(Object, usize, i64),
    Misaligned(Object, i64),
    Freed,
    Unmapped(SimMemory),
    OtherSpace(Space),
}

#[derive(Clone, Copy)]
pub(super) enum Object {
    Allocation(SimMemory),
    Shared(usize),
    Local,
    Argument(usize),
}

/// The space that a generic address is in.
pub(super) fn space_of(address: u64, context: &Context) -> Space {
    match address & !0xFFFF_FFFF {
        SHARED_WINDOW => Space::Shared,
        LOCAL_WINDOW => Space::Local,
        ARGUMENT_WINDOW => Space::Parameter,
        _ => match context.device.allocations.borrow().find(address) {
            Some((Allocation { used_as: Use::Constant, .. }, _)) => Space::Constant,
            _ => Space::Global,
        },
    }
}

/// Whether an instruction that names `space` can reach `actual`.
fn reaches(space: Space, actual: Space) -> bool {
    // On hardware the constants and the arguments have their windows in global memory.
    space == actual
        || space == Space::Global && matches!(actual, Space::Constant | Space::Parameter)
}

/// How many bytes an access has, which is a power of two, and how many of them must be its object's.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub(super) bytes: usize,
    within: usize,
}

impl Width {
    #[inline]
    pub(super) const fn of(bytes: usize) -> Self {
        Self { bytes, within: bytes }
    }
}

impl Transfer {
    /// Compilers widen an atomic on a byte to its whole word, which may overhang the variable.
    pub(super) fn width(&self) -> Width {
        let bytes = self.bytes();
        Width { bytes, within: if bytes == 4 && self.ordering.is_some() { 1 } else { bytes } }
    }
}

/// Finds the bytes at an address.
#[inline(always)]
pub(super) fn locate(
    address: Address,
    width: Width,
    stack: &Stack,
    context: &Context,
    core: &Core,
) -> Result<Place, Miss> {
    let (address, space) = match address {
        Address::Frame(offset) => return Ok(Place::Local(stack.in_frame(offset))),
        Address::Argument(offset) => return Ok(Place::Argument(offset as usize)),
        Address::Computed { space, .. } => (generic_of(address, stack), space),
    };
    let check = |object, size: usize, offset: i64, within| match offset as usize {
        at if at > size || within > size - at => Err(Miss::Outside(object, size, offset)),
        at if at & (width.bytes - 1) != 0 => Err(Miss::Misaligned(object, offset)),
        at => Ok(at),
    };
    let shared = |object, size, offset| check(object, size, offset, width.within);
    let private = |object, size, offset| check(object, size, offset, width.bytes);
    let cell = || WINDOWED.find(address & 0xFFFF_FFFF).ok_or(Miss::Nothing);
    let (place, actual) = match address & !0xFFFF_FFFF {
        SHARED_WINDOW => {
            let (index, offset) = cell()?;
            let memory = core.shared(index).ok_or(Miss::Unmade(index))?;
            (
                Place::Shared(memory, shared(Object::Shared(index), memory.size(), offset)?),
                Space::Shared,
            )
        }
        LOCAL_WINDOW => {
            let (index, offset) = cell()?;
            let range = stack.local(index).ok_or(Miss::Nothing)?;
            let actual =
                if space == Some(Space::Parameter) { Space::Parameter } else { Space::Local };
            (Place::Local(range.start + private(Object::Local, range.len(), offset)?), actual)
        }
        ARGUMENT_WINDOW => {
            let (index, offset) = cell()?;
            let range = context.argument_extents.get(index).ok_or(Miss::Nothing)?.range(0);
            (
                Place::Argument(
                    range.start + private(Object::Argument(index), range.len(), offset)?,
                ),
                Space::Parameter,
            )
        }
        _ => {
            let found = context.device.allocations.borrow().find(address);
            let (Allocation { memory, used_as }, offset) = found.ok_or(Miss::Nothing)?;
            let at = || shared(Object::Allocation(memory), memory.size(), offset);
            match used_as {
                Use::Freed => return Err(Miss::Freed),
                Use::Unmapped => return Err(Miss::Unmapped(memory)),
                Use::Literal if context.is_on_host => {
                    (Place::Constant(memory, at()?), Space::Global)
                }
                // The engine refuses a host thread's access.
                Use::Constant if context.is_on_host => {
                    (Place::Global(memory, at()?), Space::Constant)
                }
                Use::Constant => (Place::Constant(memory, at()?), Space::Constant),
                Use::Global | Use::Literal | Use::Heap => {
                    (Place::Global(memory, at()?), Space::Global)
                }
            }
        }
    };
    if space.is_none_or(|space| reaches(space, actual)) {
        Ok(place)
    } else {
        Err(Miss::OtherSpace(actual))
    }
}

#[inline(always)]
pub(super) fn generic_of(address: Address, stack: &Stack) -> u64 {
    let Address::Computed { base, offset, space } = address else { return 0 };
    address::generic(stack.get(Source::of(base)).wrapping_add_signed(offset), space)
}

impl Place {
    /// Its newest bytes, unseen by the model.
    #[inline(always)]
    pub(super) fn peek<'a>(
        self,
        bytes: usize,
        stack: &'a Stack,
        context: &'a Context,
        core: &'a Core,
    ) -> &'a [u8] {
        match self {
            Self::Global(memory, at) | Self::Shared(memory, at) | Self::Constant(memory, at) => {
                &core.peek(memory)[at..][..bytes]
            }
            Self::Local(at) => &stack.bytes[at..][..bytes],
            Self::Argument(at) => &context.arguments[at..][..bytes],
        }
    }

    /// The memory and the offset, if other threads can write there.
    #[inline(always)]
    pub(super) fn tracked(self) -> Option<(SimMemory, usize)> {
        match self {
            Self::Global(memory, at) | Self::Shared(memory, at) => Some((memory, at)),
            _ => None,
        }
    }

    pub(super) fn plus(mut self, bytes: usize) -> Self {
        let (Self::Global(_, at)
        | Self::Shared(_, at)
        | Self::Constant(_, at)
        | Self::Local(at)
        | Self::Argument(at)) = &mut self;
        *at += bytes;
        self
    }
}
