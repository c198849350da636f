//! Byte streams, in both directions, with TEST_STREAM.

use warpcall_wire::ports::Release;
use warpcall_wire::ports::opcodes::TEST_STREAM;
use warpcall_world::LaneMask;

use super::SPECIFICATION;
use crate::cases::ALL;
use crate::cases::data::text;
use crate::{Case, Ports, Scenario, Talk};

/// Both sides of each length at which a stream needs another packet.
const BOUNDARIES: [usize; 8] = [0, 1, 56, 57, 120, 121, 184, 185];

pub(super) fn echo(seed: u32, length: usize) -> Talk {
    let bytes = text(seed.into(), length);
    Talk::new().send("bytes", bytes.clone()).expect("echo", bytes)
}

fn case(name: &str, describe: impl Fn(&mut Scenario<Ports>) + Send + Sync + 'static) -> Case {
    Case::ports(format!("ports/test_stream/{name}"), SPECIFICATION, describe)
}

/// A packet too many or too few would put the second call, on the same port, out of step.
fn of_length(length: usize) -> Case {
    case(&format!("length_{length}"), move |case| {
        case.layout(Release::Llvm23, 1, 32);
        case.warp(|warp| {
            warp.call(&TEST_STREAM, LaneMask::first(2)).each(|lane| echo(lane, length));
            warp.call_one(&TEST_STREAM, echo(9, 3));
        });
    })
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("every_boundary_in_one_call", |case| {
            case.warp(|warp| {
                warp.call(&TEST_STREAM, LaneMask::first(8))
                    .each(|lane| echo(lane, BOUNDARIES[lane as usize]));
                warp.call(&TEST_STREAM, LaneMask::first(8))
                    .each(|lane| echo(lane, BOUNDARIES[7 - lane as usize]));
            });
        }),
        case("uneven_lanes", |case| {
            case.layout(Release::Llvm22, 2, 32);
            case.warps(4, |index, warp| {
                warp.call(&TEST_STREAM, ALL).each(|lane| echo(lane, (32 * index + lane) as usize))
            });
        }),
        case("uneven_lanes_as_they_converge", |case| {
            case.warps(2, |_, warp| {
                warp.call(&TEST_STREAM, ALL)
                    .converged()
                    .each(|lane| echo(lane, BOUNDARIES[lane as usize % 8]));
            });
        }),
        case("uneven_lanes_64", |case| {
            case.layout(Release::Llvm23, 2, 64);
            case.warp(|warp| {
                warp.call(&TEST_STREAM, LaneMask::first(64))
                    .each(|lane| echo(lane, 3 * lane as usize))
            });
        }),
        case("one_long_lane", |case| {
            case.warp(|warp| {
                warp.call(&TEST_STREAM, LaneMask(0x8000_0011))
                    .each(|lane| echo(lane, if lane == 4 { 10_000 } else { 0 }));
            });
        }),
    ];
    cases.extend([0, 56, 57, 120, 121].map(of_length));
    cases
}
