//! ABORT, MALLOC, FREE, the host calls and SYSTEM.

use warpcall_server::{Event, Quarantine};
use warpcall_wire::Permission;
use warpcall_wire::ports::opcodes::{
    ABORT, EXIT, FREE, HOST_CALL, MALLOC, OFFLOAD_HOST_CALL, OPEN_FILE, SYSTEM, TEST_INCREMENT,
    WRITE_TO_STDOUT, WRITE_TO_STREAM,
};
use warpcall_wire::ports::{Packet, PortOpcode, Release};
use warpcall_world::{LaneMask, Output};

use super::files::fopen;
use super::output::put;
use super::{FILE, SPECIFICATION, beyond_c, increment, name_for};
use crate::case::feature;
use crate::cases::ALL;
use crate::cases::data::noise;
use crate::cases::embedder::{SUM, equipped, sum};
use crate::{Case, Ports, Scenario, Talk, Value};

const SLAB: u64 = 2 << 20;
/// No lane touches what it is given, so the heap need not exist.
const HEAP: u64 = 0x7000_0000_0000;
const BLOCK: Value = Value::Handle("block");

fn case(name: &str, describe: fn(&mut Scenario<Ports>)) -> Case {
    Case::ports(format!("ports/{name}"), SPECIFICATION, describe)
}

fn misuse(opcode: &PortOpcode) -> Event {
    Event::Misuse { opcode: opcode.name, problem: String::new() }
}

fn refusal(opcode: &PortOpcode) -> Event {
    Event::OpcodeRefused { opcode: opcode.name, permission: opcode.permission }
}

fn endings() -> Vec<Case> {
    vec![
        case("abort/raises_an_event", |case| {
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| warp.call(&ABORT, ALL).each(|_| Talk::new()));
            case.expect_event(Event::Abort);
            case.expect_exit_code(134);
        }),
        beyond_c("abort/loses_nothing_that_was_written", |case| {
            case.warp(|warp| {
                warp.call_one(&WRITE_TO_STDOUT, put("no newline"));
                warp.call_one(&ABORT, Talk::new());
            });
            case.expect_output(Output::Stdout, "no newline");
            case.expect_event(Event::Abort);
        }),
        case("abort/not_before_its_last_packet", |case| {
            case.warp(|warp| {
                warp.call(&ABORT, LaneMask::only(0)).abandoned_after(2).each(|_| Talk::new())
            });
            case.expect_event(Event::Abandoned { port: 0, opcode: ABORT.name });
        }),
        case("exit/loses_nothing_that_was_written", |case| {
            case.warp(|warp| {
                warp.call_one(&OPEN_FILE, fopen("new", "w", FILE));
                warp.call_one(&WRITE_TO_STREAM, put("never closed").send("handle", FILE));
                warp.call_one(&WRITE_TO_STDOUT, put("no newline"));
                warp.call_one(&EXIT, Talk::new().send("status", 3));
            });
            case.expect_file("new", "never closed");
            case.expect_output(Output::Stdout, "no newline");
            case.expect_event(Event::Exit { status: 3 });
            case.expect_exit_code(3);
        }),
    ]
}

fn malloc(size: u64, address: impl Into<Value>) -> Talk {
    Talk::new().send("size", size).expect("address", address)
}

fn free(address: impl Into<Value>) -> Talk {
    Talk::new().send("address", address)
}

fn memory() -> Vec<Case> {
    vec![
        case("malloc/a_block_for_each_lane_and_back", |case| {
            case.warps(2, |_, warp| {
                warp.call(&MALLOC, ALL).each(|lane| malloc((16 + lane).into(), BLOCK));
                warp.call(&FREE, ALL).each(|_| free(BLOCK));
                warp.call_one(&MALLOC, malloc(1 << 62, 0));
            });
        })
        .with_device_heap(HEAP, SLAB),
        case("malloc/every_lane_until_the_heap_is_used_up", |case| {
            case.warp(|warp| {
                warp.call(&MALLOC, ALL).converged().each(|lane| malloc((lane % 17).into(), BLOCK));
                warp.sync(ALL);
                warp.call_one(&MALLOC, malloc(1, 0));
            });
        })
        .with_device_heap(HEAP, 32 * 16)
        .needing(feature::DEVICE_HEAP),
        case("malloc/slabs_are_aligned_to_2_mib", |case| {
            // The heap has just one place for each.
            case.warp(|warp| {
                warp.call_one(&MALLOC, malloc(SLAB + 16, 0));
                warp.call_one(&MALLOC, malloc(SLAB, HEAP + SLAB));
                warp.call_one(&MALLOC, malloc(SLAB - 16, HEAP + 16));
            });
        })
        .with_device_heap(HEAP + 1, 2 * SLAB - 1)
        .needing(feature::DEVICE_HEAP),
        case("malloc/too_much", |case| {
            let sizes = [4097, 1 << 63, u64::MAX];
            case.warp(|warp| {
                warp.call(&MALLOC, LaneMask::first(3)).each(|lane| malloc(sizes[lane as usize], 0))
            });
        })
        .with_device_heap(HEAP, 4096)
        .needing(feature::DEVICE_HEAP),
        case("malloc/without_a_heap", |case| {
            case.warp(|warp| warp.call_one(&MALLOC, malloc(1, 0)));
            case.expect_event(misuse(&MALLOC));
        })
        .needing(feature::DEVICE_HEAP),
        case("free/joins_what_it_gives_back", |case| {
            // FREE is not waited for, so only the same port is sure to come after it.
            case.layout(Release::Llvm19, 1, 32);
            case.warp(|warp| {
                warp.call(&MALLOC, ALL).each(|_| malloc(128, BLOCK));
                warp.call(&FREE, ALL).converged().each(|_| free(BLOCK));
                warp.sync(ALL);
                warp.call_one(&MALLOC, malloc(4096, HEAP));
            });
        })
        .with_device_heap(HEAP, 4096)
        .needing(feature::DEVICE_HEAP),
        case("free/null_wild_and_twice", |case| {
            case.layout(Release::Llvm23, 1, 32);
            case.warp(|warp| {
                warp.call_one(&MALLOC, malloc(64, HEAP));
                warp.call(&FREE, LaneMask::first(3))
                    .each(|lane| free([0, HEAP + 16, u64::MAX][lane as usize]));
                warp.call_one(&MALLOC, malloc(1, 0));
                warp.call(&FREE, LaneMask::first(2)).each(|_| free(HEAP));
            });
            (0..3).for_each(|_| case.expect_event(misuse(&FREE)));
        })
        .with_device_heap(HEAP, 64)
        .needing(feature::DEVICE_HEAP),
    ]
}

fn call(function: u64, arguments: &[u8], result: u64) -> Talk {
    Talk::new().send("bytes", arguments).send("function", function).expect("result", result)
}

fn host_calls(opcode: &'static PortOpcode, oldest: Release) -> Vec<Case> {
    let case = |name, describe: fn(&mut Scenario<Ports>, &'static PortOpcode)| {
        let describe = move |case: &mut Scenario<Ports>| {
            case.layout(oldest, 2, 32);
            describe(case, opcode);
        };
        equipped(Case::ports(name_for(opcode, name), SPECIFICATION, describe))
    };
    vec![
        case("once_for_each_lane", |case, opcode| {
            let arguments = |lane: u32| noise(lane.into(), [0, 1, 56, 57, 300][lane as usize]);
            case.warp(|warp| {
                warp.call(opcode, LaneMask::first(5))
                    .each(|lane| call(SUM, &arguments(lane), sum(&arguments(lane))))
            });
        })
        .allowing(Permission::HostCalls),
        case("a_pointer_is_no_function", |case, opcode| {
            case.warp(|warp| {
                warp.call(opcode, LaneMask::first(3)).each(|lane| match lane {
                    1 => call(SUM, &[2], sum(&[2])),
                    _ => call(u64::from(lane) << 45, &[2], u64::MAX),
                });
            });
            (0..2).for_each(|_| case.expect_event(misuse(opcode)));
        })
        .allowing(Permission::HostCalls),
        Case::ports(
            name_for(opcode, "an_address_of_nothing_is_not_called"),
            SPECIFICATION,
            move |case| {
                case.warp(|warp| warp.call_one(opcode, call(16, &[2], u64::MAX)));
                case.expect_event(misuse(opcode));
            },
        )
        .allowing(Permission::HostCalls),
        case("refused_by_default", |case, opcode| {
            case.warp(|warp| warp.call_one(opcode, call(SUM, &[2], u64::MAX)));
            case.expect_event(refusal(opcode));
        }),
    ]
}

fn system(command: &str, status: i32) -> Talk {
    Talk::new().send("command", command).expect("result", status)
}

fn commands() -> Vec<Case> {
    vec![
        case("system/lanes_in_ascending_order", |case| {
            case.layout(Release::Llvm20, 2, 32);
            case.warp(|warp| {
                warp.call(&SYSTEM, LaneMask::first(3)).each(|lane| {
                    system(&format!("echo {lane} >> log; exit {lane}\0"), (lane << 8) as i32)
                });
            });
            case.expect_file("log", "0\n1\n2\n");
        })
        .allowing(Permission::Commands),
        case("system/empty_and_killed", |case| {
            case.warp(|warp| {
                warp.call_one(&SYSTEM, system("\0", 0));
                warp.call_one(&SYSTEM, system("kill -9 $$\0", 9));
            });
        })
        .allowing(Permission::Commands),
        case("system/unterminated_and_too_long", |case| {
            let tries = [("echo>new", -1), ("echo  > new\0", -1), ("exit     1\0", 1 << 8)];
            case.warp(|warp| {
                warp.call(&SYSTEM, LaneMask::first(3))
                    .each(|lane| system(tries[lane as usize].0, tries[lane as usize].1))
            });
        })
        .allowing(Permission::Commands)
        .with_limits(|limits| limits.text_bytes_max = 10),
        case("system/refused_by_default", |case| {
            case.warp(|warp| warp.call_one(&SYSTEM, system("echo > new\0", -1)));
            case.expect_event(refusal(&SYSTEM));
        }),
        case("system/unknown_to_llvm19", |case| {
            case.layout(Release::Llvm19, 2, 32);
            case.warp(|warp| {
                warp.send_raw(29, LaneMask::only(0), Packet::ZERO);
                warp.call_one(&TEST_INCREMENT, increment(1));
            });
            case.expect_event(Event::Quarantined {
                port: 0,
                reason: Quarantine::UnknownOpcode(29),
            });
        })
        .only_in_its_layout()
        .allowing(Permission::Commands),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    let host_calls =
        [host_calls(&HOST_CALL, Release::Llvm19), host_calls(&OFFLOAD_HOST_CALL, Release::Llvm20)];
    [endings(), memory(), host_calls.concat(), commands()].concat()
}
