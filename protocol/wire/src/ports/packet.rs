//! One lane's slot.

use crate::bytes_at;

/// A private copy of one lane's slot: eight little-endian 64-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Packet(pub [u8; Packet::BYTES]);

impl Packet {
    /// A slot's length.
    pub const BYTES: usize = 64;
    /// How many words it has.
    pub const WORDS: usize = 8;
    /// All zeros.
    pub const ZERO: Self = Self([0; Self::BYTES]);

    /// A packet with `value` in word 0 and zeros behind it.
    #[inline]
    pub fn of(value: u64) -> Self {
        Self::ZERO.with_word(0, value)
    }

    /// Word `index`, which must be below 8.
    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(bytes_at(&self.0, 8 * index))
    }

    /// The same packet with word `index`, which must be below 8, replaced.
    #[inline]
    pub fn with_word(mut self, index: usize, value: u64) -> Self {
        self.0[8 * index..][..8].copy_from_slice(&value.to_le_bytes());
        self
    }
}
