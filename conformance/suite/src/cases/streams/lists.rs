//! Lists as a whole, and what every kind of descriptor checks.

use warpcall_streams::{Condition, Descriptor, Error, Flags};
use warpcall_world::Place;

use super::rig::{EINVAL, EIO, GPU, bytes_of, depth, note};
use super::tap::FAILURE;
use super::{CUDA, Case, DEFECT, LIBGDSYNC, MANUAL, Rig, Via, case, kernel, on_both};
use crate::Device;

/// How making a value wait, a value write and a memory write of 8 bytes each goes.
fn make_each(place: &Place, flags: u32) -> [Result<(), Error>; 3] {
    let made = [
        Descriptor::wait_value32(place.clone(), Condition::Eq, 0, Flags(flags)),
        Descriptor::write_value32(place.clone(), 0, Flags(flags)),
        Descriptor::write_memory(place.clone(), &[0; 8], Flags(flags)),
    ];
    made.map(|made| made.map(drop))
}

fn flags_must_be_zero(rig: &Rig, via: Via) {
    let word = rig.pinned(4);
    for flags in [1, 1 << 31] {
        let posted = rig.executor(via).post_with_flags(&[rig.store(&word, 1)], flags);
        rig.refuses_entry(format_args!("flags {flags}"), posted, (0, Error::ForeignFlag, EINVAL));
    }
    rig.synchronize();
    rig.expect("the word", rig.peek(&word), 0);
    rig.expect("flags 0", rig.executor(via).post_with_flags(&[rig.store(&word, 2)], 0), Ok(()));
    rig.synchronize();
    rig.expect("the word", rig.peek(&word), 2);
}

fn empty_does_nothing(rig: &Rig, via: Via) {
    let link = rig.ready_link(depth(4), 1);
    let _unposted = rig.prepare(&link.near, &[note(1)]);
    rig.expect("no descriptors", rig.executor(via).post(&[]), Ok(()));
    rig.expect("no messages", rig.executor(via).send(&link.near, &[]), Ok(()));
    rig.expect("no receives", link.far.post_receives(&[]), Ok(()));
    rig.expect("enqueued", rig.stream.take_lengths(), vec![]);
    rig.expect_silence("a send that was only prepared", link.near.send_completions());
}

fn bad_entry_changes_nothing(rig: &Rig, via: Via) {
    let (link, word) = (rig.ready_link(depth(4), 1), rig.pinned(4));
    let send = rig.prepare(&link.near, &[note(1)]);
    let wait = rig.prepare_wait(link.near.send_completions());
    let good = [rig.store(&word, 1), Descriptor::send(&send), Descriptor::wait(&wait)];
    let posted = rig.executor(via).post(&[&good[..], &good[1..2]].concat());
    rig.refuses_entry("a list with one send twice", posted, (3, Error::Spent, EINVAL));
    rig.expect_silence("its send", link.far.receive_completions());
    rig.expect("its store", rig.peek(&word), 0);
    rig.post(via, &good);
    rig.expect_done("the same requests, posted again", link.near.send_completions(), &[1]);
    rig.synchronize();
}

fn split_in_order(rig: &Rig, stores: u32, batches: &[usize]) {
    let words = rig.pinned(8);
    // Each wait holds for good unless the store before it has run, and none after it.
    let op = |index: u32| match index % 50 {
        5 => rig.until(&words, Condition::Eq, index - 1),
        _ => rig.store(&words, index),
    };
    rig.post(Via::Stream, &(1..=stores).map(op).collect::<Vec<_>>());
    rig.expect(format_args!("batches for {stores}"), &*rig.stream.take_lengths(), batches);
    rig.post(Via::Stream, &[rig.announce(&words.plus(4), 1)]);
    rig.synchronize();
    rig.expect("the word", rig.peek(&words), if stores % 50 == 5 { stores - 1 } else { stores });
    rig.stream.take_ops();
}

pub(super) fn cases() -> Vec<Case> {
    let twins = [
        on_both("list/flags_must_be_zero", DEFECT, flags_must_be_zero),
        on_both("list/empty_does_nothing", DEFECT, empty_does_nothing),
        on_both("list/bad_entry_changes_nothing", MANUAL, bad_entry_changes_nothing),
    ];
    let mut cases = twins.concat();
    cases.extend([
        case("list/exactly_one_memory_type", DEFECT, |rig| {
            let memory = rig.pinned(8);
            for flags in 0..8 {
                let expected =
                    if [1, 2, 4].contains(&flags) { Ok(()) } else { Err(Error::MemoryType) };
                rig.expect(format_args!("type {flags}"), make_each(&memory, flags), [expected; 3]);
            }
        }),
        case("list/foreign_flags", LIBGDSYNC, |rig| {
            let (memory, yes, no) = (rig.pinned(8), Ok(()), Err(Error::ForeignFlag));
            let table =
                [(8, [yes, no, no]), (16, [no, yes, yes]), (32, [no, no, yes]), (64, [no; 3])];
            for (flag, expected) in table {
                rig.expect(format_args!("flag {flag}"), make_each(&memory, 2 | flag), expected);
            }
        }),
        case("list/misaligned_and_outlying_words", DEFECT, |rig| {
            let (memory, misaligned) = (rig.pinned(16), Err(Error::Misaligned));
            for at in 1..4 {
                let made = make_each(&memory.plus(at), GPU.0);
                rig.expect(format_args!("offset {at}"), made, [misaligned, misaligned, Ok(())]);
            }
            let outside = Err(Error::OutOfRange);
            rig.expect(
                "the last word",
                make_each(&memory.plus(12), GPU.0),
                [Ok(()), Ok(()), outside],
            );
            rig.expect("the end", make_each(&memory.plus(16), GPU.0), [outside; 3]);
            rig.expect("far beyond", make_each(&memory.plus(usize::MAX), GPU.0), [outside; 3]);
        }),
        case("list/on_the_default_stream", DEFECT, |rig| {
            // A software device has no default stream to tell from its others.
            let stream = match rig.venue() {
                Device::Cuda => {
                    rig.must("the null stream", kernel::loaded().and_then(|it| it.default_stream()))
                }
                _ => rig.stream.inner.clone(),
            };
            let rig = Rig::on(rig, stream);
            let link = rig.ready_link(depth(2), 1);
            rig.send(Via::Stream, &link.near, &[note(1)]);
            rig.expect("a completion wait", rig.gpu.wait(link.far.receive_completions()), Ok(()));
            rig.synchronize();
            rig.expect_memory("the message", &link.inbox, &[1; 8]);
        }),
        case("list/split_at_255", CUDA, |rig| {
            split_in_order(rig, 255, &[255]);
            split_in_order(rig, 256, &[255, 1]);
        }),
        case("list/split_many_times", CUDA, |rig| {
            split_in_order(rig, 1021, &[255, 255, 255, 255, 1])
        })
        .large(),
        case("list/split_inside_a_send", CUDA, |rig| {
            let link = rig.ready_link(depth(2), 1);
            rig.stream.mask(|can| can.batch_max = 1);
            let send = rig.prepare(&link.near, &[note(1)]);
            let wait = rig.prepare_wait(link.far.receive_completions());
            rig.post(Via::Stream, &[Descriptor::send(&send), Descriptor::wait(&wait)]);
            rig.expect("batches", rig.stream.take_lengths(), vec![1; 4]);
            rig.expect_done("the receive", link.far.receive_completions(), &[100]);
            rig.synchronize();
        }),
        case("list/device_fails_between_batches", MANUAL, |rig| {
            let (link, words) = (rig.ready_link(depth(4), 2), rig.pinned(8));
            let sends = [1, 2].map(|id| rig.prepare(&link.near, &[note(id)]));
            let [first, second] = sends.each_ref().map(Descriptor::send);
            let list = [first, rig.store(&words, 1), second, rig.store(&words.plus(4), 1)];
            rig.stream.mask(|can| can.batch_max = 3);
            rig.stream.fail_after(1);
            rig.refuses_entry("the list", rig.gpu.post(&list), (2, FAILURE.into(), EIO));
            rig.synchronize();
            rig.expect_memory("its stores", &words, &bytes_of([1, 0]));
            rig.refuses_entry("all of it again", rig.gpu.post(&list), (0, Error::Spent, EINVAL));
            rig.post(Via::Stream, &list[2..]);
            rig.expect_done("the rest of it again", link.near.send_completions(), &[1, 2]);
            rig.synchronize();
        }),
    ]);
    cases
}
