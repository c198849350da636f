//! libc's calls. The kernels check each result, and these check what the host saw.

use std::fs;

use warpcall_cuda::{Permission, Release};
use warpcall_server::Event;
use warpcall_world::Output;

use crate::rig::{Device, Rig, Setup, Shape};

/// One release for each numbering and layout, and whether its lanes are packed.
const LAYOUTS: [(Release, bool); 4] = [
    (Release::Llvm19, false),
    (Release::Llvm20, false),
    (Release::Llvm23, false),
    (Release::Llvm23, true),
];

on_both_devices!(
    streams,
    standard_streams_and_commands,
    printf_from_diverged_lanes,
    printf_converts_mismatched_arguments,
    host_calls,
    malloc_and_free_under_a_resident_kernel,
    exit_and_abort_stop_the_other_threads,
);

fn streams(device: Device) {
    for (release, is_packed) in LAYOUTS {
        let rig = Rig::new(device, Setup { release, is_packed, ..Setup::default() });
        rig.run("libc_streams", device.crowd());
        assert_eq!(fs::read_dir(rig.path("")).unwrap().count(), 0);
        assert_eq!(rig.finish().open_handles, 0);
    }
}

fn standard_streams_and_commands(device: Device) {
    for (release, is_packed) in LAYOUTS {
        let allowed = &[Permission::Commands];
        let setup = Setup { release, is_packed, allowed, input: b"in\nmore", ..Setup::default() };
        let rig = Rig::new(device, setup);
        rig.run("libc_standard_streams", Shape::ONE);
        assert_eq!(rig.written(Output::Stdout), "out, and a line\n");
        assert_eq!(rig.written(Output::Stderr), "in\n");
    }
}

fn printf_from_diverged_lanes(device: Device) {
    let line = |thread: u32| match (thread % 5, thread % 3) {
        (4, _) => format!("{thread} c1 0xffffffffffffffff\n"),
        (_, 0) => format!("{thread} {thread:04}own 0.5 two -5\n"),
        (_, 1) => format!("{thread} {thread:04}own 5.000000e-01\n"),
        _ => format!("{thread}\n"),
    };
    let sorted = |text: &str| {
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let lines: Vec<String> = (0..device.crowd().threads()).map(line).collect();
    for (release, is_packed) in LAYOUTS {
        let rig = Rig::new(device, Setup { release, is_packed, ..Setup::default() });
        let mut counts = vec![0; lines.len()];
        rig.run_with("libc_printf", device.crowd(), &mut counts);
        assert!(counts.into_iter().map(usize::from).eq(lines.iter().map(String::len)));
        let file = fs::read_to_string(rig.path("printed")).unwrap();
        for text in [rig.written(Output::Stdout), rig.written(Output::Stderr), file] {
            // Once aligned, and once packed.
            assert_eq!(sorted(&text), sorted(&lines.concat().repeat(2)));
        }
    }
}

fn printf_converts_mismatched_arguments(device: Device) {
    let expected = [
        "plain %",
        "1 -2 3 4 5.0 1",
        "(null) (null)  0xab0|",
        "xyz xy     x 7  ",
        "%y %1$d 1 2 %ls 3",
        "1 -1 (null)",
        "1",
        "x xyz xy",
    ];
    for is_packed in [false, true] {
        let rig = Rig::new(device, Setup { is_packed, ..Setup::default() });
        rig.run_with("libc_printf_mismatches", Shape::ONE, &mut b"xyz".to_owned());
        assert_eq!(rig.written(Output::Stdout).lines().collect::<Vec<_>>(), expected);
    }
}

fn host_calls(device: Device) {
    for (release, is_packed) in LAYOUTS {
        let setup = Setup {
            release,
            is_packed,
            configure: |server| {
                server.host_function(7, |bytes| bytes.iter().copied().map(u64::from).sum())
            },
            ..Setup::allowing(&[Permission::HostCalls])
        };
        Rig::new(device, setup).run("libc_host_calls", device.crowd());
    }
}

fn malloc_and_free_under_a_resident_kernel(device: Device) {
    let rig = Rig::new(device, Setup::default());
    rig.run("libc_heap", Shape(12, 45));
    let bad_frees = |event: &&Event| matches!(event, Event::Misuse { opcode: "FREE", .. });
    assert_eq!(rig.events().iter().find(bad_frees), None);
}

fn exit_and_abort_stop_the_other_threads(device: Device) {
    for (aborts, event) in [(0, Event::Exit { status: -3 }), (1, Event::Abort)] {
        let rig = Rig::new(device, Setup::default());
        rig.run_with("libc_exit", device.crowd(), &mut [aborts]);
        assert_eq!(rig.written(Output::Stdout), "last words\n");
        assert_eq!(rig.finish().exit_code, event.exit_code());
    }
}
