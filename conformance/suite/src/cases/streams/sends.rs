//! Sends, receives and the doorbell.

use warpcall_streams::{Condition, Descriptor, Error, Message, Receive, Status};
use warpcall_world::MemoryKind;

use super::rig::{EINVAL, ENOMEM, bytes_of, depth, note};
use super::{Case, DEFECT, LIBGDSYNC, Rig, VERBS, Via, case, on_both};
use crate::cases::data::noise;

fn delivers_in_order(rig: &Rig, via: Via) {
    let link = rig.ready_link(depth(4), 3);
    rig.write(&link.outbox, b"a buffer");
    let chain = [Message::new(1, link.outbox.clone(), 8), Message::inline(u64::MAX, b"inline!!")];
    rig.send(via, &link.near, &chain);
    rig.send(via, &link.near, &[Message::inline(3, &[])]);
    rig.expect_done("the receives", link.far.receive_completions(), &[100, 101]);
    rig.expect_memory("their bytes", &link.inbox, b"a bufferinline!!");
    rig.expect_done("the sends", link.near.send_completions(), &[1, u64::MAX]);
    rig.expect(
        "no bytes",
        rig.completion(link.far.receive_completions()),
        (102, Status::Success, 0),
    );
    rig.synchronize();
}

fn doorbell_after_a_kernel(rig: &Rig, has_write64: bool, ops: &str) {
    let link = rig.link(depth(2), MemoryKind::Device, 8);
    rig.receive(&link, 0);
    rig.stream.mask(|can| can.write64 = has_write64);
    let send = rig.prepare(&link.near, &[Message::new(1, link.outbox.clone(), 8)]);
    rig.add(&link.outbox, &link.outbox, 2, 42);
    rig.post(Via::Stream, &[Descriptor::send(&send)]);
    rig.expect("enqueued", rig.stream.take_ops().as_str(), ops);
    rig.expect_done("the receive", link.far.receive_completions(), &[100]);
    rig.synchronize();
    rig.expect_memory("what the kernel produced", &link.inbox, &bytes_of([42, 42]));
}

fn counts_wrap(rig: &Rig, via: Via) {
    let link = rig.ready_link(depth(4).counting_from(0xfffe), 4);
    for id in 1..=3 {
        rig.send(via, &link.near, &[note(id)]);
    }
    rig.expect_done("sends 65535, 0 and 1", link.near.send_completions(), &[1, 2, 3]);
    rig.synchronize();
    rig.expect("the doorbell record", rig.read(link.near.memory(), 4), vec![0, 0, 0, 1]);
    rig.expect_silence("a fourth", link.near.send_completions());
}

pub(super) fn cases() -> Vec<Case> {
    let twins = [
        on_both("send/delivers_in_order", VERBS, delivers_in_order),
        on_both("send/counts_wrap", LIBGDSYNC, counts_wrap),
    ];
    let mut cases = twins.concat();
    cases.extend([
        case("send/barrier_before_a_64_bit_doorbell", DEFECT, |rig| {
            doorbell_after_a_kernel(rig, true, "store |store64");
        }),
        case("send/barrier_before_a_doorbell_in_halves", LIBGDSYNC, |rig| {
            doorbell_after_a_kernel(rig, false, "store |store store");
        }),
        case("send/payload_is_read_at_the_doorbell", LIBGDSYNC, |rig| {
            let (link, go) = (rig.ready_link(depth(2), 1), rig.pinned(4));
            let send = rig.prepare(&link.near, &[Message::new(1, link.outbox.clone(), 8)]);
            rig.post(Via::Stream, &[rig.until(&go, Condition::Eq, 1), Descriptor::send(&send)]);
            drop(send);
            rig.expect_silence("before the stream gets there", link.far.receive_completions());
            rig.write(&link.outbox, b"too late");
            rig.signal(&go, 1);
            rig.expect_done("afterwards", link.far.receive_completions(), &[100]);
            rig.expect_memory("the message", &link.inbox, b"too late");
            rig.synchronize();
        }),
        case("send/later_doorbell_releases_earlier_sends", LIBGDSYNC, |rig| {
            let link = rig.ready_link(depth(4), 3);
            let [first, second, _third] = [1, 2, 3].map(|id| rig.prepare(&link.near, &[note(id)]));
            rig.post(Via::Stream, &[Descriptor::send(&second)]);
            rig.expect_done("ringing for the second", link.near.send_completions(), &[1, 2]);
            rig.expect_silence("the third", link.near.send_completions());
            let late = rig.gpu.post(&[Descriptor::send(&first)]);
            rig.refuses_entry("ringing for the first", late, (0, Error::Spent, EINVAL));
        }),
        case("send/waits_for_a_receive", VERBS, |rig| {
            let link = rig.ready_link(depth(4), 0);
            rig.send(Via::Stream, &link.near, &[note(1), note(2)]);
            for index in 0..2 {
                rig.expect_silence("with no receive", link.near.send_completions());
                rig.receive(&link, index);
                rig.expect_done("with one", link.near.send_completions(), &[1 + index as u64]);
            }
            rig.expect_memory("the messages", &link.inbox, &[[1; 8], [2; 8]].concat());
        }),
        case("send/fails_without_a_receive", VERBS, |rig| {
            let link = rig.ready_link(depth(4).failing_without_receive(), 0);
            rig.send(Via::Stream, &link.near, &[note(1)]);
            let sends = link.near.send_completions();
            rig.expect("with no receive", rig.completion(sends), (1, Status::NoReceive, 0));
            rig.receive(&link, 0);
            rig.send(Via::Stream, &link.near, &[note(2)]);
            rig.expect_done("with one", sends, &[2]);
            rig.expect_memory("the message", &link.inbox, &[2; 8]);
        }),
        case("send/longer_than_the_receive", VERBS, |rig| {
            let link = rig.ready_link(depth(4), 2);
            rig.send(Via::Cpu, &link.near, &[Message::inline(1, &[1; 9]), note(2)]);
            let (sends, receives) = (link.near.send_completions(), link.far.receive_completions());
            rig.expect("9 bytes for 8", rig.completion(sends), (1, Status::TooLong, 0));
            rig.expect("its receive", rig.completion(receives), (100, Status::TooLong, 0));
            rig.expect_done("8 bytes for 8", receives, &[101]);
            rig.expect_memory("both buffers", &link.inbox, &[[0; 8], [2; 8]].concat());
        }),
        case("send/ring_is_full_until_polled", VERBS, |rig| {
            let (link, full) = (rig.ready_link(depth(2), 2), (0, Error::RingFull, ENOMEM));
            rig.send(Via::Cpu, &link.near, &[note(1), note(2)]);
            rig.expect_done("the receives", link.far.receive_completions(), &[100, 101]);
            rig.refuses_entry(
                "a third, though both are sent",
                link.near.prepare_send(&[note(3)]),
                full,
            );
            rig.expect_done("polling one", link.near.send_completions(), &[1]);
            rig.receive(&link, 2);
            rig.send(Via::Cpu, &link.near, &[note(3)]);
            rig.expect_done("the third", link.near.send_completions(), &[2, 3]);
        }),
        case("send/chain_reports_the_first_bad_one", VERBS, |rig| {
            let link = rig.ready_link(depth(2), 1);
            let (long, outside) =
                (Message::inline(8, &[0; 41]), Message::new(9, link.outbox.plus(60), 5));
            let prepare = |chain: &[Message]| link.near.prepare_send(chain);
            let why = (1, Error::TooLong(41, 40), EINVAL);
            rig.refuses_entry(
                "good, long, outside",
                prepare(&[note(7), long, outside.clone()]),
                why,
            );
            rig.refuses_entry(
                "outside, good",
                prepare(&[outside, note(7)]),
                (0, Error::OutOfRange, EINVAL),
            );
            let why = (2, Error::RingFull, ENOMEM);
            rig.refuses_entry(
                "three for a ring of two",
                prepare(&[note(7), note(7), note(7)]),
                why,
            );
            rig.send(Via::Cpu, &link.near, &[note(1)]);
            rig.expect_done("none of those is sent", link.near.send_completions(), &[1]);
        }),
        case("receive/chain_reports_the_first_bad_one", VERBS, |rig| {
            let link = rig.ready_link(depth(2), 0);
            let at = |id: u8| Receive::new(id.into(), link.inbox.plus(8 * usize::from(id)), 8);
            let post = |ids: &[u8]| {
                link.far.post_receives(&ids.iter().map(|&id| at(id)).collect::<Vec<_>>())
            };
            rig.refuses_entry(
                "the last fits, the next not",
                post(&[7, 8, 9]),
                (1, Error::OutOfRange, EINVAL),
            );
            rig.refuses_entry(
                "three for a ring of two",
                post(&[4, 5, 6]),
                (2, Error::RingFull, ENOMEM),
            );
            rig.expect("two", post(&[1, 2]), Ok(()));
            rig.refuses_entry("one more", post(&[3]), (0, Error::RingFull, ENOMEM));
            rig.send(Via::Cpu, &link.near, &[note(1)]);
            rig.expect_done("the first to be filled", link.far.receive_completions(), &[1]);
            rig.expect("one more, after polling", post(&[3]), Ok(()));
        }),
        case("send/long_message_between_device_buffers", VERBS, |rig| {
            let bytes = noise(3, (1 << 19) + 5);
            let link = rig.link(depth(1), MemoryKind::Device, bytes.len() + 2);
            rig.write(&link.outbox, &bytes);
            let receive = Receive::new(2, link.inbox.plus(1), bytes.len() + 1);
            rig.must("posting a receive", link.far.post_receives(&[receive]));
            rig.send(Via::Stream, &link.near, &[Message::new(1, link.outbox.clone(), bytes.len())]);
            rig.must("waiting", rig.gpu.wait(link.far.receive_completions()));
            let done = rig.completion(link.far.receive_completions());
            rig.expect("the receive", done, (2, Status::Success, bytes.len()));
            rig.synchronize();
            rig.expect_memory("the buffer", &link.inbox, &[&[0], &bytes[..], &[0]].concat());
        })
        .large(),
    ]);
    cases
}
