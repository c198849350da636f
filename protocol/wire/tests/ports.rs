//! The ports' layouts, numbers, streams and grammar, against figures from LLVM's own headers.

use proptest::prelude::*;
use warpcall_wire::ports::Message::{Packet as Fields, Stream};
use warpcall_wire::ports::Release::{Llvm19, Llvm20, Llvm21, Llvm22, Llvm23};
use warpcall_wire::ports::Step::{Choice, Client, Repeat, Server};
use warpcall_wire::ports::{
    Exchange, Field, Header, Number, Packet, Place, PortLayout, PortOpcode, Role, Side, Step,
    opcodes, stream,
};
use warpcall_world::LaneMask;

#[test]
fn regions_have_llvms_sizes() {
    let sizes = [(1, 1, 88), (3, 32, 6216), (4096, 32, 8_486_912), (4096, 64, 16_875_520)];
    for (ports, lanes, bytes) in sizes {
        for release in [Llvm19, Llvm20, Llvm21, Llvm22] {
            assert_eq!(PortLayout::new(release, ports, lanes).unwrap().region_bytes(), bytes);
        }
        assert_eq!(PortLayout::new(Llvm23, ports, lanes).unwrap().region_bytes(), bytes + 64);
    }
}

#[test]
fn parts_lie_in_llvms_order() {
    let layout = PortLayout::new(Llvm23, 3, 32).unwrap();
    let places = [
        (63, Place::Doorbell),
        (64, Place::Outbox { side: Side::Server, port: 0 }),
        (64 + 12 + 8, Place::Outbox { side: Side::Client, port: 2 }),
        (64 + 24 + 16, Place::Header { port: 1 }),
        (64 + 72 + 64 * 33, Place::Slot { port: 1, lane: 1 }),
        (6280, Place::Outside),
    ];
    for (offset, place) in places {
        assert_eq!(layout.place(offset), place);
    }
}

#[test]
fn client_objects_have_llvms_sizes_and_pointers() {
    let words = |release| {
        let object = PortLayout::new(release, 3, 32).unwrap().llvm_client_object(1000);
        let words = object.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        (object.len(), words.take(7).collect::<Vec<_>>())
    };
    assert_eq!(words(Llvm19), (552, vec![3, 1000, 1012, 1024, 1072, 0, 0]));
    assert_eq!(words(Llvm22), words(Llvm19));
    assert_eq!(words(Llvm23), (2096, vec![3, 1000, 1064, 1076, 1088, 1136, 0]));
}

#[test]
fn impossible_layouts_are_refused() {
    let error =
        |release, ports, lanes| PortLayout::new(release, ports, lanes).unwrap_err().to_string();
    assert_eq!(error(Llvm22, 4097, 32), "LLVM 22 has from 1 to 4096 ports, not 4097");
    assert_eq!(error(Llvm23, 0, 32), "LLVM 23 has from 1 to 16384 ports, not 0");
    assert_eq!(error(Llvm23, 1, 16), "a port has 1, 32 or 64 lanes, not 16");
}

#[test]
fn numbers_follow_the_release() {
    let numbers = |opcode: &PortOpcode| {
        [Llvm19, Llvm20, Llvm21, Llvm22, Llvm23].map(|release| opcode.number.in_release(release))
    };
    let (old, new) = (Some(0x8001), Some(0x6300_8000));
    assert_eq!(numbers(&opcodes::TEST_INCREMENT), [old, old, old, new, new]);
    assert_eq!(numbers(&opcodes::TEST_NOOP)[2..], [Some(0x8000), None, None]);
    assert_eq!(numbers(&opcodes::OPEN_FILE)[..2], [Some(8), Some(0x6300_0008)]);
    assert_eq!(Number::Fixed(0x1_0000).in_release(Llvm19), None);
    assert_eq!(Number::Fixed(u32::MAX).in_release(Llvm20), Some(u32::MAX));
}

#[test]
fn release_19_has_a_16_bit_opcode_and_stale_padding() {
    let header = Header { lanes: LaneMask(5), opcode: 0x8001 };
    let mut bytes = [0xEE; 16];
    bytes[..10].copy_from_slice(&header.encode(Llvm19));
    assert_eq!(Header::decode(bytes, Llvm19), header);
    assert_eq!(Header::decode(bytes, Llvm20).opcode, 0xEEEE_8001);
}

#[test]
fn streams_take_llvms_number_of_packets() {
    assert_eq!([0, 56, 57, 120, 121, 184, 185].map(stream::packets), [1, 1, 2, 2, 3, 3, 4]);
    assert_eq!(stream::packets(u64::MAX), (1 << 58) + 1);
    let bytes: Vec<u8> = (0..57).collect();
    let first = stream::packet(&bytes, 0).unwrap();
    assert_eq!((first.word(0), &first.0[8..]), (57, &bytes[..56]));
    assert_eq!(stream::packet(&bytes, 1), Some(Packet::of(56)));
    assert_eq!(stream::packet(&bytes, 2), None);
}

#[test]
fn the_longest_stream_keeps_its_last_bytes() {
    let carried = |index| stream::payload(&Packet::ZERO, index, u64::MAX).len();
    assert_eq!([(1 << 58) - 1, 1 << 58, u64::MAX].map(carried), [64, 7, 0]);
}

proptest! {
    #[test]
    fn streams_reassemble(bytes in prop::collection::vec(any::<u8>(), 0..400)) {
        let mut whole = Vec::<u8>::new();
        for index in 0..10 {
            let packet = stream::packet(&bytes, index).unwrap_or(Packet([0xEE; 64]));
            whole.extend(stream::payload(&packet, index, bytes.len() as u64));
        }
        prop_assert_eq!(whole, bytes);
    }
}

/// Who sends each message, when packets carry `words` in turn.
fn senders(opcode: &PortOpcode, words: &[u64]) -> String {
    opcode.validate().unwrap();
    let (mut exchange, mut words) = (Exchange::new(opcode), words.iter());
    let mut order = String::new();
    while let Some((side, _)) = exchange.next_message() {
        order.push(if side == Side::Client { 'C' } else { 'S' });
        exchange.advance(&[Packet::ZERO, Packet::of(*words.next().unwrap_or(&0))]);
    }
    order
}

const MORE: Step = Server(Fields(&[Field::new("more", 0, Role::Int)]));
const TEXT: Step = Client(Stream("text", Role::Bytes));

#[test]
fn a_choice_follows_any_lanes_field() {
    assert_eq!(senders(&opcodes::TEST_INTERFACE, &[1]), "CCSCSCCSSC");
    assert_eq!(senders(&opcodes::TEST_INTERFACE, &[0]), "CCSCSCCSSS");
}

#[test]
fn a_repeat_runs_until_its_field_is_clear() {
    const STEPS: &[Step] =
        &[TEXT, Repeat { first: &[MORE], while_set: "more", then: &[TEXT] }, MORE];
    let opcode = PortOpcode::new("PULL", Number::Fixed(1), STEPS);
    assert_eq!(senders(&opcode, &[0, 0]), "CSS");
    assert_eq!(senders(&opcode, &[0, 1, 0, 9, 0, 0]), "CSCSCSS");
    assert_eq!(senders(&opcode, &[0, 1 << 32]), "CSS", "an int's upper half is stale");
}

#[test]
fn wrong_declarations_name_their_fault() {
    const X: Field = Field::new("x", 0, Role::Text);
    const WRONG: [(&[Step], &str); 7] = [
        (&[], "starts with a message from the client"),
        (&[MORE], "starts with a message from the client"),
        (&[Client(Fields(&[Field::new("x", 8, Role::Value)]))], "`x` lies past"),
        (&[Client(Fields(&[X, Field::new("y", 3, Role::Value)]))], "`y` overlaps"),
        (&[Client(Stream("x", Role::Handle))], "`x` cannot be a Handle"),
        (&[TEXT, Choice { on: "more", set: &[MORE], clear: &[] }], "condition `more`"),
        (&[TEXT, MORE, Repeat { first: &[], while_set: "more", then: &[] }], "condition `more`"),
    ];
    for (steps, fault) in WRONG {
        let error = PortOpcode::new("BAD", Number::Fixed(1), steps).validate().unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}
