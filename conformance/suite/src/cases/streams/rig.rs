//! What every streams case starts with: a stream, both executors, and short ways to say things.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use warpcall_streams::{
    CompletionQueue, Condition, Descriptor, Error, Executor, Flags, Message, Nic, QueueOptions,
    QueuePair, Receive, Refused, SendRequest, Status, WaitRequest,
};
use warpcall_world::{Dma, HostDma, MemoryKind, Place, Stream};

use super::kernel::{self, Addition};
use super::tap::Tap;
use crate::Device;
use crate::program::Bench;

pub(super) const EPERM: i32 = 1;
pub(super) const EIO: i32 = 5;
pub(super) const E2BIG: i32 = 7;
pub(super) const ENOMEM: i32 = 12;
pub(super) const EINVAL: i32 = 22;

/// Suits device memory and pinned memory alike.
pub(super) const GPU: Flags = Flags::MEMORY_GPU;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Via {
    Stream,
    Cpu,
}

pub(super) struct Rig {
    bench: Bench,
    pub(super) stream: Arc<Tap>,
    pub(super) gpu: Executor,
    pub(super) cpu: Executor,
}

/// Two connected queue pairs, and a registered buffer for each.
pub(super) struct Link {
    pub(super) near: QueuePair,
    pub(super) far: QueuePair,
    pub(super) outbox: Place,
    pub(super) inbox: Place,
    pub(super) nic: Nic,
}

impl Deref for Rig {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

pub(super) fn depth(entries: usize) -> QueueOptions {
    QueueOptions::default().depth(entries)
}

pub(super) fn bytes_of(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// A message of 8 bytes, each of which is its id.
pub(super) fn note(id: u8) -> Message {
    Message::inline(id.into(), &[id; 8])
}

impl Rig {
    pub(super) fn new(bench: &Bench) -> Self {
        if bench.venue() == Device::Cuda {
            bench.must("loading the kernel", kernel::loaded());
        }
        Self::on(bench, bench.must("making a stream", bench.device().stream()))
    }

    pub(super) fn on(bench: &Bench, stream: Arc<dyn Stream>) -> Self {
        let stream = Tap::new(stream);
        let (gpu, cpu) = (Executor::stream(stream.clone()), Executor::cpu(bench.threads().clone()));
        Self { bench: bench.clone(), stream, gpu, cpu }
    }

    pub(super) fn executor(&self, via: Via) -> &Executor {
        if via == Via::Stream { &self.gpu } else { &self.cpu }
    }

    pub(super) fn pinned(&self, size: usize) -> Place {
        self.allocate(MemoryKind::Pinned, size)
    }

    pub(super) fn nic(&self) -> Nic {
        self.must("starting the NIC", Nic::start(self.device().clone(), self.threads().clone()))
    }

    pub(super) fn link(&self, options: QueueOptions, kind: MemoryKind, size: usize) -> Link {
        let (nic, outbox, inbox) =
            (self.nic(), self.allocate(kind, size), self.allocate(kind, size));
        self.must("registering", nic.register(&outbox).and(nic.register(&inbox)));
        let (near, far) = self.must("connecting", nic.connected_pair(options));
        Link { near, far, outbox, inbox, nic }
    }

    /// A link in pinned memory, on which `receives` of 8 bytes each are posted, with ids from 100.
    pub(super) fn ready_link(&self, options: QueueOptions, receives: usize) -> Link {
        let link = self.link(options, MemoryKind::Pinned, 64);
        (0..receives).for_each(|index| self.receive(&link, index));
        link
    }

    /// Posts the receive `100 + index`, for the 8 bytes at that index of the inbox.
    #[track_caller]
    pub(super) fn receive(&self, link: &Link, index: usize) {
        let receive = Receive::new(100 + index as u64, link.inbox.plus(8 * index), 8);
        self.must("posting a receive", link.far.post_receives(&[receive]));
    }

    #[track_caller]
    pub(super) fn prepare(&self, queue_pair: &QueuePair, chain: &[Message]) -> SendRequest {
        self.must("preparing a send", queue_pair.prepare_send(chain))
    }

    #[track_caller]
    pub(super) fn prepare_wait(&self, queue: &CompletionQueue) -> WaitRequest {
        self.must("preparing a wait", queue.prepare_wait())
    }

    #[track_caller]
    pub(super) fn send(&self, via: Via, queue_pair: &QueuePair, chain: &[Message]) {
        self.must("sending", self.executor(via).send(queue_pair, chain));
    }

    #[track_caller]
    pub(super) fn post(&self, via: Via, list: &[Descriptor]) {
        self.must("posting", self.executor(via).post(list));
    }

    /// Starts a list that may wait for the caller. The result waits for its end.
    #[track_caller]
    pub(super) fn start(&self, via: Via, list: Vec<Descriptor<'static>>) -> impl FnOnce() {
        let cpu = self.cpu.clone();
        let actor = match via {
            Via::Stream => {
                self.post(via, &list);
                None
            }
            Via::Cpu => Some(self.spawn("executor", move |it| it.must("posting", cpu.post(&list)))),
        };
        move || actor.map_or_else(|| self.synchronize(), |actor| actor.join())
    }

    #[track_caller]
    pub(super) fn until(
        &self,
        word: &Place,
        condition: Condition,
        operand: u32,
    ) -> Descriptor<'static> {
        self.must("a value wait", Descriptor::wait_value32(word.clone(), condition, operand, GPU))
    }

    #[track_caller]
    pub(super) fn store(&self, word: &Place, value: u32) -> Descriptor<'static> {
        self.must("a value write", Descriptor::write_value32(word.clone(), value, GPU))
    }

    /// A store with a barrier before it.
    #[track_caller]
    pub(super) fn announce(&self, word: &Place, value: u32) -> Descriptor<'static> {
        let flags = GPU | Flags::WRITE_PRE_BARRIER_SYS;
        self.must("a value write", Descriptor::write_value32(word.clone(), value, flags))
    }

    /// Launches a kernel that sets each word of `to` to that of `from`, plus `addend`.
    #[track_caller]
    pub(super) fn add(&self, to: &Place, from: &Place, words: usize, addend: u32) {
        let addition = Addition { to: to.clone(), from: from.clone(), words, addend };
        self.must("launching", addition.launch(self.venue(), &*self.stream.inner));
    }

    #[track_caller]
    pub(super) fn synchronize(&self) {
        self.must("synchronising", self.stream.synchronize());
    }

    #[track_caller]
    pub(super) fn is_idle(&self) -> bool {
        self.must("querying the stream", self.stream.is_idle())
    }

    /// Gives what must not happen some time to. No case needs anything to happen within it.
    pub(super) fn linger(&self) {
        self.sleep(Duration::from_micros(200));
    }

    /// Stores a pinned word, with a release.
    #[track_caller]
    pub(super) fn signal(&self, word: &Place, value: u32) {
        self.must("signalling", HostDma.write(word, &value.to_le_bytes()));
    }

    /// Loads a pinned word, with an acquire.
    #[track_caller]
    pub(super) fn peek(&self, word: &Place) -> u32 {
        let mut bytes = [0; 4];
        self.must("loading", HostDma.read(word, &mut bytes));
        u32::from_le_bytes(bytes)
    }

    fn spin<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let (parker, mut empty_polls) = (self.threads().parker(), 0u32);
        loop {
            if let Some(found) = look() {
                return found;
            }
            parker.idle(empty_polls);
            empty_polls = empty_polls.saturating_add(1);
        }
    }

    /// Waits for a pinned word to hold `value`, without the code under test.
    pub(super) fn await_word(&self, word: &Place, value: u32) {
        self.spin(|| (self.peek(word) == value).then_some(()));
    }

    /// The next completion's id, status and length.
    pub(super) fn completion(&self, queue: &CompletionQueue) -> (u64, Status, usize) {
        self.spin(|| queue.poll().map(|it| (it.id, it.status, it.bytes)))
    }

    /// Requires the next completions to be successes of 8 bytes, with these ids.
    #[track_caller]
    pub(super) fn expect_done(&self, what: &str, queue: &CompletionQueue, ids: &[u64]) {
        let found: Vec<_> = ids.iter().map(|_| self.completion(queue)).collect();
        self.expect(what, found, ids.iter().map(|&id| (id, Status::Success, 8)).collect());
    }

    #[track_caller]
    pub(super) fn expect_silence(&self, what: &str, queue: &CompletionQueue) {
        self.linger();
        self.expect(what, queue.poll(), None);
    }

    #[track_caller]
    pub(super) fn write(&self, to: &Place, bytes: &[u8]) {
        self.must("writing", to.write(bytes));
    }

    #[track_caller]
    pub(super) fn read(&self, from: &Place, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.must("reading", from.read(&mut bytes));
        bytes
    }

    #[track_caller]
    pub(super) fn expect_memory(&self, what: impl Display, from: &Place, expected: &[u8]) {
        self.expect_bytes(what, &self.read(from, expected.len()), expected);
    }

    #[track_caller]
    pub(super) fn refuses<T>(
        &self,
        what: impl Display,
        result: Result<T, Error>,
        why: (Error, i32),
    ) {
        self.expect(what, result.err().map(|error| (error, error.errno())), Some(why));
    }

    #[track_caller]
    pub(super) fn refuses_entry<T>(
        &self,
        what: impl Display,
        result: Result<T, Refused>,
        why: (usize, Error, i32),
    ) {
        self.expect(what, result.err().map(|it| (it.index, it.error, it.error.errno())), Some(why));
    }
}
