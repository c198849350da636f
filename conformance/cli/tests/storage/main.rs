//! C programs on the libraries, by themselves and under `warpcall storage`.

mod command_line;
mod linking;
mod rig;
mod rpc_server;

use std::collections::BTreeSet;
use std::path::Path;

use rig::{CUDA, LIBRARIES, Rig, WARPCALL, run};

#[test]
fn two_threads_reach_the_pinned_cap_exactly() {
    Rig::with_program("pinned_cap", CUDA).expect_clean(&[], 3);
}

#[test]
fn sixteen_writes_share_one_block_through_hipfile() {
    Rig::with_program("one_block", &["-lhipfile", "-lamdhip64"]).expect_clean(&[], 4);
}

#[test]
fn bad_arguments_get_their_codes_and_change_nothing() {
    Rig::with_program("bad_arguments", CUDA).expect_clean(&[], 2);
}

#[test]
fn each_mistake_is_caught_and_its_correct_twin_passes() {
    let rig = Rig::with_program("mistakes", CUDA);
    for (scene, options, evidence) in [
        ("positional_events", "", "of 4 entries in flight"),
        ("short_read", "", "cut a blocking read of 16384 bytes"),
        ("short_entry", "", "cut a batch read of 16384 bytes"),
        ("early_look", "", "as a batch read of 4096 bytes was still in flight"),
        ("unwaited_stream", "", "as a stream-ordered read of 4096 bytes was still in flight"),
        ("free_in_flight", "", "failed: freed in flight: 16384 bytes"),
        ("free_on_the_host", "", "4096 bytes were freed or overwritten"),
        ("free_on_another_stream", "", "has not waited for a stream-ordered read"),
        ("default_stream_race", "", "failed: race: a blocking write of 512 bytes"),
        ("fill_over_a_read", "", "failed: race: a batch read of 4096 bytes"),
        ("fill_over_a_write", "", "failed: race: a batch write of 4096 bytes"),
        ("idle_function", "", "failed: race: a blocking write of 512 bytes"),
        ("gate_opened_early", "", "failed: race: a batch read of 4096 bytes"),
        ("ignored_error", "--errors", "with EIO"),
    ] {
        let command = format!("--seeds 8 {options} -- ./program {scene}");
        rig.storage(&command).expect(0, "8 seeds, 0 to 7, passed\n");
        let story = rig.storage(&format!("{command} wrong")).expect(1, evidence);
        let replay = story.lines().last().unwrap().replace("replay: warpcall", "\"$0\"");
        assert_eq!(run(rig.command("sh").args(["-c", &replay, WARPCALL])).expect(1, ""), story);
    }
    rig.plainly(&["short_read", "wrong"]).expect(0, "");
    rig.storage("--seeds 4 --no-short -- ./program short_read wrong").expect(0, "passed");
    rig.storage("--seeds 4 -- ./program ignored_error wrong").expect(0, "passed");
    rig.storage("-- sh -c './program free_in_flight wrong; true'").expect(1, "freed in flight");
}

#[test]
fn correct_programs_raise_no_alarm() {
    let rig = Rig::with_program("correct", CUDA);
    for (scene, seeds) in [
        ("undelivered_bytes", 16),
        ("polling", 8),
        ("pipeline", 4),
        ("pageable_relay", 2),
        ("function_waits_for_a_call", 2),
        ("gated_work", 2),
        ("wait_from_atexit", 2),
        ("late_operands", 4),
        ("unannounced_waits", 1),
        ("exit_in_flight", 2),
        ("close_from_destructor", 2),
    ] {
        rig.expect_clean(&[scene], seeds);
    }
    let waits = || rig.storage("--seeds 1 --timeout 15 ./program many_brief_waits");
    // Of 25, the middle 5 are left out.
    let story = waits().expect(0, "for 1 events expire\n  (5 more)\n");
    assert_eq!(waits().expect(0, "passed"), story);
}

#[test]
fn the_runtime_works_and_refuses_kernels() {
    let rig = Rig::with_program("runtime", CUDA);
    rig.expect_clean(&["everything"], 4);
    rig.plainly(&["last_device"]).expect(0, "warpcall stand-in 0 has 16 GiB");
    rig.storage("--seeds 1 --devices 3 ./program last_device").expect(0, "stand-in 2 has");
    rig.plainly(&["kernel"]).expect(0, "cannot run kernels");
    rig.storage("./program kernel").expect(2, "error: the program called cudaLaunchKernel");
}

#[test]
fn the_example_prints_the_same_checksums_whatever_is_done_to_it() {
    let (rig, package) = (Rig::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let example = package.join("../../protocol/ffi/cufile/examples/checksums.c");
    rig.build(&example, &LIBRARIES.join("stand-in/lib"), CUDA);
    let plain = rig.plainly(&["."]).expect(0, "");
    // Three shapes, each moved alike by blocking calls and by a batch.
    let results = plain.lines().take(6).map(|line| line.split_once(' ').unwrap().1.trim());
    assert_eq!((plain.lines().count(), results.collect::<BTreeSet<_>>().len()), (9, 3));
    let indented: String = plain.lines().map(|line| format!("  {line}\n")).collect();
    for seed in [0, 2] {
        let story =
            rig.storage(&format!("--seed {seed} --seeds 1 ./program .")).expect(0, &indented);
        assert!(story.contains("cut a stream-ordered"), "{story}");
    }
}
