//! Any sequence of calls on one queue pair gives what the model gives, and no finding.

mod lists;

use std::sync::Arc;
use std::time::Duration;

use arbitrary::Arbitrary;
use warpcall_sim::{SimThreads, Simulation};
use warpcall_streams::{
    CompletionQueue, Message, Nic, QueueOptions, QueuePair, Receive, SendRequest, WaitRequest,
};
use warpcall_world::{MemoryKind, Place, Stream, Threads};

use self::lists::Entry;
use super::model::{Model, RECEIVES, SENDS, Send};

const BUFFER_BYTES: usize = 64;
const OPERATIONS_MAX: usize = 200;

#[derive(Arbitrary)]
struct Input {
    seed: u8,
    depth_log: u8,
    counts_before_wrap: u8,
    waits_for_receive: bool,
    inbox_is_on_device: bool,
    operations: Vec<Operation>,
}

/// A place and a length, which may leave the buffer.
#[derive(Arbitrary, Clone, Copy)]
pub(super) struct Span(u8, u8);

#[derive(Arbitrary)]
enum Payload {
    Inline(u8),
    Registered(Span),
    Unregistered,
}

/// A request is named by a number, modulo how many there are.
#[derive(Arbitrary)]
enum Operation {
    PrepareSend(Vec<Payload>),
    PostReceives(Vec<Span>),
    PrepareWait(bool),
    Post { on_cpu: bool, list: Vec<Entry> },
    RollBack(u8),
    RollBackUnposted,
    Abort(u8),
    Append(u8, u8),
    Poll(bool),
}

struct Wait {
    request: WaitRequest,
    queue: usize,
    number: usize,
    appended: Vec<usize>,
}

struct Driver {
    model: Model,
    queue_pair: QueuePair,
    stream: Arc<dyn Stream>,
    /// The outbox holds `PATTERN`. The words are what descriptors act on, and are not registered.
    outbox: Place,
    inbox: Place,
    words: Place,
    sends: Vec<(SendRequest, Option<u64>)>,
    waits: Vec<Wait>,
    ids_used: u64,
}

static PATTERN: [u8; BUFFER_BYTES] =
    *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

impl Span {
    fn parts(self) -> (usize, usize, bool) {
        let (at, length) = (usize::from(self.0) % 66, usize::from(self.1) % 33);
        (at, length, at + length <= BUFFER_BYTES)
    }
}

/// An offset that is mostly a word's, and whether it is.
fn word_offset(at: u8) -> (usize, bool) {
    let at = if at < 224 { usize::from(at) % 16 * 4 } else { usize::from(at) - 184 };
    (at, at.is_multiple_of(4) && at < BUFFER_BYTES)
}

fn pick(number: u8, count: usize) -> Option<usize> {
    usize::from(number).checked_rem(count)
}

/// The first entry that is bad or that has no room.
fn first_bad(sound: impl IntoIterator<Item = bool>, room: usize) -> Option<usize> {
    sound.into_iter().enumerate().position(|(index, is_sound)| !is_sound || index >= room)
}

impl Driver {
    fn queue(&self, queue: usize) -> &CompletionQueue {
        [self.queue_pair.send_completions(), self.queue_pair.receive_completions()][queue]
    }

    fn id(&mut self) -> u64 {
        self.ids_used += 1;
        self.ids_used
    }

    fn message(&mut self, payload: &Payload) -> (Message, Option<Send>) {
        let id = self.id();
        let send = |bytes: &[u8], is_registered| Send { id, bytes: bytes.to_vec(), is_registered };
        match *payload {
            Payload::Inline(length) => {
                let bytes = vec![id as u8; usize::from(length) % 44];
                (Message::inline(id, &bytes), (bytes.len() <= 40).then(|| send(&bytes, true)))
            }
            Payload::Registered(span) => {
                let (at, length, fits) = span.parts();
                let modelled = fits.then(|| send(&PATTERN[at..][..length], true));
                (Message::new(id, self.outbox.plus(at), length), modelled)
            }
            Payload::Unregistered => {
                (Message::new(id, self.words.clone(), 1), Some(send(&[], false)))
            }
        }
    }

    fn prepare_send(&mut self, chain: &[Payload]) {
        let (messages, sends): (Vec<_>, Vec<_>) = chain.iter().map(|it| self.message(it)).unzip();
        let bad = first_bad(sends.iter().map(Option::is_some), self.model.room(SENDS));
        let prepared = self.queue_pair.prepare_send(&messages);
        assert_eq!(prepared.as_ref().err().map(|refused| refused.index), bad);
        if let Ok(request) = prepared {
            let name = (!sends.is_empty()).then(|| self.id());
            self.model.queues[SENDS].outstanding += sends.len();
            self.model.prepared.extend(name.map(|it| (it, sends.into_iter().flatten().collect())));
            self.sends.push((request, name));
        }
    }

    fn post_receives(&mut self, spans: &[Span]) {
        let ids: Vec<_> = spans.iter().map(|_| self.id()).collect();
        let modelled =
            ids.iter().zip(spans).map(|(&id, span)| (id, span.parts().0, span.parts().1));
        let chain =
            modelled.clone().map(|(id, at, length)| Receive::new(id, self.inbox.plus(at), length));
        let bad = first_bad(spans.iter().map(|span| span.parts().2), self.model.room(RECEIVES));
        let posted = self.queue_pair.post_receives(&chain.collect::<Vec<_>>());
        assert_eq!(posted.err().map(|refused| refused.index), bad);
        if bad.is_none() {
            self.model.queues[RECEIVES].outstanding += spans.len();
            self.model.receives.extend(modelled);
            self.model.deliver();
        }
    }

    fn prepare_wait(&mut self, queue: usize) {
        let (prepared, modelled) =
            (self.queue(queue).prepare_wait(), &mut self.model.queues[queue]);
        assert_eq!(prepared.is_ok(), modelled.cursor < modelled.polled + self.model.depth);
        if let Ok(request) = prepared {
            self.waits.push(Wait { request, queue, number: modelled.cursor, appended: Vec::new() });
            modelled.held.push(modelled.cursor);
            modelled.cursor += 1;
        }
    }

    fn apply(&mut self, operation: &Operation) -> Option<()> {
        match *operation {
            Operation::PrepareSend(ref chain) => self.prepare_send(chain),
            Operation::PostReceives(ref spans) => self.post_receives(spans),
            Operation::PrepareWait(queue) => self.prepare_wait(queue.into()),
            Operation::Post { on_cpu, ref list } => self.post(on_cpu, list),
            Operation::RollBack(number) => {
                let (request, name) = self.sends.remove(pick(number, self.sends.len())?);
                let position = name.map(|name| self.model.find(name));
                assert_eq!(request.roll_back().is_ok(), position != Some(None));
                self.model.roll_back_from(position??);
            }
            Operation::RollBackUnposted => {
                self.queue_pair.roll_back_unposted();
                self.model.roll_back_from(0);
            }
            Operation::Abort(number) => {
                let wait = self.waits.remove(pick(number, self.waits.len())?);
                wait.request.abort();
                self.model.queues[wait.queue].held.retain(|&held| held != wait.number);
            }
            Operation::Append(number, at) => {
                let (index, (at, is_word)) = (pick(number, self.waits.len())?, word_offset(at));
                let wait = &mut self.waits[index];
                let is_fresh = self.model.queues[wait.queue].held.contains(&wait.number);
                let appended = wait.request.append(self.words.plus(at), at as u32 * 0x0101_0101);
                assert_eq!(appended.is_ok(), is_word && is_fresh && wait.appended.len() < 30);
                wait.appended.extend(appended.ok().map(|()| at));
            }
            Operation::Poll(queue) => self.poll(queue.into()),
        }
        Some(())
    }

    fn poll(&mut self, queue: usize) {
        // A poll may see old words for a while, so one that should succeed is repeated.
        let (expected, parker) = (self.model.poll(queue), SimThreads.parker());
        let mut found = self.queue(queue).poll();
        while found.is_none() && expected.is_some() {
            parker.idle(0);
            found = self.queue(queue).poll();
        }
        assert_eq!(found.map(|it| (it.id, it.status, it.bytes)), expected);
    }

    /// Lets the stream and the NIC do all that they can, as the model has.
    fn settle(&self) {
        self.stream.synchronize().unwrap();
        warpcall_sim::sleep(Duration::from_secs(1));
        assert_eq!(contents(&self.words), self.model.words);
        for queue in [SENDS, RECEIVES] {
            assert_eq!(self.queue(queue).cursor(), self.model.queues[queue].cursor as u64);
        }
    }
}

fn contents(place: &Place) -> Vec<u8> {
    let mut bytes = vec![0; BUFFER_BYTES];
    place.read(&mut bytes).unwrap();
    bytes
}

fn drive(input: &Input) {
    let (device, depth) = (warpcall_sim::device(), 1 << (input.depth_log % 4));
    let allocate = |kind| Place::new(device.allocate(kind, BUFFER_BYTES).unwrap());
    let inbox =
        allocate(if input.inbox_is_on_device { MemoryKind::Device } else { MemoryKind::Pinned });
    let (outbox, words) = (allocate(MemoryKind::Device), allocate(MemoryKind::Pinned));
    outbox.write(&PATTERN).unwrap();
    let nic = Nic::start(device.clone(), Arc::new(SimThreads)).unwrap();
    nic.register(&inbox).and(nic.register(&outbox)).unwrap();
    let first_count = u16::from(input.counts_before_wrap).wrapping_neg();
    let options = QueueOptions::default().depth(depth).counting_from(first_count);
    let options = if input.waits_for_receive { options } else { options.failing_without_receive() };
    let (zeros, waits_for_receive) = (vec![0; BUFFER_BYTES], input.waits_for_receive);
    let mut driver = Driver {
        model: Model {
            depth,
            waits_for_receive,
            inbox: zeros.clone(),
            words: zeros,
            ..Model::default()
        },
        queue_pair: nic.loopback(options).unwrap(),
        stream: device.stream().unwrap(),
        outbox,
        inbox,
        words,
        sends: Vec::new(),
        waits: Vec::new(),
        ids_used: 0,
    };
    for operation in input.operations.iter().take(OPERATIONS_MAX) {
        driver.apply(operation);
        driver.settle();
    }
    while driver.apply(&Operation::Abort(0)).is_some() {}
    for queue in [SENDS, RECEIVES] {
        (0..=depth).for_each(|_| driver.poll(queue));
    }
    assert_eq!(contents(&driver.inbox), driver.model.inbox);
}

pub(super) fn check(input: &[u8]) {
    let input: Input = crate::structured(input);
    super::simulate(Simulation::seeded(input.seed.into()), move || drive(&input));
}
