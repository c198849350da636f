//! What the simulator finds in a user's descriptor lists. Each faulty program has a correct twin.

use std::collections::BTreeSet;
use std::sync::Arc;

use warpcall_sim::{Finding, FindingKind, Grid, Party, SimThreads, Simulation, device, launch};
use warpcall_streams::{
    Condition, Descriptor, Executor, Flags, Message, Nic, QueueOptions, Receive,
};
use warpcall_world::{
    Device, Lane, Memory, MemoryKind, Order, Place, Scope, SoftStream, Stream, Threads,
};

const SEEDS: u64 = 200;
const PLAIN: Flags = Flags::MEMORY_GPU;
const BARRIER: Flags = Flags(PLAIN.0 | Flags::WRITE_PRE_BARRIER_SYS.0);
const FLUSH: Flags = Flags(PLAIN.0 | Flags::WAIT_POST_FLUSH_REMOTE.0);

struct World {
    device: Arc<dyn Device>,
    stream: Arc<dyn Stream>,
}

impl World {
    fn on(device: Arc<dyn Device>) -> Self {
        Self { stream: device.stream().unwrap(), device }
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Place {
        Place::new(self.device.allocate(kind, size).unwrap())
    }

    fn post(&self, list: &[Descriptor]) {
        Executor::stream(self.stream.clone()).post(list).unwrap();
    }

    fn kernel(&self, body: impl Fn() + Clone + Send + 'static) {
        let stream: &dyn std::any::Any = &*self.stream;
        stream.downcast_ref::<SoftStream>().unwrap().enqueue(move || {
            let program = move |lane: warpcall_sim::SimLane| {
                let body = body.clone();
                async move {
                    body();
                    lane.step().await;
                }
            };
            launch(Grid::new(1, 1), program).wait();
            Ok(())
        });
    }
}

fn store(word: &Place, value: u32, flags: Flags) -> Descriptor<'static> {
    Descriptor::write_value32(word.clone(), value, flags).unwrap()
}

fn until(word: &Place, value: u32, flags: Flags) -> Descriptor<'static> {
    Descriptor::wait_value32(word.clone(), Condition::Geq, value, flags).unwrap()
}

fn await_on_the_cpu(word: &Place, value: u32) {
    Executor::cpu(Arc::new(SimThreads)).post(&[until(word, value, PLAIN)]).unwrap();
}

fn shared(place: &Place) -> Arc<dyn Memory> {
    place.allocation().shared().unwrap()
}

fn findings(program: impl Fn(World) + Copy + 'static) -> impl Iterator<Item = Option<Finding>> {
    (0..SEEDS)
        .map(move |seed| Simulation::seeded(seed).run(move || program(World::on(device()))).finding)
}

#[track_caller]
fn passes(program: impl Fn(World) + Copy + 'static) {
    assert_eq!(findings(program).flatten().next(), None);
}

/// Every seed must find it.
#[track_caller]
fn finds(
    program: impl Fn(World) + Copy + 'static,
    kind: FindingKind,
    says: &[&str],
    who: &[Party],
) {
    for finding in findings(program) {
        let finding = finding.expect("a seed finds nothing");
        assert_eq!(finding.kind, kind, "{}", finding.message);
        assert!(says.iter().all(|words| finding.message.contains(words)), "{}", finding.message);
        assert!(who.iter().all(|party| finding.parties.contains(party)), "{finding:?}");
    }
}

fn thread(name: &str) -> Party {
    Party::Thread(name.to_owned())
}

fn first_stream() -> Party {
    Party::Stream("stream 1".to_owned())
}

const LANE: Party = Party::Lane { warp: 0, lane: 0 };

fn kernel_then_flag(world: World, kernel_fences: bool, flags: Flags) {
    let (data, flag) =
        (world.allocate(MemoryKind::Pinned, 8), world.allocate(MemoryKind::Pinned, 4));
    let output = data.clone();
    world.kernel(move || {
        output.write(b"finished").unwrap();
        if kernel_fences {
            shared(&output).fence(Order::Release, Scope::System);
        }
    });
    world.post(&[store(&flag, 1, flags)]);
    await_on_the_cpu(&flag, 1);
    data.read(&mut [0; 8]).unwrap();
}

#[test]
fn a_missing_barrier_after_a_kernel_is_found() {
    let says = ["a barrier is missing", "stream 1 stores to byte 0 of pinned allocation 1"];
    let who = [LANE, thread("main"), first_stream()];
    finds(|world| kernel_then_flag(world, false, PLAIN), FindingKind::Race, &says, &who);
    passes(|world| kernel_then_flag(world, false, BARRIER));
    passes(|world| kernel_then_flag(world, true, PLAIN));
}

fn one_stream_for_another(world: World, flags: Flags) {
    let (words, other) = (world.allocate(MemoryKind::Device, 12), World::on(world.device.clone()));
    world.post(&[store(&words, 7, PLAIN), store(&words.plus(4), 1, flags)]);
    other.post(&[until(&words.plus(4), 1, PLAIN)]);
    other.stream.copy(&words.plus(8), &words, 4).unwrap();
    other.stream.synchronize().unwrap();
}

#[test]
fn a_missing_barrier_between_two_stores_is_found() {
    let who = [first_stream(), Party::Stream("stream 2".to_owned())];
    let says = ["a barrier is missing"];
    finds(|world| one_stream_for_another(world, PLAIN), FindingKind::Race, &says, &who);
    passes(|world| one_stream_for_another(world, BARRIER));
}

#[test]
fn a_store_passes_an_earlier_one_unless_it_has_a_barrier() {
    let first_words_seen = |flags| {
        let program = move || {
            let world = World::on(device());
            let words = world.allocate(MemoryKind::Pinned, 8);
            world.post(&[store(&words, 1, PLAIN), store(&words.plus(4), 1, flags)]);
            await_on_the_cpu(&words.plus(4), 1);
            shared(&words).load(0, Order::Acquire, Scope::System)
        };
        (0..SEEDS).map(|seed| Simulation::seeded(seed).run(program).value).collect::<BTreeSet<_>>()
    };
    assert_eq!(first_words_seen(PLAIN), [Some(0), Some(1)].into());
    assert_eq!(first_words_seen(BARRIER), [Some(1)].into());
}

#[test]
fn a_store_needs_no_barrier_for_itself_or_for_what_others_wrote() {
    passes(|world| {
        let (bytes, flags) =
            (world.allocate(MemoryKind::Pinned, 4), world.allocate(MemoryKind::Pinned, 12));
        let (for_reader, flags_for_reader) = (bytes.clone(), flags.clone());
        let read = move || {
            await_on_the_cpu(&flags_for_reader.plus(4), 1);
            await_on_the_cpu(&flags_for_reader.plus(8), 1);
            for_reader.read(&mut [0; 4]).unwrap();
            flags_for_reader.plus(4).read(&mut [0; 8]).unwrap();
        };
        let join = SimThreads.spawn("reader", Box::new(read)).unwrap();
        bytes.write(b"en").unwrap();
        let stores = [4, 8].map(|at| store(&flags.plus(at), 1, PLAIN));
        world.post(&[&[until(&flags, 1, PLAIN)], &stores[..]].concat());
        bytes.plus(2).write(b"qd").unwrap();
        shared(&flags).store(0, 1, Order::Release, Scope::System);
        join();
    });
}

#[derive(Clone, Copy)]
enum Awaiting {
    Completion { flushes: bool },
    SecondMessage(Flags),
}

fn kernel_reads_a_message(world: World, kind: MemoryKind, awaiting: Awaiting) {
    let nic = Nic::start(world.device.clone(), Arc::new(SimThreads)).unwrap();
    let (queue_pair, inbox) =
        (nic.loopback(QueueOptions::default()).unwrap(), world.allocate(kind, 12));
    nic.register(&inbox).unwrap();
    let receives = [Receive::new(0, inbox.clone(), 8), Receive::new(1, inbox.plus(8), 4)];
    queue_pair.post_receives(&receives).unwrap();
    let wait = queue_pair.receive_completions().prepare_wait().unwrap();
    match awaiting {
        Awaiting::Completion { flushes: true } => world.post(&[Descriptor::wait(&wait)]),
        Awaiting::Completion { .. } => world.post(&[Descriptor::wait(&wait.without_flush())]),
        Awaiting::SecondMessage(flags) => world.post(&[until(&inbox.plus(8), 1, flags)]),
    }
    world.kernel(move || inbox.read(&mut [0; 8]).unwrap());
    let messages = [Message::inline(0, b"incoming"), Message::inline(1, &[1, 0, 0, 0])];
    Executor::cpu(Arc::new(SimThreads)).send(&queue_pair, &messages).unwrap();
    world.stream.synchronize().unwrap();
}

#[test]
fn a_missing_flush_is_found() {
    let (says, who) = (["a flush is missing", "device allocation"], [thread("nic"), LANE]);
    let twins = [
        (Awaiting::Completion { flushes: false }, Awaiting::Completion { flushes: true }),
        (Awaiting::SecondMessage(PLAIN), Awaiting::SecondMessage(FLUSH)),
    ];
    for (faulty, correct) in twins {
        let program = |kind, awaiting| move |world| kernel_reads_a_message(world, kind, awaiting);
        finds(program(MemoryKind::Device, faulty), FindingKind::Race, &says, &who);
        passes(program(MemoryKind::Device, correct));
        passes(program(MemoryKind::Pinned, faulty));
    }
}

fn wait_for_five(world: World, signal: u32, synchronizes: bool) {
    let word = world.allocate(MemoryKind::Pinned, 4);
    world.post(&[until(&word, 5, PLAIN)]);
    shared(&word).store(0, signal, Order::Release, Scope::System);
    if synchronizes {
        world.stream.synchronize().unwrap();
    }
}

#[test]
fn an_endless_wait_is_found_even_if_nobody_waits_for_its_stream() {
    let says = [
        "stream 1 is in a wait that nobody will end: GEQ 5 on byte 0 of pinned allocation 0",
        "which holds 4, last written by host thread `main`",
    ];
    for synchronizes in [true, false] {
        let program = |signal| move |world| wait_for_five(world, signal, synchronizes);
        finds(program(4), FindingKind::Hang, &says, &[first_stream()]);
        passes(program(5));
    }
}

fn wait_for_a_send(world: World, sends_first: bool) {
    let nic = Nic::start(world.device.clone(), Arc::new(SimThreads)).unwrap();
    let queue_pair = nic.loopback(QueueOptions::default().failing_without_receive()).unwrap();
    let send = queue_pair.prepare_send(&[Message::inline(0, b"")]).unwrap();
    let wait = queue_pair.send_completions().prepare_wait().unwrap();
    let mut list = [Descriptor::wait(&wait), Descriptor::send(&send)];
    list.rotate_left(sends_first.into());
    world.post(&list);
    world.stream.synchronize().unwrap();
}

#[test]
fn a_wait_before_its_own_send_is_found() {
    let says = ["stream 1 is in a wait that nobody will end"];
    finds(|world| wait_for_a_send(world, false), FindingKind::Hang, &says, &[first_stream()]);
    passes(|world| wait_for_a_send(world, true));
}
