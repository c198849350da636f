//! A device cannot make the server hold much, or make what it holds a burden to others.

use std::fs;

use warpcall_server::{Call, Event, ManualServer, Quarantine};
use warpcall_wire::ports::{Packet, opcodes};
use warpcall_wire::ring::Status;
use warpcall_wire::ring::opcodes::{NOP, OPEN, PINGPONG, READ, WRITE};

use crate::fixture::{Fixture, header, limits, port_layout, post, run_dry, server_outbox, settle};

/// Flips `port` with `packet` in lane 0, and returns word 0 of the slot once the server has acted.
fn exchange(
    fixture: &Fixture,
    server: &mut ManualServer,
    port: u32,
    opcode: &warpcall_wire::ports::PortOpcode,
    mut packet: Packet,
) -> u64 {
    fixture.ports.write(port_layout().slot(port, 0), &packet.0);
    post(fixture, port, header(opcode, 1), server_outbox(fixture, port) ^ 1);
    run_dry(server);
    fixture.ports.read(port_layout().slot(port, 0), &mut packet.0);
    packet.word(0)
}

#[test]
fn large_port_calls_wait_for_room_and_small_ones_need_none() {
    const FREE: u64 = 64 << 10;
    let (fixture, builder) = Fixture::new();
    let mut server =
        builder.limits(limits(|limits| limits.port_buffer_bytes_max = 100_000)).manual().unwrap();
    fs::File::create(fixture.folder.path().join("sparse")).unwrap().set_len(1 << 30).unwrap();
    fixture.submit(&OPEN, "sparse", 0, b"");
    settle(&mut server);

    let read = |size| Packet::of(size).with_word(1, 4);
    for (port, size) in [(0, FREE + 100_000), (1, FREE + 1), (2, FREE)] {
        exchange(&fixture, &mut server, port, &opcodes::READ_FROM_STREAM, read(size));
    }
    exchange(&fixture, &mut server, 3, &opcodes::TEST_STREAM, Packet::of(FREE + 100_001));
    assert_eq!([0, 1, 2].map(|port| server_outbox(&fixture, port)), [1, 0, 1]);
    let reason = Quarantine::BuffersFull { limit: 100_000 };
    assert_eq!(*fixture.events.lock().unwrap(), [Event::Quarantined { port: 3, reason }]);

    post(&fixture, 0, header(&opcodes::NOOP, 1), 7);
    run_dry(&mut server);
    assert_eq!(server_outbox(&fixture, 1), 1, "a call that ends gives its bytes back");
}

#[test]
fn blocked_output_takes_nothing_from_other_requests() {
    let (fixture, builder) = Fixture::new();
    let mut server =
        builder.limits(limits(|limits| limits.ring_buffer_bytes_max = 10_000)).manual().unwrap();

    let writes = [1, 1, 2].map(|output| fixture.submit_large(&WRITE, [output, 0], 0, 9000));
    let copy = fixture.submit_large(&PINGPONG, [0, 0], 0, 20_000);
    settle(&mut server);
    assert_eq!(fixture.answer(copy), (Status::COMPLETE, 20_000));
    assert_eq!(writes.map(|slot| fixture.answer(slot).0), [Status::IN_PROGRESS; 3]);
}

#[test]
fn a_long_copy_lets_other_requests_in() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    let (copy, nop) =
        (fixture.submit_large(&PINGPONG, [0, 0], 0, 200_000), fixture.submit(&NOP, "0", 0, b""));
    server.poll();
    assert_eq!(
        [copy, nop].map(|slot| fixture.answer(slot).0),
        [Status::IN_PROGRESS, Status::COMPLETE]
    );
    server.shutdown();
    assert_eq!(fixture.answer(copy), (Status::COMPLETE, 200_000));
}

#[test]
fn reads_of_standard_input_do_not_interleave() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    let input = [vec![b'a'; 100_000], vec![b'b'; 100_000]].concat();
    fixture.mood.type_in(&input);
    _ = [0, 100_000].map(|start| fixture.submit_large(&READ, [0, 0], start, 100_000));
    settle(&mut server);
    let mut results = vec![0; input.len()];
    fixture.ring.down.read(0, &mut results);
    assert!(results == input);
}

#[test]
fn handles_stop_at_their_limit() {
    let (fixture, builder) = Fixture::new();
    let server = builder.limits(limits(|limits| limits.handles_max = 10)).manual().unwrap();
    let opens = [(); 11].map(|()| fixture.submit(&OPEN, "file", 2, b""));
    server.shutdown();
    assert_eq!(
        opens.iter().filter(|&&slot| fixture.answer(slot).0 == Status::COMPLETE).count(),
        10
    );
}

#[test]
fn events_wait_for_a_blocked_standard_error_without_holding_anything_up() {
    let (fixture, builder) = Fixture::without_event_handler();
    let mut server = builder.manual().unwrap();

    let path = format!("../{}", "x".repeat(400));
    let refused = [(); 400].map(|()| fixture.submit(&READ, &path, 0, b""));
    settle(&mut server);
    assert!(refused.iter().all(|&slot| fixture.answer(slot).0 == Status::ERROR));

    fixture.mood.make_room(usize::MAX);
    settle(&mut server);
    let log = fixture.mood.printed();
    let printed = log.matches("warpcall: refused the path \"../xxx").count();
    assert!(
        log.ends_with(&format!("warpcall: {} more events came too fast to print\n", 400 - printed))
    );
}

#[test]
fn a_panic_in_the_event_handler_ends_no_driver() {
    let (fixture, builder) = Fixture::without_event_handler();
    let server = builder.on_event(|_| panic!("nobody listens")).start().unwrap();
    post(&fixture, 0, header(&opcodes::NOOP, 0), 1);
    post(&fixture, 1, header(&opcodes::NOOP, 1), 1);
    server.shutdown();
    assert_eq!(server_outbox(&fixture, 1), 1);
}

#[test]
fn shutdown_ends_although_a_client_keeps_calling() {
    let (fixture, builder) = Fixture::new();
    let fixture = std::sync::Arc::new(fixture);
    let client = fixture.clone();
    // The client reopens the port each time, while the handler lingers after its last send.
    let lingers = move |mut call: Call| {
        let client = client.clone();
        async move {
            call.recv().await?;
            call.send_all(Packet::ZERO).await?;
            post(&client, 0, header(&opcodes::TEST_INCREMENT, 1), server_outbox(&client, 0) ^ 1);
            call.context().blocking(|_| ()).await;
            call.context().yield_now().await;
            Ok(())
        }
    };
    let server = builder.port_opcode(&opcodes::TEST_INCREMENT, lingers).manual().unwrap();
    post(&fixture, 0, header(&opcodes::TEST_INCREMENT, 1), 1);
    server.shutdown();
    assert_eq!(server_outbox(&fixture, 0), 1, "only the call from before the shutdown is served");
}
