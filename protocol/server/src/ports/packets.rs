//! A packet for each lane, in a buffer that its driver uses again.

use std::ops::{Deref, DerefMut};
use std::{fmt, mem, vec};

use warpcall_wire::ports::Packet;

use super::region::Region;

/// Most messages are one word, and clearing the other seven would be a tenth of a call's work.
#[derive(Default)]
pub(super) struct Buffer {
    packets: Vec<Packet>,
    /// Every packet is zero after this many words.
    words_used: usize,
}

impl Buffer {
    pub(super) fn has_room(&self) -> bool {
        self.packets.capacity() > 0
    }
}

/// One packet for each of a call's lanes, lowest first. It dereferences to a slice.
pub struct Packets {
    buffer: Buffer,
    home: Region,
}

impl Packets {
    /// `count` packets that are zero after their first `words`. Those are another call's until
    /// `fill` has replaced them.
    #[inline]
    pub(super) fn filled(
        home: &Region,
        (count, words): (usize, usize),
        fill: impl FnOnce(&mut [Packet]),
    ) -> Self {
        let mut buffer = home.take_spare();
        if mem::replace(&mut buffer.words_used, words) > words {
            buffer.packets.clear();
        }
        buffer.packets.resize(count, Packet::ZERO);
        fill(&mut buffer.packets);
        Self { buffer, home: home.clone() }
    }

    /// Copies `count` of the `given` ones, of which only the first `words` matter. The error is how
    /// many there were instead, or one too many, since they may be endless.
    #[inline]
    pub(super) fn gather(
        home: &Region,
        (count, words): (usize, usize),
        given: impl IntoIterator<Item = Packet>,
    ) -> Result<Self, usize> {
        let (mut given, mut copied) = (given.into_iter().fuse(), 0);
        let words = if words == 1 { 1 } else { Packet::WORDS };
        let packets = Self::filled(home, (count, words), |packets| {
            for (to, from) in packets.iter_mut().zip(&mut given) {
                match words {
                    1 => to.0[..8].copy_from_slice(&from.0[..8]),
                    _ => *to = from,
                }
                copied += 1;
            }
        });
        let given = copied + usize::from(given.next().is_some());
        if given == count { Ok(packets) } else { Err(given) }
    }
}

impl Drop for Packets {
    #[inline]
    fn drop(&mut self) {
        self.home.keep_spare(mem::take(&mut self.buffer));
    }
}

impl Deref for Packets {
    type Target = [Packet];

    #[inline]
    fn deref(&self) -> &[Packet] {
        &self.buffer.packets
    }
}

impl DerefMut for Packets {
    fn deref_mut(&mut self) -> &mut [Packet] {
        self.buffer.words_used = Packet::WORDS;
        &mut self.buffer.packets
    }
}

impl IntoIterator for Packets {
    type Item = Packet;
    type IntoIter = vec::IntoIter<Packet>;

    fn into_iter(mut self) -> Self::IntoIter {
        mem::take(&mut self.buffer.packets).into_iter()
    }
}

impl<'a> IntoIterator for &'a Packets {
    type Item = &'a Packet;
    type IntoIter = std::slice::Iter<'a, Packet>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl fmt::Debug for Packets {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.buffer.packets.fmt(f)
    }
}
