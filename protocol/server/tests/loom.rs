//! loom explores one port exchange between the real client and the real server.

// These tests play the world, so the ban on reaching it directly is not for them.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

use std::any::Any;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU32, Ordering};
use warpcall_server::Server;
use warpcall_wire::ports::{Packet, PortClient, PortLayout, Release, Side, opcodes};
use warpcall_world::{
    AnyLock, Host, Joiner, Lane, LaneMask, Memory, Order, Parker, Round, Scope, Threads, Update,
    run_warp,
};

/// Flags are loom's atomics. Payload lies in its cells, a byte each, so that it reports races.
struct LoomMemory {
    flags: Vec<AtomicU32>,
    payload: Vec<UnsafeCell<std::cell::Cell<u8>>>,
    /// The flag whose stores lose their release, in the broken twin.
    weakened: Option<usize>,
}

// SAFETY: loom runs one thread at a time, and fails the model if two accesses to a cell could race.
#[allow(unsafe_code)]
unsafe impl Sync for LoomMemory {}

impl LoomMemory {
    fn new(size: usize, weakened: Option<usize>) -> Arc<Self> {
        let flags = (0..size / 4).map(|_| AtomicU32::new(0)).collect();
        Arc::new(Self {
            flags,
            payload: (0..size).map(|_| UnsafeCell::new(0.into())).collect(),
            weakened,
        })
    }
}

fn ordering(order: Order) -> Ordering {
    match (order.acquires(), order.releases()) {
        (false, false) => Ordering::Relaxed,
        (true, false) => Ordering::Acquire,
        (false, true) => Ordering::Release,
        (true, true) => Ordering::AcqRel,
    }
}

#[allow(unsafe_code)]
impl Memory for LoomMemory {
    fn size(&self) -> usize {
        self.payload.len()
    }

    fn load(&self, at: usize, order: Order, _: Scope) -> u32 {
        self.flags[at / 4].load(ordering(order))
    }

    fn store(&self, at: usize, value: u32, order: Order, _: Scope) {
        let order = if self.weakened == Some(at) { Order::Relaxed } else { order };
        self.flags[at / 4].store(value, ordering(order));
    }

    fn update(&self, at: usize, update: Update, order: Order, _: Scope) -> u32 {
        self.flags[at / 4]
            .fetch_update(ordering(order), Ordering::Relaxed, |old| Some(update.apply(old)))
            .unwrap()
    }

    fn fence(&self, order: Order, _: Scope) {
        loom::sync::atomic::fence(ordering(order));
    }

    fn read(&self, at: usize, into: &mut [u8]) {
        for (byte, cell) in into.iter_mut().zip(&self.payload[at..]) {
            // SAFETY: the pointer is to a live cell, and loom checks the access.
            *byte = cell.with(|byte| unsafe { &*byte }.get());
        }
    }

    fn write(&self, at: usize, bytes: &[u8]) {
        for (&byte, cell) in bytes.iter().zip(&self.payload[at..]) {
            // SAFETY: as in `read`.
            cell.with_mut(|cell| unsafe { &*cell }.set(byte));
        }
    }
}

struct LoomThreads;
struct LoomLock(loom::sync::Mutex<Box<dyn Any + Send>>);
/// Both waits may return early, and under loom a spin has to yield.
struct Yielding;

impl Threads for LoomThreads {
    fn spawn(&self, _: &str, body: Box<dyn FnOnce() + Send>) -> io::Result<Joiner> {
        let thread = loom::thread::Builder::new().stack_size(1 << 17).spawn(body)?;
        Ok(Box::new(|| thread.join().unwrap()))
    }

    fn lock(&self, value: Box<dyn Any + Send>) -> Box<dyn AnyLock> {
        Box::new(LoomLock(loom::sync::Mutex::new(value)))
    }

    fn parker(&self) -> Arc<dyn Parker> {
        Arc::new(Yielding)
    }
}

impl AnyLock for LoomLock {
    fn with(&self, critical: &mut dyn FnMut(&mut dyn Any)) {
        critical(&mut **self.0.lock().unwrap());
    }
}

impl Parker for Yielding {
    fn park(&self) {
        loom::thread::yield_now();
    }

    fn idle(&self, _: u32) {
        loom::thread::yield_now();
    }

    fn unpark(&self) {}
}

/// Two lanes increment through one port. Returns how many executions there were.
fn explore_an_increment(weakened: Option<Side>) -> usize {
    let layout = PortLayout::new(Release::Llvm22, 1, 32).unwrap();
    let opcode = opcodes::TEST_INCREMENT.number.in_release(layout.release()).unwrap();
    let host = Host::os(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let executions = Arc::new(AtomicUsize::new(0));
    let counter = executions.clone();
    loom::model(move || {
        counter.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let region =
            LoomMemory::new(layout.region_bytes(), weakened.map(|side| layout.outbox(side, 0)));
        let client = PortClient::new(layout, region.clone(), LoomMemory::new(4, None)).unwrap();
        let builder = Server::builder(host.clone(), Arc::new(LoomThreads)).ports(layout, region);

        let warp = move || {
            let program = async |lane: warpcall_world::WarpLane| {
                let mut port = client.open(&lane, opcode).await;
                port.send(&Packet::of(10 * u64::from(lane.index()))).await;
                assert_eq!(port.recv().await.word(0), 10 * u64::from(lane.index()) + 1);
                port.close().await;
            };
            let between_rounds = |round| {
                if round == Round::Waiting {
                    loom::thread::yield_now();
                }
                ControlFlow::Continue(())
            };
            assert_eq!(
                run_warp(0, LaneMask::first(2), program, between_rounds),
                Ok(LaneMask::EMPTY)
            );
        };
        // The server is polled by hand, so that a failing model has no threads to join as it unwinds.
        let serve = move || {
            let mut server = builder.manual().unwrap();
            let join_warp = LoomThreads.spawn("warp", Box::new(warp)).unwrap();
            while !server.poll() {
                loom::thread::yield_now();
            }
            join_warp();
            server.shutdown();
        };
        LoomThreads.spawn("server", Box::new(serve)).unwrap()();
    });
    executions.load(std::sync::atomic::Ordering::Relaxed)
}

#[test]
fn a_port_exchange_is_right_in_every_execution() {
    let executions = explore_an_increment(None);
    println!("{executions} executions");
    assert!(executions > 1);
}

#[test]
#[should_panic(expected = "Causality violation")]
fn without_the_clients_release_it_is_not() {
    explore_an_increment(Some(Side::Client));
}

#[test]
#[should_panic(expected = "Causality violation")]
fn without_the_servers_release_it_is_not() {
    explore_an_increment(Some(Side::Server));
}
