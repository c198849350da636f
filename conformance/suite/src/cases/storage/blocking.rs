//! Blocking reads and writes.

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;
use warpcall_world::{Direction, MemoryKind};

use super::rig::{FILLER, Rig};
use super::{
    DIRECT, DOCUMENTED, FILE_SYSTEM, KIB, OBSERVED, case, input, noise, small, use_small_pieces,
};
use crate::Case;

/// Size, file offset and buffer offset: within a block, across one boundary or several, and whole.
const EXTENTS: [(usize, usize, usize); 8] = [
    (1, 4095, 0),
    (2, 4095, 1),
    (4095, 0, 4097),
    (4096, 1, 0),
    (4096, 4096, 7),
    (4097, 8192, 4096),
    (8192, 0, 0),
    (12000, 100, 333),
];

fn reads(rig: &Rig, flags: OFlags) {
    let ((file, bytes), buffer) = (input(rig, 13000, flags), rig.registered_buffer(13000));
    for (size, at, skip) in EXTENTS {
        rig.set(&buffer, &[FILLER; 13000]);
        rig.transfer(&file.read(&buffer, size).at(at as i64).skipping(skip as i64), size);
        rig.expect_buffer(&buffer, skip, &bytes[at..][..size]);
    }
}

fn writes(rig: &Rig, flags: OFlags) {
    let (mut model, source) = (vec![7; 12200], noise(13000));
    let (file, buffer) =
        (rig.registered(rig.create("output", &model, flags)), rig.registered_buffer(13000));
    rig.set(&buffer, &source);
    for (size, at, skip) in EXTENTS {
        rig.transfer(&file.write(&buffer, size).at(at as i64).skipping(skip as i64), size);
        model.resize(model.len().max(at + size), 0);
        model[at..][..size].copy_from_slice(&source[skip..][..size]);
        rig.expect_bytes("the file", &file.contents(), &model);
    }
}

/// Several pieces, none of them aligned, through memory that is not registered.
fn unregistered(rig: &Rig, kind: MemoryKind) {
    use_small_pieces(rig);
    let (size, buffer) = (140 * KIB, rig.buffer_in(kind, 150 * KIB));
    let (file, bytes) = input(rig, size + 9, DIRECT);
    rig.transfer(&file.read(&buffer, 145 * KIB).at(9).skipping(5), size);
    rig.expect_buffer(&buffer, 5, &bytes[9..]);
    rig.transfer(&file.write(&buffer, size).at(1).skipping(5), size);
    rig.expect_bytes(
        "the file",
        &file.contents(),
        &[&bytes[..1], &bytes[9..], &bytes[size + 1..]].concat(),
    );
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("read/every_alignment", FILE_SYSTEM, |rig| reads(rig, OFlags::RDONLY)),
        case("read/every_alignment_with_o_direct", FILE_SYSTEM, |rig| reads(rig, OFlags::DIRECT)),
        case("write/every_alignment", FILE_SYSTEM, |rig| writes(rig, OFlags::RDWR)),
        case("write/every_alignment_with_o_direct", FILE_SYSTEM, |rig| writes(rig, DIRECT)),
        case("write/every_alignment_with_o_direct_and_no_reading", FILE_SYSTEM, |rig| {
            writes(rig, OFlags::WRONLY | OFlags::DIRECT);
        }),
        case("read/unregistered_device_memory", FILE_SYSTEM, |rig| {
            unregistered(rig, MemoryKind::Device)
        }),
        case("read/unregistered_host_memory", FILE_SYSTEM, |rig| {
            unregistered(rig, MemoryKind::Pageable)
        }),
        case("read/across_the_end", OBSERVED, |rig| {
            let (file, buffer, bytes) = small(rig);
            let direct = rig.registered(rig.open("input", DIRECT));
            for file in [file, direct] {
                rig.set(&buffer, &[FILLER; 8192]);
                rig.transfer(&file.read(&buffer, 8192), 5000);
                rig.expect_buffer(&buffer, 0, &bytes);
            }
        }),
        case("read/at_or_past_the_end_or_nothing", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            for (size, at) in [(100, 5000), (100, 1 << 40), (0, 0)] {
                rig.transfer(&file.read(&buffer, size).at(at), 0);
            }
            rig.expect_buffer(&buffer, 0, &[]);
        }),
        case("read/negative_file_offset", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            rig.refuses(&file.read(&buffer, 100).at(-1), Code::INVALID_VALUE);
            rig.refuses(&file.write(&buffer, 100).at(i64::MIN), Code::INVALID_VALUE);
        }),
        case("read/negative_buffer_offset", OBSERVED, |rig| {
            let ((file, _), part) =
                (input(rig, 5000, OFlags::RDWR), rig.buffer(8192).part(4096, 4096));
            rig.succeeds("register", rig.register_buffer(&part));
            rig.refuses(&file.read(&part, 100).skipping(-1), Code::INVALID_VALUE);
            rig.refuses(&file.write(&part, 100).skipping(-100), Code::INVALID_VALUE);
        }),
        case("read/beyond_the_registration", OBSERVED, |rig| {
            let ((file, _), whole) = (input(rig, 9000, OFlags::RDWR), rig.buffer(16384));
            let part = whole.part(0, 8192);
            rig.succeeds("register", rig.register_buffer(&part));
            for (size, skip) in [(8193, 0), (8192, 1), (1, 8192)] {
                rig.refuses(&file.read(&part, size).skipping(skip), Code::INVALID_MAPPING_RANGE);
                rig.refuses(&file.write(&part, size).skipping(skip), Code::INVALID_MAPPING_RANGE);
            }
            rig.expect_buffer(&whole, 0, &[]);
            rig.transfer(&file.read(&part, 1).skipping(8191), 1);
        }),
        case("read/beyond_the_allocation", DOCUMENTED, |rig| {
            let (buffer, (file, _)) =
                (rig.buffer_in(MemoryKind::Device, 4096), input(rig, 9000, OFlags::RDWR));
            rig.refuses(&file.read(&buffer, 4097), Code::CUDA_POINTER_RANGE_ERROR);
            rig.refuses(&file.write(&buffer, 4096).skipping(1), Code::CUDA_POINTER_RANGE_ERROR);
        }),
        case("read/sizes_that_overflow", DOCUMENTED, |rig| {
            let (file, buffer, _) = small(rig);
            rig.refuses(&file.read(&buffer, usize::MAX).skipping(2), Code::INVALID_MAPPING_RANGE);
            rig.refuses(&file.read(&buffer, 2).skipping(i64::MAX), Code::INVALID_MAPPING_RANGE);
            rig.refuses(&file.write(&buffer, 2).at(i64::MAX), Code::INVALID_VALUE);
        }),
        case("read/a_deregistered_handle", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            rig.deregister_file(&file);
            rig.refuses(&file.read(&buffer, 100), Code::HANDLE_NOT_REGISTERED);
            rig.refuses(&file.write(&buffer, 100), Code::HANDLE_NOT_REGISTERED);
            if rig.is_ours() {
                // Another library may give the next file the same handle.
                rig.registered(rig.open("input", OFlags::RDONLY));
                rig.refuses(&file.read(&buffer, 100), Code::HANDLE_NOT_REGISTERED);
            }
        }),
        case("read/a_file_opened_for_writing", OBSERVED, |rig| {
            let ((file, _), buffer) =
                (input(rig, 5000, OFlags::WRONLY), rig.registered_buffer(8192));
            rig.fails_cleanly(&file.read(&buffer, 100), (-1, libc::EBADF));
        }),
        case("write/a_file_opened_for_reading", OBSERVED, |rig| {
            let ((file, _), buffer) =
                (input(rig, 5000, OFlags::DIRECT), rig.registered_buffer(8192));
            rig.fails_cleanly(&file.write(&buffer, 100), (-1, libc::EBADF));
        }),
        case("write/beyond_the_file_size_limit", OBSERVED, |rig| {
            let (file, buffer) =
                (rig.create("output", &[], OFlags::RDWR), rig.registered_buffer(8192));
            let limit = 1 << 20;
            rig.limit_size(&file, limit as u64);
            let file = rig.registered(file);
            rig.transfer(&file.write(&buffer, 100).at(limit - 100), 100);
            rig.fails(&file.write(&buffer, 4096).at(limit), (-1, libc::EFBIG));
            // Another library may report the part that fitted.
            let crossing = rig.attempt(&file.write(&buffer, 200).at(limit - 100));
            rig.open_to_choice("a write that crosses it", crossing, (-1, libc::EFBIG));
            rig.expect("it claims no byte beyond the limit", crossing.0 <= 100, true);
        }),
        case("write/past_the_end_or_nothing", FILE_SYSTEM, |rig| {
            let ((file, bytes), buffer) = (input(rig, 100, DIRECT), rig.registered_buffer(8192));
            rig.transfer(&file.write(&buffer, 0).at(20000), 0);
            rig.transfer(&file.write(&buffer, 5000).at(9000), 5000);
            rig.expect_bytes(
                "the file",
                &file.contents(),
                &[&bytes, &[0; 8900][..], &[FILLER; 5000]].concat(),
            );
        }),
        case("write/threads_share_a_block", FILE_SYSTEM, |rig| {
            let (buffer, bytes) = (rig.registered_buffer(400), noise(400));
            let file = rig.registered(rig.create("output", &[], DIRECT));
            rig.set(&buffer, &bytes);
            let shared = file.clone();
            rig.in_threads(4, move |rig, number| {
                let at = 100 * number as i64;
                rig.transfer(&shared.write(&buffer, 100).at(at).skipping(at), 100);
            });
            rig.expect_bytes("the file", &file.contents(), &bytes);
        }),
        case("read/vectors", FILE_SYSTEM, |rig| {
            let (file, bytes) = input(rig, 5000, DIRECT);
            let buffers = [
                rig.registered_buffer(10),
                rig.buffer_in(MemoryKind::Pageable, 4096),
                rig.buffer(2000),
            ];
            rig.expect(
                "read three at 5",
                rig.attempt_vectored(Direction::Read, (&file, 5), &buffers),
                4995,
            );
            rig.forgive(&buffers[2].part(889, 1111));
            for (buffer, expected) in
                buffers.iter().zip([&bytes[5..15], &bytes[15..4111], &bytes[4111..]])
            {
                rig.expect_buffer(buffer, 0, expected);
            }
            rig.expect(
                "write two at 5000",
                rig.attempt_vectored(Direction::Write, (&file, 5000), &buffers[..2]),
                4106,
            );
            rig.expect_bytes("the file", &file.contents(), &[&bytes, &bytes[5..4111]].concat());
        }),
    ]
}
