//! Pointers from C, none of which is used before it is known to be neither null nor misaligned.

use std::ptr::NonNull;

use warpcall_storage::Error;

/// A pointer to a `T` that the caller vouches for.
pub(crate) struct Checked<T>(NonNull<T>);

// SAFETY: C lets the library use these pointers from any thread.
unsafe impl<T> Send for Checked<T> {}

impl<T: Copy> Checked<T> {
    /// # Safety
    ///
    /// Unless it is null or misaligned, `pointer` must be valid for whatever is done with the result.
    pub(crate) unsafe fn new(pointer: *const T) -> Result<Self, Error> {
        let pointer = NonNull::new(pointer.cast_mut()).filter(|pointer| pointer.is_aligned());
        pointer.map(Self).ok_or(Error::InvalidValue)
    }

    pub(crate) fn get(&self) -> T {
        self.get_at(0)
    }

    pub(crate) fn set(&self, value: T) {
        self.set_at(0, value);
    }

    // These are volatile because a stream's operands may be written by a GPU, or polled.
    pub(crate) fn get_at(&self, index: usize) -> T {
        // SAFETY: `new`'s caller vouches for it.
        unsafe { self.0.add(index).read_volatile() }
    }

    pub(crate) fn set_at(&self, index: usize, value: T) {
        // SAFETY: as above.
        unsafe { self.0.add(index).write_volatile(value) }
    }
}
