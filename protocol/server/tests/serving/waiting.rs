//! Real sockets and commands that take for ever, and what a drain does about them.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use warpcall_server::{Awaiting, Builder, Event, Server};
use warpcall_wire::Permission;
use warpcall_wire::ports::opcodes::{NOOP, TEST_INTERFACE};
use warpcall_wire::ring::opcodes::{
    ACCEPT, CLOSE, LISTEN, PCLOSE, POPEN, READ, RECV, RUN_CMD, SEND, WRITE,
};
use warpcall_wire::ring::{Record, RingLayout, Status};
use warpcall_world::{Connection, Host, Listener, Network, OsThreads, Wait};

use crate::fixture::{Fixture, SLOTS, header, limits, post, server_outbox, until};

fn on_socket(handle: i32, count: i64) -> Record {
    Record { name: [handle, Record::SOCKET], count, ..Record::default() }
}

/// Returns the listener's handle and its port.
fn listen(fixture: &Fixture) -> (i32, u16) {
    let answer = fixture.wait(fixture.submit(&LISTEN, "0", 0, b""));
    (answer.data[0], answer.offset as u16)
}

/// Returns our end, and the handle of the server's.
fn connect(fixture: &Fixture, (listener, port): (i32, u16)) -> (TcpStream, i32) {
    let peer = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let slot = fixture.submit_record(&ACCEPT, on_socket(listener, 0), b"");
    let handle = fixture.wait(slot).data[0];
    fixture.release(slot);
    (peer, handle)
}

fn waiting_for(server: &Server, what: Awaiting) -> usize {
    server.status().occupants.iter().filter(|occupant| occupant.awaiting == Some(what)).count()
}

fn impatient(builder: Builder, permission: Permission) -> Server {
    let limits = limits(|limits| limits.drain_time_max = Duration::from_millis(50));
    builder.allow(permission).limits(limits).workers(1).start().unwrap()
}

#[test]
fn a_thousand_blocked_sockets_and_stopped_clients_hold_up_nothing() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (fixture, builder) = Fixture::new();
    let server = builder.allow(Permission::Sockets).workers(1).start().unwrap();
    let listener = listen(&fixture);
    let pairs: Vec<_> = (0..1000).map(|_| connect(&fixture, listener)).collect();
    let blocked: Vec<_> = pairs
        .iter()
        .map(|(_, handle)| fixture.submit_record(&RECV, on_socket(*handle, 8), b""))
        .collect();
    let stalled_ticket = fixture.take_slot();
    post(&fixture, 0, header(&TEST_INTERFACE, 1), 1);
    until(|| waiting_for(&server, Awaiting::Input) == 1000 && server_outbox(&fixture, 0) == 1);

    assert_eq!(fixture.wait(fixture.submit(&WRITE, "file", 0, b"served")).data_length(), 6);
    post(&fixture, 1, header(&NOOP, 1), 1);
    until(|| server_outbox(&fixture, 1) == 1);
    (&connect(&fixture, listener).0).write_all(b"new").unwrap();
    assert_eq!(waiting_for(&server, Awaiting::Input), 1000);

    for (index, ((peer, _), &slot)) in pairs.iter().zip(&blocked).enumerate().rev() {
        (&*peer).write_all(&index.to_le_bytes()).unwrap();
        fixture.wait(slot);
        assert_eq!(fixture.result(slot), index.to_le_bytes());
    }
    assert_eq!(server.shutdown().open_handles, 1002);
    assert_eq!(fixture.record(stalled_ticket).status, Status::NONE);
    assert_eq!(
        *fixture.events.lock().unwrap(),
        [Event::Abandoned { port: 0, opcode: TEST_INTERFACE.name }]
    );
}

#[test]
fn a_port_that_is_taken_is_an_error() {
    let (fixture, builder) = Fixture::new();
    let _server = builder.allow(Permission::Sockets).start().unwrap();
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let answer =
        fixture.wait(fixture.submit(&LISTEN, "0", taken.local_addr().unwrap().port().into(), b""));
    assert_eq!((answer.status, answer.data), (Status::ERROR, [-1, Record::SOCKET]));
}

/// Only takes notes, so that no real socket is bound.
#[derive(Default)]
struct NoNetwork(Mutex<Vec<SocketAddr>>);

impl Network for NoNetwork {
    fn listen(&self, address: SocketAddr) -> io::Result<Box<dyn Listener>> {
        self.0.lock().unwrap().push(address);
        Err(io::ErrorKind::Unsupported.into())
    }

    fn connect(&self, _: SocketAddr) -> Wait<io::Result<Box<dyn Connection>>> {
        unreachable!("nothing connects")
    }
}

#[test]
fn listening_binds_loopback_unless_told_otherwise() {
    let (network, (fixture, _)) = (Arc::new(NoNetwork::default()), Fixture::new());
    for configure in
        [|builder| builder, |builder: Builder| builder.listen_on(Ipv4Addr::UNSPECIFIED)]
    {
        let mut host = Host::os(&fixture.folder).unwrap();
        host.network = network.clone();
        let builder = Server::builder(host, Arc::new(OsThreads))
            .ring(RingLayout::new(SLOTS).unwrap(), fixture.ring.clone());
        let server = configure(builder.allow(Permission::Sockets)).manual().unwrap();
        fixture.submit(&LISTEN, "0", 8000, b"");
        server.shutdown();
    }
    assert_eq!(
        *network.0.lock().unwrap(),
        ["127.0.0.1:8000", "0.0.0.0:8000"].map(|text| text.parse().unwrap())
    );
}

#[test]
fn a_drain_gives_up_on_a_peer_that_takes_no_more_and_reports_what_it_took() {
    let (fixture, builder) = Fixture::new();
    let server = impatient(builder, Permission::Sockets);
    let (mut peer, handle) = connect(&fixture, listen(&fixture));
    let sends =
        [(); 100].map(|()| fixture.submit_large(&SEND, [handle, Record::SOCKET], 0, 1 << 20));
    until(|| waiting_for(&server, Awaiting::Peer) == 1);
    server.shutdown();
    assert_eq!(fixture.answer(sends[99]), (Status::ERROR, 0));
    let reported: i64 = sends.iter().map(|&slot| fixture.answer(slot).1).sum();
    assert_eq!(peer.read_to_end(&mut Vec::new()).unwrap() as i64, reported);
}

#[test]
fn a_drain_waits_for_a_short_command_and_kills_a_long_one() {
    let (fixture, builder) = Fixture::new();
    let server = builder.allow(Permission::Commands).start().unwrap();
    let short = fixture.submit(&RUN_CMD, "sleep 0.1; exit 2", 0, b"");
    server.shutdown();
    assert_eq!(fixture.record(short).data, [2 << 8, 0]);

    let (fixture, builder) = Fixture::new();
    let server = impatient(builder, Permission::Commands);
    let long = fixture.submit(&RUN_CMD, "echo $$ > new; mv new pid; exec sleep 1000", 0, b"");
    let path = fixture.folder.path().join("pid");
    until(|| path.exists());
    server.shutdown();
    assert_eq!((fixture.record(long).status, fixture.record(long).data), (Status::ERROR, [-1, 0]));
    let process = format!("/proc/{}", std::fs::read_to_string(path).unwrap().trim());
    until(|| !std::path::Path::new(&process).exists());
}

fn open_pipe(fixture: &Fixture, command: &str) -> String {
    let slot = fixture.submit(&POPEN, command, 0, b"");
    fixture.wait(slot);
    u32::from_le_bytes(fixture.result(slot).try_into().unwrap()).to_string()
}

#[test]
fn closing_a_pipe_ends_its_readers_and_its_writer() {
    const SIGPIPE: i32 = 13;
    let (fixture, builder) = Fixture::new();
    let server = impatient(builder, Permission::Commands);
    let endless = open_pipe(&fixture, "exec yes");
    assert_eq!(fixture.wait(fixture.submit(&READ, &endless, 0, &[0; 100])).count, 100);
    assert_eq!(fixture.wait(fixture.submit(&PCLOSE, &endless, 0, b"")).data, [SIGPIPE, 0]);

    let quiet = open_pipe(&fixture, "while echo; do sleep 0.05; done");
    let read = fixture.submit_large(&READ, [quiet.parse().unwrap(), 0], 0, 100_000);
    until(|| waiting_for(&server, Awaiting::Input) == 1);
    assert_eq!(fixture.wait(fixture.submit(&CLOSE, &quiet, 0, b"")).status, Status::COMPLETE);
    assert_eq!(fixture.wait(read).status, Status::ERROR);
}
