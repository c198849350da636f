//! The counted driver.

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;

use super::rig::{Batch, End};
use super::{DIRECT, DOCUMENTED, OBSERVED, case, input, noise, pieces, small};
use crate::Case;

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("driver/counts_opens_and_closes", OBSERVED, |rig| {
            rig.expect_use_count(0);
            for count in [1, 2] {
                rig.succeeds("open", rig.driver_open());
                rig.expect_use_count(count);
            }
            for count in [1, 0] {
                rig.succeeds("close", rig.driver_close());
                rig.expect_use_count(count);
            }
            rig.refused("one close too many", rig.driver_close(), Code::DRIVER_NOT_INITIALIZED);
            rig.expect_use_count(0);
        }),
        case("driver/opens_for_a_handle", OBSERVED, |rig| {
            input(rig, 10, OFlags::RDONLY);
            rig.expect_use_count(1);
            rig.registered_buffer(4096);
            rig.expect_use_count(1);
            rig.succeeds("open", rig.driver_open());
            rig.expect_use_count(2);
        }),
        case("driver/opens_for_a_buffer", OBSERVED, |rig| {
            rig.registered_buffer(4096);
            rig.expect_use_count(1);
            rig.succeeds("open", rig.driver_open());
            rig.expect_use_count(2);
        }),
        case("driver/opens_once_for_64_threads", OBSERVED, |rig| {
            let buffer = rig.buffer(64 * 64);
            let parts = buffer.clone();
            rig.in_threads(64, move |rig, number| {
                rig.given("registering", rig.register_buffer(&parts.part(64 * number, 64)));
            });
            rig.expect_use_count(1);
            let kept = (0..64).map(|number| rig.deregister_buffer(&buffer.part(64 * number, 64)));
            rig.expect(
                "registrations kept",
                kept.filter(|&code| code == Code::SUCCESS).count(),
                64,
            );
        }),
        case("driver/the_last_close_drops_registrations", OBSERVED, |rig| {
            let (mut file, buffer, bytes) = small(rig);
            rig.succeeds("close", rig.driver_close());
            rig.succeeds("open again", rig.driver_open());
            rig.refused(
                "deregister the buffer",
                rig.deregister_buffer(&buffer),
                Code::MEMORY_NOT_REGISTERED,
            );
            rig.refuses(&file.read(&buffer, 100), Code::HANDLE_NOT_REGISTERED);
            rig.succeeds("register the file again", rig.register_file(&mut file));
            rig.succeeds("register the buffer again", rig.register_buffer(&buffer));
            rig.transfer(&file.read(&buffer, 5000), 5000);
            rig.expect_buffer(&buffer, 0, &bytes);
        }),
        case("driver/the_last_close_drops_streams", DOCUMENTED, |rig| {
            let queue = rig.queue();
            for _ in 0..2 {
                rig.succeeds("open", rig.driver_open());
                rig.succeeds("register the stream", rig.register_stream(&queue, 0));
                rig.succeeds("close", rig.driver_close());
            }
        }),
        case("driver/an_earlier_close_drops_nothing", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            rig.succeeds("open", rig.driver_open());
            rig.succeeds("close", rig.driver_close());
            rig.transfer(&file.read(&buffer, 5000), 5000);
            rig.succeeds("deregister the buffer", rig.deregister_buffer(&buffer));
        }),
        case("driver/calls_while_it_is_closed", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            rig.succeeds("close", rig.driver_close());
            rig.fails_cleanly(&file.read(&buffer, 100), (-1, libc::EINVAL));
            rig.fails_cleanly(&file.write(&buffer, 100), (-1, libc::EINVAL));
            rig.refused(
                "deregister the buffer",
                rig.deregister_buffer(&buffer),
                Code::DRIVER_CLOSING,
            );
            rig.open_to_choice("cancel a null batch", rig.cancel(&Batch::default()), Code::SUCCESS);
            rig.open_to_choice("the use count", rig.use_count(), 0);
            rig.open_to_choice("make a batch", rig.try_batch(1).0, Code::INTERNAL_ERROR);
        }),
        case("driver/closed_under_a_batch", DOCUMENTED, |rig| {
            let (file, _) = input(rig, 4096, OFlags::RDONLY);
            let (buffer, mut batch) = (rig.registered_buffer(4096), rig.batch(8));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 8, 512)));
            rig.open_to_choice("close", rig.driver_close(), Code::SUCCESS);
            if !rig.is_ours() {
                return;
            }
            // Reading the buffer races with any entry that is still running.
            let settled = rig.contents(&buffer);
            rig.drain(&mut batch);
            let closed = End::Failed(-Code::DRIVER_CLOSING.0 as isize);
            for entry in (0..8).filter(|&entry| batch.end_of(entry) != Some(closed)) {
                rig.check_end(&batch, entry, End::Complete(512));
            }
            rig.expect(
                "each entry is complete or closed, and none runs later",
                rig.contents(&buffer) == settled,
                true,
            );
        }),
        case("driver/closed_under_a_stream", DOCUMENTED, |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            if !rig.is_ours() {
                rig.skip("what a library does with a stream that outlives its driver is undefined");
            }
            let gate = rig.hold(&queue);
            let operands = rig.enqueue(&queue, &file.read(&buffer, 100));
            rig.succeeds("close", rig.driver_close());
            rig.succeeds("open again", rig.driver_open());
            gate.open();
            rig.synchronize(&queue);
            rig.expect_failure(&operands, "the read", -Code::DRIVER_CLOSING.0 as isize);
            rig.expect_buffer(&buffer, 0, &[]);
        }),
        case("driver/every_call_from_three_threads", DOCUMENTED, |rig| {
            rig.succeeds("open", rig.driver_open());
            rig.in_threads(3, |rig, number| {
                rig.given("opening", rig.driver_open());
                let bytes = &noise(9000)[number..];
                let file = rig.registered(rig.create(&format!("file{number}"), bytes, DIRECT));
                let (buffer, mut batch) = (rig.registered_buffer(8192), rig.batch(2));
                rig.given("submitting", rig.submit(&mut batch, &pieces(&file, &buffer, 2, 4096)));
                rig.expect_all_complete(&mut batch);
                rig.destroy(&batch);
                rig.transfer(&file.write(&buffer, 8192).at(100), 8192);
                rig.given("deregistering", rig.deregister_buffer(&buffer));
                rig.deregister_file(&file);
                rig.given("closing", rig.driver_close());
            });
            rig.expect_use_count(1);
        }),
        case("driver/version", DOCUMENTED, |rig| {
            let version = rig.version();
            rig.expect("1000 x major + 10 x minor", version >= 1000 && version % 10 == 0, true);
            rig.open_to_choice("the version", version, 1200);
        }),
    ]
}
