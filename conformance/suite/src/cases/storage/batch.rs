//! Batches that are accepted: events, waiting, slots and cancelling.

use std::time::Duration;

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;

use super::rig::{Batch, End, FILLER, Rig};
use super::{DIRECT, DOCUMENTED, OBSERVED, case, input, noise, pieces, small};
use crate::{Case, Rule};

const BRIEFLY: Duration = Duration::from_millis(2);

/// Requires each entry, a read, to be complete, or else cancelled and to have touched nothing.
#[track_caller]
pub(super) fn expect_complete_or_canceled(
    rig: &Rig,
    batch: &mut Batch,
    entries: std::ops::Range<usize>,
) {
    rig.drain(batch);
    for number in entries {
        let io = &batch.entries[number];
        if batch.end_of(number) == Some(End::Canceled) {
            let part = rig.contents(&io.buffer.part(io.buffer_offset as usize, io.size));
            rig.compare(Rule::Range, "a cancelled entry's buffer", &part, &vec![FILLER; io.size]);
        } else {
            rig.check_end(batch, number, End::Complete(io.size));
        }
    }
    rig.say("every entry has one event, complete or cancelled");
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("batch/reads_and_writes_of_every_size", DOCUMENTED, |rig| {
            let ((file, buffer, bytes), source) = (small(rig), rig.registered_buffer(8192));
            let (output, mut batch) =
                (rig.registered(rig.create("output", &[], DIRECT)), rig.batch(5));
            rig.set(&source, &bytes);
            let entries = [
                file.read(&buffer, 1),
                output.write(&source, 4096),
                file.read(&buffer, 4000).at(1).skipping(1),
                output.write(&source, 904).at(4096).skipping(4096),
                file.read(&buffer, 999).at(4001).skipping(4001),
            ];
            rig.succeeds("submit", rig.submit(&mut batch, &entries));
            rig.expect_ends(&mut batch, &[1, 4096, 4000, 904, 999].map(End::Complete));
            rig.expect_buffer(&buffer, 0, &bytes);
            rig.expect_bytes("the output", &output.contents(), &bytes);
        }),
        case("batch/unregistered_memory", DOCUMENTED, |rig| {
            let (file, bytes) = input(rig, 4000, OFlags::RDONLY);
            let (buffer, mut batch) = (rig.buffer(4096), rig.batch(4));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 4, 1000)));
            rig.expect_all_complete(&mut batch);
            rig.expect_buffer(&buffer, 0, &bytes);
        }),
        case("batch/reads_across_and_past_the_end", OBSERVED, |rig| {
            let ((file, buffer, bytes), mut batch) = (small(rig), rig.batch(2));
            let entries = [
                file.read(&buffer, 4096).at(4096),
                file.read(&buffer, 4096).at(8192).skipping(4096),
            ];
            rig.succeeds("submit", rig.submit(&mut batch, &entries));
            rig.expect_ends(&mut batch, &[End::Complete(904), End::Complete(0)]);
            rig.expect_buffer(&buffer, 0, &bytes[4096..]);
        }),
        case("batch/an_entry_of_no_bytes", DOCUMENTED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(1));
            let code = rig.submit(&mut batch, &[file.read(&buffer, 0)]);
            rig.open_to_choice("submit", code, Code::SUCCESS);
            if code == Code::SUCCESS {
                rig.expect_ends(&mut batch, &[End::Complete(0)]);
            }
        }),
        case("batch/a_failure_is_minus_errno", OBSERVED, |rig| {
            let (file, buffer) =
                (rig.create("output", &[], OFlags::RDWR), rig.registered_buffer(8192));
            rig.limit_size(&file, 1 << 20);
            let (file, mut batch) = (rig.registered(file), rig.batch(2));
            rig.succeeds(
                "submit",
                rig.submit(
                    &mut batch,
                    &[file.write(&buffer, 4096).at(1 << 20), file.write(&buffer, 4096)],
                ),
            );
            rig.expect_ends(&mut batch, &[End::Failed(-libc::EFBIG as isize), End::Complete(4096)]);
        }),
        case("batch/events_that_do_not_fit_come_later", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(7));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 7, 700)));
            for count in [3, 1, 3] {
                rig.gather(&mut batch, count);
                rig.say(format_args!("collect {count} -> {count}"));
            }
            rig.expect_all_complete(&mut batch);
            rig.expect_no_event(&mut batch);
        }),
        case("batch/the_wait_is_capped_at_what_is_outstanding", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(8));
            rig.expect("wait for 1 of an idle batch", rig.collect(&mut batch, (1, 8), None), 0);
            rig.succeeds("submit 3", rig.submit(&mut batch, &pieces(&file, &buffer, 3, 100)));
            rig.expect("wait for 8", rig.collect(&mut batch, (8, 8), None), 3);
            rig.expect_all_complete(&mut batch);
        }),
        case("batch/a_timeout_is_success_with_fewer_events", DOCUMENTED, |rig| {
            let (file, buffer, _) = small(rig);
            let slow = rig.create("slow", &noise(100), OFlags::RDONLY);
            let (gate, slow, mut batch) = (rig.stall(&slow), rig.registered(slow), rig.batch(2));
            let entries = [slow.read(&buffer, 100), file.read(&buffer, 100).skipping(4096)];
            rig.succeeds("submit, with the first stalled", rig.submit(&mut batch, &entries));
            rig.gather(&mut batch, 1);
            rig.open_to_choice("the second has overtaken it", batch.end_of(1).is_some(), true);
            rig.open_to_choice("poll", rig.collect(&mut batch, (1, 2), Some(Duration::ZERO)), 0);
            rig.open_to_choice("wait for none", rig.collect(&mut batch, (0, 2), Some(BRIEFLY)), 0);
            let started = rig.clock().monotonic();
            rig.open_to_choice("wait briefly", rig.collect(&mut batch, (1, 2), Some(BRIEFLY)), 0);
            rig.open_to_choice(
                "the time has passed",
                rig.clock().monotonic() - started >= BRIEFLY,
                true,
            );
            gate.open();
            rig.expect_all_complete(&mut batch);
        }),
        case("batch/only_collecting_frees_a_slot", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(2));
            let entries = pieces(&file, &buffer, 3, 1000);
            rig.succeeds("submit 2", rig.submit(&mut batch, &entries[..2]));
            rig.sleep(BRIEFLY);
            rig.refused("a third", rig.submit(&mut batch, &entries[2..]), Code::BATCH_FULL);
            rig.gather(&mut batch, 1);
            rig.succeeds("the third, after one event", rig.submit(&mut batch, &entries[2..]));
            rig.expect_all_complete(&mut batch);
        }),
        case("batch/submits_accumulate_and_it_is_reused", OBSERVED, |rig| {
            let ((file, buffer, bytes), mut batch) = (small(rig), rig.batch(5));
            for round in pieces(&file, &buffer, 10, 500).chunks(5) {
                rig.succeeds("submit 2", rig.submit(&mut batch, &round[..2]));
                rig.succeeds("submit 3", rig.submit(&mut batch, &round[2..]));
                rig.expect_all_complete(&mut batch);
            }
            rig.expect_buffer(&buffer, 0, &bytes);
        }),
        case("batch/two_keep_their_events_apart", DOCUMENTED, |rig| {
            let (file, buffer, _) = small(rig);
            let (mut kept, mut canceled, entries) =
                (rig.batch(6), rig.batch(2), pieces(&file, &buffer, 8, 600));
            rig.succeeds("submit to one", rig.submit(&mut kept, &entries[..6]));
            rig.succeeds("submit to the other", rig.submit(&mut canceled, &entries[6..]));
            rig.succeeds("cancel the other", rig.cancel(&canceled));
            rig.expect_all_complete(&mut kept);
        }),
        case("batch/cancel_gives_every_entry_its_event", DOCUMENTED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(8));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 8, 600)));
            rig.succeeds("cancel", rig.cancel(&batch));
            // In the simulator this races with any entry that is still running.
            rig.contents(&buffer);
            expect_complete_or_canceled(rig, &mut batch, 0..8);
            rig.succeeds(
                "submit again",
                rig.submit(&mut batch, &[file.read(&buffer, 100).skipping(8000)]),
            );
            rig.drain(&mut batch);
            rig.check_end(&batch, 8, End::Complete(100));
        }),
        case("batch/cancel_withdraws_what_has_not_begun", DOCUMENTED, |rig| {
            let (slow, buffer) =
                (rig.create("slow", &noise(800), OFlags::RDONLY), rig.registered_buffer(800));
            let (gate, slow, mut batch) = (rig.stall(&slow), rig.registered(slow), rig.batch(8));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&slow, &buffer, 8, 100)));
            gate.await_a_caller();
            let alias = batch.alias();
            let canceller =
                rig.beside("canceller", move |rig| rig.succeeds("cancel", rig.cancel(&alias)));
            rig.gather(&mut batch, 1);
            let canceled = (0..8).any(|entry| batch.end_of(entry) == Some(End::Canceled));
            rig.open_to_choice("the first event is a cancellation", canceled, true);
            gate.open();
            canceller.join();
            expect_complete_or_canceled(rig, &mut batch, 0..8);
            rig.open_to_choice(
                "the first entry, which had begun",
                batch.end_of(0) == Some(End::Canceled),
                false,
            );
        }),
        case("batch/destroy_waits_for_what_is_running", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(8));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 8, 600)));
            rig.destroy(&batch);
            rig.set(&buffer, &[0; 8192]);
            rig.sleep(BRIEFLY);
            rig.open_to_choice(
                "nothing lands afterwards",
                rig.contents(&buffer) == [0; 8192],
                true,
            );
        }),
    ]
}
