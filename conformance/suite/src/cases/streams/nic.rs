//! The NIC's own rules: registration, peers, and rings that somebody has damaged.

use warpcall_streams::{Descriptor, Error, Executor, Message, Receive, Status};
use warpcall_world::MemoryKind;

use super::rig::{EINVAL, Link, bytes_of, depth, note};
use super::{Case, MANUAL, Rig, VERBS, Via, case};

/// Offsets in a queue pair's memory, and in a ring's entry.
const RECORD: usize = 0;
const DOORBELL_NUMBER: usize = 8;
const DOORBELL_COUNT: usize = 12;
const SEND_RING: usize = 64;
const ENTRY_BYTES: usize = 64;
const ADDRESS: usize = 8;
const LENGTH: usize = 16;

/// Each stream waits for a message, with a kernel and a copy behind the wait, before any is sent.
fn passes_waiting_streams(rig: &Rig, memory: MemoryKind, streams: usize) {
    let link = rig.link(depth(64), memory, 8 * streams);
    // CUDA makes its caller wait for a copy from host memory to host memory.
    let other = if memory == MemoryKind::Device { MemoryKind::Pinned } else { MemoryKind::Device };
    let sums = rig.allocate(other, 8 * streams);
    let Link { near, far, outbox, inbox, .. } = &link;
    rig.write(outbox, &bytes_of(0..2 * streams as u32));
    let waiters: Vec<_> = (0..streams).map(|_| Rig::new(rig)).collect();
    for (at, waiter) in (0..).step_by(8).zip(&waiters) {
        rig.must("posting a receive", far.post_receives(&[Receive::new(0, inbox.plus(at), 8)]));
        rig.must("waiting", waiter.gpu.wait(far.receive_completions()));
        waiter.add(&inbox.plus(at), &inbox.plus(at), 2, 1000);
        rig.must("copying", waiter.stream.inner.copy(&sums.plus(at), &inbox.plus(at), 8));
    }
    let chain = (0..streams).map(|index| Message::new(0, outbox.plus(8 * index), 8));
    rig.send(Via::Cpu, near, &chain.collect::<Vec<_>>());
    waiters.iter().for_each(Rig::synchronize);
    let expected = bytes_of((1000..).take(2 * streams));
    rig.expect_memory("what the streams made of their messages", &sums, &expected);
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        // That is more than the 32 hardware queues that a CUDA context can have.
        case("nic/pinned_messages_pass_40_waiting_streams", MANUAL, |rig| {
            passes_waiting_streams(rig, MemoryKind::Pinned, 40);
        })
        .large(),
        case("nic/device_messages_pass_2_waiting_streams", MANUAL, |rig| {
            passes_waiting_streams(rig, MemoryKind::Device, 2);
        }),
        case("nic/device_messages_pass_40_waiting_streams", MANUAL, |rig| {
            passes_waiting_streams(rig, MemoryKind::Device, 40);
        })
        .large(),
        // The other cases' stream claims every capability, and this one has the device's own.
        case("nic/with_the_streams_own_capabilities", MANUAL, |rig| {
            let link = rig.link(depth(2), MemoryKind::Device, 8);
            let executor = Executor::stream(rig.stream.inner.clone());
            rig.receive(&link, 0);
            rig.must("sending", executor.send(&link.near, &[note(1)]));
            rig.must("waiting", executor.wait(link.far.receive_completions()));
            rig.add(&link.outbox, &link.inbox, 2, 0x0101_0101);
            rig.synchronize();
            rig.expect_memory("what a kernel made of the message", &link.outbox, &[2; 8]);
        }),
        case("nic/unregistered_buffers", VERBS, |rig| {
            let (link, stray) = (rig.ready_link(depth(4), 2), rig.pinned(8));
            let (sends, receives) = (link.near.send_completions(), link.far.receive_completions());
            rig.send(Via::Cpu, &link.near, &[Message::new(1, stray.clone(), 8), note(2)]);
            rig.expect("sending from one", rig.completion(sends), (1, Status::NotRegistered, 0));
            rig.expect_done("the next send", sends, &[2]);
            rig.expect_done("its receive, which is the first", receives, &[100]);
            rig.expect("deregistering the inbox", link.nic.deregister(&link.inbox.plus(9)), Ok(()));
            rig.refuses(
                "once more",
                link.nic.deregister(&link.inbox),
                (Error::NotRegistered, EINVAL),
            );
            rig.send(Via::Cpu, &link.near, &[note(3)]);
            rig.expect("sending into it", rig.completion(sends), (3, Status::PeerFailed, 0));
            rig.expect("that receive", rig.completion(receives), (101, Status::NotRegistered, 0));
            rig.expect_memory("the inbox", &link.inbox, &[[2; 8], [0; 8]].concat());
        }),
        case("nic/peer_is_dropped", VERBS, |rig| {
            let link = rig.ready_link(depth(2), 0);
            rig.send(Via::Cpu, &link.near, &[note(1)]);
            drop(link.far);
            let done = rig.completion(link.near.send_completions());
            rig.expect("a send that was waiting for a receive", done, (1, Status::NoPeer, 0));
        }),
        case("nic/stalled_pair_holds_up_no_other", VERBS, |rig| {
            let link = rig.ready_link(depth(2), 1);
            rig.send(Via::Cpu, &link.far, &[note(1)]);
            rig.send(Via::Cpu, &link.near, &[note(2)]);
            rig.expect_done("the send that has a receive", link.near.send_completions(), &[2]);
            rig.expect_silence("the one that has none", link.far.send_completions());
        }),
        case("nic/depths", MANUAL, |rig| {
            let nic = rig.nic();
            for entries in [0, 3, 1 << 15, usize::MAX] {
                let made = nic.loopback(depth(entries));
                rig.refuses(
                    format_args!("depth {}", entries.min(99_999)),
                    made,
                    (Error::Depth, EINVAL),
                );
            }
            rig.expect("depth 1", nic.loopback(depth(1)).map(drop), Ok(()));
        }),
        case("nic/damaged_entries", MANUAL, |rig| {
            let link = rig.ready_link(depth(8), 1);
            let from_outbox = Message::new(0, link.outbox.clone(), 8);
            let damage = [
                (note(0), LENGTH, 41u32, Status::Malformed),
                (from_outbox.clone(), LENGTH, u32::MAX, Status::Malformed),
                (from_outbox.clone(), LENGTH, 65, Status::NotRegistered),
                (from_outbox.clone(), ADDRESS + 4, u32::MAX, Status::NotRegistered),
            ];
            for (index, (message, at, word, status)) in damage.into_iter().enumerate() {
                let request = rig.prepare(&link.near, &[message]);
                let entry = link.near.memory().plus(SEND_RING + index * ENTRY_BYTES);
                rig.write(&entry.plus(at), &word.to_le_bytes());
                rig.post(Via::Cpu, &[Descriptor::send(&request)]);
                let done = rig.completion(link.near.send_completions());
                rig.expect(format_args!("{word:#x} at byte {at}"), done, (0, status, 0));
            }
            rig.send(Via::Cpu, &link.near, &[note(1)]);
            rig.expect_done("a sound one", link.far.receive_completions(), &[100]);
        }),
        case("nic/damaged_doorbells", MANUAL, |rig| {
            let link = rig.ready_link(depth(2), 2);
            let (memory, sends) = (link.near.memory(), link.near.send_completions());
            let _unposted = rig.prepare(&link.near, &[note(1)]);
            let ring = |record: u32, count: u32| {
                rig.signal(&memory.plus(RECORD), record.swap_bytes());
                rig.signal(&memory.plus(DOORBELL_COUNT), count.swap_bytes());
            };
            ring(0, 2);
            rig.expect_silence("a doorbell that the record does not cover", sends);
            // In this order, no mixture of an old word and a new one is a sound doorbell.
            ring(3, 3);
            rig.expect_silence("one for more than the ring holds", sends);
            ring(0xffff, 0xffff);
            rig.expect_silence("one from the past", sends);
            rig.signal(&memory.plus(DOORBELL_NUMBER), 77);
            ring(1, 1);
            rig.expect_silence("one for another queue pair", sends);
            rig.send(Via::Cpu, &link.near, &[note(2)]);
            rig.expect_done("a sound one", sends, &[1, 2]);
        }),
    ]
}
