//! What a store passes to the loads that read it.
//!
//! A release and an acquire synchronise only if each one's scope covers the other's agent. So a
//! release leaves its clock on one channel for each scope that it covers, and an acquire takes
//! from each channel that its own scope covers.

use warpcall_world::Scope;

use super::Clock;
use super::channels::Channels;
use crate::agent::{AgentId, Home};

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub(super) system: Clock,
    pub(super) device: Clock,
    blocks: Channels,
    /// The block whose channel is the device's, in a message of one release. That spares it a list.
    released_in: Option<u32>,
    /// A block's channel may hold more than the device's.
    has_block_scope: bool,
}

impl Message {
    /// What `earlier` becomes when an agent at `home` releases `clock`, which holds all of that.
    #[inline]
    pub(super) fn released(
        earlier: Option<&Self>,
        clock: &Clock,
        home: Home,
        scope: Scope,
    ) -> Self {
        let channel = |is_covered: bool, kept: fn(&Self) -> &Clock| {
            if is_covered { clock.clone() } else { earlier.map(kept).cloned().unwrap_or_default() }
        };
        let Home::Block(block) = home else {
            return Self { system: clock.clone(), ..earlier.cloned().unwrap_or_default() };
        };
        Self {
            system: channel(scope == Scope::System, |it| &it.system),
            device: channel(scope >= Scope::Device, |it| &it.device),
            blocks: if scope == Scope::Block {
                Channels::only(block, clock.clone())
            } else {
                Channels::default()
            },
            released_in: (scope != Scope::Block).then_some(block),
            has_block_scope: scope == Scope::Block,
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.blocks.absorb(&other.blocks);
        if let Some(block) = other.released_in {
            self.blocks.add(block, &other.device);
        }
        self.absorb_wide(other);
    }

    /// The same, for a message that only `listener` will read, who has `acquired` the other so far.
    pub(super) fn absorb_for(&mut self, other: &Self, listener: Home, acquired: Option<Scope>) {
        self.absorb_wide(other);
        // An acquire at any scope takes the block's channel.
        if let (Home::Block(block), None) = (listener, acquired) {
            other.channel_of(block).for_each(|clock| self.blocks.add(block, clock));
        }
    }

    fn channel_of(&self, block: u32) -> impl Iterator<Item = &Clock> {
        self.blocks.of(block).chain((self.released_in == Some(block)).then_some(&self.device))
    }

    fn absorb_wide(&mut self, other: &Self) {
        if let Some(block) = self.released_in.take() {
            self.blocks.add(block, &self.device);
        }
        self.system.join(&other.system);
        self.device.join(&other.device);
        self.has_block_scope |= other.has_block_scope;
    }

    pub(super) fn tells_of(&self, stamp: (AgentId, u32), listener: Home) -> bool {
        self.system.knows(stamp)
            || self.device.knows(stamp)
            || matches!(listener, Home::Block(block) if self.has_block_scope
                && self.blocks.of(block).any(|clock| clock.knows(stamp)))
    }

    /// Adds to `clock` what a lane of `block` takes from the GPU's own channels.
    #[inline]
    pub(super) fn tell_lane(&self, clock: &mut Clock, block: u32, scope: Scope) {
        if scope >= Scope::Device {
            clock.join(&self.device);
        }
        if scope == Scope::Block || self.has_block_scope {
            self.channel_of(block).for_each(|channel| clock.join(channel));
        }
    }

    /// Nobody is left to listen on an ended block's channel.
    pub(crate) fn forget_ended_blocks(&mut self, ended: &[bool]) {
        self.blocks.forget(|block| ended[block as usize]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SCOPES: [Scope; 3] = [Scope::Block, Scope::Device, Scope::System];

    proptest! {
        #[test]
        fn a_lane_hears_of_the_releases_whose_scope_and_its_own_cover_each_other(
            releases in prop::collection::vec((0..3u32, 0..3usize, any::<bool>()), 1..60),
        ) {
            let mut all = Message::default();
            for (agent, &(block, scope, is_update)) in (0..).zip(&releases) {
                let mut clock = Clock::default();
                clock.publish(agent, 1);
                let mut own = Message::released(None, &clock, Home::Block(block), SCOPES[scope]);
                if is_update {
                    std::mem::swap(&mut own, &mut all);
                }
                all.absorb(&own);
                all.forget_ended_blocks(&[false; 3]);
            }
            for (listener, scope) in (0..3).flat_map(|block| SCOPES.map(|scope| (block, scope))) {
                let mut merged = Message::default();
                merged.absorb_for(&all, Home::Block(listener), None);
                for message in [&all, &merged] {
                    let mut heard = Clock::default();
                    message.tell_lane(&mut heard, listener, scope);
                    for (agent, &(block, released, _)) in (0..).zip(&releases) {
                        let covers = block == listener || scope.min(SCOPES[released]) >= Scope::Device;
                        prop_assert_eq!(heard.knows((agent, 1)), covers);
                    }
                }
            }
        }
    }
}
