//! Calls that make no sense. Each gets a defined answer or loses its port, and others are served.

use warpcall_server::{Event, Quarantine};
use warpcall_wire::ports::opcodes::{
    CLOSE_FILE, FERROR, OPEN_FILE, READ_FROM_STREAM, TEST_INCREMENT, TEST_INTERFACE, TEST_STREAM,
    WRITE_TO_STREAM,
};
use warpcall_wire::ports::{Packet, Release};
use warpcall_world::LaneMask;

use super::files::{fclose, fopen, fread, fwrite_failing};
use super::streams::echo;
use super::{FILE, increment, on};
use crate::cases::{ALL, SECRET_FROM_THE_ROOT};
use crate::{Case, PortWarp, Ports, Scenario, Talk, Value};

const FAILURE_RULES: &str = "the quarantine, the limits and the confinement in docs/ports.md";

/// WRITE_TO_STDOUT's number from LLVM 20 on.
const STREAM_OPCODE: u32 = 0x6300_0002;

/// Afterwards the same warp makes a proper call, as does another all along.
fn hostile(name: &str, prepare: fn(&mut Scenario<Ports>), misbehave: fn(&mut PortWarp)) -> Case {
    Case::ports(format!("ports/hostile/{name}"), FAILURE_RULES, move |case| {
        prepare(case);
        case.warp(|warp| {
            misbehave(warp);
            warp.call_one(&TEST_INCREMENT, increment(1));
        });
        case.warp(|warp| {
            warp.call(&TEST_INCREMENT, LaneMask::first(2)).rounds(|_| 3).each(increment)
        });
    })
}

fn quarantined(reason: Quarantine) -> Event {
    Event::Quarantined { port: 0, reason }
}

fn too_long(claimed: u64) -> Event {
    quarantined(Quarantine::StreamTooLong { claimed, limit: 0 })
}

pub(super) fn cases() -> Vec<Case> {
    const UNKNOWN: [u32; 3] = [2, 0x6300_7FFF, u32::MAX];
    vec![
        hostile(
            "unknown_opcode",
            |case| {
                UNKNOWN.into_iter().for_each(|opcode| {
                    case.expect_event(quarantined(Quarantine::UnknownOpcode(opcode)))
                })
            },
            |warp| {
                UNKNOWN
                    .into_iter()
                    .for_each(|opcode| warp.send_raw(opcode, LaneMask::first(2), Packet::ZERO))
            },
        ),
        hostile(
            "unknown_opcode_in_llvm19",
            |case| {
                case.layout(Release::Llvm19, 2, 32);
                case.expect_event(quarantined(Quarantine::UnknownOpcode(0xFFFF)));
            },
            |warp| warp.send_raw(0xFFFF, LaneMask::first(1), Packet::ZERO),
        )
        .only_in_its_layout(),
        hostile(
            "stream_too_long_to_drain",
            |case| {
                [1 << 63, u64::MAX, u64::MAX]
                    .into_iter()
                    .for_each(|claimed| case.expect_event(too_long(claimed)))
            },
            |warp| {
                warp.send_raw(STREAM_OPCODE, LaneMask::first(1), Packet::of(1 << 63));
                warp.send_raw(STREAM_OPCODE, LaneMask::first(1), Packet::of(u64::MAX));
                // These add up to 2^64, which must not pass for 0.
                warp.send_raw(STREAM_OPCODE, LaneMask::first(2), Packet::of(1 << 63));
            },
        ),
        hostile(
            "stream_limit",
            |case| {
                case.file("data", [b'x'; 300]);
                case.expect_event(too_long(201));
                case.expect_event(Event::Misuse {
                    opcode: READ_FROM_STREAM.name,
                    problem: String::new(),
                });
            },
            |warp| {
                warp.call(&TEST_STREAM, LaneMask::first(2)).each(|lane| echo(lane, 100));
                warp.send_raw(STREAM_OPCODE, LaneMask::first(3), Packet::of(67));
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                warp.call_one(&READ_FROM_STREAM, fread(FILE, 201, [b'x'; 200]));
                warp.call_one(&FERROR, on(FILE, 1));
            },
        )
        .with_limits(|limits| limits.stream_bytes_max = 200),
        hostile(
            "client_stops_in_mid_exchange",
            |case| case.expect_event(Event::Abandoned { port: 0, opcode: TEST_INTERFACE.name }),
            |warp| {
                let talk = Talk::new().send("client_ends", 0).send("client", 1);
                warp.call(&TEST_INTERFACE, LaneMask::only(1))
                    .abandoned_after(2)
                    .each(|_| talk.clone());
                warp.sync(LaneMask::first(2));
            },
        ),
        hostile(
            "unknown_handle",
            |_| (),
            |warp| {
                let handles: [u64; 4] = [0, 4, 1 << 32, 0x7F00_0000_1000];
                let lanes = LaneMask::first(4);
                warp.call(&READ_FROM_STREAM, lanes)
                    .each(|lane| fread(handles[lane as usize], 8, ""));
                warp.call(&WRITE_TO_STREAM, lanes)
                    .each(|lane| fwrite_failing(handles[lane as usize]));
                warp.call(&CLOSE_FILE, lanes).each(|lane| fclose(handles[lane as usize], -1));
            },
        ),
        hostile(
            "handle_beyond_32_bits",
            |case| case.file("data", "kept"),
            |warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r+", FILE));
                warp.sync(ALL);
                // Cut to 32 bits, these are the first 32 handles that a server could give out.
                let handle = |lane: u32| (1 << 32) + 4 * u64::from(lane + 1);
                warp.call(&WRITE_TO_STREAM, ALL).each(|lane| fwrite_failing(handle(lane)));
                warp.call(&CLOSE_FILE, ALL).each(|lane| fclose(handle(lane), -1));
                warp.call_one(&CLOSE_FILE, fclose(FILE, 0));
            },
        ),
        hostile(
            "stale_handle",
            |case| case.file("data", "content"),
            |warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r+", FILE));
                warp.share("file", LaneMask::first(2));
                warp.call(&CLOSE_FILE, LaneMask::first(2))
                    .each(|lane| fclose(FILE, -(lane as i32)));
                warp.call_one(&OPEN_FILE, fopen("data", "r+", Value::Handle("other")));
                warp.call_one(&WRITE_TO_STREAM, fwrite_failing(FILE));
            },
        ),
        hostile(
            "negative_read_size",
            |case| case.file("data", "content"),
            |warp| {
                warp.call_one(&OPEN_FILE, fopen("data", "r", FILE));
                warp.share("file", LaneMask::first(2));
                warp.call(&READ_FROM_STREAM, LaneMask::first(2))
                    .each(|lane| fread(FILE, u64::MAX, ["content", ""][lane as usize]));
            },
        ),
        hostile(
            "unterminated_strings",
            |case| case.file("data", "kept"),
            |warp| {
                let open = |path: &str, mode: &str| {
                    Talk::new().send("path", path).send("mode", mode).expect("handle", 0)
                };
                warp.call_one(&OPEN_FILE, open("data", "w\0"));
                // A server that reads past this one's end could find any path there.
                warp.call_one(&OPEN_FILE, open("", "r\0"));
                warp.call_one(&OPEN_FILE, open("data\0", &"w".repeat(64)));
            },
        ),
        hostile(
            "path_leaves_the_folder",
            |case| {
                case.file("../secret", "kept");
                case.link("outward", "../secret");
                for path in ["../secret", "outward", SECRET_FROM_THE_ROOT] {
                    case.expect_event(Event::PathRefused { path: path.into() });
                }
            },
            |warp| {
                warp.call(&OPEN_FILE, LaneMask::first(3)).each(|lane| {
                    fopen(["../secret", "outward", SECRET_FROM_THE_ROOT][lane as usize], "w", 0)
                })
            },
        ),
    ]
}
