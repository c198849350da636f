//! A server that sleeps on the doorbell hangs if either side loses a wake-up.

use std::cell::RefCell;
use std::sync::Arc;

use warpcall_sim::{Grid, Placement, SimLane, SimMemory, Simulation, launch};
use warpcall_suite::{Case, Device, Region, Rule, Runner};
use warpcall_wire::LayoutError;
use warpcall_wire::ports::Side::{Client, Server};
use warpcall_wire::ports::{Doorbell, Packet, PortClient, PortLayout, Release, Ringer};
use warpcall_world::{Memory, Order, Scope, SharedMemory, Update};

use crate::twist::{Atomic, FAITHFUL, Twist, Twisted};
use crate::{assert_breaks, builtin};

const ASYNCHRONOUS: &str = "ports/doorbell/asynchronous_calls_on_one_port";
/// Where the suite keeps the doorbell's words, and where the ports' mailboxes start.
const COUNTER: usize = 32;
const MAILBOX: usize = 40;
const LINE: usize = 48;
const MAILBOXES: usize = 64;
const SUBTRACT: Update = Update::Add(u32::MAX);

const NEVER_SUBTRACTS: Twist = Twist {
    update: |memory, atomic, update| match update {
        SUBTRACT => 0,
        _ => atomic.update(memory, update),
    },
    ..FAITHFUL
};

#[track_caller]
fn assert_hangs(case: Case) {
    let finding = Runner::new().run(&[case]).unwrap().cases.remove(0).finding.expect("a hang");
    assert!(
        finding.rule == Rule::Termination && finding.message.contains("warp 0 lane 0 waits"),
        "{finding:#?}"
    );
}

/// As LLVM's client once did. In this case each flip is the last thing before a close.
#[test]
fn a_client_that_takes_its_own_call_off_the_count_hangs() {
    thread_local! {
        /// The client's way to the doorbell's words, which is the last of its memories to be wrapped.
        static WORDS: RefCell<Option<Arc<dyn Memory>>> = const { RefCell::new(None) };
    }
    let subtracts = Twist {
        store: |memory, atomic, value| {
            atomic.store(memory, value);
            if let Some(words) = WORDS.with_borrow(Clone::clone).filter(|_| atomic.at >= MAILBOXES)
            {
                words.update(COUNTER, SUBTRACT, Order::Relaxed, Scope::System);
            }
        },
        ..FAITHFUL
    };
    assert_hangs(builtin(ASYNCHRONOUS).with_interceptor(move |side, _, memory| match side {
        Server => Arc::new(Twisted(NEVER_SUBTRACTS, memory)),
        Client => {
            WORDS.set(Some(memory.clone()));
            Arc::new(Twisted(subtracts, memory))
        }
    }));
}

#[test]
fn the_server_sleeps_until_an_interrupt_unless_there_is_no_mailbox() {
    let silent = Twist {
        update: |memory, atomic, update| match atomic.at {
            LINE => 0,
            _ => atomic.update(memory, update),
        },
        ..FAITHFUL
    };
    assert_hangs(silent.plant(ASYNCHRONOUS, Client, Region::Ports));
    let polled = silent.plant("ports/doorbell/counter_without_a_mailbox", Client, Region::Ports);
    assert!(crate::finding(Device::Sim, &polled).is_none());
}

#[test]
fn an_interrupt_that_overtakes_its_mailbox_is_lost() {
    let fences: [fn(&dyn Memory, Order, Scope); 2] = [
        |memory, _, scope| memory.fence(Order::Relaxed, scope),
        |memory, order, _| memory.fence(order, Scope::Device),
    ];
    for fence in fences {
        assert_hangs(Twist { fence, ..FAITHFUL }.plant(ASYNCHRONOUS, Client, Region::Ports));
    }
}

#[test]
fn device_scope_on_either_word_is_a_race() {
    fn narrowed<const AT: usize>(atomic: Atomic) -> Atomic {
        if atomic.at == AT { Atomic { scope: Scope::Device, ..atomic } } else { atomic }
    }
    for weaken in [narrowed::<COUNTER>, narrowed::<MAILBOX>] {
        let case = Twist { weaken, ..FAITHFUL }.plant(ASYNCHRONOUS, Client, Region::Ports);
        assert_breaks(Device::Sim, &case, Rule::Ordering, "a scope leaves one party out");
    }
}

#[test]
fn a_call_that_stays_on_the_count_is_reported() {
    let case = NEVER_SUBTRACTS.plant(ASYNCHRONOUS, Server, Region::Ports);
    assert_breaks(Device::Sim, &case, Rule::AnsweredOnce, "count of open calls at 8");
    assert!(crate::finding(Device::Host, &builtin(ASYNCHRONOUS)).is_none());
}

fn doorbell_in(memory: Arc<dyn Memory>) -> Doorbell {
    Doorbell { memory, address: 0x1000, counter: 8, mailbox: Some(0), event: 5 }
}

/// A client opens a port while the host ends an earlier call. Returns the count, or the finding.
fn open_beside_the_host(simulation: Simulation, is_on: bool) -> Result<u32, String> {
    let report = simulation.run(move || {
        let layout = PortLayout::new(Release::Llvm23, 1, 1).unwrap();
        let region = Arc::new(SimMemory::zeroed("ports", layout.region_bytes(), Placement::Pinned));
        let locks = Arc::new(SimMemory::zeroed("locks", 4, Placement::Device));
        let memory = Arc::new(SimMemory::zeroed("the signal", 16, Placement::Pinned));
        let doorbell = doorbell_in(memory.clone());
        if is_on {
            doorbell.install(layout, &*region).unwrap();
        }
        memory.store(doorbell.counter, 1, Order::Relaxed, Scope::System);
        let ringer = Ringer { memory, address: doorbell.address, interrupt: Box::new(|| ()) };
        let client = Arc::new(PortClient::new(layout, region, locks).unwrap().ringing(ringer));
        let kernel = launch(Grid::new(1, 1), move |lane: SimLane| {
            let client = client.clone();
            async move { client.open(&lane, 0).await.close().await }
        });
        doorbell.finish();
        kernel.wait();
        doorbell.memory.load(doorbell.counter, Order::Relaxed, Scope::System)
    });
    report.value.ok_or_else(|| report.finding.unwrap().message)
}

#[test]
fn the_doorbell_needs_a_coherent_bus_and_is_silent_when_off() {
    let seeds = || (0..20).map(Simulation::seeded);
    let race = seeds().find_map(|seed| open_beside_the_host(seed, true).err()).expect("a race");
    assert!(race.contains("not atomic with each other"), "{race}");
    assert!(seeds().all(|seed| open_beside_the_host(seed.on_coherent_bus(), true) == Ok(1)));
    assert!(seeds().all(|seed| open_beside_the_host(seed, false) == Ok(0)));
}

#[test]
fn the_block_has_llvms_layout_and_a_wrong_doorbell_is_refused() {
    let (region, right) =
        (SharedMemory::zeroed(200), doorbell_in(Arc::new(SharedMemory::zeroed(20))));
    let install = |doorbell: Doorbell, release| {
        doorbell.install(PortLayout::new(release, 1, 1).unwrap(), &region)
    };
    let mut block = Packet::ZERO;
    install(right.clone(), Release::Llvm23).unwrap();
    region.read(0, &mut block.0);
    assert_eq!(block, Packet::of(0x1008).with_word(1, 0x1000).with_word(2, 5));
    let release = Release::Llvm22;
    assert_eq!(install(right.clone(), release), Err(LayoutError::NoDoorbell { release }));
    for (address, counter) in [(0x1000, 0), (0x1000, 4), (0x1000, 16), (0x1000, usize::MAX), (0, 8)]
    {
        assert!(install(Doorbell { address, counter, ..right.clone() }, Release::Llvm23).is_err());
    }
}
