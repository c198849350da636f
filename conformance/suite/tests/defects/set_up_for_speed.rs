//! The results stay as expected on packed lanes, with several ring drivers, and among many ports.

use std::num::NonZeroU64;
use std::slice::from_ref;

use warpcall_suite::{Case, Device, Goldens, Runner, Status, Talk, builtin_cases, select};
use warpcall_wire::ports::{Release, opcodes};
use warpcall_world::LaneMask;

fn assert_pass(suite: &str, change: impl Fn(Case) -> Case) {
    let cases = select(builtin_cases(), &[suite]).unwrap().into_iter().filter(|it| !it.is_large());
    // A transcript names its layout, so the golden files are not these runs'.
    let runner = Runner::new().goldens(Goldens::None).seeds(NonZeroU64::new(2).unwrap());
    for case in runner.run(&Vec::from_iter(cases.map(change))).unwrap().cases {
        assert_eq!(case.status, Status::Pass, "{case:#?}");
    }
}

#[test]
fn on_packed_lanes() {
    assert_pass("ports", Case::with_packed_lanes);
}

#[test]
fn with_several_ring_drivers() {
    assert_pass("ring", |case| case.with_server(|server| server.ring_drivers(3)));
}

/// From 16 ports on, a driver follows a port that is the only busy one.
#[test]
fn with_ports_enough_to_follow_one() {
    let case = Case::ports("mine/followed", "an echo, and arithmetic", |case| {
        case.layout(Release::Llvm22, 256, 1);
        case.warps(3, |index, warp| {
            let bytes = [index as u8; 200];
            let echo = warp.call(&opcodes::TEST_STREAM, LaneMask::only(0));
            echo.each(|_| Talk::new().send("bytes", &bytes[..]).expect("echo", &bytes[..]));
            let increment = warp.call(&opcodes::TEST_INCREMENT, LaneMask::only(0));
            increment.each(|_| Talk::new().send("value", index).expect("result", index + 1));
        });
    });
    for device in [Device::Sim, Device::Host] {
        let report = Runner::new().device(device).goldens(Goldens::None).run(from_ref(&case));
        assert_eq!(report.unwrap().cases[0].finding, None);
    }
}
