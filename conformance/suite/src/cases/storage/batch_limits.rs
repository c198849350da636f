//! What a batch refuses.

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::{IoParameters, timespec};

use super::rig::{End, Io, Rig};
use super::{OBSERVED, WRONG_MODE, case, input, pieces, small};
use crate::Case;

/// A submit whose second entry `spoil` has made wrong must queue neither.
fn one_bad_entry(rig: &Rig, ours: Code, spoil: impl FnOnce(&mut Io)) {
    let ((file, _), whole) = (input(rig, 9000, OFlags::RDWR), rig.buffer(16384));
    let buffer = whole.part(4096, 8192);
    rig.given("registering", rig.register_buffer(&buffer));
    let (mut batch, good) = (rig.batch(2), pieces(&file, &buffer, 2, 4096));
    let mut spoilt = good.clone();
    spoil(&mut spoilt[1]);
    rig.refused("submit", rig.submit(&mut batch, &spoilt), ours);
    rig.expect_no_event(&mut batch);
    rig.expect_buffer(&whole, 0, &[]);
    rig.succeeds("submit it mended", rig.submit(&mut batch, &good));
    rig.expect_all_complete(&mut batch);
}

/// Libraries differ on whether an entry that `edit` has changed is refused.
fn odd_entry(rig: &Rig, ours: Code, flags: u32, edit: impl FnOnce(&mut IoParameters)) {
    let ((file, buffer, _), mut batch) = (small(rig), rig.batch(1));
    let code =
        rig.submit_edited(&mut batch, (&[file.read(&buffer, 100)], flags), |all| edit(&mut all[0]));
    rig.open_to_choice("submit", code, ours);
    match (code, flags) {
        (Code::SUCCESS, 0) => {}
        (Code::SUCCESS, _) => rig.expect_all_complete(&mut batch),
        _ => rig.expect_no_event(&mut batch),
    }
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("batch/capacities", OBSERVED, |rig| {
            rig.succeeds("open", rig.driver_open());
            for capacity in [0, 129, u32::MAX] {
                rig.refused(capacity, rig.try_batch(capacity).0, Code::INVALID_VALUE);
            }
            for capacity in [1, 128] {
                rig.succeeds(capacity, rig.try_batch(capacity).0);
            }
        }),
        case("batch/no_entries", OBSERVED, |rig| {
            rig.succeeds("open", rig.driver_open());
            rig.refused("submit", rig.submit(&mut rig.batch(1), &[]), Code::INVALID_VALUE);
        }),
        case("batch/more_than_its_capacity", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(2));
            rig.refused(
                "submit 3",
                rig.submit(&mut batch, &pieces(&file, &buffer, 3, 100)),
                Code::BATCH_FULL,
            );
            rig.expect_no_event(&mut batch);
            rig.expect_buffer(&buffer, 0, &[]);
        }),
        case("batch/more_than_its_free_slots", OBSERVED, |rig| {
            let ((file, buffer, bytes), mut batch) = (small(rig), rig.batch(4));
            let entries = pieces(&file, &buffer, 5, 1000);
            rig.succeeds("submit 3", rig.submit(&mut batch, &entries[..3]));
            rig.refused("submit 2", rig.submit(&mut batch, &entries[3..]), Code::BATCH_FULL);
            rig.expect_all_complete(&mut batch);
            rig.expect_buffer(&buffer, 0, &bytes[..3000]);
        }),
        case("batch/an_entry_overruns_its_buffer", OBSERVED, |rig| {
            one_bad_entry(rig, Code::INVALID_MAPPING_RANGE, |entry| entry.size += 1);
        }),
        case("batch/an_entry_has_a_negative_offset", OBSERVED, |rig| {
            one_bad_entry(rig, Code::INVALID_VALUE, |entry| entry.file_offset = -1);
        }),
        case("batch/an_entry_has_a_stale_handle", OBSERVED, |rig| {
            one_bad_entry(rig, Code::HANDLE_NOT_REGISTERED, |entry| {
                entry.file = rig.registered(rig.open("input", OFlags::RDONLY));
                rig.deregister_file(&entry.file);
            });
        }),
        case("batch/a_write_to_a_file_opened_for_reading", OBSERVED, |rig| {
            let ((file, bytes), buffer) =
                (input(rig, 5000, OFlags::RDONLY), rig.registered_buffer(8192));
            let mut batch = rig.batch(1);
            let code = rig.submit(&mut batch, &[file.write(&buffer, 100)]);
            rig.open_to_choice("submit", code, Code::SUCCESS);
            if code == Code::SUCCESS {
                rig.expect_ends(&mut batch, &[End::Failed(WRONG_MODE)]);
            }
            rig.expect_bytes("the file", &file.contents(), &bytes);
        }),
        case("batch/an_unknown_opcode", OBSERVED, |rig| {
            odd_entry(rig, Code::INVALID_VALUE, 0, |entry| entry.opcode = 2);
        }),
        case("batch/an_unknown_mode", OBSERVED, |rig| {
            odd_entry(rig, Code::INVALID_VALUE, 0, |entry| entry.mode = 0);
        }),
        case("batch/flags_are_ignored", OBSERVED, |rig| odd_entry(rig, Code::SUCCESS, 1, |_| ())),
        case("batch/counts_and_times_that_make_no_sense", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(2));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 2, 100)));
            let mut attempt = |counts, (tv_sec, tv_nsec)| {
                let result =
                    rig.try_collect(&mut batch, counts, Some(timespec { tv_sec, tv_nsec }));
                result.err().unwrap_or(Code::SUCCESS)
            };
            rig.refused("at least 2 of 1", attempt((2, 1), (1, 0)), Code::INVALID_VALUE);
            rig.refused("no room", attempt((0, 0), (1, 0)), Code::INVALID_VALUE);
            for time in [(-1, 0), (0, -1), (0, 1_000_000_000)] {
                rig.open_to_choice(
                    format_args!("a timeout of {time:?}"),
                    attempt((1, 1), time),
                    Code::INVALID_VALUE,
                );
            }
            if rig.is_ours() {
                rig.succeeds("the longest timeout", attempt((1, 1), (i64::MAX, 999_999_999)));
            }
            rig.expect_all_complete(&mut batch);
        }),
        case("batch/use_after_destroy", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(1));
            rig.destroy(&batch);
            let stale = Code::INVALID_VALUE;
            rig.refused("submit", rig.submit(&mut batch, &[file.read(&buffer, 100)]), stale);
            let now = Some(timespec { tv_sec: 0, tv_nsec: 0 });
            rig.open_to_choice("collect", rig.try_collect(&mut batch, (1, 1), now), Err(stale));
            rig.open_to_choice("cancel", rig.cancel(&batch), stale);
            rig.destroy(&batch);
            rig.expect_buffer(&buffer, 0, &[]);
        }),
    ]
}
