//! The ring's record and tickets, against GLSLScript's layout.

use std::sync::Arc;

use warpcall_wire::ring::{
    Compression, Record, RingLayout, RingMemory, ServerEnd, Status, header, heap_range,
};
use warpcall_world::{Order, Scope, SharedMemory};

#[test]
fn fields_lie_at_upstreams_offsets() {
    let words: Vec<u8> = (1..=16).flat_map(i32::to_le_bytes).collect();
    let record = Record::decode(words.as_slice().try_into().unwrap());
    let expected = Record {
        opcode: 1,
        status: Status(2),
        offset: 3 | 4 << 32,
        count: 5 | 6 << 32,
        name: [7, 8],
        data: [9, 10],
        compression: 11,
        progress: 12,
        data2: [13, 14],
        padding: [15, 16],
    };
    assert_eq!(record, expected);
    assert_eq!(record.encode().as_slice(), words);
}

#[test]
fn compression_words_have_upstreams_bits() {
    assert_eq!(Compression::lz4_block_stream(8192).0, 0x0300_2000);
    assert_eq!(Compression::ZSTD.at_speed(0).0, 0x0410_0000);
    assert_eq!(Compression::LZ4_FRAME.at_speed(9).0, 0x01A0_0000);
    assert_eq!((Compression(0x01A0_0000).speed(), Compression::LZ4_BLOCK.speed()), (Some(9), None));
}

#[test]
fn ranges_must_lie_inside_their_heap() {
    assert_eq!(heap_range(90, 10, 100), Some(90..100));
    for (start, length) in [(90, 11), (-1, 1), (1, -1), (101, 0), (i64::MAX, i64::MAX)] {
        assert_eq!(heap_range(start, length, 100), None);
    }
    assert_eq!(heap_range(i32::MAX.into(), 1, usize::MAX), None);
}

#[test]
fn slot_counts_are_powers_of_two() {
    for slots in [0, 3, 65_535, 1 << 21] {
        assert!(RingLayout::new(slots).is_err());
    }
}

/// Publishes every slot of a dirty ring, moves the counter by `advance`, and lists what is taken.
fn taken_after(first_ticket: u32, advance: u32) -> Vec<u32> {
    let layout = RingLayout::new(4).unwrap().starting_at(first_ticket);
    let heap = Arc::new(SharedMemory::zeroed(0));
    let ring = Arc::new(SharedMemory::zeroed(layout.ring_bytes()));
    let memory = RingMemory { ring, up: heap.clone(), down: heap };
    memory.ring.write(0, &vec![1; layout.ring_bytes()]);
    let mut server = ServerEnd::new(layout, memory.clone()).unwrap();
    let store = |at, value| memory.ring.store(at, value, Order::Release, Scope::System);
    for slot in 0..4 {
        store(RingLayout::slot_offset(slot) + Record::STATUS, Status::START.0);
    }
    store(header::TICKETS, first_ticket.wrapping_add(advance));
    let mut taken = Vec::new();
    server.poll(&mut taken, |_| ());
    assert!(taken.is_empty(), "a record whose last word has not come yet is not whole");
    (0..4).for_each(|slot| store(RingLayout::slot_offset(slot) + Record::GUARD, 0));
    server.poll(&mut taken, |_| ());
    server.poll(&mut taken, |_| ());
    taken.iter().map(|served| served.slot()).collect()
}

#[test]
fn the_server_follows_tickets_through_every_wrap() {
    assert_eq!(taken_after(3, 2), [3, 0]);
    assert_eq!(taken_after(i32::MAX as u32, 2), [3, 0]);
    assert_eq!(taken_after(u32::MAX, 3), [3, 0, 1]);
    assert_eq!(taken_after(0, 4), [0, 1, 2, 3], "a whole lap between two polls is not none");
    assert_eq!(taken_after(8, u32::MAX), [0, 1, 2, 3], "nor is a counter that ran backwards");
}
