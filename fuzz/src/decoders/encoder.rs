//! The server's encoder keeps to its room and its order of pieces, and its replies decode.

use arbitrary::Arbitrary;
use warpcall_wire::ring::{
    Codec, Compression, PROGRESS_BYTES_MAX, Piece, ReplyEncoder, TABLE_BYTES, TABLE_ENTRIES,
};

use super::{Damage, Plain, Reply};

#[derive(Arbitrary)]
struct Read {
    codec: u8,
    speed: Option<u8>,
    block_bytes: u32,
    /// How much longer the file was when the read began.
    shrinkage: u8,
    spare_room: u16,
    damage: Damage,
    plain: Plain,
}

pub fn check(input: &[u8]) {
    let read: Read = crate::structured(input);
    let word = Compression(u32::from(read.codec % 6) << 24 | read.block_bytes & 0xF_FFFF);
    let compression = read.speed.map_or(word, |speed| word.at_speed(speed.into()));
    let plain = read.plain.bytes();
    let announced = plain.len() + usize::from(read.shrinkage);
    let room = announced + usize::from(read.spare_room);

    let can_be_encoded = compression.codec().is_ok_and(|codec| {
        let table_covers = compression.block_bytes() * TABLE_ENTRIES;
        codec != Codec::Lz4BlockStream || table_covers >= announced.max(1)
    });
    let encoder = ReplyEncoder::new(compression, announced, room);
    assert_eq!(encoder.is_ok(), can_be_encoded, "{compression:x?} for {announced} bytes");
    let Ok(mut encoder) = encoder else { return };

    let mut reply = Reply { compression, bytes: Vec::new(), count: plain.len() };
    let mut rest = &plain[..];
    while let Some(wanted) = encoder.wanted() {
        let (step, after) = rest.split_at(wanted.min(rest.len()));
        for piece in encoder.push(step).expect("encoding cannot fail") {
            let end = reply.bytes.len() + piece.length();
            publish(&mut reply, piece);
            assert!(reply.bytes.len() == end && end <= room, "{end} bytes in a room of {room}");
        }
        rest = after;
    }
    reply.assert_holds(&plain);
    _ = read.damage.done_to(reply).judge();
}

fn publish(reply: &mut Reply, piece: Piece) {
    match piece {
        Piece::ChooseRaw => {
            assert!(reply.bytes.is_empty(), "the reply turned raw after it had begun");
            reply.compression = Compression::RAW;
        }
        Piece::EmptyTable => reply.bytes.extend([0; TABLE_BYTES]),
        Piece::Bytes(bytes) => {
            assert!(bytes.len() <= PROGRESS_BYTES_MAX, "a step of {} bytes", bytes.len());
            reply.bytes.extend(bytes);
        }
        Piece::Block { index, bytes } => {
            let (entries, _) = reply.bytes[..TABLE_BYTES].as_chunks_mut();
            entries[index] = (bytes.len() as u32).to_le_bytes();
            reply.bytes.extend(bytes);
        }
    }
}
