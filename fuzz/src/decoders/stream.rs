//! A port's byte stream is its length and its bytes, cut into packets.

use warpcall_wire::ports::{Packet, stream};

pub fn check(input: &[u8]) {
    let (claimed_length, index, bytes): (u64, u64, &[u8]) = crate::structured(input);
    cuts_and_joins(bytes);
    stays_in_its_packet(claimed_length, index);
}

fn cuts_and_joins(bytes: &[u8]) {
    let length = bytes.len() as u64;
    let mut expected = [&length.to_le_bytes(), bytes].concat();
    expected.resize(expected.len().next_multiple_of(Packet::BYTES), 0);
    let packets: Vec<Packet> = (0..).map_while(|index| stream::packet(bytes, index)).collect();
    assert_eq!(packets.iter().flat_map(|packet| packet.0).collect::<Vec<_>>(), expected);

    // A lane also goes through the packets of a longer stream, and they add nothing to its own.
    let stale = [Packet([0xA5; Packet::BYTES]); 2];
    let parts = (0..).zip(packets.iter().chain(&stale));
    let joined = parts.flat_map(|(index, packet)| stream::payload(packet, index, length));
    assert_eq!(joined.copied().collect::<Vec<_>>(), bytes);
}

/// A device can claim any length, and the arithmetic here is too wide to overflow.
fn stays_in_its_packet(length: u64, index: u64) {
    let (on_the_wire, packet_bytes) = (u128::from(length) + 8, Packet::BYTES as u128);
    let packets = stream::packets(length);
    assert_eq!(u128::from(packets), on_the_wire.div_ceil(packet_bytes));
    for index in [0, index % packets, packets - 1, packets] {
        let start = (u128::from(index) * packet_bytes).max(8);
        let end = (u128::from(index + 1) * packet_bytes).min(on_the_wire);
        let payload = stream::payload(&Packet::ZERO, index, length);
        assert_eq!(payload.len() as u128, end.saturating_sub(start), "{index} of {length}");
    }
}
