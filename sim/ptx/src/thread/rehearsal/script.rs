//! What a rehearsal leaves for each lane to carry out.

use std::rc::Rc;

use warpcall_sim::{Core, SimMemory, WarpReads};

use crate::arithmetic::Row;
use crate::machine::Context;
use crate::thread::sprint::find;

/// No act is added to a script that takes more memory than this.
const BYTES_MAX: usize = 256 << 10;
/// Nor to one that has this many, as that of a loop which never ends would.
const ACTS_MAX: usize = 32;

/// An allocation that was read, as it then was.
pub(super) struct Source {
    pub(super) memory: SimMemory,
    /// Where it starts.
    pub(super) address: u64,
    pub(super) is_shared: bool,
    pub(super) version: u64,
    /// Whether a read-only load counted on that.
    pub(super) must_be_pristine: bool,
    pub(super) first_step: usize,
}

impl Source {
    fn is_current(&self, context: &Context, core: &Core) -> bool {
        let found = match self.is_shared {
            true => find::<1, true>(context, core, self.address),
            false => find::<1, false>(context, core, self.address),
        };
        found == Some((self.memory, 0))
            && core.version(self.memory) == self.version
            && (!self.must_be_pristine || core.is_pristine(self.memory))
    }
}

/// A read's place among those of its act.
#[derive(Clone, Copy)]
pub(super) struct Cue {
    /// An index into the act's series.
    pub(super) series: u8,
    /// The turn's count of instructions, this one included.
    pub(super) instructions: u16,
}

/// The part of one turn that was rehearsed.
pub(super) struct Act {
    pub(super) start: usize,
    /// The first step that was left to each lane.
    pub(super) end: usize,
    pub(super) instructions: u32,
    pub(super) sources: Vec<Source>,
    /// One for each allocation, and the order in which their reads are made.
    pub(super) series: Vec<Rc<WarpReads>>,
    pub(super) cues: Vec<Cue>,
    /// As it left them.
    pub(super) registers: Vec<Row>,
}

/// Whether another act may follow these.
pub(super) fn has_room(script: &[Act]) -> bool {
    let footprint = |act: &Act| {
        size_of_val(&act.registers[..]) + act.series.iter().map(|it| it.footprint()).sum::<usize>()
    };
    script.len() < ACTS_MAX && script.iter().map(footprint).sum::<usize>() < BYTES_MAX
}

impl Act {
    /// A source that has changed, so that the lanes may now read something else.
    pub(super) fn outdated(&self, context: &Context, core: &Core) -> Option<&Source> {
        self.sources.iter().find(|source| !source.is_current(context, core))
    }

    /// Makes a lane's reads, and sets its registers. After a finding, the error is the turn's count
    /// of instructions.
    pub(super) fn perform(
        &self,
        lane: u32,
        registers: &mut [u64],
        core: &mut Core,
    ) -> Result<(), u32> {
        if !core.try_read_series(&self.series, lane) {
            self.read_one_by_one(lane, core)?;
        }
        let rows = registers.iter_mut().zip(&self.registers);
        rows.for_each(|(register, row)| *register = row[lane as usize]);
        Ok(())
    }

    #[inline(never)]
    fn read_one_by_one(&self, lane: u32, core: &mut Core) -> Result<(), u32> {
        let mut series =
            Vec::from_iter(self.series.iter().map(|it| (it.memory(), it.of_lane(lane))));
        for cue in &self.cues {
            let (memory, reads) = &mut series[usize::from(cue.series)];
            let made = match reads.next().expect("each cue has its read") {
                (at, 4, site) => core.read_number::<4>(*memory, at, site),
                (at, _, site) => core.read_number::<8>(*memory, at, site),
            };
            made.ok_or(cue.instructions)?;
        }
        Ok(())
    }
}
