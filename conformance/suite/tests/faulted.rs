//! The server under a hundred thousand schedules with faults.

use std::num::NonZeroU64;

use warpcall_suite::{Faults, Runner, builtin_cases, select};

/// Quick cases that open, write, copy, close and connect. Most hold their writes to the files.
const CASES: [&str; 10] = [
    "ports/printf_to_stream/mixed_sizes_in_llvm23",
    "ports/write_to_stream/warps_append_to_one_file",
    "ring/accept/and_receives",
    "ring/close/ends_the_waits_on_a_socket",
    "ring/copy_range/into_the_middle_and_past_the_end",
    "ring/read/compressed_three_bytes",
    "ring/write/by_path_and_by_handle_at_once",
    "ring/write/concurrent_appends",
    "ring/write/left_to_the_shutdown",
    "ports/open_file/a_file_for_each_lane",
];

#[test]
fn no_panic_hang_leak_or_lost_write_in_100_000_faulted_schedules() {
    let (cases, mut faulted) = (select(builtin_cases(), &CASES).unwrap(), 0);
    for (faults, seeds) in [(Faults::Hidden, 1000), (Faults::Visible, 8000), (Faults::Stop, 2500)] {
        let report = Runner::new()
            .faults(faults)
            .seeds(NonZeroU64::new(seeds).unwrap())
            .run(&cases)
            .unwrap();
        for case in report.cases {
            assert_eq!(case.finding, None, "{}", case.name);
            faulted += case.faulted.unwrap();
        }
    }
    println!("{faulted} schedules met a fault");
    assert!(faulted >= 100_000, "only {faulted} schedules met a fault");
}
