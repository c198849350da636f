//! The stores of streams, which may pass earlier *writes* unless a barrier stands between.
//!
//! Such a store carries what its stream had at its last barrier, and what the stream has been told
//! since by the host and by its waits. The stream's other work has ended too, though its writes may
//! not have landed. So the store also carries an epoch of the stream's *shadow*, an identity that
//! does nothing. By that, an access that looks like a race can be judged again: after one of those
//! reads it is in order, and after one of those writes it lacks a barrier.

use super::{Clock, View};
use crate::agent::AgentId;

/// One store of a stream.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    pub(crate) stream: AgentId,
    pub(crate) region: usize,
    pub(crate) at: usize,
}

struct Shadow {
    id: AgentId,
    stream: AgentId,
    /// The shadow's epochs count these from 1. Each has all that the stream knew then.
    stores: Vec<(Passage, Clock)>,
}

#[derive(Default)]
pub(crate) struct Passages(Vec<Shadow>);

impl Passages {
    pub(crate) fn add_stream(&mut self, stream: AgentId, shadow: AgentId) {
        self.0.push(Shadow { id: shadow, stream, stores: Vec::new() });
    }

    pub(crate) fn is_stream(&self, agent: AgentId) -> bool {
        self.0.iter().any(|shadow| shadow.stream == agent)
    }

    /// Notes that the stream whose view this is stores to a word now.
    pub(crate) fn add(&mut self, view: &mut View, region: usize, at: usize) {
        let Some(shadow) = self.0.iter_mut().find(|shadow| shadow.stream == view.id) else {
            return;
        };
        let mut before = Clock::default();
        view.publish_into(&mut before);
        shadow.stores.push((Passage { stream: view.id, region, at }, before));
        view.carried().publish(shadow.id, shadow.stores.len() as u32);
    }

    /// A store that `view` has heard of, and that its stream made after `stamp`.
    pub(crate) fn after(&self, stamp: (AgentId, u32), view: &View) -> Option<Passage> {
        self.0.iter().find_map(|shadow| {
            let mut epochs = (1..=shadow.stores.len()).rev();
            let latest = epochs.find(|&epoch| view.knows(shadow.id, epoch as u32))?;
            let (passage, before) = &shadow.stores[latest - 1];
            before.knows(stamp).then_some(*passage)
        })
    }
}
