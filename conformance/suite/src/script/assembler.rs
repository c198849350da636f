//! Building one warp's code and memory.

use warpcall_world::LaneMask;

use super::{Cell, Instruction, Op, Span, get_u32, put};

/// How many steps each lane has finished.
const MARKS: Cell = Cell { base: 0, stride: 4 };
const LANES_MAX: usize = 64;

/// A jump whose target is not known yet.
#[must_use]
pub(crate) struct OpenJump(usize);

pub(crate) struct Script {
    pub(crate) code: Vec<Instruction>,
    /// The memory as it is at the launch.
    pub(crate) memory: Vec<u8>,
}

impl Script {
    pub(crate) fn new() -> Self {
        Self { code: Vec::new(), memory: vec![0; LANES_MAX * usize::from(MARKS.stride)] }
    }

    pub(crate) fn emit(&mut self, instruction: Instruction) {
        self.code.push(instruction);
    }

    pub(crate) fn emit_on(&mut self, op: Op, cell: Cell) {
        self.emit(Instruction::new(op).cell(cell));
    }

    pub(crate) fn here(&self) -> u32 {
        self.code.len() as u32
    }

    pub(crate) fn jump_forward(&mut self, jump: Instruction) -> OpenJump {
        self.emit(jump);
        OpenJump(self.code.len() - 1)
    }

    pub(crate) fn skip_unless_in(&mut self, lanes: LaneMask) -> OpenJump {
        self.jump_forward(Instruction::new(Op::JumpUnlessIn).immediate(lanes.0))
    }

    pub(crate) fn land(&mut self, jump: OpenJump) {
        self.code[jump.0] = self.code[jump.0].operand(self.here());
    }

    /// Copies each lane's element of `from` to `to`, with `store` giving the width.
    pub(crate) fn copy(&mut self, from: Cell, store: Op, to: Cell) {
        self.emit_on(Op::Load, from);
        self.emit_on(store, to);
    }

    pub(crate) fn mark(&mut self, steps_done: usize) {
        self.emit(Instruction::new(Op::Mark).cell(MARKS).immediate(steps_done as u64));
    }

    /// Whether this offset in a warp's memory holds a lane's mark.
    pub(crate) fn is_mark(at: usize) -> bool {
        at < MARKS.of(LANES_MAX as u32)
    }

    pub(crate) fn steps_done(memory: &[u8], lane: u32) -> usize {
        get_u32(memory, MARKS.of(lane)) as usize
    }

    pub(crate) fn set_steps_done(memory: &mut [u8], lane: u32, steps_done: usize) {
        super::put(memory, MARKS.of(lane), &(steps_done as u32).to_le_bytes());
    }

    /// Returns where `bytes` zeros start.
    pub(crate) fn allocate(&mut self, bytes: usize) -> usize {
        let at = self.memory.len();
        self.memory.resize(at + bytes.next_multiple_of(8), 0);
        at
    }

    /// An array of zeroed elements, from the first lane of `lanes` to the last.
    pub(crate) fn array(&mut self, lanes: LaneMask, element_bytes: usize) -> Cell {
        let stride = u16::try_from(element_bytes).expect("an element is a small struct");
        let span = (64 - lanes.0.leading_zeros()).saturating_sub(lanes.leader());
        let at = self.allocate(span as usize * element_bytes) as u32;
        Cell { base: at.wrapping_sub(lanes.leader() * u32::from(stride)), stride }
    }

    /// Places `bytes`, and describes them in the span at `at`.
    pub(crate) fn span_of(&mut self, at: usize, bytes: &[u8], other: u64) {
        let span = Span { at: self.allocate(bytes.len()), length: bytes.len(), other };
        put(&mut self.memory, span.at, bytes);
        span.store(&mut self.memory, at);
    }
}
