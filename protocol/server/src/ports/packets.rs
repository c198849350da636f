//! A packet for each lane, in a buffer that its driver uses again.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::{fmt, mem, vec};

use warpcall_wire::ports::Packet;

/// Few handlers hold packets while they wait, so few buffers are ever needed at once.
const SPARES_MAX: usize = 4;

/// A warp's packets are too large for the allocator's per-thread cache, and its lock would wait for
/// every store that is still on its way to the bus.
#[derive(Clone, Default)]
pub(super) struct Spares(Rc<RefCell<Vec<Vec<Packet>>>>);

impl Spares {
    pub(super) fn empty(&self) -> Packets {
        Packets { packets: self.0.borrow_mut().pop().unwrap_or_default(), home: self.clone() }
    }
}

/// One packet for each of a call's lanes, lowest first. It dereferences to a slice.
pub struct Packets {
    pub(super) packets: Vec<Packet>,
    home: Spares,
}

impl Drop for Packets {
    fn drop(&mut self) {
        let mut spares = self.home.0.borrow_mut();
        if spares.len() < SPARES_MAX && self.packets.capacity() > 0 {
            self.packets.clear();
            spares.push(mem::take(&mut self.packets));
        }
    }
}

impl Deref for Packets {
    type Target = [Packet];

    fn deref(&self) -> &[Packet] {
        &self.packets
    }
}

impl DerefMut for Packets {
    fn deref_mut(&mut self) -> &mut [Packet] {
        &mut self.packets
    }
}

impl IntoIterator for Packets {
    type Item = Packet;
    type IntoIter = vec::IntoIter<Packet>;

    fn into_iter(mut self) -> Self::IntoIter {
        mem::take(&mut self.packets).into_iter()
    }
}

impl<'a> IntoIterator for &'a Packets {
    type Item = &'a Packet;
    type IntoIter = std::slice::Iter<'a, Packet>;

    fn into_iter(self) -> Self::IntoIter {
        self.packets.iter()
    }
}

impl fmt::Debug for Packets {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.packets.fmt(f)
    }
}
