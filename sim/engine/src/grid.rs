//! The shape of a launch.

use crate::Party;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub(crate) warps: u32,
    pub(crate) lanes: u32,
    pub(crate) warps_per_block: u32,
    /// How many lanes the last warp of a block has.
    last_lanes: u32,
    /// CUDA's dimensions of the grid and of a block, if reports use them.
    dimensions: Option<[[u32; 3]; 2]>,
}

/// The coordinates of number `index` in a box of these dimensions, where x runs fastest.
pub fn coordinates(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}

impl Grid {
    /// `warps` warps of 1 to 64 `lanes`, each a block of its own.
    pub fn new(warps: u32, lanes: u32) -> Self {
        Self { warps, lanes, warps_per_block: 1, last_lanes: lanes, dimensions: None }
    }

    /// Groups the warps into blocks of this many. The last may have fewer.
    pub fn warps_per_block(self, warps_per_block: u32) -> Self {
        Self { warps_per_block, ..self }
    }

    /// A launch as CUDA states it, in warps of 32 lanes, unless it is empty or has 2^32 warps.
    pub fn of_blocks(grid: [u32; 3], block: [u32; 3]) -> Option<Self> {
        let count = |[x, y, z]: [u32; 3]| x.checked_mul(y)?.checked_mul(z).filter(|&it| it > 0);
        let (blocks, threads) = (count(grid)?, count(block)?);
        let warps_per_block = threads.div_ceil(32);
        Some(Self {
            warps: blocks.checked_mul(warps_per_block)?,
            lanes: 32,
            warps_per_block,
            last_lanes: (threads - 1) % 32 + 1,
            dimensions: Some([grid, block]),
        })
    }

    /// Has reports name its threads by warp and lane, and not by block and thread.
    pub fn named_by_warp(self) -> Self {
        Self { dimensions: None, ..self }
    }

    pub(crate) fn blocks(self) -> u32 {
        self.warps.div_ceil(self.warps_per_block)
    }

    pub(crate) fn lanes_of(self, warp: u32) -> u32 {
        if (warp + 1).is_multiple_of(self.warps_per_block) { self.last_lanes } else { self.lanes }
    }

    /// Who has the launch's identity number `index`.
    pub(crate) fn party(self, index: u32, kernel: Option<String>) -> Party {
        let Some([grid, block]) = self.dimensions else {
            return Party::Lane { warp: index / self.lanes, lane: index % self.lanes };
        };
        let per_block = self.lanes * self.warps_per_block;
        Party::KernelThread {
            block: coordinates(index / per_block, grid),
            thread: coordinates(index % per_block, block),
            kernel,
        }
    }
}
