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
            blocks: Channels::only(block, clock.clone()),
            has_block_scope: scope == Scope::Block,
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.absorb_wide(other);
        self.blocks.absorb(&other.blocks);
    }

    /// The same, for a message that only `listener` will read, who has `acquired` the other so far.
    pub(super) fn absorb_for(&mut self, other: &Self, listener: Home, acquired: Option<Scope>) {
        self.absorb_wide(other);
        // An acquire at any scope takes the block's channel.
        if let (Home::Block(block), None) = (listener, acquired) {
            other.blocks.of(block).for_each(|clock| self.blocks.add(block, clock));
        }
    }

    fn absorb_wide(&mut self, other: &Self) {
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
            self.blocks.of(block).for_each(|channel| clock.join(channel));
        }
    }

    /// Nobody is left to listen on an ended block's channel.
    pub(crate) fn forget_ended_blocks(&mut self, ended: &[bool]) {
        self.blocks.forget(|block| ended[block as usize]);
    }
}
