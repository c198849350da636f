//! Requests that make no sense. Each gets ERROR, and has a valid neighbour that is served.

use warpcall_server::Event;
use warpcall_wire::ring::opcodes::{CLOSE, CREATE, DELETE, OPEN, PINGPONG, READ, TRUNCATE, WRITE};
use warpcall_world::LaneMask;

use super::read::read_of;
use super::tickets::ping;
use super::{error, write};
use crate::cases::SECRET_FROM_THE_ROOT;
use crate::{Case, Ring, RingWarp, Scenario};

const FAILURE_RULE: &str = "the failure rule and the confinement in docs/ring.md";
const CONTENT: &[u8] = b"0123456789";
const HEAP: i32 = 4096;

/// Beside the warp that misbehaves runs one that does not.
fn hostile(name: &str, describe: fn(&mut RingWarp)) -> Case {
    Case::ring(format!("ring/hostile/{name}"), FAILURE_RULE, move |case| {
        case.heap_bytes(HEAP as usize);
        case.file("data", CONTENT);
        case.warp(|warp| {
            describe(warp);
            warp.request_one(&READ, read_of(CONTENT, 0, 10).path("data"));
        });
        case.warp(|warp| warp.request(&PINGPONG, LaneMask::first(4), |_| ping("bystander")));
    })
}

fn escapes(case: &mut Scenario<Ring>) {
    case.file("../secret", "kept");
    case.folder("folder");
    case.file("data", CONTENT);
    case.link("inward", "folder/../data");
    case.link("outward", "../secret");
    case.link("upward", "..");
    let paths = ["../secret", "folder/../../secret", "upward/secret", SECRET_FROM_THE_ROOT];
    case.warp(|warp| {
        for path in paths {
            warp.request_one(&READ, error().path(path).count(4));
            warp.request_one(&CREATE, error().path(path));
            warp.request_one(&DELETE, error().path(path));
        }
        warp.request_one(&WRITE, error().path("outward").payload("lost"));
        warp.request_one(&TRUNCATE, error().path("outward"));
        warp.request_one(&OPEN, error().path("outward"));
        warp.request_one(&READ, read_of(CONTENT, 0, 10).path("inward"));
    });
    for path in paths.into_iter().chain(["outward"]).flat_map(|path| [path; 3]) {
        case.expect_event(Event::PathRefused { path: path.into() });
    }
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        hostile("result_outside_the_heap", |warp| {
            warp.request_one(&READ, read_of(CONTENT, 0, 10).path("data").data_at(HEAP - 10));
            for at in [HEAP - 9, HEAP, -1, -2, i32::MAX, i32::MIN] {
                warp.request_one(&READ, error().path("data").count(10).data_at(at));
            }
            warp.request_one(&READ, error().path("data").count(i64::MAX).data_at(2000));
            warp.request_one(&READ, error().path("data").count((1 << 32) + 1).data_at(2000));
            warp.request_one(&OPEN, error().path("data").data_at(HEAP - 3));
        }),
        hostile("payload_outside_the_heap", |warp| {
            warp.request_one(&WRITE, write(CONTENT).path("data").data_at(HEAP - 10));
            for at in [HEAP - 9, -1, i32::MAX] {
                warp.request_one(&CREATE, error().path("data").count(10).data_at(at));
            }
            for offset in [i64::from(HEAP) - 9, -1, i64::MAX, 1 << 32] {
                warp.request_one(&PINGPONG, error().offset(offset).count(10));
            }
        }),
        hostile("empty_range_may_lie_anywhere", |warp| {
            warp.request_one(&READ, read_of(CONTENT, 0, 0).path("data").data_at(i32::MAX));
            warp.request_one(&WRITE, write("").path("data").data_at(-1));
        }),
        hostile("negative_length", |warp| {
            for count in [-1, i64::MIN] {
                warp.request_one(&READ, error().path("data").count(count));
                warp.request_one(&CREATE, error().path("data").count(count));
                warp.request_one(&PINGPONG, error().count(count));
            }
            warp.request_one(&READ, error().path("data").offset(-1).count(4));
        }),
        hostile("offset_overflows", |warp| {
            for offset in [i64::MAX, i64::MIN] {
                warp.request_one(&WRITE, error().path("data").payload("xy").offset(offset));
            }
        }),
        hostile("path_outside_the_heap", |warp| {
            for name in
                [[HEAP - 1, HEAP + 1], [-4, 4], [8, 4], [8, 8], [i32::MIN, i32::MAX], [4, -1]]
            {
                warp.request_one(&READ, error().name(name).count(4));
            }
        }),
        hostile("unknown_handle", |warp| {
            for name in [[3, 0], [4, 0], [-1, 0], [i32::MAX, 0], [1, -2]] {
                warp.request_one(&READ, error().name(name).count(4));
                warp.request_one(&WRITE, error().name(name).payload("lost"));
                warp.request_one(&CLOSE, error().name(name));
            }
        }),
        hostile("unknown_opcode", |warp| {
            for number in [0, 18, 252, u32::MAX] {
                warp.request_undeclared(number, error());
            }
            warp.request_undeclared(23, error().data_at(-1));
        }),
        Case::ring("ring/hostile/path_too_long", FAILURE_RULE, |case| {
            case.file("data", CONTENT);
            let padded = |length: usize| format!(".{}data", "/".repeat(length - 5));
            case.warp(|warp| {
                warp.request_one(&READ, read_of(CONTENT, 0, 10).path(padded(4095)));
                warp.request_one(&READ, error().path(padded(4096)).count(10));
            });
        }),
        Case::ring("ring/hostile/path_leaves_the_folder", FAILURE_RULE, escapes),
    ]
}
