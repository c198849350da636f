//! Reads through a cache that no write of the same launch reaches, not even across a barrier.

use crate::agent::Home;
use crate::model::Word;
use crate::{Core, SimMemory, Site};

impl Core<'_> {
    /// Whether it is plain that no agent has written to any of it.
    #[inline(always)]
    pub fn is_pristine(&self, memory: SimMemory) -> bool {
        self.engine.regions[memory.region].is_pristine()
    }

    /// Makes it a fault if this launch has written these aligned bytes, up to 32.
    pub fn require_unwritten(
        &mut self,
        (memory, at, bytes): (SimMemory, usize, usize),
        site: Site,
    ) -> Option<()> {
        let engine = &mut *self.engine;
        let (view, roster) = (&engine.agents[engine.current].view, &engine.roster);
        let write = engine.regions[memory.region]
            .last_writes(Word { at, bytes })
            .find(|it| view.home != Home::Host && roster.are_of_one_launch(it.agent, view.id));
        let Some(write) = write else { return Some(()) };
        let did = format!(
            "reads {} through the read-only cache, which may miss its own launch's write",
            engine.name(memory.region, at)
        );
        let advice = "missing: an ordinary load, with no __ldg and no __restrict__".to_owned();
        engine.suspend_for(&did, site, &[write.describe(&engine.roster), advice]);
        None
    }
}
