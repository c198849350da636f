//! A case's allocations in the simulator.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use warpcall_sim::{Placement, SimMemory, note, sleep};
use warpcall_world::Memory;

use crate::Value;
use crate::case::{FILLER, Plan, Region, Scribble};
use crate::check::Peek;

/// How long a step takes in the simulator.
const STEP: Duration = Duration::from_nanos(100);

#[derive(Clone)]
pub(super) struct SimRegions(pub(super) BTreeMap<Region, SimMemory>);

impl Peek for SimRegions {
    fn word(&self, region: Region, at: usize) -> u32 {
        let mut word = [0; 4];
        self.0[&region].peek(at, &mut word);
        u32::from_le_bytes(word)
    }
}

impl SimRegions {
    pub(super) fn allocate(plan: &Arc<Plan>) -> Self {
        let allocate = |(region, size)| {
            let (fill, placement) = match region {
                Region::ClientState => (0, Placement::Device),
                _ => (FILLER, Placement::Pinned),
            };
            let plan = plan.clone();
            (
                region,
                SimMemory::new(vec![fill; size], placement, move |at| {
                    plan.protocol.describe(region, at)
                }),
            )
        };
        Self(plan.protocol.regions().into_iter().map(allocate).collect())
    }

    /// Which of those that both sides use `memory` is.
    pub(super) fn shared_region_of(&self, memory: SimMemory) -> Option<Region> {
        let (&region, _) = self.0.iter().find(|(_, own)| **own == memory)?;
        (region != Region::ClientState).then_some(region)
    }

    pub(super) fn contents(&self) -> BTreeMap<Region, Vec<u8>> {
        let copy = |(&region, memory): (&Region, &SimMemory)| {
            let mut bytes = vec![0; memory.size()];
            memory.peek(0, &mut bytes);
            (region, bytes)
        };
        self.0.iter().map(copy).collect()
    }

    pub(super) fn scribble(&self, plan: &Plan) {
        for Scribble { delay, region, at, bytes } in plan.scribbles() {
            sleep(STEP * u32::from(*delay));
            if let Some(memory) = self.0.get(region).filter(|_| *region != Region::ClientState) {
                let at = at % memory.size();
                let bytes = &bytes[..bytes.len().min(memory.size() - at)];
                note(format_args!(
                    "writes {} at {}",
                    Value::from(bytes),
                    plan.protocol.describe(*region, at)
                ));
                memory.write(at, bytes);
            }
        }
    }
}
