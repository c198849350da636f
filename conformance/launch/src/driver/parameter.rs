//! The values that a kernel can be given, and that host code keeps in shared memory.

use crate::argument::lay_out;

pub(super) fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// A grid or a block: `64`, `[16, 16]` or `[8, 8, 4]`.
pub trait Dimensions {
    /// All three.
    fn dimensions(self) -> [u32; 3];
}

impl Dimensions for u32 {
    fn dimensions(self) -> [u32; 3] {
        [self, 1, 1]
    }
}

impl Dimensions for [u32; 2] {
    fn dimensions(self) -> [u32; 3] {
        [self[0], self[1], 1]
    }
}

impl Dimensions for [u32; 3] {
    fn dimensions(self) -> [u32; 3] {
        self
    }
}

/// An argument of a kernel: a number, a [`Buffer`](super::Buffer)'s address, or a [`Struct`].
pub trait Parameter {
    /// What the kernel gets.
    fn bytes(&self) -> Vec<u8>;

    /// Its alignment in a struct: by default its size.
    fn alignment(&self) -> usize {
        self.bytes().len()
    }
}

/// A number of up to 64 bits.
pub trait Scalar: Parameter + Copy {
    /// The one that has these low bits.
    fn from_bits(bits: u64) -> Self;

    /// Its bits, with zeros above them.
    fn to_bits(self) -> u64 {
        bits_of(&self.bytes())
    }
}

/// A number that [`Atomic`](super::Atomic) can do arithmetic on.
pub trait Integer: Scalar + Ord {}

macro_rules! scalars {
    ($($scalar:ty),*) => {$(
        impl Parameter for $scalar {
            fn bytes(&self) -> Vec<u8> {
                self.to_le_bytes().into()
            }
        }

        impl Scalar for $scalar {
            fn from_bits(bits: u64) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bits.to_le_bytes()[index]))
            }
        }
    )*};
}

scalars!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

impl<T: Scalar + Ord> Integer for T {}

/// Fields, laid out as C would.
#[derive(Clone, Debug)]
pub struct Struct {
    bytes: Vec<u8>,
    alignment: usize,
}

impl Struct {
    /// A struct of these fields.
    pub fn of(fields: &[&dyn Parameter]) -> Self {
        let shapes = fields.iter().map(|field| (field.bytes().len(), field.alignment().max(1)));
        let (offsets, (size, alignment)) = lay_out(shapes);
        let mut bytes = vec![0; size];
        for (offset, field) in offsets.into_iter().zip(fields.iter().map(|field| field.bytes())) {
            bytes[offset..][..field.len()].copy_from_slice(&field);
        }
        Self { bytes, alignment }
    }

    /// The same with `alignas`, which may pad it.
    #[must_use]
    pub fn aligned(mut self, alignment: u16) -> Self {
        self.alignment = self.alignment.max(alignment.into());
        self.bytes.resize(self.bytes.len().next_multiple_of(self.alignment), 0);
        self
    }
}

impl Parameter for Struct {
    fn bytes(&self) -> Vec<u8> {
        self.bytes.clone()
    }

    fn alignment(&self) -> usize {
        self.alignment
    }
}
