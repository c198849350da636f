//! What the simulator finds in a user's descriptor lists. Each faulty program has a correct twin.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use warpcall_sim::{Finding, FindingKind, Grid, Party, SimThreads, Simulation, device, launch};
use warpcall_streams::{
    Completion, CompletionQueue, Condition, Descriptor, Error, Executor, Flags, Message, Nic,
    QueueOptions, QueuePair, Receive, Refused, Status,
};
use warpcall_world::{
    Allocation, Capabilities, Device, DeviceError, Lane, Memory, MemoryKind, MemoryOp, Order,
    Place, RelayStep, Scope, SoftStream, Stream, Threads,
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
            launch_one_lane(body).wait();
            Ok(())
        });
    }

    fn loopback(&self) -> (Nic, QueuePair) {
        let nic = Nic::start(self.device.clone(), Arc::new(SimThreads)).unwrap();
        let queue_pair = nic.loopback(QueueOptions::default()).unwrap();
        (nic, queue_pair)
    }

    /// Returns once the host has polled the message's arrival.
    fn deliver(&self, inbox: &Place, bytes: &[u8]) {
        let (nic, queue_pair) = self.loopback();
        nic.register(inbox).unwrap();
        queue_pair.post_receives(&[Receive::new(0, inbox.clone(), bytes.len())]).unwrap();
        cpu().send(&queue_pair, &[Message::inline(0, bytes)]).unwrap();
        assert_eq!(completion(queue_pair.receive_completions()).status, Status::Success);
    }
}

fn launch_one_lane(body: impl Fn() + Clone + 'static) -> warpcall_sim::Kernel {
    launch(Grid::new(1, 1), move |lane: warpcall_sim::SimLane| {
        let body = body.clone();
        async move {
            body();
            lane.step().await;
        }
    })
}

fn cpu() -> Executor {
    Executor::cpu(Arc::new(SimThreads))
}

fn completion(queue: &CompletionQueue) -> Completion {
    cpu().wait(queue).unwrap();
    queue.poll().unwrap()
}

fn refusal(posted: Result<(), Refused>) -> Option<(usize, Error)> {
    posted.err().map(|refused| (refused.index, refused.error))
}

fn store(word: &Place, value: u32, flags: Flags) -> Descriptor<'static> {
    Descriptor::write_value32(word.clone(), value, flags).unwrap()
}

fn until(word: &Place, value: u32, flags: Flags) -> Descriptor<'static> {
    Descriptor::wait_value32(word.clone(), Condition::Geq, value, flags).unwrap()
}

fn await_on_the_cpu(word: &Place, value: u32) {
    cpu().post(&[until(word, value, PLAIN)]).unwrap();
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
    let ((nic, queue_pair), inbox) = (world.loopback(), world.allocate(kind, 12));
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
    cpu().send(&queue_pair, &messages).unwrap();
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

/// The stream's work is enqueued before the message arrives, and let go by the host afterwards.
fn held_until_arrival(
    world: World,
    (message, flags): (&[u8], Flags),
    touch: fn(&World, &Place),
    meanwhile: fn(&World),
) {
    let (inbox, go) =
        (world.allocate(MemoryKind::Device, 8), world.allocate(MemoryKind::Pinned, 4));
    world.post(&[until(&go, 1, flags)]);
    touch(&world, &inbox);
    world.deliver(&inbox, message);
    meanwhile(&world);
    shared(&go).store(0, 1, Order::Release, Scope::System);
    world.stream.synchronize().unwrap();
}

fn read_in_a_kernel(world: &World, inbox: &Place) {
    let inbox = inbox.clone();
    world.kernel(move || inbox.read(&mut [0; 8]).unwrap());
}

#[track_caller]
fn needs_a_flush(message: &'static [u8], touch: fn(&World, &Place), meanwhile: fn(&World)) {
    let program =
        |flags| move |world| held_until_arrival(world, (message, flags), touch, meanwhile);
    finds(program(PLAIN), FindingKind::Race, &["a flush is missing"], &[thread("nic")]);
    passes(program(FLUSH));
}

#[test]
fn later_work_is_no_flush_for_earlier_work() {
    let enqueue = |world: &World| world.stream.call(Box::new(|| ())).unwrap();
    needs_a_flush(b"incoming", read_in_a_kernel, enqueue);
    needs_a_flush(b"incoming", read_in_a_kernel, |world| {
        world.device.stream().unwrap().call(Box::new(|| ())).unwrap();
    });
}

#[test]
fn a_later_launch_is_no_flush_for_earlier_work() {
    needs_a_flush(b"incoming", read_in_a_kernel, |_| drop(launch_one_lane(|| ())));
}

#[test]
fn work_from_a_thread_that_knows_of_a_message_needs_no_flush() {
    for is_on_a_stream in [true, false] {
        passes(move |world| {
            let inbox = world.allocate(MemoryKind::Device, 8);
            world.deliver(&inbox, b"incoming");
            if is_on_a_stream {
                read_in_a_kernel(&world, &inbox);
                world.post(&[store(&inbox, 0, PLAIN)]);
                world.stream.synchronize().unwrap();
            } else {
                launch_one_lane(move || inbox.read(&mut [0; 8]).unwrap()).wait();
            }
        });
    }
}

#[test]
fn a_store_over_an_unflushed_message_is_found() {
    for message in [&b"incoming"[..], b"word"] {
        needs_a_flush(message, |world, inbox| world.post(&[store(inbox, 0, PLAIN)]), |_| ());
    }
}

/// A one-word transfer is the only atomic load of device memory that a kernel here can make.
fn load_in_a_kernel(world: &World, inbox: &Place) {
    let (device, inbox) = (world.device.clone(), inbox.clone());
    world.kernel(move || device.dma().unwrap().read(&inbox, &mut [0; 4]).unwrap());
}

#[test]
fn an_atomic_load_needs_a_flush_unless_the_message_is_one_word() {
    needs_a_flush(b"incoming", load_in_a_kernel, |_| ());
    passes(|world| held_until_arrival(world, (b"word", PLAIN), load_in_a_kernel, |_| ()));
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

#[test]
fn two_threads_send_on_one_queue_pair() {
    for is_on_a_stream in [true, false] {
        passes(move |world| {
            let ((nic, queue_pair), inbox) =
                (world.loopback(), world.allocate(MemoryKind::Pinned, 8));
            nic.register(&inbox).unwrap();
            queue_pair.post_receives(&vec![Receive::new(0, inbox, 8); 2]).unwrap();
            let executor = if is_on_a_stream { Executor::stream(world.stream) } else { cpu() };
            let queue_pair = Arc::new(queue_pair);
            let joiners = [1, 2].map(|id| {
                let (executor, queue_pair) = (executor.clone(), queue_pair.clone());
                let send = move || executor.send(&queue_pair, &[Message::inline(id, b"")]).unwrap();
                SimThreads.spawn("sender", Box::new(send)).unwrap()
            });
            joiners.into_iter().for_each(|join| join());
            let sent = [(); 2].map(|()| completion(queue_pair.send_completions()).id);
            assert_eq!(BTreeSet::from(sent), [1, 2].into());
        });
    }
}

#[test]
fn a_list_with_another_devices_memory_is_refused_whole() {
    passes(|world| {
        let own = world.allocate(MemoryKind::Pinned, 4);
        let other = World::on(device());
        let (foreign, (_, queue_pair)) = (other.allocate(MemoryKind::Device, 4), other.loopback());
        let send = queue_pair.prepare_send(&[Message::inline(0, b"")]).unwrap();
        let byte = Descriptor::write_memory(foreign.clone(), b"x", PLAIN).unwrap();
        for bad in [store(&foreign, 1, PLAIN), byte, Descriptor::send(&send)] {
            let posted = Executor::stream(world.stream.clone()).post(&[store(&own, 1, PLAIN), bad]);
            assert_eq!(refusal(posted), Some((1, DeviceError::OtherDevice.into())));
        }
        world.stream.synchronize().unwrap();
        assert_eq!(shared(&own).load(0, Order::Relaxed, Scope::System), 0);
        assert_eq!(send.roll_back(), Ok(()));
    });
}

#[test]
fn the_nic_does_not_take_another_devices_memory_for_its_own() {
    passes(|world| {
        let own = world.allocate(MemoryKind::Pinned, 8);
        let foreign = World::on(device()).allocate(MemoryKind::Pinned, 8);
        assert_eq!(own.address(), foreign.address());
        let (nic, queue_pair) = world.loopback();
        nic.register(&own).unwrap();
        assert_eq!(nic.register(&foreign), Err(DeviceError::OtherDevice.into()));
        assert_eq!(nic.deregister(&foreign), Err(Error::NotRegistered));

        let receives = [Receive::new(0, foreign.clone(), 8), Receive::new(1, own, 8)];
        queue_pair.post_receives(&receives).unwrap();
        let note = Message::inline(0, b"incoming");
        cpu().send(&queue_pair, &[Message::new(0, foreign, 8), note.clone(), note]).unwrap();
        let sent = [(); 3].map(|()| completion(queue_pair.send_completions()).status);
        assert_eq!(sent, [Status::NotRegistered, Status::PeerFailed, Status::Success]);
    });
}

const FAILURE: DeviceError = DeviceError::Driver(999);

/// A stream that takes short batches, and fails the second.
struct Failing {
    inner: Arc<dyn Stream>,
    batch_max: usize,
    lengths: Mutex<Vec<usize>>,
}

impl Failing {
    fn new(world: &World, batch_max: usize) -> Arc<Self> {
        Arc::new(Self { inner: world.stream.clone(), batch_max, lengths: Mutex::default() })
    }
}

impl Stream for Failing {
    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::FULL;
        capabilities.batch_max = self.batch_max;
        capabilities
    }

    fn batch(&self, batch: &[MemoryOp]) -> Result<(), DeviceError> {
        self.lengths.lock().unwrap().push(batch.len());
        let is_second = self.lengths.lock().unwrap().len() == 2;
        if is_second { Err(FAILURE) } else { self.inner.batch(batch) }
    }

    fn id(&self) -> u64 {
        self.inner.id()
    }

    fn fill(&self, _: &Place, _: usize, _: u8) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn copy(&self, _: &Place, _: &Place, _: usize) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn call(&self, _: Box<dyn FnOnce() + Send>) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn relay(
        &self,
        _: &Arc<dyn Allocation>,
        _: usize,
        _: usize,
        _: RelayStep,
    ) -> Result<(), DeviceError> {
        Err(DeviceError::NotSupported)
    }

    fn is_idle(&self) -> Result<bool, DeviceError> {
        self.inner.is_idle()
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        self.inner.synchronize()
    }
}

#[test]
fn a_batch_ends_between_descriptors() {
    passes(|world| {
        let ((_, queue_pair), word) = (world.loopback(), world.allocate(MemoryKind::Pinned, 4));
        let send = queue_pair.prepare_send(&[Message::inline(0, b"")]).unwrap();
        let (stream, list) =
            (Failing::new(&world, 2), [store(&word, 1, PLAIN), Descriptor::send(&send)]);
        let posted = Executor::stream(stream.clone()).post(&list);
        assert_eq!(refusal(posted), Some((1, FAILURE.into())));
        assert_eq!(*stream.lengths.lock().unwrap(), [1, 2]);
        assert_eq!(send.roll_back(), Ok(()));
    });
}

#[test]
fn a_request_that_is_partly_enqueued_is_spent() {
    passes(|world| {
        let (_, queue_pair) = world.loopback();
        let [first, second] =
            [0, 1].map(|id| queue_pair.prepare_send(&[Message::inline(id, b"")]).unwrap());
        let list = [Descriptor::send(&first), Descriptor::send(&second)];
        let posted = Executor::stream(Failing::new(&world, 1)).post(&list);
        assert_eq!(refusal(posted), Some((0, FAILURE.into())));
        assert_eq!(first.roll_back(), Err(Error::Spent));
        assert_eq!(second.roll_back(), Ok(()));
    });
}
