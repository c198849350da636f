//! Batches of many small reads, which a library may take together. Each must still end as if alone.

use rustix::fs::OFlags;

use super::batch::expect_complete_or_canceled;
use super::rig::{End, FILLER, Flaw, Rig, WORKERS};
use super::{DOCUMENTED, FILE_SYSTEM, KIB, case, input, noise, pieces, small, use_small_pieces};
use crate::Case;

const FILE_BYTES: usize = 13000;
/// Size, file offset and buffer offset. Our library takes them four at a time.
const EXTENTS: [(usize, usize, usize); 4 * WORKERS] = [
    // They meet in memory, and not in the file.
    (100, 7000, 0),
    (4096, 8192, 100),
    (5000, 4000, 4196),
    (1, 0, 9196),
    // They leave a gap, and go backwards.
    (200, 0, 10000),
    (200, 200, 10201),
    (200, 400, 9800),
    (200, 600, 9600),
    // They meet, but for what the end of the file leaves out.
    (300, FILE_BYTES - 100, 11000),
    (300, 1, 11300),
    (300, FILE_BYTES, 11600),
    (300, 2, 11900),
];

fn every_layout(rig: &Rig, flags: OFlags) {
    let ((file, bytes), buffer) = (input(rig, FILE_BYTES, flags), rig.registered_buffer(12500));
    let (mut batch, mut model) = (rig.batch(EXTENTS.len() as u32), vec![FILLER; buffer.size]);
    let entries = EXTENTS
        .map(|(size, at, skip)| file.read(&buffer, size).at(at as i64).skipping(skip as i64));
    let ends = EXTENTS.map(|(size, at, skip)| {
        let count = size.min(FILE_BYTES - at);
        model[skip..][..count].copy_from_slice(&bytes[at..][..count]);
        End::Complete(count)
    });
    rig.succeeds("submit", rig.submit(&mut batch, &entries));
    rig.expect_ends(&mut batch, &ends);
    rig.expect_buffer(&buffer, 0, &model);
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("neighbours/every_layout", FILE_SYSTEM, |rig| every_layout(rig, OFlags::RDONLY)),
        case("neighbours/every_layout_with_o_direct", FILE_SYSTEM, |rig| {
            every_layout(rig, OFlags::DIRECT);
        }),
        case("neighbours/other_buffers_and_a_write", FILE_SYSTEM, |rig| {
            let ((file, buffer, bytes), other) = (small(rig), rig.registered_buffer(600));
            let (mut entries, mut batch) = (pieces(&file, &buffer, 6, 100), rig.batch(6));
            entries[1].buffer = other.clone();
            entries[2] = file.write(&buffer, 100).at(5000).skipping(200);
            rig.succeeds("submit", rig.submit(&mut batch, &entries));
            rig.expect_all_complete(&mut batch);
            rig.expect_buffer(&other, 100, &bytes[100..200]);
            rig.expect_buffer(
                &buffer,
                0,
                &[&bytes[..100], &[FILLER; 200], &bytes[300..600]].concat(),
            );
            rig.expect_bytes("the file", &file.contents(), &[&bytes[..], &[FILLER; 100]].concat());
        }),
        case("neighbours/more_than_a_piece", FILE_SYSTEM, |rig| {
            use_small_pieces(rig);
            let (count, size) = (3 * WORKERS, 23 * KIB);
            let (file, bytes) = input(rig, count * size, OFlags::RDONLY);
            let (buffer, mut batch) = (rig.registered_buffer(bytes.len()), rig.batch(count as u32));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, count, size)));
            rig.expect_all_complete(&mut batch);
        }),
        case("neighbours/one_fails_alone", DOCUMENTED, |rig| {
            let (bytes, buffer) = (noise(900), rig.registered_buffer(900));
            let file = rig.create("input", &bytes, OFlags::RDONLY);
            rig.spoil(&file, 150, Flaw::Unreadable);
            let (file, mut batch) = (rig.registered(file), rig.batch(9));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 9, 100)));
            let mut ends = [End::Complete(100); 9];
            ends[1] = End::Failed(-libc::EIO as isize);
            rig.expect_ends(&mut batch, &ends);
        }),
        case("neighbours/a_stalled_file_holds_up_no_other", DOCUMENTED, |rig| {
            let (file, buffer, bytes) = small(rig);
            let slow = rig.create("slow", &bytes, OFlags::RDONLY);
            let (gate, mut entries) = (rig.stall(&slow), pieces(&file, &buffer, 6, 100));
            entries[0].file = rig.registered(slow);
            let mut batch = rig.batch(6);
            rig.succeeds("submit, with the first stalled", rig.submit(&mut batch, &entries));
            rig.gather(&mut batch, 5);
            rig.open_to_choice("the first, once five have ended", batch.end_of(0), None);
            gate.open();
            rig.expect_all_complete(&mut batch);
        }),
        case("neighbours/cancel_withdraws_those_behind_a_stalled_one", DOCUMENTED, |rig| {
            if !rig.is_ours() {
                rig.skip("another library's files cannot be stalled");
            }
            // One is left over, and its event shows that the cancel has come.
            let count = 4 * WORKERS + 1;
            let slow = rig.create("slow", &noise(100 * count), OFlags::RDONLY);
            let (gate, slow) = (rig.stall(&slow), rig.registered(slow));
            let (buffer, mut batch) = (rig.registered_buffer(100 * count), rig.batch(count as u32));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&slow, &buffer, count, 100)));
            gate.await_a_caller();
            let alias = batch.alias();
            let canceller =
                rig.beside("canceller", move |rig| rig.succeeds("cancel", rig.cancel(&alias)));
            rig.gather(&mut batch, 1);
            gate.open();
            canceller.join();
            expect_complete_or_canceled(rig, &mut batch, 0..count);
            let begun = (0..count).filter(|&entry| batch.end_of(entry) != Some(End::Canceled));
            rig.expect("at most one for each worker had begun", begun.count() <= WORKERS, true);
        }),
    ]
}
