//! Records, headers, compression words and permissions.

use warpcall_wire::Permission;
use warpcall_wire::ports::{Header, Release};
use warpcall_wire::ring::{Codec, Compression, Record, heap_range, opcodes};

pub fn record(input: &[u8]) {
    let (bytes, heap_bytes): ([u8; Record::BYTES], usize) = crate::structured(input);
    let record = Record::decode(&bytes);
    assert_eq!(record.encode(), bytes);

    let start = i128::from(record.offset);
    let end = start + i128::from(record.count);
    let fits = 0 <= start && start <= end && end <= (heap_bytes as i128).min(i32::MAX.into());
    let expected = fits.then_some(start as usize..end as usize);
    assert_eq!(heap_range(record.offset, record.count, heap_bytes), expected);

    for opcode in opcodes::ALL {
        let rooms = opcode.rooms(&record, heap_bytes).into_iter();
        for (room, start) in rooms.zip([record.data[0], record.data2[0]]) {
            let Some(room) = room.filter(|room| *room != (0..0)) else { continue };
            let is_inside = room.start < room.end && room.end <= heap_bytes;
            assert!(
                is_inside && room.start as i64 == i64::from(start),
                "{}: {room:?}",
                opcode.name
            );
        }
    }
}

pub fn header(input: &[u8]) {
    let bytes: [u8; Header::BYTES] = crate::structured(input);
    for (release, used) in [(Release::Llvm19, 10), (Release::Llvm20, 12), (Release::Llvm23, 12)] {
        let header = Header::decode(bytes, release);
        assert_eq!(header.encode(release), bytes[..used]);
        let mut unpadded = bytes;
        unpadded[used..].fill(0);
        assert_eq!(Header::decode(unpadded, release), header, "padding counts in {release}");
    }
}

pub fn compression(input: &[u8]) {
    use Codec::{Lz4Block, Lz4BlockStream, Lz4Frame, Raw, Zstd};

    let (word, speed): (u32, u32) = crate::structured(input);
    let parts = |word: Compression| (word.codec().ok(), word.block_bytes());
    let (compression, codecs) =
        (Compression(word), [Raw, Lz4Frame, Lz4Block, Lz4BlockStream, Zstd]);
    let expected = (codecs.get(word as usize >> 24).copied(), word as usize % (1 << 20));
    assert_eq!(parts(compression), expected);
    assert_eq!(compression.speed().map_or(0, |speed| speed + 1), (word >> 20) % 16);
    assert_eq!(parts(compression.at_speed(speed)), expected);
    assert_eq!(compression.at_speed(speed).speed(), Some(speed.min(14)));
}

pub fn permission(input: &[u8]) {
    let typed = String::from_utf8_lossy(input);
    let spells = |permission: &&Permission| {
        typed.to_lowercase().replace('_', "-").trim() == permission.to_string()
    };
    let parsed = typed.parse::<Permission>();
    assert_eq!(parsed.as_ref().ok(), Permission::GRANTABLE.iter().find(spells));
    match parsed {
        Ok(permission) => assert_eq!(permission.to_string().parse(), Ok(permission)),
        Err(error) => super::assert_printable(&error.to_string()),
    }
}
