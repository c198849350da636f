//! Uncompressed READ.

use warpcall_wire::ring::opcodes::READ;
use warpcall_world::LaneMask;

use super::FILE_SEMANTICS;
use crate::cases::ALL;
use crate::cases::data::noise;
use crate::{Answer, Case, Request};

const HELLO: &[u8] = b"Hello, world!\n";

/// A read of `count` bytes from `offset` in a file that holds `content`.
pub(super) fn read_of(content: &[u8], offset: usize, count: usize) -> Request {
    let rest = content.get(offset..).unwrap_or_default();
    Request::expecting(Answer::raw(&rest[..count.min(rest.len())]))
        .offset(offset as i64)
        .count(count as i64)
}

fn hello(name: &str, reads: &'static [(usize, usize)]) -> Case {
    Case::ring(format!("ring/read/{name}"), FILE_SEMANTICS, move |case| {
        case.file("hello.txt", HELLO);
        case.warp(|warp| {
            for &(offset, count) in reads {
                warp.request_one(&READ, read_of(HELLO, offset, count).path("hello.txt"));
            }
        });
    })
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        hello("whole_file", &[(0, 13), (0, 14), (0, 15), (0, 100)]),
        hello("from_an_offset", &[(7, 5), (13, 5)]),
        hello("at_and_past_eof", &[(14, 5), (15, 5), (i64::MAX as usize - 5, 5)]),
        hello("count_zero", &[(0, 0)]),
        Case::ring("ring/read/empty_file", FILE_SEMANTICS, |case| {
            case.file("empty", "");
            case.warp(|warp| warp.request_one(&READ, read_of(b"", 0, 10).path("empty")));
        }),
        Case::ring("ring/read/missing_file", FILE_SEMANTICS, |case| {
            case.file("hello.txt", HELLO);
            case.folder("folder");
            case.warp(|warp| {
                for path in ["missing", "folder", "hello.txt/below", "hello.txt\0"] {
                    warp.request_one(&READ, Request::expecting(Answer::Error).path(path).count(10));
                }
                warp.request_one(&READ, read_of(HELLO, 0, 10).path("hello.txt"));
            });
        }),
        Case::ring("ring/read/every_lane_its_own_piece", FILE_SEMANTICS, |case| {
            let content = noise(2, 6000);
            case.file("data", &content);
            case.warps(2, |index, warp| {
                warp.request(&READ, ALL, |lane| {
                    read_of(&content, 100 * (32 * index + lane) as usize, 100).path("data")
                });
            });
        }),
        Case::ring("ring/read/around_64_kib", FILE_SEMANTICS, |case| {
            let content = noise(3, 70_000);
            case.file("data", &content);
            case.warp(|warp| {
                warp.request(&READ, LaneMask::first(3), |lane| {
                    read_of(&content, 1, 65_535 + lane as usize)
                        .path("data")
                        .progress_values(usize::from(lane == 2))
                });
            });
        }),
        Case::ring("ring/read/progress", FILE_SEMANTICS, |case| {
            let content = noise(4, 400_000);
            case.file("data", &content);
            let read =
                read_of(&content, 0, 500_000).path("data").misaligned_by(3).progress_values(6);
            case.warp(|warp| warp.request_one(&READ, read));
        }),
        Case::ring("ring/read/stdin", FILE_SEMANTICS, |case| {
            case.stdin("first, second");
            case.warp(|warp| {
                for text in ["first, ", "second", ""] {
                    warp.request_one(
                        &READ,
                        Request::expecting(Answer::raw(text)).name([0, 0]).count(7),
                    );
                }
            });
        }),
    ]
}
