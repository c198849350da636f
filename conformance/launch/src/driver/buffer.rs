//! Memory, as host code sees it.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering;

use warpcall_sim::{FindingKind, HostWord, SimMemory, blame};
use warpcall_world::Memory;

use super::parameter::bits_of;
use super::{Integer, Parameter, Scalar};

/// An allocation, or part of one. It is a pointer with a length, so copies name the same bytes.
///
/// A host thread can access pinned memory. Device memory is for kernels and a stream's copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub(super) memory: SimMemory,
    /// That of the allocation.
    base: u64,
    start: usize,
    length: usize,
}

impl Buffer {
    pub(super) fn whole(base: u64, memory: SimMemory) -> Self {
        Self { memory, base, start: 0, length: memory.size() }
    }

    /// The address that a kernel knows it by.
    pub fn address(self) -> u64 {
        self.base + self.start as u64
    }

    /// How many bytes it has.
    pub fn len(self) -> usize {
        self.length
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    /// Some of its bytes. It is a fault if it does not have them.
    #[track_caller]
    #[must_use]
    pub fn slice(self, Range { start, end }: Range<usize>) -> Self {
        if start > end || end > self.length {
            blame(
                FindingKind::Fault,
                &format!("uses bytes {start} to {end} of a buffer of {}", self.length),
            );
        }
        Self { start: self.start + start, length: end - start, ..self }
    }

    #[track_caller]
    fn part(self, at: usize, bytes: usize) -> Self {
        self.slice(at..at.saturating_add(bytes))
    }

    /// An ordinary read.
    #[track_caller]
    pub fn read_bytes(self, at: usize, length: usize) -> Vec<u8> {
        let (start, mut bytes) = (self.part(at, length).start, vec![0; length]);
        self.memory.read(start, &mut bytes);
        bytes
    }

    /// An ordinary write.
    #[track_caller]
    pub fn write_bytes(self, at: usize, bytes: &[u8]) {
        self.memory.write(self.part(at, bytes.len()).start, bytes);
    }

    /// An ordinary read of the number at byte `at`.
    #[track_caller]
    pub fn read<T: Scalar>(self, at: usize) -> T {
        T::from_bits(bits_of(&self.read_bytes(at, size_of::<T>())))
    }

    /// An ordinary write of a number, an address or a struct.
    #[track_caller]
    pub fn write(self, at: usize, value: impl Parameter) {
        self.write_bytes(at, &value.bytes());
    }

    /// The number at byte `at`, for atomic accesses.
    #[track_caller]
    pub fn atomic<T: Scalar>(self, at: usize) -> Atomic<T> {
        let Self { memory, start: at, length: bytes, .. } = self.part(at, size_of::<T>());
        Atomic(HostWord { memory, at, bytes }, PhantomData)
    }

    /// All of it, if it is one aligned word of 4 or 8 bytes.
    pub(super) fn word(self) -> Option<HostWord> {
        let Self { memory, start: at, length: bytes, .. } = self;
        (matches!(bytes, 4 | 8) && at % bytes == 0).then_some(HostWord { memory, at, bytes })
    }
}

impl Parameter for Buffer {
    fn bytes(&self) -> Vec<u8> {
        self.address().bytes()
    }
}

/// A number in pinned memory, with the methods of [`std::sync::atomic`]'s types. A `volatile` access
/// of C++ is a relaxed one.
#[derive(Clone, Copy, Debug)]
pub struct Atomic<T>(HostWord, PhantomData<T>);

impl<T: Scalar> Atomic<T> {
    /// It may see an old value, as far as `ordering` and earlier accesses allow.
    #[track_caller]
    pub fn load(self, ordering: Ordering) -> T {
        T::from_bits(self.0.load(ordering))
    }

    /// Stores `value`.
    #[track_caller]
    pub fn store(self, value: T, ordering: Ordering) {
        self.0.store(value.to_bits(), ordering);
    }

    /// Loads until `is_done` accepts a value, and returns that. A loop of your own does the same, but
    /// takes a second or two to be called a hang, where this takes none.
    #[track_caller]
    pub fn wait_until(self, ordering: Ordering, is_done: impl Fn(T) -> bool) -> T {
        T::from_bits(self.0.wait_until(ordering, |bits| is_done(T::from_bits(bits))))
    }

    /// Stores `value`, and returns the old one.
    #[track_caller]
    pub fn swap(self, value: T, ordering: Ordering) -> T {
        self.update(ordering, |_| value.to_bits())
    }

    /// Stores `new` if it holds `current`. Either way it returns the old value.
    #[track_caller]
    pub fn compare_exchange(
        self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        self.exchange((current, new), (success, failure), false)
    }

    /// The same, but one time in four it fails although the value is right.
    #[track_caller]
    pub fn compare_exchange_weak(
        self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        self.exchange((current, new), (success, failure), true)
    }

    #[track_caller]
    fn exchange(
        self,
        (current, new): (T, T),
        orderings: (Ordering, Ordering),
        is_weak: bool,
    ) -> Result<T, T> {
        let (old, has_stored) =
            self.0.compare_exchange((current.to_bits(), new.to_bits()), orderings, is_weak);
        if has_stored { Ok(T::from_bits(old)) } else { Err(T::from_bits(old)) }
    }

    #[track_caller]
    fn update(self, ordering: Ordering, change: impl FnOnce(u64) -> u64) -> T {
        T::from_bits(self.0.update(ordering, |old| T::from_bits(change(old)).to_bits()))
    }
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident: |$old:ident, $operand:ident| $new:expr;)*) => {
        impl<T: Integer> Atomic<T> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(self, operand: T, ordering: Ordering) -> T {
                let $operand = operand.to_bits();
                self.update(ordering, |$old| $new)
            }
        )*}
    };
}

updates! {
    /// Adds, wrapping, and returns the old value.
    fetch_add: |old, bits| old.wrapping_add(bits);
    /// Subtracts, wrapping, and returns the old value.
    fetch_sub: |old, bits| old.wrapping_sub(bits);
    /// Keeps these bits, and returns the old value.
    fetch_and: |old, bits| old & bits;
    /// Sets these bits, and returns the old value.
    fetch_or: |old, bits| old | bits;
    /// Flips these bits, and returns the old value.
    fetch_xor: |old, bits| old ^ bits;
    /// Keeps the greater, and returns the old value.
    fetch_max: |old, bits| T::from_bits(old).max(T::from_bits(bits)).to_bits();
    /// Keeps the lesser, and returns the old value.
    fetch_min: |old, bits| T::from_bits(old).min(T::from_bits(bits)).to_bits();
}
