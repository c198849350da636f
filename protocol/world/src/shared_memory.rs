//! The real [`Memory`]: plain atomics over an allocation that something else may be writing.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{self, AtomicU8, AtomicU32, AtomicU64, Ordering};
use std::{io, slice};

use rustix::fs::{SealFlags, fcntl_get_seals, fstat};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};

use crate::memory::read_through_a_buffer;
use crate::{File, Memory, Order, Scope, Update};

const _: () = assert!(cfg!(target_endian = "little"), "both protocols are little-endian");

/// A scan compares this many flags at once, with the widest loads that the CPU has.
const SCAN_STEP_FLAGS: usize = 256;
const CACHE_LINE_BYTES: usize = 64;

type Copy = unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void;
type Compare = unsafe extern "C" fn(*const c_void, *const c_void, usize) -> c_int;

/// The C library's `memcpy` and `memcmp`. The compiler must not know them for that, or it could
/// drop a copy and read the shared bytes twice.
fn routines() -> (Copy, Compare) {
    static ROUTINES: (Copy, Compare) = (libc::memcpy, libc::memcmp);
    // SAFETY: it is a static that nobody writes.
    unsafe { ptr::read_volatile(&raw const ROUTINES) }
}

/// Memory in this process's address space, such as a pinned allocation that a GPU has mapped.
///
/// Payload is moved by foreign code, the C library's or the kernel's, which to Rust is as good as
/// relaxed atomic bytes. So a peer that rewrites a payload in mid-copy yields torn bytes instead of a
/// value the compiler may read twice.
///
/// Rust's model does not define a race between atomics of different sizes, such as a scan's and a
/// flag's. There this relies on the hardware, which at worst tears what is only a hint.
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

    /// The start of `length` bytes, which lie inside.
    #[track_caller]
    fn payload(&self, at: usize, length: usize) -> *mut c_void {
        self.bytes(at, length).as_ptr().cast_mut().cast()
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

// Scopes are ignored: a CPU's atomics always cover the whole system. The flags around a payload order it.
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
        // SAFETY: both have the length, and nothing borrows this memory, so they do not overlap.
        unsafe { routines().0(into.as_mut_ptr().cast(), self.payload(at, into.len()), into.len()) };
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: as for a read, and atomic bytes may be written through a shared reference.
        unsafe { routines().0(self.payload(at, bytes.len()), bytes.as_ptr().cast(), bytes.len()) };
    }

    fn read_file(&self, range: Range<usize>, file: &dyn File, offset: u64) -> io::Result<usize> {
        let (Some(descriptor), Ok(start)) = (file.descriptor(), offset.try_into()) else {
            return read_through_a_buffer(self, range, file, offset);
        };
        let into = self.payload(range.start, range.len());
        // SAFETY: the descriptor is borrowed, and the kernel writes no more than these bytes.
        let length = unsafe { libc::pread(descriptor.as_raw_fd(), into, range.len(), start) };
        usize::try_from(length).map_err(|_| io::Error::last_os_error())
    }

    fn prefetch(&self, range: Range<usize>) {
        for _line in range.step_by(CACHE_LINE_BYTES).map(|at| self.base.as_ptr().wrapping_add(at)) {
            // SAFETY: a prefetch cannot fault, and every x86-64 has it.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
                _mm_prefetch::<_MM_HINT_T0>(_line.cast());
            }
        }
    }

    fn scan(&self, at: usize, known: &[u32], changed: &mut Vec<usize>) {
        let flags = self.flags(at, known.len()).chunks(SCAN_STEP_FLAGS);
        for (step, (flags, known)) in flags.zip(known.chunks(SCAN_STEP_FLAGS)).enumerate() {
            let (theirs, ours) = (flags.as_ptr().cast(), known.as_ptr().cast());
            // SAFETY: both have this length.
            if unsafe { routines().1(theirs, ours, size_of_val(known)) } != 0 {
                note_changes(step * SCAN_STEP_FLAGS, flags, known, changed);
            }
        }
    }
}

fn note_changes(first: usize, flags: &[AtomicU32], known: &[u32], changed: &mut Vec<usize>) {
    const LINE_FLAGS: usize = CACHE_LINE_BYTES / 4;
    // Relaxed: the caller acquires the flags that it goes on to use.
    let difference = |(flag, known): (&AtomicU32, &u32)| flag.load(Ordering::Relaxed) ^ known;
    for (line, (flags, known)) in flags.chunks(LINE_FLAGS).zip(known.chunks(LINE_FLAGS)).enumerate()
    {
        let differences = flags.iter().zip(known).map(difference);
        // One branch for a whole line, since most have no change.
        if differences.clone().fold(0, |any, difference| any | difference) != 0 {
            let numbered = (first + line * LINE_FLAGS..).zip(differences);
            changed.extend(numbered.filter(|&(_, difference)| difference != 0).map(|it| it.0));
        }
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

        #[test]
        fn a_scan_of_any_length_finds_just_what_changed(
            count in 1..900usize,
            stores in prop::collection::btree_set(0..900usize, 0..20),
        ) {
            let (memory, mut changed) = (SharedMemory::zeroed(4 * 901), Vec::new());
            for index in &stores {
                memory.store(4 + 4 * index, 1 << (index % 32), Order::Relaxed, Scope::System);
            }
            memory.scan(4, &vec![0; count], &mut changed);
            prop_assert_eq!(changed, Vec::from_iter(stores.range(..count).copied()));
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
    fn a_file_fills_its_range_and_nothing_else() {
        let file = crate::os_file(tempfile::tempfile().unwrap());
        file.write_at(b"abcdef", 0).unwrap();
        let (memory, mut bytes) = (SharedMemory::zeroed(9), [0; 9]);
        assert_eq!(memory.read_file(1..3, &*file, 1).unwrap(), 2);
        assert_eq!(memory.read_file(4..8, &*file, 4).unwrap(), 2);
        assert_eq!(memory.read_file(0..9, &*file, 6).unwrap(), 0);
        assert!(memory.read_file(0..9, &*file, u64::MAX).is_err());
        memory.read(0, &mut bytes);
        assert_eq!(&bytes, b"\0bc\0ef\0\0\0");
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
