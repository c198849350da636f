//! Tickets, slots and laps, with NOP and PINGPONG.

use warpcall_wire::ring::opcodes::{NOP, PINGPONG};
use warpcall_world::LaneMask;

use super::SPECIFICATION;
use crate::cases::data::noise;
use crate::cases::{ALL, FULL_GPU_WARPS};
use crate::{Answer, Case, Request, RingWarp};

fn nop() -> Request {
    Request::expecting(Answer::Complete)
}

pub(super) fn ping(bytes: impl AsRef<[u8]>) -> Request {
    Request::expecting(Answer::raw(&bytes)).payload(bytes)
}

/// Each request is unlike any other, so an answer that reaches the wrong lane shows.
fn ping_rounds(warp: &mut RingWarp, index: u32, lanes: LaneMask, rounds: u32) {
    for round in 0..rounds {
        warp.request(&PINGPONG, lanes, |lane| ping(format!("{index}.{lane}.{round}")));
    }
}

fn wrapping(name: &str, first_ticket: u32) -> Case {
    Case::ring(format!("ring/tickets/{name}"), SPECIFICATION, move |case| {
        case.slots(4);
        case.first_ticket(first_ticket);
        case.warps(2, |index, warp| ping_rounds(warp, index, LaneMask::first(3), 3));
    })
}

/// Each lane holds one request while it makes enough others to lap the ring.
fn passing(name: &str, slots: u32, warps: u32, lanes: LaneMask) -> Case {
    Case::ring(format!("ring/tickets/{name}"), SPECIFICATION, move |case| {
        case.slots(slots);
        case.first_ticket(u32::MAX - 10);
        case.let_tickets_pass();
        case.warps(warps, |index, warp| {
            let held = warp.submit(&PINGPONG, lanes, |lane| ping(format!("{index}.{lane} held")));
            ping_rounds(warp, index, lanes, 4);
            warp.collect(held);
        });
    })
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::ring("ring/nop/one", SPECIFICATION, |case| {
            case.warp(|warp| warp.request_one(&NOP, nop()))
        }),
        Case::ring("ring/nop/every_lane", SPECIFICATION, |case| {
            case.warps(2, |_, warp| warp.request(&NOP, ALL, |_| nop()));
        }),
        Case::ring("ring/nop/ignores_its_fields", SPECIFICATION, |case| {
            case.heap_bytes(64);
            case.warp(|warp| {
                warp.request_one(&NOP, nop().name([77, -9]).offset(-1).count(-1).data_at(1000))
            });
        }),
        Case::ring("ring/pingpong/lengths", SPECIFICATION, |case| {
            let lengths = [0, 1, 7, 8, 9, 4096, 4097, 70_000];
            case.warp(|warp| {
                warp.request(&PINGPONG, LaneMask::first(8), |lane| {
                    ping(noise(1, lengths[lane as usize]))
                })
            });
        }),
        Case::ring("ring/pingpong/misaligned", SPECIFICATION, |case| {
            case.warp(|warp| {
                warp.request(&PINGPONG, LaneMask::first(8), |lane| {
                    ping("nineteen odd bytes.").misaligned_by(lane as usize)
                });
            });
        }),
        Case::ring("ring/pingpong/uneven_lanes", SPECIFICATION, |case| {
            case.slots(16);
            case.warps(2, |index, warp| {
                for lanes in [0xAAAA_AAAA, 0x8000_0001, 0x0000_FF00, 1 << 17] {
                    ping_rounds(warp, index, LaneMask(lanes), 1);
                }
            });
        }),
        Case::ring("ring/pingpong/lanes_64", SPECIFICATION, |case| {
            case.slots(32);
            case.warp(|warp| ping_rounds(warp, 0, LaneMask::first(64), 2));
        }),
        Case::ring("ring/pingpong/full_gpu", SPECIFICATION, |case| {
            case.slots(4096);
            case.warps(FULL_GPU_WARPS, |index, warp| {
                warp.request(&PINGPONG, ALL, |lane| ping(format!("{:07}", 32 * index + lane)));
            });
        })
        .large(),
        wrapping("wrap_at_slot_count", 0),
        wrapping("wrap_at_2_to_the_31", (1 << 31) - 7),
        wrapping("wrap_at_2_to_the_32", u32::MAX - 6),
        Case::ring("ring/tickets/one_slot", SPECIFICATION, |case| {
            case.slots(1);
            case.warps(3, |index, warp| ping_rounds(warp, index, LaneMask::first(2), 2));
        }),
        // One warp's tickets go round the ring eight times between two of the server's polls.
        Case::ring("ring/tickets/many_laps_at_once", SPECIFICATION, |case| {
            case.slots(4);
            case.warps(2, |index, warp| ping_rounds(warp, index, ALL, 1));
        }),
        Case::ring("ring/tickets/more_warps_than_are_resident", SPECIFICATION, |case| {
            case.slots(8);
            case.warps(40, |index, warp| ping_rounds(warp, index, LaneMask::first(2), 1));
        }),
        Case::ring("ring/tickets/collected_out_of_order", SPECIFICATION, |case| {
            case.slots(8);
            case.warp(|warp| {
                let pending = ["first", "second", "third"]
                    .map(|text| warp.submit(&PINGPONG, LaneMask::first(2), |_| ping(text)));
                pending.into_iter().rev().for_each(|pending| warp.collect(pending));
            });
        }),
        passing("pass_their_own_slot", 4, 1, LaneMask::only(0)),
        // A block has four warps, so these share the lap counters across two.
        passing("pass_held_slots", 16, 6, LaneMask::first(2)),
        Case::ring("ring/tickets/stalled_client", SPECIFICATION, |case| {
            case.warp(|warp| {
                warp.stall(LaneMask::first(2));
                ping_rounds(warp, 0, LaneMask::first(4), 2);
            });
            case.warp(|warp| ping_rounds(warp, 1, LaneMask::first(4), 2));
        }),
    ]
}
