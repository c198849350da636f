//! Every case gives its expected results on packed lanes, and with several ring drivers.

use std::num::NonZeroU64;

use warpcall_suite::{Case, Goldens, Runner, Status, builtin_cases, select};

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
