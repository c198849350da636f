//! What NVIDIA's and AMD's own example programs do, with the data checked.

use warpcall_world::Direction;

use super::cap::OVER_THE_CAP;
use super::rig::Rig;
use super::{DIRECT, KIB, MIB, case, noise};
use crate::Case;

const CAP_SAMPLE: &str = "NVIDIA's cuFile sample 12, and std::fs";

/// Two threads register `count` buffers of `size` each, which is the cap, and read through them all.
fn two_threads_at_the_cap(rig: &Rig, count: usize, size: usize) {
    let kib = 2 * count * size / KIB;
    rig.succeeds(format_args!("set a cap of {kib} KiB"), rig.set_pinned_max(kib));
    let buffers: Vec<_> = (0..2 * count).map(|_| rig.buffer(size)).collect();
    let (for_threads, bytes) = (buffers.clone(), noise(2 * size + 1));
    rig.in_threads(2, move |rig, number| {
        let file = rig.registered(rig.create(&format!("file{number}"), &bytes[number..], DIRECT));
        let own = &for_threads[number * count..][..count];
        own.iter().for_each(|buffer| rig.given("registering", rig.register_buffer(buffer)));
        for (buffer, step) in own.iter().flat_map(|buffer| [(buffer, 0), (buffer, 1)]) {
            rig.quietly(&file.read(buffer, size).at((step * size) as i64), size);
        }
        rig.expect_buffer(&own[count - 1], 0, &bytes[number + size..][..size]);
    });
    rig.expect_use_count(1);
    // That the cap is enforced has cases of its own, so the workload passes without it.
    rig.open_to_choice("one byte more", rig.register_buffer(&rig.buffer(1)), OVER_THE_CAP);
    buffers.iter().for_each(|buffer| rig.given("deregistering", rig.deregister_buffer(buffer)));
}

/// `count` entries read 16 bytes each, and as many write them to one block, each by its own descriptor.
fn pieces_of_one_block(rig: &Rig, count: usize) {
    let buffers: Vec<_> = (0..count).map(|_| rig.registered_buffer(4096)).collect();
    rig.succeeds("open", rig.driver_open());
    rig.expect_use_count(2);
    let (bytes, output) = (noise(4096), rig.create("output", &[], DIRECT));
    rig.create("input", &bytes, DIRECT);
    for (name, direction) in [("input", Direction::Read), ("output", Direction::Write)] {
        let entry = |(number, buffer): (i64, _)| {
            rig.registered(rig.open(name, DIRECT)).io(direction, buffer, 16).at(16 * number)
        };
        let (entries, mut batch): (Vec<_>, _) =
            ((0..).zip(&buffers).map(entry).collect(), rig.batch(count as u32));
        rig.given("submitting", rig.submit(&mut batch, &entries));
        rig.expect_all_complete(&mut batch);
        rig.destroy(&batch);
        entries.iter().for_each(|entry| rig.deregister_file(&entry.file));
    }
    rig.expect_bytes("the output", &output.contents(), &bytes[..16 * count]);
    rig.given("closing", rig.driver_close());
    rig.given("closing", rig.driver_close());
}

pub(super) fn cases() -> Vec<Case> {
    const BATCH_TEST: &str = "AMD's hipFile batch test, and std::fs";
    vec![
        case("workloads/two_threads_reach_a_small_cap", CAP_SAMPLE, |rig| {
            two_threads_at_the_cap(rig, 2, 64 * KIB)
        }),
        case("workloads/two_threads_reach_a_cap_of_128_mib", CAP_SAMPLE, |rig| {
            two_threads_at_the_cap(rig, 64, MIB)
        })
        .large(),
        case("workloads/sixteen_pieces_of_one_block", BATCH_TEST, |rig| {
            pieces_of_one_block(rig, 16)
        }),
        case("workloads/one_to_sixteen_pieces_of_one_block", BATCH_TEST, |rig| {
            (1..=16).for_each(|count| pieces_of_one_block(rig, count));
        })
        .large(),
    ]
}
