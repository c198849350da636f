//! The server under a hundred thousand schedules with faults.

use std::num::NonZeroU64;

use warpcall_suite::{Faults, Runner, builtin_cases, select};

/// Quick cases that write, most of which hold their writes to the files. They get the most seeds.
const WRITERS: [&str; 6] = [
    "ports/open_file/a_file_for_each_lane",
    "ports/write_to_stream/warps_append_to_one_file",
    "ring/copy_range/into_the_middle_and_past_the_end",
    "ring/write/by_path_and_by_handle_at_once",
    "ring/write/concurrent_appends",
    "ring/write/left_to_the_shutdown",
];

/// A quick case for each other kind of call to the host.
const OTHERS: [&str; 16] = [
    "ports/fseek/each_whence",
    "ports/printf_to_stream/mixed_sizes_in_llvm23",
    "ports/read_fgets/eof",
    "ports/rename/lanes_in_ascending_order",
    "ring/accept/and_receives",
    "ring/cd/down_up_and_through_a_link",
    "ring/chroot/is_for_good",
    "ring/close/ends_the_waits_on_a_socket",
    "ring/copy/failures_are_errnos",
    "ring/dlclose/once",
    "ring/ls/in_pages",
    "ring/pclose/waits_for_the_status",
    "ring/popen/reading",
    "ring/read/compressed_three_bytes",
    "ring/readline/stdin_keeps_the_rest",
    "ring/recv/flags",
];

#[test]
fn no_panic_hang_leak_or_lost_write_in_100_000_faulted_schedules() {
    let mut faulted = 0;
    for (names, share) in [(&WRITERS[..], 1000), (&OTHERS, 400)] {
        let cases = select(builtin_cases(), names).unwrap();
        for (faults, shares) in [(Faults::Hidden, 1), (Faults::Visible, 7), (Faults::Stop, 2)] {
            let runner =
                Runner::new().faults(faults).seeds(NonZeroU64::new(share * shares).unwrap());
            for case in runner.run(&cases).unwrap().cases {
                assert_eq!(case.finding, None, "{}", case.name);
                faulted += case.faulted.unwrap();
            }
        }
    }
    println!("{faulted} schedules met a fault");
    assert!(faulted >= 100_000, "only {faulted} schedules met a fault");
}

#[test]
fn every_suite_has_hidden_faults() {
    let names =
        [WRITERS[0], WRITERS[2], "storage/read/vectors", "streams/send/waits_for_a_receive"];
    for name in names {
        let cases = select(builtin_cases(), &[name]).unwrap();
        let faulted = |faults| {
            let report =
                Runner::new().faults(faults).seeds(NonZeroU64::new(8).unwrap()).run(&cases);
            let case = report.unwrap().cases.remove(0);
            assert_eq!(case.finding, None, "{name}");
            case.faulted.unwrap()
        };
        assert!(faulted(Faults::None) == 0 && faulted(Faults::Hidden) > 0, "{name}");
    }
}

/// A few of these schedules stop a warp between its count and its interrupt.
#[test]
fn a_warp_that_stops_at_the_doorbell_strands_no_other() {
    let cases = select(builtin_cases(), &["ports/doorbell/call_that_waits_for_a_job"]).unwrap();
    let runner = Runner::new().faults(Faults::Stop).seeds(NonZeroU64::new(4000).unwrap());
    assert_eq!(runner.run(&cases).unwrap().cases[0].finding, None);
}
