//! Reads of several pieces, which a library may make side by side. They must end as if in order.

use rustix::fs::OFlags;

use super::rig::{Buffer, End, FILLER, File, Flaw, Rig, WORKERS};
use super::{DOCUMENTED, FILE_SYSTEM, KIB, case, input, noise, pieces, use_small_pieces};
use crate::Case;

const PIECE: usize = 64 * KIB;
/// Two pieces and the start of a third.
const SIZE: usize = 2 * PIECE + 100;

/// A file with a flaw, its bytes, and a buffer for them.
fn flawed(rig: &Rig, at: usize, flaw: Flaw) -> (File, Vec<u8>, Buffer) {
    use_small_pieces(rig);
    let bytes = noise(SIZE);
    let file = rig.create("input", &bytes, OFlags::RDONLY);
    rig.spoil(&file, at, flaw);
    (rig.registered(file), bytes, rig.registered_buffer(SIZE))
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("pieces/the_file_ends_in_each", FILE_SYSTEM, |rig| {
            use_small_pieces(rig);
            let (file, bytes) = input(rig, SIZE, OFlags::RDONLY);
            let buffer = rig.registered_buffer(SIZE);
            for left in [1, PIECE, PIECE + 1, 2 * PIECE + 1] {
                rig.set(&buffer, &vec![FILLER; SIZE]);
                rig.transfer(&file.read(&buffer, SIZE).at((SIZE - left) as i64), left);
                rig.expect_buffer(&buffer, 0, &bytes[SIZE - left..]);
            }
        }),
        case("pieces/from_four_threads", FILE_SYSTEM, |rig| {
            use_small_pieces(rig);
            let (file, _) = input(rig, PIECE + 4, OFlags::RDONLY);
            rig.in_threads(4, move |rig, number| {
                let buffer = rig.registered_buffer(PIECE + 1);
                rig.transfer(&file.read(&buffer, PIECE + 1).at(number as i64), PIECE + 1);
            });
        }),
        case("pieces/of_a_batch_entry", FILE_SYSTEM, |rig| {
            use_small_pieces(rig);
            let (file, bytes) = input(rig, SIZE - 1, OFlags::RDONLY);
            let (buffer, mut batch) = (rig.registered_buffer(SIZE), rig.batch(1));
            rig.succeeds("submit", rig.submit(&mut batch, &[file.read(&buffer, SIZE)]));
            rig.expect_ends(&mut batch, &[End::Complete(SIZE - 1)]);
            rig.expect_buffer(&buffer, 0, &bytes);
        }),
        case("pieces/a_read_does_not_wait_for_stalled_entries", DOCUMENTED, |rig| {
            use_small_pieces(rig);
            let (file, bytes) = input(rig, PIECE + 1, OFlags::RDONLY);
            let slow = rig.create("slow", &bytes[..WORKERS], OFlags::RDONLY);
            let (gate, slow) = (rig.stall(&slow), rig.registered(slow));
            let (buffer, mut batch) = (rig.registered_buffer(WORKERS), rig.batch(WORKERS as u32));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&slow, &buffer, WORKERS, 1)));
            rig.transfer(&file.read(&rig.registered_buffer(bytes.len()), bytes.len()), bytes.len());
            if rig.is_ours() {
                rig.expect_no_event(&mut batch);
            }
            gate.open();
            rig.expect_all_complete(&mut batch);
        }),
    ];
    for (piece, at) in [("first", 10), ("second", PIECE + 10)] {
        cases.extend([
            case(&format!("pieces/the_file_grows_past_the_{piece}"), DOCUMENTED, move |rig| {
                let (file, bytes, buffer) = flawed(rig, at, Flaw::End);
                rig.transfer(&file.read(&buffer, SIZE), at);
                rig.expect_buffer(&buffer, 0, &bytes[..at]);
            }),
            case(&format!("pieces/the_{piece}_fails"), DOCUMENTED, move |rig| {
                let (file, _, buffer) = flawed(rig, at, Flaw::Unreadable);
                rig.fails(&file.read(&buffer, SIZE), (-1, libc::EIO));
            }),
        ]);
    }
    cases
}
