//! The bytecode.

/// What an instruction does. *The cell* is the instruction's [`Cell`] for the executing lane, and
/// *the mask* its immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Op {
    /// Sets the register to the immediate.
    Set,
    /// Adds the immediate to the register.
    Add,
    /// Loads the register from the cell.
    Load,
    /// Stores the register to the cell.
    Store,
    /// Stores the register's low half to the cell.
    StoreHalf,
    /// Continues at the operand.
    Jump,
    /// The same, if the register is zero.
    JumpIfZero,
    /// The same, unless the lane is in the mask.
    JumpUnlessIn,
    /// Sets the register to those lanes of the mask in which it is not zero.
    Ballot,
    /// Takes the register from the lane in the operand, among the mask.
    Shuffle,
    /// A barrier for the mask.
    Sync,
    /// Stores the immediate's low half to the cell, to show how far the lane got.
    Mark,
    /// Looks for the register in the `other` of the immediate's count of spans, which follow the
    /// span in the cell, and copies the one that has it there. If none has, that span is empty.
    Find,
    /// Opens a port with the operand as opcode, for the lanes in the register, or for whichever
    /// lanes are converged if that is zero.
    Open,
    /// Sends the packet in the cell.
    Send,
    /// Receives a packet into the cell.
    Recv,
    /// Sends the bytes of the span in the cell.
    SendStream,
    /// Receives into the span in the cell.
    RecvStream,
    /// Closes the port.
    Close,
    /// Copies the span in the cell to the up heap.
    Stage,
    /// Claims a slot for the frame in the cell. A non-zero immediate passes those that are held.
    Claim,
    /// Publishes the frame's record.
    Publish,
    /// The same word by word, so START comes early. A non-zero immediate keeps the stores in order.
    PublishStartFirst,
    /// Lets later tickets pass the frame's slot.
    StartPassing,
    /// Logs samples until the frame's answer comes. A non-zero immediate follows the progress too.
    Await,
    /// Copies from the down heap to the span in the cell.
    Fetch,
    /// Frees the frame's slot.
    Release,
    /// The same after `StartPassing`, which first spends the tickets that passed.
    ReleasePassed,
    /// Leaves the immediate in the ring's header as the exit code.
    Exit,
    /// Ends the lane.
    End,
}

/// An array in a warp's memory with an element for each lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell {
    /// Where lane 0's element would be. It wraps if the array starts at a later lane.
    pub(crate) base: u32,
    pub(crate) stride: u16,
}

impl Cell {
    pub(crate) fn of(self, lane: u32) -> usize {
        self.base.wrapping_add(lane * u32::from(self.stride)) as usize
    }

    /// The same array, `bytes` into each element.
    pub(crate) fn plus(self, bytes: usize) -> Self {
        Self { base: self.base.wrapping_add(bytes as u32), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) op: Op,
    pub(crate) register: u8,
    /// Its base doubles as the operand of instructions that have no cell.
    pub(crate) cell: Cell,
    pub(crate) immediate: u64,
}

impl Instruction {
    pub(crate) const REGISTERS: usize = 4;

    pub(crate) fn new(op: Op) -> Self {
        Self { op, register: 0, cell: Cell::default(), immediate: 0 }
    }

    pub(crate) fn register(self, register: u8) -> Self {
        Self { register, ..self }
    }

    pub(crate) fn cell(self, cell: Cell) -> Self {
        Self { cell, ..self }
    }

    pub(crate) fn operand(self, operand: u32) -> Self {
        self.cell(Cell { base: operand, stride: 0 })
    }

    pub(crate) fn immediate(self, immediate: u64) -> Self {
        Self { immediate, ..self }
    }

    /// The kernel's `Instruction`, as two words.
    pub(crate) fn encode(self) -> [u64; 2] {
        let Cell { base, stride } = self.cell;
        let head = self.op as u64 | u64::from(self.register) << 8 | u64::from(stride) << 16;
        [head | u64::from(base) << 32, self.immediate]
    }
}

#[cfg(test)]
mod tests {
    fn variants<'a>(source: &'a str, opening: &str) -> Vec<&'a str> {
        let body = source.split_once(opening).unwrap().1.split_once('}').unwrap().0;
        body.lines()
            .filter_map(|line| line.trim().strip_suffix(','))
            .filter(|name| !name.contains(' '))
            .collect()
    }

    #[test]
    fn the_kernel_numbers_instructions_the_same_way() {
        let ours = variants(include_str!("instruction.rs"), "enum Op {");
        assert_eq!(ours.len(), super::Op::End as usize + 1);
        assert_eq!(variants(crate::kernel::SOURCE, "enum class Op : u8 {"), ours);
    }
}
