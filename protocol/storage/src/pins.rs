//! One device's account against the pinned-memory cap.
//!
//! The bounce cache starts empty. It gains a buffer whenever more unregistered transfers run at
//! once than it has buffers, and keeps them until the last close. Where it cannot grow, the transfer
//! goes ahead on host memory alone, so a full cap refuses only registrations.

use crate::descriptor::BLOCK_BYTES;
use crate::{Error, Properties, Property};

pub(crate) struct Pins {
    cap: u64,
    cache_max: u64,
    bounce_bytes: u64,
    registered: u64,
    cache: u64,
    bouncing: u64,
}

fn whole_pages(length: usize) -> u64 {
    (length as u64).checked_next_multiple_of(BLOCK_BYTES as u64).unwrap_or(u64::MAX)
}

impl Pins {
    pub(crate) fn new(properties: &Properties, memory_bytes: u64) -> Self {
        let is_set = properties.explicit(Property::PinnedKib).is_some();
        Self {
            cap: if is_set { properties.bytes(Property::PinnedKib) } else { memory_bytes },
            cache_max: properties.bytes(Property::CacheKib),
            bounce_bytes: properties.bytes(Property::BounceBufferKib),
            registered: 0,
            cache: 0,
            bouncing: 0,
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.registered + self.cache
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        bytes <= self.cap - self.total()
    }

    pub(crate) fn pin(&mut self, length: usize) -> Result<(), Error> {
        let bytes = whole_pages(length);
        if bytes > self.cap {
            return Err(Error::LargerThanCap);
        }
        if !self.has_room_for(bytes) {
            return Err(Error::CapReached);
        }
        self.registered += bytes;
        Ok(())
    }

    pub(crate) fn unpin(&mut self, length: usize) {
        self.registered -= whole_pages(length);
    }

    pub(crate) fn begin_bounce(&mut self) {
        self.bouncing += 1;
        let is_short = self.cache < self.bouncing * self.bounce_bytes;
        let may_grow = self.cache + self.bounce_bytes <= self.cache_max;
        if is_short && may_grow && self.has_room_for(self.bounce_bytes) {
            self.cache += self.bounce_bytes;
        }
    }

    pub(crate) fn end_bounce(&mut self) {
        self.bouncing -= 1;
    }
}
