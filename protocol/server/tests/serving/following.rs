//! A driver stays with a port whose client is quick, but not for ever.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use warpcall_server::{ManualServer, Server};
use warpcall_wire::ports::{PortLayout, Release, Side, opcodes};
use warpcall_world::{Host, Memory, Order, OsThreads, Scope, SharedMemory, Update};

use crate::fixture::header;

/// The client of port 0 makes its next call the moment that the last is answered.
struct Chatty {
    memory: SharedMemory,
    layout: PortLayout,
    answered: AtomicUsize,
}

impl Chatty {
    fn post(&self, port: u32) {
        let (layout, at) = (self.layout, self.layout.outbox(Side::Client, port));
        self.memory.write(layout.header(port), &header(&opcodes::NOOP, 1).encode(layout.release()));
        let flipped = self.memory.load(at, Order::Relaxed, Scope::System) ^ 1;
        self.memory.store(at, flipped, Order::Release, Scope::System);
    }
}

impl Memory for Chatty {
    fn size(&self) -> usize {
        self.memory.size()
    }

    fn load(&self, at: usize, order: Order, scope: Scope) -> u32 {
        self.memory.load(at, order, scope)
    }

    fn store(&self, at: usize, value: u32, order: Order, scope: Scope) {
        let is_flip = self.memory.load(at, Order::Relaxed, scope) != value;
        self.memory.store(at, value, order, scope);
        if is_flip && at == self.layout.outbox(Side::Server, 0) {
            assert!(self.answered.fetch_add(1, Ordering::Relaxed) < 10_000, "it never lets go");
            self.post(0);
        }
    }

    fn update(&self, at: usize, update: Update, order: Order, scope: Scope) -> u32 {
        self.memory.update(at, update, order, scope)
    }

    fn fence(&self, order: Order, scope: Scope) {
        self.memory.fence(order, scope);
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        self.memory.read(at, into);
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        self.memory.write(at, bytes);
    }
}

fn after_one_poll(ports: u32) -> (Arc<Chatty>, ManualServer) {
    let layout = PortLayout::new(Release::Llvm22, ports, 32).unwrap();
    let memory = SharedMemory::zeroed(layout.region_bytes());
    let region = Arc::new(Chatty { memory, layout, answered: AtomicUsize::new(0) });
    let builder = Server::builder(Host::os(".").unwrap(), Arc::new(OsThreads));
    let mut server = builder.ports(layout, region.clone()).manual().unwrap();
    region.post(0);
    server.poll();
    (region, server)
}

#[test]
fn a_quick_client_is_followed_only_where_a_scan_is_long_and_starves_nobody() {
    for (ports, calls_in_a_poll) in [(15, 1), (16, 65)] {
        let (region, mut server) = after_one_poll(ports);
        assert_eq!(region.answered.load(Ordering::Relaxed), calls_in_a_poll);
        region.post(9);
        server.poll();
        assert_eq!(
            region.load(region.layout.outbox(Side::Server, 9), Order::Acquire, Scope::System),
            1
        );
    }
}

#[test]
fn a_long_scan_is_broken_off_for_the_followed_port_and_misses_no_other() {
    let (region, mut server) = after_one_poll(1300);

    let others = [512, 1023, 1024, 1299];
    others.into_iter().for_each(|port| region.post(port));
    region.answered.store(0, Ordering::Relaxed);
    server.poll();
    // Once in the first of the three stretches, and once before each of the others.
    assert_eq!(region.answered.load(Ordering::Relaxed), 3);
    for port in others {
        let answered = region.layout.outbox(Side::Server, port);
        assert_eq!(region.load(answered, Order::Acquire, Scope::System), 1, "port {port}");
    }
}
