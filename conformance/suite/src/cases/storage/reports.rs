//! What has gone wrong for cuFile's users in public. Each case's basis is its report.

use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, OFlags, memfd_create};
use warpcall_cufile_abi::Code;

use super::batch::expect_complete_or_canceled;
use super::cap::{OVER_THE_CAP, PAGE, register_pages, set_cap};
use super::rig::{End, FILLER, Rig};
use super::{DIRECT, KIB, MIB, WRONG_MODE, case, input, noise, pieces, small, use_small_pieces};
use crate::{Case, Device, Rule};

/// The most that Linux moves in one call.
const SYSTEM_CALL_BYTES_MAX: usize = 0x7FFF_F000;

/// A registered file on which a write at 1 MiB fails.
fn full_disk(rig: &Rig) -> super::File {
    let file = rig.create("full", &[], OFlags::RDWR);
    rig.limit_size(&file, MIB as u64);
    rig.registered(file)
}

fn batches() -> Vec<Case> {
    let too_big = End::Failed(-libc::EFBIG as isize);
    vec![
        case("reports/failed_and_short_entries_show", "ai-dynamo/nixl pull 2146", move |rig| {
            let ((file, buffer, _), full, mut batch) = (small(rig), full_disk(rig), rig.batch(2));
            let entries = [
                full.write(&buffer, 4096).at(MIB as i64),
                file.read(&buffer, 4096).at(4096).skipping(4096),
            ];
            rig.succeeds("submit", rig.submit(&mut batch, &entries));
            rig.expect_ends(&mut batch, &[too_big, End::Complete(904)]);
            rig.expect_no_event(&mut batch);
        }),
        case("reports/events_are_not_positional", "kvcache-ai/Mooncake pull 2893", |rig| {
            let (buffer, mut gates, mut entries) =
                (rig.registered_buffer(3 * 4096), Vec::new(), Vec::new());
            for (number, size) in [100, 200, 300].into_iter().enumerate() {
                let file = rig.create(&format!("file{number}"), &noise(size), OFlags::RDONLY);
                gates.push(rig.stall(&file));
                entries
                    .push(rig.registered(file).read(&buffer, size).skipping(4096 * number as i64));
            }
            let mut batch = rig.batch(3);
            rig.succeeds("submit", rig.submit(&mut batch, &entries));
            for (number, gate) in gates.iter().enumerate().rev() {
                gate.open();
                rig.gather(&mut batch, 1);
                rig.open_to_choice(
                    format_args!("entry {number} ends next"),
                    batch.end_of(number).is_some(),
                    true,
                );
            }
            rig.expect_ends(&mut batch, &[100, 200, 300].map(End::Complete));
        }),
        case(
            "reports/a_failure_shows_beside_a_stalled_entry",
            "kvcache-ai/Mooncake issue 2916",
            move |rig| {
                let (slow, buffer) =
                    (rig.create("slow", &noise(4096), OFlags::RDONLY), rig.registered_buffer(8192));
                let (gate, slow, full, mut batch) =
                    (rig.stall(&slow), rig.registered(slow), full_disk(rig), rig.batch(2));
                let entries = [
                    full.write(&buffer, 4096).at(MIB as i64),
                    slow.read(&buffer, 4096).skipping(4096),
                ];
                rig.succeeds("submit", rig.submit(&mut batch, &entries));
                gate.await_a_caller();
                while batch.end_of(0).is_none() {
                    rig.gather(&mut batch, 1);
                }
                rig.check_end(&batch, 0, too_big);
                rig.open_to_choice(
                    "the other entry, once the failure shows",
                    batch.end_of(1),
                    None,
                );
                let opener = rig.beside("disk", move |_| gate.open());
                rig.succeeds("cancel", rig.cancel(&batch));
                // In the simulator this races with an entry that cancelling has not waited for.
                rig.contents(&buffer);
                expect_complete_or_canceled(rig, &mut batch, 1..2);
                opener.join();
            },
        ),
        case("reports/a_batch_of_129_leaves_no_handle", "ai-dynamo/nixl pull 2071", |rig| {
            let (file, buffer, _) = small(rig);
            let (code, mut batch) = rig.try_batch(129);
            rig.refused("make it", code, Code::INVALID_VALUE);
            rig.expect("its handle", batch.handle, 0);
            rig.refused(
                "submit to it",
                rig.submit(&mut batch, &[file.read(&buffer, 100)]),
                Code::INVALID_VALUE,
            );
        }),
    ]
}

fn many_on_streams(rig: &Rig) {
    let queues: Vec<_> = (0..16).map(|_| rig.queue()).collect();
    let ((file, bytes), buffer) = (input(rig, 64 * MIB, DIRECT), rig.registered_buffer(64 * MIB));
    // Each stream has a MiB of the buffer, and its last read is of the same MiB of the file.
    let read = |number: usize| {
        let (stream, laps_left) = (number % 16, 15 - number / 16);
        let at = (stream + 16 * laps_left) % 64 * MIB;
        rig.enqueue(
            &queues[stream],
            &file.read(&buffer, MIB).at(at as i64).skipping((stream * MIB) as i64),
        )
    };
    let results: Vec<_> = (0..256).map(read).collect();
    queues.iter().for_each(|queue| rig.synchronize(queue));
    rig.expect(
        "full counts of 256",
        results.iter().filter(|it| it.result() == MIB as isize).count(),
        256,
    );
    rig.expect_bytes("the last lap", &rig.contents(&buffer.part(0, 16 * MIB)), &bytes[..16 * MIB]);
    let whole = file.read(&buffer, 64 * MIB);
    // All 8 GiB would take a software device too long.
    let count = if rig.venue() == Device::Cuda { 128 } else { 2 };
    let results: Vec<_> = (0..count).map(|_| rig.enqueue(&queues[0], &whole)).collect();
    rig.synchronize(&queues[0]);
    rig.expect(
        "counts short of 64 MiB",
        results.iter().filter(|it| it.result() != 64 * MIB as isize).count(),
        0,
    );
    rig.expect_result(&results[count - 1], &whole, 64 * MIB);
}

fn above_2_gib(rig: &Rig) {
    const WINDOW: usize = 16 * MIB;
    let (size, tail) = (SYSTEM_CALL_BYTES_MAX + 8192, noise(16384));
    let sparse = rig.must("making a file", std::fs::File::create(rig.path("input")));
    rig.must("writing its end", sparse.write_all_at(&tail, (size - tail.len()) as u64));
    let file = rig.registered(rig.open("input", OFlags::RDONLY));
    let (buffer, mut done, mut calls) = (rig.hall_of_mirrors(WINDOW, size.div_ceil(WINDOW)), 0, 0);
    while done < size {
        match rig.attempt(&file.read(&buffer, size).after(done)) {
            (count @ 1.., _) => (done, calls) = (done + count as usize, calls + 1),
            outcome => rig.fail(
                Rule::Expectation,
                format_args!("after {done} bytes a read gives {outcome:?}"),
            ),
        }
    }
    rig.expect("the bytes read", done, size);
    rig.open_to_choice("the calls that it took", calls, 1);
    rig.expect_bytes("its end", &rig.contents(&buffer.part(size - tail.len(), tail.len())), &tail);
}

/// Closes the driver as a C++ object or a Python finaliser does, after everything else is over.
struct ClosesLast(Rig);

impl Drop for ClosesLast {
    fn drop(&mut self) {
        self.0.driver_close();
    }
}

fn others() -> Vec<Case> {
    vec![
        case("reports/hundreds_of_reads_on_streams", "NVIDIA/MagnumIO issue 18", many_on_streams)
            .large(),
        case("reports/the_cap_counts_the_cache", "NVIDIA/MagnumIO pull 27", |rig| {
            set_cap(rig, 2);
            let ((file, _), unregistered) = (input(rig, 100, OFlags::RDONLY), rig.buffer(PAGE));
            rig.transfer(&file.read(&unregistered, 100), 100);
            let pages = register_pages(rig, 1);
            rig.refused("a second page", rig.register_buffer(&unregistered), OVER_THE_CAP);
            rig.transfer(&file.read(&unregistered, 100).skipping(100), 100);
            rig.transfer(&file.read(&pages[0], 100), 100);
        }),
        case(
            "reports/a_refused_registration_leaks_nothing",
            "foundation-model-stack/fastsafetensors issue 28",
            |rig| {
                set_cap(rig, 2);
                let ((file, _), large) = (input(rig, 100, OFlags::RDONLY), rig.buffer(2 * PAGE));
                register_pages(rig, 1);
                for _ in 0..2 {
                    rig.refused("two pages more", rig.register_buffer(&large), OVER_THE_CAP);
                }
                rig.refused(
                    "deregister them",
                    rig.deregister_buffer(&large),
                    Code::MEMORY_NOT_REGISTERED,
                );
                register_pages(rig, 1);
                rig.transfer(&file.read(&large, 100), 100);
            },
        ),
        case(
            "reports/a_file_on_no_disk",
            "foundation-model-stack/fastsafetensors pull 87",
            |rig| {
                let memory = std::fs::File::from(
                    rig.must("making it", memfd_create("input", MemfdFlags::CLOEXEC)),
                );
                rig.must("filling it", memory.write_all_at(&noise(5000), 0));
                let witness = rig.must("duplicating it", memory.try_clone());
                let mut file = rig.adopt_descriptor("memfd", memory.into(), witness.into());
                let code = rig.register_file(&mut file);
                rig.open_to_choice("register", code, Code::SUCCESS);
                if code == Code::SUCCESS {
                    rig.transfer(&file.read(&rig.registered_buffer(5000), 5000), 5000);
                }
            },
        ),
        case("reports/descriptor_0_survives", "NVIDIA/DALI pull 5902", |rig| {
            let mut file = rig.create("input", &noise(5000), OFlags::RDONLY);
            rig.make_standard_input(&mut file);
            rig.configure("{ not JSON");
            let code = rig.driver_open();
            rig.open_to_choice("open", code, Code::DRIVER_INVALID_PROPS);
            rig.expect_use_count((code == Code::SUCCESS).into());
            rig.expect("descriptor 0 is intact", rig.is_intact(&file), true);
            rig.configure("{}");
            rig.succeeds("register descriptor 0", rig.register_file(&mut file));
            rig.transfer(&file.read(&rig.buffer(5000), 5000), 5000);
            rig.deregister_file(&file);
            rig.succeeds("close", rig.driver_close());
            rig.expect("descriptor 0 is intact", rig.is_intact(&file), true);
        }),
        // The judge is what runs after these: no file may stay open, and a process must exit cleanly.
        case("reports/the_end_with_everything_registered", "rapidsai/kvikio issue 497", |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(4));
            rig.succeeds(
                "submit, and never collect",
                rig.submit(&mut batch, &pieces(&file, &buffer, 4, 1000)),
            );
        }),
        case("reports/a_close_from_a_destructor", "NVIDIA/cudf issue 17121", |rig| {
            let (file, buffer, _) = small(rig);
            rig.transfer(&file.read(&buffer, 5000), 5000);
            rig.drop_last(ClosesLast(rig.clone()));
        }),
        case("reports/blocking_calls_do_not_wait_for_streams", "rapidsai/kvikio pull 437", |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            // The library sets itself up here, and not under a stream that is held.
            rig.transfer(&file.write(&buffer, 4096), 4096);
            let gate = rig.hold(&queue);
            rig.must("filling", queue.stream.fill(&buffer.place, 8192, 1));
            rig.expect(
                "write, with the fill still queued",
                rig.attempt(&file.write(&buffer, 8192)).0,
                8192,
            );
            gate.open();
            rig.open_to_choice("it wrote the old bytes", file.contents() == [FILLER; 8192], true);
            rig.synchronize(&queue);
            rig.transfer(&file.write(&buffer, 8192), 8192);
            rig.expect_bytes("the file", &file.contents(), &[1; 8192]);
        }),
        case("reports/one_request_above_2_gib", "ROCm/hipFile pull 165", above_2_gib).large(),
        case(
            "reports/a_payload_8_bytes_off",
            "foundation-model-stack/fastsafetensors issue 38",
            |rig| {
                use_small_pieces(rig);
                let (chunk, size) = (128 * KIB, 200 * KIB);
                let ((file, bytes), buffer) =
                    (input(rig, 8 + size, DIRECT), rig.registered_buffer(2 * chunk));
                for at in [0, chunk] {
                    rig.transfer(
                        &file.read(&buffer, chunk).at(8 + at as i64).skipping(at as i64),
                        chunk.min(size - at),
                    );
                }
                rig.expect_buffer(&buffer, 0, &bytes[8..]);
            },
        ),
        case("reports/a_write_only_file_fails_on_both_paths", "rapidsai/kvikio pull 559", |rig| {
            let (queue, (file, _)) = (rig.queue(), input(rig, 5000, OFlags::WRONLY));
            let read = file.read(&rig.registered_buffer(4096), 4096);
            rig.fails_cleanly(&read, (-1, libc::EBADF));
            rig.fails_in_order(&queue, &read, WRONG_MODE);
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [batches(), others()].concat()
}
