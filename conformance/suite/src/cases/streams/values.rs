//! Waiting for a word, and storing one.

use warpcall_streams::Condition::{self, And, Eq, Geq, Nor};
use warpcall_streams::{Descriptor, Error, Flags};
use warpcall_world::{DeviceError, MemoryKind};

use super::rig::{EINVAL, GPU, bytes_of};
use super::{CUDA, Case, DEFECT, LIBGDSYNC, MANUAL, Rig, Via, case, on_both};

/// A name, a condition, its operand, words that do not meet it, and one that does.
const WAITS: [(&str, Condition, u32, &[u32], u32); 7] = [
    ("geq", Geq, 5, &[0, 4], 6),
    ("geq_wraps_past_zero", Geq, u32::MAX, &[0xffff_fffe, 0x7fff_ffff], 0),
    ("geq_wraps_past_the_sign", Geq, 0x7fff_ffff, &[0x7fff_fffe, u32::MAX], 0x8000_0000),
    ("geq_half_a_turn_ahead_is_behind", Geq, 0, &[0x8000_0000, u32::MAX], 0x7fff_ffff),
    ("eq", Eq, 5, &[4, 6, 0x8000_0005], 5),
    ("and", And, 0b0110, &[0, !0b0110], 0b0100),
    ("nor", Nor, !0b0110, &[u32::MAX, 0b0110], !0b0100),
];

fn holds_until_met(rig: &Rig, via: Via, row: usize) {
    let (_, condition, operand, unmet, met) = WAITS[row];
    let words = rig.pinned(8);
    let done = words.plus(4);
    rig.signal(&words, unmet[0]);
    let finish = rig.start(via, vec![rig.until(&words, condition, operand), rig.store(&done, 1)]);
    for &word in unmet {
        rig.signal(&words, word);
        rig.linger();
        rig.expect(format_args!("{word:#x} {condition} {operand:#x}"), rig.peek(&done), 0);
    }
    rig.signal(&words, met);
    finish();
    rig.expect(format_args!("{met:#x} {condition} {operand:#x}"), rig.peek(&done), 1);
}

fn orders_what_follows(rig: &Rig, via: Via) {
    let (data, flags) = (rig.pinned(16), rig.pinned(8));
    let overwrite = Descriptor::write_memory(data.plus(1), b"ab", GPU);
    let list = vec![rig.until(&flags, Eq, 1), rig.must("a memory write", overwrite)];
    let finish = rig.start(via, list);
    rig.write(&data, b"0123");
    rig.signal(&flags, 1);
    finish();
    rig.expect_memory("the bytes that both wrote", &data, b"0ab3");
}

fn barrier_publishes_stores(rig: &Rig, via: Via) {
    let words = rig.pinned(16);
    let stores = (0..3).map(|index| rig.store(&words.plus(4 * index), 10 + index as u32));
    let finish = rig.start(via, stores.chain([rig.announce(&words.plus(12), 1)]).collect());
    rig.await_word(&words.plus(12), 1);
    rig.expect_memory("the words, once the flag is seen", &words, &bytes_of([10, 11, 12]));
    finish();
}

pub(super) fn cases() -> Vec<Case> {
    let waits = WAITS.iter().enumerate().flat_map(|(row, (name, ..))| {
        on_both(&format!("wait_value/{name}"), CUDA, move |rig, via| holds_until_met(rig, via, row))
    });
    let mut cases: Vec<_> = waits.collect();
    cases.extend(on_both("wait_value/orders_what_follows", CUDA, orders_what_follows));
    cases.extend(on_both("write_value/barrier_publishes_stores", CUDA, barrier_publishes_stores));
    cases.extend([
        case("wait_value/unknown_condition", DEFECT, |rig| {
            let known = [0, 1, 2, 3].map(Condition::try_from);
            rig.expect("conditions 0 to 3", known, [Geq, Eq, And, Nor].map(Ok));
            for number in [4, 1 << 30, u32::MAX] {
                let result = Condition::try_from(number).map_err(Error::from);
                let why = (DeviceError::InvalidValue.into(), EINVAL);
                rig.refuses(format_args!("condition {number}"), result, why);
            }
        }),
        case("wait_value/never_true", MANUAL, |rig| {
            let word = rig.pinned(4);
            for (condition, operand) in [(And, 0), (Nor, u32::MAX)] {
                let wait = Descriptor::wait_value32(word.clone(), condition, operand, GPU);
                rig.refuses(
                    format_args!("{condition} {operand:#x}"),
                    wait,
                    (Error::NeverTrue, EINVAL),
                );
            }
        }),
        case("wait_value/nor_on_a_device_without_it", LIBGDSYNC, |rig| {
            let word = rig.pinned(4);
            rig.stream.mask(|can| can.nor = false);
            let list = [rig.until(&word, Geq, 0), rig.until(&word, Nor, 0)];
            rig.refuses_entry("GEQ, then NOR", rig.gpu.post(&list), (1, Error::NoNor, EINVAL));
            rig.expect("enqueued", rig.stream.take_ops().as_str(), "");
        }),
        case("wait_value/one_stream_for_another", CUDA, |rig| {
            let (data, go) = (rig.allocate(MemoryKind::Device, 36), rig.pinned(4));
            let (flag, other) = (data.plus(32), Rig::new(rig));
            // The signaller is enqueued first, in case the two share a hardware queue.
            other.post(Via::Stream, &[rig.until(&go, Eq, 1)]);
            other.add(&data, &data, 4, 7);
            other.post(Via::Stream, &[rig.announce(&flag, 1)]);
            rig.post(Via::Stream, &[rig.until(&flag, Eq, 1)]);
            rig.add(&data.plus(16), &data, 4, 1);
            rig.signal(&go, 1);
            rig.synchronize();
            rig.expect_memory("the second kernel's words", &data.plus(16), &bytes_of([8; 4]));
        }),
        case("write_value/barrier_publishes_a_kernel", CUDA, |rig| {
            let (data, flag) = (rig.pinned(32), rig.pinned(4));
            rig.write(&data, &bytes_of(0..4));
            rig.add(&data.plus(16), &data, 4, 100);
            rig.post(Via::Stream, &[rig.announce(&flag, 1)]);
            rig.await_word(&flag, 1);
            rig.expect_memory("the kernel's words", &data.plus(16), &bytes_of(100..104));
        }),
        case("write_value/needs_no_barrier_after_reads", CUDA, |rig| {
            let (input, output, flag) = (rig.pinned(16), rig.pinned(16), rig.pinned(4));
            rig.write(&input, &bytes_of(0..4));
            rig.add(&output, &input, 4, 1);
            rig.post(Via::Stream, &[rig.store(&flag, 1)]);
            rig.await_word(&flag, 1);
            rig.write(&input, &[0xff; 16]);
            rig.synchronize();
            rig.expect_memory("the kernel's words", &output, &bytes_of(1..5));
        }),
        case("write_value/barrier_only_when_asked", LIBGDSYNC, |rig| {
            let word = rig.allocate(MemoryKind::Device, 4);
            rig.post(Via::Stream, &[rig.store(&word, 1), rig.announce(&word, 0xdead_beef)]);
            rig.expect("enqueued", rig.stream.take_ops().as_str(), "store |store");
            rig.synchronize();
            rig.expect_memory("the word", &word, &[0xef, 0xbe, 0xad, 0xde]);
        }),
        case("write_value/device_memory_on_the_cpu", MANUAL, |rig| {
            let (pinned, device) = (rig.pinned(4), rig.allocate(MemoryKind::Device, 4));
            let posted = rig.cpu.post(&[rig.store(&pinned, 1), rig.store(&device, 1)]);
            rig.refuses_entry("pinned, then device", posted, (1, Error::NotHostMemory, EINVAL));
            rig.expect("the pinned word", rig.peek(&pinned), 0);
            let as_host = Descriptor::write_value32(device, 1, Flags::MEMORY_HOST);
            rig.refuses("calling it host memory", as_host, (Error::MemoryType, EINVAL));
        }),
    ]);
    cases
}
