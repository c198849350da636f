//! Values that cross as their bytes.

use crate::bytes_at;

/// A type with the size and layout of its C counterpart. [`c_struct!`](crate::c_struct) declares
/// structs that have it. Both methods are given exactly `size_of::<Self>()` bytes.
pub trait Plain: Copy + Send + 'static {
    /// Reads a value. Any bytes must make one.
    fn decode(bytes: &[u8]) -> Self;

    /// Writes the value, and leaves its padding as it is.
    fn encode(&self, bytes: &mut [u8]);
}

macro_rules! numbers {
    ($($number:ty)+) => {$(
        impl Plain for $number {
            fn decode(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes_at(bytes, 0))
            }

            fn encode(&self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
        }
    )+};
}

numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

impl Plain for () {
    fn decode(_: &[u8]) {}

    fn encode(&self, _: &mut [u8]) {}
}

impl Plain for bool {
    fn decode(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }

    fn encode(&self, bytes: &mut [u8]) {
        bytes[0] = (*self).into();
    }
}

impl<T: Plain, const N: usize> Plain for [T; N] {
    fn decode(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| T::decode(&bytes[index * size_of::<T>()..][..size_of::<T>()]))
    }

    fn encode(&self, bytes: &mut [u8]) {
        encode_all(self, bytes);
    }
}

pub(super) fn encode_all<T: Plain>(elements: &[T], bytes: &mut [u8]) {
    for (index, element) in elements.iter().enumerate() {
        element.encode(&mut bytes[index * size_of::<T>()..][..size_of::<T>()]);
    }
}

/// Declares a struct with C's layout, padding included, that is
/// [`Plain`](crate::ports::dispatch::Plain) as its fields are.
///
/// ```
/// warpcall_wire::c_struct! {
///     struct Particle { charged: bool, position: [f64; 3] }
/// }
/// assert_eq!(size_of::<Particle>(), 32);
/// ```
#[macro_export]
macro_rules! c_struct {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        #[repr(C)]
        $visibility struct $name { $($(#[$field_meta])* $field_visibility $field: $type),+ }

        impl $crate::ports::dispatch::Plain for $name {
            fn decode(bytes: &[u8]) -> Self {
                Self {$(
                    $field: $crate::ports::dispatch::Plain::decode(
                        &bytes[::core::mem::offset_of!(Self, $field)..][..size_of::<$type>()],
                    )
                ),+}
            }

            fn encode(&self, bytes: &mut [u8]) {$(
                $crate::ports::dispatch::Plain::encode(
                    &{ self.$field },
                    &mut bytes[::core::mem::offset_of!(Self, $field)..][..size_of::<$type>()],
                );
            )+}
        }
    };
}
