//! What a user sees of a live server.

use std::time::Duration;

use warpcall_server::{Event, Place};
use warpcall_wire::ports::opcodes::{NOOP, TEST_INTERFACE};
use warpcall_wire::ring::opcodes::{LISTEN, NOP, READ, RUN_CMD, TIMEOUT};

use crate::fixture::{Fixture, header, post, run_dry, server_outbox, until};

#[test]
fn the_status_lists_each_open_port_and_slot() {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.port_drivers(2).manual().unwrap();
    assert_eq!(server.status().to_string(), "no port or slot is in use");
    let [released, _] = [(); 2].map(|()| fixture.submit(&NOP, "0", 0, b""));
    fixture.take_slot();
    _ = [(); 2].map(|()| fixture.submit(&READ, "0", 0, &[0; 4]));
    post(&fixture, 1, header(&NOOP, 0), 1);
    post(&fixture, 3, header(&TEST_INTERFACE, 1), 1);
    run_dry(&mut server);
    fixture.release(released);
    std::thread::sleep(Duration::from_millis(5));

    let mut survey = server.status();
    for occupant in &mut survey.occupants {
        assert!(occupant.age >= Duration::from_millis(5), "{occupant:?}");
        occupant.age = Duration::from_millis(1500);
    }
    let expected = "\
place        owner  opcode                age  step
slot 1       client NOP               1.500 s  answered, and not yet released
slot 2       client -                 1.500 s  claimed, and not yet published
slot 3       server READ              1.500 s  in progress; waits for input or a connection
slot 4       server READ              1.500 s  in progress; waits for its turn
port 1       server -                 1.500 s  quarantined: the header names no lanes, which this layout cannot serve
port 3       client TEST_INTERFACE    1.500 s  message 2: a packet from the client";
    assert_eq!(survey.to_string(), expected);
}

#[test]
fn a_stall_is_reported_once_with_all_that_is_open_and_a_timer_is_none() {
    let (fixture, builder) = Fixture::new();
    let period = Duration::from_millis(20);
    let server = builder.report_stalls_after(period).start().unwrap();
    let outlast = |place| {
        until(|| {
            server.status().occupants.iter().any(|it| it.place == place && it.age > 5 * period)
        });
        // A report takes a round of the drivers.
        server.status();
        server.status();
    };
    fixture.submit(&TIMEOUT, "0", i64::MAX, b"");
    outlast(Place::Slot(0));
    assert_eq!(*fixture.events.lock().unwrap(), []);

    post(&fixture, 2, header(&TEST_INTERFACE, 1), 1);
    until(|| server_outbox(&fixture, 2) == 1);
    outlast(Place::Port(2));
    let events = fixture.events.lock().unwrap().clone();
    let [Event::Stalled { after, survey }] = &events[..] else { panic!("{events:?}") };
    let places: Vec<_> = survey.occupants.iter().map(|occupant| occupant.place).collect();
    assert_eq!((*after, places), (period, vec![Place::Slot(0), Place::Port(2)]));
}

#[test]
fn each_refusal_is_one_line_that_names_its_flag() {
    let (fixture, builder) = Fixture::without_event_handler();
    let server = builder.manual().unwrap();
    fixture.mood.make_room(1000);
    for (opcode, target) in [(&RUN_CMD, "true"), (&LISTEN, "0"), (&READ, "../a\n\x1b[2J")] {
        fixture.submit(opcode, target, 0, b"");
    }
    server.shutdown();
    let expected = r#"warpcall: refused RUN_CMD; --allow commands would grant it
warpcall: refused LISTEN; --allow sockets would grant it
warpcall: refused the path "../a\n\u{1b}[2J", which leads outside the granted folders; --dir grants another, to be named by its absolute path
"#;
    assert_eq!(fixture.mood.printed(), expected);
}
