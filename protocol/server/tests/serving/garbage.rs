//! Nothing that a device writes can make the server panic, or stop it serving the rest.

use proptest::prelude::*;
use warpcall_server::{Event, Quarantine};
use warpcall_wire::Permission;
use warpcall_wire::ports::{Header, Packet, opcodes};
use warpcall_wire::ring::{self, Record};
use warpcall_world::{LaneMask, Order, Scope};

use crate::fixture::{Fixture, SLOTS, header, port_layout, post, run_dry, server_outbox, settle};

#[test]
fn a_bad_mask_or_mailbox_quarantines_its_port_alone() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    for (port, (lanes, mailbox)) in (0..).zip([(0, 1), (1 << 32, 1), (1, 7), (1, 1)]) {
        post(&fixture, port, header(&opcodes::NOOP, lanes), mailbox);
    }
    settle(&mut server);
    let reasons = [
        Quarantine::BadLanes(LaneMask(0)),
        Quarantine::BadLanes(LaneMask(1 << 32)),
        Quarantine::IllegalFlip(7),
    ];
    let expected: Vec<_> =
        (0..).zip(reasons).map(|(port, reason)| Event::Quarantined { port, reason }).collect();
    assert_eq!(*fixture.events.lock().unwrap(), expected);

    post(&fixture, 2, header(&opcodes::NOOP, 1), 1);
    settle(&mut server);
    assert_eq!([0, 1, 2, 3].map(|port| server_outbox(&fixture, port)), [0, 0, 0, 1]);
}

#[test]
fn taking_a_port_back_out_of_turn_quarantines_it() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    // This reads standard input, which never comes, so the server keeps the port.
    fixture
        .ports
        .write(port_layout().slot(0, 0), &Packet::of(1).with_word(1, opcodes::tag::STDIN).0);
    for mailbox in [1, 0] {
        post(&fixture, 0, header(&opcodes::READ_FROM_STREAM, 1), mailbox);
        settle(&mut server);
    }
    server.shutdown();
    assert_eq!(
        *fixture.events.lock().unwrap(),
        [Event::Quarantined { port: 0, reason: Quarantine::IllegalFlip(0) }]
    );
}

/// Small values reach further into the server than uniform ones do.
fn word() -> impl Strategy<Value = i64> + Clone {
    let edges = vec![i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into(), 1 << 32, 262_144];
    prop_oneof![4 => -3..12_i64, 2 => 0..600_i64, 1 => prop::sample::select(edges)]
}

/// Every opcode, and READ more often. Those that leave the folder are refused.
fn ring_numbers() -> Vec<u32> {
    ring::opcodes::ALL.iter().map(|opcode| opcode.number).chain([1; 8]).collect()
}

fn no_handler_panicked(fixture: &Fixture) -> bool {
    !fixture.events.lock().unwrap().iter().any(|event| event.to_string().contains("the handler of"))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn every_ring_record_gets_a_final_status(
        records in prop::collection::vec((prop::sample::select(ring_numbers()), [word(), word(), word(), word(), word(), word()], 0..6_u32), 1..60),
        tickets: u32,
    ) {
        let (fixture, builder) = Fixture::new();
        let mut server = builder.allow(Permission::HostMemory).manual().unwrap();
        fixture.ring.up.write(0, &[b'a'; 600]);
        for (slot, (opcode, [offset, count, x, y, data, block], codec)) in (0..).zip(&records) {
            // The standard streams are left out, since this host's never finish.
            let name = if *y as i32 == 0 { [*x as i32 & !3 | 4, 0] } else { [*x as i32, *y as i32] };
            let compression = codec << 24 | *block as u32 & 0xFF_FFFF;
            // A huge file would be sparse, but its copy would not.
            let size_max = if [2, 5, 29].contains(opcode) { 600 } else { i64::MAX };
            let [offset, count] = [offset, count].map(|value| (*value).clamp(-size_max, size_max));
            let (opcode, data, data2) = (*opcode, [*data as i32, -1], [*block as i32, *x as i32]);
            fixture.publish(slot, Record { opcode, offset, count, name, data, data2, compression, ..Record::default() });
        }
        fixture.ring.ring.store(ring::header::TICKETS, tickets.max(SLOTS), Order::Relaxed, Scope::System);
        server.poll();
        server.shutdown();
        for slot in 0..records.len() as u32 {
            let answer = fixture.record(slot);
            prop_assert!(answer.status.is_final() && answer.data[1] != Record::NO_RESULT);
        }
        prop_assert!(no_handler_panicked(&fixture));
    }

    #[test]
    fn any_packets_leave_the_other_ports_working(
        turns in prop::collection::vec((prop::sample::select((0..30).chain(0x8000..0x8003).collect::<Vec<u32>>()), 1..8_u64, [word(), word()]), 1..40),
    ) {
        let (fixture, builder) = Fixture::new();
        let mut server = builder.manual().unwrap();
        fixture.mood.make_room(usize::MAX);
        for (opcode, lanes, words) in turns {
            // Multiples of 4 have no tag, so they too leave the standard streams out.
            let packet = Packet::of(words[0] as u64 & !3).with_word(1, words[1] as u64 & !3);
            fixture.ports.write(port_layout().slot(0, 0), &packet.0.repeat(3));
            post(&fixture, 0, Header { lanes: LaneMask(lanes), opcode: 0x6300_0000 + opcode }, server_outbox(&fixture, 0) ^ 1);
            run_dry(&mut server);
        }
        post(&fixture, 1, header(&opcodes::NOOP, 1), 1);
        server.shutdown();
        prop_assert_eq!(server_outbox(&fixture, 1), 1);
        prop_assert!(no_handler_panicked(&fixture));
    }
}
