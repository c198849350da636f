//! Stream-ordered calls.

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;
use warpcall_world::MemoryKind;

use super::rig::{Io, Queue, Rig};
use super::{DIRECT, DOCUMENTED, KIB, OBSERVED, case, input, small, use_small_pieces};
use crate::Case;

/// Enqueues a read as `at_the_call`, and makes its operands `later` before it can run.
fn with_late_operands(rig: &Rig, queue: &Queue, at_the_call: &Io, later: &Io) -> isize {
    // A library may set itself up at its first call, and wait for the stream to do so.
    let idle = at_the_call.clone().at(1 << 20);
    rig.enqueue(queue, &idle);
    rig.synchronize(queue);
    let gate = rig.hold(queue);
    let operands = rig.enqueue(queue, at_the_call);
    rig.expect("the result while the stream is held", operands.result(), 0);
    operands.set(later);
    gate.open();
    rig.synchronize(queue);
    operands.result()
}

/// What a read that starts as 3,000 bytes from 10 to 20 and becomes 2,000 from 100 to 200 does.
fn with_flags(name: &str, flags: u32, (size, at, skip): (usize, usize, usize)) -> Case {
    case(name, DOCUMENTED, move |rig| {
        let (queue, (file, buffer, bytes)) = (rig.queue(), small(rig));
        rig.succeeds(
            format_args!("register with flags {flags}"),
            rig.register_stream(&queue, flags),
        );
        let first = file.read(&buffer, 3000).at(10).skipping(20);
        // To change what was promised to be fixed is a program's mistake, which only ours forgives.
        let later = match rig.is_ours() {
            true => file.read(&buffer, 2000).at(100).skipping(200),
            false => file.read(&buffer, size).at(at as i64).skipping(skip as i64),
        };
        rig.expect("the result", with_late_operands(rig, &queue, &first, &later), size as isize);
        rig.expect_buffer(&buffer, skip, &bytes[at..][..size]);
    })
}

/// Several unaligned pieces in, and then out again, with nothing but the stream between them.
fn round_trip(rig: &Rig, kind: MemoryKind) {
    use_small_pieces(rig);
    let (queue, size) = (rig.queue(), 140 * KIB);
    let (buffer, (file, bytes)) = (rig.buffer_in(kind, 150 * KIB), input(rig, size + 9, DIRECT));
    let output = rig.registered(rig.create("output", &[], DIRECT));
    let read = file.read(&buffer, 145 * KIB).at(9).skipping(5);
    let write = output.write(&buffer, size).at(3).skipping(5);
    let results = [rig.enqueue(&queue, &read), rig.enqueue(&queue, &write)];
    rig.synchronize(&queue);
    rig.expect_result(&results[0], &read, size);
    rig.expect_result(&results[1], &write, size);
    rig.expect_buffer(&buffer, 5, &bytes[9..]);
    rig.expect_bytes("the output", &output.contents(), &[&[0; 3], &bytes[9..]].concat());
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("stream/between_a_fill_and_a_copy", DOCUMENTED, |rig| {
            let (queue, (file, buffer, bytes)) = (rig.queue(), small(rig));
            let (copy, read) = (rig.buffer(8192), file.read(&buffer, 4096).skipping(4096));
            rig.must("filling", queue.stream.fill(&buffer.place, 8192, 1));
            let operands = rig.enqueue(&queue, &read);
            rig.must("copying", queue.stream.copy(&copy.place, &buffer.place, 8192));
            rig.synchronize(&queue);
            rig.expect_result(&operands, &read, 4096);
            rig.expect_buffer(&copy, 0, &[&[1; 4096], &bytes[..4096]].concat());
        }),
        case("stream/a_write_between_two_fills", DOCUMENTED, |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            rig.must("filling", queue.stream.fill(&buffer.place, 8192, 1));
            let operands = rig.enqueue(&queue, &file.write(&buffer, 8192));
            rig.must("filling", queue.stream.fill(&buffer.place, 8192, 2));
            rig.synchronize(&queue);
            rig.expect("the result", operands.result(), 8192);
            rig.expect_bytes("the file", &file.contents(), &[1; 8192]);
        }),
        case("stream/pieces_through_device_memory", DOCUMENTED, |rig| {
            round_trip(rig, MemoryKind::Device)
        }),
        case("stream/pieces_through_pinned_memory", DOCUMENTED, |rig| {
            round_trip(rig, MemoryKind::Pinned)
        }),
        case("stream/pieces_through_host_memory", DOCUMENTED, |rig| {
            round_trip(rig, MemoryKind::Pageable)
        }),
        case("stream/across_and_past_the_end", OBSERVED, |rig| {
            let (queue, (file, buffer, bytes)) = (rig.queue(), small(rig));
            let reads = [
                (file.read(&buffer, 8192), 5000),
                (file.read(&buffer, 100).at(5000).skipping(6000), 0),
                (file.read(&buffer, 0), 0),
            ];
            for (read, count) in reads {
                let operands = rig.enqueue(&queue, &read);
                rig.synchronize(&queue);
                rig.expect_result(&operands, &read, count);
            }
            rig.expect_buffer(&buffer, 0, &bytes);
        }),
        with_flags("stream/operands_are_read_when_it_runs", 0, (2000, 100, 200)),
        with_flags("stream/a_fixed_buffer_offset", 1, (2000, 100, 20)),
        with_flags("stream/a_fixed_file_offset", 2, (2000, 10, 200)),
        with_flags("stream/a_fixed_size", 4, (3000, 100, 200)),
        case("stream/a_size_that_has_grown", OBSERVED, |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            let result =
                with_late_operands(rig, &queue, &file.read(&buffer, 100), &file.read(&buffer, 101));
            rig.open_to_choice("the result", result, -Code::INVALID_VALUE.0 as isize);
            if rig.is_ours() {
                rig.expect_buffer(&buffer, 0, &[]);
            }
        }),
        case("stream/promised_to_be_aligned", DOCUMENTED, |rig| {
            let (queue, (file, _)) = (rig.queue(), input(rig, 8192, DIRECT));
            let read = file.read(&rig.registered_buffer(8192), 4096).at(4096).skipping(4096);
            rig.succeeds("register with every flag", rig.register_stream(&queue, 15));
            let operands = rig.enqueue(&queue, &read);
            rig.synchronize(&queue);
            rig.expect_result(&operands, &read, 4096);
        }),
        case("stream/bad_ranges_fail_when_they_run", OBSERVED, |rig| {
            let (queue, (file, _), whole) =
                (rig.queue(), input(rig, 9000, OFlags::RDWR), rig.buffer(16384));
            let (part, minus) = (whole.part(4096, 8192), |code: Code| -code.0 as isize);
            rig.succeeds("register", rig.register_buffer(&part));
            rig.fails_in_order(&queue, &file.read(&part, 8193), minus(Code::INVALID_MAPPING_RANGE));
            rig.fails_in_order(&queue, &file.read(&part, 100).at(-1), minus(Code::INVALID_VALUE));
            rig.fails_in_order(
                &queue,
                &file.read(&part, 100).skipping(-1),
                minus(Code::INVALID_VALUE),
            );
            rig.expect_buffer(&whole, 0, &[]);
        }),
        case("stream/a_stale_handle", DOCUMENTED, |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            rig.deregister_file(&file);
            let code = rig.try_enqueue(&queue, &file.read(&buffer, 100)).err();
            rig.open_to_choice("enqueue", code, Some(Code::HANDLE_NOT_REGISTERED));
            rig.synchronize(&queue);
            rig.expect_buffer(&buffer, 0, &[]);
        }),
        case("stream/registering_or_deregistering_twice", OBSERVED, |rig| {
            let queue = rig.queue();
            rig.succeeds("open", rig.driver_open());
            rig.succeeds("register", rig.register_stream(&queue, 0));
            rig.refused("register again", rig.register_stream(&queue, 0), Code::INVALID_VALUE);
            rig.succeeds("deregister", rig.deregister_stream(&queue));
            rig.refused("deregister again", rig.deregister_stream(&queue), Code::INVALID_VALUE);
            rig.open_to_choice(
                "an unknown flag",
                rig.register_stream(&queue, 16),
                Code::INVALID_VALUE,
            );
        }),
        case("stream/registering_and_deregistering_wait", DOCUMENTED, |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            let reads = [file.read(&buffer, 4096), file.read(&buffer, 4096).at(1).skipping(4096)];
            let operands = rig.enqueue(&queue, &reads[0]);
            rig.open_to_choice("register", rig.register_stream(&queue, 0), Code::SUCCESS);
            rig.expect_result(&operands, &reads[0], 4096);
            let operands = rig.enqueue(&queue, &reads[1]);
            rig.succeeds("deregister", rig.deregister_stream(&queue));
            rig.expect_result(&operands, &reads[1], 4096);
        }),
        case("stream/null_makes_the_call_block", DOCUMENTED, |rig| {
            let (queue, (file, buffer, _)) = (rig.default_queue(), small(rig));
            rig.succeeds("register the default stream", rig.register_stream(&queue, 0));
            let read = file.read(&buffer, 4096);
            rig.expect_result(&rig.enqueue(&queue, &read), &read, 4096);
            rig.succeeds("deregister it", rig.deregister_stream(&queue));
        }),
        case("stream/two_threads_share_one", DOCUMENTED, |rig| {
            use_small_pieces(rig);
            let (queue, (file, _)) = (rig.queue(), input(rig, 70 * KIB, OFlags::RDONLY));
            rig.in_threads(2, move |rig, number| {
                let read = file.read(&rig.registered_buffer(68 * KIB), 68 * KIB).at(number as i64);
                let operands = rig.enqueue(&queue, &read);
                rig.synchronize(&queue);
                rig.expect_result(&operands, &read, 68 * KIB);
            });
        }),
    ]
}
