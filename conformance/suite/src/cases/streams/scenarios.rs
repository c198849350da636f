//! The scenarios of libgdsync's own tests, with their data checked and without their time limits.

use warpcall_streams::Condition::{Eq, Geq, Nor};
use warpcall_streams::{CompletionQueue, Descriptor, Flags, Message, QueuePair, Receive, Status};
use warpcall_world::{MemoryKind, Place};

use super::rig::{GPU, bytes_of, depth};
use super::{Case, Rig, Via, case};
use crate::Rule;

const SANITY: &str = "libgdsync's gds_sanity test";
const POLL_LATENCY: &str = "libgdsync's gds_poll_lat test";
const LOOPBACK: &str = "libgdsync's gds_kernel_loopback_latency test, and arithmetic";
const TWO_PEERS: &str = "libgdsync's gds_kernel_latency test, and arithmetic";

/// Like `expect`, for a step that is repeated too often for the transcript.
#[track_caller]
fn require(rig: &Rig, holds: bool, round: u32, what: &str) {
    if !holds {
        rig.fail(Rule::Expectation, format_args!("in round {round}, it is not so that {what}"));
    }
}

#[derive(Clone, Copy)]
struct Sanity {
    rounds: u32,
    memory: MemoryKind,
    uses_nor: bool,
    flushes: bool,
}

fn sanity(rig: &Rig, Sanity { rounds, memory, uses_nor, flushes }: Sanity) {
    let (signal, data, done) = (rig.allocate(memory, 4), rig.allocate(memory, 64), rig.pinned(4));
    // The original maps device memory into the CPU's address space.
    let mut dma = rig.must("opening the device's memory", rig.device().dma());
    let (counting, flags) =
        (bytes_of(1..=16), if flushes { GPU | Flags::WAIT_POST_FLUSH_REMOTE } else { GPU });
    rig.write(&signal, &[0xff; 4]);
    for round in 1..=rounds {
        let all_but_a_bit = !(1 << (round % 32));
        let (condition, value) = if uses_nor { (Nor, all_but_a_bit) } else { (Eq, round) };
        let fill = GPU | Flags::WRITE_MEMORY_PRE_BARRIER_SYS;
        let list = [
            rig.must(
                "a value wait",
                Descriptor::wait_value32(signal.clone(), condition, value, flags),
            ),
            rig.store(&data, 0),
            rig.must("a memory write", Descriptor::write_memory(data.clone(), &counting, fill)),
            rig.until(&data, Eq, 0),
            rig.announce(&done, round),
        ];
        rig.post(Via::Stream, &list);
        rig.linger();
        require(rig, !rig.is_idle() && rig.peek(&done) == round - 1, round, "the stream waits");
        rig.must("signalling", dma.write(&signal, &value.to_le_bytes()));
        let mut first = [0; 4];
        while first != [1, 0, 0, 0] {
            rig.linger();
            rig.must("reading", dma.read(&data, &mut first));
        }
        require(rig, rig.peek(&done) == round - 1, round, "the stream waits again");
        rig.must("zeroing", dma.write(&data, &[0; 4]));
        rig.await_word(&done, round);
    }
    rig.synchronize();
    rig.expect(format_args!("idle after {rounds} rounds"), rig.is_idle(), true);
    rig.expect_memory("the data", &data, &[&[0; 4], &counting[4..]].concat());
}

fn poll_latency(rig: &Rig, lists: usize) {
    let (word, stores) = (rig.pinned(4), rig.pinned(12));
    for round in 1..=3 {
        let list = [
            rig.until(&word, Geq, round),
            rig.store(&stores, round),
            rig.store(&stores.plus(4), round),
            rig.announce(&stores.plus(8), round),
        ];
        let (wait, rest) = list.split_at(if lists == 1 { list.len() } else { 1 });
        [wait, rest].iter().for_each(|list| rig.post(Via::Stream, list));
        rig.linger();
        rig.expect("idle before the CPU writes", rig.is_idle(), false);
        rig.signal(&word, round);
        rig.await_word(&stores.plus(8), round);
        rig.expect_memory("the stores, once the last is seen", &stores, &bytes_of([round; 3]));
    }
}

/// A stream that sends its words, and makes the next message from the one that it receives.
struct Peer<'a> {
    rig: &'a Rig,
    queue_pair: QueuePair,
    words: usize,
    outbox: Place,
    inbox: Place,
}

#[derive(Clone, Copy)]
struct Traffic {
    rounds: u32,
    ahead: u32,
    words: usize,
    memory: MemoryKind,
}

impl Peer<'_> {
    fn queues(&self) -> [&CompletionQueue; 2] {
        [self.queue_pair.send_completions(), self.queue_pair.receive_completions()]
    }

    /// Two buffers take turns, since a peer's next message can come while the kernel reads the last.
    fn inbox_for(&self, round: u32) -> Place {
        self.inbox.plus(round as usize % 2 * 4 * self.words)
    }

    fn expect_message(&self, round: u32) {
        let receive = Receive::new(round.into(), self.inbox_for(round), 4 * self.words);
        self.rig.must("posting a receive", self.queue_pair.post_receives(&[receive]));
    }

    fn send(&self, round: u32) {
        let message = Message::new(round.into(), self.outbox.clone(), 4 * self.words);
        self.rig.send(Via::Stream, &self.queue_pair, &[message]);
    }

    fn wait(&self, queues: &[&CompletionQueue]) {
        let waits: Vec<_> = queues.iter().map(|queue| self.rig.prepare_wait(queue)).collect();
        self.rig.post(Via::Stream, &waits.iter().map(Descriptor::wait).collect::<Vec<_>>());
    }

    fn answer(&self, round: u32, addend: u32) {
        self.rig.add(&self.outbox, &self.inbox_for(round), self.words, addend);
    }

    fn collect(&self, round: u32) {
        let expected = (round.into(), Status::Success, 4 * self.words);
        let is_sound = self.queues().map(|queue| self.rig.completion(queue)) == [expected; 2];
        require(self.rig, is_sound, round, "the send and the receive succeed");
    }
}

impl Traffic {
    fn peer<'a>(
        self,
        rig: &'a Rig,
        nic: &warpcall_streams::Nic,
        queue_pair: QueuePair,
    ) -> Peer<'a> {
        let Self { words, memory, .. } = self;
        let (outbox, inbox) = (rig.allocate(memory, 4 * words), rig.allocate(memory, 8 * words));
        rig.must("registering", nic.register(&outbox).and(nic.register(&inbox)));
        rig.write(&outbox, &bytes_of(0..words as u32));
        Peer { rig, queue_pair, words, outbox, inbox }
    }

    fn ring(self) -> warpcall_streams::QueueOptions {
        depth(self.ahead.next_power_of_two() as usize)
    }

    /// Keeps `ahead` rounds enqueued.
    fn run(self, enqueue: impl Fn(u32), collect: impl Fn(u32)) {
        for step in 0..self.rounds + self.ahead {
            step.checked_sub(self.ahead).into_iter().for_each(&collect);
            Some(step).filter(|&round| round < self.rounds).into_iter().for_each(&enqueue);
        }
    }

    fn expect_sums(self, peer: &Peer, added_in_a_round: u32) {
        peer.rig.synchronize();
        let expected = bytes_of((self.rounds * added_in_a_round..).take(self.words));
        peer.rig.expect_memory(
            format_args!("the words after {} rounds", self.rounds),
            &peer.outbox,
            &expected,
        );
    }
}

/// Each round has a kernel between the send and the wait, and one after the wait.
fn loopback(rig: &Rig, traffic: Traffic) {
    let (nic, tally) = (rig.nic(), rig.allocate(MemoryKind::Device, 8));
    let peer = traffic.peer(rig, &nic, rig.must("connecting", nic.loopback(traffic.ring())));
    let enqueue = |round| {
        peer.expect_message(round);
        peer.send(round);
        rig.add(&tally, &tally, 2, 1);
        peer.wait(&peer.queues());
        peer.answer(round, 3);
    };
    traffic.run(enqueue, |round| peer.collect(round));
    traffic.expect_sums(&peer, 3);
    rig.expect_memory(
        "the count of the kernels in between",
        &tally,
        &bytes_of([traffic.rounds; 2]),
    );
}

fn two_peers(rig: &Rig, traffic: Traffic) {
    let (nic, other, tally) = (rig.nic(), Rig::new(rig), rig.allocate(MemoryKind::Device, 8));
    let (near, far) = rig.must("connecting", nic.connected_pair(traffic.ring()));
    let (client, server) = (traffic.peer(rig, &nic, near), traffic.peer(&other, &nic, far));
    // Each wait is enqueued after what ends it, in case the two streams share a hardware queue.
    let enqueue = |round| {
        [&client, &server].iter().for_each(|peer| peer.expect_message(round));
        client.send(round);
        rig.add(&tally, &tally, 2, 1);
        server.wait(&server.queues()[1..]);
        server.answer(round, 10);
        server.send(round);
        server.wait(&server.queues()[..1]);
        client.wait(&client.queues());
        client.answer(round, 1);
    };
    traffic.run(enqueue, |round| [&client, &server].iter().for_each(|peer| peer.collect(round)));
    other.synchronize();
    traffic.expect_sums(&client, 11);
}

pub(super) fn cases() -> Vec<Case> {
    let plain = Sanity { rounds: 2, memory: MemoryKind::Pinned, uses_nor: false, flushes: false };
    let on_the_device = Sanity { memory: MemoryKind::Device, flushes: true, ..plain };
    let sanity_case = |name: &str, options| {
        case(&format!("scenario/sanity_{name}"), SANITY, move |rig| sanity(rig, options))
    };
    let short = Traffic { rounds: 3, ahead: 2, words: 4, memory: MemoryKind::Device };
    let full = Traffic { rounds: 1000, ahead: 20, words: 256, ..short };
    let in_pinned = Traffic { memory: MemoryKind::Pinned, ..short };
    vec![
        sanity_case("in_pinned_memory", plain),
        sanity_case("with_nor", Sanity { uses_nor: true, ..plain }),
        sanity_case("in_device_memory_with_a_flush", on_the_device),
        sanity_case("for_1000_rounds", Sanity { rounds: 1000, uses_nor: true, ..plain }).large(),
        case("scenario/poll_latency_as_one_list", POLL_LATENCY, |rig| poll_latency(rig, 1)),
        case("scenario/poll_latency_as_two_lists", POLL_LATENCY, |rig| poll_latency(rig, 2)),
        case("scenario/loopback_in_device_memory", LOOPBACK, move |rig| loopback(rig, short)),
        case("scenario/loopback_in_pinned_memory", LOOPBACK, move |rig| loopback(rig, in_pinned)),
        case("scenario/loopback_for_1000_rounds", LOOPBACK, move |rig| loopback(rig, full)).large(),
        case("scenario/two_peers", TWO_PEERS, move |rig| two_peers(rig, short)),
        case("scenario/two_peers_for_1000_rounds", TWO_PEERS, move |rig| two_peers(rig, full))
            .large(),
    ]
}
