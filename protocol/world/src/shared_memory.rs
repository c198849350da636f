//! The real [`Memory`]: plain atomics over an allocation that something else may be writing.

#![allow(unsafe_code)]

use std::os::fd::BorrowedFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::{self, AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::{io, slice};

use rustix::fs::{SealFlags, fcntl_get_seals, fstat};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::{Memory, Order, Scope, Update};

const _: () = assert!(cfg!(target_endian = "little"), "both protocols are little-endian");

/// Memory in this process's address space, such as a pinned allocation that a GPU has mapped.
///
/// Payload moves as relaxed atomic words. That costs little, and means that a peer which rewrites
/// a payload in mid-copy yields torn bytes instead of a value the compiler may read twice.
///
/// Payload moves in words of 8 bytes and 1, and flags in words of 4. Rust's model does not define a
/// race between atomics of different sizes, which takes a peer in this very process that breaks the
/// protocol; there this relies on the hardware, which tears. One width would avoid that, but would
/// write a range's edges with read-modify-writes, which are not atomic across the bus.
pub struct SharedMemory {
    base: NonNull<u8>,
    size: usize,
    _owner: Box<dyn Send + Sync>,
}

// SAFETY: every access through `base` is atomic, and `_owner`, which keeps it valid, is Send.
unsafe impl Send for SharedMemory {}
// SAFETY: as for Send.
unsafe impl Sync for SharedMemory {}

/// A mapping's address and length.
struct Mapping(usize, usize);

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range came from `mmap`, and the memory that reached it is being dropped.
        _ = unsafe { munmap(ptr::with_exposed_provenance_mut(self.0), self.1) };
    }
}

impl SharedMemory {
    /// Maps the first `size` bytes of a memory file that other processes share. It must be sealed
    /// against shrinking, since an access past its end would kill this one.
    pub fn of_file(file: BorrowedFd, size: usize) -> io::Result<Self> {
        if !fcntl_get_seals(file)?.contains(SealFlags::SHRINK)
            || fstat(file)?.st_size.cast_unsigned() < size as u64
        {
            return Err(io::Error::other(format!(
                "the file is not sealed at {size} bytes or more"
            )));
        }
        let (length, access) = (size.max(1), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let base = unsafe { mmap(ptr::null_mut(), length, access, MapFlags::SHARED, file, 0) }?;
        let mapping = Mapping(base.expose_provenance(), length);
        let base = NonNull::new(base.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: a mapping starts on a page, and the file keeps these bytes for as long as it lasts.
        Ok(unsafe { Self::from_raw(base, size, mapping) })
    }

    /// Where it starts, for a driver to pin.
    pub fn base(&self) -> NonNull<u8> {
        self.base
    }

    /// Allocates `size` zeroed bytes on the heap.
    pub fn zeroed(size: usize) -> Self {
        let words: Vec<AtomicU64> = (0..size.div_ceil(8)).map(|_| AtomicU64::new(0)).collect();
        let base = NonNull::from(words.as_slice()).cast();
        // SAFETY: the vector holds at least `size` aligned bytes, all inside atomics, and moving
        // it into the owner does not move them.
        unsafe { Self::from_raw(base, size, words) }
    }

    /// Wraps an existing allocation, which `owner` frees when it is dropped.
    ///
    /// # Safety
    ///
    /// `base` must be 8-byte aligned and valid for reads and writes of `size` initialised bytes
    /// for as long as `owner` lives. No Rust reference to those bytes, other than to atomics, may
    /// exist in that time.
    pub unsafe fn from_raw(
        base: NonNull<u8>,
        size: usize,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        Self { base, size, _owner: Box::new(owner) }
    }

    #[track_caller]
    fn bytes(&self, at: usize, length: usize) -> &[AtomicU8] {
        // SAFETY: `from_raw`'s contract covers these bytes, and `AtomicU8` has `u8`'s layout.
        let all = unsafe { slice::from_raw_parts(self.base.as_ptr().cast(), self.size) };
        &all[at..][..length]
    }

    #[track_caller]
    fn flags(&self, at: usize, count: usize) -> &[AtomicU32] {
        assert!(at.is_multiple_of(4), "flag at offset {at} is misaligned");
        let bytes = self.bytes(at, 4 * count);
        // SAFETY: the bytes are in bounds, and aligned because `base` and `at` both are.
        unsafe { slice::from_raw_parts(bytes.as_ptr().cast(), count) }
    }

    #[track_caller]
    fn payload(&self, at: usize, length: usize) -> (&[AtomicU8], &[AtomicU64], &[AtomicU8]) {
        // SAFETY: any eight aligned atomic bytes are a valid `AtomicU64`.
        unsafe { self.bytes(at, length).align_to() }
    }
}

fn ordering(order: Order) -> Ordering {
    match order {
        Order::Relaxed => Ordering::Relaxed,
        Order::Acquire => Ordering::Acquire,
        Order::Release => Ordering::Release,
        Order::AcqRel => Ordering::AcqRel,
    }
}

// Scopes are ignored: a CPU's atomics always cover the whole system. Payload is relaxed because
// the flags around it do the ordering.
impl Memory for SharedMemory {
    fn size(&self) -> usize {
        self.size
    }

    fn load(&self, at: usize, order: Order, _: Scope) -> u32 {
        let ordering = if order.acquires() { Ordering::Acquire } else { Ordering::Relaxed };
        self.flags(at, 1)[0].load(ordering)
    }

    fn store(&self, at: usize, value: u32, order: Order, _: Scope) {
        let ordering = if order.releases() { Ordering::Release } else { Ordering::Relaxed };
        self.flags(at, 1)[0].store(value, ordering);
    }

    fn update(&self, at: usize, update: Update, order: Order, _: Scope) -> u32 {
        let flag = &self.flags(at, 1)[0];
        match update {
            Update::Add(operand) => flag.fetch_add(operand, ordering(order)),
            Update::Or(operand) => flag.fetch_or(operand, ordering(order)),
            Update::And(operand) => flag.fetch_and(operand, ordering(order)),
            Update::Replace(expected, new) => {
                let if_not = if order.acquires() { Ordering::Acquire } else { Ordering::Relaxed };
                flag.compare_exchange(expected, new, ordering(order), if_not)
                    .unwrap_or_else(|old| old)
            }
        }
    }

    fn fence(&self, order: Order, _: Scope) {
        if order != Order::Relaxed {
            atomic::fence(ordering(order));
        }
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        let (head, words, tail) = self.payload(at, into.len());
        let (into_head, rest) = into.split_at_mut(head.len());
        let (into_words, into_tail) = rest.split_at_mut(8 * words.len());
        for (to, from) in into_words.as_chunks_mut().0.iter_mut().zip(words) {
            *to = from.load(Ordering::Relaxed).to_ne_bytes();
        }
        for (to, from) in into_head.iter_mut().zip(head).chain(into_tail.iter_mut().zip(tail)) {
            *to = from.load(Ordering::Relaxed);
        }
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        let (head, words, tail) = self.payload(at, bytes.len());
        let (from_head, rest) = bytes.split_at(head.len());
        let (from_words, from_tail) = rest.split_at(8 * words.len());
        for (to, from) in words.iter().zip(from_words.as_chunks().0) {
            to.store(u64::from_ne_bytes(*from), Ordering::Relaxed);
        }
        for (to, from) in head.iter().zip(from_head).chain(tail.iter().zip(from_tail)) {
            to.store(*from, Ordering::Relaxed);
        }
    }

    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        let flags = self.flags(at, known.len());
        changed.extend((0..known.len()).filter(|&i| flags[i].load(Ordering::Relaxed) != known[i]));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn copies_match_a_byte_vector_at_any_alignment(
            at in 0..40usize,
            bytes in prop::collection::vec(any::<u8>(), 0..60),
            from in 0..50usize,
        ) {
            let memory = SharedMemory::zeroed(101);
            let mut model = [0; 101];
            memory.write(at, &bytes);
            model[at..][..bytes.len()].copy_from_slice(&bytes);
            let mut seen = vec![0; 101 - from];
            memory.read(from, &mut seen);
            prop_assert_eq!(seen, &model[from..]);
        }
    }

    #[test]
    fn scan_reports_the_flags_that_differ() {
        let memory = SharedMemory::zeroed(24);
        memory.store(8, 1, Order::Release, Scope::System);
        assert_eq!(memory.update(16, Update::Add(7), Order::Relaxed, Scope::System), 0);
        let mut changed = Vec::new();
        memory.scan(4, &[0, 0, 5, 7], &mut changed);
        assert_eq!(changed, [1, 2]);
    }

    #[test]
    fn a_replacement_takes_only_the_value_that_it_expects() {
        let memory = SharedMemory::zeroed(4);
        let replace =
            |(old, new)| memory.update(0, Update::Replace(old, new), Order::AcqRel, Scope::System);
        assert_eq!([(1, 2), (0, 3), (0, 4), (3, 5)].map(replace), [0, 0, 3, 3]);
    }

    #[test]
    #[should_panic(expected = "out of range")]
    fn an_access_past_the_end_panics() {
        SharedMemory::zeroed(10).load(8, Order::Relaxed, Scope::System);
    }
}
