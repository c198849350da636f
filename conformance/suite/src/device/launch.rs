//! How a case is given to the script kernel, on a GPU and in the simulator alike.

use crate::case::Plan;

pub(super) const WARP_LANES: u32 = 32;

pub(super) fn cannot_run(plan: &Plan) -> Option<String> {
    if plan.scene.doorbell.is_some() {
        return Some("it needs the doorbell, which the CUDA client leaves off".to_owned());
    }
    (plan.lanes_needed() > WARP_LANES)
        .then(|| "it needs 64 lanes, and a CUDA warp has 32".to_owned())
}

/// The grid and the block.
pub(super) fn shape(plan: &Plan) -> [[u32; 3]; 2] {
    let blocks = (plan.warps.len() as u32).div_ceil(Plan::WARPS_PER_BLOCK);
    [[blocks, 1, 1], [WARP_LANES * Plan::WARPS_PER_BLOCK, 1, 1]]
}

/// Every warp's script, end to end.
pub(super) struct Packed {
    /// The kernel's `Warp`s: where each one's code and memory start.
    pub(super) starts: Vec<u64>,
    pub(super) code: Vec<u64>,
    pub(super) memory: Vec<u8>,
}

impl Packed {
    pub(super) fn new(plan: &Plan) -> Self {
        let (mut starts, mut code, mut memory) = (Vec::new(), Vec::new(), Vec::new());
        for warp in &plan.warps {
            starts.extend([code.len() as u64, memory.len() as u64]);
            code.extend(warp.script.code.iter().map(|instruction| instruction.encode()));
            memory.extend_from_slice(&warp.script.memory);
        }
        Self { starts, code: code.into_flattened(), memory }
    }

    /// Where each warp's memory starts.
    pub(super) fn memory_starts(&self) -> Vec<usize> {
        self.starts.as_chunks().0.iter().map(|&[_code, memory]| memory as usize).collect()
    }
}

/// Each warp's part of the packed `memory`.
pub(super) fn unpack(plan: &Plan, mut memory: &[u8]) -> Vec<Vec<u8>> {
    let sizes = plan.warps.iter().map(|warp| warp.script.memory.len());
    sizes.filter_map(|size| Some(memory.split_off(..size)?.to_vec())).collect()
}
