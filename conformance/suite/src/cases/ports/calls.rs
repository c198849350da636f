//! The state machine: layouts, lane masks, contention and every order of sends and receives.

use warpcall_server::Event;
use warpcall_wire::ports::Release;
use warpcall_wire::ports::opcodes::{
    EXIT, NOOP, TEST_INCREMENT, TEST_INTERFACE, TEST_NOOP, TEST_STREAM,
};
use warpcall_world::LaneMask;

use super::streams::echo;
use super::{RELEASES, SPECIFICATION, increment};
use crate::cases::{ALL, FULL_GPU_WARPS};
use crate::{Case, PortCall, Ports, Scenario, Talk};

const EVEN: LaneMask = LaneMask(0x5555_5555);
const ODD: LaneMask = LaneMask(0xAAAA_AAAA);

fn case(name: &str, describe: impl Fn(&mut Scenario<Ports>) + Send + Sync + 'static) -> Case {
    Case::ports(format!("ports/{name}"), SPECIFICATION, describe)
}

/// Each lane increments `start(lane)` through `rounds(lane)` calls, each fed by the last.
fn chain(call: PortCall, start: impl Fn(u32) -> u32, rounds: impl Fn(u32) -> u32) {
    let talk =
        |lane| Talk::new().send("value", start(lane)).expect("result", start(lane) + rounds(lane));
    call.rounds(&rounds).feeding("result", "value").each(talk);
}

fn layout(release: Release, lanes: u32) -> Case {
    case(&format!("layout/llvm{}_lanes_{lanes}", release.version()), move |case| {
        // An odd count leaves the slots off a cache line's edge.
        case.layout(release, 3, lanes);
        case.warps(4, |index, warp| {
            warp.call(&NOOP, LaneMask::first(lanes)).each(|_| Talk::new());
            warp.call(&TEST_INCREMENT, LaneMask::first(lanes))
                .each(|lane| increment(100 * index + lane));
            warp.call(&TEST_STREAM, LaneMask::only(lanes - 1)).each(|_| echo(index, 60));
        });
    })
    .only_in_its_layout()
}

fn two_opcodes_side_by_side(case: &mut Scenario<Ports>) {
    case.warps(2, |_, warp| {
        warp.call(&NOOP, ODD).converged().rounds(|_| 2).each(|_| Talk::new());
        warp.call(&TEST_INCREMENT, EVEN).converged().each(increment);
    });
}

fn interface(client_ends: bool) -> Talk {
    let talk = Talk::new().send("client_ends", u32::from(client_ends));
    let talk = [1, 3, 5, 6].into_iter().fold(talk, |talk, count| talk.send("client", count));
    let talk = [2, 4, 7, 8].into_iter().fold(talk, |talk, count| talk.expect("server", count));
    if client_ends { talk.send("client", 9) } else { talk.expect("server", 9) }
}

fn increments() -> Vec<Case> {
    vec![
        case("test_increment/one_lane", |case| {
            case.warp(|warp| warp.call_one(&TEST_INCREMENT, increment(41)))
        }),
        case("test_increment/carries_and_wraps", |case| {
            case.warp(|warp| {
                warp.call_one(&TEST_INCREMENT, increment(u32::MAX));
                warp.call_one(
                    &TEST_INCREMENT,
                    Talk::new().send("value", u64::MAX).expect("result", 0),
                );
            });
        }),
        case("test_increment/any_lane_mask", |case| {
            case.warp(|warp| {
                for mask in [1 << 31, 0x8000_0001, 0x0000_FFFF, 0xFFFF_FFFE, 0x1234_5678] {
                    warp.call(&TEST_INCREMENT, LaneMask(mask))
                        .each(|lane| increment(mask as u32 % 1000 + lane));
                }
            });
        }),
        case("test_increment/any_mask_of_64_lanes", |case| {
            case.layout(Release::Llvm23, 2, 64);
            case.warp(|warp| {
                for mask in [1 << 63, 1 << 32, 0xFFFF_FFFF_0000_0000, 0x0000_0001_8000_0001] {
                    warp.call(&TEST_INCREMENT, LaneMask(mask)).each(increment);
                }
            });
        }),
        case("test_increment/diverged_halves", |case| {
            case.layout(Release::Llvm23, 2, 32);
            case.warps(2, |_, warp| {
                chain(warp.call(&TEST_INCREMENT, EVEN), |lane| lane, |_| 3);
                chain(warp.call(&TEST_INCREMENT, ODD), |lane| 1000 + lane, |_| 2);
            });
        }),
        case("test_increment/lanes_drop_out", |case| {
            case.warps(2, |_, warp| {
                chain(warp.call(&TEST_INCREMENT, ALL), |lane| 100 * lane, |lane| 1 + lane * 7 % 5)
            });
        }),
        case("test_increment/chains_as_lanes_converge", |case| {
            case.warps(3, |index, warp| {
                chain(
                    warp.call(&TEST_INCREMENT, ALL).converged(),
                    |lane| 1000 * index + 10 * lane,
                    |lane| 2 + lane % 4,
                );
            });
        }),
        case("test_increment/more_warps_than_ports", |case| {
            case.layout(Release::Llvm22, 2, 32);
            case.warps(24, |index, warp| {
                chain(warp.call(&TEST_INCREMENT, LaneMask(0b1011)), |lane| 10 * index + lane, |_| 2)
            });
        }),
        case("test_increment/one_port", |case| {
            case.layout(Release::Llvm23, 1, 32);
            case.warps(4, |index, warp| {
                chain(
                    warp.call(&TEST_INCREMENT, LaneMask::first(4)).converged(),
                    |lane| 10 * index + lane,
                    |_| 2,
                );
            });
        }),
        // Lane 0 gets to the second call first, and must not sit on the port that lane 1 needs.
        case("test_increment/a_lane_arrives_late", |case| {
            case.layout(Release::Llvm23, 1, 32);
            case.warp(|warp| {
                chain(warp.call(&TEST_INCREMENT, LaneMask::only(1)), |_| 0, |_| 2);
                warp.call(&TEST_INCREMENT, LaneMask::first(2)).each(increment);
            });
        }),
        case("test_increment/ports_of_one_lane", |case| {
            case.layout(Release::Llvm20, 33, 1);
            case.warps(70, |index, warp| warp.call_one(&TEST_INCREMENT, increment(index)));
        }),
        case("test_increment/full_gpu", |case| {
            case.layout(Release::Llvm23, FULL_GPU_WARPS, 32);
            case.warps(FULL_GPU_WARPS, |index, warp| {
                warp.call(&TEST_INCREMENT, ALL).each(|lane| increment(32 * index + lane))
            });
        })
        .large(),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = vec![
        case("layout/memory_that_was_not_zeroed", |case| {
            case.warp(|warp| warp.call_one(&TEST_INCREMENT, increment(1)));
        })
        .on_dirty_memory(),
        case("noop/posted_as_the_kernel_ends", |case| {
            case.warps(4, |_, warp| warp.call_one(&NOOP, Talk::new()));
        }),
        case("noop/then_the_same_port_again", |case| {
            case.layout(Release::Llvm23, 1, 32);
            case.warps(2, |index, warp| {
                warp.call(&NOOP, LaneMask::first(2)).rounds(|_| 3).each(|_| Talk::new());
                warp.call_one(&TEST_INCREMENT, increment(index));
            });
        }),
        case("noop/beside_another_opcode", two_opcodes_side_by_side),
        // A lock bit that the other group sets leaves no port for anyone.
        case("noop/beside_another_opcode_on_one_port", |case| {
            case.layout(Release::Llvm23, 1, 32);
            two_opcodes_side_by_side(case);
        }),
        case("test_noop/before_llvm22", |case| {
            case.layout(Release::Llvm21, 1, 32);
            case.warp(|warp| {
                warp.call(&TEST_NOOP, ALL).each(|_| Talk::new());
                warp.call_one(&TEST_INCREMENT, increment(0));
            });
        }),
        case("test_interface/client_ends", |case| {
            case.warp(|warp| warp.call_one(&TEST_INTERFACE, interface(true)))
        }),
        case("test_interface/server_ends", |case| {
            case.warp(|warp| warp.call_one(&TEST_INTERFACE, interface(false)))
        }),
        case("test_interface/both_endings_on_one_port", |case| {
            case.layout(Release::Llvm19, 1, 32);
            case.warps(2, |index, warp| {
                for client_ends in [true, false] {
                    warp.call(&TEST_INTERFACE, LaneMask::only(5 * index))
                        .each(|_| interface(client_ends));
                }
            });
        }),
        case("exit/with_the_lowest_lanes_status", |case| {
            case.warp(|warp| {
                warp.call(&EXIT, LaneMask(0b1100))
                    .each(|lane| Talk::new().send("status", 40 + lane))
            });
            case.expect_event(Event::Exit { status: 42 });
        }),
        case("exit/status_has_32_bits", |case| {
            case.warp(|warp| warp.call_one(&EXIT, Talk::new().send("status", 0x7_FFFF_FFFE_u64)));
            case.expect_event(Event::Exit { status: -2 });
        }),
    ];
    cases.extend(increments());
    cases.extend(
        RELEASES.into_iter().flat_map(|release| [1, 32, 64].map(|lanes| layout(release, lanes))),
    );
    cases
}
