//! A packet for each lane, in a buffer that its driver uses again.

use std::ops::{Deref, DerefMut};
use std::{fmt, mem, vec};

use warpcall_wire::ports::Packet;

use super::region::Region;

/// One packet for each of a call's lanes, lowest first. It dereferences to a slice.
pub struct Packets {
    pub(super) packets: Vec<Packet>,
    home: Region,
}

impl Packets {
    pub(super) fn empty(home: &Region) -> Self {
        Self { packets: home.take_spare(), home: home.clone() }
    }
}

impl Drop for Packets {
    fn drop(&mut self) {
        self.home.keep_spare(mem::take(&mut self.packets));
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
