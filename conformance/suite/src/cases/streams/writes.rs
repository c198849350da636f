//! Copying bytes with a descriptor.

use warpcall_streams::{Condition, Descriptor, Error, Flags};
use warpcall_world::{MemoryKind, Place};

use super::rig::{EINVAL, GPU};
use super::{Case, DEFECT, LIBGDSYNC, MANUAL, Rig, Via, case, on_both};
use crate::cases::data::noise;

const GUARD: u8 = 0xa5;

fn copy<'a>(rig: &Rig, to: &Place, bytes: &'a [u8], flags: Flags) -> Descriptor<'a> {
    rig.must("a memory write", Descriptor::write_memory(to.clone(), bytes, flags))
}

/// Makes each copy, an offset and a length, into 96 guarded bytes of its own.
fn copies(rig: &Rig, via: Via, (kind, flags): (MemoryKind, Flags), shapes: &[(usize, usize)]) {
    let mut expected = vec![GUARD; 96 * shapes.len()];
    let memory = rig.allocate(kind, expected.len());
    rig.write(&memory, &expected);
    for (index, &(offset, length)) in shapes.iter().enumerate() {
        let (at, bytes) = (96 * index + offset, noise(index as u64, length));
        rig.post(via, &[copy(rig, &memory.plus(at), &bytes, flags)]);
        expected[at..][..length].copy_from_slice(&bytes);
    }
    rig.synchronize();
    rig.expect_memory(format_args!("copies of {shapes:?}, and their guards"), &memory, &expected);
}

fn at_any_alignment(rig: &Rig, via: Via) {
    let shapes = [(0, 0), (0, 4), (1, 2), (1, 3), (2, 7), (3, 9), (4, 5)];
    copies(rig, via, (MemoryKind::Pinned, Flags::MEMORY_HOST), &shapes);
}

fn registers_get_exactly_the_count(rig: &Rig, via: Via) {
    copies(rig, via, (MemoryKind::Pinned, Flags::MEMORY_IO), &[(8, 8), (0, 24), (8, 72)]);
}

fn barrier_before(rig: &Rig, via: Via) {
    let (data, flag) = (rig.pinned(8), rig.pinned(4));
    let announce = copy(rig, &flag, &[1, 0, 0, 0], GPU | Flags::WRITE_MEMORY_PRE_BARRIER_SYS);
    let finish = rig.start(via, vec![copy(rig, &data, b"payload!", GPU), announce]);
    rig.await_word(&flag, 1);
    rig.expect_memory("the first copy, once the second is seen", &data, b"payload!");
    finish();
}

fn barrier_after(rig: &Rig, via: Via) {
    let (data, flag) = (rig.pinned(8), rig.pinned(4));
    let payload = copy(rig, &data, b"payload", GPU | Flags::WRITE_MEMORY_POST_BARRIER_SYS);
    let finish = rig.start(via, vec![payload, rig.store(&flag, 1)]);
    rig.await_word(&flag, 1);
    rig.expect_memory("the copy, once the flag is seen", &data, b"payload\0");
    finish();
}

pub(super) fn cases() -> Vec<Case> {
    let twins = [
        on_both("write_memory/at_any_alignment", LIBGDSYNC, at_any_alignment),
        on_both(
            "write_memory/registers_get_exactly_the_count",
            DEFECT,
            registers_get_exactly_the_count,
        ),
        on_both("write_memory/barrier_before", DEFECT, barrier_before),
        on_both("write_memory/barrier_after", LIBGDSYNC, barrier_after),
    ];
    let mut cases = twins.concat();
    cases.extend([
        case("write_memory/into_device_memory", LIBGDSYNC, |rig| {
            copies(rig, Via::Stream, (MemoryKind::Device, GPU), &[(0, 16), (3, 6)]);
        }),
        case("write_memory/registers_take_multiples_of_8", DEFECT, |rig| {
            let registers = rig.pinned(32);
            let to = |at, length| {
                Descriptor::write_memory(registers.plus(at), &[7; 16][..length], Flags::MEMORY_IO)
            };
            for (at, length) in [(0, 4), (0, 12), (4, 8), (1, 7)] {
                let what = format!("{length} bytes at {at}");
                rig.refuses(what, to(at, length), (Error::Misaligned, EINVAL));
            }
            rig.post(Via::Cpu, &[rig.must("16 bytes at 8", to(8, 16))]);
            rig.expect_memory(
                "the registers",
                &registers,
                &[&[0; 8][..], &[7; 16], &[0; 8]].concat(),
            );
        }),
        case("write_memory/bad_memory_type", DEFECT, |rig| {
            let (pinned, device) = (rig.pinned(8), rig.allocate(MemoryKind::Device, 8));
            let wrong = [(&pinned, 0), (&pinned, 3), (&pinned, 6), (&device, 2), (&device, 4)];
            for (to, flags) in wrong {
                let what = format!("type {flags} for {:?} memory", to.allocation().kind());
                let made = Descriptor::write_memory(to.clone(), &[1; 8], Flags(flags));
                rig.refuses(what, made, (Error::MemoryType, EINVAL));
            }
        }),
        case("write_memory/source_is_captured_when_posted", LIBGDSYNC, |rig| {
            let (data, go, mut source) = (rig.pinned(12), rig.pinned(4), *b"as it was!");
            let list = [rig.until(&go, Condition::Eq, 1), copy(rig, &data, &source, GPU)];
            rig.post(Via::Stream, &list);
            drop(list);
            source.fill(0);
            rig.signal(&go, 1);
            rig.synchronize();
            rig.expect_memory("the copy", &data, b"as it was!\0\0");
        }),
        case("write_memory/at_the_limit", MANUAL, |rig| {
            let (memory, bytes) = (rig.pinned(4100), noise(1, 4097));
            let too_long = Descriptor::write_memory(memory.clone(), &bytes, GPU);
            rig.refuses("4097 bytes", too_long, (Error::TooLong(4097, 4096), EINVAL));
            let past_the_end = Descriptor::write_memory(memory.plus(5), &bytes[..4096], GPU);
            rig.refuses("one byte past the end", past_the_end, (Error::OutOfRange, EINVAL));
            rig.post(Via::Stream, &[copy(rig, &memory.plus(4), &bytes[..4096], GPU)]);
            rig.synchronize();
            rig.expect_memory("4096 bytes", &memory.plus(4), &bytes[..4096]);
        })
        .large(),
    ]);
    cases
}
