//! What a thread has to itself: where it is, and each open call's registers and local memory.

use std::ops::Range;

use crate::address::WINDOWED;
use crate::code::{Body, Call, Callee, Extent, Operation, Piece, Register, Source};
use crate::module::Program;

const CALLS_MAX: usize = 1 << 14;
/// As on hardware.
const LOCAL_BYTES_MAX: usize = 512 << 10;
const REGISTERS_MAX: usize = 1 << 22;
pub(super) const OVERFLOWS: &str = "overflows its stack, which holds 16,384 calls, 512 KiB, and 4,095 variables whose addresses are taken";

/// Where one call's own things begin.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
struct Frame {
    registers: usize,
    function: usize,
    bytes: usize,
    locals: usize,
    /// The end of those `locals` that it did not allocate itself.
    declared_locals: usize,
}

// What every turn touches comes first.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct Stack {
    /// The step to run.
    pub(super) next: usize,
    pub(super) registers: Vec<u64>,
    frame: Frame,
    /// The frames outside the current one, each with the step that follows its call.
    callers: Vec<(Frame, usize)>,
    pub(super) bytes: Vec<u8>,
    /// The variables that have addresses, by their cells.
    locals: Vec<Extent>,
}

/// The little-endian number in up to 8 bytes.
#[inline]
pub(super) fn number(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

impl Stack {
    /// Closes every frame.
    pub(super) fn clear(&mut self) {
        self.callers.clear();
        self.registers.clear();
        self.bytes.clear();
        self.locals.clear();
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.callers.is_empty()
    }

    #[inline(always)]
    pub(super) fn open_frame(&mut self, function: usize, body: &Body) {
        let (registers, bytes, locals) =
            (self.registers.len(), self.bytes.len(), self.locals.len());
        let declared_locals = locals + body.addressable.len();
        (self.frame, self.next) =
            (Frame { function, registers, bytes, locals, declared_locals }, body.start as usize);
        self.registers.extend(std::iter::repeat_n(0, body.registers as usize));
        if body.frame_bytes == 0 && body.addressable.is_empty() {
            return;
        }
        self.bytes.resize(bytes + body.frame_bytes as usize, 0);
        let placed = |extent: &Extent| Extent { start: extent.start + bytes as u32, ..*extent };
        self.locals.extend(body.addressable.iter().map(placed));
    }

    /// Calls a function that fits `call`. Returns whether there was room.
    pub(super) fn enter(&mut self, call: &Call, function: usize, body: &Body) -> bool {
        let has_room = self.callers.len() < CALLS_MAX
            && self.bytes.len() + body.frame_bytes as usize <= LOCAL_BYTES_MAX
            && self.registers.len() + body.registers as usize <= REGISTERS_MAX
            && self.locals.len() + body.addressable.len() <= WINDOWED.count;
        if has_room {
            let caller = self.frame;
            self.callers.push((caller, self.next));
            self.open_frame(function, body);
            self.pass((caller, &call.arguments), (self.frame, &body.parameters));
            if body.is_variadic {
                self.lend_variadic_arguments(caller, call, body);
            }
        }
        has_room
    }

    /// The callee's frame has no room for them, so its last parameter is the caller's own array.
    fn lend_variadic_arguments(&mut self, caller: Frame, call: &Call, body: &Body) {
        if let Some((&Piece::Frame(given), &Piece::Frame(taken))) =
            call.arguments.iter().zip(&body.parameters).nth(body.parameters.len() - 1)
            && let Some(index) = body.addressable.iter().position(|&it| it == taken)
        {
            let start = given.start + caller.bytes as u32;
            self.locals[self.frame.locals + index] = Extent { start, ..given };
        }
    }

    /// Returns from the current function. Returns whether it had a caller.
    pub(super) fn leave(&mut self, program: &Program) -> bool {
        let (Some((caller, next)), callee) = (self.callers.pop(), self.frame) else { return false };
        if let (Operation::Call(call), Callee::Defined(body)) =
            (&program.steps[next - 1].operation, &program.functions[callee.function])
        {
            self.pass((callee, &body.returns), (caller, &call.results));
        }
        self.registers.truncate(callee.registers);
        self.bytes.truncate(callee.bytes);
        self.locals.truncate(callee.locals);
        (self.frame, self.next) = (caller, next);
        true
    }

    fn pass(&mut self, (from, given): (Frame, &[Piece]), (to, taken): (Frame, &[Piece])) {
        for (&given, &taken) in given.iter().zip(taken) {
            if let (Piece::Frame(given), Piece::Frame(taken)) = (given, taken) {
                let common = Extent { bytes: given.bytes.min(taken.bytes), ..given };
                self.bytes.copy_within(common.range(from.bytes), taken.range(to.bytes).start);
            } else {
                self.assign_in(to, taken, self.value_in(from, given));
            }
        }
    }

    fn value_in(&self, frame: Frame, piece: Piece) -> u64 {
        match piece {
            Piece::Frame(extent) => number(&self.bytes[extent.range(frame.bytes)]),
            Piece::Register(source) => source.get(&self.registers[frame.registers..]),
        }
    }

    fn assign_in(&mut self, frame: Frame, piece: Piece, value: u64) {
        match piece {
            Piece::Frame(extent) => {
                let bytes = self.bytes[extent.range(frame.bytes)].iter_mut();
                bytes.zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new);
            }
            Piece::Register(source) => {
                self.registers[frame.registers + source.register as usize] = value
            }
        }
    }

    pub(super) fn value_of(&self, piece: Piece) -> u64 {
        self.value_in(self.frame, piece)
    }

    pub(super) fn assign(&mut self, piece: Piece, value: u64) {
        self.assign_in(self.frame, piece, value);
    }

    #[inline]
    pub(super) fn registers_mut(&mut self) -> &mut [u64] {
        &mut self.registers[self.frame.registers..]
    }

    #[inline]
    pub(super) fn get(&self, source: Source) -> u64 {
        self.registers[self.frame.registers + source.register as usize] ^ source.flip
    }

    #[inline]
    pub(super) fn get_all(&self, [a, b, c, d]: &[Source; 4]) -> [u64; 4] {
        [self.get(*a), self.get(*b), self.get(*c), self.get(*d)]
    }

    #[inline]
    pub(super) fn set(&mut self, register: Register, value: u64) {
        self.registers[self.frame.registers + register as usize] = value;
    }

    /// Where an offset in the current frame is among the bytes.
    #[inline]
    pub(super) fn in_frame(&self, offset: u32) -> usize {
        self.frame.bytes + offset as usize
    }

    pub(super) fn local_address(&self, index: u32) -> u64 {
        WINDOWED.address(self.frame.locals + index as usize)
    }

    /// The bytes of the variable in this cell, if it is alive.
    #[inline]
    pub(super) fn local(&self, cell: usize) -> Option<Range<usize>> {
        Some(self.locals.get(cell)?.range(0))
    }

    /// `alloca`. Returns a local address, if there is room.
    pub(super) fn allocate(&mut self, bytes: u64) -> Option<u64> {
        let start = self.bytes.len();
        (bytes <= (LOCAL_BYTES_MAX - start) as u64 && self.locals.len() < WINDOWED.count).then(
            || {
                self.bytes.resize(start + bytes as usize, 0);
                self.locals.push(Extent { start: start as u32, bytes: bytes as u32 });
                WINDOWED.address(self.locals.len() - 1)
            },
        )
    }

    pub(super) fn mark(&self) -> u64 {
        WINDOWED.address(self.locals.len())
    }

    /// Frees what was allocated since `mark`. Returns whether that is one of this call's.
    pub(super) fn restore(&mut self, mark: u64) -> bool {
        let is_own =
            |&cell: &usize| (self.frame.declared_locals..=self.locals.len()).contains(&cell);
        let Some(cell) = WINDOWED.find(mark & 0xFFFF_FFFF).map(|(cell, _)| cell).filter(is_own)
        else {
            return false;
        };
        if let Some(first) = self.locals.drain(cell..).next() {
            self.bytes.truncate(first.start as usize);
        }
        true
    }

    /// The step to run, after those that the open calls return to.
    pub(super) fn path(&self) -> Vec<usize> {
        self.callers.iter().map(|&(_, next)| next).chain([self.next]).collect()
    }

    /// A number that is the same for threads on one [`path`](Self::path), and lower for one that is
    /// behind: in an earlier call of the kernel's, deeper in that call, or earlier in its function.
    pub(super) fn order_of_progress(&self) -> u128 {
        let outermost = self.callers.first().map_or(self.next, |&(_, next)| next);
        let path = self
            .callers
            .iter()
            .fold(0u32, |hash, &(_, next)| hash.wrapping_mul(0x0100_0193) ^ next as u32);
        let shallowness = (CALLS_MAX - self.callers.len()) as u128;
        (outermost as u128) << 96 | shallowness << 64 | (self.next as u128) << 32 | u128::from(path)
    }

    /// The host memory that it takes.
    pub(super) fn footprint(&self) -> usize {
        8 * self.registers.capacity()
            + self.bytes.capacity()
            + size_of::<(Frame, usize)>() * self.callers.capacity()
    }
}
