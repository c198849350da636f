//! Byte streams: how a lane's bytes are cut into packets.
//!
//! Packet 0 holds the length and 56 bytes, and each later one 64 bytes. Every lane of a group goes
//! through as many packets as its longest stream needs.

use std::ops::Range;

use super::Packet;

const LENGTH_BYTES: usize = 8;

/// How many packets a stream of `length` bytes takes.
pub fn packets(length: u64) -> u64 {
    1 + length.saturating_sub((Packet::BYTES - LENGTH_BYTES) as u64).div_ceil(Packet::BYTES as u64)
}

/// Which bytes of a stream of `length` bytes packet `index` carries, and where in it they start.
fn span(index: u64, length: u64) -> (Range<u64>, usize) {
    let end_of = |index: u64| {
        let in_first = (Packet::BYTES - LENGTH_BYTES) as u64;
        index.saturating_mul(Packet::BYTES as u64).saturating_add(in_first).min(length)
    };
    match index {
        0 => (0..end_of(0), LENGTH_BYTES),
        _ => (end_of(index - 1)..end_of(index), 0),
    }
}

/// Packet `index` of `bytes`, or `None` if the stream has ended before it.
pub fn packet(bytes: &[u8], index: u64) -> Option<Packet> {
    let length = bytes.len() as u64;
    (index < packets(length)).then(|| {
        let (range, at) = span(index, length);
        let part = &bytes[range.start as usize..range.end as usize];
        let mut packet = if index == 0 { Packet::of(length) } else { Packet::ZERO };
        packet.0[at..][..part.len()].copy_from_slice(part);
        packet
    })
}

/// The bytes that `packet`, number `index`, adds to a stream of `length` bytes.
pub fn payload(packet: &Packet, index: u64, length: u64) -> &[u8] {
    let (range, at) = span(index, length);
    &packet.0[at..][..(range.end - range.start) as usize]
}
