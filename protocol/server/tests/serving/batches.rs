//! Calls that share one write.

use warpcall_server::ManualServer;
use warpcall_wire::ports::opcodes::WRITE_TO_STDOUT;
use warpcall_wire::ports::{Packet, stream};

use crate::fixture::{Fixture, header, port_layout, post, run_dry, server_outbox};

fn write(fixture: &Fixture, port: u32, text: &str) {
    let packet = stream::packet(text.as_bytes(), 0).unwrap();
    fixture.ports.write(port_layout().slot(port, 0), &packet.0);
    post(fixture, port, header(&WRITE_TO_STDOUT, 1), 1);
}

fn written(fixture: &Fixture, port: u32) -> Option<u64> {
    let mut packet = Packet::ZERO;
    fixture.ports.read(port_layout().slot(port, 0), &mut packet.0);
    (server_outbox(fixture, port) == 1).then(|| packet.word(0))
}

fn three_writers() -> (Fixture, ManualServer) {
    let (fixture, builder) = Fixture::new();
    let mut server = builder.manual().unwrap();
    (0..).zip(["one ", "two ", "three"]).for_each(|(port, text)| write(&fixture, port, text));
    server.poll();
    (fixture, server)
}

#[test]
fn calls_of_one_pass_take_one_job() {
    let (fixture, mut server) = three_writers();
    fixture.mood.make_room(100);
    assert!(server.run_job());
    assert_eq!(fixture.mood.printed(), "one two three");
    run_dry(&mut server);
    assert_eq!([0, 1, 2].map(|port| written(&fixture, port)), [4, 4, 5].map(Some));
}

#[test]
fn the_others_do_not_go_down_with_the_first() {
    let (fixture, mut server) = three_writers();
    run_dry(&mut server);
    post(&fixture, 0, header(&WRITE_TO_STDOUT, 1), 7);
    run_dry(&mut server);
    fixture.mood.make_room(100);
    run_dry(&mut server);
    assert_eq!([0, 1, 2].map(|port| written(&fixture, port)), [None, Some(4), Some(5)]);
}
