//! MALLOC, MEMREAD, MEMWRITE and MEMFREE.

use warpcall_wire::Permission;
use warpcall_wire::ring::opcodes::{MALLOC, MEMFREE, MEMREAD, MEMWRITE};
use warpcall_world::LaneMask;

use super::{SPECIFICATION, case_of, done, error, named, result, write};
use crate::cases::data::noise;
use crate::{Answer, Case, Request, Ring, Scenario};

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of(SPECIFICATION, name, describe).allowing(Permission::HostMemory)
}

fn block(size: i64) -> Request {
    named("block").count(size)
}

fn no_block(size: i64) -> Request {
    Request::expecting(Answer::raw([0; 8])).count(size)
}

fn holds(bytes: impl AsRef<[u8]>, offset: i64) -> Request {
    result(&bytes, bytes.as_ref().len()).base("block").offset(offset)
}

fn put(bytes: impl AsRef<[u8]>, offset: i64) -> Request {
    write(bytes).base("block").offset(offset)
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("malloc/a_block_for_each_lane", |case| {
            case.warp(|warp| {
                let lanes = LaneMask::first(8);
                warp.request(&MALLOC, lanes, |_| block(6).misaligned_by(1));
                warp.request(&MEMWRITE, lanes, |lane| put(format!("lane {lane}"), 0));
                warp.sync(lanes);
                warp.request(&MEMREAD, lanes, |lane| holds(format!("lane {lane}"), 0));
                warp.request(&MEMFREE, lanes, |_| done().base("block"));
            });
        }),
        case("malloc/thirty_gigabytes", |case| {
            case.warp(|warp| {
                let (lanes, at) = (LaneMask::first(4), |lane| i64::from(lane) * 9_999_999_999);
                warp.request_one(&MALLOC, block(30_000_000_000));
                warp.share("block", lanes);
                warp.request(&MEMWRITE, lanes, |lane| put(format!("<{lane}>"), at(lane)));
                warp.request(&MEMREAD, lanes, |lane| holds(format!("<{lane}>"), at(lane)));
            });
        }),
        case("malloc/nothing_and_too_much", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(0));
                warp.request_one(&MEMFREE, done().base("block"));
                warp.request_one(&MALLOC, block(1 << 40));
                [(1 << 40) + 1, i64::MAX]
                    .into_iter()
                    .for_each(|size| warp.request_one(&MALLOC, no_block(size)));
                [-1, i64::MIN]
                    .into_iter()
                    .for_each(|size| warp.request_one(&MALLOC, error().count(size)));
            });
        }),
        case("malloc/too_many", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(1));
                warp.request_one(&MALLOC, no_block(1));
                warp.request_one(&MEMFREE, done().base("block"));
                warp.request_one(&MALLOC, block(1));
            });
        })
        .with_limits(|limits| limits.allocations_max = 1),
        case("memread/starts_out_zero", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(10_000));
                warp.request_one(&MEMWRITE, put("ab", 4095));
                warp.request_one(&MEMREAD, holds("\0ab\0", 4094));
                warp.request_one(&MEMREAD, holds([0; 5], 9995));
                warp.request_one(&MEMREAD, holds("", 10_000));
            });
        }),
        case("memread/outside_its_allocation", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(4096));
                warp.request_one(&MALLOC, named("next").count(4096));
                for (offset, count) in [(-1, 1), (4096, 1), (1, 4096), (0, -1)] {
                    warp.request_one(&MEMREAD, error().base("block").offset(offset).count(count));
                }
                for address in [0, -1, 0x7FFF_0000_0000] {
                    warp.request_one(&MEMREAD, error().offset(address).count(1));
                }
            });
        }),
        case("memwrite/large", |case| {
            let content = noise(1, 150_000);
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(150_007));
                warp.request_one(&MEMWRITE, put(&content, 7));
                warp.request_one(&MEMREAD, holds(&content, 7));
            });
        }),
        case("memwrite/outside_its_allocation_writes_nothing", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(4));
                for offset in [-1, 3, i64::MAX] {
                    warp.request_one(&MEMWRITE, error().payload("xy").base("block").offset(offset));
                }
                warp.request_one(&MEMREAD, holds([0; 4], 0));
            });
        }),
        case("memwrite/stops_at_the_limit", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(1 << 20));
                warp.request_one(
                    &MEMWRITE,
                    Request::expecting(Answer::Written(4096)).payload([1; 5000]).base("block"),
                );
                warp.request_one(&MEMWRITE, error().payload("x").base("block").offset(4096));
                warp.request_one(&MEMWRITE, put("again", 0));
                warp.request_one(&MEMFREE, done().base("block"));
                warp.request_one(&MALLOC, block(1));
                warp.request_one(&MEMWRITE, put("x", 0));
            });
        })
        .with_limits(|limits| limits.host_memory_bytes_max = 4096),
        case("memfree/a_stale_address_finds_nothing", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(8));
                warp.request_one(&MEMFREE, done().base("block"));
                warp.request_one(&MALLOC, named("next").count(8));
                warp.request_one(&MEMREAD, error().base("block").count(1));
                warp.request_one(&MEMWRITE, error().base("block").payload("x"));
                warp.request_one(&MEMFREE, error().base("block"));
            });
        }),
        case("memfree/null_and_wild_addresses", |case| {
            case.warp(|warp| {
                warp.request_one(&MALLOC, block(8));
                warp.request_one(&MEMFREE, done());
                warp.request_one(&MEMFREE, error().base("block").offset(1));
                warp.request_one(&MEMFREE, error().offset(-1));
                warp.request_one(&MEMREAD, holds([0; 8], 0));
            });
        }),
    ]
}
