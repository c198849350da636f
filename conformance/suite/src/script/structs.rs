//! The operands and logs in a warp's memory, laid out as the kernel's structs are.

use warpcall_wire::ring::{Compression, Record, Status};

pub(crate) fn get_u32(memory: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| memory[at + index]))
}

pub(crate) fn get_u64(memory: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|index| memory[at + index]))
}

pub(crate) fn put(memory: &mut [u8], at: usize, bytes: &[u8]) {
    memory[at..][..bytes.len()].copy_from_slice(bytes);
}

pub(crate) const HASH_START: u64 = 0xCBF2_9CE4_8422_2325;

/// FNV-1a, which a single GPU lane can compute as the bytes arrive.
pub(crate) fn hash_bytes(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

/// Bytes in the warp's memory.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub(crate) at: usize,
    pub(crate) length: usize,
    /// An offset in a heap, or the length that was received.
    pub(crate) other: u64,
}

impl Span {
    pub(crate) const BYTES: usize = 16;

    pub(crate) fn load(memory: &[u8], at: usize) -> Self {
        let length = get_u32(memory, at + 4) as usize;
        Self { at: get_u32(memory, at) as usize, length, other: get_u64(memory, at + 8) }
    }

    pub(crate) fn store(self, memory: &mut [u8], at: usize) {
        put(memory, at, [self.at as u32, self.length as u32].map(u32::to_le_bytes).as_flattened());
        put(memory, at + 8, &self.other.to_le_bytes());
    }

    pub(crate) fn bytes(self, memory: &[u8]) -> &[u8] {
        &memory[self.at..][..self.length]
    }
}

/// What a waiting client saw at one moment.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sample {
    pub(crate) status: Status,
    pub(crate) progress: u32,
    /// The rest is as of the last rise in progress.
    pub(crate) compression: Compression,
    /// The sum of a block stream's table, up to its first zero.
    pub(crate) table_sum: u32,
    /// The hash of the covered bytes, apart from that table.
    pub(crate) hash: u64,
}

impl Sample {
    pub(crate) const BYTES: usize = 24;

    fn load(memory: &[u8], at: usize) -> Self {
        let [status, progress, compression, table_sum] =
            [0, 4, 8, 12].map(|word| get_u32(memory, at + word));
        let (status, compression) = (Status(status), Compression(compression));
        Self { status, progress, compression, table_sum, hash: get_u64(memory, at + 16) }
    }

    fn store(self, memory: &mut [u8], at: usize) {
        let words = [self.status.0, self.progress, self.compression.0, self.table_sum];
        put(memory, at, words.map(u32::to_le_bytes).as_flattened());
        put(memory, at + 16, &self.hash.to_le_bytes());
    }
}

/// Where one ring request's state starts: the record, which its answer replaces, then these
/// fields, then the samples.
#[derive(Clone, Copy, Default)]
pub(crate) struct Frame(pub(crate) usize);

impl Frame {
    pub(crate) const TICKET: usize = 64;
    /// How much of the down heap the client may read.
    pub(crate) const ROOM: usize = 68;
    pub(crate) const RESULT_HASH: usize = 72;
    const SAMPLES: usize = 80;
    pub(crate) const SAMPLES_MAX: usize = 84;
    pub(crate) const BYTES: usize = 88;

    pub(crate) fn record(self, memory: &[u8]) -> Record {
        Record::decode(&std::array::from_fn(|index| memory[self.0 + index]))
    }

    fn sample_at(self, index: u32) -> usize {
        self.0 + Self::BYTES + Sample::BYTES * index as usize
    }

    /// A full log keeps the newest sample in its last place.
    pub(crate) fn log(self, memory: &mut [u8], sample: Sample) {
        let count = get_u32(memory, self.0 + Self::SAMPLES) + 1;
        let count = count.min(get_u32(memory, self.0 + Self::SAMPLES_MAX));
        put(memory, self.0 + Self::SAMPLES, &count.to_le_bytes());
        sample.store(memory, self.sample_at(count - 1));
    }

    /// `samples_max` comes from the plan, since the device could have overwritten the frame's.
    pub(crate) fn samples(self, memory: &[u8], samples_max: u32) -> Vec<Sample> {
        let count = get_u32(memory, self.0 + Self::SAMPLES).min(samples_max);
        (0..count).map(|index| Sample::load(memory, self.sample_at(index))).collect()
    }
}
