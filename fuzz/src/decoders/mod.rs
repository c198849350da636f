//! Replies decode to what was encoded, and a damaged one is refused or read as other libraries
//! read it.

mod damage;
mod encoder;
#[path = "../../../conformance/suite/src/check/framing.rs"]
mod framing;
mod judge;
mod plain;
mod stream;

use std::io::Write;

use arbitrary::Arbitrary;
use lz4::liblz4::BlockChecksum;
use lz4::{BlockMode, BlockSize, ContentChecksum};
use warpcall_wire::ring::Compression;

use damage::Damage;
use judge::Reply;
use plain::Plain;

/// What [`framing`] takes from the rest of the suite.
pub(crate) mod script {
    pub fn get_u32(memory: &[u8], at: usize) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|index| memory[at + index]))
    }
}

/// The target's body.
pub fn check(input: &[u8]) {
    crate::check_one_of(
        &[any_bytes, encoder::check, foreign_lz4_frame, stream::check, foreign_zstd_frame],
        input,
    );
}

fn any_bytes(input: &[u8]) {
    let (word, count, bytes): (u32, u16, &[u8]) = crate::structured(input);
    let reply =
        Reply { compression: Compression(word), bytes: bytes.to_vec(), count: count.into() };
    _ = reply.judge();
}

/// The options of an LZ4 frame, most of which the server's own encoder never uses.
#[derive(Arbitrary)]
struct Frame {
    has_large_blocks: bool,
    is_linked: bool,
    has_block_checksums: bool,
    has_content_checksum: bool,
    has_content_size: bool,
    flush_bytes: u16,
}

fn foreign_lz4_frame(input: &[u8]) {
    let (frame, damage, plain): (Frame, Damage, Plain) = crate::structured(input);
    let plain = plain.bytes();
    let mut encoder = lz4::EncoderBuilder::new()
        .block_size(if frame.has_large_blocks { BlockSize::Max256KB } else { BlockSize::Max64KB })
        .block_mode(if frame.is_linked { BlockMode::Linked } else { BlockMode::Independent })
        .block_checksum(match frame.has_block_checksums {
            true => BlockChecksum::BlockChecksumEnabled,
            false => BlockChecksum::NoBlockChecksum,
        })
        .checksum(match frame.has_content_checksum {
            true => ContentChecksum::ChecksumEnabled,
            false => ContentChecksum::NoChecksum,
        })
        .content_size(if frame.has_content_size { plain.len() as u64 } else { 0 })
        .build(Vec::new())
        .expect("the options are valid");
    for piece in plain.chunks(usize::from(frame.flush_bytes) + plain.len() / 16 + 1) {
        encoder.write_all(piece).and_then(|()| encoder.flush()).expect("a vector takes it");
    }
    let (bytes, ended) = encoder.finish();
    ended.expect("the content size is right");

    let reply = Reply { compression: Compression::LZ4_FRAME, bytes, count: plain.len() };
    reply.assert_holds(&plain);
    _ = damage.done_to(reply).judge();
}

/// One that states its size, and may have a checksum.
fn foreign_zstd_frame(input: &[u8]) {
    let (has_checksum, damage, plain): (bool, Damage, Plain) = crate::structured(input);
    let plain = plain.bytes();
    let encoded = zstd::bulk::Compressor::new(3).and_then(|mut encoder| {
        encoder.include_checksum(has_checksum)?;
        encoder.compress(&plain)
    });
    let bytes = encoded.expect("the options are valid");
    let reply = Reply { compression: Compression::ZSTD, bytes, count: plain.len() };
    reply.assert_holds(&plain);
    _ = damage.done_to(reply).judge();
}
