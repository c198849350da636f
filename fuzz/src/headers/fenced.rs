//! Memory between two pages that cannot be touched, so that an access out of bounds is a crash.

use std::{ptr, slice};

const ROOM_BYTES: usize = 8 << 20;
/// More than an LZ4 match can reach back, and whole pages on any machine.
const FENCE_BYTES: usize = 1 << 20;
const MAPPED_BYTES: usize = ROOM_BYTES + 2 * FENCE_BYTES;

/// The fence that a slice touches. It cannot touch both, since pages are all one size.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

pub struct Fenced {
    mapping: *mut libc::c_void,
}

impl Fenced {
    pub fn new() -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping replaces nothing, and the part that is opened lies inside it.
        unsafe {
            let mapping = libc::mmap(ptr::null_mut(), MAPPED_BYTES, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let open = libc::PROT_READ | libc::PROT_WRITE;
            assert_eq!(libc::mprotect(mapping.byte_add(FENCE_BYTES), ROOM_BYTES, open), 0);
            Self { mapping }
        }
    }

    /// `length` bytes at one edge. They hold whatever was there before.
    pub fn room(&mut self, length: usize, edge: Edge) -> &mut [u8] {
        // SAFETY: `new` made these bytes readable and writable, and `self` is their one owner.
        let room = unsafe {
            slice::from_raw_parts_mut(self.mapping.byte_add(FENCE_BYTES).cast(), ROOM_BYTES)
        };
        match edge {
            Edge::Start => &mut room[..length],
            Edge::End => &mut room[ROOM_BYTES - length..],
        }
    }

    pub fn copy_of(&mut self, bytes: &[u8], edge: Edge) -> &[u8] {
        let room = self.room(bytes.len(), edge);
        room.copy_from_slice(bytes);
        room
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no slice of it outlives `self`.
        unsafe { libc::munmap(self.mapping, MAPPED_BYTES) };
    }
}
