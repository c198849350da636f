//! Who a thread is, and what its special registers therefore hold.

use warpcall_sim::coordinates;

use crate::code::Special;
use crate::machine::Context;

/// How many a kernel is told of: an H100's.
pub const MULTIPROCESSORS: u32 = 132;

#[derive(Clone, Copy, Default)]
pub(crate) struct Identity {
    pub(crate) block: u32,
    /// Its number within the block.
    pub(crate) thread: u32,
}

#[inline]
fn along(index: u32, size: [u32; 3], axis: usize) -> u32 {
    // Most launches have one dimension, and need no division.
    match (size, axis) {
        ([_, 1, 1], 0) => index,
        ([_, 1, 1], _) => 0,
        _ => coordinates(index, size)[axis],
    }
}

impl Identity {
    #[inline(always)]
    pub(super) fn special(self, special: Special, context: &Context) -> u64 {
        let launch = &context.launch;
        u64::from(match special {
            Special::Thread(axis) => along(self.thread, launch.block, axis),
            Special::BlockSize(axis) => launch.block[axis],
            Special::Block(axis) => along(self.block, launch.grid, axis),
            Special::GridSize(axis) => launch.grid[axis],
            Special::Lane => self.lane(),
            Special::Warp => self.thread / 32,
            Special::Multiprocessor => self.block % MULTIPROCESSORS,
            Special::DynamicSharedBytes => launch.dynamic_shared_bytes,
            Special::TotalSharedBytes => {
                return context.entry.static_shared_bytes + u64::from(launch.dynamic_shared_bytes);
            }
            Special::GridNumber => return context.number,
            Special::Workspace => return context.workspace,
            Special::Variable(index) => return context.variables[index as usize].0,
        })
    }

    pub(super) fn lane(self) -> u32 {
        self.thread % 32
    }
}
